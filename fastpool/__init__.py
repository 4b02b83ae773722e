"""Fast, exact pooling for NumPy arrays on CPUs.

Its companions ``ndimage``, ``quantized``, ``onnx``, ``torch`` and ``xarray`` are imported by name.
"""

from . import _built as _built
from ._api.any_axes import (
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
from ._api.area import area_pool
from ._api.average import (
    adaptive_avg_pool1d,
    adaptive_avg_pool1d_backward,
    adaptive_avg_pool2d,
    adaptive_avg_pool2d_backward,
    adaptive_avg_pool3d,
    adaptive_avg_pool3d_backward,
    avg_pool1d,
    avg_pool1d_backward,
    avg_pool2d,
    avg_pool2d_backward,
    avg_pool3d,
    avg_pool3d_backward,
)
from ._api.footprints import ball, disk
from ._api.fractional import (
    fractional_max_pool2d,
    fractional_max_pool2d_backward,
    fractional_max_pool3d,
    fractional_max_pool3d_backward,
)
from ._api.lp import lp_pool1d, lp_pool1d_backward, lp_pool2d, lp_pool2d_backward, lp_pool3d, lp_pool3d_backward
from ._api.max import (
    adaptive_max_pool1d,
    adaptive_max_pool1d_backward,
    adaptive_max_pool2d,
    adaptive_max_pool2d_backward,
    adaptive_max_pool3d,
    adaptive_max_pool3d_backward,
    max_pool1d,
    max_pool1d_backward,
    max_pool2d,
    max_pool2d_backward,
    max_pool3d,
    max_pool3d_backward,
)
from ._api.pool import pool
from ._api.pyramid import pyramid
from ._api.response_norm import local_response_norm, local_response_norm_backward
from ._api.rois import roi_align, roi_align_backward, roi_pool, roi_pool_backward
from ._api.rolling import rolling_pool
from ._api.segments import segment_pool, segment_pool_backward
from ._api.unpool import (
    max_unpool1d,
    max_unpool1d_backward,
    max_unpool2d,
    max_unpool2d_backward,
    max_unpool3d,
    max_unpool3d_backward,
)
from ._runtime import runtime_info
from ._threads import get_num_threads, set_num_threads
from ._version import __version__ as __version__

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool1d_backward",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool2d_backward",
    "adaptive_avg_pool3d",
    "adaptive_avg_pool3d_backward",
    "adaptive_max_pool1d",
    "adaptive_max_pool1d_backward",
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_backward",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
    "area_pool",
    "avg_pool1d",
    "avg_pool1d_backward",
    "avg_pool2d",
    "avg_pool2d_backward",
    "avg_pool3d",
    "avg_pool3d_backward",
    "ball",
    "disk",
    "fractional_max_pool2d",
    "fractional_max_pool2d_backward",
    "fractional_max_pool3d",
    "fractional_max_pool3d_backward",
    "get_num_threads",
    "local_response_norm",
    "local_response_norm_backward",
    "lp_pool1d",
    "lp_pool1d_backward",
    "lp_pool2d",
    "lp_pool2d_backward",
    "lp_pool3d",
    "lp_pool3d_backward",
    "max_pool",
    "max_pool1d",
    "max_pool1d_backward",
    "max_pool2d",
    "max_pool2d_backward",
    "max_pool3d",
    "max_pool3d_backward",
    "max_unpool1d",
    "max_unpool1d_backward",
    "max_unpool2d",
    "max_unpool2d_backward",
    "max_unpool3d",
    "max_unpool3d_backward",
    "mean_pool",
    "median_pool",
    "min_pool",
    "mode_pool",
    "output_shape",
    "pool",
    "pyramid",
    "quantile_pool",
    "roi_align",
    "roi_align_backward",
    "roi_pool",
    "roi_pool_backward",
    "rolling_pool",
    "runtime_info",
    "segment_pool",
    "segment_pool_backward",
    "set_num_threads",
    "std_pool",
    "sum_pool",
    "var_pool",
]
