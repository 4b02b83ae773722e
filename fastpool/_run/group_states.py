"""What is kept of each group in a block of a Dask array, and how two such states merge.

They keep the range and the digits that the engine's own do. All their arrays have the shape of a result.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._check.arrays import Array, native
from .._check.outputs import Output, Shortfall, Variance
from .group_blocks import Block

_SHRINK = 550  # bits that the elements of a sum that overflows lose, and so do their weights
_EXACT_IN_FLOAT64 = 2**53

Shares: TypeAlias = tuple[Array, Array]  # of two states in their merged weight; both are 0 for an empty group


class Mass(NamedTuple):
    """How much the valid elements weigh. The sum of their weights might leave the range, but not the mean."""

    count: Array  # type: ignore[assignment]  # no tuple's method is missed here
    mean_weight: Array | None = None

    @classmethod
    def of(cls, block: Block, needs_weights: bool) -> Mass:
        (count,) = block.run(Output("count", np.dtype(np.int64)))
        if block.weights is None or not needs_weights:
            return cls(count)
        weights = np.broadcast_to(block.weights, block.data.shape)
        return cls(count, *block.with_gaps_masked()._replace(data=weights, weights=None).take(np.float64, "mean"))

    def merged(self, other: Mass) -> tuple[Mass, Shares]:
        count = self.count + other.count
        if self.mean_weight is None or other.mean_weight is None:
            total = np.maximum(count, 1)
            return Mass(count), (self.count / total, other.count / total)
        unit = np.where(count, np.maximum(self.mean_weight, other.mean_weight), 1)
        own, others = self.mean_weight / unit * self.count, other.mean_weight / unit * other.count
        total = np.where(count, own + others, 1)
        return Mass(count, np.where(count, total / count * unit, 0)), (own / total, others / total)


class Diversity(NamedTuple):
    """1 less the sum of the squared weights over their squared sum, which `ddof` needs. It is never found as that
    difference, in which a weight that dominates would cancel the others."""

    diversity: Array

    @classmethod
    def of(cls, block: Block) -> Diversity:
        """It is the ratio of the variances without ddof and with 1, for any data that isn't constant."""
        extents = block.frame.extents
        behind = (1,) * (block.data.ndim - block.frame.axes.stop)
        places = np.arange(math.prod(extents), dtype=np.float64).reshape(*extents, *behind)
        block = block.with_gaps_masked()._replace(data=np.broadcast_to(places, block.data.shape))
        deviations = [
            Output("std", np.dtype(np.float64), Variance(ddof), shortfall=Shortfall(2, ddof=ddof)) for ddof in (0, 1)
        ]
        plain, corrected = block.run(*deviations)
        return cls(np.where(corrected > 0, plain / corrected, 0) ** 2)

    def merged(self, other: Diversity, shares: Shares) -> Diversity:
        own, others = shares
        return Diversity(own**2 * self.diversity + others**2 * other.diversity + 2 * own * others)


class FloatSum(NamedTuple):
    total: Array
    shrunk: Array  # the same less twice _SHRINK bits, for where that overflows

    @classmethod
    def of(cls, block: Block) -> FloatSum:
        (total,) = block.take(np.float64, "sum")
        if not np.isinf(total).any():
            return cls(total, np.ldexp(total, -2 * _SHRINK))
        data = np.ldexp(block.data.astype(np.float64), -_SHRINK)
        weights = np.ones((1,) * data.ndim) if block.weights is None else block.weights.astype(np.float64)
        # No weight may become 0, since its element may be infinite.
        weights = np.copysign(np.maximum(np.ldexp(abs(weights), -_SHRINK), np.finfo(np.float64).tiny), weights)
        return cls(total, *block.with_gaps_masked()._replace(data=data, weights=weights).take(np.float64, "sum"))

    def merged(self, other: FloatSum, _: Shares) -> FloatSum:
        return FloatSum(self.total + other.total, self.shrunk + other.shrunk)

    def divided(self, divisor: Array | int) -> Array:
        return np.where(np.isfinite(self.total), self.total / divisor, np.ldexp(self.shrunk / divisor, 2 * _SHRINK))


class IntegerSum(NamedTuple):
    total: Array  # of Python's integers, unless a float64 holds each

    @classmethod
    def of(cls, block: Block) -> IntegerSum:
        try:
            (total,) = block.take(np.int64, "sum")
        except OverflowError:
            data, block = block.data, block.with_gaps_masked()
            wide = data.astype(np.uint64 if data.dtype.kind == "u" else np.int64, copy=False)
            (high,) = block._replace(data=wide >> 32).take(np.int64, "sum")
            (low,) = block._replace(data=wide.astype(np.uint32)).take(np.uint64, "sum")
            total = high.astype(object) * 2**32 + low.astype(object)
        return cls._holding(total)

    @classmethod
    def _holding(cls, total: Array) -> IntegerSum:
        are_small = -_EXACT_IN_FLOAT64 < total.min(initial=0) and total.max(initial=0) < _EXACT_IN_FLOAT64
        return cls(total.astype(np.int64 if are_small else object, copy=False))

    def merged(self, other: IntegerSum, _: Shares) -> IntegerSum:
        return self._holding(self.total + other.total)


