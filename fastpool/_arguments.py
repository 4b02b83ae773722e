"""Checks of single arguments. Each error names the argument, what was given and what would do."""

from __future__ import annotations

import numbers
import operator
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeAlias, TypeVar

import numpy as np

PerAxis: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Padding: TypeAlias = str | SupportsIndex | Sequence[SupportsIndex | Sequence[SupportsIndex]]
OutputSize: TypeAlias = SupportsIndex | None | Sequence[SupportsIndex | None]

_T = TypeVar("_T")


def shown(value: object) -> str:
    """A repr of bounded length."""
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an integer of {value.bit_length()} bits"
    try:
        return reprlib.repr(value)
    except ValueError:  # Python refuses to print an integer within it
        return f"a {type(value).__name__} with a huge integer"


def is_sequence(value: object) -> bool:
    return isinstance(value, tuple | list | range) or isinstance(value, np.ndarray) and value.ndim > 0


def integer(value: Any, name: str, low: int | None = None, high: int | None = None) -> int:
    try:
        if isinstance(value, bool | np.bool_):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {shown(value)}") from None
    if low is not None and number < low:
        raise ValueError(f"{name} must be at least {low}, got {shown(number)}")
    if high is not None and number > high:
        raise ValueError(f"{name} must be at most {high}, got {shown(number)}")
    return number


def real(value: Any, name: str) -> float:
    if isinstance(value, bool) or not (isinstance(value, numbers.Real) or type(value).__name__ == "bfloat16"):
        raise TypeError(f"{name} must be a real number, got {shown(value)}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} must fit a float, got {shown(value)}") from None


def flag(value: Any, name: str) -> bool:
    if not (isinstance(value, bool | np.bool_) or isinstance(value, int | np.integer) and value in (0, 1)):
        raise TypeError(f"{name} must be True or False, got {shown(value)}")
    return bool(value)


def choice(value: Any, name: str, options: Sequence[str]) -> int:
    """The position of the value among the options."""
    if not isinstance(value, str) or value not in options:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} must be one of {', '.join(map(repr, options))}, got {shown(value)}")
    return options.index(value)


def entry_count(value: Any) -> int:
    """The length of a sequence, or a smaller number that is still more than an array has axes."""
    return len(value[:1000])


def per_axis(value: Any, name: str, count: int, entry: Callable[[Any], _T]) -> list[_T]:
    """One checked entry for each of `count` axes, from one for all or a sequence."""
    if not is_sequence(value):
        return [entry(value)] * count
    if entry_count(value) == 1:
        return [entry(value[0])] * count
    if entry_count(value) != count:
        raise ValueError(f"{name} must have one entry, or one for each of {count} pooled axes, got {shown(value)}")
    return [entry(item) for item in value]
