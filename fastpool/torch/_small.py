"""Which calls are too small to repay an autograd function in Python, and lose nothing by going to PyTorch.

Without a gradient none is: handing a call over takes as long as a small kernel.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ._layouts import is_channels_last

_Sizes = Sequence[int]

NAIVE_TAPS = 128  # the most whose float32 sum, taken one by one, keeps fastpool's error bound
# The taps of all windows below which PyTorch is quicker, by `python -m bench.layers`: in contiguous planes, and with
# channels last. They are generous, since inside a model a gradient's Python runs on cold caches.
LIMITS = {"max": (120_000, 400_000), "average": (16_000, 400_000), "mean": (250_000, 250_000)}
PLANE_TAPS = 128  # that take PyTorch's `mean` as long as it takes to start on a contiguous plane


def is_small(family: str, input: Tensor, rank: int, taps: float) -> bool:
    channels_last = is_channels_last(input, rank)
    # PyTorch refuses a volume that looks like a channels-last batch of images, and misplaces the indices of -inf.
    if rank == 3 and (is_channels_last(input, 2) or channels_last and family == "max"):
        return False
    return input.dtype in (torch.float32, torch.float64) and taps < LIMITS[family][channels_last]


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


def adaptive_taps(input: Tensor, size: _Sizes, sums: bool) -> float:
    """As `sliding_taps`. Without `sums`, only a gradient adds anything up."""
    elements = input.numel()
    if not elements or 0 in size:
        return math.inf
    taps = sharers = 1
    for length, count in zip(input.shape[-len(size) :], size, strict=True):
        taps *= length // count + 2 * (length % count > 0)
        sharers *= count // length + 2 * (count % length > 0)  # a gradient's terms
        elements = elements // length * count
    return math.inf if max(taps * sums, sharers) > NAIVE_TAPS else elements * taps


def global_taps(input: Tensor, size: _Sizes) -> float:
    """As `sliding_taps`, for the average of whole planes. PyTorch takes its `mean`, which sums a dense one pairwise."""
    if set(size) != {1} or not input.numel():
        return math.inf
    if input.is_contiguous():
        return input.numel() + PLANE_TAPS * math.prod(input.shape[: -len(size)])
    return input.numel() if input.dim() == len(size) + 2 and input.movedim(1, -1).is_contiguous() else math.inf
