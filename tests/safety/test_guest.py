"""Calls in a process that has signals, forks, limits and other work of its own."""

import ctypes
import ctypes.util
import os
import platform
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product

import numpy as np
import pytest

import fastpool
from fastpool._inspect import small_tiles, traced, use_isa
from tests.calls import sample_calls
from tests.checks import ISAS, assert_same_bits
from tests.safety.child import MIB, announce, cap_memory, in_child, linux_only
from tests.safety.forks import pool_on_two_threads
from tests.test_runtime import needs_openmp

pytestmark = pytest.mark.resources


def endless(dtype, *shape):
    return np.broadcast_to(np.arange(shape[-1]).astype(dtype), shape)


# Each would take hours.
LONG_CALLS = {
    "sum": lambda **o: fastpool.sum_pool(endless("f4", 2**40, 64), (2**40, 1), **o),
    "argmax": lambda **o: fastpool.max_pool(endless("f8", 2**40, 64), (2**40, 64), return_indices=True, **o),
    "median": lambda **o: fastpool.median_pool(endless("f4", 1200, 1200, 1200), (400, 400, 400), 40, **o),
    "mode": lambda **o: fastpool.mode_pool(endless("u2", 9000, 9000), 1500, 1, **o),
    "border": lambda **o: fastpool.std_pool(
        endless("f8", 2**39, 5), (2**44, 1), (2**39, 1), "same", padding_mode="wrap", where=[1, 0, 1, 1, 1], **o
    ),
    "groups": lambda **o: fastpool.segment_pool(endless("f4", 2**40, 64), "std", offsets=[0, 5, 2**40], **o),
    "ids": lambda **o: fastpool.segment_pool(
        endless("f4", 2**40, 64), "sum", ids=endless("i2", 2**40, 64), num_segments=64, **o
    ),
    "area": lambda **o: fastpool.area_pool(endless("u1", 2**40, 64), (3, 5), **o),
    "box": lambda **o: fastpool.roi_align(endless("f4", 1, 1, 2**30, 2**16), [[0, 0, 0, 1e5, 1e9]], 3, **o),
    "careful": lambda **o: fastpool.lp_pool1d(endless("f8", 2, 2**20), 0.001, 2**19, 1, **o),
}


def interrupt(name, threads):
    announce(name)
    for _ in range(2):
        threading.Timer(0.1, signal.raise_signal, (signal.SIGINT,)).start()
        with pytest.raises(KeyboardInterrupt):
            LONG_CALLS[name](threads=threads)
        pool_on_two_threads()


def interrupt_each():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in LONG_CALLS:
        for threads in 1, 2:
            interrupt(name, threads)


def test_ctrl_c_ends_a_long_call_and_the_next_one_works():
    in_child(interrupt_each)


