"""Bad arguments."""

from operator import attrgetter

import numpy as np
import pytest

import fastpool
from tests import reference
from tests.arrays import arrange
from tests.calls import NAMES, sample_calls
from tests.cases import ANY_AXES
from tests.checks import assert_equal, note

X = np.ones((2, 3, 8, 8), np.float32)
Y, INDICES = reference.max_pool2d(X, 2, return_indices=True)
BYTES = X.astype(np.int8)
SCALARS = "fill_value", "padding_value"
WINDOW = {"input": X, "kernel_size": (2, 2), "stride": (2, 2), "padding": 0, "dilation": 1}
VALID = {
    **dict.fromkeys(["max_pool2d", "avg_pool2d", *ANY_AXES], WINDOW),
    "quantile_pool": WINDOW | {"q": 0.3},
    "lp_pool2d": WINDOW | {"norm_type": 2},
    "max_pool1d": {"input": X, "kernel_size": 3},
    "adaptive_avg_pool2d": {"input": X, "output_size": 2},
    "fractional_max_pool2d": {"input": X, "kernel_size": 2, "output_size": 4},
    "max_unpool2d": {"input": Y, "indices": INDICES, "kernel_size": 2},
    "local_response_norm": {"input": X, "size": 1},
    "max_pool2d_backward": WINDOW | {"grad_output": Y},
    "avg_pool2d_backward": WINDOW | {"grad_output": Y},
    "adaptive_avg_pool2d_backward": {"input": X, "grad_output": Y},
    "max_unpool2d_backward": {"grad_output": X, "indices": INDICES},
    "quantized.avg_pool2d": {"input": BYTES, "kernel_size": 2},
}

