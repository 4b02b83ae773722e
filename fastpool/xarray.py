"""``coarsen`` and ``rolling`` for xarray's DataArrays and Datasets, lazily if they hold Dask arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, TypeVar, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import fastpool

from ._check.arguments import (
    Border,
    Flag,
    Integer,
    Interpolation,
    PaddingMode,
    Real,
    choice,
    entry_count,
    flag,
    integer,
    real_number,
    shown,
)
from ._check.arrays import Array, type_of
from ._check.footprints import checked_footprint
from ._check.outputs import STATISTICS

try:
    import xarray as xr
except ModuleNotFoundError as error:
    message = f"fastpool.xarray needs {error.name}: install fastpool[xarray]"
    raise ModuleNotFoundError(message, name=error.name) from error

__all__ = ["coarsen", "rolling"]

_Labelled = TypeVar("_Labelled", xr.DataArray, xr.Dataset)
_Method: TypeAlias = Literal["mean", "max", "min", "sum", "median", "mode", "var", "std", "quantile", "count"]
_Boundary: TypeAlias = Literal["exact", "trim", "pad"]
_Side: TypeAlias = Literal["left", "right"]
_Reducer: TypeAlias = str | Callable[..., Any]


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


_SHARED_OPTIONS = ("nodata", "fill_value", "padding_mode", "padding_value", "threads")
_OPTIONAL = ("dtype", "nodata", "fill_value")  # None means that they aren't given, and xarray has none of them


class _Window(NamedTuple):
    """The windows along one dimension."""

    size: int
    stride: int
    padding: tuple[int, int]
    mode: str | None
    skipped: int = 0  # elements in front of the first window

    def results(self, length: int) -> int:
        return (length + sum(self.padding) - self.size) // self.stride + 1

    def fewest_taps(self, length: int) -> int:
        return min(length, self.size - max(self.padding)) if self.mode is None else self.size


class _Job(NamedTuple):
    """What a call does to each variable."""

    windows: dict[Hashable, _Window]
    method: str
    options: dict[str, Any]  # for `fastpool.pool`
    weights: xr.Variable | None
    footprint: Array | None  # with its axes in the order of the windows
    skips_nan: bool
    min_count: int | None  # of valid taps; None is the whole window
    floats: bool  # without a fill, the result is of floats even if no window falls short
    in_xarray: Callable[..., xr.Variable]  # xarray's own, of a variable, a method and options
    beyond_xarray: list[str]  # the arguments that it has no way to honour

    @property
    def has_fill(self) -> bool:
        """Whether a number, and not NaN, marks the windows that fall short."""
        fill = self.options.get("fill_value", self.options.get("nodata", math.nan))
        return bool(np.all(fill == fill))


def coarsen(
    obj: _Labelled,
    windows: Mapping[Any, Integer],
    method: _Method = "mean",
    *,
    boundary: _Boundary | Mapping[Any, _Boundary] = "exact",
    side: _Side | Mapping[Any, _Side] = "left",
    coord_func: _Reducer | Mapping[Any, _Reducer] = "mean",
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
    sizes, modes, own = _checked(obj, windows, method, options)
    boundaries = _per_dimension(boundary, "boundary", sizes, "exact")
    sides = _per_dimension(side, "side", sizes, "left")
    reducers = _coordinate_reducers(coord_func, obj)
    skips = skipna is None or flag(skipna, "skipna")
    keep = _keeps_attrs(keep_attrs)
    blocks = {
        dim: _blocks(dim, obj.sizes[dim], size, boundaries[dim], sides[dim], modes[dim]) for dim, size in sizes.items()
    }
    least = 0 if STATISTICS[method].allows_empty else 1
    default_count = least if skips else None

    def reduced(variable: xr.Variable, reducer: _Reducer, **keywords: Any) -> xr.Variable:
        return variable.to_base_variable().coarsen(sizes, reducer, boundaries, sides, keep, **keywords)

    def in_xarray(variable: xr.Variable, name: str, **keywords: Any) -> xr.Variable:
        return reduced(variable, name) if name == "count" else reduced(variable, name, skipna=skipna, **keywords)

    job = _Job(
        blocks,
        method,
        own,
        weights=_checked_weights(weights, obj),
        footprint=None,
        skips_nan=skips,
        min_count=default_count if min_count is None else integer(min_count, "min_count", least),
        floats=False,
        in_xarray=in_xarray,
        beyond_xarray=_given(own, weights=weights, min_count=min_count),
    )
    data = _pool_variables(obj, job)

    # xarray reduces the coordinates itself: labels that differed from its own in the last bit wouldn't align.
    labels = {
        name: _stored_anew(_by_xarray(reduced, f"coordinate {name!r}", variable, reducers[name]), variable, blocks)
        for name, variable in obj.coords.variables.items()
        if _along(variable, sizes)
    }
    if isinstance(obj, xr.DataArray) and obj.name in labels:  # the array is its own coordinate
        labels[obj.name] = data[obj.name]
    coords = obj.coords.to_dataset().drop_vars(labels).assign_coords(labels)
    return _like(obj, data, coords[list(obj.coords)].coords, keep)


def _blocks(dim: Hashable, length: int, size: int, boundary: Any, side: Any, mode: str | None) -> _Window:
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
        return _Window(size, size, (lack, 0) if is_ragged_first else (0, lack), mode)
    return _Window(size, size, (0, 0), mode, skipped=length % size if is_ragged_first else 0)


def rolling(
    obj: _Labelled,
    windows: Mapping[Any, Integer],
    method: _Method = "mean",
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
    sizes, modes, own = _checked(obj, windows, method, options)
    centers = {dim: flag(value, "center") for dim, value in _per_dimension(center, "center", sizes, False).items()}
    min_count = None if min_periods is None else integer(min_periods, "min_periods", 1)
    sliding = {}
    for dim, size in sizes.items():
        before = size // 2 if centers[dim] else size - 1
        sliding[dim] = _Window(size, 1, (before, size - 1 - before), modes[dim])

    def in_xarray(variable: xr.Variable, name: str, **keywords: Any) -> xr.Variable:
        own = xr.DataArray(variable).rolling(_along(variable, sizes), min_count, centers)
        return getattr(own, name)(keep_attrs=True, **keywords).variable

    job = _Job(
        sliding,
        method,
        own,
        weights=_checked_weights(weights, obj),
        footprint=_checked_footprint(footprint, sizes),
        skips_nan=True,
        min_count=min_count,
        floats=method != "mode",
        in_xarray=in_xarray,
        beyond_xarray=_given(own, weights=weights, footprint=footprint),
    )
    return _like(obj, _pool_variables(obj, job), obj.coords, _keeps_attrs(keep_attrs))


def _checked(obj: Any, windows: Any, method: Any, options: Mapping[str, Any]) -> tuple[dict[Any, Any], ...]:
    """Check the common arguments, and return each dimension's size and mode, and the other options."""
    if not isinstance(obj, xr.DataArray | xr.Dataset):
        raise TypeError(
            f"obj must be a DataArray or a Dataset, got {type(obj).__name__}; fastpool.mean_pool and its siblings "
            "take plain arrays"
        )
    if not isinstance(windows, Mapping):
        raise TypeError(f"windows must map dimensions to sizes, such as {{'time': 3}}, got {shown(windows)}")
    for dim in windows:
        if dim not in obj.dims:
            raise ValueError(f"windows names {shown(dim)}, but obj's dimensions are {tuple(obj.dims)}")
    allowed = _own_options(choice(method, "method", get_args(_Method))) + _SHARED_OPTIONS
    others = {name: value for name, value in options.items() if value is not None or name not in _OPTIONAL}
    for name in others:
        if name not in allowed:
            raise TypeError(f"{name} isn't an option of method={method!r}, which takes {', '.join(allowed)}")
    if method == "quantile" and "q" not in options:
        raise TypeError("method='quantile' needs q, such as q=0.9")
    if entry_count(options.get("q")) >= 0:
        raise TypeError(f"q must be one number, got {shown(options['q'])}; fastpool.quantile_pool takes several")
    sizes = {dim: integer(size, f"windows[{dim!r}]", 1) for dim, size in windows.items()}
    if math.prod(sizes.values()) >= 2**48:
        raise ValueError(f"windows must make fewer than 2**48 taps, got {shown(windows)}")
    modes = _per_dimension(others.pop("padding_mode", None), "padding_mode", sizes, None)
    if np.any(others.get("padding_value", 0)) and "constant" not in modes.values():
        raise ValueError("padding_value is what a constant border holds, so it needs padding_mode='constant'")
    return sizes, modes, others


