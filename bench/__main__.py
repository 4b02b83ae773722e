"""Time the workloads with pytest-benchmark, and print the tables.

Each library gets a process of its own, so that its idle threads can't spin on the next one's time.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

import pytest

from bench.libraries import PEERS, installed
from bench.results import DEFAULT_FOLDER, FILE_NAME, Row, rows_of
from bench.tables import tables
from bench.timing import DEFAULT_THREADS, environment, library_list

CONTENDER = 1.3  # later rounds leave out a peer that took this many times as long as the fastest


def run_pytest(library: str, only: str, threads: int, scratch: Path) -> tuple[bool, dict[str, Any]]:
    """Whether the library's tests passed, and their JSON."""
    saved, start = scratch / "round.json", perf_counter()
    saved.write_text("")
    command = [sys.executable, "-m", "pytest", str(Path(__file__).parent), "-q", "-rsf", "--tb=short"]
    command += [f"--libraries={library}", f"--only={only}", f"--threads={threads}", f"--references={scratch}"]
    command += [f"--benchmark-json={saved}", f"--benchmark-storage={scratch}", "--benchmark-quiet"]
    done = subprocess.run(command, env=environment(threads), capture_output=True, text=True, check=False)
    passed = done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    report = json.loads(saved.read_text() or '{"benchmarks": []}')
    print(f"{library}: {len(report['benchmarks'])} timed in {perf_counter() - start:.0f} s", file=sys.stderr)
    notes = re.findall(rf"^SKIPPED .*: {library} on (.*)", done.stdout, re.MULTILINE)
    for note in notes if passed else [f"FAILED with status {done.returncode}\n{done.stdout}{done.stderr}"]:
        print(f"    {note}", file=sys.stderr)
    return passed, report


def worth_repeating(library: str, row: Row) -> bool:
    if library not in row.seconds:
        return False
    return library not in PEERS or row.seconds[library] < CONTENDER * row.seconds[row.fastest_peer]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="on names like max/vgg/float32/last")
    parser.add_argument("--libraries", type=library_list, default=installed(), help="default: all that are installed")
    parser.add_argument("--threads", type=int, default=DEFAULT_THREADS)
    parser.add_argument("--rounds", type=int, default=2, help="a time is the median of the best round")
    parser.add_argument("--output", type=Path, default=DEFAULT_FOLDER, metavar="DIR", help=f"where {FILE_NAME} goes")
    options = parser.parse_args()

    merged: dict[str, Any] = {}
    best: dict[str, dict[str, Any]] = {}
    failed = set()
    with tempfile.TemporaryDirectory() as scratch:
        for repeat in range(options.rounds):
            rows = rows_of(list(best.values()))
            for library in options.libraries:
                names = "|".join(f"^{re.escape(row.name)}$" for row in rows if worth_repeating(library, row))
                if repeat and not names:
                    continue
                passed, report = run_pytest(library, names or options.only, options.threads, Path(scratch))
                if not passed:
                    failed.add(library)
                for entry in report["benchmarks"]:
                    rivals = entry, best.get(entry["name"], entry)
                    best[entry["name"]] = min(rivals, key=lambda rival: rival["stats"]["median"])
                merged |= report | {"machine_info": merged.get("machine_info", {}) | report.get("machine_info", {})}

    if best:
        merged["benchmarks"] = list(best.values())
        options.output.mkdir(parents=True, exist_ok=True)
        (options.output / FILE_NAME).write_text(json.dumps(merged) + "\n")
        print(*tables(merged).values(), f"Saved {options.output / FILE_NAME}", sep="\n\n")
    if failed or not best:
        sys.exit(f"failed: {', '.join(sorted(failed))}" if failed else "nothing matched --only and --libraries")


if __name__ == "__main__":
    main()
