/* Depthwise layers and small groups, channels-last: a vector holds several whole groups, and the
 * taps slide along the last axis. */
#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/shared/lanes.h"
#include "src/conv/algorithms/shared/slider.h"

enum { MOST_LINES = 64 };

typedef struct {
    const pk_problem *problem;
    const pk_operands *operands;
    pk_slider slider;
    pk_slide_job job;
    pk_slide_entry *entries;
    bool from_memory;
    pk_range line_entries[MOST_LINES];
    int64_t channel, input_channel, input_lanes;
} sweep;

static bool is_depthwise(const pk_filter *filter) {
    return filter->inputs == 1 && filter->outputs == 1;
}

/* The entries of one tap of the line axis, in every live tap of the axes before it. */
static pk_slide_entry *list_line(const sweep *work, const int64_t *at, int64_t line_tap,
                                 pk_range outputs, pk_slide_entry *end) {
    const pk_problem *problem = work->problem;
    const pk_filter *filter = problem->filter;
    const pk_view *input = &work->operands->input;
    int last = problem->rank - 1;
    pk_range live[PK_MAX_SPATIAL];
    int64_t tap[PK_MAX_SPATIAL];
    for (int a = 0; a < last; a++)
        live[a] = a < last - 1 ? pk_axis_live_taps(&problem->axes[a], at[a])
                               : (pk_range){line_tap, line_tap + 1};
    int64_t rows = pk_ranges_size(last, live);
    pk_first_point(last, live, tap);
    for (int64_t row = 0; row < rows; row++, pk_next_point(last, live, tap)) {
        pk_slide_entry base = pk_outer_tap(problem, input, last, at, tap);
        base.number = (int32_t)((line_tap * rows + row) * work->slider.entries);
        base.lanes.end = work->input_lanes;
        end = pk_slider_list(&work->slider, outputs, input->strides[PK_SPACE + last],
                             filter->inputs * filter->pitch, base, end);
    }
    return end;
}

/* Lists the taps that any line uses; each line then takes the entries of its own live ones. */
static void list_entries(sweep *work, const int64_t *at, pk_range outputs) {
    const pk_problem *problem = work->problem;
    int64_t lines = work->job.lines.count;
    pk_range *used = work->line_entries;
    used[0] = (pk_range){0, 1};
    for (int64_t i = 0; problem->rank > 1 && i < lines; i++)
        used[i] = pk_axis_live_taps(&problem->axes[problem->rank - 2], at[problem->rank - 2] + i);
    pk_range taps = {used[lines - 1].begin, used[0].end};
    pk_slide_entry *end = work->entries;
    for (int64_t tap = taps.begin; tap < taps.end; tap++)
        end = list_line(work, at, tap, outputs, end);
    work->job.entry_count = end - work->entries;
    int64_t each = pk_floor_div(work->job.entry_count, pk_range_size(taps));
    for (int64_t i = 0; i < lines; i++)
        used[i] =
            (pk_range){(used[i].begin - taps.begin) * each, (used[i].end - taps.begin) * each};
}

/* `at` has channel 0. */
static int64_t offset_of(const sweep *work, const pk_view *view, const int64_t *at) {
    return pk_dot(PK_SPACE + work->problem->rank, at, view->strides) +
           pk_channel_at(view, work->channel);
}

/* Rows that differ only on the axis before the last, which gives the kernel's lines. */
static void run_rows(sweep *work, const pk_box *rows) {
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
    int64_t image = at[PK_BATCH] * operands->input.strides[PK_BATCH] +
                    pk_channel_at(&operands->input, work->input_channel);
    int64_t end = rows->axes[last].end;
    if (work->from_memory)
        pk_next_rows(problem, operands, at[PK_BATCH], rows->axes[PK_SPACE], job->bursts);
    for (int64_t stop = pk_min(end, at[last] + work->slider.lattices); at[last] < stop;
         at[last]++) {
        pk_range outputs = {at[last], end};
        list_entries(work, at + PK_SPACE, outputs);
        int64_t corner = image + pk_rebase_entries(work->entries, job->entry_count);
        job->input = job->entry_count ? pk_view_at(&operands->input, corner) : operands->input.data;
        job->step =
            pk_slider_loop(&work->slider, operands, last, filter->inputs * filter->pitch, outputs);
        job->output = pk_view_at(&operands->output, offset_of(work, &operands->output, at));
        job->epilogue = pk_epilogue_at(filter, operands, work->channel,
                                       offset_of(work, &operands->residual, at));
        problem->kernels->slide->run(job);
        job->bursts[0].count = 0;
    }
}

static void run_channels(sweep *work, const pk_box *box) {
    const pk_problem *problem = work->problem;
    int outer = PK_SPACE + problem->rank - 1;
    int64_t size[PK_BOX_RANK] = {1, 1, 1, 1, 1, 1};
    if (problem->rank > 1) {
        /* Rows far apart have no taps in common, and the offsets of dead ones could overflow. */
        const pk_axis *axis = &problem->axes[problem->rank - 2];
        size[outer - 1] =
            pk_even_piece(pk_range_size(box->axes[outer - 1]),
                          axis->stride >= axis->input ? 1
                          : work->from_memory         ? pk_rows_in_cache(problem, work->operands)
                                                      : MOST_LINES);
    }
    pk_box part = *box;
    part.axes[PK_CHANNEL] = (pk_range){0, 1};
    pk_box rows = pk_first_block(outer, &part, size);
    do
        run_rows(work, &rows);
    while (pk_next_block(outer, &part, size, &rows));
}

