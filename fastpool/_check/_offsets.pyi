from .arguments import Window
from .arrays import Array

def own_offsets(given: Array, length: int, axis: int, rank: int) -> tuple[Window | None, Array]: ...
