"""The public functions: ``torch.nn.functional``'s signatures over the rank-generic calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from . import _calls

_Size = int | Sequence[int]
_AdaptiveSize = int | Sequence[int | None] | None


def max_pool1d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    dilation: _Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take each window's maximum, like ``torch.nn.functional.max_pool1d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, L)`` or ``(C, L)``.
    kernel_size, stride, padding, dilation : int or sequence of int
        The windows, for all axes or for each. `stride` defaults to `kernel_size`.
    ceil_mode : bool
        Keep a last window that overhangs the end.
    return_indices : bool
        Also return each maximum's offset in its plane, as int64.

    Returns
    -------
    Tensor or (Tensor, Tensor)
        The maxima, and with `return_indices` their indices.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.max_pool1d(torch.tensor([[1.0, 4.0, 3.0, 2.0]]), 2)
    tensor([[4., 3.]])
    """
    return _calls.max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool2d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    dilation: _Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take each window's maximum, like ``torch.nn.functional.max_pool2d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, H, W)`` or ``(C, H, W)``.
    kernel_size, stride, padding, dilation : int or sequence of int
        The windows, for all axes or for each. `stride` defaults to `kernel_size`.
    ceil_mode : bool
        Keep a last window that overhangs the end.
    return_indices : bool
        Also return each maximum's offset in its plane, as int64.

    Returns
    -------
    Tensor or (Tensor, Tensor)
        The maxima, and with `return_indices` their indices.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.max_pool2d(torch.arange(8.0).view(1, 2, 4), 2)
    tensor([[[5., 7.]]])
    """
    return _calls.max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool3d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    dilation: _Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take each window's maximum, like ``torch.nn.functional.max_pool3d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
    kernel_size, stride, padding, dilation : int or sequence of int
        The windows, for all axes or for each. `stride` defaults to `kernel_size`.
    ceil_mode : bool
        Keep a last window that overhangs the end.
    return_indices : bool
        Also return each maximum's offset in its plane, as int64.

    Returns
    -------
    Tensor or (Tensor, Tensor)
        The maxima, and with `return_indices` their indices.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.max_pool3d(torch.arange(16.0).view(1, 2, 2, 4), 2)
    tensor([[[[13., 15.]]]])
    """
    return _calls.max_pool(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def avg_pool1d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Average each window, like ``torch.nn.functional.avg_pool1d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, L)`` or ``(C, L)``.
    kernel_size, stride, padding : int or sequence of int
        The windows, for all axes or for each. `stride` defaults to `kernel_size`.
    ceil_mode : bool
        Keep a last window that overhangs the end.
    count_include_pad : bool
        Count padding in the divisor.

    Returns
    -------
    Tensor
        The averages. Those of integers are truncated.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.avg_pool1d(torch.tensor([[1.0, 4.0, 3.0, 2.0]]), 2)
    tensor([[2.5000, 2.5000]])
    """
    return _calls.avg_pool(1, input, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


def avg_pool2d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Average each window, like ``torch.nn.functional.avg_pool2d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, H, W)`` or ``(C, H, W)``.
    kernel_size, stride, padding : int or sequence of int
        The windows, for all axes or for each. `stride` defaults to `kernel_size`.
    ceil_mode : bool
        Keep a last window that overhangs the end.
    count_include_pad : bool
        Count padding in the divisor.
    divisor_override : int, optional
        Divide every sum by this instead.

    Returns
    -------
    Tensor
        The averages. Those of integers are truncated.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.avg_pool2d(torch.arange(8.0).view(1, 2, 4), 2)
    tensor([[[2.5000, 4.5000]]])
    """
    return _calls.avg_pool(2, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)


