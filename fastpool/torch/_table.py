"""The table of ``torch.ops.fastpool.*``: a row for each operator, below the functions that the row names.

Those of segments and boxes are in `_region_table`.

`Operator` says what each column is. Exported programs refer to the schemas, which therefore never change. The number of
pooled axes is the length of a per-axis argument.

Maxima, averages, sums and unpooling are linear once their indices are known, so each of those forward and backward
operators is the other's gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

import fastpool

from .._api import average as average_family
from .._api import max as max_family
from .._api.operations import to_indices
from .._check._windows import ADAPTIVE, FRACTIONAL, SLIDING
from .._check.arrays import Array
from .._run._bound import BoundOperation, bind
from .._run._described import described
from . import _layouts, _small, _standard
from ._layouts import Layout, count_windows, is_channels_last
from ._operator import Gradient, Operator, with_indices
from ._repeats import thread_count

_Sizes = Sequence[int]
_Outputs = tuple[Array, ...]


@cache
def _public(pattern: str, rank: int) -> Callable[..., Any]:
    """Give fastpool's public function of that rank."""
    return getattr(fastpool, pattern.format(rank))


def _input_format(input: Tensor, rank: int) -> tuple[tuple[int, ...], bool]:
    """Give a backward operator's `input_size` and `channels_last`: all that a linear one needs of the input."""
    return tuple(input.shape[-rank:]), is_channels_last(input, rank)


def _backward_layout(grad: Tensor, input_size: _Sizes, channels_last: bool, *_: Any) -> Layout:
    return _layouts.dense(grad, input_size, channels_last)


# What the three kinds of maxima share


def _bind_maxima(outputs: _Outputs, input: Array, kind: int, rank: int, window: tuple[Any, ...]) -> BoundOperation:
    return_indices = len(outputs) > 1
    index_dtype = outputs[1].dtype if return_indices else "int64"
    operation = described(max_family.describe, (input,), kind, rank, False, return_indices, index_dtype)
    return bind(operation, (input,), window, outputs)


def _bind_maxima_backward(
    kind: int, outputs: _Outputs, grad: Array, input_size: _Sizes, _: bool, indices: Array, *window: Any
) -> BoundOperation:
    like = outputs[0]
    operation = described(to_indices, (grad, indices, like), kind, len(input_size), False)
    return bind(operation, (grad, indices), window, outputs, like)


def _maxima_backward_gradient(grad: Tensor, input_size: _Sizes, *_: Any) -> Gradient:
    return Gradient(("indices",), partial(_standard.gather, rank=len(input_size)))


def find_indices_again(
    operator: Operator, gradient: Gradient, saved: tuple[str, ...], options: tuple[Any, ...]
) -> Gradient:
    """Give maxima without indices the gradient of the `operator` with them, which takes `saved` and then `options`.

    It is reached by a graph that was traced without gradients and is then differentiated.
    """

    def pull_back(grad: Tensor, input: Tensor, *others: Tensor) -> Tensor:
        _, indices = operator(input.detach(), *others, *options, torch.int64)
        return gradient.pull_back(grad, indices)

    return Gradient(saved, pull_back)


# Maxima of sliding windows


def _max_pool_layout(input: Tensor, *window: Any) -> Layout:
    return _layouts.maxima(input, count_windows(input, *window), with_indices=False)


def _max_pool_with_indices_layout(input: Tensor, *args: Any) -> Layout:
    return _layouts.maxima(input, count_windows(input, *args[:5]), with_indices=True)


def _bind_max_pool(outputs: _Outputs, input: Array, *args: Any) -> BoundOperation:
    return _bind_maxima(outputs, input, SLIDING, len(args[0]), args[:5])


def _max_pool_with_indices_gradient(input: Tensor, *args: Any) -> Gradient:
    window = args[:5]
    input_format = _input_format(input, len(window[0]))
    return Gradient(("result_indices",), lambda grad, indices: max_pool_backward(grad, *input_format, indices, *window))


def _max_pool_gradient(input: Tensor, *window: Any) -> Gradient:
    gradient = _max_pool_with_indices_gradient(input, *window)
    return find_indices_again(max_pool_with_indices, gradient, ("input",), window)


