"""Any statistic over windows by time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Never

from numpy.typing import ArrayLike, DTypeLike

from .._check.arguments import (
    Closed,
    Duration,
    Flag,
    Integer,
    Interpolation,
    Method,
    NanPolicy,
    Real,
    Rounding,
    Ties,
    frozen,
    refuse_keywords,
)
from .._check.arrays import Array, as_pooled, checked_where, is_lazy_call, refuse_labelled_dask, stand_in_for
from .._check.groups import checked_axis
from .._check.integers import exact_integers
from .._check.labels import ids_for, where_for
from .._check.methods import LISTED, is_list, names_of, outputs_of
from .._check.missing import checked_missing, with_shortfall
from .._check.outputs import Reach, Span
from .._check.spans import checked_span
from .._check.times import checked_timeline
from .._check.weights import checked_weights
from .._run._described import described
from .._run._operation import Operation
from .._run.orders import order_of, order_of_places
from .._run.pieces import gives_positions
from .._run.spans import pool_spans, regular_window
from .._threads import optional_threads
from .operations import pool_any
from .public import AS_IN_POOL, public

_SPELLINGS = {
    "on": "by=",
    "times": "by=",
    "index_column": "by=",
    "group_by": "ids=",
    "period": "window",
    "window_size": "window",
    "kernel_size": "window",
    "min_periods": "min_count=",
    "min_samples": "min_count=",
    "skipna": "nan_policy='omit'",
    "dim": "axis=",
    "axes": "axis=",
}


def _describe(
    input: Array,
    method: Any,
    is_weighted: bool,
    dtype: Any,
    rounding: Any,
    ddof: Any,
    q: Any,
    interpolation: Any,
    nan_policy: Any,
    nodata: Any,
    min_count: Any,
    fill_value: Any,
    back: tuple[int, float, bool],
    ahead: tuple[int, float, bool],
    ends_at_own: bool,
) -> Operation:
    """The span comes in plain tuples, which an operation can be remembered by."""
    names = names_of(method, LISTED)
    outputs = outputs_of(names, input, dtype, rounding, ddof, q, interpolation, is_weighted=is_weighted)
    missing = checked_missing(input.dtype, nan_policy, nodata)
    outputs = with_shortfall(outputs, min_count, fill_value, nodata, has_default=True)
    span = Span(Reach(*back), Reach(*ahead), ends_at_own)
    return Operation(outputs, missing=missing, span=span, is_keyed=is_list(method), takes_masks=True)


def _checked_ids(ids: Any, length: int) -> Array:
    checked = exact_integers(ids, "ids")
    if checked.shape != (length,):
        raise ValueError(f"ids must have an integer for each of {length} samples, got shape {checked.shape}")
    return checked


@public(
    input=("array_like", "Of any shape. A masked array gives a masked result, and a Dask array a lazy one."),
    window=(
        "number, timedelta or str",
        "The length of a window, as `by` measures it. For times, a timedelta or a string such as '5min', with one of "
        "the units ns, us, ms, s, min, h, d and w. Without `by`, a count of samples.",
    ),
    by=(
        "array_like, optional",
        "A time for each sample, in any order: datetime64, timedelta64 or a number. By default, its place in its id.",
    ),
    at=("array_like, optional", "The times of the windows, in any order. By default those of the samples."),
    closed=("{{'right', 'left', 'both', 'neither'}}", "Which ends of a window belong to it."),
    center=("bool", "Put a window's time in its middle, and not at its end."),
    ties=(
        "{{'shared', 'ordered'}}",
        "Samples of equal times share one window, as in SQL and polars; or none sees a later one, as in pandas.",
    ),
    ids=("array_like of int, optional", "One for each sample. A window then holds only samples with its own."),
    axis=("int", "The axis along which the samples lie."),
    min_count=("int, optional", "A window with fewer valid samples falls short. By default 1, or 0 for a sum."),
    out=("ndarray, or a dict of them by method", "Receives the results."),
    **AS_IN_POOL,
)
def rolling_pool(
    input: ArrayLike,
    method: Method | Sequence[Method],
    window: Real | Duration,
    *,
    by: ArrayLike | None = None,
    at: ArrayLike | None = None,
    closed: Closed = "right",
    center: Flag = False,
    ties: Ties = "shared",
    ids: ArrayLike | None = None,
    axis: Integer = 0,
    q: Real | Sequence[Real] | Array | None = None,
    interpolation: Interpolation = "linear",
    ddof: Real = 0,
    dtype: DTypeLike | Mapping[str, DTypeLike] | None = None,
    rounding: Rounding = "half_even",
    weights: ArrayLike | None = None,
    where: ArrayLike | None = None,
    nan_policy: NanPolicy = "propagate",
    nodata: Real | None = None,
    min_count: Integer | None = None,
    fill_value: Real | Mapping[str, Real] | None = None,
    out: Array | Mapping[str, Array] | None = None,
    threads: Integer | None = None,
    **unknown: Never,
) -> Any:
    """Take a statistic, or several, of the samples in ``(t - window, t]`` for each time t.

    {parameters}

    Returns
    -------
    ndarray, or for a list of methods a dict of them in that order
        With an entry along `axis` for each sample, or for each of `at`, in their order. An argmin or argmax is a place
        along `axis`.

    Examples
    --------
    >>> import numpy as np, fastpool
    >>> days = np.array(["2024-03-01", "2024-03-02", "2024-03-05", "2024-03-06"], "datetime64[D]")
    >>> fastpool.rolling_pool([1, 2, 4, 8], "sum", "3d", by=days).tolist()
    [1, 3, 4, 12]
    >>> fastpool.rolling_pool([1, 2, 4, 8], "mean", 2, ids=[7, 9, 7, 7]).tolist()
    [1.0, 2.0, 2.5, 6.0]
    """
    if unknown:
        refuse_keywords(unknown, _SPELLINGS)
    if ids is not None and at is not None:
        raise ValueError(
            "at can't be combined with ids, since its windows belong to no id; to resample each id, number each "
            "sample's bin, and call segment_pool with ids=ids * bin_count + bins"
        )
    refuse_labelled_dask(input, "input")
    labelled = input
    input, threads = as_pooled(input), optional_threads(threads)
    plain = stand_in_for(input)
    axis = checked_axis(axis, plain.shape)
    length = plain.shape[axis]
    timeline = checked_timeline(ids_for(labelled, by, axis, "by"), at, length)
    span = checked_span(window, closed, center, ties, timeline, has_by=by is not None)
    series = None if ids is None else _checked_ids(ids_for(labelled, ids, axis), length)

    own = frozen(method), weights is not None, dtype, rounding, ddof, frozen(q), interpolation
    reaches = tuple(span.back), tuple(span.ahead), span.ends_at_own
    operation = described(_describe, (plain,), *own, nan_policy, nodata, min_count, fill_value, *reaches)
    where = None if where is None else checked_where(where_for(labelled, where), plain.shape)
    weights = None if weights is None else checked_weights(weights, labelled, plain.shape)
    is_lazy = is_lazy_call(out, input=input, where=where, weights=weights)

    box = regular_window(span, length) if timeline.by is None and series is None else None
    if box is not None and not (is_lazy and gives_positions(operation)):  # which lazy boxes don't give
        return pool_any(operation, input, {axis: box}, threads, out, where=where, weights=weights)
    if is_lazy and timeline.by is not None and series is not None:
        from .._run.lazy_spans import build_interleaved_graph  # which imports Dask

        lazy = build_interleaved_graph(
            input, axis, timeline.by, series, operation, threads, where=where, weights=weights
        )
        if lazy is not None:
            return operation.packed(lazy)
    samples = order_of_places(length, series) if timeline.by is None else order_of(timeline.by, series)
    windows = None if timeline.at is None else order_of(timeline.at)
    if is_lazy:
        from .._run.lazy_spans import build_graph  # which imports Dask

        results = build_graph(input, axis, samples, windows, operation, threads, where=where, weights=weights)
    else:
        results = pool_spans(operation, input, axis, samples, windows, threads, out, where=where, weights=weights)
    return operation.packed(results)
