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
from tests.test_quantized_mean import every_dtype, quantization, random_axes, random_quantization

OPERATORS = {"max_pool2d": schema.BuiltinOperator.MAX_POOL_2D, "avg_pool2d": schema.BuiltinOperator.AVERAGE_POOL_2D}


def table(kind, **fields):
    instance = getattr(schema, f"{kind}T")()
    vars(instance).update(fields)
    return instance


def tensor_like(x, scale=0.125, zero_point=0):
    parameters = table("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])
    kind = getattr(schema.TensorType, x.dtype.name.upper())
    return table("Tensor", shape=list(x.shape), type=kind, quantization=parameters)


def run_operator(code, options, tensors, inputs):
    """Run a one-operator model. The last of its tensors is the result."""
    ends = {"inputs": list(range(len(inputs))), "outputs": [len(inputs)]}
    kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
    operator = table("Operator", **ends, builtinOptionsType=kind, builtinOptions=options)
    model = table(
        "Model",
        version=3,
        buffers=[table("Buffer")],
        operatorCodes=[table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[table("SubGraph", tensors=tensors, **ends, operators=[operator])],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    for index, x in enumerate(inputs):
        interpreter.set_tensor(index, x)
    interpreter.invoke()
    return np.asarray(interpreter.get_tensor(len(inputs)))


def run_litert(name, x, kernel, stride, padding, relu6):
    """The scale is 1/8, so ReLU6 clamps to 0..48."""
    options = table(
        "Pool2DOptions",
        padding=getattr(schema.Padding, padding),
        filterHeight=kernel[0],
        filterWidth=kernel[1],
        strideH=stride[0],
        strideW=stride[1],
        fusedActivationFunction=schema.ActivationFunctionType.RELU6 if relu6 else 0,
    )
    return run_operator(OPERATORS[name], options, [tensor_like(x)] * 2, [x])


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


def compare_mean(x, axes, q, keepdims=False):
    listed = np.array(axes, np.int32)
    tensors = [
        tensor_like(x, q["input_scale"], q["input_zero_point"]),
        table("Tensor", shape=[len(axes)], type=schema.TensorType.INT32),
        tensor_like(x, q["output_scale"], q["output_zero_point"]),
    ]
    options = table("ReducerOptions", keepDims=keepdims)
    expected = run_operator(schema.BuiltinOperator.MEAN, options, tensors, [x, listed])
    for isa in ISAS:
        with note(f"mean({describe(x)}, {axes}, {q}, {keepdims}) on {isa}"), use_isa(isa):
            assert_equal(fastpool.quantized.mean(x, axes, **q, keepdims=keepdims), expected)


def safe_octaves(dtype):
    """Ratios of scales, from those that LiteRT flushes to 0 to the largest that can't overflow its int32."""
    return -40, 29 - np.iinfo(dtype).bits


@every_dtype
def test_mean_of_random_cases(rng, dtype):
    for _ in repeats(400):
        x = random_array(rng, rng.integers(1, 9, rng.integers(1, 6)), dtype)
        compare_mean(x, random_axes(rng, x.ndim), random_quantization(rng, dtype, safe_octaves(dtype)), flip(rng))


@every_dtype
@pytest.mark.parametrize("count", [1, 2, 3, 6, 49])
def test_mean_rounds_every_sum_alike(rng, dtype, count):
    low, high = max(np.iinfo(dtype).min, -300), min(np.iinfo(dtype).max, 300)
    x = ((np.arange(count * low, count * high + 1)[:, None] + np.arange(count)) // count).astype(dtype)
    for _ in repeats(12):
        compare_mean(x, (1,), random_quantization(rng, dtype, (-8, 8)))


@every_dtype
def test_mean_of_large_counts(rng, dtype):
    most = 2 ** (31 - np.iinfo(dtype).bits)
    for count in most // 8 - 1, most // 8, most // 8 + 1, most - 1:
        for _ in repeats(3):
            x = random_array(rng, (1, count), dtype)
            compare_mean(x, (1,), random_quantization(rng, dtype, (-24, 0)))


@every_dtype
def test_mean_at_every_ratio(rng, dtype):
    x = random_array(rng, (40, 7, 7), dtype)
    for octave in range(*safe_octaves(dtype)):
        for scale in 1, 1 - 2**-24, 1 + 2**-23:
            compare_mean(x, (1, 2), quantization(scale * 2.0**octave))


@every_dtype
def test_mean_of_ratios_that_saturate_all_but_zero(dtype):
    for octave in range(14, 31):
        compare_mean(np.array([[0], [1]], dtype), (1,), quantization(0.75 * 2**octave))


@every_dtype
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((1, 7, 7, 1280), (1, 2)), ((300, 2, 300), (1,)), ((1,), (0,)), ((), ()), ((2, 0, 3), (1,))],
    ids=str,
)
@pytest.mark.parametrize("keepdims", [False, True])
def test_mean_of_special_shapes(rng, dtype, shape, axes, keepdims):
    x = np.asarray(random_array(rng, shape, dtype))
    compare_mean(x, axes, random_quantization(rng, dtype, (-2, 2)), keepdims)


@pytest.mark.parametrize("name", ["input_zero_point", "output_zero_point"])
def test_litert_too_refuses_a_zero_point_for_int16(name):
    with pytest.raises(RuntimeError, match="zero_point"):
        compare_mean(np.int16([1]), (0,), quantization(**{name: 1}))
