"""Reads sizes as ``torch.nn.functional`` takes them."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor


def integer(name: str, value: Any) -> Any:
    if type(value) is int or isinstance(value, torch.SymInt):
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must hold integers, not {value!r}")
    return operator.index(value)


def entries_of(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    if isinstance(value, (np.ndarray, Tensor)) and value.ndim:
        value = value.tolist()
    if not isinstance(value, (tuple, list, range)):
        return (value,) * rank
    if len(value) != rank and len(value) != 1:
        raise ValueError(f"{name} is {value!r}, but needs one entry, or one for each of the {rank} pooled axes")
    return tuple(value) * (rank // len(value))


def per_axis(name: str, value: Any, rank: int) -> tuple[int, ...]:
    if type(value) is int:
        return (value,) * rank
    if type(value) in (tuple, list) and len(value) == rank:
        for entry in value:
            if type(entry) is not int:
                break
        else:
            return tuple(value)
    return tuple([integer(name, entry) for entry in entries_of(name, value, rank)])


def window_of(kernel_size: Any, stride: Any, rank: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    kernel = per_axis("kernel_size", kernel_size, rank)
    if stride is None or (isinstance(stride, (tuple, list)) and not stride):
        return kernel, kernel
    return kernel, per_axis("stride", stride, rank)


def output_size_of(input: Tensor, output_size: Any, rank: int) -> tuple[int, ...]:
    """Read a spatial size in which None keeps the input's."""
    if type(output_size) is int and output_size >= 0:
        return (output_size,) * rank
    entries = zip(entries_of("output_size", output_size, rank), input.shape[-rank:], strict=True)
    size = tuple([length if entry is None else integer("output_size", entry) for entry, length in entries])
    for length in size:
        if length < 0:
            raise ValueError(f"output_size is {size}, but can't be negative")
    return size
