"""Threads, instruction sets, imports and signatures."""

import inspect
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import numpy as np
import pytest

import fastpool
from fastpool._inspect import small_tiles, traced
from tests import reference
from tests.arrays import arrange
from tests.calls import NAMES, sample_calls
from tests.cases import any_axes_case, repeats, with_keywords
from tests.checks import ISAS, assert_equal, assert_same_bits
from tests.safety.child import in_child

needs_openmp = pytest.mark.skipif(not fastpool.runtime_info()["openmp"], reason="built without OpenMP")
PUBLIC = [name for name, value in vars(reference).items() if callable(value) and name != "partial"]


def python(code, **env):
    command = [sys.executable, "-c", f"import sys, fastpool; {code}"]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=120, check=False)


def threads_used(shape=(64, 256, 256), **options):
    with traced() as runs:
        fastpool.max_pool2d(np.zeros(shape, np.float32), 3, 1, **options)
    return max(run.threads for run in runs)


@pytest.fixture
def restore_threads():
    yield
    fastpool.set_num_threads(None)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("layout", ["c", "channels_last"])
def test_every_thread_count_gives_the_same_bits(rng, isa, name, layout):
    calls = sample_calls(rng.normal(size=(1, 19, 23, 30)).astype(np.float32))
    args = [arrange(rng, a, layout) if np.ndim(a) == 4 else a for a in calls[name]]
    with small_tiles():
        first, *others = (getattr(fastpool, name)(*args, threads=threads) for threads in (1, 2, 5))
    for other in others:
        assert_same_bits(other, first)


@pytest.mark.parametrize("name", ["sum_pool", "mean_pool", "var_pool"])
def test_borders_and_masks_give_the_same_bits_at_every_thread_count(rng, isa, name):
    for _ in repeats(8):
        x, options = with_keywords(rng, name, *any_axes_case(rng, np.float32, borders=0.6))
        with small_tiles():
            assert_same_bits(*(np.asarray(getattr(fastpool, name)(x, **options, threads=n)) for n in (1, 3)))


def test_one_huge_sum_gives_the_same_bits_at_every_thread_count(rng, isa):
    x = rng.random((1500, 1500), np.float32)
    assert len({fastpool.adaptive_avg_pool2d(x, 1, threads=threads).tobytes() for threads in (1, 2, 3)}) == 1


def test_calls_from_several_threads(rng):
    inputs = [rng.random((8, 40, 30 + i)) for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: fastpool.max_pool2d(x, 3, 2), inputs * 10))
    for actual, expected in zip(results, [reference.max_pool2d(x, 3, 2) for x in inputs] * 10, strict=True):
        assert_equal(actual, expected)


@needs_openmp
def test_only_big_jobs_use_threads():
    assert threads_used((1, 8, 8), threads=2) == 1
    assert threads_used(threads=2) == threads_used((2048, 2048), threads=2) == 2


def override_a_limit_of_one():
    assert fastpool.get_num_threads() == threads_used() == 1
    fastpool.set_num_threads(2)
    assert fastpool.get_num_threads() == fastpool.runtime_info()["threads"] == threads_used() == 2
    assert threads_used(threads=1) == 1
    fastpool.set_num_threads(None)
    assert fastpool.get_num_threads() == 1


@needs_openmp
def test_the_keyword_beats_the_setting_which_beats_openmps_limit():
    in_child(override_a_limit_of_one, OMP_NUM_THREADS="1")


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (-1, ValueError), (2.0, TypeError), (True, TypeError)])
def test_bad_thread_counts(restore_threads, count, error):
    with pytest.raises(error):
        fastpool.set_num_threads(count)


@needs_openmp
def test_omp_num_threads_sets_the_default():
    assert python("print(fastpool.get_num_threads())", OMP_NUM_THREADS="5").stdout.strip() == "5"


@pytest.mark.parametrize("name", NAMES)
def test_the_forced_instruction_set_runs(rng, isa, name):
    with traced() as runs:
        getattr(fastpool, name)(*sample_calls(rng.random((1, 2, 6, 40)))[name])
    assert {run.isa for run in runs} == {isa}


@pytest.mark.skipif("FASTPOOL_ISA" in os.environ, reason="an instruction set is named")
def test_by_default_only_busy_plans_take_avx512():
    x, best = np.zeros((2, 40, 200), np.float32), fastpool.runtime_info()["isa"]
    with traced() as runs:
        fastpool.max_pool2d(x, 2)
        fastpool.avg_pool2d(x, 2)
        fastpool.max_pool2d(x, 2, return_indices=True)
    assert [run.isa for run in runs] == ["avx2" if best == "avx512" else best, best, best]


@pytest.mark.parametrize("name", ["scalar", "sse4", "avx2", "avx512", "neon", "abacus"])
def test_the_environment_picks_an_instruction_set(name):
    result = python("print(fastpool.runtime_info()['isa'])", FASTPOOL_ISA=name)
    if name in ISAS:
        assert result.stdout.strip() == name, result.stderr
    else:
        assert "ImportError" in result.stderr
        assert name in result.stderr.split("ImportError")[-1]


def test_no_optional_package_is_imported():
    modules = set(python("fastpool.max_pool1d([1.0], 1); print(*sys.modules)").stdout.split())
    assert "numpy" in modules
    assert not modules & {"torch", "onnx", "dask", "ml_dtypes", "scipy", "threadpoolctl"}


@pytest.mark.parametrize("name", [*PUBLIC, "quantized.max_pool2d", "quantized.avg_pool2d"])
def test_signature(name):
    def outline(library):
        parameters = inspect.signature(attrgetter(name)(library)).parameters.values()
        return [p.name for p in parameters if p.kind != p.KEYWORD_ONLY], {p.name: p.default for p in parameters}

    assert outline(fastpool) == outline(reference)