max_pool = Operator(
    "max_pool(Tensor input, SymInt[] kernel_size, SymInt[] stride, SymInt[] padding, SymInt[] dilation, "
    "bool ceil_mode) -> Tensor",
    layout=_max_pool_layout,
    bind=_bind_max_pool,
    gradient=_max_pool_gradient,
    standard=_standard.max_pool,
)
max_pool_with_indices = Operator(
    "max_pool_with_indices(Tensor input, SymInt[] kernel_size, SymInt[] stride, SymInt[] padding, SymInt[] dilation, "
    "bool ceil_mode, ScalarType index_dtype) -> (Tensor, Tensor)",
    layout=_max_pool_with_indices_layout,
    dtypes=with_indices,
    bind=_bind_max_pool,
    gradient=_max_pool_with_indices_gradient,
    standard=_standard.max_pool_with_indices,
    small=_small.MAX_POOL,
)
max_pool_backward = Operator(
    "max_pool_backward(Tensor grad, SymInt[] input_size, bool channels_last, Tensor indices, SymInt[] kernel_size, "
    "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool ceil_mode) -> Tensor",
    layout=_backward_layout,
    bind=partial(_bind_maxima_backward, SLIDING),
    reformats_grad=True,
    gradient=_maxima_backward_gradient,
    standard=_standard.max_pool_backward,
)


# Maxima of adaptive windows


def _adaptive_max_pool_layout(input: Tensor, output_size: _Sizes, *_: Any) -> Layout:
    return _layouts.pooled(input, output_size)


def _bind_adaptive_max_pool(outputs: _Outputs, input: Array, output_size: _Sizes, *_: Any) -> BoundOperation:
    return _bind_maxima(outputs, input, ADAPTIVE, len(output_size), (output_size,))


def _adaptive_max_pool_with_indices_gradient(input: Tensor, output_size: _Sizes, *_: Any) -> Gradient:
    input_format = _input_format(input, len(output_size))
    return Gradient(("result_indices",), lambda grad, indices: adaptive_max_pool_backward(grad, *input_format, indices))


def _adaptive_max_pool_gradient(input: Tensor, output_size: _Sizes) -> Gradient:
    gradient = _adaptive_max_pool_with_indices_gradient(input, output_size)
    return find_indices_again(adaptive_max_pool_with_indices, gradient, ("input",), (output_size,))


adaptive_max_pool = Operator(
    "adaptive_max_pool(Tensor input, SymInt[] output_size) -> Tensor",
    layout=_adaptive_max_pool_layout,
    bind=_bind_adaptive_max_pool,
    gradient=_adaptive_max_pool_gradient,
    standard=_standard.adaptive_max_pool,
)
adaptive_max_pool_with_indices = Operator(
    "adaptive_max_pool_with_indices(Tensor input, SymInt[] output_size, ScalarType index_dtype) -> (Tensor, Tensor)",
    layout=_adaptive_max_pool_layout,
    dtypes=with_indices,
    bind=_bind_adaptive_max_pool,
    gradient=_adaptive_max_pool_with_indices_gradient,
    standard=_standard.adaptive_max_pool_with_indices,
    small=_small.ADAPTIVE_MAX_POOL,
)
adaptive_max_pool_backward = Operator(
    "adaptive_max_pool_backward(Tensor grad, SymInt[] input_size, bool channels_last, Tensor indices) -> Tensor",
    layout=_backward_layout,
    bind=partial(_bind_maxima_backward, ADAPTIVE),
    reformats_grad=True,
    gradient=_maxima_backward_gradient,
    standard=_standard.max_pool_backward,
)


# Maxima of fractional windows


def _fractional_layout(input: Tensor, samples: Tensor, kernel_size: _Sizes, output_size: _Sizes, *_: Any) -> Layout:
    return _layouts.dense(input, output_size)


def _fill_fractional(
    outputs: _Outputs, input: Array, samples: Array, kernel_size: _Sizes, output_size: _Sizes, *_: Any
) -> None:
    options: dict[str, Any] = {"out": outputs[0]}
    if len(outputs) > 1:
        options = {"out": outputs, "return_indices": True, "index_dtype": outputs[1].dtype}
    pool = _public("fractional_max_pool{}d", len(output_size))
    pool(input, kernel_size, output_size, random_samples=samples, threads=thread_count(), **options)


def _fractional_with_indices_gradient(input: Tensor, samples: Tensor, kernel_size: _Sizes, *_: Any) -> Gradient:
    input_format = _input_format(input, len(kernel_size))

    def pull_back(grad: Tensor, indices: Tensor) -> Tensor:
        return fractional_max_pool_backward(grad, *input_format, indices)

    return Gradient(("result_indices",), pull_back)


