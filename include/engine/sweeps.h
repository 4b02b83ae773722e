/* What methods build their passes from: sweeps, within which all windows have the same shape, and rows in scratch. */
#pragma once

#include "engine/boxes.h"
#include "engine/pass.h"

/* How a last pass turns its sums into results. */
typedef struct {
    epilogue_kind kind;
    box divisors;      /* for each result, unless they share one or have none; it may be broadcast */
    epilogue epilogue; /* but for its kernels and the place of the divisors, which the pass fills in */
} ending;

/* Where a pass should put its result, if it can. */
typedef struct {
    const box *target;
    const ending *ending;   /* unless NULL, the target takes only results that went through it */
    variance_rule variance; /* of moments, if there is a target */
    const box *moments;     /* unless NULL, room without gaps that a walk may leave its moments in */
    bool margins;
    int64_t lead, trail; /* pixels around each row, to hold `padding` */
    uint64_t padding;
} destination;

static const destination anywhere = {0};

/* The destination for a kernel that has no epilogue. */
INLINE const destination *without_ending(const destination *to) { return to->ending ? &anywhere : to; }

/* A method's description of a pass, from which `run_sweeps` calls its `visit` for each sweep. */
typedef struct sweeper sweeper;
struct sweeper {
    method_id id; /* the method that is reported */
    const pass *pass;
    box src, dst;
    void (*visit)(worker *, const sweeper *, sweep *);
    const void *context;
    uint64_t axes;   /* reduced section by section */
    uint64_t whole;  /* left to `visit` */
    int64_t row_run; /* if not 0, the row is part of each run, and has the taps below */
    int row_taps;
    const ptrdiff_t *row_offsets;
    bool has_indices;         /* whether the result has indices too */
    int64_t planes;           /* of the result, if it has several */
    bool narrows;             /* `visit` can store the target's type, where that isn't the accumulator */
    const epilogue *epilogue; /* of the sweeps, if `run_sweeps` finds that they can have one */
    const dim *divisors;      /* the steps through its divisors, if it has any */
};

INLINE const reducer *reducer_of(const pass *p, format source) {
    return p->plan->kernels->reducers[p->op][source][p->acc];
}
INLINE const reducer *sweep_kernels(const sweeper *s) { return reducer_of(s->pass, s->src.type); }
/* Those that store the results. */
INLINE const reducer *last_kernels(const sweeper *s) { return s->epilogue ? s->epilogue->kernels : sweep_kernels(s); }
INLINE ptrdiff_t divisor_step(const sweeper *s, int axis) { return s->divisors ? s->divisors[axis].step : 0; }
INLINE char *indices_at(const sweeper *s, const char *dst) {
    return s->dst.indices + (dst - s->dst.data) / size_of(s->dst.type) * s->dst.index_size;
}

/* A section: a stretch of windows of one shape, along one axis. It has the outputs first + i*stride for i < count, each
 * with `taps` taps from start + i*advance on. Both count from the start of their slice. */
typedef struct {
    int64_t first, count, stride, start, advance, taps;
} section;

/* sections.c */
int sections_of(worker *w, const slice *s, section **found);

/* rows.c. A row_writer writes so many `rows` of a job's result, from its `first` on. */
typedef void row_writer(worker *w, const void *job, char *dst, loop rows, int64_t first);
box new_pitched(worker *w, const dim *extents, format type, int inner, int64_t pitch, int64_t lead);
box new_rows(worker *w, const dim *extents, format type, const destination *to);
void pad_rows(worker *w, box rows, int64_t pixels, const destination *to);
destination margins_for(const pass *p);
box overstepping_rows(worker *w, const dim *extents, fp_type type, const destination *to, row_writer *write,
                      const void *job);

/* sweeps.c */
box run_sweeps(worker *w, sweeper *s, const destination *to);
void run_along_row(worker *w, sweeper *s, int taps, int64_t results);
box sweep_pixels(worker *w, sweeper *s, int taps, const destination *to);

/* phases.c */
void split_phases(worker *w, sweeper *s);
char *new_table(worker *w, const sweeper *s);
void set_table(const sweeper *s, char *table, range outputs, int64_t value, int64_t step);
