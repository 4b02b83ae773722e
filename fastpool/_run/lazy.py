"""Lazy pooling of Dask arrays: one task per result chunk, fed with the pieces of input that its windows touch."""

from __future__ import annotations

import functools
import itertools
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.array.core import Array
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from .._check._windows import GIVEN
from .._check.arguments import Window
from .._check.reductions import Reduction
from ._call import Recipe, call_given


class _Piece(NamedTuple):
    """Along one axis, the part of an input chunk that a result chunk needs."""

    chunk: int
    source: slice  # within the chunk
    target: slice  # within the block that is pooled
    halo: bool  # a part of a chunk that mainly serves another result chunk


class _Slice(NamedTuple):
    """Along one axis, one result chunk: the block of input that it pools, and where that comes from."""

    length: int
    window: Window | None  # relative to the block; None if the axis isn't pooled
    pieces: tuple[_Piece, ...]

    @property
    def result_length(self) -> int:
        return self.length if self.window is None else self.window.count


def build_graph(array: Array, windows: dict[int, Window], reduction: Reduction, threads: int | None) -> Array:
    """Build the graph that pools `array` over `windows`, which maps each pooled axis to its geometry."""
    _refuse_mask(array._meta)
    axes = [
        _pooled_slices(chunks, windows[axis]) if axis in windows else _whole_slices(chunks)
        for axis, chunks in enumerate(array.chunks)
    ]
    token = tokenize(array, windows, reduction, threads)
    source, name, halo_name = array.name, f"{reduction.name}-{token}", f"halo-{token}"
    # Dask already runs a task per core, so an OpenMP team in each would oversubscribe the machine.
    pool = functools.partial(_pool_pieces, array.dtype, reduction, threads or 1)

    layer: dict[Any, Task] = {}
    for index, cuts in zip(np.ndindex(*map(len, axes)), itertools.product(*axes), strict=True):
        inputs = []
        for number, pieces in enumerate(itertools.product(*(cut.pieces for cut in cuts))):
            chunk, region, _, halo = zip(*pieces, strict=True)
            key: tuple[Any, ...] = (source, *chunk)
            if any(halo):
                # A task of its own, so that only the halo travels between workers, and the chunk can be freed.
                whole, key = key, (halo_name, *index, number)
                layer[key] = Task(key, _halo, TaskRef(whole), region)
            inputs.append(TaskRef(key))
        layer[name, *index] = Task((name, *index), pool, cuts, *inputs)

    graph = HighLevelGraph.from_collections(name, layer, dependencies=[array])  # type: ignore[list-item]
    chunks = tuple(tuple(cut.result_length for cut in cuts) for cuts in axes)
    return Array(graph, name, chunks, meta=np.empty((0,) * array.ndim, reduction.dtype))


def _whole_slices(chunks: Sequence[int]) -> list[_Slice]:
    """Keep the chunks of an axis that isn't pooled."""
    whole = slice(None)
    return [_Slice(length, None, (_Piece(chunk, whole, whole, False),)) for chunk, length in enumerate(chunks)]


def _pooled_slices(chunks: Sequence[int], window: Window) -> list[_Slice]:
    """Share out an axis's windows: window o goes with the chunk that holds position o * stride.

    Chunks that are multiples of the stride thus give regular result chunks, whatever the padding.
    """
    edges = [0, *itertools.accumulate(chunks)]
    starts = sorted({min(-(-edge // window.stride), window.count) for edge in edges[:-1]} | {window.count})
    return [_slice(edges, window, first, stop) for first, stop in itertools.pairwise(starts)]


def _slice(edges: list[int], window: Window, first: int, stop: int) -> _Slice:
    """Describe the result chunk that holds windows `first` to `stop - 1`."""
    start = first * window.stride - window.before
    end = (stop - 1) * window.stride - window.before + window.span
    low, high = max(start, 0), min(end, window.length)
    local = window._replace(
        length=high - low, before=low - start, after=min(window.after, end - high), count=stop - first
    )
    home = bisect_right(edges, first * window.stride) - 1
    pieces = []
    for chunk in range(bisect_right(edges, low) - 1, bisect_right(edges, high - 1)):
        left, right = edges[chunk], edges[chunk + 1]
        a, b = max(left, low), min(right, high)
        if _has_tap(local, a - low, b - low):
            halo = chunk != home and b - a < right - left
            pieces.append(_Piece(chunk, slice(a - left, b - left), slice(a - low, b - low), halo))
    return _Slice(local.length, local, tuple(pieces))


def _has_tap(window: Window, start: int, stop: int) -> bool:
    """Tell whether a tap lies in `range(start, stop)`, which is somewhere between the first tap and the last."""
    if stop - start >= max(window.stride, window.dilation):
        return True
    origins = np.arange(window.count, dtype=np.int64) * window.stride - window.before
    tap = np.maximum(-((origins - start) // window.dilation), 0)  # each window's first from `start` on
    return bool(np.any((tap < window.kernel) & (origins + tap * window.dilation < stop)))


def _refuse_mask(chunk: object) -> None:
    if isinstance(chunk, np.ma.MaskedArray):
        raise TypeError("input has masked chunks: fill them with dask.array.ma.filled(input, v) and pass nodata=v")


def _halo(chunk: Any, region: tuple[slice, ...]) -> np.ndarray:
    """Copy a halo out of its chunk; a view would keep the whole chunk alive."""
    _refuse_mask(chunk)
    return np.array(chunk[region])


def _pool_pieces(
    dtype: np.dtype, reduction: Reduction, threads: int, cuts: tuple[_Slice, ...], *inputs: Any
) -> np.ndarray:
    """Put one block together from its pieces, which come in row-major order, and pool it."""
    parts = []
    for pieces, chunk in zip(itertools.product(*(cut.pieces for cut in cuts)), inputs, strict=True):
        _refuse_mask(chunk)
        _, source, target, halo = zip(*pieces, strict=True)
        parts.append((np.asarray(chunk if any(halo) else chunk[source], dtype), target))

    shape = tuple(cut.length for cut in cuts)
    block = max((part for part, _ in parts), key=np.size)
    if block.shape != shape:
        # Chunks that hold no tap weren't fetched. Their place is left unset: no window reads it.
        block = np.empty_like(block, shape=shape)
        for part, target in parts:
            block[target] = part
    windows = {axis: cut.window for axis, cut in enumerate(cuts) if cut.window is not None}
    return call_given(Recipe(reduction, [dtype], GIVEN), (block,), windows, None, threads)
