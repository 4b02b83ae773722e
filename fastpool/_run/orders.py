"""The order in which the engine takes the samples of windows by time, and the way there and back.

A permutation is given by its *places*: sample i goes to ``places[i]``. None stands for one that moves nothing.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from .._check.arrays import Array
from .._check.times import Times
from ._sorting import move, places_by_id
from .masks import rearranged


class Order(NamedTuple):
    """By id, then by time, and then by place."""

    places: Array | None
    times: Array  # in that order
    ends: Array | None = None  # of each id's samples, if there are several ids


def order_of(times: Times, ids: Array | None = None) -> Order:
    if ids is None or not ids.size:
        return Order(None, times.values) if times.rise else _by_time(times.values)
    order = _by_id(times.values, ids)
    if times.rise or _rises_within_series(order):
        return order
    by_time = _by_time(times.values)
    assert by_time.places is not None
    order = _by_id(by_time.times, moved(ids, by_time.places, 0))
    return order._replace(places=by_time.places if order.places is None else order.places[by_time.places])


def order_of_places(length: int, ids: Array | None) -> Order:
    """Where a sample's time is its place within its id. Only distances matter, so the sorted place will do."""
    places, ends = (None, None) if ids is None or not length else _series_of(ids)
    return Order(places, np.arange(length, dtype=np.int64), ends)


def _series_of(ids: Array) -> tuple[Array | None, Array | None]:
    places, ends = places_by_id(ids)
    return places, ends if len(ends) > 1 else None


def _by_id(times: Array, ids: Array) -> Order:
    places, ends = _series_of(ids)
    return Order(places, moved(times, places, 0), ends)


def _by_time(times: Array) -> Order:
    own = times.copy()  # which can't change while it is sorted
    sources = np.argsort(own, kind="stable")
    return Order(inverse(sources), own[sources])


def _rises_within_series(order: Order) -> bool:
    falls = order.times[1:] < order.times[:-1]
    if order.ends is not None:
        falls[order.ends[:-1] - 1] = False
    return not falls.any()


def inverse(places: Array) -> Array:
    sources: Array = moved(np.arange(len(places), dtype=np.int64), places, 0)
    return sources


def moved(array: Any, places: Array | None, axis: int, back: bool = False) -> Any:
    """A copy in the same memory order, with the samples along `axis` at their places, or `back` from them.

    It may be masked, and is returned as it is where nothing need move.
    """
    if places is None or array is None or array.shape[axis] == 1 or not array.size:
        return array
    return rearranged(functools.partial(_moved_plain, places, axis, back), array)


def _moved_plain(places: Array, axis: int, back: bool, array: Array) -> Array:
    is_broadcast = any(length > 1 and not stride for length, stride in zip(array.shape, array.strides, strict=True))
    result = np.empty_like(array, order="C" if is_broadcast else "K")
    outer_first = sorted(range(array.ndim), key=lambda own: -result.strides[own])
    planes = math.prod([array.shape[own] for own in outer_first[: outer_first.index(axis)]])
    move(result, np.ascontiguousarray(array.transpose(outer_first)), places, planes, back)
    return result
