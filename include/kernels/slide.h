/* Quantiles and modes of a window that slides over ordinals. A step costs the taps that enter and leave.
 *
 * For quantiles the window is a set with a bit for each ordinal, in which a cursor stays near the last result. For
 * modes each ordinal has a count, and a tournament finds the greatest. */
#pragma once

#include "common.h"
#include "rank_kernels.h"

#define EACH_BYTE 0x0101010101010101u
#define EXCHANGED_AT_ONCE 128

INLINE void put_key(key_results to, int64_t plane, int64_t at, int64_t key) {
    write_bits(to.size, to.data + plane * to.plane_step + at * to.size, (uint64_t)key);
}

INLINE int64_t missing_key(key_results to) { return (int64_t)highest_bits(signed_of(to.size)); }

/* Of signed integers. */
INLINE int64_t largest_lane(fp_type t, vec v) {
    UNROLLED for (int bytes = VECTOR_BYTES / 2; bytes >= size_of(t); bytes /= 2) v =
        v_max(t, v, v_shift_out(bytes, v, v));
    char lanes[VECTOR_BYTES];
    v_store(lanes, v);
    return read_signed(size_of(t), lanes);
}

INLINE void pause_at(const sliding_window *g, int64_t number) {
    if (RARELY(number && !(number & g->pause_mask))) g->pause(g->worker);
}

/* On the window's way to the o-th, runs `change` for each `place` that it loses, with a `sign` of -1, or gains. The
 * usual step of one place runs `exchange` instead. */
#define MOVE_WINDOW(held, g, o, change, exchange)                                                                      \
    do {                                                                                                               \
        const range next_ = g.spans ? (range){g.spans->starts[o], g.spans->ends[o]} : window_on(g.along, o);           \
        pause_at(&g, o);                                                                                               \
        if (next_.first - held.first == 1 && next_.last - held.last == 1 && held.first < held.last) {                  \
            exchange;                                                                                                  \
        } else {                                                                                                       \
            for (int64_t place = held.first; place < min(next_.first, held.last); place++) {                           \
                const int64_t sign = -1;                                                                               \
                pause_at(&g, place);                                                                                   \
                change;                                                                                                \
            }                                                                                                          \
            for (int64_t place = max(held.last, next_.first); place < next_.last; place++) {                           \
                const int64_t sign = 1;                                                                                \
                pause_at(&g, place);                                                                                   \
                change;                                                                                                \
            }                                                                                                          \
        }                                                                                                              \
        held = next_;                                                                                                  \
    } while (0)

INLINE uint32_t ordinal_at(const sliding_window *g, int64_t place, int64_t tap) {
    return (uint32_t)read_bits(4, g->src + place * g->src_step + g->face[tap]);
}

/* Runs the statement for each tap of the face, with the ordinals that are `lost` and `gained` at those offsets. */
#define FOR_LOST_AND_GAINED(g, leaving, lost_offsets, entering, gained_offsets, statement)                             \
    do {                                                                                                               \
        int64_t tap_ = 0;                                                                                              \
        for (; tap_ + AT_ONCE / 2 <= (g).face_taps; tap_ += AT_ONCE / 2) {                                             \
            uint32_t lost_[AT_ONCE / 2], gained_[AT_ONCE / 2];                                                         \
            UNROLLED for (int j = 0; j < AT_ONCE / 2; j++) {                                                           \
                lost_[j] = (uint32_t)read_bits(4, leaving + lost_offsets[tap_ + j]);                                   \
                gained_[j] = (uint32_t)read_bits(4, entering + gained_offsets[tap_ + j]);                              \
            }                                                                                                          \
            UNROLLED for (int j = 0; j < AT_ONCE / 2; j++) {                                                           \
                const uint32_t lost = lost_[j];                                                                        \
                const uint32_t gained = gained_[j];                                                                    \
                statement;                                                                                             \
            }                                                                                                          \
        }                                                                                                              \
        for (; tap_ < (g).face_taps; tap_++) {                                                                         \
            const uint32_t lost = (uint32_t)read_bits(4, leaving + lost_offsets[tap_]);                                \
            const uint32_t gained = (uint32_t)read_bits(4, entering + gained_offsets[tap_]);                           \
            statement;                                                                                                 \
        }                                                                                                              \
    } while (0)
/* For those at the window's start, and behind its end. */
#define FOR_EXCHANGES(g, held, statement)                                                                              \
    FOR_LOST_AND_GAINED(g, g.src + held.first * g.src_step, g.face, g.src + held.last * g.src_step, g.face, statement)
#define FOR_FACE(g) for (int64_t tap = 0; tap < (g).face_taps; tap++)

/* The same as MOVE_WINDOW for runs of taps. `gain` runs for each `ordinal` of the first window, and `exchange` for each
 * `window` that moves on by one place. */
