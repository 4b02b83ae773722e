"""What the backward functions share: their `input` as an array or a shape, and their two kinds of plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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
    new_layout,
)
from ._calls import Recipe, Runner
from ._codes import Family
from ._plan import plan_reduction
from ._reduction import Reduction
from ._scatter import check_indices, plan_scatter
from ._windows import Windows, pooled_shape

Template: TypeAlias = tuple[Any, Shape | None, np.dtype[Any] | None]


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