class WeightedMean(NamedTuple):
    mean: Array

    @classmethod
    def of(cls, block: Block) -> WeightedMean:
        return cls(*block.take(np.float64, "mean"))

    def merged(self, other: WeightedMean, shares: Shares) -> WeightedMean:
        between = self.mean * shares[0] + other.mean * shares[1]
        # Rounding mustn't lead outside the two, which may be equal or the largest numbers.
        between = np.clip(between, np.minimum(self.mean, other.mean), np.maximum(self.mean, other.mean))
        total = self.mean + other.mean
        return WeightedMean(np.where(np.isfinite(self.mean) & np.isfinite(other.mean), between, total))


class Moments(NamedTuple):
    centre: Array
    residual: Array  # the exact mean less the centre
    deviation: Array  # without ddof. Unlike the variance, it is in range wherever the elements are.

    @classmethod
    def of(cls, block: Block) -> Moments:
        centre, residual, deviation = block.take(np.float64, "centre", "centre_residual", "std")
        is_extreme = np.isfinite(deviation) & ~np.isfinite(centre + residual)
        if is_extreme.any():
            centre[is_extreme], residual[is_extreme] = (part[is_extreme] for part in _careful_centre(block))
        is_number = ~np.isnan(deviation)
        return cls(np.where(is_number, centre, 0), np.where(is_number, residual, 0), deviation)

    def merged(self, other: Moments, shares: Shares) -> Moments:
        # The distance between the largest numbers would overflow.
        scale = np.where(np.maximum(abs(self.centre), abs(other.centre)) > 2.0**1000, 0.25, 1)
        a, b = (Moments(*(part * scale for part in moments)) for moments in (self, other))
        distance = (b.centre - a.centre) + (b.residual - a.residual)
        roots = np.sqrt(shares[0]), np.sqrt(shares[1])
        within = np.hypot(roots[0] * a.deviation, roots[1] * b.deviation)
        deviation = np.minimum(np.hypot(within, roots[0] * roots[1] * distance), np.finfo(np.float64).max * scale)

        # The mean moves from that of the heavier state, so its error is small beside the deviation.
        is_heavier = shares[0] >= shares[1]
        start = np.where(is_heavier, a.centre, b.centre)
        step = np.where(is_heavier, a.residual + shares[1] * distance, b.residual - shares[0] * distance)
        centre, residual = _with_residual(start, step)
        return Moments(centre / scale, residual / scale, deviation / scale)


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
    mass: Mass
    sums: dict[str, Any]  # and the other parts that merge by their shares, by `part_for`
    choices: dict[str, Choice]  # likewise
    masked_like: Any  # None, or an empty masked array with the dtype and the fill value of a block that was masked

    @classmethod
    def of(cls, block: Block, outputs: Sequence[Output], masked_like: Any) -> State:
        names = {output.statistic for output in outputs}
        is_weighted = block.weights is not None
        counted = block
        if block.weights is not None and names == {"sum"}:  # whose weights may be negative, unlike a count's
            counted = block._replace(weights=block.weights != 0)
        mass = Mass.of(counted, needs_weights=not names.isdisjoint(("mean", "var", "std")))

        has_exact_sums = block.data.dtype.kind in "biu" and not is_weighted
        kinds: dict[str, Any] = {
            "sum": IntegerSum if has_exact_sums else FloatSum,
            "mean": WeightedMean,
            "std": Moments,
        }
        parts = {part_for(name, is_weighted) for name in names} - {"count"}
        sums = {part: kinds[part].of(block) for part in parts if part in kinds}
        if is_weighted and any(output.shortfall.ddof for output in outputs):
            sums["diversity"] = Diversity.of(block)
        choices = {
            part: Choice.of(block, part, needs_position=part in ("first", "last") or f"arg{part}" in names)
            for part in parts - sums.keys()
        }
        return cls(mass, sums, choices, masked_like)

    def merged(self, other: State) -> State:
        mass, shares = self.mass.merged(other.mass)
        has_elements = self.mass.count > 0, other.mass.count > 0
        return State(
            mass,
            {name: part.merged(other.sums[name], shares) for name, part in self.sums.items()},
            {name: part.merged(other.choices[name], has_elements) for name, part in self.choices.items()},
            other.masked_like if self.masked_like is None else self.masked_like,
        )


def part_for(statistic: str, is_weighted: bool) -> str:
    """The name of the part of a state that a statistic is made from."""
    if statistic == "mean" and not is_weighted:
        return "sum"
    return "std" if statistic == "var" else statistic.removeprefix("arg")
