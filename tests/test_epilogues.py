"""Last passes that also divide, round, narrow and fill, and the weighing of rows in a first pass."""

import numpy as np
import pytest

import fastpool
from fastpool._inspect import forbidding, forcing, traced
from tests.arrays import FLOATS, arrange, choose, random_array
from tests.cases import ROUNDINGS, flip, repeats, sampled
from tests.checks import assert_same_bits, check, methods_of

pytestmark = pytest.mark.kernels

SMALL_INTEGERS = [np.dtype(name) for name in ("u1", "i1", "u2", "i2")]
LAYOUTS = [(2, "c"), (3, "channels_last"), (70, "channels_last")]
SMALL_WINDOWS = [(3, 1, 1), (5, 1, 2), (3, 2, 1), (2, 2, 0), ((1, 7), 1, (0, 3)), ((3, 1), 1, (1, 0))]


def image(rng, dtype, channels, layout):
    width = rng.integers(9, 14) if channels > 3 else rng.integers(130, 170)
    return arrange(rng, random_array(rng, (2, channels, rng.integers(8, 14), width), dtype), layout)


@pytest.mark.parametrize("dtype", [*SMALL_INTEGERS, *FLOATS], ids=str)
@pytest.mark.parametrize(("channels", "layout"), LAYOUTS)
def test_averages_with_any_divisor(rng, dtype, channels, layout):
    ran = set()
    for window in SMALL_WINDOWS:
        options = {"ceil_mode": flip(rng), "count_include_pad": flip(rng)}
        if dtype.kind in "iu" and flip(rng, 0.3):
            options["rounding"] = choose(rng, ROUNDINGS)
        ran |= methods_of("avg_pool2d", image(rng, dtype, channels, layout), *window, **options)
    ran |= methods_of("avg_pool2d", image(rng, dtype, channels, layout), 3, 1, 1, count_include_pad=False)
    assert "epilogue" in ran


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize("rounding", ["half_even", "half_away"])
@pytest.mark.parametrize("taps", range(1, 10))
def test_every_sum_of_bytes_is_rounded_exactly(isa, dtype, rounding, taps):
    limits = np.iinfo(dtype)
    sums = np.arange(taps * limits.min, taps * limits.max + 1)
    x = ((sums + np.arange(taps)[:, None]) // taps).astype(dtype)[None]
    for divisor in range(taps, 129):
        exact = sums / divisor
        expected = np.rint(exact) if rounding == "half_even" else np.trunc(exact + np.copysign(0.5, exact))
        options = {"divisor_override": divisor, "rounding": rounding}
        np.testing.assert_array_equal(fastpool.avg_pool2d(x, (taps, 1), **options).ravel(), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("channels", "layout"), LAYOUTS)
def test_windows_that_fall_short_are_filled(rng, dtype, channels, layout):
    for window in sampled(rng, [*SMALL_WINDOWS, ((9, 1), 1, (4, 0)), ((1, 40), 1, (0, 20))]):
        x = image(rng, dtype, channels, layout)
        gaps = rng.random(x.shape) < choose(rng, [0, 0.1, 0.8])
        options = {"axes": (2, 3), "min_count": int(rng.integers(1, 5)), "fill_value": choose(rng, [np.nan, -7])}
        if flip(rng):
            x[gaps] = np.nan
            options["nan_policy"] = "omit"
        elif flip(rng):
            options["where"] = ~gaps
        check("mean_pool", x, *window, **options)


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
def test_a_fill_stays_beside_a_sum_that_overflows(isa, dtype):
    x = np.full((6, 100), np.finfo(dtype).max, dtype)
    x[:, 50:] = np.nan
    means = fastpool.mean_pool(x, 3, 1, 1, nan_policy="omit", min_count=4, fill_value=np.inf)
    np.testing.assert_allclose(means[:, :50], x[:, :50], 4 * np.finfo(dtype).eps)
    assert (means[:, 50:] == np.inf).all()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("window", SMALL_WINDOWS)
def test_an_epilogue_changes_no_bit(rng, isa, dtype, window):
    x = image(rng, dtype, *choose(rng, LAYOUTS))
    for pool in (
        lambda: fastpool.avg_pool2d(x, *window, count_include_pad=False),
        lambda: fastpool.lp_pool2d(x, 2, *window[:2]),
    ):
        with forbidding("epilogue"):
            apart = pool()
        assert_same_bits(pool(), apart)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_norm_takes_no_second_try_for_zeros_but_does_for_squares_that_vanish(rng, isa, dtype):
    x = np.maximum(random_array(rng, (4, 20, 200), dtype), 0)
    x[:, :9] = 0
    works = []
    for data in x + 1, x:
        with traced() as runs:
            fastpool.lp_pool2d(data, 2, 3, 2)
        works.append(runs[0].work)
    assert works[0] == works[1]
    check("lp_pool2d", np.full((4, 20, 200), 1e-200 if dtype == np.float64 else 1e-30).astype(dtype), 2, 3, 2)


@pytest.mark.parametrize("dtype", [*SMALL_INTEGERS, *FLOATS, np.dtype(bool)], ids=str)
@pytest.mark.parametrize("name", ["max_pool", "min_pool"])
def test_an_extreme_that_looks_like_an_empty_window(rng, dtype, name):
    ends = [0, 1] if dtype.kind == "b" else [-np.inf, np.inf]
    if dtype.kind in "iu":
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    for share in 0, 0.7:
        x = random_array(rng, (30, 90), dtype)
        x[:9] = ends[name == "min_pool"]
        check(name, x, 2, where=rng.random(x.shape) >= share, fill_value=1)
        check(name, x, 2, nodata=ends[name == "min_pool"])
        ids = rng.permutation(x.size) % 50
        check("segment_pool", np.where(ids == 7, x[0, 0], x.ravel()), name[:3], ids=ids, num_segments=50, fill_value=1)
        check("segment_pool", x[9:].ravel(), name[:3], ids=ids[810:], num_segments=51, fill_value=1)


@pytest.mark.parametrize("dtype", [np.dtype("u1"), *FLOATS], ids=str)
@pytest.mark.parametrize("weights_shape", [(2, 25, 70), (25, 1), (70,), (2, 1, 1)])
def test_blocks_are_weighed_as_they_are_summed(rng, dtype, weights_shape):
    ran = set()
    for _ in repeats(4):
        x = random_array(rng, (2, 25, 70), dtype, special=flip(rng))
        weights = rng.choice([0, 0.5, 3, choose(rng, [1, 1e-40, 1e35])], weights_shape).astype(choose(rng, FLOATS[2:]))
        window = choose(rng, [(2, 2), (4, 5), (3, 3)])
        options = {"axes": (1, 2), "weights": weights, "nan_policy": choose(rng, ["omit", "propagate"])}
        ran |= methods_of(choose(rng, ["mean_pool", "sum_pool"]), x, *window, **options)
    assert "weighed_rows" in ran


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1])
def test_a_bad_weight_in_a_block_is_refused(isa, bad):
    weights = np.ones((8, 64), np.float32)
    weights[5, 40] = bad
    with forcing("weighed_rows"), pytest.raises(ValueError, match="weights"):
        fastpool.mean_pool(np.ones((8, 64), np.float32), 4, weights=weights)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("channels", [1, 16])
def test_means_whose_counts_pass_16_bits(rng, isa, dtype, channels):
    taps = 33_000
    x = rng.integers(1, 9, (taps + 200, channels))
    sums = np.cumsum(np.vstack([0 * x[:1], x * (x != 7)]), 0)
    counts = np.cumsum(np.vstack([0 * x[:1], x != 7]), 0)
    expected = (sums[taps:] - sums[:-taps]) / (counts[taps:] - counts[:-taps])
    means = fastpool.mean_pool(x.astype(dtype), taps, 1, axes=0, nodata=7)
    np.testing.assert_allclose(means.astype(np.float64), expected, 2**-8 if dtype.itemsize == 2 else 1e-6)
