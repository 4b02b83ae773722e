"""Work and scratch, as the engine reports them, keep to the size of the job when a window or the rank grows."""

import time

import numpy as np
import pytest

import fastpool
from fastpool._inspect import forbidding, forcing, traced
from tests.arrays import DTYPES, FLOATS, arrange, choose, random_array
from tests.cases import PADDING_MODES, flip, missing_data, repeats
from tests.checks import assert_close, assert_equal, check, methods_of, note

pytestmark = pytest.mark.plans

MIB = 2**20


def cost(function, x, *args, **options):
    """The work for each element, and the scratch."""
    with traced() as runs:
        function(x, *args, **options, threads=1)
    return sum(run.work for run in runs) / x.size, max(run.scratch for run in runs)


def assert_flat(function, x, kernels, *args, times=4, **options):
    first, *others = (cost(function, x, kernel, *args, **options) for kernel in kernels)
    assert first[0] > 0
    for kernel, (work, scratch) in zip(kernels[1:], others, strict=True):
        assert work < times * first[0], kernel
        assert scratch < max(8 * MIB, 64 * 8 * np.prod(kernel)), kernel


REDUCTIONS = {
    "max": (fastpool.max_pool, {}),
    "argmin": (fastpool.min_pool, {"return_indices": True}),
    "mean": (fastpool.mean_pool, {}),
    "gaps": (fastpool.mean_pool, {"nan_policy": "omit", "nodata": 7}),
    "std": (fastpool.std_pool, {}),
    "var-of-gaps": (fastpool.var_pool, {"nan_policy": "omit", "nodata": 7, "ddof": 1}),
    "reflected": (fastpool.mean_pool, {"padding_mode": "reflect"}),
}


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "axes", "kernels"),
    [
        ((400_000,), 0, [300, 3000, 130_000, 400_000]),
        ((50_000, 7), 0, [300, 8000, 16_001, 50_000]),
        ((10_000, 70), 0, [100, 1000, 10_000]),
        ((900, 900), (0, 1), [(61, 61), (301, 301), (900, 900), (3, 900), (900, 3)]),
    ],
)
def test_extremes_means_and_deviations_are_flat_in_the_window(name, dtype, shape, axes, kernels):
    function, options = REDUCTIONS[name]
    assert_flat(function, np.ones(shape, dtype), kernels, 1, "same", axes=axes, **options)


@pytest.mark.parametrize("method", [(), ("row_van_herk",), ("row_levels",)], ids=str)
def test_long_windows_with_any_stride_and_padding_stay_flat(rng, method):
    for _ in repeats(25):
        x = np.ones((400_000, choose(rng, [1, 1, 3])), choose(rng, ["i2", "f4", "f8"]))
        kernel = int(len(x) / 40 ** rng.random())
        stride, padding = int(kernel / 300 ** rng.random()), choose(rng, [0, "same", "causal"])
        with forcing(*method), note(f"{x.dtype} {x.shape}, {kernel} by {stride}, {padding}"):
            assert (
                cost(choose(rng, [fastpool.max_pool, fastpool.mean_pool]), x, kernel, stride, padding, axes=0)[0] < 100
            )


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_long_strides_leave_a_tile_many_elements(name, dtype):
    function, options = REDUCTIONS[name]
    x = np.ones(400_000, dtype)
    for kernel, stride in (100, 100), (400, 400), (2000, 500):
        with traced() as runs:
            function(x, kernel, stride, **options, threads=1)
        assert x.size / max(run.tiles for run in runs) > 1000, (kernel, stride)


@pytest.mark.parametrize("name", ["max_pool", "sum_pool", "std_pool", "median_pool", "mode_pool"])
@pytest.mark.parametrize("mode", [None, *PADDING_MODES])
def test_causal_windows_under_a_mask_are_flat_with_any_border(rng, name, mode):
    x, where = rng.random(60_000, np.float32), rng.random(60_000) < 0.9
    assert_flat(getattr(fastpool, name), x, [300, 3000, 30_000], 1, "causal", padding_mode=mode, where=where)


def test_indices_under_a_mask_are_flat(rng):
    x, where = rng.random(200_000, np.float32), rng.random(200_000) < 0.9
    assert_flat(fastpool.max_pool, x, [300, 3000, 100_000], 1, "causal", where=where, return_indices=True)