def _own_options(method: str) -> tuple[str, ...]:
    """Those that only some methods take."""
    facts = STATISTICS[method]
    return ("q", "interpolation") * facts.takes_quantile + ("ddof",) * facts.takes_ddof + ("dtype",) * facts.takes_dtype


def _given(options: Mapping[str, Any], **arguments: Any) -> list[str]:
    """The names of those that are given, of these arguments and of the options that xarray lacks."""
    values = arguments | {name: options.get(name) for name in _OPTIONAL}
    return [name for name, value in values.items() if value is not None]


def _keeps_attrs(keep_attrs: Any) -> bool:
    return xr.get_options()["keep_attrs"] is not False if keep_attrs is None else flag(keep_attrs, "keep_attrs")


def _checked_weights(weights: Any, obj: Any) -> xr.Variable | None:
    if weights is None:
        return None
    if not isinstance(weights, xr.DataArray):
        raise TypeError(
            f"weights must be a DataArray, whose dimensions say where they lie, got {type(weights).__name__}; write "
            "xarray.DataArray(weights, dims=...)"
        )
    for dim, size in weights.sizes.items():
        if dim not in obj.dims:
            raise ValueError(f"weights has the dimension {dim!r}, but obj's dimensions are {tuple(obj.dims)}")
        if size != obj.sizes[dim]:
            raise ValueError(f"weights must have obj's length along {dim!r}, {obj.sizes[dim]}, got {size}")
        if dim in weights.indexes and dim in obj.indexes and not weights.indexes[dim].equals(obj.indexes[dim]):
            raise ValueError(
                f"weights must have obj's labels along {dim!r}, in their order: write weights.reindex_like(obj), or "
                f"to match elements by position weights.drop_vars({dim!r})"
            )
    return weights.variable


