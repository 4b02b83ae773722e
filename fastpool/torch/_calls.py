"""From PyTorch's arguments to an operator call, for any rank: who computes, in which dtype and memory format."""

from __future__ import annotations

import math
import operator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from . import _autograd, _ops  # noqa: F401  (_autograd registers the derivatives)

_HALVES = frozenset({torch.float16, torch.bfloat16})
_FLOATS = _HALVES | {torch.float32, torch.float64}
_SIGNED = frozenset({torch.int8, torch.int16, torch.int32, torch.int64})
_DTYPES = _FLOATS | _SIGNED | {torch.bool, torch.uint8, torch.uint16, torch.uint32, torch.uint64}
_PLAIN = (Tensor, torch.nn.Parameter)
_STAND_INS = (FakeTensor, FunctionalTensor)  # what torch.export passes in place of plain tensors


def _is_ours(tensor: Tensor, dtypes: frozenset[torch.dtype] = _DTYPES) -> bool:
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


def _can_pool(input: Tensor, rank: int, dtypes: frozenset[torch.dtype] = _DTYPES) -> bool:
    return _is_ours(input, dtypes) and rank < input.dim() <= rank + 2


def _integer(name: str, value: Any) -> Any:
    if type(value) is int or isinstance(value, torch.SymInt):
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must hold integers, not {value!r}")
    return operator.index(value)


