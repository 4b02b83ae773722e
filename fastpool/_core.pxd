# The declarations of include/fastpool.h, which documents them. Constants take their values from there.
from libc.stdint cimport int64_t, uint64_t

cdef extern from "fastpool.h" nogil:
    cpdef enum:
        FP_BOOL, FP_U8, FP_I8, FP_U16, FP_I16, FP_U32, FP_I32, FP_U64, FP_I64, FP_F16, FP_BF16, FP_F32, FP_F64, FP_TYPES
        FP_MAX, FP_MIN, FP_SUM, FP_NORM, FP_NORM_GRADIENT, FP_RESPONSE, FP_RESPONSE_GRADIENT, FP_QUANTILE, FP_MODE
        FP_VARIANCE, FP_DEVIATION, FP_SHORT, FP_SCATTER_ADD, FP_SCATTER_PUT, FP_GATHER_LAST
        FP_COUNT, FP_AREA, FP_SPREAD, FP_ROI_POOL, FP_ROI_ALIGN, FP_ROI_ALIGN_MAX
        FP_KEPT, FP_REGULAR, FP_ADAPTIVE, FP_FRACTIONAL, FP_OFFSETS, FP_IDS, FP_ROIS, FP_BINS
        FP_SHRINK, FP_CONSTANT, FP_EDGE, FP_REFLECT, FP_SYMMETRIC, FP_WRAP
        FP_HALF_EVEN, FP_HALF_AWAY, FP_TRUNC, FP_FLOOR
        FP_LINEAR, FP_LOWER, FP_HIGHER, FP_NEAREST, FP_MIDPOINT
        FP_BY_CONSTANT, FP_BY_REAL_TAPS, FP_BY_PADDED_TAPS
    enum:
        FP_MAX_AXES, FP_CACHE_LINE, FP_REGIONS, FP_RESULT, FP_BESIDE, FP_OPERANDS
        FP_OK, FP_NO_MEMORY, FP_OVERFLOW, FP_NEEDS_FLOAT64, FP_BAD_INDEX, FP_STRAY_INDEX
    const int64_t FP_LIMIT

    ctypedef struct fp_window:
        int64_t kind, length, count, kernel, stride, dilation, before, after

    ctypedef struct fp_reduction:
        int family, divide, rounding
        bint backward, omit_nan, has_nodata, clamp
        int64_t divisor, min_count, low, high, zero_point, interpolation, masked, tallied
        uint64_t nodata, fill, padding
        double fill_value, ddof, power, scale, bias, quantile

    ctypedef struct fp_tuning:
        int isa, all_threads, small_tiles
        uint64_t forced, forbidden

    ctypedef struct fp_dimension:
        fp_window window
        int64_t border
        int64_t *stride

    ctypedef struct fp_request:
        fp_reduction reduction
        fp_tuning tuning
        unsigned char *type
        bint *swapped
        int strays, rank
        fp_dimension *axis

    ctypedef struct fp_report:
        int status
        int64_t index, task, copied, scratch, work
        uint64_t methods

    void fp_memory_order(int rank, const int64_t *shape, const int64_t *strides, int *order)

cdef int run(fp_request *request, char **data, thread_count, threads, fp_report *report) except -1
cdef list block_extents(fp_request *request)
