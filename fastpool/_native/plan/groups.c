/* Cuts the reduction of groups into tiles, pieces and parts, and their gradient into tiles. */
#include "engine/deals.h"
#include "engine/planner.h"

#define PIECE_ROWS 8192          /* more would overflow a group's count of additions; see cells.h */
#define WIDEST_PIXEL 4096        /* bytes, with elements counted as at most WIDEST_ELEMENT */
#define WIDEST_ELEMENT 8         /* bytes in the data. Only a cell's may be wider. */
#define ID_WORK 32               /* bytes that take as long to move as an id takes to read and sort out */
#define STREAK_WORK 256          /* and as a streak takes to start */
#define MERGE_SHARE 8            /* the work of a part, over that of merging its results; two parts may have less */
#define SPARE_PARTS_SHARE 32     /* the same for parts beyond USUAL_TILES */
#define FINISHING_WORK 4         /* times a cell's bytes, that its results take */
#define LEAST_GATHERED 12        /* rows of a group in each part, that pay for copying them together */
#define SORTING_TILES 2          /* that read all ids only to share the work of sorting */
#define LARGE_SORT 8             /* times the most scratch, that such a tile may hold */
#define SMALL_CELL 32            /* bytes, which cost about as much to combine as their id does to read */
#define SAMPLE_BYTES 16          /* in scratch, with the number and the place of its row */
#define MANY_CELLS 6             /* times the most scratch, that such cells may take before all ids are read again */
#define CROWDED_PARTS (16 << 20) /* bytes of two parts' cells, from which those miss L3 */
#define MOST_READINGS 16 /* of the ids, to keep scratch small; half as many if the data is copied each time too */

/* Halves the tile along the outermost of these axes where it can be halved. Returns whether there was one. */
static bool bisect_first(state_plan *plan, int first, int end) {
    while (first < end && plan->axis[first].tile == 1) first++;
    if (first < end) plan->axis[first].tile = ceil_div(plan->axis[first].tile, 2);
    return first < end;
}

/* A piece is a range of row-major indices: an axis is cut only once those before it have single places. */
static void cut_pieces(state_plan *plan, double most_rows) {
    int64_t room = (int64_t)fmax(1, fmin(most_rows, PIECE_ROWS));
    for (int a = plan->row; a >= first_of(plan->pooled); a--) {
        const int64_t length = plan->axis[a].forward.length;
        plan->axis[a].piece = min(room, length);
        room = max(1, room / length);
    }
}

/* Each part has cells for all of a tile's groups, so parts suit few groups. Only uneven offsets need any. */
static void cut_parts(fp_plan *call, bool copies, double rows, double row_bytes, int wanted) {
    const state_plan *const plan = call->states;
    const plan_axis *groups = &plan->axis[plan->row];
    const double data_bytes = tile_volume(plan, 0, plan->rank) / (double)groups->tile * size_of(plan->source_type);
    const double merges = rows * (data_bytes + ID_WORK) / ((double)groups->window.count * (1.5 * row_bytes + 8));
    const bool gathers_well = row_bytes >= SHORT_RUN && !copies;
    const double worth_merging = fmax(fmin(merges / MERGE_SHARE, USUAL_TILES), merges / SPARE_PARTS_SHARE);
    double parts = fmax(worth_merging, gathers_well || merges < MERGE_SHARE / 2 ? 1 : 2);
    parts = fmin(parts, (double)wanted / (double)tile_count(plan));
    const double unevenness = FP_STRETCHES * (double)groups->window.kernel / rows / 2;
    if (groups->window.kind == FP_OFFSETS) parts = fmin(parts, unevenness < 2 ? 1 : unevenness * wanted / FP_STRETCHES);
    call->part_axis = first_of(plan->pooled);
    call->parts = 1 << last_of((int64_t)fmax(1, fmin(parts, (double)plan->axis[call->part_axis].window.length)));
}

