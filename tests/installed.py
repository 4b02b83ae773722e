"""Checks that an installed fastpool pools on a vector path and two threads, and runs the README's example."""

import sys
from pathlib import Path

import numpy as np

import fastpool
from fastpool._inspect import small_tiles, traced
from tests.snippets import run_python

if __name__ == "__main__":
    assert not (Path(fastpool.__file__).parents[1] / "setup.py").exists(), "this is the checkout"
    x = np.random.default_rng(0).random((8, 64, 64), np.float32)
    with small_tiles(), traced() as runs:
        assert (fastpool.max_pool2d(x, 2, threads=2) == x.reshape(8, 32, 2, 32, 2).max((2, 4))).all()
    assert runs[0].isa != "scalar" and runs[0].team == 2, runs
    assert run_python(Path("README.md"))
    print(f"fastpool {fastpool.__version__} on {runs[0].isa}, NumPy {np.__version__}, {sys.platform}, {sys.version}")
