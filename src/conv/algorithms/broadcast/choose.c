/* The broadcast algorithm's blocking and its cost. */
#include "src/conv/algorithms/broadcast/broadcast.h"

#include <math.h>

#include "src/conv/algorithms/broadcast/pass.h"
#include "src/conv/algorithms/shared/zeros.h"
#include "src/staging/block.h"

enum { MOST_PIECE = 480, MOST_CHUNK = 4096, MOST_BLOCK = 4096, MOST_BY_TAPS = 256 };
/* The most pixels in a piece that skips zeros, and channels whose partial sums are then held. */
enum { SKIPPING_PIECE = 200, SKIPPING_SPAN = 384 };
/* It runs at full speed on this many vectors of channels. */
enum { SKIPPING_VECTORS = 8 };
/* The chunks' partial sums add up in float32, so they must be few. */
enum { MOST_CHUNKS = 32 };
/* The fewest register tiles in a piece, and pixels in a block, that pay for starting one. A block
 * has more when all the weights stay in L2. */
enum { LEAST_TILES = 24, LEAST_GROUP_TILES = 8, LEAST_BLOCK = 256, LEAST_RESIDENT_BLOCK = 480 };
/* The fewest pixels whose arithmetic hides the loading of the weights, from L2 and from L3. */
enum { PIXELS_FOR_L2 = 48, PIXELS_FOR_L3 = 192 };
enum { ZONES_IN_A_TASK = 4 };
/* With MANY_CHANNELS inputs, scattered channels have their full cost. With fewer than FEW_PANELS
 * panels, a cut may fall inside one. The prefetchers follow up to MANY_BLOCKS channel blocks. */
enum { MANY_CHANNELS = 128, MANY_BLOCKS = 48, FEW_PANELS = 8 };

/* The skipping kernel reads runs of adjacent inputs, and stores whole vectors. */
static bool can_skip(const pk_problem *problem, const pk_request *request,
                     const pk_broadcast_setup *setup) {
    const pk_filter *filter = problem->filter;
    int64_t block = request->operands.output.block;
    return filter->skips && request->input_pixels &&
           setup->chunk <= pk_longest_chain(filter->traits) &&
           (!block || (block == problem->kernels->lanes && filter->groups == 1));
}

float pk_broadcast_break_even(const pk_problem *problem, const pk_broadcast_setup *setup,
                              double share) {
    const pk_filter *filter = problem->filter;
    bool joins = filter->groups == 1 && problem->axes[problem->rank - 1].dilation == 1;
    int64_t run =
        pk_min(setup->chunk, filter->inputs * (joins ? filter->kernel[problem->rank - 1] : 1));
    pk_tile_calls call = {1, setup->skipping_piece, (double)setup->chunk,
                          (double)setup->chunk / (double)run};
    pk_work dense = {problem->machine};
    pk_count_group(&dense, problem, call, true);
    return pk_break_even(problem, call, share * pk_cycles(&dense));
}

/* Skipping keeps its weights in L1 a slice at a time, so its span need not fit L2. */
static void set_up_skipping(const pk_problem *problem, const pk_request *request,
                            pk_broadcast_setup *setup) {
    const pk_filter *filter = problem->filter;
    setup->most_density = 0;
    if (!can_skip(problem, request, setup))
        return;
    int64_t panels = pk_ceil_div(pk_filter_channels(filter), filter->panel_width);
    bool is_chunked = setup->chunk < pk_filter_depth(filter);
    int64_t most = is_chunked ? SKIPPING_SPAN / filter->panel_width : panels;
    setup->skipping_span = filter->panel_width * pk_min(panels, most);
    setup->skipping_piece = pk_min(SKIPPING_PIECE, setup->block_pixels);
    int64_t width = pk_panels_together(problem, pk_skipping_panels(problem)) * filter->panel_width;
    int64_t fitting = pk_round_down(pk_l1_floats(problem) * 3 / 4 / width, PK_LINE_FLOATS);
    setup->slice = pk_clamp(fitting, PK_LINE_FLOATS, PK_SKIP_MOST_STEPS);
    setup->most_density = pk_broadcast_break_even(problem, setup, 1);
}

