"""Chooses between whole strategies: by vector size, and by whether planes are transposed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._arithmetic import Math
from .._axes import Axis, elements_behind, is_contiguous, row_of
from .._codes import Family, Kind, Method, Slot, Type
from .._windows import ceil_div
from .ordered import located_passes, located_row_costs, ranked_passes
from .passes import Pass, taps_of
from .values import can_double, fits_ladder, row_costs, value_passes

# Fitted to the times of a thousand cases, each run both ways. They include the wait for the second-level cache.
TRANSPOSED_BYTE = 0.15
WIDENED_BYTE = 0.05  # more, for each byte of lanes that are wider than the data; indices have their own cost
CROWDED_GROUP = 512 << 10  # bytes: a group of planes this large takes twice as long, for leaving that cache
LINE = 3  # a run of vectors
WIDE_VECTOR = 1.5  # times the cost of one of 32 bytes
MARGIN = 1.1  # by which transposing must seem to win, since the estimates are rough
LEAST_PLANES = 32  # bytes of one element from each plane
LARGEST_PLANE = 4096  # elements: a group of larger planes is cut into tiles that overlap
PLANE_GROUP = 128  # bytes: two vectors side by side hide most of a scan's latency

_SLOW_TO_ORDER = (Type.F16, Type.BF16, Type.I64, Type.U64)


class Strategy(NamedTuple):
    axes: Sequence[Axis]
    m: Math
    widest: bool
    vector: int
    passes: list[Pass]
    transposed: bool = False  # the last axis is one of planes, and tiles are copied to and from that order


def _wants_wide_vectors(axes: Sequence[Axis], m: Math, data: Type) -> bool:
    """Whether vectors of 64 bytes pay, by about a quarter: in runs that fill them, with work enough beside the loads.

    Float sums, and most extremes along a row, wait for their loads, which at that size nearly all straddle two lines.
    """
    row = row_of(axes)
    w, pixel = axes[row].window, elements_behind(axes, row) * m.lanes.size
    if (pixel if pixel >= 32 else pixel * w.count) < 64:
        return False
    if m.indices or m.family > Family.SUM or data != m.lanes or data in _SLOW_TO_ORDER:
        return True
    if can_double(axes, m) and w.stride <= 2:
        return True
    wide = pixel % 64 == 0 or pixel >= 256
    if m.family == Family.SUM:
        return wide and fits_ladder(w)
    return wide or data.is_float and fits_ladder(w)


def _in_this_order(axes: Sequence[Axis], m: Math, data: Type, vector_bytes: Callable[[bool], int]) -> Strategy:
    m, widest = replace(m), _wants_wide_vectors(axes, m, data)
    vector = vector_bytes(widest)
    if m.family in (Family.MEDIAN, Family.MODE):
        passes = ranked_passes(axes, m, vector)
    elif m.indices:
        passes = located_passes(axes, vector // m.lanes.size)
    else:
        passes = value_passes(axes, m, data, vector)
    return Strategy(axes, m, widest, vector, passes)


def _line_cost(s: Strategy, one_pass: Pass, run: int) -> float:
    method, w, size = one_pass.method, s.axes[max(one_pass.axes)].window, s.m.lanes.size
    taps, lanes, width = taps_of(s.axes, one_pass.axes), s.vector // size, WIDE_VECTOR if s.vector > 32 else 1
    rows = taps / w.most_taps
    if method == Method.SPREAD:
        return w.count * (18 if s.m.indices else 4.5) * (1 + taps / lanes / 4)
    if method == Method.DENSE:
        return 1.6 * width * max(1, rows / 2) * row_costs(w, run // w.count, size, lanes)[method]
    if method in (Method.IN_PLACE, Method.UNFOLD):
        return width * rows * located_row_costs(w, run // w.count, lanes, True)[method]
    if method in (Method.LINKED, Method.SCAN, Method.LADDER, Method.MASKED):  # results share taps
        taps = min(taps, 6)
    return width * ceil_div(run, lanes) * (taps * (4 if s.m.indices else 1) + 1.5)


def _cost(s: Strategy) -> float:
    """Runs shorter than a vector stay apart in later passes, and are then copied to the result one by one."""
    extents, total, apart = [axis.window.length for axis in s.axes], 0.0, 0
    for one_pass in s.passes:
        for a in one_pass.axes:
            extents[a] = s.axes[a].window.count
        inner = max(one_pass.axes) + (not one_pass.method.runs_along_row)
        if not one_pass.method.runs_along_row:
            inner = max(inner, apart)
        run = math.prod(extents[inner:])
        total += math.prod(extents[:inner]) * (LINE + _line_cost(s, one_pass, run))
        apart = inner if one_pass.method != Method.SPREAD and run * s.m.lanes.size < s.vector else 0
    return total + (LINE * math.prod(extents[:apart]) if apart else 0)


def least_group(s: Strategy, size: int) -> tuple[int, int]:
    """Of a transposed strategy: the planes that fill whole vectors, and the bytes that one of them takes."""
    plane = math.prod(max(axis.window.length, axis.window.count) for axis in s.axes[:-1])
    return max(PLANE_GROUP // s.m.lanes.size, s.vector // size), plane * s.m.lanes.size * (1 + s.m.indices)


def _transposed_cost(s: Strategy, data: Type, gaps: bool) -> float:
    inputs = math.prod(axis.window.length for axis in s.axes)
    copied = inputs * data.size * (1.5 if gaps else 1)
    copied += math.prod(axis.window.count for axis in s.axes) * (data.size + 8 * s.m.indices)
    widened = inputs * s.m.lanes.size if s.m.lanes.size > data.size and not s.m.indices else 0
    planes, plane_bytes = least_group(s, data.size)
    crowding = 1 + min(planes, s.axes[-1].window.count) * plane_bytes / CROWDED_GROUP
    return (_cost(s) + copied * TRANSPOSED_BYTE + widened * WIDENED_BYTE) * crowding


def _planes_to_move(axes: Sequence[Axis], m: Math, data: Type) -> Axis | None:
    first = next(a for a, axis in enumerate(axes) if axis.is_pooled)
    if not first or m.family > Family.NORM or any(axis.window.kind == Kind.FRACTIONAL for axis in axes):
        return None
    planes = max(axes[:first], key=lambda axis: axis.window.count)
    plane = math.prod(max(axis.window.length, axis.window.count) for axis in axes[first:])
    return planes if planes.window.count * data.size >= LEAST_PLANES and plane <= LARGEST_PLANE else None


def choose_strategy(axes: Sequence[Axis], m: Math, data: Type, vector_bytes: Callable[[bool], int]) -> Strategy:
    """`vector_bytes` gives the size of the usual vectors, or of the widest.

    Short rows leave vectors part empty. With an axis of planes moved behind the others, each lane has a plane instead.
    """
    plain = _in_this_order(axes, m, data, vector_bytes)
    if (planes := _planes_to_move(axes, m, data)) is None:
        return plain
    moved = _in_this_order([*(axis for axis in axes if axis is not planes), planes], m, data, vector_bytes)
    gaps = not is_contiguous(axes, Slot.FIRST, data.size, inputs=True)
    return moved._replace(transposed=True) if MARGIN * _transposed_cost(moved, data, gaps) < _cost(plain) else plain
