"""Each line of the tables in docs/coming-from/ gives the same on both sides.

A library's function here yields the names that its lines use, once for each input to try.
"""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpool

PAGES = sorted(page for page in Path(__file__).parents[2].glob("docs/coming-from/*.md") if page.stem != "index")
TABLES = dict(page.read_text("utf-8").removeprefix("# Coming from ").split("\n", 1) for page in PAGES)
LINES = [
    (library, *(cell.strip(" `") for cell in row.split("|")[1:-1]))
    for library, text in TABLES.items()
    for row in re.findall(r"^\|.*", text, re.MULTILINE)[2:]
]


def with_gaps(rng, shape):
    return np.where(rng.random(shape) < 0.08, np.nan, rng.normal(size=shape))


def pytorch(rng):
    import torch

    for shape in (2, 3, 8, 8), (1, 2, 7, 10):
        x = rng.normal(0, 20, shape).astype(np.float32)
        yield {"F": torch.nn.functional, "t": torch.from_numpy(x), "x": x}


def torch_scatter(rng):
    import torch

    x, ids, offsets = rng.normal(size=(30, 5)).astype(np.float32), 2 * rng.integers(4, size=30), np.array([0, 9, 9, 30])
    t, index, ptr = map(torch.from_numpy, (x, ids, offsets))
    tensors = {"torch": torch, "t": t, "index": index, "ptr": ptr, "zeros": torch.zeros(8, 5)}
    yield tensors | {"x": x, "ids": ids, "offsets": offsets, "n": 8}


def torchvision(rng):
    from .test_onnx import run_onnxruntime

    def roi_align(x, boxes, **attributes):
        return run_onnxruntime("RoiAlign", x, boxes[:, 1:], boxes[:, 0].astype(np.int64), opset=16, **attributes)[0]

    def roi_pool(*inputs, **attributes):
        return run_onnxruntime("MaxRoiPool", *inputs, opset=21, **attributes)[0]

    corners = np.sort(rng.uniform(-9, 120, (9, 2, 2)), 1).reshape(9, 4)
    x, boxes = rng.normal(size=(2, 3, 20, 30)), np.column_stack([rng.integers(2, size=9), corners])
    yield {"RoiAlign": roi_align, "MaxRoiPool": roi_pool, "x": np.float32(x), "boxes": np.float32(boxes)}


def tinybrain(rng):
    import tinybrain as tb

    x, labels = (
        rng.integers(60_000, size=(16, 24, 8), dtype=np.uint16),
        rng.integers(9, size=(4, 6, 2), dtype=np.uint32),
    )
    labels = labels.repeat(4, 0).repeat(4, 1).repeat(4, 2)
    labels[::2, ::2, ::2] = 77
    yield {"tb": tb, "x": np.asfortranarray(x), "labels": np.asfortranarray(labels)}


def tensorflow(rng):
    import tensorflow as tf

    for shape, r in ((2, 8, 8, 3), 1), ((1, 7, 10, 6), 2):
        x = rng.normal(size=shape).astype(np.float32)
        yield {"tf": tf, "layers": tf.keras.layers, "x": x, "C": shape[3], "r": r, "bias": 2.0, "a": 0.3, "b": 0.75}


def scipy(rng):
    from scipy import ndimage, signal

    for size in (5,), (2,), (3, 3), (4, 3), (3, 3, 3), (2, 4, 1):
        x = rng.normal(size=rng.integers(5, 10, len(size)))
        names = {"medfilt": signal.medfilt}
        cells = rng.permutation(np.prod(size)).reshape(size) % 3 != 1
        names |= {"cells": cells, "w": rng.uniform(1, 9, x.shape)}
        yield vars(ndimage) | names | {"x": x, "size": size, "r": int(rng.integers(np.prod(size)))}


def scipy_measurements(rng):
    from scipy import ndimage

    for shape in (9, 14), (4, 5, 6):
        yield vars(ndimage) | {
            "x": rng.random(shape),
            "labels": 70 * rng.integers(5, size=shape),
            "index": [210, 70, 140],
        }


def scikit_image(rng):
    from skimage import filters, measure, morphology, transform

    names = {"block_reduce": measure.block_reduce, "downscale_local_mean": transform.downscale_local_mean}
    names |= {"morphology": morphology, "disk": fastpool.disk}
    for k, levels in (3, 256), (5, 4):
        x = rng.integers(0, levels, (15, 22), np.uint8)
        yield names | {"rank": filters.rank, "x": x, "k": k, "mask": rng.random(x.shape) < 0.2}


