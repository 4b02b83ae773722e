"""fastpool and PyTorch in one process, where they may share an OpenMP runtime. Only subprocesses import them."""

import sys
from importlib import import_module

import pytest

from tests.safety.child import in_child
from tests.safety.forks import pool_in_a_fork, pool_on_two_threads
from tests.safety.teams import pool_on_a_team, thread_ids


def use_pytorch():
    import torch

    torch.set_num_threads(2)
    assert "OpenMP" in torch.__config__.parallel_info()
    assert torch.nn.functional.max_pool2d(torch.ones(8, 16, 128, 128), 2).sum() == 8 * 16 * 64 * 64


def fork_after_pytorch(import_first):
    if import_first:
        import_module("fastpool")
    use_pytorch()
    assert ("fastpool" in sys.modules) == import_first
    pool_in_a_fork()


@pytest.mark.parametrize("import_first", [True, False])
def test_a_fork_after_pytorch_used_threads(import_first):
    in_child(fork_after_pytorch, import_first)


def take_turns(first, second):
    assert not {first, second} & set(sys.modules)
    import_module(first)
    import_module(second)
    for _ in range(2):
        use_pytorch()
        assert pool_on_two_threads() == 2


@pytest.mark.parametrize("order", [("torch", "fastpool"), ("fastpool", "torch")], ids="-".join)
def test_either_import_order(order):
    in_child(take_turns, *order)


def take_turns_with_small_jobs():
    import torch

    def use_both():
        torch.nn.functional.max_pool2d(torch.ones(8, 16, 128, 128), 2)
        assert 1 < pool_on_a_team("small") < 8

    torch.set_num_threads(8)
    use_both()
    first = thread_ids()
    for _ in range(5):
        use_both()
        assert thread_ids() == first


def test_small_jobs_leave_pytorch_its_threads():
    in_child(take_turns_with_small_jobs, OMP_NUM_THREADS="8", MKL_DYNAMIC="false", OMP_WAIT_POLICY="passive")
