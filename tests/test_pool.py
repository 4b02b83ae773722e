"""`pool`: each statistic, lists of them and sequences of quantiles, over boxes and over groups."""

import numpy as np
import pytest

import fastpool
from fastpool._inspect import traced
from tests import reference
from tests.arrays import DTYPES, choose, dirty, masked, random_array
from tests.cases import (
    ANY_AXES,
    any_axes_case,
    flip,
    methods_for,
    random_methods,
    random_quantiles,
    repeats,
    sampled,
    statistics_gaps,
    statistics_options,
    with_keywords,
)
from tests.checks import assert_equal, check
from tests.reference.statistics import RANKS, STATISTICS
from tests.region_cases import laid_out, random_groups

pytestmark = pytest.mark.kernels

NAN = np.nan
OF_GROUPS = [method for method in STATISTICS if method not in RANKS]
WITHOUT_DTYPE = [method for method in STATISTICS if "dtype" not in STATISTICS[method].keywords]
X = np.arange(12, dtype=np.float32).reshape(2, 6)
both = pytest.mark.parametrize("library", [fastpool, reference], ids=["fastpool", "reference"])


def check_with_keywords(rng, name, x, method, options):
    """Add what the methods take, and to half of the calls missing data or a mask."""
    options = options | statistics_options(rng, method, x) | (statistics_gaps(rng, method, x) if flip(rng) else {})
    if name == "segment_pool":
        options.pop("rounding", None)
    check(name, masked(rng, x) if flip(rng, 0.2) else x, method, **options)


def as_lists(results):
    """With None for what is masked, and "nan" for NaN, so that `==` compares them."""
    return {method: ["nan" if y != y else y for y in part.ravel().tolist()] for method, part in results.items()}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("method", STATISTICS)
def test_each_statistic(rng, method, dtype):
    borders = 0 if STATISTICS[method].gives == "indices" else 0.35
    for _ in repeats(2 if f"{method}_pool" in ANY_AXES else 8):  # other files draw more of the first kind
        x, windows = any_axes_case(rng, dtype, special=True, borders=borders)
        check_with_keywords(rng, "pool", x, method, windows)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_lists(rng, dtype):
    for _ in repeats(12):
        x, windows = any_axes_case(rng, dtype, special=True)
        check_with_keywords(rng, "pool", x, random_methods(rng, methods_for(windows)), windows)


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
@pytest.mark.parametrize(
    "methods", [("min", "max"), ("mean", "std"), ("min", "max", "mean", "std"), ("count", "sum", "var")], ids="+".join
)
def test_common_lists(rng, methods, dtype):
    for _ in repeats(8):
        x, windows = any_axes_case(rng, np.dtype(dtype), special=flip(rng))
        check_with_keywords(rng, "pool", x, methods, windows)


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "window"),
    [((60_000,), (600,)), ((800,), (150, 1, "causal")), ((300, 40), (20, 1, "causal")), ((3000, 20), (None,))],
    ids=["blocks", "series", "panel", "whole"],
)
def test_long_windows(rng, shape, window, dtype):
    x = random_array(rng, shape, dtype)
    for methods in sampled(rng, [["min", "max"], ["mean", "std"], list(STATISTICS)]):
        check("pool", x, methods, *window, axes=0, **{"q": [0.1, 0.9]} if "quantile" in methods else {})


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_sequence_of_quantiles(rng, dtype):
    for _ in repeats(4):
        x, options = with_keywords(rng, "quantile_pool", *any_axes_case(rng, dtype, special=True))
        check("quantile_pool", x, **options | {"q": random_quantiles(rng)})


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_groups(rng, dtype):
    for _ in repeats(16):
        shape, groups = random_groups(rng)
        x = laid_out(rng, random_array(rng, shape, dtype, flip(rng, 0.3)))
        method = choose(rng, OF_GROUPS) if flip(rng) else random_methods(rng, OF_GROUPS)
        check_with_keywords(rng, "segment_pool", x, method, groups | ({"fill_value": 1} if flip(rng, 0.6) else {}))