#define MOVE_RUNS(g, o, gain, exchange)                                                                                \
    do {                                                                                                               \
        pause_at(&g, o);                                                                                               \
        for (int64_t run_ = 0; !o && run_ < g.face_taps; run_++) {                                                     \
            for (ptrdiff_t at_ = g.face[run_]; at_ < g.run_ends[run_]; at_ += g.src_step) {                            \
                const uint32_t ordinal = (uint32_t)read_bits(4, g.src + at_);                                          \
                gain;                                                                                                  \
            }                                                                                                          \
        }                                                                                                              \
        for (int64_t place_ = (o - 1) * g.along.advance; o && place_ < o * g.along.advance; place_++) {                \
            const char *const window = g.src + place_ * g.src_step;                                                    \
            exchange;                                                                                                  \
        }                                                                                                              \
    } while (0)
#define FOR_RUN_ENDS(g, statement) FOR_LOST_AND_GAINED(g, window, g.face, window, g.run_ends, statement)

typedef struct {
    uint64_t *bits;
    uint32_t *counts[MAX_SET_LEVELS]; /* let the cursor leap over gaps */
    int levels;
    int64_t word, below; /* the cursor, and the members in the words before it */
    int64_t nans, missing;
} ordinal_set;

INLINE void toggle(ordinal_set *s, const ordinals *all, bool plain, int64_t ordinal, int64_t sign) {
    const int64_t word = ordinal >> 6;
    s->bits[word] ^= (uint64_t)1 << (ordinal & 63);
    s->below += sign * (word < s->word);
    if (plain) return;
    s->nans += sign * (ordinal < all->numbers.first);
    s->missing += sign * (ordinal >= all->numbers.last);
    for (int level = 0; level < s->levels; level++) s->counts[level][word >> FANOUT_BITS * (level + 1)] += sign;
}

INLINE void exchange_members(ordinal_set *s, const ordinals *all, bool plain, int64_t lost, int64_t gained) {
    toggle(s, all, plain, lost, -1);
    toggle(s, all, plain, gained, 1);
}

/* Some of the ordinals that a step exchanges. Up to a whole vector, the two lists end alike. */
typedef struct {
    uint32_t lost[EXCHANGED_AT_ONCE], gained[EXCHANGED_AT_ONCE];
    int64_t count;
} exchanged;

/* How many more ordinals below the limit are gained than lost. */
INLINE int64_t gain_below(const exchanged *e, int64_t limit) {
    const vec signs = v_splat(FP_I32, sign_bit(FP_I32));
    const vec bound = v_xor(v_splat(FP_I32, limit), signs);
    int64_t gain = 0;
    for (int64_t i = 0; i < e->count; i += lanes_of(FP_I32)) {
        gain += __builtin_popcountll(m_bits(FP_I32, v_greater(FP_I32, bound, v_xor(v_load(e->gained + i), signs))));
        gain -= __builtin_popcountll(m_bits(FP_I32, v_greater(FP_I32, bound, v_xor(v_load(e->lost + i), signs))));
    }
    return gain;
}

INLINE void exchange_many(ordinal_set *s, const ordinals *all, bool plain, const exchanged *e) {
    uint64_t *const bits = s->bits;
    for (int64_t i = 0; i < e->count; i++) {
        const uint32_t lost = e->lost[i];
        const uint32_t gained = e->gained[i];
        bits[lost >> 6] ^= (uint64_t)1 << (lost & 63);
        bits[gained >> 6] ^= (uint64_t)1 << (gained & 63);
    }
    s->below += gain_below(e, 64 * s->word);
    if (plain) return;
    s->nans += gain_below(e, all->numbers.first);
    s->missing -= gain_below(e, all->numbers.last);
    for (int level = 0; level < s->levels; level++) {
        const int shift = 6 + FANOUT_BITS * (level + 1);
        for (int64_t i = 0; i < e->count; i++) {
            s->counts[level][(uint64_t)e->lost[i] >> shift]--;
            s->counts[level][(uint64_t)e->gained[i] >> shift]++;
        }
    }
}

/* One step of a wide face. Only the bits change one by one; vectors count the rest. */
INLINE void exchange_face(ordinal_set *s, const ordinals *all, bool plain, const sliding_window *g, const char *leaving,
                          const char *entering, const ptrdiff_t *gained_offsets) {
    for (int64_t done = 0; done < g->face_taps; done += EXCHANGED_AT_ONCE) {
        exchanged e;
        e.count = min(g->face_taps - done, EXCHANGED_AT_ONCE);
        const int64_t last_vector = (e.count - 1) / lanes_of(FP_I32) * lanes_of(FP_I32);
        v_store(e.lost + last_vector, v_zero());
        v_store(e.gained + last_vector, v_zero());
        for (int64_t i = 0; i < e.count; i++) {
            e.lost[i] = (uint32_t)read_bits(4, leaving + g->face[done + i]);
            e.gained[i] = (uint32_t)read_bits(4, entering + gained_offsets[done + i]);
        }
        exchange_many(s, all, plain, &e);
    }
}

