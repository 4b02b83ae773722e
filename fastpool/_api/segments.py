"""Pooling of groups that offsets or ids name, and its gradient."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Never, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _core
from .._check.arguments import (
    Integer,
    Interpolation,
    LinearOrExtreme,
    Method,
    NanPolicy,
    Real,
    Rounding,
    Shape,
    checked_shape,
    choice,
    flag,
    frozen,
    refuse_keywords,
    shown,
)
from .._check.arrays import (
    FLOATS,
    Array,
    as_array,
    as_pooled,
    as_template,
    checked_type,
    checked_where,
    is_lazy_call,
    is_masked,
    native,
    refuse_dask,
    refuse_labelled_dask,
    stand_in_for,
    with_values,
)
from .._check.groups import Groups, checked_axis, checked_groups, refuse_stray_id, refuse_sure_shortfall
from .._check.labels import ids_for, where_for
from .._check.methods import LISTED, is_list, names_of, outputs_of
from .._check.missing import checked_missing, with_shortfall
from .._check.outputs import Output
from .._check.statistics import extreme_outputs, output_of
from .._check.weights import checked_weights
from .._run._call import call_by_offsets, call_given
from .._run._described import described
from .._run._operation import Operation
from .._run.segments import pool_groups
from .._threads import optional_threads
from .public import AS_IN_POOL, public

_SPELLINGS = {
    "dim": "axis=",
    "axes": "axis=",
    "index": "ids=, or for SciPy's list of the labels that are wanted, groups=",
    "labels": "ids=",
    "dim_size": "num_segments=",
    "expected_groups": "groups=",
}
_GROUPS = {
    "offsets": ("array_like of int, optional", "One more than the groups. Group i is ``offsets[i]:offsets[i + 1]``."),
    "ids": (
        "array_like of int, optional",
        "Each element's group, in any order; a negative one is skipped. Their axes match the input's from `axis` on.",
    ),
    "axis": ("int", "The axis along which the groups lie, in the input and in the result."),
}


def _outputs(input: Array, method: Any, return_indices: Any, is_weighted: bool, dtype: Any, *own: Any) -> list[Output]:
    names = names_of(method, LISTED)
    wants_indices = flag(return_indices, "return_indices")
    if wants_indices and method not in ("max", "min"):
        advice = "; list 'argmax' or 'argmin' instead" if is_list(method) else ""
        raise ValueError(f"return_indices needs the method 'max' or 'min', got {shown(method)}{advice}")
    if method in ("max", "min"):  # which take their own dtype too
        output_of(method, input, dtype)
        dtype = None
    outputs = outputs_of(names, input, dtype, *own, is_weighted=is_weighted)
    return extreme_outputs(method, input, True, np.int64) if wants_indices else outputs


def _describe(
    input: Array, method: Any, nan_policy: Any, nodata: Any, min_count: Any, fill: Any, *own: Any
) -> Operation:
    outputs = _outputs(input, method, *own)
    missing = checked_missing(input.dtype, nan_policy, nodata)
    outputs = with_shortfall(outputs, min_count, fill, nodata, has_default=True)
    return Operation(outputs, missing=missing, is_keyed=is_list(method), takes_masks=True)


@public(
    input=("array_like", "Of any shape. A masked array gives a masked result, and a Dask array a lazy one."),
    num_segments=(
        "int, optional",
        "The number of groups of `ids`. By default the largest id plus 1, unless they are lazy.",
    ),
    groups=(
        "array_like of int, optional",
        "In place of `num_segments`, the ids that are wanted, in the result's order. They may be negative or of any "
        "size, and all others are skipped.",
    ),
    return_indices=("bool", "Also return where each extreme is along `axis`, row-major for ids of several axes."),
    min_count=("int, optional", "A group with fewer valid elements falls short. By default 1, or 0 for a sum."),
    **AS_IN_POOL,
    **_GROUPS,
)
def segment_pool(
    input: ArrayLike,
    method: Method | Sequence[Method],
    *,
    offsets: ArrayLike | None = None,
    ids: ArrayLike | None = None,
    num_segments: Integer | None = None,
    groups: ArrayLike | None = None,
    axis: Integer = 0,
    return_indices: bool = False,
    q: Real | Sequence[Real] | Array | None = None,
    interpolation: Interpolation = "linear",
    ddof: Real = 0,
    dtype: DTypeLike | Mapping[str, DTypeLike] | None = None,
    rounding: Rounding = "half_even",
    weights: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer | None = None,
    where: ArrayLike | None = None,
    fill_value: Real | Mapping[str, Real] | None = None,
    out: Array | Sequence[Array] | Mapping[str, Array] | None = None,
    threads: Integer | None = None,
    **unknown: Never,
) -> Any:
    """Reduce groups of elements, which either `offsets` or `ids` name.

    {parameters}

    Returns
    -------
    ndarray, a pair with the indices, or for a list of methods a dict
        With one axis of groups in place of those of the ids, in the dtype of `sum_pool`, `mean_pool` and so on.

    Examples
    --------
    >>> import fastpool
    >>> fastpool.segment_pool([1, 2, 3, 4], "sum", offsets=[0, 3, 3, 4]).tolist()
    [6, 0, 4]
    >>> fastpool.segment_pool([[1, 2], [3, 4]], "mean", ids=[[1, -1], [0, 1]]).tolist()
    [3.0, 2.5]
    >>> fastpool.segment_pool([5, 1, 9, 2], "median", ids=[70, 70, 0, -3], groups=[-3, 70]).tolist()
    [2.0, 3.0]
    """
    if unknown:
        refuse_keywords(unknown, _SPELLINGS)
    refuse_labelled_dask(input, "input")
    refuse_labelled_dask(ids, "ids")
    data, threads = as_pooled(input), optional_threads(threads)
    plain = stand_in_for(data)
    own = return_indices, weights is not None, dtype, rounding, ddof, frozen(q), interpolation
    operation = described(_describe, (plain,), frozen(method), nan_policy, nodata, min_count, fill_value, *own)
    where = None if where is None else checked_where(where_for(input, where), plain.shape)
    weights = None if weights is None else checked_weights(weights, input, plain.shape)
    if ids is None and num_segments is None and groups is None:
        results = call_by_offsets(operation, data, offsets, axis, where, weights, out, threads)
        if results is not None:
            return results
    if data is not input:
        ids = ids_for(input, ids, checked_axis(axis, plain.shape))
    found = checked_groups(plain.shape, offsets, ids, num_segments, axis, groups)
    is_lazy = is_lazy_call(out, input=data, ids=ids, where=where, weights=weights)
    if plain.dtype.kind in "biu" and not is_masked(data) and not is_lazy:
        refuse_sure_shortfall(found, operation.outputs)
    if offsets is None and num_segments is None and groups is None:
        refuse_stray_id(found)
    if is_lazy:
        from .._run.lazy_groups import build_graph  # which imports Dask

        return operation.packed(build_graph(data, found, operation, threads, where=where, weights=weights))
    return operation.packed(pool_groups(operation, data, found, threads, out, where=where, weights=weights))


@functools.cache
def _operation(name: str, dtype: np.dtype[Any]) -> Operation:
    return Operation([Output(name, dtype)])


def _sizes(groups: Groups, threads: int | None) -> Array:
    """Each group's count of elements, with as many axes as the input."""
    (axis, window), *_ = groups.windows.items()
    if window.kind == _core.FP_OFFSETS:
        return np.diff(groups.regions, axis=axis)
    ids = {"data": groups.regions, "regions": groups.regions}
    sizes: Array = call_given(_operation("count", np.dtype(np.int64)), ids, groups.windows, None, threads)[0]
    return sizes


