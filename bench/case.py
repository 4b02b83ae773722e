"""A pooling job, its one-line notation, and its data.

    OP DTYPE LAYOUT SHAPE [KEY=VALUE ...]        max float32 last 1x64x112x112 k=3 s=2 p=1

With the layouts `first` and `last` (where the channels lie in memory), SHAPE is N x C x spatial and OP is one of
`CHANNEL_OPS`. With `C` and `F`, every axis is pooled and OP is one of `ARRAY_OPS`.

    k, s, p, d   kernel, stride (default k), padding, dilation: one number, or one per axis as in k=3x2
    o            output size of the adaptive ops
    nan          share of the input that is NaN
    crop         the input is a view, this many cells inside a larger array on every pooled side
    labels       the input holds this many distinct values ...
    blob         ... in patches about this wide
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

Ints = tuple[int, ...]

# argmax returns indices too. max_backward is given them; max_gradient finds them again.
FORWARD_OPS = ("max", "argmax", "avg", "adaptive_avg", "adaptive_max", "lp2", "response_norm")
GRADIENT_OPS = (
    "max_backward",
    "max_gradient",
    "avg_backward",
    "adaptive_avg_backward",
    "adaptive_max_backward",
    "lp2_backward",
)
CHANNEL_OPS = (*FORWARD_OPS, *GRADIENT_OPS, "unpool")
ARRAY_OPS = ("max", "mean", "nanmean", "std", "median", "mode")
LRN_ALPHA = 1.0  # large enough that a wrong window gives a visibly wrong result

_LAYOUT_OPS = {"first": CHANNEL_OPS, "last": CHANNEL_OPS, "C": ARRAY_OPS, "F": ARRAY_OPS}
_PER_AXIS = {"k": "kernel", "s": "stride", "p": "padding", "d": "dilation", "o": "output_size"}
_SCALARS = {"nan": float, "crop": int, "labels": int, "blob": int}


@dataclass(frozen=True)
class Case:
    op: str
    dtype: str
    layout: str
    shape: Ints
    kernel: Ints
    stride: Ints
    padding: Ints
    dilation: Ints
    output_size: Ints
    nan: float = 0.0
    crop: int = 0
    labels: int = 0
    blob: int = 0

    @classmethod
    def parse(cls, line: str) -> Case:
        words = line.split()
        if len(words) < 4 or not all("=" in word for word in words[4:]):
            raise ValueError(f"expected 'OP DTYPE LAYOUT SHAPE [KEY=VALUE ...]', got {line!r}")
        op, dtype, layout, extent = words[:4]
        if op not in _LAYOUT_OPS.get(layout, ()):
            raise ValueError(f"{line!r}: layouts first and last take {CHANNEL_OPS}; C and F take {ARRAY_OPS}")
        shape = tuple(map(int, extent.split("x")))
        rank = len(shape) - 2 * (layout in ("first", "last"))
        given = {"k": "1", "p": "0", "d": "1", "o": "1"} | dict(word.split("=", 1) for word in words[4:])
        given.setdefault("s", given["k"])
        fields: dict[str, Any] = {}
        for key, text in given.items():
            if key in _SCALARS:
                fields[key] = _SCALARS[key](text)
            elif key in _PER_AXIS and rank > 0 and text.count("x") in (0, rank - 1):
                fields[_PER_AXIS[key]] = tuple(map(int, text.split("x"))) * (1 if "x" in text else rank)
            else:
                raise ValueError(f"{line!r}: {key}={text} is unknown, or doesn't suit {rank} pooled axes")
        return cls(op, dtype, layout, shape, **fields)

    def __str__(self) -> str:
        words = [self.op, self.dtype, self.layout, "x".join(map(str, self.shape))]
        ones = (1,) * self.rank
        defaults = {"k": ones if self.adaptive else (), "s": self.kernel, "p": (0,) * self.rank, "d": ones}
        for key, field in _PER_AXIS.items():
            values = getattr(self, field)
            if values != defaults.get(key, () if self.adaptive else ones):
                words.append(f"{key}={'x'.join(map(str, values if len(set(values)) > 1 else values[:1]))}")
        return " ".join(words + [f"{key}={getattr(self, key)}" for key in _SCALARS if getattr(self, key)])

    @property
    def rank(self) -> int:
        return len(self.kernel)

    @property
    def spatial(self) -> Ints:
        return self.shape[-self.rank :]

    @property
    def has_channels(self) -> bool:
        return self.layout in ("first", "last")

    @property
    def forward_op(self) -> str:
        """The pooling that this op is, or is the gradient or inverse of."""
        return "max" if self.op in ("argmax", "max_gradient", "unpool") else self.op.removesuffix("_backward")

    @property
    def adaptive(self) -> bool:
        return self.op.startswith("adaptive")

    @property
    def is_global(self) -> bool:
        return self.adaptive and max(self.output_size) == 1

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def dilated(self) -> bool:
        return max(self.dilation) > 1

    @property
    def tiled(self) -> bool:
        """Whether the windows are blocks that cover the input exactly."""
        covered = tuple(n * k for n, k in zip(self.pooled_shape[-self.rank :], self.kernel, strict=True))
        return covered == self.spatial and self.stride == self.kernel and not (self.dilated or any(self.padding))

    @property
    def pooled_shape(self) -> Ints:
        if self.op == "response_norm":
            return self.shape
        axes = zip(self.spatial, self.kernel, self.stride, self.padding, self.dilation, strict=True)
        sides = tuple((n + 2 * p - (k - 1) * d - 1) // s + 1 for n, k, s, p, d in axes)
        return self.shape[: -self.rank] + (self.output_size if self.adaptive else sides)

    @property
    def numpy_dtype(self) -> np.dtype:
        if self.dtype == "bfloat16":
            import ml_dtypes

            return np.dtype(ml_dtypes.bfloat16)
        return np.dtype(self.dtype)

    @property
    def traffic(self) -> tuple[int, int]:
        """The bytes that have to be read and written, taking the input as read whole."""
        count, itemsize = math.prod(self.pooled_shape), self.numpy_dtype.itemsize
        full, pooled, indices = math.prod(self.shape) * itemsize, count * itemsize, count * 8
        if self.op in ("max_backward", "adaptive_max_backward", "unpool"):
            return pooled + indices, full
        if self.op in GRADIENT_OPS:
            return pooled + (0 if "avg" in self.op else full), full
        return full, pooled + (indices if self.op == "argmax" else 0)

    @property
    def memory_axes(self) -> Ints:
        """The axes from the slowest in memory to the fastest."""
        axes = tuple(range(len(self.shape)))
        return {"last": (0, *axes[2:], 1), "F": axes[::-1]}.get(self.layout, axes)

    def stored(self, array: np.ndarray) -> np.ndarray:
        """A view with the axes in memory order, such as NHWC."""
        return array.transpose(self.memory_axes)

    def logical(self, array: Any) -> np.ndarray:
        """The inverse of `stored`."""
        return np.asarray(array).transpose(np.argsort(self.memory_axes))

    def input(self) -> np.ndarray:
        rng = np.random.default_rng(0)
        x = self._random(self.shape[: -self.rank] + tuple(n + 2 * self.crop for n in self.spatial), rng)
        if self.nan:
            x[rng.random(x.shape, np.float32) < self.nan] = np.nan
        inside: Any = (..., *(slice(self.crop, self.crop + n) for n in self.spatial))
        return np.asarray(x[inside])

    def grad_output(self) -> np.ndarray:
        return self._random(self.pooled_shape, np.random.default_rng(1))

    def _random(self, shape: Ints, rng: np.random.Generator) -> np.ndarray:
        shape, dtype = tuple(shape[axis] for axis in self.memory_axes), self.numpy_dtype
        values: np.ndarray
        if self.labels:
            width = self.blob or 1
            values = rng.integers(1, self.labels + 1, [n // width + 2 for n in shape])
            # Shifting each axis by a wave along the next keeps the patches off the pooling grid.
            grid = np.ix_(*map(np.arange, shape))
            waves = [((width - 1) * np.sin(axis / width) ** 2).astype(int) for axis in grid[1:] + grid[:1]]
            values = values[tuple((axis + wave) // width for axis, wave in zip(grid, waves, strict=True))]
        else:
            values = rng.standard_normal(shape, np.float32)
            if dtype.kind == "b":
                values = values > 1
            elif dtype.kind in "iu":
                # Bell-shaped, so that maxima vary; at most 40 bits, so that float64 sums stay exact.
                half = 2.0 ** (min(8 * dtype.itemsize, 40) - 1)
                values = (values.clip(-4.9, 4.9) / 5 + (dtype.kind == "u")) * half
        return self.logical(values.astype(dtype, order="C", copy=False))
