"""Models, programs and functions that were stored with a release."""

import pickle
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import fastpool.torch as ft
from tests.stored.write import EveryOperator, layers, schemas
from tests.test_stored import assert_functions_load, every_version


def sample(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@every_version
def test_pickled_functions(version):
    assert_functions_load(version / "torch_functions.pickle", 22)


@every_version
def test_a_pickled_converted_model(version):
    model = pickle.loads((version / "model.pickle").read_bytes())
    for n, (stack, original) in enumerate(zip(model, layers(), strict=True), 1):
        assert {type(layer).__module__ for layer in stack} == {"fastpool.torch._modules"}
        x = sample(2, 3, *[9] * n)
        assert_close(stack(x), original(x))


@every_version
def test_an_exported_program(version):
    program, x = torch.export.load(version / "program.pt2"), sample(2, 3, 8, 10)
    assert len({node.target for node in program.graph.nodes if str(node.target).startswith("fastpool.")}) == 11
    assert_close(program.module()(x), EveryOperator(F)(x))


@every_version
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # forward-mode AD uses torch.jit.script
def test_an_exported_program_under_transforms(version):
    x, tangent = sample(2, 2, 3, 8, 10)
    stored, eager = torch.export.load(version / "program.pt2").module(), EveryOperator(ft)

    def values(model, x):
        return torch.cat([y.flatten() for y in model(x) if y.is_floating_point()])

    # PyTorch's own functions refuse this model's random samples, which need a gradient.
    expected = torch.autograd.functional.jvp(partial(values, eager), x, tangent)
    assert_close(torch.func.jvp(partial(values, stored), (x,), (tangent,)), expected)
    gradient = torch.func.grad(lambda x: values(stored, x).square().sum())(x)
    assert_close(gradient, *torch.autograd.grad(values(eager, x.requires_grad_()).square().sum(), x))


@every_version
def test_every_operator_keeps_its_schema(version):
    assert set((version / "schemas.txt").read_text().splitlines()) <= set(schemas())
