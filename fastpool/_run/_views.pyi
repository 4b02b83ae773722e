from typing import Any

from .._check.arrays import Array

def array_over(tensor: Any, dtype: Any) -> Array: ...
