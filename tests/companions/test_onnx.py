"""fastpool.onnx against ONNX's node cases, its reference operators and ONNX Runtime."""

import os
import warnings
from contextlib import nullcontext

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

import fastpool
from fastpool._inspect import small_tiles, traced
from fastpool.onnx import OPS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

NAMES = {op.__name__ for op in OPS}

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # the cases of other operators overflow on purpose
    CASES = [case for case in load_model_tests(kind="node") if case.model.graph.node[0].op_type in NAMES]
COUNTS_THE_OVERHANG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def make_model(op, inputs, outputs=("y",), opset=22, **attributes):
    feeds = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs)}
    types = [helper.np_dtype_to_tensor_dtype(x.dtype) for x in feeds.values()]
    graph = helper.make_graph(
        [helper.make_node(op, list(feeds), outputs, **attributes)],
        op,
        [helper.make_tensor_value_info(name, type, None) for name, type in zip(feeds, types, strict=True)],
        [
            helper.make_tensor_value_info(name, type, None)
            for name, type in zip(outputs, [types[0], TensorProto.INT64], strict=False)
            if name
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10), feeds


def run(op, *inputs, new_ops=OPS, **options):
    model, feeds = make_model(op, inputs, **options)
    return ReferenceEvaluator(model, new_ops=new_ops).run(None, feeds)


def run_onnxruntime(op, *inputs, **options):
    model, feeds = make_model(op, inputs, **options)
    return onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"]).run(None, feeds)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def row(*values):
    return np.float32([[values]])


def test_all_node_cases_are_found():
    assert len(CASES) == 69
    assert {case.model.graph.node[0].op_type for case in CASES} == NAMES - {"MaxRoiPool"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node_case(case):
    evaluator = ReferenceEvaluator(case.model, new_ops=OPS)
    assert all(type(node) in OPS for node in evaluator.rt_nodes_)
    for inputs, outputs in case.data_sets:
        feeds = dict(zip(evaluator.input_names, inputs, strict=True))
        results = evaluator.run(None, feeds)
        if case.name == COUNTS_THE_OVERHANG:  # which ONNX Runtime doesn't do either
            assert not np.allclose(results[0], outputs[0], case.rtol, case.atol)
            node = case.model.graph.node[0]
            attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
            outputs = run_onnxruntime(node.op_type, *inputs, **attributes)
        for result, expected in zip(results, outputs, strict=True):
            assert_allclose(result, expected, case.rtol, case.atol, strict=True)


@pytest.mark.parametrize("opset", [1, 7, 11, 22])
def test_stride_defaults_to_one(opset):
    assert_array_equal(run("MaxPool", row(1, 3, 2, 0), kernel_shape=[2], opset=opset)[0], row(3, 3, 2))
    assert_array_equal(run("AveragePool", row(1, 3, 2, 0), kernel_shape=[2], opset=opset)[0], row(2, 2.5, 1))


@pytest.mark.parametrize("storage_order", [0, 1])
@pytest.mark.parametrize("plane", [(9,), (7, 9), (5, 7, 9)])
def test_indices_count_over_the_whole_tensor(plane, storage_order):
    x, rank = noise(2, 3, *plane), len(plane)
    options = {"kernel_shape": [3] * rank, "strides": [2] * rank, "pads": [1] * rank + [0] * rank}
    options |= {"storage_order": storage_order, "outputs": ["y", "indices"]}
    for ours, theirs in zip(run("MaxPool", x, **options), run_onnxruntime("MaxPool", x, **options), strict=True):
        assert_array_equal(ours, theirs, strict=True)


def test_indices_output_may_be_unnamed():
    assert_array_equal(run("MaxPool", row(1, 3, 2), kernel_shape=[2], outputs=["y", ""]), [row(3, 3)])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize(
    "options",
    [
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"auto_pad": "VALID"},
        {"pads": [0, 2, 1, 0]},
        {"pads": [1, 0, 0, 1], "dilations": [2, 1], "ceil_mode": 1},
    ],
    ids=str,
)
def test_padding_agrees_with_onnxruntime(op, options):
    x, options = noise(2, 3, 8, 11), {"kernel_shape": [3, 4], "strides": [2, 3], **options}
    assert_allclose(run(op, x, **options)[0], run_onnxruntime(op, x, **options)[0], 1e-5, 1e-6, strict=True)


def test_count_include_pad_counts_padding_but_not_the_overhang():
    options = {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "ceil_mode": 1}
    assert_allclose(run("AveragePool", row(6, 6, 6, 6), count_include_pad=1, **options)[0], row(4, 6, 3), 1e-6)
    assert_allclose(run("AveragePool", row(6, 6, 6, 6), **options)[0], row(6, 6, 6), 1e-6)
    options = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    assert_array_equal(run("AveragePool", row(1, 2, 3, 4, 5), **options)[0], row(1.5, 3.5, 5))


@pytest.mark.parametrize("count_include_pad", [0, 1])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_overhanging_averages_agree_with_onnxruntime(rng, rank, count_include_pad):
    for _ in range(20):
        kernel = rng.integers(2, 5, rank)
        options = {"kernel_shape": kernel, "strides": rng.integers(1, 4, rank), "dilations": rng.integers(1, 3, rank)}
        options = {name: values.tolist() for name, values in options.items()}
        options |= {"pads": rng.integers(np.tile(kernel, 2)).tolist(), "count_include_pad": count_include_pad}
        x = noise(1, 2, *rng.integers(7, 12, rank))
        (expected,) = run_onnxruntime("AveragePool", x, ceil_mode=1, **options)
        assert_allclose(run("AveragePool", x, ceil_mode=1, **options)[0], expected, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("shape", [(2, 6), (2, 6, 5), (2, 6, 3, 5)])
def test_response_norm_mirrors_even_windows(shape, size):
    x, options = noise(*shape), {"size": size, "alpha": 0.5, "beta": 0.6, "bias": 2.0}
    assert_allclose(run("LRN", x, **options)[0], run("LRN", x, new_ops=None, **options)[0], 1e-5, strict=True)


@pytest.mark.parametrize(
    ("op", "options"), [("AveragePool", {}), ("AveragePool", {"count_include_pad": 1}), ("LpPool", {"p": 3})]
)
def test_four_spatial_axes(op, options):
    x = noise(2, 2, 4, 5, 3, 6)
    options = {"kernel_shape": [2, 3, 1, 4], "strides": [1, 2, 1, 2], "pads": [1, 0, 0, 2, 0, 1, 0, 1], **options}
    builtin = options | {"count_include_pad": 1} if op == "LpPool" else options  # or it scales up the edges
    assert_allclose(run(op, x, **options)[0], run(op, x, new_ops=None, **builtin)[0], 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("rank", [1, 2, 4, 7])
def test_global_pooling_of_any_rank_and_float_type(rank, dtype):
    x = noise(2, 3, *[2] * rank).astype(dtype)
    planes = x.reshape(2, 3, -1).astype(np.float64)
    expected = {"Max": planes.max(-1), "Average": planes.mean(-1), "Lp": np.linalg.norm(planes, axis=-1)}
    tolerance = 4 * float(ml_dtypes.finfo(dtype).eps)
    for name, values in expected.items():
        (y,) = run(f"Global{name}Pool", x)
        assert (y.shape, y.dtype) == ((2, 3) + (1,) * rank, dtype)
        assert_allclose(y.reshape(2, 3).astype(np.float64), values, tolerance, tolerance)


@pytest.mark.parametrize("plane", [(6,), (4, 6), (2, 4, 2, 6)])
def test_unpooling_puts_maxima_back_in_every_plane(plane):
    x, options = noise(2, 3, *plane), {"kernel_shape": [2] * len(plane), "strides": [2] * len(plane)}
    values, indices = run("MaxPool", x, outputs=["y", "indices"], **options)
    assert_array_equal(run("MaxUnpool", values, indices, **options)[0], np.where(np.isin(x, values), x, 0), strict=True)


def test_unpooling_subtracts_both_pads():
    (y,) = run("MaxUnpool", row(5, 8), [[[0, 2]]], kernel_shape=[4], strides=[2], pads=[1, 2])
    assert_array_equal(y, row(5, 0, 8))


def test_empty_batch():
    x, options = noise(0, 3, 4), {"kernel_shape": [2], "strides": [2]}
    values, indices = run("MaxPool", x, outputs=["y", "indices"], **options)
    assert values.shape == indices.shape == (0, 3, 2)
    assert run("MaxUnpool", values, indices, **options)[0].shape == x.shape


@pytest.mark.parametrize("index", [-1, 4, 2**32 + 1])
def test_unpooling_checks_indices(index):
    with pytest.raises(IndexError):
        run("MaxUnpool", row(5, 8), [[[0, index]]], kernel_shape=[2], strides=[2])


@pytest.mark.parametrize(
    ("op", "inputs", "options", "message"),
    [
        ("MaxPool", [noise(1, 1, 4, 4)], {"kernel_shape": [2]}, "kernel_shape"),
        ("AveragePool", [noise(1, 1, 4)], {"kernel_shape": [2], "pads": [1]}, "pads"),
        ("LpPool", [noise(1, 1, 4)], {"kernel_shape": [2], "auto_pad": "SAME"}, "auto_pad"),
        ("GlobalMaxPool", [noise(2, 3)], {}, "spatial axis"),
        ("MaxUnpool", [row(5, 8), [0, 1]], {"kernel_shape": [2]}, "indices"),
        ("MaxUnpool", [row(5, 8), [[[0, 1]]], [4]], {"kernel_shape": [2]}, "output_shape"),
    ],
)
def test_malformed_nodes(op, inputs, options, message):
    with pytest.raises(ValueError, match=message):
        run(op, *inputs, **options)


def test_unpooling_one_large_plane_runs_once():
    x = np.random.default_rng(0).random((1, 1, 600, 600), np.float32)
    options = {"kernel_shape": [2, 2], "strides": [2, 2]}
    values, indices = fastpool.max_pool2d(x, 2, return_indices=True)
    with traced() as runs:
        (y,) = run("MaxUnpool", values, indices, **options)
    assert len(runs) == 1
    assert_array_equal(y, fastpool.max_unpool2d(values, indices, 2), strict=True)


def random_rois(rng, count):
    """On images of 17 by 23 at a scale of 0.5, and beyond their edges."""
    corners = np.sort(rng.uniform(-12, 55, (count, 2, 2)), 1).reshape(count, 4).astype(np.float32)
    return corners, rng.integers(2, size=count)


def test_max_roi_pool_is_onnx_runtimes(rng):
    for _ in range(20):
        rois, images = random_rois(rng, 30)
        inputs = noise(2, 5, 17, 23), np.column_stack([images.astype(np.float32), rois])
        options = {"pooled_shape": rng.integers(1, 9, 2).tolist(), "spatial_scale": 0.5, "opset": 21}
        assert_array_equal(run("MaxRoiPool", *inputs, **options), run_onnxruntime("MaxRoiPool", *inputs, **options))


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize(
    "version", [{"opset": 10}, {"opset": 16}, {"opset": 16, "coordinate_transformation_mode": "output_half_pixel"}]
)
def test_roi_align_is_onnx_runtimes(rng, mode, version):
    for ratio in [0, 1, 2, 5] * 4:
        inputs = noise(2, 5, 17, 23) - rng.choice(np.float32([0, 4])), *random_rois(rng, 30)
        options = {"output_height": int(rng.integers(1, 9)), "output_width": 3, "sampling_ratio": ratio, "mode": mode}
        options |= {"spatial_scale": 0.5, **version}
        with small_tiles() if rng.random() < 0.5 else nullcontext():
            assert_allclose(
                run("RoiAlign", *inputs, **options), run_onnxruntime("RoiAlign", *inputs, **options), atol=3e-5
            )


@pytest.mark.parametrize(
    ("op", "length", "attributes", "ours", "theirs"),
    [
        ("MaxPool", 5, {"kernel_shape": [2], "strides": [2], "auto_pad": "VALID", "ceil_mode": 1}, [2, 4], [2, 4, 5]),
        (
            "MaxPool",
            5,
            {"kernel_shape": [2], "dilations": [2], "auto_pad": "SAME_UPPER"},
            [2, 3, 4, 5, 4],
            [3, 4, 5, 4],
        ),
        ("AveragePool", 6, {"kernel_shape": [1], "strides": [3], "auto_pad": "SAME_UPPER"}, [1, 4], [2, 5]),
    ],
)
def test_automatic_padding_follows_the_specification_where_onnxruntime_does_not(op, length, attributes, ours, theirs):
    x = np.arange(1, length + 1, dtype=np.float32)[None, None]
    node = helper.make_node(op, ["x"], ["y"], **attributes)
    assert ReferenceEvaluator(node, new_ops=OPS).run(None, {"x": x})[0].ravel().tolist() == ours
    assert run_onnxruntime(op, x, **attributes)[0].ravel().tolist() == theirs


def test_an_average_over_four_axes_is_rounded_once():
    x = np.float16([[2048, -2048], [2050, -2048]]).reshape(1, 1, 2, 1, 1, 2)
    node = helper.make_node("GlobalAveragePool", ["x"], ["y"])
    (y,) = ReferenceEvaluator(node, new_ops=OPS).run(None, {"x": x})
    assert (y.dtype, y.item()) == (np.float16, 0.5)
