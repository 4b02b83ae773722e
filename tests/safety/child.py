"""Runs a function in a fresh interpreter, so that a crash or a hang is a failure that names its case."""

import faulthandler
import os
import signal
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MIB = 2**20
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, RLIMIT_AS, cgroups, fork or POSIX timers")


def in_child(function, *args, timeout=900, **env):
    """Call a module's function with literal arguments, and return what it printed."""
    code = f"from {function.__module__} import {function.__name__} as run; run(*{args!r})"
    with tempfile.TemporaryDirectory() as folder:
        case = Path(folder, "case")
        case.write_text("\n")
        result = subprocess.run(
            [sys.executable, "-X", "faulthandler", "-c", code],
            cwd=ROOT,
            env=os.environ | env | {"FASTPOOL_TEST_CASE_FILE": str(case)},
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        last = case.read_text().splitlines()[0]
        assert result.returncode == 0, f"exit status {result.returncode} in {last}\n{result.stderr}"
    return result.stdout.strip()


@cache
def _case_file():
    return os.open(os.environ["FASTPOOL_TEST_CASE_FILE"], os.O_WRONLY)


def announce(case):
    """In the child: name the case that starts now, and die if it hangs."""
    os.lseek(_case_file(), 0, os.SEEK_SET)
    os.write(_case_file(), f"{case}\n".encode())
    if sys.platform == "win32":
        faulthandler.dump_traceback_later(120, exit=True)
    else:
        signal.alarm(120)


def memory(field):
    """Return a field of /proc/self/status, in bytes."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))


def cap_memory(extra):
    """Let the address space grow by only `extra` bytes."""
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + extra, resource.getrlimit(resource.RLIMIT_AS)[1]))
