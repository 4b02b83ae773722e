"""Python and Cython modules import only from the layers below their own, and never in a circle."""

import re
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import fastpool

PACKAGE = Path(fastpool.__file__).parent
# Lowest first. The modules that aren't named here are on top.
LAYERS = ["_numpy", "_core", "_check", "_threads", "_runtime", "_inspect", "_run", "_api"]
SOURCES = {
    path: ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*")
    if path.suffix in (".py", ".pyx", ".pxd")
}


def imports(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for source, names in re.findall(r"^ *from (\.[\w.]*) c?import ([\w, ]*)", path.read_text(), re.MULTILINE):
        source = resolve_name(source, package)
        modules = {f"{source}.{name}" for name in re.findall(r"\w+", names)} & {*SOURCES.values()}
        yield from modules or {source}


def layer(module):
    top = (*module.split("."), "")[1]
    return LAYERS.index(top) if top in LAYERS else len(LAYERS)


def test_imports_go_down():
    uses = {module: set() for module in SOURCES.values()}
    for path, module in SOURCES.items():
        uses[module] |= set(imports(path)) - {"fastpool"}  # which an installed copy's extension modules pass for
    assert "fastpool._check.reductions" in uses["fastpool._api.max"]
    assert [(module, used) for module in uses for used in uses[module] if layer(used) > layer(module)] == []
    TopologicalSorter(uses).prepare()


def test_a_checkout_that_is_not_built_says_so(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "fastpool", ignore=shutil.ignore_patterns("*.so", "*.pyd", "_native"))
    result = subprocess.run(
        [sys.executable, "-c", "import fastpool"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert "hasn't been built" in result.stderr
