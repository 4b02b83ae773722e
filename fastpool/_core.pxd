# The declarations of include/fastpool.h, which documents them. Constants take their values from there.
from libc.stdint cimport int64_t, uint64_t

cdef extern from "fastpool.h" nogil:
    cpdef enum:
        FP_BOOL, FP_U8, FP_I8, FP_U16, FP_I16, FP_U32, FP_I32, FP_U64, FP_I64, FP_F16, FP_BF16, FP_F32, FP_F64, FP_TYPES
        FP_UNLISTED, FP_GIVES_ELEMENT, FP_GIVES_TOTAL, FP_GIVES_CENTRE, FP_GIVES_FLOAT, FP_GIVES_COUNT
        FP_GIVES_POSITION
        FP_KEPT, FP_REGULAR, FP_ADAPTIVE, FP_FRACTIONAL, FP_OFFSETS, FP_IDS, FP_SPANS, FP_ROIS, FP_BINS
        FP_SHRINK, FP_CONSTANT, FP_EDGE, FP_REFLECT, FP_SYMMETRIC, FP_WRAP
        FP_HALF_EVEN, FP_HALF_AWAY, FP_TRUNC, FP_FLOOR
        FP_LINEAR, FP_LOWER, FP_HIGHER, FP_NEAREST, FP_MIDPOINT
        FP_BY_VALID_TAPS, FP_BY_PADDED_TAPS, FP_BY_CONSTANT
    enum:
        FP_MAX_AXES, FP_CACHE_LINE
        FP_DATA, FP_GRADIENT, FP_INDICES, FP_NORMS, FP_EXPONENTS, FP_SAMPLES, FP_WHERE, FP_MASK, FP_COUNTS, FP_WEIGHTS
        FP_FOOTPRINT, FP_REGIONS, FP_AT, FP_SERIES, FP_ID_TABLE, FP_INPUTS
        FP_OK, FP_NO_MEMORY, FP_OVERFLOW, FP_OUT_OF_RANGE, FP_TOO_MUCH_BORDER, FP_BAD_INDEX, FP_BAD_WEIGHT
        FP_STRAY_INDEX
    const int64_t FP_LIMIT

    ctypedef struct fp_missing:
        bint omit_nan, has_nodata
        uint64_t nodata

    ctypedef struct fp_shortfall:
        int64_t min_count
        double ddof
        uint64_t fill
        bint is_error, reserves_fill
        uint64_t stand_in

    ctypedef struct fp_mean:
        int divide
        int64_t divisor, zero_point

    ctypedef struct fp_quantile:
        double q
        int interpolation

    ctypedef struct fp_response:
        double bias, scale, power

    ctypedef struct fp_clamp:
        bint applies
        int64_t low, high

    ctypedef struct fp_output:
        int statistic, rounding
        fp_shortfall shortfall
        fp_clamp clamp
        fp_mean mean
        fp_quantile quantile
        double ddof, norm_type
        fp_response response

    ctypedef struct fp_reach:
        uint64_t ticks
        double length
        bint is_open

    ctypedef struct fp_span:
        fp_reach back, ahead
        bint ends_at_own

    ctypedef struct fp_operation:
        uint64_t serial, padding_value
        fp_missing missing
        bint splits_inputs
        fp_span span
        int output_count
        const fp_output *outputs

    ctypedef struct fp_window:
        int64_t kind, length, count, kernel, stride, dilation, before, after

    ctypedef struct fp_axis:
        fp_window window
        int64_t border

    ctypedef struct fp_storage:
        unsigned char type
        bint swapped

    ctypedef struct fp_tuning:
        int isa, all_threads, small_tiles
        uint64_t forced, forbidden

    ctypedef struct fp_request:
        const fp_operation *operation
        fp_tuning tuning
        bint strays
        int64_t footprint_taps
        int rank, arrays
        fp_axis *axis
        int64_t *strides
        fp_storage *storage
        char **data

    enum:
        FP_METHOD_WORDS

    ctypedef struct fp_report:
        int status, output, short_output, clashing_output
        int64_t task, index, copied, scratch, work
        uint64_t[FP_METHOD_WORDS] methods

    void fp_memory_order(int rank, const int64_t *shape, const int64_t *strides, int *order)

# The engine is linked into this module alone.
cdef uint64_t new_serial() noexcept
cdef int open_request(fp_request *request, const fp_operation *operation, int rank) except -1
cdef void close_request(fp_request *request) noexcept
cdef int run(fp_request *request, char **data, thread_count, threads, fp_report *report) except -1
cdef list block_extents(fp_request *request)
