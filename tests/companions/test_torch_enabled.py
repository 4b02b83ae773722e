"""Inside enabled(), PyTorch's own pooling runs on fastpool; afterwards nothing is left of it."""

import contextlib
import threading
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.functional import max_pool2d as imported_earlier
from torch.testing import assert_close

import fastpool.torch as ft
from fastpool._inspect import traced
from fastpool.torch import _enabled

from .torch_cases import CASES, even_small_calls, parts, pooling_stack, weights_for  # noqa: F401

REACHED = [case for case in CASES if case.name.startswith(("max_pool", "avg_pool", "adaptive"))]


def runs_on_fastpool(pool=F.avg_pool2d):
    with traced() as runs:
        pool(torch.ones(1, 2, 4, 4), 2)
    return bool(runs)


def test_blocks_nest():
    assert not runs_on_fastpool()
    with ft.enabled():
        with ft.enabled():
            assert runs_on_fastpool()
        assert runs_on_fastpool()
    assert not runs_on_fastpool()


def test_an_exception_ends_the_block():
    with pytest.raises(ValueError, match="stride"), ft.enabled():
        F.max_pool2d(torch.ones(1, 4, 4), 2, 0)
    assert not runs_on_fastpool()


def test_the_dispatcher_is_left_as_it_was():
    def tables():
        names = [f"aten::{name}" for name, *_ in _enabled._OVERRIDDEN]
        return [(torch._C._dispatch_dump(name), torch._C._dispatch_dump_table(name)) for name in names]

    before = tables(), set(torch.library._impls), dict(vars(F))
    with ft.enabled():
        assert tables() != before[0]
    assert (tables(), torch.library._impls, vars(F)) == before


@pytest.mark.parametrize("always", [False, True])
def test_nothing_warns(always, capfd):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.set_warn_always(always)
        try:
            with ft.enabled():
                pooling_stack()(torch.rand(1, 2, 8, 8, requires_grad=True)).sum().backward()
        finally:
            torch.set_warn_always(False)
    assert (caught, capfd.readouterr().err) == ([], "")


@pytest.mark.parametrize("pool", [imported_earlier, torch.max_pool2d, torch.ops.aten.avg_pool2d])
def test_every_name_is_reached(pool):
    with ft.enabled():
        assert runs_on_fastpool(pool)


def test_other_threads_are_reached():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(runs_on_fastpool()))
    with ft.enabled():
        thread.start()
        thread.join()
    assert seen == [True]


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
def test_results_and_gradients_have_the_functions_bits(mode, layout):
    def outcome(case, library):
        x = case.input(torch.float32, layout).requires_grad_()
        with mode(), traced() as runs:
            results = parts(case(library, x))
        assert runs, case
        if results[0].requires_grad:
            with traced() as runs:
                results += torch.autograd.grad(results[0], x, weights_for(results[0]))
            assert runs, case
        return results

    expected = [outcome(case, ft) for case in REACHED]
    with ft.enabled():
        assert_close([outcome(case, F) for case in REACHED], expected, rtol=0, atol=0, check_stride=True)


def test_a_model_has_a_converted_ones_bits():
    model, x = pooling_stack(), torch.rand(2, 3, 12, 13)
    del model[1]  # PyTorch has no operator for response norm
    with ft.enabled():
        inside = model(x)
    assert torch.equal(inside, ft.convert(model)(x))


def test_a_gradient_may_be_taken_after_the_block():
    x = torch.rand(2, 3, 12, 13, requires_grad=True)
    with ft.enabled():
        y = pooling_stack()(x)
    assert_close(torch.autograd.grad(y.sum(), x), torch.autograd.grad(pooling_stack()(x).sum(), x))


def test_out_arguments_and_quantized_tensors_are_pytorchs():
    x, out = torch.rand(1, 2, 4, 4), torch.empty(0)
    with warnings.catch_warnings(action="ignore"):
        quantized = torch.quantize_per_tensor(x, 0.1, 0, torch.quint8)
    expected = F.avg_pool2d(x, 2), F.max_pool2d(quantized, 2)
    with ft.enabled():
        assert_close((torch.ops.aten.avg_pool2d.out(x, [2], out=out), F.max_pool2d(quantized, 2)), expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_scripted_model_runs_on_fastpool():
    model, x = nn.Sequential(nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(2)), torch.rand(1, 2, 8, 8, requires_grad=True)
    with ft.enabled():
        scripted = torch.jit.script(model)
        for _ in range(3):  # the third call runs an optimised graph
            with traced() as runs:
                y = scripted(x)
            (grad,) = torch.autograd.grad(y.sum(), x)
            assert runs
    assert_close((y, grad), (model(x), *torch.autograd.grad(model(x).sum(), x)))
    with traced() as runs:
        assert_close(scripted(x), y)
    assert not runs


@pytest.mark.parametrize("kind", ["meta", "quantized", "mkldnn"])
def test_inference_on_other_kinds_of_tensor_is_pytorchs(kind):
    def results():
        with torch.inference_mode():
            outputs = F.max_pool2d(x, 2), F.adaptive_avg_pool2d(x, 2)
        return [y.to_dense() if y.is_mkldnn else y for y in outputs]

    x = torch.rand(1, 2, 4, 4)
    if kind == "quantized":
        with warnings.catch_warnings(action="ignore"):
            x = torch.quantize_per_tensor(x, 0.1, 0, torch.quint8)
    elif kind == "mkldnn" and not torch.backends.mkldnn.is_available():
        pytest.skip("this PyTorch has no oneDNN")
    else:
        x = x.to_mkldnn() if kind == "mkldnn" else x.to("meta")
    expected = results()
    with ft.enabled():
        assert_close(results(), expected)
