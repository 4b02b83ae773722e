"""Python and Cython modules import only from the layers below their own, and never in a circle."""

import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import fastpool

pytestmark = pytest.mark.structure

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
    text = re.sub(r'(?s)""".*?"""', "", path.read_text())
    yield from re.findall(r"(?m)^ *import (fastpool[\w.]*)", text)
    for source, names in re.findall(r"(?m)^ *from ((?:\.|fastpool)[\w.]*) c?import (\([^)]*|[\w, ]*)", text):
        source = resolve_name(source, package)
        modules = {f"{source}.{name}" for name in re.findall(r"\w+", names)} & {*SOURCES.values(), "fastpool._core"}
        yield from modules or {source}


def layer(module):
    top = (*module.split("."), "")[1]
    return LAYERS.index(top) if top in LAYERS else len(LAYERS)


def test_imports_go_down():
    uses = {module: set() for module in SOURCES.values()}
    for path, module in SOURCES.items():
        uses[module] |= set(imports(path))
    assert "fastpool._check.statistics" in uses["fastpool._api.max"]
    assert [(module, used) for module in uses for used in uses[module] if layer(used) > layer(module)] == []
    TopologicalSorter(uses).prepare()