# The function, the error, and the changes to its valid call. The message must name one of the changed arguments.
BAD = [
    *(
        (name, error, change)
        for name in ("max_pool2d", "avg_pool2d", "lp_pool2d", "mean_pool", "avg_pool2d_backward")
        for error, change in [
            *((TypeError, {"kernel_size": k}) for k in [(2.0, 2), (2, True), "2"]),
            *((TypeError, {"stride": s}) for s in [(2.0, 2.0), True]),
            *((TypeError, {"padding": p}) for p in [0.0, False]),
            *((TypeError, {"dilation": d}) for d in [1.0, True]),
            *((ValueError, {"kernel_size": k}) for k in [(0, 2), (-1, 2), (9, 9)]),
            *((ValueError, {"stride": s}) for s in [0, -1, (1, 1, 1), 2**48, 2**70]),
            *((ValueError, {"padding": p}) for p in [-1, 2, "full", 2**48, (0, 0, 0)]),
            *((ValueError, {"dilation": d}) for d in [0, 2**62]),
            (ValueError, {"kernel_size": (2**24, 2**24), "padding": "same"}),
            (ValueError, {"threads": 0}),
            (TypeError, {"threads": 1.0}),
        ]
    ),
    *(
        (name, TypeError, {"kernel_size": k})
        for name in ("max_pool2d", "avg_pool2d_backward")
        for k in (None, (2, None))
    ),
    *(("max_pool2d", TypeError, {"input": X.astype(t)}) for t in (complex, object, "U1", "m8[s]")),
    ("max_pool2d", ValueError, {"input": X[0, 0, 0]}),
    ("max_pool2d", ValueError, {"input": X[..., :0]}),
    *(("max_pool2d", ValueError, {"index_dtype": t, "return_indices": True}) for t in (np.int16, np.uint64, float)),
    ("max_pool1d", ValueError, {"padding": (1, 2)}),
    ("max_pool1d", ValueError, {"input": [5.0], "kernel_size": 2, "stride": 1, "padding": 1, "dilation": 2}),
    ("max_pool1d", ValueError, {"input": [1.0, 2, 3], "kernel_size": 5, "stride": 1, "dilation": 2**62}),
    ("avg_pool2d", ValueError, {"divisor_override": 0}),
    ("avg_pool2d", TypeError, {"divisor_override": 2.0}),
    ("avg_pool2d", ValueError, {"rounding": "up"}),
    ("avg_pool2d", TypeError, {"input": X > 0, "dtype": None}),
    ("avg_pool2d", TypeError, {"dtype": np.int32}),
    ("adaptive_avg_pool2d", ValueError, {"output_size": -1}),
    ("adaptive_avg_pool2d", TypeError, {"output_size": 2.0}),
    *(("lp_pool2d", ValueError, {"norm_type": p}) for p in (0, -1, np.nan)),
    *((name, TypeError, {"input": BYTES}) for name in ("lp_pool2d", "local_response_norm")),
    ("local_response_norm", ValueError, {"size": 0}),
    ("local_response_norm", TypeError, {"size": True}),
    *(("fractional_max_pool2d", ValueError, {"output_size": size}) for size in (0, 8, None)),
    ("fractional_max_pool2d", ValueError, {"output_ratio": 0.5}),
    *(("fractional_max_pool2d", ValueError, {"random_samples": np.full((2, 3, 2), u)}) for u in (-0.1, 1.0, np.nan)),
    ("fractional_max_pool2d", ValueError, {"random_samples": np.zeros((2, 3, 3))}),
    ("max_unpool2d", TypeError, {"indices": Y}),
    ("max_unpool2d", ValueError, {"indices": INDICES[:1]}),
    ("max_unpool2d", ValueError, {"padding": "same"}),
    ("max_unpool2d", ValueError, {"output_size": (9, 3, 8, 8)}),
    ("max_unpool2d_backward", ValueError, {"indices": INDICES[:1]}),
    *(
        (name, ValueError, {"grad_output": Y[:0]})
        for name in ("max_pool2d_backward", "avg_pool2d_backward", "adaptive_avg_pool2d_backward")
    ),
    ("avg_pool2d_backward", ValueError, {"grad_output": Y[..., 1:]}),
    ("avg_pool2d_backward", TypeError, {"grad_output": INDICES}),
    ("max_pool2d_backward", ValueError, {"indices": INDICES[..., 1:]}),
    ("max_pool", ValueError, {"kernel_size": 2, "axes": None}),
    *(("max_pool", ValueError, {"axes": axes}) for axes in [(3, -1), (0, 4), (-5, 0)]),
    ("max_pool", TypeError, {"axes": (2.0, 3)}),
    ("max_pool", ValueError, {"kernel_size": None, "axes": None}),
    ("max_pool", ValueError, {"kernel_size": (2, None), "input": X[..., :0]}),
    *(("max_pool", ValueError, {"return_indices": True, "padding_mode": m}) for m in ("edge", (None, "wrap"))),
    ("mean_pool", ValueError, {"nan_policy": "raise"}),
    ("mean_pool", ValueError, {"min_count": 0}),
    *(("median_pool", ValueError, {"input": BYTES, "nodata": v}) for v in (128, 0.5)),
    ("sum_pool", ValueError, {"min_count": -1}),
    *(("var_pool", ValueError, {"ddof": ddof}) for ddof in (-1, np.nan, np.inf)),
    *(("std_pool", TypeError, {"ddof": ddof}) for ddof in (None, "1")),
    *(("std_pool", TypeError, {"input": BYTES, "dtype": t}) for t in (np.int8, np.float16)),
    ("mean_pool", TypeError, {"input": X > 0, "dtype": bool}),
    *(("max_pool", ValueError, {"input": BYTES, key: v}) for key in SCALARS for v in (128, 0.5, np.nan, np.inf)),
    ("sum_pool", ValueError, {"input": X > 0, "padding_value": 2}),
    ("sum_pool", ValueError, {"input": BYTES.view(np.uint8), "fill_value": -1}),
    ("quantized.avg_pool2d", TypeError, {"input": X}),
    ("quantized.avg_pool2d", ValueError, {"activation_min": 5, "activation_max": 4}),
    ("quantized.avg_pool2d", ValueError, {"zero_point": 128}),
]


@pytest.mark.parametrize(
    ("name", "error", "change"), BAD, ids=[f"{name}-{'-'.join(change)}" for name, _, change in BAD]
)
def test_a_bad_argument_is_named_even_after_a_valid_call(name, error, change):
    function = attrgetter(name)(fastpool)
    function(**VALID[name])
    with pytest.raises(error, match="|".join(change)):
        function(**VALID[name] | change)


