/* Partitioned convolution, for the taps after the head. The signal's spectra belong to the filter
 * and the pending outputs to the taps, so that old and new taps can share one history. */
#include "src/fir/filter.h"

#include <math.h>
#include <string.h>

#include "kernels/signal/fir.h"

static inline pk_ring ring_of(const pk_fir *fir, int64_t track) {
    const pk_fir_design *design = &fir->design;
    return (pk_ring){design->kernels,
                     pk_area_plane(fir->data, design->ring, track),
                     pk_area_plane(fir->data, design->ring_peaks, track),
                     design->ring_frames,
                     design->segments->length,
                     design->width};
}

/* The job of one segment, group and period, under one version of the taps. */
typedef struct {
    pk_fir *fir;
    const pk_fir_taps *taps;
    int64_t track; /* the group's first */
    const pk_fir_segment *segment;
    int64_t period;
    pk_edge *edges; /* one for each input */
    pk_planes output;
} period_job;

/* The outputs that a segment contributes during a period. Two buffers take turns. */
static inline pk_planes pending_of(const pk_fir_design *design, const pk_fir_segment *segment,
                                   const pk_fir_taps *taps, int64_t track, int64_t period) {
    return pk_planes_at(pk_area_planes(taps->data, segment->output, track * pk_fir_rows(design)),
                        (period & 1) * segment->length * design->width);
}

static inline period_job job_of(pk_fir *fir, const pk_fir_taps *taps, int64_t track, int index,
                                int64_t period) {
    const pk_fir_design *design = &fir->design;
    const pk_fir_segment *segment = &design->segments[index];
    return (period_job){fir,
                        taps,
                        track,
                        segment,
                        period,
                        taps->edges + index * design->tracks + track,
                        pending_of(design, segment, taps, track, period + segment->delay)};
}

static inline pk_edge_job edge_job_of(const period_job *job, int64_t input) {
    const pk_fir_design *design = &job->fir->design;
    const pk_fir_segment *segment = job->segment;
    int64_t track = job->track + input;
    return (pk_edge_job){.ring = ring_of(job->fir, track),
                         .transform = segment->transform,
                         .now = job->period * segment->length,
                         .output_time = (job->period + segment->delay) * segment->length,
                         .taps = job->taps->count,
                         .phases = design->phases,
                         .rows = pk_fir_rows(design),
                         .partitions = {segment->joins, segment->joins + segment->partitions},
                         .spectra = pk_fir_rows_of(design, job->taps, segment->taps, track, 1),
                         .output = job->output,
                         .window = pk_area_plane(job->taps->data, segment->edge_window, track)};
}

/* Only a segment near the end of the taps can have an edge, as src/fft/edge.h defines it. */
static bool may_have_edge(const period_job *job) {
    const pk_fir_segment *segment = job->segment;
    return job->taps->count <
           (segment->partitions + 2 + segment->delay) * segment->length * job->fir->design.phases;
}

static void plan_edges(const period_job *job) {
    const pk_fir_segment *segment = job->segment;
    int64_t now = job->period * segment->length;
    pk_range leaving = {now - (segment->partitions + 1) * segment->length,
                        now + pk_fir_first_tap(segment) - job->taps->least};
    for (int64_t i = 0; may_have_edge(job) && i < job->fir->design.inputs; i++) {
        float spread = pk_fir_spread(job->fir, job->taps, job->track + i);
        pk_ring ring = ring_of(job->fir, job->track + i);
        if (pk_edge_is_plain(&ring, leaving, now, spread)) {
            job->edges[i].left_out = job->edges[i].rounds = 0;
        } else {
            pk_edge_job edge = edge_job_of(job, i);
            pk_edge_plan(&edge, spread, job->edges + i);
        }
    }
}

static bool has_rounds(const period_job *job) {
    for (int64_t i = 0; i < job->fir->design.inputs; i++)
        if (job->edges[i].rounds > 0)
            return true;
    return false;
}

static void advance_edges(const period_job *job, double share) {
    for (int64_t i = 0; i < job->fir->design.inputs; i++)
        if (job->edges[i].rounds > 0) {
            pk_edge_job edge = edge_job_of(job, i);
            pk_edge_advance(&edge, job->edges + i, share);
        }
}

