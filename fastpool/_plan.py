"""Turns a checked reduction over windows into a plan that the engine runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from . import _core
from ._arithmetic import Math, choose_math, stored_type
from ._arrays import Array, HasLayout, Layout, bytes_without_gaps, memory_order, new_layout
from ._axes import Axis, arrange, is_contiguous, merge_whole_planes, row_of
from ._calls import Recipe, call
from ._codes import Family, Kind, Method, Slot, Status, Type, type_of
from ._reduction import Reduction
from ._runtime import VECTOR_BYTES, Run, runtime
from ._strategy.choice import choose_strategy
from ._strategy.passes import Pass
from ._strategy.tiling import Tiling
from ._threads import thread_count
from ._windows import Window, Windows, ceil_div, pooled_shape

_TRACED_WAYS = "indices", "routes", "seldom_meet", "by_own_count", "by_pairs", "doubles"


def operand_slots(inputs: Sequence[HasLayout], outputs: Sequence[HasLayout]) -> dict[Slot, HasLayout]:
    return dict(zip(Slot, inputs, strict=False)) | dict(zip((Slot.RESULT, Slot.INDICES), outputs, strict=False))


def raise_for(status: int, _index: int, _inputs: Any, outputs: tuple[Array, ...], _threads: Any) -> None:
    if status == Status.NO_MEMORY:
        raise MemoryError("fastpool could not allocate its scratch memory")
    raise OverflowError(f"a result doesn't fit {outputs[0].dtype}; ask for a float result with dtype=")


def make_plan(
    isa: str,
    m: Math,
    axes: Sequence[Axis],
    operands: dict[Slot, HasLayout],
    work: int,
    passes: Sequence[Pass] = (),
    staged: bool = False,
    parts: tuple[int, int, int] = (1, 0, 0),
    trim: tuple[int, int, int] = (0, 0, 0),
    transposed: bool = False,
    recover: Callable[..., None] = raise_for,
) -> _core.Plan:
    observer = runtime.observer
    ways = [name for name in _TRACED_WAYS if getattr(m, name)] + ["transposed"] * transposed
    kernel = " ".join([m.family.name, *ways, *dict.fromkeys(p.method.name for p in passes)]).lower()
    # Any byte but 0 is true, which only a plain maximum or minimum can ignore.
    as_bytes = m.family in (Family.MAX, Family.MIN, Family.SCATTER_PUT) and not m.indices and not m.has_nodata
    fields = {
        slot: {
            "type": stored_type(x.dtype) if slot >= Slot.RESULT or as_bytes else type_of(x.dtype),
            "swapped": not x.dtype.isnative,
            "staged": staged and slot == Slot.FIRST,
            "bytes": bytes_without_gaps(x),
        }
        for slot, x in operands.items()
    }
    return _core.Plan(
        isa=list(VECTOR_BYTES).index(isa),
        math=vars(m),
        operands=fields,
        axes=[axis.fields() for axis in axes],
        passes=[(p.method, sum(1 << a for a in p.axes)) for p in passes],
        row=row_of(axes),
        tiles=math.prod(ceil_div(axis.window.count, axis.tile) for axis in axes),
        parts=parts[0],
        part_axis=parts[1],
        part_bytes=parts[2],
        trim=trim,
        useful_threads=work // runtime.budget.thread,
        thread_count=thread_count,
        recover=recover,
        observe=None if observer is None else lambda threads: observer(Run(kernel, isa, staged, threads)),
    )


def _is_staged(axes: Sequence[Axis], source: HasLayout, passes: Sequence[Pass]) -> bool:
    """Whether vectors would find gaps in the innermost axes that they run along."""
    row = row_of(axes)
    first = row if any(p.method.runs_along_row for p in passes) else len(axes) - 1
    return not source.dtype.isnative or not is_contiguous(axes[first:], Slot.FIRST, source.dtype.itemsize)


def plan_reduction(
    inputs: Sequence[HasLayout],
    outputs: Sequence[HasLayout],
    windows: Windows,
    r: Reduction,
    samples: Sequence[int] = (),
) -> _core.Plan:
    """`samples` has the byte offset of each fractional axis's sample within the second input, in ascending order."""
    full = outputs[0] if r.gradient else inputs[0]
    order = memory_order(full.shape, full.strides)
    if samples:  # each plane has windows of its own
        order.sort(key=windows.__contains__)
    operands = operand_slots(inputs, outputs)
    m = choose_math(r, [x.dtype for x in inputs], list(windows.values()))
    axes = arrange(full.shape, order, windows, operands, m.indices)
    if samples:
        offsets = [samples[sorted(windows).index(a)] for a in order if a in windows and windows[a].length > 1]
        for axis, offset in zip((axis for axis in axes if axis.window.kind == Kind.FRACTIONAL), offsets, strict=True):
            axis.sample = offset
    merge_whole_planes(axes, r.gradient)
    if r.gradient:
        for axis in axes:
            axis.forward, axis.window = axis.window, axis.window.adjoint()
    source = inputs[0]
    chosen = choose_strategy(axes, m, stored_type(source.dtype), lambda widest: VECTOR_BYTES[runtime.isa(widest)])
    m, passes = chosen.m, chosen.passes
    staged = _is_staged(chosen.axes, source, passes)
    tiling = Tiling(chosen, source.dtype.itemsize, staged or _prepares(m, source, passes), runtime.budget)
    parts = tiling.parts()
    trim = tiling.trim() if parts[0] == 1 and bytes_without_gaps(source) else (0, 0, 0)
    isa = runtime.isa(chosen.widest)
    return make_plan(isa, m, chosen.axes, operands, tiling.work(), passes, staged, parts, trim, chosen.transposed)


def _prepares(m: Math, source: HasLayout, passes: Sequence[Pass]) -> bool:
    """Whether inputs are converted, masked or raised to a power before the first pass."""
    data = type_of(source.dtype)
    counts_apart = m.min_count and not m.by_own_count
    if m.family > Family.SUM or counts_apart or m.limb_bits or m.divides_first or data == Type.BOOL:
        return True
    widens_on_loading = m.family == Family.SUM or m.family == Family.MAX and m.lanes.size == 4
    widens_in_stencil = widens_on_loading and passes[0].method not in (Method.SCAN, Method.SPREAD)
    return passes[0].method == Method.UNFOLD or data != m.lanes and not widens_in_stencil


def pooling(input: HasLayout, windows: Windows, r: Reduction, lazy: bool = False) -> Recipe:
    """The recipe of a forward function."""
    shape = pooled_shape(input.shape, windows)
    results = tuple(new_layout(shape, dtype, input) for dtype in (r.dtype, r.index_dtype) if dtype is not None)
    return Recipe(results, lambda outputs: plan_reduction([input], outputs, windows, r), (windows, r) if lazy else None)


def _describe_given(input: Layout, windows: tuple[tuple[int, Window], ...], r: Reduction) -> Recipe:
    return pooling(input, dict(windows), r)


def pool_block(block: Array, windows: Windows, r: Reduction, threads: int | None) -> Any:
    """Pool with windows and a reduction that are already checked."""
    return call(_describe_given, (block,), (tuple(windows.items()), r), None, threads)
