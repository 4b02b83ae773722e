# The declarations of include/fastpool.h, which documents them. Enumerations pass as the numbers of _codes.py.
from libc.stdint cimport int64_t, uint64_t

cdef extern from "fastpool.h" nogil:
    enum:
        FP_RESULT
        FP_OPERANDS
        FP_OK
        FP_WHOLE_TILES
        FP_REDUCE_PARTS
        FP_MERGE_PARTS

    ctypedef struct fp_window:
        int kind
        int64_t length, count, kernel, stride, dilation, before, after, common, inverse

    ctypedef struct fp_axis:
        fp_window window, forward
        int64_t weight, sample, tile, piece
        int64_t step[5]

    ctypedef struct fp_pass:
        int method
        uint64_t axes

    ctypedef struct fp_math:
        int family, lanes, real, tally, limb_bits, small_bits, radix, divide, rounding
        int64_t divisor, min_count, low, high, zero_point
        bint doubles, routes, seldom_meet, one_by_one, by_mulhi, by_own_count
        bint divides_first, by_shift, by_pairs, gradient, indices, omit_nan, has_nodata, clamp
        uint64_t nodata, fill
        double fill_value, power, scale, bias

    ctypedef struct fp_operand:
        int type
        bint swapped, staged
        int64_t bytes

    ctypedef struct fp_kernels:
        pass

    ctypedef struct fp_plan:
        const fp_kernels *kernels
        fp_math math
        fp_operand operand[5]
        int rank, passes, row, parts, part_axis, trim_axis
        fp_axis *axis
        fp_pass *pass_list "pass"
        int64_t tiles, part_bytes, trim_first, trim_last

    ctypedef struct fp_outcome:
        int status
        int64_t index, task

    ctypedef struct fp_share:
        fp_outcome outcome

    ctypedef struct fp_call:
        fp_share *share
        int shares
        char *data[5]
        char *parts
        int phase

    void fp_run_share(const fp_plan *plan, const fp_call *call, int share)
    const fp_kernels *fp_available_kernels(int position)
    const char *fp_kernels_name(const fp_kernels *kernels)
    int fp_vector_bytes(const fp_kernels *kernels)
