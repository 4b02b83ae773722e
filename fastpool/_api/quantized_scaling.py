"""From sums of quantized integers to their means, in LiteRT's fixed-point arithmetic."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np

from .._check.arrays import Array

_MAX_TABLE = 2**16  # bytes
_CALL = 2048  # sums that could be scaled in the time that NumPy takes to start on them


def _fixed_point(ratio: float, count: int) -> tuple[int, int]:
    """LiteRT's `m` and `e`, for which ``ratio / count`` is about ``m * 2**(e - 31)``."""
    fraction, exponent = math.frexp(ratio)
    multiplier = math.floor(fraction * 2**31 + 0.5)
    if multiplier == 2**31:
        multiplier, exponent = 2**30, exponent + 1
    if exponent < -31:
        return 0, 0
    gained = min(count.bit_length() - 1, 32, exponent + 31)
    return (multiplier << gained) // count, min(exponent - gained, 30)  # by 30, all but 0 saturates


class Scaling:
    """Maps int64 sums of `count` elements to means. `ratio` is the input's scale over the output's."""

    def __init__(self, dtype: np.dtype[Any], ratio: float, zero_in: int, zero_out: int, count: int) -> None:
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        multiplier, exponent = _fixed_point(ratio, count)
        # LiteRT rounds half up to 31 bits fewer, then half away from zero by a negative exponent. One shift does both,
        # if a negative product is first lowered by a unit of the first rounding.
        shift = 31 - exponent
        self._rounds_twice = exponent < 0
        bias = 2 ** (shift - 1) + 2**30 * self._rounds_twice
        # A product outgrows int64 only with tens of thousands of elements to a sum, so Python's integers cost little.
        self._wide = np.dtype(np.int64 if (high - low) * count * multiplier + bias < 2**63 else object)
        constants = zero_in * count, multiplier, bias, shift, zero_out, low, high, 63, -(2**31)
        self._constants = [np.array(constant, self._wide) for constant in constants]  # ufuncs take these fastest
        self._dtype, self._sums = dtype, range(low * count, high * count + 1)
        self._table: Array | None = None
        self._unpaid = len(self._sums) if len(self._sums) * dtype.itemsize <= _MAX_TABLE else math.inf

    def __call__(self, sums: Array) -> Array:
        """`sums` is C-contiguous, and is overwritten. A table of all sums takes over once it would have paid off."""
        if self._table is not None:
            return self._table[sums]  # `take` would branch on each sign
        self._unpaid -= sums.size + _CALL
        if self._unpaid < 0:  # negative sums go last, where they index
            every = np.arange(self._sums.start, self._sums.stop, dtype=np.int64)
            self._table = np.roll(self._computed(every), self._sums.start)
        return self._computed(sums)

    def _computed(self, sums: Array) -> Array:
        offset, multiplier, bias, shift, zero, low, high, sign, unit = self._constants
        x = sums.astype(self._wide, copy=False)
        if offset:
            x -= offset
        lowered = x >> sign if self._rounds_twice else None
        x *= multiplier
        if lowered is not None:
            lowered &= unit
            x += lowered
        x += bias
        x >>= shift
        if zero:
            x += zero
        np.maximum(x, low, out=x)
        np.minimum(x, high, out=x)
        return x.astype(self._dtype)


scaling_for = lru_cache(256)(Scaling)
