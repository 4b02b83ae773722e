"""Runtimes that compile a graph, here of one pooling operator."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench.case import LRN_ALPHA, Case
from bench.libraries.job import Job, require


def _fed(case: Case, source: np.ndarray, buffer: Callable[[], np.ndarray], run: Callable[[], Any]) -> Callable[[], Any]:
    """`run`, preceded by a copy into the runtime's dense input buffer if the input is a cropped view."""

    def copy_and_run() -> Any:
        np.copyto(buffer(), source)
        return run()

    return copy_and_run if case.crop else run


def onnx_model(nodes: list[Any], inputs: dict[str, np.ndarray], outputs: list[str], opset: int = 17) -> bytes:
    from onnx import helper

    typed = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in inputs.items()
    ]
    graph = helper.make_graph(nodes, "pooling", typed, list(map(helper.make_empty_tensor_value_info, outputs)))
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, ir_version=9, opset_imports=opsets).SerializeToString())


def onnx_session(model: bytes, threads: int) -> Any:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"])


def _onnx_graph(case: Case, x: np.ndarray, native_nhwc: bool = False) -> bytes:
    from onnx import helper

    window: dict[str, Any] = {"kernel_shape": case.kernel, "strides": case.stride, "pads": case.padding * 2}
    if case.dilated:
        window["dilations"] = case.dilation
    operators: dict[str, tuple[str, dict[str, Any]]] = {"max": ("MaxPool", window), "argmax": ("MaxPool", window)}
    if case.is_float:
        operators["avg"] = "AveragePool", {**window, "count_include_pad": 1}
        operators["lp2"] = "LpPool", {**window, "p": 2}
        operators["response_norm"] = "LRN", {"size": case.kernel[0], "alpha": LRN_ALPHA}
    if case.is_float and case.is_global:
        operators |= {"adaptive_avg": ("GlobalAveragePool", {}), "adaptive_max": ("GlobalMaxPool", {})}
    require(case.has_channels and case.op in operators and case.dtype != "bfloat16")
    operator, attributes = operators[case.op]
    indices = ["indices"] if case.op == "argmax" else []

    if case.layout == "first":
        nodes = [helper.make_node(operator, ["x"], ["y", *indices], **attributes)]
    elif native_nhwc:
        nodes = [helper.make_node("NhwcMaxPool", ["x"], ["y"], domain="com.microsoft", **attributes)]
    else:
        nodes = [
            helper.make_node("Transpose", ["x"], ["planar"], perm=np.argsort(case.memory_axes).tolist()),
            helper.make_node(operator, ["planar"], ["pooled", *indices], **attributes),
            helper.make_node("Transpose", ["pooled"], ["y"], perm=case.memory_axes),
        ]
    # Only max pooling has dilation before opset 19; the older operators have the tuned kernels.
    return onnx_model(nodes, {"x": x}, ["y", *indices], 19 if case.dilated and operator != "MaxPool" else 17)


def onnxruntime(case: Case, threads: int) -> Job:
    import onnxruntime as ort

    source = case.stored(case.input())
    x = np.ascontiguousarray(source)
    graph = _onnx_graph(case, x, native_nhwc=case.op == "max" and case.dtype in ("int8", "uint8"))
    session = onnx_session(graph, threads)
    results, binding = session.run(None, {"x": x}), session.io_binding()
    binding.bind_cpu_input("x", x)  # the binding keeps a reference
    for name, result in zip(("y", "indices"), results, strict=False):
        binding.bind_ortvalue_output(name, ort.OrtValue.ortvalue_from_numpy(result))
    run = partial(session.run_with_iobinding, binding)
    return Job(_fed(case, source, lambda: x, run), lambda _: case.logical(results[0]))


def openvino(case: Case, threads: int) -> Job:
    import openvino as ov
    from openvino import opset13

    core, source = ov.Core(), case.stored(case.input())
    x = np.ascontiguousarray(source)
    if case.op in ("adaptive_avg", "adaptive_max") and not case.is_global:  # ONNX has no such operators
        require(case.is_float and case.dtype != "bfloat16")
        parameter = opset13.parameter(x.shape, x.dtype)
        planar, size = opset13.transpose(parameter, np.argsort(case.memory_axes)), np.array(case.output_size, np.int32)
        if case.op == "adaptive_avg":
            values, *indices = opset13.adaptive_avg_pool(planar, size).outputs()
        else:
            values, *indices = opset13.adaptive_max_pool(planar, size, "i32").outputs()
        model = ov.Model([opset13.transpose(values, np.array(case.memory_axes)).output(0), *indices], [parameter])
    else:
        model = core.read_model(_onnx_graph(case, x), b"")
    config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    request = core.compile_model(model, "CPU", config).create_infer_request()
    tensor = ov.Tensor(x, shared_memory=True)
    request.set_input_tensor(tensor)
    # The base class's method, without the Python wrapper's handling of inputs; outputs are shared, not copied.
    run = partial(type(request).__mro__[1].infer, request, {}, True, False)  # type: ignore[attr-defined, unused-ignore]
    return Job(
        _fed(case, source, lambda: x, run), lambda _: case.logical(request.get_output_tensor(0).data), keep=(x, tensor)
    )


