"""Planes and arrays of more than 2**31 elements. Pages of zeros that are only read take no memory."""

import numpy as np
import pytest

import fastpool

pytestmark = pytest.mark.huge

ROWS, COLUMNS = 2**15 + 2, 2**16
PLACES = [5, 2**31 + 3, ROWS * COLUMNS - 1]


@pytest.fixture(scope="module")
def x():
    flat = np.zeros(ROWS * COLUMNS, np.int8)
    flat[PLACES] = 1, 2, 3
    return flat.reshape(ROWS, COLUMNS)


def test_values_and_indices_in_one_plane(x):
    values, indices = fastpool.max_pool2d(x, (2, COLUMNS // 2), return_indices=True)
    assert values[values != 0].tolist() == [1, 2, 3]
    assert indices[values != 0].tolist() == PLACES


def test_one_window_holds_it_all(x):
    assert [a.item() for a in fastpool.adaptive_max_pool1d(x.ravel(), 1, True)] == [3, PLACES[-1]]
    assert fastpool.sum_pool(x, x.shape).item() == 6


@pytest.mark.parametrize("channels_last", [False, True])
def test_many_planes(x, channels_last):
    y = fastpool.max_pool2d(x.reshape(-1, 32, 32, 64), 32, channels_last=channels_last)
    assert y[y != 0].tolist() == [1, 2, 3]
    assert np.nonzero(y)[0].tolist() == [place // COLUMNS for place in PLACES]


def test_a_sum_and_a_count_past_32_bits():
    x = np.broadcast_to(np.full(COLUMNS, 255, np.uint8), (ROWS, COLUMNS))
    assert fastpool.sum_pool(x, x.shape).item() == 255 * x.size
    assert fastpool.adaptive_avg_pool2d(x, 1).item() == 255


def test_valid_taps_are_counted_past_32_bits_along_a_long_row():
    row = np.r_[np.zeros(256), np.ones(44)].astype(np.uint8)
    y = fastpool.min_pool(np.broadcast_to(row, (2**23, 300)), (2**23, 256), 1, nodata=0)
    assert y.tolist() == [[0] + [1] * 44]


def test_a_wrapped_border_and_a_mask_reach_past_32_bits(x):
    flat, step = x.ravel(), PLACES[1] + 1
    y = fastpool.max_pool(flat, 1, step, ((1, 0),), padding_mode="wrap", where=flat, fill_value=-1)
    assert y.tolist() == [3, 2]


def test_unpooling():
    y = fastpool.max_unpool2d(np.array([[1, 2, 3]], np.int8), [PLACES], 2, output_size=(ROWS, COLUMNS))
    assert y.ravel()[PLACES].tolist() == [1, 2, 3]
    assert np.count_nonzero(y) == 3


def test_groups_and_areas(x):
    values, indices = fastpool.segment_pool(x.ravel(), "max", offsets=[0, 9, x.size], return_indices=True)
    assert (values.tolist(), indices.tolist()) == ([1, 3], [PLACES[0], PLACES[2]])
    ids = np.broadcast_to(np.arange(COLUMNS, dtype=np.int32) // (COLUMNS - 1), x.shape)
    assert fastpool.segment_pool(x, "max", ids=ids, num_segments=2, fill_value=0).tolist() == [2, 3]
    assert fastpool.area_pool(x, (3, 3)).sum() == pytest.approx(6 * 9 / x.size)
