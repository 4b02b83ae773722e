"""Comparison of fastpool with the reference, within the documented bounds."""

import os
import zlib
from contextlib import contextmanager, nullcontext
from functools import partial
from inspect import signature
from operator import attrgetter

import ml_dtypes
import numpy as np
import pytest

import fastpool
import fastpool.quantized
from fastpool._inspect import small_tiles, traced, use_isa
from tests import reference
from tests.arrays import FLOATS, choose, dirty
from tests.reference import regions, series, weighted
from tests.reference.any_axes import Unfilled, beside, over_boxes, weighs
from tests.reference.reductions import pick
from tests.reference.statistics import STATISTICS, keywords_of, listed

ISAS = fastpool.runtime_info()["available_isas"]
# An emulator names the instruction set that it is there for. The others are checked natively.
CHECKED_ISAS = [fastpool.runtime_info()["isa"]] if os.environ.get("FASTPOOL_ISA") else ISAS
PICKS = "max", "min", "mode", "first", "last", "roi_pool"  # words in the names of those that return an element
SUMS = reference.sum_pool, reference.segment_pool, reference.rolling_pool, reference.pyramid
MOST_TERMS = 100  # that meet in a result of the tests of boxes and norms
TAKE_LISTS = "pool", "segment_pool", "rolling_pool"
OUT_LAYOUTS = [None] * 8 + ["c", "c", "channels_last", "transposed", "sliced", "cropped", "reversed", "unaligned"]


def parts(result):
    if isinstance(result, dict):
        return tuple(result.values())
    return result if isinstance(result, tuple) else (result,)


def is_float(value):
    return isinstance(value, np.ndarray) and value.dtype.name in [dtype.name for dtype in FLOATS]


def describe(value):
    if not isinstance(value, np.ndarray):
        return repr(value)
    mask = f" mask={describe(value.mask)}" if np.ma.isMaskedArray(value) else ""
    return f"<{value.dtype} {value.shape} strides={value.strides} aligned={value.flags.aligned}{mask}>"


@contextmanager
def note(text):
    """Add `text` to the report of any failure inside."""
    try:
        yield
    except BaseException as error:
        error.add_note(text)
        raise


def assert_same_bits(actual, expected):
    for a, e in zip(parts(actual), parts(expected), strict=True):
        assert (a.dtype, a.shape) == (e.dtype, e.shape)
        np.testing.assert_array_equal(a.view(f"u{a.itemsize}"), e.view(f"u{e.itemsize}"))


