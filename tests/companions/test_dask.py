"""Lazy results equal in-memory ones for any chunks, and cost no more input or threads than they need."""

import dask
import dask.array as da
import distributed
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpool
from fastpool._run import lazy as lazy_module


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


def random_case(rng, rank):
    """Draw a shape, with one more axis than is pooled, and windows that fit it."""
    while True:
        shape = tuple(rng.integers(1, [4] + [30 // rank] * rank, endpoint=True).tolist())
        kernel, stride, dilation = (tuple(rng.integers(1, top, rank).tolist()) for top in (6, 6, 4))
        pairs = tuple(map(tuple, rng.integers(0, 4, (rank, 2)).tolist()))
        geometry = {"kernel_size": kernel, "stride": stride, "dilation": dilation, "ceil_mode": bool(rng.integers(2))}
        geometry["padding"] = [0, "same", "same_lower", pairs, pairs][rng.integers(5)]
        try:
            fastpool.output_shape(shape, **geometry)
        except ValueError:
            continue
        return shape, geometry


def check(pool, x, chunks, *args, **kwargs):
    expected = pool(x, *args, **kwargs)
    lazy = pool(da.from_array(x, chunks), *args, **kwargs)
    assert isinstance(lazy, da.Array)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    blocks = dask.compute(*lazy.to_delayed().ravel(), scheduler="sync")
    for index, block in zip(np.ndindex(lazy.numblocks), blocks, strict=True):
        assert block.shape == tuple(sizes[i] for sizes, i in zip(lazy.chunks, index, strict=True))
        assert block.dtype == lazy.dtype
    result = lazy.compute(scheduler="threads")
    if x.dtype.kind == "f":
        assert_allclose(result, expected, 1e-12)
    else:
        assert_array_equal(result, expected)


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


@pytest.mark.parametrize("seed", range(10))
def test_a_task_reads_only_chunks_that_hold_its_taps(seed):
    rng = np.random.default_rng(seed)
    kernel, stride, dilation = rng.integers(1, [5, 12, 12]).tolist()
    edges = np.unique([0, 80, *rng.integers(0, 80, 30)])
    source, x = recorded(np.arange(80), (tuple(np.diff(edges).tolist()),))
    lazy = fastpool.sum_pool(x, kernel, stride, (kernel - 1) * dilation // 2, dilation)
    origins = np.arange(lazy.size) * stride - (kernel - 1) * dilation // 2
    chunk_of = np.searchsorted(edges, np.arange(80), "right")
    for block, starts in zip(lazy.blocks, np.split(origins, np.cumsum(lazy.chunks[0])[:-1]), strict=True):
        taps = starts[:, None] + np.arange(kernel) * dilation
        needed = np.isin(chunk_of, chunk_of[taps[(taps >= 0) & (taps < 80)]])
        source.reads[:] = 0
        block.compute(scheduler="sync")
        assert_array_equal(source.reads, needed)


@pytest.fixture
def pooled_blocks(monkeypatch):
    """The block and the thread count of every task that runs."""
    calls, call_given = [], lazy_module.call_given

    def spy(recipe, inputs, windows, out, threads):
        calls.append((*inputs, threads))
        return call_given(recipe, inputs, windows, out, threads)

    monkeypatch.setattr(lazy_module, "call_given", spy)
    return calls


def test_a_task_receives_only_a_halo_from_its_neighbours():
    lazy = fastpool.max_pool(da.ones((30, 30), chunks=10), 3, 1, 1)
    graph = dict(lazy.dask)
    inputs = dask.get(graph, list(graph[lazy.name, 1, 1].dependencies))
    assert sorted(piece.size for piece in inputs) == [1] * 4 + [10] * 4 + [100]


def test_aligned_chunks_are_pooled_without_a_copy(pooled_blocks):
    x = np.ones((8, 8))
    fastpool.max_pool(recorded(x, 4)[1], 2).compute(scheduler="sync")
    assert [np.shares_memory(block, x) for block, _ in pooled_blocks] == [True] * 4


@pytest.mark.parametrize(("threads", "expected"), [(None, 1), (3, 3)])
def test_tasks_use_one_thread_unless_asked(pooled_blocks, threads, expected):
    fastpool.max_pool(da.ones(8, chunks=4), 2, threads=threads).compute(scheduler="threads")
    assert [count for _, count in pooled_blocks] == [expected] * 2


def test_graph_grows_linearly_with_the_chunks():
    line, plane = da.zeros(400_000, chunks=10), da.zeros((1500, 1500), chunks=10)
    for x, kernel, stride, tasks in (line, 3, 1, 3), (plane, 2, 2, 1):
        lazy = fastpool.max_pool(x, kernel, stride, "same")
        assert len(lazy.dask) <= x.npartitions * (1 + tasks)
        assert not lazy.blocks[(77,) * x.ndim].compute().any()


def test_names_tell_different_calls_apart():
    x = da.ones(12, chunks=4, dtype=np.uint8)
    calls = [{}, {"stride": 1}, {"padding": 1}, {"nodata": 0}, {"nodata": 1}, {"dtype": np.uint8}]
    names = [fastpool.mean_pool(x, 2, **options).name for options in calls] + [fastpool.max_pool(x, 2).name]
    assert len(set(names)) == len(names)
    assert fastpool.mean_pool(x, 2).name == names[0]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: fastpool.max_pool(x, 2, return_indices=True),
        lambda x: fastpool.max_pool2d(x, 2, out=np.empty((2, 2))),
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


def test_masks_are_never_dropped():
    x = da.arange(10, chunks=5)
    with pytest.raises(TypeError, match="nodata"):
        fastpool.max_pool(da.ma.masked_equal(x, 3), 2)
    undeclared = x.map_blocks(np.ma.masked_equal, 3, meta=np.empty(0, int))
    with pytest.raises(TypeError, match="nodata"):
        fastpool.max_pool(undeclared, 2).compute()


def test_cluster_of_processes():
    x = np.random.default_rng(0).integers(0, 5, (3, 41, 37), np.uint16)
    calls = [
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
        results = client.compute([call(da.from_array(x, (2, 13, 10))) for call in calls], sync=True)
    for call, result in zip(calls, results, strict=True):
        assert_array_equal(result, call(x), strict=True)
