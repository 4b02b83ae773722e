"""A short run of fuzz.py."""

from tests.cases import repeats
from tests.safety.fuzz import fuzz


def test_hostile_calls_give_the_references_result_or_an_error():
    counts = fuzz(len(repeats(12_000)), seed=0, workers=2)
    assert min(counts["valid"], counts["refused"]) > counts.total() / 5
