from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._check.outputs import Missing, Output, Span

class Operation:
    outputs: tuple[Output, ...]
    missing: Missing
    span: Span
    is_keyed: bool
    takes_masks: bool
    for_masked_arrays: Operation | None
    def __init__(
        self,
        outputs: Iterable[Output],
        arguments: int = ...,
        axes: range = ...,
        *,
        inputs: Sequence[str] = ...,
        missing: Missing = ...,
        span: Span = ...,
        splits_inputs: bool = ...,
        is_keyed: bool = ...,
        takes_masks: bool = ...,
        indirect: Callable[..., Any] | None = ...,
        blockwise: Callable[..., Any] | None = ...,
    ) -> None: ...
    def with_outputs(self, outputs: Iterable[Output], **changes: Any) -> Operation: ...
    def asked_as(self, positions: Output) -> str: ...
    def listed(self, out: Any) -> tuple[Any, ...]: ...
    def packed(self, results: tuple[Any, ...]) -> Any: ...
