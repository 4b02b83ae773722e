"""Each method, forced on whichever random calls it accepts, gives the reference's result."""

from functools import cache
from itertools import islice

import numpy as np
import pytest

import fastpool
from fastpool._inspect import METHODS, forcing, traced, use_isa
from tests.arrays import DTYPES, FLOATS, arrange, choose, random_array
from tests.cases import (
    ANY_AXES,
    adaptive_case,
    any_axes_case,
    divisor_options,
    flip,
    random_border,
    repeats,
    sliding_case,
    with_keywords,
)
from tests.checks import CHECKED_ISAS, check, note
from tests.footprint_cases import footprint_case
from tests.region_cases import region_call
from tests.series_cases import grouping_call, rolling_call

pytestmark = [pytest.mark.kernels, pytest.mark.every_method]

DRAWS = 3000
WITHIN = {"doubling": ["row_levels"], "slide_counts": ["slide"], "slide_lanes": ["slide"]}  # shortcuts of a method


def small_window_case(rng, dtype):
    """The geometries that have methods of their own."""
    layout, channels = choose(rng, [("c", 3), ("c", 150), ("channels_last", 2), ("channels_last", 33)])
    x = random_array(rng, (1, channels, rng.integers(5, 20), rng.integers(5, 400 // channels + 12)), dtype, flip(rng))
    kernel, stride = choose(rng, [(2, 2), (3, 2), (3, 1), (5, 1)])
    padding = tuple(map(tuple, rng.integers(kernel // 2 + 1, size=(2, 2)).tolist())) if flip(rng) else 0
    options = {"kernel_size": kernel, "stride": stride, "padding": padding, "ceil_mode": flip(rng, 0.2)}
    return 2, arrange(rng, x, layout), options


def like(rng, y):
    return arrange(rng, random_array(rng, y.shape, y.dtype))


def forward(rng):
    dtype = choose(rng, DTYPES[1:])
    n, x, options = choose(rng, [small_window_case, lambda *a: sliding_case(*a, special=True)])(rng, dtype)
    if flip(rng):
        return f"max_pool{n}d", (x,), options | {"return_indices": flip(rng)}
    return f"avg_pool{n}d", (x,), options | divisor_options(rng)


def adaptive(rng):
    n, x, size, options = adaptive_case(rng, choose(rng, FLOATS))
    if flip(rng, 0.3):
        pooled = getattr(fastpool, f"adaptive_max_pool{n}d")(x, size, **options)
        return f"adaptive_avg_pool{n}d_backward", (like(rng, pooled), x), options
    if flip(rng):
        return f"adaptive_avg_pool{n}d", (x, size), options
    return f"adaptive_max_pool{n}d", (x, size, flip(rng)), options


def any_axes(rng):
    name = choose(rng, [*ANY_AXES, "median_pool", "median_pool"])
    x, options = any_axes_case(rng, choose(rng, DTYPES), special=True)
    if flip(rng, 0.3):
        _, x, options = small_window_case(rng, choose(rng, [x.dtype.newbyteorder("="), np.dtype("u1")]))
        options |= {"axes": (2, 3)} | (random_border(rng, x, 2) if flip(rng, 0.3) else {})
    x, options = with_keywords(rng, name, x, options, gaps=0.4)
    return name, (x,), options


def long_rows(rng):
    x = random_array(
        rng,
        (rng.integers(1, 4), rng.integers(400, 900), choose(rng, [1, 1, 2, 3])),
        choose(rng, DTYPES),
        flip(rng, 0.2),
    )
    if flip(rng, 0.2):
        return "area_pool", (x[0, :, 0], int(rng.integers(3, 399))), {}
    kernel = int(rng.integers(10, 200))
    options = {"stride": choose(rng, [1, 1, 2, 5]), "dilation": choose(rng, [1, 1, 2]), "axes": 1}
    options["padding"] = choose(rng, [0, "same", "causal"])
    options |= random_border(rng, x, 1) if flip(rng, 0.3) else {}
    return choose(rng, ["max_pool", "sum_pool", "mean_pool", "std_pool"]), (arrange(rng, x), kernel), options


def backward(rng):
    n, x, options = choose(rng, [small_window_case, sliding_case])(rng, choose(rng, FLOATS))
    pooled, indices = getattr(fastpool, f"max_pool{n}d")(x, return_indices=True, **options)
    if flip(rng):
        return f"avg_pool{n}d_backward", (like(rng, pooled), x.shape), options | divisor_options(rng)
    if flip(rng, 0.2):
        return f"max_unpool{n}d_backward", (x, indices), {"channels_last": options.get("channels_last", False)}
    return f"max_pool{n}d_backward", (like(rng, pooled), x), options | {"indices": indices}


def blocks(rng):
    """Small windows side by side."""
    _, x, _ = small_window_case(rng, np.dtype(choose(rng, ["u1", "i2", "f4", "f4", "f8"])))
    kernel = choose(rng, [(2, 2), (1, 2), (2, 4)])
    if flip(rng, 0.2):
        return "mean_pool", (x, kernel), {"weights": rng.random(x.shape[2:])}
    if x.dtype.kind != "f" or flip(rng, 0.3):
        return "mean_pool", (x, kernel), {"dtype": x.dtype, "nan_policy": "omit"}
    x = arrange(rng, random_array(rng, (1, rng.integers(16, 40), 7, 9), x.dtype), "channels_last")
    return "max_unpool2d", (*fastpool.max_pool2d(x, kernel, return_indices=True), kernel, None, 0, x.shape), {}


def extreme(rng):
    """Data and windows that call for the slow and careful ways."""
    if flip(rng, 0.25):
        x = rng.uniform(2e38, 3e38, (3, 50)).astype(np.float32)
        return "mean_pool", (x, choose(rng, [(1, 4), (2, 9), (3, None)]), 1), {}
    if flip(rng, 0.6):
        x = rng.uniform(1, 2, (3, 50)) * choose(rng, [1e200, 1e-200])
        if flip(rng, 0.4):
            return "std_pool", (x, choose(rng, [(1, 4), (2, 9), (3, None)]), 1), {}
        return "lp_pool1d", (x, choose(rng, [3, 0.01]), 4, 2), {}
    grad, indices = rng.normal(size=(2, 1500)), rng.integers(3, size=(2, 1500))
    return "fractional_max_pool2d_backward", (grad[:, None], (2, 1, 3000), indices[:, None]), {}


def shaped(rng):
    name = choose(rng, [*ANY_AXES, "median_pool", "mode_pool"])
    x, options = footprint_case(rng, choose(rng, DTYPES), special=True)
    x, options = with_keywords(rng, name, x, options, gaps=0.4)
    return name, (x,), options


def listed(rng):
    """Windows that ids or times name, and the data and windows that call for their detours."""
    x = random_array(rng, (int(rng.integers(9000, 12000)),), choose(rng, DTYPES))
    if flip(rng, 0.2):
        at = len(x) + np.arange(3)
        return "rolling_pool", (x, choose(rng, ["max", "mean", "std"]), 8000), {"by": np.arange(len(x)), "at": at}
    if flip(rng, 0.2):
        return "mean_pool", (rng.uniform(1, 2, 50) * 1e200, 5), {"weights": rng.uniform(1, 2, 50) * 1e200}
    return choose(rng, [rolling_call, grouping_call, grouping_call])(rng)


@cache
def drawn(number):
    rng = np.random.default_rng(number)
    if number % 30 == 0:
        return region_call(rng)
    if number % 30 in (1, 2, 3, 4):
        return shaped(rng) if number % 30 == 1 else listed(rng)
    return choose(
        rng,
        [forward] * 8 + [backward] * 6 + [any_axes] * 10 + [long_rows] + [adaptive] * 2 + [blocks] * 4 + [extreme] * 2,
    )(rng)


def runs_method(method, name, args, options):
    with traced() as runs:
        try:
            getattr(fastpool, name)(*args, **options)
        except OverflowError:
            return False
        except ValueError as error:
            assert "give a fill_value" in str(error)
            return False
    return any(method in run.methods for run in runs)


@pytest.mark.parametrize("method", METHODS)
def test_a_method_is_right_on_what_it_accepts(method):
    wanted = len(repeats(12))
    with forcing(method, *WITHIN.get(method, [])):
        with use_isa(CHECKED_ISAS[-1]):
            accepted = list(islice((n for n in range(DRAWS) if runs_method(method, *drawn(n))), wanted))
        assert len(accepted) == wanted
        with traced() as runs:
            for number in accepted:
                name, args, options = drawn(number)
                with note(f"drawn({number})"):
                    check(name, *args, **options)
    assert wanted < 12 or {run.isa for run in runs if method in run.methods} == {*CHECKED_ISAS}
