"""Looks for cliffs: draws random calls of every public function, and grows one thing tenfold at a time.

The smaller call's time predicts the larger one's, by the elements that each reads and writes. A quantile or mode may
also grow with its window's face, and anything with its count of pooled axes and its footprint's runs. Listed are the
calls that take much longer than that, and those whose scratch is neither a few MiB nor in proportion to one window, or
for regions to the result.
"""

from __future__ import annotations

import argparse
import math
import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import fastpool
import fastpool.quantized
from bench.series_calls import SERIES, series_call
from fastpool._inspect import traced

ELEMENTS = 200_000
FEW_MIB, WINDOWS = 16 << 20, 64  # scratch may be the first, or so many windows of 8-byte elements
RANKS = ("median_pool", "quantile_pool", "mode_pool")
ANY_AXES = ("max_pool", "min_pool", "argmax_pool", "mean_pool", "sum_pool", "var_pool", "std_pool", *RANKS)
BORDERS = ("constant", "edge", "reflect", "symmetric", "wrap")
MASKS = ("where", "broadcast", "np.ma")
FOOTPRINTS = ("round", "hollow", "scattered")
WEIGHTS = ("each", "broadcast")
WEIGHTED = ("sum_pool", "mean_pool", "var_pool", "std_pool", "area_pool")
WITH_RANK = ("max_pool", "avg_pool", "lp_pool", "adaptive_max_pool", "adaptive_avg_pool", "fractional_max_pool")
FORWARD = (*(f"{name}Nd" for name in (*WITH_RANK, "max_unpool")), "local_response_norm")
QUANTIZED = ("quantized.max", "quantized.avg", "quantized.mean")
DIFFERENTIABLE = ("roi_pool{}", "roi_align{}", "segment_pool{}.offsets", "segment_pool{}.ids")
REGIONS = (
    *("area_pool", "pyramid") * 2,
    *(name.format(end) for name in DIFFERENTIABLE for end in ("", "", "_backward")),
    *SERIES,
)
FUNCTIONS = (*ANY_AXES * 2, *FORWARD, *(f"{name}_backward" for name in FORWARD), *QUANTIZED, *REGIONS)


