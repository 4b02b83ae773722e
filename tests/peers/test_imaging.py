"""TensorStore's downsampling and SciPy's filters."""

import numpy as np
import pytest
import tensorstore
from scipy import ndimage

import fastpool
from tests.arrays import random_array
from tests.checks import assert_equal


@pytest.mark.parametrize("method", ["mean", "min", "max", "mode"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "u4", "i8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("factors", [(2, 2, 2), (1, 2, 2), (3, 4, 2)], ids=str)
def test_tiles_equal_tensorstore(rng, method, dtype, order, factors):
    x = np.asarray(random_array(rng, (13, 21, 67), dtype), order=order)
    expected = tensorstore.downsample(tensorstore.array(x), factors, method).read().result()
    options = {"dtype": x.dtype} if method == "mean" else {}
    assert_equal(getattr(fastpool, f"{method}_pool")(x, factors, ceil_mode=True, **options), expected)


@pytest.mark.parametrize(
    ("name", "peer"), [("min_pool", ndimage.minimum_filter), ("median_pool", ndimage.median_filter)]
)
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("kernel", [(3, 3), (5, 7), (1, 9), (3, 3, 3)], ids=str)
def test_stride_one_equals_scipy_inside_the_border(rng, name, peer, dtype, kernel):
    x = random_array(rng, (9, 23, 75)[-len(kernel) :], dtype)
    inside = tuple(slice(k // 2, length - k // 2) for k, length in zip(kernel, x.shape, strict=True))
    np.testing.assert_array_equal(getattr(fastpool, name)(x, kernel, 1), peer(x, kernel)[inside])
