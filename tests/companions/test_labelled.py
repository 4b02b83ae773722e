"""Other libraries' arrays and tables as arguments: their masks, names and nulls, and advice that works."""

import re

import dask.array as da
import numpy as np
import pandas as pd
import pint
import polars
import pytest
import xarray as xr

import fastpool

GAPS = np.ma.masked_equal([1.0, 999, 3, 4], 999)
SQUARE = xr.DataArray([[1.0, 2], [4, 8]], {"y": [0, 1], "x": [10, 20]})
CALLS = {
    "mean_pool": lambda x, **options: fastpool.mean_pool(x, 2, **options),
    "pool": lambda x, **options: fastpool.pool(x, "mean", 2, **options),
    "area_pool": lambda x, **options: fastpool.area_pool(x, 1, **options),
    "pyramid": lambda x, **options: fastpool.pyramid(x, [2], **options)[0],
    "segment_pool": lambda x, **options: fastpool.segment_pool(x, "mean", ids=np.zeros((2, 2), int), **options),
}


def advised(call, start, **names):
    """The value of the expression in the call's error that starts so."""
    with pytest.raises(TypeError) as caught:
        call()
    expression = re.search(rf"(?:write|as in) ({re.escape(start)}.*?)(?:;|, which|$)", str(caught.value))[1]
    return eval(expression, {"np": np, "pandas": pd, "polars": polars} | names)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: pint.Quantity(x, "m"),
        lambda x: [pint.Quantity(x, "m")],
        lambda x: xr.DataArray(pint.Quantity(x, "m")).variable._replace(data=pint.Quantity(x, "m")),
        lambda x: [da.from_array(x, 2)],
        lambda x: [da.from_array(x, 2).map_blocks(lambda chunk: chunk, meta=np.empty(0))],
    ],
)
@pytest.mark.filterwarnings("ignore::pint.UnitStrippedWarning")
def test_no_mask_is_dropped(wrap):
    assert fastpool.max_pool(wrap(GAPS.data), (2,)).ravel().tolist() == [999, 4]
    with pytest.raises(TypeError, match="mask would be lost"):
        fastpool.max_pool(wrap(GAPS), (2,))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_where_is_matched_by_name(call):
    assert call(SQUARE, where=(SQUARE != 2).T).item() == pytest.approx(13 / 3)
    assert call(SQUARE, where=SQUARE.y == 0).item() == 1.5
    assert call(SQUARE, where=SQUARE.x == 10).item() == 2.5
    with pytest.raises(ValueError, match="dimensions of where"):
        call(SQUARE, where=(SQUARE > 0).rename(x="lon"))
    with pytest.raises(ValueError, match="where has the input's labels in another order"):
        call(SQUARE, where=(SQUARE > 0)[::-1])


@pytest.mark.parametrize("name", ["mean_pool", "pool", "area_pool"])
def test_weights_are_matched_by_name(name):
    call = CALLS[name]
    assert call(SQUARE, weights=SQUARE.T).item() == pytest.approx(85 / 15)
    assert call(SQUARE, weights=1 + 2 * SQUARE.y).item() == pytest.approx(39 / 8)
    with pytest.raises(ValueError, match="dimensions of weights"):
        call(SQUARE, weights=SQUARE.rename(x="lon"))
    with pytest.raises(ValueError, match="weights has the input's labels in another order"):
        call(SQUARE, weights=SQUARE[::-1])


def test_a_column_weighs_the_rows_of_its_frame():
    frame = pd.DataFrame({"bid": [1.0, 5], "ask": [2.0, 10]}, index=["am", "pm"])
    volume = pd.Series([3, 1], frame.index)
    assert fastpool.mean_pool(frame, 2, axes=0, weights=volume).tolist() == [[2, 4]]
    with pytest.raises(ValueError, match="weights has the input's labels in another order"):
        fastpool.mean_pool(frame, 2, axes=0, weights=volume[::-1])
    with pytest.raises(ValueError, match="axes=0"):
        fastpool.mean_pool(frame, footprint=[1, 1])


@pytest.mark.parametrize(
    "weights", [pd.Series([True, None], dtype="boolean"), polars.Series([True, None])], ids=["pandas", "polars"]
)
def test_the_advice_for_weights_with_nulls_works(weights):
    filled = advised(lambda: fastpool.mean_pool([1.0, 9], 2, weights=weights), "weights.", weights=weights)
    assert fastpool.mean_pool([1.0, 9], 2, weights=filled).tolist() == [1]


def test_ids_are_matched_by_name():
    ids = xr.DataArray([[0, 0], [1, 1]], dims=("y", "x"))
    assert fastpool.segment_pool(SQUARE, "sum", ids=ids.T).tolist() == [3, 12]
    assert fastpool.segment_pool_backward([1.0, 2], SQUARE, "sum", ids=ids.T).tolist() == [[1, 1], [2, 2]]
    with pytest.raises(ValueError, match="dimensions of ids"):
        fastpool.segment_pool(SQUARE, "sum", ids=ids[0])


def test_a_frames_where_is_matched_by_its_labels():
    frame = pd.DataFrame({"a": [1.0, 4], "b": [2.0, 8]})
    assert fastpool.mean_pool(frame, 2, axes=0, where=frame.a > 1).tolist() == [[4, 8]]
    with pytest.raises(ValueError, match="where has the input's labels in another order"):
        fastpool.mean_pool(frame, 2, axes=0, where=frame[["b", "a"]] > 1)


