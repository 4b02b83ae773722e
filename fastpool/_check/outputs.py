"""What an operation computes: its outputs, and which values are missing. include/fastpool.h documents the fields."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _core


class Statistic(NamedTuple):
    """An ``fp_statistic``, and its number."""

    number: int
    result: int
    takes_ddof: bool
    takes_quantile: bool
    allows_empty: bool
    sorts: bool
    uses_positions: bool
    backward: bool

    @property
    def takes_dtype(self) -> bool:
        return self.result in (_core.FP_GIVES_TOTAL, _core.FP_GIVES_CENTRE, _core.FP_GIVES_FLOAT)

    @property
    def takes_fill(self) -> bool:
        """Whether a window that falls short gets the caller's fill, or a mask."""
        return self.result not in (_core.FP_GIVES_COUNT, _core.FP_GIVES_POSITION)


STATISTICS = {name: Statistic(*facts) for name, facts in _core.STATISTICS.items()}  # the other operators too


class Mean(NamedTuple):
    divide: int = _core.FP_BY_VALID_TAPS
    divisor: int = 1
    zero_point: int = 0


class Quantiles(NamedTuple):
    each: tuple[tuple[float, int], ...]  # q and its interpolation
    have_axis: bool  # whether the result has a leading axis of them


class Variance(NamedTuple):
    ddof: float


class Norm(NamedTuple):
    norm_type: float


class Response(NamedTuple):
    bias: float
    scale: float
    power: float


class Shortfall(NamedTuple):
    min_count: int = 0
    fill: int = 0
    is_error: bool = False
    reserves_fill: bool = False
    stand_in: int = 0
    stated_fill: Any = None  # the caller's `fill_value` or `nodata`, as a result holds it
    ddof: float = 0
    fills_empty: bool = False  # `min_count` was 0, and is 1 only so that an empty window gets the fill, which is 0

    def under_mask(self) -> Shortfall:
        """For a result whose mask tells which windows fall short, so that its fill needn't."""
        fewest = 0 if self.fills_empty else self.min_count
        return self._replace(min_count=fewest, is_error=False, reserves_fill=False, fills_empty=False)


class Output(NamedTuple):
    """One array of results. To the engine, each quantile along its leading axis is an output of its own."""

    statistic: str
    dtype: np.dtype[Any]
    parameters: Mean | Quantiles | Variance | Norm | Response | None = None
    rounding: int = _core.FP_HALF_EVEN
    shortfall: Shortfall = Shortfall()
    clamp: tuple[int, int] | None = None

    @property
    def facts(self) -> Statistic:
        return STATISTICS[self.statistic]

    @property
    def layers(self) -> int | None:
        """The length of its leading axis, if it has one."""
        own = self.parameters
        return len(own.each) if isinstance(own, Quantiles) and own.have_axis else None


class Reach(NamedTuple):
    ticks: int = 0
    length: float = 0
    is_open: bool = False


class Span(NamedTuple):
    back: Reach = Reach()
    ahead: Reach = Reach()
    ends_at_own: bool = False


class Missing(NamedTuple):
    """An ``fp_missing``, and the bits of a constant border."""

    omit_nan: bool = False
    has_nodata: bool = False
    nodata: int = 0
    padding_value: int = 0

    @property
    def skips_values(self) -> bool:
        return self.omit_nan or self.has_nodata
