"""The `weights` argument, which has a weight for each element. The engine checks their values as it reads them."""

from __future__ import annotations

from typing import Any

from .arguments import Shape
from .arrays import as_plain_or_lazy, checked_type, with_axes_of
from .labels import by_labels
from .outputs import STATISTICS


def checked_weights(weights: Any, input: Any, shape: Shape) -> Any:
    """A plain array or a Dask one, with as many axes as the shape. Each has the shape's length, or 1.

    `input` is as the caller gave it, with any labels.
    """
    weights = as_plain_or_lazy(by_labels(input, weights, "weights"), "weights")
    checked_type(weights, "weights")
    return with_axes_of(shape, weights, "weights")


def refuse_unweighable(name: str) -> None:
    """For a statistic that is asked for with weights."""
    if STATISTICS[name].sorts:
        raise ValueError(
            f"the method {name!r} takes no weights; ask for it in a call of its own, where where=weights != 0 leaves "
            "out the same elements"
        )
