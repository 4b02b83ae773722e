"""Stores pickled functions, a pickled converted model, an exported program and the operators' schemas."""

import pickle
import sys
from pathlib import Path

import torch
from torch import nn

import fastpool
import fastpool.quantized
import fastpool.torch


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


def functions(*modules):
    return {(module.__name__, name): getattr(module, name) for module in modules for name in module.__all__}


def schemas():
    names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("fastpool::")]
    return sorted(str(getattr(torch.ops.fastpool, name.split("::")[1]).default._schema) for name in names)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / "functions.pickle").write_bytes(pickle.dumps(functions(fastpool, fastpool.quantized)))
    (folder / "torch_functions.pickle").write_bytes(pickle.dumps(functions(fastpool.torch)))
    (folder / "model.pickle").write_bytes(pickle.dumps(fastpool.torch.convert(layers())))
    (folder / "schemas.txt").write_text("\n".join(schemas()) + "\n")
    program = torch.export.export(EveryOperator(fastpool.torch), (torch.zeros(2, 3, 8, 10),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # which holds the writer's paths
    torch.export.save(program, folder / "program.pt2")
