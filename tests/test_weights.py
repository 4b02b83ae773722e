"""`weights=`, over boxes, footprints and areas."""

import math
from fractions import Fraction

import numpy as np
import pytest

import fastpool
from fastpool._inspect import small_tiles, traced
from tests.arrays import DTYPES, choose, extreme_array, masked, random_array
from tests.cases import (
    any_axes_case,
    flip,
    methods_for,
    random_methods,
    repeats,
    statistics_gaps,
    statistics_options,
    with_keywords,
)
from tests.checks import assert_same_bits, check
from tests.footprint_cases import footprint_case
from tests.reference.statistics import RANKS, listed
from tests.region_cases import area_call
from tests.test_pool import as_lists, both
from tests.weight_cases import WEIGHABLE, WEIGHTED, with_weights

pytestmark = pytest.mark.kernels

NAN = np.nan
X = np.array([1.0, 2, 4, 8])
over_boxes_and_footprints = pytest.mark.parametrize("case", [any_axes_case, footprint_case], ids=["box", "footprint"])


def check_weighted(rng, x, method, windows):
    options = windows | statistics_options(rng, method, x) | (statistics_gaps(rng, method, x) if flip(rng) else {})
    check("pool", masked(rng, x) if flip(rng, 0.2) else x, method, **with_weights(rng, x, listed(method), options))


@over_boxes_and_footprints
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_weighted_statistic(rng, case, dtype):
    for method in WEIGHTED:
        for _ in repeats(1):
            x, windows = case(rng, dtype, special=True)
            check_weighted(rng, x, method, windows)


@over_boxes_and_footprints
def test_lists_and_the_other_statistics(rng, case):
    for _ in repeats(16):
        x, windows = case(rng, choose(rng, DTYPES), special=True)
        choices = [method for method in methods_for(windows) if method in WEIGHABLE]
        check_weighted(rng, x, choose(rng, choices) if flip(rng) else random_methods(rng, choices), windows)


@pytest.mark.parametrize("method", WEIGHTED)
def test_a_statistics_own_function_over_the_whole_range_of_values(rng, method):
    for _ in repeats(6):
        dtype = np.dtype(choose(rng, ["f4", "f8", "f8", "i8", "u8"]))
        x, windows = choose(rng, [any_axes_case, footprint_case])(rng, dtype)
        x, options = with_keywords(rng, f"{method}_pool", extreme_array(rng, x.shape, dtype), windows, gaps=0.2)
        check(f"{method}_pool", x, **with_weights(rng, x, [method], options))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_areas(rng, dtype):
    for _ in repeats(3):
        name, (x, size), options = area_call(rng, dtype)
        check(name, x, size, **with_weights(rng, x, ["mean"], options))


@pytest.mark.parametrize(
    ("shape", "window"),
    [((40_000,), (None,)), ((600,), (100, 1, "causal")), ((200, 20), (15, 1, "causal"))],
    ids=["whole", "series", "panel"],
)
def test_long_windows(rng, shape, window):
    for dtype in "f4", "f8":
        x, weights = rng.normal(100, 1, shape).astype(dtype), rng.uniform(1, 100, shape).astype(dtype)
        check("pool", x, WEIGHTED, *window, axes=0, weights=weights, ddof=1)


def exactly(method, values, weights, ddof=0):
    """One window's result, in fractions. None if it falls short."""
    values, weights = (list(map(Fraction, array.tolist())) for array in (values, weights))
    total, weight = sum(w * x for w, x in zip(weights, values, strict=True)), sum(weights)
    if method != "var":
        return total if method == "sum" else total / weight
    divisor = weight - Fraction(ddof) * sum(w * w for w in weights) / weight
    squares = sum(w * (x - total / weight) ** 2 for w, x in zip(weights, values, strict=True))
    return squares / divisor if divisor > 0 else None


