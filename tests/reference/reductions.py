"""Reductions over the last axis of (plane, window, tap) values, of which only the `valid` ones count."""

import numpy as np


def is_float(dtype):
    return np.dtype(dtype).kind not in "biu"


def widen(values):
    """Return the same numbers in a type that their sums can't overflow."""
    if is_float(values.dtype):
        return values.astype(np.float64).astype(np.longdouble)
    return values.astype(object if values.dtype.itemsize == 8 else np.int64)


def narrow(values, dtype):
    """Round to a float type, or check that the values fit an integer one."""
    if is_float(dtype):
        with np.errstate(all="ignore"):
            return values.astype(np.float64).astype(dtype)
    if values.size and np.dtype(dtype).kind != "b":
        limits = np.iinfo(dtype)
        if int(values.min()) < limits.min or int(values.max()) > limits.max:
            raise OverflowError(f"the result does not fit {np.dtype(dtype)}")
    return values.astype(dtype)


def pick(values, tap):
    return np.take_along_axis(values, tap[..., None], -1)[..., 0]


def extreme_tap(values, valid, largest=True):
    """Return the tap of the last NaN, or else of the first maximum or minimum."""
    if is_float(values.dtype):
        with np.errstate(invalid="ignore"):
            values = values.astype(np.float64)
    nan = valid & np.isnan(values)
    numbers = valid & ~nan
    # Taps that don't compete repeat one that does.
    filled = np.where(numbers, values, pick(values, numbers.argmax(-1))[..., None])
    best = filled.max(-1, keepdims=True) if largest else filled.min(-1, keepdims=True)
    last_nan = values.shape[-1] - 1 - nan[..., ::-1].argmax(-1)
    return np.where(nan.any(-1), last_nan, (numbers & (values == best)).argmax(-1))


def extreme(windows, array, largest, return_indices, index_dtype):
    values = windows.gather(array)
    tap = extreme_tap(values, windows.real, largest)
    result = windows.result(pick(values, tap))
    if not return_indices:
        return result
    return result, windows.result(pick(np.broadcast_to(windows.offsets, values.shape), tap)).astype(index_dtype)


def total(values, valid):
    """Return the sums in the type that `widen` gives. Widening each tap would take most of the suite's time."""
    with np.errstate(all="ignore"):
        if is_float(values.dtype):
            return np.where(valid, values.astype(np.float64, copy=False), 0).sum(-1, dtype=np.longdouble)
    terms = np.where(valid, values, 0)
    if values.dtype.itemsize < 8:
        return terms.sum(-1, dtype=np.int64)
    return widen((terms >> 32).sum(-1)) * 2**32 + widen((terms & 0xFFFFFFFF).sum(-1))


def divide(numerator, divisor, dtype, rounding):
    """Divide, rounding once to `dtype`."""
    if is_float(dtype):
        with np.errstate(all="ignore"):
            return narrow(numerator.astype(np.longdouble) / np.asarray(divisor).astype(np.longdouble), dtype)
    numerator, divisor = numerator.astype(object), np.asarray(divisor).astype(object)
    numerator, divisor = np.where(divisor < 0, -numerator, numerator), abs(divisor)
    floor, twice_rest = numerator // divisor, 2 * (numerator % divisor)
    if rounding == "half_even":
        up = (twice_rest > divisor) | ((twice_rest == divisor) & (floor % 2 == 1))
    elif rounding == "half_away":
        up = (twice_rest > divisor) | ((twice_rest == divisor) & (numerator > 0))
    elif rounding == "trunc":
        up = (twice_rest > 0) & (numerator < 0)
    elif rounding == "floor":
        up = False
    else:
        raise ValueError(f"unknown rounding {rounding!r}")
    return narrow(np.where(up, floor + 1, floor), dtype)


