/* A call goes a piece at a time. A piece is filtered where it lies when the caller's samples are
 * dense and its history is among them; otherwise it is staged after the filter's own history. */
#include "src/fir/filter.h"

#include <string.h>

#include "kernels/signal/peaks.h"
#include "src/shape/copy.h"
#include "src/staging/stage.h"
#include "src/system/system.h"

enum { FEW_TRACKS = 16 };

typedef struct {
    pk_fir *fir;
    const pk_fir_chunk *chunk;
    bool in_place;
    int64_t frame;  /* the next to read */
    int64_t output; /* the next to write; negative while they are skipped */
    bool borrowed;  /* the last piece was read in place, so the filter's history is stale */
} cursor;

/* Whether the caller's buffer is laid out as tracks are. */
static bool holds_tracks(const pk_fir_design *design, pk_fir_strides given, int parts) {
    return parts == design->output_parts && given.frame * parts == design->width &&
           (design->width == parts || given.channel == 1);
}

static pk_planes callers_tracks(const pk_fir_design *design, const float *data,
                                pk_fir_strides given, int64_t frame) {
    return (pk_planes){(float *)data + frame * design->width, given.channel * design->output_parts};
}

static pk_planes own_samples(const pk_fir *fir) {
    return pk_area_planes(fir->data, fir->design.samples, 0);
}

/* Both ends of staging have the axes channel, part and frame. */
static pk_view callers_view(const float *data, pk_fir_strides given, int64_t frame, int parts) {
    return (pk_view){(float *)data,
                     frame * given.frame * parts,
                     {parts * given.channel, 1, parts * given.frame}};
}

static pk_view own_view(const pk_fir_design *design, pk_planes own) {
    if (design->width < design->output_parts) /* each part is a track */
        return (pk_view){own.data, 0, {2 * own.step, own.step, design->width}};
    return (pk_view){
        own.data,
        0,
        {design->width > design->output_parts ? design->output_parts : own.step, 1, design->width}};
}

static void stage_strided(const cursor *at, int64_t first, int64_t frames, pk_planes to) {
    const pk_fir_design *design = &at->fir->design;
    int parts = design->input_parts;
    pk_view own = own_view(design, to);
    pk_view callers = callers_view(at->chunk->input, at->chunk->input_strides, first, parts);
    pk_range box[] = {{0, design->channels}, {0, parts}, {0, frames}};
    pk_stage(design->kernels, 3, box, &own, &callers);
}

/* Under complex taps, the imaginary parts of real samples stay zero. For a few dense tracks,
 * pk_stage's set-up would be a tenth of a short call. */
static inline void stage_in(const cursor *at, int64_t first, int64_t frames, pk_planes to) {
    const pk_fir_design *design = &at->fir->design;
    const pk_fir_chunk *chunk = at->chunk;
    if (design->tracks > FEW_TRACKS ||
        !holds_tracks(design, chunk->input_strides, design->input_parts)) {
        stage_strided(at, first, frames, to);
        return;
    }
    pk_planes tracks = callers_tracks(design, chunk->input, chunk->input_strides, first);
    for (int64_t t = 0; t < design->tracks; t++)
        memcpy(pk_plane(to, t), pk_plane(tracks, t), frames * design->width * sizeof(float));
}

static bool is_tuned(const pk_fir *fir) {
    return fir->design.iq || fir->tuner.step || fir->tuner.origin;
}

/* Stages through the tuner, which reads and writes one dense channel. Others pass through scratch.
 */
