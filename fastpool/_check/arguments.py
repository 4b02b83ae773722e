"""Checks of single arguments. Each error names the argument, what was given and what would do."""

from __future__ import annotations

import datetime
import enum
import numbers
import operator
import reprlib
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple, NoReturn, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np

# NumPy's scalars are taken wherever Python's are.
Integer: TypeAlias = SupportsIndex
Real: TypeAlias = SupportsFloat
Flag: TypeAlias = bool | np.bool_
PerAxis: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
KernelSize: TypeAlias = SupportsIndex | None | Sequence[SupportsIndex | None]
Border: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
PaddingMode: TypeAlias = Border | None | Sequence[Border | None]
NamedPadding: TypeAlias = Literal["valid", "same", "same_lower", "causal"]
Padding: TypeAlias = NamedPadding | SupportsIndex | Sequence[SupportsIndex | Sequence[SupportsIndex]]
OutputSize: TypeAlias = SupportsIndex | None | Sequence[SupportsIndex | None]
Shape: TypeAlias = tuple[int, ...]
NanPolicy: TypeAlias = Literal["propagate", "omit"]
Rounding: TypeAlias = Literal["half_even", "half_away", "trunc", "floor"]
Interpolation: TypeAlias = Literal["linear", "lower", "higher", "nearest", "midpoint"]
LinearOrExtreme: TypeAlias = Literal["sum", "mean", "max", "min"]
SegmentMethod: TypeAlias = Literal[LinearOrExtreme, "var", "std"]
Method: TypeAlias = Literal[SegmentMethod, "count", "first", "last", "argmin", "argmax", "median", "quantile", "mode"]
Closed: TypeAlias = Literal["right", "left", "both", "neither"]
Ties: TypeAlias = Literal["shared", "ordered"]
Duration: TypeAlias = str | datetime.timedelta | np.timedelta64
PyramidMethod: TypeAlias = Literal[LinearOrExtreme, "median", "mode"]


class Window(NamedTuple):
    """An ``fp_window`` and its ``fp_border``: which of an axis's `length` inputs each of `count` outputs reads."""

    kind: int
    length: int
    count: int  # type: ignore[assignment]  # no tuple's method is missed here
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    border: int

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1


Windows: TypeAlias = dict[int, Window]  # by pooled axis


class _NotGiven(enum.Enum):
    NOT_GIVEN = enum.auto()

    def __repr__(self) -> str:
        return "<not given>"


NOT_GIVEN: Any = _NotGiven.NOT_GIVEN  # the default of an argument for which None has a meaning

_OWN_SPELLINGS = {
    "axis": "axes=",
    "dim": "axes=",
    "mode": "padding_mode=",
    "cval": "padding_value=",
    "constant_values": "padding_value=",
    "mask": "where=, which is true for the elements that count",
    "min_periods": "min_count=",
    "skipna": "nan_policy='omit'",
    "center": "stride=1, padding='same_lower'",
    "channels_last": "axes=",
    "size": "kernel_size=",
    "structure": "footprint=",
}


def shown(value: object) -> str:
    """A repr of bounded length."""
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an integer of {value.bit_length()} bits"
    try:
        return reprlib.repr(value)
    except ValueError:  # Python refuses to print an integer within it
        return f"a {type(value).__name__} with a huge integer"


def integer(value: Any, name: str, low: int | None = None, high: int | None = None) -> int:
    try:
        if isinstance(value, (bool, np.bool_)):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {shown(value)}") from None
    if low is not None and number < low:
        raise ValueError(f"{name} must be at least {low}, got {shown(number)}")
    if high is not None and number > high:
        raise ValueError(f"{name} must be at most {high}, got {shown(number)}")
    return number


def real_number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not (isinstance(value, numbers.Real) or type(value).__name__ == "bfloat16"):
        raise TypeError(f"{name} must be a real number, got {shown(value)}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} must fit a float, got {shown(value)}") from None


def ratio(value: Any, name: str) -> float:
    if not 0 < (number := real_number(value, name)) <= 1:
        raise ValueError(f"{name} must be above 0 and at most 1, got {shown(value)}")
    return number


def flag(value: Any, name: str) -> bool:
    if not (isinstance(value, bool | np.bool_) or isinstance(value, int | np.integer) and value in (0, 1)):
        raise TypeError(f"{name} must be True or False, got {shown(value)}")
    return bool(value)


def choice(value: Any, name: str, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} must be one of {', '.join(map(repr, options))}, got {shown(value)}")
    return value


def refuse_keywords(unknown: Collection[str], spellings: Mapping[str, str] = _OWN_SPELLINGS) -> NoReturn:
    """For keywords that the calling function doesn't take, which are mostly another library's."""
    name, function = next(iter(unknown)), sys._getframe(1).f_code.co_name
    advice = f"; write {spellings[name]}" if name in spellings else ""
    raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{advice}")


def entry_count(value: Any) -> int:
    """The length of a sequence, or a smaller number that is still more than an array has axes; -1 for anything else."""
    is_sequence = isinstance(value, (tuple, list, range)) or isinstance(value, np.ndarray) and value.ndim > 0
    return len(value[:1000]) if is_sequence else -1


def frozen(value: Any) -> Any:
    """A list or a vector as a tuple, which an operation can be remembered by. Anything else as it is."""
    if type(value) is list:
        return tuple(value)
    return tuple(value.tolist()) if type(value) is np.ndarray and value.ndim == 1 else value


def checked_shape(shape: Any, name: str) -> Shape:
    if len(shape) > 64:
        raise ValueError(f"{name} must have at most 64 axes, got {shown(shape)}")
    return tuple(integer(length, f"each length in {name}", 0) for length in shape)
