"""Modules that pool with fastpool, and the conversion of a model to them.

Pickles of converted models name this module and its classes, so they can't be moved or renamed.
"""

from __future__ import annotations

from typing import Any, NoReturn, TypeVar

from torch import Tensor, nn

from . import _functional

_Model = TypeVar("_Model", bound=nn.Module)


class _Converted:
    def __prepare_scriptable__(self) -> NoReturn:
        raise RuntimeError(
            "torch.jit.script can't compile a converted model: call fastpool.torch.revert(model) first, and run the "
            "result inside fastpool.torch.enabled()"
        )


class FastMaxPool1d(_Converted, nn.MaxPool1d):
    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool1d(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )


class FastMaxPool2d(_Converted, nn.MaxPool2d):
    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool2d(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )


class FastMaxPool3d(_Converted, nn.MaxPool3d):
    def forward(self, input: Tensor) -> Any:
        return _functional.max_pool3d(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )


class FastAvgPool1d(_Converted, nn.AvgPool1d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.avg_pool1d(
            input, self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad
        )


class FastAvgPool2d(_Converted, nn.AvgPool2d):
    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return _functional.avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)


class FastAvgPool3d(_Converted, nn.AvgPool3d):
    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return _functional.avg_pool3d(input, *window, self.count_include_pad, self.divisor_override)


class FastAdaptiveMaxPool1d(_Converted, nn.AdaptiveMaxPool1d):
    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class FastAdaptiveMaxPool2d(_Converted, nn.AdaptiveMaxPool2d):
    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class FastAdaptiveMaxPool3d(_Converted, nn.AdaptiveMaxPool3d):
    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class FastAdaptiveAvgPool1d(_Converted, nn.AdaptiveAvgPool1d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool1d(input, self.output_size)


class FastAdaptiveAvgPool2d(_Converted, nn.AdaptiveAvgPool2d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool2d(input, self.output_size)


class FastAdaptiveAvgPool3d(_Converted, nn.AdaptiveAvgPool3d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool3d(input, self.output_size)


class FastLocalResponseNorm(_Converted, nn.LocalResponseNorm):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.local_response_norm(input, self.size, self.alpha, self.beta, self.k)


_REPLACEMENTS = {fast.__bases__[-1]: fast for name, fast in globals().items() if name.startswith("Fast")}


def _with_classes(model: _Model, replacements: dict[type, type]) -> _Model:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    for module in model.modules():
        if type(module) in replacements:
            module.__class__ = replacements[type(module)]
    return model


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
    return _with_classes(model, _REPLACEMENTS)


def revert(model: _Model) -> _Model:
    """Undo `convert`, in place.

    Parameters
    ----------
    model : torch.nn.Module
        A model, or a single pooling module. What hasn't been converted stays as it is.

    Returns
    -------
    torch.nn.Module
        `model` itself.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> type(fastpool.torch.revert(fastpool.torch.convert(torch.nn.MaxPool2d(2)))) is torch.nn.MaxPool2d
    True
    """
    return _with_classes(model, {fast: original for original, fast in _REPLACEMENTS.items()})