@both
class TestByHand:
    def test_nan_counts_unless_it_is_omitted(self, library):
        x, methods = np.array([NAN, 2, 1, 5, 5, NAN, NAN, NAN, NAN]), ["count", "first", "last", "argmin", "argmax"]
        assert as_lists(library.pool(x, methods, 3)) == {
            "count": [3, 3, 3],
            "first": ["nan", 5, "nan"],
            "last": [1, "nan", "nan"],
            "argmin": [0, 5, 8],
            "argmax": [0, 5, 8],
        }
        assert as_lists(library.pool(x, methods, 3, nan_policy="omit", fill_value=-7)) == {
            "count": [2, 2, 0],
            "first": [2, 5, -7],
            "last": [1, 5, -7],
            "argmin": [2, 3, -1],
            "argmax": [1, 3, -1],
        }

    def test_counts_and_indices_are_never_masked(self, library):
        x = np.ma.masked_equal(np.array([4, 8, 0, 0, 0, 6], np.int16), 0)
        results = library.pool(x, ["count", "argmin", "argmax", "first"], 2, min_count=2)
        assert [type(part) for part in results.values()] == [np.ndarray] * 3 + [np.ma.MaskedArray]
        assert [part.dtype for part in results.values()] == [np.int64] * 3 + [np.int16]
        assert as_lists(results) == {
            "count": [2, 0, 1],
            "argmin": [0, -1, -1],
            "argmax": [1, -1, -1],
            "first": [4, None, None],
        }

    def test_counts_and_indices_need_no_fill(self, library):
        results = library.pool(np.array([4, 8, 1, 2]), ["count", "argmax"], 2, where=[1, 1, 0, 0])
        assert as_lists(results) == {"count": [2, 0], "argmax": [1, -1]}

    @pytest.mark.parametrize("order", "CF")
    @pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
    def test_first_and_last_follow_the_indices_and_not_memory(self, library, order, axes):
        x = np.array([[0, 1], [2, 0]], order=order)
        assert as_lists(library.pool(x, ["first", "last"], (2, 2), axes=axes, nodata=0)) == {"first": [1], "last": [2]}

    @pytest.mark.parametrize(
        ("mode", "first", "last", "count"),
        [(None, [1, 1, 2], [2, 3, 3], [2, 3, 2]), ("wrap", [3, 1, 2], [2, 3, 1], [3] * 3)]
        + [("reflect", [2, 1, 2], [2, 3, 2], [3] * 3), ("constant", [0, 1, 2], [2, 3, 0], [3] * 3)],
    )
    def test_a_border_has_taps(self, library, mode, first, last, count):
        results = library.pool(np.array([1, 2, 3]), ["first", "last", "count"], 3, 1, 1, padding_mode=mode)
        assert as_lists(results) == {"first": first, "last": last, "count": count}

    def test_a_keyword_goes_to_the_methods_that_take_it(self, library):
        x, methods = np.array([1, 2, 4, 9], np.uint8), ("var", "max", "count", "quantile", "median", "sum")
        options = {"q": [1, 0.25], "interpolation": "lower", "ddof": 1, "dtype": np.float32, "fill_value": 77}
        results = library.pool(x, methods, 2, where=[1, 1, 1, 0], **options)
        assert [part.dtype for part in results.values()] == ["f4", "u1", "i8", "f4", "f4", "f4"]
        assert [part.shape for part in results.values()] == [(2,), (2,), (2,), (2, 2), (2,), (2,)]
        assert as_lists(results) == {
            "var": [0.5, 77],
            "max": [2, 4],
            "count": [2, 1],
            "quantile": [2, 4, 1, 4],
            "median": [1.5, 4],
            "sum": [3, 4],
        }

    def test_dtypes_and_fills_by_method(self, library):
        options = {"dtype": {"mean": np.int8}, "fill_value": {"mean": -1, "min": 99}, "where": [1, 1, 0, 0]}
        results = library.pool(np.array([1, 2, 3, 4], np.int8), ["mean", "min", "std"], 2, **options)
        assert [part.dtype for part in results.values()] == ["i1", "i1", "f8"]
        assert as_lists(results) == {"mean": [2, -1], "min": [1, 99], "std": [0.5, "nan"]}

    def test_a_list_of_one_gives_a_dict(self, library):
        assert as_lists(library.pool(X, ["max"], (2, 6))) == {"max": [11]}

    @pytest.mark.parametrize("x", [X, np.ma.masked_less(X, 3)], ids=["plain", "masked"])
    def test_no_quantiles_give_an_empty_leading_axis(self, library, x):
        results = library.pool(x, ["quantile", "max"], 2, q=[])
        assert results["max"].tolist() == [[7, 9, 11]]
        for empty in results["quantile"], library.quantile_pool(x, (), 2):
            assert (type(empty), empty.shape, empty.dtype) == (type(x), (0, 1, 3), np.float32)

    def test_an_empty_sum_and_its_count(self, library):
        results = library.pool(np.array([1, 2, 3, 4]), ["sum", "count"], 2, where=[1, 1, 0, 0], min_count=0)
        assert as_lists(results) == {"sum": [3, 0], "count": [2, 0]}

    def test_groups(self, library):
        x, methods = np.array([5.0, 1, 3, 7]), ["count", "sum", "first", "last", "argmin", "var"]
        assert as_lists(library.segment_pool(x, methods, ids=[0, 2, 0, 0], ddof=1)) == {
            "count": [3, 0, 1],
            "sum": [15, 0, 1],
            "first": [5, "nan", 1],
            "last": [7, "nan", 1],
            "argmin": [2, -1, 1],
            "var": [4, "nan", "nan"],
        }


