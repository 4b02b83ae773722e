"""PyTorch's own OpInfo and ModuleInfo samples, through the functions, converted modules and enabled()."""

import copy
import random
import re
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db

import fastpool.torch as ft
from fastpool._inspect import traced

from .torch_cases import even_small_calls, parts, strides_of, weights_for  # noqa: F401

MOST = 100  # samples of an entry; max pooling has thousands
FUNCTIONS = [op for op in op_db if op.name.removeprefix("nn.functional.") in ft.__all__]
MODULES = [info for info in module_db if re.search("Pool|LocalResponseNorm", info.name)]

# The expected differences, each of which is in docs/libraries/torch.md.
# Of repeated indices only the last gets a gradient. The entries named ".grad" have none.
VALUES_ONLY = {f"nn.functional.max_unpool{n}d" for n in (1, 2, 3)}
# Calls that PyTorch refuses, by its message, and fastpool takes: wide padding, some strides, and no channels.
TAKEN = "pad should be at most half|Unsupported memory format|optional 0 dim batch size|non-batch dimensions"


def comparable(name, x, kwargs):
    """Lp pooling takes absolute values, and fractional pooling refuses samples outside [0, 1)."""
    if kwargs.get("_random_samples") is not None:
        kwargs["_random_samples"] %= 1
    return x.abs() if name.startswith("lp_") else x


def some(samples):
    samples = list(samples)
    return random.Random(0).sample(samples, min(MOST, len(samples)))


def layouts(x):
    yield x
    yield torch.stack([x, x], -1)[..., 0]
    if x.dim() > 2:
        yield x.movedim(1, -1).contiguous().movedim(-1, 1)


def derivatives(pool, x):
    x = x.detach().requires_grad_()
    torch.manual_seed(0)
    outputs = parts(pool(x))
    weights = weights_for(outputs[0]).requires_grad_()
    (plain,) = torch.autograd.grad(outputs[0], x, weights, retain_graph=True)
    (slope,) = torch.autograd.grad(outputs[0].square(), x, weights, create_graph=True)
    return outputs, plain, slope, torch.autograd.grad(slope, (x, weights), weights_for(slope))


def assert_same(name, ours, theirs, x, compared=slice(None)):
    for input in layouts(x.detach()):
        try:
            expected = derivatives(theirs, input)
        except RuntimeError as error:
            assert re.search(TAKEN, str(error))
            continue
        for pool in ours:
            with traced() as runs:
                actual = derivatives(pool, input)
            assert runs or not actual[0][0].numel()
            assert_close(actual[compared], expected[compared], equal_nan=True)
            assert [strides_of(y, name) for y in actual[0]] == [strides_of(y, name) for y in expected[0]]


def call(library, name, sample, x):
    return getattr(library, name)(x, *sample.args, **sample.kwargs)


@pytest.mark.parametrize("op", FUNCTIONS, ids=lambda op: op.full_name)
def test_functions(op):
    name = op.name.removeprefix("nn.functional.")
    torch.manual_seed(0)
    samples = some(op.sample_inputs("cpu", torch.float64))
    assert samples
    for sample in samples:
        theirs, ours = partial(call, F, name, sample), [partial(call, ft, name, sample)]
        if name.startswith(("max_pool", "avg_pool", "adaptive")):
            ours.append(ft.enabled()(theirs))
        x = comparable(name, sample.input, sample.kwargs)
        assert_same(name, ours, theirs, x, slice(1 if op.full_name in VALUES_ONLY else None))


@pytest.mark.parametrize("op", [op for op in FUNCTIONS if op.error_inputs_func], ids=lambda op: op.full_name)
def test_what_pytorch_refuses(op):
    name, taken = op.name.removeprefix("nn.functional."), []
    for error in op.error_inputs("cpu"):
        try:
            call(ft, name, error.sample_input, error.sample_input.input)
        except (RuntimeError, ValueError, TypeError, IndexError):
            continue
        if not re.search(TAKEN, error.error_regex):
            taken.append(f"{error.error_regex}: {error.sample_input.summary()}")
    assert not taken, "\n".join(taken)


@pytest.mark.parametrize("info", MODULES, ids=lambda info: info.name)
def test_modules(info):
    torch.manual_seed(0)
    samples = info.module_inputs_func(info, device="cpu", dtype=torch.float64, requires_grad=False, training=True)
    for sample in some(samples):
        module = info.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs)
        (x,) = sample.forward_input.args
        if "LPPool" in info.name:
            pool = getattr(ft, f"lp_pool{info.name[-2:]}")
            window = {name: getattr(module, name) for name in ("norm_type", "kernel_size", "stride", "ceil_mode")}
            assert_same("lp_pool", [partial(pool, **window)], module, comparable("lp_pool", x, {}))
        elif "Fractional" in info.name:
            pool = getattr(ft, f"fractional_max_pool{info.name[-2:]}")
            names = "kernel_size", "output_size", "output_ratio", "return_indices", "_random_samples"
            assert_same("fractional", [partial(pool, **{name: getattr(module, name) for name in names})], module, x)
        else:
            assert_same(info.name, [ft.convert(copy.deepcopy(module)), ft.enabled()(module.forward)], module, x)
