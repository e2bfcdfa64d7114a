/* Filtering without transforms. */
#include "src/fir/filter.h"

#include <string.h>

#include "kernels/broadcast/tile.h"
#include "kernels/signal/fir.h"
#include "src/fir/planner.h"

static int64_t to_imaginary(const pk_fir_design *design) {
    return design->tap_parts == 2 ? design->rows.step : 0;
}

/* Applies one row of taps, so that output i has the window that ends at the piece's frame i. The
 * row kernel adds its partial sums in float32, so the longest sums are left to dot products. */
static void filter_row(const pk_fir_design *design, const pk_fir_piece *piece,
                       const float *weights_end, int64_t taps, int64_t chain, float *output) {
    int64_t width = design->width;
    bool few_chains = taps <= chain * PK_SHORT_CHAIN;
    int64_t share = piece->adds  ? piece->frames
                    : few_chains ? pk_fir_row_share(design, taps, piece->frames)
                                 : 0;
    for (int64_t left = taps; left > 0 && share > 0; left -= chain)
        design->kernels->fir->row(&(pk_fir_row){.input = piece->input.data + (1 - left) * width,
                                                .weights = weights_end - left,
                                                .imaginary = to_imaginary(design),
                                                .taps = pk_min(left, chain),
                                                .width = width,
                                                .output = output,
                                                .frames = share,
                                                .adds = piece->adds || left < taps});
    if (share < piece->frames)
        design->kernels->fir->dots(
            &(pk_fir_dots){.input_end = piece->input.data + (share + 1) * width,
                           .weights_end = weights_end,
                           .imaginary = to_imaginary(design),
                           .taps = taps,
                           .up = 1,
                           .down = 1,
                           .width = width,
                           .output = output + share * width,
                           .frames = piece->frames - share});
}

static pk_planes rows_of(const pk_fir *fir, const pk_fir_piece *piece, int version) {
    const pk_fir_design *design = &fir->design;
    return pk_fir_rows_of(design, fir->taps[version], design->rows, piece->track,
                          design->tap_parts);
}

void pk_fir_direct_row(const pk_fir *fir, const pk_fir_piece *piece, int version, int64_t row) {
    const pk_fir_design *design = &fir->design;
    int64_t taps = pk_fir_head_taps(design, fir->taps[version], pk_fir_phase_of(design, row));
    float *output = pk_plane(piece->output[version], row);
    if (taps == 0)
        memset(output, 0, piece->frames * design->width * sizeof(float));
    else
        filter_row(design, piece,
                   pk_plane(rows_of(fir, piece, version), row * design->tap_parts) + design->head,
                   taps, pk_longest_chain(fir->taps[version]->traits), output);
}

void pk_fir_direct_rows(const pk_fir *fir, const pk_fir_piece *piece, int version) {
    const bool *links = pk_fir_links_of(&fir->design, fir->taps[version], piece->track);
    for (int64_t row = 0; row < pk_fir_rows(&fir->design); row++)
        if (links[row])
            pk_fir_direct_row(fir, piece, version, row);
}

/* One output of a piece that is resampled. */
typedef struct {
    const pk_fir *fir;
    const pk_fir_taps *taps;
    int64_t entry; /* among all the outputs of all the sets of taps */
    const float *input;
    float *output;
} resampling;

static void resample_by_dots(const resampling *work, pk_range outputs) {
    const pk_fir_design *design = &work->fir->design;
    if (outputs.begin >= outputs.end)
        return;
    pk_planes rows = pk_area_planes(work->taps->data, design->rows,
                                    work->entry * design->phases * design->tap_parts);
    int64_t time = work->fir->clock.phase + outputs.begin * design->down;
    int64_t frame = time < design->up ? 0 : pk_floor_div(time, design->up);
    pk_fir_dots job = {.input_end = work->input + (frame + 1) * design->width,
                       .weights_end = rows.data + design->head,
                       .imaginary = to_imaginary(design),
                       .phase_step = rows.step * design->tap_parts,
                       .taps = work->taps->least,
                       .longer = work->taps->longer,
                       .phase = time - frame * design->up,
                       .up = design->up,
                       .down = design->down,
                       .width = design->width,
                       .output = work->output + outputs.begin * design->width,
                       .frames = outputs.end - outputs.begin};
    int64_t spacing = pk_fir_spacing_for(design, job.frames);
    if (spacing)
        design->kernels->fir->slide(&job, spacing);
    else
        design->kernels->fir->dots(&job);
}

/* Computes whole periods from output `start`, which has phase 0. Each period is a row of the GEMM.
 */
static void resample_by_band(const resampling *work, int64_t start, int64_t periods) {
    const pk_fir *fir = work->fir;
    const pk_fir_design *design = &fir->design;
    const pk_fir_band *band = &design->band;
    int64_t width = design->width;
    int64_t span = pk_fir_phase_taps(work->taps, 0);
    int64_t chain = pk_longest_chain(work->taps->traits);
    pk_run run;
    pk_tile_job job = {.rows = periods,
                       .chain = span * width > chain ? chain : 0,
                       .runs = &run,
                       .run_count = 1,
                       .scalars = work->input +
                                  (fir->clock.phase + start * design->down) / design->up * width,
                       .scalar_at = fir->band_rows,
                       .scalar_step = 1,
                       .vectors = pk_area_plane(work->taps->data, band->weights, work->entry),
                       .vector_step = band->group * width,
                       .output_at = fir->band_rows + band->periods};
    for (int64_t first = 0; first < band->outputs; first += band->group) {
        int64_t end = pk_min(first + band->group, band->outputs);
        int64_t oldest = first * design->down / design->up - span + 1;
        int64_t count = (end - 1) * design->down / design->up + 1 - oldest;
        int64_t at = first * band->depth + (band->depth - count) * band->group;
        run = (pk_run){oldest * width, at * width * width, count * width};
        job.width = (end - first) * width;
        job.output = work->output + (start + first) * width;
        design->kernels->tile->run(&job);
    }
}

void pk_fir_direct_resample(const pk_fir *fir, const pk_fir_piece *piece, int version) {
    const pk_fir_design *design = &fir->design;
    int64_t start = piece->outputs;
    int64_t periods = 0;
    if (design->band.inputs > 0 && piece->outputs >= design->band.outputs) {
        start =
            pk_fir_outputs_of(fir, pk_round_up(fir->clock.time, design->down) - fir->clock.time);
        periods = (piece->outputs - start) / design->band.outputs;
    }
    for (int64_t output = 0; output < design->outputs; output++) {
        resampling work = {fir, fir->taps[version],
                           pk_fir_set_of(design, piece->track) * design->outputs + output,
                           piece->input.data, pk_plane(piece->output[version], output)};
        if (!work.taps->links[work.entry * design->phases])
            continue;
        resample_by_dots(&work, (pk_range){0, start});
        if (periods > 0)
            resample_by_band(&work, start, periods);
        resample_by_dots(&work, (pk_range){start + periods * design->band.outputs, piece->outputs});
    }
}
