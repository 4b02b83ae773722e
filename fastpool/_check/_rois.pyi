from typing import Any

from .arguments import Shape
from .arrays import Array

def checked_rois(boxes: Any, images: int, size: Shape, narrow: bool, spatial_scale: Any, *sampling: Any) -> Array: ...
