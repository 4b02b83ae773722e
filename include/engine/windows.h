/* Where windows lie along one axis. */
#pragma once

#include "types.h"

/* One axis of a tile: outputs [first, first + count), and the inputs [low, high) that they are reduced over. */
typedef struct {
    const fp_window *window;
    int64_t first, count, low, high;
    double sample; /* of fractional windows */
    bool wide_sample;
    /* Unless `gap` is 0, the inputs are closed up: they come in runs of the window's dilation, with so many left out
     * between each two. */
    int64_t gap;
} slice;

/* A window's taps within the slice's inputs: `count` of them, tap_step apart. */
typedef struct {
    int64_t first, count;
} taps;

/* Regular windows without the taps that all of them miss. Output o of the slice has taps start + o*stride + j*dilation,
 * relative to the slice's inputs, which they overhang by `lead` and `trail`. */
typedef struct {
    int64_t start, taps, stride, dilation, lead, trail;
} lattice;

INLINE int64_t gcd(int64_t a, int64_t b) {
    for (int64_t rest; b > 1; a = b, b = rest) rest = a % b;
    return b ? 1 : a;
}

/* Windows whose kind says all there is to know of their taps. */
INLINE fp_window plain_window(fp_window_kind kind, int64_t length, int64_t count) {
    return (fp_window){kind, length, count, .kernel = 1, .stride = 1, .dilation = 1};
}

INLINE bool has_regions(const fp_window *v) { return v->kind >= FP_OFFSETS; }
INLINE bool has_groups(const fp_window *v) { return v->kind == FP_OFFSETS || v->kind == FP_IDS; }

/* Where `count` equal cells tile `length` inputs: the whole shares in each of them. A share weighs 1. */
typedef struct {
    int64_t input, cell;
} shares;

INLINE shares shares_of(const fp_window *v) {
    const int64_t common = gcd(v->length, v->count);
    return (shares){v->count / common, v->length / common};
}

INLINE int64_t span_of(const fp_window *v) { return (v->kernel - 1) * v->dilation + 1; }
/* How far the last regular window reaches past the input. */
INLINE int64_t overhang(const fp_window *v) { return (v->count - 1) * v->stride - v->length - v->before + span_of(v); }
/* Whether windows may differ in their count of real taps. */
INLINE bool is_clipped(const fp_window *v) {
    return v->kind == FP_ADAPTIVE || has_groups(v) || v->kind == FP_SPANS ||
           (v->kind == FP_REGULAR && (v->before > 0 || overhang(v) > 0));
}
INLINE int64_t tap_step(const fp_window *v) {
    return v->kind == FP_ADJOINT ? v->dilation / gcd(v->stride, v->dilation) : v->dilation;
}
/* Of regular windows, and of undilated adjoints, every `period`-th has its taps on the same grid, so many further on.
 */
INLINE int64_t period_of(const fp_window *v) {
    return v->kind == FP_ADJOINT ? v->stride : v->dilation / gcd(v->stride, v->dilation);
}
INLINE int64_t taps_between(const fp_window *v) {
    return v->kind == FP_ADJOINT ? 1 : v->stride / gcd(v->stride, v->dilation);
}
INLINE int64_t reach_of(lattice l) { return (l.taps - 1) * l.dilation + 1; }
INLINE double inputs_per_output(const fp_window *v) { return (double)v->length / (double)v->count; }

int64_t max_taps(const fp_window *v);
int64_t inputs_of(const fp_window *v, int64_t outputs);
int64_t padded_taps_of(const fp_window *v, int64_t output);
fp_window adjoint_of(fp_window v);

void aim(slice *s, int64_t first, int64_t count);
void confine(slice *s, int64_t low, int64_t high);
void narrow_slice(slice *s, int64_t first, int64_t count);
taps taps_of(const slice *s, int64_t output);
range list_windows(const slice *s, int64_t unit, range *windows);
lattice lattice_of(const slice *s);
track track_of(const slice *s, int64_t phase, int64_t *first_tap);
range unclipped_outputs(const slice *s);
bool is_unclipped(const slice *s);
int64_t uniform_taps(const slice *slices, int rank);
