"""Random calls give PyTorch's results: for any strides and dtypes, in every autograd mode, transform and tracer."""

import contextlib
import math
from functools import partial
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import fastpool.torch as ft
from fastpool._inspect import traced
from fastpool.torch import _repeats

from .torch_cases import even_small_calls, parts, strides_of, weights_for  # noqa: F401

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::torch.jit.TracerWarning", "ignore:There is a perf"
)

CONVERTED = ["max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool", "local_response_norm"]
FAMILIES = [*CONVERTED, "lp_pool", "fractional_max_pool", "max_unpool"]


def draw_tensor(rng, shape, dtype):
    """Distinct positive values, with any order of axes, gaps, and odd strides for axes of length 1."""
    count = math.prod(shape)
    values = (torch.from_numpy(rng.permutation(count)) / count + 0.5).view(shape).to(dtype)
    axes = list(range(len(shape)))
    order = [axes, [0, *axes[2:], 1], [*axes[1:], 0], rng.permutation(axes).tolist()][rng.integers(4)]
    strides, step, gaps = [0] * len(shape), 1, rng.random() < 0.4
    for axis in reversed(order):
        step *= 1 + (gaps and rng.random() < 0.2)
        strides[axis] = int(rng.integers(50)) if shape[axis] == 1 and rng.random() < 0.2 else step
        step *= shape[axis] + (gaps and rng.random() < 0.3)
    x = torch.empty_strided(shape, [int(stride) for stride in strides], dtype=dtype).copy_(values)
    return x.narrow(int(rng.choice(axes)), 0, 1).expand(shape) if rng.random() < 0.08 else x


