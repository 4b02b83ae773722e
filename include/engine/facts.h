/* What a statistic may ask of a call when it chooses its state. */
#pragma once

#include "engine/plan.h"

typedef struct {
    const fp_request *request;
    const window_kind *windows;
    fp_input source; /* the input that is reduced */
    fp_type data;    /* its type, with booleans as bytes */
    bool backward;
    fp_missing missing;
    bool has_weights;
    bool masked;   /* there is an FP_WHERE, an FP_MASK, an FP_COUNTS or an FP_WEIGHTS */
    bool may_miss; /* a tap may be missing, by its value or by a mask */

    /* The forward windows by the request's axes, each as long as its border makes it. */
    const fp_window *axis;
    /* Products over the pooled ones. */
    double taps;              /* the most real ones of a window */
    double kernel;            /* with those in padding */
    double plane;             /* inputs */
    double inputs_per_output; /* below 1 where results multiply */
    double meeting;           /* of a backward call: the most windows that hold one input */
    int64_t lone_padded_taps; /* of the axes that have one input and one output, which a plan leaves out */
    /* And what holds for each of them. */
    int64_t longest;     /* the most taps along one axis */
    bool unclipped;      /* all windows have as many real taps as their kernel */
    bool within_padding; /* no window overhangs the padded input */
} call_facts;

INLINE fp_type type_of_input(const call_facts *f, fp_input input) { return f->request->storage[input].type; }
INLINE int64_t stride_of(const fp_request *request, int array, int axis) {
    return request->strides[axis * request->arrays + array];
}
