"""A statistic overflows, underflows or loses its digits only if the exact one does."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import fastpool
from tests.arrays import FLOATS, arrange, extreme_array, limits
from tests.cases import ROUNDINGS, repeats
from tests.checks import assert_same_bits, check

MEANS = {
    "mean_pool": lambda x: fastpool.mean_pool(x, None),
    "masked": lambda x: fastpool.mean_pool(x, None, where=np.ones(x.shape, bool), nan_policy="omit"),
    "with a deviation": lambda x: fastpool.pool(x, ["mean", "std"], None)["mean"],
    "avg_pool1d": lambda x: fastpool.avg_pool1d(x, len(x)),
    "adaptive": lambda x: fastpool.adaptive_avg_pool1d(x, 1),
    "offsets": lambda x: fastpool.segment_pool(x, "mean", offsets=[0, len(x)]),
    "ids": lambda x: fastpool.segment_pool(x, "mean", ids=np.zeros(len(x), int)),
    "area": lambda x: fastpool.area_pool(np.stack([x] * 3), (2, 1)),
    "pyramid": lambda x: fastpool.pyramid(x, [2, None])[-1],
}


def nearest(exact, dtype):
    """The float that is nearest to a fraction, and of two such the even one."""
    near = np.dtype(dtype).type(float(exact))
    candidates = [np.nextafter(near, -np.inf, dtype=dtype), near, np.nextafter(near, np.inf, dtype=dtype)]
    return min(candidates, key=lambda c: (abs(Fraction(float(c)) - exact), c.view(f"u{c.itemsize}") % 2))


def exact_deviation(x):
    values = [Fraction(value) for value in x.ravel().tolist()]
    mean = sum(values) / len(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / len(values))


@pytest.mark.parametrize("mean", MEANS.values(), ids=MEANS)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("length", [4, 64, 4096])
def test_a_mean_of_the_largest_numbers_is_finite(isa, mean, dtype, length):
    large = 2.0 ** (ml_dtypes.finfo(dtype).maxexp - 1)
    assert (mean(np.full(length, large, dtype)).astype(float) == large).all()
    assert (mean(np.repeat([large, -large], length // 2).astype(dtype)).astype(float) == 0).all()
    lowest, _ = limits(dtype)
    np.testing.assert_allclose(mean(np.full(length, lowest, dtype)).astype(float), lowest, 1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_sum_overflows_only_if_it_ends_too_large(isa, dtype):
    large = np.finfo(dtype).max
    x = np.array([[large, large, -large], [large, large, 1], [np.inf, large, large], [1, 2, 3]], dtype)
    assert fastpool.sum_pool(x, (1, 3)).ravel().tolist() == [large, np.inf, np.inf, 6]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_overflow_changes_no_bit_of_other_windows(rng, isa, dtype):
    x = rng.normal(size=(40, 50)).astype(dtype)
    spiked = x.copy()
    spiked[:2, :2] = np.finfo(dtype).max
    assert_same_bits(fastpool.mean_pool(spiked, 3, 1)[2:], fastpool.mean_pool(x, 3, 1)[2:])


def test_threads_that_share_a_window_agree_on_its_overflow():
    x = np.ones(3_000_000, np.float32)
    x[-5:] = 3e38
    results = [fastpool.mean_pool(x, None, threads=threads) for threads in (1, 2, 5)]
    np.testing.assert_allclose(results[0], 5 * 3e38 / x.size, 1e-5)
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sums_and_means_of_integers_are_rounded_once(rng, isa, dtype):
    tie = 2**60 + 2 ** (60 - np.finfo(dtype).nmant - 1)
    for taps in 1, 3, 7:
        x = tie + rng.integers(-1, 2, (30, taps))
        totals = [sum(row) for row in x.tolist()]
        sums = [nearest(Fraction(total), dtype) for total in totals]
        means = [nearest(Fraction(total, taps), dtype) for total in totals]
        assert fastpool.sum_pool(x, (1, taps), dtype=dtype).ravel().tolist() == sums
        assert fastpool.mean_pool(x, (1, taps), dtype=dtype).ravel().tolist() == means
        assert fastpool.segment_pool(x.T, "mean", ids=[0] * taps, dtype=dtype).ravel().tolist() == means


def test_the_deviation_of_nanosecond_stamps(isa):
    assert fastpool.std_pool(17 * 10**17 + np.array([1, 101]), 2).tolist() == [50]


@pytest.mark.parametrize(
    ("dtype", "offset", "step"),
    [("i8", 17 * 10**17, 1), ("i8", -(2**63), 1), ("u8", 2**64 - 100, 1), ("f8", 1e15, 0.125), ("f4", 1e6, 0.0625)],
)
@pytest.mark.parametrize("shape", [(3,), (700,), (3, 5), (4, 3, 50)])
def test_a_small_spread_far_from_zero_keeps_its_digits(rng, isa, dtype, offset, step, shape):
    x = arrange(rng, (rng.integers(100, size=shape) * step).astype(dtype) + np.array(offset, dtype))
    boxed = fastpool.std_pool(x, (None,) * x.ndim, dtype=np.float64)
    grouped = fastpool.segment_pool(x, "std", ids=np.zeros(shape, int), dtype=np.float64)
    np.testing.assert_allclose([boxed.item(), grouped.item()], exact_deviation(x), 1e-12)


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
@pytest.mark.parametrize("size", [(7, 7), (224, 398), (500, 3), (700, 601)])
def test_a_constant_area_gives_its_own_value(isa, dtype, size):
    for value in 255, 0.1:
        x = np.full((501, 501), value, dtype)
        assert (fastpool.area_pool(x, size) == x[0, 0]).all()


def test_a_float_area_of_wide_integers_is_rounded_once(isa):
    for value in 1_700_000_000_000_001, 2**53 - 2:
        assert fastpool.area_pool(np.full(7, value), 2).tolist() == [value] * 2
    assert fastpool.area_pool([2**62 + 1, -(2**63), 2**62 + 1], 2).tolist() == [2 / 3] * 2


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_an_area_of_wide_integers_is_exact(rng, dtype, rounding):
    assert fastpool.area_pool(np.full(5, 2**60 + 1), 2, dtype=np.int64, rounding=rounding).tolist() == [2**60 + 1] * 2
    for shape, size in ((5,), 2), ((101, 103, 53), (2, 3, 2)):
        check("area_pool", extreme_array(rng, shape, dtype), size, dtype=dtype, rounding=rounding)


@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("i8"), np.dtype("u8")], ids=str)
def test_extreme_values(rng, dtype):
    methods = ["mean", "std", "var", *["sum"] * (dtype.kind not in "iu")]
    for _ in repeats(10):
        x = arrange(rng, extreme_array(rng, (9, 40), dtype, special=True))
        gaps = {"nan_policy": "omit", "where": rng.random(x.shape) < 0.8} if rng.random() < 0.5 else {}
        check("pool", x, methods, (3, 5), 1, "same", **gaps)
        check("mean_pool", x, (2, 30), 1, "same", padding_mode="reflect", **gaps)
        check("segment_pool", x, methods, ids=rng.integers(3, size=9), **gaps)
        check("area_pool", x, (4, 7), **gaps)
        check("pyramid", x, [2, 3], "mean", dtype=np.float32 if dtype.kind in "iu" else None, **gaps)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("layout", ["c", "swapped"])
def test_a_gradient_overflows_only_if_it_ends_too_large(rng, isa, dtype, channels_last, layout):
    large = 2.0 ** (ml_dtypes.finfo(dtype).maxexp - 1)
    terms = np.array([large, large, -large], dtype)
    grad = arrange(rng, np.stack([terms, terms / 4]).astype(dtype), layout)
    x = np.array([[0, 0, 1, 0, 0]] * 2, dtype)
    if channels_last:
        found = fastpool.max_pool1d_backward(grad.T.copy(), x.T.copy(), 3, 1, channels_last=True).T
    else:
        found = fastpool.max_pool1d_backward(grad, x, 3, 1)
    assert found.tolist() == [[0, 0, large, 0, 0], [0, 0, large / 4, 0, 0]]

    image, boxes = np.ones((1, 1, 1, 1), dtype), np.zeros((3, 5))
    for backward in fastpool.roi_pool_backward, fastpool.roi_align_backward:
        assert backward(arrange(rng, terms.reshape(3, 1, 1, 1), layout), image, boxes).item() == large
