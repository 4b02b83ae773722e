"""Ids with very many groups, whose rows are dealt to portions of the groups before those are reduced."""

import threading
from contextlib import nullcontext

import numpy as np
import pytest

import fastpool
from fastpool._inspect import forbidding, forcing, small_tiles, traced
from tests.arrays import DTYPES, INTEGERS, choose, extreme_array, random_array
from tests.cases import flip, log_uniform, repeats
from tests.checks import assert_same_bits, check
from tests.reference.statistics import STATISTICS
from tests.region_cases import laid_out
from tests.series_cases import with_listed_ids, with_values

pytestmark = pytest.mark.kernels

ROWS, GROUPS = 600_000, 500_000  # enough for a deviation to be dealt


def dealt_call(rng, dtype=None, method=None, weighted=False, make=random_array):
    """Some portions have no row, some have nearly all, and some rows have no group."""
    rows, count, id_type = 2 + log_uniform(rng, 2500), 2 + log_uniform(rng, 100), choose(rng, INTEGERS)
    lowest = -2 if id_type.kind == "i" and flip(rng) else 0
    ids = rng.integers(lowest, choose(rng, [count, count, count // 2]), rows)
    ids[rng.random(rows) < choose(rng, [0, 0, 0.9])] = rng.integers(count)
    shape, axis = choose(rng, [((rows,), 0), ((rows,), 0), ((1, rows, 1), 1)])
    options = {"axis": axis, "ids": laid_out(rng, ids.astype(id_type)), "num_segments": count}
    if flip(rng, 0.2):
        options = with_listed_ids(rng, options)
    return with_values(rng, shape, options, dtype, method, weighted, make)


def check_dealt(calls):
    with forcing("deal"), traced() as runs:
        for args, options in calls:
            check("segment_pool", *args, **options)
    assert any("deal" in run.methods for run in runs)


@pytest.mark.parametrize("method", STATISTICS)
def test_each_statistic(rng, method):
    check_dealt(dealt_call(rng, method=method) for _ in range(3 + len(repeats(5))))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_dtype(rng, dtype):
    check_dealt(dealt_call(rng, dtype, weighted=flip(rng)) for _ in range(3 + len(repeats(3))))


@pytest.mark.parametrize("method", ["sum", "mean", "std"])
@pytest.mark.parametrize("weighted", [False, True])
def test_values_that_take_a_second_walk(rng, method, weighted):
    dtypes = map(np.dtype, ["f4", "f8", "i8"] * len(repeats(3)))
    check_dealt(dealt_call(rng, dtype, method, weighted, extreme_array) for dtype in dtypes)


@pytest.mark.parametrize("tiled", [False, True])
def test_positions_are_those_in_the_whole_image(rng, tiled):
    x, ids = rng.permutation(6000).reshape(60, 100), rng.integers(-1, 50, (60, 100))
    with forcing("deal"), small_tiles() if tiled else nullcontext(), traced() as runs:
        found = fastpool.segment_pool(x, ["argmax", "max"], ids=ids, num_segments=51, fill_value=7)
    assert "deal" in runs[0].methods
    assert found["argmax"].tolist() == [*(np.where(ids == group, x, -1).argmax() for group in range(50)), -1]


def test_many_groups_have_the_same_bits_at_any_thread_count(rng):
    x, ids = rng.normal(1e6, 1, ROWS), rng.integers(GROUPS, size=ROWS)
    names = ["count", "sum", "std", "first", "argmin", "median"]
    with traced() as runs:
        results = [fastpool.segment_pool(x, names, ids=ids, num_segments=GROUPS, threads=n) for n in (1, 2, 5)]
    assert all("deal" in run.methods for run in runs)
    for other in results[1:]:
        assert_same_bits(other, results[0])

    counts = np.bincount(ids, minlength=GROUPS)
    np.testing.assert_array_equal(results[0]["count"], counts)
    np.testing.assert_allclose(results[0]["sum"], np.bincount(ids, x, GROUPS), rtol=1e-13)
    with forbidding("deal"):
        undealt = fastpool.segment_pool(x, names, ids=ids, num_segments=GROUPS)
    for name in "std", "first", "argmin", "median":
        np.testing.assert_allclose(results[0][name], undealt[name], rtol=2e-12 * (name == "std"))


def test_a_portion_may_have_65536_groups(rng):
    count = 20_000_000
    ids = rng.choice(count, 20_000, replace=False)
    x = rng.integers(1, 256, len(ids), np.uint8)
    with forcing("deal"):
        maxima = fastpool.segment_pool(x, "max", ids=ids, num_segments=count, fill_value=0)
    assert np.count_nonzero(maxima) == len(ids)
    np.testing.assert_array_equal(maxima[ids], x)


@pytest.mark.parametrize("order", ["shuffled", "swapped", "listed", "sorted", "in turn", "skewed", "few", "skipped"])
def test_only_scattered_ids_are_dealt(rng, order):
    ids = rng.integers(GROUPS, size=ROWS)
    options = {
        "shuffled": {"ids": ids},
        "swapped": {"ids": ids.astype(">i4")},
        "listed": {"ids": -ids, "groups": -np.arange(GROUPS), "num_segments": None},
        "sorted": {"ids": np.sort(ids)},
        "in turn": {"ids": np.arange(ROWS) % GROUPS},
        "skewed": {"ids": np.where(ids % 2, ids, 12)},
        "few": {"ids": ids // 5000 * 5000},
        "skipped": {"ids": np.where(ids % 2, ids, -1)},
    }
    with traced() as runs:
        fastpool.segment_pool(np.ones(ROWS), "std", **{"num_segments": GROUPS} | options[order])
    assert ("deal" in runs[0].methods) == (order in ("shuffled", "swapped", "listed"))


def test_large_groups_are_not_copied(rng):
    ids = rng.integers(100_000, size=3_400_000, dtype=np.int32)
    for rows, is_dealt in (3_000_000, True), (3_400_000, False):
        with traced() as runs:
            fastpool.segment_pool(np.ones(rows), "median", ids=ids[:rows], num_segments=100_000)
        assert ("deal" in runs[0].methods) == is_dealt


@pytest.mark.parametrize("count", [30_000, 300_000])
def test_two_tiles_share_groups_that_are_too_many_for_parts(rng, count):
    x = rng.normal(5, 1, (count, 2 if count < 100_000 else 7))
    numbers = rng.permutation(x.size)
    with traced() as runs:
        deviations = fastpool.segment_pool(x.ravel()[numbers], "std", ids=numbers // x.shape[1])
    assert runs[0].tiles == 2
    np.testing.assert_allclose(deviations, x.astype(np.longdouble).std(1), rtol=1e-11)


def test_the_first_bad_id_is_named(rng):
    ids = rng.integers(GROUPS, size=ROWS)
    ids[[1234, ROWS - 1]] = 2**32 + 5, GROUPS
    with pytest.raises(IndexError, match=f"holds {2**32 + 5},"), traced() as runs:
        fastpool.segment_pool(np.ones(ROWS), "std", ids=ids, num_segments=GROUPS)
    assert "deal" in runs[0].methods


def test_a_bad_weight_is_refused_only_where_a_group_holds_it():
    ids, weights = np.arange(-1, 99) % 100 - 1, np.ones(100)
    weights[ids == -1] = np.nan
    with forcing("deal"):
        assert fastpool.segment_pool(np.ones(100), "mean", ids=ids, weights=weights).tolist() == [1] * 99
        with pytest.raises(ValueError, match="weights"):
            fastpool.segment_pool(np.ones(100), "mean", ids=abs(ids), weights=weights)


def test_ids_may_change_while_they_are_dealt(rng):
    x, ids = np.ones(20_000, np.float32), rng.integers(5000, size=20_000)
    stop, seen = threading.Event(), set()

    def meddle():
        while not stop.is_set():
            for value in 2**40, 1, -(2**62), 4999:
                ids[::3] = value

    thread = threading.Thread(target=meddle)
    thread.start()
    try:
        with forcing("deal"):
            for _ in repeats(60):
                try:
                    seen |= {*fastpool.segment_pool(x, "max", ids=ids, num_segments=5000, fill_value=1).tolist()}
                except IndexError as error:
                    assert "ids holds" in str(error)
    finally:
        stop.set()
        thread.join()
    assert seen <= {1}
