"""The memory floor: the time to move a case's bytes. An estimate, which streaming stores can beat."""

from __future__ import annotations

import ctypes
import os
import shlex
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.case import Case
from bench.libraries.job import Job, Unsupported

_THREADED_BYTES = 1 << 17  # below this, waking a thread costs more than it saves


@cache
def _move_bytes() -> Any:
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-O3", "-funroll-loops", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        target = f"{folder}/floor.so"
        for flags in (["-march=native", "-fopenmp"], ["-fopenmp"], []):
            command = [*compiler, *flags, str(Path(__file__).with_name("floor.c")), "-o", target]
            try:
                subprocess.run(command, check=True, capture_output=True)
            except (OSError, subprocess.CalledProcessError):
                continue
            function = ctypes.CDLL(target).move_bytes
            function.restype = None
            return function
    return None


def floor(case: Case, threads: int) -> Job:
    if _move_bytes() is None:
        raise Unsupported("floor.c could not be compiled")
    buffers = [np.ones(size + 64, np.uint8) for size in case.traffic]
    aligned = [(buffer.ctypes.data + 63) & ~63 for buffer in buffers]
    traffic = (ctypes.c_size_t * 5)(*aligned, *case.traffic, threads if sum(case.traffic) > _THREADED_BYTES else 1)
    return Job(partial(_move_bytes(), traffic), keep=buffers)
