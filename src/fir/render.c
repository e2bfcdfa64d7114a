/* Takes one piece of one group from its samples to its finished outputs.
 *
 * Transforms and bands would spread a NaN or an infinity. So they get a zero in its place, and the
 * outputs whose window holds it are set to NaN afterwards. */
#include "src/fir/filter.h"

#include <math.h>
#include <string.h>

#include "kernels/signal/peaks.h"
#include "src/shape/copy.h"

static bool *flaws_of(const pk_fir *fir, int64_t input) {
    return (bool *)pk_area_plane(fir->data, fir->design.flaws, input);
}

/* Zeroes and marks the samples that are not finite. Returns whether there were any. */
static bool clean(const pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_design *design = &fir->design;
    int64_t floats = piece->frames * design->width;
    bool finite = true;
    for (int64_t i = 0; i < design->inputs && finite; i++)
        finite = design->kernels->peaks->all_finite(pk_plane(piece->input, i), floats);
    for (int64_t i = 0; i < design->inputs && !finite; i++) {
        float *input = pk_plane(piece->input, i);
        bool *flaws = memset(flaws_of(fir, i), 0, piece->frames);
        for (int64_t at = 0; at < floats; at++)
            if (!isfinite(input[at])) {
                input[at] = 0;
                flaws[at / design->width] = true;
            }
    }
    return !finite;
}

/* Sets to NaN the outputs, from `from` on, whose windows hold a track's frame `at` of the piece.
 * Returns the end of those outputs. */
static int64_t spoil_window(const pk_fir *fir, const pk_fir_piece *piece, int version,
                            int64_t track, int64_t at, int64_t from) {
    const pk_fir_design *design = &fir->design;
    const bool *links = pk_fir_links_of(design, fir->taps[version], track);
    int64_t time = at * design->up - fir->clock.phase;
    int64_t end =
        pk_min(piece->outputs, pk_ceil_div(time + fir->taps[version]->count, design->down));
    int64_t begin = pk_max(from, pk_ceil_div(time, design->down));
    for (int64_t output = 0; output < design->outputs; output++) {
        float *to = pk_plane(piece->output[version], output);
        for (int64_t i = begin * design->width;
             links[output * design->phases] && i < end * design->width; i++)
            to[i] = NAN;
    }
    return pk_max(from, end);
}

/* Sets to NaN every output whose window held a sample of that track that was not finite, in this
 * piece or an earlier one. `flaws` marks this piece's frames that had one, and may be NULL. */
static void spoil(pk_fir *fir, const pk_fir_piece *piece, int64_t index, const bool *flaws) {
    pk_fir_track *track = &fir->tracks[index];
    int64_t earlier = track->clean_from - 1 - fir->clock.time;
    bool lingers = track->clean_from > 0 && earlier > -fir->design.span;
    for (int version = 0; version < piece->versions; version++) {
        int64_t from = lingers ? spoil_window(fir, piece, version, index, earlier, 0) : 0;
        for (int64_t at = 0; flaws && at < piece->frames; at++)
            if (flaws[at]) {
                from = spoil_window(fir, piece, version, index, at, from);
                track->clean_from = fir->clock.time + at + 1;
            }
    }
    fir->clock.clean_from = pk_max(fir->clock.clean_from, track->clean_from);
}

/* Gathers the outputs from planes that hold every phase at the input's rate. */
static void pick(const pk_fir *fir, pk_planes phases, int64_t count, float *output) {
    const pk_fir_design *design = &fir->design;
    int64_t width = design->width;
    int64_t together = design->down == 1 ? design->up : 1;
    for (int64_t first = 0; first < pk_min(count, design->up); first += together) {
        int64_t time = fir->clock.phase + first * design->down;
        pk_copy_strided(design->kernels, width * sizeof(float), 2,
                        (int64_t[]){pk_ceil_div(count - first, design->up), together},
                        output + first * width, (int64_t[]){design->up, 1},
                        pk_plane(phases, time % design->up) + time / design->up * width,
                        (int64_t[]){design->down, phases.step / width});
    }
}

static bool transform(pk_fir *fir, const pk_fir_piece *piece) {
    int versions = piece->skipped ? 0 : piece->versions;
    pk_fir_note_samples(fir, piece);
    bool joined = fir->design.segment_count > 0 && pk_fir_feed_segments(fir, piece);
    for (int version = 0; version < versions && !joined; version++)
        if (!pk_fir_head(fir, piece, version))
            return false;
    if (fir->design.segment_count > 0)
        pk_fir_add_segments(fir, piece, joined);
    for (int version = 0; version < versions; version++)
        pk_fir_restore(fir, piece, version);
    return true;
}

static bool transform_and_pick(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_design *design = &fir->design;
    pk_fir_piece phased = *piece;
    for (int version = 0; version < piece->versions; version++)
        phased.output[version] =
            pk_area_planes(fir->data, design->phased, version * pk_fir_rows(design));
    bool finite = transform(fir, &phased);
    for (int version = 0; version < piece->versions; version++)
        for (int64_t output = 0; output < design->outputs; output++) {
            pk_planes rows = phased.output[version];
            pick(fir, pk_planes_at(rows, output * design->phases * rows.step), piece->outputs,
                 pk_plane(piece->output[version], output));
        }
    return finite;
}

static inline void fade_frames(float *restrict newer, const float *older, int frames, int64_t width,
                               float first, float step) {
    for (int frame = 0; frame < frames; frame++) {
        float gain = first + (float)frame * step;
        for (int64_t i = frame * width; i < (frame + 1) * width; i++)
            newer[i] = gain * newer[i] + (1 - gain) * older[i];
    }
}

static void crossfade(const pk_fir *fir, const pk_fir_piece *piece) {
    int64_t length = fir->taps[PK_NEW_TAPS]->crossfade;
    int frames = (int)pk_min(piece->outputs, length - fir->clock.faded);
    double step = 1 / ((double)length + 1);
    for (int64_t output = 0; output < fir->design.outputs; output++)
        fade_frames(pk_plane(piece->output[PK_NEW_TAPS], output),
                    pk_plane(piece->output[PK_OLD_TAPS], output), frames, fir->design.width,
                    (float)((double)(fir->clock.faded + 1) * step), (float)step);
}

bool pk_fir_render(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_fir_design *design = &fir->design;
    bool flawed = pk_fir_guards(design) && !piece->borrowed && clean(fir, piece);
    bool keeps_rate = pk_fir_keeps_rate(design);
    int versions = piece->skipped ? 0 : piece->versions;
    bool finite = true;
    if (pk_fir_transforms(design))
        finite = (keeps_rate ? transform : transform_and_pick)(fir, piece);
    else
        for (int version = 0; version < versions; version++)
            pk_fir_run_columns(fir, piece, version,
                               keeps_rate ? pk_fir_direct_rows : pk_fir_direct_resample);
    for (int64_t i = 0; (flawed || fir->clock.clean_from > 0) && i < design->inputs; i++)
        spoil(fir, piece, piece->track + i, flawed ? flaws_of(fir, i) : NULL);
    if (piece->versions == 2)
        crossfade(fir, piece);
    return finite;
}
