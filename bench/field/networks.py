"""Layers whose shapes keep changing, and converted layers."""

from __future__ import annotations

import importlib
import math
from typing import Any

import numpy as np

from bench.case import Ints
from bench.field.data import gaussian
from bench.libraries.job import Job

SHAPES = 3000  # far more than fastpool keeps plans for


def _in_order(memory: np.ndarray, shape: Ints, last: bool) -> np.ndarray:
    batch, channels, *plane = shape
    own = memory[: math.prod(shape)]
    return np.moveaxis(own.reshape(batch, *plane, channels), -1, 1) if last else own.reshape(shape)


def changing(library: str, function: str, lengths: list[Any], *window: int, last: bool = False) -> Job:
    """One call for each of many shapes. A length may be a pair, of the least and the most."""
    least, most = np.transpose([np.broadcast_to(length, 2) for length in lengths])
    places = np.random.default_rng(0).choice(math.prod(most - least + 1), SHAPES, replace=False)
    shapes = least + np.transpose(np.unravel_index(places, most - least + 1))
    memory = gaussian((math.prod(most),))
    inputs: list[Any] = [_in_order(memory, tuple(shape), last) for shape in shapes]
    package = importlib.import_module(library)
    if library == "torch":
        inputs, package = list(map(package.from_numpy, inputs)), package.nn.functional
    pool = getattr(package, function)

    def call() -> Any:
        for input in inputs:
            result = pool(input, *window)
        return result

    return Job(call)


def layer(library: str, name: str, shape: Ints, *window: int, last: bool = False, training: bool = False) -> Job:
    import torch

    torch.set_grad_enabled(training)
    module = getattr(torch.nn, name)(*window)
    if library == "fastpool":
        importlib.import_module("fastpool.torch").convert(module)
    x = torch.from_numpy(_in_order(gaussian((math.prod(shape),)), shape, last)).requires_grad_(training)
    grad = torch.ones_like(module(x))
    return Job((lambda: torch.autograd.grad(module(x), x, grad)[0]) if training else lambda: module(x))
