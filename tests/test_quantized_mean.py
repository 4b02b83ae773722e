"""fastpool.quantized.mean against exact fractions."""

import math
import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from fastpool.quantized import mean
from tests.arrays import LAYOUTS, arrange, choose, dirty, random_array
from tests.cases import flip, repeats
from tests.checks import assert_equal, describe, note

pytestmark = pytest.mark.kernels

HALF = Fraction(1, 2)
X = np.arange(24, dtype=np.int8).reshape(2, 3, 4)
every_dtype = pytest.mark.parametrize("dtype", ["i1", "u1", "i2"])


def quantization(input_scale=1.0, input_zero_point=0, output_scale=1.0, output_zero_point=0):
    return dict(locals())


def random_quantization(rng, dtype, octaves):
    """The scales are equal, a simple ratio apart, which makes ties, or up to `octaves` apart."""
    scale = float(2 ** rng.uniform(-12, 2))
    ratio = choose(rng, [1, choose(rng, [0.25, 0.5, 2, 3]), 2 ** rng.uniform(-2, 2), 2 ** rng.uniform(*octaves)])
    limits = np.iinfo(dtype)
    zeros = [0] if limits.bits == 16 else [0, limits.min, limits.max, *rng.integers(limits.min, limits.max, 3).tolist()]
    return quantization(scale * ratio, choose(rng, zeros), scale, choose(rng, zeros))


def random_axes(rng, rank):
    """They may be negative, repeated or none."""
    return tuple(rng.integers(-rank, rank, rng.integers(rank + 2)).tolist())


