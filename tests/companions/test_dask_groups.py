"""`segment_pool` of Dask arrays keeps the bounds of the one in memory for any chunks, and holds few of them."""

import os
import subprocess
import sys
import tracemalloc
from fractions import Fraction

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
from dask.callbacks import Callback

import fastpool
from fastpool._inspect import forcing, traced
from tests.arrays import DTYPES, choose, extreme_array
from tests.cases import flip, random_methods, repeats
from tests.checks import check_otherwise
from tests.companions.test_dask import assert_computes, assert_same, random_chunks, recorded
from tests.reference.statistics import RANKS, STATISTICS
from tests.safety.child import ROOT
from tests.series_cases import grouping_call
from tests.weight_cases import WEIGHABLE, WEIGHTED

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:fastpool")


def in_few_chunks(rng, x):
    """Cut anywhere, along up to two axes. Dask can't slice a masked array of bfloat16, so its parts are joined."""
    cut = rng.permutation(x.ndim)[:2]
    chunks = tuple(random_chunks(rng, length) if axis in cut else (length,) for axis, length in enumerate(x.shape))
    if not np.ma.isMaskedArray(x):
        return da.from_array(x, chunks, name=False)
    parts = (da.from_array(part, chunks, name=False) for part in (x.data, np.ma.getmaskarray(x)))
    return da.map_blocks(np.ma.MaskedArray, *parts, meta=np.ma.MaskedArray(np.empty((0,) * x.ndim, x.dtype)))


def computed(lazy):
    """Each chunk must be what the array says of it. Dask's own joining of masked chunks needs their fill values."""
    if isinstance(lazy, dict):
        return {method: computed(part) for method, part in lazy.items()}
    if isinstance(lazy, tuple):
        return tuple(map(computed, lazy))
    data, mask = np.empty(lazy.shape, lazy.dtype), np.empty(lazy.shape, bool)
    blocks = dask.get(dict(lazy.dask), [(lazy.name, *index) for index in np.ndindex(lazy.numblocks)])
    for block, region in zip(blocks, da.core.slices_from_chunks(lazy.chunks), strict=True):
        assert (type(block), block.dtype, block.shape) == (type(lazy._meta), lazy.dtype, data[region].shape)
        data[region], mask[region] = np.asarray(block), np.ma.getmaskarray(block)
    return np.ma.MaskedArray(data, mask) if np.ma.isMaskedArray(lazy._meta) else data


def check_lazily(rng, name, args, options):
    """The input is lazy, and any of the arrays beside it that may be."""
    lazy = dict(options)
    names_groups = name == "segment_pool" and ("num_segments" in options or "groups" in options)
    for key in "where", "weights", *["ids"] * names_groups:
        if np.ndim(options.get(key)) and flip(rng):
            lazy[key] = in_few_chunks(rng, options[key])
    result = getattr(fastpool, name)(in_few_chunks(rng, args[0]), args[1], **lazy)
    check_otherwise(lambda: computed(result), name, *args, **options)


@pytest.mark.parametrize("method", STATISTICS)
def test_each_statistic(rng, method):
    for _ in repeats(25):
        check_lazily(rng, *grouping_call(rng, method=method))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_lists(rng, dtype):
    for _ in repeats(5):
        check_lazily(rng, *grouping_call(rng, dtype, random_methods(rng, choose(rng, [WEIGHABLE, list(STATISTICS)]))))


@pytest.mark.parametrize("method", WEIGHABLE)
def test_weights(rng, method):
    for _ in repeats(30 if method in WEIGHTED else 5):
        check_lazily(rng, *grouping_call(rng, method=method, weighted=True))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u8"])
@pytest.mark.parametrize("method", ["sum", "mean", "std"])
def test_extreme_values(rng, method, dtype, weighted):
    for _ in repeats(12):
        check_lazily(rng, *grouping_call(rng, np.dtype(dtype), method, weighted, extreme_array))


def of_one_group(x, method, chunks=1, **options):
    x = da.from_array(np.asarray(x), chunks)
    return fastpool.segment_pool(x, method, offsets=[0, len(x)], **options).compute(scheduler="sync").item()


