"""Calls that once differed from PyTorch's. Those about export are in test_torch_export.py."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import fastpool.torch as ft

from .torch_cases import even_small_calls  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:There is a perf")


def assert_unchanged(module, use, **options):
    assert_close(use(ft.convert(copy.deepcopy(module))), use(module), **options)


@pytest.mark.parametrize(
    ("module", "x"),
    [
        (nn.AvgPool1d(2), torch.rand(4, 2, 3).permute(1, 2, 0)),
        (nn.MaxPool2d(2), torch.rand(2, 4, 6, 3).transpose(1, 3)),
        (nn.MaxPool3d(2), torch.rand(4, 4, 4, 3).movedim(-1, 0)),
    ],
)
def test_results_have_pytorchs_strides(module, x):
    assert_unchanged(module, lambda pool: pool(x), check_stride=True)


def test_a_learnable_exponent_gets_its_gradient():
    p = torch.tensor(3.0, requires_grad=True)
    ft.lp_pool2d(torch.tensor([[[1.0, 2], [3, 4]]]), p, 2).backward()
    assert p.grad.item() == pytest.approx(-0.4576, abs=1e-4)


@pytest.mark.parametrize("name", ["alpha", "beta", "k"])
def test_a_learnable_constant_of_response_norm_gets_its_gradient(name):
    x, value = torch.rand(1, 4, 3), torch.tensor(0.5, requires_grad=True)
    assert_close(*(torch.autograd.grad(f.local_response_norm(x, 3, **{name: value}).sum(), value) for f in (ft, F)))


def test_jvp_sees_a_gradient():
    x, grad = torch.rand(1, 4, 4, requires_grad=True), torch.rand(1, 2, 2)

    def use(pool):
        y = pool(x)
        return torch.func.jvp(lambda grad: torch.autograd.grad(y, x, grad, create_graph=True), (grad,), (grad + 1,))

    assert_unchanged(nn.AvgPool2d(2), use)


def test_a_tracer_before_dispatch_sees_the_call():
    graph = make_fx(ft.convert(nn.MaxPool2d(2)), pre_dispatch=True)(torch.rand(1, 4, 4))
    assert torch.equal(graph(torch.ones(1, 4, 4)), torch.ones(1, 2, 2))


def test_second_derivatives_may_be_batched():
    x = torch.rand(1, 3, 4, 4, requires_grad=True)

    def hessian(pool):
        return torch.autograd.functional.hessian(lambda x: pool(x).square().sum(), x, vectorize=True)

    def gradients(norm):
        y = norm(x)
        return torch.vmap(lambda grad: torch.autograd.grad(y, x, grad, create_graph=True))(torch.stack([x, x + 1]))

    assert_unchanged(nn.MaxPool2d(2), hessian)
    assert_unchanged(nn.LocalResponseNorm(2, 0.5), gradients)


def test_sizes_that_pytorch_takes():
    x = torch.rand(1, 2, 4, 4)
    assert_unchanged(nn.AdaptiveAvgPool2d(np.array([2, 2])), lambda pool: pool(x))
    assert_close(ft.fractional_max_pool2d(x, 2, (0, 2)), F.fractional_max_pool2d(x, 2, (0, 2)))


def test_a_function_may_take_the_place_of_pytorchs(monkeypatch):
    monkeypatch.setattr(F, "avg_pool2d", ft.avg_pool2d)
    assert F.avg_pool2d(torch.empty(1, 4, 4, device="meta"), 2).shape == (1, 2, 2)


@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
def test_a_watched_response_norm_of_nothing_has_a_differentiable_gradient(shape):
    x = torch.ones(shape, requires_grad=True)
    with torch.device("cpu"):
        (grad,) = torch.autograd.grad(ft.local_response_norm(x, 2).square().sum(), x, create_graph=True)
    assert grad.shape == shape


@pytest.mark.parametrize("tracing_mode", ["real", "fake", "symbolic"])
def test_make_fx_sees_the_operator_whatever_its_tensors(tracing_mode):
    x = torch.rand(2, 4, 6)
    graph = make_fx(ft.convert(nn.MaxPool2d(2)), tracing_mode=tracing_mode)(x)
    assert torch.ops.fastpool.max_pool.default in {node.target for node in graph.graph.nodes}
    assert torch.equal(graph(x), F.max_pool2d(x, 2))
