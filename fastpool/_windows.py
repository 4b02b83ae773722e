"""The geometry of windows: from the user's arguments to one checked `Window` per pooled axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from ._arguments import entry_count, flag, integer, is_sequence, per_axis, shown
from ._arrays import Shape
from ._codes import Kind

LIMIT = 2**48 - 1  # of strides, paddings, spans and taps, so that the engine's arithmetic fits 64 bits


class Window(NamedTuple):
    """Which of `length` inputs each of `count` outputs reads. See ``fp_window`` for the kinds."""

    length: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int  # type: ignore[assignment]  # no tuple's method is missed here
    kind: Kind = Kind.REGULAR

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def overhang(self) -> int:
        """How far the last regular window reaches past the input."""
        return (self.count - 1) * self.stride - self.before + self.span - self.length

    @property
    def is_clipped(self) -> bool:
        """Whether windows may differ in their count of real taps."""
        return self.kind == Kind.ADAPTIVE or self.kind == Kind.REGULAR and (self.before > 0 or self.overhang > 0)

    @property
    def most_taps(self) -> int:
        """A bound on any window's real taps."""
        if self.kind == Kind.ADAPTIVE:
            common = math.gcd(self.length, self.count)
            return min(self.length, (self.length - 1 + self.count - common) // self.count + 1)
        if self.kind == Kind.ADJOINT:
            return min(self.length, ceil_div(self.kernel * math.gcd(self.stride, self.dilation), self.stride))
        return min(self.kernel, ceil_div(self.length, self.dilation))

    def inputs_of(self, outputs: int) -> int:
        """A bound on the stretch of inputs that so many neighbouring outputs read."""
        if self.kind in (Kind.KEPT, Kind.REGULAR):
            return min(self.length, (outputs - 1) * self.stride + self.span)
        if self.kind == Kind.ADJOINT:
            return min(self.length, ceil_div(outputs - 1 + self.span, self.stride))
        return min(self.length, ceil_div(outputs * self.length, self.count) + self.kernel)

    def adjoint(self) -> Window:
        """For each input, the windows that hold it."""
        swapped = self._replace(length=self.count, count=self.length)
        if self.kind != Kind.REGULAR:
            return swapped
        if self.stride == 1:
            return swapped._replace(before=self.span - 1 - self.before, after=0)
        return swapped._replace(kind=Kind.ADJOINT)


Windows: TypeAlias = dict[int, Window]


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def kept(length: int) -> Window:
    return Window(length, 1, 1, 1, 0, 0, length, Kind.KEPT)


def pooled_shape(shape: Shape, windows: Windows) -> Shape:
    return tuple(windows[a].count if a in windows else length for a, length in enumerate(shape))


def sizes(value: Any, name: str, count: int) -> list[int]:
    return per_axis(value, name, count, lambda item: integer(item, name, 1, LIMIT))


def strides_or(stride: Any, kernels: list[int]) -> list[int]:
    if stride is None or is_sequence(stride) and entry_count(stride) == 0:
        return kernels
    return sizes(stride, "stride", len(kernels))


def kernel_sizes(kernel_size: Any, count: int) -> list[int]:
    kernels = sizes(kernel_size, "kernel_size", count)
    if math.prod(kernels) > LIMIT:
        raise ValueError(f"kernel_size must make fewer than 2**48 taps, got {shown(kernel_size)}")
    return kernels


def _pair(item: Any) -> tuple[int, int]:
    if is_sequence(item) and entry_count(item) != 2:
        raise ValueError(f"an entry of padding must be an integer or a (before, after) pair, got {shown(item)}")
    before, after = item if is_sequence(item) else (item, item)
    return integer(before, "padding", 0, LIMIT), integer(after, "padding", 0, LIMIT)


def paddings(padding: Any, count: int) -> list[tuple[int, int]] | str:
    """(before, after) for each axis, or one of "same" and "same_lower"."""
    if not isinstance(padding, str):
        return per_axis(padding, "padding", count, _pair)
    if padding.lower() not in ("valid", "same", "same_lower"):
        raise ValueError(f"padding must be integers, 'valid', 'same' or 'same_lower', got {shown(padding)}")
    return [(0, 0)] * count if padding.lower() == "valid" else padding.lower()


def pooled_length(shape: Shape, axis: int) -> int:
    if shape[axis] == 0:
        raise ValueError(f"the pooled axes of input must not be empty, but axis {axis} of shape {shape} is")
    return shape[axis]


def regular_windows(
    shape: Shape, axes: Sequence[int], kernel_size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: Any
) -> Windows:
    kernels = kernel_sizes(kernel_size, len(axes))
    strides = strides_or(stride, kernels)
    dilations = per_axis(dilation, "dilation", len(axes), lambda item: integer(item, "dilation", 1))
    pads = paddings(padding, len(axes))
    rounds_up = flag(ceil_mode, "ceil_mode") and not isinstance(padding, str)
    windows = {}
    for i, axis in enumerate(axes):
        length, k, s, d = pooled_length(shape, axis), kernels[i], strides[i], dilations[i]
        span = d * (k - 1) + 1
        if span > LIMIT:
            raise ValueError(f"kernel_size {k} with dilation {shown(d)} must span fewer than 2**48 elements")
        if isinstance(pads, str):
            total = max(0, (ceil_div(length, s) - 1) * s + span - length)
            before = total // 2 if pads == "same" else total - total // 2
            after = total - before
        else:
            before, after = pads[i]
        count = (length + before + after - span + (s - 1 if rounds_up else 0)) // s + 1
        count -= rounds_up and (count - 1) * s >= length + before
        windows[axis] = Window(length, k, s, d if k > 1 else 1, before, after, count)
        if count < 1 or not _all_hold_a_tap(windows[axis]):
            problem = "no window fits" if count < 1 else "a window holds only padding"
            raise ValueError(
                f"{problem} on axis {axis} of length {length}, with kernel_size {k}, stride {s}, padding "
                f"{(before, after)} and dilation {d}; every window must hold an element of the input"
            )
    return windows


def _all_hold_a_tap(w: Window) -> bool:
    if w.before >= w.span or (w.count - 1) * w.stride - w.before >= w.length:
        return False
    if w.dilation <= w.length:
        return True
    # Taps can step over the input. They hit it from a start x exactly if x // d - (x - length) // d is 1, not 0.
    hits = _floor_sum(w.count, w.stride, -w.before, w.dilation)
    return hits - _floor_sum(w.count, w.stride, -w.before - w.length, w.dilation) == w.count


def _floor_sum(count: int, step: int, start: int, divisor: int) -> int:
    """``sum((start + i * step) // divisor for i in range(count))``, in logarithmic time."""
    total = 0
    while count:
        total += step // divisor * (count * (count - 1) // 2) + start // divisor * count
        step, start = step % divisor, start % divisor
        count, start = divmod(step * count + start, divisor)
        step, divisor = divisor, step
    return total


def adaptive_window(length: int, count: int) -> Window:
    if count and length % count == 0:
        return Window(length, length // count, length // count, 1, 0, 0, count)
    return Window(length, 1, 1, 1, 0, 0, count, Kind.ADAPTIVE)


def adaptive_windows(shape: Shape, axes: Sequence[int], output_size: Any) -> Windows:
    counts = per_axis(output_size, "output_size", len(axes), lambda n: n if n is None else integer(n, "output_size", 0))
    lengths = [pooled_length(shape, axis) for axis in axes]
    return {a: adaptive_window(n, n if o is None else o) for a, n, o in zip(axes, lengths, counts, strict=True)}


def adaptive_windows_between(shape: Shape, pooled: Shape, axes: Sequence[int]) -> Windows:
    return adaptive_windows(shape, axes, [pooled[axis] for axis in axes])
