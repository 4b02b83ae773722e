"""The ways in which max gradients and unpooling follow their indices, each shown to have run."""

from contextlib import nullcontext

import numpy as np
import pytest

import fastpool
from fastpool._inspect import forcing, small_tiles, traced
from tests import reference
from tests.arrays import FLOATS, arrange, choose, random_array
from tests.checks import check, methods_of

pytestmark = pytest.mark.kernels

HALVES = FLOATS[:2]


def wide_pixels(rng, dtype, geometry):
    shape = choose(rng, [1, 2]), choose(rng, [32, 47, 64]), rng.integers(6, 24), rng.integers(40, 50)
    x = arrange(rng, random_array(rng, shape, dtype), "channels_last")
    y, indices = reference.max_pool2d(x, *geometry, return_indices=True)
    indices = indices.astype(choose(rng, [np.int32, np.int64]))
    return x, *(arrange(rng, a, "channels_last") for a in (random_array(rng, y.shape, dtype), indices))


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
@pytest.mark.parametrize(
    ("geometry", "routed"),
    [((kernel, kernel, 0), True) for kernel in (1, (1, 2), 2, (2, 4), 3)]
    + [((4, 4, 0), False), ((2, 2, 1), False), ((3, 2, 1), False)],
)
def test_wide_pixels_are_routed_if_small_windows_lie_side_by_side(rng, dtype, geometry, routed):
    x, grad, indices = wide_pixels(rng, dtype, geometry)
    with forcing("scatter_compare") if dtype == np.float64 else nullcontext():  # whose larger windows don't pay
        check("max_pool2d_backward", grad, x, *geometry, indices=indices)
        check("max_unpool2d", grad, indices, *geometry, x.shape[2:])
        with traced() as runs:
            fastpool.max_pool2d_backward(grad, x, *geometry, indices=indices)
    assert ("scatter_compare" in runs[0].methods) == routed


@pytest.mark.parametrize("stray", [0, 2**32 + 45, -1])
def test_an_index_that_is_no_tap_of_its_routed_window(rng, isa, stray):
    x, grad, indices = wide_pixels(rng, np.float32, (2, 2, 0))
    indices = arrange(rng, indices.astype(np.int64), "channels_last")
    indices[0, -1, 1, 5] = stray if stray < 2**32 else indices[0, -1, 1, 5] + 2**32
    outcome = pytest.raises(IndexError, match=str(indices[0, -1, 1, 5])) if stray else nullcontext()
    with traced() as runs, outcome:
        actual = fastpool.max_pool2d_backward(grad, x, 2, indices=indices)
        np.testing.assert_allclose(actual, reference.max_pool2d_backward(grad, x, 2, indices=indices), atol=1e-5)
    assert "scatter_compare" in runs[0].methods


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("cells", [1, 7, 400, 4096])
@pytest.mark.parametrize("layout", ["c", "channels_last"])
def test_half_floats_that_meet_in_a_cell_are_rounded_once(rng, dtype, cells, layout):
    grad = arrange(rng, random_array(rng, (2, 3, 32, 32), dtype), layout)
    indices = arrange(rng, rng.integers(cells, size=grad.shape), layout)
    for geometry, side in ((2,), 64), ((7, 5), 162):
        ran = methods_of("max_pool2d_backward", grad, (2, 3, side, side), *geometry, indices=indices)
        assert "scatter_half" in ran


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("count", [2**16 - 1, 2**16, 2**16 + 1])
def test_as_many_half_floats_as_a_cell_can_number(rng, dtype, count):
    grad, indices = random_array(rng, (1, count), dtype), 2 * np.arange(count)[None]
    indices[0, -2], indices[0, 5] = indices[0, -1], 0
    check("max_pool1d_backward", grad, (1, 2 * count), 2, indices=indices)


def test_the_first_bad_index_is_reported_whichever_thread_meets_it(rng):
    grad, indices = np.ones((64, 50), np.float32), np.zeros((64, 50), np.int64)
    with small_tiles():
        for first in rng.integers(64, size=20):
            indices[:, 7] = np.where(np.arange(64) < first, 0, 1000 + np.arange(64))
            with pytest.raises(IndexError, match=f"holds {1000 + first},"):
                fastpool.max_pool1d_backward(grad, (64, 100), 2, indices=indices, threads=3)


@pytest.mark.parametrize("stride", [(2**47, 1), (1, 2**47), (3, 2**20)])
def test_unpooling_windows_may_lie_far_outside_the_result(stride):
    x = np.ones((1, 2, 64, 8), np.float32)
    indices = np.zeros(x.shape, np.int64) + np.arange(64)[:, None]
    check("max_unpool2d", x, indices, 1, stride, output_size=(2, 65536), channels_last=True)


