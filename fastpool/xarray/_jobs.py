"""What a call does to each variable, once its arguments are checked."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from .._check.arrays import Array


class Window(NamedTuple):
    """The windows along one dimension."""

    size: int
    stride: int
    padding: tuple[int, int]
    mode: str | None
    skipped: int = 0  # elements in front of the first window

    def results(self, length: int) -> int:
        return (length + sum(self.padding) - self.size) // self.stride + 1

    def fewest_taps(self, length: int) -> int:
        return min(length, self.size - max(self.padding)) if self.mode is None else self.size


class Job(NamedTuple):
    """What a call does to each variable."""

    windows: dict[Hashable, Window]
    method: str
    options: dict[str, Any]  # for `fastpool.pool`
    weights: xr.Variable | None
    footprint: Array | None  # with its axes in the order of the windows
    skips_nan: bool
    min_count: int | None  # of valid taps; None is the whole window
    floats: bool  # without a fill, the result is of floats even if no window falls short
    in_xarray: Callable[..., xr.Variable]  # xarray's own, of a variable, a method and options
    beyond_xarray: list[str]  # the arguments that it has no way to honour

    @property
    def has_fill(self) -> bool:
        """Whether a number, and not NaN, marks the windows that fall short."""
        fill = self.options.get("fill_value", self.options.get("nodata", math.nan))
        return bool(np.all(fill == fill))
