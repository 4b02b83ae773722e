"""How calls are timed, and the processes that they are timed in."""

from __future__ import annotations

import argparse
import os
import statistics
from collections.abc import Callable
from time import perf_counter
from typing import Any

from bench.libraries import LIBRARIES, installed

DEFAULT_THREADS = 2
_SAMPLE_SECONDS = 5e-5  # quicker calls are timed in batches, to hide the clock's own cost


def environment(threads: int) -> dict[str, str]:
    """For a timing process. glibc keeps freed memory, or else the results' page faults would be timed."""
    variables = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "NUMBA_NUM_THREADS"
    limits = dict.fromkeys(variables, str(threads))
    return {**os.environ, **limits, "MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}


def warm_up(call: Callable[[], object], budget: float) -> tuple[int, int]:
    """Call for a third of `budget` seconds; return how many samples, of how many calls each, fill the budget."""
    calls, start = 0, perf_counter()
    while (elapsed := perf_counter() - start) < budget / 3 or not calls:
        call()
        calls += 1
    seconds = elapsed / calls
    batch = max(1, int(_SAMPLE_SECONDS / seconds))
    return max(3 if seconds < 2 * budget else 1, int(budget / (seconds * batch))), batch


def median_seconds(call: Callable[[], object], budget: float) -> float:
    count, batch = warm_up(call, budget)
    samples = []
    for _ in range(count):
        start = perf_counter()
        for _ in range(batch):
            call()
        samples.append((perf_counter() - start) / batch)
    return statistics.median(samples)


def run_benchmark(benchmark: Any, call: Callable[[], object], budget: float, group: str, **info: str) -> None:
    """Time `call` with a pytest-benchmark fixture."""
    benchmark.group = group
    benchmark.extra_info.update(info)
    count, batch = warm_up(call, budget)
    benchmark.pedantic(call, rounds=count, iterations=batch)


def library_list(text: str) -> list[str]:
    """Parse the value of a --libraries option."""
    names = [name for name in text.split(",") if name]
    if unusable := [name for name in names if name not in installed()]:
        problem = "not installed" if unusable[0] in LIBRARIES else "unknown"
        raise argparse.ArgumentTypeError(f"{unusable[0]} is {problem}; choose from {','.join(installed())}")
    return names
