"""A user's script, which mypy checks against the installed wheel. Each line that it must refuse ignores that error."""

from typing import Any, assert_type

import numpy as np

import fastpool
import fastpool.ndimage
import fastpool.quantized
import fastpool.torch
import fastpool.xarray

Array = np.ndarray[Any, np.dtype[Any]]
x = np.ones((1, 3, 8, 8), np.float32)

assert_type(fastpool.__version__, str)
assert_type(fastpool.max_pool2d(x, 2), Array)
assert_type(fastpool.avg_pool3d(x, 2, padding="same", rounding="floor"), Array)
assert_type(fastpool.mean_pool([[1, 2]], 1, nan_policy="omit", padding_mode=("wrap", None)), Array)
assert_type(fastpool.max_pool1d(x, 2, None, 0, 1, False, True), tuple[Array, Array])
assert_type(fastpool.segment_pool(x, "max", ids=[0], return_indices=True), tuple[Array, Array])
assert_type(fastpool.rolling_pool(x, "median", "5min", by=np.zeros(1, "M8[s]"), closed="both"), Array)
assert_type(fastpool.pyramid(x, [(2, 2)], "mode"), list[Array])
assert_type(fastpool.roi_align(x, [[0, 0, 0, 1, 1]], 2), Array)
assert_type(fastpool.quantized.max_pool2d(x, 2, padding="same"), Array)
assert_type(fastpool.mean_pool(x, footprint=fastpool.disk(2.5, inner=1), weights=x), Array)
assert_type(fastpool.ndimage.median_filter(x, 3, output=np.float64, mode="nearest", axes=(2, 3)), Array)
values, indices = fastpool.max_pool2d(x, 2, return_indices=True)
assert_type(indices, Array)
fastpool.std_pool(np.ma.MaskedArray(x), (2, 2)).filled(0)
assert_type(fastpool.min_pool(x, (2, 2), return_indices=bool(x.any())), Array | tuple[Array, Array])
fastpool.mean_pool(x, (2, 2), ceil_mode=np.True_, nodata=np.float32(-9999), min_count=np.int64(2))
fastpool.roi_align(x, [[0, 0, 0, 1, 1]], 2, spatial_scale=np.float32(0.5), threads=np.int8(1))
fastpool.fractional_max_pool2d(x, 2, output_ratio=[0.5, 0.5], return_indices=True, out=[values, indices])

text: str = fastpool.mean_pool(x, (2, 2))  # type: ignore[assignment]
text = fastpool.adaptive_max_pool2d(x, 2)  # type: ignore[assignment]
fastpool.mean_pool(x, (2, 2), nan_policy="skip")  # type: ignore[call-overload]
fastpool.mean_pool(x, (2, 2), padding_mode="mirror")  # type: ignore[arg-type]
fastpool.mean_pool(x, (2, 2), axis=0)  # type: ignore[call-overload]
fastpool.quantile_pool(x, 0.5, (2, 2), method="weibull")  # type: ignore[call-overload]
fastpool.rolling_pool(x, "mean", 2, ties="first")  # type: ignore[call-overload]
fastpool.segment_pool_backward(x, x, "std", ids=[0])  # type: ignore[arg-type]
fastpool.ndimage.uniform_filter(x, 3, mode="edge")  # type: ignore[arg-type]
fastpool.quantized.avg_pool2d(x, 2, padding="full")  # type: ignore[arg-type]


def with_companions(tensor: Any, labelled: Any) -> None:
    fastpool.xarray.rolling(labelled, {"x": 3}, "std", ddof=1, padding_mode={"x": "wrap"})
    fastpool.xarray.coarsen(labelled, {"x": 3}, "average")  # type: ignore[arg-type]
    fastpool.xarray.coarsen(labelled, {"x": 3}, boundary="cut")  # type: ignore[arg-type]
    _, _, _ = fastpool.torch.max_pool2d(tensor, 2, return_indices=True)  # type: ignore[misc]
    fastpool.torch.segment_pool(tensor, "median", ids=tensor)  # type: ignore[call-overload]
