"""Between tensors and arrays: dtypes, zero-copy views and the thread count."""

from __future__ import annotations

import ml_dtypes
import numpy as np
import torch
from torch import Tensor

from .._run import _tensors
from .._threads import chosen

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_ARRAY_DTYPES = {getattr(torch, name): np.dtype(name) for name in ["bool", *_INTEGERS, "float16", "float32", "float64"]}
_ARRAY_DTYPES[torch.bfloat16] = np.dtype(ml_dtypes.bfloat16)

DTYPES = frozenset(_ARRAY_DTYPES)
HALVES = frozenset({torch.float16, torch.bfloat16})
FLOATS = HALVES | {torch.float32, torch.float64}


def view(tensor: Tensor) -> np.ndarray:
    """Give an array over a plain tensor's memory."""
    if tensor.dtype not in _ARRAY_DTYPES:
        raise TypeError(f"a tensor must hold bools, integers or floats of 16 bits or more, got {tensor.dtype}")
    return _tensors.view(tensor, _ARRAY_DTYPES[tensor.dtype])


def is_autocast(tensor: Tensor) -> bool:
    """Callers ask for just those functions that PyTorch's autocast runs in float32."""
    return tensor.dtype in HALVES and torch.is_autocast_enabled("cpu")


def is_in_format(tensor: Tensor, channels_last: bool) -> bool:
    return (tensor.movedim(1, -1) if channels_last else tensor).is_contiguous()


def in_format(tensor: Tensor, channels_last: bool) -> Tensor:
    """Copy it if need be.

    Gradients arrive in any format, or broadcast; the kernels are fastest when all their arrays share one.
    """
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else tensor.contiguous()


def dense_view(tensor: Tensor, channels_last: bool) -> np.ndarray:
    return view(in_format(tensor, channels_last))


def threads() -> int:
    """Follow PyTorch's thread count, unless fastpool was given its own."""
    return chosen() or torch.get_num_threads()