@pytest.mark.parametrize("chunks", [1, 2, 3])
def test_sums_pass_the_limits_of_their_type_on_the_way(chunks):
    top = np.finfo(float).max
    assert of_one_group([top, top, -top, -top, top / 2], "sum", chunks) == top / 2
    assert of_one_group([top] * 5, "mean", chunks) == pytest.approx(top, rel=1e-15)
    assert of_one_group([top, top, -top, -top], "std", chunks) == pytest.approx(top, rel=1e-15)
    assert of_one_group([top, top, -top], "sum", chunks, weights=[1e300, 1e300, 3e300]) == -np.inf
    assert of_one_group([top, top, -np.inf], "sum", chunks, weights=[1, 1, 1e-300]) == -np.inf
    integers = [2**63 - 1, 2**63 - 1, -(2**63), -(2**63), 2**62 + 3]
    assert of_one_group(integers, "sum", chunks) == 2**62 + 1
    assert of_one_group(np.uint64([2**64 - 1] * 3 + [2**64 - 3]), "mean", chunks, dtype=np.uint64) == 2**64 - 2
    with pytest.raises(OverflowError, match="int64"):
        of_one_group(integers[:2], "sum", chunks)


def test_a_sum_of_integers_is_rounded_once():
    assert of_one_group([2**60, 2**36, 1], "sum", dtype=np.float32) == 2**60 + 2**37
    assert of_one_group([2**60, 2**36, 0], "sum", dtype=np.float32) == 2**60


@pytest.mark.parametrize("offset", [1e9, 1e15, 2**62], ids=str)
def test_deviations_keep_their_digits_under_an_offset(rng, offset):
    x = offset + np.sort(rng.integers(5, size=300))
    exact = [Fraction(value) for value in x.tolist()]
    variance = sum((value - sum(exact) / 300) ** 2 for value in exact) / 300
    assert of_one_group(x, "var", 7) == pytest.approx(float(variance), rel=1e-13)
    assert of_one_group(np.full(300, offset + 0.1), "std", 7, weights=rng.random(300)) == 0


@pytest.mark.parametrize("unit", [1e-300, 1e307])
def test_the_unit_of_weights_does_not_matter(rng, unit):
    x, weights = rng.normal(size=40), rng.uniform(1, 9, 40)
    assert of_one_group(x, "mean", 7, weights=weights * unit) == pytest.approx(np.average(x, weights=weights))
    assert of_one_group(x, "var", 7, weights=weights * unit, ddof=1) == pytest.approx(np.cov(x, aweights=weights))


@pytest.mark.parametrize("chunks", [1, 2, 3])
@pytest.mark.parametrize(("heavy", "light"), [(1, 1e-20), (1e300, 1e-300)])
def test_a_weight_that_dominates_cancels_none(chunks, heavy, light):
    variance = of_one_group([1.0, 3, 5], "var", chunks, weights=[heavy, light, 3 * light], ddof=1)
    assert variance == pytest.approx((4 + 3 * 16) / 8, rel=1e-12)


@pytest.mark.parametrize("ranks", [[], ["median"]], ids=["merged", "gathered"])
@pytest.mark.parametrize("nan", [0, 0.1])
def test_ties_and_nan_follow_the_row_major_order_of_the_whole_array(rng, ranks, nan):
    x, ids = (
        np.where(rng.random((12, 15)) < nan, np.nan, rng.integers(2, size=(12, 15))),
        rng.integers(5, size=(12, 15)),
    )
    methods = ["argmin", "argmax", "first", "last", *ranks]
    lazy = fastpool.segment_pool(da.from_array(x, (5, 2)), methods, ids=ids)
    for method, expected in fastpool.segment_pool(x, methods, ids=ids).items():
        assert_computes(lazy[method], expected)
    pair = fastpool.segment_pool(da.from_array(x, (5, 2)), "max", ids=ids, return_indices=True)
    for part, expected in zip(pair, fastpool.segment_pool(x, "max", ids=ids, return_indices=True), strict=True):
        assert_computes(part, expected)


def test_chunks_whose_rows_are_dealt_agree_on_positions(rng):
    x, ids = rng.integers(3, size=(12, 15)), rng.integers(5, size=(12, 15))
    methods = ["argmin", "argmax", "first", "last"]
    with forcing("deal"), traced() as runs:
        (lazy,) = dask.compute(fastpool.segment_pool(da.from_array(x, (1, 5)), methods, ids=ids), scheduler="sync")
    assert any("deal" in run.methods for run in runs)
    for method, expected in fastpool.segment_pool(x, methods, ids=ids).items():
        np.testing.assert_array_equal(lazy[method], expected)


@pytest.mark.parametrize("method", ["mean", "median"])
def test_lazy_ids_alone_make_the_result_lazy(rng, method):
    x, ids = rng.random((30, 4)), rng.integers(-1, 6, 30)
    lazy = fastpool.segment_pool(x, method, ids=da.from_array(ids, 7), num_segments=6)
    assert_computes(lazy, fastpool.segment_pool(x, method, ids=ids, num_segments=6))


