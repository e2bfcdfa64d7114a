/* A piece of the broadcast algorithm: the kernel's jobs for one list of pixels. */
#include <string.h>

#include "src/conv/algorithms/broadcast/pass.h"
#include "src/conv/algorithms/shared/tile.h"
#include "src/conv/algorithms/shared/zeros.h"
#include "src/conv/quantized/quantized.h"

/* Adds a run, or extends the previous one if both the input and the weights continue it. */
static void add_run(pass *work, pk_run run) {
    pk_run *last = work->runs + work->job.run_count - (work->job.run_count > 0);
    if (work->job.run_count && last->scalar + last->count * work->job.scalar_step == run.scalar &&
        last->vector + last->count * work->job.vector_step == run.vector)
        last->count += run.count;
    else
        work->runs[work->job.run_count++] = run;
}

/* Adds the runs of some taps that follow each other in the input, as far as they lie in the
 * chunk. */
static void add_taps(pass *work, int64_t tap, int64_t taps, int64_t input) {
    const pk_filter *filter = work->problem->filter;
    const pk_view *view = &work->operands->input;
    int64_t first = tap * filter->inputs;
    pk_range part = pk_range_clip((pk_range){first, first + taps * filter->inputs}, work->depth);
    for (int64_t k = part.begin; k < part.end;) {
        int64_t channel = k - first;
        pk_run run = {input + channel * work->job.scalar_step, k * filter->pitch, part.end - k};
        if (view->block) {
            run.scalar = input + pk_channel_at(view, channel);
            run.count = pk_min(run.count, view->block - channel % view->block);
        }
        add_run(work, run);
        k += run.count;
    }
}

void pk_list_runs(pass *work) {
    const pk_patch *patch = work->operands->patch;
    int last = work->problem->rank - 1;
    int64_t inputs = work->problem->filter->inputs;
    pk_range rows[PK_MAX_SPATIAL];
    memcpy(rows, work->zone.tap_ranges, sizeof rows);
    int64_t width = pk_range_size(rows[last]);
    int64_t together = work->taps_join ? width : 1;
    rows[last].end = rows[last].begin + (width > 0);
    work->job.run_count = 0;
    for (pk_taps row = pk_taps_of(patch, rows); pk_next_tap(&row);) {
        work->first_tap = row.index ? work->first_tap : row.offset;
        int64_t tap = row.number;
        if (work->depth.begin > 0 && !work->taps_join)
            tap = pk_max(tap, work->depth.begin / inputs);
        for (; tap < row.number + width && tap * inputs < work->depth.end; tap += together)
            add_taps(work, tap, together,
                     pk_wrapping_sum(pk_tap_offset(patch, tap), -1, work->first_tap));
    }
}

void pk_aim_ahead(pass *work) {
    pk_range all = work->block.axes[PK_CHANNEL];
    const pk_filter *filter = work->problem->filter;
    int64_t depth = pk_filter_depth(filter);
    int64_t next = work->depth.end < depth ? work->depth.end : 0;
    int64_t channel = next                           ? work->channels.begin
                      : work->channels.end < all.end ? work->channels.end
                                                     : all.begin;
    work->ahead = pk_panel_weights(filter, pk_filter_panel(filter, channel)) -
                  pk_panel_weights(filter, pk_filter_panel(filter, work->channels.begin)) +
                  (next - work->depth.begin) * filter->pitch;
    bool streams = (int64_t)(filter->bytes / sizeof(float)) > pk_l2_floats(work->problem) / 4;
    work->ahead_floats =
        streams && work->ahead ? pk_min(work->setup->chunk, depth - next) * filter->pitch : 0;
}

/* Prefetches this call's share of the weights that the next pass uses in place of this panel's. */
static void look_ahead(pass *work) {
    pk_tile_job *job = &work->job;
    int64_t pitch = work->problem->filter->pitch;
    int64_t begin = work->ahead_floats * work->done / work->pixels;
    job->ahead = job->vectors + work->depth.begin * pitch + work->ahead + begin;
    job->ahead_bytes = work->ahead_floats * job->rows / work->pixels * (int64_t)sizeof(float);
}

/* For tensors that outgrow the caches: prefetches this call's share of the next piece's pixels. */
static void fetch_next_piece(pass *work, int64_t channel) {
    const pk_operands *operands = work->operands;
    pk_tile_job *job = &work->job;
    const pk_view *views[] = {&operands->input, &operands->output};
    int64_t channels = pk_range_size(work->channels);
    /* Only the last axis is known to be dense. */
    bool dense =
        work->even >= job->rows &&
        work->line.steps[OUTPUT] == operands->output.strides[PK_SPACE + work->problem->rank - 1];
    for (int i = INPUT; i <= OUTPUT; i++) {
        int64_t size = (int64_t)pk_view_element(views[i]);
        int64_t bytes = !dense ? 0 : job->rows * work->line.steps[i] * size;
        const char *next = (const char *)pk_view_at(views[i], work->first[i]) + bytes;
        job->bursts[i] = (pk_bytes){next + bytes * (channel - work->channels.begin) / channels,
                                    bytes * job->width / channels};
    }
}