static pk_fft_inputs inputs_of(const period_job *job) {
    const pk_fir_design *design = &job->fir->design;
    for (int64_t i = 0; i < design->inputs; i++)
        job->fir->left_out[i] = job->edges[i].left_out;
    return (pk_fft_inputs){.count = design->inputs,
                           .window_step = design->ring.step,
                           .work_step = job->segment->input_work.step,
                           .spectra_step = job->segment->spectra.step,
                           .taps_step = job->segment->taps.step * pk_fir_rows(design),
                           .left_out = job->fir->left_out,
                           .links = job->taps->links};
}

/* The delay line is filled backwards, so that the products read it forwards. A joined job has one
 * more partition, the head, and for that the spectrum that the next period's job would make. */
static void run_steps(const period_job *job, bool joined, pk_range steps, int sides) {
    pk_fir *fir = job->fir;
    const pk_fir_design *design = &fir->design;
    const pk_fir_segment *segment = job->segment;
    pk_ring ring = ring_of(fir, job->track);
    int64_t period = job->period + joined;
    int64_t slots = pk_fir_slots(segment);
    pk_fft_inputs inputs;
    if (design->is_matrix)
        inputs = inputs_of(job);
    int64_t used = segment->partitions - (design->is_matrix ? 0 : job->edges->left_out);
    pk_fft_job whole = {.is_complex = design->width == 2,
                        .first_half = pk_ring_at(&ring, (period - 2) * segment->length),
                        .second_half = pk_ring_at(&ring, (period - 1) * segment->length),
                        .input_work = pk_area_plane(fir->data, segment->input_work, job->track),
                        .spectra = pk_area_plane(fir->data, segment->spectra, job->track),
                        .slots = slots,
                        .newest = slots - 1 - period % slots,
                        .phases = pk_fir_rows(design),
                        .taps = pk_fir_rows_of(design, job->taps, segment->taps, job->track, 1),
                        .partitions = {segment->joins - joined, segment->joins + used},
                        .output_work = pk_area_planes(job->taps->data, segment->output_work,
                                                      job->track * pk_fir_rows(design)),
                        .output = job->output,
                        .kept = {segment->transform->floats / 2, segment->transform->floats},
                        .inputs = design->is_matrix ? &inputs : NULL};
    pk_transform_run(segment->transform, &whole, steps, sides);
}

/* Does a period's work until that share of it is done. Where an edge needs rounds, they get the
 * second half of the period. */
static void advance(pk_fir *fir, const pk_fir_piece *piece, int index, int64_t period, bool starts,
                    double share) {
    pk_fir_track *track = &fir->tracks[piece->track];
    period_job jobs[2];
    bool rounds = false;
    for (int version = 0; version < piece->versions; version++) {
        jobs[version] = job_of(fir, fir->taps[version], piece->track, index, period);
        if (starts)
            plan_edges(&jobs[version]);
        rounds |= has_rounds(&jobs[version]);
    }
    int64_t done = starts ? 0 : track->steps[index];
    pk_range steps = {done, pk_steps_due(fir->design.segments[index].transform, done,
                                         rounds ? 2 * share : share)};
    bool analyses = index > 0 || track->analysed != period;
    for (int version = 0; version < piece->versions && steps.begin < steps.end; version++)
        run_steps(&jobs[version], false, steps,
                  PK_FFT_SYNTHESISE | (analyses && version == 0 ? PK_FFT_ANALYSE : 0));
    track->steps[index] = steps.end;
    for (int version = 0; version < piece->versions && rounds; version++)
        advance_edges(&jobs[version], 2 * share - 1);
}

static void add_outputs(const pk_fir *fir, const pk_fir_piece *piece, const pk_fir_segment *segment,
                        int64_t period, int64_t offset, pk_range frames) {
    const pk_fir_design *design = &fir->design;
    for (int version = 0; version < piece->versions; version++) {
        pk_planes pending = pending_of(design, segment, fir->taps[version], piece->track, period);
        for (int64_t row = 0; row < pk_fir_rows(design); row++)
            design->kernels->fir->add(pk_plane(piece->output[version], row) +
                                          frames.begin * design->width,
                                      pk_plane(pending, row) + offset * design->width,
                                      (frames.end - frames.begin) * design->width);
    }
}

/* A job starts with the first frame of its period. */
static void add_segment(pk_fir *fir, const pk_fir_piece *piece, int index) {
    const pk_fir_segment *segment = &fir->design.segments[index];
    int64_t period = fir->clock.time >> __builtin_ctzll(segment->length);
    int64_t offset = fir->clock.time & (segment->length - 1);
    for (int64_t at = 0, count = 0; at < piece->frames; at += count, offset = 0, period++) {
        count = pk_min(piece->frames - at, segment->length - offset);
        if (segment->delay || offset == 0)
            advance(fir, piece, index, period, offset == 0,
                    segment->delay ? (double)(offset + count) / (double)segment->length : 1);
        add_outputs(fir, piece, segment, period, offset, (pk_range){at, at + count});
    }
}

