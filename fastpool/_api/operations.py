"""The operations that several families share."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._check._windows import ADAPTIVE, ANY_AXES
from .._check.arguments import Shape, Windows
from .._check.arrays import INTEGERS, Array, checked_type, gradient_shape, is_dask, native, spatial_axes
from .._check.missing import checked_missing, with_shortfall
from .._check.outputs import Output
from .._run._operation import Operation
from .._run.masks import pool_block


def pool_any(operation: Operation, input: Any, windows: Windows, threads: int | None, out: Any, **others: Any) -> Any:
    """What a public function returns, for an input that may be masked or lazy. `others` are more inputs, by name."""
    lazy = [name for name, array in {"input": input, **others}.items() if is_dask(array)]
    if not lazy:
        return operation.packed(pool_block(operation, input, windows, threads, out, **others))
    refused = "out=" if out is not None else _positions_in(operation)
    if refused:
        raise TypeError(f"{refused} can't be lazy, so {lazy[0]} must not be a Dask array; compute it first")
    from .._run.lazy import build_graph  # which imports Dask

    return operation.packed(build_graph(input, windows, operation, threads, **others))


def _positions_in(operation: Operation) -> str | None:
    """The argument that asks for positions, if one does."""
    for output in operation.outputs:
        if output.facts.result == _core.FP_GIVES_POSITION:
            return operation.asked_as(output)
    return None


def pooling(outputs: list[Output], arguments: int, axes: range) -> Operation:
    """Of a function of one rank. Sliding windows can be cut along any chunks, so they serve Dask arrays too."""
    return Operation(outputs, arguments, axes, indirect=None if arguments == ADAPTIVE else pool_any)


def any_axes_operation(
    input: Array,
    outputs: list[Output],
    nan_policy: Any,
    nodata: Any,
    min_count: Any,
    fill_value: Any,
    padding_value: Any,
    is_keyed: bool = False,
) -> Operation:
    """Of a function that pools any axes, with borders and missing data."""
    missing = checked_missing(input.dtype, nan_policy, nodata, padding_value)
    outputs = with_shortfall(outputs, min_count, fill_value, nodata)
    return Operation(outputs, ANY_AXES, missing=missing, is_keyed=is_keyed, takes_masks=True, indirect=pool_any)


def to_indices(
    grad_output: Array, indices: Array, input: Array | Shape, arguments: int, rank: int, channels_last: Any
) -> Operation:
    """A gradient that goes where the indices point."""
    axes = spatial_axes(gradient_shape(grad_output, input), "input", rank, channels_last)
    checked_type(indices, "indices", INTEGERS)
    gradient = Output("max_gradient", native(grad_output.dtype))
    return Operation([gradient], arguments, axes, inputs=("gradient", "indices"))
