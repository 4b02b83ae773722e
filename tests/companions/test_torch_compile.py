"""The operators of fastpool.torch under opcheck and torch.compile."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.testing import assert_close

import fastpool.torch as ft
from fastpool._inspect import traced
from fastpool.torch import _table

from .torch_cases import CASES, even_small_calls, parts, pooling_stack  # noqa: F401

# PyTorch's compiler imports parts of PyTorch that it has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")


@pytest.fixture(autouse=True)
def fresh_compiler():
    # The caches on disk don't know when a fake kernel or a derivative changes.
    torch.compiler.reset()
    with torch._functorch.config.patch(enable_autograd_cache=False), torch._inductor.config.patch(fx_graph_cache=False):
        yield


def operator_arguments(rank, channels_last):
    """Give arguments for each operator."""

    def tensor(length, requires_grad=True):
        x = torch.rand(2, *[length] * rank, 3, dtype=torch.float64).movedim(-1, 1)
        return (x if channels_last else x.contiguous()).requires_grad_(requires_grad)

    x, grad, indices = tensor(6), tensor(3), (tensor(3, False) * 6**rank).long()
    ones, twos, threes, sixes = ([n] * rank for n in (1, 2, 3, 6))
    maximum, average = (threes, twos, ones, twos, True), (threes, twos, ones, False, True, None)
    lp, norm = (3.0, threes, twos, True), (2, 0.5, 0.75, 1.0)
    fractional = x, torch.rand(2, 3, rank, dtype=torch.float64), twos, threes
    return {
        "max_pool": (x, *maximum),
        "max_pool_with_indices": (x, *maximum, torch.int32),
        "adaptive_max_pool": (x, threes),
        "adaptive_max_pool_with_indices": (x, ones, torch.int64),
        "fractional_max_pool": fractional,
        "fractional_max_pool_with_indices": (*fractional, torch.int32),
        "max_pool_backward": (grad, sixes, channels_last, indices, *maximum),
        "adaptive_max_pool_backward": (grad, sixes, channels_last, indices),
        "fractional_max_pool_backward": (grad, sixes, channels_last, indices),
        "avg_pool": (x, *average),
        "avg_pool_backward": (grad, sixes, channels_last, *average),
        "adaptive_avg_pool": (x, ones),
        "adaptive_avg_pool_backward": (grad, sixes, channels_last),
        "lp_pool": (x, *lp),
        "lp_pool_backward": (grad.detach(), x.detach(), *lp),
        "max_unpool": (grad, indices, sixes),
        "max_unpool_windows": (grad, indices, twos, twos, ones, sixes),
        "max_unpool_backward": (x, indices, rank),
        "local_response_norm": (x, *norm),
        "local_response_norm_backward": (tensor(6, False), x.detach(), *norm),
    }


# Those without a standard form are the operators of regions, which test_torch_regions.py checks.
@pytest.mark.parametrize(
    "name", [row.name for row in vars(_table).values() if isinstance(row, _table.Operator) and row.standard]
)
def test_opcheck(name):
    operator, quick = getattr(torch.ops.fastpool, name), ("test_schema", "test_faketensor")
    torch.library.opcheck(operator, operator_arguments(2, True)[name])
    for rank, channels_last in (2, False), (3, True):
        torch.library.opcheck(operator, operator_arguments(rank, channels_last)[name], test_utils=quick)


@pytest.mark.parametrize("name", ["max_pool", "adaptive_max_pool", "fractional_max_pool"])
def test_operators_without_indices_find_them_for_a_gradient(name):
    x, *args = operator_arguments(2, False)[name]
    assert torch.autograd.gradcheck(lambda x: getattr(torch.ops.fastpool, name)(x, *args), x, fast_mode=True)


def test_fake_sizes_are_the_real_ones():
    compared = 0
    for length, k, s, p, d, ceil_mode in torch.cartesian_prod(
        *(torch.arange(*bounds) for bounds in [(1, 8), (1, 4), (1, 5), (0, 4), (1, 3), (0, 2)])
    ).tolist():
        x, geometry = torch.ones(1, length), ([k], [s], [p], [d], bool(ceil_mode))
        try:
            real = torch.ops.fastpool.max_pool(x, *geometry)
        except ValueError:
            continue
        assert torch.ops.fastpool.max_pool(x.to("meta"), *geometry).shape == real.shape
        compared += 1
    assert compared > 500


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_every_function_compiles_into_one_graph(rank):
    cases = [case for case in CASES if case.rank == rank]

    def pool(library, x):
        return [parts(case(library, x))[0] for case in cases]

    x = cases[0].input(layout="channels_last").requires_grad_()
    ours, theirs = torch.compile(pool, fullgraph=True, backend="aot_eager")(ft, x), pool(F, x)
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(sum(y.square().sum() for y in ys), x) for ys in (ours, theirs)))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_inductor_trains_a_converted_model(memory_format):
    x = torch.rand(2, 3, 12, 13).to(memory_format=memory_format).requires_grad_()
    ours, theirs = torch.compile(ft.convert(pooling_stack()), fullgraph=True)(x), pooling_stack()(x)
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (ours, theirs)))


@pytest.mark.parametrize("requires_grad", [False, True])
def test_one_dynamic_graph_serves_all_sizes(requires_grad):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(ft.convert(pooling_stack()), fullgraph=True, dynamic=True, backend=backend)
    for shape in (5, 4, 12, 13), (6, 7, 17, 20):
        x = torch.rand(shape, requires_grad=requires_grad)
        with torch._dynamo.config.patch(error_on_recompile=True):
            assert_close(compiled(x), pooling_stack()(x))
    assert "fastpool" in graphs[-1].code
    assert ("with_indices" in graphs[-1].code) == requires_grad


def test_compiled_autocast():
    x = torch.rand(1, 2, 4, 4, 4).bfloat16()
    with torch.autocast("cpu"):
        assert_close(torch.compile(ft.avg_pool3d, fullgraph=True, backend="aot_eager")(x, 2), F.avg_pool3d(x, 2))


@pytest.mark.parametrize("backend", ["eager", "inductor"])
def test_what_is_compiled_inside_enabled_uses_it_only_there(backend):
    # Inductor calls PyTorch's operator for a window this large, and checks the result's strides.
    model, x = nn.AdaptiveMaxPool2d(2), torch.rand(2, 3, 12, 13).to(memory_format=torch.channels_last)
    compiled, expected = torch.compile(model, fullgraph=True, backend=backend), model(x)
    with ft.enabled(), traced() as inside:
        assert_close(compiled(x), expected)
    with traced() as after, torch._dynamo.config.patch(error_on_recompile=True):
        assert_close(compiled(x), expected)
    assert inside
    assert not after


def test_a_compiled_training_step_inside_enabled():
    def step(model, x):
        x = x.clone().requires_grad_()
        model(x).square().sum().backward()
        return x.grad

    x = torch.rand(2, 3, 12, 13)
    expected = step(pooling_stack(), x)
    with ft.enabled():
        for model in pooling_stack(), ft.convert(pooling_stack()):
            assert_close(torch.compile(step, backend="aot_eager")(model, x), expected)


def forget_dispatches():
    """Empty the caches of the dispatcher that the compiler uses, which remember what kernels an operator had."""
    for packet in [getattr(torch.ops.aten, name) for name in torch.ops.aten if "pool" in name]:
        for overload in packet.overloads():
            getattr(packet, overload)._dispatch_cache.clear()


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_the_compiler_sees_the_same_graph_before_inside_and_after_enabled(mode):
    def pool(x):
        rows, volume = x[0], x[None]
        return (
            [F.max_pool1d(rows, 2), F.avg_pool1d(rows, 2), F.adaptive_max_pool1d(rows, 3)],
            [F.max_pool2d(x, 2), F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool3d(volume, 2)],
        )

    def graph():
        graphs = []
        torch.compiler.reset()
        backend = aot_autograd(fw_compiler=lambda graph, _: graphs.append(graph.code) or make_boxed_func(graph))
        with mode():
            torch.compile(pool, fullgraph=True, dynamic=True, backend=backend)(torch.rand(2, 3, 8, 9))
        return graphs

    forget_dispatches()
    before = graph()
    forget_dispatches()
    with ft.enabled():
        assert graph() == before
    assert not torch.ops.aten.max_pool2d.default._dispatch_cache
    assert graph() == before


def test_the_compiler_does_not_trace_into_enabled():
    graphs = []

    @torch.compiler.disable(recursive=False)
    def pool(x):
        return F.avg_pool2d(x, 2)

    compiled = torch.compile(lambda x: pool(x), backend=lambda graph, _: graphs.append(graph) or graph)
    with ft.enabled(), traced() as runs:
        assert_close(compiled(torch.ones(1, 4, 4)), torch.ones(1, 2, 2))
    assert runs
    assert not graphs