def deviation(values, valid, ddof, power):
    """Return that power of it as longdouble, from two passes over the differences from one valid tap."""
    if values.dtype.kind in "iu" and values.itemsize == 8:  # which a longdouble may not hold, unlike their differences
        exact = values.astype(object)
        values = (exact - pick(exact, valid.argmax(-1))[..., None]).astype(np.float64)
    with np.errstate(all="ignore"):
        wide = np.where(valid, values.astype(np.float64) if is_float(values.dtype) else values, 0).astype(np.longdouble)
        exponents = np.frexp(abs(wide).max(-1))[1]  # where longdouble is double, squares would leave its range
        wide = np.ldexp(wide, -exponents[..., None])
        wide, counts = np.where(valid, wide - pick(wide, valid.argmax(-1))[..., None], 0), valid.sum(-1)
        deviations = np.where(valid, wide - (wide.sum(-1) / counts)[..., None], 0)
        variance = (deviations**2).sum(-1) / np.where(counts > ddof, counts - np.longdouble(ddof), 1)
        return np.ldexp(np.sqrt(variance) if power == 1 else variance, power * exponents)


def norm(values, valid, p):
    """Return the p-norm as longdouble, scaled by the largest magnitude so that no power overflows."""
    with np.errstate(all="ignore"):
        magnitudes = np.where(valid, abs(values.astype(np.float64)), 0)
        largest = magnitudes.max(-1).astype(np.longdouble)
        if p == np.inf:
            return largest
        powers = (magnitudes / largest[..., None]).astype(np.float64) ** p
        scaled = largest * powers.sum(-1, dtype=np.longdouble) ** (1 / np.longdouble(p))
        return np.where(np.isfinite(largest) & (largest > 0), scaled, largest)


def _valid_first(values, valid):
    order = np.lexsort((values, ~valid), axis=-1)
    return np.take_along_axis(values, order, -1), np.take_along_axis(valid, order, -1)


def median(values, valid, dtype, rounding):
    if is_float(values.dtype):
        values = values.astype(np.float64)
    ordered, _ = _valid_first(values, valid)
    count = np.maximum(valid.sum(-1), 1)
    with np.errstate(invalid="ignore"):
        middle = widen(pick(ordered, (count - 1) // 2)) + widen(pick(ordered, count // 2))
    if is_float(values.dtype):
        middle[(valid & np.isnan(values)).any(-1)] = np.nan
    return divide(middle, [2], dtype, rounding)


def quantile(values, valid, q, method, dtype, rounding):
    """NumPy's, for the windows of each count of valid taps. Beside an infinity it is the two ends' mean."""
    if is_float(values.dtype):
        values = values.astype(np.float64)
    ordered, _ = _valid_first(values.astype(np.uint8) if values.dtype == bool else values, valid)
    counts = np.maximum(valid.sum(-1), 1)
    lower, upper, linear = (np.empty(counts.shape, t) for t in (ordered.dtype, ordered.dtype, np.float64))
    with np.errstate(all="ignore"):
        for count in np.unique(counts):
            taps, at = ordered[counts == count, :count], counts == count
            ends = ("lower", "higher") if method in ("linear", "midpoint") else (method, method)
            lower[at], upper[at] = (np.quantile(taps, q, axis=-1, method=end) for end in ends)
            plain, of_halves = (np.quantile(taps.astype(np.float64) * scale, q, axis=-1) for scale in (1, 0.5))
            linear[at] = np.where(np.isfinite(plain), plain, 2 * of_halves)  # NumPy's gap between the ends may overflow
        twice = widen(lower) + widen(upper)
    if method != "linear" or q == 0.5:
        return divide(twice, [2], dtype, rounding)
    if is_float(values.dtype):
        return narrow(np.where(np.isinf(lower) | np.isinf(upper) | (lower == upper), twice / 2, linear), dtype)
    if is_float(dtype):
        return narrow(linear, dtype)
    return divide(*np.frompyfunc(float.as_integer_ratio, 1, 2)(linear.astype(object)), dtype, rounding)


def mode(values, valid):
    numbers = values.astype(np.float64) if is_float(values.dtype) else values
    has_nan = (valid & np.isnan(numbers)).any(-1)
    ordered, valid = _valid_first(numbers, valid)
    taps = np.arange(values.shape[-1])
    starts_run = np.ones(values.shape, bool)
    starts_run[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    run_length = taps + 1 - np.maximum.accumulate(np.where(starts_run, taps, 0), axis=-1)
    last = valid.sum(-1) - 1  # where NaN is sorted to
    return pick(ordered, np.where(has_nan, last, np.where(valid, run_length, 0).argmax(-1))).astype(values.dtype)
