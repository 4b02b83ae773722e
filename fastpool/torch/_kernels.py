"""The CPU kernel of each operator: allocate tensors, then let fastpool fill them.

The annotations become the operators' schemas. The number of pooled axes is the length of a per-axis argument.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import fastpool

from .._check._windows import any_axes_windows
from . import _layouts
from ._layouts import in_format_of, is_channels_last
from ._tensors import dense_view, threads, view


def _by_rank(name: str, ranks: Sequence[int] = (1, 2, 3)) -> dict[int, Callable[..., Any]]:
    return {rank: getattr(fastpool, name.format(rank)) for rank in ranks}


_MAX = _by_rank("max_pool{}d")
_ADAPTIVE_MAX = _by_rank("adaptive_max_pool{}d")
_FRACTIONAL_MAX = _by_rank("fractional_max_pool{}d", (2, 3))
_MAX_BACKWARD = _by_rank("max_pool{}d_backward")
_ADAPTIVE_MAX_BACKWARD = _by_rank("adaptive_max_pool{}d_backward")
_FRACTIONAL_MAX_BACKWARD = _by_rank("fractional_max_pool{}d_backward", (2, 3))
_AVG = _by_rank("avg_pool{}d")
_AVG_BACKWARD = _by_rank("avg_pool{}d_backward")
_ADAPTIVE_AVG = _by_rank("adaptive_avg_pool{}d")
_ADAPTIVE_AVG_BACKWARD = _by_rank("adaptive_avg_pool{}d_backward")
_LP = _by_rank("lp_pool{}d")
_LP_BACKWARD = _by_rank("lp_pool{}d_backward")
_UNPOOL = _by_rank("max_unpool{}d")
_UNPOOL_BACKWARD = _by_rank("max_unpool{}d_backward")


@functools.lru_cache(maxsize=1024)
def _pooled_size(shape: tuple[int, ...], kernel_size: tuple[int, ...], *geometry: Any) -> tuple[int, ...]:
    return tuple([w.count for w in any_axes_windows(tuple(shape), None, kernel_size, *geometry, None).values()])


def max_pool(
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
) -> Tensor:
    geometry = tuple(kernel_size), tuple(stride), tuple(padding), tuple(dilation), ceil_mode
    output = _layouts.maxima(input, _pooled_size(input.shape, *geometry), False)
    _MAX[len(kernel_size)](view(input), *geometry, out=view(output), threads=threads())
    return output


def _with_indices(
    pool: Callable[..., Any], input: Tensor, output: Tensor, index_dtype: torch.dtype, *args: Any, **kwargs: Any
) -> tuple[Tensor, Tensor]:
    indices = _layouts.indices_for(output, index_dtype)
    out = view(output), view(indices)
    pool(view(input), *args, **kwargs, return_indices=True, index_dtype=out[1].dtype, out=out, threads=threads())
    return output, indices


def max_pool_with_indices(
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
    index_dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    geometry = tuple(kernel_size), tuple(stride), tuple(padding), tuple(dilation), ceil_mode
    output = _layouts.maxima(input, _pooled_size(input.shape, *geometry), True)
    return _with_indices(_MAX[len(kernel_size)], input, output, index_dtype, *geometry)


def adaptive_max_pool(input: Tensor, output_size: Sequence[int]) -> Tensor:
    output = _layouts.pooled(input, output_size)
    _ADAPTIVE_MAX[len(output_size)](view(input), tuple(output_size), out=view(output), threads=threads())
    return output


def adaptive_max_pool_with_indices(
    input: Tensor, output_size: Sequence[int], index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    output = _layouts.pooled(input, output_size)
    return _with_indices(_ADAPTIVE_MAX[len(output_size)], input, output, index_dtype, tuple(output_size))


def fractional_max_pool(
    input: Tensor, samples: Tensor, kernel_size: Sequence[int], output_size: Sequence[int]
) -> Tensor:
    output = _layouts.empty(input, output_size)
    pool, sizes = _FRACTIONAL_MAX[len(kernel_size)], (tuple(kernel_size), tuple(output_size))
    pool(view(input), *sizes, random_samples=view(samples), out=view(output), threads=threads())
    return output


def fractional_max_pool_with_indices(
    input: Tensor, samples: Tensor, kernel_size: Sequence[int], output_size: Sequence[int], index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    pool, sizes = _FRACTIONAL_MAX[len(kernel_size)], (tuple(kernel_size), tuple(output_size))
    output = _layouts.empty(input, output_size)
    return _with_indices(pool, input, output, index_dtype, *sizes, random_samples=view(samples))


def _backward(
    by_rank: dict[int, Callable[..., Any]], grad: Tensor, input_size: Sequence[int], channels_last: bool, *args: Any
) -> Tensor:
    """Run a backward function that needs only its input's shape."""
    output = _layouts.empty(grad, input_size, channels_last)
    out = view(output)
    by_rank[len(input_size)](dense_view(grad, channels_last), out.shape, *args, out=out, threads=threads())
    return output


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
    geometry = tuple(kernel_size), tuple(stride), tuple(padding), tuple(dilation), ceil_mode
    return _backward(_MAX_BACKWARD, grad, input_size, channels_last, *geometry, view(indices))


