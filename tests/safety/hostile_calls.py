"""Random calls of every public function: well-formed ones, often extreme, and ways to spoil them."""

import inspect
import math
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

import fastpool.quantized
from tests import reference
from tests.arrays import DTYPES, FLOATS, INTEGERS, arrange, choose, extreme_array, masked, random_array
from tests.cases import (
    ANY_AXES,
    ROUNDINGS,
    divisor_options,
    flip,
    log_uniform,
    methods_for,
    missing_data,
    random_border,
    random_methods,
    statistics_gaps,
    statistics_options,
    value_options,
)
from tests.footprint_cases import with_footprint
from tests.reference.statistics import STATISTICS, listed
from tests.reference.windows import padding_of, per_axis
from tests.region_cases import region_call
from tests.series_cases import series_call
from tests.weight_cases import WEIGHABLE, with_weights

REGIONS = [name for name in fastpool.__all__ if name.startswith(("segment", "rolling", "area", "pyramid", "roi"))]
NAMES = [name for name in fastpool.__all__ if ("pool" in name or "norm" in name) and name not in REGIONS]
NAMES += [*ANY_AXES, *["pool"] * 6, "output_shape", "quantized.max_pool2d", "quantized.avg_pool2d"]
HUGE = [127, 256, 2**15, 2**16 + 1, 2**31 - 1, 2**31, 2**32 + 1, 2**47, 2**48 - 1, 2**48, 2**63, 2**64 + 2]

JUNK = ["two", 2.5, 1j, object(), {1: 2}, [[[1]]], np.ones(2)]
NOT_COUNTS = [*JUNK, 0, -1, -(2**63), -(2**70), True, 2.0, np.nan]
NOT_LENGTHS = [*NOT_COUNTS, (1,) * 9, (0,), (None,), ("1",)]
NOT_ARRAYS = [None, "text", object(), [[1], [1, 2]], 3, [np.ma.ones((2,) * 3)] * 2]
NOT_ARRAYS += [np.zeros((2,) * 4, dtype) for dtype in (complex, object, "S2", "M8[s]", "i1,i1")]
NOT_NUMBERS = [None, "two", 1j, object(), (1, 2)]
# Values that the parameter of this name never takes.
MALFORMED = {
    **dict.fromkeys(["input", "grad_output"], NOT_ARRAYS),
    **dict.fromkeys(["threads", "min_count", "size"], NOT_COUNTS),
    **dict.fromkeys(["alpha", "beta", "k"], NOT_NUMBERS),
    **dict.fromkeys(["activation_min", "activation_max", "zero_point"], [*JUNK, 2**40, -(2**70)]),
    "shape": [None, "two", 2.5, (-1,) * 4, (2.0,) * 4],
    "indices": [*NOT_ARRAYS[1:], np.zeros((2,) * 4)],
    "kernel_size": [*NOT_LENGTHS, None, (), 2**48, 2**70],
    "stride": [*NOT_LENGTHS, 2**48, 2**70],
    "dilation": [*NOT_LENGTHS, None],
    "padding": [*JUNK, -1, True, 2**48, 2**70, (0,) * 9, ((0, -1),), ((0, 0, 0),), ""],
    "output_size": [*JUNK, -1, True, -(2**70), (1,) * 9],
    "axes": [*JUNK, (), 9, -9, 2**70, (0, 0)],
    "norm_type": [*NOT_NUMBERS, 0, -1, np.nan, -np.inf],
    "q": [*NOT_NUMBERS, -0.1, 50, np.nan, True, [[0.5]], [0.5, -0.1], [0.5, np.nan], [None]],
    "method": [*JUNK, None, "weibull", [], ["max", "max"], ["max", None], [["max"]]],
    "interpolation": [*JUNK, None, "weibull"],
    "divisor_override": [*JUNK, 0, True],
    "dtype": ["two", 2.5, complex, object, "U1"],
    "rounding": [*JUNK, None, 0],
    "nan_policy": [*JUNK, None, 0],
    "nodata": NOT_NUMBERS[1:],
    "fill_value": [*NOT_NUMBERS[1:], 10**400, np.ones(2)],
    "padding_value": [*NOT_NUMBERS, 10**400, np.ones(2)],
    "padding_mode": [*JUNK, 0, True, "", "nearest", "mirror", "mean", b"edge", (), ("edge",) * 9, (("edge",),)],
    "where": [
        *NOT_ARRAYS[1:4],
        *NOT_ARRAYS[5:],
        1.0,
        np.ones(1),
        np.ma.array(True),
        np.ones((1,) * 9, bool),
        [1] * 999,
    ],
    "footprint": [*NOT_ARRAYS[1:], np.zeros(3), np.ones((1, 0)), [1, 2], [1, np.nan], np.ma.ones(1), np.ones((1,) * 9)],
    "weights": [*NOT_ARRAYS[1:4], *NOT_ARRAYS[5:], 1j, 10**400, np.ma.array(1.0), np.ones((1,) * 9), [1] * 99_999],
    "ddof": [*NOT_NUMBERS, -1, -1e-300, np.nan, np.inf, 10**400],
    "index_dtype": ["two", 2.5, np.int16, np.uint64, float],
    "random_samples": ["two", object(), np.zeros((1,) * 9)],
    **dict.fromkeys(
        ["ids", "offsets"], [*NOT_ARRAYS[1:], 1.0, np.zeros(4), np.zeros((1,) * 9, int), np.ma.zeros(2, int)]
    ),
    "groups": [*NOT_ARRAYS[1:], [1, 1], [0.5], [True], np.zeros((1, 1), int), np.ma.zeros(1, int)],
    "window": [*NOT_NUMBERS, 0, -1, np.nan, True, "5m", "0s", np.timedelta64(1, "M"), np.timedelta64("NaT", "s")],
    **dict.fromkeys(["by", "at"], [*NOT_ARRAYS[1:], [np.nan], np.array(["NaT"], "M8[s]"), np.ma.zeros(1), [True]]),
    **dict.fromkeys(["closed", "ties"], [*JUNK, None, 0]),
    "num_segments": [*JUNK, -1, True, -(2**70)],
    "axis": [*JUNK, None, 9, -9, 2**70, (0,)],
    "factors": [*JUNK[:-2], None, 2, [0], [2, -1], [2.0], [()], [(2,) * 9], [2**70]],
    "boxes": [*NOT_ARRAYS, np.zeros((1, 4)), [np.zeros((1, 5))], [[0, 0, 0, np.nan, 1]], [[0, -np.inf, 0, 1, 1]]],
    "spatial_scale": [*NOT_NUMBERS, 0, -1, np.nan, np.inf, 10**400],
    "sampling_ratio": [*JUNK, None, True],
    **dict.fromkeys(["aligned", "cascade", "center"], [*JUNK, None, 2]),
    "out": [*JUNK[:-1], (), np.zeros((1,) * 9), (None,) * 3],
}
# Values that only some functions take.
ONLY_FOR = {
    "kernel_size": (None, [*ANY_AXES, "pool", "output_shape"]),
    "min_count": (0, ["sum_pool", "segment_pool", "rolling_pool", "pool"]),
    "q": (None, ["pool", "segment_pool", "rolling_pool"]),
}
TAKE_MASKS = [*ANY_AXES, "pool", "segment_pool", "rolling_pool", "area_pool", "pyramid"]


