"""Windows with a shape: `footprint=`, `disk` and `ball`."""

import math
from fractions import Fraction

import numpy as np
import pytest

import fastpool
from fastpool._inspect import small_tiles, traced
from tests import reference
from tests.arrays import DTYPES, choose, extreme_array, masked, random_array
from tests.cases import (
    ANY_AXES,
    PADDING_MODES,
    flip,
    methods_for,
    random_methods,
    repeats,
    sampled,
    statistics_options,
    with_keywords,
)
from tests.checks import assert_same_bits, check
from tests.footprint_cases import footprint_case, random_footprint
from tests.reference.statistics import STATISTICS
from tests.test_pool import as_lists, both, check_with_keywords

pytestmark = pytest.mark.kernels

CORNER = np.array([[1, 1], [1, 0]], bool)
GRID = np.arange(12).reshape(3, 4)
SHAPES = {
    "disk": fastpool.disk(4),
    "ring": fastpool.disk(6, inner=4.5),
    "even": np.pad(fastpool.disk(2.5), ((0, 1), (1, 0))),
    "lopsided": np.tri(5, 8, dtype=bool),
    "one tap": np.arange(15).reshape(3, 5) == 4,
    "long runs": np.arange(140).reshape(2, 70) % 67 > 1,
    "tall": np.arange(80).reshape(40, 2) % 37 > 0,
}


@pytest.mark.parametrize("method", STATISTICS)
def test_each_statistic(rng, method):
    borders = 0 if STATISTICS[method].gives == "indices" else 0.35
    for dtype in sampled(rng, DTYPES):
        x, windows = footprint_case(rng, dtype, special=True, borders=borders)
        check_with_keywords(rng, "pool", x, method, windows)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_lists(rng, dtype):
    for _ in repeats(2):
        x, windows = footprint_case(rng, dtype, special=True)
        check_with_keywords(rng, "pool", x, random_methods(rng, methods_for(windows)), windows)


@pytest.mark.parametrize("name", ANY_AXES)
def test_a_statistics_own_function(rng, name):
    for _ in repeats(3):
        x, options = with_keywords(rng, name, *footprint_case(rng, choose(rng, DTYPES), special=True))
        check(name, x, **options)


@pytest.mark.parametrize("method", ["sum", "mean", "var", "std"])
def test_values_near_the_ends_of_their_type(rng, method):
    for _ in repeats(5):
        x, windows = footprint_case(rng, choose(rng, [np.dtype(name) for name in ("f4", "f8", "i8", "u8")]))
        x = extreme_array(rng, x.shape, x.dtype.newbyteorder("="))
        check("pool", x, method, **windows | statistics_options(rng, method, x))


@pytest.mark.parametrize("shape", SHAPES)
def test_image_filters(rng, shape):
    """Rows of several vectors at stride 1, and sometimes colours behind them."""
    for _ in repeats(4):
        size = choose(rng, [(14, 75), (9, 30, 3)])
        x = random_array(rng, size, choose(rng, ["u1", "i2", "f4", "f8"]), special=flip(rng, 0.3))
        windows = {"footprint": SHAPES[shape], "axes": (0, 1), "padding": choose(rng, ["same", "same_lower"])}
        windows |= {"padding_mode": choose(rng, PADDING_MODES)} if flip(rng) else {}
        check_with_keywords(rng, "pool", x, choose(rng, methods_for(windows)), windows)


@pytest.mark.parametrize("mode", [None, *PADDING_MODES])
def test_a_footprint_larger_than_the_array(rng, mode):
    for _ in repeats(1):
        x = masked(rng, random_array(rng, (3, 5), choose(rng, ["u1", "f4"])))
        windows = {"footprint": random_footprint(rng, (17, 24)), "padding": "same"}
        windows |= {"padding_mode": mode} if mode else {}
        check("pool", x, methods_for(windows), q=0.3, **windows)


def test_very_many_scattered_taps(rng):
    x, cells = random_array(rng, (200, 202), "f4"), rng.random((200, 200)) < 0.5
    check("pool", x, ["max", "mean", "std", "median", "count", "argmin"], footprint=cells)


def test_a_million_scattered_taps_take_scratch_in_proportion_to_their_box(rng):
    x, cells = rng.integers(1000, size=(1500, 1501), dtype=np.int16), rng.random((1500, 1500)) < 0.45
    with traced() as runs:
        sums = fastpool.sum_pool(x, footprint=cells)
    assert sums.tolist() == [[x[:, :-1][cells].sum(), x[:, 1:][cells].sum()]]
    assert runs[0].scratch < 70 * cells.size


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_any_thread_count_gives_the_same_bits(rng, dtype):
    x, methods = rng.normal(3, 1, (60, 130)).astype(dtype), ["sum", "mean", "std", "median", "argmax"]
    for cells in SHAPES["ring"], SHAPES["long runs"]:
        with small_tiles():
            results = [fastpool.pool(x, methods, footprint=cells, padding="same", threads=n) for n in (1, 2, 5)]
        for result in results[1:]:
            assert_same_bits(result, results[0])


