"""Quantiles, medians and modes of windows that slide."""

from contextlib import nullcontext
from fractions import Fraction

import numpy as np
import pytest

import fastpool
from fastpool._inspect import forbidding, forcing, small_tiles, traced
from tests.arrays import DTYPES, arrange, choose, random_array
from tests.cases import INTERPOLATIONS, any_axes_case, flip, missing_data, quantile_options, repeats
from tests.checks import assert_equal, check, methods_of

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("method", [None, "slide", "select"])
def test_random_quantiles_and_modes(rng, dtype, method):
    with forcing(method) if method else nullcontext():
        for _ in repeats(5):
            x, options = any_axes_case(rng, dtype, special=True)
            options |= missing_data(rng, x) if flip(rng, 0.4) else {}
            check("quantile_pool", x, **options, **quantile_options(rng, x))
            check("mode_pool", x, **options)


@pytest.mark.parametrize("face", [8, 17, 130])
@pytest.mark.parametrize("has_holes", [False, True])
@pytest.mark.parametrize("policy", ["propagate", "omit"])
def test_a_slide_that_exchanges_many_taps_at_once(rng, face, has_holes, policy):
    x = rng.normal(size=(face + 1, face + 5)).astype(np.float32)
    x[rng.integers(len(x)), 1] = np.nan
    cells = np.ones((face, face), bool)
    cells[0, 0] = not has_holes
    options = dict(footprint=cells, padding=((0, 0), (0, 3)), nan_policy=policy)
    with forcing("slide"), forbidding("slide_lanes"):
        assert "slide" in methods_of("quantile_pool", x, 0.4, **options)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1"])
def test_histograms_of_bytes(rng, dtype):
    ran = set()
    with forcing("histogram"):
        for _ in repeats(12):
            x, options = any_axes_case(rng, dtype)
            options |= missing_data(rng, x) if flip(rng, 0.4) else {}
            ran |= methods_of("quantile_pool", x, **options, **quantile_options(rng, x))
            check("mode_pool", x, **options)
        x = random_array(rng, (20, 700), dtype)
        ran |= methods_of("median_pool", x, (4, 9), 1, "same")
    assert "histogram" in ran


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype.itemsize < 8 or dtype.kind == "f"], ids=str)
@pytest.mark.parametrize("side", [3, 5])
def test_small_square_medians(rng, dtype, side):
    ran = set()
    for channels in 1, 3:
        x = arrange(rng, random_array(rng, (rng.integers(17, 40), rng.integers(130, 150), channels), dtype))
        options = {"axes": (0, 1), "dtype": choose(rng, [None, np.float32, None if dtype.kind == "b" else dtype])}
        ran |= methods_of("median_pool", x, side, 1, choose(rng, ["same", 0, side - 1]), **options)
    assert "median_square" in ran


@pytest.mark.parametrize("side", [3, 5])
def test_a_square_median_of_zeros_and_ones_in_every_count(rng, isa, side):
    """A network that is right for those is right for any values."""
    x = (rng.random((600, 600)) < 0.5).astype(np.uint8)
    assert_equal(
        fastpool.median_pool(x, side, 1, dtype=np.uint8), (2 * fastpool.sum_pool(x, side, 1) > side**2).view(np.uint8)
    )


@pytest.mark.parametrize("policy", ["propagate", "omit"])
@pytest.mark.parametrize("side", [3, 5])
def test_one_nan_at_any_place_of_a_square(rng, policy, side):
    for column in [*range(6), 70, *range(-6, 0)]:
        x = rng.random((20, 140), np.float32)
        x[choose(rng, [0, 1, 9, 18, 19]), column] = np.nan
        check("median_pool", x, side, 1, nan_policy=policy)


@pytest.mark.parametrize("method", INTERPOLATIONS)
@pytest.mark.parametrize("q", [0, 0.1, 0.25, 1 / 3, 0.5, 0.9, 1])
def test_quantiles_of_float64_are_numpys(rng, method, q):
    x = rng.normal(size=300)
    for kernel in 2, 6, 11, 101:
        expected = np.quantile(np.lib.stride_tricks.sliding_window_view(x, kernel), q, axis=1, method=method)
        np.testing.assert_allclose(fastpool.quantile_pool(x, q, kernel, 1, method=method), expected, 0, 5e-16)


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([np.inf, np.inf], np.inf),
        ([1, np.inf], np.inf),
        ([-np.inf, 1], -np.inf),
        ([-1e308, 1e308], -5e307),
        ([1, np.nan], np.nan),
    ],
)
def test_a_quantile_beside_the_limits(isa, x, expected):
    np.testing.assert_allclose(fastpool.quantile_pool(x, 0.25, 2), [expected])


@pytest.mark.parametrize(("dtype", "low"), [("i8", -(2**63)), ("i8", -5), ("i8", 2**62 + 1), ("u8", 2**64 - 100)])
@pytest.mark.parametrize("q", [0.125, 0.25, 0.5, 0.75, 1])
def test_64_bit_integers_keep_their_low_bits(dtype, low, q):
    for gap in 0, 1, 2, 6, 99:
        x = np.array([low + gap, low], dtype)
        assert fastpool.quantile_pool(x, q, 2, dtype=dtype).item() == round(low + gap * Fraction(q))


@pytest.mark.parametrize("method", ["histogram", "slide"])
def test_counts_past_16_bits(rng, method):
    x = np.where(rng.random((262, 264)) < 0.995, 7, rng.integers(256, size=(262, 264))).astype(np.uint8)
    with forcing(method):
        assert method in methods_of("quantile_pool", x, 0.999, 257, 3, method="lower")
        assert (fastpool.median_pool(x, 257, 1) == 7).all() and (fastpool.mode_pool(x, 257, 1) == 7).all()


@pytest.mark.parametrize("tiles", [nullcontext, small_tiles])
@pytest.mark.parametrize("pattern", ["alternating", "rising", "clustered", "noise"])
def test_long_series(rng, tiles, pattern):
    """The median of the first leaps across the block's set at each step, and the third defeats one radix sort."""
    at = np.arange(300_000)
    x = {
        "alternating": at % 2 * 1e6 + at,
        "rising": at * 1.0,
        "clustered": rng.choice([-1e300, 1, 1e300], at.size) * (1 + rng.random(at.size) * 1e-12),
        "noise": rng.normal(size=at.size),
    }[pattern]
    with tiles(), forbidding("slide_lanes"), traced() as runs:
        y = fastpool.median_pool(x, 70_001, 1)
    assert runs[0].methods == {"slide"}
    with tiles():
        assert_equal(fastpool.median_pool(x, 70_001, 1), y)
    for start in rng.integers(len(y), size=8):
        assert y[start] == np.median(x[start : start + 70_001])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"q": 50}, ValueError, "divide a percentile by 100"),
        ({"q": np.nan}, ValueError, "q must be from 0 to 1"),
        ({"q": [0.25, 75]}, ValueError, "divide a percentile by 100"),
        ({"q": "half"}, TypeError, "q must be a real number"),
        ({"q": 0.5, "method": "weibull"}, ValueError, "method must be one of 'linear'"),
    ],
)
def test_bad_quantiles(options, error, words):
    with pytest.raises(error, match=words):
        fastpool.quantile_pool(np.ones(4), kernel_size=2, **options)
