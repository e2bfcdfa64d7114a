/* Direct convolution with vectors along the row and a register tile of output channels: for
 * channels-first outputs and few channels. The input, in any layout, is copied a strip at a time
 * into rows that are padded and split into stride phases. */
#include <math.h>
#include <string.h>

#include "kernels/broadcast/tile.h"
#include "src/base/memory.h"
#include "src/conv/algorithms/shared/cost.h"
#include "src/shape/copy.h"

/* The weights are not taken in parts that fit the cache, and the strip must stay small. */
enum { MOST_DEPTH = 8192, MOST_STRIP = 1 << 20, MOST_ROWS = 64 };

typedef struct {
    const pk_problem *problem;
    const pk_row_setup *setup;
    const pk_operands *operands;
    pk_tile_job job;
    pk_run *runs;
    float *strip;
    const float *cells_at;  /* the strip, or the input where that serves */
    int64_t channel_stride; /* of that */
    int64_t *weight_at, *output_at, *residual_at;
    pk_range cells[PK_MAX_SPATIAL]; /* of the input that the strip holds, padding included */
    pk_range zeroed_for;            /* the strip is 0 outside these cells of its rows */
    bool along_taps;
} sweep;

static size_t carve(const pk_filter *filter, const pk_row_setup *setup, int64_t lanes,
                    char *scratch, sweep *work) {
    char *cursor = scratch;
    work->runs = pk_carve(&cursor, (size_t)filter->taps * sizeof(pk_run));
    work->weight_at = pk_carve(&cursor, MOST_ROWS * sizeof(int64_t));
    work->output_at = pk_carve(&cursor, MOST_ROWS * sizeof(int64_t));
    work->residual_at = pk_carve(&cursor, MOST_ROWS * sizeof(int64_t));
    int64_t strip = setup->has_slack ? 0 : filter->inputs * setup->channel_stride + lanes;
    work->strip = pk_carve(&cursor, (size_t)strip * sizeof(float));
    return (size_t)(cursor - scratch);
}

/* The padding is zeroed only when its place in the rows has changed. */
static void zero_padding(sweep *work, const pk_axis *axis, pk_range cells) {
    pk_range live = pk_range_clip((pk_range){-cells.begin, axis->input - cells.begin},
                                  (pk_range){0, pk_range_size(cells)});
    bool unpadded = pk_range_size(live) == pk_range_size(cells);
    if (!unpadded && (live.begin != work->zeroed_for.begin || live.end != work->zeroed_for.end))
        memset(work->strip, 0,
               (size_t)(work->problem->filter->inputs * work->setup->channel_stride) *
                   sizeof(float));
    work->zeroed_for = unpadded ? (pk_range){-1, -1} : live;
}

/* `from` is the offset of the block's image and group. */
static void fill_strip(sweep *work, const pk_box *block, int64_t from) {
    const pk_problem *problem = work->problem;
    const pk_view *input = &work->operands->input;
    const pk_row_setup *setup = work->setup;
    int last = problem->rank - 1;
    int64_t dims[PK_MAX_RANK] = {problem->filter->inputs};
    int64_t from_strides[PK_MAX_RANK] = {input->strides[PK_CHANNEL]};
    int64_t to_strides[PK_MAX_RANK] = {setup->channel_stride};
    for (int a = 0; a <= last; a++) {
        const pk_axis *axis = &problem->axes[a];
        work->cells[a] = pk_axis_reach(axis, block->axes[PK_SPACE + a]);
        if (a == last)
            break;
        work->cells[a] = pk_range_clip(work->cells[a], (pk_range){0, axis->input});
        dims[1 + a] = pk_range_size(work->cells[a]);
        from_strides[1 + a] = input->strides[PK_SPACE + a];
        to_strides[1 + a] = setup->strides[a];
        from += work->cells[a].begin * from_strides[1 + a];
    }
    const pk_axis *axis = &problem->axes[last];
    pk_range cells = work->cells[last];
    int64_t step = input->strides[PK_SPACE + last];
    zero_padding(work, axis, cells);
    for (int64_t phase = 0; phase < setup->phases; phase++) {
        int64_t start = cells.begin + phase;
        pk_range live = pk_live_steps(start, axis->stride,
                                      pk_ceil_div(cells.end - start, axis->stride), axis->input);
        dims[1 + last] = pk_range_size(live);
        from_strides[1 + last] = dims[1 + last] > 1 ? axis->stride * step : 1;
        to_strides[1 + last] = 1;
        if (dims[1 + last] > 0)
            pk_copy_strided(problem->kernels, sizeof(float), last + 2, dims,
                            work->strip + phase * setup->pitch + live.begin, to_strides,
                            pk_view_at(input, from + (start + live.begin * axis->stride) * step),
                            from_strides);
    }
}

