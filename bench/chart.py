"""The chart of fastpool's lead on each workload."""

from __future__ import annotations

from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from bench.results import Row
from bench.tables import TIE

_AHEAD, _LEVEL, _INK = "#2166ac", "#d9822b", "#333333"


def draw(rows: list[Row], machine: dict[str, Any], path: Path) -> None:
    """Bars from 1x on a log axis, largest first, in two columns so that the labels stay legible in a README."""
    bars = sorted(((row.lead, row) for row in rows if row.lead), key=lambda bar: -bar[0])
    leads, height = [lead for lead, _ in bars], (len(bars) + 1) // 2
    low, high = min(0.9, leads[-1] / 1.1), max(1, leads[0])
    ticks = [tick for tick in (0.01, 0.1, 1, 3, 10, 100, 1000) if low <= tick <= 2 * high]
    figure = Figure((10, 1.2 + 0.21 * height), dpi=150, layout="constrained")
    for axes, part in zip(figure.subplots(1, 2), (bars[:height], bars[height:]), strict=True):
        for place, (lead, row) in enumerate(part):
            axes.barh(place, lead - 1, 0.72, left=1, color=_AHEAD if lead >= TIE else _LEVEL)
            label, tip = f"{lead:.1f}x {row.fastest_peer}", (max(lead, 1), place)
            axes.annotate(label, tip, (3, 0), textcoords="offset points", va="center", size=8, color=_INK)
        axes.set(xscale="log", xlim=(low, high * (high / low) ** 0.45), ylim=(height - 0.4, -0.6))
        axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks], size=9)
        axes.set_yticks(range(len(part)), [row.name.replace("/", " ") for _, row in part], size=9)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.tick_params(length=0)
        axes.axvline(1, color=_INK, linewidth=0.8)
        axes.grid(axis="x", color="#e6e6e6")
        axes.set_axisbelow(True)
        axes.spines[:].set_visible(False)
    title = f"fastpool's speed over the fastest peer of each workload: geometric mean {geometric_mean(leads):.1f}x"
    figure.suptitle(title, size=13, weight="bold")
    setting = f"{machine['cpu']['brand_raw']}, threads: {machine['threads']}"
    figure.supxlabel(f"Log scale. Each bar names that peer; orange is a lead under {TIE}x. {setting}", size=9)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
