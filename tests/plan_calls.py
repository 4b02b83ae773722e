"""Typical calls of each family of public functions, as (name, arguments, keywords), for the record of plans.

Their data comes from arithmetic, since NumPy's random streams may change between its versions.
"""

import math

import numpy as np

import fastpool
from tests.cases import ANY_AXES, PADDING_MODES
from tests.region_cases import PYRAMID_METHODS, SEGMENT_METHODS

IMAGE, SERIES, PANEL = (400, 500), (200_000,), (1500, 100)


def scattered(shape, count, dtype="i8"):
    """Whole numbers below `count`, in no order."""
    places = np.arange(math.prod(shape), dtype=np.int64)
    return ((places * 2_654_435_761 >> 13) % count).astype(dtype).reshape(shape)


def data(dtype, shape, order="first"):
    """With the channels, which are axis 1, "first" or "last" in memory."""
    if order == "first":
        return scattered(shape, 100, dtype)
    return np.moveaxis(scattered((shape[0], *shape[2:], shape[1]), 100, dtype), -1, 1)


def layers():
    """The functions with PyTorch's signatures, and their gradients."""
    for shape in (4, 32, 600), (2, 32, 40, 40), (1, 16, 12, 20, 20):
        for order in "first", "last":
            x, rank = data("f4", shape, order), len(shape) - 2
            windows = {"max": (3, 2, 1), "avg": (3, 2, 1), "lp": (2, 3, 2), "adaptive_max": (5,), "adaptive_avg": (5,)}
            for family, window in windows.items():
                name = f"{family}_pool{rank}d"
                y = getattr(fastpool, name)(x, *window)
                yield name, (x, *window), {}
                yield f"{name}_backward", (y, x, *(() if family.startswith("adaptive") else window)), {}

            y, indices = getattr(fastpool, f"max_pool{rank}d")(x, 2, return_indices=True)
            yield f"max_pool{rank}d_backward", (y, x, 2), {"indices": indices}
            yield f"max_unpool{rank}d", (y, indices, 2), {}
            yield f"max_unpool{rank}d_backward", (x, indices), {}

            if rank > 1:
                name = f"fractional_max_pool{rank}d"
                options = {"return_indices": True, "random_samples": np.full((*shape[:2], rank), 0.3, np.float32)}
                y, indices = getattr(fastpool, name)(x, 2, 8, **options)
                yield name, (x, 2, 8), options
                yield f"{name}_backward", (y, x, indices), {}
            if rank == 2:
                yield "local_response_norm", (x, 5), {}
                yield "local_response_norm_backward", (x, x, 5), {}


def quantized():
    x = data("i1", (1, 56, 56, 64))
    yield "quantized.max_pool2d", (x, 3, 2, "same"), {"activation_min": 0}
    yield "quantized.avg_pool2d", (x, 3, 2, "same"), {}
    scales = {"input_scale": 0.5, "input_zero_point": 1, "output_scale": 0.25, "output_zero_point": 2}
    yield "quantized.mean", (x, (1, 2)), scales


def statistics():
    """Extremes, sums, moments and ranks: of blocks, around each pixel, along a series, and of a whole axis."""
    for name in ANY_AXES:
        own = {"q": 0.9} if name == "quantile_pool" else {}
        for dtype in "f4", "u1":
            yield name, (data(dtype, IMAGE),), own | {"kernel_size": 4}
            yield name, (data(dtype, (100, 120)),), own | {"kernel_size": 15, "stride": 1, "padding": "same"}
        for x in data("f8", (20_000,)), data("f8", (300, 100)):
            yield name, (x,), own | {"kernel_size": 60, "stride": 1, "padding": "causal", "axes": 0}
        for axis in 0, 1:
            yield name, (data("f4", (300, 500)),), own | {"kernel_size": None, "axes": axis}
    yield "sum_pool", (data("i8", IMAGE), 4), {}
    yield "std_pool", (data("f4", IMAGE), 3, 1), {}
    yield "min_pool", (data("f4", IMAGE), 3, 2), {"return_indices": True}


