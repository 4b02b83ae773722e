"""The gallery's examples compute what their texts say. Building the site only shows that they run."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
GALLERY = Path(__file__).parents[2] / "examples" / "gallery"


def run(name):
    matplotlib.use("agg")
    return SimpleNamespace(**runpy.run_path(str(GALLERY / f"{name}.py")))


def test_terrain_skips_its_voids(rng):
    terrain = run("terrain")
    heights = np.where(terrain.heights == -9999, np.nan, terrain.heights)
    rows, columns = np.indices(heights.shape)
    corner, narrow_void, wide_void, rim = (0, 0), (201, 200), (107, 295), (89, 295)
    for at in corner, narrow_void, wide_void, rim, *map(tuple, rng.integers(heights.shape, size=(100, 2))):
        distances = np.hypot(rows - at[0], columns - at[1])
        ring = heights[(distances >= 8) & (distances <= 12) & ~np.isnan(heights)]
        disk = heights[(distances <= 4) & ~np.isnan(heights)]
        assert_allclose(terrain.position[at], heights[at] - ring.mean() if ring.size else np.nan, atol=1e-3)
        assert_allclose(terrain.roughness[at], disk.std() if disk.size >= 20 else np.nan, rtol=1e-5)
    assert np.isfinite(terrain.roughness[narrow_void])
    assert np.isnan(terrain.roughness[wide_void])


def test_climate_weighs_by_area():
    climate = run("climate")
    january = climate.celsius[:31].mean(axis=0)
    assert_allclose(climate.monthly[0], january, atol=1e-10)
    assert_allclose(climate.weighted[0], np.average(january.mean(axis=1), weights=climate.areas[:, 0]))
    assert np.all(climate.weighted > climate.unweighted)


def test_candles_hold_five_minutes_of_ticks():
    ticks = run("ticks")
    for number, end in enumerate(ticks.ends):
        prices = ticks.prices[(ticks.times >= end - np.timedelta64(5, "m")) & (ticks.times < end)]
        candle = [ticks.candles[name][number] for name in ("first", "max", "min", "last")]
        assert candle == [prices[0], prices.max(), prices.min(), prices[-1]]


def test_microscopy_measures_each_cell():
    microscopy = run("microscopy")
    cells = [microscopy.corrected[microscopy.labels == label] for label in range(1, microscopy.count + 1)]
    assert 50 <= len(cells) <= 70  # of 70, some of which touch
    assert microscopy.cells["count"].tolist() == [cell.size for cell in cells]
    assert microscopy.cells["median"].tolist() == [np.median(cell) for cell in cells]


def test_only_the_mean_invents_labels():
    shrunk = run("labels").shrunk
    assert set(shrunk["Mean"].flat) > {0, 2, 4, 9}
    assert set(shrunk["Mode"].flat) == {0, 2, 9}
    assert set(shrunk["Mode, with nodata=0"].flat) == {0, 2, 4, 9}


def test_int8_means_are_within_a_step():
    assert np.abs(run("int8_model").errors).max() <= 1
