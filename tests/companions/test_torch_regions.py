"""Groups and boxes on tensors: values, derivatives, and the compiler."""

import io
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import torch
from torch._functorch.aot_autograd import aot_function, make_boxed_func
from torch._subclasses import FakeTensorMode
from torch.autograd import gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import fastpool
import fastpool.torch as ft

METHODS = ["sum", "mean", "max", "min", "var", "std"]
GROUPS = {
    "offsets": {"offsets": torch.tensor([1, 3, 3, 6]), "axis": 1},
    "ids": {"ids": torch.tensor([3, 0, -1, 0, 3, 3], dtype=torch.int32), "num_segments": 4, "axis": -2},
    "labels": {"ids": torch.arange(12).view(2, 6) % 3 * 2 - 1, "num_segments": 4},
}
BOXES = torch.tensor([[1, 0.3, 0.9, 8.2, 6.1], [0, -4, 2, 3, 30], [1, 40, 40, 50, 50]])
CALLS = (
    {
        f"{method} by {by}": (partial(ft.segment_pool, method=method, **groups, fill_value=0), (2, 6, 3))
        for method in METHODS
        for by, groups in GROUPS.items()
    }
    | {
        f"{method} with ddof": (
            partial(ft.segment_pool, method=method, **GROUPS[by], ddof=ddof, fill_value=0),
            (2, 6, 3),
        )
        for method, by, ddof in [("var", "ids", 1), ("std", "labels", 1.5)]
    }
    | {
        "roi_pool": (partial(ft.roi_pool, boxes=BOXES, output_size=(2, 3), spatial_scale=0.5), (2, 3, 4, 5)),
        "roi_align": (partial(ft.roi_align, boxes=BOXES, output_size=2, spatial_scale=0.5, aligned=True), (2, 3, 4, 5)),
    }
)


def sample(shape, dtype=torch.float64):
    return torch.rand(shape, dtype=dtype, generator=torch.Generator().manual_seed(0)).requires_grad_()


@pytest.mark.parametrize("name", CALLS)
def test_values_are_numpys_and_gradients_pass_gradcheck(name):
    pool, shape = CALLS[name]
    x = sample(shape)
    options = {key: value.numpy() if torch.is_tensor(value) else value for key, value in pool.keywords.items()}
    expected = getattr(fastpool, pool.func.__name__)(x.detach().numpy(), **options)
    assert_close(pool(x), torch.from_numpy(expected), rtol=0, atol=0)
    assert gradcheck(pool, x)
    if name == "roi_pool":
        with pytest.raises(NotImplementedError, match="no second derivative"):
            gradgradcheck(pool, x)
    else:
        assert gradgradcheck(pool, x)


@pytest.mark.parametrize("method", METHODS[:4])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int32])
def test_values_and_gradients_are_those_of_scatter_reduce(rng, method, dtype):
    if (method, dtype) == ("mean", torch.int32):
        dtype = torch.float64  # PyTorch's mean of integers is floored
    for _ in range(15):
        rows, width, count = rng.integers(1, [300, 40, 50]).tolist()
        x = torch.from_numpy(rng.permutation(rows * width).reshape(rows, width) - 99).to(dtype)
        x.requires_grad_(dtype.is_floating_point)
        ids, kind = torch.from_numpy(rng.integers(count, size=rows)), {"max": "amax", "min": "amin"}.get(method, method)
        zeros = x.new_full((count, width), 0 if method in ("sum", "mean") else 10**6)
        expected = zeros.scatter_reduce(0, ids[:, None].expand_as(x), x, kind, include_self=False)
        actual = ft.segment_pool(x, method, ids=ids, num_segments=count, fill_value=int(zeros[0, 0]))
        assert_close(actual, expected, check_dtype=False)
        if x.requires_grad:
            grad = torch.from_numpy(rng.normal(size=actual.shape)).to(dtype)
            assert_close(*(torch.autograd.grad(y, x, grad) for y in (actual, expected)))


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled_whole_with_gradients(dynamic):
    names = [f"{method} by {by}" for method, by in zip(METHODS, [*GROUPS] * 2, strict=True)]
    names.append("std with ddof")

    def model(x, image):
        pooled = [CALLS[name][0](x) for name in names] + [CALLS[name][0](image) for name in ("roi_pool", "roi_align")]
        pooled.append(ft.roi_align(image, [BOXES[:1, 1:], BOXES[1:, 1:]], 3))
        return torch.cat([y.flatten() for y in pooled])

    inputs = sample((2, 6, 3), torch.float32), sample((2, 3, 4, 5), torch.float32)
    torch.compiler.reset()
    results = [f(*inputs) for f in (model, torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=dynamic))]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in results))


