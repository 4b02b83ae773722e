"""Windows by time and groups agree with pandas and polars, and take their columns."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fastpool
from tests.cases import repeats
from tests.series_cases import CLOSED, random_steps

METHODS = ["sum", "mean", "min", "max", "var", "std", "median", "quantile"]


def random_series(rng, gaps=0):
    """Small whole values, which the peers' running sums keep exactly. Return them, their times and a window."""
    length = int(rng.integers(1, 300))
    x = np.where(rng.random(length) < gaps, np.nan, rng.integers(-9, 9, length))
    times = np.datetime64("2024-03-30T23", "us") + random_steps(rng, length).astype("m8[m]")
    return x, times, datetime.timedelta(minutes=int(rng.choice([1, 2, 7, 30, 1000])))


def ours(x, method, window, **options):
    own = {"quantile": {"q": 0.3}, "var": {"ddof": 1}, "std": {"ddof": 1}}.get(method, {})
    return fastpool.rolling_pool(x, method, window, **own, **options)


def of_pandas(rolling, method):
    return rolling.quantile(0.3) if method == "quantile" else getattr(rolling, method)()


def of_polars(method, window, closed):
    own = {"quantile": 0.3, "interpolation": "linear"} if method == "quantile" else {}
    closed = "none" if closed == "neither" else closed
    return getattr(pl.col("x"), f"rolling_{method}_by")("t", window, closed=closed, min_samples=1, **own)


def assert_agree(actual, theirs):
    assert_allclose(actual, np.asarray(theirs, float), rtol=1e-9, atol=1e-6)


@pytest.mark.parametrize("closed", CLOSED)
@pytest.mark.parametrize("method", [*METHODS, "first", "last"])
def test_pandas_by_time(rng, method, closed):
    for _ in repeats(10):
        (x, times, window), fewest = random_series(rng, rng.choice([0, 0.2])), int(rng.integers(1, 4))
        options = {"by": times, "closed": closed, "nan_policy": "omit", "min_count": fewest}
        for center in False, True:
            rolling = pd.Series(x, times).rolling(window, min_periods=fewest, center=center, closed=closed)
            own = {"center": True} if center else {"ties": "ordered"}
            assert_agree(ours(x, method, window, **options, **own), of_pandas(rolling, method))


@pytest.mark.parametrize("closed", CLOSED)
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("window", [1, 2, 5, 6, 400])
def test_pandas_by_count(rng, window, center, closed):
    x, *_ = random_series(rng, 0.1)
    ids = rng.integers(-2, 2, len(x))
    theirs, options = {"center": center, "closed": closed}, {"nan_policy": "omit", "min_count": 1}
    for method in "sum", "median":
        whole = pd.Series(x).rolling(window, min_periods=1, **theirs)
        assert_agree(ours(x, method, window, **theirs, **options), of_pandas(whole, method))
        apart = pd.Series(x).groupby(ids).rolling(window, min_periods=1, **theirs)
        expected = of_pandas(apart, method).droplevel(0).sort_index()
        assert_agree(ours(x, method, window, ids=ids, **theirs, **options), expected)


@pytest.mark.parametrize("closed", CLOSED)
@pytest.mark.parametrize("method", METHODS)
def test_polars_by_time(rng, method, closed):
    for _ in repeats(10):
        x, times, window = random_series(rng)
        times, ids = rng.permutation(times) if rng.random() < 0.3 else times, rng.integers(-2, 2, len(x))
        frame, rolled = pl.DataFrame({"x": x, "t": times, "id": ids}), of_polars(method, window, closed)
        options = {"by": frame["t"], "closed": closed, "min_count": 1}
        assert_agree(ours(frame["x"], method, window, **options), frame.select(rolled).to_series())
        expected = frame.select(rolled.over("id")).to_series()
        assert_agree(ours(frame["x"], method, window, ids=frame["id"], **options), expected)


@pytest.mark.parametrize("method", [*METHODS, "count", "first", "last"])
def test_groups(rng, method):
    x, ids = np.where(rng.random(500) < 0.1, np.nan, rng.normal(size=500)), rng.integers(-20, 20, 500) * 10**10
    own = {"quantile": {"q": 0.3}, "var": {"ddof": 1}, "std": {"ddof": 1}}.get(method, {})
    actual = fastpool.segment_pool(x, method, ids=ids, groups=np.unique(ids), nan_policy="omit", **own)
    assert_agree(actual, of_pandas(pd.Series(x).groupby(ids), method))
    column = pl.col("x").drop_nans()
    reduced = column.quantile(0.3, "linear") if method == "quantile" else getattr(column, method)()
    assert_agree(actual, pl.DataFrame({"x": x, "id": ids}).group_by("id").agg(reduced).sort("id")["x"])


