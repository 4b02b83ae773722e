"""What all Dask graphs share: the lazy arrays that they read, the pieces that make up a block, and their results."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.array.core import Array
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from .._check.arrays import is_dask, is_masked
from .._check.outputs import Output
from ._operation import Operation
from .blocks import Layout, Operand, checked_chunk, copy_halo
from .cuts import Cut, Run, edges_of, pieces_of

Index: TypeAlias = tuple[int, ...]  # of a block or a chunk
Reads: TypeAlias = tuple[tuple[Layout, ...], list[TaskRef]]  # a block's layout for each operand, and their pieces
_Layer: TypeAlias = tuple[str, dict[Any, Task]]  # a name, and its tasks
_BROADCAST = Cut((Run(0, 1),), 0)


class Graph:
    """The tasks of one call. One task gives a chunk of all outputs, so computing them together reads each chunk once.

    `others` are the inputs beside the array, by name: each None, or with its axes. At least one of all is a Dask array.
    `identity` has whatever else the results depend on.
    """

    def __init__(
        self, operation: Operation, array: Any, others: dict[str, Any], threads: int | None, *identity: Any
    ) -> None:
        others = {name: other for name, other in others.items() if other is not None}
        self._outputs = operation.outputs
        self._sources = _as_dask(array, *others.values())
        self.operands = [_operand(self._sources[0], "input", operation.takes_masks)]
        self.operands += [_operand(source, name, False) for source, name in zip(self._sources[1:], others, strict=True)]
        self.chunks: tuple[tuple[int, ...], ...] = self._sources[0].chunks
        # Dask already runs a task per core, so an OpenMP team in each would oversubscribe the machine.
        self.threads = threads or 1
        self._masked = is_masked(self.operands[0].meta)
        names = [(operand.name, source.name) for operand, source in zip(self.operands, self._sources, strict=True)]
        # A pickle of the operation would depend on which of its fields are the same object.
        self._token = tokenize(names, self._masked, repr(operation), threads, *identity)
        self._name = f"{self._outputs[0].statistic if len(self._outputs) == 1 else 'pool'}-{self._token}"
        self._layer: dict[Any, Task] = {}

    def reads(self, axes: list[list[Cut]]) -> dict[Index, Reads]:
        """For each block that these cuts along each axis make, in row-major order."""
        found = {}
        all_layouts = zip(*(_layouts(source.chunks, axes, self.chunks) for source in self._sources), strict=True)
        for index, layouts in zip(np.ndindex(*map(len, axes)), all_layouts, strict=True):
            pieces: list[TaskRef] = []
            for source, operand, layout in zip(self._sources, self.operands, layouts, strict=True):
                pieces += _fetch(self._layer, source.name, f"{operand.name}-halo-{self._token}", operand, layout)
            found[index] = layouts, pieces
        return found

    def reads_in_turns(self, axes: list[list[Cut]]) -> dict[Index, Reads]:
        """As `reads`, with empty pieces behind the others that make blocks run together if they share a chunk."""
        found = self.reads(axes)
        turns = _turns(self._layer, f"turn-{self._token}", self.chunks, axes)
        for (_, pieces), turn in zip(found.values(), turns, strict=True):
            pieces += turn
        return found

    def add(self, step: str, index: Index, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key: tuple[Any, ...] = f"{step}-{self._token}", *index
        self._layer[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def add_result(self, index: Index, function: Callable[..., Any], *arguments: Any) -> None:
        """The function gives that chunk of the one output, or a tuple with that of each."""
        leading = _leading_index(self._outputs[0]) if len(self._outputs) == 1 else ()
        key = self._name, *leading, *index
        self._layer[key] = Task(key, function, *arguments)

    def results(self, chunks: Sequence[tuple[int, ...]]) -> tuple[Any, ...]:
        """A lazy array for each output, once all those chunks are added."""
        shared = self._name, self._layer
        if len(self._outputs) == 1:
            return (_result(self._outputs[0], [shared], tuple(chunks), self._masked, self._sources),)
        results = []
        for number, output in enumerate(self._outputs):
            name = f"{output.statistic}-{self._token}"
            picks = {}
            for index in np.ndindex(*map(len, chunks)):
                key = name, *_leading_index(output), *index
                picks[key] = Task(key, operator.getitem, TaskRef((self._name, *index)), number)
            results.append(_result(output, [shared, (name, picks)], tuple(chunks), self._masked, self._sources))
        return tuple(results)


def _leading_index(output: Output) -> tuple[int, ...]:
    """An axis of quantiles is one chunk."""
    return () if output.layers is None else (0,)


def _result(output: Output, layers: list[_Layer], chunks: Any, masked: bool, sources: list[Any]) -> Any:
    if output.layers is not None:
        chunks = (output.layers,), *chunks
    meta = np.empty((0,) * len(chunks), output.dtype)
    return _collection(layers, chunks, np.ma.MaskedArray(meta) if masked and output.facts.takes_fill else meta, sources)


def _chunked_like(array: Any, other: Any) -> Any:
    """For an array in memory that broadcasts to a lazy one."""
    other = other[tuple(slice(None if stride else 1) for stride in other.strides)]  # undoes np.broadcast_to
    chunks = [own if sum(own) == n else (n,) for own, n in zip(array.chunks, other.shape, strict=True)]
    return da.from_array(other, tuple(chunks))


def _as_dask(array: Any, *others: Any) -> list[Any]:
    """The input, and the arrays that broadcast to it. Those that are in memory are chunked as a lazy one is."""
    if not is_dask(array):
        lazy = max(filter(is_dask, others), key=lambda other: other.size)
        chunks = [own if sum(own) == n else "auto" for own, n in zip(lazy.chunks, array.shape, strict=True)]
        array = da.from_array(array, tuple(chunks) if array.size else -1)
    sources = [array, *(other if is_dask(other) else _chunked_like(array, other) for other in others)]
    # An expression's keys and chunks are final only once it is optimized.
    return [source if isinstance(source, Array) else source.optimize() for source in sources]


def _operand(source: Any, name: str, takes_masks: bool) -> Operand:
    meta = checked_chunk(source._meta, name, takes_masks)
    return Operand(name, meta if is_masked(meta) else np.empty(0, source.dtype), takes_masks)


def _layouts(chunks: Any, axes: list[list[Cut]], like: Any) -> Iterator[Layout]:
    """Of each block of an array with these chunks, in row-major order. The input's chunks are `like`."""
    lengths, pieces = [], []
    for own, cuts, inputs in zip(chunks, axes, like, strict=True):
        edges, has_home = edges_of(own), own == inputs
        needed = [_BROADCAST] * len(cuts) if edges[-1] == 1 != sum(inputs) else cuts
        lengths.append([cut.length for cut in needed])
        pieces.append([pieces_of(cut, edges, has_home) for cut in needed])
    return map(Layout, itertools.product(*lengths), itertools.product(*pieces))


