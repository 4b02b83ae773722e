"""``coarsen`` and ``rolling`` for xarray's DataArrays and Datasets, lazily if they hold Dask arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, TypeVar, Unpack, get_args

import numpy as np

import fastpool

from ._check.arguments import Border, Flag, Integer, PaddingMode, Real, choice, entry_count, flag, integer, shown
from ._check.arrays import type_of

try:
    import xarray as xr
except ModuleNotFoundError as error:
    message = f"fastpool.xarray needs {error.name}: install fastpool[xarray]"
    raise ModuleNotFoundError(message, name=error.name) from error

__all__ = ["coarsen", "rolling"]

_Labelled = TypeVar("_Labelled", xr.DataArray, xr.Dataset)
_Method: TypeAlias = Literal["mean", "max", "min", "sum", "median", "mode", "var", "std", "quantile"]
_Boundary: TypeAlias = Literal["exact", "trim", "pad"]


class _Options(TypedDict, total=False):
    padding_mode: PaddingMode | Mapping[Any, Border | None]
    padding_value: Real
    threads: Integer | None
    ddof: Real
    q: Real


_OPTIONS = ("padding_mode", "padding_value", "threads")
# Each method, and the options that it takes beside those.
_METHODS: dict[str, tuple[str, ...]] = dict.fromkeys(get_args(_Method), ())
_METHODS |= {"var": ("ddof",), "std": ("ddof",), "quantile": ("q",)}


class _Window(NamedTuple):
    """The windows along one dimension."""

    size: int
    stride: int
    padding: tuple[int, int]
    mode: str | None

    def results(self, length: int) -> int:
        return (length + sum(self.padding) - self.size) // self.stride + 1

    def fewest_taps(self, length: int) -> int:
        return min(length, self.size - max(self.padding)) if self.mode is None else self.size


class _Job(NamedTuple):
    """What a call does to each variable."""

    windows: dict[Hashable, _Window]
    method: str
    options: dict[str, Any]
    min_count: int | None  # of valid taps; None is the whole window
    floats: bool  # the result is of floats even if no window falls short
    in_xarray: Callable[..., xr.Variable]  # xarray's own, of a variable, a method and options


def coarsen(
    obj: _Labelled,
    windows: Mapping[Any, Integer],
    method: _Method = "mean",
    *,
    boundary: _Boundary | Mapping[Any, _Boundary] = "exact",
    skipna: Flag | None = None,
    **options: Unpack[_Options],
) -> _Labelled:
    """Reduce blocks that lie side by side, as ``obj.coarsen(windows, boundary).mean()`` and its siblings do.

    Parameters
    ----------
    obj : DataArray or Dataset
        Variables with none of the dimensions are copied as they are. Coordinates are averaged.
    windows : mapping
        The size of a block along each dimension.
    method : {'mean', 'max', 'min', 'sum', 'median', 'var', 'std', 'quantile', 'mode'}
        What is computed of each block.
    boundary : {'exact', 'trim', 'pad'}, or a mapping of dimensions to them
        Whether a ragged last block is an error, is dropped or is kept.
    skipna : bool, optional
        If false, a block that holds NaN or is ragged gives NaN.
    **options
        ``q``, ``ddof``, ``padding_mode``, ``padding_value`` and ``threads`` go to the method's function, such as
        `fastpool.std_pool`. ``padding_mode`` fills a ragged block, and may be a mapping of dimensions to modes.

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
    skips = skipna is None or flag(skipna, "skipna")
    blocks = {}
    for dim, size in sizes.items():
        rule, lack = choice(boundaries[dim], "boundary", get_args(_Boundary)), -obj.sizes[dim] % size
        if lack and rule == "exact":
            raise ValueError(
                f"windows[{dim!r}]={size} doesn't divide that dimension's length {obj.sizes[dim]}: "
                "pass boundary='trim' or boundary='pad'"
            )
        blocks[dim] = _Window(size, size, (0, lack if rule == "pad" else 0), modes[dim])

    def in_xarray(variable: xr.Variable, name: str, **keywords: Any) -> xr.Variable:
        return variable.to_base_variable().coarsen(sizes, name, boundaries, **{"skipna": skipna} | keywords)

    min_count = None if not skips else 0 if method == "sum" else 1
    data = _pool_variables(obj, _Job(blocks, method, own, min_count, False, in_xarray))

    # xarray averages the coordinates itself: labels that differed from its own in the last bit wouldn't align.
    labels = {
        name: _stored_anew(
            _by_xarray(in_xarray, f"coordinate {name!r}", variable, "mean", skipna=None), variable, blocks
        )
        for name, variable in obj.coords.variables.items()
        if _along(variable, sizes)
    }
    if isinstance(obj, xr.DataArray) and obj.name in labels:  # the array is its own coordinate
        labels[obj.name] = data[obj.name]
    coords = obj.coords.to_dataset().drop_vars(labels).assign_coords(labels)
    return _like(obj, data, coords[list(obj.coords)].coords)


