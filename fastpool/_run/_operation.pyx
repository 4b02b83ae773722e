"""An operation: all of a checked call that doesn't depend on its shapes. It is prepared once, and run often."""

cimport cython
from cpython.object cimport Py_SIZE
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport calloc, free

from .._check._windows cimport GIVEN
from .._core cimport (
    FP_AT, FP_COUNTS, FP_DATA, FP_EXPONENTS, FP_FOOTPRINT, FP_GRADIENT, FP_ID_TABLE, FP_INDICES, FP_MASK, FP_NORMS,
    FP_REGIONS, FP_SAMPLES, FP_SERIES, FP_WEIGHTS, FP_WHERE, fp_reach, new_serial,
)
from .._numpy cimport item

from collections.abc import Mapping
from functools import partial

import numpy as np

from .. import _core
from .._check.arguments import shown
from .._check.arrays import type_of
from .._check.outputs import Mean, Missing, Norm, Quantiles, Response, Span, Variance

cdef dict ROLES = {
    "data": FP_DATA,
    "gradient": FP_GRADIENT,
    "indices": FP_INDICES,
    "norms": FP_NORMS,
    "exponents": FP_EXPONENTS,
    "samples": FP_SAMPLES,
    "where": FP_WHERE,
    "mask": FP_MASK,
    "counts": FP_COUNTS,
    "weights": FP_WEIGHTS,
    "footprint": FP_FOOTPRINT,
    "regions": FP_REGIONS,
    "at": FP_AT,
    "series": FP_SERIES,
    "id_table": FP_ID_TABLE,
}


cdef int find_roles(names, Inputs *inputs) except -1:
    inputs.count = 0
    for name in names:
        inputs.role[inputs.count] = ROLES[name]
        inputs.count += 1


cdef int prepare_output(fp_output *prepared, output, Py_ssize_t layer) except -1:
    """`prepared` starts as zeros."""
    prepared.statistic = output.facts.number
    prepared.rounding = output.rounding
    prepared.shortfall.min_count = output.shortfall.min_count
    prepared.shortfall.ddof = output.shortfall.ddof
    prepared.shortfall.fill = output.shortfall.fill
    prepared.shortfall.is_error = output.shortfall.is_error
    prepared.shortfall.reserves_fill = output.shortfall.reserves_fill
    prepared.shortfall.stand_in = output.shortfall.stand_in
    if output.clamp is not None:
        prepared.clamp.applies = True
        prepared.clamp.low, prepared.clamp.high = output.clamp
    own = output.parameters
    if isinstance(own, Mean):
        prepared.mean.divide, prepared.mean.divisor, prepared.mean.zero_point = own
    elif isinstance(own, Quantiles):
        prepared.quantile.q, prepared.quantile.interpolation = own.each[layer]
    elif isinstance(own, Variance):
        prepared.ddof = own.ddof
    elif isinstance(own, Norm):
        prepared.norm_type = own.norm_type
    elif isinstance(own, Response):
        prepared.response.bias, prepared.response.scale, prepared.response.power = own


cdef int64_t largest_position_of(tuple outputs) except -1:
    limits = [
        np.iinfo(output.dtype).max if output.facts.result == _core.FP_GIVES_POSITION else INT64_MAX
        for output in outputs
        if output.facts.uses_positions
    ]
    return min(limits, default=0)


cdef bint may_clash(output) except -1:
    """Whether a valid result that equals its fill is an error."""
    return output.shortfall.reserves_fill and output.dtype.kind in "iu"


