/* Filtering without transforms. */
#include "src/signal/filter.h"

#include <string.h>

#include "kernels/fir.h"
#include "kernels/tile.h"
#include "src/signal/planner.h"

enum { PARTIAL_SUM = 2048 }; /* taps, so that long sums stay accurate */

/* Outputs of one row of taps, whose windows end at input[0], input[1] and so on. */
static void filter_row(const pk_kernels *kernels, const float *input, const float *weights_end,
                       int64_t taps, float *output, int64_t count, bool adds) {
    int64_t share = pk_fir_row_share(kernels, taps, count);
    for (int64_t left = taps; left > 0 && share > 0; left -= PARTIAL_SUM)
        kernels->fir->row(&(pk_fir_row){.input = input + 1 - left,
                                        .weights = weights_end - left,
                                        .taps = pk_min(left, PARTIAL_SUM),
                                        .output = output,
                                        .count = share,
                                        .adds = adds || left < taps});
    if (share < count)
        kernels->fir->dots(&(pk_fir_dots){.input_end = input + share + 1,
                                          .weights_end = weights_end,
                                          .taps = taps,
                                          .up = 1,
                                          .down = 1,
                                          .output = output + share,
                                          .count = count - share,
                                          .adds = adds});
}

void pk_fir_direct_phases(const pk_fir *fir, const pk_fir_piece *piece, int voice) {
    const pk_fir_design *design = &fir->design;
    const pk_matrix *matrix = &design->matrix;
    pk_planes rows = pk_fir_rows_of(design, fir->taps[voice], design->rows, piece->track);
    for (int64_t phase = 0; phase < matrix->phases; phase++) {
        int64_t taps = pk_min(design->head, pk_fir_phase_taps(design, fir->taps[voice], phase));
        for (int part = 0; part < matrix->parts; part++) {
            float *output = pk_plane(piece->output[voice], phase * matrix->parts + part);
            if (taps == 0)
                memset(output, 0, piece->frames * sizeof(float));
            for (int i = 0; i < matrix->inputs && taps > 0; i++)
                filter_row(design->kernels, pk_plane(piece->input, i),
                           pk_plane(rows, pk_matrix_row(matrix, phase, part) + i) + design->head,
                           taps, output, piece->frames, i > 0);
        }
    }
}

static void resample_by_dots(const pk_fir *fir, const pk_fir_piece *piece, int voice, int part,
                             pk_range outputs) {
    const pk_fir_design *design = &fir->design;
    const pk_fir_taps *taps = fir->taps[voice];
    pk_planes rows = pk_fir_rows_of(design, taps, design->rows, piece->track);
    int64_t time = fir->clock.phase + outputs.begin * design->down;
    for (int i = 0; i < design->matrix.inputs && outputs.begin < outputs.end; i++)
        design->kernels->fir->dots(&(pk_fir_dots){
            .input_end = pk_plane(piece->input, i) + time / design->up + 1,
            .weights_end =
                pk_plane(rows, pk_matrix_row(&design->matrix, 0, part) + i) + design->head,
            .phase_step = rows.step * pk_matrix_rows_per_phase(&design->matrix),
            .taps = taps->count / design->up,
            .longer = taps->count % design->up,
            .phase = time % design->up,
            .up = design->up,
            .down = design->down,
            .output = pk_plane(piece->output[voice], part) + outputs.begin,
            .count = outputs.end - outputs.begin,
            .adds = i > 0});
}

/* Whole periods, from an output of phase 0. Each is a row of the broadcast kernel. */
static void resample_by_band(const pk_fir *fir, const pk_fir_piece *piece, int voice, int part,
                             int64_t start, int64_t periods) {
    const pk_fir_design *design = &fir->design;
    const pk_fir_band *band = &design->band;
    const pk_matrix *matrix = &design->matrix;
    int64_t set = pk_fir_set_of(design, piece->track);
    pk_planes weights =
        pk_region_planes(fir->taps[voice]->data, band->weights,
                         set * pk_matrix_rows_per_phase(matrix) + pk_matrix_row(matrix, 0, part));
    int64_t span = pk_fir_phase_taps(design, fir->taps[voice], 0);
    pk_run runs[2];
    pk_tile_job job = {.rows = periods,
                       .runs = runs,
                       .run_count = matrix->inputs,
                       .scalars = piece->input.data +
                                  (fir->clock.phase + start * design->down) / design->up,
                       .scalar_at = fir->band_rows,
                       .scalar_step = 1,
                       .vectors = weights.data,
                       .vector_step = band->width,
                       .output_at = fir->band_rows + band->periods};
    for (int64_t first = 0; first < band->outputs; first += band->width) {
        job.width = pk_min(band->width, band->outputs - first);
        job.output = pk_plane(piece->output[voice], part) + start + first;
        int64_t oldest = first * design->down / design->up - span + 1;
        int64_t count = (first + job.width - 1) * design->down / design->up + 1 - oldest;
        int64_t at = first * band->depth + (band->depth - count) * band->width;
        for (int i = 0; i < matrix->inputs; i++)
            runs[i] = (pk_run){oldest + i * piece->input.step, at + i * weights.step, count};
        design->kernels->tile->run(&job);
    }
}

void pk_fir_direct_resample(const pk_fir *fir, const pk_fir_piece *piece, int voice) {
    const pk_fir_design *design = &fir->design;
    int64_t start = piece->outputs;
    int64_t periods = 0;
    if (design->band.inputs > 0 && piece->outputs >= design->band.outputs) {
        start =
            pk_fir_outputs_of(fir, pk_round_up(fir->clock.time, design->down) - fir->clock.time);
        periods = (piece->outputs - start) / design->band.outputs;
    }
    int64_t end = start + periods * design->band.outputs;
    for (int part = 0; part < design->matrix.parts; part++) {
        resample_by_dots(fir, piece, voice, part, (pk_range){0, start});
        if (periods > 0)
            resample_by_band(fir, piece, voice, part, start, periods);
        resample_by_dots(fir, piece, voice, part, (pk_range){end, piece->outputs});
    }
}