/* A line of the input serves as the strip, unless a vector would pass its end. */
static void find_cells(sweep *work, const pk_box *block, int64_t group) {
    const pk_problem *problem = work->problem;
    const pk_view *input = &work->operands->input;
    pk_range outputs = block->axes[PK_SPACE];
    int64_t from = block->axes[PK_BATCH].begin * input->strides[PK_BATCH] +
                   group * problem->filter->inputs * input->strides[PK_CHANNEL];
    bool in_place =
        work->setup->reads_lines && input->strides[PK_SPACE] == 1 &&
        (work->setup->has_slack || pk_range_size(outputs) % problem->kernels->lanes == 0);
    work->cells_at = in_place
                         ? pk_view_at(input, from + pk_axis_start(problem->axes, outputs.begin))
                         : work->strip;
    work->channel_stride = in_place ? input->strides[PK_CHANNEL] : work->setup->channel_stride;
    work->job.vector_step =
        work->along_taps ? problem->axes[problem->rank - 1].dilation : work->channel_stride;
    if (!in_place)
        fill_strip(work, block, from);
}

/* The runs of one row of the kernel, which starts at that tap and that place in the strip. */
static void list_row(sweep *work, int64_t tap, int64_t cell) {
    const pk_filter *filter = work->problem->filter;
    const pk_axis *axis = &work->problem->axes[work->problem->rank - 1];
    pk_run *run = work->runs + work->job.run_count;
    int64_t count = work->along_taps ? filter->inputs : axis->kernel;
    for (int64_t i = 0; i < count; i++) {
        int64_t shift = pk_floor_div(i * axis->dilation, axis->stride);
        int64_t phase = i * axis->dilation - shift * axis->stride;
        run[i] = work->along_taps
                     ? (pk_run){(tap * filter->inputs + i) * filter->pitch,
                                cell + i * work->channel_stride, axis->kernel}
                     : (pk_run){(tap + i) * filter->inputs * filter->pitch,
                                cell + phase * work->setup->pitch + shift, filter->inputs};
    }
    work->job.run_count += count;
}

static void list_runs(sweep *work, const int64_t *at) {
    const pk_problem *problem = work->problem;
    int last = problem->rank - 1;
    pk_range live[PK_MAX_SPATIAL];
    int64_t tap[PK_MAX_SPATIAL];
    for (int a = 0; a < last; a++)
        live[a] = pk_axis_live_taps(&problem->axes[a], at[a]);
    work->job.run_count = 0;
    pk_first_point(last, live, tap);
    for (bool more = pk_ranges_size(last, live) > 0; more; more = pk_next_point(last, live, tap)) {
        int64_t number = 0;
        int64_t cell = 0;
        for (int a = 0; a < last; a++) {
            const pk_axis *axis = &problem->axes[a];
            number = (number + tap[a]) * problem->axes[a + 1].kernel;
            cell += (pk_axis_start(axis, at[a]) + tap[a] * axis->dilation - work->cells[a].begin) *
                    work->setup->strides[a];
        }
        list_row(work, number, cell);
    }
}

static void run_row(sweep *work, int64_t *at, pk_range channels, int64_t width) {
    const pk_problem *problem = work->problem;
    const pk_operands *operands = work->operands;
    const pk_kernels *kernels = problem->kernels;
    int rank = PK_SPACE + problem->rank;
    pk_tile_job *job = &work->job;
    int64_t piece = kernels->lanes *
                    pk_even_piece(pk_ceil_div(width, kernels->lanes), kernels->tile->max_vectors);
    list_runs(work, at + PK_SPACE);
    for (at[PK_CHANNEL] = channels.begin; at[PK_CHANNEL] < channels.end;
         at[PK_CHANNEL] += job->rows) {
        pk_panel panel = pk_filter_panel(problem->filter, at[PK_CHANNEL]);
        int64_t output = pk_dot(rank, at, operands->output.strides);
        int64_t residual = pk_dot(rank, at, operands->residual.strides);
        job->rows = pk_min(panel.group_end, channels.end) - at[PK_CHANNEL];
        job->scalars = pk_panel_weights(problem->filter, panel);
        for (int64_t x = 0; x < width; x += piece) {
            job->width = pk_min(piece, width - x);
            job->vectors = work->cells_at + x;
            job->output = pk_view_at(&operands->output, output + x);
            job->epilogue = pk_epilogue_at(problem->filter, operands, at[PK_CHANNEL], residual + x);
            kernels->tile->run(job);
        }
    }
}

