"""Pooling over any axes, with missing data."""

import numpy as np
import pytest

import fastpool
from tests import reference
from tests.arrays import DTYPES, INTEGERS, choose
from tests.cases import (
    ROUNDINGS,
    any_axes_case,
    flip,
    missing_data,
    repeats,
)
from tests.checks import check


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", ["max_pool", "min_pool", "mean_pool", "sum_pool", "median_pool"])
def test_reductions(rng, name, dtype):
    for _ in repeats(12):
        x, options = any_axes_case(rng, dtype, special=True)
        if name in ("mean_pool", "sum_pool", "median_pool"):
            options["dtype"] = choose(rng, [None, None, None if dtype.kind == "b" else dtype, np.float32, np.float64])
        if name in ("mean_pool", "median_pool"):
            options["rounding"] = choose(rng, ROUNDINGS)
        if flip(rng):
            options |= missing_data(rng, x)
        elif name in ("max_pool", "min_pool"):
            options["return_indices"] = flip(rng)
        check(name, x, **options)


@pytest.mark.parametrize("dtype", [np.dtype(bool), *INTEGERS], ids=str)
def test_mode(rng, dtype):
    for _ in repeats(15):
        x, options = any_axes_case(rng, dtype)
        check("mode_pool", x, **options, **(missing_data(rng, x) if flip(rng, 0.3) else {}))


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f4"])
@pytest.mark.parametrize(("kernel", "stride"), [((2, 2), 2), ((3, 3), 1), ((2, 2, 2), 2)])
@pytest.mark.parametrize("order", "CF")
def test_median_and_mode_of_common_windows(rng, dtype, kernel, stride, order):
    x = rng.integers(0, 5, (21, 9, 71)).astype(dtype, order=order)
    for name in ["median_pool"] if dtype == "f4" else ["median_pool", "mode_pool"]:
        check(name, x, kernel, stride, ceil_mode=True)


def test_output_shape(rng):
    for _ in repeats(200):
        x, options = any_axes_case(rng, bool)
        assert fastpool.output_shape(x.shape, **options) == reference.output_shape(x.shape, **options), (
            x.shape,
            options,
        )
