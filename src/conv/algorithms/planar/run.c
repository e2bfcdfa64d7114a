/* One output plane at a time, channels-first: vectors run along the row, and the taps slide down
 * the columns. For depthwise layers, image filters and other layers of few channels. */
#include <math.h>

#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/shared/slider.h"
#include "src/geometry/old_zone.h"

enum { SMALL_PLANE = 1024 };

typedef struct {
    const pk_problem *problem;
    const pk_operands *operands;
    const pk_box *box;
    pk_slider slider;
    pk_slide_job job;
    pk_slide_entry *entries;
    int64_t corner; /* the offset in an input plane that the entries start from */
} sweep;

/* Adds the entries of each input channel and each tap of the row. Lanes in the padding load 0. */
static pk_slide_entry *list_columns(const sweep *work, pk_slide_entry outer, pk_range rows,
                                    pk_slide_entry *end) {
    const pk_problem *problem = work->problem;
    const pk_filter *filter = problem->filter;
    const int64_t *strides = work->operands->input.strides;
    int last = PK_SPACE + problem->rank - 1;
    const pk_axis *axis = &problem->axes[problem->rank - 1];
    int64_t span = (work->job.width - 1) * axis->stride + 1;
    for (int64_t channel = 0; channel < filter->inputs; channel++)
        for (int64_t tap = 0; tap < axis->kernel;
             tap++, outer.number += (int32_t)work->slider.entries) {
            int64_t start = pk_axis_start(axis, work->box->axes[last].begin) + tap * axis->dilation;
            if (start >= axis->input || start + span <= 0)
                continue;
            pk_slide_entry base = {.input = outer.input + channel * strides[PK_CHANNEL] + start,
                                   .weight = outer.weight +
                                             (tap * filter->inputs + channel) * filter->pitch,
                                   .lanes = {pk_max(0, -start), pk_min(span, axis->input - start)},
                                   .number = outer.number};
            end = pk_slider_list(&work->slider, rows, strides[last - 1],
                                 axis->kernel * filter->inputs * filter->pitch, base, end);
        }
    return end;
}

static void list_entries(sweep *work, const int64_t *at, pk_range rows) {
    const pk_problem *problem = work->problem;
    int outer = problem->rank - 2;
    pk_range live[PK_MAX_SPATIAL];
    int64_t tap[PK_MAX_SPATIAL];
    for (int a = 0; a < outer; a++)
        live[a] = pk_axis_live_taps(&problem->axes[a], at[a]);
    pk_slide_entry *end = work->entries;
    pk_first_point(outer, live, tap);
    int64_t planes = pk_ranges_size(outer, live);
    int64_t each = problem->filter->inputs * problem->axes[outer + 1].kernel * work->slider.entries;
    for (int64_t plane = 0; plane < planes; plane++, pk_next_point(outer, live, tap)) {
        pk_slide_entry base = pk_outer_tap(problem, &work->operands->input, outer, at, tap);
        base.number = (int32_t)(plane * each);
        end = list_columns(work, base, rows, end);
    }
    work->job.entry_count = end - work->entries;
    work->corner = pk_rebase_entries(work->entries, work->job.entry_count);
}

/* One job takes a panel's planes: those of one group, or of groups that have one each. */
static void run_planes(sweep *work, int64_t *at) {
    const pk_filter *filter = work->problem->filter;
    const pk_operands *operands = work->operands;
    int rank = PK_SPACE + work->problem->rank;
    pk_slide_job *job = &work->job;
    pk_range channels = work->box->axes[PK_CHANNEL];
    int64_t group_stride = filter->inputs * operands->input.strides[PK_CHANNEL];
    /* Small planes go in the innermost loop, which costs least. */
    pk_slide_loop *planes =
        job->step.count * job->width <= SMALL_PLANE ? &job->lines : &job->planes;
    job->lines.count = job->planes.count = 1;
    *planes = (pk_slide_loop){
        0, filter->outputs == 1 ? group_stride : 0, 1,
        1, operands->output.strides[PK_CHANNEL],    operands->residual.strides[PK_CHANNEL]};
    for (at[PK_CHANNEL] = channels.begin; at[PK_CHANNEL] < channels.end;
         at[PK_CHANNEL] += planes->count) {
        pk_panel panel = pk_filter_panel(filter, at[PK_CHANNEL]);
        int64_t end = filter->outputs == 1 ? panel.end : panel.group_end;
        planes->count = pk_min(end, channels.end) - at[PK_CHANNEL];
        int64_t corner = work->corner + at[PK_BATCH] * operands->input.strides[PK_BATCH] +
                         panel.group * group_stride;
        job->input = job->entry_count ? pk_view_at(&operands->input, corner) : operands->input.data;
        job->weights = pk_panel_weights(filter, panel);
        job->output = pk_view_at(&operands->output, pk_dot(rank, at, operands->output.strides));
        job->epilogue = pk_epilogue_at(filter, operands, at[PK_CHANNEL],
                                       pk_dot(rank, at, operands->residual.strides));
        work->problem->kernels->slide->run(job);
    }
}

