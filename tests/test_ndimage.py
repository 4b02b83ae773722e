"""What fastpool.ndimage promises without SciPy. peers/test_ndimage.py compares the two."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastpool import ndimage

X = np.array([[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]], np.uint8)


def filtered(name, x, **options):
    own = {"rank_filter": (1,), "percentile_filter": (30,)}.get(name, ())
    return getattr(ndimage, name)(x, *own, size=3, **options)


def test_scipy_is_not_imported():
    code = "import sys; sys.modules['scipy'] = None; from fastpool import ndimage; ndimage.grey_opening([1, 2], 2)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ndimage.__all__)
class TestEachFunction:
    def test_output_is_filled_and_returned(self, name):
        for dtype in "u1", "i8", ">f4", "c16":
            output = np.full((3, 8), 77, dtype)[:, ::2]
            assert filtered(name, X, output=output) is output
            assert_array_equal(output, filtered(name, X, output=dtype), strict=True)
            assert_array_equal(output.real.astype(np.uint8), filtered(name, X))

    def test_output_may_be_the_input(self, name):
        x = X.copy()
        assert_array_equal(filtered(name, x, output=x), filtered(name, X))

    def test_an_empty_input(self, name):
        result = filtered(name, X[:, :0])
        assert (result.shape, result.dtype) == ((3, 0), np.uint8)

    def test_half_floats(self, name):
        assert_array_equal(filtered(name, X.astype("f2")), filtered(name, X.astype("f8")).astype("f2"), strict=True)

    def test_a_mask_is_not_dropped(self, name):
        with pytest.raises(TypeError, match="input is masked"):
            filtered(name, np.ma.masked_equal(X, 5))

    def test_a_pickle_has_its_public_name(self, name):
        stored = pickle.dumps(getattr(ndimage, name), 0)
        assert stored.startswith(f"cfastpool.ndimage\n{name}\n".encode())
        assert pickle.loads(stored) is getattr(ndimage, name)


@pytest.mark.parametrize("name", ["minimum_filter", "maximum_filter1d", "uniform_filter", "median_filter"])
def test_nan_reaches_its_own_windows_alone(name):
    assert np.isnan(filtered(name, [1, 1, np.nan, 1, 1, 1])).tolist() == [False, True, True, True, False, False]


@pytest.mark.parametrize("name", ["maximum_filter", "uniform_filter", "median_filter", "grey_closing"])
@pytest.mark.parametrize(("dtype", "offset"), [("i8", 2**62), ("u8", 2**64 - 10)])
def test_wide_integers_stay_exact(name, dtype, offset):
    shift = np.array(offset, dtype)
    assert_array_equal(filtered(name, X.astype(dtype) + shift) - shift, filtered(name, X))


def test_a_mean_is_truncated_once_and_towards_zero():
    assert ndimage.uniform_filter([[0, 1], [1, 2]], 2)[1, 1] == 1
    assert ndimage.uniform_filter([-1, -2], 2).tolist() == [-1, -1]
    assert ndimage.uniform_filter([True, True, False], 2).tolist() == [True, True, False]
    for size in range(1, 60):
        assert (ndimage.uniform_filter(np.ones(3), size, output=int) == 1).all()


def test_a_border_that_the_inputs_type_does_not_hold():
    x = np.uint8([7, 9])
    assert ndimage.minimum_filter(x, 3, mode="constant", cval=np.inf).tolist() == [7, 7]
    assert ndimage.maximum_filter(x, 3, mode="constant", cval=-1).tolist() == [9, 9]
    assert ndimage.maximum_filter(x, 3, mode="constant", cval=300).tolist() == [255, 255]
    assert ndimage.maximum_filter(x, 3, mode="constant", cval=300, output=np.int16).tolist() == [300, 300]
    assert ndimage.median_filter(x, 3, mode="constant", cval=7.5, output=float).tolist() == [7.5, 7.5]
    assert ndimage.uniform_filter(x, 3, mode="constant", cval=-4).tolist() == [4, 4]
    assert ndimage.uniform_filter(x, 3, mode="nearest", cval=np.nan).tolist() == [7, 8]


def test_the_height_of_a_flat_structure_never_wraps_an_integer():
    x, ones = np.uint8([0, 9, 255, 255]), np.ones(2)
    assert ndimage.grey_erosion(x, structure=ones, output=np.int16).tolist() == [-1, -1, 8, 254]
    assert ndimage.grey_erosion(x.astype(np.int64) - 2**62, structure=ones)[2] == 8 - 2**62
    assert ndimage.grey_opening(x, structure=ones).tolist() == ndimage.grey_opening(x, 2).tolist()
    for function in ndimage.grey_erosion, ndimage.grey_dilation:
        with pytest.raises(OverflowError, match="structure.*output="):
            function(x, structure=ones)


@pytest.mark.parametrize("output", ["f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i4", "u8", "i8"])
def test_a_float_result_of_integers_may_be_negative(dtype, output):
    x = np.array([3, 1, 4], dtype)
    assert ndimage.grey_erosion(x, structure=[5, 5], output=output).tolist() == [-2, -4, -4]
    assert ndimage.grey_dilation(x, structure=[-5, -5], output=output).tolist() == [-2, -1, -1]
    assert ndimage.white_tophat(x, 3, mode="constant", cval=9, output=output).tolist() == [-6, 0, -5]
    assert ndimage.black_tophat(x, 3, mode="constant", cval=0.5, output=output).tolist() == [-2.5, 2, -3.5]


def test_a_top_hat_of_integers_is_exact_in_any_type_that_it_fits():
    for dtype, output in ("i1", "u2"), ("i2", "f2"), ("i4", "f4"), ("i4", "u8"), ("i8", "f8"), ("i8", "u8"):
        low, high = np.iinfo(dtype).min // 2 - 1, np.iinfo(dtype).max // 2 + 1
        expected = np.array([0, high - low, 0], output)
        assert_array_equal(ndimage.white_tophat(np.array([low, high, low], dtype), 3, output=output), expected)
        assert_array_equal(ndimage.black_tophat(np.array([high, low, high], dtype), 3, output=output), expected)
    assert ndimage.white_tophat([2**60, 2**60 + 1, 2**60], 3, output=float).tolist() == [0, 1, 0]


@pytest.mark.parametrize("output", ["u1", "i1", "i4", "u8", "i8"])
@pytest.mark.parametrize("dtype", ["u1", "i8"])
def test_a_border_beyond_the_inputs_type_stops_at_the_ends_of_the_results(dtype, output):
    x, ends = np.array([7], dtype), np.iinfo(output)
    for cval, extreme, end in (1e30, "maximum_filter", ends.max), (-np.inf, "minimum_filter", ends.min):
        for name in extreme, "median_filter", "uniform_filter":
            assert filtered(name, x, mode="constant", cval=cval, output=output).tolist() == [end]


def test_without_an_axis_the_input_is_copied():
    for result in ndimage.median_filter(X, 3, axes=()), ndimage.uniform_filter(X, (0, 1)):
        assert_array_equal(result, X, strict=True)
        assert not np.shares_memory(result, X)
    assert ndimage.maximum_filter(np.float32(2), 3) == ndimage.white_tophat(2, 3) + 2 == 2


@pytest.mark.parametrize("name", ["minimum_filter", "rank_filter", "black_tophat"])
def test_a_size_beside_a_footprint_is_ignored_with_a_warning(name):
    with pytest.warns(UserWarning, match="ignoring size") as caught:
        result = filtered(name, X, footprint=np.ones((1, 2)))
    assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(result, getattr(ndimage, name)(X, *[1] * (name == "rank_filter"), size=(1, 2)))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("minimum_filter", {}, "size or footprint must be given"),
        ("minimum_filter", {"size": (3, 3, 3)}, "size must have an entry for each of the 2"),
        ("minimum_filter", {"size": -1}, "size must be from 0"),
        ("median_filter", {"size": 0}, "size must be from 1"),
        ("minimum_filter1d", {"size": 3, "axis": 2}, "axis is out of range"),
        ("uniform_filter", {"axes": (0, -2)}, "axes must be unique"),
        ("uniform_filter", {"origin": 2}, "invalid origin 2.*from -1 to 1"),
        ("uniform_filter", {"mode": "edge"}, "mode must be one of 'reflect'"),
        ("uniform_filter", {"mode": "constant", "cval": np.nan}, "cval is NaN"),
        ("uniform_filter", {"output": np.ones(3)}, "output must have the input's shape"),
        ("uniform_filter", {"output": np.broadcast_to(0, X.shape)}, "output must be writeable"),
        ("uniform_filter", {"output": "U3"}, "output must have a numeric dtype"),
        ("median_filter", {"size": 3, "mode": ["wrap", "mirror"]}, "sequence of modes"),
        ("median_filter", {"footprint": [1, 1]}, "footprint must have an axis for each of the 2"),
        ("maximum_filter", {"footprint": np.zeros((2, 2))}, "footprint must have a cell"),
        ("rank_filter", {"rank": 9, "size": 3}, "rank must be from -9 to 8"),
        ("percentile_filter", {"percentile": 101, "size": 3}, "percentile must be from -100 to 100"),
        ("grey_dilation", {"structure": np.eye(3)}, "structure must have one finite value.*footprint="),
    ],
)
def test_a_wrong_value_is_both_fastpools_error_and_scipys(name, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        getattr(ndimage, name)(X, **options)
    assert caught.errisinstance(RuntimeError)
