/* The late taps, in partitions. The spectra of the signal belong to the filter, and the outputs on
 * their way belong to the taps, so that two sets of taps can share one history. */
#include "src/signal/filter.h"

#include <string.h>

#include "kernels/fir.h"

/* What is heard in a period. */
static pk_planes output_of(const pk_fir_design *design, const pk_fir_stage *stage,
                           const pk_fir_taps *taps, int64_t track, int64_t period) {
    return pk_planes_at(pk_area_planes(taps->data, stage->output, track * design->phases),
                        (period & 1) * stage->block * design->width);
}

static float *ring_at(const pk_fir *fir, int64_t track, int64_t time) {
    const pk_fir_design *design = &fir->design;
    return pk_area_plane(fir->data, design->ring, track) +
           (time & (design->ring_frames - 1)) * design->width;
}

/* Slots are taken in falling order, so that products read rising ones. */
static void run_job(pk_fir *fir, const pk_fir_stage *stage, const pk_fir_taps *taps, int64_t track,
                    int64_t period, pk_range steps, int sides) {
    const pk_fir_design *design = &fir->design;
    int64_t slots = stage->partitions + stage->delay;
    pk_fft_job job = {.is_complex = design->width == 2,
                      .first_half = ring_at(fir, track, (period - 2) * stage->block),
                      .second_half = ring_at(fir, track, (period - 1) * stage->block),
                      .input_work = pk_area_plane(fir->data, stage->input_work, track),
                      .spectra = pk_area_plane(fir->data, stage->spectra, track),
                      .slots = slots,
                      .newest = slots - 1 - period % slots,
                      .phases = design->phases,
                      .taps = pk_fir_rows_of(design, taps, stage->taps, track, 1),
                      .output_work =
                          pk_area_planes(taps->data, stage->output_work, track * design->phases),
                      .output = output_of(design, stage, taps, track, period + stage->delay),
                      .kept = {stage->transform->floats / 2, stage->transform->floats}};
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
            advance(fir, piece, index, ++period, stage->delay ? 0 : 1);
        }
    }
}

void pk_fir_add_stages(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_design *design = &fir->design;
    int64_t time = fir->clock.time;
    int64_t unwrapped =
        pk_min(piece->frames, design->ring_frames - (time & (design->ring_frames - 1)));
    size_t frame_bytes = design->width * sizeof(float);
    memcpy(ring_at(fir, piece->track, time), piece->input, unwrapped * frame_bytes);
    memcpy(ring_at(fir, piece->track, 0), piece->input + unwrapped * design->width,
           (piece->frames - unwrapped) * frame_bytes);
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
    int64_t planes = design->tracks * design->phases;
    for (int index = 0; index < design->stage_count; index++) {
        pk_area output = design->stages[index].output;
        memset(taps->data + output.at, 0, planes * output.step * sizeof(float));
    }
}
