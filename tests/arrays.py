"""Random data, and the same data in awkward memory layouts."""

import ml_dtypes
import numpy as np

FLOATS = [np.dtype(t) for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS]
# Otherwise the reference overflows on the largest float64 values, as it does with NumPy on Windows.
REFERENCE_HAS_RANGE = np.finfo(np.longdouble).maxexp > np.finfo(np.float64).maxexp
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


def extreme_array(rng, shape, dtype, special=False):
    """Return values near the type's largest or smallest, of all magnitudes, or with a small spread far from 0."""
    dtype = np.dtype(dtype)
    x = random_array(rng, shape, dtype, special)
    if dtype.kind == "b" or (dtype == np.float64 and not REFERENCE_HAS_RANGE):
        return x
    steps = rng.integers(choose(rng, [2, 4, 100]), size=shape)
    if dtype.kind in "iu":
        low, high = limits(dtype)
        return steps.astype(dtype) + choose(rng, [low, high - 99, high // 5, high // 2 - 50])

    info = ml_dtypes.finfo(dtype)
    largest, smallest = float(info.max), float(info.smallest_subnormal)
    centres = [1, largest**0.5, largest / 4, float(info.smallest_normal) ** 0.5]
    magnitudes = choose(rng, [
        largest * rng.uniform(0.3, 1, shape),
        largest * rng.choice([1, 0.5, 0.25], shape),
        largest**0.5 * rng.uniform(0.1, 4, shape),
        smallest * steps,
        float(info.smallest_normal) * rng.uniform(0.1, 4, shape),
        np.exp2(rng.uniform(np.log2(smallest), np.log2(largest) - 0.1, shape)),
        choose(rng, centres) * (1 + steps * float(info.eps)),
    ])  # fmt: skip
    signs = np.where(rng.random(shape) < choose(rng, [0, 0, 0.5, 1]), -1, 1)
    is_extreme = (rng.random(shape) < choose(rng, [1, 1, 1, 0.5, 0.05])) & np.isfinite(x.astype(np.float64))
    return np.where(is_extreme, (signs * magnitudes).astype(dtype), x)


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
    """Return a buffer for `out=`, full of NaN or other junk. A masked one has a random mask, or none yet."""
    data = arrange(rng, np.full(like.shape, np.nan if like.dtype in FLOATS else 85).astype(like.dtype), layout)
    if not np.ma.isMaskedArray(like):
        return data
    return np.ma.array(data, mask=choose(rng, [np.ma.nomask, arrange(rng, rng.random(like.shape) < 0.5, layout)]))


def limits(dtype):
    """Return the lowest and the highest finite value."""
    if np.dtype(dtype).kind == "b":
        return False, True
    if np.dtype(dtype).kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return float(ml_dtypes.finfo(dtype).min), float(ml_dtypes.finfo(dtype).max)


def random_mask(rng, shape):
    """Return bools: all alike, noise, or a prefix or suffix along one axis, as in a padded batch."""
    if not shape or rng.random() < 0.6:
        return np.asarray(rng.random(shape) < choose(rng, [0, 0.03, 0.5, 0.5, 0.9, 0.99, 1]))
    axis = rng.integers(len(shape))
    lengths = rng.integers(shape[axis] + 1, size=shape[:axis] + (1,) * (len(shape) - axis))
    places = np.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1))
    return np.broadcast_to(places < lengths if rng.random() < 0.8 else places >= lengths, shape).copy()


def random_where(rng, shape):
    """Return a `where=` of any type and layout that broadcasts to the shape. A true may have any one bit set."""
    own = tuple(choose(rng, [1, n]) for n in shape) if rng.random() < 0.6 else shape
    own = own[rng.integers(len(own) + 1) :] if rng.random() < 0.2 else own
    mask = random_mask(rng, own)
    if not own or not mask.size:
        return mask
    if rng.random() < 0.5:
        dtype = choose(rng, DTYPES[:9])
        mask = mask.astype(np.uint64) << rng.integers(8 * dtype.itemsize, size=own, dtype=np.uint64)
        mask = mask.astype(f"u{dtype.itemsize}").view(dtype)
    mask = arrange(rng, mask)
    return np.broadcast_to(mask, shape) if rng.random() < 0.1 else mask


def masked(rng, x):
    """Return `x` as a masked array, whose mask has a layout of its own or is `nomask`."""
    if not x.size or rng.random() < 0.1:
        return np.ma.array(x)
    return np.ma.array(x, mask=arrange(rng, ~random_mask(rng, x.shape)))
