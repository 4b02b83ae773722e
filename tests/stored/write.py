"""Stores pickled functions, a pickled converted model, exported programs and the operators' schemas."""

import pickle
import sys
from pathlib import Path

import torch
from torch import nn

import fastpool
import fastpool.ndimage
import fastpool.quantized
import fastpool.torch
import fastpool.xarray


def layers():
    """One of each module that `convert` replaces, by the number of axes that it pools."""
    kinds = {"MaxPool": (3, 2, 1), "AvgPool": (3, 1, 1), "AdaptiveMaxPool": (3,), "AdaptiveAvgPool": (2,)}
    stacks = [nn.Sequential(*(getattr(nn, f"{kind}{n}d")(*args) for kind, args in kinds.items())) for n in (1, 2, 3)]
    return nn.ModuleList(stack.append(nn.LocalResponseNorm(2, 0.5)) for stack in stacks)


class EveryOperator(nn.Module):
    def __init__(self, library):
        super().__init__()
        self.library = library

    def forward(self, x):
        f, samples = self.library, x[..., 0, :2] / 2
        return (
            f.max_pool2d(x, 3, 2, 1),
            f.max_unpool2d(*f.max_pool2d(x, 2, return_indices=True), 2),
            f.adaptive_max_pool2d(x, 3),
            *f.adaptive_max_pool2d(x, 3, return_indices=True),
            f.fractional_max_pool2d(x, 2, 3, _random_samples=samples),
            *f.fractional_max_pool2d(x, 2, 3, return_indices=True, _random_samples=samples),
            f.avg_pool2d(x, 3, 2, 1),
            f.adaptive_avg_pool2d(x, 3),
            f.lp_pool2d(x, 2, 2),
            f.local_response_norm(x, 3),
        )


class Gradients(nn.Module):
    """The operators that only the derivatives of `EveryOperator` use."""

    def forward(self, x, grad, indices):
        ops, size, window = torch.ops.fastpool, [4, 6], ([3, 3], [2, 2], [1, 1])
        return (
            ops.max_pool_backward(grad, size, False, indices, *window, [1, 1], False),
            ops.adaptive_max_pool_backward(grad, size, True, indices),
            ops.fractional_max_pool_backward(grad, size, False, indices),
            ops.avg_pool_backward(grad, size, False, *window, False, True, 5),
            ops.adaptive_avg_pool_backward(grad, size, True),
            ops.lp_pool_backward(grad, x, 3.0, [2, 2], [2, 2], False),
            ops.max_unpool(grad, indices, size),
            ops.max_unpool_backward(x, indices, 2),
            ops.local_response_norm_backward(x + 1, x, 2, 0.5, 0.75, 2.0),
        )


class Regions(nn.Module):
    """The operators of segments and boxes, and of their gradients."""

    def forward(self, x, ids, offsets, boxes):
        f, ops = fastpool.torch, torch.ops.fastpool
        means = f.segment_pool(x, "mean", offsets=offsets, axis=2)
        maxima = f.roi_pool(x, boxes, 2, 0.5)
        samples = f.roi_align(x, boxes, (2, 3), 0.5, 2, True)
        return (
            means,
            maxima,
            samples,
            *f.segment_pool(x, "max", ids=ids, num_segments=4, axis=3, return_indices=True, fill_value=-1),
            f.segment_pool(x, "std", offsets=offsets, axis=2, ddof=1, fill_value=0),
            ops.segment_pool_backward(means, offsets, False, x.shape, 2, "mean"),
            ops.roi_pool_backward(maxima, x, boxes, 0.5),
            ops.roi_align_backward(samples, boxes, x.shape, False, 0.5, 2, True),
        )


def programs_with_results():
    """By name, each module that is stored together with its inputs and its results."""
    x = torch.rand(1, 2, 4, 6, generator=torch.Generator().manual_seed(0))
    grad, indices = torch.nn.functional.max_pool2d(x, 2, return_indices=True)
    ids, offsets = torch.tensor([2, 0, -1, 0, 3, 3]), torch.tensor([0, 1, 4])
    boxes = torch.tensor([[0, 0.3, 0.9, 8.2, 6.1], [0, -4, 2, 3, 30]])
    return {"gradients": (Gradients(), (x, grad, indices)), "regions": (Regions(), (x, ids, offsets, boxes))}


def save_program(module, inputs, path):
    program = torch.export.export(module, inputs)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # which holds the writer's paths
    torch.export.save(program, path)


def functions(*modules):
    return {(module.__name__, name): getattr(module, name) for module in modules for name in module.__all__}


def schemas():
    names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("fastpool::")]
    return sorted(str(getattr(torch.ops.fastpool, name.split("::")[1]).default._schema) for name in names)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "functions.pickle").write_bytes(pickle.dumps(functions(fastpool, fastpool.ndimage, fastpool.quantized)))
    (folder / "torch_functions.pickle").write_bytes(pickle.dumps(functions(fastpool.torch)))
    (folder / "xarray_functions.pickle").write_bytes(pickle.dumps(functions(fastpool.xarray)))
    (folder / "model.pickle").write_bytes(pickle.dumps(fastpool.torch.convert(layers())))
    (folder / "schemas.txt").write_text("\n".join(schemas()) + "\n")
    save_program(EveryOperator(fastpool.torch), (torch.zeros(2, 3, 8, 10),), folder / "program.pt2")
    for name, (module, inputs) in programs_with_results().items():
        save_program(module, inputs, folder / f"{name}.pt2")
        torch.save(module(*inputs), folder / f"{name}_results.pt")
