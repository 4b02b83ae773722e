"""Max pooling over sliding, adaptive and fractional windows."""

import numpy as np
import pytest

import fastpool
from tests.arrays import DTYPES, arrange, choose
from tests.cases import (
    adaptive_case,
    fractional_case,
    repeats,
    sliding_case,
)
from tests.checks import assert_same_bits, check

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("indices", [False, True])
class TestRandomCases:
    def test_sliding(self, rng, dtype, indices):
        for _ in repeats(40):
            n, x, options = sliding_case(rng, dtype, special=True)
            check(f"max_pool{n}d", x, return_indices=indices, index_dtype=choose(rng, [np.int32, np.int64]), **options)

    def test_adaptive(self, rng, dtype, indices):
        for _ in repeats(8):
            n, x, size, options = adaptive_case(rng, dtype, special=True)
            check(f"adaptive_max_pool{n}d", x, size, return_indices=indices, **options)

    def test_fractional(self, rng, dtype, indices):
        for _ in repeats(5):
            n, x, options = fractional_case(rng, dtype, special=True)
            check(f"fractional_max_pool{n}d", x, return_indices=indices, **options)


@pytest.mark.parametrize("layout", ["c", "channels_last", "fortran"])
@pytest.mark.parametrize(("dtype", "side"), [("i1", 17), ("u1", 31), ("i2", 257), ("f2", 257)])
def test_a_window_may_have_more_taps_than_its_dtype_can_count(rng, dtype, side, layout):
    x = np.zeros((1, 35 if side < 100 else 2, side, side), dtype)
    x[..., -1, -2:] = 1
    check("max_pool2d", arrange(rng, x, layout), side, return_indices=True)


def test_fractional_windows_follow_the_seed_and_ratio(rng, isa):
    x = rng.random((2, 3, 25, 31))
    a, b, c = (fastpool.fractional_max_pool2d(x, 2, output_ratio=0.6, rng=s) for s in (1, np.random.default_rng(1), 2))
    assert a.shape == (2, 3, 15, 18)
    assert_same_bits(a, b)
    assert not np.array_equal(a, c)