def assert_exact(method, values, weights, **options):
    """In a box, and in a footprint with a hole. The values are positive, so a bound is relative to the result."""
    expected = exactly(method, values, weights, **options)
    with_hole = [np.insert(array, 1, 1) for array in (values, weights, np.ones(len(values), bool))]
    with_hole[2][1] = False
    results = [
        fastpool.pool(values, method, None, weights=weights, **options),
        fastpool.pool(with_hole[0], method, footprint=with_hole[2], weights=with_hole[1], **options),
    ]
    for result in results:
        bound = 2e-5 if result.dtype == np.float32 else 2e-12 if method == "var" else 1e-13
        if expected is None:
            assert math.isnan(result.item())
        else:
            assert result.item() == pytest.approx(float(expected), rel=bound, abs=0)


@pytest.mark.usefixtures("isa")
class TestAgainstFractions:
    @pytest.mark.parametrize("dtype", ["f4", "f8"])
    @pytest.mark.parametrize("unit", [5e-324, 1e-300, 1e-40, 1, 1e40, 1e300, 1.9e307])
    def test_the_unit_does_not_matter(self, unit, dtype):
        values, weights = np.array([3, 1, 4, 1.5, 9], dtype), np.array([2, 7, 1, 8, 9]) * float(unit)
        assert_exact("mean", values, weights)
        assert_exact("var", values, weights)
        assert_exact("var", values, weights, ddof=1)

    @pytest.mark.parametrize("dtype", ["f4", "f8"])
    @pytest.mark.parametrize("lead", [1e4, 1e9, 1e17, 1e30, 1e200])
    @pytest.mark.parametrize("place", [0, 2, 4])
    def test_one_weight_dominates(self, place, lead, dtype):
        values, weights = np.array([1003, 1001, 1004, 1001.5, 1009], dtype), np.array([0.2, 0.7, 0.1, 0.8, 0.9])
        weights[place] = lead
        assert_exact("var", values, weights, ddof=1)

    @pytest.mark.parametrize("ddof", [1.5, 2, 2.5, 3, 4])
    @pytest.mark.parametrize("weights", [[1, 1, 4], [1, 1, 1, 3], [5, 5, 5, 5], [1, 100, 1, 1]], ids=str)
    def test_a_ddof_above_1_may_leave_no_divisor(self, weights, ddof):
        assert_exact("var", X[: len(weights)], np.array(weights), ddof=ddof)

    @pytest.mark.parametrize(
        ("dtype", "value", "weight"),
        [("f4", 1e30, 1e30), ("f4", 1e-30, 1e-30), ("f8", 1e300, 1e300), ("f8", 1e-300, 1e-300), ("f8", 1e150, 1e10)],
    )
    def test_products_leave_the_range_and_a_mean_does_not(self, dtype, value, weight):
        assert_exact("mean", (X * value).astype(dtype), (X[::-1] * weight).astype(dtype))

    @pytest.mark.parametrize(("value", "weight"), [(1e150, 1e100), (1e-150, 1e-100), (1e150, 1e-300)])
    def test_weighted_squares_leave_the_range_and_a_variance_does_not(self, value, weight):
        assert_exact("var", X * value, X[::-1] * weight, ddof=1)

    def test_a_light_tap_with_a_huge_value_counts(self):
        assert_exact("mean", np.array([1e-100, 1e300]), np.array([1e200, 1e-200]))

    @pytest.mark.parametrize(("dtype", "large"), [("f4", 2.0**100), ("f8", 2.0**600)])
    def test_products_that_overflow_cancel_in_a_sum(self, dtype, large):
        x, weights = np.array([large, large], dtype), np.array([large, -large], dtype)
        assert fastpool.sum_pool(x, 2, weights=weights).tolist() == [0]

    @pytest.mark.parametrize(
        ("values", "weights", "ddof"),
        [
            ([0.16, -0.31], [2.4e244, 2.9e-272], 1),
            ([0, 1e300], [1e300, 1e-300], 0),
            ([1e300, -1e300, 3], [1e-200, 1e-210, 1e300], 0.5),
            ([2**63 - 2, 2**63 - 1], [1.1e-159, 641443], 1),
            ([2**61 + 103] * 2, [1.8e-32, 8.1e-33], 1),
        ],
    )
    def test_weights_of_any_ratio(self, values, weights, ddof):
        assert_exact("var", np.array(values), np.array(weights), ddof=ddof)

    def test_wide_integers_keep_the_digits_of_their_spread(self):
        assert_exact("var", 2**62 + np.array([1, 2, 4, 8]), np.array([0.5, 3, 2, 1]), ddof=1)