def adaptive_max_pool_backward(grad: Tensor, input_size: Sequence[int], channels_last: bool, indices: Tensor) -> Tensor:
    return _backward(_ADAPTIVE_MAX_BACKWARD, grad, input_size, channels_last, view(indices))


def fractional_max_pool_backward(
    grad: Tensor, input_size: Sequence[int], channels_last: bool, indices: Tensor
) -> Tensor:
    return _backward(_FRACTIONAL_MAX_BACKWARD, grad, input_size, channels_last, view(indices))


def avg_pool(
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    window = tuple(kernel_size), tuple(stride), tuple(padding)
    options = ceil_mode, count_include_pad, divisor_override
    output = _layouts.pooled(input, _pooled_size(input.shape, *window, 1, ceil_mode))
    # PyTorch truncates integer averages.
    _AVG[len(kernel_size)](view(input), *window, *options, rounding="trunc", out=view(output), threads=threads())
    return output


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
    arguments = tuple(kernel_size), tuple(stride), tuple(padding), ceil_mode, count_include_pad, divisor_override
    return _backward(_AVG_BACKWARD, grad, input_size, channels_last, *arguments)


def adaptive_avg_pool(input: Tensor, output_size: Sequence[int]) -> Tensor:
    output = _layouts.adaptive_averages(input, output_size)
    pool = _ADAPTIVE_AVG[len(output_size)]
    pool(view(input), tuple(output_size), rounding="trunc", out=view(output), threads=threads())
    return output


def adaptive_avg_pool_backward(grad: Tensor, input_size: Sequence[int], channels_last: bool) -> Tensor:
    return _backward(_ADAPTIVE_AVG_BACKWARD, grad, input_size, channels_last)


def lp_pool(
    input: Tensor, norm_type: float, kernel_size: Sequence[int], stride: Sequence[int], ceil_mode: bool
) -> Tensor:
    window = tuple(kernel_size), tuple(stride)
    output = _layouts.norms(input, _pooled_size(input.shape, *window, 0, 1, ceil_mode))
    _LP[len(kernel_size)](view(input), norm_type, *window, ceil_mode, out=view(output), threads=threads())
    return output


def lp_pool_backward(
    grad: Tensor, input: Tensor, norm_type: float, kernel_size: Sequence[int], stride: Sequence[int], ceil_mode: bool
) -> Tensor:
    rank = len(kernel_size)
    arguments = norm_type, tuple(kernel_size), tuple(stride), ceil_mode
    output = in_format_of(input, input.shape[-rank:])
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
    output = _layouts.unpooled(input, output_size)
    window = [tuple([max(n, low) for n in sizes]) for sizes, low in ((kernel_size, 1), (stride, 1), (padding, 0))]
    unpool = _UNPOOL[len(output_size)]
    unpool(view(input), view(indices), *window, tuple(output_size), out=view(output), threads=threads())
    return output


def max_unpool(input: Tensor, indices: Tensor, output_size: Sequence[int]) -> Tensor:
    """For unknown windows, each of which may then hold the whole plane."""
    return max_unpool_windows(input, indices, output_size, [1], [0], output_size)


def max_unpool_backward(grad: Tensor, indices: Tensor, rank: int) -> Tensor:
    output = in_format_of(grad, indices.shape[-rank:])
    _UNPOOL_BACKWARD[rank](view(grad), view(indices), out=view(output), threads=threads())
    return output


def local_response_norm(input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    output = _layouts.normalised(input)
    fastpool.local_response_norm(view(input), size, alpha, beta, k, out=view(output), threads=threads())
    return output


def local_response_norm_backward(grad: Tensor, input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    output = in_format_of(input, input.shape[2:])
    grads = dense_view(grad, is_channels_last(input, input.dim() - 2))
    fastpool.local_response_norm_backward(grads, view(input), size, alpha, beta, k, out=view(output), threads=threads())
    return output