/* Moves a box on by one place. A narrow face, such as a series has, doesn't repay the vectors. */
INLINE void step_box(ordinal_set *s, const ordinals *all, bool plain, const sliding_window *g, range held) {
    const char *const leaving = g->src + held.first * g->src_step;
    const char *const entering = g->src + held.last * g->src_step;
    if (g->face_taps >= WIDE_FACE)
        exchange_face(s, all, plain, g, leaving, entering, g->face);
    else
        FOR_EXCHANGES((*g), held, exchange_members(s, all, plain, lost, gained));
}

/* The same for runs, whose `window` starts there. */
INLINE void step_runs(ordinal_set *s, const ordinals *all, bool plain, const sliding_window *g, const char *window) {
    if (g->face_taps >= WIDE_FACE)
        exchange_face(s, all, plain, g, window, window, g->run_ends);
    else
        FOR_RUN_ENDS((*g), exchange_members(s, all, plain, lost, gained));
}

/* Of a word's bytes, which rise, those that are at most `limit`. All are below 128. */
INLINE int bytes_up_to(uint64_t bytes, uint64_t limit) {
    return __builtin_popcountll(((limit * EACH_BYTE | 0x80 * EACH_BYTE) - bytes) & 0x80 * EACH_BYTE);
}

/* The position of the set bit that has so many below it. Some CPUs without AVX-512 are slow to deposit bits. */
INLINE int nth_bit(uint64_t bits, int64_t below) {
#if defined(__BMI2__) && VECTOR_BYTES == 64
    return __builtin_ctzll(_pdep_u64((uint64_t)1 << below, bits));
#else
    uint64_t sums = bits - (bits >> 1 & 0x55 * EACH_BYTE);
    sums = (sums & 0x33 * EACH_BYTE) + (sums >> 2 & 0x33 * EACH_BYTE);
    sums = ((sums + (sums >> 4)) & 0x0f * EACH_BYTE) * EACH_BYTE;
    const int first = 8 * bytes_up_to(sums, below);
    const uint64_t apart =
        ((((bits >> first & 0xff) * EACH_BYTE & 0x8040201008040201) + 0x7f * EACH_BYTE) >> 7) & EACH_BYTE;
    return first + bytes_up_to(apart * EACH_BYTE, below - (sums << 8 >> first & 0xff));
#endif
}

/* Moves the cursor over one word, or over as large a group of them as leaves it short of the place. */
INLINE void leap(ordinal_set *s, bool plain, int64_t place, bool back) {
    int64_t words = 1;
    int64_t members = __builtin_popcountll(s->bits[s->word - back]);
    for (int level = 0; !plain && level < s->levels && s->word % (words << FANOUT_BITS) == 0; level++) {
        const int64_t more = s->counts[level][(s->word >> FANOUT_BITS * (level + 1)) - back];
        if (back ? s->below - more <= place : s->below + more > place) break;
        words <<= FANOUT_BITS;
        members = more;
    }
    s->word += back ? -words : words;
    s->below += back ? -members : members;
}

/* The member that has so many below it. */
INLINE int64_t member_at(ordinal_set *s, bool plain, int64_t place) {
    while (s->below > place) leap(s, plain, place, true);
    while (s->below + __builtin_popcountll(s->bits[s->word]) <= place) leap(s, plain, place, false);
    return 64 * s->word + nth_bit(s->bits[s->word], place - s->below);
}

INLINE int64_t taps_held(bool has_runs, const sliding_window *g, range held) {
    return has_runs ? g->along.taps : (held.last - held.first) * g->face_taps;
}

