/* Direct convolution with vectors of output channels: its blocking and its cost. It takes any
 * problem whose output is channels-last. */
#include "src/conv/algorithms/broadcast/broadcast.h"

#include "src/conv/algorithms/shared/cost.h"

enum { MOST_PIECE = 480, MOST_CHUNK = 4096, MOST_BLOCK = 4096, MOST_BY_TAPS = 256 };
/* The chunks' partial sums add up in float32, so they must be few. */
enum { MOST_CHUNKS = 32 };

static size_t set_up(const pk_problem *problem, pk_broadcast_setup *setup) {
    const pk_filter *filter = problem->filter;
    const pk_kernels *kernels = problem->kernels;
    int64_t depth = pk_filter_depth(filter);
    int64_t room = pk_l2_floats() / 4; /* for a pass's weights, and again for the next one's */
    int64_t most_chunk = pk_min(MOST_CHUNK, room * 5 / 4 / filter->pitch);
    most_chunk = pk_max(most_chunk, pk_round_up(depth / MOST_CHUNKS, kernels->lanes));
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
    /* A piece's outputs stay in L2 until every panel has filled its part. */
    setup->piece =
        pk_round_down(pk_clamp(pk_l2_floats() / setup->span, 24 * rows, MOST_PIECE), rows);

    double stride = pk_input_pixels(problem) / (double)pk_problem_pixels(problem);
    double per_pixel = stride * (double)(filter->groups * filter->inputs) + (double)setup->span;
    int64_t pixels = (int64_t)((double)pk_l2_floats() / 3 / per_pixel);
    pk_block_of_rows(problem, pk_clamp(pixels, resident ? 480 : 256, MOST_BLOCK), setup->block);
    setup->block_pixels = setup->block[PK_BATCH];
    for (int a = 0; a < problem->rank; a++)
        setup->block_pixels *= setup->block[PK_SPACE + a];
    return pk_broadcast_scratch_bytes(filter, setup);
}

size_t pk_broadcast_set_up(const pk_problem *problem, pk_broadcast_setup *setup) {
    setup->by_taps = false;
    return set_up(problem, setup);
}

/* One group's tiles on some pixels. Too few of those do not hide the weights' way from L2. */
static double piece_cycles(const pk_problem *problem, const pk_request *request, int64_t rows,
                           double depth, double runs) {
    const pk_filter *filter = problem->filter;
    double cycles = pk_group_cycles(
        problem, rows, request->input_pixels || request->operands.input.block, depth, runs);
    bool in_l1 = (int64_t)(filter->bytes / sizeof(float)) < pk_l1_floats();
    return in_l1 ? cycles : pk_larger(cycles, pk_stream_cycles(depth * (double)filter->outputs, 0));
}

/* The zones that take one kind of region on each axis, a bit per axis. Small zones have small
 * register tiles. */
static double zone_cycles(const pk_problem *problem, const pk_request *request,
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
            return 0;
        zones *= pk_larger(regions->count, regions->outputs / (double)setup->block[PK_SPACE + a]);
        pixels *= regions->outputs;
        row_taps = regions->taps / regions->outputs;
        taps *= row_taps;
    }
    bool joined = filter->inputs == 1 || (request->input_pixels && filter->groups == 1 &&
                                          problem->axes[problem->rank - 1].dilation == 1);
    double runs = joined ? taps / pk_larger(1, row_taps) : taps;
    int block = request->operands.input.block;
    runs *= block ? (double)pk_ceil_div(filter->inputs, block) : 1;
    int64_t rows = (int64_t)pk_smaller(pixels / zones + 0.5, (double)setup->piece);
    double piece = piece_cycles(problem, request, rows, taps * (double)filter->inputs, runs);
    double passes = (double)pk_ceil_div(pk_filter_channels(filter), setup->span);
    return (double)filter->groups * piece * pixels / (double)rows +
           passes * zones * (100 + 10 * taps);
}

