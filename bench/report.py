"""Rewrite the tables of the performance page, and draw the charts, from the JSON of `python -m bench`.

A table replaces what lies between <!-- bench:NAME --> and <!-- /bench:NAME -->, where NAME is hardware, main, field,
any-axes, windows or tiny. One that has no markers on the page is printed.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from bench.chart import draw
from bench.results import DEFAULT_FOLDER, FILE_NAME, rows_of
from bench.tables import tables

CHARTS = {"main": "speed.png", "field": "field.png"}  # beside the page


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=DEFAULT_FOLDER, help=f"{FILE_NAME}, or its folder")
    parser.add_argument("--page", type=Path, default=Path("docs/performance.md"))
    options = parser.parse_args()
    source = options.results / FILE_NAME if options.results.is_dir() else options.results
    if not source.exists():
        parser.error(f"{source} doesn't exist; run `python -m bench` first")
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


if __name__ == "__main__":
    main()
