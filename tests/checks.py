"""Comparison of fastpool with the reference, within the documented bounds."""

import os
import zlib
from contextlib import contextmanager, nullcontext
from operator import attrgetter

import ml_dtypes
import numpy as np
import pytest

import fastpool
import fastpool.quantized
from fastpool._inspect import small_tiles, traced, use_isa
from tests import reference
from tests.arrays import FLOATS, choose, dirty

ISAS = fastpool.runtime_info()["available_isas"]
# An emulator names the instruction set that it is there for. The others are checked natively.
CHECKED_ISAS = [fastpool.runtime_info()["isa"]] if os.environ.get("FASTPOOL_ISA") else ISAS


def parts(result):
    return result if isinstance(result, tuple) else (result,)


def is_float(value):
    return isinstance(value, np.ndarray) and value.dtype.name in [dtype.name for dtype in FLOATS]


def describe(value):
    if not isinstance(value, np.ndarray):
        return repr(value)
    return f"<{value.dtype} {value.shape} strides={value.strides} aligned={value.flags.aligned}>"


@contextmanager
def note(text):
    """Add `text` to the report of any failure inside."""
    try:
        yield
    except BaseException as error:
        error.add_note(text)
        raise


def assert_same_bits(actual, expected):
    for a, e in zip(parts(actual), parts(expected), strict=True):
        assert (a.dtype, a.shape) == (e.dtype, e.shape)
        np.testing.assert_array_equal(a.view(f"u{a.itemsize}"), e.view(f"u{e.itemsize}"))


def assert_equal(actual, expected):
    """As `assert_same_bits`, but for NaN payloads and the sign of zero."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(*(a.astype(np.float64) if is_float(a) else a for a in (actual, expected)))


def assert_close(actual, exact, magnitude):
    """Allow 1e-5 (float64: 1e-13) of `magnitude`, and one rounding to a half type."""
    info = ml_dtypes.finfo(actual.dtype)
    bound = (1e-13 if actual.itemsize == 8 else 1e-5) * magnitude + float(info.smallest_subnormal)
    with np.errstate(all="ignore"):
        bound = np.where(np.isfinite(exact), bound, 0)
        low, high = exact - bound, exact + bound
        if actual.itemsize < 8:
            rounded = [edge.astype(actual.dtype).astype(np.float64) for edge in (low, high)]
            low, high = np.minimum(low, rounded[0]), np.maximum(high, rounded[1])
        got = actual.astype(np.float64)
        wrong = ~(((low <= got) & (got <= high)) | (np.isnan(got) & np.isnan(exact)))
    assert not wrong.any(), f"at {np.argwhere(wrong)[:4].tolist()}: {got[wrong][:4]}, not {exact[wrong][:4]}"


def _exact_and_magnitude(name, args, options):
    """Return the result in float64, and the sum of the magnitudes of its terms."""
    twin = getattr(reference, name)
    options = options | ({"dtype": np.float64} if "dtype" in options else {})
    args = [a.astype(np.float64) if is_float(a) else a for a in args]
    exact = twin(*args, **options)
    if name == "local_response_norm_backward":
        sizes = [options[key] for key in ("size", "alpha", "beta", "k", "channels_last")]
        return exact, sum(map(abs, reference.backward.response_norm_terms(abs(args[0]), abs(args[1]), *sizes))).astype(
            float
        )
    if name == "quantile_pool":  # of which the two ends may cancel
        ends = [abs(twin(*args, **options | {"method": end})) for end in ("lower", "higher")]
        return exact, np.maximum(*ends)
    if name.startswith(("lp", "local", "median")) and "backward" not in name:
        return exact, abs(exact)
    first = abs(args[0].astype(np.float64))
    if options.get("nodata") is not None and not np.isnan(options["nodata"]):
        first, options = np.where(args[0] == options["nodata"], -1, first), options | {"nodata": -1}
    return exact, abs(twin(first, *args[1:], **options))


def check(name, *args, **options):
    """Compare a call with the reference on every instruction set, and return the reference's result.

    Some calls, picked by a hash of the case, run on small tiles and three threads, or into a dirty `out=`.
    """
    case = f"{name}({', '.join([*map(describe, args), *(f'{k}={describe(v)}' for k, v in options.items())])})"
    rng, function = np.random.default_rng(zlib.crc32(case.encode())), attrgetter(name)(fastpool)
    inputs = [(a, a.tobytes()) for a in args if isinstance(a, np.ndarray)]
    try:
        expected = attrgetter(name)(reference)(*args, **options)
    except OverflowError:
        for isa in CHECKED_ISAS:
            with note(f"{case} on {isa}"), use_isa(isa), pytest.raises(OverflowError):
                function(*args, **options)
        return None
    copies = "unpool" in name or (("max" in name or "min" in name) and "backward" not in name)
    bounds = _exact_and_magnitude(name, args, options) if is_float(expected) and not copies else None
    for isa in CHECKED_ISAS:
        tiled, layout = (
            rng.random() < 0.4,
            choose(
                rng,
                [None] * 8 + ["c", "c", "channels_last", "transposed", "sliced", "cropped", "reversed", "unaligned"],
            ),
        )
        extra = {"threads": 3} if tiled else {}
        if layout:
            buffers = tuple(dirty(rng, part, layout) for part in parts(expected))
            extra["out"] = buffers if isinstance(expected, tuple) else buffers[0]
        with note(f"{case} on {isa}, small tiles: {tiled}, out: {layout}"), use_isa(isa):
            with small_tiles() if tiled else nullcontext():
                actual = function(*args, **options, **extra)
            if layout:
                assert all(a is b for a, b in zip(parts(actual), buffers, strict=True))
            if bounds:
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
                assert_close(actual, *bounds)
            elif isinstance(expected, tuple):
                assert_same_bits(actual, expected)
            else:
                assert_equal(actual, expected)
            assert all(a.tobytes() == before for a, before in inputs), "an input was written"
    return expected


def methods_of(name, *args, **options):
    """Check a call, and return the methods that it ran."""
    with traced() as runs:
        check(name, *args, **options)
        getattr(fastpool, name)(*args, **options)  # a check's `out` may be of another memory order
    return {word for run in runs for word in run.methods}