def rolling(
    obj: _Labelled,
    windows: Mapping[Any, Integer],
    method: _Method = "mean",
    *,
    center: Flag | Sequence[Flag] | Mapping[Any, Flag] = False,
    min_periods: Integer | None = None,
    **options: Unpack[_Options],
) -> _Labelled:
    """Reduce a window at each element, as ``obj.rolling(windows, min_periods, center).mean()`` and its siblings do.

    Parameters
    ----------
    obj : DataArray or Dataset
        Variables with none of the dimensions are copied as they are. The coordinates stay.
    windows : mapping
        The size of a window along each dimension.
    method : {'mean', 'max', 'min', 'sum', 'median', 'var', 'std', 'quantile', 'mode'}
        What is computed of each window. NaN is skipped.
    center : bool, or a mapping of dimensions to bool
        Whether a window lies around its element, or ends at it. An even one has more taps before than after.
    min_periods : int, optional
        A window with fewer valid taps gives NaN. By default it needs all.
    **options
        ``q``, ``ddof``, ``padding_mode``, ``padding_value`` and ``threads`` go to the method's function, such as
        `fastpool.std_pool`. ``padding_mode`` may be a mapping of dimensions to modes.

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
        return getattr(own, name)(**keywords).variable

    job = _Job(sliding, method, own, min_count, method != "mode", in_xarray)
    return _like(obj, _pool_variables(obj, job), obj.coords)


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
    allowed = _METHODS[choice(method, "method", _METHODS)] + _OPTIONS
    for name in options:
        if name not in allowed:
            raise TypeError(f"{name} isn't an option of method={method!r}, which takes {', '.join(allowed)}")
    if method == "quantile" and "q" not in options:
        raise TypeError("method='quantile' needs q, such as q=0.9")
    sizes = {dim: integer(size, f"windows[{dim!r}]", 1) for dim, size in windows.items()}
    if math.prod(sizes.values()) >= 2**48:
        raise ValueError(f"windows must make fewer than 2**48 taps, got {shown(windows)}")
    others = dict(options)
    modes = _per_dimension(others.pop("padding_mode", None), "padding_mode", sizes, None)
    if np.any(others.get("padding_value", 0)) and "constant" not in modes.values():
        raise ValueError("padding_value is what a constant border holds, so it needs padding_mode='constant'")
    return sizes, modes, others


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
        if _is_poolable(data := variable.data):
            pooled = _pool(data, {variable.get_axis_num(dim): window for dim, window in windows.items()}, job)
            result = xr.Variable(variable.dims, pooled, variable.attrs)
        else:
            what = "obj" if array is obj else f"variable {name!r}"
            if job.method in ("quantile", "mode") or any(window.mode is not None for window in windows.values()):
                raise TypeError(
                    f"{what} must hold plain real numbers for a quantile, a mode or a padding_mode, "
                    f"got {_contents(variable)}"
                )
            options = {key: job.options[key] for key in _METHODS[job.method] if key in job.options}
            result = _by_xarray(job.in_xarray, what, variable, job.method, **options)
        results[name] = _stored_anew(result, variable, windows)
    return results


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


def _pool(data: Any, windows: dict[int, _Window], job: _Job) -> Any:
    """Pool a NumPy or Dask array along the axes of `windows`."""
    function, options = getattr(fastpool, f"{job.method}_pool"), dict(job.options)
    sizes, strides, padding, modes = zip(*windows.values(), strict=True)
    needed = math.prod(sizes) if job.min_count is None else job.min_count
    short = needed > math.prod(window.fewest_taps(data.shape[axis]) for axis, window in windows.items())
    if data.dtype.kind not in "biu":
        if needed < math.prod(sizes):  # else one NaN spoils its window anyway
            options |= {"nan_policy": "omit", "min_count": needed}
    elif short or job.floats:
        if job.method == "sum":
            options["dtype"] = np.float64
        elif job.method in ("max", "min", "mode"):  # these keep their input's type, and must hold NaN
            data = data.astype(np.promote_types(data.dtype, np.float32))
    if short:
        options["min_count"] = needed
    if "constant" not in modes:  # that border is along a dimension that only other variables have
        options.pop("padding_value", None)
    if any(mode is not None for mode in modes):
        options["padding_mode"] = modes

    shape = [windows[axis].results(n) if axis in windows else n for axis, n in enumerate(data.shape)]
    if 0 in shape:  # fastpool refuses an axis without windows, so ask it only for the type
        sample = function(np.zeros((1,) * len(sizes), data.dtype), kernel_size=(1,) * len(sizes), **options)
        return np.empty_like(data, sample.dtype, shape=tuple(shape))
    return function(data, kernel_size=sizes, stride=strides, padding=padding, axes=tuple(windows), **options)


def _by_xarray(
    in_xarray: Callable[..., xr.Variable], what: str, variable: xr.Variable, method: str, **options: Any
) -> xr.Variable:
    """Leave a variable to xarray, whose errors don't say which one it was."""
    try:
        return in_xarray(variable, method, **options)
    except (TypeError, ValueError, NotImplementedError) as error:
        advice = "convert it" if what == "obj" else "convert it, or remove it with drop_vars"
        raise TypeError(f"xarray takes no {method} of {what}, which holds {_contents(variable)}: {advice}") from error


def _contents(variable: xr.Variable) -> str:
    return f"{type(getattr(variable.data, '_meta', variable.data)).__name__} of {variable.dtype}"


def _like(obj: _Labelled, data: dict[Hashable, xr.Variable], coords: Any) -> _Labelled:
    keep = xr.get_options()["keep_attrs"] is not False
    if not keep:
        for variable in data.values():
            variable.attrs = {}
    if isinstance(obj, xr.DataArray):
        return xr.DataArray(data[obj.name], coords, name=obj.name)
    return xr.Dataset(data, coords, obj.attrs if keep else None)
