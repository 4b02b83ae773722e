"""`rolling_pool` of Dask arrays gives what it gives in memory for any chunks, from little more than each chunk."""

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback

import fastpool
from tests.arrays import DTYPES
from tests.cases import random_methods, repeats
from tests.companions.test_dask import assert_computes, assert_same, recorded
from tests.companions.test_dask_groups import check_lazily
from tests.reference.statistics import STATISTICS
from tests.series_cases import rolling_call


@pytest.mark.parametrize("method", ["sum", "count", "last", "argmax", "quantile"])
def test_any_windows_and_chunks(rng, method):
    for _ in repeats(50):
        check_lazily(rng, *rolling_call(rng, method=method))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_lists_and_weights(rng, dtype):
    for _ in repeats(3):
        check_lazily(rng, *rolling_call(rng, dtype, random_methods(rng, list(STATISTICS))))
        check_lazily(rng, *rolling_call(rng, dtype, weighted=True))


@pytest.mark.parametrize("kind", ["sorted", "shuffled", "ids", "at"])
def test_each_chunk_is_read_once_and_only_when_computed(rng, kind):
    x, times = rng.random((60, 4)), np.cumsum(rng.integers(3, size=60))
    options = {"by": rng.permutation(times) if kind == "shuffled" else times}
    options |= {"ids": rng.integers(3, size=60)} if kind == "ids" else {"at": times[::-2]} if kind == "at" else {}
    source, input = recorded(x, (7, 2))
    lazy = fastpool.rolling_pool(input, ["mean", "argmin"], 12, **options)
    assert not source.reads.any()
    assert kind == "at" or lazy["mean"].chunks == input.chunks
    (results,) = dask.compute(lazy, scheduler="threads")
    assert (source.reads == 1).all()
    for method, expected in fastpool.rolling_pool(x, ["mean", "argmin"], 12, **options).items():
        assert_same(results[method], expected)


def test_only_the_chunks_that_windows_reach_are_read():
    source, input = recorded(np.ones(100), 10)
    assert fastpool.rolling_pool(input, "sum", 4, by=np.arange(100), at=[21, 77]).compute().tolist() == [4, 4]
    assert np.flatnonzero(source.reads[::10]).tolist() == [1, 2, 7]


def test_the_windows_of_a_halo_raise_no_error():
    """They lack the samples before them, so they would fall short or overflow."""
    x = np.int8([0, -100, 100, 100, -100, 0, 0, 0])
    lazy = fastpool.rolling_pool(da.from_array(x, 4), "sum", 9, by=np.arange(8), at=[4, 7], dtype=np.int8, min_count=5)
    assert lazy.compute().tolist() == [0, 0]
    lazy = fastpool.rolling_pool(da.from_array(x, 4), "sum", 3, by=np.arange(8), dtype=np.int8)
    assert lazy.compute().tolist() == [0, -100, 0, 100, 100, 0, -100, 0]


@pytest.mark.parametrize("options", [{}, {"center": True}, {"ties": "ordered"}, {"closed": "left"}], ids=str)
def test_ids_that_interleave_in_rising_times_need_no_shuffle(rng, options):
    x = np.ma.masked_less(rng.random((2, 300)), 0.1)
    options = options | {"by": np.cumsum(rng.integers(3, size=300)), "ids": rng.integers(-2, 3, 300), "axis": 1}
    arguments = ["sum", "quantile", "argmax", "last"], 8
    expected = fastpool.rolling_pool(x, *arguments, q=[0.2, 0.5], **options)
    lazy = fastpool.rolling_pool(da.from_array(x, (1, 10)), *arguments, q=[0.2, 0.5], **options)
    options["ids"][:] = options["by"][:] = 0
    assert len(lazy["sum"].dask) < 8 * lazy["sum"].npartitions
    for method, result in dask.compute(lazy)[0].items():
        assert_same(result, expected[method])


def test_the_halo_of_interleaved_ids_raises_no_error():
    x, options = np.repeat(np.int8([0, -100, 100, 100, -100, 0, 0, 0]), 2), {"ids": np.arange(16) % 2}
    lazy = fastpool.rolling_pool(da.from_array(x, 8), "sum", 3, by=np.arange(16) // 2, dtype=np.int8, **options)
    assert lazy.compute()[::2].tolist() == [0, -100, 0, 100, 100, 0, -100, 0]
    valid = np.arange(16) // 2 % 3 == 0
    lazy = fastpool.rolling_pool(da.from_array(x, 8), "max", 3, by=np.arange(16) // 2, where=valid, **options)
    assert lazy.compute()[::2].tolist() == [0, 0, 0, 100, 100, 100, 0, 0]


def test_storing_holds_few_chunks():
    x, held = da.ones((120, 120), chunks=10), []

    def note(key, result, graph, state, worker):
        held.append(sum(np.size(value) == 100 for value in state["cache"].values()))

    with Callback(posttask=note):
        da.store(fastpool.rolling_pool(x, "std", 3, by=np.arange(120)), np.empty(x.shape), lock=False, scheduler="sync")
    assert 1 <= max(held) <= 6


def test_lazy_weights_alone_make_the_result_lazy(rng):
    x, weights, times = rng.random((3, 30)), rng.random(30), rng.integers(50, size=30)
    lazy = fastpool.rolling_pool(x, "mean", 9, by=times, axis=1, weights=da.from_array(weights, 7))
    assert_computes(lazy, fastpool.rolling_pool(x, "mean", 9, by=times, axis=1, weights=weights))


@pytest.mark.parametrize("by", [[0, 1, 2, 3], [3, 2, 1, 0]])
def test_masks_of_only_some_chunks_are_kept(by):
    chunks = {("x", 0): np.array([1, 2]), ("x", 1): np.ma.array([9, 3], mask=[1, 0])}
    x = da.Array(chunks, "x", ((2, 2),), meta=np.empty(0, int))
    assert fastpool.rolling_pool(x, "max", 1, by=by).compute().tolist() == [1, 2, None, 3]


def test_calls_that_differ_share_no_task_and_keep_their_times(rng):
    x, times = rng.random(12), np.arange(12)
    calls = [{"by": times}, {"by": times * 2}, {"by": times[::-1]}, {"by": times, "closed": "both"}]
    calls += [{"by": times, "at": at} for at in (times + 1, times[::-1] + 1)] + [{"ids": times // n} for n in (3, 4)]
    expected = [fastpool.rolling_pool(x, "sum", 3, **options) for options in calls]
    lazy = [fastpool.rolling_pool(da.from_array(x, 5), "sum", 3, **options) for options in calls]
    times[:] = 0
    for result, own in zip(dask.compute(*lazy), expected, strict=True):
        assert_same(result, own)


@pytest.mark.parametrize("name", ["by", "at", "ids", "out"])
def test_what_cannot_be_lazy_is_refused(name):
    value = np.zeros(4) if name == "out" else da.arange(4)
    with pytest.raises(TypeError, match=f"{name}.*Dask"):
        fastpool.rolling_pool(da.ones(4), "sum", 2, **{name: value})
