"""What counts as an array, and which dtypes are served."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from . import advice
from .arguments import Shape, checked_shape, flag
from .wrappers import is_container, loses_mask

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_SIGNED = {"i1": _core.FP_I8, "i2": _core.FP_I16, "i4": _core.FP_I32, "i8": _core.FP_I64}
_UNSIGNED = {"u1": _core.FP_U8, "u2": _core.FP_U16, "u4": _core.FP_U32, "u8": _core.FP_U64}
_FLOATS = {"f2": _core.FP_F16, "bfloat16": _core.FP_BF16, "f4": _core.FP_F32, "f8": _core.FP_F64}
_TYPES = {"b1": _core.FP_BOOL} | _SIGNED | _UNSIGNED | _FLOATS

ALL, FLOATS = frozenset(_TYPES.values()), frozenset(_FLOATS.values())
INTEGERS = frozenset((_SIGNED | _UNSIGNED).values())
QUANTIZED = frozenset({_core.FP_I8, _core.FP_U8, _core.FP_I16})
_DESCRIPTIONS = {
    ALL: "bool, an integer type, float16, bfloat16, float32 or float64",
    FLOATS: "float16, bfloat16, float32 or float64",
    INTEGERS: "an integer type",
    QUANTIZED: "int8, uint8 or int16",
}
_MOST_AXES = 64
_PLAIN_ITEMS = frozenset({bool, int, float, np.ndarray, *np.sctypeDict.values()})  # which hold no mask


def type_of(dtype: np.dtype[Any]) -> int | None:
    """Its ``fp_type``, or None if there are no kernels for it."""
    return _TYPES.get("bfloat16" if dtype.type.__name__ == "bfloat16" else f"{dtype.kind}{dtype.itemsize}")


def is_lazy(value: object) -> bool:
    graph = getattr(type(value), "__dask_graph__", None)
    return graph is not None and graph(value) is not None


def is_dask(value: object) -> bool:
    dask = sys.modules.get("dask.array")
    return dask is not None and isinstance(value, dask.Array)


def is_masked(value: object) -> bool:
    """Whether it is one of NumPy's masked arrays, without importing their module."""
    masked = sys.modules.get("numpy.ma")
    return masked is not None and isinstance(value, masked.MaskedArray)


def dask_stand_in(value: Any, name: str = "input") -> Array | None:
    """For a Dask array, one with its shape and dtype that takes no memory."""
    if not is_dask(value):
        return None
    if any(length != length for length in value.shape):
        raise ValueError(f"{name} must have known chunk sizes; call its compute_chunk_sizes() first")
    return np.broadcast_to(np.empty((), value.dtype), value.shape)


def as_pooled(input: Any) -> Any:
    """The input of a function that takes Dask arrays and masked ones too."""
    if type(input) is np.ndarray or is_masked(input) or is_dask(input):
        return input
    refuse_labelled_dask(input, "input", ", or use coarsen or rolling of fastpool.xarray")
    return as_array(input, "input")


def refuse_labelled_dask(value: Any, name: str, other_way: str = "") -> None:
    """For an argument that may be a bare Dask array."""
    if hasattr(value, "coords") and is_lazy(value):
        raise TypeError(
            f"{name} is a labelled array that is backed by Dask; to stay lazy, pass its .data{other_way}; or "
            f"{advice.for_lazy(name)}"
        )


def refuse_dask(**arrays: Any) -> None:
    for name, array in arrays.items():
        if is_lazy(array):
            raise TypeError(f"this function can't be lazy, so {name} must not be a Dask array; {advice.for_lazy(name)}")


def is_lazy_call(out: Any, **arrays: Any) -> bool:
    """Whether one of the arrays is a Dask array, which makes the results lazy too."""
    for name, array in arrays.items():
        if array is None or type(array) is np.ndarray or not is_dask(array):
            continue
        if out is not None:
            raise TypeError(f"out= can't be lazy, so {name} must not be a Dask array; compute it first")
        return True
    return False


