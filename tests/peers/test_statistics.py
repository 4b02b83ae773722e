"""SciPy's filters with their borders, pandas' rolling windows and NumPy's quantiles, on seeded random calls."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
import xarray
from scipy import ndimage

import fastpool
from tests.arrays import arrange, choose, random_array
from tests.cases import INTERPOLATIONS, flip, log_uniform, repeats
from tests.checks import note

SCIPY_MODES = {"constant": "constant", "edge": "nearest", "reflect": "mirror", "symmetric": "reflect", "wrap": "wrap"}


def border(modes):
    return {"padding_mode": modes, "padding_value": 2 if "constant" in modes else 0}


def filter_case(rng, dtypes):
    shape = tuple(log_uniform(rng, 30) + 3 for _ in range(rng.integers(1, 4)))
    kernel = tuple(log_uniform(rng, min(n + 3, 9)) for n in shape)
    return arrange(rng, random_array(rng, shape, choose(rng, dtypes))), kernel


@pytest.mark.parametrize("mode", SCIPY_MODES)
def test_rank_filters_equal_scipys(rng, mode):
    for _ in repeats(40):
        x, kernel = filter_case(rng, ["u1", "i2", "i4", "f4", "f8"])
        ours = {"kernel_size": kernel, "stride": 1, "padding": "same_lower", **border(mode)}
        theirs = {"input": x.astype(x.dtype.type), "size": kernel, "mode": SCIPY_MODES[mode], "cval": 2}
        taps = math.prod(kernel)
        rank = int(rng.integers(taps))
        with note(f"{x.dtype} {x.shape}, {kernel}, rank {rank}"):
            np.testing.assert_array_equal(fastpool.max_pool(x, **ours), ndimage.maximum_filter(**theirs))
            np.testing.assert_array_equal(fastpool.min_pool(x, **ours), ndimage.minimum_filter(**theirs))
            upper = fastpool.quantile_pool(x, 0.5, **ours, method="higher")
            np.testing.assert_array_equal(upper, ndimage.median_filter(**theirs))
            ranked = fastpool.quantile_pool(x, rank / max(taps - 1, 1), **ours, method="nearest")
            np.testing.assert_array_equal(ranked, ndimage.rank_filter(rank=rank, **theirs))


@pytest.mark.parametrize("mode", SCIPY_MODES)
def test_deviations_equal_scipys_generic_filter(rng, mode):
    for _ in repeats(10):
        x, kernel = filter_case(rng, ["f8"])
        expected = ndimage.generic_filter(x.astype(float), np.std, kernel, mode=SCIPY_MODES[mode], cval=2)
        actual = fastpool.std_pool(x, kernel, 1, "same_lower", **border(mode))
        np.testing.assert_allclose(actual, expected, 1e-12, 1e-13, err_msg=f"{x.shape}, {kernel}")


def test_means_equal_scipys_with_a_mode_for_each_axis(rng):
    for _ in repeats(150):
        x, kernel = filter_case(rng, ["u1", "f8"])
        modes = [choose(rng, list(SCIPY_MODES)) for _ in kernel]
        expected = ndimage.uniform_filter(x.astype(float), kernel, mode=[SCIPY_MODES[m] for m in modes], cval=2)
        actual = fastpool.mean_pool(x, kernel, 1, "same_lower", **border(modes))
        np.testing.assert_allclose(actual, expected, 0, 1e-11, err_msg=f"{x.shape}, {kernel}, {modes}")


@pytest.mark.parametrize("name", ["max", "min", "sum", "mean", "var", "std", "median", "quantile"])
def test_rolling_windows_equal_pandas(rng, name):
    for _ in repeats(40):
        x = rng.normal(size=(log_uniform(rng, 500), 3))
        x[rng.random(x.shape) < choose(rng, [0, 0.1, 0.7])] = np.nan
        window, center, step = log_uniform(rng, 80), flip(rng), choose(rng, [1, 1, 3])
        fewest = int(rng.integers(name != "sum", window + 1))
        ours = theirs = {"ddof": int(rng.integers(3))} if name in ("var", "std") else {}
        if name == "quantile":
            q, method = rng.random(), choose(rng, INTERPOLATIONS)
            ours, theirs = {"q": q, "method": method}, {"q": q, "interpolation": method}
        expected = getattr(pd.DataFrame(x).rolling(window, fewest, center, step=step), name)(**theirs)
        padding = [(window // 2, (window - 1) // 2)] if center else "causal"
        ours = ours | {"kernel_size": window, "stride": step, "padding": padding, "min_count": fewest}
        actual = getattr(fastpool, f"{name}_pool")(x, axes=0, nan_policy="omit", **ours)
        if name == "std":  # the root would magnify the residue of pandas' running sums
            actual, expected = actual**2, expected**2
        np.testing.assert_allclose(actual, expected, 0, 1e-11, err_msg=f"{x.shape}, {ours}")


@pytest.mark.parametrize("method", INTERPOLATIONS)
def test_quantiles_of_the_valid_taps_equal_numpys(rng, method):
    for _ in repeats(15):
        x, kernel, q = rng.normal(size=(14, 17)), tuple(rng.integers(1, 8, 2)), choose(rng, [0, 0.5, 1, rng.random()])
        where, mode = rng.random(x.shape) < 0.7, choose(rng, ["edge", "reflect", "symmetric", "wrap"])
        taps = np.lib.stride_tricks.sliding_window_view(np.pad(np.where(where, x, np.nan), 3, mode), kernel)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            expected = np.nanquantile(taps, q, axis=(2, 3), method=method)
        actual = fastpool.quantile_pool(x, q, kernel, 1, 3, method=method, where=where, padding_mode=mode)
        np.testing.assert_allclose(actual, expected, 0, 1e-15, err_msg=f"{kernel}, {q}, {mode}")


def test_the_mask_method_of_pandas_is_no_mask():
    assert fastpool.mean_pool(pd.Series([1.0, 3.0]), 2).tolist() == [2]
    assert fastpool.mean_pool(pd.DataFrame({"mask": [1.0, 3.0]}), (2, 1)).tolist() == [[2]]


def test_arrays_that_need_a_companion_are_told_which():
    with pytest.raises(TypeError, match=r"fastpool\.xarray"):
        fastpool.mean_pool(xarray.DataArray(np.ones(4)).chunk(2), 2)
    with pytest.raises(TypeError, match=r"fastpool\.torch"):
        fastpool.mean_pool(torch.ones(4, dtype=torch.bfloat16), 2)