def _checked_footprint(footprint: Any, sizes: dict[Any, int]) -> Array | None:
    if footprint is None:
        return None
    if isinstance(footprint, xr.DataArray) and set(footprint.dims) == set(sizes):
        footprint = footprint.transpose(*sizes)
    cells = checked_footprint(footprint)
    if cells.shape != tuple(sizes.values()):
        raise ValueError(f"footprint must have the sizes of windows in their order, {sizes}, got shape {cells.shape}")
    return cells


def _coordinate_reducers(coord_func: Any, obj: Any) -> dict[Hashable, Any]:
    """As in xarray, a single one is only for the dimensions' own coordinates."""
    named = coord_func if isinstance(coord_func, Mapping) else dict.fromkeys(obj.dims, coord_func)
    for name, reducer in named.items():
        if name not in obj.coords and name not in obj.dims:
            raise ValueError(f"coord_func names {shown(name)}, but obj's coordinates are {tuple(obj.coords)}")
        if not (isinstance(reducer, str) or callable(reducer)):
            raise TypeError(f"coord_func must be a name such as 'min', or a function, got {shown(reducer)}")
    return {name: named.get(name, "mean") for name in obj.coords}


def _per_dimension(value: Any, name: str, sizes: dict[Any, int], default: Any) -> dict[Any, Any]:
    """Spread one value, a mapping or a sequence in the order of the windows over their dimensions."""
    if isinstance(value, Mapping):
        for dim in value:
            if dim not in sizes:
                raise ValueError(f"{name} names {shown(dim)}, but the dimensions of windows are {tuple(sizes)}")
        return {dim: value.get(dim, default) for dim in sizes}
    if entry_count(value) < 0:
        return dict.fromkeys(sizes, value)
    if len(value) != len(sizes):
        raise ValueError(f"{name} must have one entry for each of {tuple(sizes)}, got {shown(value)}")
    return dict(zip(sizes, value, strict=True))


