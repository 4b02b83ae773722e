from typing import Any

from ._arrays import Array

OPENMP: bool
STENCIL_TAPS: int
HALVE_TAPS: int
TRIPLE_TAPS: int
FAN_TAPS: int
DOUBLINGS: int
ROUTE_TAPS: int
LADDER_RESULTS: int
SCAN_BLOCK: int
CROWDING: int
BLOCK_BYTES: int
SLACK: int
HEADROOM: int

def openmp_limit() -> int: ...
def processor_count() -> int: ...
def instruction_sets() -> dict[str, int]: ...

class Plan:
    def __init__(self, **fields: Any) -> None: ...
    def __call__(self, inputs: tuple[Array, ...], outputs: tuple[Array, ...], threads: int | None) -> None: ...