def draw_call(rng, family, dtype=torch.float64):
    """Give a function's name, its input, and the other arguments."""
    rank = int(rng.integers(2 if family == "fractional_max_pool" else 1, 4))

    def sizes(low, high, count=rank):
        return tuple(rng.integers(low, high, count, endpoint=True).tolist())

    def flag():
        return bool(rng.integers(2))

    kernel, name = sizes(1, 3), f"{family}{rank}d"
    plane = tuple(k + int(rng.choice([0, 0, 1, 3])) + 2 * (family == "fractional_max_pool") for k in kernel)
    batched = rng.random() < 0.7 or family == "local_response_norm"
    x = draw_tensor(rng, (*sizes(1, 3, 1 + batched), *plane), dtype)
    window = kernel, sizes(1, 3), tuple(int(rng.integers(k // 2 + 1)) for k in kernel)
    size = sizes(1, 4) if flag() else (1,) * rank
    if family == "local_response_norm":
        return family, x, (kernel[0], 0.5, 0.6, 2.0)
    if family == "fractional_max_pool":
        samples = torch.from_numpy(rng.integers(16, size=(len(x) if batched else 1, x.shape[-rank - 1], rank)) / 16)
        return name, x, (kernel, sizes(1, 2), None, flag(), samples.to(dtype))
    if family == "max_unpool":
        indices = torch.from_numpy(rng.permutation(math.prod(plane))).view(plane).expand(x.shape).contiguous()
        return name, x, (indices, 1)
    return (
        name,
        x,
        {
            "max_pool": (*window, 1, flag(), flag()),
            "avg_pool": (*window, flag(), flag()),
            "adaptive_max_pool": (size, flag()),
            "adaptive_avg_pool": (size,),
            "lp_pool": (2.5, *(window[:2] if rank > 1 else kernel)),
        }[family],
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_a_repeated_call_gives_what_a_first_one_does(family, rng):
    """It reruns the engine's request on other memory, without the checks."""

    def outcome(name, x, args):
        outputs = parts(getattr(ft, name)(x, *args))
        return outputs, torch.autograd.grad(outputs[0], x, weights_for(outputs[0])) if x.requires_grad else ()

    for _ in range(100):
        name, x, args = draw_call(rng, family, [torch.float32, torch.float64, torch.bfloat16][rng.integers(3)])
        other = torch.rand(x.untyped_storage().nbytes() + 1).to(x.dtype).as_strided(x.shape, x.stride(), 1)
        requires_grad = bool(rng.integers(2))
        x, other = (tensor.detach().requires_grad_(requires_grad) for tensor in (x, other))
        _repeats.remembered.clear()
        expected = outcome(name, other, args)
        _repeats.remembered.clear()
        outcome(name, x, args)
        assert_close(outcome(name, other, args), expected, rtol=0, atol=0, check_stride=True)


def test_a_repeated_gradient_still_checks_its_indices():
    def gradient(*indices):
        window = [2], [2], [0], [1], False
        return torch.ops.fastpool.max_pool_backward(torch.ones(1, 2), [4], False, torch.tensor([indices]), *window)

    assert gradient(0, 3).tolist() == [[1, 0, 0, 1]]
    assert gradient(3, 3).tolist() == [[0, 0, 0, 2]]
    with pytest.raises(IndexError, match="holds 4"):
        gradient(0, 4)


@pytest.mark.parametrize("family", FAMILIES)
def test_values_strides_and_dtypes(family, rng):
    compared = 0
    for _ in range(600):
        name, x, args = draw_call(rng, family, [torch.float32, torch.float64, torch.bfloat16][rng.integers(3)])
        x = x.detach().requires_grad_(bool(rng.integers(2)))
        mode = [contextlib.nullcontext, torch.no_grad, torch.inference_mode, partial(torch.autocast, "cpu")]
        with mode[rng.integers(4)]():
            try:
                theirs = parts(getattr(F, name)(x, *args))
            except RuntimeError:  # for some strides, and some functions of half floats
                continue
            with traced() as runs:
                results = [parts(getattr(ft, name)(x, *args))]
            if family in CONVERTED[:-1]:
                with ft.enabled() if compared % 10 == 0 else contextlib.nullcontext():
                    results.append(parts(getattr(F, name)(x, *args)))
        assert runs
        for ours in results:
            assert_close(ours, theirs, **({"rtol": 0.05, "atol": 0} if x.dtype == torch.bfloat16 else {}))
            call = name, x.shape, x.stride(), args
            assert [strides_of(y, family) for y in ours] == [strides_of(y, family) for y in theirs], call
            assert [y.requires_grad for y in ours] == [y.requires_grad for y in theirs], call
        compared += 1
    assert compared > 300


def loss(f, x):
    y = f(x)
    return (y.square() * weights_for(y)).sum()


def tangent(x):
    return weights_for(x)


def second_gradient(f, x):
    (slope,) = torch.autograd.grad(loss(f, x.requires_grad_()), x, create_graph=True)
    return slope, *torch.autograd.grad(slope.square().sum(), x)


def dual(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x.contiguous(), tangent(x))))


def pull_back(f, x, create_graph=False):
    """The forward call is plain. Only its gradient is transformed."""
    y = f(x.requires_grad_())
    return y.detach(), lambda grad: torch.autograd.grad(y, x, grad, retain_graph=True, create_graph=create_graph)[0]


def jvp_of_gradient(f, x):
    y, pull = pull_back(f, x, True)
    return torch.func.jvp(pull, (y,), (tangent(y),))


def vmap_of_gradient(f, x, create_graph):
    y, pull = pull_back(f, x, create_graph)
    return torch.vmap(pull)(torch.stack([y, tangent(y)]))


def dual_gradient(f, x):
    y, pull = pull_back(f, x)
    return dual(pull, y)


def exported(f, x):
    class Model(nn.Module):
        def forward(self, x):
            return f(x)

    module = torch.export.export(Model(), (x,)).module()
    x = x.contiguous() + 1
    plain = second_gradient(module, x.clone())
    return plain, torch.func.jvp(module, (x,), (tangent(x),)), torch.func.grad(partial(loss, module))(x)


def in_default_device(f, x):
    with torch.device("cpu"):
        return second_gradient(f, x)


WAYS = {
    "second_gradient": second_gradient,
    "default_device": in_default_device,
    "forward_mode": dual,
    "jvp": lambda f, x: torch.func.jvp(f, (x.contiguous(),), (tangent(x),)),
    "func_grad": lambda f, x: torch.func.grad(partial(loss, f))(x),
    "vmap": lambda f, x: torch.vmap(f)(torch.stack([x, x + 1])),
    "functionalize": lambda f, x: torch.func.functionalize(f)(x),
    "jvp_of_gradient": jvp_of_gradient,
    "dual_gradient": dual_gradient,
    "vmap_of_gradient": partial(vmap_of_gradient, create_graph=False),
    "vmap_of_differentiable_gradient": partial(vmap_of_gradient, create_graph=True),
    "batched_hessian": lambda f, x: torch.autograd.functional.hessian(partial(loss, f), x, vectorize=True),
    "checkpoint": lambda f, x: second_gradient(partial(torch.utils.checkpoint.checkpoint, f, use_reentrant=False), x),
    "jit_trace": lambda f, x: torch.jit.trace(f, x, check_trace=False)(x + 1),
    "make_fx": lambda f, x: make_fx(f)(x)(x + 1),
    "make_fx_pre_dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x)(x + 1),
    "make_fx_of_gradient": lambda f, x: make_fx(lambda x: second_gradient(f, x))(x.clone())(x + 1),
    "export": exported,
}


# PyTorch can't trace its own unpooling.
@pytest.mark.parametrize(("family", "way"), sorted(set(product(FAMILIES, WAYS)) - {("max_unpool", "jit_trace")}))
def test_autograd_modes_transforms_and_tracers(family, way, rng):
    compared, wanted = 0, 1 if "make_fx" in way or way == "export" else 4
    for _ in range(50):
        name, x, args = draw_call(rng, family)

        def outcome(library, name=name, x=x, args=args):
            return WAYS[way](lambda x: parts(getattr(library, name)(x, *args))[0], x.detach())

        if x.numel() > 200 or 0 in x.stride():  # broadcast values tie, and can't be made dual
            continue
        try:
            theirs = outcome(F)
        except RuntimeError:  # for some strides
            continue
        assert_close(outcome(ft), theirs)
        if family in CONVERTED:
            with ft.enabled():
                assert_close(outcome(F), theirs)
        if (compared := compared + 1) == wanted:
            return
    pytest.fail("PyTorch took too few of the calls")
