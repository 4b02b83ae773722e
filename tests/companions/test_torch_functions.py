"""The functions of fastpool.torch behave as torch.nn.functional's, in eager mode."""

import inspect
import math
import weakref

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import fastpool
import fastpool.torch as ft
from fastpool._inspect import traced
from fastpool.torch import _repeats, _table

from .torch_cases import CASES, Case, even_small_calls, every_case, parts, weights_for  # noqa: F401


def gradient(case, library, x):
    x = x.detach().requires_grad_()
    y = parts(case(library, x))[0]
    return torch.autograd.grad(y, x, weights_for(y))[0]


def test_cases_cover_every_function():
    assert {case.name for case in CASES} == set(ft.__all__) - {
        "convert",
        "revert",
        "enabled",
        "segment_pool",
        "roi_pool",
        "roi_align",
    }


@pytest.mark.parametrize("name", sorted({case.name for case in CASES}))
def test_signature_is_pytorchs(name):
    def parameters(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    theirs = getattr(F, f"{name}_with_indices", getattr(F, name))
    if inspect.isbuiltin(theirs):  # its signature is the first line of its docstring
        signature = theirs.__doc__.strip().partition(" ->")[0].removeprefix(name)
        theirs = eval(f"lambda {signature[1:-1]}: None")
    assert parameters(getattr(ft, name)) == parameters(theirs)


@every_case
@pytest.mark.parametrize("layout", ["contiguous", "channels_last", "cropped", "unbatched"])
def test_values_and_gradients(case, layout):
    if layout == "unbatched" and case.name == "local_response_norm":
        case = case._replace(rank=3)
    x = case.input(torch.float32, layout)
    assert_close(case(ft, x), case(F, x.contiguous()))
    assert_close(gradient(case, ft, x), gradient(case, F, x.contiguous()))


@every_case
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_floats_round_once(case, dtype):
    x = case.input(dtype)
    tolerance = {"rtol": torch.finfo(dtype).eps, "atol": 1e-4}
    assert_close(parts(case(ft, x))[0], parts(case(F, x.float()))[0].to(dtype), **tolerance)
    assert_close(gradient(case, ft, x), gradient(case, F, x.float()).to(dtype), **tolerance)


@every_case
def test_gradient_is_channels_last_if_the_input_is(case):
    x = case.input(layout="channels_last").requires_grad_()
    (grad,) = torch.autograd.grad(parts(case(ft, x))[0].sum(), x)
    assert_close(grad, torch.autograd.grad(parts(case(F, x.contiguous()))[0].sum(), x)[0])
    assert grad.stride() == x.stride() or "unpool" in case.name


@every_case
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_autocast_gives_pytorchs_dtypes(case, dtype):
    x = case.input(dtype)
    with torch.autocast("cpu"):
        assert_close(case(ft, x), case(F, x), rtol=0.03, atol=0)


@every_case
def test_empty_batch(case):
    x = case.input()[:0]
    assert parts(case(ft, x))[0].shape == (0, *parts(case(F, case.input()))[0].shape[1:])
    assert gradient(case, ft, x).shape == x.shape


@every_case
def test_first_and_second_derivatives(case):
    x = (case.input(planes=(1, 3)) - 1.0001).requires_grad_()
    assert gradcheck(lambda x: case(ft, x), x, fast_mode=True)
    assert gradgradcheck(lambda x: parts(case(ft, x))[0], x, fast_mode=True)


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, math.inf])
def test_lp_is_the_true_norm_in_every_derivative(p):
    x = torch.tensor([[-3.0, 4.0, 0.5, -1.0, 2.0, -6.0]], dtype=torch.float64, requires_grad=True)

    def pool(x):
        return ft.lp_pool1d(x, p, 3, 2, ceil_mode=True)

    assert_close(pool(x)[0], torch.stack([torch.linalg.vector_norm(x[0, i : i + 3], p) for i in (0, 2, 4)]))
    assert gradcheck(pool, x)
    assert gradgradcheck(pool, x)


