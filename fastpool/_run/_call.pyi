from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._check.arguments import Windows
from .._check.reductions import Reduction

_Hook = Callable[..., Any] | None

class Recipe:
    reduction: Reduction
    def __init__(
        self, r: Reduction, dtypes: Sequence[Any], arguments: int, axes: range = ..., /, **hooks: _Hook
    ) -> None: ...

_Values = tuple[Any, ...]

def call(
    describe: Callable[..., Recipe],
    inputs: _Values,
    options: _Values,
    window: _Values,
    out: Any,
    threads: Any,
    *like: Any,
) -> Any: ...
def pool(
    describe: Callable[..., Recipe],
    input: Any,
    where: Any,
    options: _Values,
    window: _Values,
    out: Any,
    threads: Any,
    unknown: Mapping[str, Any],
    /,
) -> Any: ...
def call_given(recipe: Recipe, inputs: _Values, windows: Windows, out: Any, threads: Any, like: Any = None) -> Any: ...
def described(describe: Callable[..., Recipe], input: Any, options: _Values) -> Reduction: ...

class BoundOperation:
    def run(self, inputs: _Values, outputs: _Values, thread_count: Callable[[], int], /) -> None: ...

def bind(operation: Recipe, inputs: _Values, window: _Values, outputs: _Values, like: Any = None) -> BoundOperation: ...