def avg_pool3d(
    input: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Average each window, like ``torch.nn.functional.avg_pool3d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
    kernel_size, stride, padding : int or sequence of int
        The windows, for all axes or for each. `stride` defaults to `kernel_size`.
    ceil_mode : bool
        Keep a last window that overhangs the end.
    count_include_pad : bool
        Count padding in the divisor.
    divisor_override : int, optional
        Divide every sum by this instead.

    Returns
    -------
    Tensor
        The averages. Those of integers are truncated.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.avg_pool3d(torch.arange(16.0).view(1, 2, 2, 4), 2)
    tensor([[[[6.5000, 8.5000]]]])
    """
    return _calls.avg_pool(3, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)


def adaptive_max_pool1d(input: Tensor, output_size: _AdaptiveSize, return_indices: bool = False) -> Any:
    """Max-pool to a given size, like ``torch.nn.functional.adaptive_max_pool1d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, L)`` or ``(C, L)``.
    output_size : int or sequence of int
        The result's spatial size. None keeps an axis's length.
    return_indices : bool
        Also return each maximum's offset in its plane, as int64.

    Returns
    -------
    Tensor or (Tensor, Tensor)
        The maxima, and with `return_indices` their indices.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.adaptive_max_pool1d(torch.tensor([[1.0, 4.0, 3.0, 2.0]]), 2)
    tensor([[4., 3.]])
    """
    return _calls.adaptive_max_pool(1, input, output_size, return_indices)


def adaptive_max_pool2d(input: Tensor, output_size: _AdaptiveSize, return_indices: bool = False) -> Any:
    """Max-pool to a given size, like ``torch.nn.functional.adaptive_max_pool2d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, H, W)`` or ``(C, H, W)``.
    output_size : int or sequence of int
        The result's spatial size. None keeps an axis's length.
    return_indices : bool
        Also return each maximum's offset in its plane, as int64.

    Returns
    -------
    Tensor or (Tensor, Tensor)
        The maxima, and with `return_indices` their indices.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.adaptive_max_pool2d(torch.arange(8.0).view(1, 2, 4), (1, 2))
    tensor([[[5., 7.]]])
    """
    return _calls.adaptive_max_pool(2, input, output_size, return_indices)


def adaptive_max_pool3d(input: Tensor, output_size: _AdaptiveSize, return_indices: bool = False) -> Any:
    """Max-pool to a given size, like ``torch.nn.functional.adaptive_max_pool3d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
    output_size : int or sequence of int
        The result's spatial size. None keeps an axis's length.
    return_indices : bool
        Also return each maximum's offset in its plane, as int64.

    Returns
    -------
    Tensor or (Tensor, Tensor)
        The maxima, and with `return_indices` their indices.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.adaptive_max_pool3d(torch.arange(16.0).view(1, 2, 2, 4), (1, 1, 2))
    tensor([[[[13., 15.]]]])
    """
    return _calls.adaptive_max_pool(3, input, output_size, return_indices)


def adaptive_avg_pool1d(input: Tensor, output_size: _AdaptiveSize) -> Tensor:
    """Average-pool to a given size, like ``torch.nn.functional.adaptive_avg_pool1d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, L)`` or ``(C, L)``.
    output_size : int or sequence of int
        The result's spatial size. None keeps an axis's length.

    Returns
    -------
    Tensor
        The averages. Those of integers are truncated.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.adaptive_avg_pool1d(torch.tensor([[1.0, 4.0, 3.0, 2.0]]), 2)
    tensor([[2.5000, 2.5000]])
    """
    return _calls.adaptive_avg_pool(1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: _AdaptiveSize) -> Tensor:
    """Average-pool to a given size, like ``torch.nn.functional.adaptive_avg_pool2d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, H, W)`` or ``(C, H, W)``.
    output_size : int or sequence of int
        The result's spatial size. None keeps an axis's length.

    Returns
    -------
    Tensor
        The averages. Those of integers are truncated.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.adaptive_avg_pool2d(torch.arange(8.0).view(1, 2, 4), (1, 2))
    tensor([[[2.5000, 4.5000]]])
    """
    return _calls.adaptive_avg_pool(2, input, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: _AdaptiveSize) -> Tensor:
    """Average-pool to a given size, like ``torch.nn.functional.adaptive_avg_pool3d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
    output_size : int or sequence of int
        The result's spatial size. None keeps an axis's length.

    Returns
    -------
    Tensor
        The averages. Those of integers are truncated.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.adaptive_avg_pool3d(torch.arange(16.0).view(1, 2, 2, 4), (1, 1, 2))
    tensor([[[[6.5000, 8.5000]]]])
    """
    return _calls.adaptive_avg_pool(3, input, output_size)


def lp_pool1d(
    input: Tensor, norm_type: float, kernel_size: _Size, stride: _Size | None = None, ceil_mode: bool = False
) -> Tensor:
    """Take each window's p-norm, like ``torch.nn.functional.lp_pool1d``.

    Unlike PyTorch's, it takes absolute values, and doesn't scale up a window that `ceil_mode` clips.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, L)`` or ``(C, L)``.
    norm_type : float
        The exponent p: above 0, or infinite.
    kernel_size, stride : int or sequence of int
        The windows, for all axes or for each. `stride` defaults to `kernel_size`.
    ceil_mode : bool
        Keep a last window that overhangs the end.

    Returns
    -------
    Tensor
        ``sum(abs(x) ** p) ** (1 / p)`` of each window.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.lp_pool1d(torch.tensor([[1.0, 4.0, 3.0, 2.0]]), 1, 2)
    tensor([[5., 5.]])
    """
    return _calls.lp_pool(1, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool2d(
    input: Tensor, norm_type: float, kernel_size: _Size, stride: _Size | None = None, ceil_mode: bool = False
) -> Tensor:
    """Take each window's p-norm, like ``torch.nn.functional.lp_pool2d``.

    Unlike PyTorch's, it takes absolute values, and doesn't scale up a window that `ceil_mode` clips.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, H, W)`` or ``(C, H, W)``.
    norm_type : float
        The exponent p: above 0, or infinite.
    kernel_size, stride : int or sequence of int
        The windows, for all axes or for each. `stride` defaults to `kernel_size`.
    ceil_mode : bool
        Keep a last window that overhangs the end.

    Returns
    -------
    Tensor
        ``sum(abs(x) ** p) ** (1 / p)`` of each window.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.lp_pool2d(torch.arange(8.0).view(1, 2, 4), 1, 2)
    tensor([[[10., 18.]]])
    """
    return _calls.lp_pool(2, input, norm_type, kernel_size, stride, ceil_mode)


def lp_pool3d(
    input: Tensor, norm_type: float, kernel_size: _Size, stride: _Size | None = None, ceil_mode: bool = False
) -> Tensor:
    """Take each window's p-norm, like ``torch.nn.functional.lp_pool3d``.

    Unlike PyTorch's, it takes absolute values, and doesn't scale up a window that `ceil_mode` clips.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
    norm_type : float
        The exponent p: above 0, or infinite.
    kernel_size, stride : int or sequence of int
        The windows, for all axes or for each. `stride` defaults to `kernel_size`.
    ceil_mode : bool
        Keep a last window that overhangs the end.

    Returns
    -------
    Tensor
        ``sum(abs(x) ** p) ** (1 / p)`` of each window.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.lp_pool3d(torch.arange(16.0).view(1, 2, 2, 4), 1, 2)
    tensor([[[[52., 68.]]]])
    """
    return _calls.lp_pool(3, input, norm_type, kernel_size, stride, ceil_mode)


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: _Size,
    output_size: _Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Max-pool randomly spaced windows, like ``torch.nn.functional.fractional_max_pool2d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, H, W)`` or ``(C, H, W)``.
    kernel_size : int or sequence of int
        The windows' size.
    output_size : int or sequence of int, optional
        The result's spatial size.
    output_ratio : float or sequence of float, optional
        Without `output_size`, that size as a fraction of the input's.
    return_indices : bool
        Also return each maximum's offset in its plane, as int64.
    _random_samples : Tensor, optional
        Of shape ``(N, C, 2)``, in [0, 1). By default they are drawn from PyTorch's generator.

    Returns
    -------
    Tensor or (Tensor, Tensor)
        The maxima, and with `return_indices` their indices.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.fractional_max_pool2d(torch.ones(1, 8, 8), 2, output_size=5).shape
    torch.Size([1, 5, 5])
    """
    return _calls.fractional_max_pool(2, input, kernel_size, output_size, output_ratio, return_indices, _random_samples)


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: _Size,
    output_size: _Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Max-pool randomly spaced windows, like ``torch.nn.functional.fractional_max_pool3d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
    kernel_size : int or sequence of int
        The windows' size.
    output_size : int or sequence of int, optional
        The result's spatial size.
    output_ratio : float or sequence of float, optional
        Without `output_size`, that size as a fraction of the input's.
    return_indices : bool
        Also return each maximum's offset in its plane, as int64.
    _random_samples : Tensor, optional
        Of shape ``(N, C, 3)``, in [0, 1). By default they are drawn from PyTorch's generator.

    Returns
    -------
    Tensor or (Tensor, Tensor)
        The maxima, and with `return_indices` their indices.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.fractional_max_pool3d(torch.ones(1, 8, 8, 8), 2, output_size=5).shape
    torch.Size([1, 5, 5, 5])
    """
    return _calls.fractional_max_pool(3, input, kernel_size, output_size, output_ratio, return_indices, _random_samples)


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put maxima back in their places, like ``torch.nn.functional.max_unpool1d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, L)`` or ``(C, L)``.
    indices : Tensor
        Each value's offset in its plane of the result. Of repeated ones, the last wins and alone gets a gradient.
    kernel_size, stride, padding : int or sequence of int
        Those of the pooling. They give the default `output_size`.
    output_size : sequence of int, optional
        The result's spatial size, or its whole shape.

    Returns
    -------
    Tensor
        Zero but at `indices`.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> x = torch.tensor([[1.0, 4.0, 3.0, 2.0]])
    >>> values, indices = fastpool.torch.max_pool1d(x, 2, return_indices=True)
    >>> fastpool.torch.max_unpool1d(values, indices, 2)
    tensor([[0., 4., 3., 0.]])
    """
    return _calls.max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put maxima back in their places, like ``torch.nn.functional.max_unpool2d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, H, W)`` or ``(C, H, W)``.
    indices : Tensor
        Each value's offset in its plane of the result. Of repeated ones, the last wins and alone gets a gradient.
    kernel_size, stride, padding : int or sequence of int
        Those of the pooling. They give the default `output_size`.
    output_size : sequence of int, optional
        The result's spatial size, or its whole shape.

    Returns
    -------
    Tensor
        Zero but at `indices`.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> x = torch.tensor([[[1.0, 4.0, 3.0, 2.0]]])
    >>> values, indices = fastpool.torch.max_pool2d(x, (1, 2), return_indices=True)
    >>> fastpool.torch.max_unpool2d(values, indices, (1, 2))
    tensor([[[0., 4., 3., 0.]]])
    """
    return _calls.max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: _Size,
    stride: _Size | None = None,
    padding: _Size = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put maxima back in their places, like ``torch.nn.functional.max_unpool3d``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
    indices : Tensor
        Each value's offset in its plane of the result. Of repeated ones, the last wins and alone gets a gradient.
    kernel_size, stride, padding : int or sequence of int
        Those of the pooling. They give the default `output_size`.
    output_size : sequence of int, optional
        The result's spatial size, or its whole shape.

    Returns
    -------
    Tensor
        Zero but at `indices`.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> x = torch.tensor([[[[1.0, 4.0, 3.0, 2.0]]]])
    >>> values, indices = fastpool.torch.max_pool3d(x, (1, 1, 2), return_indices=True)
    >>> fastpool.torch.max_unpool3d(values, indices, (1, 1, 2))
    tensor([[[[0., 4., 3., 0.]]]])
    """
    return _calls.max_unpool(3, input, indices, kernel_size, stride, padding, output_size)


def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    """Normalise by neighbouring channels, like ``torch.nn.functional.local_response_norm``.

    Parameters
    ----------
    input : Tensor
        Of shape ``(N, C, ...)``, with at least three axes.
    size : int
        The number of channels in a window.
    alpha, beta, k : float
        The constants of the formula below.

    Returns
    -------
    Tensor
        ``input / (k + alpha / size * s) ** beta``, where s is the window's sum of squares.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.local_response_norm(torch.full((1, 1, 2), 2.0), 1, alpha=1.0, beta=1.0)
    tensor([[[0.4000, 0.4000]]])
    """
    return _calls.local_response_norm(input, size, alpha, beta, k)