@pytest.mark.parametrize(
    "case",
    [Case("lp_pool1d", 1, (p, 2)) for p in (0.5, 1, 2, 3, math.inf)]
    + [Case("local_response_norm", 1, (size, 0.5)) for size in (2, 3, 6)],
)
def test_create_graph_does_not_change_a_gradient_even_at_zeros(case):
    x = torch.tensor([[[0.0, 0, 0, -2, 3, -3], [1, 0, 0, 0, 2, 1], [0, 0, 5, -1, 0, 2]]], requires_grad=True)
    y = case(ft, x)
    (grad,) = torch.autograd.grad(y, x, weights_for(y), create_graph=True)
    assert_close(grad, gradient(case, ft, x))
    assert torch.autograd.grad(grad.sum(), x)[0].isfinite().all()


def test_batched_gradients():
    x = torch.rand(1, 2, 4, 4)
    ours, theirs = (
        torch.autograd.functional.jacobian(lambda x, f=f: f.avg_pool2d(f.max_pool2d(x, 2, 1), 2), x, vectorize=True)
        for f in (ft, F)
    )
    assert_close(ours, theirs)


def test_last_of_repeated_unpool_indices_wins():
    x = torch.tensor([[5.0, 8.0]], requires_grad=True)
    y = ft.max_unpool1d(x, torch.tensor([[1, 1]]), 2)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([[0, 8, 0, 0]], [[0, 1]])


@pytest.mark.parametrize("index", [-1, 4, 2**32 + 1])
def test_unpool_checks_indices(index):
    with pytest.raises(IndexError):
        ft.max_unpool1d(torch.ones(1, 2), torch.tensor([[0, index]]), 2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(3, 9, 11), (2, 3, 9, 11)])
def test_one_seed_gives_pytorchs_fractional_windows(shape, dtype):
    x, results = torch.rand(shape, dtype=dtype), []
    for library in ft, F:
        torch.manual_seed(0)
        results.append(library.fractional_max_pool2d(x, 2, (5, 7), return_indices=True))
    assert_close(*results)


def test_integers():
    x = torch.randint(-128, 128, (1, 4, 12, 12), generator=torch.Generator().manual_seed(0))
    assert_close(ft.avg_pool2d(x, 3), F.avg_pool2d(x, 3))
    narrow = x.to(torch.int8)
    ours = ft.max_pool2d(narrow.to(memory_format=torch.channels_last), 2, return_indices=True)
    assert_close(ours, F.max_pool2d(narrow, 2, return_indices=True))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_lazily_negated_and_broadcast_tensors(dtype):
    x = torch._neg_view(torch.rand(1, 1, 6, 6).to(dtype)).expand(2, 3, 6, 6)
    assert_close(ft.max_pool2d(x, 2), F.max_pool2d(x, 2))


def test_numpy_integers_and_sizes_as_arguments():
    x = torch.rand(1, 2, 4, 6, requires_grad=True)
    assert_close(ft.avg_pool2d(x, x.shape[2:], np.int64(1)), x.mean((2, 3), keepdim=True))


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ft.max_pool2d(x, 2.0), TypeError, "kernel_size"),
        (lambda x: ft.max_pool2d(x, True), TypeError, "kernel_size"),
        (lambda x: ft.max_pool2d(x, 2, padding="same"), TypeError, "padding"),
        (lambda x: ft.max_pool2d(x, (2, 2, 2)), ValueError, "kernel_size"),
        (lambda x: ft.max_pool2d(x, 2, 0), ValueError, "stride"),
        (lambda x: ft.avg_pool2d(x, 2, divisor_override=0), ValueError, "divisor_override"),
        (lambda x: ft.adaptive_avg_pool2d(x, -1), ValueError, "output_size"),
        (lambda x: ft.lp_pool2d(x, -1, 2), ValueError, "norm_type"),
        (lambda x: ft.fractional_max_pool2d(x, 2), ValueError, "output_size or output_ratio"),
        (lambda x: ft.max_pool2d(x[0, 0], 2), RuntimeError, "3D or 4D"),
    ],
)
def test_bad_arguments(call, error, message, requires_grad):
    with pytest.raises(error, match=message):
        call(torch.ones(1, 1, 4, 4, requires_grad=requires_grad))


