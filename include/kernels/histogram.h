/* Quantiles and modes of bytes at a cost that doesn't grow with the window (Perreault and Hébert).
 *
 * Each column has a coarse histogram, and a fine one for each coarse bin. A window's are the sums of its columns'. Its
 * fine ones are brought up to date only when they are needed. All are cumulative, so a search is one comparison. */
#pragma once

#include "slide.h"

/* `t` counts, and holds a window's taps. */
INLINE int bins_of(fp_type t) { return (int)max(16, lanes_of(t)); }
INLINE int histogram_bytes(fp_type t) { return bins_of(t) * size_of(t); }
#define FOR_PARTS(v, t) UNROLLED for (int v = 0; v < histogram_bytes(t) / VECTOR_BYTES; v++)

typedef struct {
    vec part[64 / VECTOR_BYTES];
} histogram;

INLINE void add_histogram(fp_type t, histogram *to, const char *other, int sign) {
    FOR_PARTS (v, t) {
        const vec more = v_load(other + v * VECTOR_BYTES);
        to->part[v] = sign > 0 ? v_add(t, to->part[v], more) : v_sub(t, to->part[v], more);
    }
}

/* Counts one key in that bin, and so in all behind it. */
INLINE void count_in(fp_type t, char *counts, int64_t bin, int sign) {
    FOR_PARTS (v, t) {
        char *const p = counts + v * VECTOR_BYTES;
        const vec minus_one = v_trailing(t, bin - v * lanes_of(t));
        v_store(p, sign > 0 ? v_sub(t, v_load(p), minus_one) : v_add(t, v_load(p), minus_one));
    }
}

/* The bins whose count is at most `place`: which is the bin of the key that has so many below it. */
INLINE int bin_at(fp_type t, const histogram *h, int64_t place) {
    int bin = bins_of(t);
    FOR_PARTS (v, t) bin -= m_count(t, v_greater(t, h->part[v], v_splat(t, place)));
    return bin;
}

INLINE int64_t largest_in(fp_type t, const histogram *h) {
    vec largest = h->part[0];
    FOR_PARTS (v, t) largest = v_max(t, largest, h->part[v]);
    return largest_lane(t, largest);
}

/* Given that there is one. */
INLINE int first_bin_with(fp_type t, const histogram *h, int64_t count) {
    uint64_t equal = 0;
    FOR_PARTS (v, t) equal |= m_bits(t, v_equal(t, h->part[v], v_splat(t, count))) << v * lanes_of(t);
    return __builtin_ctzll(equal);
}

/* The coarse histograms of all columns come first, then the fine ones of each bin. */
INLINE char *column_histograms(fp_type t, const columns_of_keys *c, int64_t level) {
    return c->memory + level * c->across.length * histogram_bytes(t);
}

INLINE void count_key(fp_type t, const columns_of_keys *c, int64_t column, uint8_t bits, int sign) {
    const unsigned key = bits ^ 0x80;
    const unsigned bins = bins_of(t);
    if (key == 255 && c->missing) return;
    count_in(t, c->memory + column * histogram_bytes(t), key / bins, sign);
    count_in(t, column_histograms(t, c, 1 + key / bins) + column * histogram_bytes(t), key % bins, sign);
}

INLINE void count_row(fp_type t, const sliding_window *g, columns_of_keys c, int64_t place, int sign) {
    FOR_FACE (*g) {
        const char *src = g->src + place * g->src_step + g->face[tap];
        int64_t column = 0;
        for (; column + AT_ONCE <= c.across.length; column += AT_ONCE) {
            const uint64_t keys = read_bits(AT_ONCE, src + column);
            UNROLLED for (int j = 0; j < AT_ONCE; j++) count_key(t, &c, column + j, (uint8_t)(keys >> 8 * j), sign);
        }
        for (; column < c.across.length; column++) count_key(t, &c, column, src[column], sign);
    }
}

INLINE void exchange_rows(fp_type t, const sliding_window *g, columns_of_keys c, range held) {
    count_row(t, g, c, held.first, -1);
    count_row(t, g, c, held.last, 1);
}

/* A window's histogram at one level, and the columns that it has. */
typedef struct {
    histogram counts;
    range columns;
} window_histogram;

INLINE void catch_up(fp_type t, window_histogram *h, const char *columns, range now) {
    histogram counts = h->counts;
    range held = h->columns;
    if (now.first - held.first == 1 && now.last - held.last == 1) {
        add_histogram(t, &counts, columns + held.first * histogram_bytes(t), -1);
        add_histogram(t, &counts, columns + held.last * histogram_bytes(t), 1);
    } else {
        if (now.first - held.first >= held.last - now.first) { /* it is quicker to start again */
            FOR_PARTS (v, t) counts.part[v] = v_zero();
            held = (range){now.first, now.first};
        }
        for (int64_t i = held.first; i < now.first; i++)
            add_histogram(t, &counts, columns + i * histogram_bytes(t), -1);
        for (int64_t i = held.last; i < now.last; i++) add_histogram(t, &counts, columns + i * histogram_bytes(t), 1);
    }
    h->counts = counts;
    h->columns = now;
}

