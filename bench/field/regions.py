"""Pyramids, areas, segments and boxes."""

from __future__ import annotations

from functools import partial
from importlib import import_module

import numpy as np

import fastpool
from bench.case import Ints
from bench.field.data import gaussian, landscape
from bench.libraries.graphs import onnx_model, onnx_session
from bench.libraries.job import Job


def overviews(library: str, shape: Ints, levels: int) -> Job:
    volume = np.asfortranarray(landscape(shape, "uint16"))
    call = partial(fastpool.pyramid, volume, [(2, 2, 2)] * levels)
    if library == "tinybrain":
        call = partial(import_module(library).downsample_with_averaging, volume, (2, 2, 2), num_mips=levels)
    return Job(call, lambda result: np.concatenate([level.ravel() for level in result]))


def resized(library: str, dtype: str, shape: Ints, size: Ints) -> Job:
    image = landscape(shape, dtype)
    if library == "fastpool":
        return Job(partial(fastpool.area_pool, image, size, axes=(0, 1), dtype=dtype))
    cv2 = import_module("cv2")
    return Job(partial(cv2.resize, image, size[::-1], interpolation=cv2.INTER_AREA))


def by_offsets(library: str, shape: Ints, groups: int) -> Job:
    """The sum of each graph's nodes."""
    nodes = gaussian(shape)
    sizes = 1 + np.random.default_rng(1).multinomial(
        shape[0] - groups, np.random.default_rng(2).dirichlet([2] * groups)
    )
    offsets = np.cumsum([0, *sizes])
    if library == "fastpool":
        return Job(partial(fastpool.segment_pool, nodes, "sum", offsets=offsets))
    if library == "numpy":
        return Job(partial(np.add.reduceat, nodes, offsets[:-1]))
    torch = import_module(library)
    tensors = torch.arange(shape[0]), torch.from_numpy(nodes), torch.from_numpy(offsets[:-1])
    return Job(partial(torch.nn.functional.embedding_bag, *tensors, mode="sum"))


def by_ids(library: str, shape: Ints, groups: int) -> Job:
    """The sum of the messages to each node."""
    messages, ids = gaussian(shape), np.random.default_rng(1).integers(groups, size=shape[0])
    if library == "fastpool":
        return Job(partial(fastpool.segment_pool, messages, "sum", ids=ids, num_segments=groups))
    torch = import_module(library)
    index, source = torch.from_numpy(ids)[:, None].expand(shape), torch.from_numpy(messages)
    return Job(lambda: torch.zeros(groups, shape[1]).scatter_add_(0, index, source))


def boxes(library: str, shape: Ints, count: int, side: int) -> Job:
    features, rng = gaussian(shape), np.random.default_rng(1)
    corners = rng.uniform(0, np.array(shape[:1:-1]) - 33, (count, 2))
    rois = np.hstack([corners, corners + rng.uniform(4, 32, (count, 2))]).astype(np.float32)
    if library == "fastpool":
        batched = np.pad(rois, ((0, 0), (1, 0)))
        return Job(partial(fastpool.roi_align, features, batched, side, sampling_ratio=2, aligned=True))

    from onnx import helper

    inputs = {"features": features, "rois": rois, "images": np.zeros(count, np.int64)}
    node = helper.make_node("RoiAlign", list(inputs), ["y"], output_height=side, output_width=side, sampling_ratio=2)
    session = onnx_session(onnx_model([node], inputs, ["y"]), fastpool.get_num_threads())
    return Job(partial(session.run, None, inputs), lambda outputs: outputs[0])
