"""fastpool.xarray gives what xarray's own coarsen and rolling give."""

import subprocess
import sys

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy import units
from astropy.utils.masked import Masked
from dask.callbacks import Callback
from numpy.testing import assert_array_equal

from fastpool.xarray import coarsen, rolling

METHODS = ["mean", "max", "min", "sum", "median", "var", "std"]
DTYPES = ["f8", "f8", "f4", ">f4", "i8", "i2", "u1", "?"]
DIMS = ["time", "y", "x"]

# NumPy warns of the empty windows that xarray hands it.
pytestmark = pytest.mark.filterwarnings(
    "ignore:(All-NaN|Mean of empty|Degrees of freedom|invalid value):RuntimeWarning"
)


@pytest.fixture(autouse=True)
def plain_xarray():
    """Bottleneck would refuse long windows, and leaves rounding errors in constant ones."""
    with xr.set_options(use_bottleneck=False, use_numbagg=False), dask.config.set(scheduler="synchronous"):
        yield


def random_variable(rng, sizes, dims):
    dims = [str(dim) for dim in rng.permutation(dims)]
    dtype = np.dtype(rng.choice(DTYPES))
    values = rng.integers(0, 2 if dtype.kind == "b" else 100, [sizes[dim] for dim in dims]).astype(dtype)
    if dtype.kind == "f":
        values[rng.random(values.shape) < rng.choice([0, 0.1, 0.7])] = np.nan
    return xr.Variable(dims, values, {"units": "mm"})


def random_object(rng):
    """A DataArray or a Dataset with some of every kind of coordinate."""
    sizes = {dim: int(rng.integers(1, 9)) for dim in DIMS}
    coords = {
        "time": ("time", pd.date_range("2000-01-30", periods=sizes["time"], freq="7h"), {"axis": "T"}),
        "y": ("y", np.linspace(0.1, 0.9, sizes["y"], dtype=np.float32), {"units": "km"}),
        "x": np.arange(sizes["x"]),
        "lead": ("time", np.arange(sizes["time"]).astype("m8[s]")),
        "lat": (("y", "x"), rng.random((sizes["y"], sizes["x"])), {"units": "degrees_north"}),
        "station": ((), "Oslo", {"kind": "city"}),
    }
    coords = {name: coord for name, coord in coords.items() if rng.random() < 0.6}
    variables = {"rain": random_variable(rng, sizes, DIMS)}
    if rng.random() < 0.6:
        return xr.Dataset(variables, coords)["rain"].rename(rng.choice(["rain", None]))
    variables |= {"height": random_variable(rng, sizes, ["y", "x"]), "flow": random_variable(rng, sizes, ["time"])}
    return xr.Dataset(variables | {"crs": ((), "WGS 84", {"epsg": 4326})}, coords, {"title": "weather"})


def random_windows(rng):
    return {str(dim): int(rng.choice([1, 2, 2, 3, 4, 10])) for dim in rng.permutation(DIMS)[: rng.integers(1, 4)]}


def arrays(obj):
    return [obj] if isinstance(obj, xr.DataArray) else list(obj.data_vars.values())


def as_floats(obj, windows):
    """The pooled variables in float64, since xarray would pad bool as objects."""
    if isinstance(obj, xr.DataArray):
        return obj.astype(float)
    return obj.assign({name: array.astype(float) for name, array in obj.items() if windows.keys() & set(array.dims)})


def assert_same(ours, theirs):
    """Values are close, and all else is identical."""
    xr.testing.assert_allclose(ours, theirs, rtol=2e-5)
    data = theirs.data if isinstance(theirs, xr.DataArray) else {name: array.data for name, array in theirs.items()}
    xr.testing.assert_identical(ours.copy(data=data), theirs)
    assert [array.name for array in arrays(ours)] == [array.name for array in arrays(theirs)]
    assert [(name, c.dtype) for name, c in ours.coords.items()] == [
        (name, c.dtype) for name, c in theirs.coords.items()
    ]
    assert set(ours.xindexes) == set(theirs.xindexes)


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("something was computed")


