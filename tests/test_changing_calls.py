"""A call whose shape or window is new costs no more Python than a repeated one, and the caches never mix calls up."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastpool
from fastpool._inspect import traced
from tests import reference
from tests.calls import NAMES, sample_calls
from tests.checks import assert_equal, assert_same_bits


def python_calls(function, *args, **options):
    """The frames that a call enters, its own among them."""
    entered = []
    sys.setprofile(lambda frame, event, _: event == "call" and entered.append(frame.f_code.co_qualname))
    try:
        function(*args, **options)
    finally:
        sys.setprofile(None)
    return entered


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("roi")])
def test_a_new_shape_of_windows_takes_few_python_calls(rng, name):
    function = getattr(fastpool, name)
    function(*sample_calls(rng.random((1, 2, 5, 5), np.float32))[name])
    for shape in (1, 3, 7, 9), (2, 2, 11, 6):
        entered = python_calls(function, *sample_calls(rng.random(shape, np.float32))[name])
        assert 1 <= len(entered) <= 15, entered


def test_thousands_of_lengths_and_windows_take_one_python_call_each():
    x = np.ones(3100, np.float32)
    fastpool.max_pool1d(x, 2)
    for n in [*range(100, 3100)] * 2:
        assert python_calls(fastpool.max_pool1d, x[:n], n // 2, (n % 7 + 1,)) == ["max_pool1d"]


def test_more_options_than_are_remembered():
    x = np.full(2, 6.0)
    for divisor in [*range(1, 3000)] * 2:
        assert fastpool.avg_pool1d(x, 2, divisor_override=divisor).item() == 12 / divisor


def test_an_option_never_passes_for_an_equal_one_of_another_kind():
    x = np.ones(4)
    assert fastpool.avg_pool1d(x, 2, divisor_override=1).tolist() == [2, 2]
    for equal in 1.0, True:
        with pytest.raises(TypeError, match="divisor_override"):
            fastpool.avg_pool1d(x, 2, divisor_override=equal)
    for zero in 0.0, -0.0, np.float32(0), np.float32(-0.0):
        assert_same_bits(fastpool.max_pool(np.zeros(2), 2, nodata=zero), np.array([zero], float))
        assert_same_bits(fastpool.max_pool(x[:2], 2, where=False, fill_value=zero), np.array([zero], float))
        padded = fastpool.min_pool(x[:1], 2, 1, "causal", padding_mode="constant", padding_value=zero, where=True)
        assert_same_bits(padded, np.array([zero], float))


def test_a_dtypes_metadata_stays_with_its_own_call():
    for metadata in None, {"enum": {"A": 1}}, None, {"unit": "m"}:
        dtype = np.dtype("f4", metadata=metadata) if metadata else np.dtype("f4")
        assert fastpool.max_pool(np.ones(4, dtype), 2).dtype.metadata == metadata
        assert fastpool.sum_pool(np.ones(4), 2, dtype=dtype).dtype.metadata == metadata


def test_a_window_argument_that_can_change_is_read_again():
    x, kernel = np.arange(6), [2]
    assert fastpool.max_pool1d(x, kernel).tolist() == [1, 3, 5]
    kernel[0] = 3
    assert fastpool.max_pool1d(x, kernel).tolist() == [2, 5]


def test_threads_share_the_caches(rng):
    x = rng.random((40, 900), np.float32)
    expected = reference.max_pool1d(x, 3, 1)

    def pool_every_length(_):
        return all(np.array_equal(fastpool.max_pool1d(x[:, : n + 2], 3, 1), expected[:, :n]) for n in range(1, 899))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(pool_every_length, range(4)))


@pytest.mark.parametrize("geometry", [(2, 2), (1, 1), (3, 2)])
def test_unpooling_one_large_plane_runs_once_whether_or_not_its_windows_are_true(rng, geometry):
    x = rng.random((1, 1, 600, 600), np.float32)
    y, indices = fastpool.max_pool2d(x, 2, return_indices=True)
    with traced() as runs:
        actual = fastpool.max_unpool2d(y, indices, *geometry, output_size=x.shape)
    assert len(runs) == 1
    assert_equal(actual, reference.max_unpool2d(y, indices, 2))