def _along(array: Any, by_dimension: dict[Any, Any]) -> dict[Any, Any]:
    """The entries for the dimensions that `array` has."""
    return {dim: value for dim, value in by_dimension.items() if dim in array.dims}


def _pool_variables(obj: Any, job: _Job) -> dict[Hashable, xr.Variable]:
    arrays = {obj.name: obj} if isinstance(obj, xr.DataArray) else obj.data_vars
    results = {}
    for name, array in arrays.items():
        variable, windows = array.variable, _along(array, job.windows)
        if not windows:
            results[name] = variable.copy()
            continue
        what = "obj" if array is obj else f"variable {name!r}"
        pool = _pool_variable if _is_poolable(variable.data) else _leave_to_xarray
        results[name] = _stored_anew(pool(variable, what, windows, job), variable, windows)
    return results


def _leave_to_xarray(variable: xr.Variable, what: str, windows: dict[Hashable, _Window], job: _Job) -> xr.Variable:
    beyond = [f"a {job.method}"] * (job.method in ("quantile", "mode")) + job.beyond_xarray
    if any(window.mode is not None for window in windows.values()):
        beyond.append("a padding_mode")
    if beyond:
        raise TypeError(f"{what} must hold plain real numbers for {beyond[0]}, got {_contents(variable)}")
    options = {key: job.options[key] for key in _own_options(job.method) if key in job.options}
    return _by_xarray(job.in_xarray, what, variable, job.method, **options)


def _pool_variable(variable: xr.Variable, what: str, windows: dict[Hashable, _Window], job: _Job) -> xr.Variable:
    if job.footprint is not None:
        _refuse_lacking(variable, what, tuple(job.windows), "footprint")
    kept = {dim: slice(window.skipped, None) for dim, window in windows.items() if window.skipped}
    weights = None
    if job.weights is not None:
        _refuse_lacking(variable, what, job.weights.dims, "weights")
        weights = job.weights.isel(kept, missing_dims="ignore").set_dims(variable.dims).data
    data = variable.isel(kept).data if kept else variable.data
    by_axis = {variable.get_axis_num(dim): window for dim, window in windows.items()}
    return xr.Variable(variable.dims, _pool(data, by_axis, weights, job), variable.attrs)


def _refuse_lacking(variable: xr.Variable, what: str, dims: tuple[Hashable, ...], argument: str) -> None:
    if not set(dims) <= set(variable.dims):
        raise ValueError(
            f"{what} must have all the dimensions of {argument}, {dims}, but has {variable.dims}; pool it apart, and "
            "remove it here with drop_vars"
        )


