"""ONNX's pooling operators, for ``onnx.reference.ReferenceEvaluator``.

Attributes
----------
OPS : list of type
    MaxPool, AveragePool, LpPool, MaxUnpool, GlobalMaxPool, GlobalAveragePool, GlobalLpPool, LRN, MaxRoiPool and
    RoiAlign, to be passed as ``new_ops``. They follow ONNX's conventions, not those of fastpool's functions.

Examples
--------
>>> import numpy as np
>>> from onnx.helper import make_node
>>> from onnx.reference import ReferenceEvaluator
>>> from fastpool.onnx import OPS
>>> node = make_node("MaxPool", ["x"], ["y"], kernel_shape=[2])
>>> ReferenceEvaluator(node, new_ops=OPS).run(None, {"x": np.float32([[[1, 3, 2, 0]]])})[0]
array([[[3., 3., 2.]]], dtype=float32)
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import fastpool

from ._api.rois import pool_boxes
from ._check.arguments import choice

try:
    from onnx.reference.op_run import OpRun
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"fastpool.onnx needs {error.name}: install fastpool[onnx]", name=error.name) from error

__all__ = ["OPS"]

_Outputs = tuple[np.ndarray, ...]

_AUTO_PAD = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower", "VALID": "valid"}
_AVERAGE: dict[int, Callable[..., Any]] = {1: fastpool.avg_pool1d, 2: fastpool.avg_pool2d, 3: fastpool.avg_pool3d}
_LP: dict[int, Callable[..., Any]] = {1: fastpool.lp_pool1d, 2: fastpool.lp_pool2d, 3: fastpool.lp_pool3d}


class _Geometry(NamedTuple):
    """A node's window attributes, under fastpool's argument names."""

    kernel_size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: Any  # a mode's name, or a (before, after) pair per axis
    dilation: tuple[int, ...]
    ceil_mode: bool

    def select(self, axes: slice) -> _Geometry:
        padding = self.padding if isinstance(self.padding, str) else self.padding[axes]
        return _Geometry(self.kernel_size[axes], self.stride[axes], padding, self.dilation[axes], self.ceil_mode)


def _geometry(
    x: np.ndarray,
    kernel_shape: Sequence[int],
    strides: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> _Geometry:
    rank = x.ndim - 2
    if rank < 1:
        raise ValueError(f"the input has shape {x.shape}, but needs a batch, a channel and at least one spatial axis")

    def listed(name: str, values: Sequence[int] | None, default: int, length: int) -> tuple[int, ...]:
        if values and len(values) != length:
            raise ValueError(f"{name} is {list(values)}, but an input of shape {x.shape} needs {length} values")
        return tuple(values) if values else (default,) * length

    padding: Any
    if auto_pad in ("NOTSET", ""):
        pads = listed("pads", pads, 0, 2 * rank)
        padding = tuple(zip(pads[:rank], pads[rank:], strict=True))
    elif auto_pad in _AUTO_PAD:
        padding = _AUTO_PAD[auto_pad]
    else:
        raise ValueError(f"auto_pad is {auto_pad!r}, but must be NOTSET, SAME_UPPER, SAME_LOWER or VALID")
    return _Geometry(
        listed("kernel_shape", kernel_shape, 0, rank),
        listed("strides", strides, 1, rank),
        padding,
        listed("dilations", dilations, 1, rank),
        bool(ceil_mode),
    )


def _separably(pool: Callable[[np.ndarray, _Geometry], np.ndarray], x: np.ndarray, geometry: _Geometry) -> np.ndarray:
    """Pool any number of spatial axes, three at a time: averages and norms both factor by axis."""
    rank = x.ndim - 2
    if rank <= 3:
        return pool(x, geometry)
    y = x.astype(np.float64)  # so that no step rounds to a narrower type
    for first in range(0, rank, 3):
        axes = range(2, x.ndim)[first : first + 3]
        last = range(-len(axes), 0)
        y = np.moveaxis(pool(np.moveaxis(y, axes, last), geometry.select(slice(first, first + 3))), last, axes)
    with np.errstate(over="ignore"):
        return y.astype(x.dtype)


def _max_pool(node: OpRun, x: np.ndarray, storage_order: int = 0, **attributes: Any) -> _Outputs:
    arguments = _geometry(x, **attributes)._asdict()
    if len(node.output) < 2:
        return (fastpool.max_pool(x, **arguments),)
    values, indices = fastpool.max_pool(x, **arguments, return_indices=True)
    plane = x.shape[2:]
    if storage_order:
        indices = np.ravel_multi_index(np.unravel_index(indices, plane), plane, order="F").astype(np.int64, copy=False)
    # fastpool counts within a plane, ONNX over the whole tensor.
    planes = np.arange(x.shape[0] * x.shape[1], dtype=np.int64).reshape(x.shape[:2] + (1,) * len(plane))
    indices += planes * math.prod(plane)
    return values, indices


def _average_pool(node: OpRun, x: np.ndarray, count_include_pad: int = 0, **attributes: Any) -> _Outputs:
    def pool(x: np.ndarray, geometry: _Geometry) -> np.ndarray:
        average = _AVERAGE[len(geometry.kernel_size)]
        return average(x, **geometry._asdict(), count_include_pad=bool(count_include_pad))

    return (_separably(pool, x, _geometry(x, **attributes)),)


def _lp_pool(node: OpRun, x: np.ndarray, p: float = 2, **attributes: Any) -> _Outputs:
    def pool(x: np.ndarray, geometry: _Geometry) -> np.ndarray:
        return _LP[len(geometry.kernel_size)](x, float(p), **geometry._asdict())

    return (_separably(pool, x, _geometry(x, **attributes)),)


def _globally(run: Callable[..., _Outputs]) -> Callable[..., _Outputs]:
    def run_globally(node: OpRun, x: np.ndarray, **attributes: Any) -> _Outputs:
        return run(node, x, kernel_shape=x.shape[2:], **attributes)

    return run_globally


def _max_unpool(
    node: OpRun, x: np.ndarray, indices: np.ndarray, output_shape: np.ndarray | None = None, **attributes: Any
) -> _Outputs:
    kernel, stride, padding, _, _ = _geometry(x, **attributes)
    if indices.shape != x.shape:
        raise ValueError(f"the indices have shape {indices.shape}, but must have the input's, {x.shape}")
    if output_shape is None:
        axes = zip(x.shape[2:], kernel, stride, padding, strict=True)
        shape = x.shape[:2] + tuple((length - 1) * s + k - sum(pads) for length, k, s, pads in axes)
    elif output_shape.shape == (x.ndim,):
        shape = tuple(output_shape.tolist())
    else:
        raise ValueError(f"output_shape is {output_shape.tolist()}, but must list all {x.ndim} axes")
    if x.size == 0:
        return (np.zeros(shape, x.dtype),)
    # The indices count over the whole tensor. So it is a single plane, in which each row's windows hold that row.
    rows = math.prod(shape[:2]) if shape[:2] == x.shape[:2] else 1
    size = rows, math.prod(shape) // rows
    try:
        flat = fastpool.max_unpool2d(x.reshape(rows, -1), indices.reshape(rows, -1), (1, max(size[1], 1)), 1, 0, size)
    except IndexError as error:
        raise IndexError(str(error).replace(str(size), str((math.prod(size),)))) from None
    return (flat.reshape(shape),)


def _lrn(node: OpRun, x: np.ndarray, size: int, alpha: float, beta: float, bias: float) -> _Outputs:
    # An even window has its extra channel above in ONNX and below in fastpool, so reverse the channels.
    channels = np.s_[:, :: 1 if size % 2 else -1]
    y = np.empty_like(x)
    fastpool.local_response_norm(x[channels], size, float(alpha), float(beta), float(bias), out=y[channels])
    return (y,)


def _max_roi_pool(node: OpRun, x: np.ndarray, rois: np.ndarray, pooled_shape: Any, spatial_scale: float) -> _Outputs:
    return (fastpool.roi_pool(x, rois, pooled_shape, float(spatial_scale)),)


def _roi_align(node: OpRun, x: np.ndarray, rois: np.ndarray, images: np.ndarray, **given: Any) -> _Outputs:
    if rois.shape != (*images.shape, 4) or images.ndim != 1:
        raise ValueError(f"rois must be (K, 4) and batch_indices (K,), got {rois.shape} and {images.shape}")
    modes = {"avg": "roi_align", "max": "roi_align_max"}
    shifts = choice(
        given["coordinate_transformation_mode"], "coordinate_transformation_mode", ("half_pixel", "output_half_pixel")
    )
    aligned = shifts == "half_pixel" and node.run_params["opsets"][""] >= 16  # which brought the attribute
    boxes, size = np.column_stack([images, rois.astype(np.float64)]), (given["output_height"], given["output_width"])
    arguments = float(given["spatial_scale"]), given["sampling_ratio"], aligned, False, None, None
    return (pool_boxes(modes[choice(given["mode"], "mode", modes)], x, boxes, size, *arguments),)


def _operator(name: str, run: Callable[..., _Outputs]) -> type[OpRun]:
    """Make an operator class. The evaluator matches it to nodes by its name."""
    return type(name, (OpRun,), {"_run": run, "__module__": __name__, "__doc__": f"ONNX's {name}, run by fastpool."})


OPS: list[type[OpRun]] = [
    _operator("MaxPool", _max_pool),
    _operator("AveragePool", _average_pool),
    _operator("LpPool", _lp_pool),
    _operator("MaxUnpool", _max_unpool),
    _operator("GlobalMaxPool", _globally(_max_pool)),
    _operator("GlobalAveragePool", _globally(_average_pool)),
    _operator("GlobalLpPool", _globally(_lp_pool)),
    _operator("LRN", _lrn),
    _operator("MaxRoiPool", _max_roi_pool),
    _operator("RoiAlign", _roi_align),
]
