"""The time of a small call whose shape is new, beside that of one which repeats."""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Iterable

import numpy as np

import fastpool


def microseconds(arrays: Iterable[np.ndarray]) -> float:
    times = []
    for x in arrays:
        start = time.perf_counter()
        fastpool.max_pool1d(x, 2)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=int, default=20, help="a time is the median of the best round")


def main(options: argparse.Namespace) -> None:
    # Far more shapes than there are slots for plans.
    arrays = [np.ones((planes, length), np.float32) for planes in range(1, 11) for length in range(20, 320)]
    new = min(microseconds(arrays) for _ in range(options.rounds))
    repeated = min(microseconds(x for x in arrays[::50] for _ in range(50)) for _ in range(options.rounds))
    print(f"new: {new:.1f} µs, repeated: {repeated:.1f} µs")
