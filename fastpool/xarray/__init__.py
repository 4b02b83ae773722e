"""``coarsen`` and ``rolling`` for xarray's DataArrays and Datasets, lazily if they hold Dask arrays."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack, get_args

from numpy.typing import ArrayLike, DTypeLike

from .._check.arguments import Border, Flag, Integer, Interpolation, PaddingMode, Real, choice, flag, integer
from .._check.outputs import STATISTICS

try:
    import xarray as xr
except ModuleNotFoundError as error:
    message = f"fastpool.xarray needs {error.name}: install fastpool[xarray]"
    raise ModuleNotFoundError(message, name=error.name) from error

from ._arguments import (
    Method,
    checked_call,
    checked_cells,
    checked_weights,
    coordinate_reducers,
    given_names,
    keeps_attrs,
    per_dimension,
)
from ._jobs import Job, Window
from ._variables import Reducer, along, by_xarray, pool_variables, stored_anew

__all__ = ["coarsen", "rolling"]

_Labelled = TypeVar("_Labelled", xr.DataArray, xr.Dataset)
_Boundary: TypeAlias = Literal["exact", "trim", "pad"]
_Side: TypeAlias = Literal["left", "right"]


class _Options(TypedDict, total=False):
    padding_mode: PaddingMode | Mapping[Any, Border | None]
    padding_value: Real
    threads: Integer | None
    ddof: Real
    q: Real
    interpolation: Interpolation
    dtype: DTypeLike | None
    nodata: Real | None
    fill_value: Real | None


def coarsen(
    obj: _Labelled,
    windows: Mapping[Any, Integer],
    method: Method = "mean",
    *,
    boundary: _Boundary | Mapping[Any, _Boundary] = "exact",
    side: _Side | Mapping[Any, _Side] = "left",
    coord_func: Reducer | Mapping[Any, Reducer] = "mean",
    skipna: Flag | None = None,
    min_count: Integer | None = None,
    weights: xr.DataArray | None = None,
    keep_attrs: Flag | None = None,
    **options: Unpack[_Options],
) -> _Labelled:
    """Reduce blocks that lie side by side, as ``obj.coarsen(windows, boundary, side).mean()`` and its siblings do.

    Parameters
    ----------
    obj : DataArray or Dataset
        Variables with none of the dimensions are copied as they are.
    windows : mapping
        The size of a block along each dimension.
    method : {'mean', 'max', 'min', 'sum', 'median', 'var', 'std', 'quantile', 'mode', 'count'}
        What is computed of each block.
    boundary : {'exact', 'trim', 'pad'}, or a mapping of dimensions to them
        Whether a ragged block is an error, is dropped or is kept.
    side : {'left', 'right'}, or a mapping of dimensions to them
        The end that whole blocks start from. A ragged block lies at the other.
    coord_func : str or callable, or a mapping of coordinates to them
        What xarray takes of each block of the dimensions' coordinates, or of those that are named. Others are averaged.
    skipna : bool, optional
        If false, a block that holds NaN gives NaN, and by default a block needs all its elements.
    min_count : int, optional
        A block with fewer valid elements gives NaN, or the fill. By default 1, or 0 for a sum.
    weights : DataArray, optional
        A weight for each element, matched by the names of dimensions. An element of weight 0 is missing.
    keep_attrs : bool, optional
        Whether attributes are copied. By default they are, unless xarray's option of that name is false.
    **options
        ``q``, ``interpolation``, ``ddof``, ``dtype``, ``nodata``, ``fill_value``, ``padding_mode``, ``padding_value``
        and ``threads`` go to `fastpool.pool`. ``padding_mode`` fills a ragged block, and may be a mapping of dimensions
        to modes.

    Returns
    -------
    DataArray or Dataset

    Examples
    --------
    >>> import xarray as xr, fastpool.xarray
    >>> rain = xr.DataArray([1.0, 3, 5, 9, 4], coords={"x": [0, 10, 20, 30, 40]})
    >>> coarse = fastpool.xarray.coarsen(rain, {"x": 2}, "max", boundary="pad")
    >>> coarse.values.tolist(), coarse.x.values.tolist()
    ([3.0, 9.0, 4.0], [5.0, 25.0, 40.0])
    """
    sizes, modes, own = checked_call(obj, windows, method, options)
    boundaries = per_dimension(boundary, "boundary", sizes, "exact")
    sides = per_dimension(side, "side", sizes, "left")
    reducers = coordinate_reducers(coord_func, obj)
    skips = skipna is None or flag(skipna, "skipna")
    keep = keeps_attrs(keep_attrs)
    blocks = {
        dim: _blocks(dim, obj.sizes[dim], size, boundaries[dim], sides[dim], modes[dim]) for dim, size in sizes.items()
    }
    least = 0 if STATISTICS[method].allows_empty else 1
    default_count = least if skips else None

    def reduced(variable: xr.Variable, reducer: Reducer, **keywords: Any) -> xr.Variable:
        return variable.to_base_variable().coarsen(sizes, reducer, boundaries, sides, keep, **keywords)

    def in_xarray(variable: xr.Variable, name: str, **keywords: Any) -> xr.Variable:
        return reduced(variable, name) if name == "count" else reduced(variable, name, skipna=skipna, **keywords)

    job = Job(
        blocks,
        method,
        own,
        weights=checked_weights(weights, obj),
        footprint=None,
        skips_nan=skips,
        min_count=default_count if min_count is None else integer(min_count, "min_count", least),
        floats=False,
        in_xarray=in_xarray,
        beyond_xarray=given_names(own, weights=weights, min_count=min_count),
    )
    data = pool_variables(obj, job)

    # xarray reduces the coordinates itself: labels that differed from its own in the last bit wouldn't align.
    labels = {
        name: stored_anew(by_xarray(reduced, f"coordinate {name!r}", variable, reducers[name]), variable, blocks)
        for name, variable in obj.coords.variables.items()
        if along(variable, sizes)
    }
    if isinstance(obj, xr.DataArray) and obj.name in labels:  # the array is its own coordinate
        labels[obj.name] = data[obj.name]
    coords = obj.coords.to_dataset().drop_vars(labels).assign_coords(labels)
    return _like(obj, data, coords[list(obj.coords)].coords, keep)


def _blocks(dim: Hashable, length: int, size: int, boundary: Any, side: Any, mode: str | None) -> Window:
    """The windows of `coarsen` along one dimension."""
    rule = choice(boundary, "boundary", get_args(_Boundary))
    is_ragged_first = choice(side, "side", get_args(_Side)) == "right"
    lack = -length % size
    if lack and rule == "exact":
        raise ValueError(
            f"windows[{dim!r}]={size} doesn't divide that dimension's length {length}: "
            "pass boundary='trim' or boundary='pad'"
        )
    if rule == "pad":
        return Window(size, size, (lack, 0) if is_ragged_first else (0, lack), mode)
    return Window(size, size, (0, 0), mode, skipped=length % size if is_ragged_first else 0)


def rolling(
    obj: _Labelled,
    windows: Mapping[Any, Integer],
    method: Method = "mean",
    *,
    center: Flag | Sequence[Flag] | Mapping[Any, Flag] = False,
    min_periods: Integer | None = None,
    footprint: ArrayLike | None = None,
    weights: xr.DataArray | None = None,
    keep_attrs: Flag | None = None,
    **options: Unpack[_Options],
) -> _Labelled:
    """Reduce a window at each element, as ``obj.rolling(windows, min_periods, center).mean()`` and its siblings do.

    Parameters
    ----------
    obj : DataArray or Dataset
        Variables with none of the dimensions are copied as they are. The coordinates stay.
    windows : mapping
        The size of a window along each dimension.
    method : {'mean', 'max', 'min', 'sum', 'median', 'var', 'std', 'quantile', 'mode', 'count'}
        What is computed of each window. NaN is skipped.
    center : bool, or a mapping of dimensions to bool
        Whether a window lies around its element, or ends at it. An even one has more taps before than after.
    min_periods : int, optional
        A window with fewer valid taps gives NaN, or the fill. By default it needs all.
    footprint : array_like of bool, optional
        The window's shape, such as `fastpool.disk` gives. Its axes have the order and the sizes of `windows`.
    weights : DataArray, optional
        A weight for each element, matched by the names of dimensions. An element of weight 0 is missing.
    keep_attrs : bool, optional
        Whether attributes are copied. By default they are, unless xarray's option of that name is false.
    **options
        ``q``, ``interpolation``, ``ddof``, ``dtype``, ``nodata``, ``fill_value``, ``padding_mode``, ``padding_value``
        and ``threads`` go to `fastpool.pool`. ``padding_mode`` may be a mapping of dimensions to modes.

    Returns
    -------
    DataArray or Dataset

    Examples
    --------
    >>> import xarray as xr, fastpool.xarray
    >>> rain = xr.DataArray([1.0, 3, 5, 9], dims="time")
    >>> fastpool.xarray.rolling(rain, {"time": 2}).values.tolist()
    [nan, 2.0, 4.0, 7.0]
    """
    sizes, modes, own = checked_call(obj, windows, method, options)
    centers = {dim: flag(value, "center") for dim, value in per_dimension(center, "center", sizes, False).items()}
    min_count = None if min_periods is None else integer(min_periods, "min_periods", 1)
    sliding = {}
    for dim, size in sizes.items():
        before = size // 2 if centers[dim] else size - 1
        sliding[dim] = Window(size, 1, (before, size - 1 - before), modes[dim])

    def in_xarray(variable: xr.Variable, name: str, **keywords: Any) -> xr.Variable:
        own = xr.DataArray(variable).rolling(along(variable, sizes), min_count, centers)
        return getattr(own, name)(keep_attrs=True, **keywords).variable

    job = Job(
        sliding,
        method,
        own,
        weights=checked_weights(weights, obj),
        footprint=checked_cells(footprint, sizes),
        skips_nan=True,
        min_count=min_count,
        floats=method != "mode",
        in_xarray=in_xarray,
        beyond_xarray=given_names(own, weights=weights, footprint=footprint),
    )
    return _like(obj, pool_variables(obj, job), obj.coords, keeps_attrs(keep_attrs))


def _like(obj: _Labelled, data: dict[Hashable, xr.Variable], coords: Any, keep: bool) -> _Labelled:
    if not keep:
        for variable in data.values():
            variable.attrs = {}
    if isinstance(obj, xr.DataArray):
        return xr.DataArray(data[obj.name], coords, name=obj.name)
    return xr.Dataset(data, coords, obj.attrs if keep else None)
