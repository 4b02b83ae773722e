"""Pooling of NHWC int8, uint8 and int16 tensors, bit for bit as TensorFlow Lite's reference kernels do it."""

from ._api.quantized import avg_pool2d, max_pool2d

__all__ = ["avg_pool2d", "max_pool2d"]
