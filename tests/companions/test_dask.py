"""Lazy results equal in-memory ones for any chunks, and cost no more input or threads than they need."""

import os
import subprocess
import sys

import dask
import dask.array as da
import distributed
import ml_dtypes
import numpy as np
import pytest
from dask.callbacks import Callback
from numpy.testing import assert_allclose, assert_array_equal

import fastpool
from fastpool._run import blocks as blocks_module

MODES = [None, "constant", "edge", "reflect", "symmetric", "wrap"]


class Recording:
    """An array that notes which of its elements are read, and how often."""

    def __init__(self, data):
        self.data, self.reads = data, np.zeros(data.shape, int)
        self.shape, self.dtype, self.ndim = data.shape, data.dtype, data.ndim

    def __getitem__(self, region):
        self.reads[region] += 1
        return self.data[region]


def recorded(data, chunks):
    source = Recording(data)
    return source, da.from_array(source, chunks, name=False, meta=data)


def random_chunks(rng, length):
    """Cut an axis anywhere, so that some chunks are tiny and some empty."""
    cuts = np.sort(rng.integers(0, length + 1, rng.integers(0, 7)))
    return tuple(np.diff([0, *cuts, length]).tolist())


def chunked(rng, x):
    return da.from_array(x, tuple(random_chunks(rng, length) for length in x.shape))


def random_case(rng, rank, modes=None):
    """Draw a shape, with one more axis than is pooled, and windows that fit it. Borders may be wider than the axis."""
    while True:
        longest = 4 if modes and rng.random() < 0.3 else 30 // rank
        shape = tuple(rng.integers(1, [4] + [longest] * rank, endpoint=True).tolist())
        kernel, stride, dilation = (tuple(rng.integers(1, top, rank).tolist()) for top in (6, 6, 4))
        pairs = tuple(map(tuple, rng.integers(0, 20 if modes and rng.integers(2) else 4, (rank, 2)).tolist()))
        geometry = {"kernel_size": kernel, "stride": stride, "dilation": dilation, "ceil_mode": bool(rng.integers(2))}
        geometry["padding"] = [0, "same", "same_lower", "causal", pairs, pairs, pairs][rng.integers(7)]
        if modes:
            geometry["padding_mode"] = [modes[i] for i in rng.integers(len(modes), size=rank)]
        try:
            fastpool.output_shape(shape, **geometry)
        except ValueError:
            continue
        return shape, geometry


def assert_same(result, expected):
    assert (type(result), result.shape, result.dtype) == (type(expected), expected.shape, expected.dtype)
    if np.ma.isMaskedArray(expected):
        assert_array_equal(np.ma.getmaskarray(result), np.ma.getmaskarray(expected))
        result, expected = result.filled(0), expected.filled(0)
    if expected.dtype == np.float64:
        assert_allclose(result, expected, 1e-11, 1e-13)
    else:
        assert_array_equal(result, expected)


def assert_computes(lazy, expected):
    assert isinstance(lazy, da.Array)
    assert (type(lazy._meta), lazy.shape, lazy.dtype) == (type(expected), expected.shape, expected.dtype)
    blocks = dask.get(dict(lazy.dask), [(lazy.name, *index) for index in np.ndindex(lazy.numblocks)])
    for block, region in zip(blocks, da.core.slices_from_chunks(lazy.chunks), strict=True):
        assert_same(block, expected[region])


def check(pool, x, chunks, *args, **kwargs):
    assert_computes(pool(da.from_array(x, chunks), *args, **kwargs), pool(x, *args, **kwargs))


@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("max_pool", np.int8, {}),
        ("min_pool", np.float64, {"nan_policy": "omit"}),
        ("mean_pool", np.float64, {}),
        ("mean_pool", np.uint16, {"dtype": np.uint16, "rounding": "floor", "nodata": 0, "min_count": 2}),
        ("sum_pool", np.uint8, {}),
        ("median_pool", np.int32, {}),
        ("quantile_pool", np.float64, {"q": 0.3}),
        ("mode_pool", np.uint32, {}),
        ("std_pool", np.float64, {"ddof": 1}),
        ("max_pool{}d", np.float32, {}),
        ("avg_pool{}d", np.float64, {}),
        ("avg_pool{}d", np.int16, {"count_include_pad": False}),
        ("avg_pool{}d", np.float64, {"divisor_override": 3}),
        ("lp_pool{}d", np.float64, {"norm_type": 3}),
    ],
)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_any_windows_and_chunks(rank, name, dtype, options):
    rng = np.random.default_rng([rank, *name.encode(), len(options)])
    for _ in range({1: 25, 2: 8, 3: 3}[rank]):
        shape, geometry = random_case(rng, rank)
        x = rng.integers(0, 9, shape).astype(dtype)
        if x.dtype.kind == "f":
            x[rng.random(shape) < 0.03] = np.nan
        chunks = tuple(random_chunks(rng, length) for length in shape)
        check(getattr(fastpool, name.format(rank)), x, chunks, **geometry, **options)


