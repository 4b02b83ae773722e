from typing import Any

from .._check.arrays import Array

def view(tensor: Any, dtype: Any, /) -> Array: ...
