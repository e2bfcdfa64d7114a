#include <math.h>

#include "src/conv/algorithms/row/row.h"
#include "src/conv/algorithms/shared/cost.h"
#include "src/staging/block.h"
#include "src/staging/stage.h"

/* The depth is not cut into chunks here, so it is limited, and so is the buffer. */
enum { MOST_DEPTH = 8192, MOST_BUFFER_BYTES = 4 << 20 };
/* The smallest transpose takes this many channels. */
enum { FEW_INPUTS = 4 };
/* Counts of output channels. Below the first, the arithmetic does not hide loads that straddle
 * two cache lines. Above the others, it pays to copy input planes that crowd the sets of the cache,
 * or that are misaligned. */
enum { FEW_OUTPUTS = 4, MOST_FOR_CROWDED = 32, MOST_FOR_MISALIGNED = 128 };

static bool is_pointwise(const pk_problem *problem) {
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        if (axis->kernel > 1 || axis->stride > 1 || axis->pad_before || axis->output > axis->input)
            return false;
    }
    return true;
}

/* Lays out the buffer for a block of that size, and returns its bytes. */
static double lay_out_buffer(const pk_problem *problem, const int64_t *block, pk_choice *choice) {
    int last = problem->rank - 1;
    const pk_axis *axis = &problem->axes[last];
    pk_row_setup *setup = &choice->row;
    setup->phases = pk_min(axis->stride, pk_axis_span(axis));
    setup->pitch = pk_round_up(block[PK_SPACE + last], PK_LINE_FLOATS) +
                   pk_round_up((pk_axis_span(axis) - 1) / axis->stride, PK_LINE_FLOATS);
    int64_t sizes[PK_BOX_RANK] = {1, problem->filter->inputs};
    for (int a = 0; a < last; a++)
        sizes[PK_SPACE + a] =
            pk_max(1, pk_axis_most_inputs(&problem->axes[a], block[PK_SPACE + a]));
    sizes[PK_SPACE + last] = pk_min(setup->phases, MOST_BUFFER_BYTES) * setup->pitch;
    pk_axis_order order = pk_channels_first(PK_SPACE + problem->rank);
    return pk_lay_out(&choice->buffer, &order, sizes);
}

static double buffer_bytes(const void *problem, const int64_t *block) {
    pk_choice unused;
    unused.buffer.type = PK_FLOAT32;
    return lay_out_buffer(problem, block, &unused);
}

/* A block has the longest part of a row whose input stays in L1, or else in L2. It then takes as
 * many rows as stay in L2. It is a few tiles wide at least, for the prefetchers, unless that would
 * only lengthen a signal's copy. */
static void size_block(const pk_problem *problem, bool reads_in_place, int64_t *block) {
    const pk_filter *filter = problem->filter;
    int last = PK_SPACE + problem->rank - 1;
    const pk_axis *axis = &problem->axes[problem->rank - 1];
    int64_t widest = (int64_t)problem->kernels->tile->max_vectors * problem->kernels->lanes;
    int64_t width =
        pk_max(pk_l1_floats(problem) / 2 / filter->inputs / axis->stride, 8 * pk_axis_span(axis));
    width = pk_min(width, pk_l2_floats(problem) / 4 / filter->inputs / axis->stride);
    width = pk_max(pk_round_down(width, widest),
                   problem->rank > 1 || reads_in_place ? 4 * widest : widest);
    int64_t dims[PK_BOX_RANK] = {1, pk_filter_channels(filter), 1, 1, 1, 1};
    dims[last] = pk_round_up(pk_even_piece(axis->output, width), widest);
    pk_block_rule rule = {last + 1, dims, .footprint = buffer_bytes, .context = problem,
                          .room = (double)problem->machine->l2 / 8};
    if (problem->rank > 1) {
        dims[last - 1] = axis[-1].output;
        rule.grains[last - 1] = 1;
    }
    pk_size_block(&rule, block);
}

/* The kernel must step from one channel's row to the next, so a repeated plane will not do. */
static bool has_planes(const pk_request *request) {
    return request->input_rows && request->operands.input.strides[PK_CHANNEL] != 0;
}

/* Whether the input's planes serve as well as the buffer. They do not when they crowd the cache's
 * sets, or when many output channels would each pay for misaligned loads. */
static bool suits_cache(const pk_problem *problem, const pk_request *request) {
    const pk_filter *filter = problem->filter;
    int64_t plane = request->operands.input.strides[PK_CHANNEL] * (int64_t)sizeof(float);
    bool crowded = plane % PK_CROWDED_PITCH == 0 &&
                   (filter->outputs > MOST_FOR_CROWDED ||
                    filter->inputs > pk_rows_held(problem->machine->l2, plane) / 2);
    return has_planes(request) && !crowded &&
           (plane % PK_CACHE_LINE == 0 || filter->outputs <= MOST_FOR_MISALIGNED);
}