@pytest.mark.parametrize("mode", MODES[1:])
def test_any_borders_and_chunks(mode):
    """Each element is one digit of the sum, which thus counts how often it is read."""
    rng = np.random.default_rng(MODES.index(mode))
    for _ in range(150):
        shape, geometry = random_case(rng, 1, [mode])
        x = 4 ** np.arange(shape[1])
        border = {"padding_value": -1} if mode == "constant" else {}
        check(fastpool.sum_pool, x, (random_chunks(rng, x.size),), **geometry, **border)


@pytest.mark.parametrize("name", ["max", "min", "sum", "mean", "var", "std", "median", "mode"])
@pytest.mark.parametrize("rank", [1, 2])
def test_any_masks_borders_and_chunks(rank, name):
    rng, pool = np.random.default_rng([rank, *name.encode()]), getattr(fastpool, f"{name}_pool")
    for _ in range({1: 24, 2: 8}[rank]):
        shape, options = random_case(rng, rank, MODES)
        options |= {"min_count": rng.integers(1, 4), "padding_value": rng.integers(9), "fill_value": 99}
        if "constant" not in options["padding_mode"]:
            del options["padding_value"]
        options |= [{}, {"nodata": 3}, {"nan_policy": "omit"}][rng.integers(3)]
        x = rng.integers(0, 9, shape).astype(rng.choice(["u1", "f8"]))
        if x.dtype.kind == "f":
            x[rng.random(shape) < 0.03] = np.nan
        if rng.integers(2):
            x = np.ma.MaskedArray(x, rng.random(shape) < 0.3)
        where = rng.integers(0, 4, np.where(rng.random(rank + 1) < 0.3, 1, shape)[rng.integers(2) :])
        where = where.astype(rng.choice(["?", "i2"]))
        d, w = chunked(rng, x), chunked(rng, where)
        input, given = [(d, None), (d, where), (d, w), (x, w)][rng.integers(4)]
        expected = pool(x, where=None if given is None else where, **options)
        assert_computes(pool(input, where=given, **options), expected)


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("padding", [(2**40, 0), (0, 2**40), (2**39, 2**39)])
def test_nominal_padding_costs_nothing(mode, padding):
    check(fastpool.sum_pool, 4 ** np.arange(7), 2, 2, 1, [padding], 2**40, padding_mode=mode)


def test_whole_axes():
    x = np.random.default_rng(0).random((7, 9))
    check(fastpool.std_pool, x, (2, 4), (None, 3), 1, "same", padding_mode="wrap")


def test_odd_chunks_do_not_change_a_downsampled_volume():
    x = np.random.default_rng(0).integers(0, 65536, (65, 129, 129), np.uint16)
    lazy = fastpool.mean_pool(da.from_array(x, 33), (2, 2, 2), ceil_mode=True)
    assert lazy.shape == (33, 65, 65)
    padded = np.pad(x.astype(float), (0, 1), constant_values=np.nan)
    assert_array_equal(lazy.compute(), np.nanmean(padded.reshape(33, 2, 65, 2, 65, 2), axis=(1, 3, 5)))


@pytest.mark.parametrize("order", "CF")
def test_axes_that_are_not_last(order):
    x = np.asarray(np.random.default_rng(0).random((9, 4, 11)), order=order)
    check(fastpool.mean_pool, x, (2, 3, 4), (5, 2), (2, 1), axes=(2, 0))
    check(fastpool.avg_pool2d, x, (2, 3, 4), 3, 2, 1, ceil_mode=True, channels_last=True)


@pytest.mark.parametrize("dtype", [bool, ">i4", np.float16, ml_dtypes.bfloat16])
def test_unusual_dtypes(dtype):
    check(fastpool.max_pool, np.random.default_rng(0).integers(0, 2, 20).astype(dtype), 3, 2, 1)


