"""A slow, obvious NumPy twin of every public function, with the same signatures.

Each lays out all the taps of all the windows and reduces them, so memory grows with outputs x taps. Integers are
exact; floats are computed in longdouble and then rounded. Results are in C order. Arguments must be well formed,
but impossible geometry is a ValueError, a bad index an IndexError, and an integer that doesn't fit an OverflowError.
"""

from functools import partial

from . import backward, forward, quantized
from .any_axes import (
    max_pool,
    mean_pool,
    median_pool,
    min_pool,
    mode_pool,
    output_shape,
    quantile_pool,
    std_pool,
    sum_pool,
    var_pool,
)
from .backward import local_response_norm_backward
from .forward import local_response_norm
from .regions import area_pool, pyramid, segment_pool, segment_pool_backward
from .rois import roi_align, roi_align_backward, roi_pool, roi_pool_backward
from .series import rolling_pool
from .statistics import pool

__all__ = [
    "area_pool",
    "local_response_norm",
    "local_response_norm_backward",
    "max_pool",
    "mean_pool",
    "median_pool",
    "min_pool",
    "mode_pool",
    "output_shape",
    "pool",
    "pyramid",
    "quantile_pool",
    "quantized",
    "roi_align",
    "roi_align_backward",
    "roi_pool",
    "roi_pool_backward",
    "rolling_pool",
    "segment_pool",
    "segment_pool_backward",
    "std_pool",
    "sum_pool",
    "var_pool",
]

# max_pool2d is forward.max_pool with n=2, max_pool2d_backward is backward.max_pool with n=2, and so on.
for _family in [
    "max_pool",
    "avg_pool",
    "adaptive_max_pool",
    "adaptive_avg_pool",
    "lp_pool",
    "fractional_max_pool",
    "max_unpool",
]:
    for _n in (2, 3) if _family == "fractional_max_pool" else (1, 2, 3):
        for _module, _name in (forward, f"{_family}{_n}d"), (backward, f"{_family}{_n}d_backward"):
            globals()[_name] = partial(getattr(_module, _family), _n)
