/* Choosing a fast algorithm: a transform for each axis, within the error and memory allowed, and
 * its blocking. */
#include <math.h>

#include "src/conv/algorithms/broadcast.h"
#include "src/conv/cost.h"
#include "src/conv/winograd/block.h"
#include "src/conv/winograd/points.h"

#include "/tmp/knob.h"
enum { MOST_OPTIONS = 48, MOST_SEGMENTS = 4096, MOST_TILES = 256, LEAST_CHANNELS = 4 };
static const double MOST_SCRATCH_FLOATS = 2 << 20;

/* The relative error is about growth * ROUNDING * sqrt(additions in a row). The promise is 1e-5. */
static const double ROUNDING = 1.7e-8, MOST_ERROR = 6e-6;

/* One transform on one axis, or the product of several. */
typedef struct {
    struct pk_winograd_axis transform;
    double tiles, points, segments, products, growth;
    double tile;          /* outputs */
    double forward, back; /* cycles per point and vector */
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
    double tile_rate; /* cycles per tile and step of the depth, in full register tiles */
    double rows;      /* of a full register tile */
    const char *declined;
    pk_choice *best;
} search;

static double count_tiles(const pk_tiling *tiling) {
    int64_t shorter = tiling->axis.output / tiling->lattices;
    int64_t longer = tiling->axis.output % tiling->lattices;
    return (double)(longer * pk_ceil_div(shorter + 1, tiling->tile) +
                    (tiling->lattices - longer) * pk_ceil_div(shorter, tiling->tile));
}

static void add_option(const pk_axis *axis, pk_range live, int points, int taps, options *list) {
    pk_tiling tiling = pk_tiling_of(axis, live, points, taps);
    double pass = points == 1 ? 0 : pk_larger(1.15, 0.2 * points);
    list->of[list->count++] = (option){{points, taps, live},
                                       count_tiles(&tiling),
                                       points,
                                       (double)pk_segments(&tiling),
                                       (double)pk_tiling_products(&tiling),
                                       pk_points_growth(points, taps),
                                       tiling.tile,
                                       pass,
                                       0.9 * pass};
}

static void list_options(const pk_axis *axis, int forced, bool may_transform, options *list) {
    pk_range live = {pk_axis_live_taps(axis, axis->output - 1).begin,
                     pk_axis_live_taps(axis, 0).end};
    list->count = 0;
    if (pk_range_size(live) < 1)
        return;
    if (forced <= 1)
        add_option(axis, live, 1, 1, list);
    int64_t longest = pk_ceil_div(pk_range_size(live), axis->stride);
    if (!may_transform || forced == 1 || (axis->stride > 1 && axis->dilation > 1))
        return;
    int64_t outputs = pk_ceil_div(axis->output, axis->dilation);
    for (int taps = 2; taps < PK_MAX_POINTS && taps <= longest; taps++) {
        /* Pieces are even, and short ones are worth it only when the kernel is short too. */
        if (pk_even_piece(longest, taps) != taps || (taps < 3 && longest > 4) ||
            (taps == 2 && longest == 3))
            continue;
        for (int tile = 2; tile <= PK_MAX_TILE && tile + taps - 1 <= PK_MAX_POINTS; tile++)
            if (forced ? tile == forced : pk_even_piece(outputs, tile) == tile)
                add_option(axis, live, tile + taps - 1, taps, list);
    }
}

/* The longest partial sums that keep the error in bounds; 0 when none does. */
static int64_t longest_chunk(double growth, double depth) {
    double additions = MOST_ERROR / ROUNDING / growth;
    additions = additions * additions - 26;
    for (int64_t chunk = 512; chunk >= 32; chunk /= 2)
        if (fmin((double)chunk, depth) + depth / (double)chunk <= additions)
            return chunk;
    return 0;
}

/* A candidate's sizes, per tile of one bundle. */
typedef struct {
    const option *whole;
    double bundles, bundle;
    double inputs, panel; /* floats of transformed inputs, and of one panel's products */
    double weights;       /* floats, of the bundle */
    double work;          /* cycles, when all is in the cache */
    double calls;         /* of the kernel, per block */
} sizes;

static double blocked_cycles(const search *state, const sizes *size, int64_t tiles,
                             int64_t panels) {
    const pk_filter *filter = state->problem->filter;
    double l2 = (double)pk_l2_floats();
    double all = size->whole->tiles;
    double blocks = ceil(all / (double)tiles);
    double rows = all / blocks;
    double passes = ceil(size->bundle * (double)pk_form_panels(filter) / (double)panels);
    double inputs = rows * size->inputs;
    double products = rows * size->panel * (double)panels;
    double scratch = passes == 1 ? pk_larger(inputs, products) : inputs + products;
    /* What does not stay in L2 is written out and read back, the inputs once per pass. */
    bool resident = blocks > 1 && scratch + size->weights < 0.7 * l2;
    double spilled = fmin(1, pk_larger(0, (scratch / l2 - (resident ? 0.7 : 0.45)) / 0.9));
    double weights = size->weights * size->bundles;
    double traffic = resident ? 0 : pk_stream_cycles(size->weights, pk_larger(weights, l2));
    double stalls =
        spilled * pk_stream_cycles(inputs * (0.7 + 0.4 * passes) + 1.2 * products * passes,
                                   pk_larger(scratch, l2));
    double short_tiles = pk_larger(1, 0.6 * state->rows / rows);
    double multiply = rows * size->work * short_tiles + size->calls * 70;
    return blocks * size->bundles * (pk_overlapped(multiply, traffic) + stalls);
}

