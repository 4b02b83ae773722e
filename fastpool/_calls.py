"""The slow way through a call, which the dispatcher takes for whatever it hasn't seen or can't vouch for."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._arguments import shown
from ._arrays import Array, HasLayout, Layout, as_array, is_lazy
from ._dispatch import Dispatcher
from ._reduction import Reduction
from ._threads import checked_threads as checked_threads
from ._windows import Windows

Runner: TypeAlias = Callable[[tuple[Array, ...], tuple[Array, ...], int | None], None]


class Recipe(NamedTuple):
    """A checked call. A function that describes one takes the inputs' layouts, by their names, then its settings."""

    results: tuple[Layout, ...]
    bind: Callable[[tuple[HasLayout, ...]], Runner]  # takes the outputs' real layouts
    lazy: tuple[Windows, Reduction] | None = None  # if Dask can do the same block by block


Describe: TypeAlias = Callable[..., Recipe]


def _is_dask_array(value: object) -> bool:
    dask = sys.modules.get("dask.array")
    return dask is not None and isinstance(value, dask.Array)


def call_converted(
    describe: Describe, inputs: tuple[Any, ...], settings: tuple[Any, ...], out: Any, threads: Any
) -> Any:
    if len(inputs) == 1 and is_lazy(array := inputs[0]) and _is_dask_array(array):
        if any(length != length for length in array.shape):
            raise ValueError("input must have known chunk sizes; call its compute_chunk_sizes() first")
        lazy = describe(Layout(array.shape, (0,) * array.ndim, array.dtype), *settings).lazy
        if lazy is None or out is not None or lazy[1].index_dtype is not None:
            what = "this function" if lazy is None else "out=" if out is not None else "return_indices"
            raise TypeError(f"{what} can't be lazy, so input must not be a Dask array; compute it first")
        from ._dask import pool_lazily

        return pool_lazily(array, *lazy, threads)
    return call(describe, tuple(map(as_array, inputs, describe.__code__.co_varnames)), settings, out, threads)


def _checked_outputs(out: Any, results: tuple[Layout, ...]) -> tuple[Array, ...]:
    if len(results) > 1 and not (isinstance(out, tuple | list) and len(out) == len(results)):
        raise TypeError(f"out must be a pair of arrays, for the values and the indices, got {shown(out)}")
    outputs = tuple(out) if len(results) > 1 else (out,)
    for array, result in zip(outputs, results, strict=True):
        if not isinstance(array, np.ndarray) or hasattr(array, "mask"):
            raise TypeError(f"out must be a NumPy array without a mask, got {type(array).__name__}")
        if array.dtype != result.dtype:
            raise TypeError(f"out must have the result's dtype {result.dtype}, got {array.dtype}")
        if array.shape != result.shape:
            raise ValueError(f"out must have the result's shape {result.shape}, got {array.shape}")
        if array.size and _overlaps_itself(array):
            raise ValueError(f"out must give each element its own memory, got strides {array.strides}")
    return outputs


def _overlaps_itself(array: Array) -> bool:
    reach = array.itemsize
    for stride, length in sorted(
        (abs(stride), length) for stride, length in zip(array.strides, array.shape, strict=True)
    ):
        if length > 1 and stride < reach:  # axes interleave, which only a list of the offsets settles
            if stride == 0 or array.size > 2**20:
                return True
            offsets = sum(np.ix_(*(np.arange(n) * step for n, step in zip(array.shape, array.strides, strict=True))))
            return bool((np.diff(np.sort(offsets, axis=None)) < array.itemsize).any())
        reach += stride * (length - 1)
    return False


def _do_nothing(*_: Any) -> None:
    pass


def prepare(describe: Describe, inputs: tuple[Array, ...], settings: tuple[Any, ...], out: Any) -> tuple[Any, Runner]:
    """The shape, strides, dtype and bytes of each result, and the function that fills them."""
    recipe = describe(*(Layout(x.shape, x.strides, x.dtype) for x in inputs), *settings)
    outputs = recipe.results if out is None else _checked_outputs(out, recipe.results)
    layouts = tuple(Layout(x.shape, x.strides, x.dtype) for x in outputs)
    run = _do_nothing if 0 in recipe.results[0].shape else recipe.bind(layouts)
    return [(x.shape, x.strides, x.dtype, math.prod(x.shape) * x.dtype.itemsize) for x in recipe.results], run


def run_carefully(
    run: Runner,
    describe: Describe,
    inputs: tuple[Array, ...],
    settings: tuple[Any, ...],
    outputs: tuple[Array, ...],
    threads: int | None,
) -> None:
    """For outputs that may be read-only, or share memory with an input."""
    if not all(array.flags.writeable for array in outputs):
        raise ValueError("out must be writeable, got a read-only array")
    if len(outputs) > 1 and _share_memory(*outputs):
        raise ValueError("out must be two arrays that don't share memory")
    if not any(_share_memory(array, source) for array in outputs for source in inputs):
        run(inputs, outputs, threads)
        return
    results = call(describe, inputs, settings, None, threads)
    for array, result in zip(outputs, results if len(outputs) > 1 else (results,), strict=True):
        np.copyto(array, result)


def _share_memory(a: Array, b: Array) -> bool:
    """True also where it is too hard to tell."""
    return bool(np.may_share_memory(a, b, 10_000))  # type: ignore[arg-type]


call = Dispatcher(sys.modules[__name__])
