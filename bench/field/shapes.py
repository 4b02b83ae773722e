"""Windows with a footprint, and elements with weights."""

from __future__ import annotations

from functools import partial, reduce
from importlib import import_module
from typing import Any

import numpy as np

import fastpool
from bench.case import Ints
from bench.field.data import gaussian, landscape
from bench.libraries.job import Job


def _opencv_call(statistic: str, image: np.ndarray, cells: np.ndarray) -> Any:
    cv2 = import_module("cv2")
    if statistic == "mean":
        return partial(cv2.filter2D, image, -1, cells / np.float32(cells.sum()))
    return partial(cv2.dilate if statistic == "max" else cv2.erode, image, cells.astype(np.uint8))


def _diplib_call(statistic: str, image: np.ndarray, cells: np.ndarray) -> Any:
    dip = import_module("diplib")
    shape = dip.Image(cells, None)
    if statistic in ("max", "min"):
        return partial(dip.Dilation if statistic == "max" else dip.Erosion, image, dip.SE(shape))
    if statistic == "std":  # DIPlib's variance is a sample's
        kernel, share = dip.Kernel(shape), 1 - 1 / int(cells.sum())
        return lambda: dip.Sqrt(dip.VarianceFilter(image, kernel) * share)
    return partial(dip.Uniform if statistic == "mean" else dip.MedianFilter, image, dip.Kernel(shape))


def rounded(library: str, statistic: str, dtype: str, shape: Ints, radius: int, inner: int = 0) -> Job:
    """A disk, a ring or a ball around each element. Libraries differ at the border, so that isn't compared."""
    image = landscape(shape, dtype)
    cells = (fastpool.disk if len(shape) == 2 else fastpool.ball)(radius, inner=inner)
    if statistic == "mode":
        image //= 20
    if library == "fastpool":
        options = {"dtype": dtype} if statistic == "median" else {}
        call = partial(getattr(fastpool, f"{statistic}_pool"), image, padding="same", footprint=cells, **options)
    elif library == "skimage":
        rank = import_module("skimage.filters.rank")
        call = partial(rank.majority if statistic == "mode" else rank.median, image, cells)
    else:
        call = (_opencv_call if library == "opencv" else _diplib_call)(statistic, image, cells)
    return Job(call, lambda result: np.asarray(result)[(slice(radius, -radius),) * len(shape)])


def by_area(library: str, shape: Ints, side: int) -> Job:
    """Coarser cells of maps of latitude and longitude, which have gaps."""
    maps = gaussian(shape)
    maps[np.random.default_rng(1).random(shape) < 0.03] = np.nan
    areas = np.cos(np.linspace(-1.55, 1.55, shape[1], dtype=np.float32))[:, None]
    if library == "fastpool":
        return Job(partial(fastpool.mean_pool, maps, (side, side), weights=areas, nan_policy="omit"))
    if library == "torch":
        torch = import_module(library)
        x, w = torch.from_numpy(maps), torch.from_numpy(areas)
        blocks = partial(torch.nn.functional.avg_pool2d, kernel_size=side)
        return Job(lambda: blocks(x.nan_to_num() * w) / blocks(~x.isnan() * w))

    def sums(terms: np.ndarray) -> np.ndarray:
        """Slices are NumPy's quickest way for small blocks."""
        rows = reduce(np.add, [terms[:, first::side] for first in range(side)])
        return reduce(np.add, [rows[..., first::side] for first in range(side)])

    def means() -> np.ndarray:
        is_known = ~np.isnan(maps)
        return sums(np.where(is_known, maps, 0) * areas) / sums(is_known * areas)

    return Job(means)


def by_volume(library: str, shape: Ints, window: int) -> Job:
    """A moving price, with each trade weighted by its volume. Only whole windows are compared."""
    prices, volumes = gaussian(shape, "float64"), np.random.default_rng(1).uniform(1, 1000, shape)
    if library == "fastpool":
        call = partial(fastpool.mean_pool, prices, window, 1, "causal", weights=volumes)
        return Job(call, lambda result: result[window - 1 :])
    package = import_module(library)

    def sums(terms: np.ndarray) -> Any:
        return package.move_sum(terms, window) if library == "bottleneck" else package.Series(terms).rolling_sum(window)

    return Job(lambda: sums(prices * volumes) / sums(volumes), lambda result: np.asarray(result)[window - 1 :])
