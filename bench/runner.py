"""Runs one library's benchmarks under pytest-benchmark, in a process of its own.

So no library's idle threads spin on another's time, and a crash costs only the benchmark that it ends.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from bench.case import Case
from bench.results import rows_of
from bench.timing import environment

FOLDER = Path(__file__).parent
# glibc hands freed memory back at once, and NumPy asks for no huge pages, so the resident size follows what is in use.
_EXACT_MEMORY = {
    "MALLOC_MMAP_MAX_": "65536",
    "MALLOC_MMAP_THRESHOLD_": "16384",
    "MALLOC_TRIM_THRESHOLD_": "0",
    "NUMPY_MADVISE_HUGEPAGE": "0",
}


@dataclass(frozen=True)
class Outcome:
    report: dict[str, Any]  # pytest-benchmark's JSON
    passed: bool  # nothing failed or crashed; a peer's refusal or wrong result is only skipped

    @property
    def benchmarks(self) -> list[dict[str, Any]]:
        return list(self.report["benchmarks"])

    def seconds(self, library: str) -> dict[str, float]:
        """The median time of each benchmark, by its name. A case is named by its line."""
        return {row.name: row.seconds[library] for row in rows_of(self.benchmarks)}


def _run(library: str, threads: int, arguments: Sequence[str], variables: dict[str, str] | None = None) -> Outcome:
    """Prints what went wrong. After a crash, it starts again without the benchmark that was running."""
    crashed: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "report.json")
        command = [sys.executable, "-m", "pytest", "--verbose", "-rsf", "--tb=short", *arguments]
        command += [f"--libraries={library}", f"--threads={threads}"]
        command += [f"--benchmark-json={saved}", f"--benchmark-storage={scratch}", "--benchmark-quiet"]
        while True:
            saved.write_text("")
            done = subprocess.run(
                command + [f"--deselect={test}" for test in crashed],
                env=environment(threads) | (variables or {}),
                capture_output=True,
                text=True,
                check=False,
            )
            started = re.findall(r"\w+\.py::\w+\[.*?\]", done.stdout)
            if done.returncode >= 0 or not started or saved.read_text():  # the JSON is written after the last test
                break
            crashed.append(started[-1])
            print(f"{library}: crashed with signal {-done.returncode} in {started[-1]}", file=sys.stderr)
        report = json.loads(saved.read_text() or '{"benchmarks": []}')

    finished = done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if not finished:
        print(f"{library}: FAILED with status {done.returncode}\n{done.stdout}{done.stderr}", file=sys.stderr)
    for note in re.findall(rf"^SKIPPED .*: ({library} on .*)", done.stdout, re.MULTILINE):
        print(note, file=sys.stderr)
    return Outcome(report, finished and not crashed)


def _case_arguments(cases: Sequence[Case]) -> list[str]:
    return [f"--case={line}" for line in dict.fromkeys(map(str, cases))]


def time_suite(library: str, threads: int, only: str, references: Path) -> Outcome:
    """The workloads and the field's tasks whose names match `only`. `references` keeps the expected results."""
    return _run(library, threads, [str(FOLDER), f"--only={only}", f"--references={references}"])


def time_cases(library: str, threads: int, cases: Sequence[Case], budget: float, check: bool) -> Outcome:
    """With `budget` seconds of samples for each. `check` compares each result with the reference first."""
    arguments = [str(FOLDER / "test_cases.py"), *_case_arguments(cases), f"--budget={budget}"]
    return _run(library, threads, arguments if check else [*arguments, "--unchecked"])


def extra_memory(threads: int, case: Case) -> float | None:
    """The bytes by which fastpool's call raises the resident memory, beside its result. None if that is unknown.

    A case has a process to itself, so that scratch kept from an earlier one can't hide its own.
    """
    outcome = _run("fastpool", threads, [str(FOLDER / "memory.py"), *_case_arguments([case])], _EXACT_MEMORY)
    return next((entry["extra_info"]["extra_bytes"] for entry in outcome.benchmarks), None)
