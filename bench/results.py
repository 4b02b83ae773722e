"""The times in a pytest-benchmark JSON file, by workload."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.libraries import PEERS
from bench.workloads import WORKLOADS

DEFAULT_FOLDER = Path("build/bench")
FILE_NAME = "results.json"
# What a summary calls the main section, and each kind of the field's tasks.
KINDS = {
    "main": "layers of networks, at fixed shapes",
    "changing-shapes": "layers whose shapes keep changing",
    "torch-layers": "single PyTorch layers, converted",
    "moving": "moving means and maxima",
    "ranks": "medians and modes",
    "statistics": "deviations, borders and masks",
    "several": "several statistics at once",
    "footprints": "disks, rings and balls",
    "weights": "weighted means",
    "time": "windows by time",
    "groups": "groups and zones",
    "regions": "graphs, boxes, areas and pyramids",
}


@dataclass
class Row:
    name: str
    section: str
    case: str
    seconds: dict[str, float] = field(default_factory=dict)  # by library

    @property
    def fastest_peer(self) -> str:
        """Empty if no peer ran."""
        return min((peer for peer in PEERS if peer in self.seconds), key=self.seconds.__getitem__, default="")

    @property
    def lead(self) -> float | None:
        return self.ratio(self.fastest_peer, "fastpool")

    @property
    def over_floor(self) -> float | None:
        return self.ratio("fastpool", "floor")

    def ratio(self, library: str, base: str) -> float | None:
        return self.seconds[library] / self.seconds[base] if {library, base} <= self.seconds.keys() else None


def rows_of(benchmarks: list[dict[str, Any]]) -> list[Row]:
    """Median times, in the order of the workload list."""
    rows: dict[str, Row] = {}
    for entry in benchmarks:
        name, info = entry["group"], entry["extra_info"]
        row = rows.setdefault(name, Row(name, info["section"], info["case"]))
        row.seconds[info["library"]] = entry["stats"]["median"]
    return [rows.pop(name) for name in WORKLOADS if name in rows] + list(rows.values())


def by_kind(rows: list[Row]) -> dict[str, list[float]]:
    """The leads of the main section and of the field, by the titles of their kinds."""
    leads: dict[str, list[float]] = {}
    for row in rows:
        if row.lead and row.section in ("main", "field"):
            kind = "main" if row.section == "main" else row.name.partition("/")[0]
            leads.setdefault(KINDS[kind], []).append(row.lead)
    return leads
