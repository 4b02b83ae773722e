/* Maxima and minima, which are their own results. */
#include "engine/states.h"

state extreme_state(output_plan *o, const call_facts *f, reduce_op op, bool with_index) {
    if (with_index) {
        o->finish = deliver_indexed_values;
        return argmax_state(f, op);
    }
    o->shows_empty = true;
    return (state){VALUES, op, .acc = f->data, .source = f->data, .enter = f->may_miss ? valid_values : NULL};
}
