"""Random shapes and window geometries, at sizes that reach the vector paths."""

import math
import os

import numpy as np

from tests import reference
from tests.arrays import arrange, choose, random_array

ROUNDINGS = ["half_even", "half_away", "trunc", "floor"]
INTERPOLATIONS = ["linear", "lower", "higher", "nearest", "midpoint"]
MAX_TAPS = 150_000  # over all windows; bounds the reference's time


def repeats(count):
    """Return range(count), scaled by FASTPOOL_TEST_SCALE."""
    return range(max(1, round(count * float(os.environ.get("FASTPOOL_TEST_SCALE", "1")))))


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


def random_geometry(rng, shape, axes):
    """Return valid kernel_size, stride, padding, dilation and ceil_mode for those axes."""
    n = len(axes)

    def draw(one):
        return (one(),) * n if flip(rng) else tuple(one() for _ in range(n))

    while True:
        kernel = draw(lambda: choose(rng, [1, 2, 2, 3, 3, 5, log_uniform(rng, 12), int(rng.integers(1, 36))]))
        stride = kernel if flip(rng, 0.25) else draw(lambda: choose(rng, [1, 1, 2, 2, 3, 4]))
        dilation = draw(lambda: log_uniform(rng, 4)) if flip(rng, 0.25) else 1
        uneven = tuple((int(rng.integers(k)), int(rng.integers(k))) for k in kernel)
        padding = choose(
            rng, [0, 0, tuple(k // 2 for k in kernel), uneven, choose(rng, ["same", "same_lower", "VALID"])]
        )
        geometry = {
            "kernel_size": kernel,
            "stride": stride,
            "padding": padding,
            "dilation": dilation,
            "ceil_mode": flip(rng, 0.3),
        }
        try:
            outputs = math.prod(reference.output_shape(shape, **geometry, axes=axes))
        except ValueError:
            continue
        if outputs * math.prod(min(k, shape[axis]) for k, axis in zip(kernel, axes, strict=True)) <= MAX_TAPS:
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


def any_axes_case(rng, dtype, special=False):
    """Return an input and keywords that pool any of its axes, in any order."""
    shape = random_shape(rng, choose(rng, [1, 2, 3]))[rng.integers(3) :]
    if flip(rng, 0.2):
        shape = tuple(rng.integers(1, 6, rng.integers(4, 7)))
    count = choose(rng, [len(shape), int(rng.integers(len(shape))) + 1])
    axes = tuple(int(a) - len(shape) * flip(rng) for a in rng.permutation(len(shape))[:count])
    return arrange(rng, random_array(rng, shape, dtype, special)), {"axes": axes} | random_geometry(rng, shape, axes)


def missing_data(rng, x):
    options = {"min_count": choose(rng, [1, 1, 2, 4])}
    if x.dtype.kind in "biu":
        return options | {"nodata": x.flat[0].item()}
    return options | {"nan_policy": choose(rng, ["omit", "propagate"]), "nodata": choose(rng, [None, np.nan, 0, -2])}


def quantile_options(rng, x):
    """The reference interpolates in float64, so integers that need more bits get a float result."""
    method, own = choose(rng, ["linear"] * 3 + INTERPOLATIONS), x.dtype.newbyteorder("=")
    keeps_type = own.kind != "b" and (own.itemsize < 8 or own.kind == "f" or method != "linear")
    dtype = choose(rng, [None, np.float32, np.float64] + [own] * 3 * keeps_type)
    q = choose(rng, [0, 0.25, 0.5, 0.9, 1, rng.random()])
    return {"q": q, "method": method, "dtype": dtype, "rounding": choose(rng, ROUNDINGS)}


def divisor_options(rng):
    return {
        "count_include_pad": flip(rng),
        "divisor_override": choose(rng, [None] * 8 + [1, 2, 7, -3, 1000, 2**33 + 1]),
    }
