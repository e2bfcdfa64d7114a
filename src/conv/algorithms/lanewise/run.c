/* Running the lanewise algorithm on a box. */
#include "src/conv/algorithms/shared/lanes.h"
#include "src/conv/algorithms/shared/slider.h"

enum { LEAST_TILES = 8, MOST_LINES = 64 };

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

/* A job takes several rows as its lines, which lie along the axis before the last. This adds the
 * entries of one tap of that axis, for every live tap of the axes before it. */
static pk_slide_entry *list_line(const sweep *work, const int64_t *at, int64_t line_tap,
                                 pk_range outputs, pk_slide_entry *end) {
    const pk_patch *patch = work->operands->patch;
    int last = work->problem->rank - 1;
    pk_range live[PK_MAX_SPATIAL];
    pk_live_box(patch, last - 1, at, live);
    if (last > 0)
        live[last - 1] = (pk_range){line_tap, line_tap + 1};
    pk_slide_entry base = {.input = pk_center(patch, last + 1, at),
                           .lanes = {0, work->input_lanes}};
    for (pk_taps row = pk_taps_of(patch, live); pk_next_tap(&row);) {
        base.number = (int32_t)((line_tap * row.count + row.index) * work->slider.entries);
        end = pk_slider_list(&work->slider, patch, outputs, row.number, base, end);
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
        used[i] = pk_live_taps(work->operands->patch, problem->rank - 2, at[problem->rank - 2] + i);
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

/* Runs rows that are neighbours on the axis before the last, with one job for each lattice. */
static void run_rows(sweep *work, const pk_box *rows) {
    const pk_problem *problem = work->problem;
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
        job->step = pk_slider_loop(&work->slider, operands, outputs);
        job->output = pk_output_at(problem, operands, at, &job->epilogue);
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
    /* The lattices of a long row share its cache lines, so they take it a piece at a time. */
    int64_t tile = work->slider.lattices * work->slider.outputs;
    int64_t pitch = pk_max(PK_LINE_FLOATS, pk_abs(work->operands->input.strides[outer]) *
                                               work->slider.axis->stride);
    size[outer] = work->slider.lattices == 1
                      ? pk_range_size(box->axes[outer])
                      : tile * pk_max(LEAST_TILES, pk_l2_floats(problem) / 8 / pitch / tile);
    pk_box part = *box;
    part.axes[PK_CHANNEL] = (pk_range){work->channel, work->channel + 1};
    for (pk_blocks rows = pk_blocks_of(outer + 1, &part, size); pk_next_block(&rows);)
        run_rows(work, &rows.box);
}

/* Gives the step from one panel's channels to the next one's. Returns false if several panels
 * share a channel block, since the step then varies. */
static bool spaces_panels(const pk_view *view, int64_t channels, int64_t *step) {
    *step = pk_channel_at(view, channels);
    return !view->block || view->block == channels;
}

/* With channel blocks, the job's loop over planes takes the whole panels up to `end`. */
static void take_blocks(sweep *work, int64_t end) {
    const pk_operands *operands = work->operands;
    pk_slide_loop planes = work->job.vectors;
    planes.count = (end - work->channel) / planes.output;
    if (planes.count > 1 && spaces_panels(&operands->input, planes.input, &planes.input) &&
        spaces_panels(&operands->output, planes.output, &planes.output) &&
        spaces_panels(&operands->residual, planes.residual, &planes.residual))
        work->job.planes = planes;
}

/* Gives the job the channels from work->channel up to `end`. It takes only the rest of one panel if
 * it starts inside that panel, or if an operand has channel blocks. */
static void take_channels(sweep *work, int64_t end, const int32_t *sources) {
    const pk_filter *filter = work->problem->filter;
    pk_panel panel = pk_filter_panel(filter, work->channel);
    pk_slide_job *job = &work->job;
    bool blocked = work->operands->input.block || work->operands->output.block;
    job->planes = (pk_slide_loop){.count = 1};
    if (blocked && !panel.lane)
        take_blocks(work, end);
    end = panel.lane || blocked ? pk_min(end, panel.end) : end;
    work->input_channel =
        pk_is_depthwise(filter) ? work->channel : panel.index * job->vectors.input;
    work->input_lanes = pk_ceil_div(end, filter->outputs) * filter->inputs - work->input_channel;
    job->weights = pk_panel_weights(filter, panel);
    job->sources = sources + panel.lane;
    job->width = end - work->channel;
    job->vectors.count = pk_ceil_div(job->width, filter->panel_width);
}

void pk_lanewise_run(const pk_problem *problem, const pk_choice *choice,
                     const pk_operands *operands, const pk_box *box, char *scratch) {
    (void)choice;
    const pk_filter *filter = problem->filter;
    int64_t width = filter->panel_width;
    int32_t sources[2 * PK_MAX_LANES] = {0};
    for (int32_t lane = 0; !pk_is_depthwise(filter) && lane < width; lane++)
        sources[lane] = lane / (int32_t)filter->outputs * (int32_t)filter->inputs;
    sweep work;
    work.problem = problem;
    work.operands = operands;
    work.from_memory = pk_rows_are_in_memory(problem, operands, box);
    work.slider = pk_slider_for(problem, problem->rank - 1, false);
    work.entries = (pk_slide_entry *)scratch;
    work.job =
        (pk_slide_job){.mode = pk_is_depthwise(filter) ? PK_SLIDE_LANES : PK_SLIDE_GROUPS,
                       .entries = work.entries,
                       .chain = pk_slider_chain(&work.slider, filter->inputs),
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
