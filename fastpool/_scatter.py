"""Plans that follow indices: see include/engine/scatter.h."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ._arithmetic import stored_type
from ._arrays import INTEGERS, Array, HasLayout, Shape, checked_type, memory_order
from ._axes import arrange, is_contiguous
from ._calls import Runner
from ._codes import Family, Kind, Slot, Status
from ._plan import make_plan, operand_slots, raise_for
from ._runtime import VECTOR_BYTES, runtime
from ._strategy.scatters import ELEMENT_WORK, SPARSE, band_window, cut_tiles, pays_to_route, scatter_math
from ._windows import Window, Windows


def check_indices(indices: HasLayout, shape: Shape, of: str) -> None:
    checked_type(indices, "indices", INTEGERS)
    if indices.shape != shape:
        raise ValueError(f"indices must have the shape of {of}, {shape}, got {indices.shape}")


def plan_scatter(
    family: Family,
    inputs: Sequence[HasLayout],
    output: HasLayout,
    pooled: Sequence[int],
    windows: Windows | None = None,
    banded: bool = True,
) -> Runner:
    """`inputs` are values and indices. `windows`, if known, say where the indices are likely to point."""
    values, indices = inputs
    large = values if family == Family.GATHER_LAST else output
    plane, pooled_shape = (tuple(x.shape[a] for a in pooled) for x in (large, indices))

    def recover(status: int, index: int, arrays: tuple[Array, ...], outputs: tuple[Array, ...], threads: Any) -> None:
        if status == Status.STRAY_INDEX:
            plan_scatter(family, inputs, output, pooled, windows, banded=False)(arrays, outputs, threads)
        elif status == Status.BAD_INDEX:
            index = index % 2**64 if indices.dtype.kind == "u" else index
            raise IndexError(f"indices holds {index}, which is outside a plane of shape {plane}")
        else:
            raise_for(status, index, arrays, outputs, threads)

    order = memory_order(large.shape, large.strides)
    last_pooled = max(order.index(a) for a in pooled)
    order = [a for a in order[:last_pooled] if a not in pooled] + list(pooled) + order[last_pooled + 1 :]
    operands = operand_slots(inputs, [output])
    whole = {a: Window(large.shape[a], 1, 1, 1, 0, 0, indices.shape[a], Kind.ADAPTIVE) for a in pooled}
    axes = arrange(large.shape, order, whole, operands, weighted=True)
    if axes[0].window.length == axes[0].window.count == 1:  # planes of one element
        axes.append(axes.pop(0))
    first = next(a for a, axis in enumerate(axes) if axis.is_pooled)
    bands = None
    if family != Family.GATHER_LAST:
        for axis in axes:
            axis.window = axis.window.adjoint()
        rows = next((a for a in pooled if max(large.shape[a], indices.shape[a]) > 1), pooled[0])
        bands = band_window(windows[rows] if windows and banded else None, large.shape[rows], indices.shape[rows])

    data = stored_type(values.dtype)
    m = scatter_math(family, data, [windows[a] for a in pooled] if windows else [], plane, pooled_shape)
    lanes, bands = m.lanes, None if m.one_by_one else bands
    in_place = all(
        x.dtype.isnative
        and is_contiguous(axes[first:], slot, x.dtype.itemsize, x.shape == values.shape and slot != Slot.RESULT)
        for slot, x in operands.items()
    )
    copies = (
        family == Family.GATHER_LAST
        or not in_place
        or lanes != data
        or m.one_by_one
        or indices.dtype.str[1:] not in ("i4", "i8")
    )
    isa = runtime.isa(widest=lanes != data and not m.seldom_meet)  # to convert every cell
    may_route = banded and not m.seldom_meet
    if windows and may_route and pays_to_route(axes, [windows[a] for a in pooled], lanes.size, VECTOR_BYTES[isa]):
        m.routes = True
        forward = (windows[a] for a in pooled if max(large.shape[a], indices.shape[a]) > 1)
        for axis, window in zip((axis for axis in axes if axis.is_pooled), forward, strict=True):
            axis.forward = window
    work = math.prod(large.shape) * data.size + math.prod(indices.shape) * ELEMENT_WORK
    sparse = math.prod(plane) >= SPARSE * math.prod(pooled_shape) and not m.routes
    cut_tiles(axes, bands, max(lanes.size, 4), copies, work, sparse, runtime.budget)
    return make_plan(isa, m, axes, operands, work, staged=not in_place, recover=recover)