@both
class TestByHand:
    def test_the_stride_is_1_and_nothing_is_flipped(self, library):
        assert library.max_pool(GRID, footprint=CORNER).tolist() == [[4, 5, 6], [8, 9, 10]]
        assert library.max_pool(GRID, stride=(), footprint=CORNER[::-1]).tolist() == [[5, 6, 7], [9, 10, 11]]
        assert library.sum_pool(GRID, 2, 2, footprint=CORNER).tolist() == [[5, 11]]

    def test_a_full_footprint_has_a_stride_of_1_too(self, library):
        assert library.sum_pool([1, 2, 3, 4], footprint=[1, 1]).tolist() == [3, 5, 7]

    def test_its_axes_pair_with_those_that_are_named(self, library):
        gap = [[1, 0, 1]]
        assert library.sum_pool(GRID, footprint=gap, axes=(0, 1)).tolist() == [[2, 4], [10, 12], [18, 20]]
        assert library.sum_pool(GRID, footprint=gap, axes=(-1, 0)).tolist() == [[8, 10, 12, 14]]
        assert library.sum_pool(GRID, footprint=gap[0]).tolist() == [[2, 4], [10, 12], [18, 20]]

    def test_taps_that_all_lie_in_padding_fall_short(self, library):
        x, methods = np.array([4.0, 5, 6]), ["max", "count", "argmax", "median"]
        assert as_lists(library.pool(x, methods, padding=1, footprint=[1, 0, 0])) == {
            "max": ["nan", 4, 5],
            "count": [0, 1, 1],
            "argmax": [-1, 0, 1],
            "median": ["nan", 4, 5],
        }

    def test_a_nan_under_a_false_cell_is_no_tap(self, library):
        results = library.pool(np.array([1, np.nan, 3]), ["sum", "std", "min", "mode"], footprint=[1, 0, 1])
        assert as_lists(results) == {"sum": [4], "std": [1], "min": [1], "mode": [1]}


def test_a_full_footprint_runs_as_its_box(rng):
    x = rng.normal(size=(30, 70)).astype(np.float32)
    with traced() as runs:
        assert_same_bits(fastpool.mean_pool(x, footprint=np.ones((3, 5))), fastpool.mean_pool(x, (3, 5), 1))
    assert runs[0] == runs[1]


def test_a_footprint_that_is_changed_between_calls_is_read_again():
    cells = np.array([True, False, False])
    assert fastpool.sum_pool([1, 20, 300], footprint=cells).tolist() == [1]
    cells[:] = False, False, True
    assert fastpool.sum_pool([1, 20, 300], footprint=cells).tolist() == [300]


