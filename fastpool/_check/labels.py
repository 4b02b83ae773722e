"""What an input's labels say about the other arguments: xarray's dimensions, and a table's rows and columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arguments import entry_count, shown
from .arrays import as_array, refuse_labelled_dask


def refuse_mixed_columns(input: object, axes: Any, size: Any) -> None:
    """One size would pool a table's columns together, where its own library pools each apart."""
    if axes is None and entry_count(size) < 2 and hasattr(type(input), "columns"):
        raise ValueError(
            f"input is a table, and the one size {shown(size)} doesn't say which axes to pool: write axes=0 to pool "
            "each column apart, or axes=(0, 1) to pool across the columns too"
        )


def by_labels(input: Any, value: Any, name: str) -> Any:
    """`where` or `weights` with the input's axes, if both have labels to match them by. Otherwise it is as given."""
    if type(value) is np.ndarray:
        return value
    refuse_labelled_dask(value, name, ", whose axes are then matched by position")
    if _has_dims(input) and _has_dims(value):
        return _by_name(input, value, name, input.dims)
    if not (_is_pandas(input) and _is_pandas(value)):
        return value
    names_rows = input.ndim > value.ndim and _have_same_labels(value.index, input.index)
    if names_rows and not value.index.equals(input.columns):
        _refuse_other_order(value.index, input.index, name)
        return as_array(value, name)[:, None]
    for own, inputs in zip(reversed(value.axes), reversed(input.axes), strict=False):
        _refuse_other_order(own, inputs, name)
    return value


def where_for(input: Any, where: Any) -> Any:
    return by_labels(input, where, "where")


def ids_for(input: Any, ids: Any, axis: int, name: str = "ids") -> Any:
    """`ids` with the input's axes from `axis` on, if both have labels to match them by. Otherwise they are as given.

    The times of samples are matched in the same way.
    """
    if _has_dims(input) and _has_dims(ids):
        dims = input.dims[axis : axis + ids.ndim]
        if set(ids.dims) <= set(input.dims) and set(ids.dims) != set(dims):
            _refuse_other_axis(input.dims, ids.dims, axis, name)
        return _by_name(input, ids, name, dims)
    if _is_pandas(input) and _is_pandas(ids):
        for own, inputs in zip(ids.axes, input.axes[axis:], strict=False):
            _refuse_other_order(own, inputs, name)
    return ids


def _refuse_other_axis(inputs: tuple[Any, ...], own: tuple[Any, ...], axis: int, name: str) -> None:
    """For dimensions that the input has, but not from `axis` on. To match them by position would be wrong."""
    first = min(map(inputs.index, own))
    lie_together = set(inputs[first : first + len(own)]) == set(own)
    advice = f"write axis={first}" if lie_together else "transpose the input so that they lie side by side"
    raise ValueError(
        f"the dimensions of {name}, {own}, must be those of the input {inputs} from axis {axis} on; {advice}"
    )


def _has_dims(value: object) -> bool:
    return isinstance(getattr(value, "dims", None), tuple)


def _is_pandas(value: object) -> bool:
    return hasattr(type(value), "iloc") and hasattr(type(value), "axes")


def _by_name(input: Any, value: Any, name: str, dims: tuple[Any, ...]) -> Any:
    """With an axis for each of `dims`, which has length 1 if the value lacks it."""
    if not set(value.dims) <= set(dims):
        raise ValueError(
            f"the dimensions of {name}, {value.dims}, must be among the input's {dims}; rename them, or pass "
            f"{name}.values to match axes by position"
        )
    own, inputs = getattr(value, "indexes", {}), getattr(input, "indexes", {})
    for dim in value.dims:
        if dim in own and dim in inputs:
            _refuse_other_order(own[dim], inputs[dim], name)
    if value.dims == dims:
        return value
    ordered = as_array(value, name).transpose([value.dims.index(dim) for dim in dims if dim in value.dims])
    return np.expand_dims(ordered, [axis for axis, dim in enumerate(dims) if dim not in value.dims])


def _have_same_labels(these: Any, those: Any) -> bool:
    """Of two pandas indexes, in any order."""
    return len(these) == len(those) and bool(these.equals(those) or these.isin(those).all())


def _refuse_other_order(own: Any, inputs: Any, name: str) -> None:
    if not own.equals(inputs) and _have_same_labels(own, inputs):
        raise ValueError(
            f"{name} has the input's labels in another order; reindex it by the input's, or pass {name}.values to "
            "match elements by position"
        )
