"""The rows of ``torch.ops.fastpool.*`` for segments and boxes, in the manner of `_table`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor

import fastpool

from .._check.arguments import SegmentMethod, choice
from .._check.arrays import Array
from . import _layouts, _private
from ._layouts import Layout, is_channels_last
from ._operator import Gradient, Operator, with_indices
from ._repeats import thread_count
from ._table import find_indices_again, like_input_layout

_Sizes = Sequence[int]
_Outputs = tuple[Array, ...]


# Segments. `groups` holds ids if `by_ids`, and else offsets. PyTorch has no standard operators for them.


def _segment_pool_layout(input: Tensor, groups: Tensor, by_ids: bool, count: int, axis: int, *_: Any) -> Layout:
    grouped_axes = groups.dim() if by_ids else 1
    return _layouts.of_shape((*input.shape[:axis], count, *input.shape[axis + grouped_axes :]))


def _segment_pool_backward_layout(grad: Tensor, groups: Tensor, by_ids: bool, shape: _Sizes, *_: Any) -> Layout:
    return _layouts.of_shape(shape)


def _segment_pool_dtypes(
    input: Tensor, groups: Tensor, by_ids: bool, count: int, axis: int, method: str, *_: Any
) -> tuple[torch.dtype]:
    if input.is_floating_point() or method in ("max", "min"):
        return (input.dtype,)
    if method != "sum":
        return (torch.float64,)
    if input.is_signed() or input.dtype == torch.bool:
        return (torch.int64,)
    return (torch.uint64,)


def _allocate_segments(shape: _Sizes, strides: _Sizes, dtype: torch.dtype) -> Tensor:
    """Their number may follow from one stray id."""
    try:
        return _private.empty_strided(shape, strides, dtype)
    except RuntimeError as error:
        raise MemoryError(f"a result of shape {shape} is too large to allocate") from error


def _fill_segment_pool(
    outputs: _Outputs,
    input: Array,
    groups: Array,
    by_ids: bool,
    count: int,
    axis: int,
    method: Any,
    fill_value: Any,
    *_: Any,
    ddof: float = 0,
) -> None:
    choice(method, "method", get_args(SegmentMethod))  # NumPy's function has more, whose gradients aren't here
    values, *indices = outputs
    # The public function gives only int64 indices.
    wide_indices = [np.empty(array.shape, np.int64) if array.dtype == np.int32 else array for array in indices]
    fastpool.segment_pool(
        input,
        method,
        offsets=None if by_ids else groups,
        ids=groups if by_ids else None,
        num_segments=count,
        axis=axis,
        return_indices=bool(indices),
        ddof=ddof,
        fill_value=fill_value,
        out=(values, *wide_indices) if indices else values,
        threads=thread_count(),
    )
    if indices and indices[0] is not wide_indices[0]:
        if wide_indices[0].max(initial=0) >= 2**31:
            raise ValueError("index_dtype torch.int32 can't index so many elements; use torch.int64")
        indices[0][...] = wide_indices[0]


def _fill_segment_pool_with_ddof(*args: Any) -> None:
    _fill_segment_pool(*args, ddof=args[-1])


def _fill_segment_pool_backward(
    outputs: _Outputs, grad: Array, groups: Array, by_ids: bool, shape: _Sizes, axis: int, method: Any
) -> None:
    fastpool.segment_pool_backward(
        grad,
        tuple(shape),
        method=method,
        offsets=None if by_ids else groups,
        ids=groups if by_ids else None,
        axis=axis,
        out=outputs[0],
        threads=thread_count(),
    )


def _scatter_to_extremes(grad: Tensor, indices: Tensor, shape: _Sizes, axis: int) -> Tensor:
    """An empty group's index is -1, and its gradient goes to a place of its own in front."""
    after = grad.shape[axis + 1 :]
    length = math.prod(shape[axis : len(shape) - len(after)])
    places = grad.new_zeros(*shape[:axis], length + 1, *after).scatter(axis, indices.long() + 1, grad)
    return places.narrow(axis, 1, length).reshape(shape)


def _segment_pool_with_indices_gradient(
    input: Tensor, groups: Tensor, by_ids: bool, count: int, axis: int, *_: Any
) -> Gradient:
    return Gradient(("result_indices",), partial(_scatter_to_extremes, shape=tuple(input.shape), axis=axis))