def _fetch(layer: dict[Any, Task], name: str, halo_name: str, operand: Operand, layout: Layout) -> Iterator[TaskRef]:
    """A halo gets a task of its own, so that only it travels between workers, and its chunk can be freed."""
    for pieces in itertools.product(*layout.pieces):
        chunk, region, _, halo = zip(*pieces, strict=True)
        key: tuple[Any, ...] = (name, *chunk)
        if any(halo):
            whole, key = key, (halo_name, *chunk, *(end for part in region for end in (part.start, part.stop)))
            layer[key] = Task(key, copy_halo, operand, region, TaskRef(whole))
        yield TaskRef(key)


def _turns(layer: dict[Any, Task], name: str, chunks: Any, axes: list[list[Cut]]) -> Iterator[list[TaskRef]]:
    """For each block, in row-major order, empty tasks to depend on, such that blocks that share a chunk run together.

    Dask starts with the tasks that have the most ancestors, counted once for each path, and breaks ties by name. Left
    to that, a rolling window in time would go map by map, and keep whole maps of chunks waiting for their neighbours.
    Each empty task has twice the ancestors of the one before, and a block depends on one for each bit of its turn.
    """
    counts, shared = [len(cuts) for cuts in axes], list(map(_shares_chunks, chunks, axes))
    if not any(shared):
        return itertools.repeat([], math.prod(counts))
    order = sorted(range(len(axes)), key=lambda axis: (shared[axis], -counts[axis]))
    turns = np.arange(math.prod(counts)).reshape([counts[axis] for axis in order]).transpose(np.argsort(order))
    # Low bits that stay 0 let turns outweigh real ancestors, and the turns of poolings that share along fewer axes.
    spare = 16 * sum(shared)
    bits: list[TaskRef] = []
    for bit in range(spare + (turns.size - 1).bit_length()):
        layer[name, bit] = Task((name, bit), _nothing, *bits)
        bits.append(TaskRef((name, bit)))
    return ([task for bit, task in enumerate(bits[spare:]) if turn >> bit & 1] for turn in turns.ravel().tolist())


def _shares_chunks(chunks: tuple[int, ...], cuts: list[Cut]) -> bool:
    edges = edges_of(chunks)
    read = [chunk for cut in cuts for chunk in {piece.chunk for piece in pieces_of(cut, edges, True)}]
    return len(set(read)) < len(read)


def _nothing(*_: None) -> None:
    pass


def _collection(layers: list[_Layer], chunks: Any, meta: Any, sources: list[Any]) -> Any:
    """An array of the sources' kind: under ``array.query-planning`` they are expressions.

    Each layer depends on the one before, and the last has the array's chunks.
    """
    name, last = layers[-1]
    if isinstance(sources[0], Array):
        graph = HighLevelGraph.from_collections(*layers[0], dependencies=sources)
        for (before, _), (own, tasks) in itertools.pairwise(layers):
            graph = HighLevelGraph({**graph.layers, own: tasks}, {**graph.dependencies, own: {before}})
        return Array(graph, name, chunks, meta=meta)
    from dask.array._array_expr._io import FromGraph

    keys = [key for key in last if key[0] == name]
    everything: dict[Any, Any] = {}
    for tasks in *(tasks for _, tasks in layers), *(source.dask for source in sources):
        everything.update(tasks)
    prefix, token = name.rsplit("-", 1)
    return type(sources[0])(
        FromGraph(everything, meta, chunks, keys, prefix + "-pool", _determ_token=f"{prefix}{token}")
    )
