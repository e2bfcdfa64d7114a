/* The late taps, in partitions. The spectra of the signal belong to the filter, and the outputs on
 * their way belong to the taps, so that two sets of taps can share one history. */
#include "src/fir/filter.h"

#include <string.h>

#include "kernels/signal/fir.h"

/* What is heard in a period. */
static pk_planes output_of(const pk_fir_design *design, const pk_fir_stage *stage,
                           const pk_fir_taps *taps, int64_t track, int64_t period) {
    return pk_planes_at(pk_area_planes(taps->data, stage->output, track * design->phases),
                        (period & 1) * stage->block * design->width);
}

static inline pk_ring ring_of(const pk_fir *fir, int64_t track) {
    const pk_fir_design *design = &fir->design;
    return (pk_ring){design->kernels,
                     pk_area_plane(fir->data, design->ring, track),
                     pk_area_plane(fir->data, design->ring_peaks, track),
                     design->ring_frames,
                     design->stages->block,
                     design->width};
}

/* One period's job, of one stage and track, under one set of taps. */
typedef struct {
    pk_fir *fir;
    const pk_fir_taps *taps;
    int64_t track;
    int stage;
    int64_t period;
} task;

static pk_edge *edge_of(const task *job) {
    return job->taps->edges + job->track * job->fir->design.stage_count + job->stage;
}

static inline pk_planes spectra_of(const task *job, const pk_fir_stage *stage) {
    return pk_fir_rows_of(&job->fir->design, job->taps, stage->taps, job->track, 1);
}

static inline pk_planes work_of(const task *job, const pk_fir_stage *stage) {
    return pk_area_planes(job->taps->data, stage->output_work,
                          job->track * job->fir->design.phases);
}

static inline pk_planes result_of(const task *job, const pk_fir_stage *stage) {
    return output_of(&job->fir->design, stage, job->taps, job->track, job->period + stage->delay);
}

static pk_edge_job edge_job_of(const task *job) {
    const pk_fir_stage *stage = &job->fir->design.stages[job->stage];
    return (pk_edge_job){.ring = ring_of(job->fir, job->track),
                         .transform = stage->transform,
                         .now = job->period * stage->block,
                         .heard = (job->period + stage->delay) * stage->block,
                         .taps = job->taps->count,
                         .phases = job->fir->design.phases,
                         .spectra = spectra_of(job, stage),
                         .work = work_of(job, stage),
                         .output = result_of(job, stage),
                         .window = pk_area_plane(job->taps->data, stage->edge_window, job->track)};
}

/* Only a stage near the end of the taps can have an edge. */
static void plan_edge(const task *job) {
    const pk_fir_design *design = &job->fir->design;
    const pk_fir_stage *stage = &design->stages[job->stage];
    if (job->taps->count >= (stage->partitions + 2 + stage->delay) * stage->block * design->phases)
        return;
    pk_edge_job edge = edge_job_of(job);
    pk_edge_plan(&edge, pk_fir_spread(job->fir, job->taps, job->track), edge_of(job));
}

static void advance_edge(const task *job, double share) {
    if (edge_of(job)->passes == 0)
        return;
    pk_edge_job edge = edge_job_of(job);
    pk_edge_advance(&edge, edge_of(job), share);
}

/* Slots are taken in falling order, so that products read rising ones. */
static void run_steps(const task *job, pk_range steps, int sides) {
    const pk_fir_design *design = &job->fir->design;
    const pk_fir_stage *stage = &design->stages[job->stage];
    pk_ring ring = ring_of(job->fir, job->track);
    int64_t slots = stage->partitions + stage->delay;
    pk_fft_job whole = {.is_complex = design->width == 2,
                        .first_half = pk_ring_at(&ring, (job->period - 2) * stage->block),
                        .second_half = pk_ring_at(&ring, (job->period - 1) * stage->block),
                        .input_work = pk_area_plane(job->fir->data, stage->input_work, job->track),
                        .spectra = pk_area_plane(job->fir->data, stage->spectra, job->track),
                        .slots = slots,
                        .newest = slots - 1 - job->period % slots,
                        .phases = design->phases,
                        .taps = spectra_of(job, stage),
                        .partitions = {0, stage->partitions - edge_of(job)->left_out},
                        .output_work = work_of(job, stage),
                        .output = result_of(job, stage),
                        .kept = {stage->transform->floats / 2, stage->transform->floats}};
    pk_transform_run(stage->transform, &whole, steps, sides);
}

