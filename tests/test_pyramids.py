"""Pyramids."""

import numpy as np
import pytest

import fastpool
from fastpool._inspect import traced
from tests.arrays import DTYPES
from tests.cases import repeats
from tests.checks import assert_same_bits, check
from tests.region_cases import PYRAMID_METHODS, pyramid_call

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("method", PYRAMID_METHODS)
def test_random_calls(rng, method, dtype):
    for _ in repeats(12 if method in ("mean", "sum") else 4):
        name, args, options = pyramid_call(rng, dtype, method)
        check(name, *args, **options)


def test_rounding_does_not_pile_up():
    x = np.uint8([0, 1, 0, 1, 1, 2, 0, 0])
    assert [level.tolist() for level in fastpool.pyramid(x, [2] * 3)] == [[0, 0, 2, 0], [0, 1], [1]]
    assert [level.tolist() for level in fastpool.pyramid(x, [2] * 3, cascade=True)] == [[0, 0, 2, 0], [0, 1], [0]]


@pytest.mark.parametrize("method", ["mean", "max", "min", "median", "mode"])
@pytest.mark.parametrize("fill", [-99, 99])
@pytest.mark.parametrize(
    ("gap", "options"), [(np.nan, {"nan_policy": "omit"}), (7, {"nodata": 7}), (7, {"where": [0, 0, 1, 1]})]
)
def test_a_cascade_never_pools_its_fill(method, fill, gap, options):
    levels = fastpool.pyramid([gap, gap, 4.0, 4], [2, 2], method, cascade=True, fill_value=fill, **options)
    assert [level.tolist() for level in levels] == [[fill, 4], [4]]


def test_a_cascade_leaves_out_a_ragged_window_that_fell_short():
    levels = fastpool.pyramid([1.0, 3, 5, 7, 9], [2, 3], cascade=True, min_count=2, fill_value=-99)
    assert [level.tolist() for level in levels] == [[2, 6, -99], [4]]


@pytest.mark.parametrize("wrap", [np.asarray, np.ma.array])
def test_a_cascade_keeps_a_valid_result_that_equals_nodata(wrap):
    levels = fastpool.pyramid(wrap(np.int16([-1, 1, 4, 4])), [2, 2], cascade=True, nodata=0, fill_value=-99)
    assert [level.tolist() for level in levels] == [[0, 4], [2]]


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4"])
def test_sums_widen_as_levels_grow(rng, isa, dtype):
    x = (np.iinfo(dtype).max - rng.integers(3, size=(1031, 517))).astype(dtype)
    for n, level in enumerate(fastpool.pyramid(x, [2] * 12), 1):
        assert_same_bits(level, fastpool.mean_pool(x, 2**n, ceil_mode=True, dtype=dtype))


@pytest.mark.parametrize("method", ["mean", "sum", "max"])
@pytest.mark.parametrize("options", [{}, {"nodata": 0}])
def test_later_levels_cost_less_than_the_first(method, options):
    x, work = np.ones((1001, 1000), np.float32), []
    for levels in 2, 9:
        with traced() as runs:
            fastpool.pyramid(x, [2] * levels, method, **options)
        work.append(sum(run.work for run in runs))
    assert work[1] < 1.5 * work[0]


def test_each_entry_picks_its_own_axes():
    levels = fastpool.pyramid(np.ones((8, 8, 9)), [(2, 2), (2, 1, 1), (None,), (2**40,), (2**40,)])
    assert [level.shape for level in levels] == [(8, 4, 5), (4, 4, 5), (4, 4, 1), (4, 4, 1), (4, 4, 1)]
    assert fastpool.pyramid([1], []) == fastpool.pyramid([1], [], axes=0) == []
    with pytest.raises(ValueError, match="axes"):
        fastpool.pyramid([1], [], axes=1)


def test_masked_levels_keep_the_fill_value():
    x = np.ma.array(np.int16([1, 2, 3, 4, 5]), mask=[1, 1, 0, 0, 1], fill_value=-9)
    assert [level.filled().tolist() for level in fastpool.pyramid(x, [2, 2])] == [[-9, 4, -9], [4, -9]]


@pytest.mark.parametrize(
    ("factors", "options", "error", "message"),
    [
        (2, {}, TypeError, "an entry for each level"),
        ([2, 0], {}, ValueError, r"factors\[1\]"),
        ([2.0], {}, TypeError, r"factors\[0\]"),
        ([2], {"method": "std"}, ValueError, "method"),
        ([2], {"method": "max", "dtype": "f4"}, TypeError, "dtype"),
        ([2], {"method": "max", "rounding": "up"}, ValueError, "rounding"),
        ([2], {"cascade": "yes"}, TypeError, "cascade"),
        ([2, 2], {"where": False}, ValueError, "fill_value"),
    ],
)
def test_errors_name_the_cause(factors, options, error, message):
    with pytest.raises(error, match=message):
        fastpool.pyramid(np.ones((9, 9), np.uint8), factors, **options)
