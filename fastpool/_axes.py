"""One geometry for every call: the arrays' axes in memory order, with neighbours merged where they can be."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._arrays import HasLayout
from ._codes import Kind, Slot
from ._windows import Window, Windows, kept

WIDE_PIXEL = 256  # elements that pay for a kernel call
REPEATED_PIXEL = 4  # elements that fit any vector, so that a gradient can repeat them along a row


@dataclass
class Axis:
    """``fp_axis``, which documents the fields."""

    window: Window
    steps: list[int]
    weight: int = 0
    sample: int = 0
    forward: Window | None = None
    tile: int = 0
    piece: int = 2**62

    @property
    def is_pooled(self) -> bool:
        return self.window.kind != Kind.KEPT

    @property
    def is_whole(self) -> bool:
        w = self.window
        return w.kind == Kind.REGULAR and (w.count, w.kernel, w.dilation, w.before) == (1, w.length, 1, 0)

    def fields(self) -> dict[str, Any]:
        windows = {"window": _window_fields(self.window), "forward": _window_fields(self.forward or self.window)}
        return vars(self) | windows | {"step": self.steps}


def _window_fields(w: Window) -> dict[str, int]:
    common = math.gcd(w.stride, w.dilation)
    return w._asdict() | {"common": common, "inverse": pow(w.stride // common, -1, w.dilation // common)}


def _simplified(w: Window, weighted: bool) -> Window:
    """The same windows in their plainest terms. An axis that counts in an index stays pooled."""
    if w.length == w.count == 1:
        return kept(1)
    if w.kind != Kind.REGULAR:
        return w
    if w.count == 1:
        return w._replace(stride=min(w.span, w.length))
    return kept(w.length) if (w.kernel, w.stride, w.count) == (1, 1, w.length) and not weighted else w


def _follows(outer: Axis, inner: Axis) -> bool:
    """Whether the two axes step through every operand as one. Of a whole axis, only the long side steps."""
    length = inner.window.length
    return outer.weight == inner.weight * length and all(
        a == b * length for a, b in zip(outer.steps, inner.steps, strict=True)
    )


def arrange(
    shape: Sequence[int], order: Sequence[int], windows: Windows, operands: dict[Slot, HasLayout], weighted: bool
) -> list[Axis]:
    """The axes of `shape` in that order, without those of length 1, and with at least one that is pooled."""
    axes: list[Axis] = []
    for a in order:
        window = _simplified(windows[a], weighted) if a in windows else kept(shape[a])
        if window.length == window.count == 1:
            continue
        steps = [operands[s].strides[a] if s in operands and operands[s].shape[a] > 1 else 0 for s in Slot]
        weight = math.prod(w.length for b, w in windows.items() if b > a) if weighted and a in windows else 0
        axis = Axis(window, steps, weight)
        if axes and not axis.is_pooled and not axes[-1].is_pooled and _follows(axes[-1], axis):
            axis.window = kept(axes.pop().window.length * window.length)
        axes.append(axis)
    if not any(axis.is_pooled for axis in axes):
        axes.insert(0, Axis(Window(1, 1, 1, 1, 0, 0, 1), [0] * len(Slot), int(weighted)))
    return axes


def merge_whole_planes(axes: list[Axis], gradient: bool) -> None:
    """Global pooling of contiguous planes is one long window, but for narrow pixels, which need rows as their runs."""
    row = row_of(axes)
    if (REPEATED_PIXEL if gradient else 1) < elements_behind(axes, row) < WIDE_PIXEL:
        return
    while row and axes[row - 1].is_whole and axes[row].is_whole and _follows(axes[row - 1], axes[row]):
        length, row = axes[row - 1].window.length * axes[row].window.length, row - 1
        del axes[row]
        axes[row].window = Window(length, length, length, 1, 0, 0, 1)


def elements_behind(axes: Sequence[Axis], a: int) -> int:
    return math.prod(axis.window.length for axis in axes[a + 1 :])


def row_of(axes: Sequence[Axis]) -> int:
    """The innermost pooled axis."""
    return max(a for a, axis in enumerate(axes) if axis.is_pooled)


def is_contiguous(axes: Sequence[Axis], slot: Slot, size: int, inputs: bool = True) -> bool:
    """Whether an operand's elements follow each other without gaps along these axes."""
    for axis in reversed(axes):
        length = axis.window.length if inputs else axis.window.count
        if length > 1 and axis.steps[slot] != size:
            return False
        size *= length
    return True
