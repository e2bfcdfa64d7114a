/* Direct convolution with vectors of output channels, zone by zone over each zone's live taps.
 * It takes any problem whose output is channels-last. */
#include "src/conv/algorithms/broadcast.h"

#include "kernels/tile.h"
#include "src/base/memory.h"
#include "src/conv/cost.h"
#include "src/conv/quantized/quantized.h"
#include "src/geometry/zone.h"

enum { INPUT, OUTPUT, RESIDUAL, OPERANDS };
enum { LONG_ROW = 48, MOST_PIECE = 240, MOST_CHUNK = 4096, MOST_BLOCK = 4096 };

/* One pass: a chunk of the depth, over a block's pixels, for a span of output channels. */
typedef struct {
    const pk_problem *problem;
    const pk_broadcast_setup *setup;
    const pk_operands *operands;
    pk_tile_job job;
    pk_run *runs;
    int64_t *at[OPERANDS], *partial_at;
    int64_t first[OPERANDS],
        steps[OPERANDS]; /* the offset of a piece, and of a pixel along the row */
    int64_t even;        /* so many of the lists' entries are multiples of the steps */
    bool pairs;
    float *partial;

    const pk_range *live; /* the zone's taps */
    pk_range channels, depth;
    int64_t pixels, done; /* of the block */
    int64_t ahead;        /* from this pass's weights to the next one's; 0 when they are cached */
    int64_t ahead_floats; /* per panel */
} pass;

static int64_t most_runs(const pk_filter *filter, int64_t chunk) {
    return pk_min(filter->taps, chunk / filter->inputs + 2);
}

static size_t carve(const pk_filter *filter, const pk_broadcast_setup *setup, char *scratch,
                    pass *work) {
    char *cursor = scratch;
    size_t list = (size_t)setup->piece * sizeof(int64_t);
    bool chunked = setup->chunk < pk_filter_depth(filter);
    work->runs = pk_carve(&cursor, (size_t)most_runs(filter, setup->chunk) * sizeof(pk_run));
    for (int i = 0; i < OPERANDS; i++)
        work->at[i] = pk_carve(&cursor, list);
    work->partial_at = pk_carve(&cursor, list);
    work->partial = pk_carve(
        &cursor, chunked ? (size_t)(setup->block_pixels * setup->span) * sizeof(float) : 0);
    return (size_t)(cursor - scratch);
}

/* Appends the part of a tap's channels that is in the pass's chunk, joined to the last run where
 * both the input and the weights go on from it, as along a channels-last row. */
static void add_tap(pass *work, int64_t tap, int64_t input) {
    const pk_filter *filter = work->problem->filter;
    int64_t first = tap * filter->inputs;
    pk_range part = pk_range_clip((pk_range){first, first + filter->inputs}, work->depth);
    pk_run run = {input + (part.begin - first) * work->job.scalar_step, part.begin * filter->pitch,
                  pk_range_size(part)};
    if (run.count == 0)
        return;
    pk_run *last = work->runs + work->job.run_count - (work->job.run_count > 0);
    if (work->job.run_count && last->scalar + last->count * work->job.scalar_step == run.scalar &&
        last->vector + last->count * filter->pitch == run.vector)
        last->count += run.count;
    else
        work->runs[work->job.run_count++] = run;
}

static void list_runs(pass *work, const pk_range *live) {
    const pk_problem *problem = work->problem;
    const int64_t *strides = work->operands->input.strides + PK_SPACE;
    int last = problem->rank - 1;
    int64_t inputs = problem->filter->inputs;
    int64_t tap[PK_MAX_SPATIAL];
    work->job.run_count = 0;
    if (pk_ranges_size(problem->rank, live) == 0)
        return;
    pk_first_point(last, live, tap);
    do {
        int64_t number = 0;
        int64_t input = 0;
        for (int a = 0; a < last; a++) {
            number = (number + tap[a]) * problem->axes[a + 1].kernel;
            input += (tap[a] - live[a].begin) * problem->axes[a].dilation * strides[a];
        }
        int64_t x = live[last].begin;
        if (work->depth.begin > 0)
            x = pk_max(x, work->depth.begin / inputs - number);
        for (; x < live[last].end && (number + x) * inputs < work->depth.end; x++)
            add_tap(work, number + x,
                    input + (x - live[last].begin) * problem->axes[last].dilation * strides[last]);
    } while (pk_next_point(last, live, tap));
}

