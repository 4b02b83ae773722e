"""The `method` argument, which names one statistic or several, and the keywords that go to those that take them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from .. import _core
from .arguments import choice, real_number
from .arrays import Array
from .outputs import STATISTICS, Output
from .statistics import output_of

LISTED = [name for name, facts in STATISTICS.items() if facts.result != _core.FP_UNLISTED]


def is_list(method: Any) -> bool:
    return isinstance(method, list | tuple)


def names_of(method: Any, offered: Collection[str]) -> list[str]:
    if not is_list(method):
        return [choice(method, "method", offered)]
    names = [choice(name, "each of method", offered) for name in method]
    if not names:
        raise ValueError("method must name at least one statistic, got an empty list")
    repeated = [name for name in names if names.count(name) > 1]
    if repeated:
        raise ValueError(f"method must name each statistic once, but has {repeated[0]!r} more often")
    return names


def by_name(value: Any, keyword: str, takers: list[str]) -> dict[str, Any]:
    """A keyword's value for each method that takes it. A mapping names the methods itself."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(takers, value)
    for name in value:
        if name not in takers:
            those = ", ".join(map(repr, takers)) or "there is none"
            raise ValueError(f"{keyword} may only have keys of listed methods that take it ({those}), got {name!r}")
    return dict(value)


def _refuse_untaken(keyword: str, names: list[str], fact: str) -> None:
    """For a keyword that was given. `fact` is the field of a statistic that says whether it takes it."""
    if any(getattr(STATISTICS[name], fact) for name in names):
        return
    takers = ", ".join(repr(name) for name in LISTED if getattr(STATISTICS[name], fact))
    raise ValueError(f"{keyword} is only for the methods {takers}, but method has {', '.join(map(repr, names))}")


def outputs_of(
    names: list[str],
    input: Array,
    dtype: Any,
    rounding: Any,
    ddof: Any,
    q: Any = None,
    interpolation: Any = "linear",
    *,
    is_weighted: bool = False,
) -> list[Output]:
    if dtype is not None and not isinstance(dtype, Mapping):
        _refuse_untaken("dtype", names, "takes_dtype")
    if real_number(ddof, "ddof") != 0:
        _refuse_untaken("ddof", names, "takes_ddof")
    if not (isinstance(interpolation, str) and interpolation == "linear"):
        _refuse_untaken("interpolation", names, "takes_quantile")
    if q is not None:
        _refuse_untaken("q", names, "takes_quantile")
    elif any(STATISTICS[name].takes_quantile for name in names):
        raise ValueError("the method 'quantile' needs q, a number from 0 to 1 or a sequence of them")
    dtypes = by_name(dtype, "dtype", [name for name in names if STATISTICS[name].takes_dtype])
    shared = rounding, ddof, q, interpolation
    return [output_of(name, input, dtypes.get(name), *shared, is_weighted=is_weighted) for name in names]
