/* One piece of one track, from its samples to its finished outputs.
 *
 * Transforms and bands would spread a NaN or an infinity. So they get a zero in its place, and the
 * outputs whose window holds it are set to NaN afterwards. */
#include "src/signal/filter.h"

#include <math.h>
#include <string.h>

#include "kernels/fir.h"
#include "src/shape/copy.h"

/* Zeroes and marks the samples that are not finite. Returns whether there were any. */
static bool clean(const pk_fir_design *design, const pk_fir_piece *piece, bool *flaws) {
    bool any = false;
    for (int i = 0; i < design->matrix.inputs; i++) {
        float *samples = pk_plane(piece->input, i);
        if (design->kernels->fir->all_finite(samples, piece->frames))
            continue;
        if (!any)
            memset(flaws, 0, piece->frames);
        any = true;
        for (int64_t at = 0; at < piece->frames; at++)
            if (!isfinite(samples[at])) {
                samples[at] = 0;
                flaws[at] = true;
            }
    }
    return any;
}

/* Spoils the outputs from `from` on that see sample `at` of the piece. Returns their end. */
static int64_t spoil_window(const pk_fir *fir, const pk_fir_piece *piece, int voice, int64_t at,
                            int64_t from) {
    const pk_fir_design *design = &fir->design;
    int64_t time = at * design->up - fir->clock.phase;
    int64_t end = pk_min(piece->outputs, pk_ceil_div(time + fir->taps[voice]->count, design->down));
    for (int part = 0; part < design->matrix.parts; part++)
        for (int64_t i = pk_max(from, pk_ceil_div(time, design->down)); i < end; i++)
            pk_plane(piece->output[voice], part)[i] = NAN;
    return pk_max(from, end);
}

/* `flaws` is NULL when the piece itself has none. */
static void spoil(pk_fir *fir, const pk_fir_piece *piece, const bool *flaws) {
    pk_fir_track *track = &fir->tracks[piece->track];
    int64_t earlier = track->clean_from - 1 - fir->clock.time;
    bool lingers = track->clean_from > 0 && earlier > -fir->design.span;
    for (int voice = 0; voice < piece->voices; voice++) {
        int64_t from = lingers ? spoil_window(fir, piece, voice, earlier, 0) : 0;
        for (int64_t at = 0; flaws && at < piece->frames; at++)
            if (flaws[at]) {
                from = spoil_window(fir, piece, voice, at, from);
                track->clean_from = fir->clock.time + at + 1;
            }
    }
    fir->clock.clean_from = pk_max(fir->clock.clean_from, track->clean_from);
}

/* Gathers the outputs from planes that hold every phase at the input's rate. */
static void pick(const pk_fir *fir, pk_planes phases, int64_t count, pk_planes output) {
    const pk_fir_design *design = &fir->design;
    int64_t parts = design->matrix.parts;
    int64_t together = design->down == 1 ? design->up : 1;
    for (int64_t first = 0; first < pk_min(count, design->up); first += together) {
        int64_t time = fir->clock.phase + first * design->down;
        pk_copy_strided(design->kernels, sizeof(float), 3,
                        (int64_t[]){parts, pk_ceil_div(count - first, design->up), together},
                        output.data + first, (int64_t[]){output.step, design->up, 1},
                        pk_plane(phases, time % design->up * parts) + time / design->up,
                        (int64_t[]){phases.step, design->down, parts * phases.step});
    }
}

static void transform(pk_fir *fir, const pk_fir_piece *piece) {
    for (int voice = 0; voice < piece->voices && !piece->skipped; voice++)
        pk_fir_head(fir, piece, voice);
    if (fir->design.stage_count > 0)
        pk_fir_add_stages(fir, piece);
}

static void transform_and_pick(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_design *design = &fir->design;
    pk_fir_piece phased = *piece;
    for (int voice = 0; voice < piece->voices; voice++)
        phased.output[voice] =
            pk_region_planes(fir->data, design->phases, voice * pk_matrix_outputs(&design->matrix));
    transform(fir, &phased);
    for (int voice = 0; voice < piece->voices; voice++)
        pick(fir, phased.output[voice], piece->outputs, piece->output[voice]);
}

static void crossfade(const pk_fir *fir, const pk_fir_piece *piece) {
    int64_t length = fir->taps[PK_NEW_TAPS]->crossfade;
    int count = (int)pk_min(piece->outputs, length - fir->clock.faded);
    float step = (float)(1 / ((double)length + 1));
    float first = (float)((double)(fir->clock.faded + 1) / ((double)length + 1));
    for (int part = 0; part < fir->design.matrix.parts; part++) {
        float *restrict newer = pk_plane(piece->output[PK_NEW_TAPS], part);
        const float *older = pk_plane(piece->output[PK_OLD_TAPS], part);
        for (int i = 0; i < count; i++) {
            float gain = first + (float)i * step;
            newer[i] = gain * newer[i] + (1 - gain) * older[i];
        }
    }
}

void pk_fir_render(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_design *design = &fir->design;
    bool *flaws = (bool *)(fir->data + design->flaws.at);
    bool flawed = pk_fir_guards(design) && !piece->finite && clean(design, piece, flaws);
    bool keeps_rate = pk_fir_keeps_rate(design);
    int voices = piece->skipped ? 0 : piece->voices;
    if (pk_fir_transforms(design))
        (keeps_rate ? transform : transform_and_pick)(fir, piece);
    else
        for (int voice = 0; voice < voices; voice++)
            (keeps_rate ? pk_fir_direct_phases : pk_fir_direct_resample)(fir, piece, voice);
    if (flawed || fir->clock.clean_from > 0)
        spoil(fir, piece, flawed ? flaws : NULL);
    if (piece->voices == 2)
        crossfade(fir, piece);
}