def _fractional_gradient(input: Tensor, samples: Tensor, *sizes: _Sizes) -> Gradient:
    gradient = _fractional_with_indices_gradient(input, samples, *sizes)
    return find_indices_again(fractional_max_pool_with_indices, gradient, ("input", "samples"), sizes)


fractional_max_pool = Operator(
    "fractional_max_pool(Tensor input, Tensor samples, SymInt[] kernel_size, SymInt[] output_size) -> Tensor",
    layout=_fractional_layout,
    fill=_fill_fractional,
    gradient=_fractional_gradient,
    standard=_standard.fractional_max_pool,
)
fractional_max_pool_with_indices = Operator(
    "fractional_max_pool_with_indices(Tensor input, Tensor samples, SymInt[] kernel_size, SymInt[] output_size, "
    "ScalarType index_dtype) -> (Tensor, Tensor)",
    layout=_fractional_layout,
    dtypes=with_indices,
    fill=_fill_fractional,
    gradient=_fractional_with_indices_gradient,
    standard=_standard.fractional_max_pool_with_indices,
)
fractional_max_pool_backward = Operator(
    "fractional_max_pool_backward(Tensor grad, SymInt[] input_size, bool channels_last, Tensor indices) -> Tensor",
    layout=_backward_layout,
    bind=partial(_bind_maxima_backward, FRACTIONAL),
    reformats_grad=True,
    gradient=_maxima_backward_gradient,
    standard=_standard.max_pool_backward,
)


# What the two kinds of averages share. `divisor` is `count_include_pad` and `divisor_override`.


def _bind_averages(
    outputs: _Outputs, input: Array, kind: int, rank: int, window: tuple[Any, ...], divisor: Sequence[Any]
) -> BoundOperation:
    rounding = "trunc"  # as PyTorch rounds integers
    operation = described(average_family.describe, (input,), kind, rank, False, None, *divisor, rounding)
    return bind(operation, (input,), window, outputs)


def _bind_averages_backward(
    outputs: _Outputs, grad: Array, kind: int, rank: int, window: tuple[Any, ...], divisor: Sequence[Any]
) -> BoundOperation:
    like = outputs[0]
    operation = described(average_family.describe_gradient, (grad, like), kind, rank, False, *divisor)
    return bind(operation, (grad,), window, outputs, like)


# Averages of sliding windows


def _undilated(kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, ceil_mode: bool) -> tuple[Any, ...]:
    """Give the five arguments of sliding windows."""
    return kernel_size, stride, padding, (1,) * len(kernel_size), ceil_mode


def _avg_pool_layout(input: Tensor, *args: Any) -> Layout:
    return _layouts.pooled(input, count_windows(input, *_undilated(*args[:4])))


def _bind_avg_pool(outputs: _Outputs, input: Array, *args: Any) -> BoundOperation:
    return _bind_averages(outputs, input, SLIDING, len(args[0]), _undilated(*args[:4]), args[4:])


def _bind_avg_pool_backward(outputs: _Outputs, grad: Array, input_size: _Sizes, _: bool, *args: Any) -> BoundOperation:
    return _bind_averages_backward(outputs, grad, SLIDING, len(input_size), _undilated(*args[:4]), args[4:])


def _avg_pool_gradient(input: Tensor, *args: Any) -> Gradient:
    input_format = _input_format(input, len(args[0]))
    return Gradient((), lambda grad: avg_pool_backward(grad, *input_format, *args))


def _avg_pool_backward_gradient(grad: Tensor, input_size: _Sizes, _: bool, *args: Any) -> Gradient:
    return Gradient((), lambda grad: avg_pool(grad, *args))


avg_pool = Operator(
    "avg_pool(Tensor input, SymInt[] kernel_size, SymInt[] stride, SymInt[] padding, bool ceil_mode, "
    "bool count_include_pad, SymInt? divisor_override) -> Tensor",
    layout=_avg_pool_layout,
    bind=_bind_avg_pool,
    gradient=_avg_pool_gradient,
    standard=_standard.avg_pool,
    small=_small.AVG_POOL,
)
avg_pool_backward = Operator(
    "avg_pool_backward(Tensor grad, SymInt[] input_size, bool channels_last, SymInt[] kernel_size, SymInt[] stride, "
    "SymInt[] padding, bool ceil_mode, bool count_include_pad, SymInt? divisor_override) -> Tensor",
    layout=_backward_layout,
    bind=_bind_avg_pool_backward,
    reformats_grad=True,
    gradient=_avg_pool_backward_gradient,
    standard=_standard.avg_pool_backward,
)


