"""Hostile calls, each of which must give the reference's result or the documented error.

Usage: python -m tests.safety.fuzz [calls] [seed]
"""

import argparse
import json
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from operator import attrgetter

import numpy as np
import pytest

import fastpool
from tests import reference
from tests.checks import ISAS, check, describe
from tests.safety.child import MIB, announce, cap_memory, in_child
from tests.safety.hostile_calls import spoiled, well_formed

SPOILED_PER_CASE = 4


def attempt(call, label, other_errors=()):
    """Check a call, and return how many times fastpool gave a valid result or refused."""
    arguments = ", ".join(f"{key}={describe(value)}" for key, value in (call.arrays | call.options).items())
    announce(f"{label}: {call.name}({arguments})")
    function, args = attrgetter(call.name)(fastpool), call.arrays.values()
    if call.errors:
        with pytest.raises((*call.errors, *other_errors)):
            function(*args, **call.options)
        return Counter(refused=1)
    if call.name == "output_shape":
        assert function(*args, **call.options) == reference.output_shape(*args, **call.options)
        return Counter(valid=1)
    expected = check(call.name, *args, **call.options)
    return Counter(refused=len(ISAS)) if expected is None else Counter(valid=len(ISAS))


def run_case(seed, number):
    """Run one case, which depends on nothing but the two numbers. Return its counts of calls."""
    rng, label = np.random.default_rng([seed, number]), f"run_case({seed}, {number})"
    call = well_formed(rng)
    counts = attempt(call, label)
    if call.errors:
        return counts
    # If the data itself is refused, a spoiled call has two faults, and may name either.
    errors_of_data = (OverflowError, ValueError) if counts["refused"] else ()
    for _ in range(SPOILED_PER_CASE):
        counts += attempt(spoiled(rng, call), label, errors_of_data)
    return counts


def work(calls, seed, number, step):
    if sys.platform == "linux":
        cap_memory(3072 * MIB)
    counts = Counter()
    while counts.total() < calls:
        counts.update(run_case(seed, number))
        number += step
    print(json.dumps(counts))


def fuzz(calls, seed, workers):
    """Make at least that many calls in subprocesses, and return how many were valid and how many refused."""

    def share(first):
        counts = in_child(work, -(-calls // workers), seed, first, workers, timeout=None, OMP_WAIT_POLICY="passive")
        return Counter(json.loads(counts))

    with ThreadPoolExecutor(workers) as pool:
        return sum(pool.map(share, range(workers)), Counter())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("calls", type=int, nargs="?", default=1_000_000)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    options = parser.parse_args()
    # By way of its real name, which the subprocesses import.
    counts = import_module(__spec__.name).fuzz(options.calls, options.seed, os.cpu_count())
    print(f"{counts.total():,} calls: {counts['valid']:,} matched the reference, {counts['refused']:,} were refused")
