"""How work is cut into tiles, pieces and parts, and how many threads it pays for."""

from __future__ import annotations

import math
from typing import NamedTuple

from .._axes import elements_behind, row_of
from .._codes import Family, Kind, Method, Slot
from .._core import LADDER_RESULTS, SCAN_BLOCK, SLACK, STENCIL_TAPS
from .._windows import Window, ceil_div
from .choice import Strategy, least_group


class Budget(NamedTuple):
    """Bytes, but for `tiles`."""

    near: int = 256 << 10  # a tile this large pays for its set-up, and its scratch still fits most L2 caches
    far: int = 384 << 10  # or in L2, where smaller tiles would repeat too much work
    most: int = 3 << 20  # and never pass this, whatever that costs
    thread: int = 96 << 10  # moving these takes about as long as starting and joining a thread that is awake
    tiles: int = 16  # enough to share evenly

    def tiles_for(self, work: int) -> int:
        """A power of two. Setting up a tile costs about a third of `thread`, so beyond two they need more work."""
        count = min(self.tiles, max(min(2, work // self.thread), work // (8 * self.thread), 1))
        return 1 << count.bit_length() - 1


SHORT_RUN = 256  # bytes: cutting memory into runs this short about doubles the time to stream it
TOLERABLE, RUINOUS = 0.15, 0.8  # the share of work that halving a tile adds
# Taps of one axis in one piece. They bound a float sum's chain of additions, and the lists of offsets.
PIECE_TAPS = {Method.STENCIL: 256, Method.IN_PLACE: 256, Method.UNFOLD: 256, Method.SCAN: 1024, Method.SPREAD: 16384}
PASS_TAPS = 4096

_LOAD_EVERY_TAP = (Method.STENCIL, Method.LINKED, Method.LADDER, Method.MASKED, Method.TRIPLE, Method.IN_PLACE)
SPARSE = 4096  # elements between taps that take longer to copy than a tile takes to set up


def _is_sparse(w: Window) -> bool:
    """Whether a tile of several windows would mostly hold gaps, which it might have to copy."""
    return w.inputs_of(w.count) > SPARSE * w.count * w.most_taps


class Tiling:
    """Sets the `tile` and `piece` of a reduction's axes."""

    def __init__(self, strategy: Strategy, size: int, copies: bool, budget: Budget) -> None:
        """`size` is that of an input element, and `copies` says that inputs go through scratch before any pass."""
        axes, passes, m = self.axes, self.passes, self.m = strategy.axes, strategy.passes, strategy.m
        self.size, self.vector, self.budget = size, strategy.vector, budget
        self.copies, self.row = copies, row_of(axes)
        self.ranks = m.family in (Family.MEDIAN, Family.MODE)
        self.can_cut = not self.ranks and not m.by_pairs  # whether a window may be reduced in pieces
        self.lane_size = m.lanes.size * (2 if m.indices or self.ranks else 1)
        self.fixed = set(range(self.row + 1, len(axes))) if any(p.method.runs_along_row for p in passes) else set()
        self.is_direct = m.family <= Family.SUM and (
            size == m.lanes.size or m.indices and not copies
        )  # results go straight to their array
        self.ladders = {p.axes[0] for p in passes if p.method in (Method.LADDER, Method.MASKED)}
        fractional = any(axis.window.kind == Kind.FRACTIONAL for axis in axes)
        for axis in axes:
            axis.tile = 1 if fractional and not axis.is_pooled or _is_sparse(axis.window) else axis.window.count
        if strategy.transposed:
            self._group_planes(*least_group(strategy, size))
        self._limit_taps()
        self._shrink_tiles()
        self._fit_scan_blocks()
        self._shrink_pieces()

    def tile_count(self) -> int:
        return math.prod(ceil_div(axis.window.count, axis.tile) for axis in self.axes)

    def _inputs(self) -> list[int]:
        return [min(axis.window.inputs_of(axis.tile), axis.piece) for axis in self.axes]

    def _group_planes(self, unit: int, plane_bytes: int) -> None:
        """Whole vectors of planes, and few of them, since each is a stream of its own."""
        count, lanes = self.axes[-1].window.count, self.vector // self.size
        groups = ceil_div(count, unit * max(1, self.budget.near // 8 // (unit * plane_bytes)))
        # Shared evenly, because a last group that is shorter than a vector is slow to transpose.
        self.axes[-1].tile = min(count, ceil_div(count, groups * lanes) * lanes)
        self.fixed.add(len(self.axes) - 1)

    def _limit_taps(self) -> None:
        if self.ranks:
            return
        for one_pass in self.passes:
            room = PASS_TAPS
            for a in sorted(one_pass.axes, reverse=True):
                axis, w = self.axes[a], self.axes[a].window
                limit = PIECE_TAPS.get(one_pass.method, 2**48)
                limit = min(limit, room) if len(one_pass.axes) > 1 else limit
                if w.most_taps > limit:
                    axis.piece = limit * (w.dilation if w.kind == Kind.REGULAR else 1)
                    axis.tile = max(1, min(w.count, axis.piece * w.count // w.length))
                room = max(1, room // min(w.most_taps, limit))

    def _bytes(self) -> float:
        """About what a tile keeps in the cache. Input that is only streamed counts for little."""
        extents, streamed = self._inputs(), 8 if len(self.passes) == 1 else 4
        total = math.prod(extents) * (max(self.size, self.lane_size) if self.copies else self.size / streamed)
        if not self.passes:
            total = 0
        for one_pass in self.passes:
            if one_pass.method in (Method.DENSE, Method.HALVE, Method.UNFOLD):  # rows with margins
                rows, w = math.prod(extents[: self.row]), self.axes[self.row].window
                margins = min(w.span, 2 * self.axes[self.row].tile * w.stride) * w.is_clipped
                pixel_bytes = math.prod(extents[self.row + 1 :]) * self.lane_size
                total += rows * (2 * self.vector * w.is_clipped + margins * pixel_bytes)
                if one_pass.method == Method.DENSE and w.stride > 1:  # a result at every pixel, before the stride
                    reduced = math.prod(
                        self.axes[a].tile if a in one_pass.axes else extents[a] for a in range(self.row)
                    )
                    total += reduced * extents[self.row] * pixel_bytes
                if w.most_taps > STENCIL_TAPS:  # a copy of one row for each level
                    total += (extents[self.row] + margins) * pixel_bytes * (1 + math.log(w.most_taps, 4))
            for a in one_pass.axes:
                extents[a] = self.axes[a].tile
            run = math.prod(extents[max(one_pass.axes) + (not one_pass.method.runs_along_row) :])
            if one_pass is not self.passes[-1] or run * self.lane_size < self.vector:
                total += math.prod(extents) // run * max(run * self.lane_size, self.vector)
        return total + math.prod(axis.tile for axis in self.axes) * self.lane_size / (
            1 if self.copies else streamed if self.is_direct else 4
        )

    def _harm(self, a: int, inputs: list[int]) -> float:
        """The share of work that halving this axis adds: inputs that both halves need, and shorter runs."""
        axis = self.axes[a]
        half = axis.window.inputs_of(ceil_div(axis.tile, 2))
        repeated = max(0.0, half * axis.tile / ceil_div(axis.tile, 2) / axis.window.inputs_of(axis.tile) - 1)
        if self.passes and self.passes[0].method in _LOAD_EVERY_TAP and a in self.passes[0].axes and not self.copies:
            repeated /= 8  # they are loaded for each window anyway
        if self.passes and self.passes[0] == (Method.SCAN, (a,)) and axis.tile >= 2 * axis.window.span:
            repeated /= 8  # a scan reads them for each window's length of results anyway
        if a in self.ladders:  # its last step overlaps the one before, and a shorter tile can't take one
            steps = ceil_div(axis.tile, LADDER_RESULTS)
            tile = ceil_div(axis.tile, 2)
            repeated += 2 * ceil_div(tile, LADDER_RESULTS) / steps - 1 + (tile < LADDER_RESULTS) / 2
        shortness = SHORT_RUN / (min(half, inputs[a]) * math.prod(inputs[a + 1 :]) * self.size)
        return repeated + max(shortness, math.sqrt(shortness) / 2)  # prefetchers take some pages to get going

    def _shrink_tiles(self) -> None:
        budget = self.budget
        wanted = budget.tiles_for(self.work())
        while True:
            inputs, size, tiles = self._inputs(), self._bytes(), self.tile_count()
            harms = {
                a: self._harm(a, inputs) for a, axis in enumerate(self.axes) if axis.tile > 1 and a not in self.fixed
            }
            if not harms or size <= budget.near and tiles >= wanted:
                return
            a = min(harms, key=harms.__getitem__)
            outputs = math.prod(axis.tile for axis in self.axes) * 8
            if harms[a] > TOLERABLE and size <= budget.far and (tiles >= min(wanted, 2) or harms[a] > RUINOUS):
                return
            if harms[a] > RUINOUS and outputs <= budget.most // 4 and (size <= budget.most or self.can_cut):
                return
            axis = self.axes[a]
            axis.tile = ceil_div(axis.tile, 2)

    def _fit_scan_blocks(self) -> None:
        """A scan reads a whole window for each block of results, however few the last one has."""
        for axis in (self.axes[p.axes[0]] for p in self.passes if p.method == Method.SCAN):
            w = axis.window
            block = min(SCAN_BLOCK, w.kernel // w.stride + 1) * w.dilation
            if block < axis.tile < w.count:
                axis.tile -= axis.tile % block

    def _shrink_pieces(self) -> None:
        """An input at the array's end, or of an odd layout, is copied whole, so its size counts in full here."""
        while self.can_cut and max(self._bytes(), math.prod(inputs := self._inputs()) * self.size) > self.budget.most:
            a = max((a for a, axis in enumerate(self.axes) if axis.is_pooled), key=inputs.__getitem__)
            if inputs[a] == 1:
                return
            self.axes[a].piece = ceil_div(inputs[a], 2)

    def work(self) -> int:
        """In bytes that take as long to move."""
        inputs = math.prod(min(axis.window.length, axis.window.count * axis.window.most_taps) for axis in self.axes)
        outputs = math.prod(axis.window.count for axis in self.axes)
        taps = [math.prod(self.axes[a].window.most_taps for a in p.axes) for p in self.passes]
        if self.ranks:
            return outputs * math.prod(axis.window.most_taps for axis in self.axes) * self.lane_size
        return (inputs + outputs * (1 + sum(min(t, 16) for t in taps) // 4)) * self.lane_size * (1 + self.copies)

    def trim(self) -> tuple[int, int, int]:
        """An axis, and the outputs along it at the array's start and end whose kernels would read past those.

        A small tile is copied sooner than another is set up.
        """
        a = next((a for a, axis in enumerate(self.axes[: self.row + 1]) if axis.tile > 1), None)
        if (
            a is None
            or self.copies
            or not self.passes
            or math.prod(self._inputs()) * self.size < self.budget.thread // 3
        ):
            return 0, 0, 0
        method, row, w = self.passes[0].method, self.axes[self.row].window, self.axes[a].window
        pixel = elements_behind(self.axes, self.row)
        run = pixel * (row.most_taps if method == Method.SPREAD else row.count if method.runs_along_row else row.length)
        masks = method in (Method.MASKED, Method.IN_PLACE)
        at_end = (
            masks or method in (Method.TRIPLE, Method.SPREAD) and row.is_clipped or run * self.lane_size <= self.vector
        )
        reach = ceil_div(SLACK, max(1, abs(self.axes[a].steps[Slot.FIRST]))) + w.span - 1
        outputs = ceil_div(reach * w.count, w.length)
        return (
            (a, outputs * (masks and row.before > 0), outputs * at_end)
            if 4 * outputs <= self.axes[a].tile
            else (0, 0, 0)
        )

    def parts(self) -> tuple[int, int, int]:
        """How many parts each tile is first reduced in, along which axis, and the bytes of one part's results."""
        tiles = self.tile_count()
        reach = [axis.window.inputs_of(axis.tile) // axis.tile if axis.is_pooled else 0 for axis in self.axes]
        longest = max(range(len(reach)), key=lambda a: (min(reach[a], self.budget.tiles), -a))
        count = min(self.budget.tiles_for(self.work()) // tiles, reach[longest] // 4)
        results = ceil_div(math.prod(axis.tile for axis in self.axes) * 8, 64) * 64
        if count < 2 or self.m.family > Family.SUM or not self.can_cut or results > self.budget.far // 16:
            return 1, 0, 0
        return count, longest, results * 9 + 256  # eight limbs and a count, then room to read past them