/* Points the job at the output, from that channel on. A blocked output takes whole vectors a block
 * apart, or else one block at a time. */
static void aim_at_output(pass *work, int64_t channel) {
    const pk_operands *operands = work->operands;
    const pk_view *output = &operands->output;
    pk_tile_job *job = &work->job;
    int64_t lanes = work->problem->kernels->lanes;
    if (output->block == lanes && channel % lanes == 0) {
        job->output_gap = output->strides[PK_CHANNEL] - lanes;
        job->residual_gap = operands->residual.strides[PK_CHANNEL] - lanes;
    } else if (output->block) {
        job->width = pk_min(job->width, output->block - channel % output->block);
    }
    job->output = pk_view_at(output, work->first[OUTPUT] + pk_channel_at(output, channel));
    job->output_at = work->at[OUTPUT];
    job->epilogue =
        pk_epilogue_at(work->problem->filter, operands, channel,
                       work->first[RESIDUAL] + pk_channel_at(&operands->residual, channel));
}

/* The panels from that one on whose zeros can be skipped in one call, which may be 0. */
static int64_t panels_to_skip(const pass *work, pk_panel panel, int64_t channel) {
    const pk_filter *filter = work->problem->filter;
    if (!work->skips || panel.lane || work->job.run_count == 0)
        return 0;
    int64_t end = pk_min((panel.group + 1) * filter->outputs, work->channels.end);
    return pk_panels_together(work->problem, (end - channel) / filter->panel_width);
}

/* The next call's weights are taken to lie in the next panels. */
static void run_skipping(pass *work, int64_t panels) {
    const pk_problem *problem = work->problem;
    pk_tile_job *job = &work->job;
    int rows = pk_skip_rows(job->width / problem->kernels->lanes);
    work->skip.has_masks = work->masked == job->scalars && work->masked_rows == rows;
    work->skip.fetches_outputs = work->finishes && !job->output_gap && job->epilogue.residual;
    work->masked = job->scalars;
    work->masked_rows = rows;
    const float *next = job->vectors + job->runs->vector + panels * work->skip.panel_step;
    bool stays = pk_stays_in_l2(problem->machine, 2 * (double)problem->filter->bytes);
    job->ahead = work->done == 0 || !stays ? next : NULL;
    problem->kernels->skip->run(&work->skip);
    job->ahead = NULL;
    job->ahead_bytes = 0;
}

void pk_run_piece(pass *work) {
    const pk_filter *filter = work->problem->filter;
    const pk_view *input = &work->operands->input;
    pk_tile_job *job = &work->job;
    pk_panel_bias bias;
    work->masked = NULL;
    for (int64_t channel = work->channels.begin; channel < work->channels.end;
         channel += job->width) {
        pk_panel panel = pk_filter_panel(filter, channel);
        float *partial = work->partial + work->first[PARTIAL] + (channel - work->channels.begin);
        int64_t panels = panels_to_skip(work, panel, channel);
        job->width = panels ? panels * filter->panel_width
                            : pk_min(panel.group_end, work->channels.end) - channel;
        job->paired = work->pairs && panel.group_end == (panel.group + 1) * filter->outputs;
        int64_t first = work->first[INPUT] + pk_channel_at(input, panel.group * filter->inputs);
        job->scalars = job->run_count ? pk_view_at(input, first) : input->data;
        job->vectors = pk_panel_weights(filter, panel);
        job->partial = work->continues ? partial : NULL;
        job->output_gap = job->residual_gap = 0;
        if (work->finishes) {
            aim_at_output(work, channel);
        } else {
            job->output = partial;
            job->output_at = work->at[PARTIAL];
            job->epilogue = (pk_epilogue){0};
        }
        if (work->finishes && filter->tap_sums)
            job->epilogue.bias =
                pk_live_bias(filter, work->zone.tap_ranges, channel, job->width, bias);
        if (panels) {
            run_skipping(work, panels);
            continue;
        }
        if (work->ahead_floats)
            look_ahead(work);
        if (work->setup->from_memory && job->run_count)
            fetch_next_piece(work, channel);
        int64_t runs = job->run_count;
        if (filter->excess)
            pk_add_excess(filter, panel, job);
        pk_run_tile(work->problem, work->operands, job);
        job->run_count = runs;
    }
    work->done += job->rows;
    job->rows = 0;
}
