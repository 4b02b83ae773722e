"""How the groups of a Dask array are shared among the chunks of a result, and which blocks each of those needs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._check.arguments import Shape
from .._check.arrays import Array, is_dask
from .._check.groups import Groups
from .._check.outputs import Missing, Output
from .cuts import edges_of
from .group_blocks import Naming, groups_in, operation_of
from .segments import pool_groups

_FEWEST_RESULTS = 2**16  # of a chunk that is worth cutting off
_FEWEST_GATHERS = 16  # so that no task holds much of even a small array
_GATHERED_ELEMENTS = 2**23  # that a task should hold, unless a chunk or a group has more


class Batch(NamedTuple):
    """The groups of one chunk of the result."""

    first: int
    stop: int
    blocks: list[Shape]  # the indices, along the grouped axes, of those that may hold their elements


def batches_by_offsets(offsets: Array, chunks: tuple[int, ...]) -> list[Batch]:
    """A group goes with the chunk that it starts in."""
    edges = np.array(edges_of(chunks))
    firsts = np.unique([0, *np.searchsorted(offsets[:-1], edges[1:-1]), len(offsets) - 1]).tolist()
    batches = []
    for first, stop in itertools.pairwise(firsts if len(firsts) > 1 else [0, 0]):
        low, high = offsets[first], offsets[stop]
        touched = range(np.searchsorted(edges, low, "right") - 1, np.searchsorted(edges, high)) if low < high else []
        batches.append(Batch(first, stop, [(chunk,) for chunk in touched if chunks[chunk]]))
    return batches


def batches_by_ids(groups: Groups, chunks: Sequence[tuple[int, ...]], gathers: bool) -> list[Batch]:
    """`gathers` says that a task needs all of a group's elements at once. `chunks` are the input's."""
    axes = list(groups.windows)
    count, grouped = groups.windows[axes[0]].count, [chunks[axis] for axis in axes]
    depth = math.prod(max(own) for axis, own in enumerate(chunks) if axis not in axes)  # a block's results per group
    blocks = {index: region for index, region in _regions(grouped) if all(part.start < part.stop for part in region)}
    if not count:
        return [Batch(0, 0, [])]
    wanted = _gathers_wanted(groups.regions.size * depth, len(blocks))
    if is_dask(groups.regions):
        edges = _even_edges(np.ones(count, np.int64), wanted) if gathers else [0, count]
        return [Batch(first, stop, list(blocks)) for first, stop in itertools.pairwise(edges)]

    sizes, members = _members(groups, blocks)
    if gathers:
        return _batches(_even_edges(sizes, wanted), members)
    # A block's state should be no larger than the block. But a block that many batches read would be held for long.
    step = max(math.prod(map(max, grouped)), _FEWEST_RESULTS // max(depth, 1), 1)
    batches = _batches([*range(0, count, step), count], members)
    is_sparse = sum(len(batch.blocks) for batch in batches) <= 2 * len(blocks)
    return batches if is_sparse else _batches([0, count], members)


def _regions(chunks: list[tuple[int, ...]]) -> Iterator[tuple[Shape, tuple[slice, ...]]]:
    slices = [[slice(*ends) for ends in itertools.pairwise(edges_of(own))] for own in chunks]
    return zip(np.ndindex(*map(len, chunks)), itertools.product(*slices), strict=True)


def _gathers_wanted(elements: int, blocks: int) -> int:
    """Each block sends a piece to each, so they are no more than memory calls for."""
    return max(1, min(blocks, max(_FEWEST_GATHERS, -(-elements // _GATHERED_ELEMENTS))))


def _even_edges(sizes: Array, batches: int) -> list[int]:
    """Of at most that many batches, with about as many elements each."""
    before = np.cumsum(sizes) - sizes
    firsts = np.searchsorted(before, np.arange(1, batches) * (int(sizes.sum()) / batches))
    edges: list[int] = np.unique([0, *firsts, len(sizes)]).tolist()
    return edges


def _members(groups: Groups, blocks: dict[Shape, tuple[slice, ...]]) -> tuple[Array, dict[Shape, Array]]:
    """The size of each group, and the groups that each block has elements of."""
    windows = list(groups.windows.values())
    ids = groups.regions.reshape([window.length for window in windows])
    naming = naming_of(groups, Batch(0, windows[0].count, []))
    counting = operation_of((Output("count", np.dtype(np.int64)),), Missing())
    sizes, members = np.zeros(windows[0].count, np.int64), {}
    for index, region in blocks.items():
        own = ids[region]
        (counts,) = pool_groups(counting, own, groups_in(own.shape, naming, own, 0), None)
        sizes += counts
        members[index] = np.flatnonzero(counts)
    return sizes, members


def _batches(edges: list[int], members: dict[Shape, Array]) -> list[Batch]:
    batches = [Batch(first, stop, []) for first, stop in itertools.pairwise(edges)]
    for index, numbers in members.items():
        for number in np.flatnonzero(np.diff(np.searchsorted(numbers, edges))):
            batches[number].blocks.append(index)
    return batches


def naming_of(groups: Groups, batch: Batch) -> Naming:
    """Of a batch of groups by ids."""
    first: Any = next(iter(groups.windows.values()))
    if groups.listed is not None:
        return Naming(listed=groups.listed[batch.first : batch.stop])
    if batch.stop - batch.first == first.count:
        return Naming(num_segments=first.count)
    return Naming(listed=np.arange(batch.first, batch.stop))
