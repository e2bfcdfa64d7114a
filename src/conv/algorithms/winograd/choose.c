/* Winograd (Toom-Cook) convolution. This chooses a transform F(m, r) for each axis, within the
 * error and the memory that are allowed. */
#include <math.h>

#include "src/conv/algorithms/broadcast/broadcast.h"
#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/winograd/block.h"
#include "src/conv/algorithms/winograd/estimate.h"
#include "src/conv/algorithms/winograd/form.h"
#include "src/conv/quantized/quantized.h"

enum { MOST_OPTIONS = 48, MOST_TAPS = 9, MOST_SEGMENTS = 4096, LEAST_CHANNELS = 4 };
/* A transform of fewer points is bound by its loads and stores, and takes as long as this many. */
static const double LEAST_TERMS = 5.75;
/* However few tiles are transformed, loading their weights takes as long as this many. */
static const double LEAST_TILES = 4.2;
/* A portion of unstored weights takes this share of L2, with its inputs between these bounds. */
static const double PORTION_SHARE = 0.8;
enum { LEAST_PORTION = 16, MOST_PORTION = 128 };
/* Integer sums do not round, so only the cache limits their chunks. */
enum { EXACT_CHUNK = 1024 };
static const char *const OVER_LIMIT = "its weights would pass transform_limit";

typedef struct {
    struct pk_winograd_axis transform;
    pk_tile_counts counts;
} option;

typedef struct {
    int count;
    option of[MOST_OPTIONS];
} options;

typedef struct {
    const pk_problem *problem;
    const pk_request *request;
    options axes[PK_MAX_SPATIAL];
    const option *taken[PK_MAX_SPATIAL];
    pk_tile_rates rates;
    const char *declined;
    size_t stored_room; /* for a new form that has weights */
    /* Bounds on a tile's products: for such a form, and for that or one that exists. */
    double new_products, most_products;
    pk_choice trial, *best;
    pk_work trial_work, *best_work;
} search;

static double count_tiles(const pk_tiling *tiling) {
    int64_t shorter = tiling->axis.output / tiling->lattices;
    int64_t longer = tiling->axis.output % tiling->lattices;
    return (double)(longer * pk_ceil_div(shorter + 1, tiling->tile) +
                    (tiling->lattices - longer) * pk_ceil_div(shorter, tiling->tile));
}

static void add_option(const pk_problem *problem, const pk_axis *axis, pk_range live, int points,
                       int taps, options *list) {
    pk_tiling tiling = pk_tiling_of(axis, live, points, taps);
    double pass = points == 1 ? 0 : pk_larger(LEAST_TERMS, points);
    double tiles = count_tiles(&tiling);
    list->of[list->count++] =
        (option){{points, taps, live},
                 {.tiles = tiles,
                  .tile = tiling.tile,
                  .points = points,
                  .segments = (double)pk_segments(&tiling),
                  .products = (double)pk_tiling_products(&tiling),
                  .growth = pk_points_growth(points, taps),
                  .mixes = points == 1 ? 0 : taps,
                  .taps = taps,
                  .forward = pass,
                  .back = pass,
                  .row_points = points,
                  .joined = (double)pk_joined_phases(problem, tiling.phases, tiling.pieces),
                  .line = pk_larger(1, tiles / (double)tiling.lattices)}};
}

static bool has_form(const pk_filter *filter, int a, int points, int taps) {
    for (const pk_form *form = filter->forms.winograd; form; form = form->next)
        if (form->axes[a].points == points && form->axes[a].taps == taps)
            return true;
    return false;
}

