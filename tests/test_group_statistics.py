"""`segment_pool` with ranks, weights and listed ids."""

import re
import tracemalloc

import numpy as np
import pytest

import fastpool
from fastpool._inspect import timed_tasks, traced
from tests import reference
from tests.arrays import DTYPES, INTEGERS, arrange, choose, extreme_array
from tests.cases import flip, random_methods, repeats
from tests.checks import assert_close, assert_same_bits, check
from tests.reference.statistics import RANKS, STATISTICS
from tests.series_cases import grouping_call
from tests.weight_cases import WEIGHABLE, WEIGHTED

pytestmark = pytest.mark.kernels

both = pytest.mark.parametrize("library", [fastpool, reference], ids=["fastpool", "reference"])


def check_call(call):
    name, args, options = call
    check(name, *args, **options)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("method", RANKS)
def test_ranks(rng, method, dtype):
    for _ in repeats(3):
        check_call(grouping_call(rng, dtype, method))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_lists(rng, dtype):
    for _ in repeats(4):
        check_call(grouping_call(rng, dtype, random_methods(rng, list(STATISTICS))))


@pytest.mark.parametrize("method", WEIGHABLE)
def test_weights(rng, method):
    for _ in repeats(15 if method in WEIGHTED else 3):
        check_call(grouping_call(rng, method=method, weighted=True))


@pytest.mark.parametrize("method", ["sum", "mean", "std"])
def test_weighted_extreme_values(rng, method):
    for dtype in "f4", "f8", "i8":
        for _ in repeats(3):
            check_call(grouping_call(rng, np.dtype(dtype), method, weighted=True, make=extreme_array))