@pytest.mark.parametrize("name", ANY_AXES)
@pytest.mark.parametrize("wrap", [np.asarray, np.ma.array])
def test_a_bad_border_or_mask_is_named_before_out_is_touched(name, wrap):
    function, valid = getattr(fastpool, name), VALID[name] | {"input": wrap(X)}
    out = wrap(np.full_like(Y, 7))
    for error, key, values in [
        (ValueError, "padding_mode", ["nearest", "mirror", "mean", ("edge",) * 3, (None, "Edge")]),
        (TypeError, "padding_mode", [1, ("edge", 0)]),
        (ValueError, "where", [np.ones(7, bool), np.ones((2, 3), bool), np.ones((1, *X.shape), bool)]),
        (TypeError, "where", [X, 1.0, np.ma.array(X > 0), "all"]),
        *((ValueError, key, [1e39, 10**400]) for key in SCALARS),
        *((TypeError, key, ["0", (0, 0), 1j]) for key in SCALARS),
        (ValueError, "min_count", [-1] if name == "sum_pool" else [-1, 0]),
    ]:
        for value in values:
            with note(f"{key}={value!r}"), pytest.raises(error, match=key):
                function(**valid, **{key: value}, out=out)
    assert (np.asarray(out) == 7).all() and not np.ma.is_masked(out)


@pytest.mark.parametrize(
    ("shape", "options", "error", "advice"),
    [
        ((8, 8, 3), {}, ValueError, r"write kernel_size=2, axes=\(0, 1\)"),
        ((3, 8, 8), {}, ValueError, r"write kernel_size=\(2, 2\)"),
        ((8, 8, 8), {}, ValueError, r"kernel_size=\(2, 2, 2\) for all three"),
        ((8, 8), {"center": True}, TypeError, "padding='same_lower'"),
        ((8, 8), {"axis": 0}, TypeError, "axes="),
        ((8, 8), {"mode": "wrap"}, TypeError, "padding_mode="),
        ((8, 8), {"mask": True}, TypeError, "where="),
        ((8, 8), {"min_periods": 1}, TypeError, "min_count="),
        ((8, 8), {"colour": 1}, TypeError, "unexpected keyword argument 'colour'"),
        ((8,), {"padding": (4, 0)}, ValueError, "causal"),
        ((8,), {"padding": "reflect"}, ValueError, "padding_mode"),
        ((8,), {"padding_mode": "nearest"}, ValueError, "'edge'"),
        ((8,), {"padding_mode": "mirror"}, ValueError, "'reflect'"),
        ((4, 8), {"where": np.ones(4, bool)}, ValueError, r"where\[\.\.\., None\]"),
    ],
)
def test_an_error_says_what_to_write_instead(shape, options, error, advice):
    with pytest.raises(error, match=advice):
        fastpool.mean_pool(np.ones(shape), 2, **options)


@pytest.mark.parametrize("name", NAMES)
def test_a_bad_out_is_refused_untouched(rng, name):
    function, args = getattr(fastpool, name), sample_calls(X)[name]
    good = np.full_like(function(*args), 7)
    for out, error in [
        (good[1:], ValueError),
        (arrange(rng, good, "read_only"), ValueError),
        (good.astype(np.float64), (TypeError, ValueError)),
        (good.tolist(), TypeError),
    ]:
        with pytest.raises(error, match="out"):
            function(*args, out=out)
        assert (np.asarray(out) == 7).all()
    with pytest.raises(ValueError, match="threads"):
        function(*args, out=good, threads=-1)
    assert (good == 7).all()


def test_int32_indices_are_refused_for_a_plane_they_cannot_index():
    with pytest.raises(ValueError, match="index_dtype"):
        fastpool.max_pool2d(
            np.broadcast_to(np.int8(0), (2**16, 2**16)), 1, 2**15, return_indices=True, index_dtype=np.int32
        )


def test_an_enormous_result_is_a_memory_error():
    with pytest.raises(MemoryError):
        fastpool.adaptive_avg_pool2d(X, 2**26)


