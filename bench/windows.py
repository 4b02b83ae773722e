"""The time for each element as a window grows, on one thread, at stride 1 and with padding in front."""

from __future__ import annotations

import argparse
import math
import re

from bench.cliffs import Job
from bench.tables import markdown, number
from bench.timing import median_seconds

SERIES, IMAGE = (1_000_000,), (1000, 1000)
SIDES = {SERIES: (10, 100, 1000, 10_000, 100_000), IMAGE: (3, 5, 15, 51, 201)}
FUNCTIONS = ("max_pool", "mean_pool", "argmax_pool", "std_pool", "median_pool", "mode_pool")


def line(function: str, dtype: str, lengths: tuple[int, ...], budget: float) -> list[str]:
    jobs = (Job(function, dtype, 1, False, lengths, (side,) * len(lengths), 1, padding=1) for side in SIDES[lengths])
    name = "`max_pool` with indices" if function == "argmax_pool" else f"`{function}`"
    return [name, dtype, *(number(median_seconds(job.call(), budget) / math.prod(lengths), 1e9) for job in jobs)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", metavar="REGEX", help="on the functions' names")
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
