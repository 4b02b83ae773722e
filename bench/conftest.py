"""Options of the benchmark tests, and what their JSON holds."""

from __future__ import annotations

import os
import platform
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import pytest

from bench.case import Case
from bench.libraries import LIBRARIES, installed
from bench.timing import DEFAULT_THREADS, library_list
from bench.workloads import WORKLOADS, Workload

_DISTRIBUTIONS = (
    "fastpool numpy torch onnxruntime openvino ai-edge-litert jax opencv-python-headless opencv-python tinybrain "
    "tensorstore scipy bottleneck polars pandas diplib scikit-image numbagg"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--libraries", type=library_list, default=installed(), help="names, with commas between")
    parser.addoption("--only", default="", help="a regular expression on the workloads' names")
    parser.addoption("--threads", type=int, default=DEFAULT_THREADS)
    parser.addoption("--references", type=Path, help="a folder in which processes share the expected results")
    parser.addoption("--case", action="append", type=Case.parse, help="a case's line, in place of the workloads")
    parser.addoption("--budget", type=float, default=0.04, help="seconds of samples for a workload or a case")
    parser.addoption("--unchecked", action="store_true", help="don't compare their results with the reference")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A test that takes a `workload` runs for each one, with each library that it admits."""
    if "workload" not in metafunc.fixturenames:
        return
    given = {str(case): Workload("given", case, ()) for case in metafunc.config.option.case or ()}
    rows = [
        pytest.param(name, library, workload, id=f"{name}-{library}")
        for library in LIBRARIES
        for name, workload in (given or WORKLOADS).items()
        if workload.admits(library)
    ]
    metafunc.parametrize(("name", "library", "workload"), rows)


def pytest_collection_modifyitems(config: pytest.Config, items: list[Any]) -> None:
    def wanted(name: str, library: str, **_: object) -> bool:
        return library in config.option.libraries and bool(re.search(config.option.only, name))

    items[:] = [item for item in items if wanted(**item.callspec.params)]


def _cpu_name() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def pytest_benchmark_generate_machine_info() -> dict[str, Any]:
    versions = {"Python": platform.python_version()}
    for name in _DISTRIBUTIONS.split():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    system = f"{platform.system()} {platform.machine()}"
    return {"cpu": {"brand_raw": _cpu_name(), "count": os.cpu_count()}, "system": system, "versions": versions}


def pytest_benchmark_update_json(config: pytest.Config, output_json: dict[str, Any]) -> None:
    output_json["machine_info"]["threads"] = config.option.threads
    if "fastpool" in config.option.libraries:
        import fastpool

        output_json["machine_info"]["isa"] = fastpool.runtime_info()["isa"]
    for entry in output_json["benchmarks"]:
        entry.pop("options", None)
        stats = entry["stats"]
        stats.pop("data", None)
        stats.update({key: float(f"{value:.5g}") for key, value in stats.items() if isinstance(value, float)})
