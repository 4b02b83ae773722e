"""Seeded inputs."""

from __future__ import annotations

import numpy as np

from bench.case import Ints


def gaussian(shape: Ints, dtype: str = "float32") -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


def landscape(shape: Ints, dtype: str) -> np.ndarray:
    """Neighbours are alike, as in a photo: a histogram's speed depends on that. Floats run from 0 to 1."""
    height = gaussian(shape, "float64")
    for axis in range(len(shape)):
        height = height.cumsum(axis)
    height = height / height.std() + 0.2 * gaussian(shape, "float64")
    top = np.iinfo(dtype).max if "int" in dtype else 1
    return np.asarray(np.interp(height, (height.min(), height.max()), (0, top)), dtype)
