"""Gradients that need a forward result again. They take it block by block, so that it stays small beside the input."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._check.arguments import Shape, Windows
from .._check.arrays import Array, native
from .._check.outputs import Norm, Output
from ._call import call_given
from ._operation import Operation

# Takes the windows, grad_output, input, out and threads.
OneBlock: TypeAlias = Callable[[Windows, Array, Array, Array, int | None], None]


def _blocks(shape: Shape, extents: list[int]) -> Iterator[tuple[slice, ...]]:
    cuts = ([slice(i, min(i + e, n)) for i in range(0, n, e)] for n, e in zip(shape, extents, strict=True))
    return itertools.product(*cuts)


def _along(axis: int, first: int, end: int) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(first, end))


def _one_band(
    one_block: OneBlock, windows: Windows, axis: int, band: slice, arrays: list[Array], threads: int | None
) -> None:
    """Takes the gradient of all the windows that reach the band, and keeps the band's part of it."""
    w, (grad_output, input, out) = windows[axis], arrays
    first = max(0, (band.start + w.before - w.span) // w.stride + 1)
    count = min(w.count, (band.stop - 1 + w.before) // w.stride + 1) - first
    out[_along(axis, band.start, band.stop)] = 0
    if count < 1:
        return
    start = first * w.stride - w.before
    low, high = max(start, 0), min(start + (count - 1) * w.stride + w.span, w.length)
    reached = input[_along(axis, low, high)]
    gradient = np.empty_like(reached, out.dtype)
    window = w._replace(length=high - low, before=low - start, count=count)
    one_block(windows | {axis: window}, grad_output[_along(axis, first, first + count)], reached, gradient, threads)
    keep_low, keep_high = max(low, band.start), min(high, band.stop)
    out[_along(axis, keep_low, keep_high)] = gradient[_along(axis, keep_low - low, keep_high - low)]


def _by_blocks(one_block: OneBlock, windows: Windows, extents: list[int] | None, *rest: Any) -> None:
    if extents is None:
        return one_block(windows, *rest)
    *arrays, threads = rest
    shape = arrays[-1].shape
    banded = next((a for a in windows if extents[a] < shape[a]), None)
    for block in _blocks(shape, extents):
        planes = tuple(slice(None) if a in windows else cut for a, cut in enumerate(block))
        parts = [array[planes] for array in arrays]
        if banded is None:
            one_block(windows, parts[0], parts[1], parts[2], threads)
        else:
            _one_band(one_block, windows, banded, block[banded], parts, threads)


def blockwise(grad_output: Array, arguments: int, axes: range, one_block: OneBlock) -> Operation:
    """The operation of such a gradient. Its output only says what the result is like, since `one_block` computes it."""
    gradient = Output("max_gradient", native(grad_output.dtype))
    by_blocks = partial(_by_blocks, one_block)
    return Operation([gradient], arguments, axes, inputs=("gradient", "data"), blockwise=by_blocks)


def to_maxima(gradient: np.dtype[Any], data: np.dtype[Any]) -> OneBlock:
    """Finds the maxima again, and sends the gradient there."""
    maxima = Output("max", native(data))
    find_narrow = Operation([maxima, Output("argmax", np.dtype(np.int32))])
    find_wide = Operation([maxima, Output("argmax", np.dtype(np.int64))])
    scatter = Operation([Output("max_gradient", native(gradient))])

    def one_block(windows: Windows, grad_output: Array, input: Array, out: Array, threads: int | None) -> None:
        find = find_narrow if math.prod([w.length for w in windows.values()]) < 2**31 else find_wide
        _, indices = call_given(find, {"data": input}, windows, None, threads)
        call_given(scatter, {"gradient": grad_output, "indices": indices}, windows, (out,), threads, out)

    return one_block


def to_largest_magnitudes(gradient: np.dtype[Any], data: np.dtype[Any]) -> OneBlock:
    scatter = to_maxima(gradient, data)

    def one_block(windows: Windows, grad_output: Array, input: Array, out: Array, threads: int | None) -> None:
        scatter(windows, grad_output, np.abs(input), out, threads)
        with np.errstate(invalid="ignore"):
            np.negative(out, out=out, where=input < 0)
            np.copyto(out, np.zeros((), out.dtype), where=input == 0)

    return one_block


def _has_left_range(values: Array) -> bool:
    """Whether one of those float64 is infinite or subnormal."""
    sizes = abs(values)
    return bool(np.any(np.isinf(sizes) | ((sizes > 0) & (sizes < np.finfo(np.float64).tiny))))


def _by_peaks(gradient: np.dtype[Any], p: float) -> OneBlock:
    """Needs no norms: finds each window's largest magnitude and the gradient there, and weighs that by ratios."""
    wide = np.dtype(np.float64)
    find_peaks = Operation([Output("lp_norm", wide, Norm(math.inf))])
    find_gradients = Operation([Output("lp_peak_gradient", wide, Norm(p))])
    find_fractions = Operation([Output("lp_peak_fraction", wide, Norm(p))])
    find_exponents = Operation([Output("lp_peak_exponent", wide, Norm(p))])
    weigh = Operation([Output("lp_gradient_by_peaks", native(gradient), Norm(p))])

    def one_block(windows: Windows, grad_output: Array, input: Array, out: Array, threads: int | None) -> None:
        (peaks,) = call_given(find_peaks, {"data": input}, windows, None, threads)
        given = {"data": input, "gradient": grad_output}
        (at_peaks,) = call_given(find_gradients, given, windows, None, threads)
        terms = {"gradient": at_peaks, "norms": peaks, "data": input}
        # A p below 1 magnifies a gradient, at its peak and again at each tap.
        if p < 1 and _has_left_range(at_peaks):
            (terms["gradient"],) = call_given(find_fractions, given, windows, None, threads)
            (terms["exponents"],) = call_given(find_exponents, given, windows, None, threads)
        call_given(weigh, terms, windows, (out,), threads)

    return one_block


def by_norms(gradient: np.dtype[Any], data: np.dtype[Any], p: float) -> OneBlock:
    """Finds the norms again, and weighs the gradient by them. The engine refuses norms that have lost too much."""
    exact_in_float32 = p in (1, 2) and max(gradient.itemsize, data.itemsize) <= 4
    norm_dtypes = ("f4", "f8") if exact_in_float32 else ("f8",)
    attempts = [Operation([Output("lp_norm", np.dtype(dtype), Norm(p))]) for dtype in norm_dtypes]
    weigh = Operation([Output("lp_norm_gradient", native(gradient), Norm(p))])
    last_resort = _by_peaks(gradient, p)

    def one_block(windows: Windows, grad_output: Array, input: Array, out: Array, threads: int | None) -> None:
        for find in attempts:
            (norms,) = call_given(find, {"data": input}, windows, None, threads)
            with suppress(FloatingPointError):
                call_given(weigh, {"gradient": grad_output, "norms": norms, "data": input}, windows, (out,), threads)
                return
        last_resort(windows, grad_output, input, out, threads)

    return one_block
