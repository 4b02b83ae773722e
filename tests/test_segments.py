"""Groups by offsets and by ids."""

import threading

import numpy as np
import pytest

import fastpool
from fastpool._inspect import small_tiles, traced
from tests.arrays import DTYPES, FLOATS, INTEGERS, arrange
from tests.cases import repeats
from tests.checks import assert_close, assert_deviation, assert_equal, assert_same_bits, check
from tests.region_cases import SEGMENT_METHODS, segment_call, segment_gradient_call

pytestmark = pytest.mark.kernels

X = np.arange(12, dtype=np.float32).reshape(6, 2)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("method", SEGMENT_METHODS)
def test_random_calls(rng, method, dtype):
    for _ in repeats(10):
        name, args, options = segment_call(rng, dtype, method)
        check(name, *args, **options)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_random_gradients(rng, dtype):
    for _ in repeats(40):
        name, args, options = segment_gradient_call(rng, dtype)
        check(name, *args, **options)


def named_groups(rng, by, rows, count):
    """One group holds most of the rows."""
    ids = np.where(rng.random(rows) < 0.8, 3, rng.integers(count, size=rows))
    return ids if by == "ids" else np.sort(ids), {by: ids if by == "ids" else np.append(0, np.bincount(ids).cumsum())}


@pytest.mark.parametrize("by", ["offsets", "ids"])
@pytest.mark.parametrize("pixel", [(), (3,), (32,)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_sums_keep_the_bound(rng, isa, by, pixel, dtype):
    ids, groups = named_groups(rng, by, 1_500_000 // max([1, *pixel]), 5)
    x = np.full((len(ids), *pixel), 0.1, dtype)
    exact = np.full((5, *pixel), float(x.flat[0]))
    assert_close(fastpool.segment_pool(x, "mean", **groups), exact, exact)
    assert not fastpool.segment_pool(x, "std", **groups).any()


@pytest.mark.parametrize("by", ["offsets", "ids"])
def test_deviations_keep_their_digits_under_an_offset_and_beside_a_spike(rng, isa, by):
    ids, groups = named_groups(rng, by, 60_000, 9)
    x = 1e9 + np.sort(rng.normal(size=len(ids))) / 100
    x[np.flatnonzero(ids == 0)[0]] = 1e12
    exact = np.array([(x[ids == group].astype(np.longdouble) - 1e9).std() for group in range(9)], float)
    assert_deviation(fastpool.segment_pool(x, "std", **groups), exact, 1e9)
    for scale in 2.0**960, 2.0**-960:
        assert_deviation(fastpool.segment_pool(x * scale, "std", **groups) / scale, exact, 1e9)


@pytest.mark.parametrize("by", ["offsets", "ids"])
@pytest.mark.parametrize("method", ["sum", "std", "max"])
@pytest.mark.parametrize("pixel", [(), (16,)])
def test_one_large_group_is_shared_among_threads_with_the_same_bits(rng, by, method, pixel):
    ids, groups = named_groups(rng, by, 2_000_000 // max([1, *pixel]), 40)
    x = rng.normal(size=(len(ids), *pixel)).astype(np.float32)
    with traced() as runs:
        first, *others = (fastpool.segment_pool(x, method, **groups, threads=threads) for threads in (1, 2, 5))
    assert runs[-1].threads == (5 if fastpool.runtime_info()["openmp"] else 1)
    for other in others:
        assert_same_bits(other, first)


def test_a_label_image_gives_indices_in_row_major_order(rng, isa):
    x, ids = rng.integers(3, size=(40, 50)), rng.integers(4, size=(40, 50))
    expected = [np.flatnonzero((ids == group) & (x == 2))[0] for group in range(4)]
    for layout in "c", "fortran", "cropped", "reversed":
        found = fastpool.segment_pool(arrange(rng, x, layout), "max", ids=ids, return_indices=True)
        assert found[1].tolist() == expected


def test_empty_groups():
    offsets = [0, 0, 6, 6]
    assert fastpool.segment_pool(X[:, 0], "sum", offsets=offsets).tolist() == [0, 30, 0]
    assert_equal(fastpool.segment_pool(X[:, 0], "mean", offsets=offsets), np.float32([np.nan, 5, np.nan]))
    values, indices = fastpool.segment_pool(
        X[:, 0].astype(int), "min", offsets=offsets, return_indices=True, fill_value=7
    )
    assert (values.tolist(), indices.tolist()) == ([7, 0, 7], [-1, 0, -1])
    assert fastpool.segment_pool(np.ma.array([1, 2]), "max", ids=[2, 0]).tolist() == [2, None, 1]
    assert fastpool.segment_pool([], "sum", ids=[], num_segments=2).tolist() == [0, 0]
    with pytest.raises(ValueError, match=r"group.*fill_value"):
        fastpool.segment_pool([1, 2], "max", ids=[2, 0])


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("method", ["sum", "max", "std", "backward"])
def test_an_id_is_checked_at_its_full_width(rng, dtype, method):
    bits = 8 * dtype.itemsize
    for bad in 3, 1 << bits - 2, 1 + (1 << bits // 2), np.iinfo(dtype).max, (np.iinfo(dtype).max + 1) // 2:
        ids = np.zeros(600, dtype)
        ids[rng.integers(600)] = bad
        ids = arrange(rng, ids, rng.choice(["c", "swapped", "sliced"]))
        with small_tiles(), pytest.raises(IndexError, match=f"ids holds {bad}, but the number of segments is 3"):
            if method == "backward":
                fastpool.segment_pool_backward(np.ones(3), (600,), "sum", ids=ids)
            else:
                fastpool.segment_pool(np.ones(600), method, ids=ids, num_segments=3, where=False)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "exactly one of offsets and ids"),
        ({"offsets": [0, 6], "ids": [0] * 6}, ValueError, "exactly one of offsets and ids"),
        ({"offsets": [0, 4, 3]}, ValueError, r"offsets\[2\] is 3"),
        ({"offsets": [-1, 3]}, ValueError, r"offsets\[0\] is -1"),
        ({"offsets": [0, 7]}, ValueError, r"offsets\[1\] is 7"),
        ({"offsets": [0, 2**32 + 1]}, ValueError, "from 0 to 6"),
        ({"offsets": np.uint64([0, 2**64 - 1])}, ValueError, f"is {2**64 - 1}"),
        ({"offsets": [0, 2**70]}, ValueError, f"is {2**70}"),
        ({"offsets": [0, 2**63 - 1, -(2**63), 3]}, ValueError, "never fall"),
        ({"offsets": []}, ValueError, "an entry more"),
        ({"offsets": [[0, 6]]}, ValueError, "one axis"),
        ({"offsets": [0.0, 6.0]}, TypeError, "offsets must hold integers"),
        ({"offsets": [0, 6], "num_segments": 2}, ValueError, "num_segments"),
        ({"ids": [0] * 5}, ValueError, r"ids must have the lengths of input \(6, 2\)"),
        ({"ids": 0}, ValueError, "ids must have"),
        ({"ids": [True] * 6}, TypeError, "ids must hold integers"),
        ({"ids": np.zeros(6, "M8[M]")}, TypeError, "ids must hold integers.*np.unique"),
        ({"ids": np.array(list("abcabc"))}, TypeError, "np.unique"),
        ({"ids": np.ma.zeros(6, int)}, TypeError, "ids is masked"),
        ({"ids": [0] * 6, "num_segments": -1}, ValueError, "num_segments"),
        ({"ids": [0] * 6, "num_segments": 0}, IndexError, "ids holds 0"),
        ({"ids": [2**70] * 6, "num_segments": 1}, IndexError, f"ids holds {2**70}"),
        ({"ids": [0] * 6, "num_segments": 2**70}, MemoryError, "too large"),
        ({"ids": [0] * 6, "axis": 2}, ValueError, "axis"),
        ({"ids": [0] * 6, "dim": 0}, TypeError, r"segment_pool\(\) got .*write axis="),
        ({"ids": [0] * 6, "return_indices": True}, ValueError, "'max' or 'min'"),
        ({"ids": [0] * 6, "method": "average"}, ValueError, "method"),
        ({"ids": [0] * 6, "method": "max", "dtype": "f8"}, TypeError, "dtype"),
        ({"ids": [0] * 6, "method": "mean", "min_count": 0}, ValueError, "min_count"),
        ({"ids": np.zeros((6, 2), int), "num_segments": 3}, ValueError, r"result's shape \(3,\)"),
    ],
)
def test_errors_name_the_cause_and_leave_out_alone(options, error, message):
    out = np.full((1, 2), 7, np.float32)
    with pytest.raises(error, match=message):
        fastpool.segment_pool(X, **{"method": "sum"} | options, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("id", [2**46, 2**62, 2**63 - 1, 2**64 - 1, 2**70])
def test_a_huge_id_is_a_memory_error(id):
    with pytest.raises(MemoryError):
        fastpool.segment_pool([1.0], "sum", ids=[id])


@pytest.mark.parametrize("method", ["max", ["sum", "first"]])
@pytest.mark.parametrize("groups", [{"ids": [0, 0, 1, 2**60]}, {"ids": [0, 0, 1, 2], "num_segments": 2**60}])
def test_more_groups_than_elements_are_refused_before_any_is_allocated(method, groups):
    with pytest.raises(ValueError, match="ids and num_segments make .* a group is empty.*fill_value"):
        fastpool.segment_pool(np.uint8([1, 2, 3, 4]), method, **groups)


def test_more_groups_than_elements_are_served_where_a_result_can_say_so():
    x = np.uint8([5])
    assert fastpool.segment_pool(x, "max", ids=[1], fill_value=0).tolist() == [0, 5]
    assert fastpool.segment_pool(np.ma.array(x), "max", ids=[1]).tolist() == [None, 5]
    assert fastpool.segment_pool(np.ones((1, 0), np.uint8), "max", ids=[1]).shape == (2, 0)
    with pytest.raises(IndexError, match="ids holds 7"):
        fastpool.segment_pool(x, "max", ids=[7], num_segments=3)


def test_gradient_errors():
    with pytest.raises(ValueError, match=r"forward result, \(1, 2\)"):
        fastpool.segment_pool_backward(X, X, "sum", offsets=[0, 6])
    with pytest.raises(TypeError, match="the array itself"):
        fastpool.segment_pool_backward(X[:1], X.shape, "max", offsets=[0, 6])
    with pytest.raises(ValueError, match="method"):
        fastpool.segment_pool_backward(X[:1], X, "var", offsets=[0, 6])


@pytest.mark.parametrize("method", SEGMENT_METHODS)
@pytest.mark.parametrize("layout", ["c", "fortran", "sliced"])
def test_scratch_is_small_beside_the_input(rng, method, layout):
    x, ids = arrange(rng, np.ones((1500, 1500), np.float32), layout), rng.integers(50, size=(1500, 1500), dtype=np.int8)
    with traced() as runs:
        fastpool.segment_pool(x, method, ids=ids, nodata=0)
        fastpool.segment_pool(x, method, ids=ids[0], axis=1)
    assert max(run.scratch for run in runs) < 5 << 20


def test_many_groups_are_taken_a_few_at_a_time():
    with traced() as runs:
        fastpool.segment_pool(np.zeros((10**6, 3), np.uint8), "max", ids=np.arange(10**6), fill_value=0)
    assert runs[0].scratch < 6 << 20


def test_ids_and_offsets_may_change_during_a_call():
    x, ids, offsets = np.ones((20_000, 4), np.float32), np.zeros(20_000, np.int64), np.arange(0, 20_001, 100)
    stop, seen = threading.Event(), set()

    def meddle():
        while not stop.is_set():
            for value in 2**40, 1, -(2**62), 0:
                ids[::3], offsets[1:-1] = value, value

    thread = threading.Thread(target=meddle)
    thread.start()
    try:
        for _ in repeats(60):
            for groups in {"ids": ids, "num_segments": 2}, {"offsets": offsets}:
                try:
                    seen |= {*fastpool.segment_pool(x, "max", **groups, fill_value=1).ravel().tolist()}
                    groups.pop("num_segments", None)
                    grad = np.ones((2 if "ids" in groups else 200, 4), np.float32)
                    seen |= {*fastpool.segment_pool_backward(grad, x, "sum", **groups).ravel().tolist()}
                except (IndexError, ValueError) as error:
                    assert "ids holds" in str(error) or "offsets must" in str(error)
    finally:
        stop.set()
        thread.join()
    assert seen <= {0, 1}