/* A tile of groups reads every id. That is cheap beside wide rows that are read in place, or beside many cells. */
static void cut_groups_apart(fp_plan *call, bool copies, double rows, double row_bytes, int wanted) {
    state_plan *const plan = call->states;
    const budget b = budget_of(&plan->tuning);
    plan_axis *const groups = &plan->axis[plan->row];
    const bool by_ids = groups->window.kind == FP_IDS;
    const double cell_bytes = fmax(row_bytes, elements_behind(plan, plan->row) > 1 ? plan->kernels->vector_bytes : 8);
    const double read_bytes = fmin(row_bytes, tile_volume(plan, 0, plan->rank) / (double)groups->tile * WIDEST_ELEMENT);
    const bool is_read_in_place = !copies && first_of(plan->pooled) == plan->row;
    const bool rereading_costs = by_ids && row_bytes <= SMALL_CELL && rows >= 2 * (double)groups->window.count;
    const double most_bytes = rereading_costs ? MANY_CELLS * b.most : b.most;
    for (int64_t tiles = 2; groups->tile > 1; tiles *= 2) {
        const double bytes = (double)groups->tile * cell_bytes;
        const bool too_few = tile_count(plan) * (by_ids ? call->parts : 1) < wanted;
        const bool cheap = !by_ids || (call->parts == 1 && is_read_in_place && tiles * ID_WORK <= read_bytes);
        const bool crowded = bytes > most_bytes && (groups->tile > 2 * rows || tiles <= MOST_READINGS >> copies);
        if (!(cheap && (too_few || bytes > b.near / 2)) && !crowded) return;
        groups->tile = ceil_div(groups->tile, 2);
    }
}

/* For single elements by ids, whose cells are too many for more parts. Two tiles each read all ids, but have half the
 * cells of two parts, and merge none. */
static void halve_groups(fp_plan *call, double row_bytes, int wanted) {
    state_plan *const plan = call->states;
    plan_axis *const groups = &plan->axis[plan->row];
    const bool has_single_elements = tile_count(plan) == 1 && tile_volume(plan, 0, plan->rank) == (double)groups->tile;
    if (groups->window.kind != FP_IDS || !has_single_elements || wanted == 1 || call->parts > 2) return;
    if (call->parts == 2 && 2 * (double)groups->tile * row_bytes <= CROWDED_PARTS) return;
    call->parts = 1;
    groups->tile = ceil_div(groups->tile, 2);
}

/* Pixels and planes few enough that a piece holds many rows. */
static void cut_kept_axes(state_plan *plan, budget b, int size, double rows) {
    const int inner = plan->row + 1;
    while (tile_volume(plan, inner, plan->rank) > fmin((double)WIDEST_PIXEL / min(size, WIDEST_ELEMENT), b.near / size))
        bisect_first(plan, inner, plan->rank);
    while (tile_volume(plan, 0, plan->rank) * size * fmin(rows, PIECE_ROWS / 4) > b.near)
        if (!bisect_first(plan, 0, first_of(plan->pooled))) return;
}

/* Cuts planes and pixels further, where groups and parts leave threads idle. */
static void share_kept_axes(state_plan *plan, int parts, int wanted) {
    const int inner = plan->row + 1;
    const int size = size_of(plan->source_type);
    while (tile_count(plan) * parts < wanted) {
        const bool wide = tile_volume(plan, inner, plan->rank) * size >= SHORT_RUN;
        if (!bisect_first(plan, 0, first_of(plan->pooled)) && !(wide && bisect_first(plan, inner, plan->rank))) return;
    }
}

/* A tile holds all of its groups' inputs. Planes and pixels are cut first, since each tile of groups reads all ids. */
static void cut_for_sorting(state_plan *plan, budget b, double rows, int wanted) {
    const int size = size_of(plan->source_type);
    const int inner = plan->row + 1;
    plan_axis *const groups = &plan->axis[plan->row];
    const bool by_ids = groups->window.kind == FP_IDS;
    for (int64_t readings = 1;;) {
        const double share = (double)groups->tile / (double)groups->window.count;
        const double bytes = rows * share * size * tile_volume(plan, 0, plan->rank) / (double)groups->tile;
        if (bytes <= b.most && tile_count(plan) >= wanted) return;
        const bool is_wide = tile_volume(plan, inner, plan->rank) * size >= SHORT_RUN;
        if (bisect_first(plan, 0, first_of(plan->pooled)) || (is_wide && bisect_first(plan, inner, plan->rank)))
            continue;
        const bool has_enough =
            bytes <= LARGE_SORT * b.most ? tile_count(plan) >= SORTING_TILES : readings >= MOST_READINGS;
        if (groups->tile == 1 || (by_ids && has_enough)) return;
        groups->tile = ceil_div(groups->tile, 2);
        readings *= 2;
    }
}