def run(rng, function, obj, *args, lazily=0.3, **options):
    """Call `function`, and with the chance `lazily` check that chunks give the same, and compute nothing early."""
    before = obj.copy(deep=True)
    result = function(obj, *args, **options)
    xr.testing.assert_identical(obj, before)
    if rng.random() < lazily:
        chunked = obj.chunk({dim: int(rng.integers(2, 6)) for dim in obj.dims})
        if "lead" in obj.coords:  # xarray computes chunked times in order to average them
            chunked["lead"] = obj.lead
        with dask.config.set(scheduler=refuse_to_compute):
            lazy = function(chunked, *args, **options)
        assert all(array.chunks for array in arrays(lazy) if array.ndim)
        assert [array.dtype for array in arrays(lazy)] == [array.dtype for array in arrays(result)]
        lazy = lazy.compute()
        if "lat" in obj.coords:  # Dask's mean rounds differently from NumPy's
            xr.testing.assert_allclose(lazy.lat, result.lat)
            lazy["lat"] = lazy.lat.copy(data=result.lat.data)
        assert_same(lazy, result)
    return result


@pytest.mark.parametrize("method", METHODS)
def test_coarsen_is_xarrays(rng, method):
    for _ in range(40):
        obj, windows = random_object(rng), random_windows(rng)
        rules = {
            dim: str(
                rng.choice(["pad"] + ["trim"] * (obj.sizes[dim] > size) + ["exact"] * (obj.sizes[dim] % size == 0))
            )
            for dim, size in windows.items()
        }
        boundary = rules if rng.random() < 0.7 else "pad"
        theirs = getattr(as_floats(obj, windows).coarsen(windows, boundary), method)()
        assert_same(run(rng, coarsen, obj, windows, method, boundary=boundary), theirs)


@pytest.mark.parametrize("method", METHODS)
def test_coarsen_without_skipping_spoils_values_but_no_labels(rng, method):
    for _ in range(15):
        obj, windows = random_object(rng), random_windows(rng)
        theirs = as_floats(obj, windows).coarsen(windows, "pad").reduce(getattr(np, method))
        assert_same(run(rng, coarsen, obj, windows, method, boundary="pad", skipna=False), theirs)


@pytest.mark.parametrize("method", METHODS)
def test_rolling_is_xarrays(rng, method):
    for _ in range(30):
        obj, windows = random_object(rng), random_windows(rng)
        center = [False, True, {dim: bool(rng.integers(2)) for dim in list(windows)[:2]}][rng.integers(3)]
        where = {"center": center, "min_periods": [None, 1, 2, 5][rng.integers(4)]}
        options = {"ddof": int(rng.integers(2))} if method in ("var", "std") else {}
        theirs = getattr(as_floats(obj, windows).rolling(windows, **where), method)(**options)
        assert_same(run(rng, rolling, obj, windows, method, **where, **options), theirs)


def smallest_mode(values, axis):
    def of_line(line):
        found, counts = np.unique(line[~np.isnan(line)], return_counts=True)
        return found[counts.argmax()] if found.size else np.nan

    last = np.moveaxis(values, axis, range(-len(axis), 0))
    return np.apply_along_axis(of_line, -1, last.reshape(*last.shape[: -len(axis)], -1))


