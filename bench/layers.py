"""Time small PyTorch layers with every call on fastpool, to find the sizes below which a call is PyTorch's.

Each cell has the taps of all windows, and PyTorch's time over fastpool's. ``fastpool/torch/_small.py`` has the limits.
"""

from __future__ import annotations

import argparse
import copy
from functools import partial

import torch
from torch import Tensor, nn

import fastpool.torch
from bench.timing import DEFAULT_THREADS, median_seconds
from fastpool.torch import _small

LAYERS = [  # with their taps for each input
    (nn.MaxPool1d(2), 1),
    (nn.MaxPool2d(2), 1),
    (nn.MaxPool2d(3, 1, 1), 9),
    (nn.MaxPool3d(2), 1),
    (nn.AdaptiveMaxPool1d(1), 1),
    (nn.AdaptiveMaxPool2d(2), 1),
    (nn.AvgPool1d(2), 1),
    (nn.AvgPool2d(2), 1),
    (nn.AvgPool2d(3, 1, 1), 9),
    (nn.AdaptiveAvgPool2d(2), 1),
    (nn.AdaptiveAvgPool2d(1), 1),
]
PLANES = {"1": (64,), "2": (8, 8), "3": (4, 4, 4)}


def seconds(layer: nn.Module, x: Tensor, budget: float) -> float:
    grad = torch.ones_like(layer(x))
    call = (lambda: torch.autograd.grad(layer(x), x, grad)) if x.requires_grad else partial(layer, x)
    return median_seconds(call, budget)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=0.02, help="of samples, for each side of a cell")


def main(options: argparse.Namespace) -> None:
    torch.set_num_threads(DEFAULT_THREADS)
    _small.LIMITS = dict.fromkeys(_small.LIMITS, (0, 0))
    for training in False, True:
        for channels_last in False, True:
            print(f"training={training}, channels_last={channels_last}")
            for layer, taps in LAYERS:
                cells = []
                for channels in 4, 16, 64, 256, 1024, 4096:
                    x = torch.randn(1, *PLANES[type(layer).__name__[-2]], channels).movedim(-1, 1)
                    x = (x if channels_last else x.contiguous()).requires_grad_(training)
                    converted = fastpool.torch.convert(copy.copy(layer))
                    gain = seconds(layer, x, options.seconds) / seconds(converted, x, options.seconds)
                    cells.append(f"{x.numel() * taps:>9,} {gain:5.2f}")
                print(f"  {str(layer)[:34]:34}", *cells)
