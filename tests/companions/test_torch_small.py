"""At the real limits, a small call goes to PyTorch, but only if nothing of fastpool's promises is lost by it."""

import contextlib
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import fastpool.torch as ft
from fastpool._inspect import traced
from fastpool.torch import _launches

from .test_torch_parity import draw_call
from .torch_cases import parts, weights_for

FAMILIES = ["max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"]
every_family = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture(params=["functions", "enabled"])
def library(request):
    with ft.enabled() if request.param == "enabled" else contextlib.nullcontext():
        yield F if request.param == "enabled" else ft


def runs_on_fastpool(pool, *args):
    with traced() as runs:
        pool(*args)
    return bool(runs)


@every_family
@pytest.mark.parametrize("requires_grad", [False, True])
def test_only_small_calls_of_full_floats_go_to_pytorch(library, family, requires_grad):
    pool = getattr(library, f"{family}2d")
    assert not runs_on_fastpool(pool, torch.ones(1, 4, 4, requires_grad=requires_grad), 2)
    assert runs_on_fastpool(pool, torch.ones(2**16, 4, 4, requires_grad=requires_grad), 2)
    assert runs_on_fastpool(pool, torch.ones(1, 4, 4, requires_grad=requires_grad).half(), 2)


@every_family
@pytest.mark.parametrize("requires_grad", [False, True])
def test_enabled_draws_the_line_where_the_functions_do(family, requires_grad):
    inputs = [torch.ones(2**n, 4, 4, requires_grad=requires_grad) for n in range(14)]
    expected = [runs_on_fastpool(getattr(ft, f"{family}2d"), x, 2) for x in inputs]
    with ft.enabled():
        assert [runs_on_fastpool(getattr(F, f"{family}2d"), x, 2) for x in inputs] == expected


@every_family
def test_any_strides_and_special_values_give_fastpools_results(family, rng):
    def outcome(name, x, args):
        outputs = parts(getattr(ft, name)(x, *args))
        grads = torch.autograd.grad(outputs[0], x, weights_for(outputs[0])) if x.requires_grad else ()
        return outputs, [y.stride() for y in outputs], grads

    for _ in range(300):
        name, x, args = draw_call(rng, family, torch.float32)
        if 0 not in x.stride():
            for value in rng.choice([math.nan, math.inf, -math.inf, 1.0], rng.integers(3)):
                x[torch.from_numpy(rng.random(x.shape) < 0.4)] = value
        x.requires_grad_(bool(rng.integers(2)))
        with torch.device("cpu"):  # under a mode, no call counts as small
            expected = outcome(name, x, args)
        call = name, x.shape, x.stride(), args
        assert_close(outcome(name, x, args), expected, equal_nan=True, msg=lambda text, call=call: f"{call} {text}")


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("max_pool2d", (np.array([2, 2]), range(1, 3), 0, 1, 1, 1)),
        ("avg_pool2d", (2, None, 0, np.True_, 0)),
        ("adaptive_max_pool1d", ((None,),)),
        ("adaptive_max_pool2d", ([2],)),
        ("adaptive_avg_pool1d", (None,)),
        ("adaptive_avg_pool2d", (np.int64(2),)),
        ("adaptive_avg_pool2d", (None,)),
    ],
)
def test_spellings_that_pytorch_refuses(name, args):
    x = torch.arange(16.0).view(1, 4, 4)
    assert_close(getattr(ft, name)(x, *args), getattr(ft, name)(x.half(), *args), check_dtype=False)


@pytest.mark.parametrize(
    ("name", "args"), [("max_pool1d", (3, 1, 2)), ("avg_pool2d", (3, 1, 2)), ("avg_pool3d", (3, 1, 1))]
)
def test_windows_that_pytorch_refuses(library, name, args):
    x = torch.ones(1, *[2] * int(name[-2]))
    assert runs_on_fastpool(getattr(library, name), x, *args)


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
@pytest.mark.parametrize("args", [(0,), (-1,), (5,), (2, 0), (2, -1), (2, 2, -1), ((2, 2, 2),), (1, 1, 1), (2**70,)])
def test_bad_windows_get_fastpools_errors(name, args):
    with pytest.raises(ValueError):
        getattr(ft, name)(torch.ones(1, 4, 4), *args)


def test_long_sums_stay_on_fastpool(library):
    assert runs_on_fastpool(library.avg_pool1d, torch.ones(1, 129), 129)
    assert runs_on_fastpool(library.adaptive_avg_pool1d, torch.ones(1, 258), 2)
    assert runs_on_fastpool(library.adaptive_avg_pool2d, torch.ones(1, 129, 4)[..., :2], 1)
    assert runs_on_fastpool(library.adaptive_avg_pool1d, torch.ones(1, 1, requires_grad=True), 129)


@pytest.mark.parametrize("shape", [(1, 1, 240_000), (1, 2, 120_000), (1, 3, 283, 283), (1, 9, 30, 30, 30)])
@pytest.mark.parametrize("channels_last", [False, True])
def test_pytorchs_global_averages_keep_the_bound(library, shape, channels_last):
    x = torch.full(shape, 0.1)
    x = x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x
    x.requires_grad_()
    pool = getattr(library, f"adaptive_avg_pool{len(shape) - 2}d")
    assert not runs_on_fastpool(pool, x, 1)
    assert (pool(x, 1) - 0.1).abs().max() < 1e-6


@every_family
@pytest.mark.parametrize("planes", [1, 2**12])
def test_tensors_whose_memory_is_not_their_values(library, family, planes):
    pool, x = getattr(library, f"{family}2d"), torch.rand(planes, 4, 4)
    assert_close(pool(torch._neg_view(x), 2), pool(-x, 2))
    assert_close(pool(torch._efficientzerotensor(x.shape), 2), torch.zeros(planes, 2, 2))
    x.untyped_storage().resize_(0)
    with pytest.raises((ValueError, RuntimeError), match="freed|not allocated"):
        pool(x, 2)


@pytest.mark.parametrize("planes", [1, 2**13])
def test_a_remembered_call_serves_only_its_own_kind(planes):
    x = torch.rand(planes, 4, 4)
    expected = ft.max_pool2d(x, (2, 2), 1)
    for kernel_size, stride in [((2.0, 2), 1), ((2, 2), True), ((2, 2), 1.0)]:
        with pytest.raises(TypeError):
            ft.max_pool2d(x, kernel_size, stride)
    assert ft.max_pool2d(x.to("meta"), (2, 2), 1).is_meta
    assert ft.max_pool2d(x.clone().requires_grad_(), (2, 2), 1).requires_grad
    assert_close(ft.max_pool2d(torch._neg_view(-x), (2, 2), 1), expected)
    assert_close(ft.max_pool2d(x.mT, (2, 2), 1), expected.mT)
    assert_close(torch.vmap(lambda x: ft.max_pool2d(x, (2, 2), 1))(x[None])[0], expected)
    size = torch.tensor(2)
    assert [ft.max_pool2d(x, size.fill_(n)).shape[-1] for n in (2, 4)] == [2, 1]


def test_few_steps_are_remembered(monkeypatch):
    _launches.remembered.clear()
    monkeypatch.setattr(_launches, "_MOST_REMEMBERED", 5)
    for length in range(2, 20):
        assert ft.max_pool1d(torch.ones(1, length), 2).shape == (1, length // 2)
    assert len(_launches.remembered) == 5