/* The bytes that a part of sorted keys takes: see windows/group_order.c. */
static double kept_bytes(const state_plan *plan, int parts, double rows) {
    const double length = (double)plan->axis[first_of(plan->pooled)].window.length;
    const double elements = ceil(length / parts) * rows / length * elements_behind(plan, plan->row);
    const double starts = 8.0 * ((double)plan->axis[plan->row].window.count + 1);
    return starts + elements * (size_of(plan->source_type) + plan->masked);
}

/* Narrow rows by ids are better sorted in parts, if all fit in memory: each id is then read once. Returns whether they
 * are. */
static bool sort_in_parts(fp_plan *call, budget b, double rows, int wanted) {
    const state_plan *const plan = call->states;
    const fp_window *const groups = &plan->axis[plan->row].window;
    const double pixel_bytes = elements_behind(plan, plan->row) * size_of(plan->source_type);
    if (groups->kind != FP_IDS || first_of(plan->pooled) || pixel_bytes >= SHORT_RUN) return false;
    const double most = fmin(rows / (double)groups->count / LEAST_GATHERED, (double)plan->axis->window.length);
    const int parts = 1 << last_of((int64_t)fmax(1, fmin(most, wanted)));
    const bool fits =
        plan->tuning.small_tiles || parts * kept_bytes(plan, parts, rows) <= SORTING_TILES * LARGE_SORT * b.most;
    if (parts == 1 || !fits || tile_count(plan) > 1) return false;
    call->parts = parts;
    cut_portions_of(call, ceil_div(groups->count, wanted));
    return true;
}

/* Many results are finished by several threads too. */
static void cut_portions(fp_plan *call, budget b, double row_bytes) {
    const state_plan *const plan = call->states;
    const int64_t groups = plan->axis[plan->row].tile;
    const bool are_alike = plan->axis[plan->row].window.count == groups;
    if (call->parts > 1 && are_alike && tile_volume(plan, 0, plan->row) == 1)
        cut_portions_of(call, ceil_div(groups, tiles_for(b, FINISHING_WORK * (double)groups * row_bytes)));
}

static void plan_copies(state_plan *plan) {
    const state *const s = &plan->state;
    plan->staged = plan->operand[plan->source].swapped;
    const bool enters_copied = enters_by_copy(s) && !(s->takes_factors && has_weights_by_row(plan));
    const bool loads_floats =
        s->kind == MOMENTS && s->enters_in_place && !s->has_pairs && elements_behind(plan, plan->row) > 1;
    const bool is_converted =
        s->kind == MOMENTS || plan->source_type != s->acc || size_of(s->source) != size_of(s->acc);
    plan->copies = plan->staged || enters_copied || (is_converted && !loads_floats) ||
                   !is_contiguous(plan, plan->source, plan->row + 1);
}

/* The bytes of one element's cell. Moments take four numbers. */
static int cell_size(const state *s) { return size_of(s->acc) * (s->kind == VALUES ? 1 : s->kind == ARGMAX ? 2 : 4); }

static bool sorts_keys(const fp_plan *call) {
    FOR_STATES (s, call)
        if (s->state.kind == SORTED) return true;
    return false;
}

static void share_cuts(fp_plan *call) {
    const state_plan *const first = call->states;
    for (state_plan *s = first->next; s; s = s->next) {
        FOR_AXES (a, s) {
            s->axis[a].tile = first->axis[a].tile;
            s->axis[a].piece = first->axis[a].piece;
        }
    }
}

static void make_slots(fp_plan *call, double rows) {
    const state_plan *const plan = call->states;
    const int64_t results = (int64_t)tile_volume(plan, 0, plan->rank);
    int planes = WEIGHTED_PLANES;
    FOR_STATES (s, call)
        if (s->state.limb_bits) planes = MOST_PLANES;
    const int64_t state_bytes = (round_up(8 * results, FP_CACHE_LINE) + FP_CACHE_LINE) * planes;
    FOR_STATES (s, call) {
        const bool keeps_rows = s->state.kind == SORTED && call->parts > 1;
        add_to_slots(call, s, (keeps_rows ? (int64_t)kept_bytes(s, call->parts, rows) : state_bytes) + SLACK);
    }
}

