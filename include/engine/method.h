/* A method is one way to run a pass. Its record is all that the planner and the executor know of it. */
#pragma once

#include "engine/sweeps.h"
#include "engine/thresholds.h"

struct method {
    method_id id;
    state_kind kind;
    bool along_row;     /* vectors run along the row, which is the pass's last axis; else behind the pass's axes */
    bool widens;        /* it loads the narrower formats that its kernels have; else they are converted for it */
    bool omits_nan;     /* of those formats, it loads only the accumulator's with NaN as 0 */
    bool has_epilogue;  /* as a last pass, it can make the results too */
    bool fetches;       /* it takes the source as it lies, and reads it a window or a block at a time */
    bool wants_margins; /* which the pass before then writes around each row */
    bool goes_first;    /* with several axes it keeps up with memory, and leaves the other passes less to do */
    bool mergeable;     /* it gains so little from sharing that another pass may as well load its taps */
    bool takes_indices; /* it may follow another argmax pass */

    /* Whether it is right for the pass, in bounded scratch. The planner asks for the whole array, and the executor
     * again for each tile, which takes the fallback if the answer has changed. NULL is always. */
    bool (*applies)(const pass *);
    const method *fallback;
    box (*run)(worker *, const pass *, box src, const destination *to);

    /* The rest is asked only by the planner, of a pass that it applies to. Each may be NULL. */
    bool (*pays)(const pass *); /* whether it is worth pricing at all */
    /* Of all results along the last axis, with so many elements behind it. Quantiles and modes are priced by
     * the result. Without a cost, it wins wherever it pays. */
    double (*cost)(const pass *, double behind);
    /* Whether it beats two passes: `outer` along the first axis, and `inner` along the others. */
    bool (*joins)(const pass *, const method *outer, const method *inner);
    bool (*pays_wide)(const pass *); /* whether it gains from the widest vectors, where a plain pass wouldn't */
    needs (*needs)(const pass *);
};

/* Defines NAME_method, from the file's `run` and the other fields. */
#define METHOD(name, kind, ...) const method name##_method = {ID_##name, kind, .run = run, __VA_ARGS__}
#define DECLARE_METHOD(name) extern const method name##_method;
METHODS(DECLARE_METHOD)

/* list.c: every record, up to a NULL. */
extern const method *const all_methods[];

INLINE bool applies(const method *m, const pass *p) { return !m->applies || m->applies(p); }

/* Whether the method's kernels load that format as it is. */
INLINE bool loads(const method *m, const pass *p, format source) {
    if (m->omits_nan && omits_nan(source)) return true;
    return source == (format)p->acc || (m->widens && (m->kind != VALUES || reducer_of(p, source)));
}

/* Runs the method, or the first of its fallbacks that applies. */
INLINE box run_method(worker *w, const method *m, const pass *p, box src, const destination *to) {
    while (!applies(m, p)) {
        assert(m->fallback);
        m = m->fallback;
    }
    if (!m->fetches && !loads(m, p, src.type)) src = converted(w, src, p->acc);
    return m->run(w, p, src, m->has_epilogue ? to : without_ending(to));
}

/* Whether the pass is likely to be the first, and the source is narrower than the accumulator. */
INLINE bool widens_source(const pass *p) {
    const int first = p->plan->backward ? p->plan->row : first_of(p->plan->pooled);
    return p->plan->state.source != (format)p->acc && p->axes & BIT(first);
}

/* The method's own cost, and that of the copies around it. */
INLINE double cost_of(const method *m, const pass *p, double behind) {
    const fp_window *v = last_window(p);
    const bool converts = widens_source(p) && !loads(m, p, p->plan->state.source);
    const bool copies_out = m->along_row && v->count * behind < p->lanes && !(m->needs && m->needs(p).packs);
    return m->cost(p, behind) + converts * CONVERSION * v->length * behind / p->lanes +
           copies_out * SHORT_ROW * (m->kind == ARGMAX ? 3 : 1);
}

/* What several methods ask of a pass. */

INLINE double scratch_load_cost(const pass *p) { return is_half(p->acc) ? HALF_LOAD : LOAD; }
INLINE double load_cost(const pass *p) { return widens_source(p) ? WIDENING_LOAD : scratch_load_cost(p); }
INLINE bool has_narrow_pixels(const pass *p) { return p->pixel < p->lanes; }
INLINE bool fills_wide_vectors(const pass *p) {
    return p->pixel * p->size % WIDE_BYTES == 0 || p->pixel * p->size >= 4 * WIDE_BYTES;
}
INLINE bool has_adjacent_taps(const pass *p) {
    return !outer_axes(p) && p->pixel == 1 && last_window(p)->dilation == 1;
}
INLINE bool has_several_windows(const pass *p) { return last_window(p)->count > 1; }
INLINE bool has_one_regular_axis(const pass *p) { return !outer_axes(p) && last_window(p)->kind == FP_REGULAR; }
INLINE bool takes_every_other(const pass *p) { return p->pixel == 1 && p->row.stride == 2 && p->row.dilation == 1; }
/* Margins that are stored are at most a few times as long as their row. */
INLINE bool is_short_reach(int64_t reach, int64_t length) { return (reach - 1) / 8 - 64 < length; }
INLINE bool has_short_margins(const pass *p) {
    return p->row.taps > 0 && is_short_reach(reach_of(p->row), last_window(p)->length);
}

/* Of a method along the row that loads each tap once for each vector of results. */
INLINE double row_results_cost(const pass *p, double behind) {
    return vectors_for(p, last_window(p)->count * behind) * (taps_along(p, p->axes) * load_cost(p) + 1) +
           12 * is_clipped(last_window(p));
}
INLINE needs flat_needs(const pass *p) {
    (void)p;
    return (needs){.flat = true};
}
INLINE needs polyphase_needs(const pass *p) {
    return (needs){
        .piece_taps = DIRECT_PIECE, .pads_rows = true, .copies = p->row.stride > 1 || p->row.lead || p->row.trail};
}

/* What a method lends to others, by its file. */

/* direct.c */
void apply_direct(const reducer *kernels, sweep *s);
void visit_direct(worker *w, const sweeper *p, sweep *s);
double direct_cost(const pass *p, double behind, double loads);
double listing_cost(const pass *p, double behind, double per_tap);
bool pays_to_fuse(const pass *p, uint64_t first, uint64_t second, int most_taps, double share);
needs direct_needs(const pass *p);
/* row_direct.c */
box with_margins(worker *w, pass *p, box src);
double loads_for(double taps);
double every_pixel_cost(const pass *p, double behind, double loads);
needs every_pixel_needs(const pass *p);
/* blocked_rows.c */
int64_t first_row(const slice *axis);
bool fits_row_blocks(const pass *p);
/* horizontal.c */
char *reduce_windows(worker *w, const pass *p, window_list all);
needs horizontal_needs(const pass *p);
/* upsample.c */
bool doubles_length(const fp_window *v);
/* argmax_direct.c */
box sweep_argmax(worker *w, sweeper *s, argmax_args how, const destination *to);
/* argmax_van_herk.c */
contest_line contest_along(const pass *p, box source, box result, const char *src, char *dst, int64_t phase);
double contest_cost(const pass *p, double cycles);
/* sort_direct.c */
#define NETWORK_TAPS 512 /* beyond which a network, n log(n)**2 per vector, never beats selecting in each window */
void sort_sweep(worker *w, const sweep *s, ptrdiff_t plane_step, const char *counts, fp_type key);
bool fits_network(const pass *p, double taps);
double network_cost(const pass *p, double taps, double run);
box sweep_network(worker *w, sweeper *s);