def litert(case: Case, threads: int) -> Job:
    """LiteRT with its default delegate, XNNPACK."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter

    require(case.layout == "last" and case.rank == 2 and not case.dilated)
    require(case.op in ("max", "avg") or (case.op in ("adaptive_max", "adaptive_avg") and case.is_global))
    require(case.dtype in ("float32", "int8", "uint8", "int16"))
    padded = any(case.padding)
    same_shape = tuple(-(-n // s) for n, s in zip(case.spatial, case.stride, strict=True))
    require(not padded or case.pooled_shape[2:] == same_shape)

    def table(kind: str, **fields: Any) -> Any:
        made = getattr(schema, f"{kind}T")()
        vars(made).update(fields)
        return made

    scale = None if case.is_float else table("QuantizationParameters", scale=[1.0], zeroPoint=[0])
    element = getattr(schema.TensorType, case.dtype.upper())
    tensors = [
        table("Tensor", shape=[shape[axis] for axis in case.memory_axes], type=element, quantization=scale)
        for shape in (case.shape, case.pooled_shape)
    ]
    height, width = case.spatial if case.is_global else case.kernel
    options = table("Pool2DOptions", filterHeight=height, filterWidth=width)
    options.strideH, options.strideW = case.stride
    options.padding = schema.Padding.SAME if padded else schema.Padding.VALID
    operator = table("Operator", inputs=[0], outputs=[1], builtinOptions=options)
    operator.builtinOptionsType = schema.BuiltinOptions.Pool2DOptions
    code = schema.BuiltinOperator.MAX_POOL_2D if "max" in case.op else schema.BuiltinOperator.AVERAGE_POOL_2D
    model = table(
        "Model",
        version=3,
        operatorCodes=[table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[table("SubGraph", tensors=tensors, inputs=[0], outputs=[1], operators=[operator])],
        buffers=[table("Buffer")],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")

    interpreter = Interpreter(model_content=bytes(builder.Output()), num_threads=threads)
    interpreter.allocate_tensors()
    source = case.stored(case.input())
    interpreter.set_tensor(0, np.ascontiguousarray(source))
    call = _fed(case, source, interpreter.tensor(0), interpreter.invoke)
    return Job(call, lambda _: case.logical(interpreter.get_tensor(1)), same_padding=padded)


def jax(case: Case, threads: int) -> Job:
    if hasattr(os, "sched_setaffinity"):  # XLA starts a thread for each CPU that the process may use
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    import jax
    from jax import lax

    require(case.op == "max" or (case.op in ("avg", "avg_backward") and case.is_float))
    require(not case.crop and case.dtype != "bool" and "64" not in case.dtype)

    def per_axis(pooled: Any, other: Any) -> list[Any]:
        entries = [other] * (len(case.shape) - case.rank) + list(pooled)
        return [entries[axis] for axis in case.memory_axes]

    window = per_axis(case.kernel, 1), per_axis(case.stride, 1), per_axis(((p, p) for p in case.padding), (0, 0))
    dilation = per_axis(case.dilation, 1)
    x = jax.device_put(case.stored(case.input()))

    def pool(source: Any) -> Any:
        if case.op == "max":
            lowest = np.array(-np.inf if case.is_float else np.iinfo(case.dtype).min, source.dtype)
            return lax.reduce_window(source, lowest, lax.max, *window, window_dilation=dilation)
        return lax.reduce_window(source, 0.0, lax.add, *window, window_dilation=dilation) / math.prod(case.kernel)

    compiled, argument = jax.jit(pool), x
    if case.op == "avg_backward":
        compiled = jax.jit(lambda grad: jax.vjp(pool, x)[1](grad)[0])
        argument = jax.device_put(case.stored(case.grad_output()))
    return Job(lambda: compiled(argument).block_until_ready(), case.logical)
