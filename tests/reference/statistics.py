"""The table of statistics, and `pool`, which computes each of those that are listed on its own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastpool._check.arguments import NOT_GIVEN

from . import any_axes
from .reductions import extreme_tap, pick
from .windows import deliver


def _count(values, valid):
    return valid.sum(-1, dtype=np.int64)


def _first(values, valid):
    return pick(values, valid.argmax(-1))


def _last(values, valid):
    return _first(values[..., ::-1], valid[..., ::-1])


def _argmin(values, valid):
    tap = extreme_tap(values, valid, largest=False).astype(np.int64)
    return pick(values, tap), tap


def _argmax(values, valid):
    tap = extreme_tap(values, valid, largest=True).astype(np.int64)
    return pick(values, tap), tap


def _quantile(values, valid, q, interpolation="linear", **own):
    return any_axes.quantile_pool.reduce(values, valid, q, method=interpolation, **own)


class Statistic(NamedTuple):
    reduce: Callable  # of the (plane, window, tap) values, which of them are valid, and its keywords
    keywords: tuple = ()  # that it takes, of OWN_KEYWORDS
    gives: str = "values"  # or "counts" or "indices", which are never filled or masked
    only_floats: bool = False  # whether it refuses an integer dtype
    allows_empty: bool = False  # whether min_count may be 0, which for groups is then the default
    term: Callable = abs  # the magnitude of what a tap adds, by which float results may be off


OWN_KEYWORDS = ("q", "interpolation", "ddof", "dtype", "rounding", "fill_value")
STATISTICS = {
    "sum": Statistic(any_axes.sum_pool.reduce, ("dtype", "fill_value"), allows_empty=True),
    "mean": Statistic(any_axes.mean_pool.reduce, ("dtype", "rounding", "fill_value")),
    "min": Statistic(any_axes.min_pool.reduce, ("fill_value",)),
    "max": Statistic(any_axes.max_pool.reduce, ("fill_value",)),
    "var": Statistic(any_axes.var_pool.reduce, ("ddof", "dtype", "fill_value"), only_floats=True),
    "std": Statistic(any_axes.std_pool.reduce, ("ddof", "dtype", "fill_value"), only_floats=True),
    "median": Statistic(any_axes.median_pool.reduce, ("dtype", "rounding", "fill_value")),
    "quantile": Statistic(_quantile, ("q", "interpolation", "dtype", "rounding", "fill_value")),
    "mode": Statistic(any_axes.mode_pool.reduce, ("fill_value",)),
    "count": Statistic(_count, gives="counts", allows_empty=True),
    "first": Statistic(_first, ("fill_value",)),
    "last": Statistic(_last, ("fill_value",)),
    "argmin": Statistic(_argmin, gives="indices"),
    "argmax": Statistic(_argmax, gives="indices"),
}
RANKS = ("median", "quantile", "mode")


def listed(method):
    return [method] if isinstance(method, str) else list(method)


def keywords_of(method, options):
    """Return those of a call's keywords that go to one of its methods, with its own entry of any dict."""
    taken = {
        key: value for key, value in options.items() if key not in OWN_KEYWORDS or key in STATISTICS[method].keywords
    }
    return {key: value.get(method) if isinstance(value, dict) else value for key, value in taken.items()}


def each_statistic(over, method, options):
    """Return a method's result, or a dict for a list. `over(name, reduce, **keywords)` reduces the call's windows."""
    results = {}
    for name in listed(method):
        statistic, keywords = STATISTICS[name], keywords_of(name, options)
        if statistic.gives == "counts":
            results[name] = np.asarray(over(name, statistic.reduce, **keywords | {"min_count": 0, "fill_value": 0}))
        elif statistic.gives == "indices":
            _, results[name] = over(name, statistic.reduce, **keywords, fill_value=0)
        else:
            results[name] = over(name, statistic.reduce, **keywords)
    return results[method] if isinstance(method, str) else results


def pool(
    input,
    method,
    kernel_size=NOT_GIVEN,
    stride=None,
    padding=0,
    dilation=1,
    ceil_mode=False,
    *,
    footprint=None,
    axes=None,
    padding_mode=None,
    padding_value=0,
    q=None,
    interpolation="linear",
    ddof=0,
    dtype=None,
    rounding="half_even",
    weights=None,
    where=None,
    nan_policy="propagate",
    nodata=None,
    min_count=1,
    fill_value=None,
    out=None,
    threads=None,
):
    def over(_, reduce, **keywords):
        return any_axes.over_boxes(reduce, input, kernel_size, stride, padding, dilation, ceil_mode, **keywords)

    options = {"footprint": footprint, "axes": axes, "padding_mode": padding_mode, "padding_value": padding_value}
    options |= {"q": q, "interpolation": interpolation, "ddof": ddof, "dtype": dtype, "rounding": rounding}
    options |= {"weights": weights, "where": where, "nan_policy": nan_policy, "nodata": nodata}
    options |= {"min_count": min_count, "fill_value": fill_value}
    return deliver(each_statistic(over, method, options), out)
