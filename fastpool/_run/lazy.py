"""The graph that pools a Dask array: one task per result chunk, fed with the pieces of input that its windows touch."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.array.core import Array
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from .._check.arguments import Windows
from .._check.arrays import is_dask, is_masked
from .._check.outputs import Output
from ._operation import Operation
from .blocks import Layout, Operand, checked_chunk, copy_halo, pool_pieces
from .cuts import Cut, Run, cut_axis, edges_of, pieces_of

_Layer: TypeAlias = tuple[str, dict[Any, Task]]  # a name, and its tasks
_BROADCAST = Cut((Run(0, 1),), 0)


def build_graph(
    array: Any, windows: Windows, operation: Operation, threads: int | None, footprint: Any = None, **others: Any
) -> tuple[Any, ...]:
    """A lazy array for each output. One task pools a block for all, so computing them together reads each chunk once.

    `others` are `where` and `weights`, each None or with the input's axes. They or the input have a Dask array.
    """
    others = {name: other for name, other in others.items() if other is not None}
    sources = _as_dask(array, *others.values())
    operands = [_operand(sources[0], "input", operation.takes_masks)]
    operands += [_operand(source, name, False) for source, name in zip(sources[1:], others, strict=True)]
    masked = is_masked(operands[0].meta)
    like = sources[0].chunks
    axes = [cut_axis(edges_of(chunks), windows.get(axis)) for axis, chunks in enumerate(like)]
    # A pickle of the operation would depend on which of its fields are the same object.
    names = [(operand.name, source.name) for operand, source in zip(operands, sources, strict=True)]
    token = tokenize(names, masked, repr(windows), footprint, repr(operation), threads)
    # Dask already runs a task per core, so an OpenMP team in each would oversubscribe the machine.
    pool = functools.partial(pool_pieces, operation, threads or 1, footprint, operands)

    outputs = operation.outputs
    name = f"{outputs[0].statistic if len(outputs) == 1 else 'pool'}-{token}"
    leading = _leading_index(outputs[0]) if len(outputs) == 1 else ()
    layer: dict[Any, Task] = {}
    turns = _turns(layer, f"turn-{token}", like, axes)
    all_layouts = zip(*(_layouts(source.chunks, axes, like) for source in sources), strict=True)
    indices = list(np.ndindex(*map(len, axes)))
    for index, cuts, layouts, turn in zip(indices, itertools.product(*axes), all_layouts, turns, strict=True):
        inputs: list[TaskRef] = []
        for source, operand, layout in zip(sources, operands, layouts, strict=True):
            inputs += _fetch(layer, source.name, f"{operand.name}-halo-{token}", operand, layout)
        key = name, *leading, *index
        layer[key] = Task(key, pool, layouts, tuple(cut.window for cut in cuts), *inputs, *turn)

    chunks = tuple(tuple(cut.result_length for cut in cuts) for cuts in axes)
    if len(outputs) == 1:
        return (_result(outputs[0], [(name, layer)], chunks, masked, sources),)
    results = []
    for number, output in enumerate(outputs):
        own_name = f"{output.statistic}-{token}"
        picks = {}
        for index in indices:
            key = own_name, *_leading_index(output), *index
            picks[key] = Task(key, operator.getitem, TaskRef((name, *index)), number)
        results.append(_result(output, [(name, layer), (own_name, picks)], chunks, masked, sources))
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