def exact_mean(x, axes, input_scale, input_zero_point, output_scale, output_zero_point, keepdims=False):
    axes = tuple({axis % x.ndim for axis in axes})
    count, limits = math.prod(x.shape[axis] for axis in axes), np.iinfo(x.dtype)
    fraction, exponent = math.frexp(float(np.float32(input_scale)) / float(np.float32(output_scale)))
    steps = math.floor(Fraction(fraction) * 2**31 + HALF) if exponent >= -31 else 0
    gained = max(0, min(int(math.log2(count)), exponent + 31))
    factor, exponent = Fraction(steps * 2**gained // count, 2**31), exponent - gained

    def scaled(total):
        first = math.floor((total - count * input_zero_point) * 2 ** max(exponent, 0) * factor + HALF)
        second = math.floor(Fraction(abs(first), 2 ** max(-exponent, 0)) + HALF)
        return min(max((second if first > 0 else -second) + output_zero_point, limits.min), limits.max)

    sums = x.sum(axes, np.int64, keepdims=keepdims)
    distinct, places = np.unique(sums, return_inverse=True)
    return np.array([*map(scaled, distinct.tolist())], x.dtype.type)[places.ravel()].reshape(sums.shape)


def check(x, axes, out=None, threads=None, **options):
    with note(f"mean({describe(x)}, {axes}, {options})"):
        expected, result = exact_mean(x, axes, **options), mean(x, axes, **options, out=out, threads=threads)
        assert type(result) is np.ndarray
        assert out is None or result is out
        assert_equal(result, expected)
    return result


@every_dtype
def test_random_cases(rng, dtype):
    for _ in repeats(60):
        x = arrange(rng, random_array(rng, rng.integers(1, 6, rng.integers(1, 5)), dtype))
        axes, options = random_axes(rng, x.ndim), random_quantization(rng, dtype, (-45, 45))
        result = check(x, axes, keepdims=(keepdims := flip(rng)), **options)
        out = dirty(rng, result, choose(rng, ["fortran", "reversed", "sliced", "unaligned"])) if result.ndim else result
        check(x, axes, out, 2, keepdims=keepdims, **options)


@pytest.mark.parametrize("dtype", ["i1", "u1"])
def test_repeated_calls_agree_for_every_sum(rng, dtype):
    limits = np.iinfo(dtype)
    x = ((np.arange(3 * limits.min, 3 * limits.max + 1)[:, None] + np.arange(3)) // 3).astype(dtype)
    for _ in repeats(5):
        options = random_quantization(rng, dtype, (-3, 3))
        first = check(x, (1,), **options)
        for _ in range(3):
            assert_equal(mean(x, 1, **options), first)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axes", [(), (1,)], ids=str)
def test_large_results(rng, layout, axes):
    x = arrange(rng, rng.integers(-20, 20, (3, 2, 151, 150), np.int8), layout)
    options = quantization(0.3, 5, 0.2, -7)
    result = mean(x, axes, **options)
    assert_equal(result, np.stack([mean(image[None], axes, **options)[0] for image in x]))
    check(x[:, :, -1], axes, **options)
    out = dirty(rng, result, "reversed")
    assert mean(x, axes, **options, out=out) is out
    assert_equal(out, result)


@pytest.mark.parametrize("length", [5, 100_000])
def test_out_may_overlap_the_input(rng, length):
    x = rng.integers(0, 9, (2, length), np.uint8)
    check(x, (0,), x[1, ::-1], **quantization())


@pytest.mark.parametrize("length", [5, 200])
def test_memory_order_is_kept(length):
    x = np.zeros((length, 2, length, 3), np.int8).transpose(2, 1, 3, 0)
    assert mean(x, 1, **quantization()).transpose(2, 0, 1).flags.c_contiguous


def test_temporaries_are_small():
    x, out = np.ones((2, 2000, 2000), np.int8), np.empty((2000, 2000), np.int8)
    tracemalloc.start()
    try:
        mean(x, 0, **quantization(), out=out)
        assert tracemalloc.get_traced_memory()[1] < out.nbytes / 2
    finally:
        tracemalloc.stop()
    assert (out == 1).all()


@pytest.mark.parametrize("ratio", [1e-9, 1e-3, 0.9, 1, 1e30])
def test_sums_beyond_32_bits_are_exact(ratio):
    x = np.broadcast_to(np.int16([-32768, -20001, 0, 32767])[:, None], (4, 300_001))
    result = check(x, (1,), **quantization(ratio))
    np.testing.assert_allclose(result, np.clip(x[:, 0] * float(ratio), -32768, 32767), atol=0.51)


def test_huge_ratios_saturate():
    assert mean(np.int8([2, 3, 4]), (), **quantization(3e38, 3, 1e-38, 9)).tolist() == [-128, 9, 127]


def test_empty_axes_and_scalars():
    options = quantization(1, 3, 0.5, 9)
    assert_equal(mean(X[:, :0], 1, **options, out=np.ones((2, 4), np.int8)), np.zeros((2, 4), np.int8))
    assert_equal(mean(X[:0], 1, **options, keepdims=True), np.zeros((0, 1, 4), np.int8))
    for out in None, np.empty((), np.int8):
        check(np.array(5, np.int8), (), out, **options)


def test_spellings_of_arguments():
    expected = check(X, (0, 1, 2), **quantization(0.5, 1))
    for axes in None, [2, 1, 0], range(3), np.int32([0, -1, 1]), (np.array(0), 1, 2):
        assert_equal(mean(memoryview(X), axes, **quantization(np.float32(0.5), np.int64(1), 1)), expected)
    assert pickle.loads(pickle.dumps(mean)) is mean


BAD = {
    TypeError: {
        "input": [X.astype(np.float32), X.astype(np.uint16), np.ma.array(X), [np.ma.array(X[0])] * 2, None],
        "axes": [1.0, (1.0,), (True,), "1", [[1]], {1}],
        "input_scale": [True, "1", None, [1.0]],
        "output_scale": [1j, np.ones(2)],
        "input_zero_point": [0.0, False, [0]],
        "output_zero_point": [None],
        "keepdims": [0.0, "no", []],
        "threads": [1.0],
        "out": [np.zeros((2, 4), np.int16), np.ma.zeros((2, 4), np.int8), [0]],
    },
    ValueError: {
        "axes": [3, (0, -4)],
        "input_scale": [0, -1.0, math.nan, 1e39, 10**400],
        "output_scale": [1e-50, math.inf],
        "input_zero_point": [128],
        "output_zero_point": [-129],
        "threads": [0],
        "out": [np.zeros((2, 1, 4), np.int8), np.frombuffer(bytes(8), np.int8).reshape(2, 4)],
    },
}


@pytest.mark.parametrize(("error", "name"), [(error, name) for error in BAD for name in BAD[error]])
@pytest.mark.parametrize("x", [X, X[:, :0]], ids=["full", "empty"])
def test_errors_name_the_argument_and_leave_out_alone(x, error, name):
    good = {"input": x, "axes": (1,), **quantization(), "out": np.empty((2, 4), np.int8)}
    mean(**good)[...] = 85  # a remembered call must not excuse one that only compares equal
    for value in BAD[error][name]:
        with note(repr(value)), pytest.raises(error, match=rf"\b{name}\b"):
            mean(**good | {name: value})
    assert (good["out"] == 85).all()


@pytest.mark.parametrize("name", ["input_zero_point", "output_zero_point"])
def test_int16_has_no_zero_point(name):
    with pytest.raises(ValueError, match=f"{name} must be 0 for int16"):
        mean(X.astype(np.int16), 0, **quantization(**{name: 1}))