@pytest.mark.parametrize("library", [pd, polars])
@pytest.mark.parametrize("name", ["mean_pool", "pool", "area_pool", "pyramid"])
def test_one_size_does_not_mix_a_tables_columns(library, name):
    frame = library.DataFrame({"a": [1.0, 3], "b": [10.0, 30]})
    with pytest.raises(ValueError, match="axes=0"):
        CALLS[name](frame)
    assert CALLS[name](frame, axes=0).tolist() == [[2, 20]]
    assert fastpool.mean_pool(frame, (2, 2)).tolist() == [[11]]
    assert CALLS[name](frame["a"]).tolist() == [2]


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_advice_for_a_chunked_array_works(call):
    lazy = SQUARE.chunk(1)
    assert call(advised(lambda: call(lazy), "input.", input=lazy)).item() == 3.75
    if call is CALLS["area_pool"]:
        with pytest.raises(TypeError) as caught:
            call(lazy)
        assert not re.search(r"xarray|\.data", str(caught.value))


def test_labelled_series_and_groups():
    series = xr.DataArray([[1, 2, 4]], {"t": np.array([0, 1, 5], "M8[s]")}, ("band", "t"))
    assert fastpool.rolling_pool(series, "sum", "2s", by=series.t, axis=1).tolist() == [[1, 3, 4]]
    with pytest.raises(ValueError, match="dimensions of by"):
        fastpool.rolling_pool(series, "sum", "2s", by=series.t)
    for name in "input", "ids":
        arrays = {"input": series, "ids": series} | {name: series.chunk(1)}
        with pytest.raises(TypeError, match=f"{name} is a labelled array .* pass its .data; or compute"):
            fastpool.segment_pool(**arrays, method="sum", num_segments=5)


@pytest.mark.filterwarnings("error")  # as pandas gives on the slow way, through objects
def test_labelled_times_with_a_zone():
    times = xr.DataArray([1, 2, 4], {"t": pd.date_range("2024-03-31", periods=3, freq="h", tz="Europe/Berlin")}).t
    assert fastpool.rolling_pool([1, 2, 4], "sum", "2h", by=times).tolist() == [1, 3, 6]
    assert fastpool.rolling_pool(xr.DataArray([1, 2, 4], times.coords), "sum", "2h", by=times).tolist() == [1, 3, 6]
    assert fastpool.rolling_pool([1, 2, 4], "sum", "2h", by=times.variable, at=times[1:]).tolist() == [3, 6]


def test_labels_along_another_axis_are_told_which():
    cube = xr.DataArray(np.ones((2, 2, 2), int), dims=("t", "y", "x"))
    with pytest.raises(ValueError, match="dimensions of by.*write axis=2$"):
        fastpool.rolling_pool(cube, "sum", 2, by=cube[0, 0])
    with pytest.raises(ValueError, match="dimensions of ids.*write axis=1$"):
        fastpool.segment_pool(cube, "sum", ids=cube[0].T)
    with pytest.raises(ValueError, match="dimensions of ids.*transpose"):
        fastpool.segment_pool(cube, "sum", ids=cube[:, 0])


@pytest.mark.parametrize("name", ["where", "weights"])
def test_a_chunked_array_beside_the_input_is_told_how_to_stay_lazy(name):
    with pytest.raises(TypeError, match=f"{name} is a labelled array .* pass its .data, .* by position"):
        fastpool.mean_pool(SQUARE, 2, **{name: (SQUARE > 1).chunk(1)})


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_advice_for_a_tensor_works(dtype):
    import torch

    import fastpool.torch

    x = torch.ones(2, dtype=getattr(torch, dtype), requires_grad=True)
    assert fastpool.mean_pool(advised(lambda: fastpool.mean_pool(x, 2), "input.", input=x), 2).tolist() == [1]
    with pytest.raises(TypeError) as caught:
        fastpool.mean_pool(x, 2)
    assert all(hasattr(fastpool.torch, name) for name in re.findall(r"fastpool\.torch\.(\w+)", str(caught.value)))


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"a": [1, None], "b": [2.5, 3.5]}).convert_dtypes(),
        polars.DataFrame({"a": [True, None], "b": [2.5, 3.5]}).with_columns(polars.col("b").cast(polars.Decimal(4, 1))),
    ],
)
def test_the_advice_for_nullable_columns_works(frame):
    converted = advised(lambda: fastpool.mean_pool(frame, 2, axes=0), "input.", input=frame)
    assert fastpool.mean_pool(converted, 2, axes=0, nan_policy="omit").tolist() == [[1, 3]]


@pytest.mark.parametrize(
    "ids",
    [
        pd.Series([0, None, 1], dtype="Int64"),
        pd.array([0, None, 1], dtype="UInt8"),
        pd.Series([0, None, 1]),
        pd.Series(["a", None, "b"], dtype="category"),
        pd.Categorical(["a", None, "b"]),
        pd.Series(["a", None, "b"]),
        polars.Series([0, None, 1]),
        polars.Series(["a", None, "b"], dtype=polars.Categorical),
    ],
)
def test_the_advice_for_ids_works(ids):
    converted = advised(lambda: fastpool.segment_pool([1, 2, 3], "sum", ids=ids), "", ids=ids)
    assert fastpool.segment_pool([1, 2, 3], "sum", ids=converted).tolist() == [1, 3]