def test_empty_batch():
    check(fastpool.max_pool2d, np.ones((0, 6, 6)), 3, 2)
    lazy = fastpool.max_pool(np.ones((0, 6, 6)), (2, 2), where=da.ones(6, chunks=3, dtype=bool))
    assert_computes(lazy, np.ones((0, 3, 3)))


def test_nominal_window_costs_nothing():
    lazy = fastpool.max_pool(da.from_array(np.array([1, 2, 3]), 1), 2**40 + 1, 1, 2**39)
    assert lazy.compute().tolist() == [3, 3, 3]


def test_chunks_follow_the_inputs():
    x = da.zeros((5, 40), chunks=((2, 3), (12, 12, 12, 4)))
    assert fastpool.max_pool(x, (5,), 1, "same").chunks == x.chunks
    assert fastpool.max_pool(x, (3,), 2, 1).chunks == ((2, 3), (6, 6, 6, 2))


def test_nothing_is_read_until_computed_and_then_only_once():
    source, x = recorded(np.arange(900).reshape(30, 30), 7)
    lazy = fastpool.max_pool(x, 5, 1, 2)
    assert not source.reads.any()
    lazy.compute(scheduler="sync")
    assert (source.reads == 1).all()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", range(3))
def test_a_task_reads_only_chunks_that_hold_its_taps(seed, mode):
    rng = np.random.default_rng([seed, MODES.index(mode)])
    kernel, stride, dilation = rng.integers(1, [5, 12, 12]).tolist()
    edges, padding = np.unique([0, 80, *rng.integers(0, 80, 30)]), (kernel - 1) * dilation // 2
    source, x = recorded(np.arange(80), (tuple(np.diff(edges).tolist()),))
    lazy = fastpool.sum_pool(x, kernel, stride, padding, dilation, padding_mode=mode)
    chunk_of = np.searchsorted(edges, np.arange(80), "right")
    padded = np.pad(chunk_of, padding, mode or "constant")
    origins = np.split(np.arange(lazy.size) * stride, np.cumsum(lazy.chunks[0])[:-1])
    for block, starts in zip(lazy.blocks, origins, strict=True):
        source.reads[:] = 0
        block.compute(scheduler="sync")
        assert_array_equal(source.reads, np.isin(chunk_of, padded[starts[:, None] + np.arange(kernel) * dilation]))


@pytest.fixture
def pooled_blocks(monkeypatch):
    """The block, the `where` and the thread count of every task that runs."""
    calls, pool_block = [], blocks_module.pool_block

    def spy(operation, block, windows, threads, **others):
        calls.append((block, others.get("where"), threads))
        return pool_block(operation, block, windows, threads, **others)

    monkeypatch.setattr(blocks_module, "pool_block", spy)
    return calls


def received_sizes(lazy, *index):
    graph = dict(lazy.dask)
    pieces = dask.get(graph, list(graph[lazy.name, *index].dependencies))
    return sorted(piece.size for piece in pieces if piece is not None)


@pytest.mark.parametrize(("mode", "index"), [(None, (1, 1)), ("wrap", (0, 2))])
def test_a_task_receives_only_a_halo_from_its_neighbours(mode, index):
    lazy = fastpool.max_pool(da.ones((30, 30), chunks=10), 3, 1, 1, padding_mode=mode)
    assert received_sizes(lazy, *index) == [1] * 4 + [10] * 4 + [100]


@pytest.mark.parametrize("where", [np.ones((30, 30), bool), da.ones((30, 30), dtype=bool, chunks=-1)])
def test_a_task_receives_only_its_part_of_where(where):
    assert received_sizes(fastpool.max_pool(da.ones((30, 30), chunks=10), 2, where=where), 0, 0) == [100, 100]


@pytest.mark.parametrize("mode", MODES)
def test_where_is_never_expanded(pooled_blocks, mode):
    x, row = da.ones((12, 8), chunks=4), np.arange(8) > 2
    for where in row, da.from_array(row, 3), np.broadcast_to(row, x.shape):
        fastpool.mean_pool(x, 3, 1, 1, padding_mode=mode, where=where).compute(scheduler="sync")
    assert {len(where) for _, where, _ in pooled_blocks} == {1}


def test_chunks_that_are_not_fetched_leave_zeros(pooled_blocks):
    fastpool.sum_pool(da.ones(9, chunks=1), 2, 1, dilation=8).compute(scheduler="sync")
    assert pooled_blocks[0][0].tolist() == [1, 0, 0, 0, 0, 0, 0, 0, 1]