static void run_block(sweep *work, pk_box block) {
    int64_t outputs = work->problem->filter->outputs;
    int last = PK_SPACE + work->problem->rank - 1;
    pk_range all = block.axes[PK_CHANNEL];
    block.axes[PK_CHANNEL] = (pk_range){0, 1};
    for (int64_t group = all.begin / outputs; group * outputs < all.end; group++) {
        pk_range channels = pk_range_clip((pk_range){group * outputs, (group + 1) * outputs}, all);
        int64_t at[PK_BOX_RANK];
        find_cells(work, &block, group);
        pk_first_point(last + 1, block.axes, at);
        do {
            run_row(work, at, channels, pk_range_size(block.axes[last]));
            at[PK_CHANNEL] = 0;
        } while (pk_next_point(last, block.axes, at));
    }
}

static void run_box(const pk_problem *problem, const pk_row_setup *setup,
                    const pk_operands *operands, const pk_box *box, char *scratch) {
    const pk_filter *filter = problem->filter;
    const pk_axis *axis = &problem->axes[problem->rank - 1];
    int rank = PK_SPACE + problem->rank;
    sweep work = {problem, setup, operands, .zeroed_for = {-1, -1},
                  .along_taps = axis->stride == 1 && filter->inputs < axis->kernel};
    carve(filter, setup, problem->kernels->lanes, scratch, &work);
    for (int64_t i = 0; i < pk_min(filter->outputs, MOST_ROWS); i++) {
        work.weight_at[i] = i;
        work.output_at[i] = i * operands->output.strides[PK_CHANNEL];
        work.residual_at[i] = i * operands->residual.strides[PK_CHANNEL];
    }
    work.job = (pk_tile_job){.runs = work.runs,
                             .chain = pk_filter_chain(filter),
                             .scalar_at = work.weight_at,
                             .scalar_step = (work.along_taps ? filter->inputs : 1) * filter->pitch,
                             .bias_by_row = true,
                             .residual_at = work.residual_at,
                             .output_at = work.output_at};
    pk_box block = pk_first_block(rank, box, setup->block);
    do
        run_block(&work, block);
    while (pk_next_block(rank, box, setup->block, &block));
}

static bool is_pointwise(const pk_problem *problem) {
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        if (axis->kernel > 1 || axis->stride > 1 || axis->pad_before || axis->output > axis->input)
            return false;
    }
    return true;
}

/* The first axis from which a pointwise box is one row in every operand, and that row's length. */
static int joined_axes(const pk_operands *operands, const pk_box *box, int rank, int64_t *length) {
    int a = rank - 1;
    for (*length = pk_range_size(box->axes[a]); a > PK_SPACE; a--) {
        if (operands->input.strides[a - 1] != *length * operands->input.strides[rank - 1] ||
            operands->output.strides[a - 1] != *length ||
            operands->residual.strides[a - 1] != *length)
            break;
        *length *= pk_range_size(box->axes[a - 1]);
    }
    return a;
}

static pk_problem line_of(const pk_problem *problem, int64_t length) {
    return (pk_problem){problem->kernels, problem->filter, 1, 1, {{length, length, 1, 1, 1, 0, 0}}};
}

static pk_view line_view(const pk_view *view, int rank, const int64_t *at) {
    return (pk_view){view->data,
                     view->offset + pk_dot(rank, at, view->strides),
                     {0, view->strides[PK_CHANNEL], view->strides[rank - 1]},
                     .type = view->type};
}

