"""The shapes and strides that PyTorch's own operators give their results, since a model may count on `view`.

Real and fake kernels share these, so sizes may be symbolic.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._prims_common import compute_elementwise_output_strides, is_contiguous_or_false

_Sizes = Sequence[int]
_T = TypeVar("_T")
Layout = tuple[tuple[int, ...], tuple[int, ...]]  # a shape and its strides


def _remembered(function: Callable[..., _T]) -> Callable[..., _T]:
    cached = functools.lru_cache(maxsize=1024)(function)

    def lookup(*args: Any) -> _T:
        try:
            return cached(*args)
        except TypeError:  # symbolic sizes have no hash
            return function(*args)

    return lookup


def _surely(condition: Any) -> bool:
    """False for what depends on the data."""
    if isinstance(condition, bool):
        return condition
    from torch.fx.experimental.symbolic_shapes import guard_or_false  # which imports SymPy

    return bool(guard_or_false(condition))


def _is_contiguous(tensor: Tensor) -> bool:
    return is_contiguous_or_false(tensor) if tensor._has_symbolic_sizes_strides else tensor.is_contiguous()


@_remembered
def _suggests_channels_last(shape: _Sizes, strides: _Sizes, rank: int) -> bool:
    """PyTorch's guess at the format of a batch. It pools a row as an image that is one row high."""
    if len(shape) != rank + 2 or _surely(strides[1] == 0) or _surely(strides[-1] < strides[1]):
        return False
    reach = 0
    for axis in 1, *range(rank + 1, 1, -1), 0:
        if _surely(shape[axis] == 0) or _surely(strides[axis] < reach) or axis == 0 and _surely(reach == strides[1]):
            return False
        reach = strides[axis] * shape[axis]
    return True


@_remembered
def _dense(shape: _Sizes, size: _Sizes, channels_last: bool) -> Layout:
    """The shape and strides of these leading axes followed by `size`."""
    channels, shape = len(shape) - len(size) - 1, (*tuple(shape)[: -len(size)], *size)
    strides, step = [1] * len(shape), shape[channels] if channels_last else 1
    for axis in range(len(shape) - 1, -1, -1):
        if not (channels_last and axis == channels):
            strides[axis], length = step, shape[axis]
            step = step * (length if channels_last or type(length) is int and length else torch.sym_max(length, 1))
    return shape, tuple(strides)


@_remembered
def _elementwise_strides(shape: _Sizes, *operands: _Sizes) -> tuple[int, ...]:
    """Of an elementwise result, given those of its operands."""
    return compute_elementwise_output_strides(*[torch.empty_strided(shape, own, device="meta") for own in operands])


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
        return dense(input, size, not _is_contiguous(input) and _is_contiguous(input.movedim(0, -1)))
    return dense(input, size, (with_indices or len(size) > 1) and is_channels_last(input, len(size)))


def pooled(input: Tensor, size: _Sizes) -> Layout:
    """For averages and adaptive maxima, whose volumes are always contiguous."""
    return dense(input, size, len(size) < 3 and is_channels_last(input, len(size)))


def adaptive_averages(input: Tensor, size: _Sizes) -> Layout:
    is_global = len(size) == 3 and all(_surely(length == 1) for length in size)
    return in_format_of(input, size) if is_global else pooled(input, size)


def norms(input: Tensor, size: _Sizes) -> Layout:
    """PyTorch averages the input's powers."""
    if len(size) == 3 or _is_contiguous(input):
        return dense(input, size)
    powers = _elementwise_strides(input.shape, input.stride(), input.stride())
    return dense(input, size, _suggests_channels_last(input.shape, powers, len(size)))


def unpooled(input: Tensor, size: _Sizes) -> Layout:
    return dense(input, size, len(size) == 2 and is_channels_last(input, 2))


def normalised(input: Tensor) -> Layout:
    """PyTorch divides the input by a contiguous tensor."""
    divisor = dense(input, input.shape[2:])
    if _is_contiguous(input):
        return divisor
    return divisor[0], _elementwise_strides(input.shape, input.stride(), divisor[1])