static sizes size_up(const search *state, const option *whole, int64_t bundle, int64_t chunk) {
    const pk_filter *filter = state->problem->filter;
    double lanes = state->problem->kernels->lanes;
    double depth = whole->products * (double)filter->inputs;
    double sums = whole->points * ceil(whole->segments * (double)filter->inputs / (double)chunk);
    double panels = (double)(bundle * pk_form_panels(filter));
    double vectors = (double)bundle * ceil((double)filter->outputs / lanes);
    return (sizes){.whole = whole,
                   .bundles = (double)filter->groups / (double)bundle,
                   .bundle = (double)bundle,
                   .inputs = whole->points * whole->segments * (double)(bundle * filter->inputs),
                   .panel = whole->points * (double)pk_form_width(filter),
                   .weights = depth * panels * (double)filter->pitch,
                   .work = (double)bundle * state->tile_rate * depth +
                           sums * (vectors + panels * 12 / state->rows),
                   .calls = sums * panels};
}

static double transform_cycles(const search *state, const sizes *size) {
    const pk_filter *filter = state->problem->filter;
    const option *whole = size->whole;
    double lanes = state->problem->kernels->lanes;
    double forward = whole->segments * ceil(size->bundle * (double)filter->inputs / lanes);
    double back = ceil(size->bundle * (double)filter->outputs / lanes);
    double per_tile =
        whole->points * (forward * (whole->forward + 0.8) + back * (whole->back + 0.5));
    double strips = whole->tiles / fmin(state->taken[PK_X]->tiles, 8);
    return size->bundles * (whole->tiles * per_tile + strips * (250 + 120 * whole->segments));
}

/* Tries blocks from one register tile up, each with one panel at a time and with all of them. */
static double choose_blocking(const search *state, const sizes *size, pk_winograd_setup *setup) {
    int64_t all_panels = setup->bundle * pk_form_panels(state->problem->filter);
    int64_t lanes = state->problem->kernels->lanes;
    int64_t few =
        pk_even_piece(all_panels, pk_max(1, 64 / pk_max(lanes, state->problem->filter->pitch)));
    double least = INFINITY;
    for (int64_t tiles = 2 * (int64_t)state->rows; tiles <= MOST_TILES;
         tiles += pk_round_up(tiles / 3, (int64_t)state->rows)) {
        for (int64_t panels = few;; panels = pk_min(all_panels, 4 * panels)) {
            double cycles = blocked_cycles(state, size, tiles, panels);
            double held = fmin((double)tiles, size->whole->tiles);
            if (cycles < least &&
                held * (size->inputs + size->panel * (double)panels) < MOST_SCRATCH_FLOATS) {
                least = cycles;
                setup->tiles = (int64_t)held;
                setup->panels = panels;
            }
            if (panels == all_panels)
                break;
        }
        if ((double)tiles >= size->whole->tiles)
            break;
    }
    if (KNOB(TT, 0))
        setup->tiles = KNOB(TT, 0);
    if (KNOB(PP, 0))
        setup->panels = pk_min(all_panels, KNOB(PP, 0));
    setup->in_place = KNOB(IP, 1) && setup->panels == all_panels;
    setup->prefetches = size->weights * size->bundles > 0.3 * (double)pk_l2_floats();
    return least;
}

/* Groups go together until the transforms have a few vectors of channels to loop over. */
static int64_t choose_bundle(const pk_filter *filter) {
    return pk_even_piece(filter->groups, pk_max(1, 64 / pk_max(filter->inputs, filter->outputs)));
}