def several():
    """Lists of statistics, sequences of quantiles, and the statistics that have no function of their own."""
    x, series = data("f4", IMAGE), data("f8", SERIES)
    for method in "count", "first", "last", "argmin", "argmax":
        yield "pool", (x, method, 4), {"nodata": 0}
    yield "pool", (data("i2", SERIES), ["min", "max"], 512), {}
    yield "pool", (series, ["mean", "std"], 20, 1, "causal"), {}
    yield "pool", (x, ["mean", "std"], None), {"axes": 0}
    yield "pool", (np.ma.masked_equal(x, 0), ["count", "min", "max", "mean", "median"], 3, 2), {}
    yield "quantile_pool", (data("f8", (20_000,)), [0.1, 0.5, 0.9], 101, 1), {}
    yield "segment_pool", (series, ["count", "mean", "std", "max"]), {"ids": scattered(SERIES, 1000)}


def borders():
    x = data("f4", IMAGE)
    for mode in PADDING_MODES:
        for name in "max_pool", "mean_pool":
            yield name, (x, 7, 1, "same"), {"padding_mode": mode}
    for name in "std_pool", "median_pool":
        yield name, (x, 3, 1, "same"), {"padding_mode": "reflect"}
    yield "mean_pool", (data("f8", SERIES), 1000, 1, "causal"), {"padding_mode": "edge"}


def masks():
    x, valid = data("f4", IMAGE), scattered(IMAGE, 31) > 0
    for name in "max_pool", "mean_pool", "std_pool", "median_pool":
        yield name, (x, 3, 2), {"where": valid}
        yield name, (np.ma.array(x, mask=~valid), 3, 2), {}
        yield name, (np.where(valid, x, np.float32("nan")), 3, 2), {"nan_policy": "omit", "min_count": 2}
        yield name, (data("i2", IMAGE), 3, 2), {"nodata": 0, "fill_value": -1}
    yield "max_pool", (x, 3, 2), {"where": valid, "return_indices": True}
    yield "mean_pool", (x, 3, 1, "same"), {"where": valid, "padding_mode": "reflect"}
    attended = np.arange(100)[:, None] < 20 + scattered((8, 1, 1), 80)
    yield "mean_pool", (data("f4", (8, 100, 256)), None), {"axes": 1, "where": attended}


def footprints():
    around = {"padding": "same", "footprint": fastpool.disk(7)}
    for dtype in "f4", "u1":
        for method in "max", "mean", "std", "median", "mode", "argmax":
            yield "pool", (data(dtype, (100, 120)), method), around
    x = data("f4", IMAGE)
    yield "max_pool", (x,), {"footprint": fastpool.disk(1), "padding": "same", "padding_mode": "reflect"}
    yield "mean_pool", (x,), {"footprint": fastpool.disk(12, inner=8), "nodata": 0}
    yield "mean_pool", (x,), {"footprint": fastpool.disk(3), "stride": 4}
    yield "sum_pool", (x,), {"footprint": scattered((15, 15), 3) == 0, "dilation": 2}
    yield "min_pool", (data("u1", (*IMAGE, 3)),), around | {"axes": (0, 1)}
    yield "min_pool", (data("u2", (30, 60, 70)),), {"footprint": fastpool.ball(3)}


def weights():
    maps, series = data("f4", (6, 180, 360)), data("f8", SERIES)
    cells, volumes = 1 + data("f4", (180, 1)), 1 + series
    yield "mean_pool", (maps, (4, 4)), {"weights": cells, "nan_policy": "omit"}
    yield "area_pool", (maps, (50, 77)), {"weights": cells}
    yield "mean_pool", (maps,), {"weights": cells, "footprint": fastpool.disk(3)}
    for method in "sum", "mean", "std", "max":
        yield "pool", (series, method, 50, 1, "causal"), {"weights": volumes}