def assert_equal(actual, expected):
    """As `assert_same_bits`, but for NaN payloads and the sign of zero."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(*(a.astype(np.float64) if is_float(a) else a for a in (actual, expected)))


def assert_close(actual, exact, magnitude, underflow=0):
    """Allow 1e-5 (float64: 1e-13) of `magnitude`, and one rounding to a half type."""
    finite = np.minimum(magnitude, np.finfo(float).max)
    assert_within(actual, exact, (1e-13 if actual.itemsize == 8 else 1e-5) * finite + underflow)


def assert_deviation(actual, deviation, magnitude, power=1, varies=np.False_):
    """Allow 1e-5 (float64: 1e-12) of the deviation and 1e-22 of the mean magnitude. A variance has power 2.

    A deviation of 0 means a constant window, unless that `varies`: by so little that its deviation was rounded to 0.
    """
    with np.errstate(all="ignore"):
        error = np.where(deviation > 0, (1e-12 if actual.itemsize == 8 else 1e-5) * deviation + 1e-22 * magnitude, 0)
        assert_within(actual, deviation**power, error * (2 * deviation + error) ** (power - 1))
    assert not np.signbit(actual[deviation >= 0]).any(), "negative"
    assert not actual[(deviation == 0) & ~varies].any(), "a constant window is not exactly 0"


def assert_within(actual, exact, bound):
    with np.errstate(all="ignore"):
        bound = np.where(np.isfinite(exact), bound + float(ml_dtypes.finfo(actual.dtype).smallest_subnormal), 0)
        low, high = exact - bound, exact + bound
        if actual.itemsize < 8:
            rounded = [edge.astype(actual.dtype).astype(np.float64) for edge in (low, high)]
            low, high = np.minimum(low, rounded[0]), np.maximum(high, rounded[1])
        got = actual.astype(np.float64)
        wrong = ~(((low <= got) & (got <= high)) | (np.isnan(got) & np.isnan(exact)))
    assert not wrong.any(), f"at {np.argwhere(wrong)[:4].tolist()}: {got[wrong][:4]}, not {exact[wrong][:4]}"


def _mean_magnitude(values, valid, mean=True, term=abs, weights=None, **_):
    if weights is not None:
        total = (weighted.mean if mean else weighted.total)(term(values.astype(np.float64)), abs(weights))
        return np.where(np.isfinite(total), np.minimum(total, np.finfo(float).max), total).astype(np.float64)
    with np.errstate(over="ignore"):
        terms = np.where(valid, term(values.astype(np.float64)), 0)
        total = (terms / np.maximum(valid.sum(-1, keepdims=True), 1) if mean else terms).sum(-1)
    return np.where(np.isfinite(terms).all(-1), np.minimum(total, np.finfo(float).max), total)


def _varies(values, valid, weights=None, **_):
    counts = valid if weights is None else weights != 0
    return ((values != pick(values, counts.argmax(-1))[..., None]) & counts).any(-1).astype(np.float64)


def _missing(options):
    """For a reduction that is 0 where it falls short."""
    return options.get("where"), options.get("nan_policy"), options.get("nodata"), options.get("min_count") or 0, 0


def _of_windows(name, reduce, args, options, **own):
    """Another reduction over the windows or the groups of a call."""
    if name == "segment_pool":
        members = regions.members_of(*map(options.get, ("offsets", "ids", "num_segments", "groups")))
    elif name == "rolling_pool":
        windows = {key: value for key, value in options.items() if key in series.WINDOW_KEYWORDS}
        members = series.members_of(np.shape(args[0]), **windows), 1
    else:
        return over_boxes(reduce, *args, **options | {"fill_value": 0}, **own)
    own["weights"] = options.get("weights")
    return regions.reduce_members(reduce, args[0], *members, options.get("axis", 0), *_missing(options), **own)


def _exact_and_magnitude(name, args, options):
    """Return the result in float64, and the sum of the magnitudes of its terms."""
    twin = getattr(reference, name)
    if name.startswith("roi"):  # whose bins depend on the dtype; a sample's place is rounded too
        first = args[0].astype(np.float32 if args[0].itemsize < 8 else np.float64)
        slack = (1e-6 if first.itemsize < 8 else 2) * float(abs(first).max(initial=0)) if "align" in name else 0
        with np.errstate(over="ignore"):
            magnitude = twin(abs(first), *args[1:], **options).astype(float) + slack
        return twin(first, *args[1:], **options).astype(float), magnitude
    if name == "area_pool":
        magnitudes = partial(
            regions.reduce_areas, lambda x: abs(x.astype(float)), *args, options.get("axes"), float, None
        )
        return twin(*args, **options | {"dtype": np.float64}), magnitudes(
            *_missing(options), weights=options.get("weights")
        )
    if name.endswith("_pool"):
        options = options | {"dtype": np.float64}
        exact, zero_if_short = twin(*args, **options), options | {"fill_value": 0}
        method = _statistic(name, args).removesuffix("_pool")
        if method == "quantile":  # of which the two ends may cancel
            keyword = "interpolation" if name in TAKE_LISTS else "method"
            ends = [abs(twin(*args, **zero_if_short | {keyword: end})) for end in ("lower", "higher")]
            return exact, np.maximum(*ends)
        if method == "median":
            return exact, abs(exact)
        magnitude = partial(_mean_magnitude, mean=method == "mean", term=STATISTICS[method].term)
        return exact, _of_windows(name, magnitude, args, options)
    options = options | ({"dtype": np.float64} if "dtype" in options else {})
    args = [a.astype(np.float64) if is_float(a) else a for a in args]
    exact = twin(*args, **options)
    if name == "local_response_norm_backward":
        sizes = [options[key] for key in ("size", "alpha", "beta", "k", "channels_last")]
        terms = reference.backward.response_norm_terms(abs(args[0]), abs(args[1]), *sizes)
        return exact, sum(map(abs, terms)).astype(float)
    if name.startswith(("lp", "local")) and "backward" not in name:
        return exact, abs(exact)
    return exact, abs(twin(abs(args[0].astype(np.float64)), *args[1:], **options))


def _statistic(name, args):
    return f"{args[1]}_pool" if name in TAKE_LISTS else name


def _unmoved(input, options, expected, actual, exact):
    """Check that `nodata` marks the gaps alone, and put back the float results that were moved away from it."""
    if options.get("nodata") is None or options.get("fill_value") is not None or np.ma.isMaskedArray(input):
        return actual
    with np.errstate(all="ignore"):
        nodata = np.array(options["nodata"]).astype(actual.dtype)[()]
        np.testing.assert_array_equal(actual == nodata, expected == nodata)
        is_nearer = (exact == float(nodata)) | (abs(exact - float(nodata)) <= abs(exact - float(beside(nodata))))
        return np.where((actual == beside(nodata)) & is_nearer, nodata, actual)


def _comparison_of_products(name, args, options, expected):
    """For sums whose terms are rounded: each that is subnormal may be off by half of the smallest number."""
    exact, magnitude = map(np.asarray, _exact_and_magnitude(name, args, options))
    lost = (
        MOST_TERMS / 2 * float(ml_dtypes.finfo(np.float64 if expected.itemsize == 8 else np.float32).smallest_subnormal)
    )

    def compare(actual, at):
        # An exact result just past the largest number has finite ones within its bound. Half of it shows which.
        past = np.isinf(exact[at]) & np.isfinite(actual[at])
        assert_close(actual[at][~past], exact[at][~past], magnitude[at][~past], lost)
        if past.any():
            halves = _exact_and_magnitude(name, (args[0] / 2, *args[1:]), options)
            assert_close(actual[at][past] / 2, *(np.asarray(half)[at][past] for half in halves))

    return compare


def _bound_beyond_range(name, args, options, magnitude):
    """The error bound of weighted sums whose magnitude is too large for a float64, and 0 for all others."""
    is_capped = magnitude == np.finfo(float).max
    if options.get("weights") is None or _statistic(name, args) != "sum_pool" or not is_capped.any():
        return np.zeros(magnitude.shape)
    lighter = options | {"weights": np.asarray(options["weights"], np.float64) * 2.0**-64}
    shrunk = np.asarray(_exact_and_magnitude(name, args, lighter)[1])
    is_beyond = is_capped & (shrunk < 2.0**1000)  # so that the bound itself is finite
    return np.where(is_beyond, 1e-13 * shrunk, 0) * 2.0**64


def _comparison(name, args, options, expected):
    """Return a function that checks the data of a result, at the places that it is given."""
    if isinstance(expected, tuple):
        return lambda actual, at: assert_same_bits((actual[0][at], actual[1]), (expected[0][at], expected[1]))
    statistic = _statistic(name, args)
    picks = any(word in statistic for word in PICKS) and "backward" not in name
    if picks or "unpool" in name or not is_float(expected):
        return lambda actual, at: assert_equal(actual[at], expected[at])
    if name.startswith(("roi_align", "lp_pool")) and name.endswith(("align", "backward")):
        return _comparison_of_products(name, args, options, expected)
    unmoved = partial(_unmoved, args[0], options, expected)
    if statistic not in ("var_pool", "std_pool"):
        exact, magnitude = map(np.asarray, _exact_and_magnitude(name, args, options))
        beyond = _bound_beyond_range(name, args, options, magnitude)
        return lambda actual, at: assert_close(unmoved(actual, exact)[at], exact[at], magnitude[at], beyond[at])
    wide = options | {"dtype": np.float64, "fill_value": -1}
    deviation = (
        getattr(reference, name)(args[0], "std", **wide) if name != statistic else reference.std_pool(*args, **wide)
    )
    deviation, magnitude = np.asarray(deviation), np.asarray(_of_windows(name, _mean_magnitude, args, wide))

    power = 1 + (statistic == "var_pool")

    def compare(actual, at):
        with np.errstate(all="ignore"):
            short, actual = deviation[at] < 0, unmoved(actual, deviation**power)[at]
        assert_equal(actual[short], expected[at][short])
        varies = np.zeros(deviation.shape, bool)
        if actual[deviation[at] == 0].any():
            varies = np.asarray(_of_windows(name, _varies, args, wide)) != 0
        assert_deviation(actual[~short], deviation[at][~short], magnitude[at][~short], power, varies[at][~short])

    return compare


def _data(result):
    return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)


def _listed(result):
    return result if isinstance(result, list) else [result]


def _refusals(twin, args, options):
    """Return the reference's result, or else the errors that the data calls for."""
    try:
        return twin(*args, **options), ()
    except Unfilled:
        return None, (ValueError,)
    except OverflowError:  # which may not be the only thing wrong
        counted = options | {"dtype": np.float64, "fill_value": np.nan}
        unfilled = twin in SUMS and options.get("fill_value") is None and options.get("nodata") is None
        falls_short = unfilled and any(np.isnan(np.asarray(y)).any() for y in _listed(twin(*args, **counted)))
        return None, (OverflowError, *[ValueError] * falls_short)


