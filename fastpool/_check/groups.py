"""From offsets or ids to the windows of groups, or an error. The engine checks each id where it uses it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from . import advice
from ._offsets import own_offsets
from .arguments import Shape, Window, Windows, integer, shown
from .arrays import Array, dask_stand_in, is_dask
from .integers import any_integers, exact_integers, nearest_integers
from .missing import short_error
from .outputs import Output

_STRAY_ID = 2**31 - 1  # from here on, an id beyond the elements' count is a label or a marker, and no group's number


class Groups(NamedTuple):
    windows: Windows  # the first has all the groups
    regions: Array  # the offsets or the ids, with as many axes as the input; ids may be a Dask array
    result_shape: Shape
    listed: Array | None = None  # the id of each group, unless that is its number


def id_beyond(id: int, count: int) -> IndexError:
    return IndexError(f"ids holds {shown(id)}, but the number of segments is {count}")


def checked_groups(shape: Shape, offsets: Any, ids: Any, num_segments: Any, axis: Any, listed: Any = None) -> Groups:
    """`listed` is the argument `groups`."""
    if (offsets is None) == (ids is None):
        raise ValueError("exactly one of offsets and ids must be given")
    first = checked_axis(axis, shape)
    if listed is not None:
        if ids is None or num_segments is not None:
            raise ValueError("groups lists the ids that are wanted, so it needs ids, and excludes num_segments")
        return _by_listed_ids(shape, _lazy_ids(ids) if is_dask(ids) else exact_integers(ids, "ids"), listed, first)
    count = None if num_segments is None else integer(num_segments, "num_segments", 0)
    if is_dask(ids):
        return _by_lazy_ids(shape, _lazy_ids(ids), count, first)
    return _by_ids(shape, ids, count, first) if offsets is None else _by_offsets(shape, offsets, count, first)


def refuse_sure_shortfall(groups: Groups, outputs: Sequence[Output]) -> None:
    """Raises if there are too few elements to go round, and a result has no fill. Nothing need be allocated to tell."""
    first, *_ = groups.windows.values()
    elements = math.prod([window.length for window in groups.windows.values()])
    for output in outputs:
        is_short = first.count * output.shortfall.min_count > elements
        if not (is_short and output.shortfall.is_error) or 0 in groups.result_shape:
            continue
        problem = f"make {first.count} groups of {elements} elements, so {short_error(output, True)}"
        if first.kind == _core.FP_OFFSETS or groups.listed is not None:
            raise ValueError(f"{'offsets' if groups.listed is None else 'ids and groups'} {problem}")
        if elements and (largest := int(groups.regions.max())) >= first.count:
            raise id_beyond(largest, first.count)
        raise ValueError(f"ids and num_segments {problem}, or list the ids that are wanted in groups=")


def refuse_stray_id(groups: Groups) -> None:
    """For a count of groups that follows from the largest id. Memory might be granted for them, and then run out."""
    first, *_ = groups.windows.values()
    if first.count > max(_STRAY_ID, groups.regions.size) and 0 not in groups.result_shape:
        raise _too_many(first.count)


def _too_many(count: int) -> MemoryError:
    return MemoryError(f"a result with {shown(count)} segments is too large to allocate; {advice.FOR_MANY_GROUPS}")


def checked_axis(axis: Any, shape: Shape) -> int:
    if not shape:
        raise ValueError("input must have at least one axis, got shape ()")
    return integer(axis, "axis", -len(shape), len(shape) - 1) % len(shape)


def _by_offsets(shape: Shape, offsets: Any, count: int | None, axis: int) -> Groups:
    given, length = nearest_integers(offsets, "offsets"), shape[axis]
    if given.ndim != 1 or not given.size:
        raise ValueError(f"offsets must have one axis, with an entry more than there are groups, got {given.shape}")
    if count not in (None, len(given) - 1):
        raise ValueError(f"num_segments must be None or {len(given) - 1}, as offsets says, got {shown(count)}")
    window, own = own_offsets(given, length, axis, len(shape))
    if window is None:
        at = int(np.argmax((own < np.append(0, own[:-1])) | (own > length)))
        written = int(offsets[at] if isinstance(offsets, list | tuple) else given[at])
        raise ValueError(f"offsets must never fall, and lie from 0 to {length}, but offsets[{at}] is {shown(written)}")
    return Groups({axis: window}, own, (*shape[:axis], window.count, *shape[axis + 1 :]))


def _by_ids(shape: Shape, ids: Any, count: int | None, axis: int) -> Groups:
    given, ids = ids, nearest_integers(ids, "ids")
    if isinstance(given, list | tuple) and count is not None and ids.size and ids.max() == 2**63 - 1:
        raise id_beyond(np.array(given, object).max(), count)
    _check_lengths(shape, ids, axis)
    if count is None or count == 0 or 0 in shape:  # without results the engine reads nothing
        needed = max(int(ids.max()) + 1, 0) if ids.size else 0
        if count is not None and needed > count:
            raise id_beyond(needed - 1, count)
        count = needed if count is None else count
    return _groups_of_ids(shape, ids, count, axis)


def _lazy_ids(ids: Any) -> Any:
    any_integers(dask_stand_in(ids, "ids"), "ids")
    return ids


def _by_lazy_ids(shape: Shape, ids: Any, count: int | None, axis: int) -> Groups:
    if count is None:
        raise ValueError("ids is a Dask array, so num_segments or groups must say which groups there are")
    _check_lengths(shape, ids, axis)
    return _groups_of_ids(shape, ids, count, axis)


def _by_listed_ids(shape: Shape, ids: Any, listed: Any, axis: int) -> Groups:
    _check_lengths(shape, ids, axis)
    if type(listed) is np.ndarray and listed.dtype.kind == "O":  # as NumPy holds integers beyond 64 bits
        listed = listed.tolist()
    wanted = any_integers(listed, "groups").copy()  # which can't change once it is checked
    if wanted.ndim != 1:
        raise ValueError(f"groups must have one axis, got shape {wanted.shape}")
    ordered = np.sort(wanted)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if repeated.size:
        raise ValueError(f"groups must list each id once, but has {shown(int(repeated[0]))} more often")
    return _groups_of_ids(shape, ids, len(wanted), axis, wanted)


def _possible_ids(listed: Array, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """Those of the listed ids that the dtype holds, at 64 bits, and the numbers of their groups."""
    least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
    if listed.dtype.kind != "O":
        own = np.iinfo(listed.dtype)
        least, greatest = listed.dtype.type(max(least, own.min)), listed.dtype.type(min(greatest, own.max))
    numbers = np.flatnonzero((least <= listed) & (listed <= greatest))
    return listed[numbers].astype(np.int64 if dtype.kind == "i" else np.uint64), numbers


def id_table(groups: Groups) -> Array | None:
    """An ``fp_id_table``, if ids are listed. The engine compares bits, and would take -1 for 2**64 - 1."""
    if groups.listed is None:
        return None
    ids, numbers = _possible_ids(groups.listed, groups.regions.dtype)
    return np.frombuffer(_core.id_table(ids.tobytes(), numbers.tobytes()), np.int64)


def group_numbers(ids: Array, count: int, listed: Array | None) -> Array:
    """The number of each id's group, or -1 for one that is skipped."""
    if listed is None:
        if ids.size and (largest := int(ids.max())) >= count:
            raise id_beyond(largest, count)
        numbers: Array = np.maximum(ids, -1, dtype=np.int64, casting="unsafe")
        return numbers
    possible, numbers = _possible_ids(listed, ids.dtype)
    if not len(possible):
        return np.full(ids.shape, -1)
    order = np.argsort(possible)
    rising = possible[order].astype(ids.dtype)
    nearest = np.searchsorted(rising[:-1], ids)
    return np.where(rising[nearest] == ids, numbers[order][nearest], -1)


def _check_lengths(shape: Shape, ids: Any, axis: int) -> None:
    if not ids.ndim or ids.shape != shape[axis : axis + ids.ndim]:
        raise ValueError(f"ids must have the lengths of input {shape} from axis {axis} on, got {ids.shape}")


def _window_of_ids(length: int, count: int) -> Window:
    return Window(_core.FP_IDS, length, count, length, 1, 1, 0, 0, 0)


def _groups_of_ids(shape: Shape, ids: Any, count: int, axis: int, listed: Array | None = None) -> Groups:
    if count >= 2**62:
        raise _too_many(count)
    end = axis + ids.ndim
    windows = {a: _window_of_ids(shape[a], count if a == axis else 1) for a in range(axis, end)}
    regions = ids[(None,) * axis + (...,) + (None,) * (len(shape) - end)]
    return Groups(windows, regions, (*shape[:axis], count, *shape[end:]), listed)