static void run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                const pk_box *box, char *scratch) {
    if (!choice->row.flat) {
        run_box(problem, &choice->row, operands, box, scratch);
        return;
    }
    int rank = PK_SPACE + problem->rank;
    int64_t length = 0;
    int joined = joined_axes(operands, box, rank, &length);
    pk_problem line = line_of(problem, length);
    pk_box cells = {{{0, 1}, box->axes[PK_CHANNEL], {0, length}}};
    pk_box starts = *box;
    starts.axes[PK_CHANNEL] = (pk_range){0, 1};
    int64_t at[PK_BOX_RANK];
    pk_first_point(rank, starts.axes, at);
    do {
        pk_operands moved = {
            line_view(&operands->input, rank, at), line_view(&operands->output, rank, at),
            line_view(&operands->residual, rank, at), operands->activation, operands->narrowing};
        run_box(&line, &choice->row, &moved, &cells, scratch);
    } while (pk_next_point(joined, starts.axes, at));
}

/* Lays out the strip of the setup's block; false when it would be too large. */
static bool lay_strip(const pk_problem *problem, pk_row_setup *setup) {
    int last = problem->rank - 1;
    const pk_axis *axis = &problem->axes[last];
    int64_t line = PK_LINE_FLOATS;
    setup->phases = pk_min(axis->stride, pk_axis_span(axis));
    setup->pitch = pk_round_up(setup->block[PK_SPACE + last], line) +
                   pk_round_up((pk_axis_span(axis) - 1) / axis->stride, line);
    double size = (double)setup->phases * (double)setup->pitch;
    for (int a = last - 1; a >= 0 && size <= MOST_STRIP; a--) {
        axis = &problem->axes[a];
        setup->strides[a] = (int64_t)size;
        pk_range reach = pk_axis_reach(axis, (pk_range){0, setup->block[PK_SPACE + a]});
        size *= (double)pk_clamp(pk_range_size(reach), 1, axis->input);
    }
    if (size * (double)problem->filter->inputs > MOST_STRIP)
        return false;
    setup->channel_stride = (int64_t)size / line % 2 ? (int64_t)size : (int64_t)size + line;
    return true;
}

/* The most rows, or the longest part of one, whose strip stays in the cache. */
static bool set_up(const pk_problem *problem, pk_row_setup *setup) {
    const pk_filter *filter = problem->filter;
    int last = PK_SPACE + problem->rank - 1;
    const pk_axis *axis = &problem->axes[problem->rank - 1];
    int64_t widest = (int64_t)problem->kernels->tile->max_vectors * problem->kernels->lanes;
    int64_t room = pk_l1_floats() / 2;
    int64_t width = pk_max(room / filter->inputs / axis->stride, 8 * pk_axis_span(axis));
    width = pk_min(width, pk_l2_floats() / 4 / filter->inputs / axis->stride);
    width = pk_max(pk_round_down(width, widest), problem->rank > 1 ? 4 * widest : widest);
    for (int a = 0; a < PK_BOX_RANK; a++)
        setup->block[a] = a == PK_CHANNEL ? pk_filter_channels(filter) : 1;
    setup->block[last] = pk_round_up(pk_even_piece(axis->output, width), widest);
    if (!lay_strip(problem, setup))
        return false;
    if (problem->rank == 1)
        return true;
    pk_row_setup taller = *setup;
    while (taller.block[last - 1] < axis[-1].output) {
        taller.block[last - 1] *= 2;
        if (!lay_strip(problem, &taller) ||
            taller.channel_stride * filter->inputs > pk_l2_floats() / 8)
            break;
        *setup = taller;
    }
    return true;
}

/* A stream's short blocks would otherwise each copy a whole dilated window. */
static bool has_slack(const pk_problem *problem, const pk_request *request) {
    const pk_axis *axis = problem->axes;
    pk_range reach = pk_axis_reach(axis, (pk_range){0, axis->output});
    return request->input_has_slack && request->input_rows && problem->rank == 1 &&
           axis->stride == 1 && reach.begin >= 0 && reach.end <= axis->input;
}

/* Whether the input's planes serve as well as a strip: not when they crowd the cache's sets, or
 * when many output channels would each pay for misaligned loads. */
static bool suits_cache(const pk_filter *filter, const pk_request *request) {
    int64_t plane = request->operands.input.strides[PK_CHANNEL];
    int64_t line = PK_LINE_FLOATS;
    int64_t held = pk_l2_floats() / 2 / pk_gcd(pk_abs(plane), 1 << 14);
    bool crowded = plane % (8 * line) == 0 && (filter->outputs > 32 || filter->inputs > held);
    return request->input_rows && plane != 0 && !crowded &&
           (plane % line == 0 || filter->outputs <= 128);
}

