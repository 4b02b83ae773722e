"""One valid call of each family, for the rules that hold for all of them."""

import numpy as np

from tests import reference


def sample_calls(x):
    """Return {name: arguments} for a float (N, C, H, W) array whose planes are at least 5 x 5."""
    y, indices = reference.max_pool2d(x, 3, 2, 1, return_indices=True)
    boxes = [[0, 0.5, 1, 4, 4.5]][: len(x)]
    return {
        "max_pool2d": (x, 3, 2, 1),
        "avg_pool2d": (x, 3, 1, 1),
        "adaptive_max_pool2d": (x, 3),
        "adaptive_avg_pool2d": (x, 1),
        "lp_pool2d": (x, 2, 3, 2),
        "fractional_max_pool2d": (x, 2, 3, None, False, np.full((*x.shape[:2], 2), 0.3)),
        "max_unpool2d": (y, indices, 3, 2, 1, x.shape),
        "local_response_norm": (x, 5),
        "max_pool2d_backward": (y, x, 3, 2, 1),
        "avg_pool2d_backward": (y, x, 3, 2, 1),
        "adaptive_max_pool2d_backward": (y, x),
        "adaptive_avg_pool2d_backward": (y, x),
        "lp_pool2d_backward": (y, x, 2, (2 - x.shape[2] % 2, 2 - x.shape[3] % 2), 2),
        "fractional_max_pool2d_backward": (y, x, indices),
        "max_unpool2d_backward": (x, indices),
        "local_response_norm_backward": (x, x, 5),
        **{f"{name}_pool": (x, (3, 2), 1) for name in ("max", "min", "mean", "sum", "var", "std", "median", "mode")},
        "pool": (x, "last", (3, 2), 1),
        "quantile_pool": (x, 0.3, (3, 2), 1),
        "area_pool": (x, (x.shape[2] - 1, x.shape[3] - 2)),
        "roi_pool": (x, boxes, 2),
        "roi_align": (x, boxes, 2),
        "roi_pool_backward": (y[:1], x, boxes),
        "roi_align_backward": (y[:1], x, boxes),
    }


NAMES = list(sample_calls(np.zeros((1, 1, 5, 5))))
