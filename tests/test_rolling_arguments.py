"""What `rolling_pool` takes as times, windows and ids, and how it refuses the rest."""

import datetime
import threading
import tracemalloc

import numpy as np
import pytest

import fastpool
from fastpool._inspect import traced
from tests.cases import repeats

X = np.arange(4, dtype=np.float32)
SECONDS = np.array([0, 1, 2, 3], "M8[s]")
NAT = np.array([0, 1, "NaT", 3], "M8[s]")
SPELLINGS = "window must be a timedelta.*ns, us, ms, s, min, h, d or D, w or W"


@pytest.mark.parametrize(
    "window",
    ["1w", "1W", "7d", "7D", "168h", "10080min", "604800s", "604800000ms", "604800000000us", "604800000000000ns"]
    + [" 7 d", "7.d", "0.99999999999999999999w", datetime.timedelta(weeks=1), np.timedelta64(14, "12h")],
    ids=str,
)
def test_spellings_of_a_week(window):
    by = np.datetime64("2024-01-01", "ns") + np.array([0, 7 * 86_400 * 10**9 - 1, 7 * 86_400 * 10**9])
    assert fastpool.rolling_pool([1, 2, 4], "sum", window, by=by).tolist() == [1, 3, 6]


def test_pythons_own_times():
    east, hour = datetime.timezone(datetime.timedelta(hours=2)), datetime.timedelta(hours=1)
    noon = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.UTC)
    by = [noon, (noon + hour).astimezone(east), noon + 2 * hour]
    assert fastpool.rolling_pool([1, 2, 4], "sum", "90min", by=by).tolist() == [1, 3, 6]
    assert fastpool.rolling_pool([1, 2, 4], "sum", "1d", by=by, at=[datetime.date(2024, 1, 2)]).tolist() == [7]
    assert fastpool.rolling_pool([1, 2], "sum", 2 * hour, by=[hour, 0 * hour]).tolist() == [3, 2]


def test_lists_of_large_integers_stay_exact():
    assert fastpool.rolling_pool([1, 2, 4], "sum", 2, by=[0, 2**64 - 3, 2**64 - 1]).tolist() == [1, 2, 4]
    for by in [np.uint64(2**60), 2**60 + 1, np.int64(2**60 + 3)], np.array([2**60, 2**60 + 1, 2**60 + 3], object):
        assert fastpool.rolling_pool([1, 2, 4], "sum", 2, by=by).tolist() == [1, 3, 4]
    assert fastpool.rolling_pool([1, 2, 4], "sum", 9, ids=[2**64 - 1, 2**64 - 2, 2**64 - 1]).tolist() == [1, 2, 5]


@pytest.mark.parametrize(
    ("window", "options", "error", "message"),
    [
        *((text, {"by": SECONDS}, ValueError, SPELLINGS) for text in ("5m", "1M", "1mo", "5", "", "1h30min", "1e3s")),
        *((np.timedelta64(*own), {"by": SECONDS}, ValueError, SPELLINGS) for own in ((1, "M"), (1,), ("NaT", "s"))),
        *((other, {"by": SECONDS}, TypeError, SPELLINGS) for other in (5, 2.5, None, SECONDS[1])),
        *((short, {"by": SECONDS}, ValueError, "window must be positive") for short in ("0s", "-1s")),
        (datetime.timedelta(-1), {"by": SECONDS}, ValueError, "window must be positive"),
        *((short, {"by": X}, ValueError, "window must be positive") for short in (0, -1, -0.5, np.nan, -np.inf)),
        *((other, {"by": X}, TypeError, "window must be a number") for other in ("1s", np.timedelta64(1, "s"))),
        *((other, {"by": X}, TypeError, "window must be a real number") for other in (True, None, [2])),
        ("1s", {"by": "time"}, TypeError, "by must hold the times themselves"),
        ("1s", {"by": SECONDS, "at": SECONDS[1]}, ValueError, r"at must have one axis.*at=\[time\]"),
        ("1s", {}, TypeError, "window must be an integer, unless by"),
        (2.0, {}, TypeError, "window must be an integer"),
        (0, {}, ValueError, "window must be at least 1"),
        ("1s", {"by": NAT}, ValueError, r"by must have no NaT.*by\[2\]"),
        ("1s", {"by": np.sort(NAT.view("i8")).view("m8[s]")}, ValueError, r"by must have no NaT.*by\[0\]"),
        ("1s", {"by": NAT.astype("M8[M]")}, ValueError, "by must have no NaT"),
        ("1s", {"by": SECONDS.tolist()[:3] + [None]}, ValueError, r"by must have no NaT.*by\[3\]"),
        ("1s", {"by": SECONDS, "at": NAT}, ValueError, "at must have no NaT"),
        (1, {"by": [0, np.nan, 2, 3]}, ValueError, r"by must be finite.*by\[1\] is nan"),
        (1, {"by": [0, 1, 2, np.inf]}, ValueError, "by must be finite"),
        (1, {"by": X, "at": [np.nan]}, ValueError, "at must be finite"),
        (1, {"by": X[:3]}, ValueError, "by must have a time for each of 4 samples, got 3"),
        (1, {"by": X[:, None]}, ValueError, "by must have one axis"),
        (1, {"by": X, "at": 2}, ValueError, "at must have one axis"),
        (1, {"by": X > 1}, TypeError, "by must hold datetime64"),
        (1, {"by": X + 1j}, TypeError, "by must hold datetime64"),
        (1, {"by": np.ma.array(X)}, TypeError, "by is masked"),
        (1, {"by": [-1, 0, 1, 2**63]}, ValueError, "by must hold integers that all fit"),
        ("1d", {"by": ["2024-01-01"] * 4}, TypeError, "by must hold .* parse them"),
        ("1d", {"by": np.arange(4).astype("m8[M]")}, TypeError, "by must have a unit of a fixed length"),
        ("1d", {"by": (np.arange(4) << 60).astype("M8[Y]")}, ValueError, "by must hold dates whose days fit"),
        ("1s", {"by": SECONDS, "at": [1]}, TypeError, "at must hold dates and times"),
        ("1s", {"by": SECONDS, "at": SECONDS - SECONDS}, TypeError, "at must hold dates and times.*got durations"),
        (1, {"at": SECONDS}, TypeError, "at must hold numbers"),
        (1, {"by": np.arange(4) << 60, "at": [0.5]}, ValueError, r"by has integers beyond 2\*\*53"),
        ("1s", {"by": SECONDS.astype("M8[ns]"), "at": np.array(["9999"], "M8[s]")}, ValueError, "by and at must lie"),
        ("1s", {"by": SECONDS, "at": [np.datetime64("9999"), np.datetime64(1, "ns")]}, ValueError, "at mixes units"),
        ("1s", {"by": [datetime.timedelta.max] * 4}, ValueError, "by must hold durations whose microseconds fit"),
        (1, {"ids": [0] * 3}, ValueError, "ids must have an integer for each of 4"),
        (1, {"ids": X}, TypeError, "ids must hold integers"),
        (1, {"ids": [2**70] * 4}, ValueError, "ids must hold integers that all fit"),
        (1, {"ids": [0] * 4, "at": [0]}, ValueError, "at can't be combined with ids"),
        (1, {"ties": "ordered", "center": True}, ValueError, "ties.*center"),
        (1, {"ties": "ordered", "at": [0]}, ValueError, "ties.*at"),
        (1, {"ties": "first"}, ValueError, "ties must be one of"),
        (1, {"closed": "none"}, ValueError, "closed must be one of"),
        (1, {"center": "yes"}, TypeError, "center"),
        (1, {"axis": 1}, ValueError, "axis"),
        (1, {"min_periods": 1}, TypeError, "write min_count="),
        (1, {"method": "median", "weights": X}, ValueError, "takes no weights"),
        (1, {"method": "mean", "by": -X, "weights": -X}, ValueError, "weights must be finite"),
        (1, {"by": -X, "at": X[:2]}, ValueError, r"out must have the result's shape \(2,\)"),
    ],
)
def test_errors_name_the_cause_and_leave_out_alone(window, options, error, message):
    out = np.full(4, 7, np.float32)
    with pytest.raises(error, match=message):
        fastpool.rolling_pool(X, **{"method": "sum"} | options, window=window, out=out)
    assert (out == 7).all()


