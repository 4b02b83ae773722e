"""The passes in which the order of taps matters: those of indices, medians and modes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .._arithmetic import Math
from .._axes import Axis, elements_behind, row_of
from .._codes import Kind, Method, Type
from .._core import STENCIL_TAPS
from .._windows import Window, ceil_div
from .passes import PASS, Pass, inputs_per_output, pays_to_fuse, taps_of

CONTEST = 2.5  # a tap's share of a vector of results, with its index
NETWORK_TAPS = 512  # up to here a sorting network, n log(n)**2 per vector, beats selecting in each window


def _unfolds(w: Window, pixel: int, lanes: int) -> float:
    """The cost of comparing every tap of an unfolded row; infinite if it can't be unfolded."""
    if w.kind != Kind.REGULAR or w.span > 8 * (w.length + lanes):
        return math.inf
    vectors = ceil_div(w.count * pixel, lanes)
    splitting = 4 + (2 * vectors if w.stride <= 2 else w.count * 0.8)
    return w.kernel * vectors * CONTEST + min(w.kernel, w.stride) * splitting


def located_row_costs(w: Window, pixel: int, lanes: int, weighs_least: bool) -> dict[Method, float]:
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
        elif passes[-1].method != Method.SPREAD and pays_to_fuse(axes, passes[-1].axes, a, 3 * STENCIL_TAPS):
            passes[-1] = Pass(passes[-1].method, (*passes[-1].axes, a))
        else:
            passes.append(Pass(Method.STENCIL, (a,)))
    return passes


def located_passes(axes: Sequence[Axis], lanes: int) -> list[Pass]:
    """Reducing the axes that weigh least first keeps the rule for ties.

    A row with few results may go last instead, when few rows are left. It then compares the indices too.
    """
    row = row_of(axes)
    w, pixel, weighs_least = axes[row].window, elements_behind(axes, row), axes[row].weight == 1
    order = sorted((a for a, axis in enumerate(axes) if axis.is_pooled), key=lambda a: (axes[a].weight, a != row))
    costs = located_row_costs(w, pixel, lanes, weighs_least)
    along = min(costs, key=costs.__getitem__)
    if weighs_least and len(order) > 1 and pixel < lanes:
        above, late = axes[order[1]].window, Method.SPREAD if Method.SPREAD in costs else Method.STENCIL
        whole_rows = CONTEST * ceil_div(w.length * pixel, lanes) * above.most_taps / inputs_per_output(above)
        rows_left = 1 / math.prod(inputs_per_output(axes[a].window) for a in order[1:])
        if whole_rows + 2 * rows_left * costs[late] < costs[along]:
            return [*_located_in_order(axes, order[1:], Method.STENCIL), Pass(late, (row,))]
    return _located_in_order(axes, order, along)


def ranked_passes(axes: Sequence[Axis], m: Math, vector: int) -> list[Pass]:
    """One pass, since a median of medians is no median; or none, for windows that are taken one by one."""
    row = row_of(axes)
    pooled = tuple(a for a, axis in enumerate(axes) if axis.is_pooled)
    w, pixel = axes[row].window, elements_behind(axes, row)
    lanes = vector // m.lanes.size
    unfolds = pixel < lanes and w.count > 1 and _unfolds(w, pixel, lanes) < math.inf
    taps = taps_of(axes, pooled) // w.most_taps * (w.kernel if unfolds else w.most_taps)
    one_window = math.prod(axis.window.inputs_of(1) for axis in axes if axis.is_pooled)
    m.one_by_one = taps > min(NETWORK_TAPS, 32 * pixel * (w.count if unfolds else 1)) or one_window > 64 * NETWORK_TAPS
    if m.one_by_one:
        return []
    if taps > 127 and m.lanes.size == 1:  # a lane also counts taps
        m.lanes = Type.I16
    return [Pass(Method.UNFOLD if unfolds else Method.STENCIL, pooled)]
