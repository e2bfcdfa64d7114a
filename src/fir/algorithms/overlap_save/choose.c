/* The FFT sizes for applying a filter's head by overlap-save. */
#include <math.h>

#include "src/fir/planner.h"

/* Making the twiddles and the taps' spectra, in fresh memory, costs as much as this many blocks. */
enum { SETUP_BLOCKS = 6 };

double pk_fir_block_cycles(const pk_fir_design *design, int64_t frames, int64_t partitions,
                           double bytes) {
    int64_t floats = frames * design->width;
    return (double)(design->inputs + pk_fir_rows(design)) / 2 *
               pk_transform_cycles(&design->machine, floats) +
           (double)(design->inputs * pk_fir_rows(design)) * (double)partitions *
               pk_product_cycles(&design->machine, floats, bytes);
}

static double size_cycles(const pk_fir_design *design, int64_t frames) {
    double bytes = design->is_matrix ? pk_fir_spectra_bytes(design, frames) : 0;
    return pk_price(&design->machine, PK_FIR_TRACK, (double)design->inputs) +
           pk_fir_block_cycles(design, frames, 1, bytes);
}

static int64_t least_frames(const pk_fir_design *design, int64_t history) {
    int64_t frames = pk_transform_min_floats(design->kernels) / design->width;
    while (frames <= history)
        frames *= 2;
    return frames;
}

pk_fir_head_plan pk_fir_plan_head(const pk_fir_design *design, int64_t taps, pk_fir_use use,
                                  bool may_be_direct) {
    pk_fir_head_plan best = {may_be_direct ? pk_fir_phases_cycles(design, taps, use.frames)
                                           : INFINITY};
    int64_t history = pk_fir_history_for(taps);
    for (int64_t frames = least_frames(design, history), hop = 0; hop < use.frames; frames *= 2) {
        hop = frames - history;
        double blocks = (double)pk_ceil_div(use.frames, hop) + (use.once ? SETUP_BLOCKS : 0);
        double cycles = blocks * size_cycles(design, frames) +
                        pk_price(&design->machine, PK_FIR_SETUP, use.once);
        if (cycles < best.cycles)
            best = (pk_fir_head_plan){cycles, frames};
    }
    return best;
}

void pk_fir_set_sizes(pk_fir_design *design, int64_t frames, int most) {
    for (; frames >= least_frames(design, design->history) && design->size_count < most;
         frames /= 2)
        design->sizes[design->size_count++] = (pk_fir_size){frames, size_cycles(design, frames)};
}

/* A full piece always takes the largest size, whose hop divides it. It then needs no padding, so it
 * can be read where it lies in the caller's buffer. */
const pk_fir_size *pk_fir_choose_size(const pk_fir_design *design, int64_t frames) {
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
