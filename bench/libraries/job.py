"""What a library makes of a case."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class Unsupported(Exception):
    """The library has no ordinary way to do this case."""


def require(condition: object) -> None:
    if not condition:
        raise Unsupported


@dataclass(frozen=True)
class Job:
    """`call` is timed. `read` turns what it returns into an array with the case's axes, or (values, indices)."""

    call: Callable[[], Any]
    read: Callable[[Any], Any] = lambda result: result
    same_padding: bool = False  # TensorFlow's: as much work, but windows may shift and averages skip the padding
    keep: object = None  # memory that the library points to but doesn't own