/* This call's share of the weights that the next pass will want in place of this panel's. */
static void look_ahead(pass *work) {
    pk_tile_job *job = &work->job;
    int64_t pitch = work->problem->filter->pitch;
    int64_t begin = work->ahead_floats * work->done / work->pixels;
    job->ahead = job->vectors + work->depth.begin * pitch + work->ahead + begin;
    job->ahead_bytes = work->ahead_floats * job->rows / work->pixels * (int64_t)sizeof(float);
}

/* Runs the listed pixels through every panel of the span. */
static void run_piece(pass *work) {
    const pk_filter *filter = work->problem->filter;
    const pk_operands *operands = work->operands;
    pk_tile_job *job = &work->job;
    bool finishes = work->depth.end == pk_filter_depth(filter);
    pk_panel_bias bias;
    job->output_at = finishes ? work->at[OUTPUT] : work->partial_at;
    for (int64_t channel = work->channels.begin; channel < work->channels.end;) {
        pk_panel panel = pk_filter_panel(filter, channel);
        float *partial = work->partial + work->done * work->setup->span;
        partial += channel - work->channels.begin;
        job->width = pk_min(panel.group_end, work->channels.end) - channel;
        job->paired = work->pairs && panel.group_end == (panel.group + 1) * filter->outputs;
        job->scalars = operands->input.data + work->first[INPUT] +
                       panel.group * filter->inputs * operands->input.strides[PK_CHANNEL];
        job->vectors = pk_panel_weights(filter, panel);
        job->partial = work->depth.begin > 0 ? partial : NULL;
        job->output =
            finishes ? pk_view_at(&operands->output, work->first[OUTPUT] + channel) : partial;
        job->epilogue =
            finishes ? pk_epilogue_at(filter, operands, channel, work->first[RESIDUAL] + channel)
                     : (pk_epilogue){0};
        if (finishes && filter->tap_sums)
            job->epilogue.bias = pk_live_bias(filter, work->live, channel, job->width, bias);
        if (work->ahead_floats)
            look_ahead(work);
        work->problem->kernels->tile->run(job);
        channel += job->width;
    }
    work->done += job->rows;
    job->rows = 0;
}

static void list_offsets(int64_t *list, int64_t count, int64_t first, int64_t step) {
    for (int64_t i = 0; i < count; i++)
        list[i] = first + i * step;
}

/* Lists `count` pixels along the last axis from `at`, by the offset of their first live tap. */
static void list_pixels(pass *work, const int64_t *at, const pk_range *live, int64_t count) {
    const pk_problem *problem = work->problem;
    const pk_operands *operands = work->operands;
    int rank = PK_SPACE + problem->rank;
    int64_t row = work->job.rows;
    int64_t offsets[OPERANDS] = {at[PK_BATCH] * operands->input.strides[PK_BATCH],
                                 pk_dot(rank, at, operands->output.strides),
                                 pk_dot(rank, at, operands->residual.strides)};
    for (int a = 0; work->job.run_count && a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        offsets[INPUT] += (pk_axis_start(axis, at[PK_SPACE + a]) + live[a].begin * axis->dilation) *
                          operands->input.strides[PK_SPACE + a];
    }
    int used = operands->residual.data ? OPERANDS : RESIDUAL;
    bool even = work->even >= row;
    for (int i = 0; i < used; i++) {
        work->first[i] = row ? work->first[i] : offsets[i];
        even &= offsets[i] - work->first[i] == row * work->steps[i];
    }
    work->job.rows += count;
    if (even && work->even >= row + count)
        return;
    for (int i = 0; i < used; i++)
        list_offsets(work->at[i] + row, count, offsets[i] - work->first[i], work->steps[i]);
    work->even = even ? row + count : pk_min(work->even, row);
}

static void run_zone(pass *work, pk_range batch, const pk_zone_walk *zone) {
    int last = PK_SPACE + work->problem->rank - 1;
    pk_range pixels[PK_BOX_RANK] = {batch, {0, 1}};
    for (int a = PK_SPACE; a <= last; a++)
        pixels[a] = zone->outputs[a - PK_SPACE];
    int64_t left = pk_ranges_size(last + 1, pixels);
    int64_t at[PK_BOX_RANK];
    int64_t row = pk_range_size(pixels[last]);
    /* Pieces within one row all have the same lists, which matters when sums are short. */
    bool by_row =
        row >= LONG_ROW && work->problem->filter->taps > 1 && pk_range_size(work->depth) < 256;
    int64_t most = by_row ? pk_even_piece(row, work->setup->piece) : work->setup->piece;
    work->live = zone->taps;
    list_runs(work, zone->taps);
    pk_first_point(last, pixels, at);
    do {
        for (at[last] = pixels[last].begin; at[last] < pixels[last].end;) {
            /* The last two pieces share their pixels, so that neither is tiny. */
            int64_t piece = most;
            if (by_row)
                piece = pk_min(most, pixels[last].end - at[last]);
            else
                piece = left <= piece ? left : left < piece + piece / 2 ? left / 2 : piece;
            int64_t count = pk_min(pixels[last].end - at[last], piece - work->job.rows);
            list_pixels(work, at, zone->taps, count);
            at[last] += count;
            if (work->job.rows == piece) {
                left -= piece;
                run_piece(work);
            }
        }
    } while (pk_next_point(last, pixels, at));
}

