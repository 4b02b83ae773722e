"""One call of each function of fastpool.torch, to be made on it or on torch.nn.functional."""

import math
from typing import NamedTuple

import pytest
import torch
from torch import nn

from fastpool.torch import _repeats, _small


@pytest.fixture(autouse=True)
def even_small_calls(monkeypatch):
    """In a module that imports this, small calls run on fastpool too."""
    monkeypatch.setattr(_small, "LIMITS", dict.fromkeys(_small.LIMITS, (0, 0)))
    _repeats.remembered.clear()
    yield
    _repeats.remembered.clear()


class Case(NamedTuple):
    name: str
    rank: int
    args: tuple = ()
    kwargs: dict | None = None

    def __call__(self, library, x):
        args, kwargs = self.args, dict(self.kwargs or {})
        if "unpool" in self.name:
            plane = x.shape[-self.rank :]
            indices = torch.arange(math.prod(plane), device=x.device).flip(0).view(plane) * 2
            args = indices.expand(x.shape).contiguous(), *args
        if "fractional" in self.name:
            shape = (x.shape[0] if x.dim() > self.rank + 1 else 1, x.shape[-self.rank - 1], self.rank)
            steps = torch.arange(math.prod(shape), device=x.device).view(shape)
            kwargs["_random_samples"] = (steps * 5 % 16 / 16).to(x.dtype)
        return getattr(library, self.name)(x, *args, **kwargs)

    def input(self, dtype=torch.float64, layout="contiguous", planes=(2, 3)):
        """Give distinct, positive values, on which PyTorch's Lp pooling is the true norm."""
        shape = (*planes, *(5, 6, 7)[-self.rank :])
        count = math.prod(shape)
        x = (torch.randperm(count, generator=torch.Generator().manual_seed(0)) / count + 0.5).view(shape).to(dtype)
        if layout == "channels_last":
            return x.movedim(1, -1).contiguous().movedim(-1, 1)
        if layout == "cropped":
            return torch.cat([x, x], -1)[..., : shape[-1]]
        return x[0] if layout == "unbatched" else x


def _cases():
    for n in 1, 2, 3:
        yield Case(f"max_pool{n}d", n, (3, 2, 1))
        yield Case(f"max_pool{n}d", n, ([2],), {"dilation": 2, "ceil_mode": True, "return_indices": True})
        yield Case(f"avg_pool{n}d", n, (3, 2, 1, True))
        yield Case(f"avg_pool{n}d", n, ((3, 2, 3)[:n], (), 1, True, False))
        yield Case(f"adaptive_max_pool{n}d", n, (3,))
        yield Case(f"adaptive_max_pool{n}d", n, ((8, None, 2)[:n], True))
        yield Case(f"adaptive_avg_pool{n}d", n, ((4, None, 2)[:n],))
        yield Case(f"lp_pool{n}d", n, (n + 0.5, 3, 2))
        yield Case(f"max_unpool{n}d", n, (2,))
        yield Case("local_response_norm", n, (n + 1, 0.5, 0.6, 2.0))
    for n in 2, 3:
        yield Case(f"avg_pool{n}d", n, (2,), {"divisor_override": 3})
        yield Case(f"fractional_max_pool{n}d", n, (2, (3, 4, 2)[:n]))
        yield Case(f"fractional_max_pool{n}d", n, (2,), {"output_ratio": (0.6,) * n, "return_indices": True})
    yield Case("adaptive_avg_pool2d", 2, (1,))
    yield Case("max_unpool2d", 2, (3, 2, 1), {"output_size": (2, 3, 12, 14)})


CASES = list(_cases())
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def pooling_stack():
    return nn.Sequential(
        nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.LocalResponseNorm(3), nn.AvgPool2d(2, 1), nn.AdaptiveAvgPool2d(2)
    )


def strides_of(tensor, name):
    """Outside the converted families, the stride of an axis of length 1 is left open."""
    is_open = any(word in name for word in ("lp_", "fractional", "unpool"))
    return [s for s, n in zip(tensor.stride(), tensor.shape, strict=True) if n > 1 or not is_open]


def parts(output):
    return output if isinstance(output, tuple) else (output,)


def weights_for(y):
    return torch.arange(y.numel()).view(y.shape).remainder(7).sub(2).to(y.dtype)
