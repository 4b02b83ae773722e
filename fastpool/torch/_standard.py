"""Pooling in PyTorch's own operators: its functions, and the `standard` column of the table of operators.

Transforms and exporters that know only standard operators see these.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import _private

_Sizes = Sequence[int]
_FAMILIES = ("max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool", "lp_pool", "max_unpool")

# By family and rank. They are taken now, since a program may later put fastpool's in their place.
PYTORCH: dict[tuple[str, int], Callable[..., Any]] = {
    (family, rank): getattr(F, f"{family}{rank}d") for family in _FAMILIES for rank in (1, 2, 3)
}
PYTORCH |= {("fractional_max_pool", rank): getattr(F, f"fractional_max_pool{rank}d") for rank in (2, 3)}
PYTORCH["local_response_norm", 0] = F.local_response_norm


def _narrowed(output: tuple[Tensor, Tensor], index_dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    return output[0], output[1].to(index_dtype)


def _planes(tensor: Tensor, rank: int) -> Tensor:
    """``flatten``, which batched gradients lack."""
    return tensor.reshape(*tensor.shape[:-rank], math.prod(tensor.shape[-rank:]))


def max_pool(input: Tensor, kernel_size: _Sizes, *window: Any) -> Any:
    return PYTORCH["max_pool", len(kernel_size)](input, kernel_size, *window)


def max_pool_with_indices(input: Tensor, *args: Any) -> tuple[Tensor, Tensor]:
    return _narrowed(max_pool(input, *args[:-1], True), args[-1])


def adaptive_max_pool(input: Tensor, size: _Sizes, return_indices: bool = False) -> Any:
    return PYTORCH["adaptive_max_pool", len(size)](input, size, return_indices)


def adaptive_max_pool_with_indices(input: Tensor, size: _Sizes, index_dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    return _narrowed(adaptive_max_pool(input, size, True), index_dtype)


def fractional_max_pool(input: Tensor, samples: Tensor, kernel_size: _Sizes, size: _Sizes) -> Tensor:
    return fractional_max_pool_with_indices(input, samples, kernel_size, size, torch.int64)[0]


def fractional_max_pool_with_indices(
    input: Tensor, samples: Tensor, kernel_size: _Sizes, size: _Sizes, index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    wide = torch.promote_types(input.dtype, torch.float32)
    samples = samples.to(wide) if samples.dim() == 3 else samples.to(wide)[None]
    values, indices = PYTORCH["fractional_max_pool", len(size)](input.to(wide), kernel_size, size, None, True, samples)
    return values.to(input.dtype), indices.to(index_dtype)


def max_pool_backward(grad: Tensor, input_size: _Sizes, _: bool, indices: Tensor, *window: Any) -> Tensor:
    rank = len(input_size)
    zeros = grad.new_zeros(*grad.shape[:-rank], math.prod(input_size))
    sums = zeros.scatter_add(-1, _planes(indices, rank).long(), _planes(grad, rank))
    return sums.reshape(*grad.shape[:-rank], *input_size)


def gather(planes: Tensor, indices: Tensor, rank: int) -> Tensor:
    return _planes(planes, rank).gather(-1, _planes(indices, rank).long()).reshape(indices.shape)


def avg_pool(input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, *options: Any) -> Tensor:
    if len(kernel_size) == 1:  # whose own function takes no divisor
        return avg_pool(input.unsqueeze(-2), [1, *kernel_size], [1, *stride], [0, *padding], *options).squeeze(-2)
    return PYTORCH["avg_pool", len(kernel_size)](input, kernel_size, stride, padding, *options)


def avg_pool_backward(grad: Tensor, input_size: _Sizes, _: bool, *args: Any) -> Tensor:
    rank = len(input_size)
    if rank == 1:
        window = [1, *args[0]], [1, *args[1]], [0, *args[2]]
        return avg_pool_backward(grad.unsqueeze(-2), [1, *input_size], False, *window, *args[3:]).squeeze(-2)
    backward = torch.ops.aten.avg_pool2d_backward if rank == 2 else torch.ops.aten.avg_pool3d_backward
    return backward(grad, grad.new_zeros(*grad.shape[:-rank], *input_size), *args)


def adaptive_avg_pool(input: Tensor, size: _Sizes) -> Tensor:
    return PYTORCH["adaptive_avg_pool", len(size)](input, size)


def adaptive_avg_pool_backward(grad: Tensor, input_size: _Sizes, _: bool) -> Tensor:
    rank = len(input_size)
    if rank == 1:
        return adaptive_avg_pool_backward(grad.unsqueeze(-2), [1, *input_size], False).squeeze(-2)
    backward = _private.ADAPTIVE_AVG_POOL_BACKWARD[rank]
    if backward is not None:
        return backward(grad, grad.new_zeros(*grad.shape[:-rank], *input_size))
    for axis, length in enumerate(input_size, -rank):
        grad = _share_along_rows(grad.movedim(axis, -1), length).movedim(-1, axis)
    return grad


def _share_along_rows(grad: Tensor, length: int) -> Tensor:
    """Give the gradient of adaptive averages along the last axis, of that length in the input."""
    count = grad.shape[-1]
    windows = [range(i * length // count, ((i + 1) * length + count - 1) // count) for i in range(count)]
    shares = grad / torch.tensor([len(window) for window in windows], device=grad.device)
    owners = torch.tensor(
        [i for i, window in enumerate(windows) for _ in window], dtype=torch.int64, device=grad.device
    )
    taps = torch.tensor([tap for window in windows for tap in window], dtype=torch.int64, device=grad.device)
    return grad.new_zeros(*grad.shape[:-1], length).index_add(-1, taps, shares.index_select(-1, owners))


def _signed_power(x: Tensor, exponent: float) -> Tensor:
    """Give sign(x) * |x|**exponent, with the value 0 and a finite derivative at 0."""
    if exponent == 1:
        return x
    return x.sign() * torch.where(x == 0, 1, x.abs()) ** exponent


def _sums(x: Tensor, kernel_size: _Sizes, stride: _Sizes, ceil_mode: bool) -> Tensor:
    """With no ``divisor_override``, which ONNX lacks."""
    if ceil_mode:
        x = F.pad(x, [n for k, s in zip(kernel_size[::-1], stride[::-1], strict=True) for n in (0, min(k, s) - 1)])
    return avg_pool(x, kernel_size, stride, [0] * len(stride)) * math.prod(kernel_size)


def lp_pool(input: Tensor, p: float, kernel_size: _Sizes, stride: _Sizes, ceil_mode: bool) -> Tensor:
    if p == math.inf:
        return max_pool(input.abs(), kernel_size, stride, 0, 1, ceil_mode)
    x = input if torch.onnx.is_in_onnx_export() else input.double()  # ONNX Runtime can't average doubles
    sums = _sums(_signed_power(x.abs(), p), kernel_size, stride, ceil_mode)
    return _signed_power(sums, 1 / p).to(input.dtype)


def lp_pool_backward(grad: Tensor, input: Tensor, p: float, kernel_size: _Sizes, stride: _Sizes, ceil: bool) -> Tensor:
    """Give sign(x) * |x|**(p - 1) times the sum of grad * norm**(1 - p) over the windows that hold x."""
    x = input.double()
    size = input.shape[-len(kernel_size) :]
    if p == math.inf:
        _, indices = max_pool(x.detach().abs(), kernel_size, stride, 0, 1, ceil, True)
        return (x.sign() * max_pool_backward(grad.double(), size, False, indices)).to(input.dtype)
    weighted = grad.double() * _signed_power(lp_pool(x, p, kernel_size, stride, ceil), 1 - p)
    spread = avg_pool_backward(weighted, size, False, kernel_size, stride, [0] * len(stride), ceil, False, 1)
    return (_signed_power(x, p - 1) * spread).to(input.dtype)


def _wins(indices: Tensor, size: _Sizes) -> Tensor:
    """Tell which of repeated indices comes last."""
    flat = _planes(indices, len(size)).long()
    order = torch.arange(flat.shape[-1], device=flat.device).expand_as(flat)
    last = flat.new_zeros(*flat.shape[:-1], math.prod(size)).scatter_reduce(-1, flat, order, "amax")
    return (last.gather(-1, flat) == order).reshape(indices.shape)


def max_unpool(input: Tensor, indices: Tensor, *sizes: _Sizes) -> Tensor:
    return max_pool_backward(torch.where(_wins(indices, sizes[-1]), input, 0), sizes[-1], False, indices)


def max_unpool_backward(grad: Tensor, indices: Tensor, rank: int) -> Tensor:
    return torch.where(_wins(indices, grad.shape[-rank:]), gather(grad, indices, rank), 0)


def local_response_norm(input: Tensor, *args: Any) -> Tensor:
    return PYTORCH["local_response_norm", 0](input, *args)


def local_response_norm_backward(grad: Tensor, input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    def channel_mean(x: Tensor, below: int, above: int) -> Tensor:
        padded = F.pad(x.movedim(1, -1), (below, above))
        rows = padded.reshape(-1, 1, padded.shape[-1])
        return PYTORCH["avg_pool", 1](rows, size, 1).reshape(*padded.shape[:-1], x.shape[1]).movedim(-1, 1)

    if input.shape[1] == 0:  # which PyTorch can't average
        return grad.clone()
    wide = torch.promote_types(input.dtype, torch.float32)
    x = input.to(wide)
    below = size // 2
    above = (size - 1) // 2
    base = k + alpha * channel_mean(x * x, below, above)
    direct = grad.to(wide) * base**-beta
    return (direct - 2 * alpha * beta * x * channel_mean(direct * x / base, above, below)).to(input.dtype)
