"""Arguments that hold integers, such as ids and offsets. In a list they may be of any size."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import advice
from .arrays import Array, as_array


def any_integers(value: Any, name: str) -> Array:
    """An array of an integer type; or of Python's integers, if NumPy takes none for the list."""
    array = as_array(value, name)
    if array.dtype.kind in "iu":
        return array
    items = np.array(value, object) if isinstance(value, list | tuple | range) else None
    if items is None or not all(map(is_integer, items.flat)):
        problem = f"{name} must hold integers, got {array.dtype}"
        remedy = advice.for_keys(value, array.dtype.kind) if name == "ids" else None
        raise TypeError(problem if remedy is None else f"{problem}; {remedy}")
    return np.array([int(item) for item in items.flat], object).reshape(items.shape)


def is_integer(item: Any) -> bool:
    return type(item) is int or isinstance(item, np.integer) and item.dtype.kind in "iu"


def nearest_integers(value: Any, name: str) -> Array:
    """Those that no dtype holds become the nearest int64s."""
    array = any_integers(value, name)
    return np.asarray(array.clip(-(2**63), 2**63 - 1), np.int64) if array.dtype.kind == "O" else array


def exact_integers(value: Any, name: str) -> Array:
    array = any_integers(value, name)
    if array.dtype.kind != "O":
        return array
    least, greatest = array.min(initial=0), array.max(initial=0)
    for dtype in np.int64, np.uint64:
        if np.iinfo(dtype).min <= least and greatest <= np.iinfo(dtype).max:
            return array.astype(dtype)
    raise ValueError(f"{name} must hold integers that all fit an int64, or all a uint64")
