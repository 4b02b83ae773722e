"""Windows by time, against the reference and on series whose results are known."""

import numpy as np
import pytest

import fastpool
from fastpool._inspect import traced
from tests import reference
from tests.arrays import DTYPES, extreme_array
from tests.cases import random_methods, repeats, sampled
from tests.checks import assert_close, assert_deviation, assert_same_bits, check
from tests.reference.statistics import STATISTICS
from tests.series_cases import CLOSED, rolling_call
from tests.weight_cases import WEIGHABLE, WEIGHTED

pytestmark = pytest.mark.kernels

LOWEST, HIGHEST = -(2**63), 2**63 - 1
BITS = 2 ** np.arange(5)  # a sum of some tells which they are
both = pytest.mark.parametrize("library", [fastpool, reference], ids=["fastpool", "reference"])


def check_call(call):
    name, args, options = call
    check(name, *args, **options)


@pytest.mark.parametrize("method", STATISTICS)
def test_each_statistic(rng, method):
    for dtype in sampled(rng, [dtype for dtype in DTYPES for _ in range(2)]):
        check_call(rolling_call(rng, dtype, method))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_lists(rng, dtype):
    for _ in repeats(3):
        check_call(rolling_call(rng, dtype, random_methods(rng, list(STATISTICS))))


@pytest.mark.parametrize("method", WEIGHABLE)
def test_weights(rng, method):
    for _ in repeats(15 if method in WEIGHTED else 3):
        check_call(rolling_call(rng, method=method, weighted=True))