def segments():
    for x, count in (data("f4", PANEL), 50), (data("f8", SERIES), 1000):
        offsets = np.arange(count + 1, dtype=np.int64) ** 2 * len(x) // count**2
        for groups in {"offsets": offsets}, {"ids": scattered((len(x),), count)}:
            for method in SEGMENT_METHODS:
                yield "segment_pool", (x, method), groups
            yield "segment_pool", (x, "max"), groups | {"return_indices": True}
            yield "segment_pool", (x, "mean"), groups | {"where": x > 2}
            for method in "mean", "max":
                yield "segment_pool_backward", (fastpool.segment_pool(x, method, **groups), x, method), groups


def group_statistics():
    x, image = data("f8", SERIES), data("f4", IMAGE)
    zones = scattered((20, 25), 60, "i4").repeat(20, 0).repeat(20, 1)
    for method in "median", "mode":
        yield "segment_pool", (x, method), {"offsets": np.arange(0, len(x) + 1, 500)}
        yield "segment_pool", (x, method), {"ids": scattered(SERIES, 1000)}
        yield "segment_pool", (image, method), {"ids": zones}
    for method in "sum", "mean", "std":
        yield "segment_pool", (x, method), {"ids": scattered(SERIES, 1000), "weights": x}
    yield "segment_pool", (x, "sum"), {"ids": scattered(SERIES, 100_000)}
    yield "segment_pool", (x, "std"), {"ids": scattered(SERIES, 300_000), "num_segments": 300_000}
    yield "segment_pool", (x, "std"), {"ids": scattered(SERIES, 500_000), "num_segments": 500_000}
    yield "segment_pool", (image, "mean"), {"ids": zones, "groups": range(1, 60)}


def spans():
    x, times = data("f8", SERIES), scattered(SERIES, 3).cumsum()
    for method in "count", "mean", "max", "argmax", "first", "std":
        yield "rolling_pool", (x, method, 300), {"by": times}
    yield "rolling_pool", (x[:20_000], "median", 300), {"by": times[:20_000]}
    yield "rolling_pool", (x, "mean", 300), {"by": times, "weights": x}
    yield "rolling_pool", (x, "mean", 300), {"by": times / 2, "at": times[::100]}
    yield "rolling_pool", (x, "mean", 30_000), {"by": times, "ids": scattered(SERIES, 100)}
    yield "rolling_pool", (x, "mean", 300), {}
    for axis, length in enumerate(PANEL):
        yield "rolling_pool", (data("f4", PANEL), ["mean", "std"], 20), {"by": times[:length], "axis": axis}


def areas():
    yield "area_pool", (data("f4", IMAGE), (170, 210)), {}
    yield "area_pool", (data("f4", IMAGE), (170, 210)), {"where": scattered(IMAGE, 31) > 0}
    yield "area_pool", (data("u1", (*IMAGE, 3)), (90, 110)), {"axes": (0, 1), "dtype": "u1"}
    yield "area_pool", (data("f8", SERIES), 777), {}
    for method in PYRAMID_METHODS:
        yield "pyramid", (data("u2", (64, 64, 64)), [(2, 2, 2)] * 2, method), {}
    yield "pyramid", (data("f4", IMAGE), [2, 2]), {"nodata": 0}
    yield "pyramid", (data("f4", IMAGE), [2, 2]), {"cascade": True}


def boxes():
    corners = scattered((30, 2), 24)
    rois = np.column_stack([scattered((30,), 2), corners, corners + 2 + scattered((30, 2), 13)]).astype(np.float32)
    for order in "first", "last":
        x, grad = data("f4", (2, 64, 40, 40), order), data("f4", (30, 64, 7, 7), order)
        for name in "roi_pool", "roi_align":
            yield name, (x, rois, 7), {}
            yield f"{name}_backward", (grad, x, rois), {}


def family_calls():
    any_axes = statistics, several, borders, masks, footprints, weights
    for family in layers, quantized, *any_axes, segments, group_statistics, spans, areas, boxes:
        yield from family()
