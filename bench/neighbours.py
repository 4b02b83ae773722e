"""Seeded random cases around the workloads."""

from __future__ import annotations

import argparse
import math
import random
import re
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import islice

from bench.case import GRADIENT_OPS, Case

_OPS = {"max": 6, "argmax": 3, "avg": 6, "adaptive_avg": 2, "adaptive_max": 2, "lp2": 1, "unpool": 1}
_OPS |= dict.fromkeys(GRADIENT_OPS, 1)
_FLOATS = ["float16", "bfloat16", "float64"]
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 8, 16, 32, 64)]
_ELEMENTS = 50_000, 800_000  # enough to hide a call's overhead, and few enough to keep a sweep short
_MOST_TAPS = 30_000_000  # in all windows together; more takes some peers too long
_MOST_DRAWS = 100_000  # ends the search when --only matches little or nothing


def _draw(rng: random.Random) -> Case | None:
    def spread(low: int, high: int) -> int:
        """Uniform on a log scale."""
        return int(low * ((high + 1) / low) ** rng.random())

    def per_axis(low: int, high: int) -> list[int]:
        return [spread(low, high)] * rank if rng.random() < 0.7 else [spread(low, high) for _ in range(rank)]

    op = rng.choices(list(_OPS), list(_OPS.values()))[0]
    dtypes = _FLOATS if op in (*GRADIENT_OPS, "lp2") else _FLOATS * 2 + _INTEGERS + ["bool"] * ("avg" not in op)
    dtype = "float32" if rng.random() < 0.4 else rng.choice(dtypes)
    rank, channels = rng.choice([1, 2, 2, 2, 2, 3]), spread(1, 70)
    sides = [spread(5, 300) for _ in range(rank)]
    batch = max(1, spread(*_ELEMENTS) // (channels * math.prod(sides)))

    if op.startswith("adaptive"):
        settings = {"o": list(map(min, per_axis(1, 14), sides))}
    else:
        kernel = per_axis(2, 15 if rank < 3 else 5)
        if rng.random() < 0.12:
            kernel[rng.randrange(rank)] = 1
        settings = {"k": kernel, "s": kernel if rng.random() < 0.35 else per_axis(1, 4)}
        if not op.startswith("lp2") and rng.random() < 0.5:
            settings["p"] = [k // 2 for k in kernel]
        if op.startswith(("max", "argmax", "avg")) and rng.random() < 0.15:
            settings["d"] = per_axis(2, 3)
    words = [op, dtype, rng.choice(["first", "last"]), "x".join(map(str, [batch, channels, *sides]))]
    words += [f"{key}={'x'.join(map(str, values))}" for key, values in settings.items()]
    if "float" in dtype and op != "lp2_backward" and rng.random() < 0.15:
        words.append("nan=0.01")
    if rng.random() < 0.15:
        words.append(f"crop={rng.randint(1, 3)}")

    case = Case.parse(" ".join(words))
    fits = all((k - 1) * d < n for k, d, n in zip(case.kernel, case.dilation, sides, strict=True))
    quick = math.prod(case.shape) <= _ELEMENTS[1] and math.prod(case.pooled_shape + case.kernel) <= _MOST_TAPS
    return case if fits and quick and (dtype != "bfloat16" or find_spec("ml_dtypes")) else None


def neighbours(seed: int) -> Iterator[Case]:
    """An endless stream, the same for the same seed."""
    rng = random.Random(seed)
    while True:
        if case := _draw(rng):
            yield case


def add_case_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that name or draw cases, for `chosen_cases`."""
    parser.add_argument("--case", action="append", metavar="LINE", help="as in 'max int8 last 1x3x99x99 k=3 s=2'")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="REGEX", help="draw only cases whose line matches")


def chosen_cases(options: argparse.Namespace) -> list[Case]:
    drawn = (case for case in islice(neighbours(options.seed), _MOST_DRAWS) if re.search(options.only, str(case)))
    try:
        cases = list(map(Case.parse, options.case) if options.case else islice(drawn, options.count))
    except ValueError as error:
        sys.exit(str(error))
    if not cases:
        sys.exit("no case matches --only")
    return cases
