from collections.abc import Callable
from typing import Any

from ._operation import Operation

_Values = tuple[Any, ...]

class BoundOperation:
    def result_shape(self, input_shape: tuple[int, ...], /) -> tuple[int, ...]: ...
    def bind_again(self, outputs: _Values, input: Any, /) -> BoundOperation: ...
    def run(self, inputs: _Values, outputs: _Values, most_threads: Callable[[], int | None], /) -> None: ...

def bind(
    operation: Operation, inputs: _Values, window: _Values, outputs: _Values, like: Any = None
) -> BoundOperation: ...