def test_aligned_chunks_are_pooled_without_a_copy(pooled_blocks):
    x = np.ones((8, 8))
    fastpool.max_pool(recorded(x, 4)[1], 2).compute(scheduler="sync")
    assert [np.shares_memory(block, x) for block, *_ in pooled_blocks] == [True] * 4


@pytest.mark.parametrize(("threads", "expected"), [(None, 1), (3, 3)])
def test_tasks_use_one_thread_unless_asked(pooled_blocks, threads, expected):
    fastpool.max_pool(da.ones(8, chunks=4), 2, threads=threads).compute(scheduler="threads")
    assert [count for *_, count in pooled_blocks] == [expected] * 2


def test_graph_grows_linearly_with_the_chunks():
    line, plane = da.zeros(400_000, chunks=10), da.zeros((1500, 1500), chunks=10)
    for x, kernel, stride, tasks in (line, 3, 1, 3), (plane, 2, 2, 1):
        lazy = fastpool.max_pool(x, kernel, stride, "same")
        assert len(lazy.dask) <= x.npartitions * (1 + tasks) + 64
        assert not lazy.blocks[(77,) * x.ndim].compute().any()


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("padding", ["causal", "same"])
def test_storing_a_rolling_window_holds_few_chunks(axis, padding):
    x, held = da.ones((120, 120, 2), chunks=(10, 10, 1)), []

    def note(key, result, graph, state, worker):
        held.append(sum(np.size(value) == 100 for value in state["cache"].values()))

    with Callback(posttask=note):
        da.store(fastpool.std_pool(x, 3, 1, padding, axes=axis), np.empty(x.shape), lock=False, scheduler="sync")
    assert 1 <= max(held) <= 6


def test_names_tell_different_calls_apart():
    x, corner = da.ones((6, 6), chunks=4, dtype=np.uint8), np.tri(6, dtype=bool)
    calls = [{}, {"stride": 1}, {"ceil_mode": True}, {"axes": 0}, {"axes": 1}]
    calls += [{"nodata": 0}, {"nodata": 1}, {"dtype": np.uint8}, {"dtype": np.uint8, "fill_value": 0}, {"min_count": 2}]
    calls += [{"fill_value": 0.0}, {"fill_value": -0.0}, {"padding_mode": "constant", "padding_value": 1}]
    calls += [{"padding_mode": mode} for mode in MODES[1:]]
    calls += [{"where": where} for where in (corner, corner.T, corner[1], corner[1, :, None], x > 0, x > 1)]
    names, again = ([fastpool.mean_pool(x, 3, padding=1, **options).name for options in calls] for _ in range(2))
    assert names == again
    names += [fastpool.max_pool(x, 3, padding=1).name] + [fastpool.var_pool(x, 3, ddof=n).name for n in (0, 0.5)]
    for input in (
        corner,
        corner.T,
        np.ma.array(corner),
        np.ma.array(corner, mask=corner),
        np.ma.array(corner, mask=corner.T),
    ):
        names.append(fastpool.mean_pool(input, 3, where=x).name)
    assert len(set(names)) == len(names)


def test_later_changes_to_where_have_no_effect():
    where = np.ones(4, bool)
    lazy = fastpool.sum_pool(da.ones(4, chunks=2), 2, where=where)
    where[0] = False
    assert lazy.compute().tolist() == [2, 2]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: fastpool.max_pool(x, 2, return_indices=True),
        lambda x: fastpool.max_pool2d(x, 2, out=np.empty((2, 2))),
        lambda x: fastpool.max_pool(np.ones((4, 4)), 2, where=x > 0, return_indices=True),
        lambda x: fastpool.adaptive_avg_pool2d(x, 1),
        lambda x: fastpool.local_response_norm(x, 3),
        lambda x: fastpool.avg_pool2d_backward(x, (8, 8), 2),
    ],
)
def test_what_cannot_be_lazy_is_refused(call):
    source, x = recorded(np.ones((4, 4)), 2)
    with pytest.raises(TypeError):
        call(x)
    assert not source.reads.any()


def test_unknown_chunk_sizes_are_refused():
    x = da.arange(10, chunks=5)
    with pytest.raises(ValueError, match="chunk"):
        fastpool.max_pool(x[x > 2], 2)


