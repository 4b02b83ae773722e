"""Time the workloads with pytest-benchmark, and print the tables."""

from __future__ import annotations

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

from bench import runner
from bench.libraries import PEERS, installed
from bench.results import DEFAULT_FOLDER, FILE_NAME, Row, rows_of
from bench.tables import tables
from bench.timing import DEFAULT_THREADS, library_list

CONTENDER = 1.3  # later rounds leave out a peer that took this many times as long as the fastest


def worth_repeating(library: str, row: Row) -> bool:
    if library not in row.seconds:
        return False
    return library not in PEERS or row.seconds[library] < CONTENDER * row.seconds[row.fastest_peer]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", metavar="REGEX", help="on names like max/vgg/float32/last")
    parser.add_argument("--libraries", type=library_list, default=installed(), help="default: all that are installed")
    parser.add_argument("--threads", type=int, default=DEFAULT_THREADS)
    parser.add_argument("--rounds", type=int, default=2, help="a time is the median of the best round")
    parser.add_argument("--output", type=Path, default=DEFAULT_FOLDER, metavar="DIR", help=f"where {FILE_NAME} goes")


def main(options: argparse.Namespace) -> None:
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
                start = perf_counter()
                outcome = runner.time_suite(library, options.threads, names or options.only, Path(scratch))
                print(f"{library}: {len(outcome.benchmarks)} timed in {perf_counter() - start:.0f} s", file=sys.stderr)
                if not outcome.passed:
                    failed.add(library)
                for entry in outcome.benchmarks:
                    rivals = entry, best.get(entry["name"], entry)
                    best[entry["name"]] = min(rivals, key=lambda rival: rival["stats"]["median"])
                machine = merged.get("machine_info", {}) | outcome.report.get("machine_info", {})
                merged |= outcome.report | {"machine_info": machine}

    if best:
        merged["benchmarks"] = list(best.values())
        options.output.mkdir(parents=True, exist_ok=True)
        (options.output / FILE_NAME).write_text(json.dumps(merged) + "\n")
        print(*tables(merged).values(), f"Saved {options.output / FILE_NAME}", sep="\n\n")
    if failed or not best:
        sys.exit(f"failed: {', '.join(sorted(failed))}" if failed else "nothing matched --only and --libraries")