@pytest.mark.parametrize("method", ["max", "mode"])
def test_masks_of_only_some_chunks_are_kept(method):
    chunks = {("x", 0): np.array([1, 2]), ("x", 1): np.ma.array([9, 9, 3], mask=[1, 1, 0], fill_value=-5)}
    x = da.Array(chunks, "x", ((2, 3),), meta=np.empty(0, int))
    result = fastpool.segment_pool(x, method, ids=[0, 1, 0, 2, 1], groups=[0, 2]).compute()
    assert (result.tolist(), result.fill_value) == ([1, None], -5)


@pytest.mark.parametrize("methods", [["count", "mean", "std", "argmax"], ["mean", "median"]], ids="+".join)
@pytest.mark.parametrize("by", ["offsets", "ids", "lazy ids"])
def test_each_chunk_is_read_once_and_only_when_computed(rng, methods, by):
    x, ids = rng.random((60, 8)), rng.integers(9, size=60)
    (source, input), (id_source, lazy_ids) = recorded(x, (7, 4)), recorded(ids, 11)
    groups = {"offsets": [0, 3, 3, 40, 60]} if by == "offsets" else {"ids": ids, "num_segments": 9}
    lazy = fastpool.segment_pool(input, methods, **groups | ({"ids": lazy_ids} if by == "lazy ids" else {}))
    assert not source.reads.any() and not id_source.reads.any()
    (results,) = dask.compute(lazy, scheduler="threads")
    assert (source.reads == 1).all() and (id_source.reads == (by == "lazy ids")).all()
    for method, expected in fastpool.segment_pool(x, methods, **groups).items():
        assert_same(results[method], expected)


