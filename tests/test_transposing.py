"""Small planes that are pooled side by side, one in each lane."""

import numpy as np
import pytest

import fastpool
from fastpool._core import VECTOR_BYTES
from fastpool._inspect import forcing, traced
from tests import reference
from tests.arrays import DTYPES, FLOATS, LAYOUTS, arrange, choose, random_array
from tests.cases import flip, repeats
from tests.checks import check, methods_of

pytestmark = pytest.mark.kernels


def planes(rng, dtype, layout="c"):
    shape = choose(rng, [1, 2]), rng.integers(33, 140), rng.integers(9, 14), rng.integers(9, 14)
    return arrange(rng, random_array(rng, shape, dtype, special=flip(rng, 0.3)), layout)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype(rng, dtype):
    with forcing("transpose"):
        ran = methods_of("adaptive_max_pool2d", planes(rng, dtype), (9, 16), return_indices=flip(rng))
    assert "transpose" in ran
    for _ in repeats(2):
        x, size = planes(rng, dtype), tuple(rng.integers(5, 17, 2))
        check("adaptive_avg_pool2d", x, size, dtype=np.float32 if dtype.kind == "b" else None)
        check(choose(rng, ["min_pool", "mean_pool"]), x, 7, 2, 3, axes=(2, 3), nodata=1)


@pytest.mark.parametrize("layout", sorted({*LAYOUTS} - {"channels_last", "fortran", "transposed"}))
def test_every_layout_that_keeps_planes_whole(rng, layout):
    ran = set()
    for dtype in np.uint8, np.int16, np.float32, np.float64:
        ran |= methods_of("adaptive_max_pool2d", planes(rng, dtype, layout), 7, return_indices=flip(rng))
    assert "transpose" in ran


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_gradients_and_norms(rng, dtype):
    x = planes(rng, dtype)
    y = reference.adaptive_avg_pool2d(x, 7)
    with forcing("transpose"):
        assert "transpose" in methods_of("adaptive_avg_pool2d_backward", random_array(rng, y.shape, dtype), x)
    ran = methods_of("lp_pool2d", x, choose(rng, [1, 2, 3]), (2, 5), (1, 3))
    assert "transpose" in ran or dtype == np.float64  # whose few lanes such rows may fill


@pytest.mark.parametrize("columns", [slice(10), slice(8)], ids=["unread", "cropped"])
def test_planes_with_gaps_are_transposed_only_by_whole_vectors(isa, columns):
    x = np.ones((30, 299, 10), "u1")[..., columns]
    with traced() as runs:
        fastpool.avg_pool2d(x, 2, 3)
    assert "transpose" not in runs[0].methods or VECTOR_BYTES[isa] <= 30
