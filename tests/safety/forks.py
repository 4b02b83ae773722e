"""Pooling on threads, here and in a forked child. Importing this module doesn't import fastpool."""

import ctypes
import os
import signal
import sys
import traceback

import numpy as np


def pool_on_two_threads():
    """Check a job that is big enough for threads, and return how many it ran on."""
    import fastpool
    from fastpool._inspect import traced

    x = np.random.default_rng(0).random((32, 256, 256), np.float32)
    with traced() as runs:
        y = fastpool.max_pool2d(x, 2, threads=2)
    assert (y == np.maximum.reduce([x[:, i::2, j::2] for i in (0, 1) for j in (0, 1)])).all()
    return max(run.threads for run in runs)


def pool_in_a_fork():
    pid = os.fork()
    if pid == 0:
        signal.alarm(60)
        try:
            pool_on_two_threads()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status == 0, "the child hung" if status == -signal.SIGALRM else f"the child's status is {status}"


def import_after_fork(extension):
    """Start a team in the OpenMP runtime that the extension module links, as another library would."""
    team, body = [], ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    ctypes.CDLL(extension).GOMP_parallel(body(team.append), None, 2, 0)
    assert len(team) == 2 and "fastpool" not in sys.modules
    pool_in_a_fork()
