"""What each of the engine's methods gains: the time without it over the time with it, on calls that choose it."""

from __future__ import annotations

import argparse
import itertools
import math
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

from bench.case import Case
from bench.libraries.own import fastpool
from bench.neighbours import neighbours
from bench.timing import DEFAULT_THREADS, median_seconds
from bench.workloads import WORKLOADS
from fastpool._inspect import METHODS, forbidding, traced

Call = Callable[[], object]
Setting = Callable[[], AbstractContextManager[None]]

# Methods that the workloads and their neighbours seldom or never reach.
RARE = [
    "median float32 C 300x400 k=5 s=1",
    "median uint8 C 200x200x64 k=3x3x1 s=1",
    "median uint8 C 120x120 k=21 s=1",
    "median float32 C 80x80 k=17 s=1",
    "median float64 C 5000 k=301 s=1",
    "mean float64 C 200000 k=5000 s=1",
    "max int16 C 400000x2 k=256x1",
    "std float64 C 200000 k=100 s=1",
    "std float32 C 400x400 k=7 s=1",
    "std float32 C 400x2000 k=1x500",
    "std float32 C 800000 k=50000",
    "std float64 C 800000 k=100",
    "argmax float32 first 1x1x400000 k=1000",
    "argmax float32 first 1x1x100000 k=500 s=1",
    "argmax float32 last 1x32x2000 k=200 s=1",
    "mode uint16 C 100x100x40 k=4x4x1",
    "max_backward float32 last 4x64x56x56 k=2",
    "unpool float64 last 2x32x60x60 k=3",
    "nanmean float32 C 200x200x32 k=3x3x1 s=2x2x1 nan=0.01",
]


def methods_of(call: Call, setting: Setting = nullcontext) -> set[str]:
    with setting(), traced() as runs:
        call()
    return {method for run in runs for method in run.methods}


def times_under(call: Call, *settings: Setting) -> list[float]:
    """The best of several rounds, which take turns."""
    best = [math.inf] * len(settings)
    for _, (i, setting) in itertools.product(range(5), enumerate(settings)):
        with setting():
            best[i] = min(best[i], median_seconds(call, 0.004))
    return best


def calls(options: argparse.Namespace) -> Iterator[tuple[Case, Call]]:
    listed = [workload.case for workload in WORKLOADS.values()] + list(map(Case.parse, RARE))
    for case in [*listed, *itertools.islice(neighbours(options.seed), options.draws)]:
        yield case, fastpool(case, options.threads).call


def report_gains(options: argparse.Namespace) -> None:
    gains: dict[str, list[tuple[float, str]]] = {name: [] for name in options.methods or METHODS}
    for case, call in calls(options):
        for name in methods_of(call) & {name for name in gains if len(gains[name]) < options.cases}:

            def without(name: str = name) -> AbstractContextManager[None]:
                return forbidding(name)

            if name not in methods_of(call, without):
                chosen, other = times_under(call, nullcontext, without)
                gains[name].append((other / chosen, str(case)))
        if all(len(found) >= options.cases for found in gains.values()):
            break
    print("| method | calls | gain, geometric mean | worst | best | on |\n|---|--:|--:|--:|--:|---|")
    for name, found in gains.items():
        if found:
            mean, (best, case_name) = statistics.geometric_mean(gain for gain, _ in found), max(found)
            print(f"| `{name}` | {len(found)} | {mean:.2f} | {min(found)[0]:.2f} | {best:.2f} | `{case_name}` |")
    print("\nNever chosen, or without an alternative:", *(name for name, found in gains.items() if not found))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--cases", type=int, default=40, help="the most calls for each method")
    parser.add_argument("--draws", type=int, default=1500, help="of neighbours")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=DEFAULT_THREADS)


def main(options: argparse.Namespace) -> None:
    if unknown := set(options.methods) - set(METHODS):
        sys.exit(f"no method is called {unknown.pop()}; choose from {', '.join(METHODS)}")
    report_gains(options)
