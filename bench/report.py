"""Rewrite the tables of the performance page, and draw the charts, from the JSON of `python -m bench run`.

A table replaces what lies between <!-- bench:NAME --> and <!-- /bench:NAME -->, where NAME is hardware, main, field,
any-axes, windows or tiny. One that has no markers on the page is printed.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from bench.chart import draw
from bench.results import DEFAULT_FOLDER, FILE_NAME, rows_of
from bench.tables import tables

CHARTS = {"main": "speed.png", "field": "field.png"}  # beside the page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="?", type=Path, default=DEFAULT_FOLDER, help=f"{FILE_NAME}, or its folder")
    parser.add_argument("--page", type=Path, default=Path("docs/performance.md"))


def main(options: argparse.Namespace) -> None:
    source = options.results / FILE_NAME if options.results.is_dir() else options.results
    if not source.exists():
        sys.exit(f"{source} doesn't exist; `python -m bench run` makes it")
    results = json.loads(source.read_text())

    page = options.page.read_text("utf-8") if options.page.exists() else ""
    for name, table in tables(results).items():
        head, opening, rest = page.partition(f"<!-- bench:{name} -->")
        _, closing, tail = rest.partition(f"<!-- /bench:{name} -->")
        if closing:
            page = f"{head}{opening}\n\n{table}\n\n{closing}{tail}"
            options.page.write_text(page, "utf-8")
            print(f"Rewrote {name} in {options.page}")
        else:
            print(f"{table}\n")
    for section, name in CHARTS.items():
        if rows := [row for row in rows_of(results["benchmarks"]) if row.section == section and row.lead]:
            draw(rows, results["machine_info"], options.page.with_name(name))
            print(f"Drew {options.page.with_name(name)}")