/* `before` has the coarse counts, behind a 0. */
INLINE int64_t key_at(fp_type t, const columns_of_keys *c, const window_histogram *coarse, window_histogram *fine,
                      const char *before, int64_t place) {
    const int bin = bin_at(t, &coarse->counts, place);
    catch_up(t, &fine[bin], column_histograms(t, c, 1 + bin), coarse->columns);
    return bin * bins_of(t) - 128 +
           bin_at(t, &fine[bin].counts, place - read_signed(size_of(t), before + bin * size_of(t)));
}

INLINE int64_t count_of_bin(fp_type t, const char *before, int bin) {
    return read_signed(size_of(t), before + (bin + 1) * size_of(t)) -
           read_signed(size_of(t), before + bin * size_of(t));
}

/* Starts from a guess, and looks only into coarse bins that hold as many keys as the best so far has. */
INLINE int64_t mode_from(fp_type t, const columns_of_keys *c, const window_histogram *coarse, window_histogram *fine,
                         const char *before, int64_t guess) {
    const int bins = bins_of(t);
    const int size = size_of(t);
    const int home = (int)(guess + 128) / bins;
    int64_t best = guess + 128;
    int64_t most = 0;
    for (int turn = 0; turn < 256 / bins; turn++) {
        const int bin = turn ^ home;
        if (turn && count_of_bin(t, before, bin) < max(most, 1)) continue;
        catch_up(t, &fine[bin], column_histograms(t, c, 1 + bin), coarse->columns);
        _Alignas(64) char counts[64];
        histogram own;
        FOR_PARTS (v, t) {
            own.part[v] =
                v_sub(t, fine[bin].counts.part[v],
                      v_shift_in(size, v ? fine[bin].counts.part[v - 1] : v_zero(), fine[bin].counts.part[v]));
            v_store(counts + v * VECTOR_BYTES, own.part[v]);
        }
        if (!turn) most = read_signed(size, counts + best % bins * size);
        if (bins - bin_at(t, &own, most - 1) == !turn) continue; /* no rival */
        const int64_t count = largest_in(t, &own);
        const int64_t key = bin * bins + first_bin_with(t, &own, count);
        const bool wins = (count > most) | (key < best);
        best = wins ? key : best;
        most = count;
    }
    return best - 128;
}

/* One row of results: its quantiles, or without one its modes. `to` has their first plane. */
INLINE void rank_row(fp_type t, const fp_quantile *quantile, key_results to, columns_of_keys c) {
    const int size = size_of(t);
    window_histogram coarse = {0};
    window_histogram fine[16];
    for (int bin = 0; bin < 256 / bins_of(t); bin++) fine[bin] = coarse;
    _Alignas(64) char counts[128] = {0};
    const char *const before = counts + 64 - size;
    places wanted = {0, 0};
    int64_t valid_before = 0;
    int64_t last_mode = 0;
    for (int64_t o = 0; o < c.across.count; o++) {
        catch_up(t, &coarse, c.memory, window_on(c.across, o));
        FOR_PARTS (v, t) v_store(counts + 64 + v * VECTOR_BYTES, coarse.counts.part[v]);
        const int64_t valid = read_signed(size, counts + 64 + (256 / bins_of(t) - 1) * size);
        int64_t lower = missing_key(to);
        int64_t upper = lower;
        if (valid && !quantile) {
            last_mode = mode_from(t, &c, &coarse, fine, before, last_mode);
            lower = last_mode;
        } else if (valid) {
            if (valid != valid_before) wanted = places_of(*quantile, valid);
            valid_before = valid;
            lower = key_at(t, &c, &coarse, fine, before, wanted.lower);
            upper = wanted.upper > wanted.lower ? key_at(t, &c, &coarse, fine, before, wanted.upper) : lower;
        }
        put_key(to, 0, o * to.step, lower);
        if (quantile) put_key(to, 1, o * to.step, upper);
    }
}

INLINE void slide_histogram(fp_type t, sliding_window g, columns_of_keys c) {
    assert(g.to.size == 1 && (1 + 256 / bins_of(t)) * histogram_bytes(t) <= HISTOGRAM_BYTES);
    memset(c.memory, 0, (1 + 256 / bins_of(t)) * c.across.length * histogram_bytes(t));
    range held = {0, 0};
    for (int64_t o = 0; o < g.along.count; o++) {
        MOVE_WINDOW(held, g, o, count_row(t, &g, c, place, sign), exchange_rows(t, &g, c, held));
        key_results row = {g.to.data + o * g.to.step, g.to.plane_step, c.dst_step, 1};
        for (int64_t i = 0; i < c.wanted->quantile_count; i++) {
            const fp_quantile quantile = c.wanted->quantiles[i];
            rank_row(t, &quantile, row, c);
            row.data += 2 * row.plane_step;
        }
        if (c.wanted->has_mode) rank_row(t, NULL, row, c);
    }
}