class Call(NamedTuple):
    name: str
    arrays: dict  # the leading arguments
    options: dict
    errors: tuple = ()  # of which it must raise one; none if the reference decides


@cache
def parameters(name):
    return inspect.signature(attrgetter(name)(fastpool)).parameters


def _layout(rng, x):
    return arrange(rng, x) if x.size else x


def _bordered_window(rng, length):
    """As `_axis_window`, where padding holds taps: so they are few, however far from the input."""
    k, s, huge = log_uniform(rng, min(2 * length + 2, 12)), log_uniform(rng, 4), choose(rng, HUGE)
    if flip(rng, 0.8):
        return k, s, (log_uniform(rng, 2 * k) - 1, log_uniform(rng, 2 * k) - 1), choose(rng, [1, 1, 1, 2, 3])
    return choose(rng, [
        (k, huge, (huge, huge), 1),
        (k, huge // 3, (huge - 1, 0), 2),
        (k, huge, (0, huge - 1), 1),
        (2, s, (huge, 0), huge),
        (3, s, (huge, huge), huge),
    ])  # fmt: skip


def _axis_window(rng, length):
    """Return kernel, stride, padding and dilation. However large they are, they give few windows, or none."""
    k, s, huge = log_uniform(rng, length + 1), log_uniform(rng, 4), choose(rng, HUGE)
    if flip(rng, 0.85):
        return k, s, (int(rng.integers(k)), int(rng.integers(k))), choose(rng, [1, 1, 1, 1, 2, 3])
    return choose(rng, [
        (huge, s, (huge // 2, huge // 2), 1),
        (huge, huge, (huge - 1, huge - 1), 1),
        (huge, s, (0, huge - 1), 1),
        (k, huge, (0, 0), 1),
        (k, huge, (0, huge - 1), 1),
        (k, s, (huge, 0), 1),
        (1, s, (0, 0), huge),
        (2, s, (huge, 0), huge),
        (3, s, (huge, huge), huge),
    ])  # fmt: skip


def _sliding(rng, lengths, modes, whole_axes):
    draws = [_bordered_window(rng, n) if mode else _axis_window(rng, n) for n, mode in zip(lengths, modes, strict=True)]
    kernel, stride, padding, dilation = zip(*draws, strict=True)
    kernel = tuple(choose(rng, [None, k]) for k in kernel) if whole_axes else kernel
    padding = choose(rng, [padding] * 8 + ["same", "SAME_LOWER", "valid", "causal"])
    return {"kernel_size": kernel, "stride": stride, "padding": padding, "dilation": dilation, "ceil_mode": flip(rng)}


def _dtype(rng, name):
    if name.startswith("quantized"):
        return np.dtype(choose(rng, ["i1", "u1", "i2"]))
    if name.startswith(("lp", "local")) or name.endswith("backward"):
        return choose(rng, FLOATS)
    return choose(rng, DTYPES)


def _shape_and_axes(rng, name, last):
    any_axes = "axes" in parameters(name)
    n = int(rng.integers(1, 5)) if any_axes else next((n for n in (1, 2, 3) if f"{n}d" in name), 2)
    lengths = [log_uniform(rng, [150, 18, 7, 4][n - 1]) for _ in range(n)]
    others = [log_uniform(rng, 3) for _ in range(rng.integers(name.startswith(("local", "quantized")), 2))]
    others += [choose(rng, [1, 2, 3, 3, log_uniform(rng, 70)])] if last or others or flip(rng, 0.8) else []
    if others and flip(rng, 0.03):
        others[rng.integers(len(others))] = 0
    split = len(others) - last
    shape, axes = (*others[:split], *lengths, *others[split:]), range(split, split + n)
    return shape, tuple(map(int, rng.permutation(len(shape))[:n] if any_axes else axes))


def _value_options(rng, name, x, windows):
    """Return options that don't bear on the windows; the caller keeps those that the function has."""
    if name == "pool":
        method = choose(rng, methods_for(windows)) if flip(rng, 0.3) else random_methods(rng, methods_for(windows))
        gaps = statistics_gaps(rng, method, x) if flip(rng) else {}
        return {"method": method} | statistics_options(rng, method, x) | gaps
    options = divisor_options(rng) | {
        "norm_type": choose(rng, [0.5, 1, 2, 3, np.inf]),
        "rounding": choose(rng, ROUNDINGS),
        "dtype": choose(rng, [np.float32, np.float64] + [None, x.dtype] * (x.dtype != bool)),
        "return_indices": flip(rng),
        "index_dtype": choose(rng, [np.int32, np.int64]),
        "size": choose(rng, [1, 2, 3, 5, 8, 2**31, 2**47]),
        "alpha": choose(rng, [0, 1e-4, 0.5]),
        "beta": choose(rng, [0, 0.5, 0.75, 1.3]),
        "k": choose(rng, [1.0, 2]),
        "activation_max": choose(rng, [None, 0, 100]),
        "zero_point": choose(rng, [0, 127]),
    }
    if name in ANY_AXES:
        options |= value_options(rng, name, x) | (missing_data(rng, x) if flip(rng) else {})
        if flip(rng, 0.15):
            options["min_count"] = choose(rng, [2**40, 2**70, int(name != "sum_pool")])
        if flip(rng, 0.1):
            options["ddof"] = choose(rng, [2**31, 2**64, 1e300, 1e-300, 1 - 2**-53])
    return options


def _window_options(rng, name, x, axes):
    shape, lengths = x.shape, [x.shape[axis] for axis in axes]
    if name.startswith("adaptive"):
        return {"output_size": tuple(choose(rng, [1, n, n + 2, log_uniform(rng, n)]) for n in lengths)}
    if name.startswith("fractional"):
        kernel = tuple(log_uniform(rng, n) for n in lengths)
        size = tuple(log_uniform(rng, n - k + 1) for n, k in zip(lengths, kernel, strict=True))
        samples = rng.random((*np.delete(shape, axes), len(axes)), np.float32)
        return {"kernel_size": kernel, "output_size": size, "random_samples": samples}
    if "unpool" in name:
        return {"kernel_size": 2, "output_size": tuple(log_uniform(rng, 2 * n) for n in lengths)}
    if name.startswith("local"):
        return {}
    any_axes = "axes" in parameters(name)
    border = random_border(rng, x, len(axes)) if any_axes and flip(rng, 0.4) else {}
    modes = per_axis(border.get("padding_mode"), len(axes))
    windows = _sliding(rng, lengths, modes, any_axes and flip(rng, 0.1))
    if any_axes and None not in windows["kernel_size"] and math.prod(windows["kernel_size"]) < 5000 and flip(rng, 0.4):
        return border | with_footprint(rng, windows)
    return border | windows | ({"dilation": 1} if name.startswith("quantized") else {})


def well_formed(rng):
    call = _ordinary(rng)
    call = _weighted(rng, call) if flip(rng, 0.4) else call
    return with_extreme_values(rng, call) if flip(rng, 0.4) else call


def _weighted(rng, call):
    """Return a call over windows or areas with weights, if it takes any."""
    if "weights" not in parameters(call.name) or call.name not in (*ANY_AXES, "pool", "area_pool"):
        return call
    methods = listed(call.options["method"]) if call.name == "pool" else [call.name.removesuffix("_pool")]
    if call.name == "pool" and not set(methods) <= set(WEIGHABLE):
        return call
    return call._replace(options=with_weights(rng, call.arrays["input"], methods, call.options))


def with_extreme_values(rng, call):
    """Return the call with other values in its input, and sometimes in its gradient. A mask stays."""
    arrays = dict(call.arrays)
    for key in "input", "grad_output":
        x = arrays.get(key)
        if not isinstance(x, np.ndarray) or (key == "grad_output" and flip(rng)):
            continue
        special = call.name in TAKE_MASKS and flip(rng, 0.3)
        data = _layout(rng, extreme_array(rng, x.shape, x.dtype.newbyteorder("="), special))
        arrays[key] = np.ma.array(data, mask=x.mask) if np.ma.isMaskedArray(x) else data
    return call._replace(arrays=arrays)


def _bordered_plane(lengths, windows):
    """Return the count of elements along the pooled axes, with those of their borders."""
    n, plane = len(lengths), 1
    kernels = windows["kernel_size"] if "kernel_size" in windows else windows["footprint"].shape
    each = [
        per_axis(value, n)
        for value in (kernels, windows.get("stride", 1), windows["dilation"], windows.get("padding_mode"))
    ]
    for axis, (length, k, s, d, mode) in enumerate(zip(lengths, *each, strict=True)):
        sides = padding_of(windows["padding"], axis, n, length, d * (k - 1) + 1, s) if mode and k else ()
        plane *= length + sum(sides)
    return plane


def _ordinary(rng):
    if flip(rng, 0.25):
        name, args, options = region_call(rng) if flip(rng) else series_call(rng)
        return Call(name, dict(zip(parameters(name), args, strict=False)), options)
    name = choose(rng, NAMES)
    last = name.startswith("quantized") or ("channels_last" in parameters(name) and flip(rng, 0.3))
    shape, axes = _shape_and_axes(rng, name, last)
    special = not name.startswith(("lp", "local")) and flip(rng, 0.3)
    x = random_array(rng, shape, _dtype(rng, name), special)
    windows, errors = _window_options(rng, name, x, axes), ()
    other = list(shape)  # the forward result's
    if "padding" in windows:
        try:
            geometry = {key: value for key, value in windows.items() if key != "padding_value"}
            other = reference.output_shape(shape, **geometry, axes=axes)
        except ValueError:
            errors = (ValueError,)
    for axis, length in zip(axes, windows.get("output_size", ()), strict=False):
        other[axis] = length

    def indices(into, like):
        dtype = choose(rng, INTEGERS)
        return rng.integers(0, min(max(np.prod(np.take(into, axes)), 1), np.iinfo(dtype).max), like, dtype)

    arrays = {"grad_output": random_array(rng, other, x.dtype), "input": x}
    if "unpool" in name:
        arrays["indices"] = indices(other, shape)
    elif "indices" in parameters(name) and (name.startswith("fractional") or flip(rng)):
        arrays["indices"] = indices(shape, other)
    arrays = {key: _layout(rng, array) for key, array in arrays.items() if key in parameters(name)}
    options = windows | _value_options(rng, name, x, windows) | {"axes": axes, "channels_last": last}
    numbers_taps = name == "pool" and {"first", "last"} & set(listed(options["method"]))
    if numbers_taps and _bordered_plane([shape[axis] for axis in axes], windows) > 2**63:
        errors = (ValueError,)
    if name in TAKE_MASKS and flip(rng, 0.2):
        arrays["input"] = masked(rng, arrays["input"])
    if "padding_mode" in options:
        options.pop("return_indices", None)
    if name.startswith("max_pool") and "indices" in arrays:
        options["indices"] = arrays.pop("indices")
    options = {key: value for key, value in options.items() if key in parameters(name)}
    return Call(name, arrays or {"shape": shape}, options, errors)


def _changed(call, key, value, *errors):
    if key in call.arrays:
        return call._replace(arrays=call.arrays | {key: value}, errors=errors)
    return call._replace(options=call.options | {key: value}, errors=errors)


def _holds_only(value, entry):
    return value is entry or (isinstance(value, tuple) and value == (entry,))


def spoiled(rng, call):
    """Return a valid call with one argument changed, so that it must be refused."""
    given = call.arrays | call.options
    if call.name in REGIONS:
        return _with_bad_region(rng, call) if flip(rng, 0.3) else _malformed(rng, call)
    indices = given.get("indices")
    if indices is not None and indices.size and flip(rng, 0.3):
        bad = choose(rng, [np.int8(-1), np.int32(2**31 - 1), np.int64(2**32), np.int64(-(2**63)), np.uint64(2**63)])
        indices = np.zeros(indices.shape, bad.dtype)
        indices.flat[rng.integers(indices.size)] = bad
        layout = choose(rng, ["c", "fortran", "sliced", "reversed", "swapped", "unaligned"])
        return _changed(call, "indices", arrange(rng, indices, layout), IndexError)
    if len(call.arrays) > 1 and flip(rng, 0.3):
        key = choose(rng, list(call.arrays))
        shape, free_planes = list(given[key].shape), "adaptive" in call.name or "grad_output" in given
        if flip(rng) or (free_planes and "kernel_size" not in given) or (key == "input" and free_planes):
            shape.insert(0, 2)
        else:
            shape[rng.integers(len(shape))] += 1
        return _changed(call, key, np.zeros(shape, given[key].dtype), ValueError)
    if call.name.startswith("adaptive") and "output_size" in given and given["input"].size and flip(rng, 0.1):
        return _changed(call, "output_size", choose(rng, [2**47, 2**62, 2**70]), MemoryError, ValueError)
    return _malformed(rng, call)


def _with_bad_region(rng, call):
    """One id, offset or image number is out of range, by a little or by whole multiples of 2**32."""
    given, far = call.arrays | call.options, choose(rng, [0, 2**31, 2**32, 2**62])
    if "offsets" in given:
        offsets = given["offsets"].astype(np.int64)
        offsets[rng.integers(offsets.size)] = choose(rng, [-1 - far, 20_000 + far])
        return _changed(call, "offsets", offsets, ValueError)
    if "num_segments" in given and given["ids"].size:
        ids = given["ids"].astype(np.int64)
        ids.flat[rng.integers(ids.size)] = given["num_segments"] + far
        return _changed(call, "ids", ids, IndexError)
    if isinstance(given.get("boxes"), np.ndarray) and len(given["boxes"]):
        boxes = given["boxes"].astype(float)
        boxes[rng.integers(len(boxes)), 0] = choose(rng, [-1 - far, 3 + far])
        return _changed(call, "boxes", boxes, IndexError)
    return _malformed(rng, call)


def _is_unread(call, key):
    """Whether it is a keyword that may be given although none of the call's methods takes it."""
    if call.name not in ("pool", "segment_pool", "rolling_pool") or key not in ("fill_value", "rounding"):
        return False
    return not any(key in STATISTICS[method].keywords for method in listed((call.arrays | call.options)["method"]))


def _malformed(rng, call):
    key = choose(rng, [key for key in parameters(call.name) if key in MALFORMED and not _is_unread(call, key)])
    taken, takers = ONLY_FOR.get(key, (None, []))
    values = MALFORMED[key] + [np.ma.ones((2,) * 4)] * (
        key in ("input", "grad_output", "indices") and call.name not in TAKE_MASKS
    )
    name = f"{(call.arrays | call.options).get('method')}_pool" if call.name == "pyramid" else call.name
    values = [value for value in values if name not in takers or not _holds_only(value, taken)]
    return _changed(call, key, choose(rng, values), TypeError, ValueError)
