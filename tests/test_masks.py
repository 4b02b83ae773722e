"""`where`, `fill_value` and masked arrays. test_any_axes.py draws them at random."""

from collections import UserList, deque

import numpy as np
import pytest

import fastpool
from tests.arrays import DTYPES, arrange, choose, limits, random_array
from tests.calls import NAMES, sample_calls
from tests.cases import ANY_AXES, repeats, value_options
from tests.checks import assert_equal, check

pytestmark = pytest.mark.kernels

NAN = np.nan
GAPS = np.ma.array([1, 2, 3, 4, 5, 6], mask=[0, 1, 1, 1, 0, 0], dtype=np.int16)


@pytest.mark.parametrize("name", ANY_AXES)
def test_padded_batches(rng, name):
    """The engine trims what such masks leave out, rather than reading it."""
    for _ in repeats(5):
        shape = 4, int(rng.integers(20, 90)), choose(rng, [1, 5, 40])
        x = arrange(rng, random_array(rng, shape, choose(rng, DTYPES), special=True))
        first, last = np.sort(rng.integers(shape[1] + 1, size=(2, 4, 1, 1)), 0)
        at = np.arange(shape[1])[:, None]
        window = choose(rng, [{"kernel_size": None}, {"kernel_size": 4}, {"kernel_size": 5, "stride": 1, "padding": 2}])
        options = window | value_options(rng, name, x) | {"min_count": choose(rng, [1, 3]), "fill_value": 1}
        check(name, x, axes=1, where=(at >= first * rng.integers(2)) & (at < last), **options)


def test_a_nan_that_where_leaves_out_has_no_effect(isa):
    for name, expected in {"max": 3, "mean": 2, "sum": 4, "std": 1, "median": 2, "mode": 1}.items():
        assert getattr(fastpool, f"{name}_pool")([1, NAN, 3, np.inf], 4, where=[1, 0, 256, 0]).item() == expected


def test_the_fill_is_fill_value_then_nodata_then_nan():
    x, where = np.float32([1, 2, 3, 4]), [0, 0, 1, 1]
    for options, fill in ({"fill_value": 7, "nodata": 9}, 7), ({"nodata": 9}, 9), ({}, NAN):
        assert_equal(fastpool.max_pool(x, 2, where=where, **options), np.float32([fill, 4]))


@pytest.mark.parametrize("name", ["max_pool", "min_pool", "sum_pool", "mode_pool"])
@pytest.mark.parametrize("missing", [{"where": [1, 1, 1, 1, 0]}, {"min_count": 2}], ids=str)
def test_an_integer_result_needs_a_fill_only_if_a_window_falls_short(name, missing):
    x, function, out = np.arange(5), getattr(fastpool, name), np.full(3, 77)
    assert_equal(function(x, 2, **missing), function(x, 2))
    with pytest.raises(ValueError, match="fill_value"):
        function(x, 2, ceil_mode=True, **missing, out=out)
    assert (out == 77).all()


def test_a_sum_of_nothing_may_be_zero():
    for x in np.int8([1, 2, 3, 4]), np.float32([1, 2, 3, 4]):
        assert fastpool.sum_pool(x, 2, where=[0, 0, 1, 1], min_count=0, fill_value=9).tolist() == [0, 7]
    assert fastpool.sum_pool(GAPS, 2, min_count=0).tolist() == [1, 0, 11]


def test_a_valid_result_may_equal_nodata_where_something_else_marks_the_gaps():
    assert fastpool.mean_pool([-1, 1, 0, 0], 2, nodata=0, fill_value=0).tolist() == [0, 0]
    assert fastpool.mean_pool(np.ma.array([-1, 1, 0, 0]), 2, nodata=0).tolist() == [0, None]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_missing_tap_never_wins_a_tie_with_the_types_limit(dtype):
    ends = limits(dtype) if dtype.kind in "biu" else (-np.inf, np.inf)
    for name, value in zip(["max_pool", "min_pool"], ends, strict=True):
        x, where = np.full(90, value, dtype), np.tile([0, 1, 1, 0, 0, 0], 15)
        _, indices = check(name, x, 3, where=where, fill_value=0, return_indices=True)
        assert indices[:4].tolist() == [1, -1, 7, -1]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_modes_of_floats(isa, dtype):
    x = np.array([[0.0, -0.0, -1, 2], [NAN, 1, 1, 1], [np.inf, np.inf, 1, 2], [0.5, 0.25, 0.5, 0.25]], dtype)
    assert_equal(fastpool.mode_pool(x, 4, axes=1).ravel(), np.array([0, NAN, np.inf, 0.25], dtype))
    assert fastpool.mode_pool(x[1], 4, nan_policy="omit").item() == 1


