"""From the merged state of a Dask array's groups to results, by the engine's rules for rounding and for gaps."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._check.arrays import Array
from .._check.missing import clash_error, overflow_error, short_error
from .._check.outputs import Output, Shortfall, Variance
from .group_states import State
from .masks import fill_for
from .wide_floats import Wide


def result_of(output: Output, state: State) -> Any:
    if output.statistic == "count":
        return state.count
    short = state.count < output.shortfall.min_count
    if isinstance(output.parameters, Variance):
        divisor = _variance_divisor(state, output.parameters.ddof)
        short |= divisor.fraction <= 0
        assert state.moments is not None
        variance = state.moments.squares / divisor
        values = (variance if output.statistic == "var" else variance.root()).floats()
    elif output.statistic in ("sum", "mean"):
        values = _sum_or_mean(output, state, short)
    else:
        choice: Any = state.choices[output.statistic.removeprefix("arg")]
        values = choice.value if output.facts.takes_fill else choice.position
    values = values.astype(output.dtype)

    is_masked = state.masked_like is not None and output.facts.takes_fill
    rule = output.shortfall.under_mask() if is_masked else output.shortfall
    _fill(values, short, output, rule)
    return np.ma.MaskedArray(values, short, fill_value=fill_for(output, state.masked_like)) if is_masked else values


def _variance_divisor(state: State, ddof: float) -> Wide:
    assert state.moments is not None and state.weight is not None
    if state.moments.pairs is None:
        return state.weight - Wide.of(ddof)
    return Wide.of(1 - ddof) * state.weight + Wide.of(ddof) * state.moments.pairs / state.weight


def _sum_or_mean(output: Output, state: State, short: Array) -> Any:
    """Those of groups that fall short mean nothing."""
    if output.statistic == "mean" and state.mean_total is not None and state.weight is not None:
        return (state.mean_total / state.weight).floats()
    divisor = np.maximum(state.count, 1) if output.statistic == "mean" else np.ones_like(state.count)
    if isinstance(state.total, Wide):
        return (state.total / Wide.of(divisor)).floats()
    assert state.total is not None
    total, divisor = np.where(short, 0, state.total), divisor.astype(state.total.dtype)
    return _rounded(total, divisor, output) if output.dtype.kind in "iu" else _quotient(total, divisor, output.dtype)


def _rounded(total: Array, divisor: Array, output: Output) -> Any:
    floor, twice_rest = total // divisor, total % divisor * 2
    goes_up = {
        _core.FP_HALF_EVEN: (twice_rest > divisor) | (twice_rest == divisor) & (floor % 2 == 1),
        _core.FP_HALF_AWAY: (twice_rest > divisor) | (twice_rest == divisor) & (total > 0),
        _core.FP_TRUNC: (twice_rest > 0) & (total < 0),
        _core.FP_FLOOR: False,
    }[output.rounding]
    rounded = np.where(goes_up, floor + 1, floor)
    limits = np.iinfo(output.dtype)
    if int(rounded.min(initial=0)) < limits.min or int(rounded.max(initial=0)) > limits.max:
        raise overflow_error(output)
    return rounded


def _quotient(total: Array, divisor: Array, dtype: np.dtype[Any]) -> Array:
    """A float64 that rounds to the dtype as the exact quotient does."""
    nearest: Array = (total / divisor).astype(np.float64)
    if dtype == np.float64:
        return nearest
    # Only one that lies halfway between two float32s could be rounded twice. It moves towards the exact quotient.
    is_halfway = nearest.view(np.uint64) & np.uint64(2**29 - 1) == 2**28
    numerators, denominators = np.frompyfunc(float.as_integer_ratio, 1, 2)(nearest[is_halfway].astype(object))
    excess = total[is_halfway].astype(object) * denominators - numerators * divisor[is_halfway].astype(object)
    nearest[is_halfway] += np.sign(excess).astype(np.float64) * abs(np.spacing(nearest[is_halfway]))
    return nearest


def _fill(values: Array, short: Array, output: Output, rule: Shortfall) -> None:
    if rule.is_error and short.any():
        raise short_error(output, of_groups=True)
    bits = values.view(f"u{values.itemsize}")
    if rule.reserves_fill:
        clashes = (values == rule.stated_fill) & ~short
        if output.dtype.kind in "iu" and clashes.any():
            raise clash_error(output)
        bits[clashes] = rule.stand_in
    bits[short] = rule.fill % 2 ** (8 * values.itemsize)
