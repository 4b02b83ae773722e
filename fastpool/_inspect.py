"""Private hooks for tests and benchmarks. They change the whole process, so use them from one thread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from ._calls import call
from ._runtime import VECTOR_BYTES, Run, runtime
from ._strategy.tiling import Budget


@contextmanager
def _changed(name: str, value: Any) -> Iterator[None]:
    before = getattr(runtime, name)
    setattr(runtime, name, value)
    call.forget()
    try:
        yield
    finally:
        setattr(runtime, name, before)
        call.forget()


def use_isa(name: str) -> AbstractContextManager[None]:
    if name not in VECTOR_BYTES:
        raise ValueError(f"this CPU runs only {', '.join(VECTOR_BYTES)}, not {name}")
    return _changed("named_isa", name)


def small_tiles() -> AbstractContextManager[None]:
    """Cut even small jobs into many tiles, pieces and parts, and run them on all the threads allowed."""
    return _changed("budget", Budget(near=256, far=1024, most=4096, thread=1, tiles=8))


@contextmanager
def traced() -> Iterator[list[Run]]:
    runs: list[Run] = []
    with _changed("observer", runs.append):
        yield runs