/* Some rows of one image, for every channel. */
static void run_rows(sweep *work, const pk_box *rows) {
    const pk_problem *problem = work->problem;
    const pk_filter *filter = problem->filter;
    int column = PK_SPACE + problem->rank - 2;
    int64_t tap_stride = filter->kernel[problem->rank - 1] * filter->inputs * filter->pitch;
    int64_t at[PK_BOX_RANK];
    pk_first_point(column + 2, rows->axes, at);
    int64_t end = rows->axes[column].end;
    for (int64_t stop = pk_min(end, at[column] + work->slider.lattices); at[column] < stop;
         at[column]++) {
        pk_range outputs = {at[column], end};
        list_entries(work, at + PK_SPACE, outputs);
        work->job.step = pk_slider_loop(&work->slider, work->operands, column, tap_stride, outputs);
        run_planes(work, at);
    }
}

/* Where several planes read the same input, a strip of it is kept in the cache. */
static int64_t rows_together(const sweep *work) {
    const pk_problem *problem = work->problem;
    const pk_axis *axis = work->slider.axis;
    if (problem->filter->outputs == 1)
        return axis->output;
    int64_t tile = work->slider.outputs * work->slider.lattices;
    int64_t rows = pk_l2_floats() / 4 / problem->filter->inputs / work->job.width / axis->stride;
    return pk_max(tile, pk_round_down(rows, tile));
}

static void run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                const pk_box *box, char *scratch) {
    (void)choice;
    int column = PK_SPACE + problem->rank - 2;
    int64_t lanes = problem->kernels->lanes;
    int64_t stride = problem->axes[problem->rank - 1].stride;
    int64_t width = pk_range_size(box->axes[column + 1]);
    sweep work = {problem, operands, box,
                  pk_slider_for(problem->kernels, &problem->axes[problem->rank - 2], true)};
    work.entries = (pk_slide_entry *)scratch;
    work.job =
        (pk_slide_job){.mode = stride == 2 ? PK_SLIDE_ROW_2 : PK_SLIDE_ROW,
                       .entries = work.entries,
                       .chain = pk_slider_chain(&work.slider, problem->filter, 1),
                       .stride = work.slider.stride,
                       .vectors = {pk_ceil_div(width, lanes), lanes * stride, 0, 0, lanes, lanes},

                       .width = width};
    int64_t size[PK_BOX_RANK] = {1, pk_filter_channels(problem->filter), 1, 1, 1, 1};
    size[column] = rows_together(&work);
    pk_box rows = pk_first_block(column + 1, box, size);
    do
        run_rows(&work, &rows);
    while (pk_next_block(column + 1, box, size, &rows));
}

static const char *consider(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    const pk_axis *row = &problem->axes[problem->rank - 1];
    if (problem->rank < 2)
        return "there is only one spatial axis";
    if (row->stride > 2)
        return "the last axis has a stride over 2";
    if (isinf(filter->largest))
        return "a weight is not finite, and would meet the padding";
    pk_slider slider = pk_slider_for(problem->kernels, row - 1, true);
    int64_t entries = pk_filter_depth(filter) / slider.axis->kernel * slider.entries;
    if (entries > PK_SLIDE_MAX_ENTRIES)
        return "each output sums too many columns";
    if (!request->input_rows || !request->output_rows)
        return pk_decline_layout(choice, "the operands are not channels-first");
    double copies = (double)filter->inputs * (double)row->kernel;
    double planes = (double)problem->batch * (double)pk_filter_channels(filter);
    for (int a = 0; a < problem->rank - 2; a++) {
        copies *= pk_mean_live_taps(&problem->axes[a]);
        planes *= (double)problem->axes[a].output;
    }
    double vectors = (double)pk_ceil_div(row->output, problem->kernels->lanes);
    double load_cycles = (problem->kernels->lanes >= 16 ? 1.2 : 0.9) * (double)row->stride;
    /* With nothing to slide, a tile only reads many rows of many planes at once. */
    load_cycles *= slider.axis->kernel == 1 && filter->inputs > 1 ? 2 : 1;
    /* The vectors at a row's ends work out their live lanes for each entry. */
    double ends = pk_smaller(vectors, 2) * 10 * copies *
                  (double)(slider.entries * pk_ceil_div(slider.axis->output, slider.outputs));
    choice->cycles =
        planes * (vectors * pk_slider_cycles(&slider, copies, load_cycles) + ends + 20);
    choice->scratch_bytes = (size_t)entries * sizeof(pk_slide_entry);
    choice->channel_grain = filter->groups > 1 ? filter->outputs : 1;
    choice->row_cut = planes * vectors * copies * 10;
    return NULL;
}

const pk_algorithm pk_planar = {"planar", true, consider, NULL, run};
