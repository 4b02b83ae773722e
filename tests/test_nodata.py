"""Where `nodata` marks a result's gaps, no valid result equals it."""

import numpy as np
import pytest

import fastpool
from tests.arrays import FLOATS, limits
from tests.checks import check

MEANS = {
    "mean_pool": lambda x, **options: fastpool.mean_pool(x, 2, **options),
    "pool": lambda x, **options: fastpool.pool(x, ["mean", "max"], 2, **options)["mean"],
    "median": lambda x, **options: fastpool.median_pool(x, 2, **options),
    "segments": lambda x, **options: fastpool.segment_pool(x, "mean", ids=[0, 0, 1, 1], **options),
    "area": lambda x, **options: fastpool.area_pool(x, 2, **options),
    "pyramid": lambda x, **options: fastpool.pyramid(x, [2, 2], **options)[0],
    "cascade": lambda x, **options: fastpool.pyramid(x, [1, 2], cascade=True, **options)[1],
}


@pytest.fixture(params=MEANS)
def mean(request):
    return MEANS[request.param]


@pytest.mark.parametrize(
    ("dtype", "smallest_normal"), list(zip(FLOATS, [2**-14, 2**-126, 2**-126, 2**-1022], strict=True)), ids=str
)
def test_a_float_beside_zero_is_the_smallest_normal_one(isa, mean, dtype, smallest_normal):
    assert mean(np.array([-1, 1, 0, 0], dtype), nodata=0).tolist() == [smallest_normal, 0]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("nodata", [-99, 64])
def test_a_float_takes_the_next_value(mean, dtype, nodata):
    x = np.array([-1, 1, 0, 0], dtype) + nodata
    assert mean(x, nodata=nodata).tolist() == [np.nextafter(x[-1], np.array(np.inf, dtype)), nodata]


def test_the_largest_float_takes_the_one_below():
    _, largest = limits(np.float32)
    x = np.float32([largest / 2, largest / 2, largest, largest])
    assert fastpool.sum_pool(x, 2, nodata=largest).tolist() == [np.nextafter(x[-1], np.float32(0)), largest]


def test_a_flat_patch_has_a_deviation():
    assert fastpool.std_pool([5.0, 5, 0, 0], 2, nodata=0).tolist() == [2**-1022, 0]
    check("var_pool", np.float32([5, 5, 0, 0]), 2, nodata=0)


def test_an_integer_is_refused(mean):
    with pytest.raises(ValueError, match=r"equals nodata.*fill_value"):
        mean(np.int16([-1, 1, 0, 0]), nodata=0, dtype=np.int16)


def test_a_refusal_leaves_out_as_it_was():
    out = np.int64([7, 7])
    with pytest.raises(ValueError, match="equals nodata"):
        fastpool.sum_pool([1, 1, 2, 3], 2, nodata=5, min_count=0, out=out)
    assert out.tolist() == [7, 7]


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_a_fill_value_or_a_mask_moves_nothing(mean, dtype):
    x = np.array([-1, 1, 0, 0], dtype)
    assert mean(x, nodata=0, dtype=dtype, fill_value=0).tolist() == [0, 0]
    assert mean(np.ma.array(x), nodata=0, dtype=dtype).tolist() == [0, None]


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_counts_indices_and_empty_sums_stay(dtype):
    results = fastpool.pool(np.array([3, 1, 0, 0], dtype), ["count", "argmax"], 2, nodata=0)
    assert [result.tolist() for result in results.values()] == [[2, 0], [0, -1]]
    assert fastpool.sum_pool(np.array([3, 1, 0, 0], dtype), 2, nodata=0, min_count=0).tolist() == [4, 0]


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_an_empty_sum_is_not_masked(dtype):
    x = np.ma.array([3, 1, 0, 0], dtype)
    assert fastpool.sum_pool(x, 2, nodata=0, min_count=0).tolist() == [4, 0]
    assert fastpool.segment_pool(x, "sum", offsets=[0, 0, 4], nodata=0).tolist() == [0, 4]
