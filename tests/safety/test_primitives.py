"""Each operation of each vector layer, alone, against scalar.h's."""

import ctypes
import os
import re
import shlex
import subprocess
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from fastpool._core import VECTOR_BYTES
from tests.checks import ISAS, note
from tests.safety.child import ROOT

pytestmark = pytest.mark.primitives

HARNESS = Path(__file__).with_name("primitives.c")
FLAGS = {
    "sse4": "-msse4.2",
    "avx2": "-mavx2 -mfma -mf16c",
    "avx512": "-mavx512f -mavx512bw -mavx512vl -mavx512dq -mfma -mf16c",
}
CODES = {"u1": 1, "i1": 2, "u2": 3, "i2": 4, "u4": 5, "i4": 6, "u8": 7, "i8": 8, "f4": 11, "f8": 12}  # fp_type
ALL, REALS, COUNT = list(CODES), ["f4", "f8"], 4096
EXACT = {
    **dict.fromkeys(["v_splat", "v_select", "v_evens", "v_odds", "v_zip"], ALL),
    **dict.fromkeys(["v_max_else_second", "v_equal", "v_greater"], ALL),
    **dict.fromkeys(["m_and", "m_or", "m_and_not", "m_none"], ALL),
    **dict.fromkeys(["v_and", "v_or", "v_xor", "v_and_not"], ["u1"]),
    "v_either_nan": REALS,
    "v_mulhi_u16": ["u2"],
}
MULTIPLIED = ["u2", "i2", "u4", "i4", *REALS]
BUT_FOR_NAN_PAYLOADS = {"v_add": ALL, "v_sub": ALL, "v_mul": MULTIPLIED, "v_div": REALS, "v_sqrt": REALS}
vector_layers = pytest.mark.parametrize("layer", [name for name in ISAS if name != "scalar"], indirect=True)
all_layers = pytest.mark.parametrize("layer", ISAS, indirect=True)


def apply(library, name, x, y=None, z=None, n=0, to=None):
    """Return the operation's results, of type `to`, in a zeroed array as long as the input."""
    out = np.zeros(len(x), to or x.dtype)
    size = max(out.nbytes, x.nbytes)
    buffers = [np.resize(a.view(np.uint8), size) for a in (x, x if y is None else y, x if z is None else z)]
    pointers = [ctypes.c_void_p(a.ctypes.data) for a in (out, *buffers)]
    getattr(library, f"run_{name}")(CODES.get(x.dtype.str[1:], 0), n, *pointers, size)
    return out


def compile_harnesses(folder):
    compilers = []
    for name in ISAS:
        flags = f"-std=gnu11 -O1 -ffp-contract=off -shared -fPIC {FLAGS.get(name, '')}"
        files = [f"-DISA={name}", f"-I{ROOT}/include", HARNESS, "-o", folder / f"{name}.so", "-lm"]
        compilers.append(subprocess.Popen([*shlex.split(os.environ.get("CC", "cc")), *flags.split(), *files]))
    assert not any([compiler.wait() for compiler in compilers])
    return folder


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    """A platform without a compiler is given the harnesses ready built."""
    folder = os.environ.get("FASTPOOL_TEST_HARNESSES") or compile_harnesses(tmp_path_factory.mktemp("layers"))
    return {name: partial(apply, ctypes.CDLL(str(Path(folder, f"{name}.so")))) for name in ISAS}


@pytest.fixture
def layer(request, layers):
    return layers[request.param]


@pytest.fixture
def scalar(layers):
    return layers["scalar"]


