"""Lp pooling and its gradient."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import Padding, PerAxis, real
from ._arrays import FLOATS, Array, Layout, checked_type, native, spatial_axes
from ._calls import Recipe, call
from ._codes import Family
from ._gradients import adjoint, full_layout, with_values
from ._plan import pool_block, pooling
from ._public import RANK, of_rank
from ._recompute import blockwise, route_to_maxima
from ._reduction import Reduction
from ._windows import Window, Windows, regular_windows


def _checked(input: Layout, rank: int, channels_last: Any, norm_type: Any, *window: Any) -> tuple[Windows, float]:
    checked_type(input, "input", FLOATS)
    if not (p := real(norm_type, "norm_type")) > 0:
        raise ValueError(f"norm_type must be above 0, got {p}")
    return regular_windows(input.shape, spatial_axes(input.shape, "input", rank, channels_last), *window), p


def _describe(input: Layout, *settings: Any) -> Recipe:
    windows, p = _checked(input, *settings)
    return pooling(input, windows, Reduction(Family.NORM, native(input.dtype), power=p), lazy=True)


def _lp_poolNd(
    input: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Take the p-norm of each {N}-d window: ``sum(abs(x) ** p) ** (1 / p)`` over its real taps.

    A result overflows only if the norm itself does.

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
    settings = RANK, channels_last, norm_type, kernel_size, stride, padding, dilation, ceil_mode
    return call(_describe, (input,), settings, out, threads)


def _describe_weighted(
    grad_output: Layout, norms: Layout, input: Layout, items: tuple[tuple[int, Window], ...], p: float
) -> Recipe:
    full = full_layout(grad_output, input)
    return adjoint([grad_output, norms, input], full, dict(items), Reduction(Family.NORM_GRADIENT, full.dtype, power=p))


def _weigh_by_norms(
    real: type, p: float, windows: Windows, grad_output: Array, input: Array, out: Array, threads: int | None
) -> None:
    norms = pool_block(input, windows, Reduction(Family.NORM, np.dtype(real), power=p), threads)
    call(_describe_weighted, (grad_output, norms, input), (tuple(windows.items()), p), out, threads)


def _one_block(p: float, windows: Windows, grad_output: Array, input: Array, out: Array, threads: int | None) -> None:
    if p == math.inf:
        route_to_maxima(windows, grad_output, np.abs(input), out, threads)
        with np.errstate(invalid="ignore"):
            np.negative(out, out=out, where=input < 0)
            np.copyto(out, np.zeros((), out.dtype), where=input == 0)
        return
    if p in (1, 2) and max(grad_output.itemsize, input.itemsize) <= 4:
        with suppress(OverflowError):  # a value came near float32's limits
            return _weigh_by_norms(np.float32, p, windows, grad_output, input, out, threads)
    _weigh_by_norms(np.float64, p, windows, grad_output, input, out, threads)


def _describe_gradient(grad_output: Layout, input: Layout, *settings: Any) -> Recipe:
    full = full_layout(grad_output, input)
    windows, p = _checked(input, *settings)
    return blockwise(grad_output, full, windows, partial(_one_block, p))


def _lp_poolNd_backward(
    grad_output: ArrayLike,
    input: ArrayLike,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    channels_last: bool = False,
    out: Array | None = None,
    threads: int | None = None,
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
    settings = RANK, channels_last, norm_type, kernel_size, stride, padding, dilation, ceil_mode
    return call(_describe_gradient, (grad_output, with_values(input)), settings, out, threads)


lp_pool1d = of_rank(_lp_poolNd, 1)
lp_pool2d = of_rank(_lp_poolNd, 2)
lp_pool3d = of_rank(_lp_poolNd, 3)
lp_pool1d_backward = of_rank(_lp_poolNd_backward, 1)
lp_pool2d_backward = of_rank(_lp_poolNd_backward, 2)
lp_pool3d_backward = of_rank(_lp_poolNd_backward, 3)
