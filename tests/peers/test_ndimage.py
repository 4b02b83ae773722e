"""fastpool.ndimage gives what scipy.ndimage gives, but where that is arbitrary or lossy."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage as theirs

from fastpool import ndimage as ours
from tests.arrays import arrange, choose
from tests.cases import flip, repeats
from tests.footprint_cases import random_footprint

MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
DTYPES = ["?", "u1", "i1", "u2", "i4", "i8", "f4", "f8"]
ALONG_ONE_AXIS = [name for name in ours.__all__ if name.endswith("1d")]
WITH_FOOTPRINT = [name for name in ours.__all__ if name not in ALONG_ONE_AXIS and name != "uniform_filter"]
# For a 1-d input, SciPy 1.17's ignore a footprint's holes, and write past an output of a narrower type.
SORTING = ["median_filter", "percentile_filter", "rank_filter"]
SHAPES = {
    "even": np.array([[1, 1, 0, 1], [0, 1, 1, 1]]),
    "lopsided": np.tri(3, 5),
    "hollow": np.pad(np.zeros((3, 2), bool), 1, constant_values=True),
    "off centre": np.array([[0, 0, 0], [0, 0, 0], [0, 1, 1]]),
}


def random_input(rng, rank, dtype):
    values = rng.integers(-40 if dtype[0] in "if" else 0, 2 if dtype == "?" else 60, rng.integers(5, 12, rank))
    return arrange(rng, values.astype(dtype))


def random_origins(rng, sizes):
    return [int(rng.integers(size)) - size // 2 for size in sizes]


def leading_arguments(rng, name, taps):
    if name == "rank_filter":
        return (int(rng.integers(-taps, taps)),)
    return (choose(rng, [0, 100, -100, 50, rng.uniform(-100, 100)]),) if name == "percentile_filter" else ()


def assert_agree(name, x, *args, **options):
    expected = getattr(theirs, name)(x.copy(), *args, **options)  # which may take a broadcast element for the border
    result = getattr(ours, name)(x, *args, **options)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    assert not np.shares_memory(result, x)
    slack = 1e-4 if name.startswith("uniform") else 0
    assert_allclose(result, expected, rtol=0, atol=slack, err_msg=f"{x.dtype} {x.shape} {args} {options}")


@pytest.mark.parametrize("name", ours.__all__)
def test_signature(name):
    def outline(library):
        return [(p.name, p.kind, p.default) for p in inspect.signature(getattr(library, name)).parameters.values()]

    assert outline(ours) == outline(theirs)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", WITH_FOOTPRINT)
def test_awkward_footprints(rng, name, mode):
    for cells in SHAPES.values():
        x, own = random_input(rng, 2, choose(rng, DTYPES)), leading_arguments(rng, name, np.count_nonzero(cells))
        for origin in 0, random_origins(rng, cells.shape):
            assert_agree(name, x, *own, footprint=cells, mode=mode, cval=1, origin=origin)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", WITH_FOOTPRINT)
def test_random_windows(rng, name, mode):
    for _ in repeats(15):
        x = random_input(rng, int(rng.integers(2 if name in SORTING else 1, 4)), choose(rng, DTYPES))
        axes = sorted(rng.permutation(x.ndim)[: rng.integers(x.ndim) + 1].tolist())
        sizes = tuple(rng.integers(1, 6, len(axes)).tolist())
        shape = {"footprint": random_footprint(rng, sizes)} if flip(rng) else {"size": sizes}
        origins = random_origins(rng, sizes)
        own = leading_arguments(rng, name, np.count_nonzero(shape.get("footprint", np.ones(sizes))))
        output = None if x.dtype == bool else choose(rng, [None, None, np.float64, "f4"])
        options = {"mode": mode, "cval": 1, "origin": origins, "output": output}
        assert_agree(name, x, *own, **shape, **options, axes=axes)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", SORTING)
def test_ranks_of_a_series(rng, name, mode):
    for size in range(1, 6):
        x, own = random_input(rng, 1, choose(rng, DTYPES)), leading_arguments(rng, name, size)
        options = {"mode": mode, "cval": 1, "origin": random_origins(rng, [size])[0]}
        assert_agree(name, x, *own, size, **options)
        cells, own = np.arange(size + 1) != 1, leading_arguments(rng, name, size)
        expected = getattr(theirs, name)(x[None], *own, footprint=cells, axes=1, **options)[0]
        assert_array_equal(getattr(ours, name)(x, *own, footprint=cells, **options), expected, strict=True)


@pytest.mark.parametrize("axes", [(2, 0), (-1, 1), (1, 2, 0)], ids=str)
@pytest.mark.parametrize("name", ["minimum_filter", "median_filter", "grey_opening"])
def test_axes_that_are_named_out_of_order(rng, name, axes):
    x, sizes, origin = rng.random((7, 8, 9)), (3, 5, 3)[: len(axes)], (1, -1, 0)[: len(axes)]
    for shape in {"size": sizes}, {"footprint": np.ones(sizes)}, {"footprint": rng.random(sizes) < 0.6}:
        assert_agree(name, x, **shape, origin=origin, axes=axes)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ALONG_ONE_AXIS)
def test_along_one_axis(rng, name, mode):
    for _ in repeats(15):
        x, size = random_input(rng, int(rng.integers(1, 4)), choose(rng, DTYPES[1:])), int(rng.integers(1, 30))
        axis, (origin,) = int(rng.integers(-x.ndim, x.ndim)), random_origins(rng, [size])
        output, cval = choose(rng, [(None, 3), (float, -2.5), (np.int32, -7)])
        assert_agree(name, x, size, axis, output, mode, cval, origin)


@pytest.mark.parametrize("name", ["uniform_filter", "minimum_filter", "maximum_filter"])
def test_a_mode_for_each_axis_of_a_box(rng, name):
    for _ in repeats(60):
        x = random_input(rng, int(rng.integers(1, 4)), choose(rng, DTYPES[1:]))
        sizes, modes = rng.integers(0, 9, x.ndim), [choose(rng, MODES) for _ in x.shape]
        origin = random_origins(rng, np.maximum(sizes, 1))
        assert_agree(name, x, sizes, output=float, mode=modes, cval=-2.5, origin=origin, axes=rng.permutation(x.ndim))


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_means(rng, dtype):
    x = (rng.normal(size=(6, 7)) + 1j * rng.normal(size=(6, 7))).astype(dtype)
    assert_agree("uniform_filter1d", x, 4, mode="constant", cval=2 - 3j)
    assert_agree("uniform_filter", x, (2, 3), output=np.complex128)


@pytest.mark.parametrize(("dtype", "height"), [("u1", 0), ("i4", 1), ("i8", -3), ("f4", 2.5)])
@pytest.mark.parametrize("name", [name for name in ours.__all__ if "filter" not in name])
def test_a_flat_structure(rng, name, dtype, height):
    x, cells = random_input(rng, 2, dtype), SHAPES["even"]
    for mode in "reflect", "constant":
        assert_agree(name, x, structure=np.full((2, 3), height), mode=mode, cval=5)
        assert_agree(name, x, footprint=cells, structure=np.where(cells, height, 9), mode=mode, cval=5, output=float)


def test_a_footprint_may_hold_any_numbers(rng):
    assert_agree("maximum_filter", rng.random((6, 7)), footprint=[[0.5, 0], [2, -1]])


def test_where_scipy_is_lossy():
    wide = 2**62 + np.array([1, 2, 6])
    assert_array_equal(ours.maximum_filter(wide, 2), wide)
    assert (theirs.maximum_filter(wide, 2) != wide).all()

    image = np.uint8([[0, 1], [1, 2]])
    assert ours.uniform_filter(image, 2)[1, 1] == 1
    assert theirs.uniform_filter(image, 2)[1, 1] == 0
