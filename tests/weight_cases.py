"""Random weights, and the keywords that go with them."""

import ml_dtypes
import numpy as np

from tests.arrays import DTYPES, REFERENCE_HAS_RANGE, arrange, choose, limits
from tests.cases import flip
from tests.reference.statistics import RANKS, STATISTICS

WEIGHABLE = [method for method in STATISTICS if method not in RANKS]
WEIGHTED = ["sum", "mean", "var", "std"]  # to the others, a weight only says whether its element is missing


def _magnitudes(rng, shape, dtype):
    """Return ordinary weights, ones in a very large or a very small unit, or ones of all sizes."""
    if dtype.kind in "biu":
        return rng.integers(0, choose(rng, [1, int(limits(dtype)[1])]), shape, dtype, endpoint=True)
    info = ml_dtypes.finfo(dtype if REFERENCE_HAS_RANGE or dtype.itemsize < 8 else np.float32)
    smallest, largest, ordinary = float(info.smallest_subnormal), float(info.max), rng.uniform(0.01, 1, shape)
    return choose(rng, [
        *[ordinary] * 4,
        ordinary * largest,
        ordinary * float(info.smallest_normal),
        np.where(rng.random(shape) < 0.1, 1, ordinary * float(info.eps) ** 2),
        np.exp2(rng.uniform(np.log2(smallest), np.log2(largest) - 0.1, shape)),
    ])  # fmt: skip


def random_weights(rng, shape, signed=False, whole=False):
    """Return weights of any type and layout that broadcast to the shape. `whole` ones are small whole numbers."""
    own = tuple(choose(rng, [1, n]) for n in shape) if flip(rng) else shape
    own = own[rng.integers(len(own) + 1) :] if flip(rng, 0.2) else own
    dtype = choose(rng, DTYPES + [np.dtype("f4"), np.dtype("f8")] * 5)
    weights = np.array(rng.integers(0, 5, own) if whole else _magnitudes(rng, own, dtype)).astype(dtype)
    weights[rng.random(own) < choose(rng, [0, 0, 0.05, 0.7])] = 0
    if signed and dtype.kind not in "bu":
        weights = np.where(rng.random(own) < 0.4, -weights, weights)
    return arrange(rng, weights) if own and weights.size else weights


def _as_float(dtype):
    return dtype if dtype is None or np.dtype(dtype).kind not in "biu" else np.float32


def with_weights(rng, x, methods, options):
    """Add weights to the keywords of a call for those methods, and turn its integer results into floats.

    Above a `ddof` of 1, a divisor may be as near to 0 as rounding is. So the weights are then small whole numbers.
    """
    options = dict(options)
    if isinstance(options.get("dtype"), dict):
        options["dtype"] = {method: _as_float(dtype) for method, dtype in options["dtype"].items()}
    elif "dtype" in options:
        options["dtype"] = _as_float(options["dtype"])
    signed = list(methods) == ["sum"] and flip(rng)
    return options | {"weights": random_weights(rng, x.shape, signed, whole=options.get("ddof", 0) > 1)}
