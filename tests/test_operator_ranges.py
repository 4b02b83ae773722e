"""The operators' results overflow, underflow or lose their digits only if the exact ones do."""

import decimal
from contextlib import nullcontext
from decimal import Decimal
from fractions import Fraction
from functools import partial

import ml_dtypes
import numpy as np
import pytest

import fastpool
from fastpool._inspect import small_tiles, traced, use_isa
from tests import reference
from tests.arrays import FLOATS, arrange, choose
from tests.cases import flip, repeats
from tests.checks import CHECKED_ISAS, assert_close, assert_same_bits, assert_within, note

pytestmark = pytest.mark.kernels

LAYOUTS = ["c", "channels_last", "fortran", "sliced", "reversed", "unaligned", "swapped"]


@pytest.fixture(autouse=True)
def wide_decimals():
    """Decimals stand in for exact numbers, since a long double may have no more range than a double."""
    with decimal.localcontext(prec=45, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX):
        yield


def decimals(x):
    return np.vectorize(lambda value: +Decimal(value), [object])(x.astype(float))


def scattered(rng, shape, dtype):
    """Magnitudes near one end of the type's range, around any size, or all over it; with both signs and some zeros."""
    limits = ml_dtypes.finfo(dtype)
    least, most = limits.minexp - limits.nmant, limits.maxexp - 1
    centre = choose(rng, [least, most, least // 2, most // 2, 0, rng.integers(least, most)])
    spread = choose(rng, [0, 3, 30, most])
    exponents = np.clip(centre + rng.integers(-spread, spread + 1, shape), least, most)
    return np.ldexp(rng.uniform(1, 1.99, shape) * rng.choice([-1, 0, 1], shape, p=[0.45, 0.1, 0.45]), exponents).astype(
        dtype
    )


def check_everywhere(rng, name, arrays, options, exact, magnitude, terms=1):
    """On each instruction set, in some layout. Each of a result's `terms` may be rounded to a subnormal number."""
    dtype = arrays[0].dtype
    share = Decimal(1e-13 if dtype.itemsize == 8 else 1e-5)
    error = magnitude * share + Decimal(float(ml_dtypes.finfo(dtype).smallest_subnormal)) * terms
    with np.errstate(over="ignore"):
        low, high = ((exact + side * error).astype(float).astype(dtype).astype(float) for side in (-1, 1))
    for isa in CHECKED_ISAS:
        layout, tiled = choose(rng, LAYOUTS), flip(rng, 0.3)
        with use_isa(isa), small_tiles() if tiled else nullcontext():
            actual = getattr(fastpool, name)(*[arrange(rng, a, layout) for a in arrays], **options).astype(float)
        wrong = ~((low <= actual) & (actual <= high))
        with note(f"{name} {options} on {isa}, {layout}, small tiles: {tiled}"):
            assert not wrong.any(), f"at {np.argwhere(wrong)[0]}: {actual[wrong][0]}, not {exact[wrong][0]}"


# Response normalisation


def channel_sums(x, before, after):
    return np.stack([x[:, max(c - before, 0) : c + after + 1].sum(1) for c in range(x.shape[1])], 1)


def check_responses(rng, grad, x, size, alpha=1e-4, beta=0.75, k=1.0):
    options = {"size": size, "alpha": alpha, "beta": beta, "k": k}
    g, v, scale = decimals(grad), decimals(x), Decimal(alpha) / size
    base = Decimal(k) + scale * channel_sums(v * v, size // 2, (size - 1) // 2)
    factor = base ** -Decimal(beta)
    check_everywhere(rng, "local_response_norm", [x], options, v * factor, abs(v * factor))
    direct = g * factor
    shares = -2 * Decimal(beta) * scale * direct * v / base
    exact = direct + v * channel_sums(shares, (size - 1) // 2, size // 2)
    magnitude = abs(direct) + abs(v) * channel_sums(abs(shares), (size - 1) // 2, size // 2)
    check_everywhere(rng, "local_response_norm_backward", [grad, x], options, exact, magnitude, size * (1 + int(beta)))


@pytest.mark.parametrize(("dtype", "value", "gives"), [("f4", 2e19, 2.236e-7), ("f8", 1e155, 3.162e-75)])
def test_a_response_survives_a_square_that_overflows(rng, dtype, value, gives):
    x = np.full((1, 1, 1), value, dtype)
    np.testing.assert_allclose(fastpool.local_response_norm(x, 1), gives, 1e-3)
    check_responses(rng, np.ones_like(x), x, 1)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_responses_of_any_magnitudes_and_parameters(rng, dtype):
    for _ in repeats(60):
        shape = choose(rng, [(2, 7), (1, 6, 19), (1, 70, 1), (2, 5, 3, 3)])
        check_responses(
            rng,
            scattered(rng, shape, dtype),
            scattered(rng, shape, dtype),
            size=choose(rng, [1, 2, 3, 5, 16]),
            alpha=choose(rng, [1e-4, 1e-4, 1.0, 0.0, 1e-60, 1e30, 1e-300, 1e300]),
            beta=choose(rng, [0.75, 0.75, 0.5, 1.0, 0.0, 0.1, 1.3, 7.0, -0.5, 40.0]),
            k=choose(rng, [1.0, 1.0, 2.0, 1e-30, 1e-320, 1e60]),
        )


@pytest.mark.parametrize(("dtype", "tiny"), [("f4", 1e-23), ("f4", 1e-44), ("f8", 1e-162), ("f8", 1e-322)])
def test_a_response_without_a_bias_survives_squares_that_underflow(rng, dtype, tiny):
    x = (rng.uniform(1, 9, (2, 9, 11)) * tiny).astype(dtype)
    check_responses(rng, x[::-1], x, 3, alpha=3.0, beta=0.5, k=0.0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("beta", [100.0, 3000.0])
def test_a_high_power_does_not_magnify_the_rounding_of_a_response(rng, dtype, beta):
    x = rng.normal(size=(2, 9, 11)).astype(dtype)
    check_responses(rng, x[::-1], x, 3, beta=beta)


@pytest.mark.parametrize(("dtype", "spike"), [("f4", 1e30), ("f8", 1e200), ("f4", np.nan), ("f8", np.inf)])
def test_a_spike_changes_no_bit_of_other_responses(rng, isa, dtype, spike):
    grad, x = rng.normal(size=(2, 2, 12, 40)).astype(dtype)
    spiked, others = x.copy(), np.ones(x.shape, bool)
    spiked[1, 6, 17], others[1, 4:9, 17] = spike, False
    for compute in fastpool.local_response_norm, lambda x, size: fastpool.local_response_norm_backward(grad, x, size):
        assert_same_bits(compute(spiked, 3)[others], compute(x, 3)[others])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_ordinary_responses_keep_off_the_careful_path(rng, isa, dtype):
    grad, x = np.maximum(rng.normal(size=(2, 2, 12, 40)) * 1000, 0).astype(dtype)
    with traced() as runs:
        for alpha in 0, 1e-4, 1:
            fastpool.local_response_norm(x, 5, alpha)
            fastpool.local_response_norm_backward(grad, x, 5, alpha)
    assert [run for run in runs if "careful_norm" in run.methods] == []


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_responses_of_a_diverged_training_keep_off_the_careful_path(dtype):
    x, nans, infinities = (np.full((2, 12, 40), value, dtype) for value in (1, np.nan, np.inf))
    with traced() as runs:
        assert np.isnan(fastpool.local_response_norm(nans, 5)).all()
        for grad, input in (x, nans), (nans, x), (infinities, x):
            assert not np.isfinite(fastpool.local_response_norm_backward(grad, input, 5)).any()
    assert [run for run in runs if "careful_norm" in run.methods] == []


# The gradient of Lp pooling


def check_lp_gradient(rng, grad, x, p, kernel, stride):
    g, v, power, rank = decimals(grad), decimals(x), Decimal(p), x.ndim - 2
    exact, magnitude = np.full((2, *x.shape), Decimal(0))
    for at in np.ndindex(grad.shape):
        window = (*at[:2], *(slice(o * stride, o * stride + kernel) for o in at[2:]))
        taps = v[window]
        if taps.any():
            powers = (abs(taps) / abs(taps).max()) ** power
            slopes = powers * abs(taps).max() / np.where(taps == 0, 1, taps) * powers.sum() ** (1 / power - 1)
            exact[window] += g[at] * slopes
            magnitude[window] += abs(g[at] * slopes)
    options = {"norm_type": p, "kernel_size": kernel, "stride": stride}
    check_everywhere(rng, f"lp_pool{rank}d_backward", [grad, x], options, exact, magnitude, kernel**rank)


@pytest.mark.parametrize(("value", "p", "gives"), [(1.5e308, 2, 0.5**0.5), (5e-324, 2, 0.5**0.5), (3.0, 1e17, 0.5)])
def test_an_lp_gradient_does_not_go_through_the_norm(isa, value, p, gives):
    np.testing.assert_allclose(fastpool.lp_pool1d_backward([[1.0]], [[value, -value]], p, 2), [[gives, -gives]], 1e-13)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_lp_gradients_of_any_magnitudes(rng, dtype):
    for _ in repeats(50):
        shape, kernel = choose(rng, [((1, 2, 9), 2), ((1, 1, 70), 6), ((1, 2, 5, 6), 2), ((1, 1, 3, 3, 4), 2)])
        stride, x = choose(rng, [1, 2, 3]), scattered(rng, shape, dtype)
        pooled = (*shape[:2], *((length - kernel) // stride + 1 for length in shape[2:]))
        p = choose(rng, [0.01, 0.3, 0.5, 0.7, 1, 1.2, 1.5, 2, 2, 3, 10, 50, 1000, 1e17])
        grad = scattered(rng, pooled, dtype) if flip(rng) else rng.normal(size=pooled).astype(dtype)
        check_lp_gradient(rng, grad, x, p, kernel, stride)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("p", [100, 400, 1e3, 1e6, 1e9, 1e12, 1e15, 1e17])
def test_a_huge_p_shares_the_gradient_among_near_ties(rng, dtype, p):
    step = max(1 / p, np.finfo(dtype).eps)
    x = (rng.uniform(1, 9) * (1 + step * rng.integers(4, size=(1, 2, 40)))).astype(dtype)
    check_lp_gradient(rng, rng.normal(size=(1, 2, 33)).astype(dtype), x, p, 8, 1)


@pytest.mark.parametrize("p", [0.3, 0.7])
def test_a_small_p_magnifies_no_rounding_of_a_subnormal_gradient(rng, p):
    x = np.tile([1.5e308, 1.2e308, 1e100], (1, 2, 4))
    check_lp_gradient(rng, rng.integers(1, 99, (1, 2, 4)) * 5e-324, x, p, 3, 3)


@pytest.mark.parametrize("p", [0.001, 0.3, 0.5, 0.9])
def test_terms_of_an_lp_gradient_that_overflow_may_cancel(rng, p):
    x = rng.uniform(0.5, 1.7, (1, 2, 6, 7)) * 1e308
    check_lp_gradient(rng, rng.uniform(-1.7, 1.7, (1, 2, 5, 6)) * 1e308, x, p, 2, 1)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_tiny_p_gives_ordinary_data_the_sign_of_the_larger_term(rng, dtype):
    x, grad = rng.uniform(1, 9, (1, 2, 30)).astype(dtype), rng.normal(size=(1, 2, 25)).astype(dtype)
    check_lp_gradient(rng, grad, x, 0.001, 6, 1)


@pytest.mark.parametrize("p", [1e-7, 1e-12, 1e-20, 1e-300])
def test_the_signs_of_an_lp_gradient_as_p_nears_0(rng, p):
    """The terms of windows with equally many taps then compare as their gradients times their geometric means."""
    x, grad = rng.uniform(1, 9, (1, 40)), rng.normal(size=(1, 38))
    means = np.cbrt(x[0, :-2] * x[0, 1:-1] * x[0, 2:])
    signs = np.sign(np.convolve(grad[0] * means, np.ones(3)))
    np.testing.assert_array_equal(fastpool.lp_pool1d_backward(grad, x, p, 3, 1)[0], signs * np.inf)


def test_terms_that_overflow_in_two_rounds_give_the_sign_of_the_larger(rng):
    x = np.tile([2.0**1000, 2.0**-320, 2.0**395], (1, 2, 20))
    check_lp_gradient(rng, np.resize([2.0**395, -(2.0**395)], (1, 2, 59)), x, 0.1, 2, 1)


def test_the_gradient_of_one_long_window_that_overflows_takes_linear_work():
    work = []
    for length in 200_000, 800_000:
        with traced() as runs:
            gradient = fastpool.lp_pool1d_backward([[1.0]], np.full((1, length), 1e308), 2, length)
        np.testing.assert_allclose(gradient, length**-0.5, 1e-13)
        work.append(sum(run.work for run in runs))
    assert work[1] < 5 * work[0]


# Many terms in one place


def assert_sums(actual, count, term):
    exact = float(count * Fraction(float(term)))
    assert_close(actual, np.full(actual.shape, exact), abs(exact))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("layout", ["c", "channels_last", "sliced"])
@pytest.mark.parametrize(
    ("planes", "pooled"), [((1, 1), (300_000,)), ((4, 3), (20_000,)), ((2, 16), (90, 90)), ((3, 2), (20, 20, 20))]
)
def test_strays_that_meet_in_one_cell_keep_the_bound(rng, dtype, layout, planes, pooled):
    grad = arrange(rng, np.full((*planes, *pooled), 0.1, dtype), layout)
    indices = arrange(rng, np.zeros(grad.shape, choose(rng, ["i4", "i8", "u2"])), layout)
    shape, rank = (*planes, *(2 * length for length in pooled)), len(pooled)
    calls = [(f"max_pool{rank}d_backward", (2,)), (f"max_pool{rank}d_backward", (3, 2, 1))]
    calls += [(f"adaptive_max_pool{rank}d_backward", ())] + [(f"fractional_max_pool{rank}d_backward", ())] * (rank > 1)
    for name, window in calls:
        with note(name), use_isa(choose(rng, CHECKED_ISAS)):
            cells = getattr(fastpool, name)(grad, shape, *window, indices=indices).reshape(*planes, -1)
            assert_sums(cells[..., 0], np.prod(pooled), grad.flat[0])
            assert not cells[..., 1:].any()


@pytest.mark.parametrize(("dtype", "count"), [("f4", 3000), ("f8", 20_000)])
@pytest.mark.parametrize("layout", ["c", "channels_last"])
def test_strays_that_are_scattered_in_one_plane_keep_the_bound(rng, isa, dtype, count, layout):
    x = arrange(rng, rng.random((3, 5, 400, 400), "f4"), layout)
    y, indices = fastpool.max_pool2d(x, 2, return_indices=True)
    indices[1, 3][np.unravel_index(rng.choice(200 * 200, count, replace=False), (200, 200))] = 777
    cell = fastpool.max_pool2d_backward(np.full_like(y, 0.1, dtype), x.shape, 2, indices=indices)[1, 3].flat[777:778]
    assert_sums(cell, int((indices[1, 3] == 777).sum()), np.array(0.1, dtype))


@pytest.mark.parametrize(("dtype", "count"), [("f4", 200), ("f8", 1000)])
@pytest.mark.parametrize("columns", [20, 79, 160, 161, 400, 801])
def test_neighbouring_strays_keep_the_bound_though_a_plain_loop_would_lose_them(rng, isa, dtype, count, columns):
    """They follow the window that really holds their cell, and so are the strays that lie nearest to it."""
    x = arrange(
        rng, rng.random((1, 2, 2 * (26_000 // columns), 2 * columns), "f4"), choose(rng, ["c", "channels_last"])
    )
    y, indices = fastpool.max_pool2d(x, 2, return_indices=True)
    grad = np.zeros_like(y, dtype)
    first, lost = 3 * columns, np.finfo(dtype).eps / 2
    place = indices[0, 1].flat[first]
    indices[0, 1].flat[first : first + count] = place
    grad[0, 1].flat[first : first + count] = [1] + [lost] * (count - 1)
    cell = fastpool.max_pool2d_backward(grad, x.shape, 2, indices=indices)[0, 1].flat[place : place + 1]
    assert_close(cell, np.array([1 + (count - 1) * float(lost)]), 1)


def pooled_with_indices(rng):
    """Return the gradient of some max pooling as a function of indices, the indices, and the pooled lengths."""
    shortest = np.array(choose(rng, [[3000], [100, 100], [36, 1700], [36, 36, 36]]))
    lengths, rank = rng.integers(shortest, 1.25 * shortest).tolist(), len(shortest)
    channels = choose(rng, [1, 3, 20] if shortest.prod() <= 10_000 else [1, 3])
    x = rng.random((2, channels, *lengths), choose(rng, ["f4", "f4", "f8"]))
    x = arrange(rng, x, choose(rng, ["c", "channels_last"]))
    kernel = rng.integers(1, 6 if rank < 3 else 4, rank).tolist()
    stride, dilation = rng.integers(1, 4, (2, rank)).tolist()
    window = (kernel, stride, [choose(rng, [0, taps // 2]) for taps in kernel], dilation, flip(rng))
    kinds = [
        ("max", window, window),
        ("max", window, window),
        ("adaptive_max", ([int(length * rng.uniform(0.4, 1.1)) for length in lengths],), ()),
        *[("fractional_max", (2, [length - 3 for length in lengths]), ())] * (rank > 1),
    ]
    kind, pooling, window = choose(rng, kinds)
    y, indices = getattr(fastpool, f"{kind}_pool{rank}d")(x, *pooling, return_indices=True)
    backward = partial(getattr(fastpool, f"{kind}_pool{rank}d_backward"), y, x.shape, *window)
    return backward, indices.astype(choose(rng, ["i4", "i8"])), lengths


def runs_of(rng, backward, indices):
    with small_tiles() if flip(rng, 0.3) else nullcontext(), traced() as runs:
        backward(indices=indices)
    return len(runs)


def test_indices_from_pooling_are_never_taken_for_strays(rng, isa):
    for _ in repeats(20):
        backward, indices, _ = pooled_with_indices(rng)
        assert runs_of(rng, backward, indices) == 1


def test_a_single_stray_is_found_wherever_it_is(rng, isa):
    for _ in repeats(20):
        backward, indices, lengths = pooled_with_indices(rng)
        at = tuple(choose(rng, [0, extent - 1, rng.integers(extent)]) for extent in indices.shape)
        place = list(np.unravel_index(indices[at], lengths))
        # Where rows are short, a stray that stays among its window's rows can do no harm, and may pass.
        axis = rng.integers(len(lengths)) if np.prod(indices.shape[3:]) > 800 else 0
        place[axis] = (place[axis] + lengths[axis] // 2) % lengths[axis]
        indices[at] = np.ravel_multi_index(place, lengths)
        assert runs_of(rng, backward, indices) == 2


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize(("count", "bins"), [(100_000, (1, 1)), (3000, (7, 7)), (1, (400, 400)), (1, (1, 100_000))])
def test_boxes_that_meet_on_one_pixel_keep_the_bound(isa, channels, count, bins):
    x, boxes = np.ones((1, channels, 1, 1)), np.zeros((count, 5))
    grad = np.full((count, channels, *bins), 0.1)
    assert_sums(fastpool.roi_pool_backward(grad, x, boxes), count * bins[0] * bins[1], 0.1)
    assert_sums(fastpool.roi_align_backward(grad, x.shape, boxes, sampling_ratio=1), count * bins[0] * bins[1], 0.1)


@pytest.mark.parametrize(("count", "bins"), [(300, (3, 4)), (2, (2, 700))])
def test_crowded_boxes_and_long_rows_of_bins_reach_the_right_pixels(rng, isa, count, bins):
    x, grad = rng.normal(size=(1, 3, 4, 30)), rng.normal(size=(count, 3, *bins))
    corners = np.sort(rng.integers(0, 8 * np.array([30, 4]), (count, 2, 2)), 1) / 8
    boxes = np.column_stack([np.zeros(count), corners.reshape(count, 4)])
    for name in "roi_pool_backward", "roi_align_backward":
        exact, magnitude = (getattr(reference, name)(g, x, boxes) for g in (grad, abs(grad)))
        assert_within(getattr(fastpool, name)(grad, x, boxes), exact, 1e-13 * (magnitude + 1))


# Weights and divisors


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("layout", ["c", "channels_last", "swapped"])
def test_aligned_boxes_of_the_largest_numbers_do_not_overflow(rng, isa, dtype, layout):
    values = float(ml_dtypes.finfo(dtype).max) * np.array([1, -1, 1, 0.5, np.inf])[:, None, None]
    x = arrange(rng, np.broadcast_to(values, (1, 5, 30, 30)).astype(dtype), layout)
    boxes = np.column_stack([np.zeros(40), np.sort(rng.uniform(1, 28, (40, 2, 2)), 1).reshape(40, 4)])
    for tiles in nullcontext(), small_tiles():
        with tiles:
            bins = fastpool.roi_align(x, boxes, (3, 4))
        exact = np.broadcast_to(values, bins.shape)
        assert_close(bins, exact, abs(exact))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_gradients_of_averages_of_any_magnitudes(rng, dtype):
    for _ in repeats(50):
        length, kernel, stride = choose(rng, [(40, 3, 1), (90, 25, 1), (90, 25, 2), (40, 2, 2), (41, 5, 3)])
        starts = range(-(kernel // 2), length + kernel // 2 - kernel + 1, stride)
        grad, counts_padding = scattered(rng, (1, 2, len(starts)), dtype), flip(rng)
        grad = abs(grad) if flip(rng) else grad
        exact, magnitude = np.full((2, 1, 2, length), Decimal(0))
        for start, g in zip(starts, np.moveaxis(decimals(grad), -1, 0), strict=True):
            low, high = max(start, 0), min(start + kernel, length)
            share = g[..., None] / (kernel if counts_padding else high - low)
            exact[..., low:high] += share
            magnitude[..., low:high] += abs(share)
        options = {"input": exact.shape, "kernel_size": kernel, "stride": stride, "padding": kernel // 2}
        options["count_include_pad"] = counts_padding
        check_everywhere(rng, "avg_pool1d_backward", [grad], options, exact, magnitude)
