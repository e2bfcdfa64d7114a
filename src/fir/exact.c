/* A transform's rounding errors can make a sum of non-negative terms negative, and give a sum of
 * whole numbers a fraction. Outputs whose windows are known to hold only such samples are clamped
 * at zero or rounded. */
#include "src/fir/filter.h"

#include "kernels/signal/peaks.h"
#include "src/geometry/axis.h"

void pk_fir_note_samples(pk_fir *fir, const pk_fir_piece *piece) {
    const pk_peaks_kernels *peaks = fir->design.kernels->peaks;
    const pk_fir_taps *taps = fir->taps[PK_NEW_TAPS];
    int64_t floats = piece->frames * fir->design.width;
    int64_t end = fir->clock.time + piece->frames;
    for (int64_t i = 0; i < fir->design.inputs; i++) {
        pk_fir_track *track = &fir->tracks[piece->track + i];
        const float *input = pk_plane(piece->input, i);
        /* Later taps may have one sign, so this search is always made. On a signal of both signs it
         * ends at once. */
        if (peaks->any_negative(input, floats))
            track->non_negative_from = end;
        if (!taps->traits.whole || !peaks->all_whole(input, floats, taps->whole_limit))
            track->whole_from = end;
    }
}

/* The frames of a piece whose windows hold only samples from that time on. */
static pk_range frames_after(const pk_fir *fir, const pk_fir_piece *piece, int version,
                             int64_t time) {
    int64_t reach = pk_fir_phase_taps(fir->taps[version], 0) - 1;
    int64_t first = time > 0 ? time + reach - fir->clock.time : 0;
    return (pk_range){pk_clamp(first, 0, piece->frames), piece->frames};
}

static void restore_row(const pk_fir *fir, const pk_fir_piece *piece, int version, int64_t row) {
    const pk_fir_design *design = &fir->design;
    const pk_fir_taps *taps = fir->taps[version];
    int64_t non_negative_from = 0;
    int64_t whole_from = 0;
    for (int64_t track = piece->track; track < piece->track + design->inputs; track++)
        if (pk_fir_links_of(design, taps, track)[row]) {
            non_negative_from = pk_max(non_negative_from, fir->tracks[track].non_negative_from);
            whole_from = pk_max(whole_from, fir->tracks[track].whole_from);
        }
    pk_range signed_frames = frames_after(fir, piece, version, non_negative_from);
    pk_range whole_frames = frames_after(fir, piece, version, whole_from);
    float *output = pk_plane(piece->output[version], row);
    if (taps->traits.sign)
        design->kernels->peaks->rectify(output + signed_frames.begin * design->width,
                                        pk_range_size(signed_frames) * design->width,
                                        (float)taps->traits.sign);
    if (taps->traits.whole)
        design->kernels->peaks->round(output + whole_frames.begin * design->width,
                                      pk_range_size(whole_frames) * design->width);
}

void pk_fir_restore(const pk_fir *fir, const pk_fir_piece *piece, int version) {
    pk_traits traits = fir->taps[version]->traits;
    for (int64_t row = 0; (traits.sign || traits.whole) && row < pk_fir_rows(&fir->design); row++)
        restore_row(fir, piece, version, row);
}
