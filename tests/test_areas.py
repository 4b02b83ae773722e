"""Area pooling."""

import numpy as np
import pytest

import fastpool
from fastpool._inspect import traced
from tests.arrays import DTYPES, INTEGERS, limits, random_array
from tests.cases import ROUNDINGS, repeats
from tests.checks import assert_close, assert_equal, assert_same_bits, check, methods_of
from tests.region_cases import area_call

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_random_calls(rng, dtype):
    for _ in repeats(30):
        name, args, options = area_call(rng, dtype)
        check(name, *args, **options)


def test_shares():
    assert fastpool.area_pool([0, 9, 0], 2).tolist() == [3, 3]
    assert fastpool.area_pool([0, 6], 3).tolist() == [0, 3, 6]
    assert fastpool.area_pool([0, 9, 3], 2, nodata=0).tolist() == [9, 5]
    assert_equal(fastpool.area_pool([1, 1, 1, np.nan, 1, 1], 4), np.array([1, 1, np.nan, 1]))


def test_whole_ratios_are_plain_means(rng):
    x = rng.integers(2**62, 2**63, (6, 8))
    assert "weighted" not in methods_of("area_pool", x, (3, 2))
    assert_same_bits(fastpool.area_pool(x, (3, 2), dtype=x.dtype), fastpool.mean_pool(x, (2, 4), dtype=x.dtype))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_the_ends_of_an_integer_type_stay_there(isa, dtype, rounding):
    for value in limits(dtype):
        y = fastpool.area_pool(np.full((1009, 1013), value, dtype), (7, 5), dtype=dtype, rounding=rounding)
        assert max(abs(int(one) - value) for one in y.flat) <= (dtype.itemsize > 2) + abs(value) * 1e-13


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(1_000_003,), (200_003, 5), (5, 200_003)])
def test_long_cells_keep_the_bound_and_large_values_do_not_overflow(isa, dtype, shape):
    for value in np.array([0.1, limits(dtype)[1] / 2], dtype).tolist():
        y = fastpool.area_pool(np.full(shape, value, dtype), 2)
        assert_close(y, np.full(y.shape, value), value)


@pytest.mark.parametrize(
    ("size", "options", "error", "message"),
    [
        (2, {}, ValueError, r"output_size=2, axes=\(0, 1\)"),
        ((2,) * 4, {}, ValueError, "output_size must have from 1 to 3"),
        ((2, -1), {}, ValueError, "output_size"),
        ((2, 2.5), {}, TypeError, "output_size"),
        ((2, 2), {"axes": (0, 1, 2)}, ValueError, "output_size"),
        ((2**40, 2**40), {}, MemoryError, "too large"),
        ((2, 2), {"dtype": "i2"}, TypeError, "dtype"),
        ((2, 2), {"dtype": "u1", "where": False}, ValueError, "fill_value"),
    ],
)
def test_errors_name_the_cause(size, options, error, message):
    with pytest.raises(error, match=message):
        fastpool.area_pool(np.ones((9, 9, 3), np.uint8), size, **options)


@pytest.mark.plans
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("gaps", [{}, {"nan_policy": "omit"}], ids=str)
@pytest.mark.parametrize("length", [2_002, 20_002, 200_002])
def test_axes_that_shrink_go_before_those_that_grow(length, gaps, order):
    shape = (3, length)[::order]
    with traced() as runs:
        fastpool.area_pool(np.ones(shape, np.float32), shape[::-1], **gaps)
    assert runs[0].work < 100 * length


@pytest.mark.parametrize("dtype", ["u1", "i4", "u8", "f4", "f8"])
@pytest.mark.parametrize(("shape", "size"), [((1001, 3), (2, 40)), ((3, 1001), (40, 2)), ((3, 700, 2), (7, 3, 5))])
def test_long_cells_beside_an_axis_that_grows(rng, shape, size, dtype):
    x = random_array(rng, shape, dtype)
    check("area_pool", x, size, dtype=dtype)
    check("area_pool", x, size, where=rng.random(shape) < 0.5)
