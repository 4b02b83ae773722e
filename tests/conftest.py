import zlib
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("tests.checks")

TESTS = Path(__file__).parent
NEED_PEERS = [TESTS / "peers", TESTS / "companions", TESTS / "site"]
collect_ignore = ["stored", "typed_script.py"]  # which hold no tests
# A file directly in this folder tests the interface, unless it has one of these markers.
OTHER_SUBJECTS = {"kernels", "plans", "structure", "build"}


def pytest_ignore_collect(collection_path, config):
    """A choice by markers imports every file to read them, so it leaves out the folders that need heavy packages."""
    if config.option.markexpr and collection_path in NEED_PEERS:
        return True
    return None


def pytest_itemcollected(item):
    """Sets the markers that follow from a test's folder."""
    if item.path.parent == TESTS / "safety":
        item.add_marker("safety")
    elif item.path.parent == TESTS and OTHER_SUBJECTS.isdisjoint(marker.name for marker in item.iter_markers()):
        item.add_marker("interface")


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, so that a test sees the same cases alone as in a full run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


def pytest_generate_tests(metafunc):
    if "isa" in metafunc.fixturenames:
        from tests.checks import CHECKED_ISAS

        metafunc.parametrize("isa", CHECKED_ISAS, indirect=True)


@pytest.fixture
def isa(request):
    """Runs the test once on each instruction set that is checked."""
    from fastpool._inspect import use_isa

    with use_isa(request.param):
        yield request.param
