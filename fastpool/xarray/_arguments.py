"""Checks of the arguments of `coarsen` and `rolling`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import xarray as xr

from .._check.arguments import (
    choice,
    entry_count,
    flag,
    integer,
    shown,
)
from .._check.arrays import Array
from .._check.footprints import checked_footprint
from .._check.outputs import STATISTICS

Method: TypeAlias = Literal["mean", "max", "min", "sum", "median", "mode", "var", "std", "quantile", "count"]

_SHARED_OPTIONS = ("nodata", "fill_value", "padding_mode", "padding_value", "threads")
_OPTIONAL = ("dtype", "nodata", "fill_value")  # None means that they aren't given, and xarray has none of them


def checked_call(obj: Any, windows: Any, method: Any, options: Mapping[str, Any]) -> tuple[dict[Any, Any], ...]:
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
    allowed = own_options(choice(method, "method", get_args(Method))) + _SHARED_OPTIONS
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
    modes = per_dimension(others.pop("padding_mode", None), "padding_mode", sizes, None)
    if np.any(others.get("padding_value", 0)) and "constant" not in modes.values():
        raise ValueError("padding_value is what a constant border holds, so it needs padding_mode='constant'")
    return sizes, modes, others


def own_options(method: str) -> tuple[str, ...]:
    """Those that only some methods take."""
    facts = STATISTICS[method]
    return ("q", "interpolation") * facts.takes_quantile + ("ddof",) * facts.takes_ddof + ("dtype",) * facts.takes_dtype


def given_names(options: Mapping[str, Any], **arguments: Any) -> list[str]:
    """The names of those that are given, of these arguments and of the options that xarray lacks."""
    values = arguments | {name: options.get(name) for name in _OPTIONAL}
    return [name for name, value in values.items() if value is not None]


def keeps_attrs(keep_attrs: Any) -> bool:
    return xr.get_options()["keep_attrs"] is not False if keep_attrs is None else flag(keep_attrs, "keep_attrs")


def checked_weights(weights: Any, obj: Any) -> xr.Variable | None:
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


def checked_cells(footprint: Any, sizes: dict[Any, int]) -> Array | None:
    if footprint is None:
        return None
    if isinstance(footprint, xr.DataArray) and set(footprint.dims) == set(sizes):
        footprint = footprint.transpose(*sizes)
    cells = checked_footprint(footprint)
    if cells.shape != tuple(sizes.values()):
        raise ValueError(f"footprint must have the sizes of windows in their order, {sizes}, got shape {cells.shape}")
    return cells


def coordinate_reducers(coord_func: Any, obj: Any) -> dict[Hashable, Any]:
    """As in xarray, a single one is only for the dimensions' own coordinates."""
    named = coord_func if isinstance(coord_func, Mapping) else dict.fromkeys(obj.dims, coord_func)
    for name, reducer in named.items():
        if name not in obj.coords and name not in obj.dims:
            raise ValueError(f"coord_func names {shown(name)}, but obj's coordinates are {tuple(obj.coords)}")
        if not (isinstance(reducer, str) or callable(reducer)):
            raise TypeError(f"coord_func must be a name such as 'min', or a function, got {shown(reducer)}")
    return {name: named.get(name, "mean") for name in obj.coords}


def per_dimension(value: Any, name: str, sizes: dict[Any, int], default: Any) -> dict[Any, Any]:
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
