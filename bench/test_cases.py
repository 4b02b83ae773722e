"""A benchmark group for each workload. `python -m bench` runs these with a process for each library."""

from __future__ import annotations

from typing import Any

import pytest

from bench.libraries import LIBRARIES, PEERS, is_right, prepare
from bench.libraries.job import Unsupported
from bench.timing import run_benchmark
from bench.workloads import WORKLOADS

BUDGET = 0.04  # seconds of samples
PAIRS = [(name, library) for library in LIBRARIES for name, workload in WORKLOADS.items() if workload.admits(library)]


@pytest.mark.parametrize(("name", "library"), PAIRS)
def test_case(benchmark: Any, pytestconfig: pytest.Config, name: str, library: str) -> None:
    case = WORKLOADS[name].case
    try:
        job, returned = prepare(library, case, pytestconfig.option.threads)
    except Unsupported as reason:
        pytest.skip(f"{library} on {name}: {reason}" if reason.args else f"{library} has no such operation")
    right = is_right(library, case, job, returned, pytestconfig.option.references)
    if library in PEERS and not right:
        pytest.skip(f"{library} on {name}: wrong result")
    assert right, f"wrong result for {case}"
    del returned
    run_benchmark(benchmark, job.call, BUDGET, name, library=library, section=WORKLOADS[name].section, case=str(case))