def _stored_anew(result: xr.Variable, source: xr.Variable, windows: dict[Hashable, _Window]) -> xr.Variable:
    """The result without its source's encoding, and with chunks that follow from the source's alone.

    So variables that were chunked alike stay so, whoever pooled them. Chunks that shrink are regular, as Zarr needs.
    """
    result = result.drop_encoding()
    if result.chunks is None or source.chunks is None or not result.size:
        return result
    chunks: dict[Any, Any] = dict(source.chunksizes)
    for dim, window in _along(source, windows).items():
        if window.stride > 1:
            chunks[dim] = -(-max(chunks[dim]) // window.stride)
    return result.chunk(chunks)


def _is_poolable(data: Any) -> bool:
    """Other kinds of array would lose something, such as their units, their mask or their sparseness."""
    return type(getattr(data, "_meta", data)) in (np.ndarray, np.memmap) and type_of(data.dtype) is not None


def _fewest_valid_taps(shape: tuple[int, ...], windows: dict[int, _Window], taps: int, job: _Job) -> int:
    """That a window without NaN is sure to have, of its `taps`."""
    if job.weights is not None or "nodata" in job.options:
        return 0
    if job.footprint is None:
        return math.prod(window.fewest_taps(shape[axis]) for axis, window in windows.items())
    return 0 if any(window.mode is None for window in windows.values()) else taps


def _pool(data: Any, windows: dict[int, _Window], weights: Any, job: _Job) -> Any:
    """Pool a NumPy or Dask array along the axes of `windows`. The weights have all its axes."""
    box = math.prod(window.size for window in windows.values())
    taps = box if job.footprint is None else int(np.count_nonzero(job.footprint))
    needed = taps if job.min_count is None else job.min_count
    if job.method == "count":
        return _count(data, windows, weights, needed, job)

    options = dict(job.options)
    may_fall_short = needed > _fewest_valid_taps(data.shape, windows, taps, job)
    if data.dtype.kind not in "biu":
        nan_spoils_anyway = needed >= taps and not job.has_fill and weights is None
        if job.skips_nan and not nan_spoils_anyway:
            options |= {"nan_policy": "omit", "min_count": needed}
    elif (may_fall_short or job.floats) and not job.has_fill:
        if job.method == "sum":
            options.setdefault("dtype", np.float64)
        elif job.method in ("max", "min", "mode"):  # these keep their input's type, and must hold NaN
            data = data.astype(np.promote_types(data.dtype, np.float32))
    if may_fall_short or not needed:
        options["min_count"] = needed
    return _call_pool(data, windows, weights, options, job)


def _count(data: Any, windows: dict[int, _Window], weights: Any, needed: int, job: _Job) -> Any:
    """As in xarray, a count of `rolling` falls short like any other result, and one of `coarsen` never does."""
    options = job.options | {"nan_policy": "omit" if job.skips_nan else "propagate"}
    fill = options.pop("fill_value", math.nan)
    real_number(fill, "fill_value")
    counts = _call_pool(data, windows, weights, options, job)
    return np.where(counts >= needed, counts, fill) if job.floats else counts


def _call_pool(data: Any, windows: dict[int, _Window], weights: Any, options: dict[str, Any], job: _Job) -> Any:
    sizes, strides, padding, modes, _ = zip(*windows.values(), strict=True)
    if "constant" not in modes:  # that border is along a dimension that only other variables have
        options.pop("padding_value", None)
    if any(mode is not None for mode in modes):
        options["padding_mode"] = modes

    method: Any = job.method
    shape = [windows[axis].results(n) if axis in windows else n for axis, n in enumerate(data.shape)]
    if 0 in shape:  # fastpool refuses an axis without windows, so ask it only for the type
        one = (1,) * len(sizes)
        sample = fastpool.pool(
            np.zeros(one, data.dtype), method, one, weights=None if weights is None else 1, **options
        )
        return np.empty_like(data, sample.dtype, shape=tuple(shape))
    window: Any = {"stride": strides, "padding": padding, "footprint": job.footprint, "axes": tuple(windows)}
    return fastpool.pool(data, method, sizes, **window, weights=weights, **options)


def _by_xarray(
    in_xarray: Callable[..., xr.Variable], what: str, variable: xr.Variable, method: _Reducer, **options: Any
) -> xr.Variable:
    """Leave a variable to xarray, whose errors don't say which one it was."""
    try:
        return in_xarray(variable, method, **options)
    except NameError as error:
        if not isinstance(method, str):
            raise
        raise ValueError(f"coord_func must name a reduction of xarray's, such as 'min', got {method!r}") from error
    except (TypeError, ValueError, NotImplementedError) as error:
        advice = "convert it" if what == "obj" else "convert it, or remove it with drop_vars"
        raise TypeError(f"xarray takes no {method} of {what}, which holds {_contents(variable)}: {advice}") from error


def _contents(variable: xr.Variable) -> str:
    return f"{type(getattr(variable.data, '_meta', variable.data)).__name__} of {variable.dtype}"


def _like(obj: _Labelled, data: dict[Hashable, xr.Variable], coords: Any, keep: bool) -> _Labelled:
    if not keep:
        for variable in data.values():
            variable.attrs = {}
    if isinstance(obj, xr.DataArray):
        return xr.DataArray(data[obj.name], coords, name=obj.name)
    return xr.Dataset(data, coords, obj.attrs if keep else None)
