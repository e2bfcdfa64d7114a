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
                       : pk_fir_matrix_cycles(design, design->head, frames);
    for (const pk_fir_size *size = design->sizes; size < design->sizes + design->size_count;
         size++) {
        double cycles = size->cycles * (double)pk_ceil_div(frames, size->samples - design->history);
        if (cycles < least) {
            least = cycles;
            best = size;
        }
    }
    return best;
}

void pk_fir_head(pk_fir *fir, const pk_fir_piece *piece, int voice) {
    const pk_fir_design *design = &fir->design;
    const pk_fir_size *size = choose_size(design, piece->frames);
    if (!size) {
        pk_fir_direct_phases(fir, piece, voice);
        return;
    }
    int64_t hop = size->samples - design->history;
    if (piece->frames < design->piece) /* so that stale samples add no noise */
        for (int i = 0; i < design->matrix.inputs; i++)
            memset(pk_plane(piece->input, i) + piece->frames, 0,
                   (pk_round_up(piece->frames, hop) - piece->frames) * sizeof(float));

    pk_planes work = pk_region_planes(fir->data, design->work, 0);
    bool single = pk_matrix_outputs(&design->matrix) == 1;
    pk_fft_job job = {.matrix = &design->matrix,
                      .input_work = work,
                      .spectra = work,
                      .slots = 1,
                      .taps = pk_fir_rows_of(design, fir->taps[voice], size->spectra, piece->track),
                      .output_work = pk_planes_from(work, single ? 0 : design->matrix.inputs, 0)};
    for (int64_t at = 0; at < piece->frames; at += hop) {
        job.first_half = pk_planes_from(piece->input, 0, at - design->history);
        job.second_half = pk_planes_from(job.first_half, 0, size->samples / 2);
        job.output = pk_planes_from(piece->output[voice], 0, at);
        job.kept = (pk_range){design->history, design->history + pk_min(hop, piece->frames - at)};
        pk_transform_run(size->transform, &job, (pk_range){0, size->transform->step_count},
                         PK_FFT_ANALYSE | PK_FFT_SYNTHESISE);
    }
}
