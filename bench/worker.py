"""Measures many cases with one library in a child process, without pytest."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.case import Case
from bench.libraries import is_right, prepare
from bench.libraries.job import Unsupported
from bench.timing import environment, median_seconds

Outcome = float | str  # a figure, or why there is none
UNSUPPORTED = "unsupported"


def times(
    library: str, cases: Sequence[Case], threads: int, budget: float, check_below: Sequence[float] = ()
) -> list[Outcome]:
    """Seconds for each case. A result is checked if it took less than the case's entry in `check_below`."""
    limits = check_below or [0.0] * len(cases)
    tasks = [[library, str(case), threads, budget, limit] for case, limit in zip(cases, limits, strict=True)]
    return _in_child("time", tasks, environment(threads))


def extra_memory(cases: Sequence[Case], threads: int) -> list[Outcome]:
    """For each case, the bytes by which fastpool's call raises the resident memory, beside its result."""
    returning = {"MALLOC_MMAP_MAX_": "65536", "MALLOC_MMAP_THRESHOLD_": "16384", "MALLOC_TRIM_THRESHOLD_": "0"}
    variables = environment(threads) | returning | {"NUMPY_MADVISE_HUGEPAGE": "0"}
    # A process each, so that scratch kept from an earlier case can't hide this one's.
    return [_in_child("memory", [[str(case), threads]], variables)[0] for case in cases]


def _in_child(kind: str, tasks: list[list[Any]], variables: dict[str, str]) -> list[Outcome]:
    """Run the tasks in order. One that kills the child is marked, and a new child takes the rest."""
    outcomes: list[Outcome] = []
    while len(outcomes) < len(tasks):
        command, request = [sys.executable, "-m", "bench.worker", kind], json.dumps(tasks[len(outcomes) :])
        done = subprocess.run(command, input=request, env=variables, capture_output=True, text=True, check=False)
        if done.returncode > 0:
            sys.exit(done.stderr)
        outcomes += map(json.loads, re.findall(r"^outcome (.*)", done.stdout, re.MULTILINE))
        if len(outcomes) < len(tasks):
            outcomes.append(f"crashed with signal {-done.returncode}")
    return outcomes


def _time(library: str, line: str, threads: int, budget: float, check_below: float) -> Outcome:
    case = Case.parse(line)
    job, returned = prepare(library, case, threads)
    seconds = median_seconds(job.call, budget)
    return "wrong result" if seconds < check_below and not is_right(library, case, job, returned) else seconds


def _memory(line: str, threads: int) -> Outcome:
    from bench.libraries.own import fastpool

    def peak() -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    if sys.platform != "linux":
        raise Unsupported
    case = Case.parse(line)
    job = fastpool(case, threads)
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak from the present size
    before = peak()
    result = job.call()
    growth = peak() - before
    del result
    return float(max(0, growth - case.traffic[1]))


def main() -> None:
    measure: Any = {"time": _time, "memory": _memory}[sys.argv[1]]
    for task in json.load(sys.stdin):
        try:
            outcome = measure(*task)
        except Unsupported:
            outcome = UNSUPPORTED
        except ImportError:
            raise
        except Exception as error:
            outcome = f"{type(error).__name__}: {error}"
        print("\noutcome", json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main()