@pytest.mark.parametrize("meta", [np.empty(0, int), np.ma.empty(0, int)])
@pytest.mark.parametrize("kernel", [1, 2, 5])
def test_masks_of_only_some_chunks_are_kept(meta, kernel):
    x = np.ma.masked_inside(np.arange(20), 5, 7)
    mixed = da.arange(20, chunks=4).map_blocks(lambda chunk: x[4:8] if chunk[0] == 4 else chunk, meta=meta)
    assert_same(fastpool.sum_pool(mixed, kernel, 1).compute(), fastpool.sum_pool(x, kernel, 1))


@pytest.mark.parametrize("options", [{}, {"fill_value": 7}])
def test_masked_results_keep_the_fill_value(options):
    x = np.ma.masked_equal(np.array([1, 9, 9, 9, 2, 3], np.uint8), 9)
    result = fastpool.max_pool(da.from_array(x, 2), 2, 1, **options).compute()
    assert_array_equal(result.filled(), fastpool.max_pool(x, 2, 1, **options).filled())


class Flagged(np.ndarray):
    """Has a mask of its own, as astropy's arrays do."""

    mask = np.True_


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (np.ma.MaskedArray, lambda x: fastpool.max_pool1d(x, 3, 1)),
        (np.ma.MaskedArray, lambda x: fastpool.max_pool(np.ones(10), 3, 1, where=x)),
        (Flagged, lambda x: fastpool.max_pool(x, 3, 1)),
    ],
)
def test_masks_that_would_be_lost_are_refused(kind, call):
    x = da.arange(10, chunks=5)
    with pytest.raises(TypeError, match="where="):
        call(x.map_blocks(lambda chunk: chunk.view(kind), meta=np.empty(0, int).view(kind)))
    undeclared = call(x.map_blocks(lambda chunk: chunk.view(kind) if chunk[0] else chunk, meta=np.empty(0, int)))
    for block in undeclared.blocks:  # the first sees only a halo of the masked chunk
        with pytest.raises(TypeError, match="where="):
            block.compute()


def test_an_integer_result_that_falls_short_is_refused_when_computed():
    lazy = fastpool.max_pool(da.arange(8, chunks=4), 2, where=np.arange(8) < 6)
    assert lazy.blocks[0].compute().tolist() == [1, 3]
    with pytest.raises(ValueError, match="fill_value"):
        lazy.compute()


PLANNED = """
import dask, dask.array as da, distributed, numpy as np, fastpool

assert da.array_expr_enabled()
x = np.random.default_rng(0).integers(0, 99, (12, 10))
d = da.from_array(x, 5)
for call in [
    lambda x: fastpool.max_pool(x, 2),
    lambda x: fastpool.sum_pool(fastpool.max_pool(x, 3, 1), 2),
    lambda x: (fastpool.max_pool(x[1:], 3, 1, 1) - fastpool.min_pool(x[1:], 3, 1, 1))[2:].sum(axis=0),
    lambda x: fastpool.sum_pool(x, 3, 1, 4, padding_mode="wrap", where=x[0] > 30, min_count=0),
    lambda x: fastpool.max_pool(x, 3, 1, where=np.tri(12, 10, dtype=bool), fill_value=-1),
    lambda x: fastpool.max_pool(np.arange(120).reshape(12, 10), 3, 1, where=x > 50, fill_value=-1),
]:
    for source in d, d.rechunk(2), d.rechunk(5), d.rechunk(3) + da.zeros(10, dtype=int, chunks=3):
        lazy = call(source)
        assert isinstance(lazy, da.Array) and lazy.name == call(source).name
        for result in lazy.compute(), lazy.persist().compute(), dask.compute(lazy, d)[0]:
            np.testing.assert_array_equal(result, call(x), strict=True)

corner = np.tri(10, dtype=bool)
assert fastpool.mean_pool(d[:10], 2, where=corner).name != fastpool.mean_pool(d[:10], 2, where=corner.T).name
lazy = fastpool.sum_pool(d[:10], 2, where=corner, min_count=0)
expected, corner[:] = fastpool.sum_pool(x[:10], 2, where=corner, min_count=0), False
assert lazy.compute().tolist() == expected.tolist()

masked = np.ma.masked_less(x, 70)
call = lambda x: fastpool.sum_pool(fastpool.max_pool(x, 2, 1, 1, padding_mode="wrap"), 1)
lazy = call(da.from_array(masked, 5))
assert np.ma.isMaskedArray(lazy._meta) and lazy.compute().tolist() == call(masked).tolist()
options = dict(processes=False, n_workers=1, dashboard_address=None, host="127.0.0.1", protocol="tcp://")
with distributed.Client(**options, scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}):
    assert lazy.compute().tolist() == lazy.persist().compute().tolist() == call(masked).tolist()
"""


