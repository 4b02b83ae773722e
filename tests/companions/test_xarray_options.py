"""Weights, footprints, gaps, counts, sides and attributes in fastpool.xarray, against xarray's longer ways."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import fastpool
from fastpool.xarray import coarsen, rolling
from tests.arrays import choose
from tests.companions import test_xarray
from tests.companions.test_xarray import arrays, as_floats, assert_same, random_object, random_windows, run
from tests.footprint_cases import random_footprint

pytestmark = test_xarray.pytestmark
plain_xarray = test_xarray.plain_xarray

RAIN = xr.DataArray(np.ones((4, 6)), {"y": [0, 1, 2, 3]}, ("y", "x"))
DEPTH = xr.DataArray(np.int16([4, 8, -1, -1, -1, 6]), dims="x")


def random_field(rng):
    values = np.where(rng.random((3, 6, 8)) < 0.15, np.nan, rng.normal(size=(3, 6, 8)))
    return xr.DataArray(values, {"y": np.arange(6), "x": np.arange(8) / 2}, ("time", "y", "x"))


def random_weights(rng, field):
    dims = choose(rng, [("y",), ("x", "y"), ("time", "x"), ("x", "time", "y"), ()])
    weights = xr.DataArray(rng.integers(0, 4, [field.sizes[dim] for dim in dims]) / 3, dims=dims)
    return weights.assign_coords({dim: field[dim] for dim in dims if dim != "time"})


@pytest.mark.parametrize("method", ["mean", "sum", "var", "std"])
def test_weighted_blocks_are_xarrays_weighted(rng, method):
    for _ in range(8):
        field, side = random_field(rng), choose(rng, ["left", "right"])
        weights = random_weights(rng, field)
        split = {"y": ("Y", "j"), "x": ("X", "i")}
        blocks, each = (
            a.coarsen(y=2, x=3, boundary="trim", side=side).construct(split) for a in xr.broadcast(field, weights)
        )
        theirs = getattr(blocks.weighted(each), method)(["j", "i"])
        ours = run(rng, coarsen, field, {"y": 2, "x": 3}, method, boundary="trim", side=side, weights=weights)
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_lazy_weights_give_a_lazy_result(rng):
    field = random_field(rng)
    weights = xr.DataArray(rng.random((8, 6)), dims=("x", "y"))
    lazy = rolling(field, {"x": 3}, min_periods=1, weights=weights.chunk(x=3))
    assert lazy.chunks is not None
    moved, total = ((a * weights).rolling(x=3, min_periods=1).sum() for a in (field, field.notnull()))
    xr.testing.assert_allclose(lazy.compute(), moved / total)


def test_an_element_of_weight_0_is_missing():
    weights = xr.DataArray([1, 1, 0, 1, 0, 0], dims="x")
    assert_array_equal(coarsen(DEPTH, {"x": 2}, "max", weights=weights), [8, -1, np.nan])
    assert_array_equal(coarsen(DEPTH, {"x": 2}, weights=weights, skipna=False), [6, np.nan, np.nan])
    assert_array_equal(coarsen(DEPTH, {"x": 2}, weights=weights, skipna=False, min_count=1), [6, -1, np.nan])
    assert_array_equal(rolling(DEPTH, {"x": 2}, "sum", weights=weights), [np.nan, 12, *[np.nan] * 4])
    assert coarsen(DEPTH, {"x": 7}, "sum", boundary="trim", weights=weights).dtype == np.float64


@pytest.mark.parametrize("method", ["mean", "max", "median", "count"])
def test_a_footprint_has_its_axes_in_the_order_of_the_windows(rng, method):
    for _ in range(6):
        field, center = random_field(rng), choose(rng, [False, True])
        field = choose(rng, [field, field.fillna(0).astype(np.int16)])
        cells = xr.DataArray(random_footprint(rng, (4, 3)), dims=("i", "j"))
        periods = choose(rng, [None, 1, 2])
        taps = field.astype(float).rolling(x=4, y=3, center=center).construct(x="i", y="j").where(cells)
        theirs = getattr(taps, method)(["i", "j"]).where(taps.count(["i", "j"]) >= (periods or cells.sum()))
        options = {"center": center, "min_periods": periods, "footprint": cells.values}
        assert_same(run(rng, rolling, field, {"x": 4, "y": 3}, method, **options), theirs)


def test_a_labelled_footprint_is_matched_by_name(rng):
    field, cells = random_field(rng), xr.DataArray([[1, 1], [0, 1]], dims=("y", "x"))
    expected = fastpool.max_pool(field.values, padding="causal", footprint=cells.values, padding_mode="wrap")
    assert_array_equal(rolling(field, {"x": 2, "y": 2}, "max", footprint=cells, padding_mode="wrap"), expected)


def test_counts_are_xarrays(rng):
    for _ in range(15):
        obj, windows, periods = random_object(rng), random_windows(rng), choose(rng, [None, 1, 2])
        theirs = as_floats(obj, windows).coarsen(windows, "pad").count()
        assert_same(run(rng, coarsen, obj, windows, "count", boundary="pad"), theirs)
        array = arrays(obj)[0]  # in a Dataset, xarray would also hide the small values of what it doesn't count
        theirs = array.rolling(windows, periods).count()
        assert_same(run(rng, rolling, array, windows, "count", min_periods=periods), theirs)


def test_times_are_counted_by_xarray():
    days = xr.DataArray(pd.to_datetime(["2000", None, "2001", "2002"]).values, dims="x")
    assert_array_equal(coarsen(days, {"x": 2}, "count"), [1, 2])
    assert_array_equal(rolling(days, {"x": 2}, "count"), [np.nan, np.nan, np.nan, 2])


def test_sides_and_coordinate_functions_are_xarrays(rng):
    for _ in range(30):
        obj, windows = random_object(rng), random_windows(rng)
        boundary = {dim: choose(rng, ["pad", "trim"] if obj.sizes[dim] > n else ["pad"]) for dim, n in windows.items()}
        side = choose(rng, ["right", {dim: choose(rng, ["left", "right"]) for dim in windows}])
        by_name = dict.fromkeys(set(obj.coords) & {"y", "lat"}, np.nanmax)
        options = {"boundary": boundary, "side": side, "coord_func": choose(rng, ["min", by_name])}
        ours = run(rng, coarsen, obj, windows, "max", **options)
        assert_same(ours, as_floats(obj, windows).coarsen(windows, **options).max())


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_nodata_marks_gaps_in_the_result_too(dtype):
    depth = DEPTH.astype(dtype)
    for result, expected in [
        (coarsen(depth, {"x": 2}, "max", nodata=-1), [8, -1, 6]),
        (coarsen(depth, {"x": 2}, nodata=-1, min_count=2, dtype=dtype), [6, -1, -1]),
        (coarsen(depth, {"x": 2}, "sum", nodata=-1, dtype=dtype), [12, 0, 6]),
        (rolling(depth, {"x": 2}, "min", nodata=-1, fill_value=0), [0, 4, 0, 0, 0, 0]),
    ]:
        assert_array_equal(result.values, np.array(expected, dtype), strict=True)
    assert_array_equal(coarsen(depth, {"x": 2}, "max", nodata=-1, fill_value=np.nan), [8, np.nan, 6])
    assert_array_equal(coarsen(depth, {"x": 2}, "count", nodata=-1), [2, 0, 1])
    assert_array_equal(rolling(depth, {"x": 2}, "count", nodata=-1, min_periods=1, fill_value=0), [1, 2, 1, 0, 0, 1])


def test_a_fill_stands_for_too_few_values_and_not_for_a_nan_that_counts():
    rain = xr.DataArray([1, np.nan, 3, 5, 7], dims="x")
    assert_array_equal(rolling(rain, {"x": 2}, fill_value=-9), [-9, -9, -9, 4, 6])
    assert_array_equal(coarsen(rain, {"x": 2}, boundary="pad", min_count=2, fill_value=-9), [-9, 4, -9])
    assert_array_equal(coarsen(rain, {"x": 2}, boundary="pad", skipna=False, fill_value=-9), [np.nan, 4, -9])
    assert_array_equal(coarsen(rain[:2], {"x": 1}, "sum", min_count=1), [1, np.nan])


def test_interpolation_and_dtype():
    result = coarsen(DEPTH, {"x": 2}, "quantile", q=0.5, interpolation="higher", dtype=np.int16)
    assert_array_equal(result.values, np.int16([8, -1, 6]), strict=True)
    assert rolling(DEPTH, {"x": 2}, "sum", dtype=np.float32).dtype == np.float32
    assert coarsen(DEPTH, {"x": 2}, "max", dtype=None, nodata=None).dtype == np.int16


@pytest.mark.parametrize("keep", [False, True])
def test_keep_attrs_beats_xarrays_option(keep):
    variables = {"a": ("x", [1.0, 2], {"u": 1}), "b": ((), 1, {"u": 2}), "c": ("x", [1j, 2], {"u": 5})}
    data = xr.Dataset(variables, {"x": ("x", [1, 2], {"u": 3})}, {"u": 4})
    with xr.set_options(keep_attrs=not keep):
        xr.testing.assert_identical(coarsen(data, {"x": 2}, keep_attrs=keep), data.coarsen(x=2).mean(keep_attrs=keep))
        rolled = rolling(data, {"x": 2}, keep_attrs=keep)
    assert [bool(part.attrs) for part in (rolled, *rolled.values())] == [keep] * 4


ZONAL = xr.Dataset({"rain": RAIN, "zonal": RAIN[:, 0]})
BAD = [
    ({"weights": np.ones(6)}, TypeError, "weights must be a DataArray"),
    ({"weights": RAIN.rename(x="lon")}, ValueError, "weights has the dimension 'lon'"),
    ({"weights": RAIN[:, :1]}, ValueError, "weights must have obj's length along 'x'"),
    ({"weights": RAIN[::-1]}, ValueError, "weights must have obj's labels along 'y'"),
    ({"weights": -RAIN}, ValueError, "weights must be finite"),
    ({"weights": RAIN, "method": "median"}, ValueError, "'median' takes no weights"),
    ({"weights": RAIN, "obj": ZONAL}, ValueError, "variable 'zonal' must have all the dimensions of weights"),
    ({"weights": RAIN, "obj": RAIN * 1j}, TypeError, "obj must hold plain real numbers for weights"),
    ({"nodata": 0, "obj": RAIN * 1j}, TypeError, "obj must hold plain real numbers for nodata"),
    ({"fill_value": "none"}, TypeError, "fill_value must be a real number"),
    ({"interpolation": "lower"}, TypeError, "interpolation isn't an option of method='mean'"),
    ({"dtype": float, "method": "max"}, TypeError, "dtype isn't an option of method='max'"),
    ({"q": [0.1, 0.9], "method": "quantile"}, TypeError, "q must be one number"),
    ({"keep_attrs": "yes"}, TypeError, "keep_attrs must be True or False"),
]


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [(function, *bad) for function in (coarsen, rolling) for bad in BAD]
    + [
        (coarsen, {"side": "top"}, ValueError, "side must be one of 'left', 'right'"),
        (coarsen, {"min_count": 0}, ValueError, "min_count must be at least 1"),
        (coarsen, {"coord_func": "middle"}, ValueError, "coord_func must name a reduction"),
        (coarsen, {"coord_func": 3}, TypeError, "coord_func must be a name"),
        (coarsen, {"coord_func": {"lat": "min"}}, ValueError, "coord_func names 'lat'"),
        (coarsen, {"footprint": [1, 0]}, TypeError, "footprint isn't an option"),
        (rolling, {"footprint": [1, 0, 1]}, ValueError, "footprint must have the sizes of windows"),
        (
            rolling,
            {"obj": ZONAL, "windows": {"y": 2, "x": 2}, "footprint": np.eye(2)},
            ValueError,
            "'zonal'.*footprint",
        ),
    ],
)
def test_errors_name_their_cause(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(**{"obj": RAIN, "windows": {"y": 2}} | arguments)
