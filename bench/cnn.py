"""A small Inception-style network, with max pools, 3x3 average pools and a global pool."""

from __future__ import annotations

import torch
from torch import nn

INPUT_SHAPE = (8, 3, 128, 128)
CLASSES = 10


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.ReLU(inplace=True))


class Mixed(nn.Module):
    """Four branches, each of `width` channels: 1x1, 3x3, average pool and max pool."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [
                _conv(inputs, width, 1),
                nn.Sequential(_conv(inputs, width, 1), _conv(width, width, 3)),
                nn.Sequential(nn.AvgPool2d(3, 1, 1), _conv(inputs, width, 1)),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), _conv(inputs, width, 1)),
            ]
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


def network() -> nn.Module:
    return nn.Sequential(
        _conv(INPUT_SHAPE[1], 64, 3, stride=2),
        nn.MaxPool2d(3, 2, 1),
        Mixed(64, 24),
        Mixed(96, 32),
        nn.MaxPool2d(3, 2, 1),
        Mixed(128, 48),
        Mixed(192, 64),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(256, CLASSES),
    )
