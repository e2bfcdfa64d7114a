/* The late taps, in partitions. The spectra of the signal belong to the filter, and the outputs on
 * their way belong to the taps, so that two sets of taps can share one history. */
#include "src/signal/filter.h"

#include <string.h>

#include "kernels/fir.h"

/* The job of one period. Slots are taken in falling order, so that products read rising ones. */
static pk_fft_job job_for(pk_fir *fir, const pk_fir_stage *stage, int64_t track, int64_t period) {
    const pk_fir_design *design = &fir->design;
    int64_t plane = track * design->matrix.inputs;
    pk_planes ring = pk_region_planes(fir->data, design->ring, plane);
    int64_t wrap = design->ring_samples - 1;
    int64_t slots = stage->partitions + stage->delay;
    return (pk_fft_job){.matrix = &design->matrix,
                        .first_half = pk_planes_from(ring, 0, ((period - 2) * stage->block) & wrap),
                        .second_half =
                            pk_planes_from(ring, 0, ((period - 1) * stage->block) & wrap),
                        .input_work = pk_region_planes(fir->data, stage->input_work, plane),
                        .spectra = pk_region_planes(fir->data, stage->spectra, plane),
                        .slots = slots,
                        .newest = slots - 1 - period % slots,
                        .kept = {stage->block, 2 * stage->block}};
}

/* What is heard in a period. */
static pk_planes output_of(const pk_fir_design *design, const pk_fir_stage *stage,
                           const pk_fir_taps *taps, int64_t track, int64_t period) {
    pk_planes both =
        pk_region_planes(taps->data, stage->output, track * pk_matrix_outputs(&design->matrix));
    return pk_planes_from(both, 0, (period & 1) * stage->block);
}

static void run_job(pk_fir *fir, const pk_fir_stage *stage, const pk_fir_taps *taps, int64_t track,
                    int64_t period, pk_range steps, int sides) {
    const pk_fir_design *design = &fir->design;
    pk_fft_job job = job_for(fir, stage, track, period);
    job.taps = pk_fir_rows_of(design, taps, stage->taps, track);
    job.output_work = pk_region_planes(taps->data, stage->output_work,
                                       track * pk_matrix_outputs(&design->matrix));
    job.output = output_of(design, stage, taps, track, period + stage->delay);
    pk_transform_run(stage->transform, &job, steps, sides);
}

/* Does a job's steps until that share of its work is done. */
static void advance(pk_fir *fir, const pk_fir_piece *piece, int index, int64_t period,
                    double share) {
    const pk_fir_stage *stage = &fir->design.stages[index];
    int64_t *done = &fir->tracks[piece->track].steps[index];
    pk_range steps = {*done, *done};
    while (steps.end < stage->transform->step_count &&
           stage->transform->steps[steps.end].due <= share)
        steps.end++;
    for (int voice = 0; voice < piece->voices && steps.begin < steps.end; voice++)
        run_job(fir, stage, fir->taps[voice], piece->track, period, steps,
                voice == 0 ? PK_FFT_ANALYSE | PK_FFT_SYNTHESISE : PK_FFT_SYNTHESISE);
    *done = steps.end;
}

static void play(const pk_fir *fir, const pk_fir_piece *piece, const pk_fir_stage *stage,
                 int64_t period, int64_t offset, pk_range frames) {
    const pk_fir_design *design = &fir->design;
    for (int voice = 0; voice < piece->voices; voice++) {
        pk_planes heard = output_of(design, stage, fir->taps[voice], piece->track, period);
        for (int64_t plane = 0; plane < pk_matrix_outputs(&design->matrix); plane++)
            design->kernels->fir->add(pk_plane(piece->output[voice], plane) + frames.begin,
                                      pk_plane(heard, plane) + offset, frames.end - frames.begin);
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
            advance(fir, piece, index, ++period, stage->delay ? 0 : 1);
        }
    }
}

void pk_fir_add_stages(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_design *design = &fir->design;
    int64_t at = fir->clock.time & (design->ring_samples - 1);
    int64_t unwrapped = pk_min(piece->frames, design->ring_samples - at);
    pk_planes ring =
        pk_region_planes(fir->data, design->ring, piece->track * design->matrix.inputs);
    for (int i = 0; i < design->matrix.inputs; i++) {
        const float *input = pk_plane(piece->input, i);
        memcpy(pk_plane(ring, i) + at, input, unwrapped * sizeof(float));
        memcpy(pk_plane(ring, i), input + unwrapped, (piece->frames - unwrapped) * sizeof(float));
    }
    for (int index = 0; index < design->stage_count; index++)
        add_stage(fir, piece, index);
}

void pk_fir_catch_up(pk_fir *fir, pk_fir_taps *taps) {
    const pk_fir_design *design = &fir->design;
    for (int index = 0; index < design->stage_count; index++) {
        const pk_fir_stage *stage = &design->stages[index];
        int64_t period = fir->clock.time / stage->block;
        for (int64_t track = 0; track < design->tracks; track++) {
            if (stage->delay && period > 0)
                run_job(fir, stage, taps, track, period - 1,
                        (pk_range){0, stage->transform->step_count}, PK_FFT_SYNTHESISE);
            run_job(fir, stage, taps, track, period, (pk_range){0, fir->tracks[track].steps[index]},
                    PK_FFT_SYNTHESISE);
        }
    }
}

void pk_fir_silence_stages(const pk_fir_design *design, pk_fir_taps *taps) {
    int64_t planes = design->tracks * pk_matrix_outputs(&design->matrix);
    for (int index = 0; index < design->stage_count; index++) {
        pk_region output = design->stages[index].output;
        memset(taps->data + output.at, 0, planes * output.step * sizeof(float));
    }
}