@pytest.mark.parametrize("method", ["sum", "median"])
def test_chunks_without_a_wanted_element_are_not_read(method):
    for groups in {"offsets": [22, 28]}, {"ids": np.arange(60) // 5, "groups": [5]}:
        source, input = recorded(np.ones(60), 10)
        fastpool.segment_pool(input, method, **groups).compute()
        assert np.flatnonzero(source.reads).tolist() == list(range(20, 30))


def most_bytes_held(lazy):
    tracemalloc.start()
    try:
        dask.compute(lazy, scheduler="sync")
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("id_chunks", [256, 384])
def test_a_tree_of_states_holds_a_few_chunks(id_chunks):
    rng = da.random.default_rng(0)
    x, zones = rng.random((4096, 4096), chunks=256), rng.integers(500, size=(4096, 4096), chunks=id_chunks, dtype="i2")
    lazy = fastpool.segment_pool(x, ["mean", "std"], ids=zones, num_segments=500)
    assert most_bytes_held(lazy) < x.nbytes / 10


def test_states_of_many_maps_are_no_larger_than_a_chunk():
    days = np.arange(200) % 100
    lazy = fastpool.segment_pool(da.ones((200, 100, 200), chunks=(10, 100, 200)), "mean", ids=days)
    assert lazy.chunks[0] == (10,) * 10
    assert (lazy.compute() == 1).all()


@pytest.mark.parametrize("method", RANKS)
@pytest.mark.parametrize("lazy_ids", [False, True])
def test_no_task_of_ranks_gathers_the_whole_array(rng, method, lazy_ids):
    x, ids, gathered = rng.integers(9, size=(80, 80)), rng.integers(50, size=(80, 80)), []
    own = {"num_segments": 50} | ({"q": [0.2, 0.7]} if method == "quantile" else {})
    lazy = fastpool.segment_pool(da.from_array(x, 20), method, ids=da.from_array(ids, 20) if lazy_ids else ids, **own)

    def note(key, graph, state):
        inputs = [state["cache"][name] for name in state["dependencies"][key]]
        gathered.append(sum(piece["input"].size for piece in inputs if isinstance(piece, dict)))

    with Callback(pretask=note):
        (result,) = dask.compute(lazy, scheduler="sync", optimize_graph=False)
    assert_same(result, fastpool.segment_pool(x, method, ids=ids, **own))
    assert 0 < max(gathered) < x.size / 8


def test_calls_that_differ_share_no_task(rng):
    x, ids = rng.random(12), rng.integers(3, size=12)
    calls = [{"ids": ids}, {"ids": ids[::-1]}, {"ids": ids, "groups": [2, 1, 0]}, {"ids": ids, "groups": [1, 2, 0]}]
    calls += [{"offsets": [0, 4, 12]}, {"offsets": [0, 5, 12]}, {"ids": ids, "where": x > 0.2}, {"ids": ids, "ddof": 1}]
    input = da.from_array(x, 5)
    results = dask.compute(*(fastpool.segment_pool(input, "std", **options) for options in calls))
    for result, options in zip(results, calls, strict=True):
        assert_same(result, fastpool.segment_pool(x, "std", **options))


def test_later_changes_to_the_groups_have_no_effect():
    ids, wanted, offsets = np.array([4, 4, 7]), np.array([7, 4]), np.array([0, 1, 3])
    x = da.from_array(np.array([1, 2, 4]), 2)
    lazy = [
        fastpool.segment_pool(x, "sum", **groups) for groups in ({"ids": ids, "groups": wanted}, {"offsets": offsets})
    ]
    ids[:], wanted[:], offsets[:] = 0, 0, 0
    assert [part.compute().tolist() for part in lazy] == [[4, 3], [1, 6]]


def test_errors():
    x, ids = da.from_array(np.array([1, -1, 5]), 2), da.from_array(np.array([0, 0, 3]), 2)
    for error, message, options in [
        (ValueError, "num_segments or groups", {"ids": ids}),
        (TypeError, "ids must hold integers", {"ids": ids / 2, "num_segments": 4}),
        (TypeError, "ids is masked", {"ids": da.ma.masked_equal(ids, 3), "num_segments": 4}),
        (ValueError, "ids must have known chunk sizes", {"ids": ids[ids >= 0], "num_segments": 4}),
        (ValueError, "ids must have the lengths", {"ids": ids[1:], "num_segments": 4}),
        (TypeError, "offsets is backed by Dask", {"offsets": ids}),
        (TypeError, "out= can't be lazy", {"offsets": [0, 3], "out": np.zeros(1, int)}),
        (IndexError, "ids holds 3", {"ids": [0, 0, 3], "num_segments": 2}),
    ]:
        with pytest.raises(error, match=message):
            fastpool.segment_pool(x, "sum", **options)
    for error, message, method, options in [
        (IndexError, "ids holds 3", "sum", {"num_segments": 3}),
        (IndexError, "ids holds 3", "median", {"num_segments": 3}),
        (ValueError, "a group is empty.*fill_value", "max", {"num_segments": 4}),
        (ValueError, "a valid sum equals nodata", "sum", {"groups": [0], "nodata": 0}),
        (ValueError, "weights must be finite", "mean", {"groups": [0], "weights": [1, -1, 1]}),
    ]:
        lazy = fastpool.segment_pool(x, method, ids=ids, **options)
        with pytest.raises(error, match=message):
            lazy.compute()
    with pytest.raises(TypeError, match="ids must not be a Dask array"):
        fastpool.segment_pool_backward(np.ones(4), (3,), "sum", ids=ids)


def sample_calls():
    """Return an array, and functions of it or of a lazy one that take each kind of graph."""
    rng = np.random.default_rng(0)
    x, times, ids = rng.integers(9, size=(40, 6)), np.sort(rng.integers(90, size=40)), rng.integers(3, size=40)
    return x, [
        lambda x: fastpool.segment_pool(x, ["mean", "std", "argmin", "last"], ids=x % 4, num_segments=4),
        lambda x: fastpool.segment_pool(x, ["sum", "var"], ids=ids, weights=x + 1, ddof=1),
        lambda x: fastpool.segment_pool(x, ["quantile", "first"], ids=x[:, 0], groups=[8, 1], q=[0.1, 0.5]),
        lambda x: fastpool.segment_pool(x, ["mode"], offsets=[0, 9, 33]),
        lambda x: fastpool.rolling_pool(x, ["mean", "argmax"], 20, by=times, where=x > 1),
        lambda x: fastpool.rolling_pool(x, ["median"], 20, by=times, ids=ids),
    ]


def run_sample_calls(compute):
    x, calls = sample_calls()
    for call in calls:
        for result, expected in zip(
            compute(list(call(da.from_array(x, (7, 4))).values())), call(x).values(), strict=True
        ):
            assert_same(result, expected)


def test_cluster_of_processes():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**options, processes=True, scheduler_kwargs=scheduler) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        run_sample_calls(lambda arrays: client.compute(arrays, sync=True))
        masked = np.ma.masked_less(np.arange(9), 3)
        lazy = fastpool.segment_pool(da.from_array(masked, 2), "max", ids=np.arange(9) // 3)
        assert client.compute(lazy, sync=True).tolist() == [None, 5, 8]


def test_query_planning():
    """Dask reads the setting once, when it is imported."""
    program = f"from {__name__} import *\nassert da.array_expr_enabled()\nrun_sample_calls(lambda a: dask.compute(*a))"
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    run = subprocess.run([sys.executable, "-c", program], env=environment, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