static void list_options(const pk_problem *problem, const pk_axis *axis, int a, int forced,
                         options *list) {
    pk_range live = pk_used_taps(axis);
    list->count = 0;
    if (pk_range_size(live) < 1)
        return;
    if (forced <= 1)
        add_option(problem, axis, live, 1, 1, list);
    int64_t longest = pk_ceil_div(pk_range_size(live), axis->stride);
    if (a == PK_W || forced == 1 || (axis->stride > 1 && axis->dilation > 1))
        return;
    int64_t outputs = pk_ceil_div(axis->output, axis->dilation);
    for (int taps = 2; taps <= MOST_TAPS && taps <= longest; taps++) {
        /* A phase is cut into segments of even length. Segments of two taps pay only for a phase
         * of two or four. */
        if (pk_even_piece(longest, taps) != taps || (taps < 3 && longest > 4) ||
            (taps == 2 && longest == 3))
            continue;
        for (int tile = 2; tile <= PK_MAX_TILE; tile++) {
            bool has_exact = tile <= PK_MAX_EXACT_TILE && tile + taps - 1 <= PK_MAX_EXACT_POINTS;
            if (!pk_has_points(tile + taps - 1) || (problem->filter->is_exact && !has_exact))
                continue;
            /* If a smaller tile covers the axis with as few tiles, this one is worth trying only
             * if its form exists. */
            if (forced ? tile == forced
                       : pk_even_piece(outputs, tile) == tile ||
                             has_form(problem->filter, a, tile + taps - 1, taps))
                add_option(problem, axis, live, tile + taps - 1, taps, list);
        }
    }
}

/* A bundle has enough groups to give the transforms a few vectors of channels to loop over. */
static int64_t choose_bundle(const pk_filter *filter) {
    return pk_even_piece(filter->groups, pk_max(1, 64 / pk_max(filter->inputs, filter->outputs)));
}

/* Takes the trial, whose error is in bounds, if it is the best so far and its form has room. */
static void weigh(search *state, const pk_tile_counts *counts) {
    pk_choice *trial = &state->trial;
    pk_winograd_setup *setup = &trial->winograd;
    setup->form = pk_form_find(state->problem->filter, setup);
    if (!pk_estimate(&state->rates, counts, state->best->cycles, trial, &state->trial_work))
        return;
    trial->form_bytes = setup->form ? 0 : pk_form_bytes(state->problem, setup);
    if (trial->form_bytes > (setup->is_unstored ? state->request->form_room : state->stored_room)) {
        state->declined = OVER_LIMIT;
        return;
    }
    double making =
        pk_price(state->problem->machine, PK_MADE_LINE, (double)trial->form_bytes / PK_CACHE_LINE);
    if (state->request->must_not_stall && !setup->is_unstored &&
        trial->form_bytes > state->request->second_form_room &&
        making + trial->cycles > state->rates.direct) {
        state->declined = "transforming its weights would stall a run";
        return;
    }
    *state->best = *trial;
    *state->best_work = state->trial_work;
}

/* The inputs in a portion of unstored weights, or 0 if the weights cannot be transformed so. */
static int64_t portion_inputs(const search *state, const pk_tile_counts *counts) {
    const pk_problem *problem = state->problem;
    const pk_filter *filter = problem->filter;
    if (filter->is_exact || filter->bundle > 1 || filter->pitch < problem->kernels->lanes ||
        state->taken[PK_Z]->transform.points > 1)
        return 0;
    double room = PORTION_SHARE * (double)problem->machine->l2 / sizeof(float);
    int64_t most =
        pk_clamp((int64_t)(room / counts->points) / filter->pitch, LEAST_PORTION, MOST_PORTION);
    /* Each portion's transformed inputs then start on a cache line. */
    return pk_round_up(pk_even_piece(filter->inputs, pk_round_down(most, PK_LINE_FLOATS)),
                       PK_LINE_FLOATS);
}

