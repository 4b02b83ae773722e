"""The one place that picks a strategy: a plan's passes, the size of its tiles, and how many threads pay.

Costs are in cycles of a core that loads two vectors a cycle. They and the thresholds were measured with
``python -m bench.sweep`` on Zen 4. None of them may depend on the thread count, because the order of a float sum
follows from them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ._arithmetic import Math
from ._axes import Axis, row_of
from ._codes import Family, Kind, Method, Type
from ._windows import Window, ceil_div

STENCIL_TAPS, HALVE_TAPS = 9, 4  # the most that one kernel call takes: see include/kernels.h
LOAD = 0.6  # a tap's share of a vector of results
PASS = 3  # storing a pass's vector and setting up its loops, in taps
SCAN_OVERLAP = 6  # windows per element from which a scan's three loads and two stores beat loading every tap
NETWORK_TAPS = 512  # up to here a sorting network, n log(n)**2 per vector, beats selecting in each window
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
    if w.kind == Kind.ADJOINT and math.prod(x.window.length for x in axes[axis + 1 :]) < 256:
        return False  # its phases would write short runs far apart
    return taps * w.most_taps <= min(limit, (taps + PASS) * _inputs_per_output(w) + w.most_taps)


def _wants_scan(w: Window, run_vectors: float) -> bool:
    if w.kind != Kind.REGULAR:
        return False
    overlap = w.most_taps / (w.stride // math.gcd(w.stride, w.dilation))
    # A stencil makes a call for every eight taps, which a short run can't pay for.
    return min(overlap, w.count) >= SCAN_OVERLAP or w.most_taps > 4 * STENCIL_TAPS and run_vectors < 8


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


def _value_passes(axes: Sequence[Axis], size: int, vector: int) -> list[Pass]:
    row, lanes = row_of(axes), vector // size
    pixel = math.prod(axis.window.length for axis in axes[row + 1 :])
    along = Method.STENCIL
    if pixel < 2 * lanes:  # more channels fill vectors by themselves
        costs = _row_costs(axes[row].window, pixel, size, lanes)
        along = min(costs, key=costs.__getitem__)
    passes: list[Pass] = []
    for a, axis in enumerate(axes):
        if not axis.is_pooled:
            continue
        w, method = axis.window, along if a == row else Method.STENCIL
        if method == Method.STENCIL and _wants_scan(w, math.prod(x.window.length for x in axes[a + 1 :]) / lanes):
            method = Method.SCAN
        group = passes[-1].axes if passes and passes[-1].method == Method.STENCIL else ()
        if method == Method.STENCIL:
            fuses = _pays_to_fuse(axes, group, a, STENCIL_TAPS) and (a < row or pixel >= lanes)
        elif method in (Method.DENSE, Method.HALVE) and w.kind == Kind.REGULAR and not w.is_clipped:
            # Margins would need a copy of the row, which may as well be the pass before.
            pairs = method == Method.HALVE and w.kernel % 2 == 0 and _taps(axes, group) * w.kernel <= 2 * HALVE_TAPS
            fuses = (
                pairs
                or method == Method.DENSE
                and _taps(axes, group) * w.kernel <= _taps(axes, group) + w.kernel + PASS <= STENCIL_TAPS
            )
        else:
            fuses = False
        if group and fuses:
            passes[-1] = Pass(method, (*group, a))
        else:
            passes.append(Pass(method, (a,)))
    # The costly pass along the row should meet the least data: last when rows dwindle, first when they multiply.
    return passes[::-1] if math.prod(_inputs_per_output(axis.window) for axis in axes[:row]) < 1 else passes


def _unfolds(w: Window, pixel: int, lanes: int) -> float:
    """The cost of comparing every tap of an unfolded row; infinite if it can't be unfolded."""
    if w.kind != Kind.REGULAR or w.span > 8 * (w.length + lanes):
        return math.inf
    vectors = ceil_div(w.count * pixel, lanes)
    return w.kernel * vectors * 2.5 + min(w.kernel, w.stride) * (2 + (vectors if w.stride <= 2 else w.count * 0.8))


def _located_passes(axes: Sequence[Axis], lanes: int) -> list[Pass]:
    """Reducing the axes that weigh least first keeps the rule for ties."""
    row = row_of(axes)
    w, pixel = axes[row].window, math.prod(axis.window.length for axis in axes[row + 1 :])
    costs = {Method.STENCIL: w.count * ceil_div(pixel, lanes) * (2.5 * w.most_taps + 3)}
    if pixel < lanes:
        costs[Method.UNFOLD] = _unfolds(w, pixel, lanes)
    if pixel == 1 and w.dilation == 1 and axes[row].weight == 1:
        costs[Method.SPREAD] = w.count * (8 + 3 * ceil_div(w.most_taps, lanes))
    along = min(costs, key=costs.__getitem__)
    passes: list[Pass] = []
    for a in sorted((a for a, axis in enumerate(axes) if axis.is_pooled), key=lambda a: (axes[a].weight, a != row)):
        if not passes:
            passes.append(Pass(along, (a,)))
        elif along == Method.UNFOLD and len(passes) == 1 and row not in passes[0].axes:
            passes[0] = Pass(along, (*passes[0].axes, a))  # only a first pass can unfold
        elif passes[-1].method != Method.SPREAD and _pays_to_fuse(axes, passes[-1].axes, a, 3 * STENCIL_TAPS):
            passes[-1] = Pass(passes[-1].method, (*passes[-1].axes, a))
        else:
            passes.append(Pass(Method.STENCIL, (a,)))
    return passes


def _ranked_passes(axes: Sequence[Axis], m: Math, vector: int) -> list[Pass]:
    """One pass, since a median of medians is no median; or none, for windows that are taken one by one."""
    row = row_of(axes)
    pooled = tuple(a for a, axis in enumerate(axes) if axis.is_pooled)
    w, pixel = axes[row].window, math.prod(axis.window.length for axis in axes[row + 1 :])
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


def choose_passes(axes: Sequence[Axis], m: Math, vector: int) -> list[Pass]:
    if m.family in (Family.MEDIAN, Family.MODE):
        return _ranked_passes(axes, m, vector)
    if m.indices:
        return _located_passes(axes, vector // m.lanes.size)
    return _value_passes(axes, m.lanes.size, vector)
