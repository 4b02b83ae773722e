"""Statistics of series and images."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import fastpool
from bench.case import Ints
from bench.field.data import gaussian, landscape
from bench.libraries.job import Job


def moving(library: str, statistic: str, shape: Ints, window: int, gaps: float = 0) -> Job:
    """Down the first axis. Libraries differ on the first, partial windows, so those aren't compared."""
    x = gaussian(shape, "float64")
    x[np.random.default_rng(1).random(shape) < gaps] = np.nan
    options: dict[str, Any] = {"ddof": 0} if statistic == "std" else {}
    package = import_module("scipy.ndimage" if library == "scipy" else library)
    if library == "fastpool":
        policy = "omit" if gaps else "propagate"
        call = partial(getattr(package, f"{statistic}_pool"), x, window, 1, "causal", axes=0, nan_policy=policy)
    elif library == "bottleneck":
        call = partial(getattr(package, f"move_{statistic}"), x, window, min_count=1, axis=0)
    elif library == "polars":
        call = partial(getattr(package.Series(x), f"rolling_{statistic}"), window, **options)
    elif library == "pandas":
        call = partial(getattr(package.DataFrame(x).rolling(window, min_periods=1), statistic), **options)
    else:
        call = partial(package.median_filter, x, window, origin=window // 2)
    return Job(call, lambda result: np.reshape(np.asarray(result), shape)[window - 1 :])


def _opencv_filter(statistic: str, image: np.ndarray, side: int) -> Any:
    import cv2

    if statistic == "median":
        return cv2.medianBlur(image, side)
    mean = cv2.blur(image, (side, side))
    return mean if statistic == "mean" else cv2.sqrt(cv2.sqrBoxFilter(image, -1, (side, side)) - mean * mean)


def focal(library: str, statistic: str, dtype: str, shape: Ints, side: int) -> Job:
    """A square around each pixel. Only a mean has the same border in every library."""
    image, margin = landscape(shape, dtype), 0 if statistic == "mean" else side // 2
    if library == "fastpool":
        options = {"padding_mode": "reflect"} if statistic == "mean" else {"dtype": dtype}
        call = partial(getattr(fastpool, f"{statistic}_pool"), image, side, 1, "same", **options)
    elif library == "opencv":
        call = partial(_opencv_filter, statistic, image, side)
    elif library == "diplib":
        dip = import_module(library)
        call = partial(dip.MedianFilter, image, dip.Kernel(side, "rectangular"))
    else:
        name = "uniform_filter" if statistic == "mean" else "median_filter"
        call = partial(getattr(import_module("scipy.ndimage"), name), image, side, mode="mirror")
    return Job(call, lambda result: np.asarray(result)[tuple(slice(margin, n - margin) for n in shape)])


def blocks(library: str, statistic: str, shape: Ints, side: int) -> Job:
    x, factors = landscape(shape, "float32"), (side,) * len(shape)
    if statistic == "mode":
        x = (x * 12).astype(np.uint32)
    if library == "fastpool":
        return Job(partial(getattr(fastpool, f"{statistic}_pool"), x, factors))
    if library == "tensorstore":
        ts = import_module(library)
        view = ts.downsample(ts.array(x), factors, statistic)
        return Job(lambda: view.read().result())
    split = x.reshape(np.column_stack([np.array(shape) // side, factors]).ravel())
    return Job(partial(getattr(split, statistic), axis=tuple(range(1, split.ndim, 2))))


def sentences(library: str, shape: Ints) -> Job:
    """The mean of each sentence's tokens, without its padding. NumPy's quickest way is a matrix product."""
    tokens, lengths = gaussian(shape), np.random.default_rng(1).integers(shape[1] // 5, shape[1], shape[0])
    attended = np.arange(shape[1]) < lengths[:, None]
    if library == "fastpool":
        return Job(partial(fastpool.mean_pool, tokens, None, axes=1, where=attended[..., None]))
    return Job(partial(np.matmul, (attended / lengths[:, None]).astype(np.float32)[:, None], tokens))
