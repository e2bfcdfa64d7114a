#include "src/conv/algorithms/row/row.h"

#include <string.h>

#include "src/base/memory.h"
#include "src/conv/algorithms/shared/tile.h"
#include "src/conv/algorithms/shared/zeros.h"
#include "src/conv/quantized/quantized.h"
#include "src/plan/tape.h"
#include "src/shape/loops.h"
#include "src/staging/stage.h"

enum { MOST_ROWS = 64 }; /* of the kernel's job, which are output channels */

typedef struct {
    const pk_problem *problem;
    const pk_choice *choice;
    const pk_operands *operands;
    pk_tile_job job;
    pk_run *runs;
    float *buffer;
    const float *cells;     /* the block's input: the buffer, or the input where it lies */
    int64_t channel_stride; /* in `cells` */
    int64_t origin;         /* added to an offset from the patch, gives the start of a row there */
    int64_t *weight_at, *output_at, *residual_at;
    pk_range zeroed_for; /* the buffer is 0 outside these cells of its rows */
    float zero;          /* for the job */
    bool along_taps;
} sweep;

static size_t carve(const pk_problem *problem, const pk_choice *choice, char *scratch,
                    sweep *work) {
    char *cursor = scratch;
    work->runs = pk_carve(&cursor, (size_t)(problem->filter->taps + problem->filter->most_excess) *
                                       sizeof(pk_run));
    work->weight_at = pk_carve(&cursor, MOST_ROWS * sizeof(int64_t));
    work->output_at = pk_carve(&cursor, MOST_ROWS * sizeof(int64_t));
    work->residual_at = pk_carve(&cursor, MOST_ROWS * sizeof(int64_t));
    int64_t floats = choice->buffer.strides[PK_BATCH] + problem->kernels->lanes;
    work->buffer = pk_carve(&cursor, choice->row.has_slack ? 0 : (size_t)floats * sizeof(float));
    return (size_t)(cursor - scratch);
}

size_t pk_row_scratch_bytes(const pk_problem *problem, const pk_choice *choice) {
    sweep unused;
    return carve(problem, choice, NULL, &unused);
}

/* The padding is zeroed only when its place in the rows has changed. */
static void zero_padding(sweep *work, pk_range outputs, int64_t cells) {
    pk_range live = work->choice->row.flat
                        ? (pk_range){0, cells}
                        : pk_live_cells(work->operands->patch, work->problem->rank - 1,
                                        outputs.begin, 0, 1, cells);
    bool unpadded = pk_range_size(live) == cells;
    if (!unpadded && (live.begin != work->zeroed_for.begin || live.end != work->zeroed_for.end))
        memset(work->buffer, 0, (size_t)work->choice->buffer.strides[PK_BATCH] * sizeof(float));
    work->zeroed_for = unpadded ? (pk_range){-1, -1} : live;
}

/* Copies a block's input into the buffer. `cells` comes with the block's image and its group's
 * input channels. */
static void fill_buffer(sweep *work, const pk_box *block, pk_box cells) {
    const pk_problem *problem = work->problem;
    const pk_row_setup *setup = &work->choice->row;
    int last = problem->rank - 1;
    pk_view buffer = work->choice->buffer;
    pk_source source = {.border = PK_BORDER_ZEROS};
    pk_tape_spoil(work->operands->tape);
    for (int a = 0; a < last; a++) {
        cells.axes[PK_SPACE + a] = pk_axis_inputs(&problem->axes[a], block->axes[PK_SPACE + a]);
        source.axes[a] = (pk_source_axis){problem->axes[a].input, 1, 0};
        work->origin -= cells.axes[PK_SPACE + a].begin * buffer.strides[PK_SPACE + a];
    }
    const pk_axis *axis = &problem->axes[last];
    pk_range reach = pk_axis_reach(axis, block->axes[PK_SPACE + last]);
    zero_padding(work, block->axes[PK_SPACE + last], pk_range_size(reach));
    for (int64_t phase = 0; phase < setup->phases; phase++) {
        cells.axes[PK_SPACE + last].end = pk_ceil_div(pk_range_size(reach) - phase, axis->stride);
        source.axes[last] = (pk_source_axis){axis->input, axis->stride, -reach.begin - phase};
        pk_place(&buffer, PK_SPACE + last, cells.axes, work->buffer + phase * setup->pitch);
        pk_stage_mapped(problem->kernels, PK_SPACE + last + 1, cells.axes, &buffer,
                        &work->operands->input, &source);
    }
}

/* Points work->cells at a block's input. That is read where it lies if the setup allows it and
 * no vector would pass its end, and otherwise from the buffer. */
static void find_cells(sweep *work, const pk_box *block, int64_t group) {
    const pk_problem *problem = work->problem;
    const pk_row_setup *setup = &work->choice->row;
    const pk_view *input = &work->operands->input;
    const pk_axis *axis = &problem->axes[problem->rank - 1];
    pk_range outputs = block->axes[PK_SPACE];
    int64_t inputs = problem->filter->inputs;
    pk_box cells = {{block->axes[PK_BATCH], {group * inputs, (group + 1) * inputs}}};
    bool in_place = setup->reads_in_place && input->strides[PK_SPACE] == 1 &&
                    (setup->has_slack || pk_range_size(outputs) % problem->kernels->lanes == 0);
    work->cells = in_place ? pk_view_at(input, pk_corner_at(input, PK_SPACE, cells.axes) +
                                                   pk_axis_start(axis, outputs.begin))
                           : work->buffer;
    work->channel_stride = (in_place ? input : &work->choice->buffer)->strides[PK_CHANNEL];
    work->job.vector_step = work->along_taps ? axis->dilation : work->channel_stride;
    work->origin = axis->pad_before;
    if (!in_place)
        fill_buffer(work, block, cells);
}

