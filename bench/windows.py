"""The time for each element as a window grows, on one thread, at stride 1 and with padding."""

from __future__ import annotations

import argparse
import math
import re
from functools import partial
from typing import Any

import numpy as np

import fastpool
from bench.cliffs import Job
from bench.tables import markdown, number
from bench.timing import median_seconds

SERIES, IMAGE = (1_000_000,), (1000, 1000)
SIDES = {SERIES: (10, 100, 1000, 10_000, 100_000), IMAGE: (3, 5, 15, 51, 201)}
FUNCTIONS = ("max_pool", "mean_pool", "argmax_pool", "std_pool", "median_pool", "mode_pool")
RADII = (2, 5, 10, 20, 50, 100)
OVER_DISKS = [(method, "float32") for method in ("max", "mean", "argmax", "std", "median", "mode")]
OVER_DISKS += [(method, "uint8") for method in ("max", "median", "mode")]


def line(function: str, dtype: str, lengths: tuple[int, ...], budget: float) -> list[str]:
    jobs = (Job(function, dtype, 1, False, lengths, (side,) * len(lengths), 1, padding=1) for side in SIDES[lengths])
    name = "`max_pool` with indices" if function == "argmax_pool" else f"`{function}`"
    return [name, dtype, *(number(median_seconds(job.call(), budget) / math.prod(lengths), 1e9) for job in jobs)]


def disk_line(method: Any, dtype: str, budget: float) -> list[str]:
    image = np.random.default_rng(0).uniform(0, 256, IMAGE).astype(dtype)
    pool = partial(fastpool.pool, image, method, padding="same", threads=1)
    seconds = (median_seconds(partial(pool, footprint=fastpool.disk(radius)), budget) for radius in RADII)
    return [f"`{method}`", dtype, *(number(each / image.size, 1e9) for each in seconds)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", metavar="REGEX", help="on names like max_pool, or 'max over disks'")
    parser.add_argument("--seconds", type=float, default=0.2, help="of samples, for each cell")


def main(options: argparse.Namespace) -> None:
    for lengths, sides in SIDES.items():
        header = [f"ns an element, of {'×'.join(f'{n:,}' for n in lengths)}", "dtype", *(f"k={k:,}" for k in sides)]
        rows = [(function, "int32" if function == "mode_pool" else "float32") for function in FUNCTIONS]
        rows += [(function, "uint8") for function in FUNCTIONS[-2:]]
        lines = [
            line(function, dtype, lengths, options.seconds)
            for function, dtype in rows
            if re.search(options.only, function)
        ]
        print(markdown(header, lines, left=(0, 1)), end="\n\n")
    header = [f"ns an element, of {IMAGE[0]:,}×{IMAGE[1]:,}", "dtype", *(f"r={radius}" for radius in RADII)]
    wanted = [(method, dtype) for method, dtype in OVER_DISKS if re.search(options.only, f"{method} over disks")]
    print(markdown(header, [disk_line(*row, options.seconds) for row in wanted], left=(0, 1)))
