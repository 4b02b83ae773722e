"""Quantiles and modes that slide with a lane for each of several neighbouring windows."""

import numpy as np
import pytest

import fastpool
from fastpool._inspect import forbidding, forcing, traced
from tests.arrays import DTYPES, choose, random_array
from tests.cases import flip, missing_data, quantile_options, repeats
from tests.checks import assert_equal, methods_of

pytestmark = pytest.mark.kernels


def long_lines(rng, dtype):
    """Return an array and windows whose lines fill several vectors, with a few different values or with many."""
    rank = choose(rng, [1, 2, 2, 3])
    shape = (*rng.integers(2, 7, rank - 1), rng.integers(60, 200))
    x = random_array(rng, shape, dtype, special=flip(rng, 0.3))
    if flip(rng):
        x = rng.choice(x.ravel()[: choose(rng, [2, 9, 40])], shape)
    box = (*rng.integers(1, 4, rank - 1).tolist(), int(rng.integers(2, 20)))
    cells = rng.random(box) < choose(rng, [0.5, 0.9, 1])
    cells.flat[0] = True
    stride = (*[1] * (rank - 1), choose(rng, [1, 1, 2, 5]))
    windows = {"footprint": cells, "stride": stride, "padding": choose(rng, ["same", "causal"])}
    return x, windows | (missing_data(rng, x) if flip(rng, 0.4) else {})


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_lines_of_many_windows(rng, dtype):
    ran = set()
    with forcing("slide", "slide_lanes"):
        for _ in repeats(3):
            x, options = long_lines(rng, dtype)
            options.setdefault("fill_value", 1)
            ran |= methods_of("quantile_pool", x, **options, **quantile_options(rng, x))
            ran |= methods_of("mode_pool", x, **options)
    assert "slide_lanes" in ran


@pytest.mark.parametrize("runs", [127, 128, 300])
def test_more_runs_gain_one_value_than_a_byte_counts(runs):
    x = np.tile(np.arange(70) // 3 % 3, (runs, 1))
    with forcing("slide", "slide_lanes"):
        assert "slide_lanes" in methods_of("mode_pool", x, (runs, 4), 1)


@pytest.mark.parametrize("different", [254, 255, 256])
@pytest.mark.parametrize("dtype", ["u1", "i4", "f4"])
def test_as_many_different_values_as_a_byte_numbers(rng, different, dtype):
    x = np.concatenate([rng.permutation(different), np.full(40, different - 1)]).astype(dtype)
    with forcing("slide", "slide_lanes"):
        ran = methods_of("mode_pool", x, 100, 1, "same")
    assert different > 254 or "slide_lanes" in ran


@pytest.mark.parametrize("name", ["median_pool", "mode_pool"])
def test_windows_without_a_valid_tap_between_others(rng, name):
    x = rng.integers(9, size=(4, 200)).astype(np.float32)
    x[:, 30:130] = -1
    x[1, 150] = np.nan
    with forcing("slide", "slide_lanes"):
        assert "slide_lanes" in methods_of(name, x, (3, 6), 1, "same", nodata=-1)


def test_a_median_that_leaps_over_other_windows_taps_falls_back_to_a_set(rng, isa):
    """On the stripes it is in turn below and above all of the noise."""
    x = rng.random((160, 160))
    with forcing("slide"), traced() as runs:
        fastpool.median_pool(x, 61, 1)
        x[:61] = np.resize([2, -1], 160)
        y = fastpool.median_pool(x, 61, 1)
    assert [run.methods for run in runs] == [{"slide", "slide_lanes"}, {"slide"}]
    windows = np.lib.stride_tricks.sliding_window_view(x, (61, 61))
    assert_equal(y[::33], np.median(windows[::33], (2, 3)))


def work_of(function, x, **options):
    with traced() as runs:
        function(x, **options)
    return sum(run.work for run in runs)


def test_many_short_lines_share_one_allowance_for_their_walks(rng, isa):
    cells = np.zeros((3000, 8), bool)
    cells[::200] = True
    x = rng.random((8000, 20), np.float32)
    with forcing("slide", "slide_lanes"):
        in_lanes = work_of(fastpool.median_pool, x, footprint=cells, stride=1)
    with forcing("slide"), forbidding("slide_lanes"):
        assert in_lanes < 2 * work_of(fastpool.median_pool, x, footprint=cells, stride=1)


@pytest.mark.parametrize(
    ("name", "shape", "box", "density", "takes_lanes"),
    [
        ("median_pool", (200, 200), (21, 21), 0.97, True),
        ("median_pool", (200, 200), (61, 61), 0.03, False),
        ("mode_pool", (330, 200), (301, 3), 0.6, True),
        ("mode_pool", (330, 4), (301, 3), 0.6, False),
    ],
)
def test_lanes_leave_sparse_taps_and_short_lines_to_others(rng, isa, name, shape, box, density, takes_lanes):
    x = rng.integers(12, size=shape).astype(np.float32)
    with forcing("slide"), traced() as runs:
        getattr(fastpool, name)(x, footprint=rng.random(box) < density, stride=1)
    assert ("slide_lanes" in runs[0].methods) == takes_lanes