def test_a_masked_result_has_a_full_mask_of_its_own_and_plain_indices():
    values, indices = fastpool.max_pool(GAPS, 2, return_indices=True)
    assert (values.tolist(), values.data.tolist()) == ([1, None, 6], [1, 0, 6])
    assert type(indices) is np.ndarray and indices.tolist() == [0, -1, 5]
    assert fastpool.max_pool(np.ma.array([1, 2]), 1).mask.tolist() == [False, False]
    assert not np.shares_memory(fastpool.max_pool(GAPS, 1).mask, GAPS.mask)
    assert_equal(fastpool.mean_pool(GAPS, 2).data, np.array([1, NAN, 5.5]))
    filled = fastpool.max_pool(GAPS, 2, fill_value=-5)
    assert filled.data.tolist() == filled.filled().tolist() == [1, -5, 6]


def test_the_out_of_a_masked_input_must_take_the_mask():
    plain, hard = np.full(3, 77, np.int16), np.ma.array(np.full(3, 77, np.int16), mask=True, hard_mask=True)
    for out, error in (plain, TypeError), (hard, ValueError):
        with pytest.raises(error, match="out"):
            fastpool.max_pool(GAPS, 2, out=out)
        assert (np.asarray(out) == 77).all()


def test_out_may_be_the_masked_input_or_where():
    x = GAPS.copy()
    assert fastpool.max_pool(x, 2, 1, "causal", out=x).tolist() == [1, 1, None, None, 5, 6]
    where = np.int16([1, 0, 0, 0, 1, 1] * 500)
    expected = fastpool.max_pool(np.tile(GAPS.data, 500), 2, 1, "causal", where=where, fill_value=0)
    assert_equal(
        fastpool.max_pool(np.tile(GAPS.data, 500), 2, 1, "causal", where=where, fill_value=0, out=where), expected
    )


class Masked(np.ndarray):
    """As astropy's, it is an ndarray but no np.ma array."""

    @property
    def mask(self):
        return np.asarray(self) > 0


class Frame:
    """As astropy's NDData, it converts to its bare data."""

    def __init__(self, data):
        self.data, self.mask = data, data > 0

    def __array__(self, dtype=None, copy=None):
        return self.data


@pytest.mark.parametrize("name", NAMES)
def test_no_other_kind_of_mask_is_dropped(rng, name):
    first, *rest = sample_calls(rng.normal(size=(1, 2, 5, 5)))[name]
    for x in first.view(Masked), Frame(first), list(np.ma.masked_less(first, 0)), list(first.view(Masked)):
        with pytest.raises(TypeError, match="where="):
            getattr(fastpool, name)(x, *rest)


class Rows:
    """A sequence by its methods alone."""

    def __init__(self, rows):
        self.rows = list(rows)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index]


class Wrapper:
    """Shows no sign of the mask that it holds."""

    __slots__ = ("_held",)

    def __init__(self, held):
        self._held = held

    def __array__(self, dtype=None, copy=None):
        return np.array(self._held)


class Filling(Wrapper):
    def __array__(self, dtype=None, copy=None):
        return self._held.filled(0)


@pytest.mark.parametrize(
    "wrap",
    [
        *(deque, UserList, Rows, Wrapper),
        lambda x: deque([x]),
        lambda x: [UserList([x])],
        lambda x: Rows([Wrapper(x)]),
        lambda x: Wrapper(Wrapper(x)),
        lambda x: Wrapper([x]),
    ],
)
def test_no_container_or_wrapper_drops_a_mask(wrap):
    x = np.ma.masked_equal([1.0, 999, 3, 4], 999)
    assert fastpool.max_pool(wrap(x.data), (2,)).ravel().tolist() == [999, 4]
    with pytest.raises(TypeError, match="input is masked"):
        fastpool.max_pool(wrap(x), (2,))
    with pytest.raises(TypeError, match="where is masked"):
        fastpool.max_pool(x.data, 2, where=wrap(x > 0))


def test_a_nan_does_not_hide_a_wrappers_mask():
    with pytest.raises(TypeError, match="input is masked"):
        fastpool.max_pool(Wrapper(np.ma.masked_equal([NAN, 999, 3, 4], 999)), 2)


def test_a_wrapper_that_fills_its_gaps_is_taken():
    assert fastpool.max_pool(Filling(np.ma.masked_equal([1, 999, 3, 4], 999)), 2).tolist() == [1, 4]


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="input"):
        fastpool.max_pool(endless, 2)


def test_masked_ids_are_told_how_to_skip():
    ids = np.ma.array(np.uint8([0, 9, 1]), mask=[0, 1, 0])
    with pytest.raises(TypeError, match=r"ids.astype\(np.int64\).filled\(-1\)"):
        fastpool.segment_pool([1, 2, 3], "sum", ids=ids)
    assert fastpool.segment_pool([1, 2, 3], "sum", ids=ids.astype(np.int64).filled(-1)).tolist() == [1, 3]