@pytest.mark.parametrize(
    ("method", "options", "reduce"),
    [("quantile", {"q": 0.3}, lambda values, axis: np.nanquantile(values, 0.3, axis)), ("mode", {}, smallest_mode)],
    ids=["quantile", "mode"],
)
def test_methods_that_xarray_lacks(rng, method, options, reduce):
    for _ in range(12):
        obj, windows = random_object(rng), random_windows(rng)
        floats = as_floats(obj, windows)
        theirs = floats.coarsen(windows, "pad").reduce(reduce)
        assert_same(run(rng, coarsen, obj, windows, method, boundary="pad", **options), theirs)
        theirs = floats.rolling(windows, 2).reduce(lambda values, axis: reduce(values, np.atleast_1d(axis).tolist()))
        assert_same(run(rng, rolling, obj, windows, method, min_periods=2, **options), theirs)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_padding_mode_is_a_padded_copy(rng, mode):
    array = xr.DataArray(rng.random((5, 7)), dims=("y", "x"))
    value = {"lazily": 1} | ({"padding_value": 2} if mode == "constant" else {})
    padded = array.pad(x=(2, 2), mode=mode, constant_values=value.get("padding_value"))
    theirs = padded.rolling(x=5, y=3, center=True).std().isel(x=slice(2, -2))
    for modes in {"x": mode}, (mode, None):
        assert_same(run(rng, rolling, array, {"x": 5, "y": 3}, "std", center=True, padding_mode=modes, **value), theirs)
    theirs = padded.isel(x=slice(2, None)).coarsen(x=3).mean()
    assert_same(run(rng, coarsen, array, {"x": 3}, boundary="pad", padding_mode=mode, **value), theirs)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u1", "i8"])
@pytest.mark.parametrize("method", METHODS)
def test_dtypes(method, dtype):
    array = xr.DataArray(np.arange(6, dtype=dtype), dims="x")
    assert coarsen(array, {"x": 2}, method).dtype == getattr(array.coarsen(x=2), method)().dtype
    wider = dtype in ("i2", "u1") and method in ("median", "var", "std")
    theirs = np.float64 if wider else getattr(array.rolling(x=2), method)().dtype
    assert rolling(array, {"x": 2}, method).dtype == rolling(array, {"x": 2}, method, min_periods=1).dtype == theirs


def test_integers_stay_exact_unless_a_window_can_fall_short():
    labels = xr.DataArray(2**60 + np.array([1, 1, 2, 2, 3]), dims="x")
    assert_array_equal(coarsen(labels, {"x": 2}, "max", boundary="pad") - 2**60, [1, 2, 3])
    assert_array_equal(rolling(labels, {"x": 3}, "mode", min_periods=1) - 2**60, [1, 1, 1, 2, 2])
    assert_array_equal(rolling(labels, {"x": 3}, "mode", padding_mode="wrap") - 2**60, [1, 1, 1, 2, 2])
    assert_array_equal(rolling(labels - 2**60, {"x": 3}, "mode"), [np.nan, np.nan, 1, 2, 2])


@pytest.mark.parametrize("chunked", [False, True])
def test_no_windows_give_an_empty_result(chunked):
    array = xr.DataArray(np.ones((2, 3), np.int16), {"y": [1, 2], "x": [1, 2, 3]})
    ours = array.chunk(1) if chunked else array
    trimmed = coarsen(ours, {"x": 4}, boundary="trim")
    assert_same(trimmed, array.coarsen(x=4, boundary="trim").mean())
    assert (trimmed.dtype, trimmed.chunks is not None) == (np.float64, chunked)
    assert rolling(ours[:, :0], {"x": 2}, "max").shape == (2, 0)
    assert rolling(ours[:0], {"x": 2}, "max").shape == (0, 3)


def test_other_types_are_left_to_xarray():
    days = pd.date_range("2000", periods=5)
    data = xr.Dataset({"rain": ("t", np.arange(5.0)), "wave": ("t", np.arange(5) * 1j), "seen": ("t", days)})
    for method in "mean", "max":
        theirs = getattr(data.coarsen(t=2, boundary="pad"), method)()
        xr.testing.assert_identical(coarsen(data, {"t": 2}, method, boundary="pad"), theirs)
    data = data.drop_vars("seen")
    assert_same(
        rolling(data, {"t": 3}, "var", center=True, ddof=1, threads=1), data.rolling(t=3, center=True).var(ddof=1)
    )


def test_units_and_masks_are_left_to_xarray():
    lengths = coarsen(xr.DataArray([1.0, 3] * units.m, dims="x"), {"x": 2})
    assert lengths.data.unit == units.m
    masked = xr.DataArray(Masked([1.0, 999], mask=[0, 1]), dims="x")
    assert coarsen(masked, {"x": 2}).values.tolist() == [1]
    with pytest.raises(TypeError, match="obj must hold plain real numbers.*got Masked"):
        rolling(masked, {"x": 2}, padding_mode="wrap")


