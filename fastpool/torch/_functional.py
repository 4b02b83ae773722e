"""The public functions, which have the signatures of ``torch.nn.functional``'s. Pickles of them name this module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._api.public import RANK
from .._check.arguments import Integer, OutputSize, PerAxis, Real
from . import _calls, _docstrings
from ._docstrings import of_ranks
from ._standard import PYTORCH
from ._steps import pool, pool_once


def _max_poolNd(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    arguments = kernel_size, stride, padding, dilation, ceil_mode, return_indices
    output = pool(_calls.max_pool, RANK, input, arguments)
    return PYTORCH["max_pool", RANK](input, *arguments) if output is None else output


@_docstrings.averages
def avg_pool1d(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    arguments = kernel_size, () if stride is None else stride, padding, ceil_mode, count_include_pad
    output = pool(_calls.avg_pool, 1, input, arguments)
    return PYTORCH["avg_pool", 1](input, *arguments) if output is None else output


def _avg_poolNd(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Integer | None = None,
) -> Tensor:
    stride = () if stride is None else stride
    arguments = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    output = pool(_calls.avg_pool, RANK, input, arguments)
    return PYTORCH["avg_pool", RANK](input, *arguments) if output is None else output


def _adaptive_max_poolNd(input: Tensor, output_size: OutputSize, return_indices: bool = False) -> Any:
    arguments = output_size, return_indices
    output = pool(_calls.adaptive_max_pool, RANK, input, arguments)
    return PYTORCH["adaptive_max_pool", RANK](input, *arguments) if output is None else output


def _adaptive_avg_poolNd(input: Tensor, output_size: OutputSize) -> Tensor:
    output = pool(_calls.adaptive_avg_pool, RANK, input, (output_size,))
    return PYTORCH["adaptive_avg_pool", RANK](input, output_size) if output is None else output


def _lp_poolNd(
    input: Tensor, norm_type: Real, kernel_size: PerAxis, stride: PerAxis | None = None, ceil_mode: bool = False
) -> Tensor:
    arguments = norm_type, kernel_size, stride, ceil_mode
    output = pool(_calls.lp_pool, RANK, input, arguments)
    return PYTORCH["lp_pool", RANK](input, *arguments) if output is None else output


def _fractional_max_poolNd(
    input: Tensor,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: Real | Sequence[Real] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    arguments = input, kernel_size, output_size, output_ratio, return_indices, _random_samples
    tensors = (input,) if _random_samples is None else (input, _random_samples)
    output = pool_once(_calls.fractional_max_pool, tensors, (RANK, *arguments))
    return PYTORCH["fractional_max_pool", RANK](*arguments) if output is None else output


def _max_unpoolNd(
    input: Tensor,
    indices: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[Integer] | None = None,
) -> Tensor:
    arguments = input, indices, kernel_size, stride, padding, output_size
    output = pool_once(_calls.max_unpool, (input, indices), (RANK, *arguments))
    return PYTORCH["max_unpool", RANK](*arguments) if output is None else output


@_docstrings.normalised
def local_response_norm(input: Tensor, size: Integer, alpha: Real = 1e-4, beta: Real = 0.75, k: Real = 1.0) -> Tensor:
    output = pool(_calls.local_response_norm, 0, input, (size, alpha, beta, k))
    return PYTORCH["local_response_norm", 0](input, size, alpha, beta, k) if output is None else output


max_pool1d, max_pool2d, max_pool3d = of_ranks(_max_poolNd, _docstrings.maxima)
avg_pool2d, avg_pool3d = of_ranks(_avg_poolNd, _docstrings.averages, (2, 3))
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = of_ranks(
    _adaptive_max_poolNd, _docstrings.adaptive_maxima
)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = of_ranks(
    _adaptive_avg_poolNd, _docstrings.adaptive_averages
)
lp_pool1d, lp_pool2d, lp_pool3d = of_ranks(_lp_poolNd, _docstrings.norms)
fractional_max_pool2d, fractional_max_pool3d = of_ranks(_fractional_max_poolNd, _docstrings.fractional_maxima, (2, 3))
max_unpool1d, max_unpool2d, max_unpool3d = of_ranks(_max_unpoolNd, _docstrings.unpooled)