@pytest.mark.parametrize("count", [3, 100_000])
@pytest.mark.parametrize("listed", [False, True])
def test_shuffled_ids_of_few_groups_and_of_very_many(rng, count, listed):
    x, numbers = rng.integers(-99, 99, (count, 300_000 // count)), rng.permutation(300_000)
    names = rng.permutation(count) * 2**40 - 2**50 if listed else np.arange(count)
    data, ids = x.ravel()[numbers], names[numbers // x.shape[1]]
    results = fastpool.segment_pool(data, ["sum", "min", "median", "std"], ids=ids, groups=names if listed else None)
    for method in "sum", "min", "median":
        np.testing.assert_array_equal(results[method], getattr(np, method)(x, 1))
    assert_close(results["std"], x.std(1), 10 * x.std(1))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("groups", [383, 385, 1001])
@pytest.mark.parametrize("size", [2, 63, 64, 65, 128])
def test_moments_of_groups_that_end_as_their_centre_moves(rng, isa, dtype, groups, size):
    """They are finished a few hundred at a time, into outputs with gaps and without."""
    x = (100 + rng.standard_normal((groups, size))).astype(dtype)
    numbers = rng.permutation(x.size)
    out = {"mean": np.empty(groups, dtype), "std": np.empty((groups, 2), dtype)[:, 1]}
    for names in ["mean", "std"], ["std"]:
        for given in None, {name: out[name] for name in names}:
            results = fastpool.segment_pool(x.ravel()[numbers], names, ids=numbers // size, out=given)
            for name in names:
                expected = getattr(np, name)(x.astype(np.longdouble), 1)
                np.testing.assert_allclose(results[name], expected, 1e-5 if dtype == "f4" else 1e-11)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_one_shuffled_id_that_names_no_group(rng, isa, dtype):
    x = rng.integers(1, 99, 1000)
    for place in 0, 63, 64, rng.integers(1000), 999:
        ids = rng.integers(100, size=1000).astype(dtype)
        for bad in {100, np.iinfo(dtype).max, min(2**32 + 5, np.iinfo(dtype).max)}:
            ids[place] = bad
            with pytest.raises(IndexError, match=f"holds {bad},"):
                fastpool.segment_pool(x, "sum", ids=ids, num_segments=100)
        for skipped in {max(-(2**32) + 5, np.iinfo(dtype).min), -1} if ids.dtype.kind == "i" else ():
            ids[place] = skipped
            expected = np.bincount(ids[ids >= 0], x[ids >= 0], 100)
            np.testing.assert_array_equal(fastpool.segment_pool(x, "sum", ids=ids, num_segments=100), expected)


@pytest.mark.parametrize("width", [96, 128, 136, 520])
def test_a_weight_of_0_leaves_out_any_of_some_wide_rows(rng, isa, width):
    x = rng.integers(-99, 99, (300, width)).astype(np.float32)
    weights = rng.integers(3, size=(300, 1)).astype(np.float32)
    offsets = np.array([0, 1, 3, 6, 39, 170, 300])
    expected = np.add.reduceat(x * weights, offsets[:-1])
    x[weights[:, 0] == 0] = np.nan
    np.testing.assert_array_equal(fastpool.segment_pool(x, "sum", offsets=offsets, weights=weights), expected)


@pytest.mark.parametrize(("dtype", "bound"), [("f4", 1e-5), ("f8", 1e-13)])
@pytest.mark.parametrize("pattern", ["in turn", "skewed"])
def test_long_sums_by_shuffled_ids_keep_the_bound(rng, isa, dtype, bound, pattern):
    """Equal terms all round the same way, and ids in turn would escape a sample that is taken in turn too."""
    rows = 1 << 20
    ids = np.arange(rows) % 2 if pattern == "in turn" else rng.integers(50_000, size=rows) * (rng.random(rows) < 0.4)
    term = np.dtype(dtype).type(0.1)
    with traced() as runs:
        sums = fastpool.segment_pool(np.full(rows, term), "sum", ids=ids)
    assert "shuffled" in runs[0].methods
    np.testing.assert_allclose(sums, np.bincount(ids) * float(term), rtol=bound)


@pytest.mark.parametrize("layout", ["c", "fortran", "cropped"])
def test_ranks_of_a_label_image(rng, isa, layout):
    zones = rng.integers(30, size=(20, 25)).repeat(9, 0).repeat(13, 1).astype(np.uint16)
    x = arrange(rng, rng.integers(12, size=zones.shape, dtype=np.uint8), layout)
    results = fastpool.segment_pool(x, RANKS, ids=zones, groups=range(29, 0, -1), q=0.9)
    members = [x[zones == zone] for zone in range(29, 0, -1)]
    assert results["median"].tolist() == [np.median(own) for own in members]
    assert results["mode"].tolist() == [np.bincount(own).argmax() for own in members]
    np.testing.assert_allclose(results["quantile"], [np.quantile(own, 0.9) for own in members], rtol=1e-14)


@pytest.mark.parametrize("by", ["offsets", "ids", "groups"])
@pytest.mark.parametrize("method", ["mean", "std", "median"])
def test_results_have_the_same_bits_at_any_thread_count(rng, by, method):
    x, ids = rng.normal(size=500_000).astype(np.float32), rng.integers(700, size=500_000)
    options = {"offsets": np.append(0, np.bincount(ids).cumsum())} if by == "offsets" else {"ids": ids}
    options |= {"groups": np.arange(650, -9, -1)} if by == "groups" else {}
    options |= {} if method == "median" else {"weights": rng.random(len(x))}
    with traced() as runs:
        first, *others = (fastpool.segment_pool(x, method, **options, threads=threads) for threads in (1, 2, 5))
    assert runs[-1].threads > 1 or not fastpool.runtime_info()["openmp"]
    for other in others:
        assert_same_bits(other, first)


@both
class TestByHand:
    def test_listed_ids_come_in_their_order_and_others_are_skipped(self, library):
        sums = library.segment_pool([1, 2, 4, 8, 16], "sum", ids=[0, -7, 2**40, -7, 3], groups=[2**40, 5, -7])
        assert sums.tolist() == [4, 0, 10]

    @pytest.mark.parametrize("dtype", INTEGERS, ids=str)
    def test_an_id_is_not_taken_for_another_with_its_bits(self, library, dtype):
        limits, turn = np.iinfo(dtype), 2 ** (8 * dtype.itemsize)
        ids = np.array([limits.min, limits.max], dtype)
        wanted = [limits.min + turn, limits.max - turn, limits.max, 2**64 + turn + limits.max, limits.min]
        assert library.segment_pool([1, 2], "sum", ids=ids, groups=wanted).tolist() == [0, 0, 2, 0, 1]
        for groups in np.int64([-1, -(2**63)]), np.uint64([2**64 - 1, 2**63]):
            expected = [(int(id) == limits.min) + 2 * (int(id) == limits.max) for id in groups]
            assert library.segment_pool([1, 2], "sum", ids=ids, groups=groups).tolist() == expected

    def test_no_groups_and_no_elements(self, library):
        assert library.segment_pool(np.ones((3, 2)), "median", ids=[0, 1, 2], groups=[]).shape == (0, 2)
        assert library.segment_pool([], "count", ids=[], groups=[-1, 0]).tolist() == [0, 0]

    def test_quantiles_of_a_label_image_have_a_leading_axis(self, library):
        out = np.zeros((2, 3))
        library.segment_pool([[1, 2], [3, 9]], "quantile", ids=[[0, 2], [0, 2]], q=[0, 0.75], fill_value=-1, out=out)
        assert out.tolist() == [[1, -1, 2], [2.5, -1, 7.25]]

    def test_an_integer_mean_is_rounded_as_asked(self, library):
        options = {"offsets": [0, 2], "dtype": np.int64}
        assert library.segment_pool([1, 2], ["mean", "median"], **options, rounding="floor") == {"mean": 1, "median": 1}

    def test_a_weight_of_0_leaves_an_element_out(self, library):
        results = library.segment_pool([np.nan, 1, 4], ["mean", "count", "first"], ids=[0] * 3, weights=[0, 1, 2])
        assert results == {"mean": 3, "count": 2, "first": 1}


@pytest.mark.parametrize("pixel", [(), (3,)])
def test_first_and_last_of_groups_that_recur_over_many_pieces(rng, pixel):
    ids = rng.integers(-1, 40, 600).repeat(50)
    x = rng.normal(size=(2, len(ids), *pixel))
    results = fastpool.segment_pool(x, ["first", "last"], ids=ids, axis=1)
    rows = [np.flatnonzero(ids == group) for group in range(40)]
    assert np.array_equal(results["first"], x[:, [own[0] for own in rows]])
    assert np.array_equal(results["last"], x[:, [own[-1] for own in rows]])


def test_memory_follows_the_count_of_listed_ids():
    ids = np.uint32([0, 2**32 - 1, 0])
    tracemalloc.start()
    try:
        assert fastpool.segment_pool([1.0, 2, 3], "mean", ids=ids, groups=np.unique(ids)).tolist() == [2, 2]
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.interface
@pytest.mark.parametrize(("method", "dtype"), [("mean", "f2"), ("sum", "f8"), ("max", "u1")])
@pytest.mark.parametrize("label", [np.int32(2**31 - 1), np.uint32(2**32 - 1), np.int64(2**62)], ids=str)
def test_a_large_label_gets_advice(method, dtype, label):
    with pytest.raises((MemoryError, ValueError), match="groups="):
        fastpool.segment_pool(np.ones(2, dtype), method, ids=np.array([0, label], label.dtype))


@pytest.mark.interface
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"groups": [0, 1, 0]}, ValueError, "groups must list each id once, but has 0"),
        ({"groups": [2**70, 1, 2**70]}, ValueError, "groups must list each id once"),
        ({"groups": [0.0]}, TypeError, "groups must hold integers"),
        ({"groups": [True]}, TypeError, "groups must hold integers"),
        ({"groups": {0, 1}}, TypeError, "groups must hold integers"),
        ({"groups": 1}, ValueError, "groups must have one axis"),
        ({"groups": [[0]]}, ValueError, "groups must have one axis"),
        ({"groups": np.ma.array([0])}, TypeError, "groups is masked"),
        ({"groups": [0], "num_segments": 1}, ValueError, "groups .* excludes num_segments"),
        ({"groups": [0], "ids": None, "offsets": [0, 2]}, ValueError, "groups .* needs ids"),
        ({"groups": [0], "ids": [-1, 2**63]}, ValueError, "ids must hold integers that all fit"),
        ({"groups": range(3), "method": "max"}, ValueError, "ids and groups make 3 groups .*fill_value"),
        ({"index": [0]}, TypeError, "groups="),
        ({"method": ["sum", "mode"], "weights": [1, 1]}, ValueError, "takes no weights"),
        ({"method": "mean", "weights": [1, -1]}, ValueError, "weights must be finite"),
        ({"weights": [1, 1, 1]}, ValueError, "weights must broadcast"),
        ({"weights": [1, 1], "dtype": np.int64}, TypeError, "dtype .* with weights"),
        ({"method": "quantile"}, ValueError, "needs q"),
        ({"q": 0.5}, ValueError, "q is only for"),
    ],
)
def test_errors_name_the_cause(options, error, message):
    with pytest.raises(error, match=message):
        fastpool.segment_pool([1, 2], **{"method": "sum", "ids": [0, 1]} | options)