/* Counts the kernel's work on `images` images of one group. */
static void count_kernel(pk_work *work, const pk_problem *problem, double images) {
    const pk_filter *filter = problem->filter;
    const pk_kernels *kernels = problem->kernels;
    const pk_axis *axis = &problem->axes[problem->rank - 1];
    double taps = (double)axis->kernel;
    double lines = images;
    for (const pk_axis *outer = problem->axes; outer < axis; outer++) {
        taps *= pk_mean_live_taps(outer);
        lines *= (double)outer->output;
    }
    int64_t vectors = pk_ceil_div(axis->output, kernels->lanes);
    int64_t across = pk_even_piece(vectors, kernels->tile->max_vectors);
    int64_t rows = pk_min(filter->outputs, filter->panel_width);
    double depth = taps * (double)filter->inputs;
    double runs = pk_runs_along_taps(problem) ? depth / (double)axis->kernel : taps;
    double calls =
        lines * (double)vectors / (double)across * (double)filter->outputs / (double)rows;
    pk_count_tiles(work, kernels, pk_with_excess(filter, (pk_tile_calls){calls, rows, depth, runs}),
                   across * kernels->lanes, false);
    if (axis->kernel > 1 && rows < FEW_OUTPUTS)
        pk_count(work, PK_ROW_STRADDLING_LOAD, calls * depth * (double)across);
    pk_count(work, PK_ROW_LINE, lines);
    pk_count(work, PK_ROW_RUN, lines * runs);
}

/* Counts filling the buffer for each block of `images` images of one group. */
static void count_buffers(pk_work *work, const pk_problem *problem, const pk_request *request,
                          const pk_choice *choice, double images) {
    int64_t stride = problem->axes[problem->rank - 1].stride;
    double blocks = images;
    for (int a = 0; a < problem->rank; a++)
        blocks *= (double)pk_ceil_div(problem->axes[a].output, choice->row.block[PK_SPACE + a]);
    double floats = blocks * (double)choice->buffer.strides[PK_BATCH];
    /* A small group's channels are too few to transpose, and too far apart to shuffle. */
    bool scattered = problem->filter->groups > 1 && problem->filter->inputs < FEW_INPUTS;
    if (request->input_rows ? stride > 2 : stride > 1 || scattered)
        pk_count(work, PK_ROW_GATHERED_ELEMENT, floats);
    else
        pk_count(work,
                 request->input_rows && stride == 1 ? PK_COPIED_VECTOR : PK_ROW_SHUFFLED_VECTOR,
                 floats / problem->kernels->lanes);
    pk_count(work, PK_ROW_PHASE, blocks * (double)choice->row.phases);
}

static const char *consider(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                            pk_work *work) {
    const pk_filter *filter = problem->filter;
    if (pk_filter_depth(filter) > MOST_DEPTH)
        return "each output sums too many products";
    if (isinf(filter->largest))
        return "a weight is not finite, and would meet the padding";
    if (request->operands.input.block)
        return pk_decline_layout(choice, "the input is in channel blocks");
    if (!request->output_rows)
        return pk_decline_layout(choice, "the output is not channels-first");
    pk_row_setup *setup = &choice->row;
    pk_problem line = *problem;
    setup->flat = is_pointwise(problem);
    choice->has_buffer = !setup->flat;
    pk_box whole = {0};
    for (int a = 0; a < problem->rank; a++)
        whole.axes[PK_SPACE + a].end = problem->axes[a].output;
    if (setup->flat)
        pk_row_flatten(problem, &request->operands, &whole, &line);
    setup->reads_in_place = setup->flat && suits_cache(problem, request);
    size_block(&line, setup->reads_in_place, setup->block);
    if (lay_out_buffer(&line, setup->block, choice) > MOST_BUFFER_BYTES)
        return "a window spans too much of the input";
    /* A stream's short blocks would otherwise each copy a whole dilated window. */
    setup->has_slack = request->input_has_slack && has_planes(request) && problem->rank == 1 &&
                       problem->axes->stride == 1 && !pk_reads_padding(problem);
    setup->reads_in_place |= setup->has_slack;
    choice->scratch_bytes = pk_row_scratch_bytes(problem, choice);

    double pixels = (double)pk_problem_pixels(problem);
    double images =
        (double)(filter->groups * line.batch) * pixels / (double)pk_problem_pixels(&line);
    count_kernel(work, &line, images);
    if (request->operands.narrowing)
        pk_count(work, PK_ROW_NARROWED_VECTOR,
                 pixels * (double)pk_filter_channels(filter) / problem->kernels->lanes);
    if (!setup->reads_in_place)
        count_buffers(work, &line, request, choice, images);
    /* Each line of a block reads all the weights, a cache line per step and without prefetching. */
    double bytes = (double)filter->bytes;
    int64_t width = pk_min(line.axes[line.rank - 1].output, setup->block[PK_SPACE + line.rank - 1]);
    if (bytes > (double)problem->machine->l2 / 2)
        pk_count(work, PK_WEIGHT_STALL,
                 pixels / (double)width * pk_traffic_cycles(problem->machine, bytes, bytes));
    choice->sums_in_order = !pk_runs_along_taps(problem) && !pk_filter_chain(filter);
    choice->channel_grain = filter->groups > 1 ? filter->outputs : 1;
    if (filter->groups > 1)
        choice->row_cut = pk_price(problem->machine, PK_CUT_GROUP_ROWS, pk_cycles(work));
    else
        choice->channel_cut =
            pk_price(problem->machine, PK_CUT_CHANNEL, pk_cycles(work) / (double)filter->outputs);
    return NULL;
}

const pk_algorithm pk_row = {"row", consider, pk_row_run, .is_taped = true, .takes_words = true};
