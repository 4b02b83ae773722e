"""Scratch is small, is given back, and may be refused."""

import gc
import sys
from contextlib import suppress
from functools import partial
from itertools import count, islice, product
from pathlib import Path

import numpy as np
import pytest

import fastpool
from tests.calls import sample_calls
from tests.safety.child import MIB, announce, cap_memory, in_child, linux_only, memory

pytestmark = [pytest.mark.resources, linux_only]


def pool_512_mib():
    block = np.ones((8, 4096, 8192), np.float32)
    half = block[:4]
    for layout, x in {"contiguous": half, "transposed": half.transpose(0, 2, 1), "sliced": block[..., ::2]}.items():
        assert x.nbytes == 512 * MIB
        for function in fastpool.max_pool2d, fastpool.avg_pool2d:
            announce(f"{function.__name__}, {layout}")
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak
            before = memory("VmRSS")
            y = function(x, 3, 2, 1, threads=2)
            extra = memory("VmHWM") - before - y.nbytes
            assert extra < 48 * MIB, f"{extra / MIB:.0f} MiB"
            assert y.max() == 1
            del y


def test_pooling_512_mib_takes_under_48_beside_the_result():
    in_child(pool_512_mib)


def pool_with_borders_and_masks():
    x = np.ones((4096, 8192), np.uint8)
    out = {dtype: np.ones(x.shape, dtype) for dtype in ("u1", "f4")}
    row, whole = np.arange(8192) % 7 > 0, np.ones(x.shape, bool)
    reductions = {
        "max_pool": {},
        "mean_pool": {"dtype": "f4"},
        "std_pool": {"dtype": "f4"},
        "median_pool": {"dtype": "u1"},
    }
    for (name, options), more in product(reductions.items(), [
        {"padding_mode": ("wrap", "constant")},
        {"where": row, "fill_value": 0},
        {"where": whole, "fill_value": 0, "padding_mode": "reflect"},
    ]):  # fmt: skip
        announce(f"{name}, {more}")
        Path("/proc/self/clear_refs").write_text("5")
        before = memory("VmRSS")
        getattr(fastpool, name)(x, (1, 3), 1, "same", **options, **more, out=out[options.get("dtype", "u1")], threads=2)
        extra = memory("VmHWM") - before
        assert extra < x.size / 4, f"{extra / MIB:.0f} MiB"


def test_no_padded_copy_is_made_and_no_mask_is_expanded():
    in_child(pool_with_borders_and_masks)


def unpool_one_wide_pixel():
    x, indices, out = (np.ones((1, length, 8_000_000), np.uint8) for length in (1, 1, 2))
    indices = indices.astype(np.int32)
    Path("/proc/self/clear_refs").write_text("5")
    before = memory("VmRSS")
    fastpool.max_unpool1d(x, indices, 2, channels_last=True, out=out)
    assert memory("VmHWM") - before < 8 * MIB
    assert out.sum(2).tolist() == [[0, 8_000_000]]


def test_scratch_does_not_grow_with_the_channels():
    in_child(unpool_one_wide_pixel)


def run_out_of_scratch():
    x = np.broadcast_to(np.arange(2.0**14), (2**14, 2**14))
    cap_memory(256 * MIB)
    for threads in 1, 2:
        with pytest.raises(MemoryError):
            fastpool.median_pool(x, (2**14, 2**13), threads=threads)
    assert fastpool.median_pool(x[:2, :4], 2).tolist() == [[0.5, 2.5]]


def test_a_failed_scratch_allocation_is_a_memory_error():
    in_child(run_out_of_scratch)


def is_quick(function):
    """Some of the others take 100 times as long."""
    return not isinstance(function, partial) and not function.__name__.endswith("backward")


def call_100_000_times():
    x = np.ones((1, 2, 6, 6), np.float32)
    calls = [(getattr(fastpool, name), args) for name, args in sample_calls(x).items()]
    calls += [(fastpool.max_unpool2d, (x, np.full(x.shape, -1), 2)), (fastpool.max_pool2d, (x, 0))]
    calls += [(fastpool.avg_pool1d, (np.full(4, 127, np.int8), 2, 2, 0, False, True, 1))]
    where, masked = np.arange(6) > 2, np.ma.array(x, mask=x > 0)
    calls += [(partial(fastpool.std_pool, where=where, padding_mode="wrap"), (x, (3, None), 1, 1))]
    calls += [(partial(fastpool.max_pool, return_indices=True), (masked, (2, 2)))]
    calls += [(partial(fastpool.max_pool, where=where), (x.astype(int), (2, 2)))]
    calls += [(partial(fastpool.segment_pool, ids=where * 2, num_segments=n, axis=3), (x, "std")) for n in (2, 3)]
    calls += [(partial(fastpool.pyramid, axes=3), (masked, [2, 2]))]

    numbers = count(1000)

    def use_after(rounds):
        for i in range(rounds):
            for function, args in calls:
                if i % 8 == 0 or is_quick(function):
                    with suppress(IndexError, OverflowError, ValueError):
                        function(*args)
            for fresh in islice(numbers, 1 if rounds > 1500 else 8):  # which first fill the caches
                fastpool.avg_pool1d(np.ones(8), 1, fresh, divisor_override=fresh)
        gc.collect()
        sys._clear_type_cache()  # which keeps the names that reprlib looks up
        return np.array([memory("VmRSS"), sys.getallocatedblocks(), sum(map(sys.getrefcount, (x, where, masked)))])

    before = use_after(1500)
    # Over 100,000 calls, in which a leak in just one function would show at least 750 times.
    growth = use_after(6000) - before
    assert (growth < [MIB, 500, 10]).all(), growth


def test_nothing_leaks():
    in_child(call_100_000_times)
