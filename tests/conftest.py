import math
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("tests.checks")

TESTS = Path(__file__).parent
NEED_PEERS = [TESTS / "peers", TESTS / "companions", TESTS / "site"]
collect_ignore = ["stored", "typed_script.py"]  # which hold no tests
# A file directly in this folder tests the interface, unless it has one of these markers.
OTHER_SUBJECTS = {"kernels", "plans", "structure", "build"}
NEVER_SAMPLED = {"every_method", "primitives", "huge"}


def pytest_addoption(parser):
    parser.addoption("--share", type=float, default=1, help="of each test's parameters that run, for slow platforms")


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


def pytest_collection_modifyitems(config, items):
    """Keeps that `--share` of each test's parameters, and at least one. The choice is the same in every run."""
    by_test = defaultdict(list)
    for item in items:
        if NEVER_SAMPLED.isdisjoint(marker.name for marker in item.iter_markers()):
            by_test[item.nodeid.partition("[")[0]].append(item)
    left_out = set()
    for cases in by_test.values():
        cases.sort(key=lambda item: zlib.crc32(item.nodeid.encode()))
        left_out.update(cases[math.ceil(config.option.share * len(cases)) :])
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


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
