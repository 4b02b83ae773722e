from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from ._layouts import Layout

_Step = TypeVar("_Step")

MOST_REMEMBERED: int
remembered: dict[bytes, Any]

def is_watched() -> bool: ...
def has_plain_keys(tensor: Tensor) -> bool: ...
def needs_grad(tensor: Tensor) -> bool: ...

class Launch:
    def __init__(
        self, bind: Callable[..., Any], layout: Layout, dtype: torch.dtype, index_dtype: torch.dtype | None = None
    ) -> None: ...
    def __call__(self, *inputs: Tensor) -> Any: ...

def launched(prepare: Callable[..., Callable[..., Any]], first: Tensor, *arguments: Any) -> Any: ...
def step_of(
    make: Callable[..., tuple[_Step, bool]],
    plan: object,
    rank: int,
    input: Any,
    arguments: tuple[Any, ...],
    keys: int | None = None,
) -> _Step: ...
