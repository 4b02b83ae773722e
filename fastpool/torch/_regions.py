"""The public functions of groups and boxes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._check.arguments import Integer, Real, SegmentMethod
from . import _region_ops
from ._arguments import integer, per_axis
from ._routes import OPERATOR, route_of
from ._tensors import DTYPES


def _route(name: str, input: Any, other: Any, other_name: str) -> int:
    for tensor, called in (input, "input"), (other, other_name):
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{called} must be a tensor, got {type(tensor).__name__}")
    route, other_route = route_of(input, DTYPES), route_of(other, DTYPES)
    if not (route and other_route):
        _region_ops.refuse(name)
    return OPERATOR if other_route == OPERATOR else route


def segment_pool(
    input: Tensor,
    method: SegmentMethod,
    *,
    offsets: Tensor | None = None,
    ids: Tensor | None = None,
    num_segments: Integer | None = None,
    axis: Integer = 0,
    return_indices: bool = False,
    fill_value: Real | None = None,
) -> Any:
    """Reduce groups of elements as `fastpool.segment_pool` does, with autograd for every method.

    Parameters
    ----------
    input : Tensor
        Of any shape.
    method : {'sum', 'mean', 'max', 'min', 'var', 'std'}
        What is taken of each group.
    offsets, ids : Tensor of int, optional
        Give one. Group i is ``offsets[i]:offsets[i + 1]``, or the elements whose id is i.
    num_segments : int, optional
        The number of groups of `ids`. By default the largest plus 1, which breaks the graph of ``torch.compile``.
    axis : int
        The axis along which the groups lie.
    return_indices : bool
        Also return where each extreme is, or -1 for an empty group.
    fill_value : number, optional
        The result of an empty group, but for a sum, which is 0. By default NaN.

    Returns
    -------
    Tensor, or a pair with the indices
        Contiguous.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> nodes, graphs = torch.tensor([1.0, 2.0, 6.0]), torch.tensor([0, 2, 0])
    >>> fastpool.torch.segment_pool(nodes, "mean", ids=graphs, fill_value=0).tolist()
    [3.5, 0.0, 2.0]
    """
    if (offsets is None) == (ids is None):
        raise ValueError("exactly one of offsets and ids must be given")
    groups: Any = offsets if ids is None else ids
    route = _route("segment_pool", input, groups, "offsets" if ids is None else "ids")
    if not -input.dim() <= (axis := integer("axis", axis)) < input.dim():
        raise ValueError(f"axis must be one of the {input.dim()} that input has, got {axis}")
    if num_segments is None and ids is None:
        num_segments = torch.sym_max(groups.numel() - 1, 0)
    elif num_segments is None:
        num_segments = min(max(int(groups.long().max()) + 1, 0), 2**62) if groups.numel() else 0
    elif (num_segments := integer("num_segments", num_segments)) < 0:
        raise ValueError(f"num_segments must be at least 0, got {num_segments}")
    arguments = input, groups, ids is not None, num_segments, axis % input.dim(), method, fill_value
    if not (return_indices or method in ("max", "min") and input.requires_grad and torch.is_grad_enabled()):
        return _region_ops.segment_pool.routes[route](*arguments)
    both = _region_ops.segment_pool_with_indices.routes[route](*arguments, torch.int64)
    return both if return_indices else both[0]


def _pool_boxes(name: str, operator: Any, input: Tensor, boxes: Any, output_size: Any, scale: Any, *args: Any) -> Any:
    if isinstance(boxes, (list, tuple)) and all(isinstance(own, Tensor) for own in boxes):
        if any(own.dim() != 2 or own.shape[1] != 4 for own in boxes):
            raise ValueError(f"a list of boxes must hold a (k, 4) for each image, got {[own.shape for own in boxes]}")
        rows = [torch.nn.functional.pad(own.double(), (1, 0), value=image) for image, own in enumerate(boxes)]
        boxes = torch.cat(rows) if rows else torch.empty(0, 5)
    route = _route(name, input, boxes, "boxes")
    if input.dim() != 4 or boxes.dim() != 2:
        raise ValueError(f"input must be (N, C, H, W) and boxes (K, 5), got {input.shape} and {boxes.shape}")
    if min(size := per_axis("output_size", output_size, 2)) < 0:
        raise ValueError(f"output_size is {size}, but can't be negative")
    return operator.routes[route](input, boxes.detach(), size, float(scale), *args)


def roi_pool(
    input: Tensor, boxes: Tensor | Sequence[Tensor], output_size: Integer | Sequence[Integer], spatial_scale: Real = 1.0
) -> Tensor:
    """Take the maximum of each bin of each box, like ``torchvision.ops.roi_pool``.

    Parameters
    ----------
    input : Tensor
        Floats of shape ``(N, C, H, W)``.
    boxes : Tensor or list of Tensor
        Of shape ``(K, 5)``, as ``(image, x1, y1, x2, y2)``; or the ``(k, 4)`` corners for each image.
    output_size : int or a pair
        The rows and columns of bins.
    spatial_scale : float
        Turns the boxes' coordinates into the input's pixels.

    Returns
    -------
    Tensor
        Of shape ``(K, C, h, w)``, in the input's memory format. The boxes get no gradient.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> fastpool.torch.roi_pool(torch.arange(16.0).view(1, 1, 4, 4), torch.tensor([[0, 0, 0, 3, 1]]), (1, 2)).tolist()
    [[[[5.0, 7.0]]]]
    """
    return _pool_boxes("roi_pool", _region_ops.roi_pool, input, boxes, output_size, spatial_scale)


def roi_align(
    input: Tensor,
    boxes: Tensor | Sequence[Tensor],
    output_size: Integer | Sequence[Integer],
    spatial_scale: Real = 1.0,
    sampling_ratio: Integer = -1,
    aligned: bool = False,
) -> Tensor:
    """Take the mean of interpolated samples in each bin of each box, like ``torchvision.ops.roi_align``.

    Parameters
    ----------
    input, boxes, output_size, spatial_scale
        As for `roi_pool`.
    sampling_ratio : int
        The samples along each side of a bin. From 0 down, its length in pixels, rounded up.
    aligned : bool
        Take a pixel's value to lie at its centre.

    Returns
    -------
    Tensor
        As for `roi_pool`.

    Examples
    --------
    >>> import torch, fastpool.torch
    >>> image, boxes = torch.arange(16.0).view(1, 1, 4, 4), torch.tensor([[0, 0, 0, 4, 2]])
    >>> fastpool.torch.roi_align(image, boxes, (1, 2), aligned=True).tolist()
    [[[[2.5, 4.5]]]]
    """
    sampling = integer("sampling_ratio", sampling_ratio), bool(aligned)
    return _pool_boxes("roi_align", _region_ops.roi_align, input, boxes, output_size, spatial_scale, *sampling)