@pytest.mark.parametrize("center", [False, True])
def test_few_chunks_of_a_store_are_held_at_once(tmp_path, center):
    """Each step in time has 16 chunks, and a sweep across them would hold them all."""
    rain = xr.Dataset({"rain": (DIMS, np.ones((96, 8, 8)))}).chunk(time=8, y=2, x=2)
    rain.to_zarr(tmp_path / "rain", consolidated=False)
    spread = rolling(xr.open_zarr(tmp_path / "rain", consolidated=False), {"time": 3}, "std", center=center)
    held = []

    def count(key, result, graph, state, worker):
        held.append(sum(value.nbytes for value in state["cache"].values() if isinstance(value, np.ndarray)))

    with Callback(posttask=count):
        spread.to_zarr(tmp_path / "spread", consolidated=False)
    assert 1 <= max(held) / rain.rain.data.blocks[0, 0, 0].nbytes < 10


@pytest.mark.parametrize(("length", "boundary"), [(720, "exact"), (722, "trim"), (722, "pad"), (769, "pad")])
def test_lazy_results_have_regular_chunks_that_their_coordinates_share(tmp_path, length, boundary):
    ramp = np.arange(2.0 * length).reshape(2, length)
    data = xr.Dataset({"rain": (("y", "x"), ramp), "wave": (("y", "x"), ramp * 1j)}, {"lon": (("y", "x"), ramp)})
    data.chunk(y=1, x=256).to_zarr(tmp_path / "fine", consolidated=False)
    stored = xr.open_zarr(tmp_path / "fine", consolidated=False)
    coarse = coarsen(stored, {"x": 3}, boundary=boundary)
    assert coarse.chunks["x"][:-1] == (86, 86)
    coarse.to_zarr(tmp_path / "coarse", consolidated=False)
    written = xr.open_zarr(tmp_path / "coarse", consolidated=False)
    xr.testing.assert_allclose(written, data.coarsen(x=3, boundary=boundary).mean())
    assert rolling(stored, {"x": 5}).chunks == stored.chunks


@pytest.mark.parametrize("function", [coarsen, rolling])
def test_a_variable_without_the_dimension_is_copied(function):
    data = xr.Dataset({"rain": ("t", [1.0, 2]), "height": ("x", [3.0, 4])})
    data.height.encoding["dtype"] = "int16"
    height = function(data, {"t": 2}).height
    assert not np.shares_memory(height.values, data.height.values)
    assert height.encoding == data.rolling(t=2).mean().height.encoding
    assert height.encoding is not data.height.encoding


def test_a_padding_value_needs_a_constant_border_along_some_dimension():
    data = xr.Dataset({"rain": ("t", [1.0, 3]), "height": ("x", [3.0, 5])})
    result = rolling(data, {"t": 2, "x": 2}, padding_mode={"t": "constant", "x": "edge"}, padding_value=5)
    assert (result.rain.values.tolist(), result.height.values.tolist()) == ([3, 2], [3, 4])
    with pytest.raises(ValueError, match="padding_mode='constant'"):
        rolling(data, {"t": 2}, padding_value=5)


def test_an_array_that_is_its_own_coordinate():
    x = xr.Dataset(coords={"x": [1.0, 2, 4, 8]}).x
    xr.testing.assert_identical(coarsen(x, {"x": 2}, "max"), x.coarsen(x=2).max())
    xr.testing.assert_identical(rolling(x, {"x": 2}, "max"), x.rolling(x=2).max())


def test_other_dimensions_keep_their_indexes(rng):
    array = xr.DataArray(rng.random((4, 2, 3)), {"t": np.arange(4), "y": ["a", "b"], "x": [1, 2, 3]}).stack(
        cell=("y", "x")
    )
    for obj in array, array.to_dataset(name="rain"):
        for result in coarsen(obj, {"t": 2}), rolling(obj, {"t": 2}):
            assert result.indexes["cell"].identical(array.indexes["cell"])
            assert result.sel(y="a").sizes["x"] == 3


