/* Depthwise layers and small groups, channels-last: a vector holds several whole groups, and the
 * taps slide along the last axis. */
#include "src/conv/algorithms/slider.h"
#include "src/conv/cost.h"
#include "src/geometry/zone.h"

enum { MOST_LANES = 16, ROWS_TOGETHER = 64 };

typedef struct {
    const pk_problem *problem;
    const pk_operands *operands;
    pk_slider slider;
    pk_slide_job job;
    pk_slide_entry *entries;
    int64_t channel, input_channel, input_lanes;
} sweep;

static bool is_depthwise(const pk_filter *filter) {
    return filter->inputs == 1 && filter->outputs == 1;
}

static void list_entries(sweep *work, const pk_range *live, const int64_t *at, pk_range outputs) {
    const pk_problem *problem = work->problem;
    const pk_filter *filter = problem->filter;
    const pk_view *input = &work->operands->input;
    int last = problem->rank - 1;
    pk_slide_entry *end = work->entries;
    int64_t tap[PK_MAX_SPATIAL];
    pk_first_point(last, live, tap);
    for (bool more = pk_ranges_size(last, live) > 0; more; more = pk_next_point(last, live, tap)) {
        pk_slide_entry base = pk_outer_tap(problem, input, last, at, tap);
        base.lanes.end = work->input_lanes;

        end = pk_slider_list(&work->slider, outputs, input->strides[PK_SPACE + last],
                             filter->inputs * filter->pitch, base, end);
    }
    work->job.entry_count = end - work->entries;
}

/* The rows of a box that start at `rows`'s corner; they differ only on the axis before the last. */
static void run_rows(sweep *work, const pk_range *live, const pk_box *rows) {
    const pk_problem *problem = work->problem;
    const pk_filter *filter = problem->filter;
    const pk_operands *operands = work->operands;
    pk_slide_job *job = &work->job;
    int last = PK_SPACE + problem->rank - 1;
    int64_t at[PK_BOX_RANK];
    pk_first_point(last + 1, rows->axes, at);
    job->lines.count = problem->rank > 1 ? pk_range_size(rows->axes[last - 1]) : 1;
    if (job->lines.count > 1) {
        job->lines.input =
            problem->axes[problem->rank - 2].stride * operands->input.strides[last - 1];
        job->lines.output = operands->output.strides[last - 1];
        job->lines.residual = operands->residual.strides[last - 1];
    }
    job->input = operands->input.data + at[PK_BATCH] * operands->input.strides[PK_BATCH] +
                 work->input_channel;
    int64_t end = rows->axes[last].end;
    for (int64_t stop = pk_min(end, at[last] + work->slider.lattices); at[last] < stop;
         at[last]++) {
        pk_range outputs = {at[last], end};
        list_entries(work, live, at + PK_SPACE, outputs);
        job->step =
            pk_slider_loop(&work->slider, operands, last, filter->inputs * filter->pitch, outputs);
        job->output = pk_view_at(&operands->output, pk_dot(last + 1, at, operands->output.strides));
        job->epilogue = pk_epilogue_at(filter, operands, at[PK_CHANNEL],
                                       pk_dot(last + 1, at, operands->residual.strides));
        problem->kernels->slide->run(job);
    }
}

static void run_zones(sweep *work, const pk_box *box) {
    const pk_problem *problem = work->problem;
    int outer = problem->rank - 1;
    int64_t size[PK_BOX_RANK] = {1, 1, 1, 1, 1, 1};
    if (outer > 0)
        size[PK_SPACE + outer - 1] = ROWS_TOGETHER;
    pk_zone_walk zone;
    pk_first_zone(outer, problem->axes, box->axes + PK_SPACE, &zone);
    do {
        pk_box part = *box;
        part.axes[PK_CHANNEL] = (pk_range){work->channel, work->channel + 1};
        for (int a = 0; a < outer; a++)
            part.axes[PK_SPACE + a] = zone.outputs[a];
        pk_box rows = pk_first_block(PK_SPACE + outer, &part, size);
        do
            run_rows(work, zone.taps, &rows);
        while (pk_next_block(PK_SPACE + outer, &part, size, &rows));
    } while (pk_next_zone(outer, problem->axes, box->axes + PK_SPACE, &zone));
}

/* Takes the channels from work->channel: whole panels to `end`, or the rest of a begun one. */
static void take_channels(sweep *work, int64_t end, const int32_t *sources) {
    const pk_filter *filter = work->problem->filter;
    pk_panel panel = pk_filter_panel(filter, work->channel);
    pk_slide_job *job = &work->job;
    end = panel.lane ? pk_min(end, panel.end) : end;
    work->input_channel = is_depthwise(filter) ? work->channel : panel.index * job->vectors.input;
    work->input_lanes = pk_ceil_div(end, filter->outputs) * filter->inputs - work->input_channel;
    job->weights = pk_panel_weights(filter, panel);
    job->sources = sources + panel.lane;
    job->width = end - work->channel;
    job->vectors.count = pk_ceil_div(job->width, filter->panel_width);
}

static void run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                const pk_box *box, char *scratch) {
    (void)choice;
    const pk_filter *filter = problem->filter;
    int64_t width = filter->panel_width;
    int32_t sources[2 * MOST_LANES] = {0};
    for (int32_t lane = 0; !is_depthwise(filter) && lane < width; lane++)
        sources[lane] = lane / (int32_t)filter->outputs * (int32_t)filter->inputs;
    sweep work;
    work.problem = problem;
    work.operands = operands;
    work.slider = pk_slider_for(problem->kernels, &problem->axes[problem->rank - 1], false);
    work.entries = (pk_slide_entry *)scratch;
    work.job =
        (pk_slide_job){.mode = is_depthwise(filter) ? PK_SLIDE_LANES : PK_SLIDE_GROUPS,
                       .entries = work.entries,
                       .members = filter->inputs,
                       .member_step = filter->pitch,
                       .planes = {.count = 1},
                       .vectors = {0, filter->bundle * filter->inputs,
                                   pk_filter_depth(filter) * filter->pitch, width, width, width}};
    pk_range channels = box->axes[PK_CHANNEL];
    for (work.channel = channels.begin; work.channel < channels.end;
         work.channel += work.job.width) {
        take_channels(&work, channels.end, sources);
        run_zones(&work, box);
    }
}

static const char *consider(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    if (filter->bundle == 1)
        return "a vector does not hold two groups";
    if (!request->input_pixels || !request->output_pixels)
        return "the operands are not channels-last";
    int last = problem->rank - 1;
    pk_slider slider = pk_slider_for(problem->kernels, &problem->axes[last], false);
    int64_t entries = filter->taps / filter->kernel[last] * slider.entries;
    if (entries > PK_SLIDE_MAX_ENTRIES)
        return "the kernel has too many rows";
    double copies = (double)filter->inputs;
    double rows = (double)problem->batch;
    for (int a = 0; a < last; a++) {
        copies *= pk_mean_live_taps(&problem->axes[a]);
        rows *= (double)problem->axes[a].output;
    }
    double vectors = (double)pk_ceil_div(filter->groups, filter->bundle);
    choice->cycles =
        rows * (vectors * pk_slider_cycles(&slider, copies, is_depthwise(filter) ? 0.8 : 0.7) *
                    (is_depthwise(filter) ? 0.9 : 0.75) +
                10);
    choice->scratch_bytes = (size_t)entries * sizeof(pk_slide_entry);
    choice->channel_grain = filter->panel_width;
    choice->channel_cut = 0.1 * choice->cycles;
    return NULL;
}

const pk_algorithm pk_lanewise = {"lanewise", true, consider, NULL, run};
