"""Passes, and the costs that all kinds of them share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._axes import WIDE_PIXEL, Axis, elements_behind
from .._codes import Kind, Method
from .._windows import Window

PASS = 3  # storing a pass's vector and setting up its loops, in taps


class Pass(NamedTuple):
    method: Method
    axes: tuple[int, ...]


def taps_of(axes: Sequence[Axis], members: Sequence[int]) -> int:
    return math.prod(axes[a].window.most_taps for a in members)


def inputs_per_output(w: Window) -> float:
    return w.length / w.count


def pays_to_fuse(axes: Sequence[Axis], group: Sequence[int], axis: int, limit: int) -> bool:
    """Whether loading every tap of both beats reducing `group` first, at each input of `axis`."""
    taps, w = taps_of(axes, group), axes[axis].window
    if w.kind == Kind.ADJOINT and elements_behind(axes, axis) < WIDE_PIXEL:
        return False  # its phases would write short runs far apart
    return taps * w.most_taps <= min(limit, (taps + PASS) * inputs_per_output(w) + w.most_taps)
