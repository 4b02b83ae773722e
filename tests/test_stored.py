"""What users stored with a release still opens. The companions' part is in companions/test_*_stored.py."""

import pickle
from importlib import import_module

import pytest

from tests.stored import VERSIONS

every_version = pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)
since_v2 = pytest.mark.parametrize("version", VERSIONS[1:], ids=lambda folder: folder.name)


def assert_functions_load(file, count):
    functions = pickle.loads(file.read_bytes())
    assert len(functions) >= count
    for (module, name), function in functions.items():
        assert function is getattr(import_module(module), name)


def test_the_first_formats_are_kept():
    assert [folder.name for folder in VERSIONS[:3]] == ["v1", "v2", "v3"]


@every_version
def test_pickled_functions(version):
    assert_functions_load(version / "functions.pickle", 54 if version.name == "v1" else 66)
