"""A checkpoint gives the gradient even if only one of its two forward passes is watched, or inside enabled()."""

import contextlib
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import fastpool.torch as ft
from fastpool._inspect import traced

from .torch_cases import CASES, parts, weights_for

REACHED = [case for case in CASES if case.name.startswith(("max_pool", "avg_pool", "adaptive"))]


@contextlib.contextmanager
def enabled_and_profiled():
    with ft.enabled(), torch.autograd.profiler.profile():
        yield


def gradient(pool, x, forward_block=contextlib.nullcontext, backward_block=contextlib.nullcontext):
    with forward_block():
        y = checkpoint(lambda x: parts(pool(x))[0].square(), x, use_reentrant=False)
    with backward_block():
        return torch.autograd.grad(y, x, weights_for(y))


@pytest.mark.parametrize("library", [ft, F], ids=["functions", "pytorch"])
@pytest.mark.parametrize("block", [ft.enabled, torch.autograd.profiler.profile, enabled_and_profiled])
@pytest.mark.parametrize("inside", ["forward_block", "backward_block"])
def test_only_one_pass_is_inside_a_block(library, block, inside):
    calls = [
        (partial(case, library), case.input(layout=layout))
        for case in REACHED
        for layout in ("contiguous", "unbatched")
    ]
    calls.append((partial(library.max_pool2d, kernel_size=2), torch.rand(4, 16, 128, 128)))
    calls.append((partial(library.adaptive_avg_pool1d, output_size=1), torch.rand(2, 3, 4)))
    calls.append((partial(library.adaptive_avg_pool3d, output_size=1), torch.rand(2, 3, 4, 4, 4)))
    for pool, x in calls:
        x.requires_grad_()
        assert_close(gradient(pool, x, **{inside: block}), gradient(pool, x))


def test_a_checkpoint_inside_enabled_stays_on_fastpool():
    x = torch.rand(4, 16, 128, 128, requires_grad=True)
    for pool in F.max_pool2d, F.avg_pool2d:
        with ft.enabled(), traced() as runs:
            gradient(partial(pool, kernel_size=2), x)
        assert len(runs) == 3


def test_a_checkpoint_inside_enabled_has_second_derivatives():
    def pool(x):
        return checkpoint(lambda x: F.avg_pool1d(F.max_pool1d(x, 2), 2).square(), x, use_reentrant=False)

    with ft.enabled():
        assert torch.autograd.gradgradcheck(pool, torch.rand(2, 8, dtype=torch.float64, requires_grad=True))
