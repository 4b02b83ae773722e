"""The enumerations of include/fastpool.h, in the same order."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import numpy as np


class Type(IntEnum):
    BOOL, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F64 = range(13)

    @property
    def size(self) -> int:
        return (1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8)[self]

    @property
    def is_float(self) -> bool:
        return self >= Type.F16


class Family(IntEnum):
    MAX, MIN, SUM, NORM, NORM_GRADIENT, RESPONSE, RESPONSE_GRADIENT, MEDIAN, MODE = range(9)
    SCATTER_ADD, SCATTER_PUT, GATHER_LAST = range(9, 12)


class Slot(IntEnum):
    FIRST, SECOND, THIRD, RESULT, INDICES = range(5)


class Kind(IntEnum):
    KEPT, REGULAR, ADJOINT, ADAPTIVE, FRACTIONAL = range(5)


class Method(IntEnum):
    STENCIL, LINKED, SCAN, LADDER, FAN = range(5)
    DENSE, MASKED, TRIPLE, HALVE, SPREAD, REPEAT, ZIP, IN_PLACE, UNFOLD = range(5, 14)

    @property
    def runs_along_row(self) -> bool:
        return self >= Method.DENSE


class Divide(IntEnum):
    CONSTANT, REAL_TAPS, PADDED_TAPS, VALID_TAPS = range(4)


class Status(IntEnum):
    OK, NO_MEMORY, OVERFLOW, BAD_INDEX, STRAY_INDEX = range(5)


ROUNDINGS = ("half_even", "half_away", "trunc", "floor")

_TYPES = {f"{kind}{t.size}": t for t, kind in zip(Type, "buiuiuiuifVff", strict=True) if t != Type.BF16}


def type_of(dtype: np.dtype[Any]) -> Type | None:
    """None for a dtype that fastpool has no kernels for."""
    return Type.BF16 if dtype.type.__name__ == "bfloat16" else _TYPES.get(f"{dtype.kind}{dtype.itemsize}")
