"""Models, programs and functions that were stored with a release."""

import pickle
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import fastpool.torch as ft
from tests.stored import NEWER_SCHEMAS, VERSIONS
from tests.stored.write import EveryOperator, layers, schemas
from tests.test_stored import assert_functions_load, every_version, since_v2


def sample(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def operators_of(program):
    return {str(node.target._schema) for node in program.graph.nodes if str(node.target).startswith("fastpool.")}


def schemas_in(file):
    return set(file.read_text().splitlines())


@every_version
def test_pickled_functions(version):
    assert_functions_load(version / "torch_functions.pickle", 22 if version.name == "v1" else 27)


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
    assert len(operators_of(program)) == 11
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


@since_v2
@pytest.mark.parametrize("name", ["gradients", "regions"])
def test_an_exported_program_gives_its_stored_results(version, name):
    program = torch.export.load(version / f"{name}.pt2")
    inputs, _ = program.example_inputs
    assert_close(program.module()(*inputs), torch.load(version / f"{name}_results.pt"), check_stride=True)


@since_v2
def test_the_stored_programs_use_every_stored_operator(version):
    used = [operators_of(torch.export.load(file)) for file in version.glob("*.pt2")]
    assert set().union(*used) == schemas_in(version / "schemas.txt")


@every_version
def test_every_operator_keeps_its_schema(version):
    assert schemas_in(version / "schemas.txt") <= set(schemas())


def test_every_operator_has_its_schema_pinned():
    pinned = schemas_in(NEWER_SCHEMAS).union(*(schemas_in(version / "schemas.txt") for version in VERSIONS))
    assert set(schemas()) == pinned, f"a new operator's schema belongs in {NEWER_SCHEMAS}"
