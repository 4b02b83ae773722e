"""Which calls are too small to repay fastpool's start, and lose nothing by going to PyTorch."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ._layouts import is_channels_last
from ._routes import needs_grad

_Sizes = Sequence[int]

NAIVE_TAPS = 128  # the most whose float32 sum, taken one by one, keeps fastpool's error bound
# The taps of all windows below which PyTorch is quicker, by `python -m bench.layers`: in contiguous planes, and with
# channels last. The key says whether a gradient is needed.
LIMITS = {
    ("max", False): (800, 4000),
    ("max", True): (60_000, 400_000),
    ("average", False): (1200, 30_000),
    ("average", True): (16_000, 400_000),
}


def is_small(family: str, input: Tensor, rank: int, taps: float) -> bool:
    return (
        input.dtype in (torch.float32, torch.float64)
        and taps < LIMITS[family, needs_grad(input)][is_channels_last(input, rank)]
        and not (rank == 3 and is_channels_last(input, 2))  # PyTorch refuses a volume that looks like such a batch
    )


def sliding_taps(input: Tensor, kernel_size: _Sizes, stride: _Sizes, padding: _Sizes) -> float:
    """About all windows' taps together; infinite unless PyTorch surely takes them, and keeps the error bound."""
    taps = float(input.numel())
    if not taps or math.prod(kernel_size) > NAIVE_TAPS:
        return math.inf
    for length, k, s, p in zip(input.shape[-len(kernel_size) :], kernel_size, stride, padding, strict=True):
        if not (0 < k <= length and 0 < s <= length and 0 <= 2 * p <= k):
            return math.inf
        taps *= k / s
    return taps


def adaptive_taps(input: Tensor, size: _Sizes) -> float:
    """As `sliding_taps`."""
    shape = tuple(input.shape)
    if 0 in shape or 0 in size:
        return math.inf
    axes = list(zip(shape[-len(size) :], size, strict=True))
    taps = math.prod([length // count + 2 * (length % count > 0) for length, count in axes])
    sharers = math.prod([count // length + 2 * (count % length > 0) for length, count in axes])  # a gradient's terms
    return math.inf if max(taps, sharers) > NAIVE_TAPS else math.prod((*shape[: -len(size)], *size, taps))
