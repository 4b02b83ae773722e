"""Which calls are too small to repay an autograd function in Python, and lose nothing by going to PyTorch.

Without a gradient none is: handing a call over takes as long as a small kernel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from . import _private
from ._layouts import is_channels_last
from ._standard import PYTORCH

_Sizes = Sequence[int]
_Pool = Callable[[Tensor], Any]

NAIVE_TAPS = 128  # the most whose float32 sum, taken one by one, keeps fastpool's error bound
# The taps of all windows below which PyTorch is quicker, by `python -m bench layers`: in contiguous planes, and with
# channels last. They are generous, since inside a model a gradient's Python runs on cold caches.
LIMITS = {"max": (120_000, 400_000), "average": (16_000, 400_000), "mean": (250_000, 250_000)}
PLANE_TAPS = 128  # that take PyTorch's `mean` as long as it takes to start on a contiguous plane

# By rank: PyTorch's quickest functions for maxima.
_MAX_POOL = {rank: getattr(torch, f"max_pool{rank}d") for rank in (1, 2, 3)}
_MAX_POOL_WITH_INDICES = {rank: getattr(F, f"max_pool{rank}d_with_indices") for rank in (1, 2, 3)}


class SmallCalls(NamedTuple):
    """An operator's small calls.

    `applies` takes the operator's arguments, and tells a small call. `hand_over` takes whether indices are dropped and
    the arguments after the input, and gives PyTorch's function of the input.
    """

    applies: Callable[..., bool]
    hand_over: Callable[..., _Pool]
    finds_maxima: bool = False


def _is_below_limit(family: str, input: Tensor, rank: int, taps: float) -> bool:
    channels_last = is_channels_last(input, rank)
    # PyTorch refuses a volume that looks like a channels-last batch of images, and misplaces the indices of -inf.
    if rank == 3 and (is_channels_last(input, 2) or (channels_last and family == "max")):
        return False
    return input.dtype in (torch.float32, torch.float64) and taps < LIMITS[family][channels_last]


def _sliding_taps(input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes) -> float:
    """About all windows' taps together; infinite unless PyTorch surely takes them, and keeps the error bound."""
    taps = float(input.numel())
    if not taps or math.prod(kernel_size) > NAIVE_TAPS:
        return math.inf
    for length, k, s, p in zip(input.shape[-len(kernel_size) :], kernel_size, stride, padding, strict=True):
        if not (0 < k <= length and 0 < s <= length and 0 <= 2 * p <= k):
            return math.inf
        taps *= k / s
    return taps


def _adaptive_taps(input: Tensor, size: _Sizes, sums: bool) -> float:
    """As `_sliding_taps`. Without `sums`, only a gradient adds anything up."""
    results = input.numel()
    if not results or 0 in size:
        return math.inf
    window_taps = 1
    gradient_terms = 1  # the windows that hold one element
    for length, count in zip(input.shape[-len(size) :], size, strict=True):
        window_taps *= length // count + 2 * (length % count > 0)
        gradient_terms *= count // length + 2 * (count % length > 0)
        results = results // length * count
    if gradient_terms > NAIVE_TAPS or (sums and window_taps > NAIVE_TAPS):
        return math.inf
    return results * window_taps


def _global_taps(input: Tensor, size: _Sizes) -> float:
    """As `_sliding_taps`, for averages of whole planes. PyTorch takes its `mean`, which sums a dense one pairwise."""
    if set(size) != {1} or not input.numel():
        return math.inf
    if input.is_contiguous():
        return input.numel() + PLANE_TAPS * math.prod(input.shape[: -len(size)])
    if input.dim() == len(size) + 2 and input.movedim(1, -1).is_contiguous():
        return input.numel()
    return math.inf


def _with_arguments(function: Callable[..., Any], *args: Any) -> _Pool:
    """PyTorch reads one integer sooner than a tuple of equal ones."""
    args = tuple([value[0] if type(value) is tuple and len(set(value)) == 1 else value for value in args])
    return lambda input: function(input, *args)


def _is_small_max_pool(
    input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, dilation: _Sizes, *_: Any
) -> bool:
    if set(dilation) != {1}:
        return False
    return _is_below_limit("max", input, len(kernel_size), _sliding_taps(input, kernel_size, stride, padding))


def _hand_over_max_pool(drops_indices: bool, *args: Any) -> _Pool:
    *window, _ = args
    functions = _MAX_POOL if drops_indices else _MAX_POOL_WITH_INDICES
    return _with_arguments(functions[len(window[0])], *window)


def _is_small_adaptive_max_pool(input: Tensor, size: _Sizes, _: torch.dtype) -> bool:
    return _is_below_limit("max", input, len(size), _adaptive_taps(input, size, sums=False))


def _hand_over_adaptive_max_pool(drops_indices: bool, size: _Sizes, _: torch.dtype) -> _Pool:
    pool = _with_arguments(_private.ADAPTIVE_MAX_POOL[len(size)], size)
    if drops_indices:
        return lambda input: pool(input)[0]
    return pool


def _is_small_avg_pool(input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes, *options: Any) -> bool:
    divisor_override = options[-1]
    if divisor_override is not None:
        return False
    return _is_below_limit("average", input, len(kernel_size), _sliding_taps(input, kernel_size, stride, padding))


def _hand_over_avg_pool(_: bool, *args: Any) -> _Pool:
    without_divisor = args[:-1]
    return _with_arguments(PYTORCH["avg_pool", len(args[0])], *without_divisor)


def _is_small_adaptive_avg_pool(input: Tensor, size: _Sizes) -> bool:
    if _is_below_limit("mean", input, len(size), _global_taps(input, size)):
        return True
    return _is_below_limit("average", input, len(size), _adaptive_taps(input, size, sums=True))


def _hand_over_adaptive_avg_pool(_: bool, size: _Sizes) -> _Pool:
    return _with_arguments(_private.ADAPTIVE_AVG_POOL[len(size)], size)


MAX_POOL = SmallCalls(_is_small_max_pool, _hand_over_max_pool, finds_maxima=True)
ADAPTIVE_MAX_POOL = SmallCalls(_is_small_adaptive_max_pool, _hand_over_adaptive_max_pool, finds_maxima=True)
AVG_POOL = SmallCalls(_is_small_avg_pool, _hand_over_avg_pool)
ADAPTIVE_AVG_POOL = SmallCalls(_is_small_adaptive_avg_pool, _hand_over_adaptive_avg_pool)
