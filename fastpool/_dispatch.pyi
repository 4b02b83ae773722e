from collections.abc import Callable
from types import ModuleType
from typing import Any

class Dispatcher:
    def __init__(self, slow: ModuleType) -> None: ...
    def forget(self) -> None: ...
    def __call__(
        self, describe: Callable[..., Any], inputs: tuple[Any, ...], settings: tuple[Any, ...], out: Any, threads: Any
    ) -> Any: ...
