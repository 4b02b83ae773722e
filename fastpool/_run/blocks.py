"""The tasks of a lazy result: cutting a halo out of a chunk, and pooling a block that is put together from pieces."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._check.arguments import Window
from .._check.arrays import Array, as_array, is_masked
from ._operation import Operation
from .cuts import Piece
from .masks import pool_block


class Operand(NamedTuple):
    """What tasks know of the input, of `where` or of `weights`."""

    name: str
    meta: Array  # empty, with the dtype that the chunks should have, and masked if they are known to be
    takes_masks: bool


class Layout(NamedTuple):
    """Of one operand's block, by axis."""

    shape: tuple[int, ...]
    pieces: tuple[tuple[Piece, ...], ...]


def checked_chunk(chunk: Any, name: str, takes_masks: bool) -> Any:
    return chunk if takes_masks and is_masked(chunk) else as_array(chunk, name)


def copy_halo(operand: Operand, region: tuple[slice, ...], chunk: Any) -> Any:
    """A view would keep the whole chunk alive."""
    return checked_chunk(chunk, operand.name, operand.takes_masks)[region].copy("K")


def pool_pieces(
    operation: Operation,
    threads: int,
    footprint: Array | None,
    operands: list[Operand],
    layouts: tuple[Layout, ...],
    windows: tuple[Window | None, ...],
    *chunks: Any,
) -> Any:
    blocks = blocks_of(operands, layouts, chunks)
    input = blocks.pop("input")
    pooled = {axis: window for axis, window in enumerate(windows) if window is not None}
    results = pool_block(operation, input, pooled, threads, footprint=footprint, **blocks)
    return as_chunk(results)


def as_chunk(results: tuple[Any, ...]) -> Any:
    """What the task of a result's chunk returns: the one result, or a tuple of several."""
    return results if len(results) > 1 else results[0]


def blocks_of(operands: list[Operand], layouts: tuple[Layout, ...], chunks: tuple[Any, ...]) -> dict[str, Any]:
    """Each operand's block, by its name.

    `chunks` has a chunk or a halo for each piece of each operand, in row-major order. Any more are ignored.
    """
    supply = iter(chunks)
    return {operand.name: _block(operand, layout, supply) for operand, layout in zip(operands, layouts, strict=True)}


def _block(operand: Operand, layout: Layout, supply: Iterator[Any]) -> Any:
    """Is masked if a piece is, or if the operand is known to be."""
    parts = []
    for pieces in itertools.product(*layout.pieces):
        _, source, target, halo = zip(*pieces, strict=True)
        chunk = checked_chunk(next(supply), operand.name, operand.takes_masks)
        parts.append((chunk if any(halo) else chunk[source], target))

    dtype = operand.meta.dtype
    data = _joined([(np.asarray(part, dtype), target) for part, target in parts], layout.shape, dtype)
    masked: Any = next(filter(is_masked, [*(part for part, _ in parts), operand.meta]), None)
    if masked is None:
        return data
    masks = [(part.mask, target) for part, target in parts if np.ma.getmask(part) is not np.ma.nomask]
    mask = _joined(masks, layout.shape, np.dtype(bool)) if masks else np.ma.nomask
    fill = masked.fill_value  # NumPy's default one may not fit the dtype
    return np.ma.MaskedArray(data, mask, fill_value=fill if np.asarray(fill).dtype.type == dtype.type else None)


def _joined(parts: list[tuple[Array, tuple[slice, ...]]], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Has the memory order of the largest part, and zeros where there is none."""
    if not parts:
        return np.zeros(shape, dtype)
    largest, target = max(parts, key=lambda part: part[0].size)
    if largest.shape == shape:
        return largest[target]  # which may turn it round
    has_gaps = sum(part.size for part, _ in parts) < math.prod(shape)
    block = np.zeros_like(largest, shape=shape) if has_gaps else np.empty_like(largest, shape=shape)
    for part, target in parts:
        block[target] = part
    return block
