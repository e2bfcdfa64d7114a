/* Takes a call's input through the filters, a piece at a time. */
#include <string.h>

#include "src/fir/filter.h"
#include "src/resample/state.h"
#include "src/shape/copy.h"
#include "src/system/system.h"

static pk_planes middle_end(const pk_resampler *self) {
    return pk_planes_at(self->middle, PK_MIDDLE_HISTORY + self->fill);
}

/* Sets the chunk's capacity to the frames that the stage gives. */
static void run_stage(const pk_resampler_stage *stage, pk_fir_call *call) {
    pk_fir_chunk *chunk = &call->chunk;
    chunk->capacity = pk_fir_outputs_of(stage->fir, chunk->frames);
    if (chunk->input && chunk->frames == 0)
        return;
    if (stage->shortcut && pk_shortcut_run(stage->shortcut, stage->fir, chunk))
        return;
    if (chunk->input) {
        pk_fir_run(stage->fir, call);
    } else {
        chunk->capacity = pk_fir_flush_frames(stage->fir);
        pk_fir_flush_strided(stage->fir, chunk, NULL);
    }
}

/* Runs the call's input through the stages from `first` on, and adds the result to the middle
 * samples. With no input, it takes that stage's tail. */
static void filter(pk_resampler *self, int first, pk_fir_call *call) {
    const pk_resampler_design *design = &self->design;
    bool is_complex = design->parts == 2;
    pk_fir_chunk *chunk = &call->chunk;
    pk_planes output = {0};
    for (int s = first; s < design->stage_count; s++) {
        const pk_resampler_stage *stage = &self->stages[s];
        output = stage->output.data ? stage->output : middle_end(self);
        int64_t step = output.step >> is_complex;
        chunk->output = output.data;
        chunk->output_strides = (pk_fir_strides){1, step};
        run_stage(stage, call);
        chunk->input = output.data;
        chunk->input_strides = (pk_fir_strides){1, step};
        chunk->frames = chunk->capacity;
    }
    int64_t frames = chunk->frames;
    if (is_complex && frames > 0)
        pk_copy_strided(design->kernels, sizeof(float), 3, (int64_t[]){design->channels, 2, frames},
                        middle_end(self).data,
                        (int64_t[]){2 * self->middle.step, self->middle.step, 1}, output.data,
                        (int64_t[]){output.step, 1, 2});
    self->fill += frames;
}

static void keep_history(pk_resampler *self) {
    for (int64_t t = 0; t < self->design.channels * self->design.parts; t++) {
        float *track = pk_plane(self->middle, t);
        memmove(track, track + self->fill, PK_MIDDLE_HISTORY * sizeof(float));
    }
    self->fill = 0;
}

static pk_float_mode mode_for(const pk_resampler *self, pk_float_mode callers) {
    return self->design.keep_denormals ? callers : pk_float_mode_flushing(callers);
}

void pk_resampler_feed(pk_resampler *self, const pk_fir_chunk *chunk, pk_resampler_sink *sink) {
    pk_float_mode callers = pk_float_mode_get();
    pk_float_mode ours = mode_for(self, callers);
    pk_float_mode_change(callers, ours);
    const float *input = chunk->input;
    for (int64_t at = 0; at < chunk->frames; at += self->piece) {
        int64_t frames = pk_min(self->piece, chunk->frames - at);
        int64_t due =
            frames == chunk->frames ? chunk->capacity : pk_clock_due(&self->clock, frames);
        pk_fir_strides strides = {chunk->input_strides.frame, chunk->input_strides.channel};
        filter(self, 0,
               &(pk_fir_call){
                   .chunk = {input + at * strides.frame * self->design.parts, frames, strides}});
        pk_clock_take(&self->clock, frames, self->fill);
        pk_resampler_emit(self, due, sink);
        keep_history(self);
        self->started = true;
    }
    pk_float_mode_change(ours, callers);
}

/* Each stage gives its tail to the next, so the work does not grow with the decimation. The sharp
 * filter's tail is twice its delay, which is more than the interpolator needs. */
void pk_resampler_drain(pk_resampler *self, pk_resampler_sink *sink) {
    pk_float_mode callers = pk_float_mode_get();
    pk_float_mode ours = mode_for(self, callers);
    pk_float_mode_change(callers, ours);
    for (int s = 0; s < self->design.stage_count; s++)
        filter(self, s, &(pk_fir_call){0});
    self->clock.next -= (pk_ticks)self->fill * self->clock.middle;
    pk_resampler_emit(self, self->info.delay, sink);
    self->fill = 0;
    pk_float_mode_change(ours, callers);
}
