"""Markdown tables of a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean, median
from typing import Any

from bench.libraries import PEERS
from bench.results import Row, by_kind, rows_of

TIE = 1.15  # a smaller lead is within the noise between runs


def number(value: float | None, scale: float = 1) -> str:
    """About three significant digits, or a dash."""
    if value is None:
        return "-"
    value *= scale
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]], left: Sequence[int] = (0,)) -> str:
    rule = ["---" if column in left else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *lines))


def summary(title: str, ratios: Iterable[float | None], worst: Callable[[list[float]], float]) -> str:
    if not (known := [ratio for ratio in ratios if ratio]):
        return ""
    return f"{title}, on {len(known)} rows: geomean {geometric_mean(known):.2f}, worst {worst(known):.2f}."


def _micros(row: Row, *libraries: str) -> list[str]:
    return [number(row.seconds.get(library), 1e6) for library in libraries]


def _hardware(info: dict[str, Any]) -> str:
    lines = [
        ("CPU", f"{info['cpu']['brand_raw']}, {info['cpu']['count']} logical CPUs"),
        ("System", info["system"]),
        ("Threads", str(info["threads"])),
        ("Instruction set", info.get("isa", "-")),
        ("Versions", ", ".join(f"{name} {version}" for name, version in info["versions"].items())),
    ]
    return markdown(["setting", "value"], lines, left=(0, 1))


def _against_fastest(rows: list[Row]) -> str:
    header = ["workload", "torch µs", "fastest peer", "its µs", "floor µs", "fastpool µs", "lead", "x floor"]
    lines = [
        [
            row.name,
            *_micros(row, "torch"),
            row.fastest_peer or "-",
            *_micros(row, row.fastest_peer, "floor", "fastpool"),
            *map(number, (row.lead, row.over_floor)),
        ]
        for row in rows
    ]
    return markdown(header, lines, left=(0, 2))


def _main(rows: list[Row]) -> str:
    notes = [
        summary("Lead over the fastest peer", (row.lead for row in rows), min),
        summary("Lead over torch", (row.ratio("torch", "fastpool") for row in rows), min),
        summary("Time over the floor", (row.over_floor for row in rows), max),
    ]
    return "\n".join([_against_fastest(rows), "", *(f"- {note}" for note in notes if note)]).rstrip()


def _field(rows: list[Row]) -> str:
    lines = [
        [row.name, row.fastest_peer, *_micros(row, row.fastest_peer, "fastpool"), number(row.lead)] for row in rows
    ]
    return markdown(["task", "fastest peer", "its µs", "fastpool µs", "lead"], lines, left=(0, 1))


def _summary(rows: list[Row]) -> str:
    lines = [
        [title, str(len(leads)), *(f"{average(leads):.1f}" for average in (median, geometric_mean)), number(min(leads))]
        for title, leads in by_kind(rows).items()
    ]
    table = markdown(["work", "jobs", "median lead", "geometric mean", "worst"], lines)
    close = sorted((row for row in rows if row.lead and row.lead < TIE), key=lambda row: row.lead or 0)
    named = ", ".join(f"`{row.name}` ({row.lead:.2f}, {row.fastest_peer})" for row in close)
    return f"{table}\n\nJobs that it loses or only ties, with a lead under {TIE}: {named or 'none'}."


def _against_each(rows: list[Row], *relatives: tuple[str, str, str]) -> str:
    """A column for each peer. A relative (title, old, new) compares fastpool with itself on the row so renamed."""
    libraries = [*(peer for peer in PEERS if any(peer in row.seconds for row in rows)), "floor", "fastpool"]
    own = {row.name: row.seconds["fastpool"] for row in rows if "fastpool" in row.seconds}

    def relative(name: str, old: str, new: str) -> float | None:
        other = name.replace(old, new)
        return own[name] / own[other] if other != name and {name, other} <= own.keys() else None

    header = ["workload", *(f"{name} µs" for name in libraries), "lead", *(title for title, _, _ in relatives)]
    lines = [
        [row.name, *_micros(row, *libraries), number(row.lead)]
        + [number(relative(row.name, old, new)) for _, old, new in relatives]
        for row in rows
    ]
    return markdown(header, lines)


_SECTIONS: dict[str, Callable[[list[Row]], str]] = {
    "main": _main,
    "field": _field,
    "any-axes": lambda rows: _against_each(rows, ("x C order", "/F", "/C"), ("x plain mean", "nanmean", "mean")),
    "windows": lambda rows: _against_each(rows, ("x 15x15", "window-61", "window-15")),
    "tiny": _against_fastest,
}


def tables(results: dict[str, Any]) -> dict[str, str]:
    """By name, the tables for which a pytest-benchmark JSON document has data."""
    rows, made = rows_of(results["benchmarks"]), {"hardware": _hardware(results["machine_info"])}
    for section, render in _SECTIONS.items():
        if chosen := [row for row in rows if row.section == section]:
            made[section] = render(chosen)
    if by_kind(rows):
        made["summary"] = _summary(rows)
    return made