def runs_of(function, *args, **options):
    with traced() as runs:
        function(*args, **options)
    return len(runs)


@pytest.mark.parametrize("dtype", ["i2", "f4"])
class TestTheEngineRunsOnce:
    @pytest.fixture
    def x(self, rng, dtype):
        """Masked, so that some windows fall short."""
        return np.ma.array(random_array(rng, (40, 60), dtype), mask=rng.random((40, 60)) < 0.7)

    @pytest.mark.parametrize("method", STATISTICS)
    def test_for_a_mask(self, x, method):
        own = {"q": 0.3} if method == "quantile" else {}
        assert runs_of(fastpool.pool, x, method, 2, **own) == 1
        assert runs_of(fastpool.pool, x.data, method, 2, where=~x.mask, fill_value=0, **own) == 1

    @pytest.mark.parametrize("name", ANY_AXES)
    def test_for_a_mask_in_a_statistics_own_function(self, x, name):
        own = {"quantile_pool": {"q": 0.3}, "max_pool": {"return_indices": True}}.get(name, {})
        assert runs_of(getattr(fastpool, name), x, kernel_size=2, **own) == 1

    @pytest.mark.parametrize("choices", [OF_GROUPS, RANKS, list(STATISTICS)], ids=["merged", "ranks", "mixed"])
    def test_for_a_list(self, rng, x, choices):
        for methods in choices, *(random_methods(rng, choices) for _ in repeats(10)):
            own = {"q": [0.1, 0.9]} if "quantile" in methods else {}
            for input in x, x.data:
                assert runs_of(fastpool.pool, input, methods, 3, 2, **own) == 1, methods

    def test_for_a_sequence_of_quantiles(self, x):
        for input in x, x.data:
            assert runs_of(fastpool.quantile_pool, input, [0.1, 0.5, 0.9], 5, 1) == 1

    def test_for_a_list_over_groups(self, x):
        for input in x, x.data:
            assert runs_of(fastpool.segment_pool, input, OF_GROUPS, offsets=[0, 1, 9, 40]) == 1


