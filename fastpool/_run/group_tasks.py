"""The tasks of a Dask array's groups: those of a tree of states, and those that gather whole groups for ranks."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._check.arrays import Array, is_masked
from .._check.groups import group_numbers
from ._operation import Operation
from .blocks import Layout, Operand, as_chunk, blocks_of
from .group_blocks import Block, Frame, Naming, groups_in, ids_in
from .group_results import result_of
from .group_states import State
from .masks import rearranged
from .pieces import Piece, joined, picked, with_positions
from .segments import pool_groups


class GroupTasks(NamedTuple):
    """What all tasks of one call know."""

    operation: Operation
    threads: int
    operands: list[Operand]
    axis: int

    def state_of(self, naming: Naming, frame: Frame, layouts: tuple[Layout, ...], *chunks: Any) -> State:
        blocks = blocks_of(self.operands, layouts, chunks)
        input = blocks["input"]
        groups = groups_in(input.shape, naming, ids_in(blocks, frame), self.axis)
        mask = None if np.ma.getmask(input) is np.ma.nomask else input.mask
        gaps = self.operation.missing, mask, blocks.get("where"), blocks.get("weights")
        block = Block(np.asarray(input), groups, frame, self.threads, *gaps)
        masked_like = rearranged(lambda array: np.empty(0, array.dtype), input) if is_masked(input) else None
        with np.errstate(all="ignore"), _core.DefaultFloats():
            return State.of(block, self.operation.outputs, masked_like)

    @staticmethod
    def merge(*states: State) -> State:
        with np.errstate(all="ignore"), _core.DefaultFloats():
            return functools.reduce(State.merged, states)

    def finish(self, *states: State) -> Any:
        state = self.merge(*states)
        with np.errstate(all="ignore"), _core.DefaultFloats():
            return as_chunk(tuple([result_of(output, state) for output in self.operation.outputs]))

    def pool_run(self, naming: Naming, start: int, layouts: tuple[Layout, ...], *chunks: Any) -> Any:
        """Of a block that holds all of some groups by offsets, and starts there."""
        blocks = blocks_of(self.operands, layouts, chunks)
        input = blocks.pop("input")
        groups = groups_in(input.shape, naming, None, self.axis)
        results = pool_groups(self.operation, input, groups, self.threads, **blocks)
        return as_chunk(with_positions(self.operation, results, start))

    def split(
        self, naming: Naming, edges: Array, frame: Frame, layouts: tuple[Layout, ...], *chunks: Any
    ) -> list[Piece]:
        """A piece for each batch of groups between two edges. Its ids count from the batch's first group."""
        blocks = blocks_of(self.operands, layouts, chunks)
        ids = ids_in(blocks, frame)
        assert ids is not None
        numbers = group_numbers(ids.ravel(), int(edges[-1]), naming.listed)
        batch_count = len(edges) - 1
        batch_of = np.repeat(np.arange(batch_count + 1), [*np.diff(edges), 1])  # the last is for the number -1
        batches = batch_of.astype(np.min_scalar_type(batch_count))[numbers]
        order = np.argsort(batches, kind="stable")
        members = np.split(order, np.searchsorted(batches[order], np.arange(1, batch_count + 1)))

        rows = {name: _flattened(array, frame) for name, array in blocks.items() if name != "ids"}
        needs_positions = any(output.facts.uses_positions for output in self.operation.outputs)
        pieces = []
        for first, own in zip(edges[:-1].tolist(), members, strict=False):
            piece = picked(rows, own, self.axis, len(numbers))
            piece["ids"] = (numbers[own] - first).astype(np.min_scalar_type(int(edges[-1])))
            if needs_positions:
                piece["positions"] = frame.positions(own)
            pieces.append(piece)
        return pieces

    def pool_batch(self, count: int, *pieces: Piece) -> Any:
        """Of that many groups, from all their pieces."""
        ids = np.concatenate([piece["ids"] for piece in pieces])
        blocks = joined(
            [{name: piece[name] for name in piece.keys() - {"ids", "positions"}} for piece in pieces], self.axis
        )
        positions: Any = 0
        if "positions" in pieces[0]:
            positions = np.concatenate([piece["positions"] for piece in pieces])
            order = np.argsort(positions, kind="stable")
            ids, positions, blocks = ids[order], positions[order], picked(blocks, order, self.axis, len(ids))
        input = blocks.pop("input")
        groups = groups_in(input.shape, Naming(num_segments=count), ids, self.axis)
        results = pool_groups(self.operation, input, groups, self.threads, **blocks)
        return as_chunk(with_positions(self.operation, results, positions))


def _flattened(array: Any, frame: Frame) -> Any:
    """With one axis in place of the grouped ones, along which it is no longer broadcast."""
    before, after = array.shape[: frame.axes.start], array.shape[frame.axes.stop :]
    whole, flat = (*before, *frame.extents, *after), (*before, math.prod(frame.extents), *after)
    return rearranged(lambda part: np.broadcast_to(part, whole).reshape(flat), array)
