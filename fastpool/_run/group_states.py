"""What is kept of each group in a block of a Dask array, and how two such states merge.

They keep the range and the digits that the engine's own do. All their arrays have the shape of a result.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._check.arrays import Array, native
from .._check.outputs import Output, Shortfall, Variance
from .group_blocks import Block
from .wide_floats import Wide

_SHRINK = 550  # bits that the elements of a sum that overflows lose, and so do their weights
_EXACT_IN_FLOAT64 = 2**53


def _float_sum(block: Block) -> Wide:
    (total,) = block.take(np.float64, "sum")
    overflows = np.isinf(total)
    if not overflows.any():
        return Wide.of(total)
    data = np.ldexp(block.data.astype(np.float64), -_SHRINK)
    weights = np.ones((1,) * data.ndim) if block.weights is None else block.weights.astype(np.float64)
    # No weight may become 0, since its element may be infinite.
    weights = np.copysign(np.maximum(np.ldexp(abs(weights), -_SHRINK), np.finfo(np.float64).tiny), weights)
    (shrunk,) = block.with_gaps_masked()._replace(data=data, weights=weights).take(np.float64, "sum")
    return Wide.of(shrunk, 2 * _SHRINK).where(overflows, Wide.of(total))


def _integer_sum(block: Block) -> Array:
    try:
        (total,) = block.take(np.int64, "sum")
    except OverflowError:
        data, block = block.data, block.with_gaps_masked()
        wide = data.astype(np.uint64 if data.dtype.kind == "u" else np.int64, copy=False)
        (high,) = block._replace(data=wide >> 32).take(np.int64, "sum")
        (low,) = block._replace(data=wide.astype(np.uint32)).take(np.uint64, "sum")
        total = high.astype(object) * 2**32 + low.astype(object)
    return _with_room(total)


def _with_room(integers: Array) -> Array:
    """As Python's integers, unless a float64 holds each. So they can be added, and divided with one rounding."""
    are_small = -_EXACT_IN_FLOAT64 < integers.min(initial=0) and integers.max(initial=0) < _EXACT_IN_FLOAT64
    return integers.astype(np.int64 if are_small else object, copy=False)


def _of_weights(block: Block) -> Block:
    """One whose data are the weights of the valid elements."""
    assert block.weights is not None
    return block.with_gaps_masked()._replace(data=np.broadcast_to(block.weights, block.data.shape), weights=None)


def _pairs(weights: Block) -> Wide:
    """The squared sum of the weights, less the sum of their squares. The heaviest would cancel the others in that."""
    greatest, position = weights.run(
        Output("max", native(weights.data.dtype), shortfall=Shortfall(1)), Output("argmax", np.dtype(np.int64))
    )
    extents, behind = weights.frame.extents, weights.data.ndim - weights.frame.axes.stop
    positions = np.arange(math.prod(extents)).reshape(*extents, *(1,) * behind)
    others = weights._replace(where=positions != weights.of_elements(position))
    total = _float_sum(others)
    (squares_over_total,) = others._replace(weights=others.data).take(np.float64, "mean")
    return total * (Wide.of(greatest, 1) + total - Wide.of(squares_over_total))


class Moments(NamedTuple):
    centre: Array
    residual: Array  # the exact mean less the centre
    squares: Wide  # the weighted sum of the squared distances from that mean
    pairs: Wide | None  # as `_pairs` gives them, for weights with a ddof

    @classmethod
    def of(cls, block: Block, weight: Wide, needs_pairs: bool) -> Moments:
        centre, residual, deviation = block.take(np.float64, "centre", "centre_residual", "std")
        is_extreme = np.isfinite(deviation) & ~np.isfinite(centre + residual)
        if is_extreme.any():
            centre[is_extreme], residual[is_extreme] = (part[is_extreme] for part in _careful_centre(block))
        squares = Wide.of(deviation) * Wide.of(deviation) * weight
        if not needs_pairs:
            return cls(centre, residual, squares, None)

        # Beside a weight that dominates, the deviation without ddof may underflow where that with it doesn't.
        pairs = _pairs(_of_weights(block))
        (corrected,) = block.run(Output("std", np.dtype(np.float64), Variance(1), shortfall=Shortfall(2, ddof=1)))
        from_corrected = Wide.of(corrected) * Wide.of(corrected) * pairs / weight
        return cls(centre, residual, from_corrected.where(np.isfinite(deviation + corrected), squares), pairs)

    def merged(self, other: Moments, own_weight: Wide, other_weight: Wide) -> Moments:
        weight, product = own_weight + other_weight, own_weight * other_weight
        distance = Wide.of(other.centre) - Wide.of(self.centre) + Wide.of(other.residual - self.residual)
        squares = self.squares + other.squares + distance * distance * product / weight
        pairs = None if self.pairs is None or other.pairs is None else self.pairs + other.pairs + product + product

        # The mean moves from that of the heavier state, so its error is small beside the deviation.
        is_heavier = (own_weight - other_weight).fraction >= 0
        move = (distance * other_weight.where(is_heavier, own_weight) / weight).floats()
        start = np.where(is_heavier, self.centre, other.centre)
        step = np.where(is_heavier, self.residual + move, other.residual - move)
        return Moments(*_with_residual(start, step), squares, pairs)