def handle_signals_in_one_long_window():
    x, handled = np.ones(12_000_000, np.float32), []
    signal.signal(signal.SIGALRM, lambda *_: handled.append(time.thread_time()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    start = time.thread_time()
    fastpool.std_pool(x, len(x), 1, "causal", threads=1)
    signal.setitimer(signal.ITIMER_REAL, 0)
    gaps = np.diff([start, *handled, time.thread_time()])
    assert gaps.max() < max(0.15, gaps.sum() / 3), gaps  # a share of the call, so any machine will do


@linux_only
def test_signals_are_handled_within_one_long_window():
    in_child(handle_signals_in_one_long_window)


def handle_signals_in_passing():
    handled = []

    def handler(*_):
        handled.append(fastpool.max_pool(np.arange(4), 2).tolist())
        if len(handled) == 3:
            raise TimeoutError

    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    with pytest.raises(TimeoutError):
        LONG_CALLS["sum"]()
    signal.setitimer(signal.ITIMER_REAL, 0)
    assert handled[:3] == [[1, 3]] * 3


@linux_only
def test_a_handler_that_raises_nothing_lets_the_call_go_on():
    in_child(handle_signals_in_passing, timeout=120)


def fork_from_c():
    with small_tiles():
        pool_on_two_threads()
        if (pid := ctypes.PyDLL(None).fork()) == 0:
            signal.alarm(60)
            pool_on_two_threads()
            os._exit(fastpool.get_num_threads() - 1)
    assert os.waitpid(pid, 0)[1] == 0


@linux_only
@needs_openmp
def test_a_fork_that_python_is_not_told_of():
    in_child(fork_from_c)


def pool_without_room_for_a_thread(mib):
    x, out = np.ones((32, 256, 256), np.float32), np.empty((32, 128, 128), np.float32)
    cap_memory(mib * MIB)
    with traced() as runs:
        assert fastpool.max_pool2d(x, 2, out=out, threads=2).min() == 1
    assert (runs[0].threads, runs[0].team) == (2, 1)


@linux_only
@needs_openmp
@pytest.mark.parametrize(("mib", "settings"), [(6, {}), (30, {"OMP_STACKSIZE": "64M"})])
def test_no_room_for_a_thread(mib, settings):
    in_child(pool_without_room_for_a_thread, mib, OPENBLAS_NUM_THREADS="1", **settings)


def pool_on_a_small_stack():
    def call_all():
        for name, args in calls:
            announce(f"{name} on {fastpool.runtime_info()['isa']}")
            getattr(fastpool, name)(*args, threads=2)
        # Each bordered axis is one more level of regions.
        for name, (shape, kernel) in product(["max", "std", "median"], [((70, 140), 5), ((9,) * 4, 2), ((2,) * 10, 1)]):
            announce(f"{name}_pool of {shape} with a border and masks")
            x, window = masked_less(np.indices(shape).sum(0) * 1e200, 1), ((kernel,) * len(shape), 2, 1)
            for input, where in (x.data, None), (x, np.arange(shape[-1]) > 0):
                getattr(fastpool, f"{name}_pool")(input, *window, padding_mode="reflect", where=where, threads=2)

    calls, masked_less = [], np.ma.masked_less  # importing that takes a deep stack
    for dtype in "f2", "f4", "f8":
        x = np.random.default_rng(0).random((1, 20, 30, 140)).astype(dtype)
        calls += [*sample_calls(x).items(), *sample_calls(np.asfortranarray(x)).items()]
        calls += [(name, (x, (k, k), 1)) for name in ("median_pool", "mean_pool", "max_pool") for k in (3, 5, 19)]
    calls += [
        ("pyramid", (np.ones((91, 90), np.uint8), [2, 2, 2])),
        ("median_pool", (np.ones((90, 90), np.uint8), 31, 1)),
        ("sum_pool", (np.ones((2,) * 12), (2,) * 12, 1, 1)),
    ]
    least = 65536 if sys.platform == "win32" else max(32768, os.sysconf("SC_THREAD_STACK_MIN"))
    threading.stack_size(least + 32768 * (sys.version_info >= (3, 14)))  # which keeps that much in reserve
    for isa in ISAS:
        with use_isa(isa), ThreadPoolExecutor(1) as pool:
            pool.submit(call_all).result()


def test_the_smallest_thread_stack():
    in_child(pool_on_a_small_stack)


def teams_of(calls):
    x = np.ones((1, 16, 64, 64), np.float32)
    with traced() as runs:
        for _ in range(calls):
            fastpool.max_pool2d(x, 3, 2, 1, threads=2)
    assert {run.threads for run in runs} == {2}
    return [run.team for run in runs]


def pin_after_starting_threads():
    teams_of(100)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    assert set(teams_of(300)[100:]) == {1}


def starve_the_other_thread():
    """It shares the caller's core, which the caller's own affinity doesn't show."""
    with small_tiles():
        teams_of(1)
    busy = min(os.sched_getaffinity(0))
    for thread in map(int, os.listdir("/proc/self/task")):
        if thread != os.getpid():
            os.sched_setaffinity(thread, {busy})
            os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
    if (hog := os.fork()) == 0:
        os.sched_setaffinity(0, {busy})
        signal.alarm(100)
        while True:
            pass
    try:
        teams = teams_of(3000)
    finally:
        os.kill(hog, signal.SIGKILL)
    assert teams.count(2) < len(teams) / 4


@linux_only
@needs_openmp
@pytest.mark.parametrize("scene", [pin_after_starting_threads, starve_the_other_thread])
def test_small_jobs_stay_on_one_thread_while_another_has_no_core(scene):
    in_child(scene, OPENBLAS_NUM_THREADS="1")


@contextmanager
def mxcsr_bits(bits):
    """Set them through the C library, and check that they are still set at the end."""
    if sys.platform == "win32":
        control, (mode, mask) = ctypes.cdll.ucrtbase._controlfp, {0x8040: (2**24, 3 * 2**24), 0x4000: (512, 768)}[bits]
        control(mode, mask)
        try:
            yield
            assert control(0, 0) & mask == mode
        finally:
            control(0, mask)
        return
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    usual, changed = ((ctypes.c_uint32 * 8)() for _ in range(2))
    libm.fegetenv(usual), libm.fegetenv(changed)
    changed[7] |= bits
    libm.fesetenv(changed)
    try:
        yield
        libm.fegetenv(changed)
        assert changed[7] & bits == bits
    finally:
        libm.fesetenv(usual)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="sets x86's MXCSR")
@pytest.mark.parametrize("bits", [0x8040, 0x4000], ids=["flushing", "rounding_up"])
def test_the_callers_float_mode_changes_nothing_and_is_kept(rng, isa, bits):
    x = (rng.random((8, 40, 40)) * np.array([1e-40, 1]).repeat(4)[:, None, None]).astype(np.float32)
    boxes, fresh = rng.integers(40, size=(99, 5)) * [0, 1, 1, 1, 1], float(rng.random())

    def pool(threads):
        return [
            fastpool.avg_pool2d(x, 3, threads=threads),
            fastpool.roi_pool(x[None], boxes, 7),
            fastpool.roi_align(x[None], boxes, 7, 0.3),
            fastpool.segment_pool_backward(x, (24, 40, 40), "mean", offsets=range(0, 25, 3)),
            fastpool.max_pool(x[7], 1, nodata=fresh, where=x[7] > 0.5),
        ]

    with small_tiles():
        with mxcsr_bits(bits):
            results = [pool(threads) for threads in (1, 2)]
        expected = pool(1)
    assert expected[0].min() > 0 and np.float32(fresh) in expected[-1]
    for actual in results:
        assert_same_bits(tuple(actual), tuple(expected))
