"""The docstrings of the public functions, one for all ranks of each."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .._api.public import of_rank, parameters, words_for

_F = TypeVar("_F", bound=Callable[..., Any])

_OWN = {
    "input": ("Tensor", "Of shape ``(N, C, {spatial})`` or ``(C, {spatial})``."),
    "padding": ("int or sequence of int", "On both sides of each pooled axis."),
    "return_indices": ("bool", "Also return each maximum's offset in its plane, as int64."),
    "output_ratio": ("float or sequence of float, optional", "Without `output_size`, that size over the input's."),
    "_random_samples": (
        "Tensor, optional",
        "Of shape ``(N, C, {N})``, in [0, 1). By default, from PyTorch's generator.",
    ),
    "indices": ("Tensor", "Offsets in each plane. Of repeated ones, the last wins and alone gets a gradient."),
}
_TEMPLATE = """{summary}, like ``torch.nn.functional.{name}``.

{parameters}

Returns
-------
{kind}
    {result}

Examples
--------
>>> import torch, fastpool.torch
>>> x = torch.tensor([1.0, 4.0, 3.0, 2.0]).view(1, {{ones}}4)
>>> fastpool.torch.{name}({arguments}).flatten().tolist()
{values}
"""


def _documented(summary: str, result: str, arguments: str, values: list[float], **own: Any) -> Callable[[_F], _F]:
    def decorate(function: _F) -> _F:
        name, signature = function.__name__, inspect.signature(function)
        kind = "Tensor or (Tensor, Tensor)" if "return_indices" in signature.parameters else "Tensor"
        words = {"summary": summary, "result": result, "arguments": arguments, "values": values}
        text = _TEMPLATE.format(name=name, kind=kind, parameters=parameters(signature, _OWN | own), **words)
        function.__doc__ = text.format(**words_for(int(name[-2]) if name[-2].isdigit() else 2))
        return function

    return decorate


def of_ranks(body: _F, document: Callable[[Any], Any], ranks: Sequence[int] = (1, 2, 3)) -> list[_F]:
    return [document(of_rank(body, rank)) for rank in ranks]


_MAXIMA = "The maxima, and with `return_indices` their indices."
_AVERAGES = "The averages. Those of integers are truncated."
_SIZE = "int or sequence of int, optional"

maxima = _documented("Take each window's maximum", _MAXIMA, "x, {row2}", [4.0, 3.0])
averages = _documented("Average each window", _AVERAGES, "x, {row2}", [2.5, 2.5])
adaptive_maxima = _documented("Max-pool to a given size", _MAXIMA, "x, {row2}", [4.0, 3.0])
adaptive_averages = _documented("Average-pool to a given size", _AVERAGES, "x, {row2}", [2.5, 2.5])
norms = _documented(
    "Take each window's p-norm",
    "``sum(abs(x) ** p) ** (1 / p)``. Unlike PyTorch, it takes absolute values, and doesn't scale up clipped windows.",
    "x, 1, {row2}",
    [5.0, 5.0],
)
fractional_maxima = _documented(
    "Max-pool randomly spaced windows",
    _MAXIMA,
    "x, {row2}, {row2}",
    [4.0, 3.0],
    output_size=(_SIZE, "The result's spatial size."),
)
unpooled = _documented(
    "Put maxima back in their places",
    "Zero but at `indices`.",
    "*fastpool.torch.max_pool{N}d(x, {row2}, return_indices=True), {row2}",
    [0.0, 4.0, 3.0, 0.0],
    output_size=(_SIZE, "The result's spatial size, or its whole shape. By default, what the windows cover."),
)
normalised = _documented(
    "Normalise by neighbouring channels",
    "``input / (k + alpha / size * s) ** beta``, where s is the window's sum of squares.",
    "x[..., 1::2], 1, alpha=1.0, beta=1.0, k=0.0",
    [0.25, 0.5],
    input=("Tensor", "Of shape ``(N, C, ...)``, with at least three axes."),
)
