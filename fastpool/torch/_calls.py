"""Reads the arguments of each public function into a call of an operator.

A reader gives None where no operator computes the call. Its defaults are those of PyTorch's operators, since the
kernels that `enabled` puts behind those are called without them. ``torch.compile`` traces all of this file.
"""

from __future__ import annotations

import math
import numbers
import operator
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_compiling, is_dynamo_compiling

from . import _region_table, _table
from ._operator import Operator
from ._repeats import DTYPES, is_watched, needs_grad
from ._routes import Call

_HALVES = frozenset({torch.float16, torch.bfloat16})
_FLOATS = _HALVES | {torch.float32, torch.float64}


# Sizes, as ``torch.nn.functional`` takes them


def integer(name: str, value: Any) -> Any:
    if type(value) is int or isinstance(value, torch.SymInt):
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must hold integers, not {value!r}")
    return operator.index(value)


def _entries(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    """Give one entry for each pooled axis, from a value for all or a sequence."""
    if isinstance(value, (np.ndarray, Tensor)) and value.ndim:
        value = value.tolist()
    if not isinstance(value, (tuple, list, range)):
        return (value,) * rank
    if len(value) != rank and len(value) != 1:
        raise ValueError(f"{name} is {value!r}, but needs one entry, or one for each of the {rank} pooled axes")
    return tuple(value) * (rank // len(value))


def _per_axis(name: str, value: Any, rank: int) -> tuple[int, ...]:
    """Give one integer for each pooled axis. The usual spellings come first, and call nothing."""
    if type(value) is int:
        return (value,) * rank
    if type(value) in (tuple, list) and len(value) == rank:
        for entry in value:
            if type(entry) is not int:
                break
        else:
            return tuple(value)
    return tuple([integer(name, entry) for entry in _entries(name, value, rank)])


def _kernel_and_stride(kernel_size: Any, stride: Any, rank: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    kernel = _per_axis("kernel_size", kernel_size, rank)
    if stride is None or (isinstance(stride, (tuple, list)) and not stride):
        return kernel, kernel
    return kernel, _per_axis("stride", stride, rank)


def _output_size(input: Tensor, output_size: Any, rank: int) -> tuple[int, ...]:
    """Read a spatial size in which None keeps the input's."""
    if type(output_size) is int and output_size >= 0:
        return (output_size,) * rank
    entries = zip(_entries("output_size", output_size, rank), input.shape[-rank:], strict=True)
    size = tuple([length if entry is None else integer("output_size", entry) for entry, length in entries])
    for length in size:
        if length < 0:
            raise ValueError(f"output_size is {size}, but can't be negative")
    return size


# What the readers share


def _has_planes(input: Tensor, rank: int, dtypes: frozenset[torch.dtype] = DTYPES) -> bool:
    """Tell an input of one of these dtypes that has channels, and perhaps a batch, before its pooled axes."""
    return input.dtype in dtypes and rank + 1 <= input.dim() <= rank + 2


def _is_autocast(input: Tensor) -> bool:
    """Readers ask for just those functions that PyTorch's autocast runs in float32."""
    return input.dtype in _HALVES and torch.is_autocast_enabled("cpu")


def _is_learnable(number: Any) -> bool:
    return isinstance(number, Tensor) and number.requires_grad


def _needs_grad(input: Tensor) -> bool:
    if is_dynamo_compiling():
        return input.requires_grad and torch.is_grad_enabled()
    return needs_grad(input)


def _maxima(
    operators: tuple[Operator, Operator],
    rank: int,
    input: Tensor,
    arguments: tuple[Any, ...],
    return_indices: Any,
    widens: bool,
    ignores_sizes: bool = False,
) -> Call:
    """Find indices only if someone will read them, and keep them narrow if that is only the backward pass."""
    without_indices, with_indices = operators
    if return_indices:
        return Call(with_indices, (*arguments, torch.int64), widens, ignores_sizes=ignores_sizes)
    if not _needs_grad(input):
        return Call(without_indices, arguments, widens, ignores_sizes=ignores_sizes)
    index_dtype = torch.int32 if math.prod(input.shape[-rank:]) < 2**31 else torch.int64
    return Call(with_indices, (*arguments, index_dtype), widens, drops_indices=True)


# The readers


def max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: Any = False,
    return_indices: Any = False,
) -> Call | None:
    if not _has_planes(input, rank):
        return None
    kernel_size, stride = _kernel_and_stride(kernel_size, stride, rank)
    padding = _per_axis("padding", padding, rank)
    dilation = _per_axis("dilation", dilation, rank)
    window = kernel_size, stride, padding, dilation, bool(ceil_mode)
    widens = rank == 3 and not return_indices and _is_autocast(input)
    return _maxima(
        (_table.max_pool, _table.max_pool_with_indices), rank, input, window, return_indices, widens, ignores_sizes=True
    )


def avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: Any = False,
    count_include_pad: Any = True,
    divisor_override: Any = None,
) -> Call | None:
    if not _has_planes(input, rank):
        return None
    kernel_size, stride = _kernel_and_stride(kernel_size, stride, rank)
    window = kernel_size, stride, _per_axis("padding", padding, rank), bool(ceil_mode)
    if divisor_override is not None:
        divisor_override = integer("divisor_override", divisor_override)
    widens = rank == 3 and _is_autocast(input)
    return Call(_table.avg_pool, (*window, bool(count_include_pad), divisor_override), widens, ignores_sizes=True)


def adaptive_max_pool(rank: int, input: Tensor, output_size: Any, return_indices: Any = True) -> Call | None:
    if not _has_planes(input, rank):
        return None
    operators = _table.adaptive_max_pool, _table.adaptive_max_pool_with_indices
    size = _output_size(input, output_size, rank)
    widens = rank == 3 and _is_autocast(input)
    return _maxima(operators, rank, input, (size,), return_indices, widens, ignores_sizes=output_size is not None)


def adaptive_avg_pool(rank: int, input: Tensor, output_size: Any) -> Call | None:
    if not _has_planes(input, rank):
        return None
    size = _output_size(input, output_size, rank)
    widens = rank == 3 and _is_autocast(input)
    return Call(_table.adaptive_avg_pool, (size,), widens, ignores_sizes=output_size is not None)


def lp_pool(rank: int, input: Tensor, norm_type: Any, kernel_size: Any, stride: Any, ceil_mode: Any) -> Call | None:
    if not _has_planes(input, rank, _FLOATS) or _is_learnable(norm_type):
        return None
    norm_type = float(norm_type)
    kernel_size, stride = _kernel_and_stride(kernel_size, stride, rank)
    widens = rank == 3 and _is_autocast(input)
    return Call(_table.lp_pool, (norm_type, kernel_size, stride, bool(ceil_mode)), widens)


def local_response_norm(_: int, input: Tensor, size: Any, alpha: Any, beta: Any, k: Any) -> Call | None:
    if input.dtype not in _FLOATS or not 3 <= input.dim() <= 64:
        return None
    if _is_learnable(alpha) or _is_learnable(beta) or _is_learnable(k):
        return None
    # PyTorch returns an empty input itself. A size that is being recorded may depend on the data, so isn't asked.
    if not is_compiling() and not is_watched() and input.numel() == 0:
        return None
    widens = input.dim() > 3 and _is_autocast(input)
    return Call(_table.local_response_norm, (integer("size", size), float(alpha), float(beta), float(k)), widens)


def _samples_for(input: Tensor, rank: int, samples: Tensor | None) -> Tensor:
    """Give each plane its random samples, in float32 or wider."""
    planes = input.shape[:-rank]
    if samples is None:
        # The same draw as PyTorch's, so that one seed gives both the same windows.
        dtype = input.dtype if input.dtype in _FLOATS else torch.float32
        samples = torch.rand((*planes, rank), dtype=dtype, device=input.device)
    elif samples.dim() == 3:
        samples = samples[0] if len(planes) == 1 else samples[: planes[0]]
    return samples.detach().to(torch.promote_types(samples.dtype, torch.float32))


def fractional_max_pool(
    rank: int, input: Tensor, kernel_size: Any, output_size: Any, output_ratio: Any, return_indices: Any, samples: Any
) -> Call | None:
    if not _has_planes(input, rank) or (samples is not None and samples.dtype not in _FLOATS):
        return None
    if output_size is None:
        if output_ratio is None:
            raise ValueError(f"fractional_max_pool{rank}d needs output_size or output_ratio")
        ratios = zip(input.shape[-rank:], _entries("output_ratio", output_ratio, rank), strict=True)
        output_size = [torch.sym_int(length * ratio) for length, ratio in ratios]
    kernel_size = _per_axis("kernel_size", kernel_size, rank)
    size = _output_size(input, output_size, rank)
    if 0 in size:
        return None
    operators = _table.fractional_max_pool, _table.fractional_max_pool_with_indices
    arguments = _samples_for(input, rank, samples), kernel_size, size
    return _maxima(operators, rank, input, arguments, return_indices, _is_autocast(input))


def max_unpool(
    rank: int, input: Tensor, indices: Tensor, kernel_size: Any, stride: Any, padding: Any, output_size: Any
) -> Call | None:
    if not _has_planes(input, rank) or indices.dtype not in DTYPES:
        return None
    try:
        window = *_kernel_and_stride(kernel_size, stride, rank), _per_axis("padding", padding, rank)
    except (TypeError, ValueError):
        if output_size is None:
            raise
        window = (1,) * rank, (1,) * rank, (0,) * rank  # beside a size, the windows are only a hint
    if output_size is None:
        output_size = [(n - 1) * s + k - 2 * p for n, k, s, p in zip(input.shape[-rank:], *window, strict=True)]
    elif isinstance(output_size, (tuple, list)) and len(output_size) in (input.dim(), rank + 2):
        output_size = output_size[-rank:]
    size = _output_size(input, output_size, rank)
    return Call(_table.max_unpool_windows, (indices, *window, size), _is_autocast(input))


def _is_surely_negative(count: Any) -> bool:
    """Give False for a count that a tracer takes from the data."""
    if type(count) is int and not is_dynamo_compiling():
        return count < 0
    from torch.fx.experimental.symbolic_shapes import guard_or_false  # which imports SymPy

    return guard_or_false(count < 0)


def _as_scalar(value: Any) -> Any:
    """Turn a number of NumPy's or another library's into Python's, as an operator needs. Leave anything else."""
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, (numbers.Integral, np.bool_)):
        return int(value)
    if isinstance(value, (numbers.Real, ml_dtypes.bfloat16)):
        return float(value)
    return value