@pytest.mark.interface
class TestArguments:
    def test_output_shape(self, rng):
        for _ in repeats(20):
            x, windows = footprint_case(rng, np.dtype(bool))
            windows.pop("padding_value", None)
            assert fastpool.output_shape(x.shape, **windows) == reference.pool(x, "count", **windows).shape

    @pytest.mark.parametrize("size", [None, 2, (2,), [2, 2], np.array([2, 2])], ids=str)
    def test_a_kernel_size_may_repeat_its_shape(self, size):
        assert fastpool.max_pool(GRID, size, footprint=CORNER).shape == (2, 3)

    @pytest.mark.parametrize("function", [fastpool.max_pool, fastpool.output_shape], ids=lambda f: f.__name__)
    @pytest.mark.parametrize(
        ("options", "error", "message"),
        [
            ({}, TypeError, "kernel_size or footprint must be given"),
            ({"footprint": [[1, 2], [0, 1]]}, ValueError, "footprint must hold bools.*has 1 and 2.*footprint != 0"),
            ({"footprint": [1, np.nan]}, ValueError, "footprint.*NaN"),
            ({"footprint": [0, np.inf]}, ValueError, "footprint.*infinity"),
            ({"footprint": np.zeros((2, 2))}, ValueError, "footprint must have a true cell"),
            ({"footprint": np.ones((2, 0), bool)}, ValueError, "footprint must have a true cell"),
            ({"footprint": np.broadcast_to(True, (2**30, 2**30))}, MemoryError, "footprint of shape"),
            ({"footprint": 3}, ValueError, "footprint must be an array.*kernel_size"),
            ({"footprint": ["a", "b"]}, TypeError, "dtype of footprint"),
            ({"footprint": [[1], [1, 0]]}, ValueError, "footprint must be an array with a regular shape"),
            ({"footprint": np.ma.array([1, 0])}, TypeError, r"footprint is masked.*filled\(0\)"),
            ({"footprint": np.ones((1, 1, 2))}, ValueError, r"footprint must have no more axes than input"),
            ({"footprint": CORNER, "axes": 0}, ValueError, "footprint must have an axis for each of axes=0"),
            ({"footprint": [1, 0], "axes": (0, 1)}, ValueError, "footprint must have an axis for each of axes"),
            ({"footprint": CORNER, "axes": (1, -1)}, ValueError, "axes must not repeat"),
            ({"footprint": CORNER, "axes": (0, 2)}, ValueError, "axes must be at most 1"),
            ({"footprint": CORNER, "kernel_size": 3}, ValueError, r"kernel_size.*shape of footprint, \(2, 2\)"),
            ({"footprint": CORNER, "kernel_size": (2, None)}, ValueError, "kernel_size.*shape of footprint"),
            ({"footprint": CORNER, "kernel_size": (2, 2, 2)}, ValueError, "kernel_size.*shape of footprint"),
            ({"footprint": CORNER, "kernel_size": 2.0}, TypeError, "kernel_size must be an integer"),
            ({"footprint": fastpool.disk(2)}, ValueError, "no window fits on axis 0.*a footprint of length 5"),
            ({"footprint": CORNER, "padding": 2}, ValueError, "only padding.*a footprint of length 2"),
        ],
    )
    def test_errors_name_their_cause(self, function, options, error, message):
        with pytest.raises(error, match=message):
            function(GRID if function is fastpool.max_pool else GRID.shape, **options)

    def test_an_integer_window_without_taps_leaves_out_untouched(self):
        out = np.full(3, 7)
        with pytest.raises(ValueError, match="fill_value"):
            fastpool.max_pool(np.arange(3), padding=1, footprint=[0, 0, 1], out=out)
        assert out.tolist() == [7, 7, 7]


@pytest.mark.interface
class TestRoundFootprints:
    @pytest.mark.parametrize(("make", "rank"), [(fastpool.disk, 2), (fastpool.ball, 3)], ids=["disk", "ball"])
    @pytest.mark.parametrize(
        ("radius", "inner"), [(0, 0), (0.9, 0), (1, 1), (2.5, 0), (5, 3), (5, 5), (math.sqrt(13), math.sqrt(2))]
    )
    def test_cells_lie_between_the_two_distances(self, make, rank, radius, inner):
        cells, reach = make(radius, inner=inner), math.floor(radius)
        assert (cells.dtype, cells.shape) == (bool, (2 * reach + 1,) * rank)
        for place in np.ndindex(cells.shape):
            assert cells[place] == (inner <= math.sqrt(sum((i - reach) ** 2 for i in place)) <= radius)

    @pytest.mark.parametrize("radii", [(5, 5), (13, 26), (2.5, 1), (0, 3), (3, 7.5, 7.5), (15, 18, 15)], ids=str)
    def test_an_ellipse_keeps_the_cells_on_its_rim(self, radii):
        cells = (fastpool.disk if len(radii) == 2 else fastpool.ball)(radii)
        terms = [[(i / Fraction(r or 1)) ** 2 for i in range(-math.floor(r), math.floor(r) + 1)] for r in radii]
        np.testing.assert_array_equal(cells, sum(np.ix_(*terms)) <= 1, strict=True)

    @pytest.mark.parametrize(
        ("radius", "inner", "error", "message"),
        [
            *((radius, 0, ValueError, "radius must be a finite number") for radius in (-1, np.nan, np.inf, (1, -1))),
            ("3", 0, TypeError, "radius must be a real number"),
            ((1, 2, 3), 0, ValueError, "radius must be a number, or have one for each of 2 axes"),
            (2, 3, ValueError, "inner must be at most radius"),
            (2, -1, ValueError, "inner must be a finite number"),
            ((2, 3), 1, ValueError, "inner needs a single radius"),
            (1e9, 0, MemoryError, "radius"),
            (1e300, 0, MemoryError, "radius"),
        ],
    )
    def test_errors_name_their_cause(self, radius, inner, error, message):
        with pytest.raises(error, match=message):
            fastpool.disk(radius, inner=inner)


@pytest.mark.parametrize("shape", [(9, 9), (9, 9, 9)])
def test_a_footprint_in_place_of_the_size_is_told_its_keyword(shape):
    with pytest.raises(TypeError, match="kernel_size must hold integers.*footprint="):
        fastpool.median_pool(np.ones(shape), fastpool.disk(1))
