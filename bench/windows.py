"""The time for each element as a window grows, on one thread, at stride 1 and with padding in front."""

from __future__ import annotations

import math

from bench.cliffs import Job
from bench.tables import markdown, number
from bench.timing import median_seconds

SERIES, IMAGE = (1_000_000,), (1000, 1000)
SIDES = {SERIES: (10, 100, 1000, 10_000, 100_000), IMAGE: (3, 5, 15, 51, 201)}
FUNCTIONS = ("max_pool", "mean_pool", "argmax_pool", "std_pool", "median_pool", "mode_pool")


def line(function: str, dtype: str, lengths: tuple[int, ...]) -> list[str]:
    jobs = (Job(function, dtype, 1, False, lengths, (side,) * len(lengths), 1, padding=1) for side in SIDES[lengths])
    name = "`max_pool` with indices" if function == "argmax_pool" else f"`{function}`"
    return [name, dtype, *(number(median_seconds(job.call(), 0.2) / math.prod(lengths), 1e9) for job in jobs)]


if __name__ == "__main__":
    for lengths, sides in SIDES.items():
        header = [f"ns an element, of {'×'.join(f'{n:,}' for n in lengths)}", "dtype", *(f"k={k:,}" for k in sides)]
        rows = [(function, "int32" if function == "mode_pool" else "float32") for function in FUNCTIONS]
        rows += [(function, "uint8") for function in FUNCTIONS[-2:]]
        print(markdown(header, [line(*row, lengths) for row in rows], left=(0, 1)), end="\n\n")
