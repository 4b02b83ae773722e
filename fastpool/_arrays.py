"""What counts as an array, which dtypes are served, and the memory order of results."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ._arguments import flag, integer, shown
from ._codes import Type, type_of

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Shape: TypeAlias = tuple[int, ...]

FLOATS = frozenset(t for t in Type if t.is_float)
INTEGERS = frozenset(Type) - FLOATS - {Type.BOOL}
QUANTIZED = frozenset({Type.I8, Type.U8, Type.I16})
_DESCRIPTIONS = {
    frozenset(Type): "bool, an integer type, float16, bfloat16, float32 or float64",
    FLOATS: "float16, bfloat16, float32 or float64",
    INTEGERS: "an integer type",
    INTEGERS | {Type.BOOL}: "bool or an integer type",
    QUANTIZED: "int8, uint8 or int16",
}


class HasLayout(Protocol):
    @property
    def shape(self) -> Shape: ...
    @property
    def strides(self) -> Shape: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...


class Layout(NamedTuple):
    """An array without its data."""

    shape: Shape
    strides: Shape
    dtype: np.dtype[Any]


def is_lazy(value: object) -> bool:
    graph = getattr(type(value), "__dask_graph__", None)
    return graph is not None and graph(value) is not None


def as_array(value: Any, name: str) -> Array:
    """A plain ndarray, without a copy if the value has memory to share."""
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


def checked_type(array: HasLayout, name: str, allowed: frozenset[Type] = frozenset(Type)) -> Type:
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


def checked_shape(shape: Any, name: str) -> Shape:
    if len(shape) > 64:
        raise ValueError(f"{name} must have at most 64 axes, got {shown(shape)}")
    return tuple(integer(length, f"each length in {name}", 0) for length in shape)


def memory_order(shape: Shape, strides: Shape) -> list[int]:
    """The axes from outermost to innermost in memory. Strides of axes of length 1 have no say."""
    order = sorted((a for a, length in enumerate(shape) if length > 1), key=lambda a: -abs(strides[a]))
    if 0 in shape or not order or strides[order[-1]] == 0:
        return list(range(len(shape)))
    last = max(order)
    for a in range(last + 1, len(shape)):
        order.insert(order.index(a - 1) + 1, a)
    for a in reversed(range(last)):
        if shape[a] == 1:
            order.insert(order.index(a + 1), a)
    return order


def new_layout(shape: Shape, dtype: np.dtype[Any], like: HasLayout) -> Layout:
    """A layout without gaps, in the memory order of `like`."""
    if math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise MemoryError(f"a result of shape {shown(shape)} and dtype {dtype} is too large to allocate")
    strides, step = [0] * len(shape), dtype.itemsize
    for a in reversed(memory_order(like.shape, like.strides)):
        strides[a], step = step, step * max(shape[a], 1)
    return Layout(shape, tuple(strides), native(dtype))


def bytes_without_gaps(array: HasLayout) -> int:
    """The array's size if it fills that many bytes from its first element on, else 0."""
    size = array.dtype.itemsize
    for stride, length in sorted(zip(array.strides, array.shape, strict=True)):
        if length > 1 and stride != size:
            return 0
        size *= length
    return size
