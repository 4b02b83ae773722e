"""What the engine reports for typical and for random calls, against the record in plans.txt.

A changed threshold, cost or fallback shows here. If the change is meant, and the benchmarks bear it out, renew the
record with `python -m tests.test_plans` on a CPU that has vectors of all three sizes.
"""

import os
import random
from collections import Counter
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

import fastpool
import fastpool.quantized
from fastpool._core import VECTOR_BYTES
from fastpool._inspect import traced, use_isa
from tests.plan_calls import family_calls

pytestmark = pytest.mark.plans

RECORD = Path(__file__).with_name("plans.txt")
DRAWS = 600
WITHOUT_PLANS = {"get_num_threads", "set_num_threads", "runtime_info", "output_shape", "disk", "ball"}

# Function, dtype, memory order, shape, arguments.
TYPICAL = [
    *(
        (name, dtype, order, shape, arguments)
        for name, dtype, shape, arguments in [
            ("max_pool2d", "f4", (1, 64, 112, 112), (3, 2, 1)),
            ("max_pool2d", "i1", (1, 64, 112, 112), (3, 2, 1)),
            ("max_pool2d", "f4", (1, 128, 56, 56), (2,)),
            ("max_pool2d", "f4", (1, 256, 20, 20), (5, 1, 2)),
            ("max_pool2d", "f4", (1, 512, 20, 20), (13, 1, 6)),
            ("max_pool2d", "f4", (1, 64, 112, 112), (3, 2, 1, 1, False, True)),
            ("avg_pool2d", "f4", (1, 288, 35, 35), (3, 1, 1)),
            ("avg_pool2d", "u1", (1, 3, 540, 960), (2,)),
            ("avg_pool3d", "f4", (1, 32, 8, 56, 56), (3, 2, 1)),
            ("adaptive_avg_pool2d", "f4", (4, 2048, 7, 7), (1,)),
            ("adaptive_max_pool2d", "f4", (8, 256, 13, 13), (4,)),
            ("lp_pool2d", "f4", (1, 64, 112, 112), (2, 3, 2)),
            ("max_pool2d_backward", "f4", (1, 64, 112, 112), (3, 2, 1)),
            ("avg_pool2d_backward", "f4", (1, 64, 56, 56), (3, 2, 1)),
        ]
        for order in ("first", "last")
    ),
    ("max_pool2d", "u1", "first", (1, 1, 1080, 1920), (31, 1, 15)),
    ("avg_pool2d", "f4", "first", (1, 1, 540, 960), (31, 1, 15)),
    ("max_pool1d", "i2", "first", (1, 2, 1_000_000), (256,)),
    ("local_response_norm", "f4", "first", (1, 96, 55, 55), (5,)),
    ("median_pool", "f4", "first", (1, 1, 512, 512), ((3, 3), 1)),
    ("mode_pool", "u4", "first", (1, 64, 96, 96), ((2, 2, 2),)),
]


def runs_of(name, dtype, order, shape, arguments):
    def ones(shape):
        return (
            np.ones(shape, dtype)
            if order == "first"
            else np.moveaxis(np.ones((shape[0], *shape[2:], shape[1]), dtype), -1, 1)
        )

    arrays = [ones(shape)]
    if name.endswith("_backward"):
        arrays.insert(0, ones(getattr(fastpool, name.removesuffix("_backward"))(arrays[0], *arguments).shape))
    with traced() as runs:
        getattr(fastpool, name)(*arrays, *arguments, threads=1)
    return runs


