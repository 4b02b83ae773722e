"""Padding modes, causal padding and whole axes."""

from itertools import product

import numpy as np
import pytest

import fastpool
from fastpool._inspect import use_isa
from tests import reference
from tests.arrays import DTYPES, arrange, choose, random_array, random_where
from tests.cases import ANY_AXES, PADDING_MODES, flip, log_uniform, repeats, with_keywords
from tests.checks import CHECKED_ISAS, assert_equal, check, describe, methods_of, note

pytestmark = pytest.mark.kernels


def padded(x, pair, mode, constant):
    if mode == "wrap":  # which NumPy 1.24's np.pad gets wrong past one period
        return x.take(range(-pair[0], len(x) + pair[1]), mode="wrap")
    return np.pad(x, pair, mode, **({"constant_values": constant} if mode == "constant" else {}))


@pytest.mark.parametrize("mode", PADDING_MODES)
@pytest.mark.parametrize("length", [1, 2, 3, 7])
def test_padding_of_any_width_is_numpys(rng, mode, length):
    x, where = rng.permutation(length) + 1, np.arange(length) % 3 != 1
    for pair in (0, 1), (length, length - 1), (5 * length + 1, 40):
        present, values = padded(where, pair, mode, True), padded(x, pair, mode, 0)
        for library in fastpool, reference:
            assert_equal(library.max_pool(x, 1, 1, [pair], padding_mode=mode), values)
            masked = library.max_pool(x, 1, 1, [pair], padding_mode=mode, where=where, fill_value=-1)
            assert_equal(masked, np.where(present, values, -1))


