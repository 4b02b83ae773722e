"""Variances and deviations, against exact arithmetic."""

import math
from contextlib import nullcontext
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest

import fastpool
from fastpool._inspect import forcing, small_tiles, traced, use_isa
from tests.arrays import DTYPES, FLOATS, arrange, choose, limits, random_mask
from tests.cases import any_axes_case, flip, repeats, with_keywords
from tests.checks import CHECKED_ISAS, assert_deviation, assert_same_bits, check, note

pytestmark = pytest.mark.kernels

METHODS = ["moments_along", "moments_across", "moments_direct"]


def exact_deviations(series, kernel, stride):
    """Return each window's deviation and mean magnitude, from sums of integers."""
    ratios = [value.as_integer_ratio() for value in series.tolist()]
    scale = max(denominator for _, denominator in ratios)
    whole = [numerator * (scale // denominator) for numerator, denominator in ratios]
    running = [[0, *accumulate(terms)] for terms in (whole, (n * n for n in whole), map(abs, whole))]
    found = []
    for start in range(0, len(whole) - kernel + 1, stride):
        total, squares, magnitude = (sums[start + kernel] - sums[start] for sums in running)
        root = math.isqrt((kernel * squares - total**2) << 128)
        found.append((root / (kernel * scale << 64), magnitude / (kernel * scale)))
    return np.transpose(found)


def check_series(series, kernel, stride=1, names=("std_pool", "var_pool")):
    """Pool it alone and as a column, by each method and instruction set."""
    deviation, magnitude = exact_deviations(series, kernel, stride)
    for x in series[:, None], series[:, None].repeat(9, 1):
        for method in METHODS:
            for number, isa in enumerate(CHECKED_ISAS):
                tiles = small_tiles() if number % 2 else nullcontext()
                with note(f"{x.shape}, {kernel}, {method} on {isa}"), forcing(method), use_isa(isa), tiles:
                    for name in names:
                        y = getattr(fastpool, name)(x, kernel, stride, axes=0)
                        assert_deviation(y[:, -1], deviation, magnitude, 1 + (name == "var_pool"))


def hard_series(rng, kind, length):
    noise, at = rng.normal(size=length), np.arange(length)
    return {
        "offset": 1e9 + noise,
        "spike": np.where(at % (length // 3) == 5, 1e12, noise),
        "spike on an offset": np.where(at % (length // 3) == 0, -1e12, 1e4 + noise / 100),
        "steps": np.repeat(rng.normal(size=4) * [1e9, 1e-3, 1e5, 1], length // 4),
        "ramp": 1e6 + at * 0.1,
        "last bit": np.where(noise > 2, np.nextafter(0.1, 1), 0.1),
        "fading": noise * 10 ** (12 - 24 * at / length),
    }[kind]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", ["offset", "spike", "spike on an offset", "steps", "ramp", "last bit", "fading"])
def test_hard_series_keep_the_bound(rng, kind, dtype):
    series = hard_series(rng, kind, 1200).astype(dtype)
    for kernel, stride in (3, 1), (130, 1), (64, 64), (1200, 1):
        check_series(series, kernel, stride)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", ["offset", "spike on an offset", "ramp"])
def test_long_windows_keep_the_bound(rng, kind, dtype):
    series = hard_series(rng, kind, 150_000).astype(dtype)
    deviation, magnitude = exact_deviations(series, 49_000, 1000)
    for isa in CHECKED_ISAS:
        with use_isa(isa):
            assert_deviation(fastpool.std_pool(series, 49_000, 1)[::1000], deviation, magnitude)
            assert_deviation(fastpool.std_pool(series, 49_000, 50_000), deviation[::50], magnitude[::50])


@pytest.mark.parametrize("shape", [(-1,), (-1, 2), (2000, -1)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_one_window_of_millions_with_an_outlier_first(isa, shape, dtype):
    x = np.full(4_000_000, 0.1, dtype)
    x[0] = 1000
    exact = float(1000 - Fraction(float(x[1]))) * math.sqrt(x.size - 1) / x.size
    assert_deviation(fastpool.std_pool(x.reshape(shape), None).ravel(), np.array([exact]), 0.1)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f8", 1e300), ("f8", 1e-300), ("f8", 1e154), ("f8", 1e-160), ("f4", 1e37), ("f4", 1e-36)]
)
def test_squares_neither_overflow_nor_underflow(rng, dtype, scale):
    series = rng.normal(size=400) * scale
    series[100:150], series[200:300] = series[100], rng.normal(size=100)
    for kernel in 2, 30:
        check_series(series.astype(dtype), kernel, names=["std_pool"])
        check("var_pool", series.astype(dtype), kernel, 1)


@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
def test_the_ends_of_a_types_range(rng, dtype):
    ends = np.array(limits(dtype), dtype)
    series = rng.choice(ends, 100)
    check("std_pool", series, 3, 1)
    if dtype not in FLOATS:
        for near in ends[0] + (series > 0).astype(dtype), ends[1] - (series > 0).astype(dtype):
            check_series(near, 7)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_constant_gives_exactly_zero(rng, isa, dtype):
    for value in *limits(dtype), 0.1, 1:
        x = np.full((40, 70), value).astype(dtype) if value in (0.1, 1) else np.full((40, 70), value, dtype)
        where = choose(rng, [None, np.indices(x.shape).sum(0) % 3 > 0])
        for kernel in 3, (7, 33), None:
            y = choose(rng, [fastpool.var_pool, fastpool.std_pool])(x, kernel, 1, "same", where=where)
            assert_same_bits(y, np.zeros_like(y))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_spoil_only_their_own_windows(rng, method, dtype, bad):
    x = rng.normal(size=(30, 50)).astype(dtype)
    x[0, 0] = x[11, 20] = x[20:23, -3:] = bad
    kernel = choose(rng, [(1, 1), (3, 3), (1, 12), (9, 2)])
    with forcing(method):
        expected = check("std_pool", x, kernel, 1)
    holds = np.lib.stride_tricks.sliding_window_view(~np.isfinite(x), kernel).any((2, 3))
    np.testing.assert_array_equal(np.isnan(expected), holds)


@pytest.mark.parametrize("kernel", [(3, 3), (2, 21), (15, 15)])
def test_a_plane_with_an_offset_a_spike_and_gaps(rng, kernel):
    x = 1e9 + rng.normal(size=(30, 45))
    x[9, 9], x[20:, 25:] = 1e12, 7.7
    for missing in {}, {"where": rng.random(x.shape) < 0.7}, {"nodata": 1e12}:
        check("std_pool", x, kernel, 1, "same", padding_mode=choose(rng, [None, "reflect"]), **missing)


@pytest.mark.parametrize("dtype", FLOATS[1:], ids=str)
@pytest.mark.parametrize("name", ["var_pool", "std_pool"])
def test_random_calls_on_data_of_any_scale(rng, name, dtype):
    top = limits(dtype)[1] / 10
    for _ in repeats(8):
        x, options = any_axes_case(rng, dtype, special=flip(rng, 0.3))
        scales = rng.choice([top, top**0.5, 1e9, 1, top**-0.5, 1 / top], 2)
        with np.errstate(all="ignore"):
            x = x.astype(np.float64) * np.where(random_mask(rng, x.shape), *scales) + choose(rng, [0, 0, *scales])
            x = arrange(rng, x.astype(dtype))
        x, options = with_keywords(rng, name, x, options)
        check(name, x, **options)


def test_an_offset_leaves_a_small_deviation(isa):
    assert fastpool.std_pool(1e9 + np.array([0.1, 0.2, 0.3]), 3).item() == pytest.approx(0.0816, abs=1e-4)


@pytest.mark.parametrize(
    ("ddof", "expected"),
    [(0, [0, 1, 8 / 3]), (0.5, [0, 4 / 3, 3.2]), (1, [-1, 2, 4]), (2.5, [-1, -1, 16]), (3, [-1] * 3)],
)
def test_a_window_with_no_more_taps_than_ddof_falls_short(isa, ddof, expected):
    np.testing.assert_allclose(fastpool.var_pool([1, 3, 5], 3, 1, "causal", ddof=ddof, fill_value=-1), expected, 1e-14)


@pytest.mark.parametrize("kernel", [(5, 5), (1, 300), (150, 1), None])
def test_the_bits_do_not_depend_on_the_threads(rng, isa, kernel):
    x = rng.normal(100, size=(300, 700))
    with small_tiles():
        assert_same_bits(*(fastpool.std_pool(x, kernel, 1, threads=threads) for threads in (1, 3)))


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("at", [0, 2500, 4996])
def test_only_an_extreme_in_some_part_has_the_groups_taken_again(rng, scale, at):
    x, ids = rng.normal(size=5000), rng.integers(2, 6, 5000)
    x[at : at + 4] = 3, 3, scale, 5 * scale
    ids[at : at + 4] = 0, 0, 1, 1
    with small_tiles(), traced() as runs:
        y = fastpool.segment_pool(x, "std", ids=ids, threads=2)
    np.testing.assert_allclose(y[:2], [0, 2 * scale], 1e-12)
    assert any("scaled_moments" in run.methods for run in runs) == (scale != 1)


@pytest.mark.parametrize("weights", [None, 1])
def test_a_deviation_of_half_the_smallest_number_may_round_either_way(weights):
    x = np.array([1, 1, 0, 0, 1, 1, 1, 0, 0, 0, 0, 1] * 3 + [1] * 12) * 5e-324
    check("rolling_pool", x, "std", 12, weights=weights)
    assert fastpool.rolling_pool(x, "std", 12, weights=weights)[-1] == 0