def test_query_planning():
    """Dask reads the setting once, when it is imported."""
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    run = subprocess.run([sys.executable, "-c", PLANNED], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_cluster_of_processes():
    x = np.random.default_rng(0).integers(0, 5, (3, 41, 37), np.uint16)
    land = x[0] > 1
    calls = [
        lambda x: fastpool.std_pool(x, (3, 5), 1, "same", padding_mode=("reflect", "wrap"), where=land),
        lambda x: fastpool.median_pool(x, (5, 3, 1), 1, "causal", padding_mode="symmetric", where=x[1] > 0),
        lambda x: fastpool.mean_pool(x, (3, 3), 2, "same", nodata=0),
        lambda x: fastpool.mode_pool(x, (2, 2, 2), ceil_mode=True),
        lambda x: fastpool.max_pool2d(x, 15, 1, 7),
    ]
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        cases = [(call, x) for call in calls] + [(calls[0], np.ma.masked_equal(x, 2))]
        cases += [(lambda x: fastpool.max_pool(x, (2, 2), 1, 1, padding_mode="wrap"), np.ma.masked_greater(x, 1))]
        results = client.compute([call(da.from_array(x, (2, 13, 10))) for call, x in cases], sync=True)
    for (call, x), result in zip(cases, results, strict=True):
        assert_same(result, call(x))


@pytest.mark.parametrize("method", ["mean", "sum", "max", "mode"])
@pytest.mark.parametrize("cascade", [False, True])
@pytest.mark.parametrize("gaps", ["none", "where", "masked"])
def test_a_pyramid_is_lazy_and_reads_each_chunk_once(rng, method, cascade, gaps):
    x, reads = rng.integers(9, size=(37, 50), dtype=np.uint8), []
    x = np.ma.array(x, mask=rng.random(x.shape) < 0.7) if gaps == "masked" else x
    options = {"cascade": cascade} | ({"where": rng.random(50) < 0.3, "fill_value": 99} if gaps == "where" else {})

    def read(chunk, block_id=None):
        reads.append(block_id)
        return chunk

    source = da.from_array(x, (10, 16)).map_blocks(read, meta=x[:0, :0])
    lazy = fastpool.pyramid(source, [2, (3, 1), 4], method, **options)
    assert not reads
    for level, expected in zip(da.compute(*lazy), fastpool.pyramid(x, [2, (3, 1), 4], method, **options), strict=True):
        assert (level.dtype, level.tolist()) == (expected.dtype, expected.tolist())
    assert sorted(reads) == list(np.ndindex(source.numblocks))


@pytest.mark.parametrize("method", ["mean", "min", "mode"])
@pytest.mark.parametrize(("gap", "options"), [(np.nan, {"nan_policy": "omit"}), (7, {"nodata": 7})])
def test_a_lazy_cascade_never_pools_its_fill(method, gap, options):
    x = da.from_array(np.array([gap, gap, 4.0, 4]), 1)
    levels = da.compute(*fastpool.pyramid(x, [2, 2], method, cascade=True, fill_value=-99, **options))
    assert [level.tolist() for level in levels] == [[-99, 4], [4]]


def test_a_lazy_cascade_keeps_a_valid_result_that_equals_nodata():
    x = da.from_array(np.int16([-1, 1, 4, 4]), 3)
    assert fastpool.pyramid(x, [2, 2], cascade=True, nodata=0, fill_value=-99)[1].compute().tolist() == [2]


def test_regions_are_not_computed_silently():
    x, lazy = np.ones((1, 1, 4, 4)), da.ones((1, 1, 4, 4))
    for call in [
        lambda: fastpool.area_pool(lazy, (3, 3)),
        lambda: fastpool.area_pool(x, (3, 3), where=lazy > 0),
        lambda: fastpool.segment_pool_backward(x, lazy, "max", ids=[0]),
        lambda: fastpool.roi_align(lazy, [[0, 0, 0, 1, 1]], 2),
    ]:
        with pytest.raises(TypeError, match="lazy"):
            call()
