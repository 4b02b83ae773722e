"""Reductions of (plane, window, tap) values with a longdouble weight for each, which is 0 unless the tap is valid."""

import numpy as np

from .reductions import is_float, pick


def as_longdouble(array):
    with np.errstate(invalid="ignore"):
        return (array.astype(np.float64) if is_float(array.dtype) else array).astype(np.longdouble)


def total(values, weights):
    with np.errstate(all="ignore"):
        return np.where(weights != 0, weights * as_longdouble(values), 0).sum(-1)


def near_one(weights):
    """Scale each window's by a power of 2. Where longdouble is double, their products would leave its range."""
    return np.ldexp(weights, -np.frexp(abs(weights).max(-1, keepdims=True, initial=0))[1])


def mean(values, weights):
    with np.errstate(all="ignore"):
        weights = near_one(weights)
        return total(values, weights) / np.where(weights.any(-1), weights.sum(-1), 1)


def freedom(weights, ddof):
    """Return (sum of w)**2 - ddof * sum of w**2, from the products of pairs, so that a dominant weight cancels none."""
    pairs = (weights[..., 1:] * weights.cumsum(-1)[..., :-1]).sum(-1)
    return 2 * pairs + (1 - np.longdouble(ddof)) * (weights**2).sum(-1)


def variance(values, weights, ddof):
    """From two passes over the differences from the heaviest tap."""
    is_wide_integer = values.dtype.kind in "iu" and values.itemsize == 8
    numbers = values.astype(object) if is_wide_integer else as_longdouble(values)
    with np.errstate(all="ignore"):
        differences = numbers - pick(numbers, weights.argmax(-1))[..., None]
        differences = np.where(weights != 0, differences, 0).astype(np.longdouble)
        centre = (weights * differences).sum(-1) / weights.sum(-1)
        squares = (weights * (differences - centre[..., None]) ** 2).sum(-1)
        return squares * weights.sum(-1) / freedom(weights, ddof)
