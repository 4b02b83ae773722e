"""Pooling over any axes, with borders and missing data."""

import numpy as np
import pytest

import fastpool
from tests import reference
from tests.arrays import DTYPES
from tests.cases import ANY_AXES, any_axes_case, repeats, with_keywords
from tests.checks import check

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", ANY_AXES)
def test_reductions(rng, name, dtype):
    for _ in repeats(
        {"var": 6, "std": 6, "quantile": 3, "mode": 3}.get(name[:-5], 12)
    ):  # other files draw more of those
        x, options = with_keywords(rng, name, *any_axes_case(rng, dtype, special=True))
        check(name, x, **options)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f4"])
@pytest.mark.parametrize(("kernel", "stride"), [((2, 2), 2), ((3, 3), 1), ((2, 2, 2), 2)])
@pytest.mark.parametrize("order", "CF")
def test_median_and_mode_of_common_windows(rng, dtype, kernel, stride, order):
    x = rng.integers(0, 5, (21, 9, 71)).astype(dtype, order=order)
    for name in "median_pool", "mode_pool":
        check(name, x, kernel, stride, ceil_mode=True)


def test_output_shape(rng):
    for _ in repeats(200):
        x, options = any_axes_case(rng, bool)
        options.pop("padding_value", None)
        assert fastpool.output_shape(x.shape, **options) == reference.output_shape(x.shape, **options), (
            x.shape,
            options,
        )


def test_a_window_too_long_for_the_channels_is_told_of_axes():
    with pytest.raises(ValueError, match="no window fits on axis 0.*name the others in axes="):
        fastpool.max_pool(np.zeros((2, 800)), 512)
    with pytest.raises(ValueError, match="an element of the input$"):
        fastpool.max_pool2d(np.zeros((2, 800)), 512)
