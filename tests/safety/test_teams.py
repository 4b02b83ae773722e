"""A team of threads keeps its size from job to job, and a thread that can't start never ends the process."""

import time

import pytest

import fastpool
from tests.safety.child import MIB, cap_memory, in_child, linux_only
from tests.safety.teams import in_another_librarys_team, pool_on_a_team, thread_ids
from tests.test_runtime import needs_openmp

pytestmark = [pytest.mark.threads, pytest.mark.resources, linux_only, needs_openmp]
QUIET = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}


def wait_for_thread_count(count):
    """Threads that were told to end take a moment to go. LLVM's OpenMP ends none, so this gives up in silence."""
    deadline = time.monotonic() + 2
    while len(thread_ids()) > count and time.monotonic() < deadline:
        time.sleep(0.01)


def alternate_jobs(source):
    threads = 8 if source == "keyword" else None
    if source == "setting":
        fastpool.set_num_threads(8)
    others = thread_ids()
    assert pool_on_a_team("large", threads) == 8
    wait_for_thread_count(len(others) + 7)
    first = thread_ids()
    assert len(first - others) == 7
    for _ in range(30):
        assert 1 < pool_on_a_team("small", threads) < 8
        assert pool_on_a_team("large", 1) == 1
        assert pool_on_a_team("large", threads) == 8
        assert thread_ids() == first


@pytest.mark.parametrize(("source", "default"), [("keyword", "16"), ("setting", "16"), ("default", "8")])
def test_small_and_large_jobs_in_turn_run_on_the_same_threads(source, default):
    in_child(alternate_jobs, source, OMP_NUM_THREADS=default, **QUIET)


def grow_a_team_without_room(shrinker):
    others = len(thread_ids())
    assert pool_on_a_team("large", 16) == 16
    if shrinker == "fastpool":
        assert pool_on_a_team("large", 2) == 2
    else:
        in_another_librarys_team(fastpool._core.__file__, 2, lambda: None)
    wait_for_thread_count(others + 1)
    cap_memory(30 * MIB)
    for _ in range(3):
        pool_on_a_team("large", 16)


@pytest.mark.parametrize("shrinker", ["fastpool", "another library"])
def test_a_team_that_has_shrunk_grows_only_as_far_as_there_is_room(shrinker):
    in_child(grow_a_team_without_room, shrinker, OMP_STACKSIZE="64M", **QUIET)


def pool_inside_a_parallel_region():
    teams = []
    in_another_librarys_team(fastpool._core.__file__, 1, lambda: teams.append(pool_on_a_team("large", 4)))
    assert teams == [1]
    assert pool_on_a_team("large", 4) == 4


def test_a_call_inside_a_parallel_region_runs_on_one_thread():
    in_child(pool_inside_a_parallel_region, **QUIET)
