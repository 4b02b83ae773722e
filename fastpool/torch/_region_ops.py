"""The operators of groups and boxes, and their derivatives. Exported programs refer to these names and schemas.

PyTorch has no operators of its own for them, so nothing else can take a call that fastpool can't.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.types import Number

import fastpool

from . import _layouts
from ._layouts import Layout, is_channels_last
from ._operator import Operator
from ._tensors import threads, view


def refuse(name: str, *_: Any) -> NoReturn:
    raise NotImplementedError(
        f"fastpool's {name} needs dense CPU tensors, outside torch.func's transforms, forward-mode differentiation, "
        "torch.jit.trace and ONNX export; roi_pool has no second derivative"
    )


def _operator(layout: Any, dtype: Any = None) -> Any:
    return lambda kernel: Operator(kernel, layout, partial(refuse, kernel.__name__), dtype)


def _by_group(input: Tensor, groups: Tensor, by_ids: bool, count: int, axis: int, *_: Any) -> Layout:
    return _layouts.of_shape((*input.shape[:axis], count, *input.shape[axis + (groups.dim() if by_ids else 1) :]))


def _result_dtype(input: Tensor, *args: Any) -> torch.dtype:
    method = args[4]
    if input.is_floating_point() or method in ("max", "min"):
        return input.dtype
    return (
        torch.float64
        if method != "sum"
        else torch.int64
        if input.is_signed() or input.dtype == torch.bool
        else torch.uint64
    )


def _new(like: Tensor, layout: Layout, dtype: torch.dtype) -> Tensor:
    """Its size may follow from an id."""
    try:
        return like.new_empty_strided(*layout, dtype=dtype)
    except RuntimeError as error:
        raise MemoryError(f"a result of shape {layout[0]} is too large to allocate") from error


def _pool_groups(
    out: Any, input: Tensor, groups: Tensor, by_ids: bool, count: int, axis: int, method: Any, fill: Any
) -> None:
    options: Any = {
        "ids" if by_ids else "offsets": view(groups),
        "return_indices": type(out) is tuple,
        "fill_value": fill,
    }
    fastpool.segment_pool(view(input), method, num_segments=count, axis=axis, **options, out=out, threads=threads())


@_operator(_by_group, _result_dtype)
def segment_pool(
    input: Tensor, groups: Tensor, by_ids: bool, count: int, axis: int, method: str, fill_value: Number | None
) -> Tensor:
    args = input, groups, by_ids, count, axis, method, fill_value
    output = _new(input, _by_group(*args), _result_dtype(*args))
    _pool_groups(view(output), *args)
    return output


@_operator(_by_group)
def segment_pool_with_indices(
    input: Tensor,
    groups: Tensor,
    by_ids: bool,
    count: int,
    axis: int,
    method: str,
    fill_value: Number | None,
    index_dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    args = input, groups, by_ids, count, axis, method, fill_value
    output, indices = (_new(input, _by_group(*args), dtype) for dtype in (input.dtype, index_dtype))
    _pool_groups((view(output), view(indices)), *args)
    return output, indices


@_operator(lambda grad, groups, by_ids, shape, *_: _layouts.of_shape(shape))
def segment_pool_backward(
    grad: Tensor, groups: Tensor, by_ids: bool, shape: Sequence[int], axis: int, method: str
) -> Tensor:
    """Of a sum or a mean."""
    output, options = grad.new_empty(shape), dict[str, Any](method=method, axis=axis, threads=threads())
    options["ids" if by_ids else "offsets"] = view(groups)
    fastpool.segment_pool_backward(view(grad), tuple(shape), **options, out=view(output))
    return output


def _by_box(input: Tensor, boxes: Tensor, size: Sequence[int], *_: Any) -> Layout:
    return _layouts.of_shape((boxes.shape[0], input.shape[1], *size), is_channels_last(input, 2))


@_operator(_by_box)
def roi_pool(input: Tensor, boxes: Tensor, size: Sequence[int], scale: float) -> Tensor:
    output = input.new_empty_strided(*_by_box(input, boxes, size))
    fastpool.roi_pool(view(input), view(boxes), size, scale, out=view(output), threads=threads())
    return output


@_operator(_by_box)
def roi_align(input: Tensor, boxes: Tensor, size: Sequence[int], scale: float, ratio: int, aligned: bool) -> Tensor:
    output = input.new_empty_strided(*_by_box(input, boxes, size))
    fastpool.roi_align(view(input), view(boxes), size, scale, ratio, aligned, out=view(output), threads=threads())
    return output


@_operator(lambda grad, input, *_: _layouts.in_format_of(input, input.shape[2:]))
def roi_pool_backward(grad: Tensor, input: Tensor, boxes: Tensor, scale: float) -> Tensor:
    output = grad.new_empty_strided(*_layouts.in_format_of(input, input.shape[2:]))
    fastpool.roi_pool_backward(view(grad), view(input), view(boxes), scale, out=view(output), threads=threads())
    return output


@_operator(lambda grad, boxes, shape, channels_last, *_: _layouts.of_shape(shape, channels_last))
def roi_align_backward(
    grad: Tensor, boxes: Tensor, shape: Sequence[int], channels_last: bool, scale: float, ratio: int, aligned: bool
) -> Tensor:
    output, arguments = grad.new_empty_strided(*_layouts.of_shape(shape, channels_last)), (scale, ratio, aligned)
    fastpool.roi_align_backward(view(grad), tuple(shape), view(boxes), *arguments, out=view(output), threads=threads())
    return output


def _follow_indices(grad: Tensor, indices: Tensor, shape: Sequence[int], axis: int) -> Tensor:
    """An empty group's index is -1, and its gradient goes to a place of its own in front."""
    after = grad.shape[axis + 1 :]
    length = math.prod(shape[axis : len(shape) - len(after)])
    places = grad.new_zeros(*shape[:axis], length + 1, *after).scatter(axis, indices + 1, grad)
    return places.narrow(axis, 1, length).reshape(shape)