def _checker(name, args, options, expected):
    """Return a function that checks a whole result."""
    if np.ndim(options.get("q")):
        return _quantiles_checker(name, args, options, expected)
    compare, mask = _comparison(name, args, options, _data(expected)), np.ma.getmask(parts(expected)[0])
    shown = ... if mask is np.ma.nomask or options.get("fill_value") is not None else ~mask

    def check_result(actual):
        for a, e in zip(parts(actual), parts(expected), strict=True):
            assert (type(a), a.dtype, a.shape) == (type(e), e.dtype, e.shape)
        if mask is not np.ma.nomask:
            assert_same_bits(parts(actual)[0].mask, mask)
        compare(_data(actual), shown)

    return check_result


def _quantiles_checker(name, args, options, expected):
    """As `_checker`, for a sequence `q`."""
    checkers = [_checker(name, args, options | {"q": q}, row) for q, row in zip(options["q"], expected, strict=True)]

    def check_quantiles(actual):
        assert (type(actual), actual.dtype, actual.shape) == (type(expected), expected.dtype, expected.shape)
        for check_row, row in zip(checkers, actual, strict=True):
            check_row(row)

    return check_quantiles


def _single_calls(name, args, options):
    """Split a call that names its methods into a call for each: of the method's own function, where it has one."""
    keywords = signature(getattr(reference, name)).bind(*args, **options).arguments
    x, calls = keywords.pop("input"), {}
    for method in listed(keywords.pop("method")):
        own = keywords_of(method, keywords)
        if not weighs(STATISTICS[method].reduce) and own.get("weights") is not None:
            calls[method] = name, (x, method), own
        elif name == "pool" and hasattr(reference, f"{method}_pool"):
            own = {"method" if key == "interpolation" else key: value for key, value in own.items()}
            calls[method] = f"{method}_pool", (x,), own
        else:
            calls[method] = name, (x, method), own
    return calls


