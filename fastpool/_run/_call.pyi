from collections.abc import Callable, Mapping
from typing import Any

from .._check.arguments import Windows
from ._operation import Operation

_Values = tuple[Any, ...]

def call(
    describe: Callable[..., Operation],
    inputs: _Values,
    options: _Values,
    window: _Values,
    out: Any,
    threads: Any,
    *template: Any,
) -> Any: ...
def call_masked(
    describe: Callable[..., Operation],
    input: Any,
    where: Any,
    weights: Any,
    footprint: Any,
    options: _Values,
    window: _Values,
    out: Any,
    threads: Any,
    unknown: Mapping[str, Any],
    /,
) -> Any: ...
def call_given(
    operation: Operation, inputs: dict[str, Any], windows: Windows, out: _Values | None, threads: Any, like: Any = None
) -> _Values: ...
def call_by_offsets(
    operation: Operation, input: Any, offsets: Any, axis: Any, where: Any, weights: Any, out: Any, threads: int | None
) -> Any: ...
