"""A whole network, before (library torch) and after (library fastpool) `fastpool.torch.convert`."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import pytest

from bench.timing import run_benchmark

BUDGET = 0.5  # seconds of samples
NAMES = [f"cnn/{task}/{layout}" for task in ("inference", "training") for layout in ("contiguous", "channels_last")]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("library", ["fastpool", "torch"])
def test_cnn(benchmark: Any, pytestconfig: pytest.Config, name: str, library: str) -> None:
    torch = pytest.importorskip("torch")
    from bench import cnn

    _, task, layout = name.split("/")
    memory_format = torch.contiguous_format if layout == "contiguous" else torch.channels_last
    torch.set_num_threads(pytestconfig.option.threads)
    torch.manual_seed(0)
    model: Any = cnn.network().train(task == "training")
    model.to(memory_format=memory_format)
    images = torch.randn(cnn.INPUT_SHAPE).contiguous(memory_format=memory_format)
    labels = torch.randint(cnn.CLASSES, cnn.INPUT_SHAPE[:1])

    def infer() -> Any:
        with torch.inference_mode():
            return model(images)

    def train() -> None:
        optimizer.zero_grad()
        with torch.enable_grad():
            torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    if library == "fastpool":
        import_module("fastpool").set_num_threads(pytestconfig.option.threads)
        before = infer()
        model = import_module("fastpool.torch").convert(model)
        torch.testing.assert_close(infer(), before)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    step = train if task == "training" else infer
    step()
    shape = "x".join(map(str, cnn.INPUT_SHAPE))
    run_benchmark(benchmark, step, BUDGET, name, library=library, section="cnn", case=shape)
