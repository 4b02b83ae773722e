"""What the functions share: who computes a call, with which sizes, and in which dtype and memory format."""

from __future__ import annotations

import math
import operator
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from . import _autograd, _ops  # noqa: F401  (_autograd registers the derivatives)

_HALVES = frozenset({torch.float16, torch.bfloat16})
FLOATS = _HALVES | {torch.float32, torch.float64}
_SIGNED = frozenset({torch.int8, torch.int16, torch.int32, torch.int64})
_DTYPES = FLOATS | _SIGNED | {torch.bool, torch.uint8, torch.uint16, torch.uint32, torch.uint64}
_PLAIN = (Tensor, torch.nn.Parameter)
_STAND_INS = (FakeTensor, FunctionalTensor)  # what torch.export passes in place of plain tensors


def is_ours(tensor: Tensor, dtypes: frozenset[torch.dtype] = _DTYPES) -> bool:
    """Tell a plain CPU tensor from what is left to PyTorch.

    That includes torch.func and forward-mode AD, which custom operators don't support, and torch.jit.trace, whose
    result should load without Python.
    """
    return (
        (type(tensor) in _PLAIN or (isinstance(tensor, _STAND_INS) and torch.compiler.is_compiling()))
        and tensor.is_cpu
        and tensor.dtype in dtypes
        and tensor.layout is torch.strided
        and not tensor.is_nested
        and forward_ad._current_level < 0
        and not torch._C._are_functorch_transforms_active()
        and not torch.jit.is_tracing()
    )


def can_pool(input: Tensor, rank: int, dtypes: frozenset[torch.dtype] = _DTYPES) -> bool:
    return is_ours(input, dtypes) and rank < input.dim() <= rank + 2


def integer(name: str, value: Any) -> Any:
    if type(value) is int or isinstance(value, torch.SymInt):
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must hold integers, not {value!r}")
    return operator.index(value)


def entries_of(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    if not isinstance(value, (tuple, list)):
        return (value,) * rank
    if len(value) != rank and len(value) != 1:
        raise ValueError(f"{name} is {value!r}, but needs one entry, or one for each of the {rank} pooled axes")
    return tuple(value) * (rank // len(value))


def per_axis(name: str, value: Any, rank: int) -> tuple[int, ...]:
    if type(value) is int:
        return (value,) * rank
    return tuple([integer(name, entry) for entry in entries_of(name, value, rank)])


def window_of(kernel_size: Any, stride: Any, rank: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    kernel = per_axis("kernel_size", kernel_size, rank)
    if stride is None or (isinstance(stride, (tuple, list)) and not stride):
        return kernel, kernel
    return kernel, per_axis("stride", stride, rank)


def output_size_of(input: Tensor, output_size: Any, rank: int) -> tuple[int, ...]:
    """Read a spatial size in which None keeps the input's."""
    entries = zip(entries_of("output_size", output_size, rank), input.shape[-rank:], strict=True)
    size = tuple([length if entry is None else integer("output_size", entry) for entry, length in entries])
    for length in size:
        if length < 0:
            raise ValueError(f"output_size is {size}, but can't be negative")
    return size


def autocast(input: Tensor) -> Tensor:
    """Widen half floats under autocast. Callers use it for just those functions that PyTorch runs in float32."""
    return input.float() if input.dtype in _HALVES and torch.is_autocast_enabled("cpu") else input


def contiguous(output: Any) -> Any:
    """Drop channels-last. Callers use it where PyTorch does, since a model may count on `view` working there."""
    return tuple([part.contiguous() for part in output]) if isinstance(output, tuple) else output.contiguous()


def needs_grad(input: Tensor) -> bool:
    return input.requires_grad and torch.is_grad_enabled()


def maximum(
    values: _ops.Operator, with_indices: _ops.Operator, rank: int, return_indices: bool, input: Tensor, *args: Any
) -> Any:
    """Find indices only if someone will read them, and keep them narrow if that is only the backward pass."""
    if return_indices:
        return with_indices(input, *args, torch.int64)
    if needs_grad(input):
        narrow = math.prod(input.shape[-rank:]) < 2**31
        return with_indices(input, *args, torch.int32 if narrow else torch.int64)[0]
    return values(input, *args)
