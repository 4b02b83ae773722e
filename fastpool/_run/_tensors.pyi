from collections.abc import Sequence
from typing import Any

from .._check.arrays import Array

class Viewer:
    def __init__(self, shape: Sequence[int], strides: Sequence[int], dtype: Any) -> None: ...
    def __call__(self, tensor: Any, /) -> Array: ...

def call_key(plan: object, flags: int, tensor: Any, arguments: tuple[Any, ...], /) -> bytes | None: ...
