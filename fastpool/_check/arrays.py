"""What counts as an array, and which dtypes are served."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .arguments import Shape, checked_shape, flag

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_SIGNED = {"i1": _core.FP_I8, "i2": _core.FP_I16, "i4": _core.FP_I32, "i8": _core.FP_I64}
_UNSIGNED = {"u1": _core.FP_U8, "u2": _core.FP_U16, "u4": _core.FP_U32, "u8": _core.FP_U64}
_FLOATS = {"f2": _core.FP_F16, "bfloat16": _core.FP_BF16, "f4": _core.FP_F32, "f8": _core.FP_F64}
_TYPES = {"b1": _core.FP_BOOL} | _SIGNED | _UNSIGNED | _FLOATS

ALL, FLOATS = frozenset(_TYPES.values()), frozenset(_FLOATS.values())
INTEGERS, DISCRETE = frozenset((_SIGNED | _UNSIGNED).values()), ALL - FLOATS
QUANTIZED = frozenset({_core.FP_I8, _core.FP_U8, _core.FP_I16})
_DESCRIPTIONS = {
    ALL: "bool, an integer type, float16, bfloat16, float32 or float64",
    FLOATS: "float16, bfloat16, float32 or float64",
    INTEGERS: "an integer type",
    DISCRETE: "bool or an integer type",
    QUANTIZED: "int8, uint8 or int16",
}


def type_of(dtype: np.dtype[Any]) -> int | None:
    """Its ``fp_type``, or None if there are no kernels for it."""
    return _TYPES.get("bfloat16" if dtype.type.__name__ == "bfloat16" else f"{dtype.kind}{dtype.itemsize}")


def is_lazy(value: object) -> bool:
    graph = getattr(type(value), "__dask_graph__", None)
    return graph is not None and graph(value) is not None


def dask_stand_in(value: Any) -> Array | None:
    """For a Dask array, one with its shape and dtype that takes no memory."""
    dask = sys.modules.get("dask.array")
    if dask is None or not isinstance(value, dask.Array):
        return None
    if any(length != length for length in value.shape):
        raise ValueError("input must have known chunk sizes; call its compute_chunk_sizes() first")
    return np.broadcast_to(np.empty((), value.dtype), value.shape)


def as_array(value: Any, name: str) -> Array:
    """A plain ndarray, without a copy if the value has memory to share."""
    if type(value) is np.ndarray:
        return value
    masked = sys.modules.get("numpy.ma")
    if is_lazy(value):
        raise TypeError(f"{name} is backed by Dask, and this call can't be lazy; compute it first, or use map_blocks")
    try:
        if not hasattr(value, "__array__") and hasattr(value, "__dlpack__"):
            return np.from_dlpack(value)
        array = np.asanyarray(memoryview(value) if isinstance(value, bytes) else value)
    except (BufferError, RuntimeError, TypeError) as error:
        raise TypeError(f"{name} must be an array in CPU memory that NumPy can view: {error}") from error
    except ValueError as error:
        raise ValueError(f"{name} must be an array with a regular shape: {error}") from error
    if masked and (isinstance(array, masked.MaskedArray) or _holds(value, masked.MaskedArray, array.ndim - 1)):
        raise TypeError(f"{name} is a masked array, whose mask would be lost; pass {name}.filled(v) with nodata=v")
    return np.asarray(array)


def _holds(value: object, kind: type, depth: int) -> bool:
    if depth <= 0 or not isinstance(value, list | tuple):
        return False
    return any(isinstance(item, kind) or _holds(item, kind, depth - 1) for item in value)


def _is_shape(input: Any) -> bool:
    return isinstance(input, tuple) and not [item for item in input if isinstance(item, (tuple, list, np.ndarray))]


def as_template(input: Any) -> Array | Shape:
    """A gradient's `input`, whose values aren't needed."""
    return input if _is_shape(input) else as_array(input, "input")


def with_values(input: Any, unless: str = "") -> Any:
    if _is_shape(input):
        raise TypeError(f"input must be the array itself{unless}, got the shape {input}")
    return input


def gradient_shape(grad_output: Array, input: Array | Shape) -> Shape:
    """Checks all of a gradient's two arrays but their lengths."""
    checked_type(grad_output, "grad_output", FLOATS)
    shape = checked_shape(input, "input") if isinstance(input, tuple) else input.shape
    if len(shape) != grad_output.ndim:
        raise ValueError(f"grad_output must have as many axes as input of shape {shape}, got {grad_output.shape}")
    if not isinstance(input, tuple):
        checked_type(input, "input", FLOATS)
    return shape


def checked_type(array: Array, name: str, allowed: frozenset[int] = ALL) -> int:
    found = type_of(array.dtype)
    if found is None or found not in allowed:
        raise TypeError(f"the dtype of {name} must be {_DESCRIPTIONS[allowed]}, got {array.dtype}")
    return found


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder()


def spatial_axes(shape: Shape, name: str, rank: int, channels_last: Any) -> range:
    """The axes that a function of that rank pools."""
    behind = flag(channels_last, "channels_last")
    if len(shape) < rank + behind:
        wanted = f"{rank} pooled axes" + " and one of channels" * behind
        raise ValueError(f"{name} must have at least {wanted}, got shape {shape}")
    return range(len(shape) - behind - rank, len(shape) - behind)
