"""PyTorch's private names stand in one file, and the adapter is right without any of them."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fastpool.torch import _private

ADAPTER = Path(_private.__file__).parent


def test_this_pytorch_has_every_name():
    """A failure here costs only speed, and says which fast way to mend."""
    assert [name for name, is_found in _private.FOUND.items() if not is_found] == []


def test_no_other_file_names_anything_private():
    own = r"(?<!self)(?<!fastpool\.torch)"  # the adapter's own objects
    private = re.compile(rf"(?<=[\w)\]]){own}\._[A-Za-z]\w*|from torch\S* import .*\b_\w+|raw_repr")
    files = [file for file in ADAPTER.iterdir() if file.suffix in (".py", ".pyx") and file.name != "_private.py"]
    lines = [line for file in files for line in file.read_text().splitlines() if not line.startswith("from .")]
    assert [line for line in lines if private.search(line)] == []


def test_that_file_reads_only_names_that_it_has_looked_up():
    nodes = ast.walk(ast.parse((ADAPTER / "_private.py").read_text()))
    read = {node.attr for node in nodes if isinstance(node, ast.Attribute) and re.match("_[^_]", node.attr)}
    assert read <= {re.split("[:.]", name)[-1] for name in _private.FOUND}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="each trial is a forked child")
def test_the_adapter_is_right_without_each_name_and_without_all():
    names = list(_private.FOUND)
    command = [sys.executable, "-m", "tests.companions.hidden_names", *names]
    process = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600)
    assert process.stdout.splitlines() == [*names, " ".join(names)], process.stderr