def _careful_centre(block: Block) -> tuple[Array, Array]:
    """A centre and its residual over the whole range: the mean, and the mean of the distances from that."""
    (mean,) = block.take(np.float64, "mean")
    scale = np.where(abs(mean) > 2.0**900, 0.5, 1)  # so that no distance overflows
    centres = block.of_elements(mean * scale)
    if block.data.dtype.kind in "iu" and block.data.itemsize == 8:
        distances = (block.data >> 32) * 2.0**32 - centres + block.data.astype(np.uint32)
    else:
        distances = block.data.astype(np.float64) * block.of_elements(scale) - centres
    step, least, greatest = block.with_gaps_masked()._replace(data=distances).take(np.float64, "mean", "min", "max")
    return _with_residual(mean, np.clip(step, least, greatest) / scale)  # which is exact for a constant group


def _with_residual(start: Array, step: Array) -> tuple[Array, Array]:
    """Their sum, and what its rounding lost."""
    total = start + step
    return total, step - (total - start)


class Choice(NamedTuple):
    """The element that wins a group: its least, its greatest, its first or its last."""

    statistic: str
    value: Array
    position: Array | None  # None if no output depends on it

    @classmethod
    def of(cls, block: Block, statistic: str, needs_position: bool) -> Choice:
        value = Output(statistic, native(block.data.dtype), shortfall=Shortfall(1))
        if not needs_position:
            return cls(statistic, block.run(value)[0], None)
        name = f"arg{statistic}" if statistic in ("min", "max") else f"{statistic}_position"
        values, positions = block.run(value, Output(name, np.dtype(np.int64), shortfall=Shortfall(1)))
        return cls(statistic, values, block.frame.positions(positions))

    def merged(self, other: Choice, has_elements: tuple[Array, Array]) -> Choice:
        loses = has_elements[1] & (~has_elements[0] | self._loses_to(other))
        value = np.where(loses, other.value, self.value)
        if self.position is None or other.position is None:
            return self._replace(value=value)
        return Choice(self.statistic, value, np.where(loses, other.position, self.position))

    def _loses_to(self, other: Choice) -> Any:
        """Of equal extremes the first wins, and of NaNs the last."""
        is_later: Any = np.False_ if self.position is None else self.position > other.position
        if self.statistic in ("first", "last"):
            return is_later if self.statistic == "first" else ~is_later
        own, others = self.value, other.value
        is_beaten = others > own if self.statistic == "max" else others < own
        return np.where(others != others, (own == own) | ~is_later, is_beaten | (others == own) & is_later)


class State(NamedTuple):
    """A part is None unless an output needs it."""

    count: Array  # type: ignore[assignment]  # no tuple's method is missed here
    weight: Wide | None  # of the valid elements, which is their count if they have no weights
    total: Wide | Array | None  # for a sum, and a mean without weights; that of integers is exact
    mean_total: Wide | None  # for a mean with weights, whose products may leave the range where it doesn't
    moments: Moments | None
    choices: dict[str, Choice]  # by their statistic
    masked_like: Any  # None, or an empty masked array with the dtype and the fill value of a block that was masked

    @classmethod
    def of(cls, block: Block, outputs: Sequence[Output], masked_like: Any) -> State:
        names = {output.statistic for output in outputs}
        is_weighted, needs_moments = block.weights is not None, not names.isdisjoint(("var", "std"))
        # The weights of a sum may be negative, unlike those of a count.
        counted = block._replace(weights=np.asarray(block.weights != 0)) if is_weighted and names == {"sum"} else block
        (count,) = counted.run(Output("count", np.dtype(np.int64)))
        state = cls(count, None, None, None, None, {}, masked_like)

        if "sum" in names or "mean" in names and not is_weighted:
            is_exact = block.data.dtype.kind in "biu" and not is_weighted
            state = state._replace(total=_integer_sum(block) if is_exact else _float_sum(block))
        if needs_moments or "mean" in names and is_weighted:
            weight = _float_sum(_of_weights(block)) if is_weighted else Wide.of(count)
            state = state._replace(weight=weight)
            if "mean" in names and is_weighted:
                state = state._replace(mean_total=Wide.of(*block.take(np.float64, "mean")) * weight)
            if needs_moments:
                needs_pairs = is_weighted and any(output.shortfall.ddof for output in outputs)
                state = state._replace(moments=Moments.of(block, weight, needs_pairs))
        for name in "min", "max", "first", "last":
            if name in names or f"arg{name}" in names:
                state.choices[name] = Choice.of(block, name, name in ("first", "last") or f"arg{name}" in names)
        return state

    def merged(self, other: State) -> State:
        moments = None
        if self.moments is not None:
            assert other.moments is not None and self.weight is not None and other.weight is not None
            moments = self.moments.merged(other.moments, self.weight, other.weight)
        has_elements = self.count > 0, other.count > 0
        return State(
            self.count + other.count,
            _added(self.weight, other.weight),
            _added(self.total, other.total),
            _added(self.mean_total, other.mean_total),
            moments,
            {name: choice.merged(other.choices[name], has_elements) for name, choice in self.choices.items()},
            other.masked_like if self.masked_like is None else self.masked_like,
        )


def _added(own: Any, others: Any) -> Any:
    if own is None:
        return None
    return own + others if isinstance(own, Wide) else _with_room(own + others)