static void evaluate(search *state, const pk_tile_counts *counts) {
    const pk_filter *filter = state->problem->filter;
    pk_winograd_setup *setup = &state->trial.winograd;
    if (counts->segments > MOST_SEGMENTS) {
        state->declined = "the kernel has too many pieces";
        return;
    }
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        setup->axes[a] = state->taken[a]->transform;
    setup->is_unstored = false;
    setup->chunk = EXACT_CHUNK;
    const char *wrong = filter->is_exact ? pk_exact_overflow(filter, setup->axes)
                        : pk_bound_error(filter, counts, state->request, setup)
                            ? NULL
                            : "it would be too inexact";
    if (wrong) {
        state->declined = wrong;
        return;
    }
    if (counts->products > state->most_products)
        state->declined = OVER_LIMIT;
    else
        weigh(state, counts);
    /* Stored weights are faster while they stay in the caches. */
    if (!state->request->cold_weights && counts->products <= state->new_products)
        return;
    setup->is_unstored = true;
    setup->chunk = portion_inputs(state, counts);
    if (setup->chunk > 0 && pk_bound_unstored_error(filter, counts, setup))
        weigh(state, counts);
}

static pk_tile_counts joined(const pk_tile_counts *outer, const pk_tile_counts *inner) {
    return (pk_tile_counts){.tiles = outer->tiles * inner->tiles,
                            .tile = outer->tile * inner->tile,
                            .points = outer->points * inner->points,
                            .segments = outer->segments * inner->segments,
                            .products = outer->products * inner->products,
                            .growth = outer->growth * inner->growth,
                            .mixes = outer->mixes * inner->taps / inner->points + inner->mixes,
                            .forward = outer->forward + inner->forward,
                            .back = outer->back * inner->tile / inner->points + inner->back,
                            .row_points = inner->row_points,
                            .line = inner->line,
                            .joined = inner->joined};
}

/* NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void try_axis(search *state, int a, const pk_tile_counts *outer) {
    const options *list = &state->axes[a];
    /* Large tiles come first, because they usually win, and their cost then rules the others out
     * early. */
    for (int i = list->count - 1; i >= 0; i--) {
        pk_tile_counts counts = joined(outer, &list->of[i].counts);
        state->taken[a] = &list->of[i];
        if (a < PK_X)
            try_axis(state, a + 1, &counts);
        else if (counts.points > 1)
            evaluate(state, &counts);
    }
}

static void find_room(search *state) {
    const pk_filter *filter = state->problem->filter;
    state->stored_room = state->request->form_room;
    state->most_products = 0;
    for (const pk_form *form = filter->forms.winograd; form; form = form->next)
        if (form->weights) {
            state->most_products =
                pk_larger(state->most_products, (double)form->products_before[form->point_count]);
            if (state->request->second_form_room < state->stored_room)
                state->stored_room = state->request->second_form_room;
        }
    int64_t floats = filter->groups * filter->panels_per_bundle * filter->inputs * filter->pitch;
    state->new_products = (double)state->stored_room / (double)floats / sizeof(float);
    state->most_products = pk_larger(state->most_products, state->new_products);
}

static const char *declines(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    if (filter->taps == 1)
        return "the kernel has one tap";
    if (filter->outputs < LEAST_CHANNELS)
        return "a group has too few channels to pay for the transforms";
    if (filter->is_exact && filter->groups > 1 && pk_words_of_pairs(filter)->inputs % 2)
        return "a group has an odd number of channels";
    if (!(filter->largest < 0x1p60F))
        return "a weight is huge or not finite";
    if (!request->forced && filter->traits.whole)
        return "the weights are whole numbers, whose sums must be exact";
    if (!request->forced && filter->traits.sign)
        return "the weights have one sign, which their sums must keep";
    if (!request->forced && filter->traits.repeats && !filter->traits.faint_chain)
        return "the weights repeat, so that their rounding errors would add up";
    if (!request->input_pixels || !request->output_pixels)
        return pk_decline_layout(choice, "the operands are not channels-last");
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        if (pk_max(axis->pad_before, axis->pad_after) >= pk_axis_span(axis) + axis->input ||
            pk_max(axis->stride, axis->dilation) > axis->input)
            return "the padding, stride or dilation is larger than the input";
    }
    return NULL;
}

/* Where the transform saves little, a direct sum that skips zeros is faster on a sparse tile. A
 * layer with both kinds of tile loads both kinds of weights, and must not be slower for that. */
