"""Time whole networks in PyTorch, converted, and inside `enabled`, and print a table.

The three take turns, and a speed-up is the median of the turns' ratios, so that the machine's drift cancels.
"""

from __future__ import annotations

import argparse
import copy
import re
import statistics
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from time import perf_counter
from typing import Any

import torch
from torch import Tensor, nn

import fastpool.torch
from bench.networks import NETWORKS
from bench.timing import DEFAULT_THREADS


def step(model: nn.Module, batches: list[Tensor]) -> None:
    for batch in batches:
        if model.training:
            model.zero_grad()
            model(batch).square().mean().backward()
        else:
            with torch.inference_mode():
                model(batch)


def seconds(call: Callable[[], None], context: Callable[[], Any]) -> float:
    with context():
        call()  # changing ways empties the caches and lets the threads fall asleep, which a real loop does once
        start = perf_counter()
        call()
        return perf_counter() - start


def pooling_share(call: Callable[[], None]) -> float:
    """Of the time in PyTorch's operators, by its profiler. A global average's gradient is that of a mean."""
    with torch.autograd.profiler.profile() as profile:
        for _ in range(3):
            call()
    events = [event for event in profile.function_events if event.cpu_parent is None]
    pooling = [event for event in events if re.search("[Pp]ool|MeanBackward1", event.name)]
    return float(sum(event.cpu_time_total for event in pooling) / sum(event.cpu_time_total for event in events))


def compare(model: nn.Module, batches: list[Tensor], budget: float, least_turns: int) -> str:
    converted = fastpool.torch.convert(copy.deepcopy(model))
    torch.testing.assert_close(converted(batches[0]), model(batches[0]), rtol=1e-3, atol=1e-3)

    def take(change: Callable[[nn.Module], Any], context: Callable[[], Any] = nullcontext) -> float:
        change(model)  # one model serves all, since the places of its weights in memory move its time
        return seconds(partial(step, model, batches), context)

    ways = [
        partial(take, fastpool.torch.revert),
        partial(take, fastpool.torch.convert),
        partial(take, fastpool.torch.revert, fastpool.torch.enabled),
    ]
    turns: list[list[float]] = []
    end = perf_counter() + budget
    while perf_counter() < end or len(turns) < least_turns:
        times = {way: ways[way]() for way in [(len(turns) + i) % 3 for i in range(3)]}
        turns.append([times[way] for way in range(3)])
    before = statistics.median(turn[0] for turn in turns) / len(batches)
    gains = [statistics.median(turn[0] / turn[way] for turn in turns) for way in (1, 2)]
    share = pooling_share(partial(step, fastpool.torch.revert(model), batches))
    return f"{before * 1e3:.3g} | {share:.1%} | {gains[0]:.2f} | {gains[1]:.2f}"


def rows(only: str, budget: float, least_turns: int) -> Iterator[str]:
    for name, (build, shapes) in NETWORKS.items():
        for task in ("inference", "training") if re.search(only, name) else ():
            for layout in "contiguous", "channels-last":
                torch.manual_seed(0)
                model: Any = build().train(task == "training")
                batches = [torch.randn(shape) for shape in shapes]
                if layout == "channels-last":
                    model.to(memory_format=torch.channels_last)
                    batches = [batch.movedim(1, -1).contiguous().movedim(-1, 1) for batch in batches]
                yield f"| {name} | {task} | {layout} | {compare(model, batches, budget, least_turns)} |"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default="", metavar="REGEX", help="on the networks' names")
    parser.add_argument("--seconds", type=float, default=5, help="for each row")
    parser.add_argument("--turns", type=int, default=15, help="the least for each row")
    parser.add_argument("--threads", type=int, default=DEFAULT_THREADS)


def main(options: argparse.Namespace) -> None:
    torch.set_num_threads(options.threads)
    print("| network | task | format | PyTorch ms | pooling's share | `convert` | `enabled` |")
    print("|---|---|---|--:|--:|--:|--:|")
    for row in rows(options.only, options.seconds, options.turns):
        print(row, flush=True)
