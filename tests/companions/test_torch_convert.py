"""A converted model computes the same, and goes wherever the original went."""

import copy
import io
import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import fastpool.torch as ft

from .torch_cases import even_small_calls, parts  # noqa: F401


def network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3),
        nn.Tanh(),
        nn.Sequential(nn.LocalResponseNorm(4, 0.5), nn.MaxPool2d(3, 2, 1)),
        nn.Conv2d(8, 8, 3),
        nn.AvgPool2d(2, ceil_mode=True),
        nn.AdaptiveMaxPool2d(2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 2),
    )


def modules():
    for n in 1, 2, 3:
        yield n, getattr(nn, f"MaxPool{n}d")(3, 2, 1, 2, ceil_mode=True)
        yield n, getattr(nn, f"MaxPool{n}d")(2, return_indices=True)
        yield n, getattr(nn, f"AvgPool{n}d")(3, 2, 1, True, False)
        yield n, getattr(nn, f"AdaptiveMaxPool{n}d")(3, return_indices=True)
        yield n, getattr(nn, f"AdaptiveAvgPool{n}d")((3, None, 2)[:n])
        yield n, nn.LocalResponseNorm(2, 0.5, 0.6, 2.0)
    yield 2, nn.AvgPool2d(2, divisor_override=3)
    yield 3, nn.AvgPool3d(2, divisor_override=3)


@pytest.mark.parametrize(("rank", "module"), list(modules()), ids=lambda value: type(value).__name__)
def test_each_module_runs_fastpool_with_its_options(rank, module):
    x = torch.rand(2, 3, *[8] * rank, requires_grad=True)
    converted = ft.convert(copy.deepcopy(module))
    assert isinstance(converted, type(module))
    assert "fastpool" in parts(converted(x))[0].grad_fn.name()
    assert_close(converted(x), module(x))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_gradient_penalty_is_unchanged(memory_format):
    x = torch.randn(2, 3, 16, 16, dtype=torch.float64).to(memory_format=memory_format).requires_grad_()
    results = []
    for model in ft.convert(network()), network():
        y = model.to(torch.float64, memory_format=memory_format)(x)
        (slope,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
        results.append([y, slope, *torch.autograd.grad(slope.square().sum(), list(model.parameters()))])
    assert_close(*results)


def test_training_step_under_autocast():
    x, results = torch.randn(2, 3, 16, 16, generator=torch.Generator().manual_seed(0)), []
    for model in ft.convert(network()), network():
        with torch.autocast("cpu"):
            y = model(x)
        results.append([y, *torch.autograd.grad(y.sum(), list(model.parameters()))])
    assert_close(*results, rtol=0.05, atol=0.05)


def test_conversion_is_in_place_and_keeps_hooks_and_state():
    model, calls = network(), []
    before, keys = list(model.modules()), list(model.state_dict())
    model[4].register_forward_hook(lambda module, *_: calls.append(module))
    assert ft.convert(ft.convert(model)) is model
    model(torch.ones(1, 3, 16, 16))
    assert (list(model.modules()), list(model.state_dict()), calls) == (before, keys, [model[4]])


def test_modules_that_could_differ_are_left():
    class Mine(nn.MaxPool2d):
        pass

    model = nn.ModuleList([Mine(2), nn.LPPool2d(2, 2), nn.FractionalMaxPool2d(2, 2), nn.MaxUnpool2d(2)])
    assert [type(m) for m in ft.convert(model)] == [Mine, nn.LPPool2d, nn.FractionalMaxPool2d, nn.MaxUnpool2d]


def test_only_modules_convert():
    with pytest.raises(TypeError, match="Module"):
        ft.convert([nn.MaxPool2d(2)])


def test_pickle_and_save():
    model, x, file = ft.convert(network()), torch.rand(1, 3, 16, 16), io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    for clone in pickle.loads(pickle.dumps(model)), torch.load(file, weights_only=False):
        assert [type(m) for m in clone.modules()] == [type(m) for m in model.modules()]
        assert_close(clone(x), model(x))


FORKED_LOADER = """
import pickle, sys, torch

pool = pickle.load(sys.stdin.buffer)  # this alone must import fastpool.torch
images = torch.rand(4, 16, 256, 256)
torch.set_num_threads(2)
expected = pool(images)  # starts OpenMP's threads, which a forked child doesn't inherit
sys.modules["fastpool"].set_num_threads(2)  # a worker would otherwise follow PyTorch down to one thread
loader = torch.utils.data.DataLoader(
    images, batch_size=None, collate_fn=pool, num_workers=2, multiprocessing_context="fork", timeout=60
)
print(torch.equal(torch.stack(list(loader)), expected))
"""


def test_unpickled_module_runs_in_forked_data_loader_workers():
    module = pickle.dumps(ft.convert(nn.MaxPool2d(3, 2, 1)))
    process = subprocess.run([sys.executable, "-c", FORKED_LOADER], input=module, capture_output=True, timeout=180)
    assert process.stdout.strip() == b"True", process.stderr.decode()
