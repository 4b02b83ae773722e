"""The programs in examples/ do what they say. `make docs` runs those of the gallery."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from skimage.measure import label
from skimage.morphology import local_maxima

import fastpool


def load(name):
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py")))


cnn, demo, peaks, pyramid = map(load, ["train_cnn", "demo", "peaks", "pyramid"])


def test_demo_checks_its_results_and_names_the_instruction_set(capsys):
    demo.main()
    output = capsys.readouterr().out
    assert f"instruction set: {fastpool.runtime_info()['isa']}" in output
    assert "Every result equals NumPy's" in output


def test_network_learns(capsys):
    cnn.main()
    losses = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert losses[0] > 1
    assert losses[-1] < 0.2


def test_network_follows_pytorch_whatever_its_buffers_held():
    rng = np.random.default_rng(1)
    network = cnn.Network(rng)
    network.grad_convolved.fill(np.nan)
    filters = torch.tensor(network.filters.T.reshape(-1, 1, cnn.KERNEL, cnn.KERNEL), requires_grad=True)
    weights = torch.tensor(network.weights, requires_grad=True)
    optimizer = torch.optim.SGD([filters, weights], cnn.LEARNING_RATE)
    ours, theirs = [], []
    for images, labels in cnn.batches(rng, 60):
        ours.append(network.step(images, labels))
        features = F.max_pool2d(F.conv2d(torch.from_numpy(images)[:, None], filters), cnn.POOL).relu()
        loss = F.cross_entropy(features.movedim(1, -1).flatten(1) @ weights, torch.from_numpy(labels))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        theirs.append(loss.item())
    assert_allclose(ours, theirs, rtol=1e-2)  # rounding may flip a near tie, and the runs then drift
    assert np.mean(ours[-10:]) < 0.9 * np.mean(ours[:10])


def test_saturated_blobs_count_once(capsys):
    peaks.main()
    assert "find_peaks finds 3:" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("heat", "expected"),
    [
        ([[1, 0, 1], [1, 0, 1], [1, 1, 1]], [[0, 0]]),
        ([[0, 1, 1, 1, 1, 2, 0]], [[0, 5]]),
        ([[0, 0], [0, 0]], []),
    ],
    ids=["u-shape", "shelf", "nothing"],
)
def test_awkward_plateaus(heat, expected):
    assert peaks.find_peaks(np.array(heat), threshold=0).tolist() == expected


@pytest.mark.parametrize("shape", [(200,), (40, 50), (9, 10, 11)])
def test_peaks_are_the_first_pixels_of_scikit_images_maxima(shape):
    heat = np.random.default_rng(0).integers(0, 3 ** len(shape), shape, np.uint8)
    regions = label(local_maxima(heat))
    expected = [np.argwhere(regions == region)[0].tolist() for region in range(1, regions.max() + 1)]
    assert peaks.find_peaks(heat, threshold=0).tolist() == sorted(expected)


@pytest.mark.parametrize(
    ("method", "shape"), [("mean", (21, 35, 18)), ("mode", (2, 9, 20, 17)), ("max", (37, 5)), ("median", (9, 17, 3))]
)
def test_pyramid_levels_come_from_the_full_resolution(tmp_path, capsys, method, shape):
    volume = np.random.default_rng(0).integers(60000, 60006, shape, np.uint16)
    source, destination = str(tmp_path / "volume.zarr"), str(tmp_path / "pyramid.zarr")
    zarr.create_array(source, data=volume, chunks=(10,) * len(shape))
    pyramid.main([source, destination, "--levels=3", f"--method={method}", "--block=12"])

    assert "100% Completed" in capsys.readouterr().out
    group = zarr.open_group(destination, mode="r")
    assert sorted(group) == ["1", "2", "3"]
    for level in 1, 2, 3:
        assert group[str(level)].dtype == np.uint16
        pool, options = getattr(fastpool, f"{method}_pool"), {"dtype": "u2"} if method in ("mean", "median") else {}
        assert_array_equal(
            group[str(level)][...], pool(volume, (2**level,) * min(len(shape), 3), ceil_mode=True, **options)
        )


@pytest.mark.parametrize("dtype", [">u2", "bool"])
@pytest.mark.parametrize("method", ["mean", "median", "max"])
def test_pyramid_of_swapped_bytes_and_of_bool(tmp_path, method, dtype):
    volume = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 60000, (8, 12)).astype(dtype)
    source, destination = str(tmp_path / "volume.zarr"), str(tmp_path / "pyramid.zarr")
    zarr.create_array(source, data=volume, zarr_format=2)  # which keeps the byte order
    pyramid.main([source, destination, "--levels=1", f"--method={method}"])

    level = zarr.open_group(destination, mode="r")["1"][...]
    assert level.dtype == volume.dtype.newbyteorder("=")
    assert_array_equal(level, np.rint(getattr(np, method)(volume.reshape(4, 2, 6, 2).astype(float), axis=(1, 3))))


def test_pyramid_overwrites_nothing(tmp_path):
    source = str(tmp_path / "volume.zarr")
    zarr.create_array(source, data=np.ones((4, 4, 4)))
    with pytest.raises(SystemExit, match="2"):
        pyramid.main([source, source])
    assert zarr.open_array(source, mode="r")[...].sum() == 64
