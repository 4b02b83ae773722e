"""What users stored with a release still opens. PyTorch's part is in companions/test_torch_stored.py."""

import pickle
from importlib import import_module

import pytest

from tests.stored import VERSIONS

every_version = pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)


def assert_functions_load(file, count):
    functions = pickle.loads(file.read_bytes())
    assert len(functions) >= count
    for (module, name), function in functions.items():
        assert function is getattr(import_module(module), name)


def test_the_first_format_is_kept():
    assert VERSIONS[0].name == "v1"


@every_version
def test_pickled_functions(version):
    assert_functions_load(version / "functions.pickle", 54)