def test_operators_pass_opcheck():
    ops, x, ids = torch.ops.fastpool, sample((6, 3)), GROUPS["ids"]["ids"]
    image = sample((2, 4, 5, 3)).detach().movedim(3, 1).requires_grad_()
    for op, args in [
        (ops.segment_pool, (x, ids, True, 4, 0, "max", 0)),
        (ops.segment_pool, (x.detach().byte(), ids, True, 4, 0, "mean", 0)),
        (ops.segment_pool_with_indices, (x, ids, True, 4, 0, "min", 0.5, torch.int64)),
        (ops.segment_pool_with_ddof, (x, ids, True, 4, 0, "var", 0.5, 1.0)),
        (ops.segment_pool_backward, (x, torch.arange(7), False, (9, 3), 0, "mean")),
        (ops.roi_pool, (image, BOXES, (2, 2), 1.0)),
        (ops.roi_align, (image, BOXES, (2, 2), 1.0, 2, True)),
    ]:
        assert set(torch.library.opcheck(op, args).values()) == {"SUCCESS"}


def test_an_exported_program_loads_and_has_gradients():
    class Model(torch.nn.Module):
        def forward(self, x, boxes):
            return ft.segment_pool(ft.roi_align(x, boxes, 2), "max", ids=boxes[:, 0].long(), num_segments=2)

    x, stored = sample((2, 3, 4, 5)), io.BytesIO()
    torch.export.save(torch.export.export(Model(), (x.detach(), BOXES)), stored)
    stored.seek(0)
    results = [model(x, BOXES) for model in (torch.export.load(stored).module(), Model())]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y.sum(), x) for y in results))


@pytest.mark.parametrize("pool", [ft.roi_pool, ft.roi_align])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_boxes_keep_the_dtype_and_the_memory_format(pool, dtype, memory_format):
    x = sample((2, 3, 4, 5), dtype).contiguous(memory_format=memory_format)
    y = pool(x, BOXES.clone().requires_grad_(), 2)
    for result in y, *torch.autograd.grad(y.sum(), x):
        assert result.dtype == dtype
        assert result.is_contiguous(memory_format=memory_format)


def test_indices_and_defaults():
    values, indices = ft.segment_pool(
        torch.tensor([1.0, 5, 5]), "max", ids=torch.tensor([2, 0, 0]), return_indices=True
    )
    assert_close(values, torch.tensor([5, np.nan, 1]), equal_nan=True)
    assert indices.tolist() == [1, -1, 0]


def test_what_cannot_be_served_is_refused():
    pool, shape = CALLS["sum by ids"]
    x = sample(shape).detach()
    for call in lambda: pool(x.to("meta")), lambda: torch.vmap(pool)(x[None]), lambda: torch.func.grad(pool)(x):
        with pytest.raises(NotImplementedError, match="segment_pool needs dense CPU tensors"):
            call()
    with pytest.raises(TypeError, match="ids must be a tensor"):
        pool(x, ids=[0] * 6)
    with pytest.raises(IndexError, match="ids holds 3"):
        pool(x, num_segments=3)
    with pytest.raises(ValueError, match=r"\(k, 4\)"):
        ft.roi_pool(x[None], [BOXES], 2)


@pytest.mark.parametrize("method", METHODS)
def test_a_skipped_element_has_no_gradient_whatever_it_holds(method):
    x = torch.tensor([1, np.nan, 3, np.inf], requires_grad=True)
    ft.segment_pool(x, method, ids=torch.tensor([0, -1, 0, -1])).backward()
    assert x.grad[1::2].tolist() == [0, 0]


@pytest.mark.parametrize("id", [2**50, 2**63 - 1])
@pytest.mark.parametrize("return_indices", [False, True])
def test_a_huge_id_is_a_memory_error(id, return_indices):
    with pytest.raises(MemoryError):
        ft.segment_pool(torch.ones(2), "max", ids=torch.tensor([0, id]), return_indices=return_indices)


def test_roi_pool_has_a_first_derivative_with_create_graph():
    pool, shape = CALLS["roi_pool"]
    x = sample(shape)
    assert_close(*(torch.autograd.grad(pool(x).square().sum(), x, create_graph=create) for create in (True, False)))


@pytest.mark.parametrize("name", ["std by offsets", "max by ids", "roi_pool", "roi_align"])
def test_tracers_of_fake_tensors_take_the_functions(name):
    call, shape = CALLS[name]
    (keyword,) = call.keywords.keys() & {"offsets", "ids", "boxes"}

    def pool(x, regions):
        return call(x, **{keyword: regions})

    inputs = sample(shape), call.keywords[keyword]
    expected = pool(*inputs)
    with FakeTensorMode() as mode:
        assert pool(*map(mode.from_tensor, inputs)).shape == expected.shape
    for tracing_mode in "fake", "symbolic":
        assert_close(make_fx(pool, tracing_mode=tracing_mode)(*inputs)(*inputs), expected)
    results = aot_function(pool, lambda graph, _: make_boxed_func(graph))(*inputs), expected
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y.sum(), inputs[0]) for y in results))


