/* Overlap-save over the history and a piece. It keeps no state, so a piece may have any length. */
#include "src/signal/filter.h"

#include <math.h>
#include <string.h>

#include "src/signal/planner.h"

/* NULL when direct filtering is cheapest. A whole piece takes the size that it was cut for, which
 * reads nothing past its end. */
static const pk_fir_size *choose_size(const pk_fir_design *design, int64_t frames) {
    if (design->size_count == 0 || frames == design->piece)
        return design->size_count ? design->sizes : NULL;
    const pk_fir_size *best = NULL;
    double least = design->wanted == PK_FIR_FFT
                       ? INFINITY
                       : pk_fir_phases_cycles(design, design->head, frames);
    for (const pk_fir_size *size = design->sizes; size < design->sizes + design->size_count;
         size++) {
        double cycles = size->cycles * (double)pk_ceil_div(frames, size->frames - design->history);
        if (cycles < least) {
            least = cycles;
            best = size;
        }
    }
    return best;
}

bool pk_fir_head(pk_fir *fir, const pk_fir_piece *piece, int voice) {
    const pk_fir_design *design = &fir->design;
    const pk_fir_size *size = choose_size(design, piece->frames);
    if (!size) {
        pk_fir_direct_phases(fir, piece, voice);
        return true;
    }
    int64_t width = design->width;
    int64_t history = design->history * width;
    int64_t hop = size->frames * width - history;
    int64_t floats = piece->frames * width;
    if (piece->frames < design->piece) /* so that stale samples add no noise */
        memset(piece->input + floats, 0, (pk_round_up(floats, hop) - floats) * sizeof(float));

    float *work = pk_area_plane(fir->data, design->work, 0);
    pk_fft_job job = {.is_complex = width == 2,
                      .input_work = work,
                      .spectra = work,
                      .slots = 1,
                      .phases = design->phases,
                      .taps =
                          pk_fir_rows_of(design, fir->taps[voice], size->spectra, piece->track, 1),
                      .output_work = pk_area_planes(fir->data, design->work, design->phases > 1)};
    bool finite = true;
    for (int64_t at = 0; at < floats; at += hop) {
        job.first_half = piece->input + at - history;
        job.second_half = job.first_half + size->transform->floats / 2;
        job.output = pk_planes_at(piece->output[voice], at);
        job.kept = (pk_range){history, history + pk_min(hop, floats - at)};
        pk_transform_run(size->transform, &job, (pk_range){0, size->transform->step_count},
                         PK_FFT_ANALYSE | PK_FFT_SYNTHESISE);
        finite &= isfinite(job.output.data[0]) != 0; /* it would have reached every output */
    }
    return finite;
}