@segment_pool.register_derivative
def _segment_pool(
    output: Tensor, input: Tensor, groups: Tensor, by_ids: bool, count: int, axis: int, method: str, _: Any
) -> Any:
    shape = tuple(input.shape)

    def spread(grad: Tensor, groups: Tensor, method: str) -> Any:
        return segment_pool_backward(grad, groups, by_ids, shape, axis, method)

    def of_extremes(grad: Tensor, groups: Tensor, input: Tensor) -> Tensor:
        _, indices = segment_pool_with_indices(input.detach(), groups, by_ids, count, axis, method, 0, torch.int64)
        return _follow_indices(grad, indices, shape, axis)

    def of_spreads(grad: Tensor, groups: Tensor, input: Tensor, output: Tensor) -> Any:
        held = torch.where(spread(torch.ones_like(grad), groups, "sum") > 0, input, 0)  # a skipped one may be NaN
        centred = held - spread(segment_pool(input, groups, by_ids, count, axis, "mean", 0), groups, "sum")
        weights = 2 * grad if method == "var" else torch.where(output > 0, grad / torch.where(output > 0, output, 1), 0)
        return centred * spread(weights, groups, "mean")

    if method in ("sum", "mean"):
        return [groups], partial(spread, method=method)
    return ([groups, input], of_extremes) if method in ("max", "min") else ([groups, input, output], of_spreads)


@segment_pool_with_indices.register_derivative
def _segment_pool_with_indices(
    output: Any, input: Tensor, _: Tensor, by_ids: bool, count: int, axis: int, *rest: Any
) -> Any:
    return [output[1]], partial(_follow_indices, shape=tuple(input.shape), axis=axis)


@segment_pool_backward.register_derivative
def _segment_pool_backward(
    output: Tensor, grad: Tensor, groups: Tensor, by_ids: bool, _: Any, axis: int, method: str
) -> Any:
    count = grad.shape[axis]
    return [groups], lambda grad, groups: segment_pool(grad, groups, by_ids, count, axis, method, 0)


@roi_pool.register_derivative
def _roi_pool(output: Tensor, input: Tensor, boxes: Tensor, _: Any, scale: float) -> Any:
    return [input, boxes], lambda grad, input, boxes: roi_pool_backward(grad, input.detach(), boxes, scale)


@roi_align.register_derivative
def _roi_align(output: Tensor, input: Tensor, boxes: Tensor, _: Any, *args: Any) -> Any:
    layout = tuple(input.shape), is_channels_last(input, 2)
    return [boxes], lambda grad, boxes: roi_align_backward(grad, boxes, *layout, *args)


@roi_align_backward.register_derivative
def _roi_align_backward(output: Tensor, grad: Tensor, boxes: Tensor, shape: Any, _: bool, *args: Any) -> Any:
    size = tuple(grad.shape[2:])
    return [boxes], lambda grad, boxes: roi_align(grad, boxes, size, *args)