@both
class TestByHand:
    def test_the_four_formulas(self, library):
        weights = np.array([3, 1, 2, 2])
        results = library.pool(X, WEIGHTED, None, weights=weights, ddof=1)
        variance = np.cov(X, aweights=weights, ddof=1).item()
        assert [part.item() for part in results.values()] == pytest.approx([29, 29 / 8, variance, variance**0.5])

    def test_a_weight_of_0_hides_any_value(self, library):
        x, methods = np.array([NAN, 2, np.inf, 4, 5, 6]), ["mean", "std", "max", "count", "first", "argmin"]
        assert as_lists(library.pool(x, methods, 2, weights=[0, 3, -0.0, 1, 0, 0])) == {
            "mean": [2, 4, "nan"],
            "std": [0, 0, "nan"],
            "max": [2, 4, "nan"],
            "count": [1, 1, 0],
            "first": [2, 4, "nan"],
            "argmin": [1, 3, -1],
        }

    @pytest.mark.parametrize(("mode", "first"), [("constant", 13), ("edge", 6), ("wrap", 43), ("reflect", 11)])
    def test_weights_are_padded_and_a_constant_border_weighs_1(self, library, mode, first):
        border = {"padding_mode": mode} | ({"padding_value": 10} if mode == "constant" else {})
        assert library.sum_pool(X, 2, 1, "causal", weights=[3, 4, 1, 5], **border)[0] == first

    @pytest.mark.parametrize("weights", [np.uint8([1, 3]), np.float16([1, 3]), [1.0, 3.0]], ids=["u1", "f2", "list"])
    def test_results_have_the_types_of_a_mean(self, library, weights):
        for dtype, expected in ("u1", "f8"), ("i8", "f8"), ("?", "f8"), ("f2", "f2"), ("f4", "f4"):
            results = library.pool(np.ones(2, dtype), [*WEIGHTED, "max"], 2, weights=weights)
            assert [part.dtype for part in results.values()] == [expected] * 4 + [dtype]

    def test_a_sum_takes_negative_weights_under_a_mask_too(self, library):
        x = np.ma.masked_equal(X, 4)
        assert library.sum_pool(x, 2, weights=[3, -1, 1, -1], min_count=2).tolist() == [1, None]

    @pytest.mark.parametrize("window", [{"kernel_size": 3}, {"footprint": [1, 0, 1]}], ids=["box", "footprint"])
    def test_an_infinity_makes_a_variance_nan(self, library, window):
        for x in [1, 0, np.inf], [np.inf, 0, 1]:
            assert np.isnan(library.var_pool(x, **window, weights=[1, 0, 2])).all()

    def test_a_divisor_of_0_is_masked(self, library):
        result = library.var_pool(np.ma.array([1.0, 2, 3] * 2), 3, weights=[1, 1, 4, 1, 1, 1], ddof=2)
        assert result.tolist() == [None, pytest.approx(2)]

    def test_an_area_multiplies_shares_and_weights(self, library):
        assert library.area_pool([0, 9, 3], 2, weights=[1, 2, 4]).tolist() == pytest.approx([4.5, 4.2])


