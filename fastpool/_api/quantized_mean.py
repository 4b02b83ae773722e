"""The body of `fastpool.quantized.mean`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._check._windows import ANY_AXES
from .._check.arguments import Flag, Integer, PerAxis, Real, Shape, entry_count, flag, integer, real_number, shown
from .._check.arrays import QUANTIZED, Array, as_array, checked_type
from .._check.outputs import Output
from .._run._call import call, call_given
from .._run._operation import Operation
from .._threads import checked_threads
from .public import public
from .quantized_scaling import scaling_for

_BLOCK = 2**16  # the most results whose 64-bit sums are held at once


class _Checked(NamedTuple):
    """All of a call that doesn't depend on its shape."""

    dtype: np.dtype[Any]
    quantization: tuple[np.dtype[Any], float, int, int]  # what `scaling_for` takes before the count
    axes: Shape
    dropped: Shape
    window: tuple[Any, ...]
    copy: Operation


def _scale(value: Any, name: str) -> float:
    """As a model stores it."""
    with np.errstate(all="ignore"):
        scale = float(np.float32(real_number(value, name)))
    if not 0 < scale < math.inf:
        raise ValueError(f"{name} must be positive and finite as a float32, got {shown(value)}")
    return scale


def _zero_point(value: Any, name: str, dtype: np.dtype[Any]) -> int:
    zero = integer(value, name, int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    if zero and dtype == np.int16:
        raise ValueError(f"{name} must be 0 for int16, as in LiteRT, got {zero}")
    return zero


@lru_cache(256, typed=True)
def _checked(
    given: np.dtype[Any], rank: int, scale_in: Any, zero_in: Any, scale_out: Any, zero_out: Any, keep: Any, *named: Any
) -> _Checked:
    """The axes come one by one, so that the cache tells 1 from 1.0 and True among them too."""
    checked_type(np.empty(0, given), "input", QUANTIZED)
    dtype = np.dtype(given.type)
    if named and not rank:
        raise ValueError(f"axes must be empty for an input of shape (), got {shown(named)}")
    axes = tuple(sorted({integer(axis, "each of axes", -rank, rank - 1) % rank for axis in named}))
    with _core.DefaultFloats():
        ratio = _scale(scale_in, "input_scale") / _scale(scale_out, "output_scale")
    zeros = _zero_point(zero_in, "input_zero_point", dtype), _zero_point(zero_out, "output_zero_point", dtype)
    dropped = () if flag(keep, "keepdims") else axes
    copy = Operation([Output("max", dtype)])
    return _Checked(dtype, (dtype, ratio, *zeros), axes, dropped, (axes, None, None, 0, 1, False, None), copy)


def _listed(axes: Any, rank: int) -> Any:
    return range(rank) if axes is None else axes if entry_count(axes) >= 0 else (axes,)


def _describe(input: Array) -> Operation:
    total = np.dtype(np.uint64 if input.dtype.kind == "u" else np.int64)
    return Operation([Output("sum", total)], ANY_AXES)


def _means(input: Array, c: _Checked, threads: int | None) -> Array:
    """Of an input with axes and elements. The result keeps every axis, and the memory order."""
    sums = call(_describe, (input,), (), c.window, None, threads) if c.axes else input.astype(np.int64)
    if sums.dtype.kind == "u":
        sums = sums.view(np.int64)
    scaling = scaling_for(*c.quantization, input.size // sums.size)
    if sums.flags.c_contiguous:
        return scaling(sums)
    means = np.empty_like(sums, c.dtype)
    means.ravel("K")[:] = scaling(sums.ravel("K"))
    return means


def _copied(values: Array, c: _Checked, out: Any, threads: int | None) -> Array:
    """The engine's copy checks `out` as every other function does."""
    copy: Array = call_given(c.copy, {"data": values}, {}, (out,), threads)[0]
    return copy


def _blocks(input: Array, result: Array) -> Iterator[tuple[Array, Array]]:
    """Halves both along the outermost kept axis, until the results are few enough."""
    if result.size <= _BLOCK:
        yield input, result
        return
    axis = max((a for a, length in enumerate(result.shape) if length > 1), key=lambda a: abs(input.strides[a]))
    for halves in zip(np.array_split(input, 2, axis), np.array_split(result, 2, axis), strict=True):
        yield from _blocks(*halves)


def _in_blocks(input: Array, c: _Checked, out: Any, threads: int | None) -> Array:
    """For any input. Returns `out` if it could be written directly, and else a new array."""
    kept = tuple(1 if axis in c.axes else length for axis, length in enumerate(input.shape))
    zeros = np.broadcast_to(c.dtype.type(0), kept).squeeze(c.dropped)
    if isinstance(out, np.ndarray) and not np.may_share_memory(input, out):
        result = _copied(zeros, c, out, threads)
    else:
        result = np.zeros_like(input, c.dtype, shape=kept).squeeze(c.dropped)
    if input.size:
        for block, means in _blocks(np.atleast_1d(input), np.atleast_1d(np.expand_dims(np.asarray(result), c.dropped))):
            means[...] = _means(block, c, threads)
    return result


@public(
    input=("array_like", "int8, uint8 or int16, of any shape."),
    axes=("int, sequence of int or None", "The axes to average, which may repeat or be none. None is all of them."),
    input_scale=("float", "The real value of one step of the input. It is rounded to float32, as in a model."),
    input_zero_point=("int", "The input's integer that stands for 0. For int16 it must be 0."),
    output_scale=("float", "The same for the result."),
    output_zero_point=("int", "The same for the result."),
    keepdims=("bool", "Keep the averaged axes, with length 1."),
    out=("ndarray, optional", "Receives the result, and is returned."),
)
def mean(
    input: ArrayLike,
    axes: PerAxis | None,
    *,
    input_scale: Real,
    input_zero_point: Integer,
    output_scale: Real,
    output_zero_point: Integer,
    keepdims: Flag = False,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Average whole axes and requantize, as LiteRT's reference ``MEAN`` does.

    Where LiteRT's 32-bit integers would overflow, the result is that of the same steps without overflow.

    {parameters}

    Returns
    -------
    ndarray
        In the input's dtype.

    Examples
    --------
    >>> import numpy as np, fastpool.quantized
    >>> x = np.array([[10, 20], [-100, -120]], np.int8)
    >>> scales = dict(input_scale=0.5, input_zero_point=0, output_scale=0.25, output_zero_point=3)
    >>> fastpool.quantized.mean(x, 1, **scales).tolist()
    [33, -128]
    """
    x = input if type(input) is np.ndarray else as_array(input, "input")
    named = axes if type(axes) is tuple else _listed(axes, x.ndim)
    scaling: Any = input_scale, input_zero_point, output_scale, output_zero_point
    arguments = x.dtype, x.ndim, *scaling, keepdims, *named
    try:
        c = _checked(*arguments)
    except TypeError:  # the cache's own, for an unhashable argument, wouldn't name it
        c = None
    c = c or _checked.__wrapped__(*arguments)
    if threads is not None:
        threads = checked_threads(threads)
    results = x.size if x.ndim else 0
    if results > _BLOCK:
        results //= math.prod([x.shape[axis] for axis in c.axes])
    result = _means(x, c, threads).squeeze(c.dropped) if 0 < results <= _BLOCK else _in_blocks(x, c, out, threads)
    return result if out is None or out is result else _copied(result, c, out, threads)


mean.__module__ = "fastpool.quantized"
