"""The thread policy. Pickles of its public functions name this module."""

from __future__ import annotations

import itertools
import math
import os
import sys
from pathlib import Path
from typing import Any

from . import _core
from ._check.arguments import Integer, integer

_FORKED_WITHOUT_EXEC = 0x40  # among the flags in /proc/self/stat


def _was_forked() -> bool:
    try:
        return bool(int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)
    except (OSError, ValueError, IndexError):
        return False


def _quota_in(folder: Path) -> float:
    try:
        if (folder / "cpu.max").exists():
            quota, period = (folder / "cpu.max").read_text().split()
        else:
            quota, period = ((folder / f"cpu.cfs_{name}_us").read_text() for name in ("quota", "period"))
        return int(quota) / int(period) if int(quota) > 0 else math.inf
    except (OSError, ValueError, ZeroDivisionError):  # no such group, or "max"
        return math.inf


def cgroup_quota(membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> int | None:
    """The processors, rounded up, that the tightest of the process's control groups allows it."""
    try:
        groups = [line.split(":", 2) for line in membership.read_text().splitlines()]
    except (OSError, ValueError):
        return None
    quota = math.inf
    for _, controllers, name in (group for group in groups if len(group) == 3):
        if not controllers or "cpu" in controllers.split(","):
            path = Path(name.lstrip("/"))
            # A mount needn't name the controllers in the order listed.
            mounts = [at for at in mount.glob("*cpu*") if {*at.name.split(",")} == {*controllers.split(",")}]
            for root, folder in itertools.product(mounts if controllers else [mount], (path, *path.parents)):
                quota = min(quota, _quota_in(root / folder))
    return None if quota == math.inf else math.ceil(quota)


_chosen: int | None = None
_IS_LINUX = sys.platform == "linux"  # under Wine, /proc is another process's
_quota = cgroup_quota() if _IS_LINUX and not os.environ.get("OMP_NUM_THREADS") else None
# GNU OpenMP hangs in a forked child if any library used it in the parent, so a child never enters it.
_serial = not _core.OPENMP or _IS_LINUX and _was_forked()


def chosen() -> int | None:
    """What `set_num_threads` was last given."""
    return _chosen


def checked_threads(threads: Any, name: str = "threads") -> int:
    return integer(threads, name, 1)


def optional_threads(threads: Any) -> int | None:
    return None if threads is None else checked_threads(threads)


def thread_count(threads: int | None, most: int) -> int:
    """The threads that one call is allowed, up to `most`. The engine may take fewer."""
    wanted = get_num_threads() if threads is None or _serial else threads
    return most if wanted > most else wanted  # quicker than min, which every threaded call would feel


def set_num_threads(n: Integer | None) -> None:
    """Set the most threads that any call may use, unless it is given ``threads=``.

    Parameters
    ----------
    n : int or None
        The limit, for the whole process. None restores the default: OpenMP's limit at the time of each call,
        capped by the control group's CPU quota unless ``OMP_NUM_THREADS`` is set.

    Examples
    --------
    >>> import fastpool
    >>> fastpool.set_num_threads(1)
    >>> fastpool.get_num_threads()
    1
    >>> fastpool.set_num_threads(None)
    """
    global _chosen
    _chosen = None if n is None else checked_threads(n, "n, the number of threads,")


def get_num_threads() -> int:
    """Return the most threads that a call without ``threads=`` may use.

    Returns
    -------
    int
        1 in a forked child, and in a build without OpenMP.

    Examples
    --------
    >>> import fastpool
    >>> fastpool.get_num_threads() >= 1
    True
    """
    if _serial or _core.was_forked():
        return 1
    return _chosen or (min(_core.openmp_limit(), _quota) if _quota else _core.openmp_limit())
