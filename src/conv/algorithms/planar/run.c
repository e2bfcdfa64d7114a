/* Running the planar algorithm on a box. */
#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/shared/slider.h"

enum { SMALL_PLANE = 1024 };

typedef struct {
    const pk_problem *problem;
    const pk_operands *operands;
    pk_slider slider;
    pk_slide_job job;
    pk_slide_entry *entries;
    int64_t corner; /* the offset in an input plane that the entries start from */
    bool prefetches;
} sweep;

/* Adds the entries of each input channel and each column of the kernel, in the plane of taps that
 * starts with the number `first`. Lanes in the padding load 0. */
static pk_slide_entry *list_columns(const sweep *work, const int64_t *at, int64_t first,
                                    int64_t number, pk_range rows, pk_slide_entry *end) {
    const pk_filter *filter = work->problem->filter;
    const pk_patch *patch = work->operands->patch;
    int last = work->problem->rank - 1;
    int64_t center = pk_center(patch, last + 1, at);
    int64_t span = (work->job.width - 1) * patch->axes[last].stride + 1;
    for (int64_t channel = 0; channel < filter->inputs; channel++)
        for (int64_t tap = 0; tap < filter->kernel[last]; tap++, number += work->slider.entries) {
            pk_slide_entry base = {.input = pk_wrapping_sum(
                                       center, channel, work->operands->input.strides[PK_CHANNEL]),
                                   .weight = channel * filter->pitch,
                                   .lanes = pk_live_cells(patch, last, at[last], tap, 1, span),
                                   .number = (int32_t)number};
            if (pk_range_size(base.lanes) > 0)
                end = pk_slider_list(&work->slider, patch, rows, first + tap, base, end);
        }
    return end;
}

static void list_entries(sweep *work, const int64_t *at, pk_range rows) {
    const pk_filter *filter = work->problem->filter;
    const pk_patch *patch = work->operands->patch;
    pk_range live[PK_MAX_SPATIAL];
    pk_live_box(patch, work->slider.a, at, live);
    pk_slide_entry *end = work->entries;
    int64_t each = filter->inputs * work->slider.tap_step * work->slider.entries;
    for (pk_taps plane = pk_taps_of(patch, live); pk_next_tap(&plane);)
        end = list_columns(work, at, plane.number, plane.index * each, rows, end);
    work->job.entry_count = end - work->entries;
    work->corner = pk_rebase_entries(work->entries, work->job.entry_count);
}

/* A tile has too many rows for the hardware's prefetchers. So while the kernel goes along them, it
 * fetches the next tile's rows in order, if the job covers most of each. */
static void set_bursts(sweep *work) {
    pk_slide_job *job = &work->job;
    int64_t rows = work->slider.outputs;
    int64_t bytes = rows * (int64_t)sizeof(float);
    job->bursts[0].count = 0;
    if (job->entry_count == 0 || job->lines.count > 1 || job->step.input <= 0 ||
        job->step.output <= 0 || job->step.output > 2 * job->width ||
        job->step.input > 2 * job->stride * job->vectors.count * job->vectors.input)
        return;
    const pk_slide_entry *last = &job->entries[job->entry_count - 1];
    int64_t next = last->input + (rows + (last->taps - 1) / job->stride) * job->step.input;
    job->bursts[0] = (pk_bytes){(const char *)(job->input + next), bytes * job->step.input};
    job->bursts[1] =
        (pk_bytes){(const char *)(job->output + rows * job->step.output), bytes * job->step.output};
}

/* Runs one job for each panel. Its output planes either share their input, as one group's do, or
 * each have a group of their own. */
static void run_planes(sweep *work, int64_t *at, pk_range channels) {
    const pk_filter *filter = work->problem->filter;
    const pk_operands *operands = work->operands;
    pk_slide_job *job = &work->job;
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
        job->output = pk_output_at(work->problem, operands, at, &job->epilogue);
        if (work->prefetches)
            set_bursts(work);
        work->problem->kernels->slide->run(job);
    }
}

/* Runs some rows of one image, for some channels, a lattice at a time. */
static void run_rows(sweep *work, const pk_box *rows) {
    int column = PK_SPACE + work->slider.a;
    int64_t at[PK_BOX_RANK];
    pk_first_point(column + 2, rows->axes, at);
    int64_t end = rows->axes[column].end;
    for (int64_t stop = pk_min(end, at[column] + work->slider.lattices); at[column] < stop;
         at[column]++) {
        pk_range outputs = {at[column], end};
        list_entries(work, at + PK_SPACE, outputs);
        work->job.step = pk_slider_loop(&work->slider, work->operands, outputs);
        run_planes(work, at, rows->axes[PK_CHANNEL]);
    }
}

/* Where several planes read the same input, they take only as many rows as stay in L2. */
static int64_t rows_together(const sweep *work) {
    const pk_problem *problem = work->problem;
    const pk_axis *axis = work->slider.axis;
    if (problem->filter->outputs == 1)
        return axis->output;
    int64_t tile = work->slider.outputs * work->slider.lattices;
    int64_t rows =
        pk_l2_floats(problem) / 4 / problem->filter->inputs / work->job.width / axis->stride;
    return pk_max(tile, pk_round_down(rows, tile));
}

void pk_planar_run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                   const pk_box *box, char *scratch) {
    (void)choice;
    int column = PK_SPACE + problem->rank - 2;
    int64_t lanes = problem->kernels->lanes;
    int64_t stride = problem->axes[problem->rank - 1].stride;
    int64_t width = pk_range_size(box->axes[column + 1]);
    sweep work = {problem, operands, pk_slider_for(problem, problem->rank - 2, true)};
    work.entries = (pk_slide_entry *)scratch;
    work.prefetches = problem->filter->inputs == 1 &&
                      pk_has_far_rows(problem->machine, pk_activation_bytes(problem));
    work.job =
        (pk_slide_job){.mode = stride == 2 ? PK_SLIDE_ROW_2 : PK_SLIDE_ROW,
                       .entries = work.entries,
                       .chain = pk_slider_chain(&work.slider, 1),
                       .stride = work.slider.stride,
                       .vectors = {pk_ceil_div(width, lanes), lanes * stride, 0, 0, lanes, lanes},
                       .width = width};
    int64_t size[PK_BOX_RANK] = {1, pk_filter_channels(problem->filter), 1, 1, 1, 1};
    size[column] = rows_together(&work);
    /* A plane's lattices share its cache lines with the prefetchers, so few planes go together. */
    if (work.slider.lattices > 1 && problem->filter->outputs == 1)
        size[PK_CHANNEL] = pk_max(1, pk_l2_floats(problem) / 8 / width / work.slider.axis->output);
    for (pk_blocks rows = pk_blocks_of(column + 1, box, size); pk_next_block(&rows);)
        run_rows(&work, &rows.box);
}