static void tune_in(const cursor *at, int64_t frames, pk_planes to) {
    const pk_fir *fir = at->fir;
    const pk_fir_design *design = &fir->design;
    const pk_fir_chunk *chunk = at->chunk;
    const char *input = design->iq ? chunk->iq : chunk->input;
    pk_fir_strides strides = chunk->input_strides;
    int64_t bytes = 2 * pk_part_bytes(design->iq);
    pk_planes scratch = pk_area_planes(fir->data, design->untuned, 0);
    pk_phasor start = pk_tuner_start(&fir->tuner, design->iq, fir->clock.time);
    for (int64_t channel = 0; channel < design->channels; channel++) {
        const void *from = input + (at->frame * strides.frame + channel * strides.channel) * bytes;
        if (strides.frame != 1) {
            pk_copy_strided(design->kernels, bytes / 2, 2, (int64_t[]){frames, 2}, scratch.data,
                            (int64_t[]){2, 1}, from, (int64_t[]){2 * strides.frame, 1});
            from = scratch.data;
        }
        float *tuned = design->width == 2 ? pk_plane(to, channel) : pk_plane(scratch, 1);
        pk_tuner_run(&fir->tuner, design->kernels, start, design->iq, from, frames, tuned);
        if (design->width != 2) {
            pk_view own = own_view(design, to);
            pk_view dense = callers_view(tuned, (pk_fir_strides){1, 0}, 0, 2);
            pk_range box[] = {{channel, channel + 1}, {0, 2}, {0, frames}};
            pk_stage(design->kernels, 3, box, &own, &dense);
        }
    }
}

static void stage_out(const cursor *at, pk_planes from, int64_t frames) {
    const pk_fir_design *design = &at->fir->design;
    const pk_fir_chunk *chunk = at->chunk;
    int parts = design->output_parts;
    pk_view own = own_view(design, from);
    pk_view callers = callers_view(chunk->output, chunk->output_strides, at->output, parts);
    pk_range box[] = {{0, design->output_channels}, {0, parts}, {0, frames}};
    pk_stage(design->kernels, 3, box, &callers, &own);
}

static inline void restore_history(cursor *at) {
    if (!at->borrowed)
        return;
    int64_t history = at->fir->design.history;
    stage_in(at, at->frame - history, history, own_samples(at->fir));
    at->fir->clock.fill = 0;
    at->borrowed = false;
}

static pk_planes append(cursor *at, int64_t frames) {
    pk_fir *fir = at->fir;
    const pk_fir_design *design = &fir->design;
    int64_t width = design->width;
    pk_planes samples = own_samples(fir);
    restore_history(at);
    if (fir->clock.fill + frames > design->room) {
        for (int64_t t = 0; t < design->tracks; t++)
            memmove(pk_plane(samples, t), pk_plane(samples, t) + fir->clock.fill * width,
                    design->history * width * sizeof(float));
        fir->clock.fill = 0;
    }
    pk_planes piece = pk_planes_at(samples, (design->history + fir->clock.fill) * width);
    fir->clock.fill += frames;
    int64_t given = pk_clamp(at->chunk->frames - at->frame, 0, frames);
    if (given > 0 && is_tuned(fir))
        tune_in(at, given, piece);
    else if (given > 0)
        stage_in(at, at->frame, given, piece);
    for (int64_t t = 0; t < design->tracks && given < frames; t++)
        memset(pk_plane(piece, t) + given * width, 0, (frames - given) * width * sizeof(float));
    return piece;
}

/* Whether a piece needs no search for NaN beforehand. Overlap-save finds one anyway, and without
 * segments it changes no state, so the piece can be done again. */
static bool can_retry(const cursor *at) {
    const pk_fir_design *design = &at->fir->design;
    return design->size_count > 0 && design->segment_count == 0 && at->output >= 0;
}

/* Gives the piece where it lies in the caller's buffer, or returns false if it must be staged. */
static bool borrow(cursor *at, int64_t frames, pk_planes *piece) {
    const pk_fir *fir = at->fir;
    const pk_fir_design *design = &fir->design;
    const pk_fir_chunk *chunk = at->chunk;
    if (at->frame < design->history || at->frame + frames > chunk->frames || at->in_place ||
        is_tuned(fir) || !holds_tracks(design, chunk->input_strides, design->input_parts) ||
        (design->size_count > 0 && frames < design->piece))
        return false;
    *piece = callers_tracks(design, chunk->input, chunk->input_strides, at->frame);
    if (pk_fir_guards(design)) {
        if (fir->clock.clean_from > fir->clock.time - design->history)
            return false;
        for (int64_t t = 0; t < design->tracks && !can_retry(at); t++)
            if (!design->kernels->peaks->all_finite(pk_plane(*piece, t), frames * design->width))
                return false;
    }
    at->borrowed = true;
    return true;
}