/* Lists the runs of one row of the kernel, which starts at that tap and at that offset in
 * work->cells. */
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
                                cell + phase * work->choice->row.pitch + shift, filter->inputs};
    }
    work->job.run_count += count;
}

static void list_runs(sweep *work, const int64_t *at) {
    const pk_patch *patch = work->operands->patch;
    int outer = work->problem->rank - 1;
    pk_range live[PK_MAX_SPATIAL];
    pk_live_box(patch, outer, at, live);
    int64_t center = pk_wrapping_sum(pk_center(patch, outer, at), 1, work->origin);
    work->job.run_count = 0;
    for (pk_taps row = pk_taps_of(patch, live); pk_next_tap(&row);)
        list_row(work, row.number, pk_wrapping_sum(center, 1, row.offset));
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
        int64_t runs = job->run_count;
        if (problem->filter->excess)
            pk_add_excess(problem->filter, panel, job);
        for (int64_t x = 0; x < width; x += piece) {
            job->width = pk_min(piece, width - x);
            job->vectors = work->cells + x;
            job->output = pk_view_at(&operands->output, output + x);
            job->epilogue = pk_epilogue_at(problem->filter, operands, at[PK_CHANNEL], residual + x);
            pk_run_tile(problem, operands, job);
        }
        job->run_count = runs;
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

static void run_box(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                    const pk_box *box, char *scratch) {
    const pk_filter *filter = problem->filter;
    int rank = PK_SPACE + problem->rank;
    sweep work = {problem, choice, operands, .zeroed_for = {-1, -1},
                  .along_taps = pk_runs_along_taps(problem)};
    carve(problem, choice, scratch, &work);
    for (int64_t i = 0; i < pk_min(filter->outputs, MOST_ROWS); i++) {
        work.weight_at[i] = i;
        work.output_at[i] = i * operands->output.strides[PK_CHANNEL];
        work.residual_at[i] = i * operands->residual.strides[PK_CHANNEL];
    }
    work.job = (pk_tile_job){.runs = work.runs,
                             .chain = pk_filter_chain(filter),
                             .scalar_at = work.weight_at,
                             .scalar_step = (work.along_taps ? filter->inputs : 1) * filter->pitch,
                             .zero = pk_job_zero(problem, &work.zero),
                             .bias_by_row = true,
                             .residual_at = work.residual_at,
                             .output_at = work.output_at};
    for (pk_blocks block = pk_blocks_of(rank, box, choice->row.block); pk_next_block(&block);)
        run_block(&work, block.box);
}

int pk_row_flatten(const pk_problem *problem, const pk_operands *operands, const pk_box *box,
                   pk_problem *line) {
    int last = PK_SPACE + problem->rank - 1;
    pk_loop pixels = {pk_range_size(box->axes[last]), {operands->input.strides[last], 1, 1}};
    int a = last;
    for (; a > PK_SPACE; a--) {
        pk_loop outer = {.steps = {operands->input.strides[a - 1], operands->output.strides[a - 1],
                                   operands->residual.strides[a - 1]}};
        if (!pk_loop_continues(&outer, &pixels))
            break;
        pixels.count *= pk_range_size(box->axes[a - 1]);
    }
    *line = (pk_problem){problem->kernels, problem->machine, problem->filter, 1, 1, {PK_UNIT_AXIS}};
    line->axes->input = line->axes->output = pixels.count;
    return a;
}

static pk_view line_view(const pk_view *view, int rank, const int64_t *at) {
    return (pk_view){view->data,
                     view->offset + pk_dot(rank, at, view->strides),
                     {0, view->strides[PK_CHANNEL], view->strides[rank - 1]},
                     .type = view->type};
}

void pk_row_run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                const pk_box *box, char *scratch) {
    if (!choice->row.flat) {
        run_box(problem, choice, operands, box, scratch);
        return;
    }
    int rank = PK_SPACE + problem->rank;
    pk_problem line;
    int joined = pk_row_flatten(problem, operands, box, &line);
    pk_box cells = {{{0, 1}, box->axes[PK_CHANNEL], {0, line.axes->output}}};
    pk_box starts = *box;
    starts.axes[PK_CHANNEL] = (pk_range){0, 1};
    int64_t at[PK_BOX_RANK];
    pk_first_point(rank, starts.axes, at);
    do {
        pk_operands moved = *operands;
        moved.input = line_view(&operands->input, rank, at);
        moved.output = line_view(&operands->output, rank, at);
        moved.residual = line_view(&operands->residual, rank, at);
        run_box(&line, choice, &moved, &cells, scratch);
    } while (pk_next_point(joined, starts.axes, at));
}