def opencv(rng):
    import cv2

    for channels, dtype, k in ((), np.uint8, 3), ((3,), np.uint8, 4), ((4,), np.uint16, 5):
        shape = (24, 70, *channels)
        x, signed = rng.integers(0, np.iinfo(dtype).max, shape, dtype), rng.integers(-9, 9, shape, np.int16)
        names = {"cv2": cv2, "cells": cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (k + 3, k))}
        names["around"] = eval(re.search(r"`around` is `(.*?)`", TABLES["OpenCV"])[1], dict(names))
        yield names | {"x": x, "signed": signed, "h": 24, "w": 70, "k": k, "kh": k, "kw": k + 3}


def pandas(rng):
    import pandas as pd

    for k, m in (5, 1), (4, 3):
        x, table = with_gaps(rng, 61), with_gaps(rng, (30, 3))
        days = rng.permutation(61) // 7
        t = some_times(rng, 61)
        edges = np.arange(t[0], t[-1] + np.timedelta64(6, "m"), np.timedelta64(5, "m"))
        times = {"ts": pd.Series(x, t), "t": t, "edges": edges, "keys": rng.choice([-5, 3, 2**40], 61)}
        gaps = eval(re.search(r"`gaps` is `(.*?)`", TABLES["pandas"])[1])
        rows = {"s": pd.Series(x), "df": pd.DataFrame(table), "days": days, "x": x, "table": table, "k": k, "m": m}
        yield rows | times | {"gaps": gaps}


def some_times(rng, count):
    """Sorted, from a whole hour on, with ties and gaps."""
    minutes = np.cumsum([0, *rng.choice([0, 1, 1, 2, 12], count - 1)])
    return np.datetime64("2024-05-02T09:00", "us") + minutes.astype("m8[m]")


def polars(rng):
    import polars as pl

    columns = {"x": rng.normal(size=80), "t": some_times(rng, 80), "key": rng.choice([-5, 3, 2**40], 80)}
    yield {"df": pl.DataFrame(columns), "c": pl.col("x")}


def flox(rng):
    from flox import groupby_reduce

    labels = rng.choice([2, 5, 70, 900], (6, 9))
    yield {"groupby_reduce": groupby_reduce, "x": with_gaps(rng, (3, 6, 9)), "labels": labels, "wanted": [5, 6, 900]}


def numbagg(rng):
    import numbagg

    yield {"numbagg": numbagg, "x": with_gaps(rng, (3, 60)), "labels": rng.integers(-1, 4, 60), "n": 5}


def rasterstats(rng):
    import shapely
    from rasterio import Affine
    from rasterio.features import rasterize
    from rasterstats import zonal_stats

    polygons = [
        shapely.Point(107.3, 93.1).buffer(5),
        shapely.box(114.2, 82.4, 140, 97.7),
        shapely.box(100, 99.9, 101, 100),
    ]
    x = np.where(rng.random((20, 26)) < 0.1, -9999.0, rng.integers(6, size=(20, 26)))
    names = {"zonal_stats": zonal_stats, "polygons": polygons, "x": x, "affine": Affine(1, 0, 100, 0, -1, 100)}
    zones = eval(re.search(r"`zones` is `(.*?)`", TABLES["rasterstats"])[1], names | {"rasterize": rasterize})
    yield names | {"zones": zones}


def bottleneck(rng):
    import bottleneck as bn

    for shape, k, m in (60, 5, 1), ((9, 30), 4, 3), ((6, 2, 20), 3, 2):
        yield {"bn": bn, "x": with_gaps(rng, shape), "k": k, "m": m}


def xarray(rng):
    import xarray as xr

    from fastpool.xarray import coarsen, rolling

    array = xr.DataArray(with_gaps(rng, (6, 14)), {"y": np.arange(6), "x": np.arange(14) / 2})
    for a in array, xr.Dataset({"rain": array, "snow": array.T * 2}):
        w = xr.DataArray(rng.uniform(1, 9, (14, 6)), {"x": array.x, "y": array.y})
        yield {"coarsen": coarsen, "rolling": rolling, "a": a, "w": w, "k": 4, "m": 2}


def gdal(rng):
    for gaps in 0.03, 0.6:
        x = np.where(rng.random((20, 26)) < gaps, -9999, rng.normal(0, 5, (20, 26))).astype(np.float32)
        yield {"x": x, "whole": eval(re.search(r"`whole` is `(.*?)`", TABLES["GDAL"])[1])}


def grass(rng):
    for gaps in 0.05, 0.85:
        x = np.where(rng.random((20, 26)) < gaps, np.nan, 1.5 * rng.integers(6, size=(20, 26)))
        yield {"x": x, "near": eval(re.search(r"`near` is `(.*?)`", TABLES["GRASS"])[1])}


