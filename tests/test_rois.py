"""Detection boxes."""

import numpy as np
import pytest

import fastpool
from fastpool._inspect import small_tiles, traced
from tests.arrays import FLOATS, arrange
from tests.cases import repeats
from tests.checks import assert_close, assert_same_bits, check
from tests.region_cases import roi_call

pytestmark = [pytest.mark.kernels, pytest.mark.every_method]

NAMES = ["roi_pool", "roi_align", "roi_pool_backward", "roi_align_backward"]
X = np.arange(40, dtype=np.float32).reshape(2, 1, 4, 5)


def call(name, x, boxes, size=2, **options):
    if not name.endswith("backward"):
        return getattr(fastpool, name)(x, boxes, size, **options)
    return getattr(fastpool, name)(np.ones((len(boxes), x.shape[1], size, size), x.dtype), x, boxes, **options)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_random_calls(rng, name, dtype):
    for _ in repeats(30):
        _, args, options = roi_call(rng, dtype, name)
        check(name, *args, **options)


@pytest.mark.parametrize("name", NAMES)
def test_every_thread_count_gives_the_same_bits(rng, name):
    for _ in repeats(5):
        _, args, options = roi_call(rng, np.dtype("f4"), name)
        with small_tiles():
            assert_same_bits(*(getattr(fastpool, name)(*args, **options, threads=threads) for threads in (1, 3)))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("images", [1, 2])
def test_results_have_the_inputs_memory_order(rng, name, images):
    x, boxes = np.ones((images, 3, 4, 5), np.float32), [[0, 0, 0, 3, 3]] * 4
    assert call(name, x, boxes).flags.c_contiguous
    assert np.moveaxis(call(name, arrange(rng, x, "channels_last"), boxes), 1, -1).flags.c_contiguous


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("far", [1e6, 2.0**31, 1e18, 1e39, 1e308])
def test_work_follows_the_part_of_a_box_in_the_image(name, far):
    boxes = [[0, -far, -far, far, far], [1, far, far, -far, -far], [0, 0, 0, far, far], [1, far, 0, far, 3]]
    ratios = [{"sampling_ratio": n, "aligned": True} for n in (-1, 2, 10**9, 10**30)] if "align" in name else []
    for options in [{}, {"spatial_scale": 16}, *ratios]:
        with traced() as runs:
            y = call(name, X, boxes, 3, **options)
        assert runs[0].work < 5000
        assert ((y >= 0) & (y < 40)).all()


def test_a_huge_box_still_has_its_image():
    assert fastpool.roi_pool(X, [[1, 0, 0, 1e30, 1e30]], 2).ravel().tolist() == [39, 0, 0, 0]
    assert_close(fastpool.roi_align(np.ones_like(X), [[0, 0, 0, 1e6, 1e6]], 1), 20 / 1e12, 20 / 1e12)


def test_many_samples_give_the_integral():
    y = fastpool.roi_align(X.astype(float), [[0, 0.5, 1, 3.25, 2]], 1, sampling_ratio=10**12)
    assert_close(y, 9.375, 40)


@pytest.mark.parametrize("layout", ["c", "channels_last", "swapped"])
def test_a_large_box_keeps_the_bound_in_little_scratch(rng, isa, layout):
    x = arrange(rng, np.full((1, 2, 1500, 1700), 0.1, np.float32), layout)
    with traced() as runs:
        assert_close(fastpool.roi_align(x, [[0, 0, 0, 1699, 1499]], 1), float(x.flat[0]), 0.1)
        assert fastpool.roi_pool(x, [[0, 0, 0, 1699, 1499]], 1).tolist() == x[..., :1, :1].tolist()
    assert max(run.scratch for run in runs) < 5 << 20


def test_nan_stays_in_the_bins_that_give_it_weight():
    x = np.float32([[[[1, 2, np.nan, 4]]]])
    for y in (
        fastpool.roi_align(x, [[0, 0, 0, 4, 1]], (1, 4), aligned=True),
        fastpool.roi_pool(x, [[0, 0, 0, 3, 0]], (1, 4)),
    ):
        np.testing.assert_array_equal(y, x)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("box", "error", "message"),
    [
        *[
            ([image, 0, 0, 1, 1], IndexError, r"boxes\[1\] names image")
            for image in (2, -1, -0.5, 2**32, 1e300, np.nan)
        ],
        ([0.5, 0, 0, 1, 1], ValueError, "whole image number"),
        *[
            ([0, 0, corner, 1, 1], ValueError, r"finite corners, but boxes\[1\]")
            for corner in (np.nan, np.inf, -np.inf)
        ],
    ],
)
def test_bad_boxes_leave_out_alone(name, box, error, message):
    boxes = [[0, 0, 0, 1, 1], box]
    out = np.full_like(call(name, X, boxes[:1] * 2), 7)
    with pytest.raises(error, match=message):
        call(name, X, boxes, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"input": X[0]}, ValueError, r"\(N, C, H, W\)"),
        ({"input": X[:, :, :0]}, ValueError, "rows and columns"),
        ({"input": X.astype(int)}, TypeError, "dtype of input"),
        ({"input": np.ma.array(X)}, TypeError, "masked"),
        ({"boxes": np.zeros((3, 4))}, ValueError, r"\(K, 5\)"),
        ({"boxes": [np.zeros((1, 5))]}, ValueError, r"\(k, 4\)"),
        ({"boxes": [np.zeros((1, 4))] * 3}, IndexError, "image 2"),
        ({"boxes": "all"}, TypeError, "boxes"),
        ({"output_size": (2, 2, 2)}, ValueError, "output_size"),
        ({"output_size": 2**40}, MemoryError, "too large"),
        ({"spatial_scale": 0}, ValueError, "spatial_scale"),
        ({"sampling_ratio": 1.5}, TypeError, "sampling_ratio"),
        ({"aligned": "yes"}, TypeError, "aligned"),
    ],
)
def test_errors_name_the_cause(changes, error, message):
    with pytest.raises(error, match=message):
        fastpool.roi_align(**{"input": X, "boxes": [[0, 0, 0, 1, 1]], "output_size": 2} | changes)


def test_a_gradient_needs_a_row_for_each_box():
    with pytest.raises(ValueError, match=r"forward result, \(1, 1, 4, 5\)"):
        fastpool.roi_pool_backward(X, X, [[0, 0, 0, 1, 1]])


@pytest.mark.parametrize("name", NAMES[2:])
def test_a_gradient_holds_few_planes_and_reads_only_its_images_boxes(name):
    with traced() as runs:
        call(name, np.zeros((1, 9, 1500, 1500), np.float32), [[0, 0, 0, 9, 9]])
        call(name, np.zeros((5000, 1, 2, 2), np.float32), [[image, 0, 0, 1, 1] for image in range(5000)])
    assert runs[0].scratch < 5 * 1500**2 * 4
    assert runs[1].work < 5000 * 500


@pytest.mark.parametrize("name", ["roi_pool", "roi_align"])
def test_the_gradient_of_a_large_plane_is_taken_in_bands(rng, name):
    x = rng.normal(size=(1, 1, 1500, 1500)).astype(np.float32)
    corners = rng.uniform(-20, 1400, (12, 2))
    boxes = np.column_stack([np.zeros(12), corners, corners + rng.uniform(1, 200, (12, 2))])
    grad = rng.normal(size=(12, 1, 3, 3)).astype(np.float32)
    with traced() as runs:
        getattr(fastpool, f"{name}_backward")(grad, x, boxes)
    assert runs[0].tiles >= 8 and runs[0].scratch < 8 << 20
    check(f"{name}_backward", grad, x, boxes)
