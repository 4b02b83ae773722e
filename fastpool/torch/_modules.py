"""Modules that pool with fastpool, and the conversion of a model to them.

Pickles of converted models name this module and its classes, so they can't be moved or renamed.
"""

from __future__ import annotations

from typing import Any, TypeVar

from torch import Tensor, nn

from . import _functional

_Model = TypeVar("_Model", bound=nn.Module)


class FastMaxPool1d(nn.MaxPool1d):
    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool1d(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )


class FastMaxPool2d(nn.MaxPool2d):
    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool2d(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )


class FastMaxPool3d(nn.MaxPool3d):
    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool3d(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )


class FastAvgPool1d(nn.AvgPool1d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.avg_pool1d(
            input, self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad
        )


class FastAvgPool2d(nn.AvgPool2d):
    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return _functional.avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)


class FastAvgPool3d(nn.AvgPool3d):
    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return _functional.avg_pool3d(input, *window, self.count_include_pad, self.divisor_override)


class FastAdaptiveMaxPool1d(nn.AdaptiveMaxPool1d):
    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class FastAdaptiveMaxPool2d(nn.AdaptiveMaxPool2d):
    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class FastAdaptiveMaxPool3d(nn.AdaptiveMaxPool3d):
    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class FastAdaptiveAvgPool1d(nn.AdaptiveAvgPool1d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool1d(input, self.output_size)


class FastAdaptiveAvgPool2d(nn.AdaptiveAvgPool2d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool2d(input, self.output_size)


class FastAdaptiveAvgPool3d(nn.AdaptiveAvgPool3d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool3d(input, self.output_size)


class FastLocalResponseNorm(nn.LocalResponseNorm):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.local_response_norm(input, self.size, self.alpha, self.beta, self.k)


_REPLACEMENTS = {fast.__base__: fast for name, fast in globals().items() if name.startswith("Fast")}


def convert(model: _Model) -> _Model:
    """Make a model's max, average, adaptive and response-norm modules use fastpool, in place.

    The model computes the same up to rounding, derivatives included. Each module stays the same object and an
    instance of its PyTorch class, so hooks, shared modules and ``state_dict`` are unaffected. Lp, fractional and
    unpooling modules, whose results could change, and subclasses of PyTorch's modules are left as they are.

    Parameters
    ----------
    model : torch.nn.Module
        A model, or a single pooling module.

    Returns
    -------
    torch.nn.Module
        `model` itself.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.MaxPool2d(2))
    >>> fastpool.torch.convert(model)(torch.ones(1, 3, 10, 10)).shape
    torch.Size([1, 8, 4, 4])
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    for module in model.modules():
        if type(module) in _REPLACEMENTS:
            module.__class__ = _REPLACEMENTS[type(module)]
    return model
