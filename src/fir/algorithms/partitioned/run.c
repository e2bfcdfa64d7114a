/* Partitioned convolution, for the taps after the head. The signal's spectra belong to the filter
 * and the pending outputs to the taps, so that old and new taps can share one history. */
#include "src/fir/filter.h"

#include <string.h>

#include "kernels/signal/fir.h"

/* The outputs that a segment contributes during a period. Two buffers take turns. */
static pk_planes output_of(const pk_fir_design *design, const pk_fir_segment *segment,
                           const pk_fir_taps *taps, int64_t track, int64_t period) {
    return pk_planes_at(pk_area_planes(taps->data, segment->output, track * design->phases),
                        (period & 1) * segment->length * design->width);
}

static inline pk_ring ring_of(const pk_fir *fir, int64_t track) {
    const pk_fir_design *design = &fir->design;
    return (pk_ring){design->kernels,
                     pk_area_plane(fir->data, design->ring, track),
                     pk_area_plane(fir->data, design->ring_peaks, track),
                     design->ring_frames,
                     design->segments->length,
                     design->width};
}

/* The job of one segment, track and period, under one version of the taps. */
typedef struct {
    pk_fir *fir;
    const pk_fir_taps *taps;
    int64_t track;
    int segment;
    int64_t period;
} period_job;

static pk_edge *edge_of(const period_job *job) {
    return job->taps->edges + job->track * job->fir->design.segment_count + job->segment;
}

static inline __attribute__((always_inline)) pk_edge_job edge_job_of(const period_job *job) {
    const pk_fir_design *design = &job->fir->design;
    const pk_fir_segment *segment = &design->segments[job->segment];
    const pk_fir_taps *taps = job->taps;
    return (pk_edge_job){
        .ring = ring_of(job->fir, job->track),
        .transform = segment->transform,
        .now = job->period * segment->length,
        .output_time = (job->period + segment->delay) * segment->length,
        .taps = taps->count,
        .phases = design->phases,
        .spectra = pk_fir_rows_of(design, taps, segment->taps, job->track, 1),
        .work = pk_area_planes(taps->data, segment->output_work, job->track * design->phases),
        .output = output_of(design, segment, taps, job->track, job->period + segment->delay),
        .window = pk_area_plane(taps->data, segment->edge_window, job->track)};
}

/* Only a segment near the end of the taps can have an edge, as src/fft/edge.h defines it. */
static void plan_edge(const period_job *job) {
    const pk_fir_design *design = &job->fir->design;
    const pk_fir_segment *segment = &design->segments[job->segment];
    if (job->taps->count >=
        (segment->partitions + 2 + segment->delay) * segment->length * design->phases)
        return;
    pk_edge_job edge = edge_job_of(job);
    pk_edge_plan(&edge, pk_fir_spread(job->fir, job->taps, job->track), edge_of(job));
}

static void advance_edge(const period_job *job, double share) {
    if (edge_of(job)->rounds == 0)
        return;
    pk_edge_job edge = edge_job_of(job);
    pk_edge_advance(&edge, edge_of(job), share);
}

/* The delay line is filled backwards, so that the products read it forwards. */
static void run_steps(const period_job *job, pk_range steps, int sides) {
    const pk_fir_design *design = &job->fir->design;
    const pk_fir_segment *segment = &design->segments[job->segment];
    pk_edge_job parts = edge_job_of(job);
    int64_t slots = segment->partitions + segment->delay;
    pk_fft_job whole = {.is_complex = design->width == 2,
                        .first_half = pk_ring_at(&parts.ring, parts.now - 2 * segment->length),
                        .second_half = pk_ring_at(&parts.ring, parts.now - segment->length),
                        .input_work =
                            pk_area_plane(job->fir->data, segment->input_work, job->track),
                        .spectra = pk_area_plane(job->fir->data, segment->spectra, job->track),
                        .slots = slots,
                        .newest = slots - 1 - job->period % slots,
                        .phases = design->phases,
                        .taps = parts.spectra,
                        .partitions = {0, segment->partitions - edge_of(job)->left_out},
                        .output_work = parts.work,
                        .output = parts.output,
                        .kept = {segment->transform->floats / 2, segment->transform->floats}};
    pk_transform_run(segment->transform, &whole, steps, sides);
}

/* Does a period's work until that share of it is done. Where an edge needs rounds, they get the
 * second half of the period. */
