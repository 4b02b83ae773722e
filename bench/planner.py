"""The planner's error: the time of its choice over that of the best other plan, on random calls.

The other plans are those that forcing or forbidding one method gives. The fastest is timed again, so that the luckiest
of many samples doesn't count as an error.
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

from bench.case import Case
from bench.libraries.own import fastpool
from bench.methods import Call, Setting, methods_of, times_under
from bench.neighbours import add_case_arguments, chosen_cases
from bench.tables import summary
from bench.timing import median_seconds
from fastpool._inspect import METHODS, forbidding, forcing

FAR_BEHIND = 1.5  # times the choice, in a first short timing
NOTABLE = 1.25


class Verdict(NamedTuple):
    error: float
    change: str  # +NAME for a forced method, and -NAME for a forbidden one
    chosen: str
    case: str


def other_plans(call: Call) -> Iterator[tuple[str, Setting]]:
    seen = [methods_of(call)]
    changes = [(f"-{name}", partial(forbidding, name)) for name in sorted(seen[0])]
    for change, setting in changes + [(f"+{name}", partial(forcing, name)) for name in METHODS]:
        if (methods := methods_of(call, setting)) not in seen:
            seen.append(methods)
            yield change, setting


def glance(call: Call, setting: Setting) -> float:
    with setting():
        return median_seconds(call, 0.001)


def judge(case: Case, threads: int) -> Verdict:
    call = fastpool(case, threads).call
    limit = FAR_BEHIND * glance(call, nullcontext)
    rivals = {change: setting for change, setting in other_plans(call) if glance(call, setting) < limit}
    error, change = 1.0, ""
    if rivals:
        _, change = min(zip(times_under(call, *rivals.values()), rivals, strict=True))
        chosen, best = times_under(call, nullcontext, rivals[change])
        error = max(1, chosen / best)
    return Verdict(error, change, ",".join(sorted(methods_of(call))), str(case))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, default=1)
    add_case_arguments(parser)


def main(options: argparse.Namespace) -> None:
    cases = chosen_cases(options)
    verdicts = [judge(case, options.threads) for case in cases]
    notable = [verdict for verdict in sorted(verdicts) if verdict.error > NOTABLE or options.case]
    for error, change, chosen, case in notable:
        print(f"{error:5.2f} {change:20} {case:70} {chosen}")
    print(*(f"{change}: {count}" for change, count in Counter(v.change for v in notable).most_common()), sep=", ")
    print(summary("Time over the best plan", (verdict.error for verdict in verdicts), max))
