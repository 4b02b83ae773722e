"""Many threads at once. On free-threaded Python, nothing but fastpool itself keeps them apart."""

import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastpool

pytestmark = pytest.mark.free_threading

THREADS, CALLS = 8, 60_000


def call_on_changing_shapes(seed):
    """More shapes and options than the caches hold, so that threads replace each other's entries."""
    rng = np.random.default_rng(seed)
    data = rng.integers(100, size=40_000)
    data = [data.astype(dtype) for dtype in ("f4", "i2", "f8")]
    for kind, count, kernel, dtype, fill in rng.integers(0, [5, 300, 6, 3, 3000], (CALLS // THREADS, 5)).tolist():
        rows = 16 if fill < 100 else 1
        blocks = data[dtype][: rows * (count + 1) * (kernel + 1)].reshape(rows, count + 1, kernel + 1)
        x = blocks.reshape(rows, -1)
        if kind == 0:
            actual, expected = fastpool.max_pool1d(x, kernel + 1), blocks.max(2)
        elif kind == 1:
            actual, expected = fastpool.sum_pool(x, (kernel + 1,), fill_value=fill), blocks.sum(2)
        elif kind == 2:
            actual, expected = fastpool.min_pool(x, (kernel + 1,), where=True, fill_value=fill), blocks.min(2)
        elif kind == 3:
            actual, expected = fastpool.adaptive_max_pool1d(x, count + 1, True)[1] % (kernel + 1), blocks.argmax(2)
        else:
            offsets = np.arange(count + 2) * (kernel + 1)
            actual, expected = fastpool.segment_pool(x, "sum", offsets=offsets, axis=1), blocks.sum(2)
        assert np.array_equal(actual, expected), (kind, blocks.shape)


def test_eight_threads_make_60_000_calls():
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(call_on_changing_shapes, range(THREADS)))
    assert not (sysconfig.get_config_var("Py_GIL_DISABLED") and sys._is_gil_enabled())
