/* Quantiles and modes of long windows, one at a time: see tile/selection.c. */
#include "engine/method.h"
#include "engine/ranks.h"

/* Gives planes of keys that are as wide as the data, whatever the accumulator. */
static box run(worker *w, const pass *p, box inputs, const destination *to) {
    (void)to;
    const int size = size_of(inputs.type);
    const box keys = new_planes(w, dims_of(w, p->slices, OUTPUTS), signed_of(size), key_planes(&w->plan->wanted));
    selection how = new_selection(w);
    int64_t *const at = origin(w);
    char *next = keys.data;
    const scratch_mark mark = w->scratch;
    do {
        const box taps = gathered(w, window_of(w, inputs, p->slices, at));
        turn_into_keys(w, taps);
        const key_list all = {taps.data, volume(w, taps.dim, 0), size};
        select_keys(w, &how, all, valid_keys(w, all), next, keys.plane_step);
        next += size;
        w->scratch = mark;
    } while (advance(at, keys.dim, w->rank));
    ran(w, ID_select);
    return keys;
}

static double cost(const pass *p, double behind) {
    (void)behind;
    return selecting_cost(p->plan, taps_along(p, p->axes));
}

METHOD(select, SORTED, .fetches = true, .cost = cost);