static double line_cycles(const pk_problem *problem, const pk_request *request,
                          const pk_row_setup *setup) {
    const pk_filter *filter = problem->filter;
    const pk_kernels *kernels = problem->kernels;
    int last = problem->rank - 1;
    const pk_axis *axis = &problem->axes[last];
    double taps = (double)axis->kernel;
    double blocks = (double)pk_ceil_div(axis->output, setup->block[PK_SPACE + last]);
    double pieces = 1;
    for (int a = 0; a < last; a++) {
        taps *= pk_mean_live_taps(&problem->axes[a]);
        pieces *= (double)problem->axes[a].output;
        blocks *= (double)problem->axes[a].output / (double)setup->block[PK_SPACE + a];
    }
    int64_t vectors = pk_ceil_div(axis->output, kernels->lanes);
    int64_t piece = pk_even_piece(vectors, kernels->tile->max_vectors);
    int64_t rows = pk_min(filter->outputs, filter->panel_width);
    double depth = taps * (double)filter->inputs;
    double runs =
        axis->stride == 1 && filter->inputs < axis->kernel ? depth / (double)axis->kernel : taps;
    /* Most vectors straddle two cache lines, which few output channels do not hide. */
    double straddles = axis->kernel > 1 && rows < 4 ? depth * (double)piece * 0.4 : 0;
    double tile =
        pk_tile_cycles(kernels, rows, piece * kernels->lanes, false, depth, runs) + straddles;
    double work =
        pieces * (tile * (double)vectors / (double)piece * (double)filter->outputs / (double)rows +
                  60 + 4 * runs);
    double rate = request->input_rows && axis->stride == 1   ? 1.5
                  : axis->stride == 1                        ? 4
                  : axis->stride == 2 && request->input_rows ? 4
                                                             : kernels->lanes;
    double strip = (double)(setup->channel_stride * filter->inputs) * rate / kernels->lanes;
    if (setup->reads_lines)
        return work;
    return work + blocks * (strip + 100 * (double)setup->phases);
}

static const char *consider(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    if (pk_filter_depth(filter) > MOST_DEPTH)
        return "each output sums too many products";
    if (isinf(filter->largest))
        return "a weight is not finite, and would meet the padding";
    if (request->operands.input.block)
        return pk_decline_layout(choice, "the input is in channel blocks");
    if (!request->output_rows)
        return pk_decline_layout(choice, "the output is not channels-first");
    pk_problem line = *problem;
    double lines = (double)problem->batch;
    choice->row.flat = is_pointwise(problem);
    if (choice->row.flat) {
        pk_box box = {0};
        int64_t length = 0;
        for (int a = 0; a < problem->rank; a++)
            box.axes[PK_SPACE + a].end = problem->axes[a].output;
        joined_axes(&request->operands, &box, PK_SPACE + problem->rank, &length);
        line = line_of(problem, length);
        lines = (double)pk_problem_pixels(problem) / (double)length;
    }
    if (!set_up(&line, &choice->row))
        return "a window spans too much of the input";
    choice->row.has_slack = has_slack(problem, request);
    choice->row.reads_lines =
        choice->row.has_slack || (choice->row.flat && suits_cache(filter, request));
    sweep unused;
    choice->scratch_bytes = carve(filter, &choice->row, problem->kernels->lanes, NULL, &unused);
    double weights = (double)filter->bytes / sizeof(float);
    double passes = (double)pk_problem_pixels(problem) /
                    (double)pk_min(line.axes[line.rank - 1].output,
                                   choice->row.block[PK_SPACE + line.rank - 1]);
    /* Weights are read a cache line per step, and not prefetched. */
    double traffic =
        weights > (double)pk_l2_floats() / 2 ? passes * pk_stream_cycles(weights, weights) : 0;
    choice->cycles =
        lines * (double)filter->groups * line_cycles(&line, request, &choice->row) + traffic;
    choice->channel_grain = filter->groups > 1 ? filter->outputs : 1;
    choice->row_cut = filter->groups > 1 ? 0.05 * choice->cycles : 0;
    choice->channel_cut = filter->groups > 1 ? 0 : choice->cycles * 4 / (double)filter->outputs;
    return NULL;
}

const pk_algorithm pk_row = {"row", true, consider, NULL, run};
