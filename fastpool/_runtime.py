"""The instruction set in use, and the other process-wide state that plans are made under."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _core
from ._strategy.tiling import Budget
from ._threads import get_num_threads

VECTOR_BYTES = _core.instruction_sets()


class Run(NamedTuple):
    """One run of a plan, as tests see it."""

    kernel: str
    isa: str
    staged: bool  # the input's layout made it go through a copy
    threads: int


def _named_isa() -> str | None:
    wanted = os.environ.get("FASTPOOL_ISA", "").strip().lower()
    if wanted and wanted not in VECTOR_BYTES:
        raise ImportError(f"FASTPOOL_ISA is {wanted!r}, but this CPU runs only {', '.join(VECTOR_BYTES)}")
    return wanted or None


@dataclass
class Runtime:
    named_isa: str | None = field(default_factory=_named_isa)
    budget: Budget = Budget()
    observer: Callable[[Run], None] | None = None

    def isa(self, widest: bool = False) -> str:
        """The instruction set for a plan. Unless one is named, AVX-512 is only for those that ask for the widest."""
        usable = [name for name in VECTOR_BYTES if name != "avx512" or widest]
        return self.named_isa or usable[-1]


runtime = Runtime()


def runtime_info() -> dict[str, Any]:
    """Describe how fastpool runs in this process.

    Returns
    -------
    dict
        ``isa``, the best instruction set in use; ``available_isas``, those that ``FASTPOOL_ISA`` may name on this
        CPU; ``threads``, as `get_num_threads` gives it; and ``openmp``, whether this build can use threads at all.

    Examples
    --------
    >>> import fastpool
    >>> info = fastpool.runtime_info()
    >>> info["isa"] in info["available_isas"]
    True
    """
    threads = get_num_threads()
    return {
        "isa": runtime.isa(widest=True),
        "available_isas": list(VECTOR_BYTES),
        "threads": threads,
        "openmp": _core.OPENMP,
    }
