"""The masks that NumPy would drop when it converts a container, or an object that wraps an array."""

from __future__ import annotations

import inspect
from collections import UserList, deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

_ARRAY_PROTOCOLS = "__array__", "__array_interface__", "__array_struct__"
_LISTS = list, tuple, deque, UserList
_DEEPEST = 4  # wrappers within wrappers that are looked into


def is_container(value: Any) -> bool:
    """Whether NumPy converts it item by item."""
    if type(value) in (list, tuple):
        return True
    kind = type(value)
    if not (hasattr(kind, "__len__") and hasattr(kind, "__getitem__")) or isinstance(value, str | Mapping):
        return False
    return not any(hasattr(value, protocol) for protocol in _ARRAY_PROTOCOLS) and not _is_buffer(value)


def loses_mask(value: object, converted: Any) -> bool:
    """Whether a mask belongs to the value, or to the array that `np.asanyarray` converted it to."""
    if _has_mask(converted) or _has_mask(value):
        return True
    return any(_shows_through(held, converted) for held in _held_arrays(value, _DEEPEST))


def _is_buffer(value: Any) -> bool:
    try:
        memoryview(value).release()
    except TypeError:
        return False
    return True


def _has_mask(value: object) -> bool:
    """pandas has a method of that name, netCDF4 a switch, and xarray looks up its labels as attributes."""
    if hasattr(value, "dims"):  # xarray's, which strips the mask from what it holds
        value = getattr(getattr(value, "variable", value), "_data", value)
    mask = getattr(value, "mask", None)
    if mask is None or mask is False or callable(mask):
        return False
    is_own = inspect.getattr_static(value, "mask", None) is not None
    is_forwarded = isinstance(mask, np.ndarray | np.bool_) and mask.dtype == bool
    return is_own or is_forwarded


def _held_arrays(value: object, depth: int) -> Iterator[Any]:
    """What it holds that converts to an array, and so on."""
    if not depth or isinstance(value, np.ndarray):
        return
    for part in _parts(value):
        if hasattr(type(part), "__array__"):
            yield part
        if hasattr(type(part), "__array__") or isinstance(part, _LISTS):
            yield from _held_arrays(part, depth - 1)


def _parts(value: object) -> Iterator[Any]:
    """A list's items, or an object's attributes."""
    if isinstance(value, _LISTS):
        yield from value
        return
    state: Any = object.__getstate__(value)  # its __dict__, or that and its slots
    for attributes in state if isinstance(state, tuple) else (state,):
        yield from (attributes or {}).values()


def _shows_through(held: Any, converted: Any) -> bool:
    """Whether it is a masked array whose bare data was handed out. A wrapper that fills it in loses nothing."""
    if not isinstance(held, np.ndarray):
        chunk = getattr(held, "_meta", None)  # Dask's
        return isinstance(chunk, np.ndarray) and _has_mask(chunk) and held.shape == converted.shape
    if not _has_mask(held):
        return False
    data = np.asarray(held)
    return np.may_share_memory(data, converted) or _has_copy_of(data.ravel(), np.asarray(converted))


def _has_copy_of(row: Any, array: Any) -> bool:
    """Whether the array is that row, or is made of it and others of its size."""
    if not row.size or array.size % row.size or row.dtype.names or array.dtype.names:
        return False
    matches = (array.reshape(-1, row.size) == row) | (row != row)
    return bool(matches.all(axis=1).any())