INSTANTS = np.array(["2024-10-27T00:30", "2024-10-27T01:15", "2024-10-27T01:45", "2024-10-27T02:20"], "M8[us]")
BERLIN = pd.DatetimeIndex(INSTANTS, tz="UTC").tz_convert("Europe/Berlin")  # whose clocks go back meanwhile


@pytest.mark.parametrize(
    "by",
    [
        pd.Series(INSTANTS),
        pd.DatetimeIndex(INSTANTS).as_unit("s"),
        BERLIN,
        BERLIN.array,
        pd.Series(BERLIN.as_unit("ns")),
        list(BERLIN),
        BERLIN.to_numpy(),
        pd.Series(BERLIN - BERLIN[0]),
        pl.Series(INSTANTS),
        pl.Series(INSTANTS).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin"),
        pl.Series(INSTANTS - INSTANTS[0]),
    ],
    ids=lambda by: f"{type(by).__module__.split('.')[0]} {type(by).__name__} {getattr(by, 'dtype', '')}",
)
def test_columns_of_times(by):
    assert fastpool.rolling_pool([1, 2, 4, 8], "sum", pd.Timedelta("1h"), by=by).tolist() == [1, 3, 6, 12]
    assert fastpool.rolling_pool([1, 2, 4, 8], "sum", "1h", by=by, at=by[2:]).tolist() == [6, 12]


def test_zones_may_differ_and_nanoseconds_count():
    at = [BERLIN[1].tz_convert("Asia/Tokyo").as_unit("ns") + pd.Timedelta(step, "ns") for step in (-1, 0, 1, 2)]
    assert fastpool.rolling_pool([1, 2, 4, 8], "sum", pd.Timedelta(2, "ns"), by=BERLIN, at=at).tolist() == [0, 2, 2, 0]


@pytest.mark.parametrize(
    "kind", [pd.DatetimeIndex, pd.Series, list, lambda times: pl.Series(times.to_pydatetime().tolist())]
)
def test_times_with_a_zone_are_not_compared_with_those_of_a_wall_clock(kind):
    zoned, naive = kind(BERLIN), kind(BERLIN.tz_localize(None))
    for by, at in (zoned, naive), (naive, zoned):
        with pytest.raises(ValueError, match="by and at must both have a time zone"):
            fastpool.rolling_pool([1, 2, 4, 8], "sum", "1h", by=by, at=at)
    assert fastpool.rolling_pool([1, 2, 4, 8], "sum", "1h", by=zoned, at=INSTANTS).tolist() == [1, 3, 6, 12]


def test_other_columns():
    days = pl.Series([datetime.date(2024, 2, 28), datetime.date(2024, 2, 29), datetime.date(2024, 3, 1)])
    assert fastpool.rolling_pool([1, 2, 4], "sum", "2d", by=days).tolist() == [1, 3, 6]
    large = pd.Series([2**62, 2**62 + 1, 2**62 + 3], dtype="Int64")
    assert fastpool.rolling_pool([1, 2, 4], "sum", 2, by=large).tolist() == [1, 3, 4]
    frame = pd.DataFrame({"a": [1, 2, 4, 8], "b": 1}, BERLIN)
    assert fastpool.rolling_pool(frame, "sum", "1h", by=frame.index).tolist() == [[1, 1], [3, 2], [6, 2], [12, 2]]


@pytest.mark.parametrize(
    ("by", "window", "error", "message"),
    [
        (pd.Series([BERLIN[0], pd.NaT]), "1h", ValueError, "by must have no NaT"),
        (pl.Series([datetime.datetime(2024, 1, 1), None]), "1h", ValueError, "by must have no NaT"),
        (pl.Series([1, None]), 1, ValueError, "by must be finite"),
        (pd.Series([1, None], dtype="Int64"), 1, ValueError, "by must be finite"),
        (pd.Series(["2024-01-01", "2024-01-02"]), "1h", TypeError, "by must hold .*times"),
        (pd.period_range("2024", periods=2, freq="D"), "1h", TypeError, "by must hold .*times"),
        (pd.Series([2, 1], index=[1, 0]), 1, ValueError, "by has the input's labels in another order"),
        (BERLIN[:2], pd.NaT, TypeError, "window must be"),
        (BERLIN[:2], pd.offsets.MonthEnd(), TypeError, "window must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_columns_that_are_refused(by, window, error, message):
    with pytest.raises(error, match=message):
        fastpool.rolling_pool(pd.Series([1.0, 2]), "sum", window, by=by)