@pytest.fixture
def bound_arrays(monkeypatch):
    """The input and output arrays of every operation that is bound."""
    calls, bind = [], _table.bind

    def spy(operation, inputs, window, outputs, *like):
        calls.append((*inputs, *outputs))
        return bind(operation, inputs, window, outputs, *like)

    monkeypatch.setattr(_table, "bind", spy)
    return calls


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_nothing_is_copied(bound_arrays, dtype):
    x = torch.ones(2, 3, 8, 8, dtype=dtype).to(memory_format=torch.channels_last)[:, :, 1:]
    y = ft.max_pool2d(x, 2)
    (arrays,) = bound_arrays
    assert [array.ctypes.data for array in arrays] == [x.data_ptr(), y.data_ptr()]


def test_indices_are_found_only_for_a_gradient_and_then_narrow(bound_arrays):
    x = torch.ones(1, 1, 4, 4, requires_grad=True)
    ft.max_pool2d(x.detach(), 2)
    for mode in torch.no_grad, torch.inference_mode:
        _repeats.remembered.clear()  # since a repeated call binds nothing
        with mode():
            ft.max_pool2d(x, 2)
    y = ft.max_pool2d(x, 2)
    assert [[indices.dtype for indices in arrays[2:]] for arrays in bound_arrays] == [[], [], [], [np.int32]]
    assert [saved.dtype for saved in y.grad_fn.saved_tensors] == [torch.int32]


@pytest.mark.parametrize("name", ["max_pool2d", "avg_pool2d", "adaptive_max_pool2d", "adaptive_avg_pool2d"])
def test_graph_holds_neither_input_nor_output(name):
    leaf = torch.rand(1, 2, 4, 4, requires_grad=True)
    x = leaf * 2
    y, input_alive = getattr(ft, name)(x, 2).relu_(), weakref.ref(x)
    del x
    assert input_alive() is None
    assert_close(torch.autograd.grad(y.sum(), leaf), torch.autograd.grad(getattr(F, name)(leaf * 2, 2).sum(), leaf))


def test_threads_follow_pytorch_unless_set(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 5)
    x = torch.ones(64, 256, 256)
    with traced() as runs:
        ft.max_pool2d(x, 2), ft.max_pool2d(x, 2)
        fastpool.set_num_threads(3)
        try:
            ft.max_pool2d(x, 2)
        finally:
            fastpool.set_num_threads(None)
    assert [run.threads for run in runs] == [5, 5, 3]


def test_profiler_and_dispatch_modes_see_the_operator():
    x, seen = torch.ones(1, 4, 4), []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **(kwargs or {}))

    with Watch():
        ft.max_pool2d(x, 2)
    assert seen == [torch.ops.fastpool.max_pool.default]
    with torch.autograd.profiler.profile() as profile:
        ft.max_pool2d(x, 2)
    assert "fastpool::max_pool" in {event.name for event in profile.function_events}


@every_case
def test_other_devices_go_to_pytorch(case):
    x = case.input().to("meta").requires_grad_()
    ours, theirs = parts(case(ft, x))[0], parts(case(F, x))[0]
    assert (ours.shape, ours.device, type(ours.grad_fn)) == (theirs.shape, theirs.device, type(theirs.grad_fn))


def test_subclasses_go_to_pytorch():
    class Image(torch.Tensor):
        pass

    assert type(ft.max_pool2d(torch.ones(1, 4, 4).as_subclass(Image), 2)) is Image


def test_unpooling_one_large_plane_runs_once_and_on_several_threads():
    values, indices = ft.max_pool2d(torch.rand(1, 1, 600, 600), 2, return_indices=True)
    with traced() as runs:
        y = ft.max_unpool2d(values, indices, 2)
    assert [run.tiles > 1 for run in runs] == [True]
    assert torch.equal(y, torch.nn.functional.max_unpool2d(values, indices, 2))


@pytest.mark.parametrize("window", [(2.0,), (None,), ((2, 2, 2),), (2, 2, "same")])
def test_unpooling_to_a_given_size_takes_any_window(window):
    values, indices = ft.max_pool2d(torch.rand(1, 1, 4, 4), 2, return_indices=True)
    assert torch.equal(
        ft.max_unpool2d(values, indices, *window, output_size=(4, 4)), F.max_unpool2d(values, indices, 2)
    )


@every_case
def test_inference_mode_records_nothing_even_with_gradients_enabled(case):
    x = case.input().requires_grad_()
    with torch.inference_mode(), torch.enable_grad():
        assert not parts(case(ft, x))[0].requires_grad