def _count_segments(groups: Tensor, by_ids: bool, num_segments: Any) -> Any:
    if num_segments is not None:
        count = integer("num_segments", num_segments)
        if _is_surely_negative(count):
            raise ValueError(f"num_segments must be at least 0, got {count}")
        return count
    if not by_ids:
        return torch.sym_max(groups.numel() - 1, 0)
    if not groups.numel():
        return 0
    largest_id = int(groups.long().max())
    return min(max(largest_id + 1, 0), 2**62)


def segment_pool(
    input: Tensor,
    method: Any,
    groups: Tensor,
    by_ids: bool,
    num_segments: Any,
    axis: Any,
    return_indices: Any,
    ddof: Any,
    fill_value: Any,
) -> Call | None:
    if input.dtype not in DTYPES or groups.dtype not in DTYPES:
        return None
    axis = integer("axis", axis)
    if not -input.dim() <= axis < input.dim():
        raise ValueError(f"axis must be one of the {input.dim()} that input has, got {axis}")
    count = _count_segments(groups, by_ids, num_segments)
    arguments = groups, by_ids, count, axis % input.dim(), method, _as_scalar(fill_value)
    if isinstance(ddof, bool) or not isinstance(ddof, (numbers.Real, torch.SymInt, torch.SymFloat)):
        raise TypeError(f"ddof must be a real number, got {type(ddof).__name__}")
    if ddof != 0:
        if return_indices or method not in ("var", "std"):
            raise ValueError(f"ddof is only for the methods 'var' and 'std', without return_indices; got {method!r}")
        return Call(_region_table.segment_pool_with_ddof, (*arguments, float(ddof)))
    if return_indices or (method in ("max", "min") and _needs_grad(input)):
        return Call(
            _region_table.segment_pool_with_indices, (*arguments, torch.int64), drops_indices=not return_indices
        )
    return Call(_region_table.segment_pool, arguments)


def pool_boxes(pool: Operator, input: Tensor, boxes: Tensor, output_size: Any, scale: Any, *rest: Any) -> Call | None:
    """Read a call of `roi_pool` or `roi_align`."""
    if input.dtype not in DTYPES or boxes.dtype not in DTYPES:
        return None
    if input.dim() != 4 or boxes.dim() != 2:
        raise ValueError(f"input must be (N, C, H, W) and boxes (K, 5), got {input.shape} and {boxes.shape}")
    size = _per_axis("output_size", output_size, 2)
    if min(size) < 0:
        raise ValueError(f"output_size is {size}, but can't be negative")
    return Call(pool, (boxes.detach(), size, float(scale), *rest))