def astropy(rng):
    from astropy.convolution import Box2DKernel, convolve
    from astropy.nddata import block_reduce

    names = {"block_reduce": block_reduce, "convolve": convolve, "Box2DKernel": Box2DKernel}
    for k in 3, 5:
        yield names | {"x": with_gaps(rng, (16, 27)), "k": k}


def run_gdal(command, x, folder):
    """rasterio's wheel has no programs, but its GDAL library has the functions behind them, which take their words."""
    import rasterio

    program, *words = command.encode().split()
    source, result = folder / "source.tif", folder / "result.tif"
    result.unlink(missing_ok=True)
    place = rasterio.Affine(1, 0, 100, 0, -1, 100)
    with rasterio.open(source, "w", "GTiff", *x.shape[::-1], 1, transform=place, dtype=x.dtype, nodata=-9999) as file:
        file.write(x, 1)

    def call(name, *arguments):
        function = getattr(ctypes.CDLL(rasterio._base.__file__), f"GDAL{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    with rasterio.Env():
        dataset = call("Open", bytes(source), 0)
        if program == b"gdaldem":
            name, options, inputs = "DEMProcessing", "DEMProcessingOptions", (dataset, words.pop(0), None)
        elif program == b"gdalwarp":
            name, options, inputs = "Warp", "WarpAppOptions", (None, 1, ctypes.byref(dataset))
        else:
            assert program == b"gdal_translate"
            name, options, inputs = "Translate", "TranslateOptions", (dataset,)
        parsed = call(f"{options}New", (ctypes.c_char_p * (len(words) + 1))(*words), None)
        assert parsed
        call("Close", call(name, bytes(result), *inputs, parsed, None))
        call(f"{options}Free", parsed)
        call("Close", dataset)
    with rasterio.open(result) as file:
        return file.read(1)


def as_grass(command, x):
    """No wheel has GRASS. r.neighbors takes a statistic of the cells around each that are in the map and not null."""
    from scipy import ndimage, stats

    statistics = {"average": np.mean, "maximum": np.max, "range": np.ptp, "stddev": np.std, "sum": np.sum}
    statistics |= {"median": np.median, "mode": lambda cells: stats.mode(cells).mode, "count": len}
    size, method = re.fullmatch(r"r.neighbors(?: -c)? size=(\d+) method=(\w+)", command).groups()
    reach = int(size) // 2
    rows, columns = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    is_near = (rows**2 + columns**2 <= reach**2) | ("-c" not in command)

    def statistic(cells):
        known = cells[~np.isnan(cells)]
        return statistics[method](known) if known.size or method == "count" else np.nan

    return ndimage.generic_filter(x, statistic, footprint=is_near, mode="constant", cval=np.nan)


LIBRARIES = {
    "PyTorch": pytorch,
    "torch-scatter": torch_scatter,
    "torchvision": torchvision,
    "tinybrain": tinybrain,
    "TensorFlow and Keras": tensorflow,
    "SciPy": scipy,
    "SciPy's measurements": scipy_measurements,
    "scikit-image": scikit_image,
    "OpenCV": opencv,
    "pandas": pandas,
    "polars": polars,
    "flox": flox,
    "numbagg": numbagg,
    "rasterstats": rasterstats,
    "bottleneck": bottleneck,
    "xarray": xarray,
    "GDAL": gdal,
    "GRASS": grass,
    "astropy": astropy,
}


def test_every_library_has_a_table():
    assert {library for library, *_ in LINES} == set(LIBRARIES)


@pytest.mark.parametrize(("library", "there", "here", "notes"), LINES, ids=[line[1] for line in LINES])
def test_line(rng, tmp_path, library, there, here, notes):
    for inputs in LIBRARIES[library](rng):
        names = {"np": np} | inputs
        if library == "GDAL":
            theirs = run_gdal(there, names["x"], tmp_path)
        else:
            theirs = as_grass(there, names["x"]) if library == "GRASS" else eval(there, names)
        ours = eval(here, {name: getattr(fastpool, name) for name in fastpool.__all__} | names)
        if library == "xarray":
            import xarray as xr

            xr.testing.assert_allclose(ours, theirs)
        else:
            theirs = np.asarray(theirs, float)
            stated = re.search(r"Within (\S+),", notes)
            slack = float(stated[1]) if stated else 1e-5 if ours.dtype == np.float32 else 1e-7
            assert ours.shape == theirs.shape
            assert_allclose(ours, theirs, rtol=1e-6 if ours.dtype.kind == "f" else 0, atol=slack)
