"""Gradients that need a forward result again. They take it block by block, so that it stays small beside the input."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from ._arrays import Array, HasLayout, Layout, Shape, memory_order, native, new_layout
from ._calls import Recipe, call
from ._codes import Family, Kind
from ._gradients import check_gradient, gradient_recipe, routed
from ._plan import pool_block
from ._reduction import Reduction
from ._runtime import runtime
from ._windows import Window, Windows, ceil_div

# Takes the windows, grad_output, input, out and threads.
OneBlock: TypeAlias = Callable[[Windows, Array, Array, Array, int | None], None]

BAND_SPANS = 8  # a band is this many windows high, since those at its edges are computed twice


def _block_extents(full: Layout, windows: Windows) -> list[int]:
    """Groups of whole planes, or else bands of one plane along one axis."""
    extents, limit = list(full.shape), 4 * runtime.budget.most
    element_bytes = max(full.dtype.itemsize, 8 * math.prod(w.count / w.length for w in windows.values()))
    order = memory_order(full.shape, full.strides)
    for a in (a for a in order if a not in windows):
        extents[a] = ceil_div(extents[a], math.ceil(math.prod(extents) * element_bytes / limit))
    for a in (a for a in order if a in windows and windows[a].kind == Kind.REGULAR):
        wanted = ceil_div(extents[a], math.ceil(math.prod(extents) * element_bytes / limit))
        if (height := max(wanted, BAND_SPANS * windows[a].span)) < extents[a]:
            extents[a] = height
            break
    return extents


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
    first = max(0, ceil_div(band.start + w.before - w.span + 1, w.stride))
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


def blockwise(grad_output: HasLayout, full: Layout, windows: Windows, one_block: OneBlock) -> Recipe:
    check_gradient(grad_output, full, windows)

    def bind(_outputs: object) -> Callable[[tuple[Array, ...], tuple[Array, ...], int | None], None]:
        extents = _block_extents(full, windows)
        banded = next((a for a in windows if extents[a] < full.shape[a]), None)

        def run_whole(inputs: tuple[Array, ...], outputs: tuple[Array, ...], threads: int | None) -> None:
            one_block(windows, inputs[0], inputs[1], np.asarray(outputs[0]), threads)

        def run(inputs: tuple[Array, ...], outputs: tuple[Array, ...], threads: int | None) -> None:
            for block in _blocks(full.shape, extents):
                planes = tuple(slice(None) if a in windows else cut for a, cut in enumerate(block))
                arrays = [np.asarray(array)[planes] for array in (*inputs, *outputs)]
                if banded is None:
                    one_block(windows, arrays[0], arrays[1], arrays[2], threads)
                else:
                    _one_band(one_block, windows, banded, block[banded], arrays, threads)

        return run_whole if tuple(extents) == full.shape else run

    return gradient_recipe(grad_output, full, bind)


def _describe_routed(
    grad_output: Layout, indices: Layout, shape: Shape, items: tuple[tuple[int, Window], ...]
) -> Recipe:
    return routed(
        grad_output, indices, new_layout(shape, grad_output.dtype, grad_output), sorted(dict(items)), dict(items)
    )


def route_to_maxima(windows: Windows, grad_output: Array, input: Array, out: Array, threads: int | None) -> None:
    narrow = math.prod(window.length for window in windows.values()) < 2**31
    locate = Reduction(Family.MAX, native(input.dtype), np.dtype(np.int32 if narrow else np.int64))
    indices = pool_block(input, windows, locate, threads)[1]
    call(_describe_routed, (grad_output, indices), (out.shape, tuple(windows.items())), out, threads)
