"""Lp pooling and response normalisation, with their gradients."""

import numpy as np
import pytest

from tests.arrays import FLOATS, arrange, choose, random_array
from tests.cases import (
    flip,
    random_shape,
    repeats,
    sliding_case,
)
from tests.checks import check


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("p", [0.5, 1, 2, 3, 4.5, np.inf])
def test_lp(rng, dtype, p):
    for _ in repeats(6):
        special = flip(rng, 0.3)
        n, x, options = sliding_case(rng, dtype, special)
        y = check(f"lp_pool{n}d", x, p, **options)
        if not special:
            check(f"lp_pool{n}d_backward", arrange(rng, random_array(rng, y.shape, dtype)), x, p, **options)


@pytest.mark.parametrize(("dtype", "scale"), [("f2", 1e3), ("f4", 1e30), ("f4", 1e-30), ("f8", 1e300), ("f8", 1e-300)])
@pytest.mark.parametrize("p", [2, 3, 10])
def test_lp_survives_powers_that_overflow_or_underflow(rng, dtype, scale, p):
    x = (rng.normal(size=(3, 6, 40)) * scale).astype(dtype)
    y = check("lp_pool2d", x, p, 2)
    check("lp_pool2d_backward", np.ones_like(y), x, p, 2)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_response_norm(rng, dtype):
    for _ in repeats(15):
        last = flip(rng)
        x = random_array(rng, random_shape(rng, choose(rng, [1, 2, 3])), dtype)
        x = arrange(rng, np.moveaxis(x, 1, -1) if last else x)
        options = {
            "size": choose(rng, [1, 2, 3, 4, 5, 5, 16, 201]),
            "alpha": choose(rng, [1e-4, 0.5]),
            "beta": choose(rng, [0.75, 0.5, 1.0, 1.3]),
            "k": choose(rng, [1.0, 2.0]),
            "channels_last": last,
        }
        check("local_response_norm", x, **options)
        check("local_response_norm_backward", arrange(rng, random_array(rng, x.shape, dtype)), x, **options)
