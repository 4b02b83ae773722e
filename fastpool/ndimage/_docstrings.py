"""The parameters that the filters share, for their docstrings."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from .._api.public import parameters

_F = TypeVar("_F", bound=Callable[..., Any])

_GLOSSARY = {
    "input": ("array_like", "Of any shape."),
    "size": ("int or sequence of int", "The length of a box along each filtered axis."),
    "footprint": ("array_like, optional", "The window's shape, in place of `size`. Cells that aren't 0 are its taps."),
    "structure": ("array_like, optional", "The height of each tap. They must be equal: the shape is flat."),
    "rank": ("int", "The place among the sorted taps, from 0. A negative one counts from the largest."),
    "percentile": ("float", "From 0 to 100. A negative one counts down from 100."),
    "output": ("ndarray or dtype, optional", "Receives the result, or is its type. By default that is the input's."),
    "mode": ("str", "What lies beyond the edges: 'reflect', 'constant', 'nearest', 'mirror' or 'wrap'."),
    "cval": ("scalar", "What a 'constant' border holds."),
    "origin": ("int or sequence of int", "Moves each window so many elements towards the start of its axis."),
    "axes": ("int or sequence of int, optional", "The axes to filter. By default, all."),
    "axis": ("int", "The axis to filter."),
}


def documented(function: _F) -> _F:
    """Fills in a docstring's ``{parameters}``, and gives the function its public module, which pickles name."""
    listed = parameters(inspect.signature(function), _GLOSSARY)
    function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("{parameters}", listed)
    function.__module__ = "fastpool.ndimage"
    return function
