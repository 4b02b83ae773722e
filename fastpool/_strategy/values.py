"""The passes of maxima, minima and sums."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from .._arithmetic import Math
from .._axes import Axis, elements_behind, row_of
from .._codes import Divide, Family, Kind, Method, Type
from .._core import (
    BLOCK_BYTES,
    CROWDING,
    DOUBLINGS,
    FAN_TAPS,
    HALVE_TAPS,
    HEADROOM,
    LADDER_RESULTS,
    STENCIL_TAPS,
    TRIPLE_TAPS,
)
from .._windows import Window, ceil_div
from .passes import PASS, Pass, inputs_per_output, pays_to_fuse, taps_of

LOAD = 0.6  # a tap's share of a vector of results
SCAN_OVERLAP = 6  # windows per element from which a scan's three loads and two stores beat loading every tap
REPEAT_TAPS = 64  # a longer chain of float32 additions could pass the error bound


def _wants_scan(w: Window, run_vectors: float) -> bool:
    if w.kind != Kind.REGULAR:
        return False
    overlap = w.most_taps / (w.stride // math.gcd(w.stride, w.dilation))
    # A stencil makes a call for every eight taps, which a short run can't pay for.
    return min(overlap, w.count) >= SCAN_OVERLAP or w.most_taps > 4 * STENCIL_TAPS and run_vectors < 8


def _level_cost(taps: int, radix: int, sums: bool, doubles: bool) -> int:
    """In taps, of a long row's windows: see include/engine/levels.c."""
    unit, cost = 2**DOUBLINGS if doubles else 1, 0
    while taps > (radix + 2) * unit:
        cost += radix + PASS + sums * (taps // unit % radix)
        unit *= radix
    return cost + (taps // unit if sums else ceil_div(taps, unit))


def row_costs(w: Window, pixel: int, size: int, lanes: int) -> dict[Method, float]:
    """The cost of one row, by the methods that serve its windows."""
    taps = w.most_taps
    costs = {Method.STENCIL: w.count * (ceil_div(pixel, lanes) * (taps * LOAD + 1) + (2 if pixel < lanes else 0))}
    if w.kind != Kind.REGULAR:  # edges, and irregular windows, are a call each
        costs[Method.STENCIL] += 2 * w.count
    if pixel == 1 and w.dilation == 1:
        costs[Method.SPREAD] = w.count * (4 + taps / lanes)
    loads = w.kernel if w.kernel <= STENCIL_TAPS else 6 * math.log(w.kernel, 4)
    if w.kind == Kind.REGULAR and w.span <= 8 * (w.length + lanes):
        dense = ceil_div(((w.count - 1) * w.stride + 1) * pixel, lanes) * (loads * LOAD + 1) + w.span * pixel / lanes
        kept_at_once = 1 + max(0, BLOCK_BYTES - pixel * size) // (w.stride * pixel * size)
        picking = 0 if w.stride == 1 else 3 + w.count * ceil_div(pixel, lanes) * 1.2 / kept_at_once
        costs[Method.DENSE] = dense + picking + w.is_clipped * (1 + w.length * pixel / lanes / 2)
        if (w.stride, w.dilation, pixel) == (2, 1, 1) and 2 <= w.kernel <= 2 * HALVE_TAPS:
            costs[Method.HALVE] = 0
        costs[Method.STENCIL] += 2 * min(w.count, w.is_clipped * w.span / w.stride)
    if w.kind == Kind.ADJOINT and w.stride * pixel * size <= BLOCK_BYTES and w.span <= 8 * (w.count + lanes):
        costs[Method.DENSE] = ceil_div(w.count * pixel, lanes) * (loads * LOAD + 1) + w.count * pixel * size / 12
    return costs


def fits_ladder(w: Window) -> bool:
    shaped = (w.kind, w.stride, w.dilation) == (Kind.REGULAR, 1, 1) and w.kernel in (3, 5)
    return shaped and max(w.before, w.overhang) <= w.kernel // 2 and w.count >= LADDER_RESULTS


def _fans_out(w: Window) -> bool:
    return (w.kind, w.stride, w.dilation) == (Kind.ADJOINT, 2, 1) and w.kernel in (2, 3)


def _links(axes: Sequence[Axis], m: Math, lanes: int) -> bool:
    """Whether 3x3 windows of wide pixels share a column. A mean without NaN keeps to the stencil, which counts too."""
    row = row_of(axes)
    if not row or m.tally.is_float or elements_behind(axes, row) < lanes:
        return False
    above, w = axes[row - 1].window, axes[row].window
    square = above.kind == w.kind == Kind.REGULAR and above.most_taps == w.kernel == 3
    return square and w.stride == 2 * w.dilation and above.stride > 1 and w.count > 3


def can_double(axes: Sequence[Axis], m: Math) -> bool:
    """Whether long windows along the row can start from shifts in registers: see include/kernels/doubling.h."""
    w = axes[row := row_of(axes)].window
    long = w.kind in (Kind.REGULAR, Kind.ADJOINT) and w.kernel > STENCIL_TAPS
    return long and w.dilation == elements_behind(axes, row) == 1 and m.lanes.size <= 4


def _row_method(axes: Sequence[Axis], m: Math, lanes: int) -> Method:
    row = row_of(axes)
    w, pixel = axes[row].window, elements_behind(axes, row)
    if _fans_out(w) and pixel == 1:
        return Method.ZIP
    if _links(axes, m, lanes):
        return Method.LINKED
    if pixel >= 2 * lanes:  # so many channels fill vectors by themselves
        return Method.STENCIL
    costs = row_costs(w, pixel, m.lanes.size, lanes)
    if m.gradient and pixel <= lanes and w.dilation == 1 and w.count > w.length and w.most_taps <= REPEAT_TAPS:
        runs = w.length * (1 if w.kind == Kind.ADJOINT and w.kernel % w.stride == 0 else 2)
        listing = (
            100 * runs * math.log2(1 + w.count / runs) / min(256, math.prod(axis.window.length for axis in axes[:row]))
        )
        costs[Method.REPEAT] = runs * (3 + w.most_taps) + w.count / (lanes if pixel == 1 else 1) + listing
    method = min(costs, key=costs.__getitem__)
    return Method.TRIPLE if method == Method.HALVE and w.kernel == 3 and w.before <= 1 else method


def _joined(axes: Sequence[Axis], before: Pass, method: Method, a: int, size: int, lanes: int) -> Method | None:
    """The method that reduces axis `a` within the pass before, if one does and that pays."""
    w, taps, pixel, on_row = axes[a].window, taps_of(axes, before.axes), elements_behind(axes, a), a == row_of(axes)
    if method == Method.LINKED:  # the axis above waited for it, in a pass of its own
        return method
    if method == Method.FAN and before.method in (Method.STENCIL, Method.FAN):
        return method if taps <= FAN_TAPS else None
    if before.method not in (Method.STENCIL, Method.LADDER):
        return None
    padding = max(w.before, w.overhang)
    if before.method == Method.LADDER and on_row and w.kind == Kind.REGULAR:
        if w.kernel == axes[before.axes[0]].window.kernel and padding <= w.kernel // 2 * w.dilation:
            crowded = w.kernel > 3 and w.length * pixel * size % CROWDING == 0
            if method == Method.DENSE and padding * pixel * size <= HEADROOM and not crowded:
                return Method.MASKED
            if method in (Method.STENCIL, Method.LADDER) and w.kernel == 3 and pixel >= lanes:
                return Method.LADDER
    if method in (Method.STENCIL, Method.LADDER):
        fills_vectors, shares = not on_row or pixel >= lanes, method == before.method == Method.LADDER
        fuses = fills_vectors and not shares and pays_to_fuse(axes, before.axes, a, STENCIL_TAPS)
        return Method.STENCIL if fuses else None
    if method == Method.TRIPLE:
        shrinks = all(inputs_per_output(axes[b].window) >= 1 for b in before.axes)
        return method if taps <= TRIPLE_TAPS and shrinks else None
    if w.kind != Kind.REGULAR or w.is_clipped:  # margins need a copy of the row, which may as well be the pass before
        return None
    if method == Method.HALVE:
        return method if w.kernel % 2 == 0 and taps * w.kernel <= 2 * HALVE_TAPS else None
    return method if method == Method.DENSE and taps * w.kernel <= taps + w.kernel + PASS <= STENCIL_TAPS else None


def _separable_passes(axes: Sequence[Axis], m: Math, vector: int) -> list[Pass]:
    row, size, lanes = row_of(axes), m.lanes.size, vector // m.lanes.size
    along = _row_method(axes, m, lanes)
    passes: list[Pass] = []
    for a, axis in enumerate(axes):
        if not axis.is_pooled:
            continue
        w, method = axis.window, along if a == row else Method.STENCIL
        if method == Method.STENCIL and _wants_scan(w, elements_behind(axes, a) / lanes):
            method = Method.SCAN
        elif method == Method.STENCIL and fits_ladder(w):
            method = Method.LADDER
        elif method == Method.STENCIL and _fans_out(w):
            method = Method.FAN
        waits_for_row = along in (Method.TRIPLE, Method.LINKED) and a == row - 1 and w.most_taps <= TRIPLE_TAPS
        if passes and not waits_for_row and (joined := _joined(axes, passes[-1], method, a, size, lanes)) is not None:
            passes[-1] = Pass(joined, (*passes[-1].axes, a))
        else:
            passes.append(Pass(method, (a,)))
    # A pass along the row should meet the least data: last when rows dwindle, first when they multiply. But one that
    # takes a second axis with it keeps up with memory, and leaves the others less to do.
    keeps_up = passes[-1].method in (Method.TRIPLE, Method.LINKED, Method.MASKED) and len(passes[-1].axes) > 1
    multiplies = math.prod(inputs_per_output(axis.window) for axis in axes[:row]) < 1
    return passes[::-1] if keeps_up or multiplies else passes


def _paired_mean(axes: Sequence[Axis], m: Math, data: Type, vector: int) -> Pass | None:
    """The one pass of an integer mean of 2, 4 or 8 taps, if there is one: see include/kernels/mean.h."""
    pooled = tuple(a for a, axis in enumerate(axes) if axis.is_pooled)
    windows = [axes[a].window for a in pooled]
    whole = all((w.kind, w.dilation, w.is_clipped) == (Kind.REGULAR, 1, False) for w in windows)
    if not (m.by_shift and whole and taps_of(axes, pooled) == m.divisor <= 8):
        return None
    method = _row_method(axes, replace(m, lanes=data), vector // data.size)
    return Pass(method, pooled) if method in (Method.STENCIL, Method.DENSE, Method.HALVE) else None


def value_passes(axes: Sequence[Axis], m: Math, data: Type, vector: int) -> list[Pass]:
    if only := _paired_mean(axes, m, data, vector):
        m.by_pairs, m.lanes = True, data
        return [only]
    passes = _separable_passes(axes, m, vector)
    sums = m.family not in (Family.MAX, Family.MIN)
    row = axes[row_of(axes)].window
    # A float32's four bytes take two shuffles to shift in narrower vectors, and then loads are quicker.
    m.doubles = can_double(axes, m) and (m.lanes != Type.F32 or vector == 64)
    m.radix = min(range(3, 8), key=lambda radix: _level_cost(row.kernel, radix, sums, m.doubles))
    if m.tally.is_float and m.divide == Divide.VALID_TAPS and m.min_count == 1 and len(passes) == 1:
        halves = passes[0].method == Method.HALVE and not row.is_clipped
        m.by_own_count = halves or passes[0].method == Method.STENCIL and taps_of(axes, passes[0].axes) <= STENCIL_TAPS
    return passes
