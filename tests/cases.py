"""Random shapes and window geometries, at sizes that reach the vector paths."""

import math
import os

import numpy as np

from tests import reference
from tests.arrays import arrange, choose, limits, masked, random_array, random_where
from tests.reference.statistics import STATISTICS, listed
from tests.reference.windows import per_axis

ROUNDINGS = ["half_even", "half_away", "trunc", "floor"]
INTERPOLATIONS = ["linear", "lower", "higher", "nearest", "midpoint"]
PADDING_MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]
ANY_AXES = [f"{name}_pool" for name in ("max", "min", "mean", "sum", "var", "std", "median", "quantile", "mode")]
MAX_TAPS = 150_000  # over all windows; bounds the reference's time


def repeats(count):
    """Return range(count), scaled by FASTPOOL_TEST_SCALE."""
    return range(max(1, round(count * float(os.environ.get("FASTPOOL_TEST_SCALE", "1")))))


def sampled(rng, cases):
    """Return all the cases, or as large a share of them as FASTPOOL_TEST_SCALE asks for."""
    count = len(repeats(len(cases)))
    return cases if count >= len(cases) else [cases[i] for i in rng.permutation(len(cases))[:count]]


def flip(rng, chance=0.5):
    return bool(rng.random() < chance)


def log_uniform(rng, high):
    return int((high + 1) ** rng.random())


def random_shape(rng, n):
    """Return (N, C, *spatial): many small planes, one large plane, wide rows, or anything."""
    while True:
        channels, lengths = choose(rng, [
            (rng.integers(1, 71), rng.integers(1, 15, n)),
            (rng.integers(129, 200), rng.integers(1, 9, n)),
            (1, rng.integers(1, [9000, 220, 40][n - 1], n)),
            (rng.integers(1, 5), [*rng.integers(1, 20, n - 1), rng.integers(1, 301)]),
            (log_uniform(rng, 70), [log_uniform(rng, 100) for _ in range(n)]),
        ])  # fmt: skip
        shape = (choose(rng, [1, 1, 2, 3]), int(channels), *map(int, lengths))
        if math.prod(shape) <= 40_000:
            return shape


