"""Inputs that other pooling libraries have got wrong."""

import itertools

import numpy as np
import pytest

import fastpool
from fastpool._inspect import traced
from tests import reference
from tests.arrays import FLOATS, arrange, random_array
from tests.cases import (
    ROUNDINGS,
)
from tests.checks import assert_equal, assert_same_bits, check, parts

NAN, INF = np.nan, np.inf
f32 = np.float32


def row(behaviour, name, x, *args, gives, **options):
    return pytest.param(
        name, f32(x) if isinstance(x, list) else x, args, options, gives, id=behaviour.replace(" ", "_")
    )


@pytest.mark.parametrize(
    ("name", "x", "args", "options", "gives"),
    [
        row("ceil mode adds no empty window", "max_pool1d", [1, 2, 3, 4, 5], 2, 2, 1, ceil_mode=True, gives=[1, 3, 5]),
        row("overhang is not padding", "avg_pool1d", [6, 6, 6, 6], 3, 2, 1, True, gives=[4, 6, 3]),
        row("override wins", "avg_pool2d", [[1, 1], [1, 1]], 2, 2, 1, False, False, 4, gives=[[0.25] * 2] * 2),
        row(
            "dilation with padding",
            "max_pool1d",
            [7, 1, 5, 2],
            2,
            1,
            1,
            2,
            False,
            True,
            gives=([1, 7, 2, 5], [1, 0, 3, 2]),
        ),
        row("padding may follow dilation", "max_pool1d", [1, 5, 2, 4, 3], 3, 1, 2, 2, gives=[2, 5, 3, 5, 3]),
        row("no finite sentinel", "max_pool1d", [1, 2, -INF, -INF], 2, return_indices=True, gives=([2, -INF], [1, 2])),
        row("first tie gets the gradient", "max_pool1d_backward", [1], f32([0, 7, 7, 7]), 4, gives=[0, 1, 0, 0]),
        row(
            "half floats sum wide",
            "adaptive_avg_pool3d",
            np.ones((1, 1, 32, 16, 16), FLOATS[1]),
            (2, 1, 1),
            gives=[[[[[1]], [[1]]]]],
        ),
        row("bytes sum wide", "avg_pool2d", np.full((20, 20), 200, np.uint8), 20, gives=[[200]]),
        row("int64 sums wide", "avg_pool1d", np.int64([2**62, 2**62]), 2, gives=[2**62]),
        *(
            row(f"rounds {rounding}", "avg_pool1d", np.int8([1, 2, 2, 3, -2, -3]), 2, rounding=rounding, gives=gives)
            for rounding, gives in zip(ROUNDINGS, [[2, 2, -2], [2, 3, -3], [1, 2, -2], [1, 2, -3]], strict=True)
        ),
        row("nan stays in its windows", "avg_pool1d", [1, NAN, 1, 1, 1, 1], 3, 1, gives=[NAN, NAN, 1, 1]),
        row("lp takes magnitudes", "lp_pool1d", [-3, -4], 1, 2, gives=[7]),
        row("lp does not overflow", "lp_pool1d", np.float16([300, 400]), 2, 2, gives=[500]),
        row("last repeated index wins", "max_unpool1d", [5, 8], np.array([1, 1]), 2, gives=[0, 8, 0, 0]),
        row("only the winner gets a gradient", "max_unpool1d_backward", [1, 1, 1, 1], np.array([1, 1]), gives=[0, 1]),
        row("cost follows real taps", "max_pool1d", [1, 2, 3], 2**40 + 1, 1, 2**39, gives=[3, 3, 3]),
        row("ragged mean has no zeros", "mean_pool", [6, 6, 6], 2, ceil_mode=True, gives=[6, 6]),
        row("ragged max has no zeros", "max_pool", [-1, -2, -3], 2, ceil_mode=True, gives=[-1, -3]),
        row("min does not negate", "min_pool", np.int8([-128, 3]), 2, gives=[-128]),
        row("sums do not wrap", "sum_pool", np.uint8([200, 200]), 2, gives=[400]),
        row("background is skipped", "mean_pool", np.uint8([0, 0, 4, 8]), 4, nodata=0, gives=[6]),
        row("same padding goes after", "mean_pool", [2, 4, 9], 2, 1, "same", gives=[3, 6.5, 9]),
        row("the fill is rounded once", "mean_pool", [-9999.9] * 2, 2, nodata=-9999.9, dtype=float, gives=[-9999.9]),
        row("variance is not from two means", "var_pool", [30000, 30001, 30002], 3, gives=[f32(2 / 3)]),
    ],
)
def test_value(isa, name, x, args, options, gives):
    for library in fastpool, reference:
        for actual, expected in zip(parts(getattr(library, name)(x, *args, **options)), parts(gives), strict=True):
            np.testing.assert_equal(actual.tolist(), expected)