def _segment_pool_gradient(
    input: Tensor, groups: Tensor, by_ids: bool, count: int, axis: int, method: str, _: Any
) -> Gradient:
    shape = tuple(input.shape)

    def to_members(values: Tensor, groups: Tensor, method: str) -> Tensor:
        """Give each element its group's value, which for a "mean" is divided by the group's size."""
        return segment_pool_backward(values, groups, by_ids, shape, axis, method)

    def of_groups(values: Tensor, groups: Tensor, method: str) -> Tensor:
        return segment_pool(values, groups, by_ids, count, axis, method, 0)

    def centre(values: Tensor, groups: Tensor) -> Tensor:
        return values - to_members(of_groups(values, groups, "mean"), groups, "sum")

    def pull_back_variance(grad: Tensor, groups: Tensor, input: Tensor, result: Tensor) -> Tensor:
        wide = torch.promote_types(input.dtype, torch.float32)
        # Distances between the largest numbers would overflow. Elements of no group get a factor of 0.
        factors = to_members(torch.where(result > 1, 0.5, 1).to(wide), groups, "sum")
        members = torch.where(factors > 0, input, 0) * factors  # a skipped element may be NaN
        distances = centre(centre(members, groups), groups)  # the second mean is the first one's rounding error
        shares = to_members(grad.to(wide), groups, "mean")
        if method == "var":
            return (distances * shares * 2 / torch.where(factors > 0, factors, 1)).to(input.dtype)
        deviations = to_members(of_groups(distances, groups, "std"), groups, "sum")
        varies = deviations != 0
        return (torch.where(varies, distances, 0) / torch.where(varies, deviations, 1) * shares).to(input.dtype)

    if method in ("sum", "mean"):
        return Gradient(("groups",), partial(to_members, method=method))
    if method in ("max", "min"):
        gradient = _segment_pool_with_indices_gradient(input, groups, by_ids, count, axis)
        options = by_ids, count, axis, method, 0
        return find_indices_again(segment_pool_with_indices, gradient, ("input", "groups"), options)
    return Gradient(("groups", "input", "result"), pull_back_variance)


def _segment_pool_with_ddof_gradient(
    input: Tensor, groups: Tensor, by_ids: bool, count: int, axis: int, method: str, fill_value: Any, ddof: float
) -> Gradient:
    """The variance is that without `ddof`, times a factor for each group."""
    plain = _segment_pool_gradient(input, groups, by_ids, count, axis, method, fill_value)
    grouped_axes = range(axis, axis + (groups.dim() if by_ids else 1))
    members = [length if own in grouped_axes else 1 for own, length in enumerate(input.shape)]

    def pull_back(grad: Tensor, groups: Tensor, input: Tensor, result: Tensor) -> Tensor:
        sizes = segment_pool(grad.new_ones(members, dtype=torch.float64), groups, by_ids, count, axis, "sum", 0)
        factors = torch.where(sizes > ddof, sizes / (sizes - ddof), 0)
        wide = torch.promote_types(grad.dtype, torch.float32)
        scaled = torch.where(sizes > ddof, grad, 0) * (factors if method == "var" else factors.sqrt()).to(wide)
        return plain.pull_back(scaled, groups, input, result)

    return Gradient(plain.saved, pull_back)


def _segment_pool_backward_gradient(
    grad: Tensor, groups: Tensor, by_ids: bool, shape: _Sizes, axis: int, method: str
) -> Gradient:
    count = grad.shape[axis]
    return Gradient(("groups",), lambda grad, groups: segment_pool(grad, groups, by_ids, count, axis, method, 0))


segment_pool = Operator(
    "segment_pool(Tensor input, Tensor groups, bool by_ids, SymInt count, SymInt axis, str method, "
    "Scalar? fill_value) -> Tensor",
    layout=_segment_pool_layout,
    dtypes=_segment_pool_dtypes,
    allocate=_allocate_segments,
    fill=_fill_segment_pool,
    is_remembered=False,
    gradient=_segment_pool_gradient,
)
segment_pool_with_indices = Operator(
    "segment_pool_with_indices(Tensor input, Tensor groups, bool by_ids, SymInt count, SymInt axis, str method, "
    "Scalar? fill_value, ScalarType index_dtype) -> (Tensor, Tensor)",
    layout=_segment_pool_layout,
    dtypes=with_indices,
    allocate=_allocate_segments,
    fill=_fill_segment_pool,
    is_remembered=False,
    gradient=_segment_pool_with_indices_gradient,
)
segment_pool_with_ddof = Operator(  # of a variance or a deviation
    "segment_pool_with_ddof(Tensor input, Tensor groups, bool by_ids, SymInt count, SymInt axis, str method, "
    "Scalar? fill_value, float ddof) -> Tensor",
    layout=_segment_pool_layout,
    dtypes=_segment_pool_dtypes,
    allocate=_allocate_segments,
    fill=_fill_segment_pool_with_ddof,
    is_remembered=False,
    gradient=_segment_pool_with_ddof_gradient,
)
segment_pool_backward = Operator(  # of a sum or a mean
    "segment_pool_backward(Tensor grad, Tensor groups, bool by_ids, SymInt[] shape, SymInt axis, str method) -> Tensor",
    layout=_segment_pool_backward_layout,
    fill=_fill_segment_pool_backward,
    is_remembered=False,
    gradient=_segment_pool_backward_gradient,
)