@pytest.mark.parametrize("scale", [1e300, 1e-300])
def test_deviations_of_extreme_data_are_flat(rng, scale):
    assert_flat(fastpool.std_pool, rng.normal(size=100_000) * scale, [300, 3000, 50_000], 1, "same")


@pytest.mark.parametrize("mode", PADDING_MODES)
def test_a_border_costs_only_at_the_edges(mode):
    x = np.ones((1080, 1920), np.float32)
    with traced() as runs:
        for padding_mode in None, mode:
            fastpool.mean_pool(x, 5, 1, "same", padding_mode=padding_mode, threads=1)
    assert runs[1].work < 1.15 * runs[0].work
    assert runs[1].copied < runs[0].copied + x.nbytes / 10


@pytest.mark.parametrize("name", ["max_pool", "mean_pool", "std_pool"])
def test_a_stretch_that_a_broadcast_mask_leaves_out_is_not_read(name):
    x, function = np.ones((16, 512, 256), np.float32), getattr(fastpool, name)
    short, full = (cost(function, x, None, axes=1, where=np.arange(512)[:, None] < n)[0] for n in (32, 512))
    assert short < full / 4


@pytest.mark.parametrize("name", ["median_pool", "mode_pool"])
def test_a_series_of_ranks_is_nearly_flat(rng, name):
    assert_flat(getattr(fastpool, name), rng.integers(2**40, size=200_000), [301, 5001, 100_001], 1, "same", times=2)


@pytest.mark.parametrize("name", [*REDUCTIONS, "median"])
@pytest.mark.parametrize(("shape", "dilations"), [((10**6,), [30, 30_000, 300_000]), ((1000, 1000), [10, 100, 300])])
def test_dilation_costs_little(name, shape, dilations):
    function, options = REDUCTIONS.get(name, (fastpool.median_pool, {}))
    near, *far = (cost(function, np.ones(shape, np.float32), 3, 1, "same", d, **options)[0] for d in dilations)
    assert max(far) < 5 * near


@pytest.mark.parametrize("method", ["last", "count", "var", "min", "mean"])
def test_the_gaps_between_far_taps_in_a_border_are_not_built(rng, method):
    x, weights = rng.integers(9, size=(2, 6, 5), dtype=np.int16)
    options = dict(stride=1, padding="same", dilation=10**6, axes=1, padding_mode="wrap", weights=weights + 1)
    with traced() as runs:
        fastpool.pool(x, method, 3, **options)
    assert runs[0].scratch < 100_000
    check("pool", x, method, 3, **options)


def test_dilation_leaves_a_series_of_medians_flat(rng):
    assert_flat(fastpool.median_pool, rng.random(200_000), [101, 601], 1, "same", 300, times=2)


def test_medians_of_bytes_are_flat_in_a_square(rng):
    assert_flat(
        fastpool.median_pool,
        rng.integers(256, size=(600, 600), dtype="u1"),
        [(k, k) for k in (21, 201, 599)],
        1,
        "same",
    )


def test_other_medians_grow_with_the_side(rng):
    x = rng.random((300, 300), np.float32)
    assert cost(fastpool.median_pool, x, 150, 1, "same")[0] < 10 * cost(fastpool.median_pool, x, 15, 1, "same")[0]


@pytest.mark.parametrize("stride", [1, 2, 16])
def test_the_gradient_of_an_average_is_flat(stride):
    def gradient(x, kernel, threads):
        grad = np.ones(fastpool.output_shape(x.shape, kernel, stride, "same"), x.dtype)
        fastpool.avg_pool1d_backward(grad, x, kernel, stride, "same", threads=threads)

    assert_flat(gradient, np.ones(400_000, np.float32), [3000, 30_000, 300_000])


def test_the_gradient_of_a_wide_response_norm():
    x = np.ones((1, 10_000, 64), np.float32)
    assert_flat(lambda x, size, threads: fastpool.local_response_norm_backward(x, x, size), x, [50, 500, 5000])


def test_work_follows_the_rank():
    few, many = (cost(fastpool.mean_pool, np.ones((4,) * rank, np.float32), (3,) * rank, 1, 1) for rank in (5, 10))
    assert many[0] < 2 * 6 * few[0] and many[1] < 16 * MIB
    assert cost(fastpool.max_pool, np.ones((2,) * 19, np.float32, order="F"), (2,) * 19)[0] < 3
    assert cost(fastpool.max_pool, np.ones((2,) * 18 + (4,), np.float32)[..., ::2], (2,) * 19)[0] < 19


