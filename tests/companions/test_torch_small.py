"""At the real limits, a small call with a gradient goes to PyTorch, unless one of fastpool's promises would be lost."""

import contextlib
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import fastpool.torch as ft
from fastpool._inspect import traced
from fastpool.torch import _repeats, _steps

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


def has_fastpools_gradient(pool, x, *args):
    return runs_on_fastpool(parts(pool(x.requires_grad_(), *args))[0].sum().backward)


@every_family
def test_only_small_gradients_of_full_floats_go_to_pytorch(library, family):
    pool = getattr(library, f"{family}2d")
    assert not has_fastpools_gradient(pool, torch.ones(1, 4, 4), 2)
    assert has_fastpools_gradient(pool, torch.ones(2**16, 4, 4), 2)
    assert has_fastpools_gradient(pool, torch.ones(1, 4, 4).half(), 2)
    assert runs_on_fastpool(pool, torch.ones(1, 4, 4), 2)


@every_family
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("channels_last", [False, True])
def test_enabled_draws_the_line_where_the_functions_do(family, rank, channels_last):
    def outcomes(library):
        for x in inputs:
            y = parts(getattr(library, f"{family}{rank}d")(x, 2))[0]
            with traced() as runs:
                (grad,) = torch.autograd.grad(y, x, weights_for(y))
            yield bool(runs), y, grad

    inputs = [torch.rand(1, *[4] * rank, 2**n).movedim(-1, 1) for n in range(1, 21 - 2 * rank)]
    inputs = [(x if channels_last else x.contiguous()).requires_grad_() for x in inputs]
    expected = list(outcomes(ft))
    assert expected[-1][0]
    with ft.enabled():
        assert_close(list(outcomes(F)), expected, rtol=0, atol=0)


@every_family
def test_any_strides_and_special_values_give_fastpools_results(family, rng):
    def outcome(name, x, args):
        outputs = parts(getattr(ft, name)(x, *args))
        grads = torch.autograd.grad(outputs[0], x, weights_for(outputs[0]))
        return outputs, [y.stride() for y in outputs], grads

    for _ in range(300):
        name, x, args = draw_call(rng, family, torch.float32)
        if 0 not in x.stride():
            for value in rng.choice([math.nan, math.inf, -math.inf, 1.0], rng.integers(3)):
                x[torch.from_numpy(rng.random(x.shape) < 0.4)] = value
        x.requires_grad_()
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
    x = torch.arange(16.0).view(1, 4, 4).requires_grad_()
    assert_close(getattr(ft, name)(x, *args), getattr(ft, name)(x.half(), *args), check_dtype=False)


@pytest.mark.parametrize(
    ("name", "args"), [("max_pool1d", (3, 1, 2)), ("avg_pool2d", (3, 1, 2)), ("avg_pool3d", (3, 1, 1))]
)
def test_windows_that_pytorch_refuses(library, name, args):
    x = torch.ones(1, *[2] * int(name[-2]))
    assert has_fastpools_gradient(getattr(library, name), x, *args)


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d"])
@pytest.mark.parametrize("args", [(0,), (-1,), (5,), (2, 0), (2, -1), (2, 2, -1), ((2, 2, 2),), (1, 1, 1), (2**70,)])
def test_bad_windows_get_fastpools_errors(name, args):
    with pytest.raises(ValueError):
        getattr(ft, name)(torch.ones(1, 4, 4, requires_grad=True), *args)


@pytest.mark.parametrize("size", [2**40, 2**70])
def test_a_result_that_no_stride_can_span(size):
    with pytest.raises(ValueError, match="too large"):
        ft.adaptive_avg_pool2d(torch.ones(1, 1, 2, 2), size)


def test_a_window_of_minus_infinity_keeps_its_gradient(library):
    x = torch.full((1, 2, 4, 2, 2), -math.inf).contiguous(memory_format=torch.channels_last_3d).requires_grad_()
    library.max_pool3d(x, 2).sum().backward()
    assert x.grad[0, :, :, 0, 0].tolist() == [[1, 0, 1, 0]] * 2


def test_long_sums_stay_on_fastpool(library):
    assert has_fastpools_gradient(library.avg_pool1d, torch.ones(1, 129), 129)
    assert has_fastpools_gradient(library.adaptive_avg_pool1d, torch.ones(1, 258), 2)
    assert has_fastpools_gradient(library.adaptive_avg_pool2d, torch.ones(1, 129, 4)[..., :2], 1)
    assert has_fastpools_gradient(library.adaptive_avg_pool1d, torch.ones(1, 1), 129)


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
@pytest.mark.parametrize("requires_grad", [False, True])
def test_tensors_whose_memory_is_not_their_values(library, family, requires_grad):
    pool, x = getattr(library, f"{family}2d"), torch.rand(3, 4, 4, requires_grad=requires_grad)
    assert_close(pool(torch._neg_view(x), 2), pool(-x, 2))
    assert_close(pool(torch._efficientzerotensor(x.shape), 2), torch.zeros(3, 2, 2))
    x.untyped_storage().resize_(0)
    with pytest.raises((ValueError, RuntimeError), match="freed|not allocated"):
        pool(x, 2)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_remembered_call_serves_only_its_own_kind(requires_grad):
    x = torch.rand(3, 4, 4, requires_grad=requires_grad)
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
    _repeats.remembered.clear()
    monkeypatch.setattr(_repeats, "MOST_REMEMBERED", 5)
    for length in range(2, 20):
        assert ft.max_pool1d(torch.ones(1, length), 2).shape == (1, length // 2)
    assert len(_repeats.remembered) == 5


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("family", "args"),
    [
        ("max_pool", (2, 2, 1)),
        ("max_pool", (3, 1, 0, 1, False, True)),
        ("avg_pool", (3, 2, 1, True)),
        ("adaptive_avg_pool", (1,)),
        ("adaptive_avg_pool", (3,)),
        ("adaptive_max_pool", (2,)),
    ],
)
def test_a_new_size_is_served_like_the_first(rng, monkeypatch, rank, channels_last, family, args):
    name = f"{family}{rank}d"
    _repeats.remembered.clear()
    for _ in range(12):
        batch, channels, *plane = *rng.integers(1, 4, 2).tolist(), *rng.integers(3, 7, rank).tolist()
        x = (
            torch.randn(batch, *plane, channels).movedim(-1, 1)
            if channels_last
            else torch.randn(batch, channels, *plane)
        )
        torch.testing.assert_close(getattr(ft, name)(x, *args), getattr(F, name)(x, *args), check_stride=True)
    if family != "adaptive_avg_pool" or channels_last:
        return
    monkeypatch.setattr(_steps, "choose_route", None)
    assert getattr(ft, name)(torch.ones(5, 4, *[9] * rank), *args).eq(1).all()


def test_a_new_size_gets_its_own_errors_and_its_own_default():
    ft.max_pool1d(torch.ones(1, 2, 9), 5)
    with pytest.raises(ValueError, match="kernel_size"):
        ft.max_pool1d(torch.ones(1, 2, 4), 5)
    assert [ft.adaptive_avg_pool1d(torch.ones(1, 2, length), None).shape[2] for length in (5, 6)] == [5, 6]