@pytest.mark.parametrize("channels", [255, 257, 512, 513, 1100])
def test_unpooling_pixels_of_many_channels(rng, channels):
    x = rng.integers(1, 256, (2, 5, channels), np.uint8)
    check("max_unpool1d", x, rng.integers(10, size=x.shape), 2, channels_last=True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("geometry", [(2,), (3, 1, 1), (5, 4)])
@pytest.mark.parametrize("layout", ["c", "channels_last"])
def test_small_planes_are_filled_in_groups(rng, dtype, geometry, layout):
    x = arrange(rng, random_array(rng, (211, 3, 9, 10), dtype), layout)
    y, indices = reference.max_pool2d(x, *geometry, return_indices=True)
    grad = arrange(rng, random_array(rng, y.shape, dtype), layout)
    check("max_pool2d_backward", grad, x.shape, *geometry, indices=arrange(rng, indices, layout))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize("geometry", [(3, 2, 1), (3, 4, 1), (9, 8, 4)])
def test_rows_that_two_bands_share(rng, dtype, channels, geometry):
    x = arrange(rng, random_array(rng, (1, channels, 160, 1500 // channels), dtype), "channels_last")
    y, indices = reference.max_pool2d(x, *geometry, return_indices=True)
    grad, indices = (arrange(rng, a, "channels_last") for a in (random_array(rng, y.shape, dtype), indices))
    with traced() as runs:
        fastpool.max_pool2d_backward(grad, x, *geometry, indices=indices, threads=2)
    assert runs[0].threads == (2 if fastpool.runtime_info()["openmp"] else 1)  # of one plane, so it is cut into bands
    check("max_pool2d_backward", grad, x, *geometry, indices=indices)
    middle = 80 // geometry[1]
    indices[0, -1, middle, :2] = 0, x[0, 0].size - 1
    check("max_pool2d_backward", grad, x, *geometry, indices=indices)
    for bad in -1, x[0, 0].size:
        indices[0, -1, middle, 3] = bad
        with pytest.raises(IndexError, match=f"holds {bad},"):
            fastpool.max_pool2d_backward(grad, x, *geometry, indices=indices)


def matched_call(rng, dtype):
    """The arguments of a max gradient whose rows or pixels fill any vector, and its indices."""
    rank = rng.integers(1, 4)
    kernel, dilation = rng.integers(1, 5, rank), rng.integers(1, 3, rank)
    stride = np.append(rng.integers(1, 4, rank - 1), rng.integers(1, 3))
    padding = rng.integers(kernel // 2 + 1)
    lengths = (kernel - 1) * dilation * 2 + stride + rng.integers(1, 6, rank)
    layout = choose(rng, ["c", "channels_last"])
    channels = rng.integers(16, 40) if layout == "channels_last" else rng.integers(1, 3)
    if layout == "c":
        lengths[-1] += rng.integers(32, 70)
    if rank < 3 and rng.random() < 0.5:  # so that it takes several slabs
        lengths[0] += rng.integers(9000) // lengths[1:].prod() // channels
    x = arrange(rng, random_array(rng, (choose(rng, [1, 2]), channels, *lengths), dtype), layout)
    geometry = *(tuple(map(int, a)) for a in (kernel, stride, padding, dilation)), bool(rng.integers(2))
    y, indices = getattr(fastpool, f"max_pool{rank}d")(x, *geometry, return_indices=True)
    grad = arrange(rng, random_array(rng, y.shape, dtype), layout)
    indices = arrange(rng, indices.astype(choose(rng, [np.int32, np.int64])), layout)
    return f"max_pool{rank}d_backward", (grad, x, *geometry), indices


@pytest.mark.parametrize("tiles", [nullcontext, small_tiles])
@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
def test_cells_that_look_for_their_values_get_the_bits_of_a_scatter(rng, isa, dtype, tiles):
    matched = 0
    for _ in range(25):
        name, arguments, indices = matched_call(rng, dtype)
        arguments[0][rng.random(indices.shape) < 0.1] = -0.0
        with tiles(), forcing("scatter_match"), traced() as runs:
            actual = getattr(fastpool, name)(*arguments, indices=indices)
        with tiles(), forcing("scatter"):
            expected = getattr(fastpool, name)(*arguments, indices=indices)
        assert actual.tobytes() == expected.tobytes()
        assert len(runs) == 1  # or some value went unfound, and was taken for a stray
        matched += "scatter_match" in runs[0].methods
    assert matched >= 10


@pytest.mark.parametrize("tiles", [nullcontext, small_tiles])
def test_an_index_that_no_cell_finds_is_followed_or_refused(rng, isa, tiles):
    for _ in range(10):
        name, arguments, indices = matched_call(rng, np.float32)
        indices = indices.astype(np.int64)
        at = tuple(rng.integers(indices.shape))
        own = indices[at]
        places = arguments[1][0, 0].size
        with tiles(), forcing("scatter_match"):
            indices[at] = rng.integers(places)
            actual = getattr(fastpool, name)(*arguments, indices=indices)
            np.testing.assert_allclose(actual, getattr(reference, name)(*arguments, indices=indices), 1e-5, 1e-4)
            for bad in -1, places, own + 2**32:
                indices[at] = bad
                with pytest.raises(IndexError, match=f"holds {bad},"):
                    getattr(fastpool, name)(*arguments, indices=indices)
