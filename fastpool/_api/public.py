"""Makes the public functions: one per rank from a shared body, with docstrings from a shared glossary."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")
_F = TypeVar("_F", bound=Callable[..., Any])

RANK = 0  # see of_rank

_GLOSSARY = {
    "input": ("array_like", "Of shape ``(..., {spatial})``, or ``(..., {spatial}, C)`` with `channels_last`."),
    "grad_output": ("array_like", "The gradient of the forward function's result, in a float dtype."),
    "kernel_size": ("int or sequence of int", "The taps of a window along each pooled axis."),
    "stride": ("int or sequence of int, optional", "The distance between windows. By default, `kernel_size`."),
    "padding": (
        "int, sequence or str",
        "An integer or a ``(before, after)`` pair for each axis, or 'valid', 'same', 'same_lower' or 'causal'.",
    ),
    "dilation": ("int or sequence of int", "The distance between a window's taps."),
    "ceil_mode": ("bool", "Keep a last window that overhangs the padded input."),
    "output_size": ("int, None or a sequence of them", "The result's length along each pooled axis; None keeps it."),
    "return_indices": ("bool", "Also return where each result is, as a row-major offset within the pooled axes."),
    "index_dtype": ("{{np.int64, np.int32}}", "The type of the indices."),
    "indices": ("array_like of int", "Row-major offsets within the pooled axes, as the forward function gave them."),
    "count_include_pad": ("bool", "Count padding in the divisor. The overhang of `ceil_mode` never counts."),
    "divisor_override": ("int, optional", "Divide every sum by this instead."),
    "dtype": ("dtype, optional", "The result's type: the default one, the input's own, float32 or float64."),
    "rounding": ("{{'half_even', 'half_away', 'trunc', 'floor'}}", "How an integer result is rounded."),
    "ddof": ("float", "A variance divides by the valid taps less this. A window falls short unless that is positive."),
    "norm_type": ("float", "The p of the norm, above 0 and up to infinity."),
    "size": ("int", "The neighbouring channels in each sum."),
    "alpha": ("float", "The factor of the mean square."),
    "beta": ("float", "The exponent."),
    "k": ("float", "The added constant."),
    "axes": (
        "int or sequence of int, optional",
        "The axes to pool, paired with the per-axis arguments. By default a sequence `kernel_size` pools that many "
        "last axes, and an integer all axes of a 1-d or 2-d array.",
    ),
    "footprint": (
        "array_like of bool, optional",
        "The window's shape, with an axis for each pooled one: only its true cells are taps. See `disk` and `ball`.",
    ),
    "weights": (
        "array_like, optional",
        "A weight for each element, which broadcasts to the input. Where it is 0, an element is missing. Sums, means, "
        "variances and deviations are then floats.",
    ),
    "padding_mode": (
        "str, None or a sequence of them",
        "What padding holds, as in `numpy.pad`: 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'. With None it "
        "holds no taps, and windows shrink.",
    ),
    "padding_value": ("scalar", "What 'constant' padding holds."),
    "where": ("array_like of bool or int, optional", "Broadcasts to the input. Where it is 0, an element is missing."),
    "nan_policy": ("{{'propagate', 'omit'}}", "Whether a NaN makes its windows NaN, or is skipped."),
    "nodata": ("scalar, optional", "A value that is missing wherever it stands."),
    "min_count": ("int", "A window with fewer valid taps falls short. A sum may have 0."),
    "fill_value": ("scalar, optional", "The result of a window that falls short. By default `nodata`, or else NaN."),
    "channels_last": ("bool", "The last axis holds channels. Memory order is read from the strides either way."),
    "out": ("ndarray, optional", "Receives the result, and is returned. A pair where indices are returned."),
    "threads": ("int, optional", "The most threads to use, instead of `get_num_threads`."),
}


def parameters(signature: inspect.Signature, own: dict[str, tuple[str, str]]) -> str:
    entries = []
    for name in signature.parameters:
        kind, text = own.get(name) or _GLOSSARY[name]
        entries.append(f"{name} : {kind}\n{textwrap.indent(textwrap.fill(text, 100), '    ')}")
    return "\n".join(["Parameters", "----------", *entries])


def words_for(rank: int) -> dict[str, Any]:
    """What a docstring may name. Examples pool one row, behind as many axes of length 1 as the rank needs."""
    words = {"N": rank, "spatial": ("L", "H, W", "D, H, W")[rank - 1], "ones": "1, " * (rank - 1)}
    return words | {f"row{n}": n if rank == 1 else (*[1] * (rank - 1), n) for n in (2, 3)}


def _published(function: _F, doc: str | None, own: dict[str, tuple[str, str]], rank: int) -> _F:
    signature = inspect.signature(function)
    if "unknown" in signature.parameters:  # which are taken only to be refused with advice
        signature = signature.replace(parameters=list(signature.parameters.values())[:-1])
        function.__signature__ = signature  # type: ignore[attr-defined]
    text = inspect.cleandoc(doc or "").replace("{parameters}", parameters(signature, own))
    function.__doc__, function.__module__ = text.format(**words_for(rank)), "fastpool"
    return function


def public(**own: tuple[str, str]) -> Callable[[_F], _F]:
    """Fills in a docstring's ``{parameters}``. `own` has the type and text of those that the glossary doesn't fit."""
    return lambda function: _published(function, function.__doc__, own, 2)


def of_rank(body: Callable[_P, _R], rank: int) -> Callable[_P, _R]:
    """A copy of the body in which RANK is `rank`. A body named ``_max_poolNd`` gives ``max_pool2d``.

    A wrapper would add a fifth to the time of a small call. The copy has the module's globals as they are now, but for
    its name, or torch.compile would look RANK up in the module.
    """
    name = body.__name__.lstrip("_").replace("Nd", f"{rank}d")
    scope = {key: value for key, value in body.__globals__.items() if key != "__name__"} | {"RANK": rank}
    function = FunctionType(body.__code__.replace(co_name=name, co_qualname=name), scope, name, body.__defaults__)
    function.__kwdefaults__, function.__module__ = body.__kwdefaults__, body.__module__
    function.__annotations__ = inspect.get_annotations(body, eval_str=True)
    return function


def of_ranks(body: Callable[_P, _R], ranks: Sequence[int] = (1, 2, 3), /, **own: Any) -> list[Callable[_P, _R]]:
    """The public functions of these ranks. See `public` for `own`."""
    doc, body.__doc__ = body.__doc__, None  # its examples run only once they are filled in
    return [_published(of_rank(body, rank), doc, own, rank) for rank in ranks]


SHAPE_INPUT = ("array_like or tuple of int", "The forward function's input, or its shape.")
# Of the functions that take `pool`'s statistics over other windows.
AS_IN_POOL = {
    "method": ("str or a sequence of them", "What is taken of the valid elements: any of `pool`'s statistics."),
    "q": ("float or a sequence of them", "For 'quantile', from 0 to 1. A sequence gives its result a leading axis."),
    "interpolation": ("str", "For 'quantile': what lies between two elements, as in `pool`."),
    "dtype": ("dtype, or a dict of them by method", "The type of the results that have a choice, as in `pool`."),
    "fill_value": (
        "scalar, or a dict of them by method",
        "A result that falls short. By default `nodata`, or else NaN. An index is -1 there.",
    ),
}
