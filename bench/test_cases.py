"""A benchmark group for each workload, or for each case that --case gives."""

from __future__ import annotations

from typing import Any

import pytest

from bench.libraries import PEERS, is_right, prepare
from bench.libraries.job import Unsupported
from bench.timing import run_benchmark
from bench.workloads import Workload


def test_case(benchmark: Any, pytestconfig: pytest.Config, name: str, library: str, workload: Workload) -> None:
    case, options = workload.case, pytestconfig.option
    try:
        job, returned = prepare(library, case, options.threads)
    except Unsupported as reason:
        pytest.skip(f"{library} on {name}: {reason}" if reason.args else f"{library} has no such operation")
    right = options.unchecked or is_right(library, case, job, returned, options.references)
    if library in PEERS and not right:
        pytest.skip(f"{library} on {name}: wrong result")
    assert right, f"wrong result for {case}"
    del returned
    run_benchmark(benchmark, job.call, options.budget, name, library=library, section=workload.section, case=str(case))
