"""Private hooks for tests and benchmarks. They change the whole process, so use them from one thread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import Any, NamedTuple

from . import _core
from ._core import METHODS
from ._runtime import ISAS


class Run(NamedTuple):
    """What the engine did in one run of a plan."""

    methods: frozenset[str]  # of `METHODS`, as counted beside the kernels
    copied: int  # bytes of the inputs that went into scratch before a pass
    scratch: int  # the most bytes that one thread held at once
    work: int  # about the vectors and single elements that the passes loaded
    isa: str
    tiles: int
    expects_copies: bool  # whether the tiles were sized for a copy of their input
    threads: int  # that the call was allowed, and its work paid for
    team: int  # of those, the ones that had a share of it


class Tasks(NamedTuple):
    """One stage of a run: the tasks that threads share before they wait for each other."""

    seconds: list[float]
    threads: int  # the most that the work pays for


@contextmanager
def _tuned(**changes: int) -> Iterator[None]:
    before = _core.tune(**changes)
    try:
        yield
    finally:
        _core.tune(**before)


def use_isa(name: str) -> AbstractContextManager[None]:
    return _tuned(isa=ISAS.index(name))


def small_tiles() -> AbstractContextManager[None]:
    """Cut even small jobs into many tiles, pieces and parts, and run them on all the threads allowed."""
    return _tuned(small_tiles=True, all_threads=True)


def all_threads() -> AbstractContextManager[None]:
    """Take all the threads that a call is allowed, however few or busy the cores are."""
    return _tuned(all_threads=True)


def _bits_of(methods: tuple[str, ...]) -> int:
    """A tuning has 64 bits. The names beyond those are of detours, which no plan chooses."""
    return sum(1 << METHODS.index(name) for name in methods) % 2**64


def forcing(*methods: str) -> AbstractContextManager[None]:
    """Take these wherever they apply, whatever they cost."""
    return _tuned(forced=_bits_of(methods))


def forbidding(*methods: str) -> AbstractContextManager[None]:
    """Plan without these wherever something else applies."""
    return _tuned(forbidden=_bits_of(methods))


@contextmanager
def traced() -> Iterator[list[Run]]:
    runs: list[Run] = []

    def listen(report: dict[str, Any], isa: str, tiles: int, copies: bool, *threads: int) -> None:
        methods = frozenset(name for bit, name in enumerate(METHODS) if report["methods"][bit // 64] >> bit % 64 & 1)
        runs.append(Run(methods, report["copied"], report["scratch"], report["work"], isa, tiles, copies, *threads))

    before = _core.observe(listen)
    try:
        yield runs
    finally:
        _core.observe(before)


@contextmanager
def timed_tasks() -> Iterator[list[Tasks]]:
    """The list is filled when the block ends."""
    runs: list[tuple[bytearray, list[tuple[int, int]]]] = []
    found: list[Tasks] = []
    _core.time_tasks(runs)
    try:
        yield found
    finally:
        _core.time_tasks(None)
    for nanoseconds, stages in runs:
        seconds = (time / 1e9 for time in memoryview(nanoseconds).cast("q"))
        found.extend(Tasks(list(islice(seconds, count)), threads) for count, threads in stages)
