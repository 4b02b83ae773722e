"""Between tensors and arrays: zero-copy views, memory formats and the thread count."""

from __future__ import annotations

from collections.abc import Sequence

import ml_dtypes
import numpy as np
import torch
from torch import Tensor

from .._threads import chosen


def view(tensor: Tensor) -> np.ndarray:
    """Give an array over the tensor's memory."""
    if tensor.dtype is torch.bfloat16:
        return tensor.resolve_neg().view(torch.int16).numpy(force=True).view(ml_dtypes.bfloat16)
    return tensor.numpy(force=True)


def is_channels_last(tensor: Tensor, rank: int) -> bool:
    """Tell whether a batch with `rank` spatial axes has its channels innermost in memory, dense or not."""
    if tensor.dim() != rank + 2 or tensor.is_contiguous():
        return False
    shape, strides = tensor.shape, tensor.stride()
    if shape[1] == 1 or strides[1] == 0:
        return False
    return all(shape[axis] == 1 or strides[1] < strides[axis] for axis in range(2, rank + 2))


def empty(like: Tensor, size: Sequence[int], channels_last: bool, dtype: torch.dtype | None = None) -> Tensor:
    """Allocate `like`'s leading axes followed by `size`. Real and fake kernels share this, so their strides agree."""
    shape = tuple(like.shape)[: -len(size)] + tuple(size)
    if channels_last:
        return torch.empty_permuted(shape, (0, *range(2, len(shape)), 1), dtype=dtype or like.dtype, device=like.device)
    return like.new_empty(shape, dtype=dtype)


def result(input: Tensor, size: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """Allocate a result of spatial size `size` in the input's memory format."""
    return empty(input, size, is_channels_last(input, len(size)), dtype)


def dense_view(tensor: Tensor, channels_last: bool) -> np.ndarray:
    """Give an array in the given memory format, copying if need be.

    Gradients arrive in any format, or broadcast; the kernels are fastest when all their arrays share one.
    """
    if not channels_last:
        return view(tensor.contiguous())
    if tensor.is_contiguous(memory_format=torch.channels_last):
        return view(tensor)
    return view(tensor.movedim(1, -1).contiguous().movedim(-1, 1))


def threads() -> int:
    """Follow PyTorch's thread count, unless fastpool was given its own."""
    return chosen() or torch.get_num_threads()