size_t pk_broadcast_set_up(const pk_problem *problem, const pk_request *request,
                           pk_broadcast_setup *setup) {
    const pk_filter *filter = problem->filter;
    const pk_kernels *kernels = problem->kernels;
    int64_t depth = pk_filter_depth(filter);
    int64_t room =
        pk_l2_floats(problem) / 4; /* for a pass's weights, and again for the next one's */
    int64_t most_chunk = pk_min(MOST_CHUNK, room * 5 / 4 / filter->pitch);
    if (filter->skips) /* the skipping kernel takes one chain */
        most_chunk = pk_min(most_chunk, pk_longest_chain(filter->traits));
    most_chunk = pk_max(most_chunk, pk_round_up(depth / MOST_CHUNKS, kernels->lanes));
    setup->in_order = request->for_twin;
    most_chunk = setup->in_order ? depth : most_chunk;
    int64_t sum = setup->by_taps ? filter->inputs : depth;
    setup->chunk = pk_even_piece(sum, most_chunk);
    if (setup->chunk < sum) {
        int64_t unit = filter->inputs <= most_chunk ? filter->inputs : kernels->lanes;
        setup->chunk = unit * pk_even_piece(pk_ceil_div(sum, unit), most_chunk / unit);
    }
    int64_t panels = pk_ceil_div(pk_filter_channels(filter), filter->panel_width);
    int64_t fitting = pk_max(1, room / (setup->chunk * filter->pitch));
    if (setup->by_taps) /* every tap goes over all the partial sums */
        fitting = pk_clamp(room / 2 / pk_problem_pixels(problem) / filter->panel_width, 1, fitting);
    bool resident = setup->chunk == depth && panels <= 2 * fitting;
    setup->span = filter->panel_width * (resident ? panels : pk_even_piece(panels, fitting));

    int64_t vectors = pk_ceil_div(pk_min(filter->panel_width, filter->outputs), kernels->lanes);
    int64_t rows = kernels->tile->max_rows[vectors];
    double stride = pk_input_pixels(problem) / (double)pk_problem_pixels(problem);
    double per_pixel = stride * (double)(filter->groups * filter->inputs) + (double)setup->span;
    /* A piece's outputs stay in L2 until every panel has filled its part. Groups share the cache
     * lines of the inputs, which must then stay too. */
    int64_t held = filter->groups > 1 ? (int64_t)(2 * per_pixel) : setup->span;
    int64_t least = (filter->groups > 1 ? LEAST_GROUP_TILES : LEAST_TILES) * rows;
    setup->piece = pk_round_down(pk_clamp(pk_l2_floats(problem) / held, least, MOST_PIECE), rows);
    int64_t pixels = (int64_t)((double)pk_l2_floats(problem) / 3 / per_pixel);
    int64_t dims[PK_BOX_RANK];
    pk_problem_dims(problem, dims);
    pixels = pk_clamp(pixels, resident ? LEAST_RESIDENT_BLOCK : LEAST_BLOCK, MOST_BLOCK);
    pk_size_block(
        &(pk_block_rule){
            PK_SPACE + problem->rank, dims, {1, 0, 1, 1, 1, 1}, .room = (double)pixels},
        setup->block);
    setup->block_pixels = setup->block[PK_BATCH];
    for (int a = 0; a < problem->rank; a++)
        setup->block_pixels *= setup->block[PK_SPACE + a];
    set_up_skipping(problem, request, setup);
    return pk_broadcast_carve(filter, setup, NULL, &(pass){0});
}

static bool has_close_channels(const pk_request *request) {
    return request->input_pixels || request->operands.input.block;
}

/* Counts calls for each panel of every group, and the stall if they have too few rows to hide
 * the loading of the weights from L2. */