def test_padding_in_front_costs_only_there():
    x = np.ones(10**6)
    assert cost(fastpool.mean_pool, x, 20, 1, ((19, 0),))[0] < 1.05 * cost(fastpool.mean_pool, x, 20, 1)[0]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_long_windows_are_right(rng, dtype):
    ran = set()
    for _ in repeats(4):
        length, pixel = rng.integers(700, 1500), choose(rng, [1, 1, 1, 3, 20])
        x = arrange(rng, random_array(rng, (length, pixel), dtype, special=flip(rng, 0.3)))
        kernel, stride = int(rng.integers(150, 700)), choose(rng, [1, 2, 7]) * (1 + pixel // 3)
        padding = choose(rng, [0, "same", ((kernel - 1, 0),), ((0, kernel - 1),)])
        window = {"kernel_size": kernel, "stride": stride, "padding": padding, "axes": 0}
        ran |= methods_of(choose(rng, ["max_pool", "min_pool"]), x, **window, return_indices=True)
        check(
            choose(rng, ["max_pool", "mean_pool", "sum_pool", "var_pool"]),
            x,
            **window,
            **(missing_data(rng, x) if flip(rng) else {}),
        )
    assert ran & {"argmax_records", "argmax_van_herk", "argmax_horizontal"}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_long_blocks_of_a_few_channels_are_right(rng, dtype):
    for _ in repeats(6):
        kernel, channels = int(10 * 900 ** rng.random()), rng.integers(1, 8)
        shape = rng.integers(1, 4), int(kernel * rng.uniform(1, 4)), channels
        x = arrange(rng, random_array(rng, shape, dtype, special=flip(rng, 0.2)))
        window = {"stride": int(kernel * choose(rng, [1, 0.7])), "padding": choose(rng, [0, "same"]), "axes": 1}
        with forcing("folded"):
            check(choose(rng, ["max_pool", "min_pool", "mean_pool"]), x, kernel, **window)


@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize("kernel", [256, 4000, 400_000])
def test_blocks_of_stereo_frames_fill_their_vectors(isa, dtype, kernel):
    x = np.ones((400_000, 2), dtype)
    assert cost(fastpool.max_pool, x, kernel, axes=0)[0] < 0.4
    assert_close(fastpool.mean_pool(x * np.float32(0.1), kernel, axes=0)[-1], np.full(2, float(np.float32(0.1))), 0.1)


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kernel", [(3, 30), (30, 3), (40, 35)])
def test_ties_go_to_the_first_tap_whichever_axis_is_reduced_first(rng, dtype, order, kernel):
    x = np.asarray(rng.choice(random_array(rng, 4, dtype, special=True), (70, 60)), order=order)
    for name in "max_pool", "min_pool":
        check(name, x, kernel, choose(rng, [1, 2]), choose(rng, [0, 1]), return_indices=True)


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=str)
@pytest.mark.parametrize("pixel", [1, 16])
def test_a_very_long_sum_keeps_its_error_bound_and_forgets_a_spike(isa, dtype, pixel):
    length = 4_000_000 // pixel
    x = np.full((length, pixel), 0.1, dtype)
    x[:3, 0] = np.nan, np.inf, 1e30
    y = fastpool.mean_pool(x, length // 2, 1, axes=0)
    assert np.isnan(y[0, 0]) and y[1, 0] == np.inf and y[2, 0] > 1e20
    assert_close(np.array([y[3:].min(), y[3:].max()]), np.full(2, float(x[-1, 0])), 0.1)


@pytest.mark.parametrize("dtype", ["u1", ">f4"])
def test_a_window_of_several_million_taps(rng, dtype):
    x = rng.integers(200, size=(3, 4_300_001)).astype(dtype)
    assert fastpool.median_pool(x[0], x[0].size).item() == np.median(x[0])
    assert fastpool.median_pool(x[:, ::2], (3, 2_150_001)).item() == np.median(x[:, ::2])
    sums = np.cumsum(x[0].astype(np.float64))
    assert_equal(fastpool.sum_pool(x[0], x[0].size, 1, ((x[0].size - 1, 0),), dtype=np.float64), sums)


def test_short_runs_are_closed_up_before_they_multiply(isa):
    # Enough rows to outweigh the first pass's scratch, which is a vector for each run.
    x, grad = np.ones((4, 912, 23, 2), "f4"), np.ones((4, 1, 8, 2), "f4")
    with traced() as runs, forcing("direct"), forbidding("transpose"):
        fastpool.adaptive_avg_pool2d_backward(grad, x, channels_last=True)
    assert runs[0].scratch < x.nbytes / 8


def test_a_masked_border_is_built_in_pieces():
    x = np.ones((600, 600), np.float32)
    _, scratch = cost(fastpool.mean_pool, x, 2401, 1, "same", padding_mode="reflect", where=np.eye(600) == 0)
    assert scratch < 12 * x.nbytes


@pytest.mark.parametrize("dtype", ["u1", "i4", "f8"])
def test_a_mode_of_the_whole_array_holds_it_once(rng, dtype):
    x = rng.integers(200, size=(1000, 8000 // np.dtype(dtype).itemsize // 4)).astype(dtype)
    _, scratch = cost(fastpool.mode_pool, x, None)
    assert scratch < 3 * x.nbytes


@pytest.mark.parametrize("function", [fastpool.max_pool, fastpool.mean_pool, fastpool.std_pool])
def test_expanding_windows_hold_little_more_than_their_results(function):
    x = np.ones(500_000)
    _, scratch = cost(function, x, len(x), 1, "causal")
    assert scratch < 1.5 * x.nbytes


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "f8"])
@pytest.mark.parametrize(("shape", "stride"), [((2_200_000,), 1), ((2, 70_001, 3), 1), ((100_000,), 3)])
def test_expanding_windows(rng, isa, dtype, shape, stride):
    axis = len(shape) // 2
    x = rng.integers(1, 200, shape).astype(dtype)
    valid = rng.random(shape) < 0.9
    valid[(slice(None),) * axis + (0,)] = True
    taken = (slice(None),) * axis + (slice(None, None, stride),)
    for where in (None, valid) if x.size < 10**6 else (None,):
        kept = x.astype(np.int64) * (1 if where is None else where)
        counts = np.cumsum(kept > 0, axis)[taken]
        results = fastpool.pool(x, ["max", "mean"], shape[axis], stride, "causal", axes=axis, where=where)
        np.testing.assert_array_equal(results["max"], np.maximum.accumulate(kept, axis)[taken])
        np.testing.assert_allclose(results["mean"], np.cumsum(kept, axis)[taken] / counts, 1e-6)
        variances = fastpool.var_pool(x, shape[axis], stride, "causal", axes=axis, where=where)
        squares = np.cumsum(kept**2, axis)[taken] / counts
        np.testing.assert_allclose(variances, squares - (np.cumsum(kept, axis)[taken] / counts) ** 2, 1e-6)


@pytest.mark.parametrize("function", [fastpool.median_pool, fastpool.mode_pool])
def test_dilation_costs_a_sliding_footprint_little(rng, function):
    x, cells = rng.random(200_000, np.float32), np.arange(301) != 5
    near, far = (cost(function, x, footprint=cells, padding="same", dilation=d)[0] for d in (1, 300))
    assert far < 2 * near


def test_one_window_of_upright_stripes_costs_about_its_taps():
    x = np.ones((1000, 1000), np.float32)
    assert cost(fastpool.sum_pool, x, footprint=np.broadcast_to(np.arange(1000) % 2, x.shape))[0] < 5


def test_long_windows_by_time_take_a_few_columns_at_once(rng):
    x = np.broadcast_to(rng.integers(9, size=64).astype(np.float32), (400_000, 64))
    with traced() as runs:
        sums = fastpool.rolling_pool(x, "sum", 200_000, by=np.arange(len(x)), at=np.arange(0, len(x), 5), threads=1)
    assert_equal(sums, np.minimum(np.arange(1, len(x), 5, np.float32), 200_000)[:, None] * x[0])
    assert runs[0].scratch < 6 * MIB


def test_samples_with_equal_times_share_one_selection(rng):
    x = rng.random((40, 1001))
    with traced() as runs:
        medians = fastpool.rolling_pool(x.ravel(), "median", 1, by=np.arange(x.size) // 1001)
    assert_equal(medians, np.repeat(np.median(x, 1), 1001))
    assert "select" in runs[0].methods


def test_listed_ids_of_any_stride_are_found_quickly():
    """A hash by the golden ratio crowds the multiples of a Fibonacci number."""
    ids = np.arange(400_000) * 3_524_578
    start = time.process_time()
    assert fastpool.segment_pool(np.ones(len(ids)), "sum", ids=ids, groups=ids, threads=1).all()
    assert time.process_time() - start < 5
