"""Work beyond a network's layers at fixed shapes. A task makes a library's job, given the library's name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from bench.field.filters import blocks, focal, moving, sentences
from bench.field.networks import changing, layer
from bench.field.regions import boxes, by_ids, by_offsets, overviews, resized
from bench.field.several import bands, envelope, fan, moments
from bench.field.shapes import by_area, by_volume, rounded
from bench.field.tables import by_group, by_time
from bench.libraries.job import Job


class Task(NamedTuple):
    job: Callable[[str], Job]
    peers: list[str]


def _task(peers: str, kind: Callable[..., Job], *args: Any, **options: Any) -> Task:
    return Task(lambda library: kind(library, *args, **options), peers.split())


_SERIES, _SHORT, _PANEL, _HD = (1_500_000,), (250_000,), (3000, 400), (1080, 1920)
_STEM, _ROLLERS = (4, 64, 112, 112), "bottleneck polars pandas"

# The first part of a name is its kind of work.
TASKS = {
    "changing-shapes/utterances": _task("torch", changing, "max_pool1d", [(1, 4), 64, (120, 999)], 2),
    "changing-shapes/sentences": _task("torch", changing, "adaptive_max_pool1d", [(1, 12), 100, (5, 260)], 1),
    "changing-shapes/tiles": _task("torch", changing, "avg_pool2d", [1, 1, (40, 100), (40, 100)], 2),
    "changing-shapes/photos": _task("torch", changing, "max_pool2d", [1, 24, (16, 72), (16, 72)], 3, 2, 1, last=True),
    "torch-layers/lenet": _task("torch", layer, "MaxPool2d", (1, 16, 10, 10), 2),
    "torch-layers/squeeze": _task("torch", layer, "AdaptiveAvgPool2d", (1, 192, 14, 14), 1),
    "torch-layers/transition": _task("torch", layer, "AvgPool2d", (1, 256, 28, 28), 2, last=True),
    "torch-layers/stem": _task("torch", layer, "MaxPool2d", _STEM, 3, 2, 1, last=True),
    "torch-layers/stem-training": _task("torch", layer, "MaxPool2d", _STEM, 3, 2, 1, last=True, training=True),
    "torch-layers/mixed-training": _task("torch", layer, "AvgPool2d", (4, 192, 35, 35), 3, 1, 1, training=True),
    "moving/mean-30": _task(_ROLLERS, moving, "mean", _SERIES, 30),
    "moving/mean-2000": _task(_ROLLERS, moving, "mean", _SERIES, 2000),
    "moving/max-20000": _task(_ROLLERS, moving, "max", _SERIES, 20_000),
    "moving/panel-with-gaps-50": _task("bottleneck pandas", moving, "mean", _PANEL, 50, gaps=0.03),
    "ranks/series-21": _task(f"scipy {_ROLLERS}", moving, "median", _SHORT, 21),
    "ranks/series-2001": _task(f"scipy {_ROLLERS}", moving, "median", _SHORT, 2001),
    "ranks/uint8-5": _task("opencv", focal, "median", "uint8", _HD, 5),
    "ranks/uint8-21": _task("opencv diplib", focal, "median", "uint8", (600, 800), 21),
    "ranks/uint16-17": _task("diplib scipy", focal, "median", "uint16", (400, 500), 17),
    "ranks/float32-3": _task("opencv diplib", focal, "median", "float32", _HD, 3),
    "ranks/labels-4": _task("tensorstore", blocks, "mode", (96, 160, 160), 4),
    "statistics/moving-std-250": _task(_ROLLERS, moving, "std", _SERIES, 250),
    "statistics/panel-std-50": _task("bottleneck pandas", moving, "std", _PANEL, 50, gaps=0.03),
    "statistics/focal-std-11": _task("opencv", focal, "std", "float32", _HD, 11),
    "statistics/block-std-10": _task("numpy", blocks, "std", (2000, 2000), 10),
    "statistics/reflected-mean-7": _task("opencv scipy", focal, "mean", "float32", _HD, 7),
    "statistics/masked-tokens": _task("numpy", sentences, (24, 160, 512)),
    "several/envelope-400": _task("numpy", envelope, (6_000_000,), 400),
    "several/bands-30": _task(_ROLLERS, bands, ["mean", "std"], _SERIES, 30),
    "several/panel-range-50": _task("bottleneck pandas", bands, ["min", "max"], _PANEL, 50),
    "several/utterance-moments": _task("numpy torch", moments, (24, 800, 256)),
    "several/fan-501": _task("polars pandas", fan, [0.1, 0.5, 0.9], _SHORT, 501),
    "footprints/dilation-uint8-3": _task("opencv diplib", rounded, "max", "uint8", _HD, 3),
    "footprints/background-uint16-20": _task("opencv diplib", rounded, "min", "uint16", (800, 1000), 20),
    "footprints/ball-uint16-4": _task("diplib", rounded, "max", "uint16", (48, 128, 160), 4),
    "footprints/ring-mean-12": _task("opencv diplib", rounded, "mean", "float32", (800, 1000), 12, inner=8),
    "footprints/std-6": _task("diplib", rounded, "std", "float32", (800, 1000), 6),
    "footprints/median-uint8-6": _task("skimage diplib", rounded, "median", "uint8", (400, 500), 6),
    "footprints/median-float32-2": _task("diplib", rounded, "median", "float32", (600, 800), 2),
    "footprints/majority-4": _task("skimage", rounded, "mode", "uint8", (400, 500), 4),
    "weights/cell-areas-5": _task("numpy torch", by_area, (16, 360, 720), 5),
    "weights/volumes-100": _task("bottleneck polars", by_volume, _SERIES, 100),
    "time/mean-10min": _task("polars pandas", by_time, "mean", 800_000, 600),
    "time/std-2min": _task("polars pandas", by_time, "std", 800_000, 120),
    "time/min-2h": _task("polars pandas", by_time, "min", 800_000, 7200),
    "time/median-10min": _task("polars pandas", by_time, "median", 150_000, 600),
    "time/sensors": _task("polars", by_time, "mean", 800_000, 20_000, series=300),
    "groups/sum-50": _task("numpy numbagg polars", by_group, "sum", (3_000_000,), 50),
    "groups/sum-700000": _task("numpy numbagg polars", by_group, "sum", (3_000_000,), 700_000),
    "groups/std-5000": _task("numbagg polars pandas", by_group, "std", (3_000_000,), 5000),
    "groups/std-700000": _task("numbagg polars pandas", by_group, "std", (3_000_000,), 700_000),
    "groups/median-5000": _task("polars pandas", by_group, "median", (1_500_000,), 5000),
    "groups/zonal-mean": _task("scipy polars", by_group, "mean", (1800, 1800), 600, side=15),
    "groups/zonal-median": _task("polars pandas", by_group, "median", (1800, 1800), 600, side=15),
    "regions/overviews": _task("tinybrain", overviews, (192, 192, 192), 3),
    "regions/thumbnail": _task("opencv", resized, "uint8", (1200, 1600, 3), (250, 333)),
    "regions/regrid": _task("opencv", resized, "float32", (1500, 3000), (640, 1280)),
    "regions/graphs": _task("numpy torch", by_offsets, (60_000, 96), 2500),
    "regions/messages": _task("torch", by_ids, (150_000, 48), 15_000),
    "regions/roi-align": _task("onnxruntime", boxes, (1, 256, 80, 120), 200, 7),
}
