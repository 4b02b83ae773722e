"""Max and average gradients, and unpooling."""

import numpy as np
import pytest

import fastpool
from fastpool._inspect import small_tiles
from tests import reference
from tests.arrays import DTYPES, FLOATS, INTEGERS, arrange, choose, random_array
from tests.cases import (
    adaptive_case,
    divisor_options,
    fractional_case,
    random_input,
    repeats,
    sliding_case,
)
from tests.checks import check, note

pytestmark = pytest.mark.kernels


def gradient(rng, y):
    return arrange(rng, random_array(rng, y.shape, y.dtype))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
class TestRandomCases:
    def test_max(self, rng, dtype):
        for _ in repeats(25):
            n, x, options = sliding_case(rng, dtype, special=True)
            y, indices = getattr(reference, f"max_pool{n}d")(x, return_indices=True, **options)
            check(f"max_pool{n}d_backward", gradient(rng, y), x, **options)
            check(f"max_pool{n}d_backward", gradient(rng, y), x.shape, indices=arrange(rng, indices), **options)

    def test_average(self, rng, dtype):
        for _ in repeats(40):
            n, x, options = sliding_case(rng, dtype)
            y = getattr(reference, f"max_pool{n}d")(x, **options)
            check(
                f"avg_pool{n}d_backward", gradient(rng, y), choose(rng, [x, x.shape]), **options, **divisor_options(rng)
            )

    def test_adaptive(self, rng, dtype):
        for _ in repeats(12):
            n, x, size, options = adaptive_case(rng, dtype)
            y, indices = getattr(reference, f"adaptive_max_pool{n}d")(x, size, True, **options)
            check(f"adaptive_max_pool{n}d_backward", gradient(rng, y), x, choose(rng, [None, indices]), **options)
            check(f"adaptive_avg_pool{n}d_backward", gradient(rng, y), choose(rng, [x, x.shape]), **options)

    def test_fractional(self, rng, dtype):
        for _ in repeats(8):
            n, x, options = fractional_case(rng, dtype)
            y, indices = getattr(reference, f"fractional_max_pool{n}d")(x, return_indices=True, **options)
            check(
                f"fractional_max_pool{n}d_backward",
                gradient(rng, y),
                x,
                indices,
                channels_last=options["channels_last"],
            )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_unpooling_with_repeated_indices_of_any_type(rng, dtype):
    for _ in repeats(8):
        n, index_type = choose(rng, [1, 2, 3]), choose(rng, INTEGERS)
        x, axes, options = random_input(rng, n, dtype, special=True)
        size = tuple(2 * x.shape[a] for a in axes)
        indices = arrange(rng, rng.integers(0, min(int(np.prod(size)), np.iinfo(index_type).max), x.shape, index_type))
        y = check(f"max_unpool{n}d", x, indices, 2, output_size=choose(rng, [None, size]), **options)
        if dtype in FLOATS:
            check(f"max_unpool{n}d_backward", gradient(rng, y), indices, **options)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("max_pool2d", (3, 2, 1)),
        ("avg_pool3d", (3, 2, 1, True, False)),
        ("lp_pool2d", (3, 3, 2)),
        ("local_response_norm", (4, 0.5)),
    ],
)
def test_gradient_matches_finite_differences(rng, isa, name, args):
    x, step = rng.normal(size=(2, 2, 6, 9, 11))
    ahead, behind = (getattr(fastpool, name)(x + h * step, *args) for h in (1e-7, -1e-7))
    grad = rng.normal(size=ahead.shape)
    slope = np.vdot(getattr(fastpool, f"{name}_backward")(grad, x, *args), step)
    assert slope == pytest.approx(np.vdot(grad, ahead - behind) / 2e-7, abs=1e-5)


def test_average_gradient_is_the_adjoint(rng):
    for _ in repeats(40):
        n, x, options = sliding_case(rng, np.float64)
        options |= divisor_options(rng)
        y = getattr(fastpool, f"avg_pool{n}d")(x, **options)
        back = getattr(fastpool, f"avg_pool{n}d_backward")(y, x, **options)
        assert (back * x).sum() == pytest.approx((y * y).sum(), rel=1e-9), (x.shape, x.strides, options)


@pytest.mark.parametrize("layout", ["c", "channels_last", "fortran"])
@pytest.mark.parametrize(
    "bad", [np.int8(-1), np.int32(240), np.int64(-1), np.int64(2**32 + 1), np.uint64(2**63 + 1)], ids=repr
)
@pytest.mark.parametrize("threads", [1, 3])
def test_a_bad_index_is_reported_and_writes_nothing_outside_out(rng, isa, layout, bad, threads):
    small, large = np.ones((2, 19, 6, 10), np.float32), np.ones((2, 19, 12, 20), np.float32)
    indices = np.zeros(small.shape, bad.dtype)
    indices.flat[rng.integers(indices.size)] = bad
    small, large, indices = (arrange(rng, a, layout) for a in (small, large, indices))
    for function, args, like in [
        (fastpool.max_unpool2d, (small, indices, 2), large),
        (fastpool.max_unpool2d_backward, (large, indices), small),
        (fastpool.max_pool2d_backward, (small, large, 2, 2, 0, 1, False, indices), large),
        (fastpool.adaptive_max_pool2d_backward, (small, large, indices), large),
        (fastpool.fractional_max_pool2d_backward, (small, large, indices), large),
    ]:
        frame = arrange(rng, np.full(np.add(like.shape, 2), 7, np.float32), layout)
        inside = frame[1:-1, 1:-1, 1:-1, 1:-1]
        for out in None, inside:
            with note(function.__name__), small_tiles(), pytest.raises(IndexError, match=str(bad)) as error:
                function(*args, out=out, threads=threads)
            assert "(12, 20)" in str(error.value)
        inside[...] = 7
        assert (frame == 7).all()
