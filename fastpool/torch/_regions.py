"""The public functions of segments and boxes. Pickles of them name this module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._check.arguments import Integer, Real, SegmentMethod
from . import _calls, _region_table
from ._operator import Operator, refuse
from ._steps import pool_once


def _check_tensor(value: Any, name: str) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, got {type(value).__name__}")


def segment_pool(
    input: Tensor,
    method: SegmentMethod,
    *,
    offsets: Tensor | None = None,
    ids: Tensor | None = None,
    num_segments: Integer | None = None,
    axis: Integer = 0,
    return_indices: bool = False,
    ddof: Real = 0,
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
    ddof : float
        A variance divides by a group's size less this. Unless that is positive, the group counts as empty.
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
    by_ids = ids is not None
    groups = ids if by_ids else offsets
    _check_tensor(input, "input")
    _check_tensor(groups, "ids" if by_ids else "offsets")
    arguments = input, method, groups, by_ids, num_segments, axis, return_indices, ddof, fill_value
    output = pool_once(_calls.segment_pool, (input, groups), arguments)
    if output is None:
        refuse("segment_pool")
    return output


def _joined(boxes: Sequence[Tensor]) -> Tensor:
    """Turn each image's corners into rows that start with the image's number."""
    if any(own.dim() != 2 or own.shape[1] != 4 for own in boxes):
        raise ValueError(f"a list of boxes must hold a (k, 4) for each image, got {[own.shape for own in boxes]}")
    rows = [torch.nn.functional.pad(own.double(), (1, 0), value=image) for image, own in enumerate(boxes)]
    return torch.cat(rows) if rows else torch.empty(0, 5)


def _pool_boxes(operator: Operator, input: Tensor, boxes: Any, *args: Any) -> Tensor:
    if isinstance(boxes, (list, tuple)) and all(isinstance(own, Tensor) for own in boxes):
        boxes = _joined(boxes)
    _check_tensor(input, "input")
    _check_tensor(boxes, "boxes")
    output = pool_once(_calls.pool_boxes, (input, boxes), (operator, input, boxes, *args))
    if output is None:
        refuse(operator.name)
    return output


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
    return _pool_boxes(_region_table.roi_pool, input, boxes, output_size, spatial_scale)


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
    sampling = _calls.integer("sampling_ratio", sampling_ratio), bool(aligned)
    return _pool_boxes(_region_table.roi_align, input, boxes, output_size, spatial_scale, *sampling)