def stand_in_for(input: Any) -> Array:
    """A plain array with the shape and dtype of what `as_pooled` gave."""
    if type(input) is np.ndarray:
        return input
    lazy = dask_stand_in(input)
    return np.asarray(input) if lazy is None else lazy


def checked_where(where: Any, shape: Shape) -> Any:
    """A plain array or a Dask one, with as many axes as the shape. Each has the shape's length, or 1."""
    where = as_plain_or_lazy(where, "where")
    if where.dtype.kind not in "biu":
        raise TypeError(f"where must hold bools or integers, got {where.dtype}; compare it, as in where=weights > 0")
    return with_axes_of(shape, where, "where")


def as_plain_or_lazy(value: Any, name: str) -> Any:
    """A plain array, or a Dask one of a known shape."""
    if type(value) is np.ndarray or dask_stand_in(value, name) is not None:
        return value
    return as_array(value, name)


def _broadcasts(lengths: Shape, shape: Shape) -> bool:
    """They have the same rank."""
    for axis, length in enumerate(lengths):
        if length != 1 and length != shape[axis]:
            return False
    return True


def with_axes_of(shape: Shape, array: Any, name: str) -> Any:
    """For an array that must broadcast to the input's shape. It gains the leading axes that it lacks."""
    if array.shape == shape:
        return array
    added = len(shape) - array.ndim
    if added < 0 or not _broadcasts(array.shape, shape[added:]):
        fits_in_front = added > 0 and array.shape == shape[: array.ndim]
        hint = f"; to match the first axes, write {name}[...{', None' * added}]" if fits_in_front else ""
        raise ValueError(f"{name} must broadcast to the input's shape {shape}, got {array.shape}{hint}")
    return array[(None,) * added] if added else array


def as_array(value: Any, name: str) -> Array:
    """A plain ndarray, without a copy if the value has memory to share."""
    if type(value) is np.ndarray:
        return value
    if is_lazy(value):
        raise TypeError(f"{name} is backed by Dask, and this call can't be lazy; {advice.for_lazy(name)}")
    if is_container(value):
        return np.asarray(_converted(_plain_items(value, name, _MOST_AXES), name))
    array = _converted(value, name)
    if loses_mask(value, array):
        raise TypeError(f"{name} is masked, and its mask would be lost; {advice.for_masked(name)}")
    if array.dtype.kind in "OU" and advice.is_column(value):
        raise TypeError(f"{name} must convert to numbers, but gives {array.dtype}; {advice.for_column(value, name)}")
    return np.asarray(array)


def _plain_items(container: Any, name: str, depth: int) -> Any:
    """Nested lists of numbers and plain arrays. Each item is checked, as NumPy would strip its mask unseen."""
    if not depth:
        raise ValueError(f"{name} must be an array with a regular shape, of at most {_MOST_AXES} axes")
    if set(map(type, container)) <= _PLAIN_ITEMS:
        return container
    items = []
    for item in container:
        if is_container(item):
            items.append(_plain_items(item, name, depth - 1))
        else:
            items.append(as_array(item.compute() if is_lazy(item) else item, name))
    return items


def _converted(value: Any, name: str) -> Array:
    """An ndarray, or one of its subclasses."""
    try:
        if not hasattr(value, "__array__") and hasattr(value, "__dlpack__"):
            return np.from_dlpack(value)
        return np.asanyarray(memoryview(value) if isinstance(value, bytes) else value)
    except (BufferError, RuntimeError, TypeError) as error:
        hint = f"; {advice.for_tensor(value, name)}" if hasattr(value, "requires_grad") else ""
        raise TypeError(f"{name} must be an array in CPU memory that NumPy can view: {error}{hint}") from error
    except ValueError as error:
        raise ValueError(f"{name} must be an array with a regular shape: {error}") from error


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