static void evaluate(search *state, const option *whole) {
    const pk_problem *problem = state->problem;
    const pk_filter *filter = problem->filter;
    pk_choice *best = state->best;
    pk_winograd_setup setup = {.bundle = choose_bundle(filter)};
    setup.chunk = longest_chunk(whole->growth, whole->segments * (double)filter->inputs);
    if (!setup.chunk || whole->segments > MOST_SEGMENTS) {
        state->declined =
            setup.chunk ? "the kernel has too many pieces" : "it would be too inexact";
        return;
    }
    sizes size = size_up(state, whole, setup.bundle, setup.chunk);
    double transforms = transform_cycles(state, &size);
    double stream = pk_stream_cycles(size.weights * size.bundles, size.weights * size.bundles);
    if (transforms + pk_overlapped(whole->tiles * size.bundles * size.work, 0.5 * stream) >=
        best->cycles)
        return;
    double cycles = transforms + choose_blocking(state, &size, &setup);
    if (cycles >= best->cycles)
        return;
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        setup.axes[a] = state->taken[a]->transform;
    setup.form = pk_form_find(filter, &setup);
    size_t bytes = setup.form ? 0 : pk_form_bytes(problem, &setup);
    if (bytes > state->request->form_room) {
        state->declined = "its weights would pass transform_limit";
        return;
    }
    best->cycles = cycles;
    best->winograd = setup;
    best->form_bytes = bytes;
    best->least_pixels = (int64_t)((double)setup.tiles * whole->tile);
    double blocks = ceil(whole->tiles / (double)setup.tiles);
    best->row_cut = stream * (blocks > 3 ? 0.2 : 0.7);
    best->channel_cut = filter->groups > 1 ? 0.02 * cycles : 0.6 * transforms;
}

/* NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void try_axis(search *state, int a, const option *outer) {
    if (a == PK_MAX_SPATIAL) {
        if (outer->points > 1)
            evaluate(state, outer);
        return;
    }
    const options *list = &state->axes[a];
    /* Large tiles first: they mostly win, and then bound the rest. */
    for (const option *next = list->of + list->count; next-- > list->of;) {
        option whole = {.tiles = outer->tiles * next->tiles,
                        .points = outer->points * next->points,
                        .segments = outer->segments * next->segments,
                        .products = outer->products * next->products,
                        .growth = outer->growth * next->growth,
                        .tile = outer->tile * next->tile,
                        .forward = outer->forward + next->forward,
                        .back = outer->back * next->tile / next->points + next->back};
        state->taken[a] = next;
        try_axis(state, a + 1, &whole);
    }
}

static const char *declines(const pk_problem *problem, const pk_request *request) {
    const pk_filter *filter = problem->filter;
    if (filter->taps == 1)
        return "the kernel has one tap";
    if (filter->outputs < LEAST_CHANNELS)
        return "a group has too few channels to pay for the transforms";
    if (!(filter->largest < 0x1p60F))
        return "a weight is huge or not finite";
    if (!request->input_pixels || !request->output_pixels)
        return "the operands are not channels-last";
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        if (pk_max(axis->pad_before, axis->pad_after) >= pk_axis_span(axis) + axis->input ||
            pk_max(axis->stride, axis->dilation) > axis->input)
            return "the padding, stride or dilation is larger than the input";
    }
    return NULL;
}

static void complete(const pk_problem *problem, pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    pk_winograd_setup *setup = &choice->winograd;
    pk_block block = {problem, setup};
    pk_tilings_of(problem, setup, block.tilings);
    choice->scratch_bytes =
        pk_block_carve(&block, NULL) + pk_broadcast_set_up(problem, &setup->fallback);
    for (int a = 0; a < problem->rank; a++)
        choice->tile[a] = block.tilings[PK_MAX_SPATIAL - problem->rank + a].tile;
    choice->channel_grain =
        filter->groups > 1 ? setup->bundle * filter->outputs : pk_form_width(filter);
}

static const char *consider(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice) {
    static const pk_axis unit = {1, 1, 1, 1, 1, 0, 0};
    const pk_filter *filter = problem->filter;
    const char *declined = declines(problem, request);
    if (declined)
        return declined;
    search state;
    state.problem = problem;
    state.request = request;
    state.declined = "no transform fits the kernel and the tile";
    state.best = choice;
    state.rows = problem->kernels->tile
                     ->max_rows[pk_ceil_div(pk_form_width(filter), problem->kernels->lanes)];
    state.tile_rate =
        (pk_group_cycles(problem, 240, true, 2, 1) - pk_group_cycles(problem, 240, true, 1, 1)) /
        240;
    for (int a = 0, given = problem->rank - PK_MAX_SPATIAL; a < PK_MAX_SPATIAL; a++, given++)
        list_options(given < 0 ? &unit : &problem->axes[given],
                     given < 0 ? 0 : request->tile[given], a > PK_W, &state.axes[a]);
    choice->cycles = INFINITY;
    try_axis(&state, 0, &(option){{0}, (double)problem->batch, 1, 1, 1, 1, 1, 0, 0});
    if (choice->cycles == INFINITY)
        return state.declined;
    complete(problem, choice);
    return NULL;
}

/* Another part of the same plan may have made the form since it was chosen. */
static pk_status prepare(const pk_problem *problem, pk_choice *choice, pk_form **forms) {
    pk_winograd_setup *setup = &choice->winograd;
    setup->form = pk_form_find(problem->filter, setup);
    if (setup->form) {
        choice->form_bytes = 0;
        return PK_OK;
    }
    pk_status status = pk_form_make(problem, setup, forms);
    setup->form = *forms;
    return status;
}

const pk_algorithm pk_winograd = {"winograd", false, consider, prepare, pk_winograd_run};
