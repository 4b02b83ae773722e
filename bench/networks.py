"""Five kinds of network in plain ``torch.nn``, each with the shapes of the batches that it is timed on."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _classifier(channels: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10))


class Branches(nn.Module):
    def __init__(self, join: Callable[[list[Tensor]], Tensor], *branches: nn.Module) -> None:
        super().__init__()
        self.join, self.branches = join, nn.ModuleList(branches)

    def forward(self, x: Tensor) -> Tensor:
        return self.join([branch(x) for branch in self.branches])


def _added(*branches: nn.Module) -> nn.Module:
    return Branches(lambda pair: pair[0] + pair[1], *branches)


def _stacked(*branches: nn.Module) -> nn.Module:
    return Branches(lambda outputs: torch.cat(outputs, 1), *branches)


def resnet() -> nn.Module:
    """ResNet-50's stem and bottlenecks."""
    layers, inputs = [_conv(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if width > 64 and not block else 1
            body = nn.Sequential(_conv(inputs, width, 1), _conv(width, width, 3, stride), _conv(width, 4 * width, 1))
            layers.append(_added(body, nn.Identity() if block else _conv(inputs, 4 * width, 1, stride)))
            inputs = 4 * width
    return nn.Sequential(*layers, _classifier(inputs))


def inception() -> nn.Module:
    def mixed(inputs: int, width: int) -> nn.Module:
        return _stacked(
            _conv(inputs, width, 1),
            nn.Sequential(_conv(inputs, width, 1), _conv(width, width, 3)),
            nn.Sequential(nn.AvgPool2d(3, 1, 1), _conv(inputs, width, 1)),
            nn.Sequential(nn.MaxPool2d(3, 1, 1), _conv(inputs, width, 1)),
        )

    early = _conv(3, 64, 3, 2), nn.MaxPool2d(3, 2, 1), mixed(64, 24), mixed(96, 32)
    return nn.Sequential(*early, nn.MaxPool2d(3, 2, 1), mixed(128, 48), mixed(192, 64), _classifier(256))


def squeeze_excite() -> nn.Module:
    """Inverted bottlenecks, as in mobile networks, each with a global average."""
    layers, inputs = [_conv(3, 16, 3, 2)], 16
    for outputs, stride in (16, 2), (24, 2), (24, 1), (40, 2), (40, 1), (48, 1), (48, 1), (96, 2), (96, 1), (96, 1):
        wide = 4 * inputs
        gate = nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, inputs, 1), nn.ReLU(), nn.Conv2d(inputs, wide, 1), nn.Sigmoid()
        excite = Branches(lambda pair: pair[0] * pair[1], nn.Identity(), nn.Sequential(*gate))
        layers += [_conv(inputs, wide, 1), _conv(wide, wide, 3, stride, wide), excite, _conv(wide, outputs, 1)]
        inputs = outputs
    return nn.Sequential(*layers, _classifier(inputs))


def unet() -> nn.Module:
    def below(width: int) -> nn.Module:
        if width > 64:
            return nn.Sequential(_conv(width, 2 * width, 3), _conv(2 * width, 2 * width, 3))
        inner = nn.MaxPool2d(2), _conv(width, 2 * width, 3), below(2 * width), _conv(4 * width, width, 3)
        return _stacked(nn.Identity(), nn.Sequential(*inner, nn.Upsample(scale_factor=2)))

    return nn.Sequential(_conv(3, 16, 3), below(16), _conv(32, 16, 3), nn.Conv2d(16, 2, 1))


def text_cnn() -> nn.Module:
    """Filters of three widths over embedded words, and each one's maximum over the text."""
    filters = [nn.Sequential(nn.Conv1d(64, 100, width), nn.ReLU(), nn.AdaptiveMaxPool1d(1)) for width in (3, 4, 5)]
    return nn.Sequential(_stacked(*filters), nn.Flatten(), nn.Linear(300, 2))


NETWORKS: dict[str, tuple[Callable[[], nn.Module], list[tuple[int, ...]]]] = {
    "ResNet-50": (resnet, [(1, 3, 224, 224)]),
    "Inception": (inception, [(4, 3, 128, 128)]),
    "squeeze-and-excite": (squeeze_excite, [(1, 3, 224, 224)]),
    "U-Net": (unet, [(1, 3, 128, 128)]),
    "text CNN": (text_cnn, [(1 + length % 8, 64, length) for length in range(8, 256, 13)]),
}
