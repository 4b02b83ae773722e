"""`pool` of a Dask array gives what it gives in memory, for any chunks: lists, sequences of quantiles and all."""

import dask
import dask.array as da
import numpy as np
import pytest

import fastpool
from fastpool._inspect import traced
from tests.arrays import choose
from tests.cases import flip, random_methods, random_quantiles
from tests.companions.test_dask import MODES, assert_computes, assert_same, chunked, random_case, recorded
from tests.reference.statistics import STATISTICS

LAZY = [method for method in STATISTICS if STATISTICS[method].gives != "indices"]


def random_call(rng, rank):
    """Return an input, and keywords with borders and missing data."""
    shape, options = random_case(rng, rank, MODES)
    options |= {"min_count": int(rng.integers(1, 4)), "fill_value": 99}
    options |= {"padding_value": int(rng.integers(9))} if "constant" in options["padding_mode"] else {}
    options |= choose(rng, [{}, {"nodata": 3}, {"nan_policy": "omit"}, {"where": rng.random(shape) < 0.7}])
    x = rng.integers(0, 9, shape).astype(choose(rng, ["u1", "f8"]))
    if x.dtype.kind == "f":
        x[rng.random(shape) < 0.05] = np.nan
    return np.ma.array(x, mask=rng.random(shape) < 0.3) if flip(rng, 0.3) else x, options


@pytest.mark.parametrize("method", ["count", "first", "last"])
@pytest.mark.parametrize("rank", [1, 2])
def test_one_statistic(rng, rank, method):
    for _ in range({1: 24, 2: 8}[rank]):
        x, options = random_call(rng, rank)
        assert_computes(fastpool.pool(chunked(rng, x), method, **options), fastpool.pool(x, method, **options))


@pytest.mark.parametrize("rank", [1, 2])
def test_a_list_gives_a_dict_of_lazy_arrays(rng, rank):
    for _ in range({1: 24, 2: 8}[rank]):
        (x, options), methods = random_call(rng, rank), random_methods(rng, LAZY)
        if "quantile" in methods:
            options["q"] = choose(rng, [0.3, random_quantiles(rng)])
        lazy, expected = fastpool.pool(chunked(rng, x), methods, **options), fastpool.pool(x, methods, **options)
        assert type(lazy) is dict
        assert list(lazy) == list(methods)
        for method in methods:
            assert_computes(lazy[method], expected[method])


@pytest.mark.parametrize("rank", [1, 2])
def test_a_sequence_of_quantiles(rng, rank):
    for _ in range({1: 24, 2: 8}[rank]):
        (x, options), q = random_call(rng, rank), random_quantiles(rng)
        assert_computes(fastpool.quantile_pool(chunked(rng, x), q, **options), fastpool.quantile_pool(x, q, **options))


def test_no_quantiles():
    lazy = fastpool.quantile_pool(da.ones(8, chunks=4), [], 2)
    assert lazy.shape == lazy.compute().shape == (0, 4)


def test_a_lazy_where_makes_a_list_lazy(rng):
    x, where = rng.random((9, 12)), rng.random((9, 12)) < 0.6
    lazy = fastpool.pool(x, ["count", "mean"], 3, where=chunked(rng, where))
    for method, expected in fastpool.pool(x, ["count", "mean"], 3, where=where).items():
        assert_computes(lazy[method], expected)


def test_a_list_reads_and_pools_each_chunk_once(rng):
    x, methods = rng.random((8, 12)), ["min", "max", "mean", "std"]
    source, input = recorded(x, 4)
    lazy = fastpool.pool(input, methods, 2)
    assert not source.reads.any()
    with traced() as runs:
        (results,) = dask.compute(lazy, scheduler="synchronous")
    assert (source.reads == 1).all()
    assert len(runs) == input.npartitions
    for method, expected in fastpool.pool(x, methods, 2).items():
        assert_same(results[method], expected)


def test_calls_that_differ_share_no_task(rng):
    x = rng.random(12)
    calls = [(["mean", "std"], {}), (["mean", "std"], {"ddof": 1}), (["std", "mean"], {})]
    calls += [(["quantile", "max"], {"q": q}) for q in ([0.1, 0.9], [0.9, 0.1])]
    input = da.from_array(x, 6)
    computed = dask.compute(*(fastpool.pool(input, methods, 3, **options) for methods, options in calls))
    for results, (methods, options) in zip(computed, calls, strict=True):
        for method, expected in fastpool.pool(x, methods, 3, **options).items():
            assert_same(results[method], expected)


@pytest.mark.parametrize("method", ["argmin", "argmax", ["max", "argmax"]], ids=str)
def test_indices_are_refused(method):
    with pytest.raises(TypeError, match="Dask"):
        fastpool.pool(da.ones(8, chunks=4), method, 2)