HUGE = 2**46
TOO_LARGE = {
    "output_size": [
        lambda: fastpool.adaptive_max_pool1d(X, HUGE),
        lambda: fastpool.adaptive_avg_pool2d(X, 2**70),
        lambda: fastpool.area_pool(X, (HUGE, HUGE)),
        lambda: fastpool.area_pool(np.ma.array(X), (HUGE,)),
        lambda: fastpool.max_unpool2d(Y, INDICES, 2, output_size=(HUGE, 8)),
        lambda: fastpool.roi_align(X, [[0, 0, 0, 1, 1]], 2**24),
    ],
    "stride": [lambda: fastpool.max_unpool2d(Y, INDICES, 2, 2**24)],
    "padding": [
        lambda: fastpool.mean_pool(X, (1,), 1, HUGE, padding_mode="edge"),
        lambda: fastpool.max_pool1d(X, HUGE, 1, HUGE - 1),
    ],
    "num_segments": [lambda n=n: fastpool.segment_pool([1.0], "max", ids=[0], num_segments=n) for n in (HUGE, 2**70)],
    "ids": [lambda id=id: fastpool.segment_pool([1], "sum", ids=[id]) for id in (HUGE, 2**70)],
    "factors": [lambda: fastpool.pyramid(np.broadcast_to(1.0, 2**50), [2])],
    "input": [
        lambda: fastpool.max_pool(np.broadcast_to(1.0, 2**50), 2),
        lambda: fastpool.adaptive_avg_pool1d_backward([1.0], (2**50,)),
        lambda: fastpool.segment_pool_backward([1.0], (2**50,), "sum", offsets=[0, 1]),
    ],
}


@pytest.mark.parametrize(("name", "call"), [(name, call) for name, calls in TOO_LARGE.items() for call in calls])
def test_a_size_that_cannot_be_allocated_names_its_argument(name, call):
    with pytest.raises(MemoryError, match=name):
        call()


@pytest.mark.parametrize("name", ANY_AXES)
@pytest.mark.parametrize("wrap", [np.asarray, np.ma.array])
@pytest.mark.parametrize("mode", [None, "edge", (None, "wrap")])
def test_a_padding_value_that_no_border_holds_is_refused(name, wrap, mode):
    function, valid = getattr(fastpool, name), VALID[name] | {"input": wrap(X), "padding": "same"}
    for value in 5, np.nan:
        function(**valid, padding_mode=(None, "constant"), padding_value=value)
        with pytest.raises(ValueError, match="padding_mode='constant'"):
            function(**valid, padding_mode=mode, padding_value=value)
    function(**valid, padding_mode=mode, padding_value=-0.0)


@pytest.mark.parametrize(("dtype", "wider"), [(np.uint16, "uint64"), (np.int8, "int64")])
def test_a_sum_that_overflows_is_offered_a_wider_integer(dtype, wider):
    x = np.full(2, np.iinfo(dtype).max, dtype)
    with pytest.raises(OverflowError, match=f"wider integer with dtype=np.{wider}"):
        fastpool.sum_pool(x, 2, dtype=dtype)
    assert fastpool.sum_pool(x, 2, dtype=wider).item() == 2 * int(x[0])


def test_integer_results_that_do_not_fit_are_refused(isa):
    with pytest.raises(OverflowError):
        fastpool.sum_pool(np.int64([2**62, 2**62]), 2)
    with pytest.raises(OverflowError):
        fastpool.avg_pool1d(np.int8([-128]), 1, divisor_override=-1)


@pytest.mark.parametrize(
    "change",
    [
        {"kernel_size": np.int8(2)},
        {"kernel_size": [2]},
        {"kernel_size": [np.uint64(2), 2]},
        {"stride": ()},
        {"padding": "Valid"},
        {"padding": [0, (0, 0)]},
    ],
    ids=str,
)
def test_other_spellings_are_accepted(rng, change):
    x = rng.random(X.shape)
    assert_equal(fastpool.max_pool2d(**WINDOW | {"input": x} | change), reference.max_pool2d(x, 2))
