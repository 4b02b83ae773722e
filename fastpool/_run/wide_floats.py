"""Arrays of floats with float64's digits and a separate exponent, so that no sum or product leaves their range."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._check.arrays import Array

_EXPONENT_OF_0 = -(2**20)  # below all others, so that adding a 0 costs no digits


@dataclass(frozen=True)
class Wide:
    """``fraction * 2**exponent``, where the fraction is as `np.frexp` gives it."""

    fraction: Array
    exponent: Array

    @classmethod
    def of(cls, values: Any, exponent: Any = 0) -> Wide:
        fraction, own = np.frexp(np.asarray(values, np.float64))
        return cls(fraction, np.where(fraction == 0, _EXPONENT_OF_0, own + exponent).astype(np.intc, copy=False))

    def floats(self, scale: Any = 0) -> Array:
        """The nearest float64s, in units of ``2**scale``."""
        result: Array = np.ldexp(self.fraction, self.exponent - scale)
        return result

    def where(self, condition: Array, otherwise: Wide) -> Wide:
        fraction = np.where(condition, self.fraction, otherwise.fraction)
        return Wide(fraction, np.where(condition, self.exponent, otherwise.exponent))

    def root(self) -> Wide:
        half = self.exponent // 2
        return Wide.of(np.sqrt(self.floats(2 * half)), half)

    def __add__(self, other: Wide) -> Wide:
        exponent = np.maximum(self.exponent, other.exponent)
        return Wide.of(self.floats(exponent) + other.floats(exponent), exponent)

    def __sub__(self, other: Wide) -> Wide:
        return self + Wide(-other.fraction, other.exponent)

    def __mul__(self, other: Wide) -> Wide:
        return Wide.of(self.fraction * other.fraction, self.exponent + other.exponent)

    def __truediv__(self, other: Wide) -> Wide:
        """A divisor of 0, such as the weight of an empty group, gives 0."""
        quotient = np.where(other.fraction == 0, 0, self.fraction / other.fraction)
        return Wide.of(quotient, self.exponent - other.exponent)