static void allow_skipping(const search *state, pk_choice *choice) {
    const pk_problem *problem = state->problem;
    pk_winograd_setup *setup = &choice->winograd;
    bool is_dilated = false;
    for (int a = 0; a < problem->rank; a++)
        is_dilated |= problem->axes[a].dilation > 1;
    if (state->request->forced || state->request->cold_weights || is_dilated ||
        setup->fallback.most_density == 0)
        return;
    double cycles = choice->cycles * (1 - LEAST_TILES / (double)choice->units);
    float most = pk_broadcast_break_even(problem, &setup->fallback, cycles / state->rates.direct);
    if (most > PK_SPARSE_DENSITY)
        choice->most_density = setup->most_density = most;
}

static void complete(const search *state, pk_choice *choice) {
    const pk_problem *problem = state->problem;
    const pk_filter *filter = problem->filter;
    pk_winograd_setup *setup = &choice->winograd;
    pk_block block = {problem, setup};
    pk_tilings_of(problem, setup, block.tilings);
    choice->scratch_bytes = pk_block_carve(&block, NULL);
    if (!filter->is_exact)
        choice->scratch_bytes += pk_broadcast_set_up(problem, state->request, &setup->fallback);
    allow_skipping(state, choice);
    for (int a = 0; a < problem->rank; a++)
        choice->tile[a] = block.tilings[PK_MAX_SPATIAL - problem->rank + a].tile;
    choice->channel_grain =
        filter->groups > 1 ? setup->bundle * filter->outputs : pk_form_width(filter);
}

static const char *consider(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                            pk_work *work) {
    const pk_filter *filter = problem->filter;
    const char *declined = declines(problem, request, choice);
    if (declined)
        return declined;
    search state;
    state.problem = problem;
    state.request = request;
    state.declined = "no transform fits the kernel and the tile";
    state.best = choice;
    state.best_work = work;
    state.trial = *choice;
    state.trial_work = *work;
    state.trial.winograd.bundle = choose_bundle(filter);
    state.rates = pk_tile_rates_of(problem, request);
    find_room(&state);
    for (int a = 0, given = problem->rank - PK_MAX_SPATIAL; a < PK_MAX_SPATIAL; a++, given++)
        list_options(problem, given < 0 ? &PK_UNIT_AXIS : &problem->axes[given], a,
                     given < 0 ? 0 : request->tile[given], &state.axes[a]);
    choice->cycles = INFINITY;
    try_axis(&state, 0, &(pk_tile_counts){(double)problem->batch, 1, 1, 1, 1, 1});
    if (choice->cycles == INFINITY)
        return state.declined;
    complete(&state, choice);
    return NULL;
}

/* Another part of the same plan may have made the form since it was chosen. */
static pk_status prepare(const pk_problem *problem, pk_choice *choice, pk_forms *forms) {
    pk_winograd_setup *setup = &choice->winograd;
    setup->form = pk_form_find(problem->filter, setup);
    if (setup->form) {
        choice->form_bytes = 0;
        return PK_OK;
    }
    pk_status status = pk_form_make(problem, setup, &forms->winograd);
    setup->form = forms->winograd;
    return status;
}

static void explain(const pk_problem *problem, const pk_choice *choice, pk_text *text) {
    for (int a = 0; a < problem->rank; a++)
        pk_text_add(text, "%s%d", a ? "x" : "tiles of ", choice->tile[a]);
    pk_text_add(text, " outputs, in blocks of %" PRId64 "%s\n", choice->winograd.tiles,
                choice->winograd.is_unstored ? ", with the weights transformed in the cache" : "");
}

const pk_algorithm pk_winograd = {"winograd",
                                  consider,
                                  pk_winograd_run,
                                  prepare,
                                  explain,
                                  PK_MAX_TILE,
                                  .is_indirect = true,
                                  .takes_words = true,
                                  .reads_bytes = true};
