"""Elements that are picked from blocks and joined in a new order, and the positions that they came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._check.arrays import Array
from ._operation import Operation
from .masks import rearranged

Piece: TypeAlias = dict[str, Any]  # arrays by name, which may be masked


def picked(blocks: Piece, places: Array, axis: int, length: int) -> Piece:
    """Copies of those places along an axis of that length. An array may be broadcast along it."""

    def pick(array: Array) -> Array:
        return array.take(places if array.shape[axis] == length else np.zeros_like(places), axis)

    return {name: rearranged(pick, array) for name, array in blocks.items()}


def joined(pieces: Sequence[Piece], axis: int) -> Piece:
    def join(*arrays: Array) -> Array:
        return np.concatenate(arrays, axis)

    return {name: rearranged(join, *(piece[name] for piece in pieces)) for name in pieces[0]}


def gives_positions(operation: Operation) -> bool:
    return any([output.facts.result == _core.FP_GIVES_POSITION for output in operation.outputs])


def with_positions(operation: Operation, results: tuple[Any, ...], positions: Array | int) -> tuple[Any, ...]:
    """Turns the indices among the results into positions: each element's own, or consecutive ones from a number."""
    for output, result in zip(operation.outputs, results, strict=True):
        if output.facts.result == _core.FP_GIVES_POSITION:
            is_found = result >= 0
            indices = result[is_found]
            result[is_found] = indices + positions if isinstance(positions, int) else positions[indices]
    return results
