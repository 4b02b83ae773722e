"""The shapes and strides that PyTorch's own operators give their results, since a model may count on `view`.

Real and fake kernels share these, so sizes may be symbolic.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from .._check._windows import any_axes_windows
from ._private import elementwise_strides, is_surely_contiguous

_Sizes = Sequence[int]
_T = TypeVar("_T")
Layout = tuple[tuple[int, ...], tuple[int, ...]]  # a shape and its strides

_META = torch.device("meta")


def _remembered(function: Callable[..., _T]) -> Callable[..., _T]:
    cached = functools.lru_cache(maxsize=1024)(function)

    def lookup(*args: Any) -> _T:
        try:
            return cached(*args)
        except TypeError:  # symbolic sizes have no hash
            return function(*args)

    return lookup


def _surely(condition: Any) -> bool:
    """Tell whether a condition on sizes holds. Give False for one that depends on the data."""
    if isinstance(condition, bool):
        return condition
    from torch.fx.experimental.symbolic_shapes import guard_or_false  # which imports SymPy

    return bool(guard_or_false(condition))


def count_windows(
    input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, dilation: _Sizes, ceil_mode: bool
) -> list[int]:
    """Count the sliding windows along each pooled axis.

    fastpool counts a real tensor's, and so refuses bad windows before a result is allocated. A fake tensor's sizes may
    be symbolic, and take a formula with no branch on them.
    """
    if input.untyped_storage().device != _META:
        windows = any_axes_windows(tuple(input.shape), None, kernel_size, stride, padding, dilation, ceil_mode, None)
        return [window.count for window in windows.values()]
    counts = []
    lengths = input.shape[-len(kernel_size) :]
    for length, k, s, p, d in zip(lengths, kernel_size, stride, padding, dilation, strict=True):
        last_start = length + 2 * p - d * (k - 1) - 1
        if ceil_mode:
            last_start = torch.sym_min(last_start + s - 1, length + p - 1)
        counts.append(last_start // s + 1)
    return counts


@_remembered
def _suggests_channels_last(shape: _Sizes, strides: _Sizes, rank: int) -> bool:
    """PyTorch's guess at the format of a batch. It pools a row as an image that is one row high."""
    if len(shape) != rank + 2 or _surely(strides[1] == 0) or _surely(strides[-1] < strides[1]):
        return False
    innermost_first = 1, *range(rank + 1, 1, -1), 0
    reach = 0
    for axis in innermost_first:
        if _surely(shape[axis] == 0) or _surely(strides[axis] < reach):
            return False
        if axis == 0 and _surely(reach == strides[1]):
            return False
        reach = strides[axis] * shape[axis]
    return True


@_remembered
def _dense(like_shape: _Sizes, size: _Sizes, channels_last: bool) -> Layout:
    """The layout without gaps of a shape whose last axes are replaced by `size`."""
    channel_axis = len(like_shape) - len(size) - 1
    shape = (*tuple(like_shape)[: -len(size)], *size)
    strides = [1] * len(shape)
    step = shape[channel_axis] if channels_last else 1
    for axis in reversed(range(len(shape))):
        if channels_last and axis == channel_axis:
            continue
        strides[axis] = step
        length = shape[axis]
        may_be_zero = type(length) is not int or length == 0
        if may_be_zero and not channels_last:  # PyTorch's contiguous strides count an empty axis as 1
            length = torch.sym_max(length, 1)
        step = step * length
    return shape, tuple(strides)


@_remembered
def _elementwise_strides(shape: _Sizes, first: _Sizes, second: _Sizes) -> tuple[int, ...]:
    """The strides of an elementwise result, given those of its two operands."""
    operands = [torch.empty_strided(shape, strides, device=_META) for strides in (first, second)]
    return elementwise_strides(*operands)


def is_channels_last(tensor: Tensor, rank: int) -> bool:
    return _suggests_channels_last(tensor.shape, tensor.stride(), rank)


def dense(like: Tensor, size: _Sizes, channels_last: bool = False) -> Layout:
    """`like`'s leading axes followed by `size`."""
    return _dense(like.shape, tuple(size), channels_last)


def of_shape(shape: _Sizes, channels_last: bool = False) -> Layout:
    return _dense(tuple(shape), tuple(shape[2:] if channels_last else shape[-1:]), channels_last)


def in_format_of(input: Tensor, size: _Sizes) -> Layout:
    return dense(input, size, is_channels_last(input, len(size)))


def maxima(input: Tensor, size: _Sizes, with_indices: bool) -> Layout:
    if len(size) == 3 and input.dim() == 4:
        channels_last = not is_surely_contiguous(input) and is_surely_contiguous(input.movedim(0, -1))
        return dense(input, size, channels_last)
    return dense(input, size, (with_indices or len(size) > 1) and is_channels_last(input, len(size)))


def pooled(input: Tensor, size: _Sizes) -> Layout:
    """For averages and adaptive maxima, whose volumes are always contiguous."""
    return dense(input, size, len(size) < 3 and is_channels_last(input, len(size)))


def adaptive_averages(input: Tensor, size: _Sizes) -> Layout:
    is_global = len(size) == 3 and all(_surely(length == 1) for length in size)
    return in_format_of(input, size) if is_global else pooled(input, size)


def norms(input: Tensor, size: _Sizes) -> Layout:
    """PyTorch averages the input's powers."""
    if len(size) == 3 or is_surely_contiguous(input):
        return dense(input, size)
    powers = _elementwise_strides(input.shape, input.stride(), input.stride())
    return dense(input, size, _suggests_channels_last(input.shape, powers, len(size)))


def unpooled(input: Tensor, size: _Sizes) -> Layout:
    return dense(input, size, len(size) == 2 and is_channels_last(input, 2))


def normalised(input: Tensor) -> Layout:
    """PyTorch divides the input by a contiguous tensor."""
    divisor = dense(input, input.shape[2:])
    if is_surely_contiguous(input):
        return divisor
    return divisor[0], _elementwise_strides(input.shape, input.stride(), divisor[1])
