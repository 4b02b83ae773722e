"""Sliding, adaptive and quantized averages."""

import numpy as np
import pytest

import fastpool
from tests.arrays import DTYPES, arrange, choose, random_array
from tests.cases import (
    ROUNDINGS,
    adaptive_case,
    divisor_options,
    flip,
    random_geometry,
    random_shape,
    repeats,
    sliding_case,
)
from tests.checks import assert_close, check

pytestmark = pytest.mark.kernels


def result_options(rng, dtype):
    types = [np.float32, np.float64] + ([] if dtype.kind == "b" else [None, None, None, dtype])
    return {"dtype": choose(rng, types), "rounding": choose(rng, ROUNDINGS)}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_sliding(rng, dtype):
    for _ in repeats(50):
        n, x, options = sliding_case(rng, dtype, special=flip(rng, 0.3))
        check(f"avg_pool{n}d", x, **options, **divisor_options(rng), **result_options(rng, dtype))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_adaptive(rng, dtype):
    for _ in repeats(15):
        n, x, size, options = adaptive_case(rng, dtype, special=flip(rng, 0.3))
        check(f"adaptive_avg_pool{n}d", x, size, **options, **result_options(rng, dtype))


@pytest.mark.exhaustive
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("divisor", [2, 3, 6, 9, 49, 255, -2, -1, 65536])
def test_every_16_bit_sum_is_rounded_exactly(rounding, divisor):
    check(
        "avg_pool1d",
        np.arange(-32767, 32768, dtype=np.int16).reshape(257, 255),
        1,
        divisor_override=divisor,
        rounding=rounding,
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(1, 2048, 2048, 1), (1, 1, 200_000, 1), (1, 200_000, 1, 1), (1, 256, 256, 19)])
def test_huge_windows_keep_the_error_bound(isa, dtype, shape):
    x = np.full(shape, 0.1, dtype)
    exact = x[:, :1, :1].astype(np.float64)
    assert_close(fastpool.avg_pool2d(x, shape[1:3], channels_last=True), exact, exact)
    assert_close(fastpool.adaptive_avg_pool2d(x, 1, channels_last=True), exact, exact)


@pytest.mark.parametrize("outlier", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("kernel", [3, 15, 31])
def test_an_outlier_affects_only_its_own_windows(rng, outlier, kernel):
    x = rng.random((40, 70), np.float32)
    x[3, 5] = outlier
    check("avg_pool2d", x, kernel, 1)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2"])
def test_quantized(rng, dtype):
    for _ in repeats(30):
        x = arrange(rng, np.moveaxis(random_array(rng, random_shape(rng, 2), dtype), 1, -1))
        options = random_geometry(rng, x.shape, (1, 2))
        while options.pop("dilation") != 1:
            options = random_geometry(rng, x.shape, (1, 2))
        low, zero, high = sorted(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 3).tolist())
        options |= {"activation_min": choose(rng, [None, low]), "activation_max": choose(rng, [None, high])}
        check("quantized.max_pool2d", x, **options)
        check("quantized.avg_pool2d", x, count_include_pad=flip(rng), zero_point=zero, **options)
