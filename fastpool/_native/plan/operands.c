/* How the call's arrays lie along a plan's axes. */
#include "engine/planner.h"

/* The side of the plan's windows that an array has the lengths of. */
static side side_of(const state_plan *plan, int array) {
    if (array == (int)plan->source || array == FP_WHERE || array == FP_MASK || array == FP_COUNTS ||
        array == FP_WEIGHTS)
        return INPUTS;
    return plan->backward && (array == FP_INDICES || array == FP_NORMS || array == FP_EXPONENTS) ? INPUTS : OUTPUTS;
}

static int64_t extent_on(const plan_axis *axis, side which) {
    if (which == OUTPUTS) return axis->window.count;
    return axis->border.mode ? axis->border.length : axis->window.length;
}

/* Whether an array's elements follow each other without gaps along the axes from that one on. */
bool is_contiguous(const state_plan *plan, int array, int from_axis) {
    const side which = side_of(plan, array);
    uint64_t bytes = size_of(plan->operand[array].type);
    for (int a = plan->rank - 1; a >= from_axis; a--) {
        const int64_t extent = extent_on(&plan->axis[a], which);
        if (extent > 1 && (uint64_t)plan->axis[a].step[array] != bytes) return false;
        bytes *= extent;
    }
    return true;
}

/* An input's size if it fills that many bytes from its first element on, in any order of its axes; else 0. */
static int64_t bytes_without_gaps(const state_plan *plan, int array, fp_type type) {
    const side which = side_of(plan, array);
    int64_t bytes = size_of(type);
    uint64_t left = 0;
    FOR_AXES (a, plan)
        if (extent_on(&plan->axis[a], which) > 1) left |= BIT(a);
    uint64_t left_before = 0;
    while (left != left_before) {
        left_before = left;
        FOR_EACH (a, left_before) {
            if (plan->axis[a].step[array] != bytes) continue;
            bytes *= extent_on(&plan->axis[a], which);
            left ^= BIT(a);
        }
    }
    return left ? 0 : bytes;
}

void describe_operands(const state_plan *plan, const fp_request *request, operand *operands) {
    for (int array = 0; array < request->arrays; array++) {
        const fp_storage storage = request->storage[array];
        const bool is_loaded = array < FP_FOOTPRINT && storage.type != FP_TYPES;
        const int64_t bytes = is_loaded ? bytes_without_gaps(plan, array, storage.type) : 0;
        operands[array] = (operand){storage.type, storage.swapped, bytes};
    }
}
