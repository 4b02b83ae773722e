"""fastpool.quantized against LiteRT's reference kernels, bit for bit."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import fastpool
from fastpool._inspect import use_isa
from tests.arrays import choose, random_array
from tests.cases import (
    flip,
    repeats,
)
from tests.checks import ISAS, assert_equal, describe, note

OPERATORS = {"max_pool2d": schema.BuiltinOperator.MAX_POOL_2D, "avg_pool2d": schema.BuiltinOperator.AVERAGE_POOL_2D}


def table(kind, **fields):
    instance = getattr(schema, f"{kind}T")()
    vars(instance).update(fields)
    return instance


def run_litert(name, x, kernel, stride, padding, relu6):
    """Run a one-operator model. Its scale is 1/8, so ReLU6 clamps to 0..48."""
    quantization = table("QuantizationParameters", scale=[0.125], zeroPoint=[0])
    tensor = table(
        "Tensor", shape=list(x.shape), type=getattr(schema.TensorType, x.dtype.name.upper()), quantization=quantization
    )
    options = table(
        "Pool2DOptions",
        padding=getattr(schema.Padding, padding),
        filterHeight=kernel[0],
        filterWidth=kernel[1],
        strideH=stride[0],
        strideW=stride[1],
        fusedActivationFunction=schema.ActivationFunctionType.RELU6 if relu6 else 0,
    )
    operator = table(
        "Operator",
        inputs=[0],
        outputs=[1],
        builtinOptionsType=schema.BuiltinOptions.Pool2DOptions,
        builtinOptions=options,
    )
    model = table(
        "Model",
        version=3,
        buffers=[table("Buffer")],
        operatorCodes=[table("OperatorCode", builtinCode=OPERATORS[name], deprecatedBuiltinCode=OPERATORS[name])],
        subgraphs=[table("SubGraph", tensors=[tensor, tensor], inputs=[0], outputs=[1], operators=[operator])],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    return interpreter.get_tensor(1)


def compare(name, x, *geometry, relu6=False):
    expected = run_litert(name, x, *geometry, relu6)
    clamp = {"activation_min": 0, "activation_max": 48} if relu6 else {}
    for isa in ISAS:
        with note(f"{name}({describe(x)}, {geometry}, {clamp}) on {isa}"), use_isa(isa):
            assert_equal(getattr(fastpool.quantized, name)(x, *geometry, **clamp), expected)


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2"])
def test_random_cases(rng, name, dtype):
    for _ in repeats(40):
        kernel, stride = rng.integers(1, 9, 2), rng.integers(1, 5, 2)
        x = random_array(rng, (rng.integers(1, 3), *(kernel + rng.integers(0, 25, 2)), rng.integers(1, 71)), dtype)
        compare(name, x, kernel.tolist(), stride.tolist(), choose(rng, ["SAME", "VALID"]), relu6=flip(rng, 0.3))


@pytest.mark.parametrize("name", OPERATORS)
def test_yolo_sppf_map(rng, name):
    compare(name, rng.integers(-128, 128, (1, 20, 20, 256), np.int8), (5, 5), (1, 1), "SAME")
