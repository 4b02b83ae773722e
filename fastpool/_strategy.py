"""The one place that picks a strategy: a plan's passes, the size of its tiles, and how many threads pay.

Costs are in cycles of a core that loads two vectors a cycle. They and the thresholds were measured with
``python -m bench.sweep`` on Zen 3, Zen 4 and Ice Lake. None of them may depend on the thread count, because the
order of a float sum follows from them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ._arithmetic import Math
from ._axes import WIDE_PIXEL, Axis, elements_behind, row_of
from ._codes import Divide, Family, Kind, Method, Type
from ._core import CROWDING, FAN_TAPS, HALVE_TAPS, HEADROOM, LADDER_RESULTS, STENCIL_TAPS, TRIPLE_TAPS
from ._windows import Window, ceil_div

LOAD = 0.6  # a tap's share of a vector of results
CONTEST = 2.5  # a tap's, with its index
PASS = 3  # storing a pass's vector and setting up its loops, in taps
SCAN_OVERLAP = 6  # windows per element from which a scan's three loads and two stores beat loading every tap
NETWORK_TAPS = 512  # up to here a sorting network, n log(n)**2 per vector, beats selecting in each window
REPEAT_TAPS = 64  # a longer chain of float32 additions could pass the error bound
SHUFFLE_BYTES = 16


class Pass(NamedTuple):
    method: Method
    axes: tuple[int, ...]


def _taps(axes: Sequence[Axis], members: Sequence[int]) -> int:
    return math.prod(axes[a].window.most_taps for a in members)


def _inputs_per_output(w: Window) -> float:
    return w.length / w.count


def _pays_to_fuse(axes: Sequence[Axis], group: Sequence[int], axis: int, limit: int) -> bool:
    """Whether loading every tap of both beats reducing `group` first, at each input of `axis`."""
    taps, w = _taps(axes, group), axes[axis].window
    if w.kind == Kind.ADJOINT and elements_behind(axes, axis) < WIDE_PIXEL:
        return False  # its phases would write short runs far apart
    return taps * w.most_taps <= min(limit, (taps + PASS) * _inputs_per_output(w) + w.most_taps)


def _wants_scan(w: Window, run_vectors: float) -> bool:
    if w.kind != Kind.REGULAR:
        return False
    overlap = w.most_taps / (w.stride // math.gcd(w.stride, w.dilation))
    # A stencil makes a call for every eight taps, which a short run can't pay for.
    return min(overlap, w.count) >= SCAN_OVERLAP or w.most_taps > 4 * STENCIL_TAPS and run_vectors < 8


def _level_cost(taps: int, radix: int, sums: bool) -> int:
    """In taps, of a long row's windows: see visit_long_row in include/engine/passes.c."""
    unit, cost = 1, 0
    while taps > (radix + 2) * unit:
        cost += radix + PASS + sums * (taps // unit % radix)
        unit *= radix
    return cost + (taps // unit if sums else ceil_div(taps, unit))


def _row_costs(w: Window, pixel: int, size: int, lanes: int) -> dict[Method, float]:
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
        kept_at_once = 1 + max(0, SHUFFLE_BYTES - pixel * size) // (w.stride * pixel * size)
        picking = 0 if w.stride == 1 else 3 + w.count * ceil_div(pixel, lanes) * 1.2 / kept_at_once
        costs[Method.DENSE] = dense + picking + w.is_clipped * (1 + w.length * pixel / lanes / 2)
        if (w.stride, w.dilation, pixel) == (2, 1, 1) and 2 <= w.kernel <= 2 * HALVE_TAPS:
            costs[Method.HALVE] = 0
        costs[Method.STENCIL] += 2 * min(w.count, w.is_clipped * w.span / w.stride)
    if w.kind == Kind.ADJOINT and w.stride * pixel * size <= SHUFFLE_BYTES and w.span <= 8 * (w.count + lanes):
        costs[Method.DENSE] = ceil_div(w.count * pixel, lanes) * (loads * LOAD + 1) + w.count * pixel * size / 12
    return costs


def _fits_ladder(w: Window) -> bool:
    shaped = (w.kind, w.stride, w.dilation) == (Kind.REGULAR, 1, 1) and w.kernel in (3, 5)
    return shaped and max(w.before, w.overhang) <= w.kernel // 2 and w.count >= LADDER_RESULTS


def _fans_out(w: Window) -> bool:
    return (w.kind, w.stride, w.dilation) == (Kind.ADJOINT, 2, 1) and w.kernel in (2, 3)


def _row_method(axes: Sequence[Axis], m: Math, lanes: int) -> Method:
    row = row_of(axes)
    w, pixel = axes[row].window, elements_behind(axes, row)
    if _fans_out(w) and pixel == 1:
        return Method.ZIP
    if pixel >= 2 * lanes:  # so many channels fill vectors by themselves
        return Method.STENCIL
    costs = _row_costs(w, pixel, m.lanes.size, lanes)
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
    w, taps, pixel, on_row = axes[a].window, _taps(axes, before.axes), elements_behind(axes, a), a == row_of(axes)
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
        fuses = fills_vectors and not shares and _pays_to_fuse(axes, before.axes, a, STENCIL_TAPS)
        return Method.STENCIL if fuses else None
    if method == Method.TRIPLE:
        shrinks = all(_inputs_per_output(axes[b].window) >= 1 for b in before.axes)
        return method if taps <= TRIPLE_TAPS and shrinks else None
    if w.kind != Kind.REGULAR or w.is_clipped:  # margins need a copy of the row, which may as well be the pass before
        return None
    if method == Method.HALVE:
        return method if w.kernel % 2 == 0 and taps * w.kernel <= 2 * HALVE_TAPS else None
    return method if method == Method.DENSE and taps * w.kernel <= taps + w.kernel + PASS <= STENCIL_TAPS else None


def _value_passes(axes: Sequence[Axis], m: Math, vector: int) -> list[Pass]:
    row, size, lanes = row_of(axes), m.lanes.size, vector // m.lanes.size
    along = _row_method(axes, m, lanes)
    passes: list[Pass] = []
    for a, axis in enumerate(axes):
        if not axis.is_pooled:
            continue
        w, method = axis.window, along if a == row else Method.STENCIL
        if method == Method.STENCIL and _wants_scan(w, elements_behind(axes, a) / lanes):
            method = Method.SCAN
        elif method == Method.STENCIL and _fits_ladder(w):
            method = Method.LADDER
        elif method == Method.STENCIL and _fans_out(w):
            method = Method.FAN
        waits_for_row = along == Method.TRIPLE and a == row - 1 and w.most_taps <= TRIPLE_TAPS
        if passes and not waits_for_row and (joined := _joined(axes, passes[-1], method, a, size, lanes)) is not None:
            passes[-1] = Pass(joined, (*passes[-1].axes, a))
        else:
            passes.append(Pass(method, (a,)))
    # A pass along the row should meet the least data: last when rows dwindle, first when they multiply. But one that
    # takes a second axis with it keeps up with memory, and leaves the others less to do.
    keeps_up = passes[-1].method in (Method.TRIPLE, Method.MASKED) and len(passes[-1].axes) > 1
    multiplies = math.prod(_inputs_per_output(axis.window) for axis in axes[:row]) < 1
    return passes[::-1] if keeps_up or multiplies else passes


def _unfolds(w: Window, pixel: int, lanes: int) -> float:
    """The cost of comparing every tap of an unfolded row; infinite if it can't be unfolded."""
    if w.kind != Kind.REGULAR or w.span > 8 * (w.length + lanes):
        return math.inf
    vectors = ceil_div(w.count * pixel, lanes)
    splitting = 4 + (2 * vectors if w.stride <= 2 else w.count * 0.8)
    return w.kernel * vectors * CONTEST + min(w.kernel, w.stride) * splitting


def _located_row_costs(w: Window, pixel: int, lanes: int, weighs_least: bool) -> dict[Method, float]:
    """The cost of one row in a first pass."""
    costs = {Method.STENCIL: w.count * ceil_div(pixel, lanes) * (CONTEST * w.most_taps + PASS)}
    if pixel < lanes and (unfolding := _unfolds(w, pixel, lanes)) < math.inf:
        costs[Method.UNFOLD] = unfolding
        if weighs_least and (w.stride == 1 or (w.stride, pixel) == (2, 1)):
            vectors = ceil_div(w.count * pixel, lanes)
            padded = sum(ceil_div(max(0, side) * pixel, w.stride * lanes) for side in (w.before, w.overhang))
            costs[Method.IN_PLACE] = w.kernel * (vectors * (2 + 0.4 * w.stride) + 3 * min(padded, vectors))
    if pixel == 1 and w.dilation == 1 and weighs_least:
        costs[Method.SPREAD] = w.count * (8 + 3 * ceil_div(w.most_taps, lanes))
    return costs


def _located_in_order(axes: Sequence[Axis], order: Sequence[int], along: Method) -> list[Pass]:
    passes, row = [Pass(along, (order[0],))], row_of(axes)
    for a in order[1:]:
        if along in (Method.IN_PLACE, Method.UNFOLD) and len(passes) == 1 and row not in passes[0].axes:
            passes[0] = Pass(along, (*passes[0].axes, a))  # only a first pass can run along the row
        elif passes[-1].method != Method.SPREAD and _pays_to_fuse(axes, passes[-1].axes, a, 3 * STENCIL_TAPS):
            passes[-1] = Pass(passes[-1].method, (*passes[-1].axes, a))
        else:
            passes.append(Pass(Method.STENCIL, (a,)))
    return passes


def _located_passes(axes: Sequence[Axis], lanes: int) -> list[Pass]:
    """Reducing the axes that weigh least first keeps the rule for ties.

    A row with few results may go last instead, when few rows are left. It then compares the indices too.
    """
    row = row_of(axes)
    w, pixel, weighs_least = axes[row].window, elements_behind(axes, row), axes[row].weight == 1
    order = sorted((a for a, axis in enumerate(axes) if axis.is_pooled), key=lambda a: (axes[a].weight, a != row))
    costs = _located_row_costs(w, pixel, lanes, weighs_least)
    along = min(costs, key=costs.__getitem__)
    if weighs_least and len(order) > 1 and pixel < lanes:
        above, late = axes[order[1]].window, Method.SPREAD if Method.SPREAD in costs else Method.STENCIL
        whole_rows = CONTEST * ceil_div(w.length * pixel, lanes) * above.most_taps / _inputs_per_output(above)
        rows_left = 1 / math.prod(_inputs_per_output(axes[a].window) for a in order[1:])
        if whole_rows + 2 * rows_left * costs[late] < costs[along]:
            return [*_located_in_order(axes, order[1:], Method.STENCIL), Pass(late, (row,))]
    return _located_in_order(axes, order, along)


def _ranked_passes(axes: Sequence[Axis], m: Math, vector: int) -> list[Pass]:
    """One pass, since a median of medians is no median; or none, for windows that are taken one by one."""
    row = row_of(axes)
    pooled = tuple(a for a, axis in enumerate(axes) if axis.is_pooled)
    w, pixel = axes[row].window, elements_behind(axes, row)
    lanes = vector // m.lanes.size
    unfolds = pixel < lanes and w.count > 1 and _unfolds(w, pixel, lanes) < math.inf
    taps = _taps(axes, pooled) // w.most_taps * (w.kernel if unfolds else w.most_taps)
    one_window = math.prod(axis.window.inputs_of(1) for axis in axes if axis.is_pooled)
    m.one_by_one = taps > min(NETWORK_TAPS, 32 * pixel * (w.count if unfolds else 1)) or one_window > 64 * NETWORK_TAPS
    if m.one_by_one:
        return []
    if taps > 127 and m.lanes.size == 1:  # a lane also counts taps
        m.lanes = Type.I16
    return [Pass(Method.UNFOLD if unfolds else Method.STENCIL, pooled)]


def wants_wide_vectors(axes: Sequence[Axis], m: Math, data: Type) -> bool:
    """Whether vectors of 64 bytes pay, by about a quarter: in runs that fill them, with work enough beside the loads.

    Float sums, and most extremes along a row, wait for their loads, which at that size nearly all straddle two lines.
    """
    row = row_of(axes)
    w, pixel = axes[row].window, elements_behind(axes, row) * m.lanes.size
    if (pixel if pixel >= 32 else pixel * w.count) < 64:
        return False
    if m.indices or m.family > Family.SUM or data != m.lanes or data in (Type.F16, Type.BF16):
        return True
    wide = pixel % 64 == 0 or pixel >= 256
    if m.family == Family.SUM:
        return wide and _fits_ladder(w)
    return wide or data.is_float and _fits_ladder(w)


def _paired_mean(axes: Sequence[Axis], m: Math, data: Type, vector: int) -> Pass | None:
    """The one pass of an integer mean of 2, 4 or 8 taps, if there is one: see include/kernels/mean.h."""
    pooled = tuple(a for a, axis in enumerate(axes) if axis.is_pooled)
    windows = [axes[a].window for a in pooled]
    whole = all((w.kind, w.dilation, w.is_clipped) == (Kind.REGULAR, 1, False) for w in windows)
    if not (m.by_shift and whole and _taps(axes, pooled) == m.divisor <= 8):
        return None
    method = _row_method(axes, replace(m, lanes=data), vector // data.size)
    return Pass(method, pooled) if method in (Method.STENCIL, Method.DENSE, Method.HALVE) else None


def choose_passes(axes: Sequence[Axis], m: Math, data: Type, vector: int) -> list[Pass]:
    if m.family in (Family.MEDIAN, Family.MODE):
        return _ranked_passes(axes, m, vector)
    if m.indices:
        return _located_passes(axes, vector // m.lanes.size)
    if only := _paired_mean(axes, m, data, vector):
        m.by_pairs, m.lanes = True, data
        return [only]
    passes = _value_passes(axes, m, vector)
    sums = m.family not in (Family.MAX, Family.MIN)
    m.radix = min(range(3, 8), key=lambda radix: _level_cost(axes[row_of(axes)].window.kernel, radix, sums))
    if m.tally.is_float and m.divide == Divide.VALID_TAPS and m.min_count == 1 and len(passes) == 1:
        halves = passes[0].method == Method.HALVE and not axes[row_of(axes)].window.is_clipped
        m.by_own_count = halves or passes[0].method == Method.STENCIL and _taps(axes, passes[0].axes) <= STENCIL_TAPS
    return passes
