"""Accepted inputs, memory order, and `out=`."""

import tracemalloc

import numpy as np
import pytest

import fastpool
from fastpool._inspect import traced
from tests import reference
from tests.arrays import arrange, dirty
from tests.calls import NAMES, sample_calls
from tests.cases import ANY_AXES
from tests.checks import assert_equal, check


@pytest.fixture
def x(rng):
    return rng.normal(size=(2, 5, 9, 22)).astype(np.float32)


class ArrayLike:
    def __init__(self, x):
        self.x = x

    def __array__(self, dtype=None, copy=None):
        return self.x


class DLPackOnly:
    def __init__(self, x):
        self.x = x

    def __dlpack__(self, **options):
        return self.x.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.x.__dlpack_device__()


@pytest.mark.parametrize("wrap", [np.ndarray.tolist, memoryview, ArrayLike, DLPackOnly])
def test_array_likes(x, wrap):
    x = x.astype(np.float64)
    assert_equal(fastpool.max_pool2d(wrap(x), 2), reference.max_pool2d(x, 2))


def test_memmap(x, tmp_path):
    np.save(tmp_path / "x.npy", x)
    assert_equal(fastpool.max_pool2d(np.load(tmp_path / "x.npy", mmap_mode="r"), 2), reference.max_pool2d(x, 2))


@pytest.mark.parametrize("name", NAMES)
class TestEveryFamily:
    def test_a_masked_array_is_honoured_or_refused(self, x, name):
        first, *rest = sample_calls(x)[name]
        if name in [*ANY_AXES, "pool", "area_pool"]:
            assert check(name, np.ma.masked_less(first, 0), *rest).mask.any()
        else:
            with pytest.raises(TypeError, match="where="):
                getattr(fastpool, name)(np.ma.masked_less(first, 0), *rest)

    def test_an_empty_batch_gives_an_empty_result(self, x, name):
        args = sample_calls(x[:0])[name]
        assert_equal(getattr(fastpool, name)(*args), getattr(reference, name)(*args))

    @pytest.mark.parametrize("layout", ["c", "channels_last", "fortran", "sliced", "reversed"])
    def test_the_result_keeps_the_memory_order(self, rng, x, name, layout):
        args = [arrange(rng, a, layout) if np.ndim(a) == 4 else a for a in sample_calls(x)[name]]
        y = getattr(fastpool, name)(*args)
        long = np.array(y.shape) > 1
        np.testing.assert_array_equal(
            np.array(y.strides)[long], np.array(np.empty_like(args[0], shape=y.shape).strides)[long]
        )

    @pytest.mark.parametrize("layout", ["c", "channels_last", "fortran", "sliced", "reversed", "unaligned"])
    def test_a_dirty_out_is_filled_and_returned(self, rng, x, isa, name, layout):
        args = sample_calls(x)[name]
        fresh = getattr(fastpool, name)(*args)
        out = dirty(rng, fresh, layout)
        assert getattr(fastpool, name)(*args, out=out) is out
        np.testing.assert_allclose(out, fresh, rtol=2e-5, atol=2e-5)

    @pytest.mark.parametrize("shift", [0, 1, 50])
    def test_out_may_overlap_the_input(self, x, name, shift):
        first, *rest = sample_calls(x)[name]
        fresh = getattr(fastpool, name)(first, *rest)
        memory = np.zeros(x.size + shift, x.dtype)
        memory[: first.size] = first.ravel()
        out = memory[shift : shift + fresh.size].reshape(fresh.shape)
        getattr(fastpool, name)(memory[: first.size].reshape(first.shape), *rest, out=out)
        np.testing.assert_allclose(out, fresh, rtol=2e-5, atol=2e-5)


def test_broadcast_input_gives_c_order(x):
    assert fastpool.max_pool2d(np.broadcast_to(x[:, :1], x.shape), 2).flags.c_contiguous


def test_a_gradient_from_a_shape_takes_grad_outputs_order(rng, x):
    back = fastpool.avg_pool2d_backward(arrange(rng, x, "channels_last"), (2, 5, 18, 44), 2)
    assert back.transpose(0, 2, 3, 1).flags.c_contiguous


@pytest.mark.parametrize("stride", [0, 1, -4, 2**40])
def test_the_stride_of_a_length_one_axis_is_ignored(x, stride):
    view = np.lib.stride_tricks.as_strided(x, (2, 1, 1, 22), (x.strides[0], stride, stride, 4))
    check("max_pool2d", view, (1, 3), return_indices=True)


def test_an_adaptive_size_may_be_zero(x):
    assert fastpool.adaptive_avg_pool2d(x, (0, None)).shape == (2, 5, 0, 22)


@pytest.mark.parametrize("layout", ["c", "fortran", "sliced", "swapped", "unaligned"])
def test_the_input_is_copied_a_tile_at_a_time_and_only_if_vectors_cannot_load_it(rng, layout):
    x = arrange(rng, np.ones((8, 1024, 1024), np.float32), layout)
    tracemalloc.start()
    try:
        with traced() as runs:
            y = fastpool.max_pool2d(x, 3, 2, 1, threads=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak - y.nbytes + runs[0].scratch < x.nbytes / 16
    assert (runs[0].copied > x.nbytes / 100) == (layout == "swapped" or min(x.strides) > x.itemsize)