def _new_gradient(like: Array, dtype: np.dtype[Any], shape: Shape) -> Array:
    try:
        return np.empty_like(like, dtype, shape=shape)
    except (MemoryError, ValueError):
        raise MemoryError(f"a gradient with the shape of input, {shown(shape)}, is too large to allocate") from None


@public(
    input=("array_like or tuple of int", "The forward function's input. For a sum or a mean, its shape will do."),
    method=("{{'sum', 'mean', 'max', 'min'}}", "What was taken of each group."),
    out=("ndarray, optional", "Receives the result, and is returned."),
    **_GROUPS,
)
def segment_pool_backward(
    grad_output: ArrayLike,
    input: ArrayLike | Shape,
    method: LinearOrExtreme,
    *,
    offsets: ArrayLike | None = None,
    ids: ArrayLike | None = None,
    axis: Integer = 0,
    out: Array | None = None,
    threads: Integer | None = None,
) -> Array:
    """Compute the gradient of `segment_pool`. That of an extreme goes to the element that its index names.

    {parameters}

    Returns
    -------
    ndarray
        In the input's shape, and the dtype of `grad_output`.

    Examples
    --------
    >>> import fastpool
    >>> fastpool.segment_pool_backward([6.0, 1.0], (4,), "mean", ids=[0, 1, -1, 0]).tolist()
    [3.0, 1.0, 0.0, 3.0]
    """
    refuse_dask(ids=ids)
    grad, threads = as_array(grad_output, "grad_output"), optional_threads(threads)
    extreme = choice(method, "method", get_args(LinearOrExtreme)) in ("max", "min")
    like = as_template(with_values(input, f" for method {method!r}") if extreme else input)
    checked_type(grad, "grad_output", FLOATS)
    if not isinstance(like, tuple):
        checked_type(like, "input", FLOATS)
    shape = checked_shape(like, "input") if isinstance(like, tuple) else like.shape
    first = checked_axis(axis, shape)
    if like is not input:
        ids = ids_for(input, ids, first)
    count = grad.shape[first] if offsets is None and first < grad.ndim else None
    groups = checked_groups(shape, offsets, ids, count, first)
    if grad.shape != groups.result_shape:
        raise ValueError(
            f"grad_output must have the shape of the forward result, {groups.result_shape}, got {grad.shape}"
        )

    # The engine reads whole rows of a table that has the result's memory order.
    grad, dtype = np.expand_dims(grad, list(groups.windows)[1:]), native(grad.dtype)
    if out is None:
        out = _new_gradient(grad if isinstance(like, tuple) else like, dtype, shape)
    order = np.asarray(out) if isinstance(out, np.ndarray) and out.ndim == grad.ndim else grad
    table, winners = np.empty_like(order, dtype, shape=grad.shape), None
    table[...] = grad
    if method == "mean" and 0 not in shape:
        wide = np.promote_types(f"f{dtype.itemsize}", np.float32)
        with np.errstate(all="ignore"), _core.DefaultFloats():
            np.divide(
                table, np.maximum(_sizes(groups, threads), 1).astype(wide), out=table, dtype=wide, casting="unsafe"
            )
    if extreme:
        named = {"offsets": groups.regions.ravel()} if ids is None else {"ids": ids, "num_segments": count}
        winners = np.empty_like(table, np.int64)
        found = segment_pool(like, method, **named, axis=first, return_indices=True, threads=threads)
        winners[...] = found[1].reshape(table.shape)
    inputs = {"gradient": table, "indices": winners, "regions": groups.regions}
    result: Array = call_given(_operation("group_gradient", dtype), inputs, groups.windows, (out,), threads, shape)[0]
    return result