@pytest.mark.parametrize("index", [-1, 4, 2**32 + 1, 2**40])
def test_indices_outside_the_plane_are_refused(isa, index):
    with pytest.raises(IndexError, match=str(index)):
        fastpool.max_unpool1d(f32([5, 8]), np.array([0, index]), 2)
    with pytest.raises(IndexError, match=str(index)):
        fastpool.max_pool1d_backward(f32([5, 8]), (4,), 2, indices=np.array([0, index]))


@pytest.mark.parametrize("channels", [1, 3, 9, 19, 35])
@pytest.mark.parametrize("layout", ["c", "channels_last"])
def test_nan_is_kept_at_every_tap_and_channel(rng, channels, layout):
    x = rng.random((9, channels, 3, 3), f32)
    for tap in range(9):
        x[tap, :, tap // 3, tap % 3] = NAN
    for indices in False, True:
        check("max_pool2d", arrange(rng, x, layout), 3, return_indices=indices)


@pytest.mark.parametrize(
    ("shape", "args"),
    [((1, 4, 12, 12), (2,)), ((1, 8, 20, 20), (5, 1, 2)), ((1, 256, 20, 20), (5, 1, 2)), ((1, 1, 20, 20), (2,))],
)
@pytest.mark.parametrize("indices", [False, True])
def test_channels_last_int8_planes_of_any_size(rng, isa, shape, args, indices):
    x = arrange(rng, random_array(rng, shape, np.int8), "channels_last")
    with traced() as runs:
        actual = fastpool.max_pool2d(x, *args, return_indices=indices)
    assert [run.isa for run in runs] == [isa]
    assert runs[0].copied == 0 or shape[1] < 64  # narrower pixels may be copied, for room around a small array
    assert_same_bits(actual, reference.max_pool2d(x, *args, return_indices=indices))


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("layout", ["c", "channels_last"])
def test_dilated_max_backward_runs_the_undilated_kernels_into_a_recycled_buffer(rng, isa, given, layout):
    x, kernels = arrange(rng, rng.random((2, 4, 40, 56), f32), layout), []
    for dilation in 1, (1, 2):
        geometry = (3, 2), (2, 1), 1, dilation
        y, indices = fastpool.max_pool2d(x, *geometry, return_indices=True)
        with traced() as runs:
            actual = fastpool.max_pool2d_backward(
                np.ones_like(y), x, *geometry, indices=indices if given else None, out=np.full_like(x, NAN)
            )
        assert_equal(actual, reference.max_pool2d_backward(np.ones_like(y), x, *geometry))
        kernels.append([run.methods for run in runs])
    assert kernels[0] == kernels[1] != []


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_3d_average_backward_takes_every_option(rng, dtype):
    for options in itertools.product([0, 1], [False, True], [False, True], [None, 5]):
        y = reference.avg_pool3d(rng.normal(size=(2, 6, 7, 8)).astype(dtype), 3, 2, *options)
        check("avg_pool3d_backward", y, (2, 6, 7, 8), 3, 2, *options)


@pytest.mark.parametrize("name", ["mean_pool", "sum_pool", "median_pool", "std_pool"])
@pytest.mark.parametrize("dtype", ["u2", "i8", "f2", "f8"])
def test_the_inputs_own_dtype_in_the_other_byte_order_gives_a_native_result(name, dtype):
    x = np.array([1, 3, 8, 2], np.dtype("f4" if name == "std_pool" and dtype[0] != "f" else dtype).newbyteorder())
    assert_same_bits(getattr(fastpool, name)(x, 2, dtype=x.dtype), getattr(reference, name)(x, 2, dtype=x.dtype.type))
