"""Legal geometry at the extremes, where accuracy, memory or time could silently get out of hand."""

import tracemalloc

import numpy as np
import pytest

import fastpool
from tests.checks import assert_same_bits

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 1e-5), (np.float64, 1e-13)])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_maximum_that_wins_very_many_windows_keeps_the_error_bound(dtype, bound, channels):
    gradient = np.full((512, 512, channels), 0.1, dtype)
    total = fastpool.adaptive_max_pool2d_backward(gradient, np.ones((1, 1, channels), dtype), channels_last=True)
    np.testing.assert_allclose(total, float(dtype(0.1)) * 512**2, rtol=bound)

    peak = np.zeros((256, 256, channels), dtype)
    peak[128, 128] = 1
    total = fastpool.max_pool2d_backward(gradient[:256, :256], peak, 127, 1, 63, channels_last=True)
    np.testing.assert_allclose(total[128, 128], float(dtype(0.1)) * 127**2, rtol=bound)


def test_an_infinite_gradient_stops_at_a_zero_tap():
    assert fastpool.lp_pool1d_backward([np.inf], np.zeros(2), np.inf, 2).tolist() == [0, 0]


@pytest.mark.parametrize("extreme", [1e-25, 1e25])
def test_an_extreme_value_changes_only_the_norms_that_hold_it(rng, extreme):
    x = rng.standard_normal(4096, np.float32)
    before = fastpool.lp_pool1d(x, 2, 64, 1)
    x[0] = extreme
    assert_same_bits(fastpool.lp_pool1d(x, 2, 64, 1)[1:], before[1:])


@pytest.mark.parametrize("options", [{}, {"return_indices": True}, {"nodata": 0}])
def test_the_gaps_between_windows_are_not_visited(options):
    """Copying them would take hours."""
    result = fastpool.max_pool(np.broadcast_to(np.float32(1), (2**46,)), 2, 2**36, **options)
    assert np.array_equal(result[0] if "return_indices" in options else result, np.ones(1024))


@pytest.mark.parametrize("p", [2, np.inf])
def test_the_gradient_of_one_large_plane_makes_no_copy_of_it(p):
    x = np.ones((4096, 8192), np.float32)
    gradient, out = np.ones((2048, 4096), np.float32), np.empty_like(x)
    tracemalloc.start()
    fastpool.lp_pool2d_backward(gradient, x, p, 2, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 48 << 20
    assert out.sum(dtype=np.float64) == gradient.size * (2 if p == 2 else 1)
