"""Several statistics of the same windows. fastpool makes one call, and a peer as many as it needs."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import fastpool
from bench.case import Ints
from bench.field.data import gaussian, landscape
from bench.field.filters import moving
from bench.libraries.job import Job


def _stacked(results: dict[str, Any]) -> np.ndarray:
    return np.stack(list(results.values()))


def envelope(library: str, shape: Ints, block: int) -> Job:
    """The least and the greatest sample of each block of a sound. NumPy's quickest way is `reduceat`."""
    sound = landscape(shape, "int16")
    if library == "fastpool":
        return Job(partial(fastpool.pool, sound, ["min", "max"], block), _stacked)
    starts = np.arange(0, len(sound), block)
    return Job(lambda: (np.minimum.reduceat(sound, starts), np.maximum.reduceat(sound, starts)))


def bands(library: str, statistics: list[Any], shape: Ints, window: int) -> Job:
    """Down the first axis, without the first, partial windows, as in `moving`."""
    if library == "fastpool":
        call = partial(fastpool.pool, gaussian(shape, "float64"), statistics, window, 1, "causal", axes=0)
        return Job(call, lambda results: _stacked(results)[:, window - 1 :])
    jobs = [moving(library, statistic, shape, window) for statistic in statistics]
    return Job(lambda: [job.call() for job in jobs], lambda results: list(map(jobs[0].read, results)))


def moments(library: str, shape: Ints) -> Job:
    """The mean and the deviation of each feature over the frames of an utterance."""
    frames = gaussian(shape)
    if library == "fastpool":
        return Job(partial(fastpool.pool, frames, ["mean", "std"], None, axes=1), _stacked)
    if library == "numpy":
        return Job(lambda: (frames.mean(1, keepdims=True), frames.std(1, keepdims=True)))
    torch = import_module(library)
    call = partial(torch.std_mean, torch.from_numpy(frames), 1, correction=0, keepdim=True)
    return Job(call, lambda pair: torch.stack(pair[::-1]).numpy())


def fan(library: str, quantiles: list[float], shape: Ints, window: int) -> Job:
    """Moving quantiles of a series, over its whole windows."""
    x = gaussian(shape, "float64")
    if library == "fastpool":
        return Job(partial(fastpool.quantile_pool, x, quantiles, window, 1))
    series = import_module(library).Series(x)
    if library == "polars":
        quantile = partial(series.rolling_quantile, interpolation="linear", window_size=window)
    else:
        quantile = series.rolling(window).quantile
    return Job(lambda: list(map(quantile, quantiles)), lambda results: np.stack(results)[:, window - 1 :])
