"""At ten times a workload's size: the growth of time per element beside the floor's, and the memory used."""

from __future__ import annotations

import argparse
import math
import re
import sys
from dataclasses import replace

from bench import runner
from bench.case import Case
from bench.tables import markdown, number
from bench.timing import DEFAULT_THREADS
from bench.workloads import WORKLOADS

FACTOR = 10
BUDGET = 0.15  # seconds of samples
HANDFUL = (
    "max/resnet-stem/float32/first",
    "max/resnet-stem/int8/last",
    "argmax/segnet/float32/last",
    "avg/inception/float32/first",
    "avg/box-31/float32/first",
    "adaptive_avg/global/float32/first",
    "max_backward/resnet-stem/float32/first",
    "mean/volume/uint16/F",
)


def enlarged(case: Case) -> Case:
    """A larger batch, or for a single plane or volume a longer first axis."""
    axis = 0 if math.prod(case.shape) > math.prod(case.spatial) else len(case.shape) - case.rank
    return replace(case, shape=tuple(n * FACTOR if i == axis else n for i, n in enumerate(case.shape)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", metavar="REGEX", help="on the names of all workloads; default: a handful")
    parser.add_argument("--threads", type=int, default=DEFAULT_THREADS)


def main(options: argparse.Namespace) -> None:
    names = [name for name in WORKLOADS if re.search(options.only, name)] if options.only else list(HANDFUL)
    if not names:
        sys.exit("no workload matches --only")

    cases = [case for name in names for case in (WORKLOADS[name].case, enlarged(WORKLOADS[name].case))]
    times = {}
    for library in ("fastpool", "floor"):
        seconds = runner.time_cases(library, options.threads, cases, BUDGET, check=False).seconds(library)
        for case in cases:
            if str(case) not in seconds:
                sys.exit(f"{library} has no time for {case}")
            times[library, case] = seconds[str(case)]
    extra = [runner.extra_memory(options.threads, case) for case in cases]

    lines = []
    for i, name in enumerate(names):
        small, large = cases[2 * i : 2 * i + 2]
        own, floor = (times[key, large] / times[key, small] / FACTOR for key in ("fastpool", "floor"))
        speeds = [number(times["fastpool", case], 1e9 / math.prod(case.shape)) for case in (small, large)]
        sizes = [number(size, 2**-20) for size in (sum(large.traffic), *extra[2 * i : 2 * i + 2])]
        lines.append([name, *speeds, *map(number, (own, floor, own / floor)), *sizes])
    header = ["workload", "ns/element, 1x", f"ns/element, {FACTOR}x", "growth", "floor's growth", "ratio"]
    print(markdown([*header, f"MiB moved, {FACTOR}x", "extra MiB, 1x", f"extra MiB, {FACTOR}x"], lines))