def _entries(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    if not isinstance(value, (tuple, list)):
        return (value,) * rank
    if len(value) != rank and len(value) != 1:
        raise ValueError(f"{name} is {value!r}, but needs one entry, or one for each of the {rank} pooled axes")
    return tuple(value) * (rank // len(value))


def _per_axis(name: str, value: Any, rank: int) -> tuple[int, ...]:
    if type(value) is int:
        return (value,) * rank
    return tuple([_integer(name, entry) for entry in _entries(name, value, rank)])


def _window(kernel_size: Any, stride: Any, rank: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    kernel = _per_axis("kernel_size", kernel_size, rank)
    if stride is None or (isinstance(stride, (tuple, list)) and not stride):
        return kernel, kernel
    return kernel, _per_axis("stride", stride, rank)


def _output_size(input: Tensor, output_size: Any, rank: int) -> tuple[int, ...]:
    """Read a spatial size in which None keeps the input's."""
    entries = zip(_entries("output_size", output_size, rank), input.shape[-rank:], strict=True)
    size = tuple([length if entry is None else _integer("output_size", entry) for entry, length in entries])
    for length in size:
        if length < 0:
            raise ValueError(f"output_size is {size}, but can't be negative")
    return size


def _autocast(input: Tensor) -> Tensor:
    """Widen half floats under autocast. Callers use it for just those functions that PyTorch runs in float32."""
    return input.float() if input.dtype in _HALVES and torch.is_autocast_enabled("cpu") else input


def _contiguous(output: Any) -> Any:
    """Drop channels-last. Callers use it where PyTorch does, since a model may count on `view` working there."""
    return tuple([part.contiguous() for part in output]) if isinstance(output, tuple) else output.contiguous()


def _needs_grad(input: Tensor) -> bool:
    return input.requires_grad and torch.is_grad_enabled()


def _maximum(
    values: _ops.Operator, with_indices: _ops.Operator, rank: int, return_indices: bool, input: Tensor, *args: Any
) -> Any:
    """Find indices only if someone will read them, and keep them narrow if that is only the backward pass."""
    if return_indices:
        return with_indices(input, *args, torch.int64)
    if _needs_grad(input):
        narrow = math.prod(input.shape[-rank:]) < 2**31
        return with_indices(input, *args, torch.int32 if narrow else torch.int64)[0]
    return values(input, *args)


def max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
    return_indices: bool,
) -> Any:
    if not _can_pool(input, rank):
        pool = getattr(F, f"max_pool{rank}d")
        return pool(input, kernel_size, stride, padding, dilation, ceil_mode=ceil_mode, return_indices=return_indices)
    if rank == 3 and not return_indices:
        input = _autocast(input)
    window = _window(kernel_size, stride, rank)
    options = _per_axis("padding", padding, rank), _per_axis("dilation", dilation, rank), bool(ceil_mode)
    output = _maximum(_ops.max_pool, _ops.max_pool_with_indices, rank, return_indices, input, *window, *options)
    return output.contiguous() if rank == 1 and not (return_indices or _needs_grad(input)) else output


def avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    if not _can_pool(input, rank):
        arguments = kernel_size, () if stride is None else stride, padding, ceil_mode, count_include_pad
        return getattr(F, f"avg_pool{rank}d")(input, *arguments, *([divisor_override] if rank > 1 else []))
    window = _window(kernel_size, stride, rank)
    options = _per_axis("padding", padding, rank), bool(ceil_mode), bool(count_include_pad), divisor_override
    if rank == 3:
        return _ops.avg_pool(_autocast(input), *window, *options).contiguous()
    return _ops.avg_pool(input, *window, *options)


def adaptive_max_pool(rank: int, input: Tensor, output_size: Any, return_indices: bool) -> Any:
    if not _can_pool(input, rank):
        return getattr(F, f"adaptive_max_pool{rank}d")(input, output_size, return_indices=return_indices)
    size = _output_size(input, output_size, rank)
    operators = _ops.adaptive_max_pool, _ops.adaptive_max_pool_with_indices
    if rank == 3:
        return _contiguous(_maximum(*operators, rank, return_indices, _autocast(input), size))
    return _maximum(*operators, rank, return_indices, input, size)


def adaptive_avg_pool(rank: int, input: Tensor, output_size: Any) -> Tensor:
    if not _can_pool(input, rank):
        return getattr(F, f"adaptive_avg_pool{rank}d")(input, output_size)
    size = _output_size(input, output_size, rank)
    if rank == 3:
        return _ops.adaptive_avg_pool(_autocast(input), size).contiguous()
    return _ops.adaptive_avg_pool(input, size)


def lp_pool(rank: int, input: Tensor, norm_type: float, kernel_size: Any, stride: Any, ceil_mode: bool) -> Tensor:
    if not _can_pool(input, rank, _FLOATS):
        return getattr(F, f"lp_pool{rank}d")(input, norm_type, kernel_size, stride, ceil_mode)
    arguments = float(norm_type), *_window(kernel_size, stride, rank), bool(ceil_mode)
    if rank == 3:
        return _ops.lp_pool(_autocast(input), *arguments).contiguous()
    return _ops.lp_pool(input, *arguments)


def fractional_max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    output_size: Any,
    output_ratio: Any,
    return_indices: bool,
    samples: Tensor | None,
) -> Any:
    if not _can_pool(input, rank) or not (samples is None or _is_ours(samples, _FLOATS)):
        pool = getattr(F, f"fractional_max_pool{rank}d")
        return pool(
            input, kernel_size, output_size, output_ratio, return_indices=return_indices, _random_samples=samples
        )
    if output_size is None:
        if output_ratio is None:
            raise ValueError(f"fractional_max_pool{rank}d needs output_size or output_ratio")
        ratios = zip(input.shape[-rank:], _entries("output_ratio", output_ratio, rank), strict=True)
        output_size = [torch.sym_int(length * ratio) for length, ratio in ratios]
    planes = input.shape[:-rank]
    if samples is None:
        # The same draw as PyTorch's, so that one seed gives both the same windows.
        dtype = input.dtype if input.dtype in _FLOATS else torch.float32
        samples = torch.rand((*planes, rank), dtype=dtype, device=input.device)
    elif samples.dim() == 3:
        samples = samples[0] if len(planes) == 1 else samples[: planes[0]]
    samples = samples.detach().to(torch.promote_types(samples.dtype, torch.float32))
    sizes = _per_axis("kernel_size", kernel_size, rank), _output_size(input, output_size, rank)
    operators = _ops.fractional_max_pool, _ops.fractional_max_pool_with_indices
    return _contiguous(_maximum(*operators, rank, return_indices, _autocast(input), samples, *sizes))


def max_unpool(
    rank: int, input: Tensor, indices: Tensor, kernel_size: Any, stride: Any, padding: Any, output_size: Any
) -> Tensor:
    if not (_can_pool(input, rank) and _is_ours(indices)):
        return getattr(F, f"max_unpool{rank}d")(input, indices, kernel_size, stride, padding, output_size)
    if output_size is None:
        window = *_window(kernel_size, stride, rank), _per_axis("padding", padding, rank)
        output_size = [(n - 1) * s + k - 2 * p for n, k, s, p in zip(input.shape[-rank:], *window, strict=True)]
    elif isinstance(output_size, (tuple, list)) and len(output_size) in (input.dim(), rank + 2):
        output_size = output_size[-rank:]
    output = _ops.max_unpool(_autocast(input), indices, _output_size(input, output_size, rank))
    return output if rank == 2 else output.contiguous()


def local_response_norm(input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    if not _is_ours(input, _FLOATS) or input.dim() < 3 or input.numel() == 0:
        return F.local_response_norm(input, size, alpha, beta, k)
    if input.dim() > 3:
        input = _autocast(input)
    return _ops.local_response_norm(input, _integer("size", size), float(alpha), float(beta), float(k))
