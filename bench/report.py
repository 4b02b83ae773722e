"""Rewrite the docs' tables of speed, and draw their charts, from the JSON of `python -m bench run`.

A table replaces what lies between <!-- bench:NAME --> and <!-- /bench:NAME -->, where NAME is hardware, summary, main,
field, any-axes, windows or tiny. The JSON is saved beside the pages, so that their figures can be checked.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from bench.chart import draw_kinds, draw_rows
from bench.results import DEFAULT_FOLDER, FILE_NAME, by_kind, rows_of
from bench.tables import tables

FOLDER = Path("docs/performance")
PAGES = ("README.md", f"{FOLDER}/*.md")
SAVED_RESULTS = FOLDER / FILE_NAME
CHARTS = {"main": "layers.svg", "field": "other-work.svg"}  # by section


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="?", type=Path, default=DEFAULT_FOLDER, help=f"{FILE_NAME}, or its folder")
    parser.add_argument("--checkout", type=Path, default=Path(), metavar="DIR", help="whose docs are rewritten")


def with_tables(page: str, made: dict[str, str]) -> str:
    for name, table in made.items():
        head, opening, rest = page.partition(f"<!-- bench:{name} -->")
        _, closing, tail = rest.partition(f"<!-- /bench:{name} -->")
        if closing:
            page = f"{head}{opening}\n\n{table}\n\n{closing}{tail}"
    return page


def main(options: argparse.Namespace) -> None:
    source = options.results / FILE_NAME if options.results.is_dir() else options.results
    if not source.exists():
        sys.exit(f"{source} doesn't exist; `python -m bench run` makes it")
    results = json.loads(source.read_text())
    results.pop("commit_info", None)  # which names the folder that it ran in
    (options.checkout / SAVED_RESULTS).write_text(json.dumps(results) + "\n")

    made = tables(results)
    for pattern in PAGES:
        for page in options.checkout.glob(pattern):
            page.write_text(with_tables(page.read_text("utf-8"), made), "utf-8")

    folder = options.checkout / FOLDER
    rows = [row for row in rows_of(results["benchmarks"]) if row.lead]
    if kinds := by_kind(rows):
        draw_kinds(kinds, results["machine_info"], folder / "overview.svg")
    for section, name in CHARTS.items():
        if own := [row for row in rows if row.section == section]:
            draw_rows(own, results["machine_info"], folder / name)
    print(f"Rewrote the tables and the charts in {folder}, and the README's table")