/* With `plain`, all ordinals are numbers and the set has no levels. If it `has_runs`, the window is those. */
INLINE void slide_set_of(bool plain, bool has_runs, sliding_window g, ordinals all, fp_quantile quantile) {
    const int64_t words = set_words(all.count);
    const int64_t nothing = missing_key(g.to);
    ordinal_set s = {
        .bits = (uint64_t *)all.memory, .counts = {(uint32_t *)(all.memory + 8 * words)}, .levels = all.levels};
    for (int level = 1; level < s.levels; level++)
        s.counts[level] = s.counts[level - 1] + (words >> FANOUT_BITS * level) + 1;
    range held = {0, 0};
    places wanted = {0, 0};
    int64_t valid_before = 0;
    for (int64_t o = 0; o < g.along.count; o++) {
        if (has_runs)
            MOVE_RUNS(g, o, toggle(&s, &all, plain, ordinal, 1), step_runs(&s, &all, plain, &g, window));
        else
            MOVE_WINDOW(held, g, o, FOR_FACE (g) toggle(&s, &all, plain, ordinal_at(&g, place, tap), sign),
                        step_box(&s, &all, plain, &g, held));
        const int64_t valid = taps_held(has_runs, &g, held) - s.missing;
        int64_t lower = nothing;
        int64_t upper = nothing;
        if (valid) {
            if (valid != valid_before) wanted = places_of(quantile, valid);
            valid_before = valid;
            lower = all.keys[s.nans ? 0 : member_at(&s, plain, wanted.lower)];
            upper = wanted.upper > wanted.lower && !s.nans ? all.keys[member_at(&s, plain, wanted.upper)] : lower;
        }
        put_key(g.to, 0, o * g.to.step, lower);
        put_key(g.to, 1, o * g.to.step, upper);
    }
}

static void slide_set(const sliding_window *g, const ordinals *all, fp_quantile quantile) {
    assert(all->levels <= MAX_SET_LEVELS);
    static const ptrdiff_t here = 0;
    const bool plain = !all->levels && !g->has_padding && all->numbers.last - all->numbers.first == all->count;
    if (g->run_ends && plain) {
        slide_set_of(true, true, *g, *all, quantile);
    } else if (g->run_ends) {
        slide_set_of(false, true, *g, *all, quantile);
    } else if (!plain) {
        slide_set_of(false, false, *g, *all, quantile);
    } else if (g->face_taps > 1) {
        slide_set_of(true, false, *g, *all, quantile);
    } else { /* a series, whose face is then a constant */
        sliding_window series = *g;
        series.src += g->face[0];
        series.face = &here;
        series.face_taps = 1;
        slide_set_of(true, false, series, *all, quantile);
    }
}

/* A binary tree over the counts. A node is no less than any score below it, but isn't lowered until it misleads. */
typedef struct {
    uint64_t *nodes;
    uint32_t *counts;
    int64_t leaves, missing;
} tournament;

/* Of equal counts, the least ordinal wins. */
INLINE uint64_t score_of(const tournament *t, uint32_t ordinal) {
    return (uint64_t)t->counts[ordinal] << 32 | ~ordinal;
}

INLINE void vote(tournament *t, int64_t valid_end, uint32_t ordinal, int64_t sign) {
    if (ordinal >= valid_end) {
        t->missing += sign;
        return;
    }
    t->counts[ordinal] += sign;
    const uint64_t score = score_of(t, ordinal);
    for (int64_t node = (t->leaves + ordinal) / 2; sign > 0 && node && t->nodes[node] < score; node /= 2)
        t->nodes[node] = score;
}

INLINE void exchange_votes(tournament *t, int64_t valid_end, uint32_t lost, uint32_t gained) {
    if (lost == gained) return;
    vote(t, valid_end, lost, -1);
    vote(t, valid_end, gained, 1);
}

/* The ordinal with the greatest count. Nodes that promise more than their ordinal has are lowered on the way. */
INLINE uint32_t champion(tournament *t) {
    for (;;) {
        const uint32_t ordinal = ~(uint32_t)t->nodes[1];
        uint64_t best = score_of(t, ordinal);
        uint64_t rival = score_of(t, ordinal ^ 1);
        if (best == t->nodes[1]) return ordinal;
        for (int64_t node = (t->leaves + ordinal) / 2; node; node /= 2) {
            best = best > rival ? best : rival;
            t->nodes[node] = best;
            rival = t->nodes[node ^ 1];
        }
    }
}

static void slide_tournament(const sliding_window *given, const ordinals *all) {
    const sliding_window g = *given;
    const int64_t leaves = tournament_leaves(all->count);
    const int64_t valid_end = all->numbers.last;
    tournament t = {(uint64_t *)all->memory, (uint32_t *)(all->memory + 8 * leaves), leaves, 0};
    range held = {0, 0};
    for (int64_t o = 0; o < g.along.count; o++) {
        if (g.run_ends)
            MOVE_RUNS(g, o, vote(&t, valid_end, ordinal, 1),
                      FOR_RUN_ENDS(g, exchange_votes(&t, valid_end, lost, gained)));
        else
            MOVE_WINDOW(held, g, o, FOR_FACE (g) vote(&t, valid_end, ordinal_at(&g, place, tap), sign),
                        FOR_EXCHANGES(g, held, exchange_votes(&t, valid_end, lost, gained)));
        const int64_t valid = taps_held(g.run_ends, &g, held) - t.missing;
        const bool has_nan = all->numbers.first && t.counts[0];
        put_key(g.to, 0, o * g.to.step, valid ? all->keys[has_nan ? 0 : champion(&t)] : missing_key(g.to));
    }
}
