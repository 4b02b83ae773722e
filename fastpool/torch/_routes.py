"""Who computes a call. fastpool reads a tensor only where it is known to be plain."""

from __future__ import annotations

from typing import Any

import torch
from torch import _C, Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from ._repeats import has_plain_keys, is_watched, needs_grad

# The routes. PyTorch's own function; ``torch.ops.fastpool.*``, for what records operators; the bare kernel, since the
# dispatcher costs more than a small pooling; and that inside an autograd function.
PYTORCH, OPERATOR, KERNEL, AUTOGRAD = range(4)

_TENSORS = (Tensor, torch.nn.Parameter)
_STAND_INS = (FakeTensor, FunctionalTensor)  # what torch.export passes in place of those


def is_plain(tensor: Any) -> bool:
    """Tell a dense CPU tensor in eager mode, with no transform or tracer active."""
    return type(tensor) in _TENSORS and not is_compiling() and has_plain_keys(tensor)


def is_transformed() -> bool:
    """Tell whether what is active understands only PyTorch's own operators."""
    return (
        forward_ad._current_level >= 0
        or _C._are_functorch_transforms_active()
        or torch.jit.is_tracing()
        or torch.onnx.is_in_onnx_export()
    )


def route_of(tensor: Any, dtypes: frozenset[torch.dtype], fewest_axes: int = 0, most_axes: int = 64) -> int:
    if is_plain(tensor) and not is_watched():
        route = AUTOGRAD if needs_grad(tensor) else KERNEL
    elif type(tensor) in _TENSORS or isinstance(tensor, _STAND_INS) and is_compiling():
        is_dense = tensor.is_cpu and tensor.layout is torch.strided and not tensor.is_nested
        route = OPERATOR if is_dense and not is_transformed() else PYTORCH
    else:
        return PYTORCH
    return route if route and tensor.dtype in dtypes and fewest_axes <= tensor.dim() <= most_axes else PYTORCH


def is_learnable(*arguments: Any) -> bool:
    """Tell whether some number is a tensor whose derivative may be asked for."""
    return any(isinstance(value, Tensor) and value.requires_grad for value in arguments)
