from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

_T = TypeVar("_T")
_Values = tuple[Any, ...]

DTYPES: frozenset[torch.dtype]
MOST_REMEMBERED: int
NO_KEYS_LEFT: object
remembered: dict[bytes, Any]

def tensors_among(values: _Values) -> tuple[Tensor, ...]: ...
def thread_count() -> int: ...
def is_watched() -> bool: ...
def are_plain(values: _Values) -> bool: ...
def needs_grad(tensor: Tensor) -> bool: ...
def step_for(
    new_step: Callable[..., _T], read: object, rank: int, input: Any, arguments: _Values, dispatched_keys: Any = None
) -> _T: ...
def run_kernel(operator: Any, arguments: _Values) -> Any: ...
def forward(ctx: Any, forward_pass: ForwardPass, first: Tensor) -> Any: ...

class Step:
    run: Callable[[Tensor], Any]
    is_reusable: bool
    is_pytorchs: bool
    suits_any_size: bool
    def __init__(
        self,
        run: Callable[..., Any],
        *,
        is_reusable: bool = True,
        is_pytorchs: bool = False,
        suits_any_size: bool = False,
    ) -> None: ...

class ForwardPass:
    def __init__(
        self,
        compute: Callable[[Tensor], Any],
        other_arguments: _Values,
        saved_positions: tuple[int, ...],
        pull_back: Callable[..., Tensor],
        drops_indices: bool,
    ) -> None: ...

class Launch:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    def __init__(self, operator: Any, arguments: _Values) -> None: ...
    def __call__(self, *tensors: Tensor) -> Any: ...