static void count_pieces(pk_work *work, const pk_problem *problem, const pk_request *request,
                         const pk_broadcast_setup *setup, pk_tile_calls calls) {
    const pk_filter *filter = problem->filter;
    int block = request->operands.input.block;
    calls.count *= (double)filter->groups;
    calls.runs *= block ? (double)pk_ceil_div(filter->inputs, block) : 1;
    if (request->density < setup->most_density) {
        pk_count_skipping(work, problem, calls, request->density);
        return;
    }
    double before = work->cycles[PK_CORE];
    pk_count_group(work, problem, calls, has_close_channels(request));
    double bytes = calls.count * calls.depth * (double)filter->outputs * sizeof(float);
    double stall = pk_traffic_cycles(problem->machine, bytes, 0) - (work->cycles[PK_CORE] - before);
    if ((int64_t)filter->bytes >= problem->machine->l1 && stall > 0)
        pk_count(work, PK_WEIGHT_STALL, stall);
}

static double passes_of(const pk_problem *problem, const pk_broadcast_setup *setup) {
    return (double)pk_ceil_div(pk_filter_channels(problem->filter), setup->span);
}

/* Counts the zones that take one kind of region on each axis, given as a bit per axis. Small zones
 * have small register tiles. */
static void count_zones(pk_work *work, const pk_problem *problem, const pk_request *request,
                        const pk_broadcast_setup *setup, const pk_axis_zones *axes,
                        unsigned kinds) {
    const pk_filter *filter = problem->filter;
    double zones = (double)pk_ceil_div(problem->batch, setup->block[PK_BATCH]);
    double pixels = (double)problem->batch;
    double taps = 1;
    double row_taps = 1;
    for (int a = 0; a < problem->rank; a++) {
        const struct pk_regions *regions = &axes[a].kinds[kinds >> a & 1];
        if (regions->count == 0)
            return;
        zones *= pk_larger(regions->count, regions->outputs / (double)setup->block[PK_SPACE + a]);
        pixels *= regions->outputs;
        row_taps = regions->taps / regions->outputs;
        taps *= row_taps;
    }
    bool joined = filter->inputs == 1 || (request->input_pixels && filter->groups == 1 &&
                                          problem->axes[problem->rank - 1].dilation == 1);
    int64_t rows = pk_min((int64_t)round(pixels / zones), setup->piece);
    count_pieces(work, problem, request, setup,
                 (pk_tile_calls){pixels / (double)rows, rows, taps * (double)filter->inputs,
                                 joined ? taps / pk_larger(1, row_taps) : taps});
    pk_count(work, PK_ZONE, passes_of(problem, setup) * zones);
    pk_count(work, PK_ZONE_TAP, passes_of(problem, setup) * zones * taps);
}

/* Counts the sums tap by tap, as if each tap were live for the mean number of outputs. One more
 * pass applies the epilogue. */
static void count_taps(pk_work *work, const pk_problem *problem, const pk_request *request,
                       const pk_broadcast_setup *setup, const pk_axis_zones *axes) {
    const pk_filter *filter = problem->filter;
    double taps = 1;
    double pixels = (double)problem->batch;
    double zones = 1;
    for (int a = 0; a < problem->rank; a++) {
        double used = (double)pk_max(1, pk_range_size(pk_used_taps(&problem->axes[a])));
        taps *= used;
        pixels *= (axes[a].kinds[0].taps + axes[a].kinds[1].taps) / used;
        zones *= filter->tap_sums ? axes[a].kinds[1].count + 1 : 1;
    }
    int64_t rows = pk_max(1, (int64_t)round(pixels));
    count_pieces(work, problem, request, setup,
                 (pk_tile_calls){taps * pixels / (double)rows, rows, (double)filter->inputs, 1});
    double vectors =
        (double)(filter->groups * pk_ceil_div(filter->outputs, problem->kernels->lanes));
    /* Integer sums take one instruction more to continue. */
    pk_count(work, PK_TAP_PARTIAL, taps * pixels * vectors * (filter->tap_sums ? 2 : 1));
    pk_count(work, PK_TAP_FINISH, (double)pk_problem_pixels(problem) * vectors);
    pk_count(work, PK_TILE_CALL, zones * (double)(filter->groups * filter->panels_per_bundle));
    pk_count(work, PK_TAP_PASS, passes_of(problem, setup) * (taps + zones));
}