def test_an_empty_window_of_integers_needs_a_fill_but_for_a_sum():
    assert fastpool.rolling_pool([1, 2], "sum", 1, closed="left").tolist() == [0, 1]
    assert fastpool.rolling_pool(np.ma.array([1, 2]), "max", 1, closed="left").tolist() == [None, 1]
    with pytest.raises(ValueError, match="a window has fewer than 1 .*fill_value"):
        fastpool.rolling_pool([1, 2], "max", 1, closed="left")


@pytest.mark.parametrize("by", [[0.0, 1, 2, 3], [3.0, 2, 1, 0]])
def test_out_may_be_the_input_or_the_times(by):
    expected = fastpool.rolling_pool([1.0, 2, 4, 8], "sum", 2, by=by).tolist()
    for name in "input", "by":
        arrays = {"input": np.array([1.0, 2, 4, 8]), "by": np.array(by)}
        assert fastpool.rolling_pool(**arrays, method="sum", window=2, out=arrays[name]).tolist() == expected


@pytest.mark.parametrize("order", "CF")
def test_a_result_keeps_the_memory_order_and_the_fill_value_when_samples_are_sorted(order):
    x = np.ma.array(np.ones((4, 3), order=order), fill_value=-5)
    result = fastpool.rolling_pool(x, "max", 2, by=[3, 1, 2, 0])
    assert (result.strides, result.fill_value) == (x.strides, -5)


def test_sorted_times_are_not_copied():
    x, times = np.ones(10**6, np.uint8), np.arange(10**6).view("M8[ns]")
    tracemalloc.start()
    try:
        fastpool.rolling_pool(x, "max", "9ns", by=times)
        assert tracemalloc.get_traced_memory()[1] < times.nbytes / 3
    finally:
        tracemalloc.stop()


def test_without_times_windows_are_boxes():
    x = np.ones((500, 8))
    with traced() as runs:
        fastpool.rolling_pool(x, "mean", 30)
        fastpool.mean_pool(x, 30, 1, "causal", axes=0)
    assert runs[0].methods == runs[1].methods


@pytest.mark.threads
@pytest.mark.parametrize("changes", ["by", "at", "ids"])
def test_times_and_ids_may_change_during_a_call(changes):
    x, stop, seen = np.ones(30_000, np.float32), threading.Event(), set()
    options = {"by": np.arange(30_000)} | ({} if changes == "by" else {changes: np.arange(30_000) // 100})
    changed, calm = options[changes], options[changes].copy()

    def meddle():
        while not stop.is_set():
            for value in 2**63 - 1, 1, -(2**63), 2**20:
                np.copyto(changed[::3], value)
                np.copyto(changed, calm)

    thread = threading.Thread(target=meddle)
    thread.start()
    try:
        for _ in repeats(15):
            results = fastpool.rolling_pool(x, ["max", "mean", "median", "argmin"], 50, **options, fill_value=1)
            assert -1 <= results["argmin"].min() and results.pop("argmin").max() < len(x)
            seen.update(*(np.unique(result).tolist() for result in results.values()))
    finally:
        stop.set()
        thread.join()
    assert seen == {1}
