"""The accumulators, routes and tiles of plans that follow indices: see include/engine/scatter.h."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .._arithmetic import Math
from .._arrays import Shape
from .._axes import Axis, row_of
from .._codes import Family, Kind, Type
from .._core import ROUTE_TAPS
from .._windows import Window, ceil_div
from .tiling import Budget

F32_CHAIN, F64_CHAIN = 160, 800  # the most additions in a row that keep the error bound
ELEMENT_WORK = 40  # bytes that take as long to move as one index takes to follow
SHARED_WORK = 4 * ELEMENT_WORK  # what an index adds if two bands must each find out whose it is
ROUTED_ROW = 128  # values that pay for the route kernel's set-up
SPARSE = 16  # cells for each value, from which following an index twice costs little beside clearing them
PUT_CELLS, MEETING_CELLS = 1.5, 50  # take as long to clear and convert as a half float to be put, and to be added
BAND_OVERLAPS = 12  # a band is this many times higher than the rows that it shares


def band_window(w: Window | None, large: int, small: int) -> Window | None:
    """Which rows of values reach each row of the result, if all of them reach one."""
    if w is None or w.kind == Kind.ADAPTIVE:
        return w and w.adjoint()
    if w.before >= w.span or (small - 1) * w.stride - w.before >= large:
        return None
    return Window(small, w.span, w.stride, 1, w.before, 0, large, Kind.ADJOINT)


def _band_geometry(bands: Window) -> tuple[int, int, int]:
    """In rows of the result: the step and the span of a row of values, and what neighbouring bands share."""
    if bands.kind == Kind.ADAPTIVE:
        return 1, ceil_div(bands.count, bands.length) + 1, 1
    return bands.stride, bands.kernel, max(bands.kernel - bands.stride, bands.before % bands.stride)


def _shared_part(bands: Window, height: int) -> float:
    """Of the values, those that two bands read."""
    step, _, shared = _band_geometry(bands)
    return min(1, (ceil_div(bands.count, height) - 1) * ceil_div(shared, step) / bands.length)


def _band_height(bands: Window, count: int, least: int, sparse: bool) -> int:
    """For about `count` bands. Beyond the `least`, there are only as many as pay."""
    step, span, shared = _band_geometry(bands)
    count = min(count, max(least, bands.count // max(1, BAND_OVERLAPS * shared)))
    height = ceil_div(bands.count, count + count % 2 * (count > 1))
    if sparse and span > height:  # two bands may share any rows, which costs little if the values are few
        return min(span, ceil_div(bands.count, 2))
    return ceil_div(max(span, height), step) * step


def cut_tiles(
    axes: Sequence[Axis], bands: Window | None, size: int, copies: bool, work: int, sparse: bool, budget: Budget
) -> None:
    """Tiles are groups of planes; or bands of one, for the sake of threads or of scratch; or else some channels."""
    first, row = next(a for a, axis in enumerate(axes) if axis.is_pooled), row_of(axes)
    for axis in axes:
        axis.tile = axis.window.count

    def tile_bytes() -> int:
        return size * math.prod(max(a.tile, a.window.inputs_of(a.tile)) for a in axes)

    wanted = budget.tiles_for(max(work, 3 * tile_bytes()))
    limit = min(budget.near if copies else budget.far, tile_bytes() // wanted)
    for axis in axes[:first]:
        cuts = ceil_div(tile_bytes(), limit)
        axis.tile = ceil_div(axis.tile, 1 << (cuts - 1).bit_length())
    planes = math.prod(ceil_div(axis.window.count, axis.tile) for axis in axes[:first])
    for_threads = max(2, wanted // 2 // planes) if wanted > 1 and planes in (1, 3) else 1
    for_scratch = tile_bytes() // budget.far if copies else 1
    if bands and max(for_threads, for_scratch) > 1:
        height = _band_height(bands, max(for_threads, for_scratch), max(for_scratch, 1 + (planes == 1)), sparse)
        values = math.prod(axis.window.length for axis in axes)
        saved = work if planes == 1 else work / 2  # at best, and less where threads have planes to share
        pays = _shared_part(bands, height) * values * SHARED_WORK < saved
        if height < bands.count and (pays or copies and tile_bytes() > budget.most):
            axes[first].window, axes[first].tile = bands, height
    for axis in axes[row + 1 :]:
        if copies and tile_bytes() > budget.most:
            axis.tile = ceil_div(axis.tile, ceil_div(tile_bytes(), budget.most))


def _unshared(w: Window) -> float:
    """The places that the windows reach, for each of their taps."""
    if w.kind == Kind.ADAPTIVE:
        return w.length / (w.length + w.count - math.gcd(w.length, w.count))
    return min(1, w.length / w.count / math.gcd(w.stride, w.dilation) / w.most_taps)


def pays_to_route(axes: Sequence[Axis], windows: Sequence[Window], size: int, vector: int) -> bool:
    """Whether the windows lie side by side in the result, so that vectors of channels can write each cell once."""
    lanes, taps = vector // size, math.prod(w.kernel for w in windows)
    channels = math.prod(axis.window.count for axis in axes[row_of(axes) + 1 :])
    abut = all(
        (w.kind, w.span, w.stride, w.before) == (Kind.REGULAR, w.kernel, w.kernel, 0) and w.count * w.kernel <= w.length
        for w in windows
    )
    fits_lanes = size >= 4 and channels >= lanes and 1 < math.prod(w.length for w in windows) < 2**30
    return abut and fits_lanes and taps <= ROUTE_TAPS and channels * windows[-1].count >= ROUTED_ROW


def scatter_math(family: Family, data: Type, windows: Sequence[Window], plane: Shape, pooled: Shape) -> Math:
    """`windows` are those of the plane's axes, or none if they aren't known."""
    m = Math(family, data)
    if family != Family.SCATTER_ADD:
        return m
    if windows:
        meeting = math.prod(w.adjoint().most_taps for w in windows)
    else:
        meeting = math.prod(min(small, large - small + 1) for large, small in zip(plane, pooled, strict=True))
    m.lanes = Type.F64 if data == Type.F64 or meeting > F32_CHAIN else Type.F32
    m.one_by_one = meeting > (F64_CHAIN if data == Type.F64 else F64_CHAIN << 27)
    if data.size == 2 and m.lanes == Type.F32:
        alone = math.prod(map(_unshared, windows)) if windows else 0
        late = 0 if meeting == 1 else 1 - alone  # about this share finds its cell taken
        m.seldom_meet = math.prod(plane) / math.prod(pooled) >= PUT_CELLS + late * MEETING_CELLS
    return m