POOLS = {
    "box": lambda x, method, **options: fastpool.pool(x, method, 4, 1, **options),
    "footprint": lambda x, method, **options: fastpool.pool(x, method, footprint=[1, 1, 0, 1], **options),
    "area": lambda x, _, **options: fastpool.area_pool(x, 7, **options),
}


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("kind", POOLS)
@pytest.mark.parametrize("bad", [NAN, np.inf, -np.inf, -1e-30])
class TestBadWeights:
    @pytest.fixture
    def arrays(self, rng, bad):
        """The values, the weights, and where the bad one is."""
        is_bad = np.arange(150) == rng.integers(150)
        return (
            rng.normal(size=150).astype(np.float32),
            np.where(is_bad, bad, 2).astype(choose(rng, ["f4", "f8"])),
            is_bad,
        )

    def test_on_a_valid_element_they_are_refused_and_out_is_untouched(self, arrays, kind, bad):
        x, weights, _ = arrays
        for method in ["mean"] if kind == "area" else WEIGHABLE:
            if method == "sum" and math.isfinite(bad):
                continue
            out = np.full_like(POOLS[kind](x, method), 7)
            with pytest.raises(ValueError, match="weights must be finite"):
                POOLS[kind](x, method, weights=weights, out=out)
            assert (out == 7).all()

    def test_on_a_missing_element_they_are_ignored(self, arrays, kind):
        x, weights, is_bad = arrays
        for input, gaps in [
            (x, {"where": ~is_bad}),
            (np.ma.array(x, mask=is_bad), {}),
            (np.where(is_bad, np.float32(NAN), x), {"nan_policy": "omit"}),
            (np.where(is_bad, np.float32(-99), x), {"nodata": -99}),
        ]:
            for method in "mean", "std", "max":
                expected = POOLS[kind](x, method, where=~is_bad)
                np.testing.assert_allclose(POOLS[kind](input, method, weights=weights, **gaps), expected, atol=1e-5)


@pytest.mark.parametrize(
    "window", [{"kernel_size": None}, {"kernel_size": 9}, {"footprint": fastpool.disk(3)}], ids=["whole", "box", "disk"]
)
def test_any_thread_count_gives_the_same_bits(rng, window):
    x, weights = random_array(rng, (90, 130), "f4"), rng.random((90, 130))
    weights[5, 5] = 1e300
    with small_tiles():
        results = [fastpool.pool(x, WEIGHTED, **window, weights=weights, threads=n) for n in (1, 2, 5)]
    for result in results[1:]:
        assert_same_bits(result, results[0])


def test_no_product_and_no_broadcast_weight_is_stored_whole():
    x = np.broadcast_to(np.float32(1), (20, 500, 600))
    with traced() as runs:
        fastpool.mean_pool(x, (10, 10), weights=np.ones((500, 1)), threads=1)
    assert runs[0].scratch < x.nbytes / 4


@pytest.mark.interface
@pytest.mark.parametrize(
    ("method", "options", "error", "message"),
    [
        *((method, {}, ValueError, f"{method!r} takes no weights") for method in RANKS if method != "quantile"),
        (["mean", "quantile"], {"q": 0.5}, ValueError, "'quantile' takes no weights"),
        *(
            (method, {"dtype": np.int64}, TypeError, "dtype must be one of float64.*with weights")
            for method in WEIGHTED
        ),
        ("mean", {"weights": [1, 2, 3]}, ValueError, r"weights must broadcast.*weights\[\.\.\., None\]"),
        ("mean", {"weights": np.ones((1, 3, 4))}, ValueError, "weights must broadcast"),
        ("mean", {"weights": 1j}, TypeError, "dtype of weights"),
        ("mean", {"weights": "area"}, TypeError, "dtype of weights"),
        ("mean", {"weights": np.ma.ones(4)}, TypeError, r"weights is masked.*weights.filled\(0\)"),
        ("mean", {"weights": [np.ma.ones(4)] * 3}, TypeError, "weights is masked"),
    ],
)
def test_errors_name_their_cause(method, options, error, message):
    with pytest.raises(error, match=message):
        fastpool.pool(np.ones((3, 4), np.int64), method, 2, **{"weights": 1} | options)


@pytest.mark.interface
def test_calls_with_weights_and_without_keep_their_own_types():
    x = np.ones(4, np.uint8)
    for _ in range(2):
        for function in fastpool.sum_pool, lambda *args, **options: fastpool.pool(args[0], "sum", 2, **options):
            assert (function(x, 2).dtype, function(x, 2, weights=2).dtype) == (np.uint64, np.float64)
    assert fastpool.area_pool(x, 3, dtype=np.uint8).dtype == np.uint8
    with pytest.raises(TypeError, match="with weights"):
        fastpool.area_pool(x, 3, dtype=np.uint8, weights=1)