# Averages of adaptive windows

_BY_TAPS = False, None  # the `divisor` of windows that have no padding


def _bind_adaptive_avg_pool(outputs: _Outputs, input: Array, output_size: _Sizes) -> BoundOperation:
    return _bind_averages(outputs, input, ADAPTIVE, len(output_size), (output_size,), _BY_TAPS)


def _bind_adaptive_avg_pool_backward(outputs: _Outputs, grad: Array, input_size: _Sizes, _: bool) -> BoundOperation:
    return _bind_averages_backward(outputs, grad, ADAPTIVE, len(input_size), (), _BY_TAPS)


def _adaptive_avg_pool_gradient(input: Tensor, output_size: _Sizes) -> Gradient:
    input_format = _input_format(input, len(output_size))
    return Gradient((), lambda grad: adaptive_avg_pool_backward(grad, *input_format))


def _adaptive_avg_pool_backward_gradient(grad: Tensor, input_size: _Sizes, _: bool) -> Gradient:
    output_size = tuple(grad.shape[-len(input_size) :])
    return Gradient((), lambda grad: adaptive_avg_pool(grad, output_size))


adaptive_avg_pool = Operator(
    "adaptive_avg_pool(Tensor input, SymInt[] output_size) -> Tensor",
    layout=_layouts.adaptive_averages,
    bind=_bind_adaptive_avg_pool,
    gradient=_adaptive_avg_pool_gradient,
    standard=_standard.adaptive_avg_pool,
    small=_small.ADAPTIVE_AVG_POOL,
)
adaptive_avg_pool_backward = Operator(
    "adaptive_avg_pool_backward(Tensor grad, SymInt[] input_size, bool channels_last) -> Tensor",
    layout=_backward_layout,
    bind=_bind_adaptive_avg_pool_backward,
    reformats_grad=True,
    gradient=_adaptive_avg_pool_backward_gradient,
    standard=_standard.adaptive_avg_pool_backward,
)


# Lp pooling


def _lp_pool_layout(input: Tensor, norm_type: float, kernel_size: _Sizes, stride: _Sizes, ceil_mode: bool) -> Layout:
    padding = (0,) * len(kernel_size)
    return _layouts.norms(input, count_windows(input, *_undilated(kernel_size, stride, padding, ceil_mode)))


def _lp_pool_backward_layout(grad: Tensor, input: Tensor, norm_type: float, kernel_size: _Sizes, *_: Any) -> Layout:
    return _layouts.in_format_of(input, input.shape[-len(kernel_size) :])


def _fill_lp_pool(outputs: _Outputs, input: Array, norm_type: float, kernel_size: _Sizes, *rest: Any) -> None:
    pool = _public("lp_pool{}d", len(kernel_size))
    pool(input, norm_type, kernel_size, *rest, out=outputs[0], threads=thread_count())


def _fill_lp_pool_backward(
    outputs: _Outputs, grad: Array, input: Array, norm_type: float, kernel_size: _Sizes, *rest: Any
) -> None:
    backward = _public("lp_pool{}d_backward", len(kernel_size))
    backward(grad, input, norm_type, kernel_size, *rest, out=outputs[0], threads=thread_count())


def _lp_pool_gradient(input: Tensor, *args: Any) -> Gradient:
    return Gradient(("input",), lambda grad, input: lp_pool_backward(grad, input, *args))


lp_pool = Operator(
    "lp_pool(Tensor input, float norm_type, SymInt[] kernel_size, SymInt[] stride, bool ceil_mode) -> Tensor",
    layout=_lp_pool_layout,
    fill=_fill_lp_pool,
    gradient=_lp_pool_gradient,
    standard=_standard.lp_pool,
)
lp_pool_backward = Operator(
    "lp_pool_backward(Tensor grad, Tensor input, float norm_type, SymInt[] kernel_size, SymInt[] stride, "
    "bool ceil_mode) -> Tensor",
    layout=_lp_pool_backward_layout,
    fill=_fill_lp_pool_backward,
    reformats_grad=True,
    standard=_standard.lp_pool_backward,
)


# Unpooling