/* Returns false when the piece must be done again, from a copy. */
static bool filter_piece(cursor *at, pk_planes input, int64_t frames, int64_t outputs) {
    pk_fir *fir = at->fir;
    const pk_fir_design *design = &fir->design;
    const pk_fir_chunk *chunk = at->chunk;
    int64_t kept = at->output < 0 ? 0 : pk_min(outputs, chunk->capacity - at->output);
    bool staged = kept < outputs || kept == 0 ||
                  !holds_tracks(design, chunk->output_strides, design->output_parts);
    pk_planes output =
        staged ? pk_area_planes(fir->data, design->staged, 0)
               : callers_tracks(design, chunk->output, chunk->output_strides, at->output);
    pk_fir_piece piece = {.input = input,
                          .frames = frames,
                          .outputs = outputs,
                          .borrowed = at->borrowed,
                          .skipped = at->output < 0,
                          .versions = fir->taps[PK_OLD_TAPS] ? 2 : 1,
                          .output = {output, pk_area_planes(fir->data, design->faded, 0)}};
    for (; piece.track < design->tracks; piece.track += design->inputs) {
        piece.input.data = pk_plane(input, piece.track);
        piece.output[PK_NEW_TAPS].data = pk_plane(output, piece.track);
        if (!pk_fir_render(fir, &piece) && piece.borrowed && can_retry(at))
            return false;
    }
    if (staged && kept > 0)
        stage_out(at, output, kept);
    return true;
}

/* A piece ends with the skipped outputs, and otherwise at the end of a band's period if it can. */
static int64_t next_frames(const cursor *at, int64_t left) {
    const pk_fir_design *design = &at->fir->design;
    if (at->output < 0)
        return pk_min(design->piece, -at->output);
    if (left > design->piece && design->band.inputs > 0)
        return design->piece - at->fir->clock.time % design->down;
    return pk_min(design->piece, left);
}

static void run_pieces(cursor *at, int64_t total) {
    pk_fir *fir = at->fir;
    pk_fir_clock *clock = &fir->clock;
    while (at->frame < total) {
        int64_t frames = next_frames(at, total - at->frame);
        int64_t outputs = pk_fir_outputs_of(fir, frames);
        pk_planes input;
        if (!borrow(at, frames, &input) || !filter_piece(at, input, frames, outputs))
            filter_piece(at, append(at, frames), frames, outputs);
        at->frame += frames;
        at->output += outputs;
        clock->time += frames;
        clock->phase += outputs * fir->design.down - frames * fir->design.up;
        if (fir->taps[PK_OLD_TAPS] &&
            (clock->faded += outputs) >= fir->taps[PK_NEW_TAPS]->crossfade)
            pk_fir_end_fade(fir);
    }
    restore_history(at);
}

static void run(pk_fir *fir, const pk_fir_chunk *chunk, int64_t zeros, int64_t skip,
                bool in_place) {
    pk_float_mode callers = pk_float_mode_get();
    pk_float_mode ours = fir->design.keep_denormals ? callers : pk_float_mode_flushing(callers);
    pk_float_mode_change(callers, ours);
    if (fir->taps[PK_NEXT_TAPS])
        pk_fir_adopt(fir);
    uint64_t step = atomic_load_explicit(&fir->wanted_step, memory_order_relaxed);
    if (step != fir->tuner.step)
        pk_tuner_set(&fir->tuner, fir->design.kernels->lanes, step, fir->clock.time);
    run_pieces(&(cursor){fir, chunk, in_place, .output = -skip}, chunk->frames + zeros);
    pk_float_mode_change(ours, callers);
}

void pk_fir_run(pk_fir *fir, const pk_fir_call *call) {
    run(fir, &call->chunk, call->zeros, call->skip, false);
}

void pk_fir_run_chunk(pk_fir *fir, const pk_fir_chunk *chunk, bool in_place) {
    pk_fir_collect(fir);
    run(fir, chunk, 0, 0, in_place);
}