def _statistics_checker(name, args, options, expected):
    """As `_checker`. Each entry of a dict is held to the bounds of its method alone."""
    calls = _single_calls(name, args, options)
    if not isinstance(expected, dict):
        return _checker(*calls.popitem()[1], expected)
    checkers = {method: _checker(*call, expected[method]) for method, call in calls.items()}

    def check_entries(actual):
        assert type(actual) is dict
        assert list(actual) == list(expected)
        for method, check_entry in checkers.items():
            with note(f"in the entry {method!r}"):
                check_entry(actual[method])

    return check_entries


def _expected(name, args, options):
    """As `_refusals`. A list of methods may be refused for the sake of any of them."""
    twin = attrgetter(name)(reference)
    if name not in TAKE_LISTS:
        return _refusals(twin, args, options)
    try:
        return twin(*args, **options), ()
    except (Unfilled, OverflowError):
        calls = _single_calls(name, args, options).values()
        refusals = [_refusals(getattr(reference, single), *arguments)[1] for single, *arguments in calls]
        assert any(refusals)
        return None, sum(refusals, ())


def _dirty_out(rng, expected, layout):
    """Return an `out=` for a result: an array, a pair or a dict."""
    if isinstance(expected, dict):
        return {method: dirty(rng, part, layout) for method, part in expected.items()}
    buffers = tuple(dirty(rng, part, layout) for part in parts(expected))
    return buffers if isinstance(expected, tuple) else buffers[0]


