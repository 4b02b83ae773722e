/* Computes all outputs of one tile. Its inputs are reduced to each state in turn, while they are still in the cache,
 * and each state becomes its outputs before the next begins. */
#include "engine/outputs.h"
#include "engine/states.h"

static reduced reduce_state(worker *w, slice *slices) {
    if (w->plan->may_redo) {
        take_overflow();
        w->has_doubts = false;
    }
    if (w->plan->state.reduce) return w->plan->state.reduce(w, slices);
    const reduction r = planned_reduction(w);
    const output_plan *const sole = sole_output(w->plan);
    if (sole && !sole->finish) return reduce_into(w, &r, slices, output_box(w, sole, slices));
    return (reduced){.values = reduce(w, &r, slices, &anywhere)};
}

static void clamp(worker *w, const output_plan *o, const slice *slices) {
    const box out = output_box(w, o, slices);
    map_into(w, w->kernels->maps[MAP_CLAMP][out.type], out, (operands){.in = {out}, .settings.clamp = o->asked->clamp});
}

/* Gives back the scratch since the mark, unless counts that the other outputs share have been put there since. */
static void release(worker *w, scratch_mark mark, int updates_at_mark) {
    if (w->known.updates == updates_at_mark) w->scratch = mark;
}

/* Whether the current state met a value that it can't hold, on this thread or in one of the tile's parts. */
static bool is_doubtful(const worker *w) {
    bool doubts = take_overflow() || w->has_doubts;
    if (w->call->stage == FP_FINISH_PARTS)
        for (int part = 0; part < w->call_plan->parts; part++) doubts |= header_of(w, part)->has_doubts;
    return doubts;
}

/* A state may lie in one of its outputs, so all are written before any is settled. */
static void write_outputs(worker *w, const output_plan *outputs, slice *slices, const reduced *state) {
    FOR_OUTPUTS (o, state->is_delivered ? NULL : outputs) {
        const scratch_mark mark = w->scratch;
        const int updates = w->known.updates;
        const box out = output_box(w, o, slices);
        w->report.output = o->array - FP_INPUTS;
        if (o->finish)
            o->finish(w, o, slices, state, out);
        else
            deliver(w, out, state->values);
        release(w, mark, updates);
    }
}

/* What is left to do once an output holds its statistic. */
static void settle_outputs(worker *w, const output_plan *outputs, slice *slices, bool redoes, bool is_filled) {
    FOR_OUTPUTS (o, outputs) {
        if (RARELY(redoes && o->redo)) redo_nonfinite(w, o, slices);
        if (RARELY(o->asked->clamp.applies)) clamp(w, o, slices);
        if (RARELY(o->asked->shortfall.reserves_fill)) keep_apart_from_fill(w, o, slices);
        if (RARELY(o->min_count) && (redoes || !is_filled)) fill_short_windows(w, o, slices);
    }
}

void reduce_tile_part(worker *w, slice *slices) {
    const scratch_mark mark = w->scratch;
    FOR_STATES (s, w->call_plan) {
        enter_state(w, s);
        w->reductions = 0;
        if (s != w->call_plan->counts || counts_take_a_walk(w)) reduce_state(w, slices);
        if (s->may_redo) header_of(w, 0)->has_doubts = is_doubtful(w);
        w->scratch = mark;
    }
}

void compute_outputs(worker *w, slice *slices) {
    const fp_plan *const plan = w->call_plan;
    w->known.counts.data = NULL;
    w->known.enough_for = 0;
    w->known.updates = 0;
    FOR_STATES (s, plan) {
        if (s == plan->counts) break;
        const scratch_mark mark = w->scratch;
        const int updates = w->known.updates;
        enter_state(w, s);
        const reduced state = reduce_state(w, slices);
        write_outputs(w, s->outputs, slices, &state);
        settle_outputs(w, s->outputs, slices, s->may_redo && is_doubtful(w), state.is_filled);
        release(w, mark, updates);
    }
    enter_state(w, plan->states);
    if (!plan->stateless) return;
    write_outputs(w, plan->stateless, slices, &(reduced){0});
    settle_outputs(w, plan->stateless, slices, false, false);
}