/* Each tap is taken to have the mean number of outputs. A last pass finishes the sums. */
static double tap_cycles(const pk_problem *problem, const pk_request *request,
                         const pk_broadcast_setup *setup) {
    const pk_filter *filter = problem->filter;
    double taps = 1;
    double pixels = (double)problem->batch;
    double zones = 1;
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        double live = pk_larger(1, (double)(pk_axis_live_taps(axis, 0).end -
                                            pk_axis_live_taps(axis, axis->output - 1).begin));
        taps *= live;
        pixels *= pk_mean_live_taps(axis) * (double)axis->output / live;
        zones *= filter->tap_sums ? pk_axis_zones_of(axis).kinds[1].count + 1 : 1;
    }
    int64_t rows = (int64_t)pk_larger(1, pixels + 0.5);
    int block = request->operands.input.block;
    double runs = block ? (double)pk_ceil_div(filter->inputs, block) : 1;
    double vectors = (double)pk_ceil_div(filter->outputs, problem->kernels->lanes);
    double tap =
        piece_cycles(problem, request, rows, (double)filter->inputs, runs) * pixels / (double)rows +
        pixels * vectors * (filter->tap_sums ? 2 : 1);
    double finish = 3 * (double)pk_problem_pixels(problem) * vectors +
                    zones * 80 * (double)filter->panels_per_bundle;
    double passes = (double)pk_ceil_div(pk_filter_channels(filter), setup->span);
    return (double)filter->groups * (taps * tap + finish) + passes * (taps + zones) * 200;
}

static double work_cycles(const pk_problem *problem, const pk_request *request,
                          const pk_broadcast_setup *setup) {
    pk_axis_zones axes[PK_MAX_SPATIAL];
    for (int a = 0; a < problem->rank; a++)
        axes[a] = pk_axis_zones_of(&problem->axes[a]);
    double cycles = setup->by_taps ? tap_cycles(problem, request, setup) : 0;
    for (unsigned kinds = 0; !setup->by_taps && kinds < 1U << problem->rank; kinds++)
        cycles += zone_cycles(problem, request, setup, axes, kinds);
    /* Channels that lie in different cache lines are not prefetched, and crowd the cache's sets. */
    return cycles * (request->input_pixels || request->operands.input.block
                         ? 1
                         : 1 + (double)pk_min(problem->filter->inputs, 128) / 160);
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

/* Short sums over tensors that outgrow the caches wait on memory, unless it is asked early. */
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

/* Sets up the quicker order of the sums, and returns its cycles. */
static double choose_order(const pk_problem *problem, const pk_request *request,
                           pk_choice *choice) {
    choice->scratch_bytes = pk_broadcast_set_up(problem, &choice->broadcast);
    double by_zones = work_cycles(problem, request, &choice->broadcast);
    /* The taps' partial sums make one chain. */
    int64_t taps = problem->filter->taps;
    if (taps == 1 || taps > pk_longest_chain(problem->filter->traits) ||
        pk_problem_pixels(problem) > MOST_BY_TAPS)
        return by_zones;
    pk_broadcast_setup setup = {.by_taps = true};
    size_t scratch_bytes = set_up(problem, &setup);
    double by_taps = work_cycles(problem, request, &setup);
    if (by_zones <= by_taps)
        return by_zones;
    choice->broadcast = setup;
    choice->scratch_bytes = scratch_bytes;
    return by_taps;
}

static const char *consider(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice) {
    const char *declined = declines(problem, request, choice);
    if (declined)
        return declined;
    double work = choose_order(problem, request, choice);
    choice->broadcast.from_memory = waits_on_memory(problem, request, &choice->broadcast);
    const pk_filter *filter = problem->filter;
    double weights = (double)filter->bytes / sizeof(float);
    double blocks = (double)pk_ceil_div(pk_problem_pixels(problem), choice->broadcast.block_pixels);
    double reload = pk_stream_cycles(weights, weights);
    choice->cycles =
        pk_larger(work, blocks * reload) + 0.1 * reload + pk_cold_penalty(request, weights, work);
    choice->least_pixels = weights > (double)pk_l2_floats() / 2 ? 192 : 48;
    /* A cut through a panel leaves narrower tiles; only with few panels is that worth it. */
    bool few = filter->panels_per_bundle > 1 && filter->panels_per_bundle < 8 &&
               filter->panels_per_bundle % 2;
    choice->channel_grain = filter->groups > 1 ? filter->outputs
                            : few              ? problem->kernels->lanes
                                               : filter->panel_width;
    choice->row_cut = pk_row_cut(request, weights, work);
    double input = pk_input_pixels(problem) * (double)filter->inputs;
    choice->channel_cut = 0.4 * pk_stream_cycles(input, input) + 0.01 * choice->cycles;
    return NULL;
}

static void run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                const pk_box *box, char *scratch) {
    pk_broadcast_run(problem, &choice->broadcast, operands, box, scratch);
}

const pk_algorithm pk_broadcast = {"broadcast", true, consider, NULL, run};
