"""Groups, areas and pyramids against SciPy, OpenCV and TensorStore."""

import cv2
import numpy as np
import pytest
import tensorstore as ts
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import fastpool

STATISTICS = {
    "sum": "sum_labels",
    "mean": "mean",
    "max": "maximum",
    "min": "minimum",
    "var": "variance",
    "std": "standard_deviation",
}


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")  # SciPy's, for labels that it isn't asked about
@pytest.mark.parametrize("method", STATISTICS)
def test_label_statistics_are_scipys(rng, method):
    for _ in range(20):
        shape = rng.integers(1, 30, rng.integers(1, 4))
        x, labels = rng.normal(size=shape), rng.integers(rng.integers(1, 30), size=shape)
        present = np.unique(labels)
        expected = getattr(ndimage, STATISTICS[method])(x, labels, present)
        assert_allclose(fastpool.segment_pool(x, method, ids=labels)[present], expected, atol=1e-12)
        if method == "max":
            _, indices = fastpool.segment_pool(x, method, ids=labels, return_indices=True)
            assert_array_equal(
                np.transpose(np.unravel_index(indices[present], shape)), ndimage.maximum_position(x, labels, present)
            )


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
def test_shrinking_is_opencvs_inter_area(rng, dtype):
    for _ in range(30):
        shape = (*rng.integers(2, 200, 2), *rng.choice([1, 3, 4], rng.integers(2)))
        x, size = rng.uniform(0, 250, shape).astype(dtype), rng.integers(1, shape[:2]).tolist()
        ours = fastpool.area_pool(x, size, axes=(0, 1), dtype=dtype)
        theirs = cv2.resize(x, size[::-1], interpolation=cv2.INTER_AREA).reshape(ours.shape)
        assert_allclose(ours.astype(float), theirs, atol=1e-3 if "f" in dtype else 1)


@pytest.mark.parametrize("method", ["mean", "max", "min", "mode"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8"])
def test_levels_are_tensorstores(rng, method, dtype):
    for _ in range(8):
        x = rng.integers(5 if method == "mode" else 128, size=rng.integers(1, 40, 3)).astype(dtype)
        factors = rng.integers(1, 4, (3, 3))
        for level, factor in zip(fastpool.pyramid(x, factors, method), factors.cumprod(0), strict=True):
            assert_array_equal(level, ts.downsample(ts.array(x), factor.tolist(), method).read().result(), strict=True)
