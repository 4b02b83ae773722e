"""A short run of fuzz.py."""

import numpy as np
import pytest

from tests.cases import repeats
from tests.checks import check
from tests.safety.fuzz import fuzz

pytestmark = pytest.mark.interface


def test_hostile_calls_give_the_references_result_or_an_error():
    counts = fuzz(len(repeats(12_000)), seed=0, workers=2)
    assert min(counts["valid"], counts["refused"]) > counts.total() / 5


def test_borders_whose_lengths_multiply_past_int64():
    far = 2**47
    window = (3, 4, 5), (1, far, far), ((1, 1), (far, 0), (0, far))
    check("sum_pool", np.arange(36, dtype=np.uint32).reshape(3, 2, 6), *window, padding_mode="reflect")