@pytest.mark.parametrize("shape", [(100_000,), (20_000, 5), (100, 900)])
def test_ranks_by_ids_are_shared_by_parts_of_the_rows_and_then_by_groups(rng, shape):
    x = rng.integers(-99, 99, shape).astype(np.float32)
    ids = rng.integers(-1, 50, shape[:1] if shape[-1] == 5 else shape)
    with timed_tasks() as stages:
        fastpool.segment_pool(x, "median", ids=ids)
    assert [len(stage.seconds) >= 4 for stage in stages] == [True, True]
    check("segment_pool", x, ["median", "mode", "std", "count"], ids=ids, where=x != 5, num_segments=52)


@pytest.mark.parametrize("method", ["sum", "std", "argmax"])
def test_many_groups_are_finished_by_several_threads(rng, method):
    x, ids = rng.normal(size=1_200_000), rng.integers(150_000, size=1_200_000)
    with timed_tasks() as stages:
        alone = fastpool.segment_pool(x, method, ids=ids, threads=1)
    assert len(stages) == 2 and stages[1].threads > 1
    assert_same_bits(fastpool.segment_pool(x, method, ids=ids, threads=3), alone)
    some = ids % 997 == 0
    expected = reference.segment_pool(x[some], method, ids=ids[some] // 997)
    if method == "argmax":
        expected = np.where(expected < 0, -1, np.flatnonzero(some)[expected])
    np.testing.assert_allclose(alone[::997][: len(expected)], expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("weights_shape", [(200_000, 1), (200_000, 3), (1, 3), (1, 1)])
def test_many_weighted_groups_are_finished_by_several_threads(rng, weights_shape):
    x, ids = rng.normal(size=(200_000, 3)), np.arange(200_000) % 10_000
    weights = 1 + rng.random(weights_shape)
    with timed_tasks() as stages:
        results = fastpool.segment_pool(x, ["sum", "mean"], ids=ids, weights=weights)
    assert len(stages) == 2 and stages[1].threads > 1
    sums = (x * weights).reshape(20, -1, 3).sum(0)
    totals = np.broadcast_to(weights, x.shape).reshape(20, -1, 3).sum(0)
    np.testing.assert_allclose(results["sum"], sums, atol=1e-12)
    np.testing.assert_allclose(results["mean"], sums / totals, atol=1e-12)


@pytest.mark.parametrize("columns", [3, 64, 300])
@pytest.mark.parametrize("rows", [32, 128, 256, 928])
def test_terms_that_each_round_away_keep_the_bound(isa, rows, columns):
    """After a 1, a float32 sum loses every one of these that it takes alone."""
    small = np.full((rows, columns), 5.9e-8, np.float32)
    small[0] = 1
    x = np.full_like(small, 1.03)
    x[0] = 1
    ids = np.zeros(rows, int)
    ids[128::2] = 1
    exact = small[ids == 0].sum(0, np.float64)
    np.testing.assert_allclose(fastpool.segment_pool(small, "sum", ids=ids)[0], exact, 1e-5)
    exact = np.average(x.astype(np.float64), 0, small.astype(np.float64))
    for weights in small, small[:, :1]:
        np.testing.assert_allclose(fastpool.segment_pool(x, "mean", offsets=[0, rows], weights=weights)[0], exact, 1e-5)
        np.testing.assert_allclose(fastpool.mean_pool(x, rows, axes=0, weights=weights)[0], exact, 1e-5)


def test_an_array_of_offsets_gives_the_bits_that_a_list_does(rng):
    """Only the array can take the short way to the engine."""
    for _ in repeats(150):
        _, args, options = grouping_call(rng, weighted=flip(rng, 0.3))
        if "offsets" not in options or np.ma.isMaskedArray(args[0]):
            continue
        try:
            expected = fastpool.segment_pool(*args, **options | {"offsets": options["offsets"].tolist()})
        except (OverflowError, ValueError) as error:
            with pytest.raises(type(error), match=re.escape(str(error))):
                fastpool.segment_pool(*args, **options)
        else:
            assert_same_bits(fastpool.segment_pool(*args, **options), expected)


@pytest.mark.parametrize("by", ["offsets", "ids"])
@pytest.mark.parametrize("gaps", [0, 0.3, 0.97])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_moments_of_pixels_keep_their_digits(rng, isa, by, gaps, dtype):
    """Groups end before, at and after a move of their centre, and each starts with a spike."""
    sizes = rng.permutation([0, 1, 2, 4, 5, 63, 64, 65, 68, 128, 129, 700])
    offsets, ids = np.append(0, sizes.cumsum()), np.arange(len(sizes)).repeat(sizes)
    for width in 2, 3, choose(rng, [5, 8, 9, 15, 17]), choose(rng, [32, 70]):
        steps = rng.integers(100, size=(len(ids), width))
        steps[offsets[:-1][sizes > 0]] = 10**6
        steps[:, 1] = 77
        x = (steps + {"f4": 10**7, "f8": 10**15, "i8": 2**62}[dtype]).astype(dtype)
        where = rng.random(x.shape) >= gaps if gaps else np.ones(x.shape, bool)
        order = rng.permutation(len(ids)) if by == "ids" else slice(None)
        options = {"ids": ids[order], "num_segments": len(sizes)} if by == "ids" else {"offsets": offsets}
        found = fastpool.segment_pool(x[order], "std", where=where[order] if gaps else None, **options)
        members = np.ma.MaskedArray(steps.astype(np.longdouble), ~where)
        for group, size in enumerate(sizes):
            expected = members[ids == group].std(0).filled(np.nan) if size else np.full(width, np.nan)
            slack = 1e-22 * 2**62 * (dtype == "i8")
            np.testing.assert_allclose(found[group], expected, 1e-5 if dtype == "f4" else 1e-12, slack)
        assert not np.nan_to_num(found[:, 1]).any()


@pytest.mark.parametrize("scale", [2.0**960, 2.0**-960])
@pytest.mark.parametrize("width", [2, 7, 64])
def test_moments_of_pixels_with_one_extreme_column(rng, isa, scale, width):
    x, ids = rng.normal(size=(4000, width)), rng.permutation(4000) % 200
    expected = x[np.argsort(ids)].reshape(200, 20, width).std(1)
    for column in 0, width - 1:
        scales = np.where(np.arange(width) == column, scale, 1)
        np.testing.assert_allclose(fastpool.segment_pool(x * scales, "std", ids=ids) / scales, expected, rtol=1e-12)


@pytest.mark.parametrize("width", [100, 101])
def test_moments_of_wide_pixels_are_read_in_place(rng, width):
    x, ids = np.ones((5000, width + 3), np.float32)[:, :width], rng.integers(500, size=5000)
    with traced() as runs:
        fastpool.segment_pool(x, ["mean", "std"], ids=ids)
    assert runs[0].copied == 0


@pytest.mark.parametrize("cause", ["nan", "tiny", "counts", "swapped", "cropped"])
def test_tiles_of_groups_do_not_each_copy_all_the_wide_rows(rng, cause):
    x, ids = rng.normal(size=(2000, 512)), rng.permutation(2000) % 500
    x[:, 3] *= {"nan": np.nan, "tiny": 2.0**-700}.get(cause, 1)
    members = x[np.argsort(ids)].reshape(500, 4, 512)
    options = {"nan_policy": "omit", "min_count": 2} if cause == "counts" else {}
    x = x.astype(">f8") if cause == "swapped" else x
    if cause == "cropped":
        x, ids = np.pad(x.reshape(40, 50, 512), [(0, 0), (0, 1), (0, 0)])[:, :50], ids.reshape(40, 50)
    with traced() as runs:
        found = fastpool.segment_pool(x, ["mean", "std"], ids=ids, **options)
    assert runs[0].copied <= 4 * x.nbytes
    np.testing.assert_allclose(found["mean"], members.mean(1), atol=1e-13)
    np.testing.assert_allclose(found["std"], (members * 2.0**400).std(1) / 2.0**400, rtol=1e-11)
