/* A statistic is a file in _native/statistics/, with a record that is all that the planner and the executor know of it.
 * Gradients and the other operators have the same record, in _native/operators/. */
#pragma once

#include "engine/facts.h"
#include "engine/statistic_list.h"
#include "engine/tile.h"

struct statistic {
    fp_statistic facts; /* what Python checks its arguments by */
    fp_input source;    /* the input that is reduced; FP_DATA unless it is set */

    /* Returns the state that it is made from, and may fill in more of `o`. NULL if it needs none. */
    state (*choose)(output_plan *o, const call_facts *f);
    /* NULL if the result is the state's value, in the output's type. What it writes for a window that falls short is
     * replaced. */
    finisher *finish;

    bool ignores_repeats; /* a tap that is there twice changes nothing, so most borders don't either */
    bool takes_negative_weights;
    bool takes_any_windows; /* its windows may not be those that its indices came from */
};

/* Defines NAME_statistic. The other arguments are fields of the record. */
#define STATISTIC(NAME, ...) const statistic NAME##_statistic = {.facts.name = #NAME, __VA_ARGS__}
#define DECLARE_STATISTIC(name) extern const statistic name##_statistic;
STATISTICS(DECLARE_STATISTIC)
OPERATORS(DECLARE_STATISTIC)

#define AS_STATISTIC_NUMBER(name) NUMBER_OF_##name,
typedef enum { STATISTICS(AS_STATISTIC_NUMBER) OPERATORS(AS_STATISTIC_NUMBER) } statistic_number;

/* Whether the operation has an output of that statistic. */
INLINE bool asks_for(const call_facts *f, statistic_number number) {
    const fp_operation *operation = f->request->operation;
    for (int i = 0; i < operation->output_count; i++)
        if (operation->outputs[i].statistic == (int)number) return true;
    return false;
}