def _level_checker(_, args, options, expected):
    """As `_checker`. A cascade's level is checked against the actual one before it, since roundings add up."""
    (x, factors, method), own = args, {key: value for key, value in options.items() if key != "cascade"}
    twin, name = getattr(reference, f"{method}_pool"), f"{method}_pool"
    calls = [] if options.get("cascade") else regions.level_calls(*args, **own)
    checkers = [_checker(name, (x,), call, level) for call, level in zip(calls, expected, strict=False)]

    def check_levels(actual):
        assert type(actual) is list
        assert len(actual) == len(factors)
        for check_level, level in zip(checkers, actual, strict=False):
            check_level(level)
        step = own
        for source, entry, level in zip([x, *actual], factors, actual, strict=False) if not checkers else ():
            (call,) = regions.level_calls(source, [entry], method, **step)
            _checker(name, (source,), call, twin(source, **call))(level)
            step = regions.options_above(source, entry, method, step)

    return check_levels


def check(name, *args, **options):
    """Compare a call with the reference on every instruction set, and return the reference's result.

    Some calls, picked by a hash of the case, run on small tiles and three threads, or into a dirty `out=`.
    """
    case = f"{name}({', '.join([*map(describe, args), *(f'{k}={describe(v)}' for k, v in options.items())])})"
    rng, function = np.random.default_rng(zlib.crc32(case.encode())), attrgetter(name)(fastpool)
    arrays = [a for a in (*args, *options.values()) if isinstance(a, np.ndarray)]
    inputs = [(a, a.tobytes()) for array in arrays for a in (np.asarray(array), np.ma.getmask(array))]
    with note(case):
        expected, errors = _expected(name, args, options)
    if errors:
        for isa in CHECKED_ISAS:
            with note(f"{case} on {isa}"), use_isa(isa), pytest.raises(errors) as caught:
                function(*args, **options)
            assert caught.errisinstance(OverflowError) or "fill_value" in str(caught.value), case
        return None
    checker = _level_checker if name == "pyramid" else _statistics_checker if name in TAKE_LISTS else _checker
    compare = checker(name, args, options, expected)
    for isa in CHECKED_ISAS:
        tiled, layout = rng.random() < 0.4, choose(rng, [None] if name == "pyramid" else OUT_LAYOUTS)
        extra = {"threads": 3} if tiled else {}
        if layout:
            extra["out"] = _dirty_out(rng, expected, layout)
        with note(f"{case} on {isa}, small tiles: {tiled}, out: {layout}"), use_isa(isa):
            with small_tiles() if tiled else nullcontext():
                actual = function(*args, **options, **extra)
            if layout:
                assert all(a is b for a, b in zip(parts(actual), parts(extra["out"]), strict=True))
            compare(actual)
            assert all(a.tobytes() == before for a, before in inputs), "an input was written"
    return expected


def check_otherwise(compute, name, *args, **options):
    """Compare `compute()`, which makes a call that names its methods in another way, with the reference."""
    with note(f"{name}({', '.join([*map(describe, args), *(f'{k}={describe(v)}' for k, v in options.items())])})"):
        expected, errors = _expected(name, args, options)
        if errors:
            with pytest.raises(errors, match="fill_value|doesn't fit"):
                compute()
        else:
            _statistics_checker(name, args, options, expected)(compute())


def methods_of(name, *args, **options):
    """Check a call, and return the methods that it ran."""
    with traced() as runs:
        check(name, *args, **options)
        getattr(fastpool, name)(*args, **options)  # a check's `out` may be of another memory order
    return {word for run in runs for word in run.methods}
