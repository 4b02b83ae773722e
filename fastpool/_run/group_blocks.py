"""One block of a Dask array with its groups, and what the engine finds of them."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._check.arguments import Shape, Window
from .._check.arrays import Array
from .._check.groups import Groups, checked_groups, group_numbers
from .._check.outputs import Missing, Output, Shortfall
from ._call import call_given
from ._operation import Operation
from .segments import pool_groups


class Naming(NamedTuple):
    """The groups that a task computes, as the arguments of `segment_pool` would name them in its block."""

    offsets: Array | None = None
    num_segments: int | None = None
    listed: Array | None = None


class Frame(NamedTuple):
    """Where a block lies along the grouped axes."""

    axes: range
    lengths: Shape  # of the whole array
    origin: Shape
    extents: Shape

    def positions(self, local: Array) -> Array:
        """From row-major positions in the block to those in the whole array. One that isn't in the block gives -1."""
        is_inside = (local >= 0) & (local < np.prod(self.extents))
        if not is_inside.any():
            return np.full_like(local, -1)
        places = np.unravel_index(np.where(is_inside, local, 0), self.extents)
        moved = tuple(place + start for place, start in zip(places, self.origin, strict=True))
        return np.where(is_inside, np.ravel_multi_index(moved, self.lengths), -1)


def ids_in(blocks: dict[str, Any], frame: Frame) -> Array | None:
    """With the grouped axes alone, at their full lengths."""
    if "ids" not in blocks:
        return None
    ids = blocks["ids"]
    if not ids.size:  # perhaps along another axis
        return np.full(frame.extents, -1)
    return np.broadcast_to(ids.reshape(ids.shape[frame.axes.start : frame.axes.stop]), frame.extents)


def groups_in(shape: Shape, naming: Naming, ids: Array | None, axis: int) -> Groups:
    return checked_groups(shape, naming.offsets, ids, naming.num_segments, axis, naming.listed)


@functools.lru_cache(256)
def operation_of(outputs: tuple[Output, ...], missing: Missing) -> Operation:
    """The engine finds its plans by their operation, so blocks share one."""
    return Operation(outputs, missing=missing)


class Block(NamedTuple):
    data: Array
    groups: Groups
    frame: Frame
    threads: int
    missing: Missing = Missing()
    mask: Array | None = None
    where: Array | None = None
    weights: Array | None = None

    def take(self, dtype: Any, *statistics: str) -> tuple[Array, ...]:
        """Results of that dtype. Those of a group without a valid element are 0."""
        return self.run(*(Output(name, np.dtype(dtype), shortfall=Shortfall(1)) for name in statistics))

    def run(self, *outputs: Output) -> tuple[Array, ...]:
        beside = {"mask": self.mask, "where": self.where, "weights": self.weights}
        return pool_groups(operation_of(outputs, self.missing), self.data, self.groups, self.threads, **beside)

    def with_gaps_masked(self) -> Block:
        """One whose mask alone says which elements are missing, so that it may take other data."""
        length = self.data.shape[-1]
        single = {self.data.ndim - 1: Window(_core.FP_REGULAR, length, length, 1, 1, 1, 0, 0, _core.FP_SHRINK)}
        gaps = Output("falls_short", np.dtype(bool), shortfall=Shortfall(1, fill=1))
        inputs = {"data": self.data, "mask": self.mask, "where": self.where}
        (mask,) = call_given(operation_of((gaps,), self.missing), inputs, single, None, self.threads)
        if self.weights is not None:
            mask |= self.weights == 0
        return self._replace(missing=Missing(), mask=mask, where=None)

    def of_elements(self, results: Array) -> Array:
        """For each element the result of its group. That of a skipped one means nothing."""
        axis, regions = self.frame.axes.start, self.groups.regions
        if self.groups.windows[axis].kind == _core.FP_OFFSETS:
            numbers = np.searchsorted(regions.ravel(), np.arange(self.data.shape[axis]), "right") - 1
        else:
            numbers = group_numbers(regions.reshape(self.frame.extents), results.shape[axis], self.groups.listed)
        return results.take(numbers, axis, mode="clip")