@pytest.mark.parametrize("name", ANY_AXES)
def test_planes_whose_edges_are_pooled_apart(rng, name):
    for _ in repeats(6):
        shape = choose(rng, [(70, 90), (40, 50, 3), (3, 2500), (700, 9)])
        x = arrange(rng, random_array(rng, shape, choose(rng, DTYPES), flip(rng, 0.3)))
        kernel = choose(rng, [(3, 3), (2, 2), (5, 5), (1, log_uniform(rng, 12))])
        options = {"kernel_size": kernel, "stride": choose(rng, [1, 1, 2]), "axes": (0, 1), "ceil_mode": flip(rng)}
        options["padding"] = choose(rng, ["same", "causal", [k // 2 for k in kernel]])
        options["padding_mode"] = choose(rng, PADDING_MODES), choose(rng, [None, *PADDING_MODES])
        x, options = with_keywords(rng, name, x, options, gaps=0.3)
        check(name, x, **options)


def large_case(rng):
    """More taps than the reference could lay out: long windows, and tiles of the usual size."""
    shape, longest = choose(
        rng, [((90_000,), 50_000), ((9000, 5), 20_000), ((3, 30_000), 3000), ((250, 300), 40), ((30, 40, 50), 7)]
    )
    x = arrange(rng, rng.integers(100, size=shape).astype(choose(rng, DTYPES[1:])))
    kernel = [log_uniform(rng, longest if length > 5 else 3) for length in shape]
    stride = [choose(rng, [1, 1, 2, k, k + 3]) for k in kernel]
    dilation = [choose(rng, [1, 1, 1, 2]) for _ in kernel]
    spans = [d * (k - 1) for k, d in zip(kernel, dilation, strict=True)]
    padding = [choose(rng, [(s // 2, s - s // 2), (s, 0), (s + 2, s + 1)]) for s in spans]
    return x, {"kernel_size": kernel, "stride": stride, "dilation": dilation}, padding


@pytest.mark.parametrize("name", ["max_pool", "sum_pool", "std_pool", "median_pool", "mode_pool"])
def test_large_calls_equal_those_on_a_padded_copy_with_nodata(rng, name):
    for _ in repeats(8):
        x, options, padding = large_case(rng)
        options |= {"fill_value": 1} | ({"dtype": np.float64} if name in ("sum_pool", "std_pool") else {})
        mode, where = choose(rng, PADDING_MODES), choose(rng, [None, random_where(rng, x.shape)])
        copy = np.pad(x if where is None else np.where(where, x, x.dtype.type(120)), padding, mode)
        function, isa = getattr(fastpool, name), choose(rng, CHECKED_ISAS)
        with note(f"{describe(x)}, {options}, {padding}, {mode}, where={describe(where)} on {isa}"), use_isa(isa):
            actual = function(x, padding=padding, padding_mode=mode, where=where, **options)
            expected = function(copy, nodata=None if where is None else 120, **options)
            np.testing.assert_allclose(actual.astype(float), expected.astype(float), 2e-12 * (name == "std_pool"))


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
def test_an_extreme_skips_only_a_border_that_cannot_change_it(mode):
    for length, before, after, stride, ceil in product((1, 2, 5, 6), range(4), range(4), (1, 2, 3), (False, True)):
        x = np.eye(length)  # each row shows which windows hold one element
        for kernel in range(1, min(7, length + before + after) + 1):
            args, options = (x, kernel, stride, [(before, after)]), {"axes": 1, "padding_mode": mode, "ceil_mode": ceil}
            assert_equal(fastpool.max_pool(*args, **options), fastpool.sum_pool(*args, **options).clip(0, 1))
    assert "border_copy" not in methods_of("min_pool", np.ones((90, 90)), 15, 1, "same", padding_mode=mode)


def test_the_overhang_of_ceil_mode_holds_no_taps():
    assert fastpool.sum_pool([1, 2, 3, 4], 3, 2, 1, ceil_mode=True, padding_mode="edge").tolist() == [4, 9, 8]


def test_a_window_needs_no_real_tap():
    assert fastpool.mean_pool([1, 3], 2, 2, 2, padding_mode="constant", padding_value=7).tolist() == [7, 2, 7]


@pytest.mark.parametrize(("value", "missing"), [(9, {"nodata": 9}), (np.nan, {"nan_policy": "omit"})])
def test_the_padding_value_may_be_missing(value, missing):
    y = fastpool.mean_pool([1.0, 3], 2, 1, 1, padding_mode="constant", padding_value=value, **missing)
    assert y.tolist() == [1, 2, 3]


def test_causal_windows_end_at_each_sample():
    x = np.arange(1.0, 7)
    assert fastpool.sum_pool(x, 3, 1, "causal").tolist() == [1, 3, 6, 9, 12, 15]
    assert fastpool.sum_pool(x, 2, 2, "causal", 3).tolist() == [1, 3, 7]
    assert fastpool.max_pool1d(x, 3, 1, "causal").tolist() == x.tolist()


@pytest.mark.parametrize("name", ["max", "min", "sum", "mean", "var", "std", "median"])
def test_none_is_the_whole_axis_whatever_the_other_arguments(rng, name):
    x, function = rng.normal(size=(4, 5, 6)), getattr(fastpool, f"{name}_pool")
    for y, axes in [
        (function(x, None, axes=1), 1),
        (function(x, (None, 1, None)), (0, 2)),
        (function(x, (None, None), 2, 3, 2, True, padding_mode="constant"), (1, 2)),
        (function(x, None, 1, "causal", axes=0), 0),
    ]:
        expected = getattr(np, name)(x, axes, keepdims=True)
        assert (y.shape, y.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(y, expected, 0, 1e-13)
    assert function(x[0], None).shape == (1, 1)


def test_a_border_costs_its_taps_and_not_its_span():
    window = 2, 1, ((2**47, 0),), 2**47
    assert fastpool.mean_pool([1.0, 3, 5], *window, padding_mode="edge").tolist() == [1, 2, 3]
    assert fastpool.median_pool([1.0, 3, 5], *window, padding_mode="edge").tolist() == [1, 2, 3]
    assert fastpool.median_pool([0, 1, 2], 3, 1, "same", 10**10, padding_mode="edge").tolist() == [0, 1, 2]


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
def test_extremes_skip_a_border_that_only_repeats_their_taps(mode):
    x = np.array([3, 1, 4, 2])
    assert fastpool.max_pool(x, 10**12, 1, "same", padding_mode=mode).tolist() == [4] * 4
    assert fastpool.min_pool(x, 10**12, 1, "same", padding_mode=mode).tolist() == [1] * 4


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("method", ["mean", "std", "median", "mode"])
@pytest.mark.parametrize(("shape", "kernel"), [((4,), 10**12), ((4, 4), 10**6)])
def test_a_border_without_an_end_is_refused(shape, kernel, method, mode):
    with pytest.raises(ValueError, match=r"kernel_size and padding reach too far.*2\*\*31"):
        fastpool.pool(np.ones(shape), method, kernel, 1, "same", padding_mode=mode)
