"""Pooling of groups, for arrays in memory that may be masked or empty."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._check.arrays import is_masked
from .._check.groups import Groups, id_table
from ._operation import Operation
from .masks import pool_block


def pool_groups(
    operation: Operation, input: Any, groups: Groups, threads: int | None, out: Any = None, **beside: Any
) -> tuple[Any, ...]:
    """As `pool_block`. `beside` has `where` and the weights."""
    if not all([window.length for window in groups.windows.values()]):
        (input, groups), beside = _without_elements(input, groups), {}
    table = id_table(groups)
    return pool_block(operation, input, groups.windows, threads, out, regions=groups.regions, id_table=table, **beside)


def _without_elements(input: Any, groups: Groups) -> tuple[Any, Groups]:
    """The engine needs an element along each axis, so this gives it one that no group holds."""
    windows = {axis: window._replace(length=1, kernel=1) for axis, window in groups.windows.items()}
    shape = [1 if axis in windows else length for axis, length in enumerate(input.shape)]
    filler = np.zeros_like(np.asarray(input), shape=shape)
    regions = groups.regions if groups.regions.size else np.full((1,) * input.ndim, -1)
    groups = groups._replace(windows=windows, regions=regions, listed=None)
    return np.ma.MaskedArray(filler) if is_masked(input) else filler, groups
