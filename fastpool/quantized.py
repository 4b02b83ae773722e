"""Pooling of int8, uint8 and int16 tensors, bit for bit as the reference kernels of LiteRT (TensorFlow Lite) do it."""

from ._api.quantized import avg_pool2d, max_pool2d
from ._api.quantized_mean import mean

__all__ = ["avg_pool2d", "max_pool2d", "mean"]
