"""A filter's input, and the `output` that receives its result or names its type."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .._check.arrays import Array, as_array, checked_type, native, type_of
from .._check.statistics import as_dtype
from ._errors import ArgumentError

Output: TypeAlias = Array | DTypeLike | None


class Target(NamedTuple):
    """Where a result goes."""

    dtype: np.dtype[Any]
    array: Array | None = None  # the caller's

    def out_for(self, dtype: np.dtype[Any]) -> Array | None:
        """The caller's array, if a result of that type can be written straight into it."""
        return self.array if dtype == self.dtype else None

    def filled(self, result: Array) -> Array:
        """Takes a result that nothing else refers to. For an integer type or bool, its fractions are dropped."""
        if result is self.array or self.array is None and result.dtype == self.dtype:
            return result
        if self.dtype.kind == "b" and result.dtype.kind not in "biu":
            result = np.asarray(np.trunc(result))
        if self.array is None:
            return result.astype(self.dtype)
        np.copyto(self.array, result, casting="unsafe")
        return self.array


def checked_input(input: Any, takes_complex: bool = False) -> Array:
    array = as_array(input, "input")
    checked_type(array.real if takes_complex and array.dtype.kind == "c" else array, "input")
    return array


def _refuse_other_than_numbers(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "fc" and type_of(dtype) is None:
        raise ArgumentError(f"output must have a numeric dtype, got {dtype}")


def _target_of_type(output: Any, input: Array) -> Target:
    dtype = as_dtype(output, "output")
    _refuse_other_than_numbers(dtype)
    if input.dtype.kind == "c" and dtype.kind != "c":
        dtype = np.promote_types(dtype, np.complex64)
        warnings.warn(f"promoting specified output dtype to complex: {dtype}", UserWarning, stacklevel=4)
    return Target(dtype)


def target_of(output: Any, input: Array) -> Target:
    if output is None:
        return Target(native(input.dtype))
    if isinstance(output, str | type | np.dtype):
        return _target_of_type(output, input)
    array = as_array(output, "output")
    _refuse_other_than_numbers(array.dtype)
    if array.shape != input.shape:
        raise ArgumentError(f"output must have the input's shape {input.shape}, got {array.shape}")
    if input.dtype.kind == "c" and array.dtype.kind != "c":
        raise ArgumentError(f"output must have a complex dtype, as input has, got {array.dtype}")
    if not array.flags.writeable:
        raise ArgumentError("output must be writeable, got a read-only array")
    return Target(array.dtype, array)
