"""Each library's fastest ordinary way to do a case.

Graphs are compiled and their buffers bound beforehand. A change of memory order, or a copy of a view, that a
library needs is part of its time. fastpool's time includes its argument checks and the result's allocation.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench import check
from bench.case import Case
from bench.libraries import arrays, floor, graphs, own, pytorch
from bench.libraries.job import Job, Unsupported


def _only_in_the_field(case: Case, threads: int) -> Job:
    raise Unsupported


_FIELD_PEERS = "bottleneck", "polars", "pandas", "diplib", "skimage", "numbagg"

# name: (how to make a job from a case and a thread count, the modules that this needs)
LIBRARIES: dict[str, tuple[Callable[[Case, int], Job], tuple[str, ...]]] = {
    "fastpool": (own.fastpool, ()),
    "floor": (floor.floor, ()),
    "torch": (pytorch.direct, ("torch",)),
    "torch_relaid": (pytorch.relaid, ("torch",)),
    "onnxruntime": (graphs.onnxruntime, ("onnxruntime", "onnx")),
    "openvino": (graphs.openvino, ("openvino", "onnx")),
    "litert": (graphs.litert, ("ai_edge_litert",)),
    "jax": (graphs.jax, ("jax",)),
    "opencv": (arrays.opencv, ("cv2",)),
    "tinybrain": (arrays.tinybrain, ("tinybrain",)),
    "tensorstore": (arrays.tensorstore, ("tensorstore",)),
    "scipy": (arrays.scipy, ("scipy",)),
    "numpy": (arrays.numpy_blocks, ()),
    "numpy_slices": (arrays.numpy_slices, ()),
    **{name: (_only_in_the_field, (name,)) for name in _FIELD_PEERS},
}
PEERS = [name for name in LIBRARIES if name not in ("fastpool", "floor")]


def installed() -> list[str]:
    return [name for name, (_, modules) in LIBRARIES.items() if all(map(find_spec, modules))]


def prepare(library: str, case: Case, threads: int) -> tuple[Job, Any]:
    """The library's job and what its first call returned. A peer's refusal becomes `Unsupported`."""
    if case.dtype == "bfloat16" and not find_spec("ml_dtypes"):
        raise Unsupported("bfloat16 needs ml_dtypes")
    try:
        job = LIBRARIES[library][0](case, threads)
        return job, job.call()
    except (Unsupported, ImportError):
        raise
    except Exception as error:
        if library not in PEERS:
            raise
        raise Unsupported(f"refuses: {' '.join(str(error).split())[:100]}") from error


def is_right(library: str, case: Case, job: Job, returned: Any, cache: Path | None = None) -> bool:
    if library == "floor":
        return True
    strict = library == "fastpool"
    return check.is_right(case, job.read(returned), strict=strict, same=job.same_padding, cache=cache)
