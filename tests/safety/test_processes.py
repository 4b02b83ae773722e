"""Python threads, forks, and limits set from outside."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fastpool
from fastpool import _threads
from fastpool._inspect import small_tiles
from tests.calls import sample_calls
from tests.checks import assert_same_bits
from tests.safety.child import in_child, linux_only
from tests.safety.forks import import_after_fork, pool_in_a_fork, pool_on_two_threads
from tests.test_runtime import needs_openmp

pytestmark = pytest.mark.threads


def test_many_python_threads_plan_and_run_at_once(rng):
    inputs = [rng.random((1, 3, 9, 20 + i), np.float32) for i in range(4)]
    calls = [(getattr(fastpool, name), args) for x in inputs for name, args in sample_calls(x).items()]
    barrier, interval = Barrier(16), sys.getswitchinterval()

    def run(seed):
        barrier.wait()
        for i in np.random.default_rng(seed).permutation(len(calls)):
            function, args = calls[i]
            assert_same_bits(function(*args, threads=1 + (seed % 8 == 0)), expected[i])

    with small_tiles():
        expected = [function(*args) for function, args in calls]
    sys.setswitchinterval(1e-5)
    try:
        with small_tiles(), ThreadPoolExecutor(barrier.parties) as pool:
            list(pool.map(run, range(barrier.parties)))
    finally:
        sys.setswitchinterval(interval)


def fork_after_pooling():
    assert pool_on_two_threads() == 2
    pool_in_a_fork()
    assert pool_on_two_threads() == 2


@linux_only
@needs_openmp
def test_a_fork_after_pooling_on_threads():
    in_child(fork_after_pooling)


@linux_only
@needs_openmp
def test_an_import_after_a_fork_after_another_user_of_openmp():
    in_child(import_after_fork, fastpool._core.__file__)


@pytest.mark.skipif(sys.platform == "win32", reason="OpenMP is no DLL of its own there")
@needs_openmp
def test_threadpoolctl_sees_the_runtime_and_limits_it(monkeypatch):
    monkeypatch.setattr(_threads, "_quota", None)
    assert "openmp" in {pool["user_api"] for pool in threadpool_info()}
    for limit in 1, 3:
        with threadpool_limits(limit, "openmp"):
            assert fastpool.get_num_threads() == limit


def v1(quota, folder="cpu,cpuacct/a"):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/a", {"a/cpu.max": "1000 100000\n"}, 1),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000\n", "a/cpu.max": "250000 100000\n"}, 3),
        ("0::/outside/the/container", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/", {"cpu.max": "1 0\n"}, None),
        ("5:memory:/b\n4:cpu,cpuacct:/a", v1(150000), 2),
        ("4:cpuacct,cpu:/a", v1(150000), 2),
        ("4:cpu,cpuacct:/a", v1(-1), None),
        ("4:cpu,cpuacct:/docker/a", v1(300000, "cpu,cpuacct"), 3),
        ("4:cpuset:/a", v1(100000, "cpuset/a"), None),
        ("nonsense", {}, None),
    ],
)
def test_cgroup_quota(tmp_path, membership, files, quota):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _threads.cgroup_quota(tmp_path / "membership", tmp_path) == quota


@linux_only
@needs_openmp
@pytest.mark.parametrize(("quota", "threads"), [(3, 3), (16, 8)])
def test_the_quota_caps_the_default(monkeypatch, quota, threads):
    monkeypatch.setattr(_threads, "_quota", quota)
    with threadpool_limits(8, "openmp"):
        assert fastpool.get_num_threads() == threads


def test_an_unbuilt_checkout_says_what_to_do(tmp_path):
    built = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(fastpool.__file__).parent, tmp_path / "fastpool", ignore=built)
    # Without site-packages, so that an editable install can't supply the extension modules.
    command = [sys.executable, "-S", "-c", "import fastpool"]
    error = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr.splitlines()[-1]
    assert error.startswith("ImportError") and "pip install" in error