/* Aims the prefetch at the next chunk, or else at the next span's first, or back at the start. */
static void aim_ahead(pass *work, pk_range all) {
    const pk_filter *filter = work->problem->filter;
    int64_t depth = pk_filter_depth(filter);
    int64_t next = work->depth.end < depth ? work->depth.end : 0;
    int64_t channel = next                           ? work->channels.begin
                      : work->channels.end < all.end ? work->channels.end
                                                     : all.begin;
    work->ahead = pk_panel_weights(filter, pk_filter_panel(filter, channel)) -
                  pk_panel_weights(filter, pk_filter_panel(filter, work->channels.begin)) +
                  (next - work->depth.begin) * filter->pitch;
    bool streams = (int64_t)(filter->bytes / sizeof(float)) > pk_l2_floats() / 4;
    work->ahead_floats =
        streams && work->ahead ? pk_min(work->setup->chunk, depth - next) * filter->pitch : 0;
}

static void run_pass(pass *work, const pk_box *block) {
    const pk_problem *problem = work->problem;
    pk_zone_walk zone;
    work->done = 0;
    pk_first_zone(problem->rank, problem->axes, block->axes + PK_SPACE, &zone);
    do
        run_zone(work, block->axes[PK_BATCH], &zone);
    while (pk_next_zone(problem->rank, problem->axes, block->axes + PK_SPACE, &zone));
}

static void run_block(pass *work, const pk_box *block) {
    const pk_broadcast_setup *setup = work->setup;
    int64_t depth = pk_filter_depth(work->problem->filter);
    pk_range all = block->axes[PK_CHANNEL];
    bool one_pass = setup->chunk == depth && setup->span >= pk_range_size(all);
    work->pixels = pk_range_size(block->axes[PK_BATCH]) *
                   pk_ranges_size(work->problem->rank, block->axes + PK_SPACE);
    for (int64_t channel = all.begin; channel < all.end; channel += setup->span) {
        work->channels = (pk_range){channel, pk_min(all.end, channel + setup->span)};
        for (int64_t k = 0; k < depth; k += setup->chunk) {
            work->depth = (pk_range){k, pk_min(depth, k + setup->chunk)};
            if (!one_pass)
                aim_ahead(work, all);
            run_pass(work, block);
        }
    }
}

void pk_broadcast_run(const pk_problem *problem, const pk_broadcast_setup *setup,
                      const pk_operands *operands, const pk_box *box, char *scratch) {
    const pk_filter *filter = problem->filter;
    int rank = PK_SPACE + problem->rank;
    pass work = {.problem = problem, .setup = setup, .operands = operands};
    carve(filter, setup, scratch, &work);
    if (setup->chunk < pk_filter_depth(filter))
        list_offsets(work.partial_at, setup->piece, 0, setup->span);
    /* With one input channel, runs go along the taps instead. */
    const pk_axis *last = &problem->axes[problem->rank - 1];
    bool along_taps = filter->inputs == 1 && pk_axis_span(last) <= last->input;
    work.job.scalar_step = along_taps ? last->dilation * operands->input.strides[rank - 1]
                                      : operands->input.strides[PK_CHANNEL];
    work.job.vector_step = filter->pitch;
    work.job.runs = work.runs;
    work.job.scalar_at = work.at[INPUT];
    work.job.partial_at = work.partial_at;
    work.job.residual_at = work.at[RESIDUAL];
    work.pairs = work.job.scalar_step == 1 && pk_pairs_steps(problem, pk_last_width(filter));
    work.steps[INPUT] =
        last->stride < last->input ? last->stride * operands->input.strides[rank - 1] : 0;
    work.steps[OUTPUT] = operands->output.strides[rank - 1];
    work.steps[RESIDUAL] = operands->residual.strides[rank - 1];
    pk_box block = pk_first_block(rank, box, setup->block);
    do
        run_block(&work, &block);
    while (pk_next_block(rank, box, setup->block, &block));
}

