"""Lp pooling and response normalisation, with their gradients."""

from contextlib import nullcontext

import numpy as np
import pytest

import fastpool
from fastpool._inspect import small_tiles, traced
from tests import reference
from tests.arrays import FLOATS, arrange, choose, random_array
from tests.cases import (
    flip,
    random_shape,
    repeats,
    sliding_case,
)
from tests.checks import check

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("p", [0.5, 1, 2, 3, 4.5, np.inf])
def test_lp(rng, dtype, p):
    for _ in repeats(6):
        special = flip(rng, 0.3)
        n, x, options = sliding_case(rng, dtype, special)
        y = check(f"lp_pool{n}d", x, p, **options)
        if not special:
            check(f"lp_pool{n}d_backward", arrange(rng, random_array(rng, y.shape, dtype)), x, p, **options)


@pytest.mark.parametrize(("dtype", "scale"), [("f2", 1e3), ("f4", 1e30), ("f4", 1e-30), ("f8", 1e300), ("f8", 1e-300)])
@pytest.mark.parametrize("p", [2, 3, 10])
def test_lp_survives_powers_that_overflow_or_underflow(rng, dtype, scale, p):
    x = (rng.normal(size=(3, 6, 40)) * scale).astype(dtype)
    y = check("lp_pool2d", x, p, 2)
    check("lp_pool2d_backward", np.ones_like(y), x, p, 2)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_response_norm(rng, dtype):
    for _ in repeats(15):
        last = flip(rng)
        x = random_array(rng, random_shape(rng, choose(rng, [1, 2, 3])), dtype)
        x = arrange(rng, np.moveaxis(x, 1, -1) if last else x)
        options = {
            "size": choose(rng, [1, 2, 3, 4, 5, 5, 16, 201]),
            "alpha": choose(rng, [1e-4, 0.5]),
            "beta": choose(rng, [0.75, 0.5, 1.0, 1.3]),
            "k": choose(rng, [1.0, 2.0]),
            "channels_last": last,
        }
        check("local_response_norm", x, **options)
        check("local_response_norm_backward", arrange(rng, random_array(rng, x.shape, dtype)), x, **options)


def gaussian(dtype):
    """Its tails underflow."""
    return np.exp(-((np.arange(-90, 90) / 3) ** 2) - (np.arange(-8, 8)[:, None] / 3) ** 2).astype(dtype)[None]


def specks(dtype):
    return (1e-20 * (np.arange(16 * 180) % 37 == 0)).reshape(1, 16, 180).astype(dtype)


def noise(dtype):
    return np.random.default_rng(0).normal(size=(1, 16, 180)).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("data", "p"),
    [
        (gaussian, 0.8),
        (gaussian, 1.5),
        (gaussian, 2),
        (gaussian, 3),
        (specks, 2),
        (specks, 30),
        (noise, 30),
        (noise, 400),
    ],
)
def test_ordinary_data_keeps_off_the_careful_path(dtype, data, p):
    x = data(dtype)
    y = check("lp_pool2d", x, p, 7, 1)
    if dtype == "f4":  # a float64 gradient has the norm's rounding, p times over
        check("lp_pool2d_backward", np.ones_like(y), x, p, 7, 1)
    with traced() as runs:
        fastpool.lp_pool2d_backward(np.ones_like(y), x, p, 7, 1)
        fastpool.lp_pool2d(x, p, 7, 1)
    assert not any("careful_norm" in run.methods for run in runs)


@pytest.mark.parametrize("p", [0.5, 1.5, 2, 3, 7, 50])
def test_lp_of_magnitudes_from_all_over_the_range(rng, p):
    x = np.ldexp(rng.normal(size=(2, 3000)), np.linspace(-1070, 1000, 3000).astype(int))
    x[0, 100:300:50] = 0, np.inf, np.nan, 0
    check("lp_pool1d", x, p, 40, 3)
    inner = x[1:, 100:]
    grad = rng.normal(size=reference.lp_pool1d(inner, p, 40, 3).shape)
    exact = reference.lp_pool1d_backward(abs(grad), inner, p, 40, 3)
    np.testing.assert_allclose(
        fastpool.lp_pool1d_backward(abs(grad), inner, p, 40, 3), exact, 1e-13 * max(p, 3), 1e-300
    )


@pytest.mark.parametrize("weight", [1e-280, 1e-170, 1e170, 1e280])
def test_an_lp_gradient_of_tiny_data_takes_any_weight(weight):
    x, grad = np.array([[1e-200, 2e-200] * 200]), np.full((1, 361), weight)
    np.testing.assert_allclose(
        fastpool.lp_pool1d_backward(grad, x, 2, 40, 1), reference.lp_pool1d_backward(grad, x, 2, 40, 1), 1e-13
    )


def test_a_huge_p_gives_the_largest_magnitude(rng):
    for p in np.geomspace(1e17, 1e19, 50):
        x = np.full((1, 300), rng.uniform(2, 9))
        np.testing.assert_allclose(fastpool.lp_pool1d(x, p, 40, 1), x[:, 39:], 1e-13)


@pytest.mark.parametrize("scale", [1e300, 1e-300])
@pytest.mark.parametrize("length", [143, 300_000])
def test_an_extreme_gradient_is_zero_in_the_tiles_that_no_window_reaches(rng, isa, scale, length):
    x = scale * (1 + rng.random((3, length)))
    with small_tiles() if length < 1000 else nullcontext():
        gradient = fastpool.lp_pool1d_backward(np.ones((3, 1)), x, 3, 8, 2**31 - 1)
    taps = x[:, :8] / scale
    assert np.allclose(gradient[:, :8], (taps / np.cbrt((taps**3).sum(1, keepdims=True))) ** 2, rtol=1e-12)
    assert not gradient[:, 8:].any()
