"""Replays the measured times of each call's tasks on simulated workers, to find what more cores would leave idle.

A call runs on one thread, with a clock around each task. What it spends outside them is its serial share. Workers then
take the tasks as the engine's threads do. Memory bandwidth and the caches that cores share are left aside.
"""

from __future__ import annotations

import argparse
import heapq
import re
from collections import deque
from collections.abc import Callable, Iterator
from time import perf_counter

import fastpool
from bench.field import TASKS
from bench.libraries import own
from bench.tables import markdown, number
from bench.workloads import WORKLOADS
from fastpool._inspect import Tasks, timed_tasks

WORKERS = (2, 8, 16, 32, 128)
NEIGHBOURS = 3  # whose tasks a thread helps with, as in exec/tasks.c
TEAM_SECONDS = 5e-6  # to wake a team and to wait for it
ROUNDS = 5
IN_MANY_CALLS = "changing-shapes/"  # tasks whose calls are each far too small to share


def replay(run: Tasks, workers: int) -> float:
    """The seconds that one run of the engine takes on so many workers."""
    shares = min(workers, run.threads)
    if shares == 1:
        return sum(run.seconds)
    each, extra = divmod(len(run.seconds), shares)
    starts = [share * each + min(share, extra) for share in range(shares + 1)]
    ranges = [deque(run.seconds[start:end]) for start, end in zip(starts, starts[1:], strict=False)]
    neighbours = min(NEIGHBOURS, shares - 1) if each > 1 else 0
    free_at = [(0.0, share) for share in range(shares)]
    now = 0.0
    while free_at:
        now, share = heapq.heappop(free_at)
        others = [ranges[(share + step) % shares] for step in range(1, neighbours + 1)]
        unfinished = [tasks for tasks in others if tasks]
        if ranges[share]:
            heapq.heappush(free_at, (now + ranges[share].popleft(), share))
        elif unfinished:
            heapq.heappush(free_at, (now + unfinished[0].pop(), share))
    return now + TEAM_SECONDS


def measure(call: Callable[[], object]) -> tuple[float, list[Tasks]]:
    """The serial seconds, and the tasks of each run of the engine. Each time is the least of a few calls."""
    call()
    serial = []
    rounds = []
    for _ in range(ROUNDS):
        with timed_tasks() as runs:
            start = perf_counter()
            call()
            seconds = perf_counter() - start
        serial.append(seconds - sum(sum(run.seconds) for run in runs))
        rounds.append(runs)
    least = []
    for repeats in zip(*rounds, strict=True):
        times = zip(*(run.seconds for run in repeats), strict=True)
        least.append(Tasks([min(each) for each in times], repeats[0].threads))
    return min(serial), least


def table(calls: Iterator[tuple[str, Callable[[], object]]], least_seconds: float) -> str:
    """A line for each call that takes at least so long on one thread."""
    lines = []
    for name, call in calls:
        serial, runs = measure(call)
        alone = serial + sum(sum(run.seconds) for run in runs)
        if alone < least_seconds:
            continue
        speed_ups = [alone / (serial + sum(replay(run, workers) for run in runs)) for workers in WORKERS]
        tasks = sum(len(run.seconds) for run in runs)
        lines.append([name, number(alone, 1e3), str(tasks), f"{serial / alone:.1%}", *map(number, speed_ups)])
    return markdown(["call", "ms", "tasks", "serial", *(f"x on {workers}" for workers in WORKERS)], lines)


def listed_calls(only: str) -> Iterator[tuple[str, Callable[[], object]]]:
    for name, workload in WORKLOADS.items():
        if re.search(only, name):
            yield name, own.fastpool(workload.case, threads=1).call
    for name, task in TASKS.items():
        if re.search(only, name) and not name.startswith(IN_MANY_CALLS):
            yield name, task.job("fastpool").call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", metavar="REGEX", help="on the names of the workloads and the tasks")
    parser.add_argument("--least-ms", type=float, default=5, help="on one thread, below which a call isn't listed")


def main(options: argparse.Namespace) -> None:
    fastpool.set_num_threads(1)
    print(table(listed_calls(options.only), options.least_ms / 1e3))
