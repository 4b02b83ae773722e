"""No kernel touches a byte before or after its inputs, indices and outputs."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from itertools import chain, product

import numpy as np
import pytest

import fastpool
from fastpool import quantized
from fastpool._core import VECTOR_BYTES
from fastpool._inspect import small_tiles
from tests.arrays import DTYPES, FLOATS, INTEGERS, choose, random_mask
from tests.cases import ANY_AXES, PADDING_MODES, flip, log_uniform, repeats
from tests.checks import ISAS, describe, note, parts
from tests.footprint_cases import random_footprint
from tests.reference.statistics import RANKS, STATISTICS
from tests.region_cases import SEGMENT_METHODS
from tests.safety.child import announce, in_child
from tests.safety.fence import Fence
from tests.weight_cases import WEIGHABLE, WEIGHTED

pytestmark = pytest.mark.guard_pages

# kernel_size, stride, padding, dilation. With ceil_mode, each fits any plane.
COMMON = [(2, 2, 0, 1), (3, 1, 1, 1), (3, 2, 1, 1)]
RARE = [
    (1, 1, 0, 1),
    (1, 2, 0, 1),
    (2, 1, "same", 1),
    (3, 3, 0, 1),
    (4, 4, 0, 1),
    (4, 2, "same", 1),
    (5, 3, 2, 1),
    (5, 1, 2, 1),
    (3, 2, ((0, 2), (0, 2)), 1),
    (3, 1, (1, 2), (1, 2)),
    ((1, 12), (1, 12), (0, 6), 1),
    (3, 1, 2, 2),
    (3, 2, 2, 2),
    ((1, 19), 1, "same", 1),
    ((1, 150), 1, "same", 1),
    ((13, 1), 1, "same", 1),
    ((2, 16), (2, 16), 0, 1),
]


def under_masks(x, where=None, mask=None, *, name, out=None, **options):
    """Takes the masks as arrays of their own, to be fenced, and gives the result's data."""
    if mask is None:
        return getattr(fastpool, name)(x, where=where, out=out, **options)
    if out is not None:
        values, *indices = parts(out)
        out = (np.ma.array(values), *indices) if indices else np.ma.array(values)
    result = getattr(fastpool, name)(np.ma.array(x, mask=mask), where=where, out=out, **options)
    return tuple(map(np.asarray, parts(result)))


def with_border_or_masks(rng, x, options):
    name, count = choose(rng, ANY_AXES), choose(rng, [0, 0, 1, 1, 2])
    options = options | {"name": name, "fill_value": 1} | ({"q": 0.3} if name == "quantile_pool" else {})
    if not count or flip(rng, 0.4):
        options["padding_mode"] = choose(rng, [*PADDING_MODES, ("wrap", None), (None, "reflect")])
        if options["padding_mode"] in PADDING_MODES and flip(rng, 0.3):
            options["padding"] = choose(rng, ["causal", (7, 80)])
    elif name in ("max_pool", "min_pool"):
        options["return_indices"] = flip(rng)
    part = x[tuple(choose(rng, [slice(None), slice(None), slice(1)]) for _ in x.shape)]
    where = np.empty_like(part, choose(rng, ["?", "?", "i2", "u4", "i8"]))
    where[...] = random_mask(rng, where.shape)
    return under_masks, [x, where, x > 20][: 1 + count], options | {"kernel_size": None} if flip(rng, 0.1) else options


def weighted(x, weights, *, function, **options):
    return function(x, weights=weights, **options)


def with_footprint_or_weights(rng, x, options):
    has_footprint, has_weights = choose(rng, [(True, False), (True, False), (False, True), (True, True)])
    method = choose(rng, WEIGHABLE + WEIGHTED * 3 if has_weights else list(STATISTICS))
    options = options | {"fill_value": 1} | ({"q": 0.3} if method == "quantile" else {})
    if has_footprint:
        box = choose(rng, [(3, 3), (2, 5), (5, 5), (1, 19), (7, 2), (3, 70)])
        options |= {"kernel_size": box, "footprint": random_footprint(rng, box), "padding": "same"}
        if not all(length % 2 for length in box):  # whose dilated windows could step over a short axis
            options["dilation"] = 1
    if STATISTICS[method].gives != "indices" and flip(rng, 0.3):
        options["padding_mode"] = choose(rng, PADDING_MODES)
    if not has_weights:
        return fastpool.pool, [x], options | {"method": method}
    part = x[tuple(choose(rng, [slice(None), slice(None), slice(1)]) for _ in x.shape)]
    weights = np.empty_like(part, choose(rng, DTYPES + [np.float32, np.float64] * 4))
    weights[...] = rng.integers(4, size=weights.shape)
    if not has_footprint and flip(rng, 0.3):
        size = [log_uniform(rng, length + 3) for length in x.shape[2:]]
        return weighted, [x, weights], {"function": fastpool.area_pool, "output_size": size}
    return weighted, [x, weights], options | {"function": fastpool.pool, "method": method}


