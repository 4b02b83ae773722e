"""The instruction set in use. Pickles of `runtime_info` name this module."""

from __future__ import annotations

import os
from typing import Any

from . import _core
from ._threads import get_num_threads

ISAS = list(_core.VECTOR_BYTES)

if _wanted := os.environ.get("FASTPOOL_ISA", "").strip().lower():
    if _wanted not in ISAS:
        raise ImportError(f"FASTPOOL_ISA is {_wanted!r}, but this CPU runs only {', '.join(ISAS)}")
    _core.tune(isa=ISAS.index(_wanted))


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
    isa = ISAS[_core.tune()["isa"]]
    return {"isa": isa, "available_isas": list(ISAS), "threads": get_num_threads(), "openmp": _core.OPENMP}
