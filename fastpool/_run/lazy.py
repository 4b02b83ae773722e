"""The graph that pools a Dask array: one task per result chunk, fed with the pieces of input that its windows touch."""

from __future__ import annotations

import functools
import itertools
from typing import Any

from .._check.arguments import Windows
from ._operation import Operation
from .blocks import pool_pieces
from .cuts import cut_axis, edges_of
from .graphs import Graph


def build_graph(
    array: Any, windows: Windows, operation: Operation, threads: int | None, footprint: Any = None, **others: Any
) -> tuple[Any, ...]:
    """A lazy array for each output.

    `others` are `where` and `weights`, each None or with the input's axes. They or the input have a Dask array.
    """
    graph = Graph(operation, array, others, threads, repr(windows), footprint)
    axes = [cut_axis(edges_of(chunks), windows.get(axis)) for axis, chunks in enumerate(graph.chunks)]
    pool = functools.partial(pool_pieces, operation, graph.threads, footprint, graph.operands)
    blocks = graph.reads_in_turns(axes)
    for (index, (layouts, pieces)), cuts in zip(blocks.items(), itertools.product(*axes), strict=True):
        graph.add_result(index, pool, layouts, tuple(cut.window for cut in cuts), *pieces)
    return graph.results([tuple(cut.result_length for cut in cuts) for cuts in axes])
