"""Random calls of the functions of groups, areas, pyramids and boxes, each as (name, arguments, keywords)."""

import math

import numpy as np

from tests import reference
from tests.arrays import DTYPES, FLOATS, INTEGERS, arrange, choose, masked, random_array
from tests.cases import ROUNDINGS, flip, log_uniform, missing_data, value_options

SEGMENT_METHODS = ["sum", "mean", "max", "min", "var", "std"]
PYRAMID_METHODS = ["mean", "max", "min", "sum", "median", "mode"]


def laid_out(rng, x):
    return arrange(rng, x) if x.size else x


def with_gaps(rng, x, options, share=0.4):
    options = options | (missing_data(rng, x) if flip(rng, share) else {})
    return masked(rng, x) if flip(rng, share / 3) else x, options


def random_groups(rng):
    """Return a shape, and the keywords that name its groups: even ones, one that holds most, patches, or noise."""
    before = choose(rng, [(), (), (), (3,), (2, log_uniform(rng, 9))])
    after = choose(rng, [(), (), (log_uniform(rng, 5),), (log_uniform(rng, 150),), (32,), (3, log_uniform(rng, 20))])
    room = max(2, 12_000 // math.prod(before + after))
    rank = choose(rng, [1, 1, 1, 2, 3])
    lengths = (
        tuple(log_uniform(rng, round(room ** (1 / rank))) for _ in range(rank)) if flip(rng, 0.97) else (0,) * rank
    )
    count, rows = log_uniform(rng, 12 if flip(rng, 0.8) else 60) - flip(rng, 0.03), math.prod(lengths)
    options = {"axis": len(before) - choose(rng, [0, len(before) + rank + len(after)])}
    if rank == 1 and flip(rng):
        offsets = np.sort(rng.integers(choose(rng, [rows, rows // 8]) + 1, size=count + 1))
        offsets[-1] = choose(rng, [rows, offsets[-1]])
        dtype = choose(rng, [t for t in INTEGERS if rows <= np.iinfo(t).max])
        return before + lengths + after, options | {"offsets": laid_out(rng, offsets.astype(dtype))}
    dtype, side = choose(rng, INTEGERS), choose(rng, [1, 1, 3, 40])
    lowest = -2 if dtype.kind == "i" and flip(rng) or not count else 0
    ids = rng.integers(lowest, count, rows // side + 1).repeat(side)[:rows]
    ids = np.where(rng.random(rows) < choose(rng, [0, 0, 0.9]), count - 1, ids)
    ids = np.sort(ids) if flip(rng, 0.2) else ids
    options["ids"] = laid_out(rng, ids.reshape(lengths).astype(dtype if count else np.int8))
    return before + lengths + after, options | ({"num_segments": count} if flip(rng) else {})


def segment_call(rng, dtype=None, method=None):
    (shape, options), method = random_groups(rng), method or choose(rng, SEGMENT_METHODS)
    x = laid_out(rng, random_array(rng, shape, dtype or choose(rng, DTYPES), flip(rng, 0.3)))
    own = value_options(rng, f"{method}_pool", x)
    options |= {key: own[key] for key in ("dtype", "return_indices") if key in own}
    x, options = with_gaps(rng, x, options | ({"fill_value": 1} if flip(rng, 0.6) else {}))
    return "segment_pool", (x, method), options


def segment_gradient_call(rng, dtype=None):
    (shape, options), method = random_groups(rng), choose(rng, SEGMENT_METHODS[:4])
    x = laid_out(rng, random_array(rng, shape, choose(rng, FLOATS), flip(rng, 0.3)))
    result = reference.segment_pool(np.zeros(shape), "sum", **options)
    options.pop("num_segments", None)
    grad = laid_out(rng, random_array(rng, result.shape, dtype or x.dtype.newbyteorder("=")))
    return "segment_pool_backward", (grad, shape if method in ("sum", "mean") and flip(rng) else x, method), options


def _shape_and_axes(rng):
    rank = choose(rng, [1, 2, 2, 3, 3, 4])
    shape = [log_uniform(rng, [3000, 110, 26, 10][rank - 1]) for _ in range(rank)]
    count = choose(rng, [rank, int(rng.integers(rank)) + 1])
    return tuple(shape), tuple(int(a) - rank * flip(rng) for a in rng.permutation(rank)[:count])


def area_call(rng, dtype=None):
    shape, axes = _shape_and_axes(rng)
    x = arrange(rng, random_array(rng, shape, dtype or choose(rng, DTYPES), flip(rng, 0.3)))
    lengths = [shape[axis] for axis in axes]
    size = tuple(
        choose(rng, [*[log_uniform(rng, n)] * 4, max(n // 2, 1), n + log_uniform(rng, 9), None]) for n in lengths
    )
    x, options = with_gaps(rng, x, {"axes": axes} | value_options(rng, "mean_pool", x))
    return "area_pool", (x, size), options


def pyramid_call(rng, dtype=None, method=None):
    (shape, axes), method = _shape_and_axes(rng), method or choose(rng, PYRAMID_METHODS)
    if flip(rng, 0.3):
        shape = tuple(length + -length % 4 for length in shape)
    x = arrange(rng, random_array(rng, shape, dtype or choose(rng, DTYPES), flip(rng, 0.3)))
    factors = [
        choose(rng, [2, 2, tuple(choose(rng, [1, 2, 3, 5, 40, None]) for _ in axes)]) for _ in range(rng.integers(5))
    ]
    options = {"axes": axes, "cascade": flip(rng, 0.25), "rounding": choose(rng, ROUNDINGS)}
    if method in ("mean", "median", "sum") and flip(rng, 0.4):
        options["dtype"] = choose(rng, [np.float32, np.float64])
    x, options = with_gaps(rng, x, options)
    if options["cascade"] and options.get("dtype") and options.get("nodata") is not None:
        options["nodata"] = 0  # which every level's type holds
    return "pyramid", (x, factors, method), options


def random_boxes(rng, images, height, width, scale):
    """Boxes within, across and beyond the edges, some of them reversed or without area."""
    count, extent = choose(rng, [0, 1, 3, 3, 8]), np.array([width, height] * 2) / scale
    corners = rng.uniform(*choose(rng, [(0, 1), (0, 1), (-0.3, 1.3), (-2, 3)]), (count, 4)) * extent
    if flip(rng, 0.8):
        corners = np.sort(corners.reshape(count, 2, 2), 1).reshape(count, 4)
    corners = np.round(2 * corners) / 2 if flip(rng, 0.4) else corners
    corners[rng.random(count) < 0.1, 2] = corners[:1, 0].sum()
    rows = np.column_stack([rng.integers(images, size=count), corners]).astype(choose(rng, ["f4", "f8", "i4"]))
    return [rows[rows[:, 0] == image, 1:] for image in range(images)] if flip(rng, 0.2) else laid_out(rng, rows)


def roi_call(rng, dtype=None, name=None):
    name = name or choose(rng, ["roi_pool", "roi_align", "roi_pool_backward", "roi_align_backward"])
    channels = choose(rng, [1, 2, 3, 8, log_uniform(rng, 70)])
    images, height, width = int(rng.integers(1, 4)), *(log_uniform(rng, 30 if channels > 3 else 90) for _ in range(2))
    special = "pool" in name and flip(rng, 0.3)
    x = arrange(rng, random_array(rng, (images, channels, height, width), dtype or choose(rng, FLOATS), special))
    options = {"spatial_scale": choose(rng, [1.0, 0.25, 0.3]), "channels_last": flip(rng, 0.3)}
    if "align" in name:
        options |= {"sampling_ratio": choose(rng, [-1, 0, 1, 2, 2, 5]), "aligned": flip(rng)}
    boxes, size = (
        random_boxes(rng, images, height, width, options["spatial_scale"]),
        tuple(rng.integers(1, 8, 2).tolist()),
    )
    count = sum(map(len, boxes)) if isinstance(boxes, list) else len(boxes)
    grad = laid_out(rng, random_array(rng, (count, channels, *size), x.dtype.newbyteorder("=")))
    if options["channels_last"]:
        x, grad = np.moveaxis(x, 1, -1), np.moveaxis(grad, 1, -1)
    if name.endswith("backward"):
        return name, (grad, x.shape if "align" in name and flip(rng) else x, boxes), options
    return name, (x, boxes, size), options


def region_call(rng):
    return choose(rng, [segment_call] * 3 + [segment_gradient_call, area_call, pyramid_call] + [roi_call] * 3)(rng)