/* Does a period's work until that share of it is done. Where an edge needs passes, they get the
 * second half of the period. */
static void advance(pk_fir *fir, const pk_fir_piece *piece, int index, int64_t period,
                    double share) {
    task jobs[2];
    bool has_passes = false;
    for (int voice = 0; voice < piece->voices; voice++) {
        jobs[voice] = (task){fir, fir->taps[voice], piece->track, index, period};
        has_passes |= edge_of(&jobs[voice])->passes > 0;
    }
    int64_t *done = &fir->tracks[piece->track].steps[index];
    pk_range steps = {*done, pk_steps_due(fir->design.stages[index].transform, *done,
                                          has_passes ? 2 * share : share)};
    for (int voice = 0; voice < piece->voices && steps.begin < steps.end; voice++)
        run_steps(&jobs[voice], steps,
                  voice == 0 ? PK_FFT_ANALYSE | PK_FFT_SYNTHESISE : PK_FFT_SYNTHESISE);
    *done = steps.end;
    for (int voice = 0; voice < piece->voices && has_passes; voice++)
        advance_edge(&jobs[voice], 2 * share - 1);
}

static void play(const pk_fir *fir, const pk_fir_piece *piece, const pk_fir_stage *stage,
                 int64_t period, int64_t offset, pk_range frames) {
    const pk_fir_design *design = &fir->design;
    for (int voice = 0; voice < piece->voices; voice++) {
        pk_planes heard = output_of(design, stage, fir->taps[voice], piece->track, period);
        for (int64_t phase = 0; phase < design->phases; phase++)
            design->kernels->fir->add(pk_plane(piece->output[voice], phase) +
                                          frames.begin * design->width,
                                      pk_plane(heard, phase) + offset * design->width,
                                      (frames.end - frames.begin) * design->width);
    }
}

static void add_stage(pk_fir *fir, const pk_fir_piece *piece, int index) {
    const pk_fir_stage *stage = &fir->design.stages[index];
    int64_t period = fir->clock.time >> __builtin_ctzll(stage->block);
    int64_t offset = fir->clock.time & (stage->block - 1);
    for (int64_t at = 0; at < piece->frames;) {
        int64_t count = pk_min(piece->frames - at, stage->block - offset);
        play(fir, piece, stage, period, offset, (pk_range){at, at + count});
        at += count;
        offset += count;
        advance(fir, piece, index, period, (double)offset / (double)stage->block);
        if (offset == stage->block) {
            offset = 0;
            fir->tracks[piece->track].steps[index] = 0;
            period++;
            for (int voice = 0; voice < piece->voices; voice++)
                plan_edge(&(task){fir, fir->taps[voice], piece->track, index, period});
            advance(fir, piece, index, period, stage->delay ? 0 : 1);
        }
    }
}

void pk_fir_add_stages(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_design *design = &fir->design;
    pk_ring ring = ring_of(fir, piece->track);
    pk_ring_append(&ring, (pk_range){fir->clock.time, fir->clock.time + piece->frames},
                   piece->input, design->ring_scale);
    for (int index = 0; index < design->stage_count; index++)
        add_stage(fir, piece, index);
}

/* Gives new taps the steps of a job that the old ones have had. */
static void redo(const task *job, int64_t steps, bool is_heard) {
    plan_edge(job);
    run_steps(job, (pk_range){0, steps}, PK_FFT_SYNTHESISE);
    advance_edge(job, is_heard);
}

void pk_fir_catch_up(pk_fir *fir, pk_fir_taps *taps) {
    const pk_fir_design *design = &fir->design;
    for (int index = 0; index < design->stage_count; index++) {
        const pk_fir_stage *stage = &design->stages[index];
        int64_t period = fir->clock.time / stage->block;
        for (int64_t track = 0; track < design->tracks; track++) {
            if (stage->delay && period > 0)
                redo(&(task){fir, taps, track, index, period - 1}, stage->transform->step_count,
                     true);
            redo(&(task){fir, taps, track, index, period}, fir->tracks[track].steps[index],
                 !stage->delay);
        }
    }
}

void pk_fir_silence_stages(const pk_fir_design *design, pk_fir_taps *taps) {
    int64_t planes = design->tracks * design->phases;
    memset(taps->edges, 0, (size_t)(design->tracks * design->stage_count) * sizeof(pk_edge));
    for (int index = 0; index < design->stage_count; index++) {
        pk_area output = design->stages[index].output;
        memset(taps->data + output.at, 0, planes * output.step * sizeof(float));
    }
}
