"""A converted model leaves: as an exported program, as standard ONNX operators, and as TorchScript."""

import contextlib
import os

import onnx
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import fastpool.torch as ft

from .torch_cases import even_small_calls, pooling_stack  # noqa: F401

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::torch.jit.TracerWarning", "ignore:Constant folding"
)


class Layers(nn.Module):
    """Each converted layer that ONNX can express, on the same volume or part of it."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            nn.ModuleList([getattr(nn, f"MaxPool{n}d")(3, 2, 1), getattr(nn, f"AvgPool{n}d")(3, 2, 1, False, False)])
            for n in (1, 2, 3)
        )
        self.layers[0].append(nn.AdaptiveAvgPool1d(1))
        self.layers[1].extend([nn.LocalResponseNorm(3, 0.5), nn.AdaptiveAvgPool2d(1), nn.AdaptiveAvgPool2d(2)])
        self.indexed = nn.MaxPool2d(2, return_indices=True)
        self.scale = nn.Parameter(torch.tensor(2.0))

    def forward(self, x):
        x = x * self.scale
        inputs = x[:, :, 0, 0], x[:, :, 0], x
        outputs = [layer(part) for layers, part in zip(self.layers, inputs, strict=True) for layer in layers]
        return [*outputs, *self.indexed(inputs[1])]


def onnx_results(model, example, x, path, dynamo=True):
    torch.onnx.export(model, (example,), path, input_names=["x"], dynamo=dynamo, verbose=False)
    assert {node.domain for node in onnx.load(path).graph.node} == {""}
    outputs = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, {"x": x.numpy()})
    return [torch.from_numpy(y) for y in outputs]


@pytest.mark.parametrize("way", ["dynamo", "torchscript", "program"])
def test_onnx_holds_standard_operators_and_runs(way, tmp_path):
    model, path = ft.convert(Layers()).eval(), tmp_path / "model.onnx"
    example, x = torch.rand(2, 2, 3, 4, 6, 8)
    if way == "program":
        model = torch.export.export(model, (example,))
        assert "torch.ops.fastpool" in model.graph_module.code
    assert_close(onnx_results(model, example, x, path, way != "torchscript"), Layers()(x))


def test_a_programs_norms_stay_true_in_onnx(tmp_path):
    class Norms(nn.Module):
        def forward(self, x):
            return ft.lp_pool2d(x, 3, (3, 2), (2, 3), True), ft.lp_pool1d(x[0], 1, 2)

    example, x = torch.randn(2, 1, 2, 6, 7)
    program = torch.export.export(Norms(), (example,))
    assert_close(onnx_results(program, example, x, tmp_path / "model.onnx"), Norms()(x))


@pytest.mark.parametrize("strict", [False, True])
def test_a_program_names_fastpools_operators(strict):
    x = torch.rand(2, 3, 12, 13)
    program = torch.export.export(ft.convert(pooling_stack()), (x,), strict=strict)
    assert torch.ops.fastpool.max_pool.default in {node.target for node in program.graph.nodes}
    assert_close(program.module()(x), pooling_stack()(x))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_a_batch_whose_size_depends_on_data_exports(memory_format):
    class Chosen(nn.Module):
        def __init__(self):
            super().__init__()
            self.pool = pooling_stack()

        def forward(self, x, keep):
            return self.pool(x[keep])

    x = torch.rand(4, 3, 12, 13).to(memory_format=memory_format)
    program = torch.export.export(ft.convert(Chosen()), (x, torch.tensor([True, False, True, True]))).module()
    for count in 0, 1, 4:
        keep = torch.arange(4) < count
        assert_close(program(x, keep), Chosen()(x, keep), check_stride=count > 1)


def test_scripting_a_converted_model_names_revert():
    model, x = ft.convert(pooling_stack()), torch.rand(2, 3, 12, 13)
    with pytest.raises(RuntimeError, match=r"fastpool\.torch\.revert"):
        torch.jit.script(model)
    assert_close(torch.jit.script(ft.revert(model))(x), pooling_stack()(x))


@pytest.mark.parametrize("block", [contextlib.nullcontext, ft.enabled])
def test_tracers_record_pytorchs_operators(block):
    model, x = ft.convert(pooling_stack()), torch.rand(1, 3, 16, 16)
    with block():
        traced, symbolic = torch.jit.trace(model, x), torch.fx.symbolic_trace(model)
    assert "aten::max_pool2d" in str(traced.inlined_graph)
    assert "fastpool::" not in str(traced.inlined_graph)
    assert_close(traced(x + 1), model(x + 1))
    assert_close(symbolic(x), model(x))


def test_exports_inside_enabled_are_those_outside(tmp_path):
    def operators():
        program = torch.export.export(model, (x,)).run_decompositions()
        return [node.target for node in program.graph.nodes]

    model, x = Layers().eval(), torch.rand(2, 3, 4, 6, 8)
    outside = operators()
    with ft.enabled():
        assert operators() == outside
        results = onnx_results(model, x, x, tmp_path / "model.onnx")
    assert_close(results, model(x))