@dataclass(frozen=True)
class Job:
    function: str
    dtype: str
    channels: int
    channels_last: bool
    lengths: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: int  # 0 for windows side by side
    padding: float = 0  # of the kernel, less one, in front of each axis
    nan: float = 0
    threads: int = 1
    border: str | None = None
    mask: str | None = None  # of MASKS
    masked: float = 0.02  # the share that it leaves out
    footprint: str | None = None  # of FOOTPRINTS
    weights: str | None = None  # of WEIGHTS
    decades: float = 3  # that the weights span

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(self.stride or k for k in self.kernel)

    @property
    def pads(self) -> tuple[tuple[int, int], ...]:
        return tuple((int(self.padding * (k - 1)), 0) for k in self.kernel)

    @property
    def counts(self) -> tuple[int, ...]:
        return fastpool.output_shape(self.lengths, self.kernel, self.strides, self.pads)

    @property
    def size(self) -> float:
        face = math.prod(self.kernel) / max(self.kernel) * math.log2(2 * max(self.kernel))
        if self.footprint:
            face = self.runs * math.log2(2 * max(self.kernel))
        results = math.prod(self.counts) * (face if self.function in RANKS else self.runs)
        return self.channels * (math.prod(self.lengths) + results) * len(self.lengths)

    @property
    def runs(self) -> int:
        """Of its footprint's taps, along the last axis. A box counts as one."""
        return int(np.count_nonzero(np.diff(self.cells(), prepend=False) & self.cells())) if self.footprint else 1

    def cells(self) -> np.ndarray:
        """Its footprint. The corner at the end is a tap, so it has one."""
        offsets = np.ix_(*(np.linspace(-1, 1, k) for k in self.kernel))
        squares: Any = sum(offset**2 for offset in offsets)
        if self.footprint == "scattered":
            cells = np.random.default_rng(3).random(self.kernel) < 0.5
        else:
            cells = (squares <= 1) & (squares >= (0.4 if self.footprint == "hollow" else 0))
        cells.flat[-1] = True
        return cells

    def weighing(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """The keyword for its weights, if it has any."""
        if not self.weights:
            return {}
        shape = x.shape if self.weights == "each" else (self.lengths[0], *[1] * (len(self.lengths) - 1))
        return {"weights": 10 ** (self.decades * np.random.default_rng(4).uniform(-0.5, 0.5, shape))}

    def input(self) -> np.ndarray:
        rng = np.random.default_rng(0)
        shape = (1, *self.lengths, self.channels) if self.channels_last else (1, self.channels, *self.lengths)
        x = rng.standard_normal(shape, np.float32)
        if self.nan:
            x[rng.random(shape, np.float32) < self.nan] = np.nan
        x = (x if "f" in self.dtype else 20 * x + 100).astype(self.dtype)
        return np.moveaxis(x, -1, 1) if self.channels_last else x

    def call(self) -> Callable[[], Any]:
        x, name = self.input(), self.function.replace("Nd", f"{len(self.kernel)}d")
        options: dict[str, Any] = {"kernel_size": self.kernel, "stride": self.strides, "padding": self.pads}
        if name in ANY_AXES:
            if name == "argmax_pool":
                name, options["return_indices"] = "max_pool", True
            options |= {"padding_mode": self.border, "nan_policy": "omit" if self.nan else "propagate"}
            if self.mask:
                hidden = (
                    np.random.default_rng(1).random(self.lengths if self.mask == "broadcast" else x.shape) < self.masked
                )
                if self.mask == "np.ma":
                    x = np.ma.array(x, mask=hidden)
                else:
                    options |= {"where": ~hidden, "fill_value": 0}
            options |= {"q": 0.8} if name == "quantile_pool" else {}
            options |= {"footprint": self.cells(), "fill_value": 0} if self.footprint else {}
            options |= self.weighing(x)
        elif name in SERIES:
            choice = 3 * self.channels + self.stride + len(self.kernel)
            return partial(series_call(name, x, math.prod(self.kernel), choice, self.nan > 0), threads=self.threads)
        elif name in REGIONS:
            return partial(region_call(self, x), threads=self.threads)
        elif name == "quantized.mean":
            scales: Any = {"input_scale": 1, "input_zero_point": 0, "output_scale": 2, "output_zero_point": 0}
            return partial(fastpool.quantized.mean, x, (2, 3), **scales, threads=self.threads)
        elif name.startswith("quantized"):
            function = getattr(fastpool.quantized, f"{name[-3:]}_pool2d")
            return partial(function, np.moveaxis(x, 1, -1), **options, threads=self.threads)
        elif name.startswith("adaptive"):
            options = {"output_size": tuple(max(1, n // k) for n, k in zip(self.lengths, self.kernel, strict=True))}
        elif name.startswith("fractional"):
            options = {"kernel_size": self.kernel, "output_size": replace(self, padding=0).counts, "rng": 0}
        elif name.startswith("lp"):
            options["norm_type"] = 2 + self.channels % 2
        elif name.startswith("local"):
            x, options = x[0].swapaxes(0, 1)[None], {"size": self.kernel[0]}
        return partial(getattr(fastpool, name), *operands(name, x, options), **options, threads=self.threads)


def region_call(job: Job, x: np.ndarray) -> Callable[..., Any]:
    """The kernel gives the mean size of a group, a cell or a box, or the first factor. Boxes cover the image once."""
    (name, _, by), rng = job.function.partition("."), np.random.default_rng(2)
    function, axes = getattr(fastpool, name), tuple(range(2, x.ndim))
    count = max(1, math.prod(job.lengths) // math.prod(job.kernel))
    missing = {"nan_policy": "omit" if job.nan else "propagate"}
    if name == "area_pool":
        size = [n // k + 1 for n, k in zip(job.lengths, job.kernel, strict=True)]
        return partial(function, x, size, **missing, **job.weighing(x))
    if name == "pyramid":
        return partial(function, x, [job.kernel, 2, 2], ("mean", "max", "sum")[job.stride], axes=axes, **missing)
    if name.startswith("roi"):
        corners = rng.random((count, 2)) * np.subtract(job.lengths, job.kernel)[::-1]
        boxes = np.column_stack([np.zeros(count), corners, corners + job.kernel[::-1]])
        backward = name.endswith("backward")
        return partial(function, *((fastpool.roi_pool(x, boxes, 3), x, boxes) if backward else (x, boxes, 3)))
    ids = rng.integers(count, size=job.lengths)
    groups: Any = {"ids": ids} if by == "ids" else {"offsets": np.append(0, np.bincount(ids.ravel()).cumsum())}
    x = x if by == "ids" else x.reshape(*x.shape[:2], -1)
    method: Any = ("mean", "max", "sum" if name.endswith("backward") else "std")[job.stride]
    if name.endswith("backward"):
        return partial(function, fastpool.segment_pool(x, method, **groups, axis=2), x, method, **groups, axis=2)
    return partial(function, x, method, **groups, axis=2, fill_value=0, **missing)


def operands(name: str, x: np.ndarray, options: dict[str, Any]) -> tuple[np.ndarray, ...]:
    """Changes the forward function's options into those of a gradient or of unpooling."""
    forward = getattr(fastpool, name.removesuffix("_backward").replace("unpool", "pool"))
    if "unpool" in name or name.startswith("fractional") and name.endswith("backward"):
        y, indices = forward(x, **options, return_indices=True)
        if not name.endswith("backward"):
            options["output_size"] = x.shape
            return y, indices
        options.clear()
        return (x, indices) if "unpool" in name else (y, x, indices)
    if not name.endswith("backward"):
        return (x,)
    y = forward(x, **options)
    options.pop("output_size", None)
    return y, x


def draw(rng: random.Random) -> Job:
    function = rng.choice(FUNCTIONS)
    ranks = {"fractional": [2, 3], "quantized.": [2], "local_resp": [1]}.get(function[:10], [1, 1, 2, 2, 3])
    ranks = [2] if function.startswith("roi") else ranks
    rank, channels = rng.choice(ranks), rng.choice([1, 1, 3, 16])
    floats = function.endswith("backward") or function.startswith(("lp", "local", "roi", "segment_pool_backward"))
    dtypes = ["f4", "f4", "f8", "f2"] + ["u1", "i2", "i8"] * (not floats)
    lengths = tuple(round((ELEMENTS / channels) ** (1 / rank) * rng.uniform(0.7, 1.4)) for _ in range(rank))
    kernel = max(2, round(min(lengths) ** rng.random() / 10 ** (1 / rank)))
    dtype = rng.choice(["u1", "i2"] if function.startswith("quantized") else dtypes)
    job = Job(function, dtype, channels, rng.random() < 0.5, lengths, (kernel,) * rank, rng.choice([1, 1, 2, 0]))
    if function in ANY_AXES:
        border = rng.choice(BORDERS) if function != "argmax_pool" and rng.random() < 0.4 else None
        job = replace(job, border=border, mask=rng.choice(MASKS) if rng.random() < 0.4 else None)
        job = replace(job, footprint=rng.choice(FOOTPRINTS) if rng.random() < 0.4 else None)
    if function in WEIGHTED and rng.random() < 0.4:
        job = replace(job, weights=rng.choice(WEIGHTS))
    return replace(
        job,
        padding=0.1 if job.border else rng.choice([0, 0.1]),
        nan=rng.choice([0, 0.02]) * (function in ANY_AXES + REGIONS and "f" in dtype),
    )


def neighbours(job: Job) -> Iterator[tuple[str, Job]]:
    rank = len(job.lengths)
    times = 10 ** (1 / rank)
    yield (
        "window",
        replace(job, kernel=tuple(min(round(k * times), n) for k, n in zip(job.kernel, job.lengths, strict=True))),
    )
    yield "length", replace(job, lengths=tuple(round(n * times) for n in job.lengths))
    yield "threads", replace(job, threads=10)
    if job.padding:
        yield "padding", replace(job, padding=1)
    if job.mask:
        yield "mask", replace(job, masked=10 * job.masked)
    if job.weights:
        yield "weights", replace(job, decades=10 * job.decades)
    if job.nan:
        yield "NaN", replace(job, nan=10 * job.nan)
    if job.function in ANY_AXES and rank == 1 and job.kernel[0] < 30:
        yield "rank", replace(job, lengths=(3,) * 8 + (4, max(4, job.lengths[0] // 26_000)), kernel=(2,) * 10)


def measure(job: Job, patience: float) -> tuple[float, int]:
    """The best of a few times, and the scratch. A call that outlasts the patience is interrupted."""
    times: list[float] = []
    with traced() as runs:
        try:
            signal.setitimer(signal.ITIMER_REAL, 2 * patience)
            call = job.call()
            while len(times) < 4 and sum(times) < 0.1:
                signal.setitimer(signal.ITIMER_REAL, patience)
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            if signal.setitimer(signal.ITIMER_REAL, 0)[0]:  # the user's own
                raise
    return min(times, default=patience), max((run.scratch for run in runs), default=0)


def search(draws: int, seed: int, limit: float) -> None:
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    rng, found = random.Random(seed), Counter[str]()
    for _ in range(draws):
        job = draw(rng)
        what, grown = rng.choice(list(neighbours(job)))
        predicted = measure(job, 2)[0] * max(1, grown.size / job.size)
        seconds, scratch = measure(grown, max(0.5, 4 * limit * predicted))
        if seconds > limit * predicted:
            found[f"{job.function}, {what}"] += 1
            print(
                f"{seconds / predicted:5.1f} times the {predicted * 1e3:.2f} ms predicted, for its {what}: {grown}",
                flush=True,
            )
        held = grown.channels * math.prod(replace(grown, stride=0).counts) * (grown.function in REGIONS)  # its results
        if scratch > max(FEW_MIB, WINDOWS * 8 * math.prod(grown.kernel), WINDOWS * held):
            found[f"{job.function}, scratch"] += 1
            print(f"{scratch >> 20:5} MiB of scratch, for its {what}: {grown}", flush=True)
    print(
        f"\n{found.total()} cliffs in {draws} draws",
        *(f"{count:4} {kind}" for kind, count in found.most_common()),
        sep="\n",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=float, default=5, help="times the prediction, from which a call is listed")


def main(options: argparse.Namespace) -> None:
    search(options.draws, options.seed, options.limit)
