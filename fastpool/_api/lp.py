"""Lp pooling and its gradient."""

from __future__ import annotations

import math
from typing import Any

from numpy.typing import ArrayLike

from .._check._windows import SLIDING
from .._check.arguments import Flag, Integer, Padding, PerAxis, Real, real_number
from .._check.arrays import FLOATS, Array, checked_type, gradient_shape, native, spatial_axes, with_values
from .._check.outputs import Norm, Output
from .._run._call import call
from .._run._operation import Operation
from .._run.recompute import blockwise, by_norms, to_largest_magnitudes
from .operations import pooling
from .public import RANK, of_ranks


def _checked(input: Array, rank: int, channels_last: Any, norm_type: Any) -> tuple[range, float]:
    checked_type(input, "input", FLOATS)
    if not (p := real_number(norm_type, "norm_type")) > 0:
        raise ValueError(f"norm_type must be above 0, got {p}")
    return spatial_axes(input.shape, "input", rank, channels_last), p


def _describe(input: Array, *options: Any) -> Operation:
    axes, p = _checked(input, *options)
    return pooling([Output("lp_norm", native(input.dtype), Norm(p))], SLIDING, axes)


def _lp_poolNd(
    input: ArrayLike,
    norm_type: Real,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: Flag = False,
    *,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Take the p-norm of each {N}-d window: ``sum(abs(x) ** p) ** (1 / p)`` over its real taps.

    The input must hold floats. A result overflows only if the norm itself does.

    {parameters}

    Returns
    -------
    ndarray
        In the input's dtype and memory order.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> fastpool.lp_pool{N}d(np.array([3.0, -4], ndmin={N}), 2, {row2}).item()
    5.0
    """
    window = kernel_size, stride, padding, dilation, ceil_mode
    return call(_describe, (input,), (RANK, channels_last, norm_type), window, out, threads)


def _describe_gradient(grad_output: Array, input: Array, *options: Any) -> Operation:
    gradient_shape(grad_output, input)
    (axes, p), dtypes = _checked(input, *options), (grad_output.dtype, input.dtype)
    one_block = to_largest_magnitudes(*dtypes) if p == math.inf else by_norms(*dtypes, p)
    return blockwise(grad_output, SLIDING, axes, one_block)


def _lp_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike,
    norm_type: Real,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: Flag = False,
    *,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    channels_last: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Compute the gradient of `lp_pool{N}d`.

    It is 0 at a tap that is 0. For an infinite p it goes to each window's first largest magnitude.

    {parameters}

    Returns
    -------
    ndarray
        The whole gradient of the input, in the dtype of `grad_output`.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> x, grad = np.array([3.0, -4], ndmin={N}), np.array([5.0], ndmin={N})
    >>> fastpool.lp_pool{N}d_backward(grad, x, 2, {row2}).ravel().tolist()
    [3.0, -4.0]
    """
    window = kernel_size, stride, padding, dilation, ceil_mode
    return call(
        _describe_gradient, (grad_output, with_values(input)), (RANK, channels_last, norm_type), window, out, threads
    )


lp_pool1d, lp_pool2d, lp_pool3d = of_ranks(_lp_poolNd)
lp_pool1d_backward, lp_pool2d_backward, lp_pool3d_backward = of_ranks(_lp_poolNd_backward)