def calls(rng, x, window):
    """Yield (function, arrays, keywords) for every kernel family that takes the dtype of the (N, C, H, W) array."""
    sliding = dict(zip(("kernel_size", "stride", "padding", "dilation"), window, strict=True), ceil_mode=True)
    any_axes = sliding | {"axes": (2, 3)}
    size = {"output_size": choose(rng, [1, (2, 3), (None, 1), (1, None)])}
    located = {"return_indices": True, "index_dtype": choose(rng, [np.int32, np.int64])}
    y, indices = fastpool.max_pool2d(x, **sliding, **located)
    yield fastpool.max_pool2d, [x], sliding
    yield choose(rng, [fastpool.max_pool, fastpool.min_pool]), [x], any_axes | located
    yield fastpool.avg_pool2d, [x], sliding | {"dtype": np.float32 if x.dtype == bool else None}
    yield fastpool.adaptive_max_pool2d, [x], size | choose(rng, [{}, located])
    yield fastpool.adaptive_avg_pool2d, [x], size | {"dtype": np.float32 if x.dtype == bool else None}
    yield fastpool.max_unpool2d, [y, indices], {"kernel_size": 2, "output_size": x.shape[2:]}
    fractional = {"kernel_size": [min(n, 2) for n in x.shape[2:]], "output_size": [max(n // 2, 1) for n in x.shape[2:]]}
    yield fastpool.fractional_max_pool2d, [x], fractional | {"rng": 0} | choose(rng, [{}, located])
    missing = choose(rng, [{}, {"nodata": 1}])
    yield choose(rng, [fastpool.min_pool, fastpool.mean_pool, fastpool.sum_pool]), [x], any_axes | missing
    ranks = [(fastpool.median_pool, {}), (fastpool.quantile_pool, {"q": 0.3}), (fastpool.mode_pool, {})]
    function, options = choose(rng, ranks)
    yield function, [x], any_axes | missing | options
    if flip(rng, 0.4):
        yield choose(rng, [fastpool.var_pool, fastpool.std_pool]), [x], any_axes | missing
    else:
        yield with_border_or_masks(rng, x, any_axes)
    yield with_footprint_or_weights(rng, x, any_axes)
    if x.dtype.name in ("int8", "uint8", "int16") and sliding["dilation"] == 1:
        clamped = {key: value for key, value in sliding.items() if key != "dilation"} | {"activation_max": 50}
        yield choose(rng, [quantized.max_pool2d, quantized.avg_pool2d]), [x.transpose(0, 2, 3, 1)], clamped
        scales = {"input_scale": 1, "input_zero_point": 0, "output_scale": 2, "output_zero_point": 0}
        yield quantized.mean, [x], {"axes": (2, 3)} | scales
    if x.dtype in FLOATS:
        norm = sliding | {"norm_type": choose(rng, [1, 2, 2.5, np.inf])}
        yield fastpool.lp_pool2d, [x], norm
        yield fastpool.lp_pool2d_backward, [y, x], norm
        yield fastpool.local_response_norm, [x], {"size": 5}
        yield fastpool.local_response_norm_backward, [x, x], {"size": 4}
        yield fastpool.max_pool2d_backward, [y, x], sliding
        yield (
            (lambda y, x, indices, **options: fastpool.max_pool2d_backward(y, x, indices=indices, **options)),
            [y, x, indices],
            sliding,
        )
        yield fastpool.avg_pool2d_backward, [y, x], sliding
        yield fastpool.adaptive_avg_pool2d_backward, [choose(rng, [y, y[..., :1].copy(), y[..., :1, :1].copy()]), x], {}
        yield fastpool.fractional_max_pool2d_backward, [y, x, indices], {}
        yield fastpool.max_unpool2d_backward, [x, indices], {}


def of_segments(x, groups, where=None, *, method, by, **options):
    return fastpool.segment_pool(x, method, **{by: groups}, where=where, fill_value=1, **options)


def of_rows(grad, x, groups, *, method, by, **options):
    return fastpool.segment_pool_backward(grad, x, method, **{by: groups}, **options)


def top_level(x, *, out=None, **options):
    level = fastpool.pyramid(x, [(2, 2), (1, 3)], **options)[-1]
    return level if out is None else np.copyto(out, level)


def region_calls(rng, x):
    """As `calls`, for groups, areas, pyramids and boxes."""
    axis, by, method = int(rng.integers(4)), choose(rng, ["ids", "offsets"]), choose(rng, SEGMENT_METHODS)
    if by == "ids":
        groups = rng.integers(3, size=x.shape[axis : axis + rng.integers(1, 3)]).astype(choose(rng, INTEGERS))
    else:
        groups = np.array([0, rng.integers(x.shape[axis]), x.shape[axis]])
    options = {"method": method, "by": by, "axis": axis}
    located = {"return_indices": flip(rng) and method in ("max", "min")}
    yield of_segments, [x, groups, x > 3][: choose(rng, [2, 2, 3])], options | located
    size = [log_uniform(rng, length + 3) for length in x.shape[-rng.integers(1, 4) :]]
    yield fastpool.area_pool, [x], {"output_size": size} | choose(rng, [{}, {"nodata": 1}])
    yield top_level, [x], {"method": choose(rng, ["mean", "sum"])}
    if x.dtype in FLOATS:
        if method not in ("var", "std"):
            yield of_rows, [of_segments(x, groups, **options), x, groups], options
        h, w = x.shape[2:]
        boxes = np.float32([[0, -1, -1, 2, 2], [len(x) - 1, w - rng.integers(w + 1), h / 2, w + 1, h + 1]])
        name, size = choose(rng, ["roi_pool", "roi_align"]), rng.integers(1, 5, 2).tolist()
        yield getattr(fastpool, name), [x, boxes], {"output_size": size}
        yield getattr(fastpool, f"{name}_backward"), [fastpool.roi_pool(x, boxes, size), x, boxes], {}


def by_names(x, *arrays, function, names, **options):
    return function(x, **dict(zip(names, arrays, strict=True)), fill_value=1, **options)


def series_call(rng, x):
    """One like those of `calls`: by time, or by groups with ranks, weights or listed ids."""
    axis, method = int(rng.integers(4)), choose(rng, list(STATISTICS))
    length, options = x.shape[axis], {"method": method, "axis": axis} | ({"q": 0.3} if method == "quantile" else {})
    ids = rng.integers(3, size=length).astype(choose(rng, INTEGERS))
    if flip(rng):
        times = np.cumsum(rng.integers(3, size=length)).astype(choose(rng, ["i8", "f8"]))
        arrays = {"by": times} | choose(rng, [{}, {}, {"at": times[::2] + 1}, {"ids": ids}])
        options |= {"function": fastpool.rolling_pool, "window": log_uniform(rng, 2 * length), "center": flip(rng)}
    else:
        arrays = choose(rng, [{"ids": ids}, {"offsets": np.array([0, rng.integers(length), length])}])
        options |= {"function": fastpool.segment_pool} | ({"groups": [2, 0]} if "ids" in arrays and flip(rng) else {})
    if len(arrays) == 1 and method not in RANKS and flip(rng, 0.4):
        arrays["weights"] = x
    return by_names, [x, *arrays.values()], options | {"names": list(arrays)}


def make(rng, shape, dtype, channels_last, step=1):
    n, c, h, w = shape
    x = rng.integers(0, 2 if dtype.kind == "b" else 30, (n, h, w * step, c) if channels_last else (n, c, h, w * step))
    return (x.astype(dtype).transpose(0, 3, 1, 2) if channels_last else x.astype(dtype))[..., ::step]


def narrow_arrays(rng, isa):
    """Rows, and then pixels, of every width up to past two vectors; of a sample, if the tests are scaled down."""
    for dtype in DTYPES:
        widest = 2 * VECTOR_BYTES[isa] // dtype.itemsize + 2
        for width in 1 + rng.permutation(widest)[: len(repeats(widest))]:
            yield make(rng, (1, 2, choose(rng, [1, 4, 5]), width), dtype, False)
            yield make(rng, (1, width, choose(rng, [3, 4]), choose(rng, [4, 5, 18])), dtype, True)


def large_arrays(rng):
    """Many tiles, the last of which ends at the page; few channels; gaps between elements."""
    for dtype in DTYPES:
        for _ in repeats(4):
            shape = choose(rng, [(1, 1, 150, 260), (1, 3, 50, 130), (2, 70, 12, 12), (1, 40, 6, 60), (3, 4, 1, 900)])
            shape = (*shape[:3], shape[3] + int(rng.integers(4)))
            yield make(rng, shape, dtype, rng.random() < 0.5, choose(rng, [1, 1, 1, 2]))


def small_planes(rng):
    """Enough of them to be transposed, with sides shorter and longer than a block."""
    for dtype in DTYPES:
        for _ in repeats(2):
            yield make(rng, (1, rng.integers(32, 80), rng.integers(1, 8), rng.integers(2, 20)), dtype, False)


def run_fenced(rng, x, fences):
    described = describe(x)
    for function, arrays, options in chain(
        calls(rng, x, choose(rng, choose(rng, [COMMON, RARE]))), region_calls(rng, x), [series_call(rng, x)]
    ):
        case = f"{function.__module__}.{function.__name__}({described}, {options})"
        announce(case)
        expected = parts(function(*arrays, **options))
        for at_end in False, True:
            inputs = [fence.copy(array, at_end) for fence, array in zip(fences, arrays, strict=False)]
            out = tuple(fence.like(part, at_end) for fence, part in zip(fences[3:], expected, strict=False))
            function(*inputs, **options, out=out if len(out) == 2 else out[0])
            assert all(a.tobytes() == e.tobytes() for a, e in zip(out, expected, strict=True)), case


def run_all(isa):
    rng, fences = np.random.default_rng(0), [Fence() for _ in range(5)]
    assert fastpool.runtime_info()["isa"] == isa
    for x in narrow_arrays(rng, isa):
        run_fenced(rng, x, fences)
    for x in chain(large_arrays(rng), small_planes(rng)):
        with small_tiles() if rng.random() < 0.3 else nullcontext():
            run_fenced(rng, x, fences)


def test_kernels_stay_inside_their_arrays():
    def run(isa):
        with note(f"on {isa}"):
            in_child(run_all, isa, FASTPOOL_ISA=isa, OMP_WAIT_POLICY="passive")

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, reversed(ISAS)))


def gradient_of_a_row_in_pieces():
    grad, geometry = np.ones((1, 1, 27, 239, 40)), ((22, 81, 3), (1, 1, 2))
    covering = [np.convolve(np.ones(count), np.ones(kernel)) for count, kernel in ((27, 22), (239, 81))]
    expected = np.einsum("i,j,k->ijk", *covering, [1, 1, *[2, 1] * 39, 1])
    for at_end in False, True:
        fenced = Fence().copy(grad, at_end)
        actual = fastpool.avg_pool3d_backward(fenced, (1, 1, *expected.shape), *geometry, divisor_override=1)
        np.testing.assert_array_equal(actual[0, 0], expected)


def test_a_piece_of_a_row_is_not_read_as_far_as_its_tile_reaches():
    in_child(gradient_of_a_row_in_pieces)


def long_windows_in_place():
    """Their rows are read past both ends, and only the tiles at the array's ends may be copied for that."""
    fence, rng = Fence(), np.random.default_rng(0)
    for dtype, kernel, dilation, at_end in product(["u1", "f4", "f8"], [12, 77, 400], [1, 3], [False, True]):
        x = rng.integers(30, size=int(rng.integers(20_000, 21_000))).astype(dtype)
        announce(f"{dtype}, {kernel}, {dilation}")
        for function in fastpool.max_pool, fastpool.sum_pool, fastpool.std_pool:
            border = {"padding": "same", "padding_mode": choose(rng, PADDING_MODES)}
            for options in [{}, border] if flip(rng, 0.3) else [{}]:
                pool = partial(function, kernel_size=kernel, stride=1, dilation=dilation, **options)
                with small_tiles():
                    assert (pool(fence.copy(x, at_end)) == pool(x)).all()


def test_long_windows_are_not_read_past_the_array():
    in_child(long_windows_in_place)


def overstep(at_end):
    x = Fence().copy(np.zeros(100, np.uint8), at_end)
    announce("one byte too far")
    fastpool.max_pool1d(np.lib.stride_tricks.as_strided(x if at_end else x[::-1], (101,)), 1)


@pytest.mark.parametrize("at_end", [False, True])
def test_the_fence_catches_one_byte(at_end):
    with pytest.raises(
        AssertionError, match=r"(?s)in one byte too far.*(SEGV|Segmentation fault|Bus error|access violation)"
    ):
        in_child(overstep, at_end)
