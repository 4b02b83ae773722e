import zlib

import numpy as np
import pytest

pytest.register_assert_rewrite("tests.checks")


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, so that a test sees the same cases alone as in a full run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


def pytest_generate_tests(metafunc):
    if "isa" in metafunc.fixturenames:
        import fastpool

        metafunc.parametrize("isa", fastpool.runtime_info()["available_isas"], indirect=True)


@pytest.fixture
def isa(request):
    """Runs the test once on each available instruction set."""
    from fastpool._inspect import use_isa

    with use_isa(request.param):
        yield request.param
