"""The graph that pools groups of a Dask array: a tree of merged states; or for ranks, tasks that gather each group."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from .._check.arguments import Shape
from .._check.arrays import Array
from .._check.groups import Groups
from ._operation import Operation
from .batches import Batch, batches_by_ids, batches_by_offsets, naming_of
from .cuts import Cut, Run, cut_axis, edges_of
from .graphs import Graph, Index
from .group_blocks import Frame, Naming
from .group_tasks import GroupTasks

_BRANCHES = 4  # states that one task merges


def build_graph(
    array: Any, groups: Groups, operation: Operation, threads: int | None, **others: Any
) -> tuple[Any, ...]:
    """A lazy array for each output. `others` are `where` and `weights`, each None or with the input's axes."""
    axis, window = next(iter(groups.windows.items()))
    offsets = groups.regions.ravel() if window.kind == _core.FP_OFFSETS else None
    if offsets is None:
        others["ids"] = groups.regions
    graph = Graph(operation, array, others, threads, repr(groups.windows), offsets, groups.listed)
    builder = _Builder(graph, GroupTasks(operation, graph.threads, graph.operands, axis), groups)
    gathers = any(output.facts.sorts for output in operation.outputs)
    if offsets is None:
        batches = batches_by_ids(groups, graph.chunks, gathers)
    else:
        batches = batches_by_offsets(offsets, graph.chunks[axis])

    if not gathers:
        builder.add_trees(batches, offsets)
    elif offsets is None:
        builder.add_gathers(batches)
    else:
        builder.add_runs(batches, offsets)
    counts = tuple(batch.stop - batch.first for batch in batches)
    return graph.results([*graph.chunks[:axis], counts, *graph.chunks[axis + len(groups.windows) :]])


class _Builder:
    """A *column* is the blocks that differ only along the grouped axes. Each gives a result chunk for each batch."""

    def __init__(self, graph: Graph, tasks: GroupTasks, groups: Groups) -> None:
        self.graph, self.tasks, self.groups = graph, tasks, groups
        self.axes = range(tasks.axis, tasks.axis + len(groups.windows))
        self.cuts = [cut_axis(edges_of(chunks), None) for chunks in graph.chunks]
        # A batch without elements reads a block that has none.
        self.empty_block = (len(self.cuts[tasks.axis]), *[0] * (len(self.axes) - 1))
        self.cuts[tasks.axis].append(Cut((Run(0, 0),), 0))

    def add_trees(self, batches: list[Batch], offsets: Array | None) -> None:
        reads = self.graph.reads(self.cuts)
        for number, batch in enumerate(batches):
            frames = {block: self._frame(block) for block in batch.blocks or [self.empty_block]}
            if offsets is None:
                namings = dict.fromkeys(frames, naming_of(self.groups, batch))
            else:
                namings = {block: _offsets_within(offsets, batch, frame) for block, frame in frames.items()}
            for before, after in self._columns():
                states = []
                for block, frame in frames.items():
                    index = *before, *block, *after
                    layouts, pieces = reads[index]
                    arguments = namings[block], frame, layouts, *pieces
                    states.append(self.graph.add("state", (number, *index), self.tasks.state_of, *arguments))
                self._add_merges((*before, number, *after), states)

    def _add_merges(self, index: Index, states: list[Any]) -> None:
        level = 0
        while len(states) > _BRANCHES:
            states = [
                self.graph.add("merge", (*index, level, first), self.tasks.merge, *states[first : first + _BRANCHES])
                for first in range(0, len(states), _BRANCHES)
            ]
            level += 1
        self.graph.add_result(index, self.tasks.finish, *states)

    def add_gathers(self, batches: list[Batch]) -> None:
        reads = self.graph.reads(self.cuts)
        naming = Naming(listed=self.groups.listed)
        edges = np.array([0, *(batch.stop for batch in batches)])
        needed = [batch.blocks or [self.empty_block] for batch in batches]
        frames = {block: self._frame(block) for block in dict.fromkeys(itertools.chain(*needed))}
        for before, after in self._columns():
            splits = {}
            for block, frame in frames.items():
                index = *before, *block, *after
                layouts, pieces = reads[index]
                splits[block] = self.graph.add("split", index, self.tasks.split, naming, edges, frame, layouts, *pieces)
            for number, (batch, blocks) in enumerate(zip(batches, needed, strict=True)):
                pieces = [
                    self.graph.add("piece", (number, *before, *block, *after), operator.getitem, splits[block], number)
                    for block in blocks
                ]
                self.graph.add_result(
                    (*before, number, *after), self.tasks.pool_batch, batch.stop - batch.first, *pieces
                )

    def add_runs(self, batches: list[Batch], offsets: Array) -> None:
        """The groups of a batch lie side by side, so they are one block."""
        runs = [Run(int(offsets[batch.first]), int(offsets[batch.stop])) for batch in batches]
        namings = [Naming(offsets[batch.first : batch.stop + 1] - offsets[batch.first]) for batch in batches]
        cuts = [*self.cuts]
        cuts[self.tasks.axis] = [Cut((run,), run.low) for run in runs]
        for index, (layouts, pieces) in self.graph.reads_in_turns(cuts).items():
            number = index[self.tasks.axis]
            self.graph.add_result(index, self.tasks.pool_run, namings[number], runs[number].low, layouts, *pieces)

    def _columns(self) -> Iterator[tuple[Index, Index]]:
        """The indices before the grouped axes, and those after them."""
        counts = list(map(len, self.graph.chunks))
        return itertools.product(np.ndindex(*counts[: self.axes.start]), np.ndindex(*counts[self.axes.stop :]))

    def _frame(self, block: Shape) -> Frame:
        cuts = [self.cuts[axis][number] for axis, number in zip(self.axes, block, strict=True)]
        lengths = tuple(window.length for window in self.groups.windows.values())
        return Frame(self.axes, lengths, tuple(cut.home for cut in cuts), tuple(cut.length for cut in cuts))


def _offsets_within(offsets: Array, batch: Batch, frame: Frame) -> Naming:
    return Naming(np.clip(offsets[batch.first : batch.stop + 1] - frame.origin[0], 0, frame.extents[0]))
