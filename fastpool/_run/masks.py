"""Pooling of arrays in memory that may be masked. A masked array is its data and one more input, and each result's mask
is one more output, so the engine runs once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._check.arguments import Windows
from .._check.arrays import Array, as_array, is_masked
from .._check.outputs import Output, Shortfall
from ._call import call_given
from ._operation import Operation
from .groups import call_grouped


def pool_block(
    operation: Operation, input: Any, windows: Windows, threads: int | None, out: Any = None, **inputs: Any
) -> tuple[Any, ...]:
    """An array for each output. `out` is as a public function takes it, and `inputs` are the others, by name."""
    run = call_given if inputs.get("regions") is None else call_grouped
    given = None if out is None else operation.listed(out)
    if not (operation.takes_masks and is_masked(input)):
        return run(operation, {"data": as_array(input, "input"), **inputs}, windows, given, threads)

    outputs = operation.outputs
    mask = None if np.ma.getmask(input) is np.ma.nomask else np.asarray(input.mask)
    plain = None if given is None else tuple(map(_unmasked, outputs, given))
    arrays = run(_with_masks(operation), {"data": np.asarray(input), "mask": mask, **inputs}, windows, plain, threads)
    masks = iter(arrays[len(outputs) :])
    results = list(arrays[: len(outputs)] if given is None else given)
    for i, output in enumerate(outputs):
        if not output.facts.takes_fill:
            continue
        short = next(masks)
        if output.layers is not None:
            short = _repeated(short, arrays[i])
        if given is None:
            results[i] = np.ma.MaskedArray(arrays[i], short, fill_value=fill_for(output, input))
        else:
            results[i].mask = short
    return tuple(results)


def _with_masks(operation: Operation) -> Operation:
    """The same outputs, which now need no fill, and behind them the masks of those that take one."""
    if operation.for_masked_arrays is None:
        values = [output._replace(shortfall=output.shortfall.under_mask()) for output in operation.outputs]
        masks = [
            Output("falls_short", np.dtype(bool), shortfall=_as_mask(output.shortfall))
            for output in values
            if output.facts.takes_fill
        ]
        operation.for_masked_arrays = operation.with_outputs(values + masks)
    return operation.for_masked_arrays


def _as_mask(rule: Shortfall) -> Shortfall:
    return Shortfall(rule.min_count, fill=1, ddof=rule.ddof)


def _repeated(short: Array, layers: Array) -> Array:
    mask = np.empty_like(layers, bool)
    mask[...] = short
    return mask


def _unmasked(output: Output, out: Any) -> Any:
    """The plain array under an `out` for a masked input."""
    if not output.facts.takes_fill:
        return out
    if not is_masked(out):
        raise TypeError(f"out must be a masked array, as input is, or the mask would be lost; got {type(out).__name__}")
    if out.hardmask or out.mask is not np.ma.nomask and not out.mask.flags.writeable:
        raise ValueError("out must have a mask that can be changed, got a hard or read-only one")
    return np.asarray(out)


def fill_for(output: Output, input: Any) -> Any:
    """What the result's ``filled()`` writes: the caller's fill, or the input's own if that has the result's dtype."""
    if output.shortfall.stated_fill is not None:
        return output.shortfall.stated_fill
    own = input.fill_value
    return own if input.dtype.type == output.dtype.type == np.asarray(own).dtype.type else None


def rearranged(function: Callable[..., Array], *arrays: Any) -> Any:
    """Applies a function that only moves elements to the data of some arrays, and if one is masked, to their masks."""
    data = function(*map(np.asarray, arrays))
    masked: Any = next(filter(is_masked, arrays), None)
    if masked is None:
        return data
    has_mask = any(np.ma.getmask(array) is not np.ma.nomask for array in arrays)
    mask = function(*map(np.ma.getmaskarray, arrays)) if has_mask else np.ma.nomask
    fill = masked.fill_value  # NumPy's default one may not fit the dtype
    return np.ma.MaskedArray(data, mask, fill_value=fill if np.asarray(fill).dtype.type == data.dtype.type else None)
