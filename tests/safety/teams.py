"""Teams of threads, as if the machine had cores for all of them. Importing this module doesn't import fastpool."""

import ctypes
import os

import numpy as np

PLANES = {"small": 3, "large": 64}  # of jobs that pay for a few threads, and for over 16
INPUT = np.ones((PLANES["large"], 128, 128), np.float32)
RESULT = np.empty((PLANES["large"], 126, 126), np.float32)


def pool_on_a_team(job, threads=None):
    """Check a job that allocates no array, and return how many threads had a share of it."""
    import fastpool
    from fastpool._inspect import all_threads, traced

    out = RESULT[: PLANES[job]]
    out.fill(0)
    with all_threads(), traced() as runs:
        fastpool.max_pool2d(INPUT[: PLANES[job]], 3, 1, out=out, threads=threads)
    assert out.min() == 1
    return runs[0].team


def in_another_librarys_team(extension, size, function):
    """Call a function in each thread of a team, in the OpenMP runtime that the extension module links."""
    body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: function())
    ctypes.CDLL(extension).GOMP_parallel(body, None, size, 0)


def thread_ids():
    return set(os.listdir("/proc/self/task"))
