"""Pooling under masks, and the windows that fall short where the engine's fill doesn't settle them."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .. import _core
from .._check._windows import GIVEN
from .._check.arguments import Windows
from .._check.arrays import Array, as_array, is_masked
from .._check.reductions import Reduction
from ._call import Recipe, call_given
from .groups import call_grouped


def _counting(r: Reduction, family: int, dtype: Any) -> Reduction:
    """Of the taps that are valid for a reduction."""
    names = "omit_nan", "has_nodata", "nodata", "masked", "tallied", "padding", "min_count"
    return Reduction(family, np.dtype(dtype), **{name: getattr(r, name) for name in names})


@functools.lru_cache(maxsize=256)
def _recipes(r: Reduction, dtypes: tuple[Any, ...], identity: int) -> tuple[Recipe, Recipe | None]:
    """Of the result, and of the windows that fall short if any can. `identity` tells equal dtypes' metadata apart."""
    if dtypes[1] is not None or dtypes[2] is not None:
        r = r._replace(masked=True, min_count=r.fewest or 0)
    short = Recipe(_counting(r, _core.FP_SHORT, bool), dtypes, GIVEN) if r.min_count else None
    return Recipe(r, dtypes, GIVEN), short


def pool_block(
    r: Reduction, input: Any, where: Any, windows: Windows, threads: int | None, out: Any = None, regions: Any = None
) -> Any:
    """Pools an array in memory, which may be masked. `where` is None, or as `checked_where` gives it."""
    masked = r.fewest is not None and is_masked(input)
    data = np.asarray(input) if masked else as_array(input, "input")
    mask = np.asarray(input.mask) if masked and np.ma.getmask(input) is not np.ma.nomask else None
    inputs, run = ((data, where, mask), call_given) if regions is None else ((data, where, mask, regions), call_grouped)
    dtypes = tuple([None if array is None else array.dtype for array in inputs])
    recipe, shortfall = _recipes(r, dtypes, id(r.dtype))
    indexed = r.index_dtype is not None
    if not (masked or indexed or r.lacks_fill):
        return run(recipe, inputs, windows, out, threads)

    paired = len(r.dtypes) > 1
    target = _unmasked(out, paired) if masked and out is not None else out
    short = None if shortfall is None else run(shortfall, inputs, windows, None, threads)
    falls_short = short is not None and (indexed or not masked) and bool(short.any())
    if falls_short and r.lacks_fill and not masked:
        lack = f"a window has fewer than {r.fewest} valid taps"
        if regions is not None:
            lack = "a group is empty" if r.fewest == 1 else f"a group has fewer than {r.fewest} valid elements"
        advice = "give a fill_value" + ", or pass a masked array" * (regions is None)
        raise ValueError(f"{lack}, and a result of dtype {r.dtype} has no NaN to say so: {advice}")
    result = run(recipe, inputs, windows, target, threads)
    values = result[0] if paired else result
    if falls_short:
        np.copyto(values, r.dtype.type(r.fill_value) if r.stated_fill is None else r.stated_fill, where=short)
        np.copyto(result[1], -1, where=short)
    if not masked:
        return result
    if out is None:
        flags = np.zeros_like(values, bool) if short is None else short
        values = np.ma.MaskedArray(values, flags, fill_value=_fill_for(r, input))
    else:
        values = out[0] if paired else out
        values.mask = False if short is None else short
    return (values, result[1]) if paired else values


def count_taps(r: Reduction, input: Any, where: Any, windows: Windows, threads: int | None, dtype: Any) -> Array:
    """The valid taps of each window of `pool_block`."""
    counting = _counting(r, _core.FP_COUNT, dtype)._replace(fewest=0, min_count=0)
    return np.asarray(pool_block(counting, input, where, windows, threads))


def _unmasked(out: Any, paired: bool) -> Array | tuple[Any, ...]:
    """The plain arrays under the `out` of a masked input."""
    if paired and not (isinstance(out, tuple | list) and out):
        return out  # type: ignore[no-any-return]  # which the call refuses
    values = out[0] if paired else out
    if not is_masked(values):
        raise TypeError(
            f"out must be a masked array, as input is, or the mask would be lost; got {type(values).__name__}"
        )
    if values.hardmask or values.mask is not np.ma.nomask and not values.mask.flags.writeable:
        raise ValueError("out must have a mask that can be changed, got a hard or read-only one")
    return (np.asarray(values), *out[1:]) if paired else np.asarray(values)


def _fill_for(r: Reduction, input: Any) -> Any:
    """What the result's ``filled()`` writes: the caller's fill, or the input's own if that has the result's dtype."""
    if r.stated_fill is not None:
        return r.stated_fill
    own = input.fill_value
    return own if input.dtype.type == r.dtype.type == np.asarray(own).dtype.type else None