@pytest.mark.interface
@pytest.mark.parametrize(
    ("method", "options", "named"),
    [
        ([], {}, "method"),
        ((), {}, "method"),
        (["max", "min", "max"], {}, "method"),
        ("average", {}, "method"),
        (["max", "average"], {}, "method"),
        ("quantile", {}, "q"),
        (["max", "quantile"], {}, "q"),
        ("quantile", {"q": [0.5, 1.5]}, "q"),
        ("median", {"q": 0.5}, "q"),
        (["min", "max"], {"q": [0.5]}, "q"),
        (["mean", "median"], {"ddof": 1}, "ddof"),
        (["median", "mode"], {"interpolation": "lower"}, "interpolation"),
        ("quantile", {"q": 0.5, "interpolation": "weibull"}, "interpolation"),
        *((method, {"dtype": np.float64}, "dtype") for method in WITHOUT_DTYPE),
        (["max", "count"], {"dtype": np.float64}, "dtype"),
        (["max", "mean"], {"dtype": {"max": np.float64}}, "dtype"),
        (["max", "mean"], {"dtype": {"sum": np.float64}}, "dtype"),
        ("argmin", {"padding": 1, "padding_mode": "edge"}, "padding_mode"),
        (["max", "argmax"], {"padding": 1, "padding_mode": "constant"}, "padding_mode"),
        ("first", {"min_count": 0}, "min_count"),
        (["sum", "count", "mean"], {"min_count": 0}, "min_count"),
    ],
)
def test_a_wrong_value_is_named(method, options, named):
    with pytest.raises(ValueError, match=rf"\b{named}\b"):
        fastpool.pool(X, method, 2, **options)


@pytest.mark.interface
@pytest.mark.parametrize(
    ("method", "options", "named"),
    [
        *((method, {}, "method") for method in ("average", [], ["sum", "sum"])),
        (["sum", "max"], {"ddof": 1}, "ddof"),
        (["count", "max"], {"dtype": np.float64}, "dtype"),
    ],
)
def test_a_wrong_value_for_groups_is_named(method, options, named):
    with pytest.raises(ValueError, match=rf"\b{named}\b"):
        fastpool.segment_pool(X, method, offsets=[0, 2], **options)


@pytest.mark.interface
@pytest.mark.parametrize("method", ["first", "last", ["count", "mean", "last"]], ids=str)
def test_an_integer_that_falls_short_needs_a_fill(method):
    with pytest.raises(ValueError, match="fill_value"):
        fastpool.pool(np.arange(4), method, 2, where=[1, 1, 0, 0])


@pytest.mark.interface
def test_an_out_dict_may_be_in_any_order(rng):
    expected = reference.pool(X, ["max", "count", "quantile"], 2, q=[0, 1])
    out = {method: dirty(rng, expected[method], "c") for method in reversed(expected)}
    results = fastpool.pool(X, list(expected), 2, q=[0, 1], out=out)
    assert list(results) == list(expected)
    for method in expected:
        assert results[method] is out[method]
        assert_equal(out[method], expected[method])


@pytest.mark.interface
def test_a_bad_out_dict_is_refused_untouched():
    low, high, spare = (np.full((1, 3), 7, np.float32) for _ in range(3))
    for method, out, error in [
        (["min", "max"], {"min": low}, ValueError),
        (["min", "max"], {"min": low, "mean": high}, ValueError),
        (["min", "max"], {"min": low, "max": high, "mean": spare}, ValueError),
        (["min", "max"], {"min": low, "max": high[:, 1:]}, ValueError),
        (["min", "count"], {"min": low, "count": high}, (TypeError, ValueError)),
        (["min", "max"], (low, high), TypeError),
        (["min"], low, TypeError),
        ("min", {"min": low}, TypeError),
    ]:
        with pytest.raises(error, match="out"):
            fastpool.pool(X, method, 2, out=out)
        assert (np.array([low, high, spare]) == 7).all()
