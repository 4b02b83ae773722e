"""The methods that only some geometries reach, each shown to have run."""

from itertools import product

import numpy as np
import pytest

import fastpool
from fastpool._core import VECTOR_BYTES
from fastpool._inspect import forbidding, forcing, small_tiles
from tests import reference
from tests.arrays import DTYPES, FLOATS, arrange, choose, random_array
from tests.cases import ROUNDINGS, flip, repeats, sampled
from tests.checks import ISAS, assert_close, assert_same_bits, check, methods_of

pytestmark = pytest.mark.kernels

HALVES = FLOATS[:2]


def image(rng, dtype, channels, layout, widths=(4, 150)):
    shape = (choose(rng, [1, 2]), channels, rng.integers(8, 30), rng.integers(*widths))
    return arrange(rng, random_array(rng, shape, dtype, special=flip(rng, 0.3)), layout)


def edges(rng, most):
    return tuple(tuple(int(side) for side in rng.integers(most + 1, size=2)) for _ in range(2))


@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
@pytest.mark.parametrize(
    ("method", "kernel", "stride", "channels", "layout"),
    [
        ("blocked_square", 3, 1, 3, "c"),
        ("blocked_square", 3, 1, 2, "channels_last"),
        ("blocked_rows", 3, 1, 67, "channels_last"),
        ("blocked_square", 5, 1, 2, "c"),
        ("blocked_square", 5, 1, 2, "channels_last"),
        ("blocked_rows", 5, 1, 67, "channels_last"),
        ("shared_tap", 3, 2, 3, "c"),
        ("shared_column", 3, 2, 67, "channels_last"),
    ],
)
def test_small_windows_with_any_padding(rng, dtype, method, kernel, stride, channels, layout):
    ran = set()
    for _ in repeats(4):
        x = image(rng, dtype, channels, layout, (9, 14) if channels > 3 else (40, 150))
        geometry = kernel, stride, edges(rng, kernel // 2)
        with forcing(method):
            ran |= methods_of(choose(rng, ["max_pool", "min_pool"]), x, *geometry, axes=(2, 3), ceil_mode=flip(rng))
            ran |= methods_of("avg_pool2d", x, *geometry, count_include_pad=flip(rng))
    assert method in ran


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype.itemsize <= 4], ids=str)
def test_long_rows_are_built_up_by_doubling(rng, dtype):
    ran = set()
    for _, (height, stride) in product(repeats(2), [(3, 1), (1, 1), (2, 2)]):
        x, kernel = image(rng, dtype, 2, "c", (150, 400)), choose(rng, [10, 11, 15, 16, 17, 41, 57, 131])
        geometry = (height, kernel), (1, stride), ((0, 0), edges(rng, kernel // 2)[0])
        for name in choose(rng, ["max_pool", "min_pool"]), "mean_pool":
            with forbidding("row_scan"):
                ran |= methods_of(name, x, *geometry, axes=(2, 3))
    assert "row_levels" in ran
    assert "doubling" in ran or dtype == np.float32  # which doubles only in the widest vectors


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("stride", [1, 2])
def test_indices_from_rows_in_place(rng, dtype, stride):
    ran = set()
    for _ in repeats(6):
        x, kernel = image(rng, dtype, 2, "c", (200, 300)), choose(rng, [2, 3, (2, 3)])
        options = {"dilation": choose(rng, [1, 1, 2]), "axes": (2, 3), "return_indices": True}
        ran |= methods_of(choose(rng, ["max_pool", "min_pool"]), x, kernel, stride, edges(rng, 1), **options)
    assert "argmax_in_place" in ran


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("name", ["max_pool", "min_pool"])
def test_every_half_float_is_located_bit_for_bit(rng, dtype, name):
    bits = np.arange(2**16, dtype=np.uint16)
    with np.errstate(invalid="ignore"):
        for pairs in bits.repeat(2), np.stack([bits, np.roll(bits, 1)], 1), np.stack([bits, bits ^ 0x8000], 1):
            check(name, pairs.reshape(256, 512).view(dtype), (2,), return_indices=True)
        check(name, rng.permutation(bits).view(dtype).reshape(256, 256), 7, 3, return_indices=True)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
@pytest.mark.parametrize("bits", [8, 45, 46, 47, 48, 49, 50, 51, 53])
def test_64_bit_integers_either_side_of_what_a_float64_sums_exactly(rng, dtype, bits):
    x = (2**bits - rng.integers(1, 4, (3, 30, 40))).astype(dtype)
    if dtype == "i8":
        x[1] *= -1
    x[2, :20] = rng.integers(0, 9, (20, 40))
    for rounding in ROUNDINGS:
        check("avg_pool2d", x, (3, 5), 2, 1, count_include_pad=flip(rng), rounding=rounding)
    check("sum_pool", x, (3, 5))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
@pytest.mark.parametrize("taps", [2, 4, 8, 32, 64, 128])
def test_integer_averages_of_a_power_of_two(rng, dtype, taps):
    limits = np.iinfo(dtype)
    for values in range(limits.min, limits.min + 3), range(-1, 2), range(limits.max - 2, limits.max + 1):
        check("avg_pool1d", rng.choice(values, 300 * taps).astype(dtype), taps)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
@pytest.mark.parametrize(("channels", "layout"), [(2, "c"), (3, "channels_last"), (70, "channels_last")])
def test_small_integer_means_in_their_own_type(rng, dtype, channels, layout):
    limits, ran = np.iinfo(dtype), set()
    for kernel, stride in (2, 2), (2, 1), ((2, 1), 2), ((1, 2), 2), ((4, 2), (3, 2)), ((1, 8), (1, 2)), ((2, 4), 3):
        x = image(rng, np.dtype(dtype), channels, layout, (10, 300 // channels + 10))
        x[rng.random(x.shape) < choose(rng, [0, 0.9])] = choose(rng, [limits.min, limits.max])
        ran |= methods_of("avg_pool2d", x, kernel, stride)
    assert "narrow_mean" in ran


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("channels", "layout"), [(5, "c"), (2, "channels_last")])
def test_gradients_of_wide_averages(rng, dtype, channels, layout):
    ran = set()
    for _ in repeats(4):
        x = image(rng, dtype, 8 * channels if layout == "c" else channels, layout, (100, 150))
        kernel, stride = (2, choose(rng, [40, 45])), (choose(rng, [1, 2, 3]), choose(rng, [20, 40, 50]))
        y = reference.avg_pool2d(x, kernel, stride)
        ran |= methods_of(
            "avg_pool2d_backward", arrange(rng, random_array(rng, y.shape, dtype), layout), x, kernel, stride
        )
        for size in 1, (3, 2):
            y = random_array(rng, reference.adaptive_max_pool2d(x, size).shape, dtype)
            ran |= methods_of("adaptive_avg_pool2d_backward", y, x)
    assert "repeat" in ran


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("channels", "layout"), [(2, "c"), (35, "channels_last")])
@pytest.mark.parametrize("rank", [2, 3])
def test_gradients_of_averages_at_stride_2(rng, dtype, channels, layout, rank):
    ran = set()
    for _ in repeats(4):
        shape = 1, channels, *rng.integers(5, 9, rank - 1), rng.integers(5, 80 // channels + 8)
        x = arrange(rng, random_array(rng, shape, dtype), layout)
        geometry = tuple(rng.integers(2, 4, rank)), 2, tuple(rng.integers(2, size=rank)), flip(rng), flip(rng)
        y = getattr(reference, f"avg_pool{rank}d")(x, *geometry)
        grad = arrange(rng, random_array(rng, y.shape, dtype), layout)
        ran |= methods_of(f"avg_pool{rank}d_backward", grad, x, *geometry)
    assert ran >= ({"upsample", "upsample_row"} if layout == "c" else {"upsample"})


@pytest.mark.parametrize("axes", [(1,), (2,), (1, 2), (0, 3)])
@pytest.mark.parametrize("geometry", [(3, 2, 1), (3, 2, 0), (2, 2, 1), (3, 1, 1), (5, 1, 2), (7, 1, 3)])
def test_a_step_of_zero_is_a_step_like_any_other(rng, axes, geometry):
    def broadcast(shape):
        return np.broadcast_to(rng.random([1 if a in axes else n for a, n in enumerate(shape)], np.float32), shape)

    x = broadcast((2, 7, 8, 17))
    check("max_pool2d", x, *geometry, return_indices=True, channels_last=True)
    y = check("avg_pool2d", x, *geometry, channels_last=True)
    for divisor in None, 1:
        check("avg_pool2d_backward", broadcast(y.shape), x.shape, *geometry, False, True, divisor, channels_last=True)


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
@pytest.mark.parametrize(("channels", "layout"), [(2, "c"), (35, "channels_last")])
def test_a_small_mean_counts_its_own_numbers(rng, dtype, channels, layout):
    ran = set()
    for geometry in (2, 2), ((1, 5), (1, 2)), ((2, 4), 2), (3, 2, 1), (2, 2, (1, 0)), (3, 1, 1), (7, 3):
        x = image(rng, dtype, channels, layout, (20, 60))
        x[rng.random(x.shape) < choose(rng, [0.01, 0.7])] = np.nan
        for min_count in 1, 3:
            ran |= methods_of("mean_pool", x, *geometry, axes=(2, 3), nan_policy="omit", min_count=min_count)
    assert "own_count" in ran


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(("size", "weight"), [(3e38, 1), (1e-44, 1), (1e-20, 1e30), (1e25, 1e-20), (1, 1e-37)])
def test_an_lp_gradient_near_the_limits_of_float32(rng, p, size, weight):
    x = (rng.uniform(0.5, 1, (2, 90)) * size).astype(np.float32)
    grad = np.full((2, 30), weight, np.float32)
    exact = reference.lp_pool1d_backward(grad.astype(np.float64), x.astype(np.float64), p, 3)
    np.testing.assert_allclose(fastpool.lp_pool1d_backward(grad, x, p, 3), exact, rtol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(("channels", "layout", "dilation"), [(2, "c", 1), (2, "c", 2), (2, "channels_last", 1)])
def test_ties_go_to_the_first_tap_when_the_row_is_reduced_last(rng, dtype, channels, layout, dilation):
    x = random_array(rng, (1, channels, 40, 50), dtype, special=True)
    x = arrange(rng, rng.choice(x.ravel()[:3], x.shape) if flip(rng) else x, layout)
    for name in "max_pool", "min_pool":
        check(name, x, (13, 11), padding=(2, 3), dilation=dilation, axes=(2, 3), return_indices=True)


@pytest.mark.parametrize("layout", ["c", "channels_last"])
def test_sums_have_the_same_bits_at_any_thread_count(rng, isa, layout):
    x = arrange(rng, rng.normal(size=(2, 9, 37, 50)).astype(np.float32), layout)
    with small_tiles():
        for geometry in (3, 1, 1), (5, 1, 2), (3, 2, 1):
            alone, *others = (fastpool.avg_pool2d(x, *geometry, threads=threads) for threads in (1, 2, 3))
            for other in others:
                assert_same_bits(other, alone)


@pytest.mark.parametrize("layout", ["c", "channels_last"])
def test_a_large_result_starts_on_a_cache_line(rng, layout):
    for width in range(100, 108):
        x = arrange(rng, np.zeros((1, 3, 64, width), np.float32), layout)
        assert all(part.ctypes.data % 64 == 0 for part in fastpool.max_pool2d(x, 1, return_indices=True))


def test_the_gradient_of_many_overlapping_averages_keeps_the_error_bound(isa):
    count, kernel, stride = 4000, 64000, 16
    grad, shape = np.full((1, count), 0.1, np.float32), (1, (count - 1) * stride + kernel)
    places = np.arange(shape[1])
    windows = np.minimum(places // stride, count - 1) - np.maximum((places - kernel) // stride, -1)
    exact = windows[None] * float(grad[0, 0]) / kernel
    assert_close(fastpool.avg_pool1d_backward(grad, shape, kernel, stride), exact, exact)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_scans_along_a_row(rng, dtype):
    ran = set()
    for kernel in [34, *sampled(rng, [33, 65, 66, int(rng.integers(67, 300)), 2500])]:  # bytes scan only in means
        x = random_array(rng, (2, kernel + int(rng.integers(1, 3000))), dtype, special=flip(rng, 0.3))
        options = {"axes": 1, "nan_policy": choose(rng, ["omit", "propagate"])}
        name = choose(rng, ["max_pool", "min_pool", "mean_pool"]) if kernel > 34 else "mean_pool"
        with forcing("row_scan"):
            ran |= methods_of(name, x, kernel, choose(rng, [1, 1, 3]), choose(rng, [0, "same", "causal"]), **options)
    assert "row_scan" in ran


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype.itemsize >= 4], ids=str)
@pytest.mark.parametrize(("channels", "layout"), [(1, "c"), (2, "channels_last"), (3, "channels_last")])
def test_windows_that_lie_anyhow_along_a_row(rng, dtype, channels, layout):
    ran = set()
    for _ in repeats(3):
        x = image(rng, dtype, channels, layout)
        size = int(rng.integers(1, 40)), int(rng.integers(x.shape[3] // 8 + 2, 3 * x.shape[3]))
        with forcing("row_lookup"):
            ran |= methods_of(choose(rng, ["adaptive_max_pool2d", "adaptive_avg_pool2d"]), x, size)
            window = int(rng.integers(2, 5)), int(rng.integers(1, 6)), int(rng.integers(2))
            y = check("avg_pool2d", x, *window, count_include_pad=flip(rng))
            if dtype.kind == "f":
                check("avg_pool2d_backward", y, x, *window)
                check("adaptive_avg_pool2d_backward", random_array(rng, (*x.shape[:2], *size), dtype), x)
    widest = max(VECTOR_BYTES[isa] for isa in ISAS)
    assert "row_lookup" in ran or 8 * channels > widest  # a pixel of 64-bit sums must fit a vector


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_areas_of_a_lone_row(rng, dtype):
    ran = set()
    for length, count in (1000, 999), (1000, 600), (4001, 7), (100_003, 3), (3000, 1200):
        ran |= methods_of("area_pool", random_array(rng, (length,), dtype, special=flip(rng, 0.3)), count, dtype="f8")
    assert "weighted_row" in ran


@pytest.mark.parametrize("dtype", ["i1", "u2", "f4", "f8"])
@pytest.mark.parametrize("taps", [1, 7, 10, 16, 17, 24, 57, 121])
def test_networks_sort_any_count_of_blocks(rng, dtype, taps):
    x = random_array(rng, (taps + 3, 70), np.dtype(dtype), special=flip(rng))
    with forcing("sort_direct"):
        options = {"axes": 0, "q": [0, 0.3, 1], "nan_policy": choose(rng, ["omit", "propagate"])}
        assert "sort_direct" in methods_of("pool", x, ["quantile", "median", "mode"], taps, 1, **options)
