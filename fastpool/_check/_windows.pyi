from typing import Any

from .arguments import Shape, Windows

SLIDING: int
ANY_AXES: int
AREAS: int
ADAPTIVE: int
FRACTIONAL: int
UNPOOLING: int
NEIGHBOURS: int
GIVEN: int

def pooled_axes(shape: Shape, axes: Any) -> list[int]: ...
def any_axes_windows(shape: Shape, *arguments: Any) -> Windows: ...
