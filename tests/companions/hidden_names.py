"""Checks fastpool.torch as a PyTorch that lacks some of its private names would load it.

``python -m tests.companions.hidden_names NAME...`` hides each name in turn, and then all at once, and prints those
without which the checks pass. PyTorch is imported once, and each trial is a forked child. A name is hidden only while
fastpool.torch is imported, since PyTorch's own code still needs it.
"""

import contextlib
import os
import pkgutil
import sys
import traceback
import warnings
from functools import partial

import ml_dtypes  # noqa: F401  (once here, and not in each child)
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from fastpool._inspect import traced


@contextlib.contextmanager
def hidden(names):
    """The adapter finds private names through `pkgutil`. Only there can an operator or an enum's member be hidden."""
    resolve = pkgutil.resolve_name

    def resolve_unless_hidden(name):
        if name in names:
            raise AttributeError(name)
        return resolve(name)

    with contextlib.ExitStack() as stack:
        stack.callback(setattr, pkgutil, "resolve_name", resolve)
        pkgutil.resolve_name = resolve_unless_hidden
        for name in names:
            module, path = name.split(":")
            if "." not in path:
                stack.callback(setattr, sys.modules[module], path, resolve(name))
                delattr(sys.modules[module], path)
        yield


def pool(library, x):
    """Rows, images and volumes, with and without indices, and the layouts that follow an elementwise result's."""
    return [
        library.max_pool1d(x[0], 2),
        library.max_pool2d(x, 3, 2, 1),
        library.avg_pool2d(x, 2),
        library.adaptive_max_pool2d(x, 2),
        library.adaptive_max_pool3d(x, 2),
        library.adaptive_avg_pool2d(x, 3),
        library.adaptive_avg_pool3d(x, 2),
        library.lp_pool2d(x, 2, 2),
        library.local_response_norm(x, 3),
    ]


def loss(library, x):
    return sum(y.square().sum() for y in pool(library, x))


def derivatives(library, x):
    x = x.detach().requires_grad_()
    (slope,) = torch.autograd.grad(loss(library, x), x, create_graph=True)
    return slope, torch.autograd.grad(slope.square().sum(), x)


def dual(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x + 1))).tangent


def transforms(library, x):
    x = x.contiguous()
    leaf = x.clone().requires_grad_()
    y = library.adaptive_avg_pool2d(leaf, 3), library.adaptive_avg_pool3d(leaf, 2)

    def pull_back(scale):
        return torch.autograd.grad(y, leaf, [scale * part.detach() for part in y], retain_graph=True)[0]

    return (
        dual(partial(loss, library), x),
        dual(pull_back, torch.tensor(2.0)),
        torch.func.grad(partial(loss, library))(x),
        torch.vmap(partial(loss, library))(torch.stack([x, x + 1])),
        torch.vmap(pull_back)(torch.arange(2.0)),
    )


def check_results(ft, x):
    for _ in range(2):  # the second call is a remembered one
        with traced() as runs:
            assert_close(pool(ft, x), pool(F, x), check_stride=True)
        assert len(runs) >= 9
        assert_close(derivatives(ft, x), derivatives(F, x))
    assert_close(pool(ft, torch._neg_view(-x)), pool(F, x))
    assert_close(transforms(ft, x), transforms(F, x))


def check_watchers(ft, x):
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **(kwargs or {}))

    with Watch():
        ft.avg_pool2d(x, 2)
    assert seen == [torch.ops.fastpool.avg_pool.default]
    with torch.autograd.profiler.profile() as profile:
        ft.avg_pool2d(x, 2)
    assert "fastpool::avg_pool" in {event.name for event in profile.function_events}


def check_enabled(ft, x):
    expected = derivatives(F, x), transforms(F, x)
    with ft.enabled():
        assert_close((derivatives(F, x), transforms(F, x)), expected)
        with traced() as inside:
            F.avg_pool2d(x, 2)
    with traced() as after:
        F.avg_pool2d(x, 2)
    assert inside
    assert not after


def layers():
    return nn.Sequential(nn.MaxPool2d(2), nn.LocalResponseNorm(2))


def check_tracers(ft, x):
    model = ft.convert(layers())
    program = torch.export.export(model, (x,))
    assert torch.ops.fastpool.max_pool.default in {node.target for node in program.graph.nodes}
    assert_close(program.module()(x), layers()(x), check_stride=True)
    assert_close(torch.compile(model, fullgraph=True, backend="eager")(x), layers()(x))


def check_without(names, x):
    with hidden(names):
        import fastpool.torch as ft
    assert {name for name, is_found in ft._private.FOUND.items() if not is_found} >= set(names)
    check_results(ft, x)
    check_watchers(ft, x)
    check_enabled(ft, x)
    if any("_subclasses" in name for name in names):  # it is slow, and the last trial meets every public way
        check_tracers(ft, x)
    ft._small.LIMITS = dict.fromkeys(ft._small.LIMITS, (0, 0))
    ft._repeats.remembered.clear()
    check_results(ft, x)
    check_enabled(ft, x)


def passes_in_a_child(check):
    child = os.fork()
    if child:
        return os.waitpid(child, 0)[1] == 0
    try:
        check()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def warm_up(x):
    """Have PyTorch import and set up now what each child would otherwise."""
    derivatives(F, x)
    transforms(F, x)
    torch.export.export(layers(), (x,)).module()
    torch.compile(layers(), fullgraph=True, backend="eager")(x)
    torch.compiler.reset()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    input = torch.rand(2, 6, 6, 3, dtype=torch.float64).movedim(3, 1)
    warm_up(input)
    for trial in [*([name] for name in sys.argv[1:]), sys.argv[1:]]:
        if passes_in_a_child(partial(check_without, trial, input)):
            print(*trial, flush=True)