def _max_unpool_layout(input: Tensor, indices: Tensor, *sizes: _Sizes) -> Layout:
    return _layouts.unpooled(input, sizes[-1])


def _max_unpool_backward_layout(grad: Tensor, indices: Tensor, rank: int) -> Layout:
    return _layouts.in_format_of(grad, indices.shape[-rank:])


def _fill_max_unpool_windows(
    outputs: _Outputs,
    input: Array,
    indices: Array,
    kernel_size: _Sizes,
    stride: _Sizes,
    padding: _Sizes,
    output_size: _Sizes,
) -> None:
    """The windows don't change the result. They say where the indices point, which lets threads share a plane."""
    kernel_size = tuple([max(taps, 1) for taps in kernel_size])
    stride = tuple([max(step, 1) for step in stride])
    padding = tuple([max(width, 0) for width in padding])
    unpool = _public("max_unpool{}d", len(output_size))
    unpool(input, indices, kernel_size, stride, padding, tuple(output_size), out=outputs[0], threads=thread_count())


def _fill_max_unpool(outputs: _Outputs, input: Array, indices: Array, output_size: _Sizes) -> None:
    """The windows are unknown, so each may hold the whole plane."""
    _fill_max_unpool_windows(outputs, input, indices, output_size, [1], [0], output_size)


def _fill_max_unpool_backward(outputs: _Outputs, grad: Array, indices: Array, rank: int) -> None:
    backward = _public("max_unpool{}d_backward", rank)
    backward(grad, indices, out=outputs[0], threads=thread_count())


def _max_unpool_gradient(input: Tensor, indices: Tensor, *sizes: _Sizes) -> Gradient:
    rank = len(sizes[-1])
    return Gradient(("indices",), lambda grad, indices: max_unpool_backward(grad, indices, rank))


def _max_unpool_backward_gradient(grad: Tensor, indices: Tensor, rank: int) -> Gradient:
    output_size = tuple(grad.shape[-rank:])
    return Gradient(("indices",), lambda grad, indices: max_unpool(grad, indices, output_size))


max_unpool = Operator(
    "max_unpool(Tensor input, Tensor indices, SymInt[] output_size) -> Tensor",
    layout=_max_unpool_layout,
    fill=_fill_max_unpool,
    gradient=_max_unpool_gradient,
    standard=_standard.max_unpool,
)
max_unpool_windows = Operator(
    "max_unpool_windows(Tensor input, Tensor indices, SymInt[] kernel_size, SymInt[] stride, SymInt[] padding, "
    "SymInt[] output_size) -> Tensor",
    layout=_max_unpool_layout,
    fill=_fill_max_unpool_windows,
    gradient=_max_unpool_gradient,
    standard=_standard.max_unpool,
)
max_unpool_backward = Operator(
    "max_unpool_backward(Tensor grad, Tensor indices, SymInt rank) -> Tensor",
    layout=_max_unpool_backward_layout,
    fill=_fill_max_unpool_backward,
    gradient=_max_unpool_backward_gradient,
    standard=_standard.max_unpool_backward,
)


# Response norm


def _response_norm_layout(input: Tensor, *_: Any) -> Layout:
    return _layouts.normalised(input)


def like_input_layout(grad: Tensor, input: Tensor, *_: Any) -> Layout:
    return _layouts.in_format_of(input, input.shape[2:])


def _fill_response_norm(outputs: _Outputs, *args: Any) -> None:
    fastpool.local_response_norm(*args, out=outputs[0], threads=thread_count())


def _fill_response_norm_backward(outputs: _Outputs, *args: Any) -> None:
    fastpool.local_response_norm_backward(*args, out=outputs[0], threads=thread_count())


def _response_norm_gradient(input: Tensor, *args: Any) -> Gradient:
    return Gradient(("input",), lambda grad, input: local_response_norm_backward(grad, input, *args))


local_response_norm = Operator(
    "local_response_norm(Tensor input, SymInt size, float alpha, float beta, float k) -> Tensor",
    layout=_response_norm_layout,
    fill=_fill_response_norm,
    gradient=_response_norm_gradient,
    standard=_standard.local_response_norm,
)
local_response_norm_backward = Operator(
    "local_response_norm_backward(Tensor grad, Tensor input, SymInt size, float alpha, float beta, float k) -> Tensor",
    layout=like_input_layout,
    fill=_fill_response_norm_backward,
    reformats_grad=True,
    standard=_standard.local_response_norm_backward,
)
