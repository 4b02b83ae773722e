"""The graph that pools windows by time of a Dask array: one task for each chunk of results, with a halo of samples.

Where the samples or the windows aren't in the engine's order, tasks pick them from their chunks, there and back. But
where times rise and only ids interleave, each task can sort its own block.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._check.arrays import Array
from .._check.outputs import Output
from .._check.times import Times
from ._operation import Operation
from .blocks import Layout, Operand, as_chunk, blocks_of
from .cuts import cut_axis, edges_of
from .graphs import Graph, Index, Reads
from .masks import rearranged
from .orders import Order, inverse, order_of
from .pieces import Piece, joined, picked, with_positions
from .span_cuts import Stretch, stretches_of
from .spans import pool_sorted, pool_spans

_MOST_REREADS = 4  # of the mean sample, by blocks that sort their halos too; beyond that a shuffle is cheaper


class _Route(NamedTuple):
    """How some elements come together from the chunks that hold them."""

    picks: dict[int, Array]  # by chunk, the places within it
    order: Array  # in which the joined picks are wanted


class _Tasks(NamedTuple):
    """What all tasks of one call know."""

    operation: Operation
    threads: int
    operands: list[Operand]
    axis: int

    def pool_halos(self, stretch: Stretch, layouts: tuple[Layout, ...], *chunks: Any) -> Any:
        return self._pool(stretch, blocks_of(self.operands, layouts, chunks), stretch.run.low)

    def pool_interleaved(self, stretch: Stretch, ids: Array, layouts: tuple[Layout, ...], *chunks: Any) -> Any:
        """Sorting scatters the chunk's own windows among those of its halo, so all are computed."""
        blocks = blocks_of(self.operands, layouts, chunks)
        input = blocks.pop("input")
        samples = order_of(Times(stretch.times, rise=True), ids)
        results = pool_spans(self.operation, input, self.axis, samples, None, self.threads, None, **blocks)
        crop = functools.partial(np.take, indices=np.asarray(stretch.windows, np.intp), axis=self.axis - input.ndim)
        cropped = tuple([rearranged(crop, result) for result in results])
        return as_chunk(with_positions(self.operation, cropped, stretch.run.low))

    def pick_samples(self, places: Array, layouts: tuple[Layout, ...], *chunks: Any) -> Piece:
        return picked(blocks_of(self.operands, layouts, chunks), places, self.axis, layouts[0].shape[self.axis])

    def pool_picks(self, stretch: Stretch, sources: Array, order: Array, *pieces: Piece) -> Any:
        return self._pool(stretch, picked(joined(pieces, self.axis), order, self.axis, len(order)), sources)

    def _pool(self, stretch: Stretch, blocks: Piece, positions: Array | int) -> Any:
        input = blocks.pop("input")
        samples = stretch.times, stretch.ends, stretch.windows
        results = pool_sorted(self.operation, input, self.axis, *samples, self.threads, **blocks)
        return as_chunk(with_positions(self.operation, results, positions))

    def pick_results(self, places: Array, from_end: int, chunk: Any) -> Piece:
        """The axis is counted from the end, since quantiles may have one in front."""
        results = chunk if isinstance(chunk, tuple) else (chunk,)
        named = {output.statistic: result for output, result in zip(self.operation.outputs, results, strict=True)}
        return picked(named, places, from_end, results[0].shape[from_end])

    @staticmethod
    def join_results(order: Array, from_end: int, *pieces: Piece) -> Any:
        return as_chunk(tuple(picked(joined(pieces, from_end), order, from_end, len(order)).values()))


def build_graph(
    array: Any, axis: int, samples: Order, at: Order | None, operation: Operation, threads: int | None, **others: Any
) -> tuple[Any, ...]:
    """A lazy array for each output. `others` are `where` and `weights`, each None or with the input's axes."""
    # The caller may change its times before they are needed.
    samples = samples._replace(times=samples.times.copy())
    at = None if at is None else at._replace(times=at.times.copy())
    graph = Graph(operation, array, others, threads, axis, *samples, *(at or ()))
    tasks = _Tasks(operation, graph.threads, graph.operands, axis)
    stretches = stretches_of(samples, None if at is None else at.times, operation.span, graph.chunks[axis])
    chunks = [*graph.chunks[:axis], tuple(len(stretch.windows) for stretch in stretches), *graph.chunks[axis + 1 :]]

    if samples.places is None:
        pools = _with_halos(graph, tasks, stretches)
    else:
        pools = _with_picks(graph, tasks, stretches, inverse(samples.places))
    places = samples.places if at is None else at.places
    if places is None:
        for index, task in pools.items():
            graph.add_result(index, *task)
    else:
        in_order = {index: graph.add("sorted", index, *task) for index, task in pools.items()}
        _add_way_back(graph, tasks, in_order, places, chunks)
    return graph.results(chunks)


