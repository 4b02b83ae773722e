"""Models, programs and functions that were stored with a release."""

import pickle

import torch
import torch.nn.functional as F
from torch.testing import assert_close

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
def test_every_operator_keeps_its_schema(version):
    assert set((version / "schemas.txt").read_text().splitlines()) <= set(schemas())
