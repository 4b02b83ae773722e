"""Which elements each window holds, spelt out as tables of offsets."""

import math
from functools import lru_cache

import numpy as np

LIMIT = 2**48


def as_array(input):
    """Return `input` as an array in native byte order."""
    array = np.asarray(input)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def deliver(result, out):
    """Return `result`, an array, a pair or a dict, by way of `out` if there is one."""
    if out is None:
        return result
    if isinstance(result, dict):
        return {method: deliver(part, out[method]) for method, part in result.items()}
    if isinstance(result, tuple):
        return tuple(deliver(part, target) for part, target in zip(result, out, strict=True))
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        raise ValueError(f"out must be {result.dtype} {result.shape}")
    out[...] = result
    return out


def spatial_axes(n, ndim, channels_last):
    stop = ndim - bool(channels_last)
    if stop < n:
        raise ValueError("input has too few axes")
    return tuple(range(stop - n, stop))


def per_axis(value, n):
    entries = [value] if value is None or np.isscalar(value) else list(value)
    if len(entries) not in (1, n):
        raise ValueError(f"{value!r} must have 1 or {n} entries")
    return [int(entry) if isinstance(entry, np.integer) else entry for entry in entries] * (n // len(entries))


def strides_of(stride, kernel_size, n):
    is_default = stride is None or (not np.isscalar(stride) and len(stride) == 0)
    return per_axis(kernel_size if is_default else stride, n)


def padding_pairs(padding, n):
    return [(p, p) if np.isscalar(p) else (int(p[0]), int(p[1])) for p in per_axis(padding, n)]


def _named_padding(name, length, span, stride):
    total = max(0, (-(-length // stride) - 1) * stride + span - length)
    less, more = total // 2, total - total // 2
    return {"valid": (0, 0), "same": (less, more), "same_lower": (more, less), "causal": (span - 1, 0)}[name.lower()]


def padding_of(padding, axis, n, length, span, stride):
    """Return (before, after) for one of n axes."""
    return (
        _named_padding(padding, length, span, stride) if isinstance(padding, str) else padding_pairs(padding, n)[axis]
    )


def _taps_within(window, low, high):
    """The part of the range `window` in [low, high), found without walking it."""
    return window[len(range(window.start, low, window.step)) : len(range(window.start, high, window.step))]


@lru_cache(maxsize=16)
def _period(length, mode):
    extra = {"wrap": 0, "reflect": max(length - 2, 0), "symmetric": length}[mode]
    return np.pad(np.arange(length), (0, extra), mode).tolist()


def sources(taps, length, mode):
    """The elements that taps in the padded input hold. Constant padding is element `length`."""
    if taps and 0 <= taps[0] and taps[-1] < length:
        return taps
    if mode == "constant":
        return [at if 0 <= at < length else length for at in taps]
    if mode == "edge":
        return [min(max(at, 0), length - 1) for at in taps]
    period = _period(length, mode)
    return [period[at % len(period)] for at in taps]


def sliding_taps(lengths, kernel_size, stride, padding, dilation, ceil_mode, padding_mode=None):
    """Return, per axis and window, the elements that it holds and the number of its taps in the padded input."""
    n = len(lengths)
    kernels, strides, dilations = per_axis(kernel_size, n), strides_of(stride, kernel_size, n), per_axis(dilation, n)
    named, modes = isinstance(padding, str), per_axis(padding_mode, n)
    whole = [k is None for k in kernels]
    kernels = [length if k is None else k for k, length in zip(kernels, lengths, strict=True)]
    strides = [1 if s is None else s for s in strides]
    if min(*lengths, *kernels, *strides, *dilations) < 1 or math.prod(kernels) >= LIMIT:
        raise ValueError("a length, kernel, stride or dilation is out of range")
    real, padded = [], []
    for axis, (length, k, s, d, mode) in enumerate(zip(lengths, kernels, strides, dilations, modes, strict=True)):
        span = 1 if whole[axis] else d * (k - 1) + 1
        before, after = padding_of(padding, axis, n, length, span, s)
        if min(before, after) < 0 or max(s, before, after, span) >= LIMIT:
            raise ValueError("a stride, padding or span is out of range")
        if whole[axis]:
            real.append([range(length)])
            padded.append([length])
            continue
        ceil = ceil_mode and not named
        count = (length + before + after - span + (s - 1 if ceil else 0)) // s + 1
        if ceil and (count - 1) * s >= length + before:
            count -= 1
        if count < 1:
            raise ValueError("no window fits")
        real.append([])
        padded.append([])
        for o in range(count):
            window = range(o * s - before, o * s - before + span, d)
            taps = _taps_within(window, -before, length + after)
            real[-1].append(sources(taps, length, mode) if mode else _taps_within(window, 0, length))
            padded[-1].append(len(taps))
            if not len(real[-1][-1]):
                raise ValueError("a window has no real tap")
    return real, padded


class Planes:
    """Converts between an array and its planes: the other axes, then the pooled ones flattened in row-major order."""

    def __init__(self, shape, axes):
        self.axes = tuple(sorted(axes))
        self.lengths = tuple(shape[axis] for axis in self.axes)
        self.others = tuple(length for axis, length in enumerate(shape) if axis not in self.axes)
        self.size = math.prod(self.lengths)

    def flatten(self, array):
        moved = np.moveaxis(array, self.axes, range(-len(self.axes), 0))
        return moved.reshape(math.prod(self.others), math.prod(array.shape[axis] for axis in self.axes))

    def restore(self, flat, lengths):
        moved = flat.reshape(*self.others, *lengths)
        return np.moveaxis(moved, range(-len(self.axes), 0), self.axes).copy()


def offset_table(taps, lengths):
    """Combine per-axis taps into (window, tap) offsets within a plane, in row-major order; -1 fills short rows."""
    offsets = np.zeros((1, 1), np.int64)
    for windows, length in zip(taps, lengths, strict=True):
        table = np.full((len(windows), max(map(len, windows), default=1)), -1)
        for row, window in zip(table, windows, strict=True):
            is_long_range = isinstance(window, range) and len(window) > 16  # which NumPy would read entry by entry
            row[: len(window)] = np.arange(window.start, window.stop, window.step) if is_long_range else window
        outer, inner = offsets[:, None, :, None], table[None, :, None, :]
        offsets = np.where((outer < 0) | (inner < 0), -1, outer * length + inner)
        offsets = offsets.reshape(offsets.shape[0] * offsets.shape[1], offsets.shape[2] * offsets.shape[3])
    return offsets


def _as_tuples(value):
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple | range | np.ndarray) else value


class Windows(Planes):
    """Every window of an array. `offsets` and `real` broadcast against (plane, window, tap)."""

    def __init__(self, shape, axes, counts, offsets, padded_taps=None):
        super().__init__(shape, axes)
        self.counts = tuple(counts)
        self.offsets = offsets
        self.real = offsets >= 0
        self.real_taps = self.real.sum(-1)
        self.padded_taps = padded_taps
        self.output_shape = tuple(dict(zip(self.axes, counts, strict=True)).get(a, n) for a, n in enumerate(shape))

    @classmethod
    def sliding(cls, shape, axes, kernel_size, stride, padding, dilation, ceil_mode, padding_mode=None):
        """The windows are of an array that has one more element on each axis with constant padding."""
        geometry, modes = (kernel_size, stride, padding, dilation, ceil_mode), per_axis(padding_mode, len(axes))
        return cls._sliding(*_as_tuples((shape, axes, geometry, modes)))

    @classmethod
    @lru_cache(maxsize=1)  # one check asks for the same windows several times
    def _sliding(cls, shape, axes, geometry, modes):
        real, padded = sliding_taps([shape[axis] for axis in axes], *geometry, modes)
        constant = [axis for axis, mode in zip(axes, modes, strict=True) if mode == "constant"]
        shape = [length + (axis in constant) for axis, length in enumerate(shape)]
        order = np.argsort(axes)
        real = [real[i] for i in order]
        padded_taps = np.ones(1, np.int64)
        for i in order:
            padded_taps = np.outer(padded_taps, padded[i]).ravel()
        offsets = offset_table(real, [shape[axis] for axis in sorted(axes)])
        return cls(shape, axes, [len(windows) for windows in real], offsets[None], padded_taps)

    @classmethod
    def adaptive(cls, shape, axes, output_size):
        lengths = [shape[axis] for axis in axes]
        counts = [n if o is None else o for n, o in zip(lengths, per_axis(output_size, len(axes)), strict=True)]
        if min(lengths) < 1 or min(counts) < 0:
            raise ValueError("a pooled axis is empty, or output_size is negative")
        taps = [
            [range(o * length // count, -(-(o + 1) * length // count)) for o in range(count)]
            for length, count in zip(lengths, counts, strict=True)
        ]
        return cls(shape, axes, counts, offset_table(taps, lengths)[None])

    @classmethod
    def fractional(cls, shape, axes, kernels, counts, samples):
        """`samples` is (plane, axis), in the type that positions are computed in."""
        lengths = [shape[axis] for axis in axes]
        if not all(1 <= o <= n - k + 1 for n, k, o in zip(lengths, kernels, counts, strict=True)):
            raise ValueError("output_size does not fit")
        offsets = np.empty((len(samples), math.prod(counts), math.prod(kernels)), np.int64)
        for table, sample in zip(offsets, samples, strict=True):
            taps = [_fractional_taps(*axis) for axis in zip(lengths, kernels, counts, sample, strict=True)]
            table[...] = offset_table(taps, lengths)
        return cls(shape, axes, counts, offsets)

    def _cells(self):
        return np.arange(math.prod(self.others))[:, None, None], np.maximum(self.offsets, 0)

    def gather(self, array):
        """Return the (plane, window, tap) values; those where `real` is false mean nothing."""
        planes = self.flatten(array)
        return planes.take(self.offsets[0], axis=1) if len(self.offsets) == 1 else planes[self._cells()]

    def scatter(self, shares):
        """Add up (plane, window, tap) shares at their taps: the adjoint of `gather`."""
        total = np.zeros((math.prod(self.others), self.size), np.longdouble)
        np.add.at(total, self._cells(), np.where(self.real, shares, 0).astype(np.longdouble))
        return self.restore(total, self.lengths)

    def result(self, flat):
        return self.restore(flat, self.counts)


def _fractional_taps(length, kernel, count, u):
    real = type(u)
    alpha = real(length - kernel) / real(max(count - 1, 1))
    starts = [min(int((real(i) + u) * alpha) - int(u * alpha), length - kernel) for i in range(count - 1)]
    return [range(start, start + kernel) for start in [*starts, length - kernel]]