# Boxes. PyTorch has no standard operators for them.


def _boxes_layout(input: Tensor, boxes: Tensor, size: _Sizes, *_: Any) -> Layout:
    return _layouts.of_shape((boxes.shape[0], input.shape[1], *size), is_channels_last(input, 2))


def _roi_align_backward_layout(grad: Tensor, boxes: Tensor, shape: _Sizes, channels_last: bool, *_: Any) -> Layout:
    return _layouts.of_shape(shape, channels_last)


def _fill_roi_pool(outputs: _Outputs, *args: Any) -> None:
    fastpool.roi_pool(*args, out=outputs[0], threads=thread_count())


def _fill_roi_pool_backward(outputs: _Outputs, *args: Any) -> None:
    fastpool.roi_pool_backward(*args, out=outputs[0], threads=thread_count())


def _fill_roi_align(outputs: _Outputs, *args: Any) -> None:
    fastpool.roi_align(*args, out=outputs[0], threads=thread_count())


def _fill_roi_align_backward(outputs: _Outputs, grad: Array, boxes: Array, shape: _Sizes, _: bool, *args: Any) -> None:
    fastpool.roi_align_backward(grad, tuple(shape), boxes, *args, out=outputs[0], threads=thread_count())


def _roi_pool_gradient(input: Tensor, boxes: Tensor, size: _Sizes, scale: float) -> Gradient:
    def pull_back(grad: Tensor, input: Tensor, boxes: Tensor) -> Tensor:
        return roi_pool_backward(grad, input.detach(), boxes, scale)

    return Gradient(("input", "boxes"), pull_back)


def _roi_pool_backward_gradient(*_: Any) -> Gradient:
    """A first derivative may be taken with ``create_graph``. Only following that graph is refused."""

    def pull_back(grad: Tensor) -> Tensor:
        raise NotImplementedError("fastpool's roi_pool has no second derivative")

    return Gradient((), pull_back)


def _roi_align_gradient(input: Tensor, boxes: Tensor, size: _Sizes, *args: Any) -> Gradient:
    shape = tuple(input.shape)
    channels_last = is_channels_last(input, 2)
    return Gradient(("boxes",), lambda grad, boxes: roi_align_backward(grad, boxes, shape, channels_last, *args))


def _roi_align_backward_gradient(grad: Tensor, boxes: Tensor, shape: _Sizes, _: bool, *args: Any) -> Gradient:
    size = tuple(grad.shape[2:])
    return Gradient(("boxes",), lambda grad, boxes: roi_align(grad, boxes, size, *args))


roi_pool = Operator(
    "roi_pool(Tensor input, Tensor boxes, SymInt[] size, float scale) -> Tensor",
    layout=_boxes_layout,
    fill=_fill_roi_pool,
    is_remembered=False,
    gradient=_roi_pool_gradient,
)
roi_pool_backward = Operator(
    "roi_pool_backward(Tensor grad, Tensor input, Tensor boxes, float scale) -> Tensor",
    layout=like_input_layout,
    fill=_fill_roi_pool_backward,
    is_remembered=False,
    gradient=_roi_pool_backward_gradient,
)
roi_align = Operator(
    "roi_align(Tensor input, Tensor boxes, SymInt[] size, float scale, SymInt ratio, bool aligned) -> Tensor",
    layout=_boxes_layout,
    fill=_fill_roi_align,
    is_remembered=False,
    gradient=_roi_align_gradient,
)
roi_align_backward = Operator(
    "roi_align_backward(Tensor grad, Tensor boxes, SymInt[] shape, bool channels_last, float scale, SymInt ratio, "
    "bool aligned) -> Tensor",
    layout=_roi_align_backward_layout,
    fill=_fill_roi_align_backward,
    is_remembered=False,
    gradient=_roi_align_backward_gradient,
)