def random_call(draw):
    """From `random.random` alone, whose stream is the same in every Python."""

    def pick(*options):
        return options[int(draw() * len(options))]

    def up_to(most):
        return int((most + 1) ** draw())

    rank = pick(1, 2, 2, 2, 3)
    sides = [3 + up_to((20_000, 300, 30)[rank - 1]) for _ in range(rank)]
    shape = 1, up_to(min(600, max(1, 400_000 // int(np.prod(sides))))), *sides
    kernel = min(pick(2, 3, 3, 5, up_to(40), up_to(40)), *sides)
    window = kernel, pick(1, 2, kernel), pick(0, kernel // 2)
    name, arguments = pick(
        (f"max_pool{rank}d", window),
        (f"max_pool{rank}d", (*window, 1, False, True)),
        (f"avg_pool{rank}d", window),
        (f"avg_pool{rank}d_backward", window),
        (f"max_pool{rank}d_backward", window),
        (f"adaptive_{pick('avg', 'max')}_pool{rank}d", (up_to(7),)),
        ("median_pool", ((min(kernel, (40, 9, 4)[rank - 1]),) * rank, pick(2, kernel))),
    )
    dtype = pick("f4", "f4", "f8", "f2", *["u1", "i2"] * (not name.endswith("backward")))
    return name, dtype, pick("first", "last"), shape, arguments


def brief(value):
    """An argument, in a few words that are the same on every platform."""
    if not isinstance(value, np.ndarray):
        return str(value)
    kind = f"{'masked-' * np.ma.isMaskedArray(value)}{value.dtype.kind}{value.itemsize}"
    return f"{kind}[{'x'.join(map(str, value.shape))}{'' if value.flags.c_contiguous else ' last'}]"


def rows(words, runs):
    """One for each run of the engine that a call made."""
    for run in runs:
        facts = f"tiles={run.tiles} copied={run.copied >> 10}K scratch={run.scratch >> 10}K"
        yield f"{' '.join(words)}: {' '.join(sorted(run.methods))} {facts}"


def report():
    lines = []
    for call in TYPICAL:
        lines += rows([*map(str, call)], runs_of(*call))
    for name, arguments, options in family_calls():
        with traced() as runs:
            attrgetter(name)(fastpool)(*arguments, **options, threads=1)
        lines += rows([name, *map(brief, arguments), *(f"{key}={brief(options[key])}" for key in options)], runs)
    draw, totals = random.Random(0).random, Counter()
    for _ in range(DRAWS):
        for run in runs_of(*random_call(draw)):
            totals.update(run.methods, tiles=run.tiles, copied=run.copied, scratch=run.scratch)
    return lines + [f"{DRAWS} random calls: {name} {total}" for name, total in sorted(totals.items())]


def vector_choices():
    draw = random.Random(0).random
    calls = TYPICAL + [random_call(draw) for _ in range(DRAWS // 3)]
    return "widest: " + "".join("01"[VECTOR_BYTES[run.isa] == 64] for call in calls for run in runs_of(*call))


def test_plans_are_as_recorded(isa):
    prefix = f"{VECTOR_BYTES[isa]} "
    assert report() == [
        line.removeprefix(prefix) for line in RECORD.read_text().splitlines() if line.startswith(prefix)
    ]


@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
def test_every_public_function_has_a_row(vector_bytes):
    public = {*fastpool.__all__, *(f"quantized.{name}" for name in fastpool.quantized.__all__)}
    recorded = {line.split()[1] for line in RECORD.read_text().splitlines() if line.startswith(f"{vector_bytes} ")}
    assert public - recorded == WITHOUT_PLANS, "add a call to plan_calls.py, and renew the record"


@pytest.mark.skipif("FASTPOOL_ISA" in os.environ or 64 not in VECTOR_BYTES.values(), reason="there is no choice")
def test_the_choice_of_vectors_is_as_recorded():
    assert vector_choices() in RECORD.read_text().splitlines()


@pytest.mark.parametrize("order", ["first", "last"])
@pytest.mark.parametrize(
    ("name", "dtype", "options", "copies"),
    [
        ("max_pool", "f4", {"return_indices": True}, False),
        ("min_pool", "f4", {"return_indices": True}, True),
        ("max_pool", "u8", {"return_indices": True}, True),
        ("max_pool", "f4", {"nan_policy": "omit"}, True),
        ("mean_pool", "f4", {"nan_policy": "omit"}, False),
        ("mean_pool", ">f4", {}, True),
        ("sum_pool", "?", {}, True),
        ("median_pool", "f4", {}, True),
        ("lp_pool2d", "f4", {"norm_type": 2}, False),
        ("lp_pool2d", "f4", {"norm_type": 3}, True),
    ],
)
def test_tiles_are_sized_for_the_copies_that_are_made(isa, order, name, dtype, options, copies):
    x = np.ones((1, 64, 90, 130), dtype) if order == "first" else np.moveaxis(np.ones((1, 90, 130, 64), dtype), 3, 1)
    with traced() as runs:
        getattr(fastpool, name)(x, kernel_size=(2, 2), **options)
    assert [(run.expects_copies, run.copied > x.nbytes / 2) for run in runs] == [(copies, copies)]


if __name__ == "__main__":
    renewed = {}
    for size, name in {size: name for name, size in VECTOR_BYTES.items()}.items():
        with use_isa(name):
            renewed[str(size)] = [f"{size} {line}" for line in report()]
    if 64 in VECTOR_BYTES.values():
        renewed["widest:"] = [vector_choices()]
    kept = [line for line in RECORD.read_text().splitlines() if line.split()[0] not in renewed]  # for other CPUs
    RECORD.write_text("".join(f"{line}\n" for lines in (*renewed.values(), kept) for line in lines))