/* Panels are evenly spaced in a view unless several share a block. */
static bool spaces_panels(const pk_view *view, int64_t channels, int64_t *step) {
    *step = pk_channel_at(view, channels);
    return !view->block || view->block == channels;
}

/* With blocked operands, whole panels up to `end` are the job's planes. */
static void take_blocks(sweep *work, int64_t end) {
    const pk_operands *operands = work->operands;
    pk_slide_loop planes = work->job.vectors;
    planes.count = (end - work->channel) / planes.output;
    if (planes.count > 1 && spaces_panels(&operands->input, planes.input, &planes.input) &&
        spaces_panels(&operands->output, planes.output, &planes.output) &&
        spaces_panels(&operands->residual, planes.residual, &planes.residual))
        work->job.planes = planes;
}

/* Takes the channels from work->channel: whole panels to `end`, or the rest of one, where it is
 * begun or an operand is blocked. */
static void take_channels(sweep *work, int64_t end, const int32_t *sources) {
    const pk_filter *filter = work->problem->filter;
    pk_panel panel = pk_filter_panel(filter, work->channel);
    pk_slide_job *job = &work->job;
    bool blocked = work->operands->input.block || work->operands->output.block;
    job->planes = (pk_slide_loop){.count = 1};
    if (blocked && !panel.lane)
        take_blocks(work, end);
    end = panel.lane || blocked ? pk_min(end, panel.end) : end;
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
    int32_t sources[2 * PK_MAX_LANES] = {0};
    for (int32_t lane = 0; !is_depthwise(filter) && lane < width; lane++)
        sources[lane] = lane / (int32_t)filter->outputs * (int32_t)filter->inputs;
    sweep work;
    work.problem = problem;
    work.operands = operands;
    work.from_memory = pk_rows_are_in_memory(problem, operands, box);
    work.slider = pk_slider_for(problem->kernels, &problem->axes[problem->rank - 1], false);
    work.entries = (pk_slide_entry *)scratch;
    work.job =
        (pk_slide_job){.mode = is_depthwise(filter) ? PK_SLIDE_LANES : PK_SLIDE_GROUPS,
                       .entries = work.entries,
                       .chain = pk_slider_chain(&work.slider, filter, filter->inputs),
                       .line_entries = work.line_entries,
                       .stride = work.slider.stride,
                       .members = filter->inputs,
                       .member_step = filter->pitch,

                       .vectors = {0, filter->bundle * filter->inputs,
                                   pk_filter_depth(filter) * filter->pitch, width, width, width}};
    pk_range channels = box->axes[PK_CHANNEL];
    for (work.channel = channels.begin; work.channel < channels.end;
         work.channel += work.job.planes.count * work.job.width) {
        take_channels(&work, channels.end, sources);
        run_channels(&work, box);
    }
}

/* A load costs more when it straddles two cache lines, or when the pixels of a window fall in so
 * few of L1's sets that it comes from L2 each time. */
static double load_cycles(const pk_problem *problem, const pk_request *request) {
    int last = problem->rank - 1;
    int64_t pixel = pk_abs(request->operands.input.strides[PK_SPACE + last]);
    int64_t lanes = problem->kernels->lanes;
    if (!is_depthwise(problem->filter))
        return pixel % lanes ? 1 : 0.7;
    if (pixel % lanes)
        return lanes >= 16 ? 1.7 : 1.1;
    int64_t window = problem->filter->taps / problem->filter->kernel[last] *
                     pk_min(problem->axes[last].input, 6 + problem->filter->kernel[last]);
    int64_t held = pk_pixels_in_l1(pixel);
    if (window > 3 * held)
        return 3.4;
    /* A narrow vector comes back for the rest of each line, after a whole column. */
    if (lanes < PK_LINE_FLOATS)
        return window > held * 3 / 4                          ? 2.6
               : held <= 96 && problem->axes[last].stride > 1 ? 1.5
                                                              : 0.8;
    return window > held * 3 / 2 ? 2.2 : window > held * 3 / 4 ? 1.2 : 0.8;
}

static const char *consider(const pk_problem *problem, const pk_request *request,
                            pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    if (filter->bundle == 1)
        return "a vector does not hold two groups";
    const char *declined = pk_decline_unless_lanes(problem, request, choice);
    if (declined)
        return declined;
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
    double sliding = pk_slider_cycles(&slider, copies, load_cycles(problem, request));
    choice->cycles = rows * vectors * sliding * (is_depthwise(filter) ? 0.9 : 0.75) + 300;
    choice->scratch_bytes = (size_t)entries * sizeof(pk_slide_entry);
    choice->channel_grain = filter->panel_width;
    choice->channel_cut = 0.1 * choice->cycles;
    return NULL;
}

const pk_algorithm pk_lanewise = {"lanewise", true, consider, NULL, run};
