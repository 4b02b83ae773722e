"""PyTorch's pooling functions, computed by fastpool on CPU tensors, with autograd.

The functions have the signatures of ``torch.nn.functional``; `convert` makes an existing model use them, and
`enabled` all of PyTorch. Tensors on other devices go to PyTorch.
"""

try:
    import ml_dtypes as _ml_dtypes  # noqa: F401
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"fastpool.torch needs {error.name}: install fastpool[torch]", name=error.name) from error

from ._enabled import enabled
from ._functional import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    fractional_max_pool2d,
    fractional_max_pool3d,
    local_response_norm,
    lp_pool1d,
    lp_pool2d,
    lp_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_unpool1d,
    max_unpool2d,
    max_unpool3d,
)
from ._modules import convert, revert
from ._regions import roi_align, roi_pool, segment_pool

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "convert",
    "enabled",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "local_response_norm",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "revert",
    "roi_align",
    "roi_pool",
    "segment_pool",
]