/* Sets up one order of the sums, and counts its work. */
static void try_order(const pk_problem *problem, const pk_request *request, bool by_taps,
                      pk_choice *choice, pk_work *work) {
    pk_broadcast_setup *setup = &choice->broadcast;
    setup->by_taps = by_taps;
    choice->scratch_bytes = pk_broadcast_set_up(problem, request, setup);
    pk_axis_zones axes[PK_MAX_SPATIAL];
    for (int a = 0; a < problem->rank; a++)
        axes[a] = pk_axis_zones_of(&problem->axes[a]);
    if (by_taps)
        count_taps(work, problem, request, setup, axes);
    for (unsigned kinds = 0; !by_taps && kinds < 1U << problem->rank; kinds++)
        count_zones(work, problem, request, setup, axes, kinds);
    /* Channels that lie in different cache lines are not prefetched, and crowd the cache's sets. */
    int block = request->operands.input.block;
    if (block && problem->filter->inputs > (int64_t)block * MANY_BLOCKS)
        pk_count(work, PK_SCATTERED_BLOCKS, work->cycles[PK_CORE]);
    if (!has_close_channels(request))
        pk_count(work, PK_SCATTERED_CHANNELS,
                 work->cycles[PK_CORE] * (double)pk_min(problem->filter->inputs, MANY_CHANNELS) /
                     MANY_CHANNELS);
}

static const char *declines(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    int64_t block = request->operands.input.block;
    if (block && filter->groups > 1 && filter->inputs % block && block % filter->inputs)
        return pk_decline_layout(choice, "a group straddles the input's blocks");
    block = request->operands.output.block;
    if (block ? block != problem->kernels->lanes && block < filter->panel_width
              : !request->output_pixels)
        return pk_decline_layout(choice,
                                 "the output is not channels-last, nor in blocks of a vector");
    return NULL;
}

/* Short sums over tensors that outgrow the caches wait on memory, unless they prefetch. */
static bool waits_on_memory(const pk_problem *problem, const pk_request *request,
                            const pk_broadcast_setup *setup) {
    const pk_filter *filter = problem->filter;
    int last = PK_SPACE + problem->rank - 1;
    int64_t inputs = filter->groups * filter->inputs;
    int64_t outputs = pk_filter_channels(filter);
    return request->operands.input.strides[last] == inputs &&
           request->operands.output.strides[last] == outputs &&
           problem->axes[last - PK_SPACE].stride <= 2 && setup->span >= outputs &&
           setup->chunk == pk_filter_depth(filter) && pk_outgrows_caches(problem);
}

static void choose_order(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                         pk_work *work) {
    try_order(problem, request, false, choice, work);
    /* Tap by tap, the partial sums of all the taps add up in one chain, which must not be too
     * long. */
    int64_t taps = problem->filter->taps;
    if (taps == 1 || request->for_twin || taps > pk_longest_chain(problem->filter->traits) ||
        pk_problem_pixels(problem) > MOST_BY_TAPS)
        return;
    pk_choice by_taps = *choice;
    pk_work its_work = {problem->machine};
    try_order(problem, request, true, &by_taps, &its_work);
    if (pk_cycles(&its_work) < pk_cycles(work)) {
        *choice = by_taps;
        *work = its_work;
    }
}