/* Whether some state's vectors reach past a row, so that a piece may have to be copied. */
static bool oversteps_rows(const fp_plan *call) {
    const state_plan *const plan = call->states;
    const int64_t pixel = (int64_t)tile_volume(plan, plan->row + 1, plan->rank);
    FOR_STATES (s, call) {
        if (s == call->counts && s != plan) continue;
        const int64_t bytes = pixel * (s->state.kind == MOMENTS ? size_of(FP_F64) : cell_size(&s->state));
        if (bytes < WIDE_BYTES || (s->state.kind != MOMENTS && bytes % WIDE_BYTES != 0)) return true;
    }
    return false;
}

/* A piece must stay in the cache, unless it is only read, once and in place. */
static double rows_of_piece(const fp_plan *call, budget b, int size, bool copies) {
    const state_plan *const plan = call->states;
    const double elements = tile_volume(plan, 0, plan->rank) / (double)plan->axis[plan->row].tile;
    const bool is_counted = call->counts && (plan->masked || skips_values(plan->missing));
    if (!copies && !is_counted && !sorts_keys(call) && !oversteps_rows(call))
        return b.most / (elements * (double)min(size, WIDEST_ELEMENT));
    /* Without keys or weights, it takes no more than its samples and the numbers of their cells. */
    const bool holds_little = !sorts_keys(call) && !has_input(plan, FP_WEIGHTS);
    return b.near / 2 / (elements * (double)(holds_little ? min(size, SAMPLE_BYTES) : size));
}

/* All states are cut alike, as the largest needs. Counts have no say unless they are alone. */
double cut_groups(fp_plan *call) {
    state_plan *const plan = call->states;
    int size = 0;
    int walks = 0;
    bool copies = false;
    const bool sorts = sorts_keys(call);
    FOR_STATES (s, call) {
        plan_copies(s);
        if (s == call->counts && s != plan) continue;
        size = (int)max(size, cell_size(&s->state));
        copies |= s->copies;
        walks++;
    }

    const budget b = budget_of(&plan->tuning);
    const fp_window *const groups = &plan->axis[plan->row].forward;
    double rows = 1;
    FOR_EACH (a, plan->pooled) rows *= (double)plan->axis[a].forward.length;
    FOR_AXES (a, plan) plan->axis[a].tile = plan->pooled & BIT(a) ? 1 : plan->axis[a].window.count;
    const double moving = (rows + (double)groups->count) * tile_volume(plan, 0, plan->rank) * size;
    const double sorting_out = groups->kind == FP_IDS ? rows * ID_WORK : (double)groups->count * STREAK_WORK;
    const double work = (walks + sorts) * (moving + sorting_out);
    cut_kept_axes(plan, b, size, fmax(rows, (double)groups->count));
    const double row_bytes = tile_volume(plan, 0, plan->rank) * size;
    if (plan->backward) {
        cut_pieces(plan, b.near / row_bytes);
        FOR_EACH (a, plan->pooled) plan->axis[a].tile = plan->axis[a].piece;
        return work;
    }

    const int wanted = tiles_for(b, work);
    plan->axis[plan->row].tile = groups->count;
    const bool is_cut = plan_deal(call, wanted) || (sorts && sort_in_parts(call, b, rows, wanted));
    if (!is_cut) {
        if (sorts)
            cut_for_sorting(plan, b, rows, wanted);
        else
            cut_parts(call, copies, rows, row_bytes, wanted);
        cut_groups_apart(call, copies, rows, row_bytes, wanted);
        if (!sorts) halve_groups(call, row_bytes, wanted);
        share_kept_axes(plan, call->parts, wanted);
        cut_portions(call, b, row_bytes);
    }
    if (!deals(call)) make_slots(call, rows);

    cut_pieces(plan, rows_of_piece(call, b, size, copies));
    share_cuts(call);
    return work;
}
