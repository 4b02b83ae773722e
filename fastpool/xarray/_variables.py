"""Hands each variable to fastpool, or to xarray if it doesn't hold plain numbers."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from .._check.arrays import type_of
from ._arguments import own_options
from ._arrays import pool_array
from ._jobs import Job, Window

Reducer: TypeAlias = str | Callable[..., Any]


def along(array: Any, by_dimension: dict[Any, Any]) -> dict[Any, Any]:
    """The entries for the dimensions that `array` has."""
    return {dim: value for dim, value in by_dimension.items() if dim in array.dims}


def pool_variables(obj: Any, job: Job) -> dict[Hashable, xr.Variable]:
    arrays = {obj.name: obj} if isinstance(obj, xr.DataArray) else obj.data_vars
    results = {}
    for name, array in arrays.items():
        variable, windows = array.variable, along(array, job.windows)
        if not windows:
            results[name] = variable.copy()
            continue
        what = "obj" if array is obj else f"variable {name!r}"
        pool = _pool_variable if _is_poolable(variable.data) else _leave_to_xarray
        results[name] = stored_anew(pool(variable, what, windows, job), variable, windows)
    return results


def _leave_to_xarray(variable: xr.Variable, what: str, windows: dict[Hashable, Window], job: Job) -> xr.Variable:
    beyond = [f"a {job.method}"] * (job.method in ("quantile", "mode")) + job.beyond_xarray
    if any(window.mode is not None for window in windows.values()):
        beyond.append("a padding_mode")
    if beyond:
        raise TypeError(f"{what} must hold plain real numbers for {beyond[0]}, got {_contents(variable)}")
    options = {key: job.options[key] for key in own_options(job.method) if key in job.options}
    return by_xarray(job.in_xarray, what, variable, job.method, **options)


def _pool_variable(variable: xr.Variable, what: str, windows: dict[Hashable, Window], job: Job) -> xr.Variable:
    if job.footprint is not None:
        _refuse_lacking(variable, what, tuple(job.windows), "footprint")
    kept = {dim: slice(window.skipped, None) for dim, window in windows.items() if window.skipped}
    weights = None
    if job.weights is not None:
        _refuse_lacking(variable, what, job.weights.dims, "weights")
        weights = job.weights.isel(kept, missing_dims="ignore").set_dims(variable.dims).data
    data = variable.isel(kept).data if kept else variable.data
    by_axis = {variable.get_axis_num(dim): window for dim, window in windows.items()}
    return xr.Variable(variable.dims, pool_array(data, by_axis, weights, job), variable.attrs)


def _refuse_lacking(variable: xr.Variable, what: str, dims: tuple[Hashable, ...], argument: str) -> None:
    if not set(dims) <= set(variable.dims):
        raise ValueError(
            f"{what} must have all the dimensions of {argument}, {dims}, but has {variable.dims}; pool it apart, and "
            "remove it here with drop_vars"
        )


def stored_anew(result: xr.Variable, source: xr.Variable, windows: dict[Hashable, Window]) -> xr.Variable:
    """The result without its source's encoding, and with chunks that follow from the source's alone.

    So variables that were chunked alike stay so, whoever pooled them. Chunks that shrink are regular, as Zarr needs.
    """
    result = result.drop_encoding()
    if result.chunks is None or source.chunks is None or not result.size:
        return result
    chunks: dict[Any, Any] = dict(source.chunksizes)
    for dim, window in along(source, windows).items():
        if window.stride > 1:
            chunks[dim] = -(-max(chunks[dim]) // window.stride)
    return result.chunk(chunks)


def _is_poolable(data: Any) -> bool:
    """Other kinds of array would lose something, such as their units, their mask or their sparseness."""
    return type(getattr(data, "_meta", data)) in (np.ndarray, np.memmap) and type_of(data.dtype) is not None


def by_xarray(
    in_xarray: Callable[..., xr.Variable], what: str, variable: xr.Variable, method: Reducer, **options: Any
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
