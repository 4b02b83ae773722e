"""Look for slow spots: time random neighbours of the workloads, or given cases, against the floor and peers.

The notation of a case is described in bench/case.py. A peer's result is checked wherever it comes close to fastpool.
"""

from __future__ import annotations

import argparse
import math
import sys

from bench import runner
from bench.case import Case
from bench.libraries import PEERS
from bench.neighbours import add_case_arguments, chosen_cases
from bench.results import Row
from bench.tables import number, summary
from bench.timing import DEFAULT_THREADS, library_list

_CLOSE, _MORE_ROUNDS = 1.5, 4  # one round of a case can be off by half on a shared machine


def _time(rows: list[Row], library: str, threads: int, budget: float, check: bool) -> bool:
    """Keeps each row's best time, and returns whether none failed. A row that gives no time loses any that it had."""
    if not rows:
        return True
    outcome = runner.time_cases(library, threads, [Case.parse(row.case) for row in rows], budget, check)
    times = outcome.seconds(library)
    for row in rows:
        earlier = row.seconds.pop(library, math.inf)
        if row.name in times:
            row.seconds[library] = min(earlier, times[row.name])
    return outcome.passed


def measure(cases: list[Case], peers: list[str], threads: int, budget: float, check: bool) -> tuple[list[Row], bool]:
    """A row for each case, and whether fastpool did them all.

    Both sides of a close call are timed again, in turn, and the peer's result is checked in the first of those rounds.
    """
    rows = [Row(str(case), "sweep", str(case)) for case in cases]
    complete = _time(rows, "fastpool", threads, budget, check)
    for library in ("floor", *peers):
        _time(rows, library, threads, budget, check)
    for peer in peers:
        close = [row for row in rows if (row.ratio(peer, "fastpool") or math.inf) < _CLOSE]
        for repeat in range(_MORE_ROUNDS):
            complete &= _time(close, "fastpool", threads, budget, check=False)
            _time(close, peer, threads, budget, check=repeat == 0)
            close = [row for row in close if peer in row.seconds]
    return rows, complete


def show(rows: list[Row], peers: list[str]) -> None:
    titles = ["x floor", "ns/KiB", "µs", *(f"vs {peer}" for peer in peers)]
    widths = [max(8, len(title)) for title in titles]
    print(*map(str.rjust, titles, widths), " case")
    for row in rows:
        seconds = row.seconds.get("fastpool")
        cells = [number(row.over_floor), number(seconds, 1024e9 / sum(Case.parse(row.case).traffic))]
        cells += [number(seconds, 1e6), *(number(row.ratio(peer, "fastpool")) for peer in peers)]
        print(*map(str.rjust, cells, widths), "", row.case)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, default=DEFAULT_THREADS)
    parser.add_argument("--libraries", type=library_list, default=[], help="peers, as in torch,onnxruntime")
    parser.add_argument("--top", type=int, default=40, help="how many of the worst rows to print")
    parser.add_argument("--check", action="store_true", help="check every result, fastpool's too (slower)")
    add_case_arguments(parser)


def main(options: argparse.Namespace) -> None:
    cases = chosen_cases(options)
    peers = [library for library in options.libraries if library in PEERS]
    budget = min(0.1, max(0.01, 3 / len(cases)))  # seconds of samples for a case
    rows, complete = measure(cases, peers, options.threads, budget, options.check)

    show(sorted(rows, key=lambda row: -(row.over_floor or 0))[: len(rows) if options.case else options.top], peers)
    print("\n" + summary("Time over the floor", (row.over_floor for row in rows), max))
    for peer in peers:
        leads = {row.name: row.ratio(peer, "fastpool") or math.inf for row in rows}
        losses = sorted((row for row in rows if leads[row.name] < 1), key=lambda row: leads[row.name])
        overall = summary(f"Lead over {peer}", (row.ratio(peer, "fastpool") for row in rows), min)
        print(f"\n{overall} Losses: {len(losses)}." if overall else f"\n{peer} ran none of the cases.")
        if losses:
            show(losses, [peer])
    if not complete:
        sys.exit("fastpool failed on some cases")