size_t pk_broadcast_set_up(const pk_problem *problem, pk_broadcast_setup *setup) {
    const pk_filter *filter = problem->filter;
    const pk_kernels *kernels = problem->kernels;
    int64_t depth = pk_filter_depth(filter);
    int64_t room = pk_l2_floats() / 4; /* for a pass's weights, and again for the next one's */
    int64_t most_chunk = pk_min(MOST_CHUNK, room * 5 / 4 / filter->pitch);
    setup->chunk = pk_even_piece(depth, most_chunk);
    if (setup->chunk < depth) {
        int64_t unit = filter->inputs <= most_chunk ? filter->inputs : kernels->lanes;
        setup->chunk = unit * pk_even_piece(pk_ceil_div(depth, unit), most_chunk / unit);
    }
    int64_t panels = pk_ceil_div(pk_filter_channels(filter), filter->panel_width);
    int64_t fitting = pk_max(1, room / (setup->chunk * filter->pitch));
    bool resident = setup->chunk == depth && panels <= 2 * fitting;
    setup->span = filter->panel_width * (resident ? panels : pk_even_piece(panels, fitting));

    int64_t vectors = pk_ceil_div(pk_min(filter->panel_width, filter->outputs), kernels->lanes);
    int64_t rows = kernels->tile->max_rows[vectors];
    int64_t reads = pk_min(setup->chunk, 3 * filter->inputs);
    int64_t piece = pk_clamp(pk_l1_floats() / 2 / reads, 8 * rows, MOST_PIECE);
    setup->piece = pk_round_down(piece, rows);

    double stride = pk_input_pixels(problem) / (double)pk_problem_pixels(problem);
    double per_pixel = stride * (double)(filter->groups * filter->inputs) + (double)setup->span;
    int64_t pixels = (int64_t)((double)pk_l2_floats() / 3 / per_pixel);
    pk_block_of_rows(problem, pk_clamp(pixels, resident ? 480 : 256, MOST_BLOCK), setup->block);
    setup->block_pixels = setup->block[PK_BATCH];
    for (int a = 0; a < problem->rank; a++)
        setup->block_pixels *= setup->block[PK_SPACE + a];
    pass unused;
    return carve(filter, setup, NULL, &unused);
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
    int64_t rows = (int64_t)pk_smaller(pixels / zones + 0.5, (double)setup->piece);
    double piece =
        pk_group_cycles(problem, rows, request->input_pixels, taps * (double)filter->inputs, runs);
    double passes = (double)pk_ceil_div(pk_filter_channels(filter), setup->span);
    return (double)filter->groups * piece * pixels / (double)rows +
           passes * zones * (100 + 10 * taps);
}

static double work_cycles(const pk_problem *problem, const pk_request *request,
                          const pk_broadcast_setup *setup) {
    pk_axis_zones axes[PK_MAX_SPATIAL];
    for (int a = 0; a < problem->rank; a++)
        axes[a] = pk_axis_zones_of(&problem->axes[a]);
    double cycles = 0;
    for (unsigned kinds = 0; kinds < 1U << problem->rank; kinds++)
        cycles += zone_cycles(problem, request, setup, axes, kinds);
    /* Channels that lie in different cache lines are not prefetched, and crowd the cache's sets. */
    return cycles *
           (request->input_pixels ? 1 : 1 + (double)pk_min(problem->filter->inputs, 128) / 256);
}

static const char *consider(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice) {
    if (!request->output_pixels)
        return "the output is not channels-last";
    choice->scratch_bytes = pk_broadcast_set_up(problem, &choice->broadcast);
    const pk_filter *filter = problem->filter;
    double weights = (double)filter->bytes / sizeof(float);
    double blocks = (double)pk_ceil_div(pk_problem_pixels(problem), choice->broadcast.block_pixels);
    double reload = pk_stream_cycles(weights, weights);
    double work = work_cycles(problem, request, &choice->broadcast);
    choice->cycles =
        pk_larger(work, blocks * reload) + 0.1 * reload + pk_cold_penalty(weights, work);
    choice->least_pixels = weights > (double)pk_l2_floats() / 2 ? 192 : 48;
    choice->channel_grain = filter->groups > 1 ? filter->outputs : filter->panel_width;
    choice->row_cut = pk_row_cut(weights, work, blocks);
    double input = pk_input_pixels(problem) * (double)filter->inputs;
    choice->channel_cut = 0.4 * pk_stream_cycles(input, input) + 0.01 * choice->cycles;
    return NULL;
}

static void run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                const pk_box *box, char *scratch) {
    pk_broadcast_run(problem, &choice->broadcast, operands, box, scratch);
}

const pk_algorithm pk_broadcast = {"broadcast", true, consider, NULL, run};
