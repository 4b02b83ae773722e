"""The named cases of workloads.txt."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from bench.case import Case


@dataclass(frozen=True)
class Workload:
    section: str
    case: Case
    peers: tuple[str, ...]  # empty for all

    def admits(self, library: str) -> bool:
        return not self.peers or library in ("fastpool", "floor", *self.peers)


def _read() -> dict[str, Workload]:
    workloads = {}
    section = ""
    peers: list[str] = []
    for line in Path(__file__).with_name("workloads.txt").read_text().splitlines():
        if line.startswith("["):
            section, *peers = line.split()
        elif line and not line.startswith("#"):
            name, op, dtype, layouts, rest = line.split(maxsplit=4)
            for layout in layouts.split(","):
                case = Case.parse(f"{op} {dtype} {layout} {rest}")
                workloads[f"{op}/{name}/{dtype}/{layout}"] = Workload(section.strip("[]"), case, tuple(peers))
    return workloads


WORKLOADS = _read()