def build_interleaved_graph(
    array: Any, axis: int, times: Times, ids: Array, operation: Operation, threads: int | None, **others: Any
) -> tuple[Any, ...] | None:
    """As `build_graph`, but without a shuffle for ids that interleave. None where that doesn't serve."""
    if not times.rise or np.all(ids[:-1] <= ids[1:]) or any(map(_may_fail, operation.outputs)):
        return None
    samples, ids = Order(None, times.values.copy()), ids.copy()
    graph = Graph(operation, array, others, threads, axis, "interleaved", samples.times, ids)
    stretches = stretches_of(samples, None, operation.span, graph.chunks[axis])
    if sum(len(stretch.times) for stretch in stretches) > _MOST_REREADS * len(ids):
        return None
    tasks = _Tasks(operation, graph.threads, graph.operands, axis)
    for index, (layouts, pieces) in _reads_of(graph, axis, stretches).items():
        stretch = stretches[index[axis]]
        own_ids = ids[stretch.run.low : stretch.run.high]
        graph.add_result(index, tasks.pool_interleaved, stretch, own_ids, layouts, *pieces)
    return graph.results(graph.chunks)


def _may_fail(output: Output) -> bool:
    """For a window of a halo, which lacks some of its samples: by falling short, by overflow or by meeting `nodata`."""
    return output.shortfall.is_error or output.facts.takes_dtype and output.dtype.kind in "iu"


def _reads_of(graph: Graph, axis: int, stretches: list[Stretch]) -> dict[Index, Reads]:
    cuts = [cut_axis(edges_of(chunks), None) for chunks in graph.chunks]
    cuts[axis] = [stretch.cut for stretch in stretches]
    return graph.reads_in_turns(cuts)


def _with_halos(graph: Graph, tasks: _Tasks, stretches: list[Stretch]) -> dict[Index, tuple[Any, ...]]:
    """The function and the arguments that pool each block."""
    return {
        index: (tasks.pool_halos, stretches[index[tasks.axis]], layouts, *pieces)
        for index, (layouts, pieces) in _reads_of(graph, tasks.axis, stretches).items()
    }


def _with_picks(graph: Graph, tasks: _Tasks, stretches: list[Stretch], sources: Array) -> dict[Index, tuple[Any, ...]]:
    """As `_with_halos`. `sources` has the place that each sorted sample comes from."""
    reads = graph.reads([cut_axis(edges_of(chunks), None) for chunks in graph.chunks])
    edges = np.array(edges_of(graph.chunks[tasks.axis]))
    pools = {}
    for number, stretch in enumerate(stretches):
        own = sources[stretch.run.low : stretch.run.high]
        route = _route_of(own, edges)
        for index_at in _lines(graph.chunks, tasks.axis):
            pieces = []
            for chunk, places in route.picks.items():
                layouts, chunks = reads[index_at(chunk)]
                pieces.append(
                    graph.add("pick", (number, *index_at(chunk)), tasks.pick_samples, places, layouts, *chunks)
                )
            pools[index_at(number)] = tasks.pool_picks, stretch, own, route.order, *pieces
    return pools


def _add_way_back(
    graph: Graph, tasks: _Tasks, in_order: dict[Index, Any], places: Array, chunks: list[tuple[int, ...]]
) -> None:
    edges, from_end = np.array(edges_of(chunks[tasks.axis])), tasks.axis - len(chunks)
    for number, (first, stop) in enumerate(itertools.pairwise(edges)):
        route = _route_of(places[first:stop], edges)
        for index_at in _lines(chunks, tasks.axis):
            pieces = [
                graph.add(
                    "unsort", (number, *index_at(chunk)), tasks.pick_results, own, from_end, in_order[index_at(chunk)]
                )
                for chunk, own in route.picks.items()
            ]
            graph.add_result(index_at(number), tasks.join_results, route.order, from_end, *pieces)


def _route_of(places: Array, edges: Array) -> _Route:
    """For the elements at those places. If there is none, it picks nothing from the first chunk."""
    by_place = np.argsort(places)
    rising = places[by_place]
    parts = np.split(rising, np.searchsorted(rising, edges[1:-1]))
    picks = {chunk: part - edges[chunk] for chunk, part in enumerate(parts) if len(part)}
    return _Route(picks or {0: places}, inverse(by_place))


def _lines(chunks: Any, axis: int) -> list[Callable[[int], Index]]:
    """For each line of blocks along the axis, a function from a block's number in it to its index."""
    across = np.ndindex(*(len(own) for other, own in enumerate(chunks) if other != axis))
    return [functools.partial(_inserted, index, axis) for index in across]


def _inserted(index: Index, axis: int, number: int) -> Index:
    return *index[:axis], number, *index[axis:]
