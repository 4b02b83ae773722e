"""From the merged state of a Dask array's groups to results, by the engine's rules for rounding and for gaps."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._check.arrays import Array
from .._check.missing import clash_error, overflow_error, short_error
from .._check.outputs import Output, Shortfall, Variance
from .group_states import IntegerSum, State, part_for
from .masks import fill_for


def result_of(output: Output, state: State) -> Any:
    mass = state.mass
    if output.statistic == "count":
        return mass.count
    short = mass.count < output.shortfall.min_count
    if isinstance(output.parameters, Variance):
        short |= ~(_divisor_share(state, output.parameters.ddof) > 0)
    values = _values(output, state, short).astype(output.dtype)

    is_masked = state.masked_like is not None and output.facts.takes_fill
    rule = output.shortfall.under_mask() if is_masked else output.shortfall
    _fill(values, short, output, rule)
    return np.ma.MaskedArray(values, short, fill_value=fill_for(output, state.masked_like)) if is_masked else values


def _divisor_share(state: State, ddof: float) -> Any:
    """What a variance divides by, relative to the sum of the weights."""
    if "diversity" in state.sums:
        return (1 - ddof) + ddof * state.sums["diversity"].diversity
    return (state.mass.count - ddof) / state.mass.count


def _values(output: Output, state: State, short: Array) -> Any:
    """Those of groups that fall short mean nothing."""
    name = part_for(output.statistic, is_weighted=state.mass.mean_weight is not None)
    if name in state.choices:
        choice = state.choices[name]
        return choice.value if output.facts.takes_fill else choice.position
    part = state.sums[name]
    if name == "mean":
        return part.mean
    if isinstance(output.parameters, Variance):
        deviation = part.deviation / np.sqrt(_divisor_share(state, output.parameters.ddof))
        return deviation if output.statistic == "std" else deviation**2
    divisor = np.maximum(state.mass.count, 1) if output.statistic == "mean" else np.ones_like(state.mass.count)
    if not isinstance(part, IntegerSum):
        return part.divided(divisor)
    total, divisor = np.where(short, 0, part.total), divisor.astype(part.total.dtype)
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
