"""Image and array libraries, and NumPy idioms."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from bench.case import Case
from bench.libraries.job import Job, require


def _statistic(case: Case) -> str:
    """The op in NumPy's words. Averages and means differ only where there is padding."""
    return "mean" if case.op == "avg" else case.op


def _filter_crop(case: Case) -> tuple[Any, ...]:
    """The part of a centred, same-size filter's result that is the case's result."""
    require(max(case.stride) == 1 and not case.dilated and all(k % 2 for k in case.kernel))
    require(case.op in ("max", "avg") or (case.op in ("mean", "median") and not any(case.padding)))
    margins = [k // 2 - p for k, p in zip(case.kernel, case.padding, strict=True)]
    require(min(margins) >= 0)
    return (..., *(slice(margin, n - margin) for margin, n in zip(margins, case.spatial, strict=True)))


def opencv(case: Case, threads: int) -> Job:
    import cv2

    cv2.setNumThreads(threads)
    batch, channels = case.shape[:2] if case.has_channels else (1, 1)
    require(case.rank == 2 and batch == 1 and (channels == 1 or (case.layout == "last" and channels <= 4)))
    order = -1 if case.layout == "F" else 1  # a Fortran array is the transposed image
    stored, statistic, kernel = case.stored(case.input()), _statistic(case), case.kernel[::order]
    image = stored.reshape(*case.spatial[::order], channels)
    footprint = np.ones(kernel, np.uint8)

    def unflatten(result: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return case.logical(result.reshape([shape[axis] for axis in case.memory_axes]))

    if case.tiled and statistic in ("max", "mean"):
        resize = partial(cv2.resize, dsize=case.pooled_shape[-2:][::-order])

        def shrink() -> Any:
            if statistic == "mean":
                return resize(image, interpolation=cv2.INTER_AREA)
            return resize(cv2.dilate(image, footprint, anchor=(0, 0)), interpolation=cv2.INTER_NEAREST)

        return Job(shrink, lambda result: unflatten(result, case.pooled_shape))
    crop = _filter_crop(case)
    filters = {
        "max": lambda: cv2.dilate(image, footprint),
        "mean": lambda: cv2.blur(image, kernel[::-1], borderType=cv2.BORDER_CONSTANT),
        "median": lambda: cv2.medianBlur(image, kernel[0]),
    }
    return Job(filters[statistic], lambda result: unflatten(result, case.shape)[crop])


def scipy(case: Case, threads: int) -> Job:
    from scipy import ndimage

    crop = _filter_crop(case)
    function = {"max": ndimage.maximum_filter, "mean": ndimage.uniform_filter, "median": ndimage.median_filter}
    size = (1,) * (len(case.shape) - case.rank) + case.kernel
    border = "nearest" if case.op == "max" else "constant"
    return Job(partial(function[_statistic(case)], case.input(), size, mode=border), lambda result: result[crop])


def tinybrain(case: Case, threads: int) -> Job:
    import tinybrain

    functions = {
        "mean": tinybrain.downsample_with_averaging,
        "max": tinybrain.downsample_with_max_pooling,
        "mode": tinybrain.downsample_segmentation,
    }
    require(_statistic(case) in functions and case.tiled and case.kernel in ((2, 2), (2, 2, 2)))
    require(math.prod(case.shape) == math.prod(case.spatial))
    # Its kernels want Fortran order, which the transpose of a C array has.
    turn: Any = np.asarray if case.layout == "F" else np.transpose
    volume = np.atleast_3d(turn(case.input().reshape(case.spatial)))
    call = partial(functions[_statistic(case)], volume, (*case.kernel, 1)[:3])
    return Job(call, lambda levels: turn(levels[0]).reshape(case.pooled_shape))


def tensorstore(case: Case, threads: int) -> Job:
    import tensorstore as ts

    require(_statistic(case) in ("max", "mean", "median", "mode") and case.tiled)
    factors = (1,) * (len(case.shape) - case.rank) + case.kernel
    context = ts.Context({"data_copy_concurrency": {"limit": threads}})
    source = ts.array(case.stored(case.input()), context=context)
    method: Any = _statistic(case)
    view = ts.downsample(source, [factors[axis] for axis in case.memory_axes], method)
    return Job(lambda: view.read().result(), case.logical)


def numpy_blocks(case: Case, threads: int) -> Job:
    """Reshape and reduce, as `block_reduce` and `coarsen` do, or a quicker idiom where there is one."""
    planar, statistic = case.layout == "first", _statistic(case)
    if case.op == "adaptive_avg" and case.is_global and planar and case.is_float:
        count = math.prod(case.spatial)
        rows, weights = case.input().reshape(-1, count), np.full(count, 1 / count, case.numpy_dtype)
        return Job(partial(np.matmul, rows, weights), lambda result: result.reshape(case.pooled_shape))
    require(statistic in ("max", "mean", "nanmean", "median") and case.tiled)
    x = case.input()
    if statistic == "max" and case.rank == 1 and planar:
        return Job(partial(np.maximum.reduceat, x, np.arange(0, x.shape[-1], case.kernel[0]), -1))
    split = [side for n, k in zip(case.spatial, case.kernel, strict=True) for side in (n // k, k)]
    blocks = x.reshape(*case.shape[: -case.rank], *split)
    return Job(partial(getattr(np, statistic), blocks, tuple(range(-1, -2 * case.rank, -2))))


def numpy_slices(case: Case, threads: int) -> Job:
    """A strided view for each tap of a small window, accumulated in place."""
    count, is_max = math.prod(case.kernel), case.op == "max"
    require(_statistic(case) in ("max", "mean") and case.tiled and 1 < count <= 9)
    x: Any = case.input()
    first, second, *others = (x[(..., *map(slice, tap, case.spatial, case.kernel))] for tap in np.ndindex(*case.kernel))
    ufunc: np.ufunc = np.maximum if is_max else np.add
    wide = x.dtype if is_max or case.is_float else np.dtype(f"{x.dtype.kind}{min(8, 2 * x.itemsize)}")

    def call() -> Any:
        total = ufunc(first, second, dtype=wide)
        for view in others:
            ufunc(total, view, out=total)
        if is_max:
            return total
        return np.divide(total, count, out=total) if case.is_float else (total // count).astype(x.dtype)

    return Job(call)
