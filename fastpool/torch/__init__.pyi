# Written by `python -m tests.test_types`, from the functions' own signatures.
# mypy: disable-error-code="overload-overlap,overload-cannot-match"
# ruff: noqa: E501, I001
# fmt: off
from collections.abc import Sequence
from typing import Literal, overload
from torch import Tensor
from .._check.arguments import Integer, Real, PerAxis, OutputSize, SegmentMethod
from ._enabled import enabled as enabled
from ._functional import adaptive_avg_pool1d as adaptive_avg_pool1d
from ._functional import adaptive_avg_pool2d as adaptive_avg_pool2d
from ._functional import adaptive_avg_pool3d as adaptive_avg_pool3d
from ._functional import avg_pool1d as avg_pool1d
from ._functional import avg_pool2d as avg_pool2d
from ._functional import avg_pool3d as avg_pool3d
from ._functional import local_response_norm as local_response_norm
from ._functional import lp_pool1d as lp_pool1d
from ._functional import lp_pool2d as lp_pool2d
from ._functional import lp_pool3d as lp_pool3d
from ._functional import max_unpool1d as max_unpool1d
from ._functional import max_unpool2d as max_unpool2d
from ._functional import max_unpool3d as max_unpool3d
from ._modules import convert as convert
from ._modules import revert as revert
from ._regions import roi_align as roi_align
from ._regions import roi_pool as roi_pool

@overload
def _adaptive_max_poolNd(input: Tensor, output_size: OutputSize, return_indices: Literal[False]=...) -> Tensor: ...
@overload
def _adaptive_max_poolNd(input: Tensor, output_size: OutputSize, *, return_indices: Literal[True]) -> tuple[Tensor, Tensor]: ...
@overload
def _adaptive_max_poolNd(input: Tensor, output_size: OutputSize, return_indices: Literal[True]) -> tuple[Tensor, Tensor]: ...
@overload
def _adaptive_max_poolNd(input: Tensor, output_size: OutputSize, return_indices: bool=...) -> Tensor | tuple[Tensor, Tensor]: ...
@overload
def _fractional_max_poolNd(input: Tensor, kernel_size: PerAxis, output_size: PerAxis | None=..., output_ratio: Real | Sequence[Real] | None=..., return_indices: Literal[False]=..., _random_samples: Tensor | None=...) -> Tensor: ...
@overload
def _fractional_max_poolNd(input: Tensor, kernel_size: PerAxis, output_size: PerAxis | None=..., output_ratio: Real | Sequence[Real] | None=..., *, return_indices: Literal[True], _random_samples: Tensor | None=...) -> tuple[Tensor, Tensor]: ...
@overload
def _fractional_max_poolNd(input: Tensor, kernel_size: PerAxis, output_size: PerAxis | None, output_ratio: Real | Sequence[Real] | None, return_indices: Literal[True], _random_samples: Tensor | None=...) -> tuple[Tensor, Tensor]: ...
@overload
def _fractional_max_poolNd(input: Tensor, kernel_size: PerAxis, output_size: PerAxis | None=..., output_ratio: Real | Sequence[Real] | None=..., return_indices: bool=..., _random_samples: Tensor | None=...) -> Tensor | tuple[Tensor, Tensor]: ...
@overload
def _max_poolNd(input: Tensor, kernel_size: PerAxis, stride: PerAxis | None=..., padding: PerAxis=..., dilation: PerAxis=..., ceil_mode: bool=..., return_indices: Literal[False]=...) -> Tensor: ...
@overload
def _max_poolNd(input: Tensor, kernel_size: PerAxis, stride: PerAxis | None=..., padding: PerAxis=..., dilation: PerAxis=..., ceil_mode: bool=..., *, return_indices: Literal[True]) -> tuple[Tensor, Tensor]: ...
@overload
def _max_poolNd(input: Tensor, kernel_size: PerAxis, stride: PerAxis | None, padding: PerAxis, dilation: PerAxis, ceil_mode: bool, return_indices: Literal[True]) -> tuple[Tensor, Tensor]: ...
@overload
def _max_poolNd(input: Tensor, kernel_size: PerAxis, stride: PerAxis | None=..., padding: PerAxis=..., dilation: PerAxis=..., ceil_mode: bool=..., return_indices: bool=...) -> Tensor | tuple[Tensor, Tensor]: ...
@overload
def segment_pool(input: Tensor, method: SegmentMethod, *, offsets: Tensor | None=..., ids: Tensor | None=..., num_segments: Integer | None=..., axis: Integer=..., return_indices: Literal[False]=..., ddof: Real=..., fill_value: Real | None=...) -> Tensor: ...
@overload
def segment_pool(input: Tensor, method: SegmentMethod, *, offsets: Tensor | None=..., ids: Tensor | None=..., num_segments: Integer | None=..., axis: Integer=..., return_indices: Literal[True], ddof: Real=..., fill_value: Real | None=...) -> tuple[Tensor, Tensor]: ...
@overload
def segment_pool(input: Tensor, method: SegmentMethod, *, offsets: Tensor | None=..., ids: Tensor | None=..., num_segments: Integer | None=..., axis: Integer=..., return_indices: bool=..., ddof: Real=..., fill_value: Real | None=...) -> Tensor | tuple[Tensor, Tensor]: ...
adaptive_max_pool1d = _adaptive_max_poolNd
adaptive_max_pool2d = _adaptive_max_poolNd
adaptive_max_pool3d = _adaptive_max_poolNd
fractional_max_pool2d = _fractional_max_poolNd
fractional_max_pool3d = _fractional_max_poolNd
max_pool1d = _max_poolNd
max_pool2d = _max_poolNd
max_pool3d = _max_poolNd
__all__ = ['adaptive_avg_pool1d', 'adaptive_avg_pool2d', 'adaptive_avg_pool3d', 'adaptive_max_pool1d', 'adaptive_max_pool2d', 'adaptive_max_pool3d', 'avg_pool1d', 'avg_pool2d', 'avg_pool3d', 'convert', 'enabled', 'fractional_max_pool2d', 'fractional_max_pool3d', 'local_response_norm', 'lp_pool1d', 'lp_pool2d', 'lp_pool3d', 'max_pool1d', 'max_pool2d', 'max_pool3d', 'max_unpool1d', 'max_unpool2d', 'max_unpool3d', 'revert', 'roi_align', 'roi_pool', 'segment_pool']
