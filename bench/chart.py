"""The charts of fastpool's lead over the fastest peer."""

from __future__ import annotations

from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from bench.results import Row
from bench.tables import TIE

_AHEAD, _LEVEL, _INK = "#2166ac", "#d9822b", "#333333"


def _save(figure: Figure, legend: str, machine: dict[str, Any], path: Path) -> None:
    """Text stays text, and the same figures give the same file."""
    figure.supxlabel(f"{legend} {machine['cpu']['brand_raw']}, threads: {machine['threads']}", size=9)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastpool"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw_kinds(kinds: dict[str, list[float]], machine: dict[str, Any], path: Path) -> None:
    """A line of dots for each kind of work."""
    figure = Figure((8, 1.2 + 0.3 * len(kinds)), layout="constrained")
    axes = figure.subplots()
    for place, leads in enumerate(kinds.values()):
        colours = [_AHEAD if lead >= TIE else _LEVEL for lead in leads]
        axes.scatter(leads, [place] * len(leads), 28, colours, alpha=0.6, linewidths=0)
        axes.vlines(median(leads), place - 0.35, place + 0.35, _INK)
    axes.set(xscale="log", ylim=(len(kinds) - 0.4, -0.6))
    ticks = [tick for tick in (0.5, 1, 2, 5, 10, 20, 50, 100) if tick <= axes.get_xlim()[1]]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_yticks(range(len(kinds)), list(kinds))
    _plain(axes)
    figure.suptitle("fastpool's speed over the fastest peer of each job", size=13, weight="bold")
    _save(figure, f"Log scale. A dot is a job, orange under {TIE}x; a bar is the median.", machine, path)


def _plain(axes: Axes) -> None:
    axes.xaxis.set_minor_locator(NullLocator())
    axes.tick_params(length=0)
    axes.axvline(1, color=_INK, linewidth=0.8)
    axes.grid(axis="x", color="#e6e6e6")
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)


def draw_rows(rows: list[Row], machine: dict[str, Any], path: Path) -> None:
    """Bars from 1x on a log axis, largest first, in two columns so that the labels stay legible."""
    bars = sorted(((row.lead, row) for row in rows if row.lead), key=lambda bar: -bar[0])
    leads, height = [lead for lead, _ in bars], (len(bars) + 1) // 2
    low, high = min(0.9, leads[-1] / 1.1), max(1, leads[0])
    ticks = [tick for tick in (0.01, 0.1, 1, 3, 10, 100, 1000) if low <= tick <= 2 * high]
    figure = Figure((10, 1.2 + 0.21 * height), layout="constrained")
    for axes, part in zip(figure.subplots(1, 2), (bars[:height], bars[height:]), strict=True):
        for place, (lead, row) in enumerate(part):
            axes.barh(place, lead - 1, 0.72, left=1, color=_AHEAD if lead >= TIE else _LEVEL)
            label, tip = f"{lead:.1f}x {row.fastest_peer}", (max(lead, 1), place)
            axes.annotate(label, tip, (3, 0), textcoords="offset points", va="center", size=8, color=_INK)
        axes.set(xscale="log", xlim=(low, high * (high / low) ** 0.45), ylim=(height - 0.4, -0.6))
        axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks], size=9)
        axes.set_yticks(range(len(part)), [row.name.replace("/", " ") for _, row in part], size=9)
        _plain(axes)
    title = f"fastpool's speed over the fastest peer of each workload: geometric mean {geometric_mean(leads):.1f}x"
    figure.suptitle(title, size=13, weight="bold")
    _save(figure, f"Log scale. Each bar names that peer; orange is a lead under {TIE}x.", machine, path)
