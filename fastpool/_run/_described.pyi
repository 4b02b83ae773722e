from collections.abc import Callable
from typing import Any

from ._operation import Operation

def described(describe: Callable[..., Operation], arrays: tuple[Any, ...], *options: Any) -> Operation: ...