@pytest.mark.parametrize("strict", [False, True])
def test_a_number_of_segments_that_follows_the_data_exports(strict):
    class Model(torch.nn.Module):
        def forward(self, x, ids):
            return ft.segment_pool(x, "sum", ids=ids, num_segments=ids.max().item() + 1)

    x = torch.rand(4, 3)
    program = torch.export.export(Model(), (x, torch.tensor([0, 1, 1, 0])), strict=strict).module()
    ids = torch.tensor([4, 0, 4, 2])
    assert_close(program(x, ids), Model()(x, ids))


@pytest.mark.parametrize("fill_value", [np.float32(0.5), np.float16(2), np.uint8(3), np.True_, Fraction(1, 4)])
def test_any_real_fill_value_is_taken_when_watched_or_exported(fill_value):
    class Model(torch.nn.Module):
        def forward(self, x):
            return ft.segment_pool(x, "max", offsets=torch.tensor([0, 0, 2]), fill_value=fill_value)

    x = torch.tensor([5.0, 6.0])
    expected = [float(fill_value), 6]
    assert Model()(x).tolist() == expected
    with torch.autograd.profiler.profile():
        assert Model()(x).tolist() == expected
    assert torch.export.export(Model(), (x,)).module()(x).tolist() == expected


@pytest.mark.parametrize("id_dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("index_dtype", [torch.int32, torch.int64])
def test_the_operator_with_indices_takes_either_width(id_dtype, index_dtype):
    x, ids = sample((6, 3)), GROUPS["ids"]["ids"].to(id_dtype)
    values, indices = torch.ops.fastpool.segment_pool_with_indices(x, ids, True, 4, 0, "max", 0, index_dtype)
    expected = ft.segment_pool(x, "max", ids=ids, num_segments=4, return_indices=True, fill_value=0)
    assert_close((values, indices), (expected[0], expected[1].to(index_dtype)))
    assert_close(*(torch.autograd.grad(y.sum(), x) for y in (values, expected[0])))


@pytest.mark.parametrize("method", ["median", "first", "count"])
def test_methods_without_a_gradient_are_refused(method):
    with pytest.raises(ValueError, match=f"'var', 'std', got '{method}'"):
        ft.segment_pool(sample((3,)), method, ids=torch.tensor([0, 0, 0]))


@pytest.mark.parametrize(
    ("dtype", "offset", "step"),
    [
        (torch.bfloat16, 256, 2),
        (torch.float16, 2048, 2),
        (torch.float32, 1e6, 1 / 16),
        (torch.float64, 2.0**52, 1),
        (torch.float32, 0, 1e-30),
        (torch.float64, 0, 1e-300),
    ],
)
def test_the_gradient_of_a_deviation_does_not_use_the_rounded_mean(dtype, offset, step):
    x = (offset + step * torch.tensor([0, 1, 1, 5], dtype=torch.float64)).to(dtype).requires_grad_()
    ids = torch.tensor([0, 0, 0, -1])
    distances = torch.tensor([-2, 1, 1, 0], dtype=torch.float64) / 3
    for method, expected in ("std", distances / 2**0.5), ("var", distances * step * 2 / 3):
        (grad,) = torch.autograd.grad(ft.segment_pool(x, method, ids=ids).sum(), x)
        assert_close(grad, expected.to(dtype), rtol=4 * torch.finfo(dtype).eps, atol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_the_gradient_of_a_deviation_of_the_largest_numbers(dtype):
    x = (torch.finfo(dtype).max * torch.tensor([-1, 1, 1], dtype=dtype)).requires_grad_()
    (grad,) = torch.autograd.grad(ft.segment_pool(x, "std", offsets=torch.tensor([0, 3])).sum(), x)
    assert_close(grad, (torch.tensor([-2, 1, 1], dtype=torch.float64) / 18**0.5).to(dtype))


@pytest.mark.parametrize("method", ["var", "std"])
def test_ddof_gives_pytorchs_correction_and_no_gradient_where_a_group_falls_short(method):
    x, ids = sample((6, 2), torch.float32), torch.tensor([0, 1, 0, 0, 2, 2])
    actual = ft.segment_pool(x, method, ids=ids, ddof=1)
    expected = torch.stack([getattr(x[ids == group], method)(0, correction=1) for group in (0, 2)])
    assert actual[1].isnan().all()
    assert_close(actual[::2], expected)
    assert_close(*(torch.autograd.grad(y.nansum(), x) for y in (actual, expected)))


@pytest.mark.parametrize(
    ("method", "ddof", "error"), [("sum", 1, ValueError), ("var", -1, ValueError), ("var", "1", TypeError)]
)
def test_a_wrong_ddof_is_named(method, ddof, error):
    with pytest.raises(error, match="ddof"):
        ft.segment_pool(torch.ones(2), method, offsets=torch.tensor([0, 2]), ddof=ddof)