static void advance(pk_fir *fir, const pk_fir_piece *piece, int index, int64_t period,
                    double share) {
    period_job jobs[2];
    bool has_rounds = false;
    for (int version = 0; version < piece->versions; version++) {
        jobs[version] = (period_job){fir, fir->taps[version], piece->track, index, period};
        has_rounds |= edge_of(&jobs[version])->rounds > 0;
    }
    int64_t *done = &fir->tracks[piece->track].steps[index];
    pk_range steps = {*done, pk_steps_due(fir->design.segments[index].transform, *done,
                                          has_rounds ? 2 * share : share)};
    for (int version = 0; version < piece->versions && steps.begin < steps.end; version++)
        run_steps(&jobs[version], steps,
                  version == 0 ? PK_FFT_ANALYSE | PK_FFT_SYNTHESISE : PK_FFT_SYNTHESISE);
    *done = steps.end;
    for (int version = 0; version < piece->versions && has_rounds; version++)
        advance_edge(&jobs[version], 2 * share - 1);
}

static void add_outputs(const pk_fir *fir, const pk_fir_piece *piece, const pk_fir_segment *segment,
                        int64_t period, int64_t offset, pk_range frames) {
    const pk_fir_design *design = &fir->design;
    for (int version = 0; version < piece->versions; version++) {
        pk_planes pending = output_of(design, segment, fir->taps[version], piece->track, period);
        for (int64_t phase = 0; phase < design->phases; phase++)
            design->kernels->fir->add(pk_plane(piece->output[version], phase) +
                                          frames.begin * design->width,
                                      pk_plane(pending, phase) + offset * design->width,
                                      (frames.end - frames.begin) * design->width);
    }
}

static void add_segment(pk_fir *fir, const pk_fir_piece *piece, int index) {
    const pk_fir_segment *segment = &fir->design.segments[index];
    int64_t period = fir->clock.time >> __builtin_ctzll(segment->length);
    int64_t offset = fir->clock.time & (segment->length - 1);
    for (int64_t at = 0; at < piece->frames;) {
        int64_t count = pk_min(piece->frames - at, segment->length - offset);
        add_outputs(fir, piece, segment, period, offset, (pk_range){at, at + count});
        at += count;
        offset += count;
        advance(fir, piece, index, period, (double)offset / (double)segment->length);
        if (offset == segment->length) {
            offset = 0;
            fir->tracks[piece->track].steps[index] = 0;
            period++;
            for (int version = 0; version < piece->versions; version++)
                plan_edge(&(period_job){fir, fir->taps[version], piece->track, index, period});
            advance(fir, piece, index, period, segment->delay ? 0 : 1);
        }
    }
}

void pk_fir_add_segments(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_design *design = &fir->design;
    pk_ring ring = ring_of(fir, piece->track);
    pk_ring_append(&ring, (pk_range){fir->clock.time, fir->clock.time + piece->frames},
                   piece->input, design->ring_scale);
    for (int index = 0; index < design->segment_count; index++)
        add_segment(fir, piece, index);
}

/* Runs, for new taps, those steps of a job that have already run for the old ones. */
static void redo(const period_job *job, int64_t steps, bool is_due) {
    plan_edge(job);
    run_steps(job, (pk_range){0, steps}, PK_FFT_SYNTHESISE);
    advance_edge(job, is_due);
}

void pk_fir_catch_up(pk_fir *fir, pk_fir_taps *taps) {
    const pk_fir_design *design = &fir->design;
    for (int index = 0; index < design->segment_count; index++) {
        const pk_fir_segment *segment = &design->segments[index];
        int64_t period = fir->clock.time / segment->length;
        for (int64_t track = 0; track < design->tracks; track++) {
            if (segment->delay && period > 0)
                redo(&(period_job){fir, taps, track, index, period - 1},
                     segment->transform->step_count, true);
            redo(&(period_job){fir, taps, track, index, period}, fir->tracks[track].steps[index],
                 !segment->delay);
        }
    }
}

void pk_fir_silence_segments(const pk_fir_design *design, pk_fir_taps *taps) {
    int64_t planes = design->tracks * design->phases;
    memset(taps->edges, 0, (size_t)(design->tracks * design->segment_count) * sizeof(pk_edge));
    for (int index = 0; index < design->segment_count; index++) {
        pk_area output = design->segments[index].output;
        memset(taps->data + output.at, 0, planes * output.step * sizeof(float));
    }
}
