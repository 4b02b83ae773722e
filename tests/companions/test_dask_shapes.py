"""Footprints and weights give for a Dask array what they give in memory, for any chunks."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastpool
from tests.arrays import choose
from tests.cases import flip
from tests.companions.test_dask import assert_computes, chunked
from tests.companions.test_dask_pool import LAZY, random_call
from tests.footprint_cases import random_footprint
from tests.weight_cases import WEIGHABLE


def shaped_call(rng, rank):
    x, options = random_call(rng, rank)
    return x, options | {"footprint": random_footprint(rng, tuple(options["kernel_size"]))}


@pytest.mark.parametrize("rank", [1, 2])
def test_footprints(rng, rank):
    for _ in range({1: 40, 2: 20}[rank]):
        (x, options), method = shaped_call(rng, rank), choose(rng, LAZY)
        options |= {"q": [0.2, 0.7]} if method == "quantile" else {}
        assert_computes(fastpool.pool(chunked(rng, x), method, **options), fastpool.pool(x, method, **options))


@pytest.mark.parametrize("rank", [1, 2])
def test_weights_in_memory_or_in_chunks_of_their_own(rng, rank):
    for _ in range({1: 40, 2: 20}[rank]):
        x, options = choose(rng, [random_call, shaped_call])(rng, rank)
        method = choose(rng, [method for method in LAZY if method in WEIGHABLE])
        weights = rng.integers(0, 5, [choose(rng, [1, n, n]) for n in x.shape])
        expected = fastpool.pool(x, method, **options, weights=weights)
        input, weights = choose(
            rng, [(chunked(rng, x), weights), *[(one, chunked(rng, weights)) for one in (x, chunked(rng, x))]]
        )
        if "where" in options and flip(rng):
            options["where"] = chunked(rng, options["where"])
        assert_computes(fastpool.pool(input, method, **options, weights=weights), expected)


def test_calls_that_differ_share_no_task():
    x, marks = np.arange(12.0) ** 2, np.arange(12) % 3
    calls = [{"footprint": [1, 1, 0]}, {"footprint": [0, 1, 1]}, {"where": marks}, {"weights": marks}]
    calls.append({"weights": marks + 1})
    input = da.from_array(x, 6)
    computed = dask.compute(*(fastpool.sum_pool(input, 3, 1, **options) for options in calls))
    for result, options in zip(computed, calls, strict=True):
        assert_array_equal(result, fastpool.sum_pool(x, 3, 1, **options))


def test_a_footprint_may_change_once_the_graph_is_built():
    cells = np.array([True, False])
    lazy = fastpool.max_pool(da.arange(4, chunks=2), footprint=cells)
    cells[:] = False, True
    assert lazy.compute().tolist() == [0, 1, 2]


def test_a_bad_weight_is_found_at_compute():
    lazy = fastpool.mean_pool(np.ones(4), 2, weights=da.from_array(np.array([1, 1, 1, -1]), 2))
    with pytest.raises(ValueError, match="weights must be finite"):
        lazy.compute()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: fastpool.mean_pool(np.ones(4), 2, weights=da.ma.masked_array(w)), "weights is masked"),
        (lambda w: fastpool.mean_pool(np.ones(4), 2, weights=w, out=np.ones(2)), "weights must not be a Dask array"),
        (lambda w: fastpool.area_pool(np.ones(4), 3, weights=w), "weights must not be a Dask array"),
        (lambda w: fastpool.max_pool(np.ones(4), footprint=w), r"footprint.compute\(\)"),
    ],
    ids=["masked", "out", "area", "footprint"],
)
def test_what_can_not_be_lazy(call, message):
    with pytest.raises(TypeError, match=message):
        call(da.ones(4, chunks=2))
