"""fastpool and PyTorch in one process, where they may share an OpenMP runtime. Only subprocesses import them."""

import sys
from importlib import import_module

import pytest

from tests.safety.child import in_child
from tests.safety.forks import pool_in_a_fork, pool_on_two_threads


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