def random_geometry(rng, shape, axes, padding_mode=None, whole_axes=False):
    """Return valid kernel_size, stride, padding, dilation and ceil_mode for those axes, some of which may be whole."""
    n = len(axes)
    modes = per_axis(padding_mode, n)

    def draw(one):
        return (one(),) * n if flip(rng) else tuple(one() for _ in range(n))

    while True:
        kernel = draw(lambda: choose(rng, [1, 2, 2, 3, 3, 5, log_uniform(rng, 12), int(rng.integers(1, 36))]))
        stride = kernel if flip(rng, 0.25) else draw(lambda: choose(rng, [1, 1, 2, 2, 3, 4]))
        dilation = draw(lambda: log_uniform(rng, 4)) if flip(rng, 0.25) else 1
        uneven = tuple((int(rng.integers(k)), int(rng.integers(k))) for k in kernel)
        named, half = choose(rng, ["same", "same_lower", "causal", "VALID"]), tuple(k // 2 for k in kernel)
        padding = choose(rng, [0, 0, half, uneven, named])
        if any(modes):  # which allow any width
            wide = [(log_uniform(rng, 80) - 1, log_uniform(rng, 80) - 1) if mode else 0 for mode in modes]
            padding = choose(rng, [half, uneven, named, tuple(wide)])
        if whole_axes:
            kernel, stride = tuple(choose(rng, [None, None, k]) for k in kernel), choose(rng, [None, stride])
        geometry = {
            "kernel_size": kernel if any(kernel) else choose(rng, [kernel, None]),
            "stride": stride,
            "padding": padding,
            "dilation": dilation,
            "ceil_mode": flip(rng, 0.3),
        }
        try:
            outputs = math.prod(reference.output_shape(shape, **geometry, axes=axes, padding_mode=padding_mode))
        except ValueError:
            continue
        lengths = [shape[axis] for axis in axes]
        taps = [k if k and (mode or k < n) else n for k, n, mode in zip(kernel, lengths, modes, strict=True)]
        if outputs * math.prod(taps) <= MAX_TAPS:
            return geometry


def random_input(rng, n, dtype, special=False):
    """Return an input for a *_poolNd function in any layout, its pooled axes, and its channels_last keyword."""
    x, last = random_array(rng, random_shape(rng, n), dtype, special), flip(rng, 0.3)
    x = np.moveaxis(x, 1, -1) if last else x
    x = choose(rng, [x, x, x, x, x[0], x[None], x[0, ..., 0] if last else x[0, 0]][: 6 if last else 7])
    return arrange(rng, x), tuple(range(x.ndim - last - n, x.ndim - last)), {"channels_last": last}


def sliding_case(rng, dtype, special=False):
    """Return the number of pooled axes, an input, and keywords for max, average or Lp pooling."""
    n = choose(rng, [1, 2, 2, 3])
    x, axes, options = random_input(rng, n, dtype, special)
    return n, x, options | random_geometry(rng, x.shape, axes)


def adaptive_case(rng, dtype, special=False):
    n = choose(rng, [1, 2, 2, 3])
    x, axes, options = random_input(rng, n, dtype, special)
    sizes = tuple(choose(rng, [1, None, log_uniform(rng, x.shape[a]), x.shape[a] + 1]) for a in axes)
    return n, x, (1,) * n if flip(rng, 0.25) else sizes, options


def fractional_case(rng, dtype, special=False):
    n = choose(rng, [2, 3])
    x, axes, options = random_input(rng, n, dtype, special)
    kernel = tuple(log_uniform(rng, min(x.shape[a], 4)) for a in axes)
    size = tuple(int(rng.integers(1, x.shape[a] - k + 2)) for a, k in zip(axes, kernel, strict=True))
    samples = rng.random((*np.delete(x.shape, axes), n), np.float32)
    samples[rng.random(samples.shape) < 0.1] = choose(rng, [0, 1 - 2**-24])
    return n, x, options | {"kernel_size": kernel, "output_size": size, "random_samples": samples}


def random_border(rng, x, n):
    """Return one padding mode, or one for each of n axes. Its value may be what `missing_data` leaves out."""
    mode = choose(rng, PADDING_MODES) if flip(rng) else tuple(choose(rng, [None, *PADDING_MODES]) for _ in range(n))
    if "constant" not in per_axis(mode, n) or flip(rng, 0.2):
        return {"padding_mode": mode}
    values = [*limits(x.dtype), 1, x.flat[0].item() if x.size else 0]
    values = values if x.dtype.kind in "biu" else [np.nan, -np.inf, -2, 0.1, 3]
    return {"padding_mode": mode, "padding_value": choose(rng, values)}


def any_axes_case(rng, dtype, special=False, borders=0.35):
    """Return an input and keywords that pool any of its axes, in any order. That share of them has a padding mode."""
    shape = random_shape(rng, choose(rng, [1, 2, 3]))[rng.integers(3) :]
    if flip(rng, 0.2):
        shape = tuple(rng.integers(1, 6, rng.integers(4, 7)))
    count = choose(rng, [len(shape), int(rng.integers(len(shape))) + 1])
    axes = tuple(int(a) - len(shape) * flip(rng) for a in rng.permutation(len(shape))[:count])
    x = arrange(rng, random_array(rng, shape, dtype, special))
    options = random_border(rng, x, count) if flip(rng, borders) else {}
    return x, options | {"axes": axes} | random_geometry(rng, shape, axes, options.get("padding_mode"), flip(rng, 0.12))


def missing_data(rng, x):
    """Return keywords that leave taps out. Where an integer result lacks a fill, the call may have to be refused."""
    options = {"min_count": choose(rng, [1, 1, 2, 4])}
    if flip(rng):
        options["where"] = random_where(rng, x.shape)
    if x.dtype.kind in "biu":
        options |= (
            {"nodata": x.flat[0].item() if x.size else 0} if flip(rng, 0.4 if "where" in options else 0.9) else {}
        )
        fills = limits(x.dtype)
    else:
        nodata = choose(rng, [None, None, np.nan, 0, -2, 0.1])
        options |= {"nan_policy": choose(rng, ["omit", "propagate"]), "nodata": nodata}
        fills = np.nan, -np.inf, -7.3
    if flip(rng, 0.3 if "nodata" in options else 0.8):
        options["fill_value"] = choose(rng, [1, *fills])
    return options


def value_options(rng, name, x):
    """Return the keywords that only some of the any-axes functions have."""
    own = x.dtype.newbyteorder("=")
    if name in ("max_pool", "min_pool"):
        return {"return_indices": flip(rng), "index_dtype": choose(rng, [np.int32, np.int64])}
    if name in ("quantile_pool", "mode_pool"):
        return quantile_options(rng, x) if name == "quantile_pool" else {}
    statistic = STATISTICS[name.removesuffix("_pool")]
    refused = "biu" if statistic.only_floats else "b"
    options = {"dtype": choose(rng, [None, None, None if own.kind in refused else own, np.float32, np.float64])}
    if "ddof" in statistic.keywords:
        options["ddof"] = choose(rng, [0, 0, 1, 1, 0.5, 3])
    if "rounding" in statistic.keywords:
        options["rounding"] = choose(rng, ROUNDINGS)
    return options


def with_keywords(rng, name, x, options, gaps=0.5):
    """Add random keywords to the windows of an any-axes call. That share of calls has missing data, or a mask."""
    options = options | value_options(rng, name, x) | (missing_data(rng, x) if flip(rng, gaps) else {})
    if "padding_mode" in options:
        options.pop("return_indices", None)
    if name == "sum_pool" and flip(rng, 0.3):
        options["min_count"] = 0
    return masked(rng, x) if flip(rng, gaps / 3) else x, options


def quantile_options(rng, x):
    """The reference interpolates in float64, so integers that need more bits get a float result."""
    method, own = choose(rng, ["linear"] * 3 + INTERPOLATIONS), x.dtype.newbyteorder("=")
    keeps_type = own.kind != "b" and (own.itemsize < 8 or own.kind == "f" or method != "linear")
    dtype = choose(rng, [None, np.float32, np.float64] + [own] * 3 * keeps_type)
    q = choose(rng, [0, 0.25, 0.5, 0.9, 1, rng.random()])
    return {"q": q, "method": method, "dtype": dtype, "rounding": choose(rng, ROUNDINGS)}


def random_methods(rng, choices):
    """Return a list or a tuple of distinct ones: mostly a few, and now and then all."""
    count = choose(rng, [1, 2, 2, 3, 4, len(choices)])
    return choose(rng, [list, tuple])(str(method) for method in rng.permutation(choices)[:count])


def methods_for(windows):
    """Those that `pool` takes with these keywords: padding that holds taps has no indices."""
    return [name for name in STATISTICS if STATISTICS[name].gives != "indices" or "padding_mode" not in windows]


def random_quantiles(rng):
    """Return a sequence `q`, in any order and perhaps with repeats."""
    return choose(rng, [list, tuple, np.array])(
        [choose(rng, [0.0, 0.25, 0.5, 1.0, rng.random(), rng.random()]) for _ in range(log_uniform(rng, 5))]
    )


def statistics_options(rng, method, x):
    """Return keywords that the methods of a `pool` call take. A dtype is one for all, or a dict."""
    options, dtypes = {}, {}
    for name in listed(method):
        if "dtype" in STATISTICS[name].keywords:
            options |= value_options(rng, f"{name}_pool", x)
            dtypes[name] = options.pop("dtype")
    if "q" in options:
        options["interpolation"] = options.pop("method")
        options["q"] = random_quantiles(rng) if flip(rng) else options["q"]
    if dtypes and flip(rng, 0.7):
        by_method = {name: dtype for name, dtype in dtypes.items() if dtype is not None}
        shared = dtypes.popitem()[1] if len(dtypes) == 1 else choose(rng, [np.float32, np.float64])
        options["dtype"] = by_method if by_method and not isinstance(method, str) and flip(rng) else shared
    return options


def statistics_gaps(rng, method, x):
    """As `missing_data`, for the methods of a `pool` call. A fill is one for all, or a dict that may leave some out."""
    options, methods = missing_data(rng, x), listed(method)
    filled = [name for name in methods if "fill_value" in STATISTICS[name].keywords]
    if "fill_value" in options and filled and not isinstance(method, str) and flip(rng, 0.4):
        given = filled[flip(rng, 0.2) and len(filled) > 1 :]
        options["fill_value"] = {name: choose(rng, [options["fill_value"], 0, 1]) for name in given}
    if all(STATISTICS[name].allows_empty for name in methods) and flip(rng, 0.3):
        options["min_count"] = 0
    return options


def divisor_options(rng):
    return {
        "count_include_pad": flip(rng),
        "divisor_override": choose(rng, [None] * 8 + [1, 2, 7, -3, 1000, 2**33 + 1]),
    }