@cython.final
cdef class Operation:
    """A list of outputs, and what is missing from the inputs. It never changes, so any threads may share it.

    `inputs` names the arrays of a public function's call, in their order. `arguments` says what that call's window
    arguments are, and `axes` are those that they pool. If it `is_keyed`, results come as a dict by statistic.

    Two kinds of call take more than a run of the engine on plain arrays:

    - ``indirect(operation, input, windows, threads, out, **others)`` serves Dask arrays, and if the operation
      `takes_masks`, masked ones. The others are more inputs, by their names.
    - ``blockwise(windows, extents, *inputs, out, threads)`` takes the engine's place, for a gradient that finds its
      forward result again. `extents` are those of a block, or None for one block.
    """

    def __cinit__(
        self,
        outputs,
        int arguments=GIVEN,
        axes=range(0),
        *,
        inputs=("data",),
        missing=Missing(),
        span=Span(),
        bint splits_inputs=False,
        bint is_keyed=False,
        bint takes_masks=False,
        indirect=None,
        blockwise=None,
    ):
        self.outputs = tuple(outputs)
        self.missing = missing
        self.span = span
        self.is_keyed = is_keyed
        self.takes_masks = takes_masks
        self.indirect = indirect
        self.blockwise = blockwise
        find_roles(inputs, &self.inputs)
        backward = self.outputs[0].facts.backward
        self.geometry = Geometry(arguments, axes.start, len(axes), backward, "indices" in inputs)

        self.dtypes = tuple([output.dtype for output in self.outputs])
        self.layers = tuple([output.layers for output in self.outputs])
        self.has_layers = self.layers.count(None) < len(self.layers)
        self.largest_position = largest_position_of(self.outputs)
        refusing = [output.shortfall.min_count for output in self.outputs if output.shortfall.is_error]
        self.may_refuse_short = max(refusing, default=0) > 0
        self.may_fall_short_unmasked = missing.skips_values or max(refusing, default=0) > 1
        self.may_clash = any([may_clash(output) for output in self.outputs])

        layers = [
            (output, layer) for output in self.outputs for layer in range(1 if output.layers is None else output.layers)
        ]
        self.types = bytes([type_of(output.dtype) for output, _ in layers])
        self.prepared_outputs = <fp_output *> calloc(len(layers) + 1, sizeof(fp_output))
        if not self.prepared_outputs:
            raise MemoryError
        for i, (output, layer) in enumerate(layers):
            prepare_output(&self.prepared_outputs[<Py_ssize_t> i], output, layer)
        self.prepared.outputs = self.prepared_outputs
        self.prepared.output_count = len(layers)
        self.prepared.serial = new_serial()
        self.prepared.splits_inputs = splits_inputs
        self.prepared.span.back = fp_reach(span.back.ticks, span.back.length, span.back.is_open)
        self.prepared.span.ahead = fp_reach(span.ahead.ticks, span.ahead.length, span.ahead.is_open)
        self.prepared.span.ends_at_own = span.ends_at_own
        self.prepared.missing.omit_nan = missing.omit_nan
        self.prepared.missing.has_nodata = missing.has_nodata
        self.prepared.missing.nodata = missing.nodata
        self.prepared.padding_value = missing.padding_value

    def __dealloc__(self):
        free(self.prepared_outputs)

    def _settings(self):
        """With its outputs, all that a run on given windows depends on."""
        return {
            "missing": self.missing,
            "span": self.span,
            "splits_inputs": self.prepared.splits_inputs,
            "is_keyed": self.is_keyed,
            "takes_masks": self.takes_masks,
        }

    def with_outputs(self, outputs, **changes):
        """An operation for given windows with other outputs. It is like this one, but for the `changes`."""
        return Operation(outputs, **self._settings() | changes)

    def __reduce__(self):
        """For the tasks of a Dask graph, which are given their windows."""
        return partial(Operation, **self._settings()), (self.outputs,)

    def __repr__(self):
        return f"Operation({self.outputs}, {self._settings()})"

    def asked_as(self, positions):
        """The argument that asks for this output of positions, as an error names it."""
        is_pair = len(self.outputs) > 1 and not self.is_keyed
        return "return_indices" if is_pair else f"the method {positions.statistic!r}"

    cpdef tuple listed(self, out):
        """The arrays in a caller's `out`, by output. They aren't checked yet."""
        if self.is_keyed:
            names = [output.statistic for output in self.outputs]
            if not isinstance(out, Mapping):
                raise TypeError(f"out must be a dict with an array for each of {names}, got {type(out).__name__}")
            if set(out) != set(names):
                raise ValueError(f"out must have the keys {names}, got {shown(list(out))}")
            return tuple([out[name] for name in names])
        if Py_SIZE(self.outputs) == 1:
            return (out,)
        if not isinstance(out, (tuple, list)) or len(out) != len(self.outputs):
            raise TypeError(f"out must be a pair of arrays, for the values and the indices, got {shown(out)}")
        return tuple(out)

    cpdef object packed(self, tuple results):
        """What a public function returns: one array, a pair, or a dict."""
        if self.is_keyed:
            return {output.statistic: result for output, result in zip(self.outputs, results)}
        return <object> item(results, 0) if Py_SIZE(results) == 1 else results
