"""The memory that a call takes beside its result. pytest collects this file only when `runner` names it."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import pytest

from bench.libraries import LIBRARIES
from bench.workloads import Workload


def peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory(benchmark: Any, pytestconfig: pytest.Config, name: str, library: str, workload: Workload) -> None:
    make_job, _ = LIBRARIES[library]
    job = make_job(workload.case, pytestconfig.option.threads)
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak from the present size
    before = peak_bytes()
    result = job.call()
    growth = peak_bytes() - before
    del result
    _, result_bytes = workload.case.traffic
    benchmark.extra_info["extra_bytes"] = max(0, growth - result_bytes)
    benchmark.pedantic(job.call)  # the JSON has only benchmarks that were timed
