"""PyTorch, on contiguous float64, as a second opinion on values and gradients."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import fastpool
from tests import reference
from tests.arrays import choose, random_array
from tests.cases import (
    divisor_options,
    flip,
    repeats,
)
from tests.checks import assert_equal, assert_same_bits, describe, note, parts


def compare(rng, name, x, options, backward):
    """Compare the result, its indices if any, and `backward(grad)`."""
    tensor = torch.tensor(x, requires_grad=True)
    theirs = parts(getattr(F, name)(tensor, **options))
    ours = parts(getattr(fastpool, name)(x, **options))
    grad = rng.normal(size=theirs[0].shape)
    theirs[0].backward(torch.tensor(grad))
    with note(f"{name}({describe(x)}, {options})"):
        for actual, expected in zip((*ours, backward(grad)), (*theirs, tensor.grad), strict=True):
            np.testing.assert_allclose(actual, expected.detach().numpy(), rtol=1e-10, atol=1e-11)


def gradient_of(name, x, **options):
    return lambda grad: getattr(fastpool, f"{name}_backward")(grad, x, **options)


def draw(rng, n, special=False):
    """Return an input and a geometry that PyTorch accepts, with room for a dilation of 2."""
    kernel = rng.integers(1, 6, n)
    x = random_array(rng, (2, rng.integers(1, 10), *(2 * kernel + rng.integers(0, 60 // n**2, n))), float, special)
    return x, {
        "kernel_size": kernel.tolist(),
        "stride": rng.integers(1, 5, n).tolist(),
        "padding": rng.integers(0, kernel // 2 + 1).tolist(),
        "ceil_mode": flip(rng),
    }


@pytest.mark.parametrize("n", [1, 2, 3])
class TestRandomCases:
    def test_max(self, rng, n):
        for _ in repeats(60):
            x, options = draw(rng, n, special=True)
            options["dilation"] = rng.integers(1, 3, n).tolist()
            compare(
                rng, f"max_pool{n}d", x, options | {"return_indices": True}, gradient_of(f"max_pool{n}d", x, **options)
            )

    def test_average(self, rng, n):
        for _ in repeats(60):
            x, options = draw(rng, n)
            options |= divisor_options(rng) if n > 1 else {"count_include_pad": flip(rng)}
            if options.get("divisor_override") == 2**33 + 1:
                options["divisor_override"] = 11
            compare(rng, f"avg_pool{n}d", x, options, gradient_of(f"avg_pool{n}d", x, **options))

    def test_adaptive(self, rng, n):
        for _ in repeats(30):
            x, options = draw(rng, n)[0], {"output_size": rng.integers(1, 12, n).tolist()}
            for name, extra in (f"adaptive_avg_pool{n}d", {}), (f"adaptive_max_pool{n}d", {"return_indices": True}):
                compare(rng, name, x, options | extra, gradient_of(name, x))

    def test_lp_of_positive_values_in_whole_windows(self, rng, n):
        for _ in repeats(30):
            x, options = draw(rng, n)
            x = abs(x) + 0.1
            options = {"norm_type": choose(rng, [1, 2, 3.5]), "kernel_size": options["kernel_size"][0], "stride": 2}
            options["kernel_size"] = min(options["kernel_size"], *x.shape[2:])
            compare(rng, f"lp_pool{n}d", x, options, gradient_of(f"lp_pool{n}d", x, **options))

    def test_response_norm(self, rng, n):
        for _ in repeats(20):
            x, options = draw(rng, n)[0], {"size": int(rng.integers(1, 8)), "alpha": 0.3, "beta": 0.6, "k": 2.0}
            compare(rng, "local_response_norm", x, options, gradient_of("local_response_norm", x, **options))

    def test_unpool_without_repeated_indices(self, rng, n):
        for _ in repeats(20):
            x, options = draw(rng, n)
            y, indices = reference.forward.max_pool(n, x, options["kernel_size"], return_indices=True)
            theirs = getattr(F, f"max_unpool{n}d")(
                torch.tensor(y), torch.tensor(indices), options["kernel_size"], output_size=x.shape
            )
            with note(f"{x.shape} {options}"):
                assert_equal(
                    getattr(fastpool, f"max_unpool{n}d")(y, indices, options["kernel_size"], output_size=x.shape),
                    theirs.numpy(),
                )


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_fractional(rng, n, dtype):
    for _ in repeats(40):
        x, options = draw(rng, n)
        x, kernel, samples = x.astype(dtype), options["kernel_size"], rng.random((*x.shape[:2], n), dtype)
        args = kernel, rng.integers(1, np.subtract(x.shape[2:], kernel) + 1).tolist(), None, True
        theirs = getattr(F, f"fractional_max_pool{n}d")(torch.tensor(x), *args, torch.tensor(samples))
        with note(f"{x.shape} {args} {samples}"):
            assert_same_bits(
                getattr(fastpool, f"fractional_max_pool{n}d")(x, *args, samples), tuple(t.numpy() for t in theirs)
            )