/* Writes the outputs of the head and the first segment together, for a piece of whole periods. */
static void run_joined(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_segment *segment = fir->design.segments;
    pk_fir_track *track = &fir->tracks[piece->track];
    pk_range steps = {0, segment->transform->step_count};
    int64_t period = fir->clock.time >> __builtin_ctzll(segment->length);
    for (int64_t at = 0; at < piece->frames; at += segment->length, period++)
        for (int version = 0; version < piece->versions; version++) {
            period_job job = job_of(fir, fir->taps[version], piece->track, 0, period);
            job.output = pk_planes_at(piece->output[version], at * fir->design.width);
            if (track->analysed < period)
                run_steps(&job, false, steps, PK_FFT_ANALYSE);
            plan_edges(&job);
            run_steps(&job, true, steps, PK_FFT_SYNTHESISE | (version == 0 ? PK_FFT_ANALYSE : 0));
            track->analysed = period + 1;
            advance_edges(&job, 1);
        }
}

/* A joined job transforms samples that come after some of its outputs. That is harmless unless they
 * are far louder than the period before, which all those outputs' windows hold. */
static bool swells(const pk_fir *fir, const pk_fir_piece *piece, int64_t track) {
    pk_ring ring = ring_of(fir, track);
    float spread = pk_fir_spread(fir, fir->taps[PK_NEW_TAPS], track);
    if (piece->versions == 2)
        spread = fminf(spread, pk_fir_spread(fir, fir->taps[PK_OLD_TAPS], track));
    for (int64_t time = fir->clock.time; time < fir->clock.time + piece->frames; time += ring.grain)
        if (*pk_ring_peak_at(&ring, time) > *pk_ring_peak_at(&ring, time - 1) * spread)
            return true;
    return false;
}

bool pk_fir_feed_segments(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_design *design = &fir->design;
    int64_t length = design->segments->length;
    bool joined = design->segments->joins && !((fir->clock.time | piece->frames) & (length - 1));
    for (int version = 0; version < piece->versions; version++)
        joined &= fir->taps[version]->count >= 2 * length * design->phases;
    for (int64_t i = 0; i < design->inputs; i++) {
        pk_ring ring = ring_of(fir, piece->track + i);
        pk_ring_append(&ring, (pk_range){fir->clock.time, fir->clock.time + piece->frames},
                       pk_plane(piece->input, i), design->ring_scale);
        joined = joined && !swells(fir, piece, piece->track + i);
    }
    return joined;
}

void pk_fir_add_segments(pk_fir *fir, const pk_fir_piece *piece, bool joined) {
    if (joined)
        run_joined(fir, piece);
    for (int index = joined; index < fir->design.segment_count; index++)
        add_segment(fir, piece, index);
}

/* Runs, for new taps, those steps of a job that have already run for the old ones. */
static void redo(period_job job, int64_t steps, bool is_due) {
    plan_edges(&job);
    run_steps(&job, false, (pk_range){0, steps}, PK_FFT_SYNTHESISE);
    advance_edges(&job, is_due);
}

void pk_fir_catch_up(pk_fir *fir, pk_fir_taps *taps) {
    const pk_fir_design *design = &fir->design;
    for (int index = 0; index < design->segment_count; index++) {
        const pk_fir_segment *segment = &design->segments[index];
        int64_t period = fir->clock.time / segment->length;
        for (int64_t track = 0; track < design->tracks; track += design->inputs) {
            if (segment->delay && period > 0)
                redo(job_of(fir, taps, track, index, period - 1), segment->transform->step_count,
                     true);
            if (fir->clock.time > period * segment->length)
                redo(job_of(fir, taps, track, index, period), fir->tracks[track].steps[index],
                     !segment->delay);
        }
    }
}

void pk_fir_silence_segments(const pk_fir_design *design, pk_fir_taps *taps) {
    int64_t planes = design->groups * pk_fir_rows(design);
    memset(taps->edges, 0, (size_t)(design->tracks * design->segment_count) * sizeof(pk_edge));
    for (int index = 0; index < design->segment_count; index++) {
        pk_area output = design->segments[index].output;
        memset(taps->data + output.at, 0, planes * output.step * sizeof(float));
    }
}
