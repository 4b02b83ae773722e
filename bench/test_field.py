"""A benchmark group for each task of `bench.field`. Every peer's result must agree with fastpool's."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np
import pytest

import fastpool
from bench.field import TASKS
from bench.libraries.job import Job
from bench.timing import run_benchmark

BUDGET = 0.15  # seconds of samples
PAIRS = [(name, library) for name, task in TASKS.items() for library in ("fastpool", *task.peers)]
# The others follow `bench.timing.environment`, or have no threads.
THREAD_SETTERS = {"opencv": ("cv2", "setNumThreads"), "diplib": ("diplib", "SetNumberOfThreads")}


def result_of(job: Job) -> np.ndarray:
    return np.asarray(job.read(job.call()))


@pytest.mark.parametrize(("name", "library"), PAIRS)
def test_task(benchmark: Any, pytestconfig: pytest.Config, name: str, library: str) -> None:
    fastpool.set_num_threads(1)  # so that no thread of its own spins beside the peer's
    own = result_of(TASKS[name].job("fastpool"))
    fastpool.set_num_threads(pytestconfig.option.threads)
    if library in THREAD_SETTERS:
        module, setter = THREAD_SETTERS[library]
        getattr(import_module(module), setter)(pytestconfig.option.threads)
    job = TASKS[name].job(library)
    rounded = own.dtype.kind in "iu" and name.startswith("regions/")
    np.testing.assert_allclose(result_of(job).astype(float), own, rtol=0, atol=1 if rounded else 2e-4)
    run_benchmark(benchmark, job.call, BUDGET, name, library=library, section="field", case=name)