@pytest.mark.parametrize("method", ["sum", "mean", "std"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u8"])
def test_extreme_values(rng, method, dtype):
    for _ in repeats(4):
        check_call(rolling_call(rng, np.dtype(dtype), method, make=extreme_array))


def held(library, window, count=5, **options):
    """The places that each window holds, as a string of digits."""
    sums = library.rolling_pool(BITS[:count], "sum", window, **options)
    return " ".join("".join(str(place) for place in range(count) if total >> place & 1) or "-" for total in sums)


@both
class TestByHand:
    @pytest.mark.parametrize(
        ("options", "expected"),
        [
            ({}, "0 012 012 3 4"),
            ({"closed": "both"}, "0 012 012 123 4"),
            ({"closed": "left"}, "- 0 0 12 -"),
            ({"closed": "neither"}, "- 0 0 - -"),
            ({"ties": "ordered"}, "0 01 012 3 4"),
            ({"ties": "ordered", "closed": "left"}, "- 0 0 12 -"),
            ({"center": True}, "012 12 12 3 4"),
            ({"center": True, "closed": "left"}, "0 012 012 3 4"),
            ({"at": [9, 1, -5, 2.5]}, "4 012 - 12"),
            ({"ids": [7, -1, 7, 7, -1], "closed": "both"}, "0 1 02 23 4"),
        ],
        ids=str,
    )
    @pytest.mark.parametrize("dtype", ["i1", "u8", "f4"])
    def test_ends_ties_and_ids(self, library, dtype, options, expected):
        assert held(library, 2, by=np.array([0, 1, 1, 3, 8], dtype), **options) == expected

    @pytest.mark.parametrize(
        ("window", "options", "expected"),
        [
            (2, {}, "0 01 12 23 34"),
            (2, {"center": True}, "0 01 12 23 34"),
            (3, {"center": True}, "01 012 123 234 34"),
            (4, {"center": True}, "01 012 0123 1234 234"),
            (2, {"closed": "left"}, "- 0 01 12 23"),
            (1, {"closed": "neither"}, "- - - - -"),
            (2, {"closed": "both"}, "0 01 012 123 234"),
            (2, {"ids": [5, 9, 9, 5, 5]}, "0 1 12 03 34"),
            (2, {"at": [4, 0, 5]}, "34 0 4"),
            (10**30, {"center": True}, "01234 01234 01234 01234 01234"),
        ],
        ids=str,
    )
    def test_without_times(self, library, window, options, expected):
        assert held(library, window, **options) == expected

    def test_the_order_is_by_time_and_then_by_place(self, library):
        x, methods = np.array([5, 5, 1, 5]), ["first", "last", "argmax", "argmin"]
        results = library.rolling_pool(x, methods, 9, by=[3, 2, 1, 2], at=[3, 2, 0], fill_value=0)
        assert [part.tolist() for part in results.values()] == [[1, 1, 0], [5, 5, 0], [1, 1, -1], [2, 2, -1]]

    @pytest.mark.parametrize(
        ("window", "options", "expected"),
        [
            (2, {}, "0 01 2 3 34"),
            (2**63, {}, "0 01 12 23 234"),
            (2**64 - 1, {}, "0 01 012 0123 1234"),
            (2**64 - 1, {"closed": "both"}, "0 01 012 0123 01234"),
            (2**64, {}, "0 01 012 0123 01234"),
            (2**64, {"center": True}, "012 012 1234 234 234"),
            (3, {"center": True}, "01 01 2 34 34"),
            (2**63, {"at": [LOWEST, HIGHEST, -1]}, "0 234 01"),
        ],
        ids=str,
    )
    def test_times_at_the_ends_of_int64(self, library, window, options, expected):
        assert held(library, window, by=[LOWEST, LOWEST + 1, 0, HIGHEST - 1, HIGHEST], **options) == expected

    def test_unsigned_times_beside_signed_ones(self, library):
        by = np.uint64([0, 2**63 - 1, 2**63, 2**63 + 1, 2**64 - 1])
        assert held(library, 2, by=by) == "0 1 12 23 4"
        assert held(library, 2, 4, by=by[:4], at=[-1, 1, HIGHEST]) == "- 0 1"

    def test_nanoseconds_are_exact_far_from_the_epoch(self, library):
        by = np.datetime64("2262-01-01", "ns") + np.array([0, 1, 2, 10**9, 10**9 + 1])
        assert held(library, "1s", by=by) == "0 01 012 123 234"
        assert held(library, "0.000000002s", by=by) == "0 01 12 3 34"

    def test_units_that_differ(self, library):
        months = np.array(["2024-01", "2024-02", "2024-03", "2300-01", "2300-02"], "M8[M]")
        assert held(library, "30d", by=months) == "0 1 12 3 4"
        at = np.array(["2024-01-31T23:59:59.999999999", "2024-02-01"], "M8[ns]")  # whose type doesn't reach 2300
        assert held(library, "5w", by=months, at=at) == "0 01"
        assert held(library, "1ns", 2, by=at, at=months[1:4]) == "1 - -"

    def test_a_window_longer_than_the_series(self, library):
        for window in "99999999999w", np.timedelta64(HIGHEST, "W"):
            assert held(library, window, by=np.arange(5).astype("m8[as]")) == "0 01 012 0123 01234"

    def test_an_empty_series(self, library):
        nothing = np.zeros((0, 2), np.float32)
        assert library.rolling_pool(nothing, "median", 3).shape == (0, 2)
        assert library.rolling_pool(nothing, "max", "1s", by=np.array([], "M8[s]"), ids=[]).shape == (0, 2)
        assert library.rolling_pool([], "mean", "1s", by=[]).shape == (0,)
        results = library.rolling_pool(nothing, ["sum", "count", "argmax", "max"], 3, by=[], at=[5], fill_value=7)
        assert [part.tolist() for part in results.values()] == [[[0, 0]], [[0, 0]], [[-1, -1]], [[7, 7]]]


def test_float_times_whose_window_is_below_their_digits_or_endless():
    by = [-1e308, 0, 1e20, 1e20, 1e308]
    assert held(fastpool, 1, by=by) == "0 1 23 23 4"
    assert held(fastpool, 5e-324, by=by, center=True, closed="neither") == "0 1 23 23 4"
    assert held(fastpool, np.inf, by=by) == held(fastpool, 10**400, by=by) == "0 01 0123 0123 01234"


def test_a_million_equal_times(rng):
    x, times = rng.integers(1000, size=10**6, dtype=np.int16), np.zeros(10**6, "M8[ns]")
    expected = {"sum": x.sum(), "argmax": x.argmax(), "median": np.median(x), "mode": np.bincount(x).argmax()}
    for method, result in fastpool.rolling_pool(x, list(expected), "1s", by=times).items():
        assert (result == expected[method]).all()
    assert (fastpool.rolling_pool(x, "sum", "1s", by=times, ties="ordered") == x.cumsum()).all()


@pytest.mark.parametrize("flaw", [1e30, np.nan, np.inf])
@pytest.mark.parametrize("window", [9, 3000])
def test_a_spike_affects_only_the_windows_that_hold_it(rng, flaw, window):
    x, times = 5 + rng.random(20_000), np.cumsum(rng.integers(3, size=20_000))
    methods = ["sum", "mean", "std", "max", "median"]
    clean = fastpool.rolling_pool(x, methods, window, by=times)
    x[7000] = flaw
    holds = (times >= times[7000]) & (times < times[7000] + window)
    for method, result in fastpool.rolling_pool(x, methods, window, by=times).items():
        np.testing.assert_allclose(result[~holds], clean[method][~holds], rtol=2e-12)
        assert method == "median" or not (result[holds] < 1e20).any()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_windows_keep_the_bound(rng, isa, dtype):
    times = np.cumsum(rng.integers(3, size=400_000))
    tenths = np.full(len(times), 0.1, dtype)
    results = fastpool.rolling_pool(tenths, ["mean"], 300_000, by=times)
    assert_close(results["mean"], np.full(len(times), float(tenths[0])), 0.1)
    assert not fastpool.rolling_pool(tenths, "std", 300_000, by=times).any()

    x, at = (1000 + np.sort(rng.random(len(times))) / 10).astype(dtype), times[[1000, 200_000, -1]]
    windows = [x[(times <= time) & (times > time - 300_000)].astype(np.longdouble) for time in at]
    exact = np.array([(window - 1000).std() for window in windows], float)
    assert_deviation(fastpool.rolling_pool(x, "std", 300_000, by=times)[[1000, 200_000, -1]], exact, 1000)
    assert_deviation(fastpool.rolling_pool(x, "std", 300_000, by=times, at=at), exact, 1000)


@pytest.mark.parametrize("method", ["mean", "std", "max", "median"])
@pytest.mark.parametrize("series", [1, 40])
def test_one_long_call_is_shared_among_threads_with_the_same_bits(rng, method, series):
    length = 100_000 if method == "median" else 600_000
    x, times = rng.normal(size=length).astype(np.float32), np.cumsum(rng.integers(3, size=length))
    options = {"by": times, "ids": rng.integers(series, size=length)}
    with traced() as runs:
        first, *others = (fastpool.rolling_pool(x, method, 2000, **options, threads=threads) for threads in (1, 2, 5))
    assert runs[-1].threads > 1 or not fastpool.runtime_info()["openmp"]
    for other in others:
        assert_same_bits(other, first)


@pytest.mark.parametrize("spread", [1, 2**40])
@pytest.mark.parametrize("series", [3000, 50_000])
def test_very_many_ids(rng, series, spread):
    ids, x = rng.integers(series, size=60_000) * spread, rng.integers(100, size=60_000)
    expected, latest = [], {}
    for id, value in zip(ids.tolist(), x.tolist(), strict=True):
        expected.append(value + latest.get(id, 0))
        latest[id] = value
    assert fastpool.rolling_pool(x, "sum", 2, ids=ids).tolist() == expected


@pytest.mark.parametrize("closed", CLOSED)
@pytest.mark.parametrize("center", [False, True])
def test_even_times_give_what_places_do(rng, closed, center):
    x, options = rng.normal(size=(90, 3)), {"closed": closed, "center": center, "q": 0.3}
    methods, by = ["count", "argmin", "last", "quantile"], np.arange(90) + 100
    by_places = fastpool.rolling_pool(x, methods, 7, **options)
    if center:  # a window of 7 places is (t - 4, t + 3]
        by_times = fastpool.rolling_pool(x, methods, 7, **options | {"center": False}, by=by, at=by + 3)
    else:
        by_times = fastpool.rolling_pool(x, methods, 7, **options, by=by)
    assert_same_bits(by_places, by_times)