static int64_t channel_grain(const pk_problem *problem, const pk_broadcast_setup *setup) {
    const pk_filter *filter = problem->filter;
    if (filter->groups > 1)
        return filter->outputs;
    /* A narrow box would leave the skipping kernel too few sums, but two halves must be even. */
    int64_t wide = pk_round_up(SKIPPING_VECTORS * problem->kernels->lanes, filter->panel_width);
    if (setup->most_density > 0 && (filter->outputs == wide || filter->outputs % (2 * wide) == 0))
        return wide;
    if (setup->most_density > 0 && filter->outputs % wide == 0)
        return pk_round_up(wide / 2, filter->panel_width);
    /* A cut through a panel leaves narrower tiles; only with few panels is that worth it. */
    int64_t panels = filter->panels_per_bundle;
    bool few = panels > 1 && panels < FEW_PANELS && panels % 2;
    return few ? problem->kernels->lanes : filter->panel_width;
}

static void set_cuts(const pk_problem *problem, const pk_request *request, double arithmetic,
                     double cycles, pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    const pk_machine *machine = problem->machine;
    choice->channel_grain = channel_grain(problem, &choice->broadcast);
    choice->units = pk_problem_pixels(problem);
    /* Each task calls the kernel for every panel, in every zone that it meets. */
    double calls = (double)(filter->groups * filter->panels_per_bundle *
                            pk_min(filter->taps, ZONES_IN_A_TASK));
    choice->row_cut = pk_row_cut(machine, request, (double)filter->bytes, arithmetic) +
                      pk_price(machine, PK_TILE_CALL, calls);
    /* Both sides read the whole input or, with groups, their prefetchers do. */
    double input = pk_input_pixels(problem) * (double)filter->inputs * sizeof(float);
    choice->channel_cut =
        pk_price(machine, PK_CUT_INPUT, pk_traffic_cycles(machine, input, input)) +
        pk_price(machine, PK_CUT_PANELS, cycles) +
        pk_price(machine, PK_CUT_PIXEL, filter->groups > 1 ? (double)choice->units / 4 : 0);
}

static const char *consider(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                            pk_work *work) {
    const char *declined = declines(problem, request, choice);
    if (declined)
        return declined;
    choose_order(problem, request, choice, work);
    const pk_broadcast_setup *setup = &choice->broadcast;
    choice->most_density = setup->most_density;
    if (request->for_twin && setup->most_density == 0)
        return pk_decline_layout(choice, "it cannot skip zeros");
    choice->sums_in_order = !has_close_channels(request) && !setup->by_taps &&
                            setup->chunk == pk_filter_depth(problem->filter) &&
                            !pk_filter_chain(problem->filter);
    choice->broadcast.from_memory = waits_on_memory(problem, request, &choice->broadcast);
    const pk_machine *machine = problem->machine;
    double arithmetic = pk_cycles(work);
    double bytes = pk_used_weight_bytes(problem);
    double blocks = (double)pk_ceil_div(pk_problem_pixels(problem), choice->broadcast.block_pixels);
    pk_count_traffic(work, PK_FETCH, blocks * bytes, bytes);
    pk_count_cold(work, request, bytes, arithmetic);
    choice->least_pixels = bytes > (double)machine->l2 / 2 ? PIXELS_FOR_L3 : PIXELS_FOR_L2;
    set_cuts(problem, request, arithmetic, pk_cycles(work), choice);
    return NULL;
}

static void run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                const pk_box *box, char *scratch) {
    pk_box boxes[2 * PK_BOX_RANK];
    pk_pixels pixels = {{1, 1, 1, 1}, boxes};
    pk_box bounds = *box;
    if (pk_range_size(operands->units) > 0) {
        pixels.box_count = pk_pixel_boxes(PK_SPACE + problem->rank, box, operands->units, boxes);
        bounds = pk_bounding_box(PK_SPACE + problem->rank, boxes, pixels.box_count);
    }
    pk_broadcast_run(problem, &choice->broadcast, operands, &bounds, &pixels, scratch);
}

static void explain(const pk_problem *problem, const pk_choice *choice, pk_text *text) {
    (void)problem;
    if (choice->broadcast.by_taps)
        pk_text_add(text, "the map is small, and is summed tap by tap\n");
}

const pk_algorithm pk_broadcast = {"broadcast",      consider,           run, NULL, explain,
                                   .is_taped = true, .takes_words = true};
