"""The CPU kernel of each operator: allocate tensors, then let fastpool fill them.

The annotations become the operators' schemas. The number of pooled axes is the length of a per-axis argument.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import fastpool

from . import _launches, _layouts
from ._launches import pooled_size
from ._layouts import in_format_of, is_channels_last
from ._repeats import launched
from ._tensors import dense_view, threads, view


def _by_rank(name: str) -> dict[int, Callable[..., Any]]:
    return {rank: getattr(fastpool, name.format(rank)) for rank in (1, 2, 3)}


def _new(like: Tensor, layout: _layouts.Layout) -> Tensor:
    shape, strides = layout
    if max(shape + strides) >> 63:
        raise ValueError(f"a result of shape {shape} is too large")
    return like.new_empty_strided(shape, strides)


_LP = _by_rank("lp_pool{}d")
_LP_BACKWARD = _by_rank("lp_pool{}d_backward")
_UNPOOL = _by_rank("max_unpool{}d")
_UNPOOL_BACKWARD = _by_rank("max_unpool{}d_backward")


def max_pool(
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
) -> Tensor:
    return launched(_launches.max_pool, input, kernel_size, stride, padding, dilation, ceil_mode)


def max_pool_with_indices(
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
    index_dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    return launched(_launches.max_pool, input, kernel_size, stride, padding, dilation, ceil_mode, index_dtype)


def adaptive_max_pool(input: Tensor, output_size: Sequence[int]) -> Tensor:
    return launched(_launches.adaptive_max_pool, input, output_size)


def adaptive_max_pool_with_indices(
    input: Tensor, output_size: Sequence[int], index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    return launched(_launches.adaptive_max_pool, input, output_size, index_dtype)


def _fractional(input: Tensor, samples: Tensor, kernel_size: Any, size: Any, index_dtype: torch.dtype | None) -> Any:
    pool = getattr(fastpool, f"fractional_max_pool{len(size)}d")
    options = {"random_samples": view(samples), "threads": threads()}
    values = _new(input, _layouts.dense(input, size))
    if index_dtype is None:
        pool(view(input), kernel_size, size, out=view(values), **options)
        return values
    indices = torch.empty_like(values, dtype=index_dtype)
    out = view(values), view(indices)
    pool(view(input), kernel_size, size, return_indices=True, index_dtype=out[1].dtype, out=out, **options)
    return values, indices


def fractional_max_pool(
    input: Tensor, samples: Tensor, kernel_size: Sequence[int], output_size: Sequence[int]
) -> Tensor:
    return _fractional(input, samples, kernel_size, output_size, None)


def fractional_max_pool_with_indices(
    input: Tensor, samples: Tensor, kernel_size: Sequence[int], output_size: Sequence[int], index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    return _fractional(input, samples, kernel_size, output_size, index_dtype)


def max_pool_backward(
    grad: Tensor,
    input_size: Sequence[int],
    channels_last: bool,
    indices: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
) -> Tensor:
    geometry = kernel_size, stride, padding, dilation, ceil_mode
    return launched(_launches.max_pool_backward, grad, input_size, channels_last, *geometry, indices)


def adaptive_max_pool_backward(grad: Tensor, input_size: Sequence[int], channels_last: bool, indices: Tensor) -> Tensor:
    return launched(_launches.adaptive_max_pool_backward, grad, input_size, channels_last, indices)


def fractional_max_pool_backward(
    grad: Tensor, input_size: Sequence[int], channels_last: bool, indices: Tensor
) -> Tensor:
    return launched(_launches.fractional_max_pool_backward, grad, input_size, channels_last, indices)


def avg_pool(
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    arguments = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    return launched(_launches.avg_pool, input, *arguments)


def avg_pool_backward(
    grad: Tensor,
    input_size: Sequence[int],
    channels_last: bool,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    arguments = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    return launched(_launches.avg_pool_backward, grad, input_size, channels_last, *arguments)


def adaptive_avg_pool(input: Tensor, output_size: Sequence[int]) -> Tensor:
    return launched(_launches.adaptive_avg_pool, input, output_size)


def adaptive_avg_pool_backward(grad: Tensor, input_size: Sequence[int], channels_last: bool) -> Tensor:
    return launched(_launches.adaptive_avg_pool_backward, grad, input_size, channels_last)


def lp_pool(
    input: Tensor, norm_type: float, kernel_size: Sequence[int], stride: Sequence[int], ceil_mode: bool
) -> Tensor:
    layout = _layouts.norms(input, pooled_size(input, kernel_size, stride, 0, 1, ceil_mode))
    output = _new(input, layout)
    _LP[len(stride)](view(input), norm_type, kernel_size, stride, ceil_mode, out=view(output), threads=threads())
    return output


def lp_pool_backward(
    grad: Tensor, input: Tensor, norm_type: float, kernel_size: Sequence[int], stride: Sequence[int], ceil_mode: bool
) -> Tensor:
    rank = len(kernel_size)
    arguments = norm_type, tuple(kernel_size), tuple(stride), ceil_mode
    output = input.new_empty_strided(*in_format_of(input, input.shape[-rank:]))
    grads = dense_view(grad, is_channels_last(input, rank))
    _LP_BACKWARD[rank](grads, view(input), *arguments, out=view(output), threads=threads())
    return output


def max_unpool_windows(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    output_size: Sequence[int],
) -> Tensor:
    """The windows don't change the result. They say where the indices point, which lets threads share a plane."""
    output = input.new_empty_strided(*_layouts.unpooled(input, output_size))
    window = [tuple([max(n, low) for n in sizes]) for sizes, low in ((kernel_size, 1), (stride, 1), (padding, 0))]
    unpool = _UNPOOL[len(output_size)]
    unpool(view(input), view(indices), *window, tuple(output_size), out=view(output), threads=threads())
    return output


def max_unpool(input: Tensor, indices: Tensor, output_size: Sequence[int]) -> Tensor:
    """For unknown windows, each of which may then hold the whole plane."""
    return max_unpool_windows(input, indices, output_size, [1], [0], output_size)


def max_unpool_backward(grad: Tensor, indices: Tensor, rank: int) -> Tensor:
    output = grad.new_empty_strided(*in_format_of(grad, indices.shape[-rank:]))
    _UNPOOL_BACKWARD[rank](view(grad), view(indices), out=view(output), threads=threads())
    return output


def local_response_norm(input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    output = input.new_empty_strided(*_layouts.normalised(input))
    fastpool.local_response_norm(view(input), size, alpha, beta, k, out=view(output), threads=threads())
    return output


def local_response_norm_backward(grad: Tensor, input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    output = input.new_empty_strided(*in_format_of(input, input.shape[2:]))
    grads = dense_view(grad, is_channels_last(input, input.dim() - 2))
    fastpool.local_response_norm_backward(grads, view(input), size, alpha, beta, k, out=view(output), threads=threads())
    return output
