"""What the backward functions share: their `input` as an array or a shape, and recomputing in blocks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._arrays import (
    FLOATS,
    Array,
    HasLayout,
    Layout,
    Shape,
    as_array,
    checked_shape,
    checked_type,
    memory_order,
    new_layout,
)
from ._calls import Recipe, Runner, call
from ._codes import Family
from ._plan import plan_reduction, pool_block
from ._reduction import Reduction
from ._runtime import runtime
from ._scatter import check_indices, plan_scatter
from ._windows import Window, Windows, ceil_div, pooled_shape

Template: TypeAlias = tuple[Any, Shape | None, np.dtype[Any] | None]
Block: TypeAlias = tuple[slice, ...]


def _is_shape(input: Any) -> bool:
    return isinstance(input, tuple) and not any(isinstance(item, tuple | list | np.ndarray) for item in input)


def template(input: Any) -> Template:
    """The shape, strides and dtype of an `input` whose values aren't needed."""
    if type(input) is not np.ndarray:
        if _is_shape(input):
            return input, None, None
        input = as_array(input, "input")
    return input.shape, input.strides, input.dtype


def with_values(input: Any, unless: str = "") -> Any:
    if _is_shape(input):
        raise TypeError(f"input must be the array itself{unless}, got the shape {input}")
    return input


def full_layout(grad_output: HasLayout, input: Template | Layout) -> Layout:
    """The layout of the input's gradient."""
    checked_type(grad_output, "grad_output", FLOATS)
    shape, strides, dtype = input
    shape = checked_shape(shape, "input")
    if len(shape) != len(grad_output.shape):
        raise ValueError(f"grad_output must have as many axes as input of shape {shape}, got {grad_output.shape}")
    if strides is None or dtype is None:
        return new_layout(shape, grad_output.dtype, grad_output)
    checked_type(Layout(shape, strides, dtype), "input", FLOATS)
    return new_layout(shape, grad_output.dtype, Layout(shape, strides, dtype))


def check_gradient(grad_output: HasLayout, full: Layout, windows: Windows) -> None:
    if grad_output.shape != (expected := pooled_shape(full.shape, windows)):
        raise ValueError(f"grad_output must have the shape of the forward result, {expected}, got {grad_output.shape}")


def _write_zeros(_inputs: Any, outputs: tuple[Array, ...], _threads: Any) -> None:
    outputs[0][...] = 0


def gradient_recipe(grad_output: HasLayout, full: Layout, bind: Callable[[tuple[HasLayout, ...]], Runner]) -> Recipe:
    return Recipe((full,), (lambda _: _write_zeros) if 0 in grad_output.shape else bind)


def adjoint(inputs: Sequence[HasLayout], full: Layout, windows: Windows, r: Reduction) -> Recipe:
    """A gradient in which each element gathers from the windows that hold it. The first input is grad_output."""
    check_gradient(inputs[0], full, windows)
    r = r._replace(gradient=True)
    return gradient_recipe(inputs[0], full, lambda outputs: plan_reduction(inputs, outputs, windows, r))


def routed(
    grad_output: HasLayout, indices: HasLayout, full: Layout, axes: Sequence[int], windows: Windows | None
) -> Recipe:
    """A gradient that goes where the indices point."""
    if windows is not None:
        check_gradient(grad_output, full, windows)
    check_indices(indices, grad_output.shape, "grad_output")
    inputs = grad_output, indices
    return gradient_recipe(
        grad_output, full, lambda outputs: plan_scatter(Family.SCATTER_ADD, inputs, outputs[0], axes, windows)
    )


def _blocks(full: Layout, windows: Windows) -> Iterator[Block]:
    """Groups of whole planes, so small that what is recomputed for one group is little beside a large input."""
    extents = list(full.shape)
    outputs = math.prod(window.count for window in windows.values())
    for a in memory_order(full.shape, full.strides):
        if a not in windows:
            planes = math.prod(extent for b, extent in enumerate(extents) if b not in windows)
            size = planes * max(8 * outputs, full.dtype.itemsize * math.prod(w.length for w in windows.values()))
            extents[a] = ceil_div(extents[a], ceil_div(size, 4 * runtime.budget.most))
    steps = [[slice(i, i + extent) for i in range(0, n, extent)] for n, extent in zip(full.shape, extents, strict=True)]
    return itertools.product(*([slice(None)] if a in windows else step for a, step in enumerate(steps)))


def blockwise(
    grad_output: HasLayout, full: Layout, windows: Windows, one_block: Callable[[Array, Array, Array, int | None], None]
) -> Recipe:
    """A gradient that needs the forward result again. `one_block` takes grad_output, input, out and threads."""
    check_gradient(grad_output, full, windows)

    def run(inputs: tuple[Array, ...], outputs: tuple[Array, ...], threads: int | None) -> None:
        for block in _blocks(full, windows):
            one_block(inputs[0][block], inputs[1][block], np.asarray(outputs[0])[block], threads)

    return gradient_recipe(grad_output, full, lambda _: run)


def _describe_routed(
    grad_output: Layout, indices: Layout, shape: Shape, items: tuple[tuple[int, Window], ...]
) -> Recipe:
    return routed(
        grad_output, indices, new_layout(shape, grad_output.dtype, grad_output), sorted(dict(items)), dict(items)
    )


def route_to_maxima(windows: Windows, grad_output: Array, input: Array, out: Array, threads: int | None) -> None:
    narrow = math.prod(window.length for window in windows.values()) < 2**31
    locate = Reduction(Family.MAX, input.dtype.newbyteorder("="), np.dtype(np.int32 if narrow else np.int64))
    indices = pool_block(input, windows, locate, threads)[1]
    call(_describe_routed, (grad_output, indices), (out.shape, tuple(windows.items())), out, threads)