def operands(rng, dtype):
    """Return three arrays of random bits, half of which are replaced by the type's edge cases."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        edges = [0, -0.0, 1, -1, 3, np.nan, np.inf, -np.inf, info.max, info.min, info.tiny, info.smallest_subnormal]
    else:
        info = np.iinfo(dtype)
        edges = [0, 1, info.min, info.min + 1, info.max - 1, info.max, info.max // 2, info.max // 2 + 1]
    bits = np.frombuffer(rng.bytes(3 * COUNT * dtype.itemsize), dtype).reshape(3, COUNT)
    return np.where(rng.random(bits.shape) < 0.5, bits, rng.choice(np.array(edges, dtype), bits.shape))


def assert_same_numbers(actual, expected):
    """The same bits, except that any NaN stands for any other."""
    nan = expected != expected
    np.testing.assert_array_equal(actual != actual, nan)
    np.testing.assert_array_equal(*(a.view(f"u{a.itemsize}")[~nan] for a in (actual, expected)))


def test_the_harness_has_every_operation():
    operation = r"\b(?:[vm]_\w+|shuffle_16_bytes)\b"
    defined = set(re.findall(operation, (ROOT / "include/simd/scalar.h").read_text()))
    assert defined == set(re.findall(operation, HARNESS.read_text()))


@vector_layers
@pytest.mark.parametrize("name", [*EXACT, *BUT_FOR_NAN_PAYLOADS])
def test_lanewise(rng, layer, scalar, name):
    for dtype in (EXACT | BUT_FOR_NAN_PAYLOADS)[name]:
        args, to = operands(rng, dtype), f"u{dtype[1]}" if name in EXACT else dtype
        with note(dtype):
            assert_same_numbers(layer(name, *args, to=to), scalar(name, *args, to=to))


@vector_layers
@pytest.mark.parametrize("name", ["v_shift_left", "v_shift_right"])
def test_shifts(rng, layer, scalar, name):
    for dtype in "u2", "i2", "u4", "i4", "u8":
        x = operands(rng, dtype)[0]
        for bits in range(8 * x.itemsize):
            assert_same_numbers(layer(name, x, n=bits), scalar(name, x, n=bits))


@vector_layers
@pytest.mark.parametrize("name", ["v_max", "v_min", "v_keep_nan"])
def test_order(rng, layer, scalar, name):
    for dtype in REALS if name == "v_keep_nan" else ALL:
        a, b, c = operands(rng, dtype)
        defined = (a == a) | (b != b) | (name == "v_keep_nan")
        np.testing.assert_array_equal(layer(name, a, b, c)[defined], scalar(name, a, b, c)[defined], dtype)


@all_layers
@pytest.mark.parametrize("dtype", ALL)
def test_any_sees_each_lane(layer, dtype):
    lanes = 64 // np.dtype(dtype).itemsize
    x = np.eye(lanes + 1, lanes, dtype=dtype).ravel()
    assert layer("m_any", x, np.ones_like(x), to="u1")[: lanes + 1].tolist() == [1] * lanes + [0]


@all_layers
@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", *REALS])
def test_counting_lanes(rng, layer, dtype):
    a, b, _ = operands(rng, dtype)
    expected = (a > b).reshape(-1, 64 // a.itemsize).sum(1)
    np.testing.assert_array_equal(layer("m_count", a, b, to="u1")[: len(expected)], expected)
    np.testing.assert_array_equal(layer("m_bits", a, b, to="u1")[: len(a)], a > b)


@pytest.mark.parametrize("name", ISAS)
@pytest.mark.parametrize("part", [2, 4, 8])
def test_a_low_store_writes_no_more(rng, layers, name, part):
    x = rng.integers(1, 256, COUNT, np.uint8)
    stored = np.arange(COUNT) % VECTOR_BYTES[name] < VECTOR_BYTES[name] // part
    assert_same_numbers(layers[name]("v_store_low", x, n=part), x * stored)


@pytest.mark.parametrize("name", ISAS)
def test_shifting_bytes_in_and_out(rng, layers, name):
    x = rng.integers(1, 256, COUNT, np.uint8)
    for size in 1, 2, 4, 8, 16, max(16, VECTOR_BYTES[name] // 2):
        assert_same_numbers(layers[name]("v_shift_in", x, n=size), np.pad(x, (size, 0))[:COUNT])
        assert_same_numbers(layers[name]("v_shift_out", x, n=size), np.pad(x, (0, size))[size:])


@pytest.mark.parametrize("name", ISAS)
def test_looking_up_lanes(rng, layers, name):
    tables, indices = rng.integers(2**32, size=(2, COUNT), dtype=np.uint32)
    lanes = VECTOR_BYTES[name] // 4
    places = np.arange(COUNT) // lanes * lanes + indices % lanes
    assert_same_numbers(layers[name]("v_look_up", tables, indices), tables[places])


@pytest.mark.parametrize("name", ISAS)
def test_blocks(rng, layers, name):
    x, blocks = rng.integers(0, 256, COUNT, np.uint8), VECTOR_BYTES[name] // 16
    apart = x.reshape(-1, blocks, 2, 16).swapaxes(1, 2).ravel()
    assert_same_numbers(layers[name]("v_load_blocks", x), apart)
    assert_same_numbers(layers[name]("v_store_blocks", apart), x)
    for dtype, half in product(ALL, [0, 1]):
        a, b, _ = operands(rng, dtype)
        zipped = np.stack([v.reshape(-1, 2, 8 // v.itemsize)[:, half] for v in (a, b)], -1).ravel()
        assert_same_numbers(layers[name]("v_zip_blocks", a, b, n=half), zipped)


@vector_layers
def test_shuffle(rng, layer, scalar):
    x, choice = operands(rng, "u1")[0], rng.choice(np.array([*range(16), 0x80], np.uint8), COUNT)
    assert_same_numbers(layer("shuffle_16_bytes", x, choice), scalar("shuffle_16_bytes", x, choice))


@vector_layers
def test_rounded_operations(rng, layer, scalar):
    for dtype in REALS:
        args = rng.uniform(0.1, 9, (3, COUNT)).astype(dtype)
        np.testing.assert_allclose(layer("v_mul_add", *args), scalar("v_mul_add", *args), 2 * np.finfo(dtype).eps)
    x = np.exp2(rng.uniform(-126, 127, COUNT)).astype("f4")
    np.testing.assert_allclose(layer("v_rough_rsqrt", x), scalar("v_rough_rsqrt", x), 2**-11)


@all_layers
def test_widening(rng, layer):
    for dtype in "u1", "i1", "u2", "i2", "u4", "i4":
        x = operands(rng, dtype)[0]
        for to in (f"{dtype[0]}{size}" for size in (2, 4, 8) if size > x.itemsize):
            assert_same_numbers(layer("v_load_widened", x, n=int(to[1]), to=to), x.astype(to))


@all_layers
@np.errstate(all="ignore")
def test_float_conversions_are_numpys(rng, layer):
    halves = np.arange(2**16, dtype="u2").view("f2")
    ties = ((halves.astype("f8") + np.roll(halves, 1)) / 2).astype("f4")
    singles = [halves.astype("f4"), ties, *(np.nextafter(ties, np.float32(way)) for way in (-np.inf, np.inf))]
    for name, x, to in [
        ("v_load_f16_as_f32", halves, "f4"),
        ("v_store_f32_as_f16", np.concatenate([*singles, operands(rng, "f4")[0], np.full(64, 65520, "f4")]), "f2"),
        ("v_load_f32_as_f64", operands(rng, "f4")[0], "f8"),
        ("v_store_f64_as_f32", np.concatenate([operands(rng, "f8")[0], rng.normal(size=COUNT)]), "f4"),
    ]:
        with note(name):
            assert_same_numbers(layer(name, x, to=to), x.astype(to))