def test_attributes_follow_xarrays_option_and_are_not_shared():
    data = xr.Dataset(
        {"a": ("x", [1.0, 2], {"u": 1}), "b": ((), 1, {"u": 2})}, {"x": ("x", [1, 2], {"u": 3})}, {"u": 4}
    )
    before = data.copy(deep=True)
    with xr.set_options(keep_attrs=False):
        xr.testing.assert_identical(coarsen(data, {"x": 2}), data.coarsen(x=2).mean())
        xr.testing.assert_identical(rolling(data, {"x": 2}), data.rolling(x=2).mean())
    for result in coarsen(data, {"x": 2}), rolling(data, {"x": 2}):
        for part in result, result.a, result.b:
            part.attrs["u"] = 0
    xr.testing.assert_identical(data, before)


RAIN = xr.DataArray(np.ones((4, 5)), dims=("y", "x"))
NAMES = ("y", list("abcd"))
BAD = [
    ({"obj": np.ones(4)}, TypeError, "obj must be a DataArray or a Dataset, got ndarray"),
    ({"windows": 2}, TypeError, "windows must map dimensions to sizes"),
    ({"windows": {"z": 2}}, ValueError, r"windows names 'z'.*\('y', 'x'\)"),
    ({"windows": {"y": 0}}, ValueError, r"windows\['y'\] must be at least 1"),
    ({"windows": {"y": 2**24, "x": 2**24}}, ValueError, "windows must make fewer than"),
    ({"windows": {"y": 2.0}}, TypeError, r"windows\['y'\] must be an integer"),
    ({"method": "average"}, ValueError, "method must be one of 'mean'"),
    ({"method": np.mean}, TypeError, "method must be one of 'mean'"),
    ({"ddof": 1}, TypeError, "ddof isn't an option of method='mean'"),
    ({"stride": 1}, TypeError, "stride isn't an option"),
    ({"method": "quantile"}, TypeError, "needs q"),
    ({"method": "quantile", "q": 90}, ValueError, "q must be from 0 to 1"),
    ({"threads": 0}, ValueError, "threads"),
    ({"padding_mode": "mirror"}, ValueError, "padding_mode.*'reflect'"),
    ({"padding_mode": {"x": "wrap"}}, ValueError, "padding_mode names 'x'"),
    ({"padding_mode": ("wrap", "edge")}, ValueError, "padding_mode must have one entry for each"),
    ({"obj": xr.Dataset({"rain": RAIN, "town": NAMES})}, TypeError, "no mean of variable 'town'.*drop_vars"),
    ({"obj": RAIN * 1j, "method": "mode"}, TypeError, "obj must hold plain real numbers"),
    ({"obj": RAIN * 1j, "padding_mode": "wrap"}, TypeError, "obj must hold plain real numbers"),
]


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [(function, *bad) for function in (coarsen, rolling) for bad in BAD]
    + [
        (coarsen, {"windows": {"x": 2}}, ValueError, r"windows\['x'\]=2 doesn't divide .* 5: pass boundary='trim'"),
        (coarsen, {"boundary": "crop"}, ValueError, "boundary must be one of"),
        (coarsen, {"skipna": "no"}, TypeError, "skipna must be True or False"),
        (coarsen, {"obj": RAIN.assign_coords(town=NAMES)}, TypeError, "no mean of coordinate 'town'"),
        (rolling, {"center": "yes"}, TypeError, "center must be True or False"),
        (rolling, {"center": {"z": True}}, ValueError, "center names 'z'"),
        (rolling, {"min_periods": 0}, ValueError, "min_periods must be at least 1"),
    ],
)
def test_errors_name_their_cause(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(**{"obj": RAIN, "windows": {"y": 2}} | arguments)


def test_without_xarray_the_error_names_the_extra():
    code = "import sys; sys.modules['xarray'] = None; import fastpool.xarray"
    assert (
        "install fastpool[xarray]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
