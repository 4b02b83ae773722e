"""Random data, and the same data in awkward memory layouts."""

import ml_dtypes
import numpy as np

FLOATS = [np.dtype(t) for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS]
LAYOUTS = [
    "c",
    "channels_last",
    "fortran",
    "transposed",
    "sliced",
    "cropped",
    "reversed",
    "broadcast",
    "read_only",
    "unaligned",
    "swapped",
]


def choose(rng, options):
    return options[rng.integers(len(options))]


def random_array(rng, shape, dtype, special=False):
    """Return spread-out values or many ties. `special` may add NaN, infinities and zeros of both signs."""
    dtype, ties = np.dtype(dtype), rng.random() < 0.4
    if dtype.kind == "b":
        return rng.random(shape) < choose(rng, [0.05, 0.5, 0.95])
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if ties:
            return rng.choice(np.array([low, low + 1, 0, 1, high - 1, high], dtype)[rng.integers(6, size=3)], shape)
        return rng.integers(low, high, shape, dtype, endpoint=True)
    x = rng.integers(-2, 3, shape).astype(float) if ties else rng.normal(choose(rng, [0, 3, -3]), 1, shape)
    for value in [np.nan, np.inf, -np.inf, 0.0, -0.0] if special else []:
        x[rng.random(shape) < choose(rng, [0, 0, 0, 0, 0.002, 0.05, 0.8])] = value
    return x.astype(dtype)


def arrange(rng, x, layout=None):
    """Return `x` in one of LAYOUTS, by default a random one. Only "broadcast" changes the values."""
    layout = layout or choose(rng, LAYOUTS + ["c"] * 6 + ["channels_last"] * 4)
    axes = list(range(x.ndim))
    orders = {
        "channels_last": axes[:1] + axes[2:] + axes[1:2],
        "fortran": axes[::-1],
        "transposed": rng.permutation(axes),
    }
    if layout in orders:
        return x.transpose(orders[layout]).copy().transpose(np.argsort(orders[layout]))
    if layout == "broadcast":
        return np.broadcast_to(x.take([0], rng.integers(x.ndim)), x.shape)
    if layout == "swapped" and x.dtype.kind in "iuf":
        return x.astype(x.dtype.newbyteorder())
    if layout == "sliced":
        axis = rng.integers(x.ndim)
        view = np.zeros_like(x.repeat(2, axis))[(slice(None),) * axis + (slice(None, None, 2),)]
    elif layout == "cropped":
        view = np.zeros([n + 2 for n in x.shape], x.dtype)[(slice(1, -1),) * x.ndim]
    elif layout == "reversed":
        view = np.flip(np.empty(x.shape, x.dtype), tuple(rng.permutation(axes)[: rng.integers(x.ndim) + 1]))
    elif layout == "unaligned":
        view = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    else:
        view = np.empty(x.shape, x.dtype)
    view[...] = x
    view.flags.writeable = layout != "read_only"
    return view


def dirty(rng, like, layout):
    """Return a buffer for `out=`, full of NaN or other junk."""
    return arrange(rng, np.full(like.shape, np.nan if like.dtype in FLOATS else 85).astype(like.dtype), layout)
