/* Direct filtering has four micro-kernels: the row kernel, whose tile is neighbouring outputs; dot
 * products; and for resampling, dot products that slide, and a GEMM with a banded matrix. */
#include <math.h>

#include "kernels/broadcast/tile.h"
#include "kernels/shared/chain.h"
#include "kernels/signal/fir.h"
#include "src/fir/planner.h"

enum {
    MAX_PERIOD = 1 << 15,    /* the most inputs or outputs in a band's period */
    MAX_BAND_SPAN = 1 << 12, /* longer sums are as quick by dot products */
    RAGGED_PERCENT = 110,    /* a period's whole tiles cover at most this much of its outputs */
    MAX_SPACING = PK_MAX_LANES,
    LEAST_SLIDING =
        3, /* outputs in a tile, below which a wide spacing is not worth its overheads */
    /* Longer sums may need dot products, which cannot take several channels in one track. */
    MAX_JOINT_SPAN = PK_SHORT_CHAIN * PK_SHORT_CHAIN
};

static bool frames_divide_vectors(const pk_fir_design *design) {
    return design->width <= design->machine.lanes && (design->width & (design->width - 1)) == 0;
}

static double row_cycles(const pk_fir_design *design, int64_t taps, int64_t frames) {
    const pk_kernels *kernels = design->kernels;
    int64_t floats = frames * design->width;
    int64_t vectors = (floats + kernels->lanes - 1) >> __builtin_ctz(kernels->lanes);
    pk_item tap = frames_divide_vectors(design) ? PK_FIR_TAP : PK_FIR_STRADDLING_TAP;
    if (floats < kernels->fir->tile)
        tap = floats < kernels->fir->small_tile ? PK_FIR_WAITING_TAP : PK_FIR_SMALL_TILE_TAP;
    return pk_price(&design->machine, tap, (double)vectors * (double)pk_max(taps, 2));
}

static double dots_cycles(const pk_fir_design *design, int64_t taps, int64_t frames) {
    const pk_machine *machine = &design->machine;
    double vectors = (double)(taps * design->width) / machine->lanes;
    return (double)frames *
           (pk_price(machine, PK_FIR_DOT, 1) + pk_price(machine, PK_FIR_DOT_VECTOR, vectors));
}

int64_t pk_fir_row_share(const pk_fir_design *design, int64_t taps, int64_t frames) {
    if (!frames_divide_vectors(design))
        return frames;
    int64_t rest =
        frames & ((design->kernels->fir->small_tile >> __builtin_ctzll(design->width)) - 1);
    return rest && dots_cycles(design, taps, rest) < row_cycles(design, taps, rest) ? frames - rest
                                                                                    : frames;
}

double pk_fir_phases_cycles(const pk_fir_design *design, int64_t taps, int64_t frames) {
    int64_t share = pk_fir_row_share(design, taps, frames);
    return (double)(design->inputs * pk_fir_rows(design) * design->tap_parts) *
               (pk_price(&design->machine, PK_FIR_CALL, 1) + row_cycles(design, taps, share) +
                dots_cycles(design, taps, frames - share)) +
           pk_fir_sum_cycles(design, (double)pk_fir_rows(design), (double)frames);
}

static bool can_slide(const pk_fir_design *design, int64_t spacing) {
    int64_t period = spacing * design->down;
    return period * design->width >= design->machine.lanes && design->span > period &&
           design->span <= PK_FIR_SLIDE_PERIODS * period;
}

int64_t pk_fir_spacing_for(const pk_fir_design *design, int64_t outputs) {
    int64_t spacing = design->spacing;
    while (outputs < LEAST_SLIDING * spacing * design->up && can_slide(design, spacing / 2))
        spacing /= 2;
    return outputs > spacing * design->up ? spacing : 0;
}

/* The cycles of a sweep of so many vectors of weights over a tile. */
static double sweep_cycles(const pk_machine *machine, double outputs, int taps) {
    return pk_price(machine, PK_FIR_SWEEP, 1) +
           fmax(pk_price(machine, PK_MULTIPLY, outputs * taps),
                pk_price(machine, PK_FIR_SLIDE_LOAD, outputs + 2 * taps - 1));
}

/* Sets the cheapest spacing, if that is under `least`. Returns the cycles per output. */
static double plan_slide(pk_fir_design *design, int64_t frames, double least) {
    const pk_machine *machine = &design->machine;
    frames = pk_min(frames, pk_fir_most_frames(design));
    for (int64_t spacing = 1; spacing <= MAX_SPACING; spacing *= 2) {
        int64_t period = spacing * design->down;
        if (!can_slide(design, spacing) || frames < 2 * period)
            continue;
        double count = (double)frames / (double)period;
        double outputs = count / ceil(count / PK_FIR_SLIDE_TILE);
        int64_t columns = pk_ceil_div(period * design->width, machine->lanes);
        int64_t whole = design->span / period;
        int64_t sweeps = whole / PK_FIR_SLIDE_TAPS;
        double rest = (double)design->span / (double)period - (double)(whole & ~1);
        double column = (double)sweeps * sweep_cycles(machine, outputs, PK_FIR_SLIDE_TAPS) +
                        (whole & 2 ? sweep_cycles(machine, outputs, 2) : 0) +
                        rest * sweep_cycles(machine, outputs, 1) +
                        pk_price(machine, PK_FIR_SWEEP, 1);
        double cycles = (design->tap_parts * (double)columns * column +
                         pk_price(machine, PK_FIR_SLIDE_TILE_SUMS, 1)) /
                        outputs;
        cycles += pk_price(machine, PK_FIR_SCATTERED_OUTPUT, spacing * design->up > 1);
        if (cycles < least) {
            least = cycles;
            design->spacing = spacing;
        }
    }
    return least;
}

/* The same for the band whose tile is cheapest. */
static double plan_band(pk_fir_design *design, int64_t frames, double least) {
    const pk_kernels *kernels = design->kernels;
    const pk_machine *machine = &design->machine;
    if (design->width != design->tap_parts) /* half of the band would be zeros */
        return least;
    for (int vectors = 1; vectors <= kernels->tile->max_vectors; vectors++) {
        pk_fir_band band = {.vectors = vectors, .group = vectors * kernels->lanes / design->width};
        band.outputs = pk_round_up(band.group, design->up);
        while (100 * pk_round_up(band.outputs, band.group) > RAGGED_PERCENT * band.outputs)
            band.outputs += design->up;
        band.inputs = band.outputs / design->up * design->down;
        band.depth = design->span + pk_ceil_div((band.group - 1) * design->down, design->up);
        double rows = (double)pk_min(kernels->tile->max_rows[vectors], frames / band.inputs);
        if (rows == 0 || pk_max(band.inputs, band.outputs) > MAX_PERIOD ||
            design->span > MAX_BAND_SPAN)
            continue;
        double step = fmax(pk_price(machine, PK_MULTIPLY_LATENCY, 1),
                           fmax(pk_price(machine, PK_MULTIPLY, rows * vectors),
                                pk_price(machine, PK_FIR_BAND_LOAD, rows + vectors)));
        double cycles =
            (step * (double)(band.depth * design->width) + pk_price(machine, PK_FIR_CALL, 1) +
             pk_price(machine, PK_FIR_BAND_STORE, rows * vectors)) /
            (rows * (double)band.group);
        if (cycles < least) {
            least = cycles;
            design->band = band;
            design->spacing = 0;
        }
    }
    return least;
}

static double tracks_cycles(pk_fir_design *design, int64_t width, int64_t frames) {
    pk_fir_set_width(design, width);
    return pk_price(&design->machine, PK_FIR_TRACK, (double)design->tracks) +
           (double)design->groups * pk_fir_phases_cycles(design, design->span, frames);
}

static double plan_resampling(pk_fir_design *design, int64_t width, int64_t frames) {
    pk_fir_set_width(design, width);
    design->band = (pk_fir_band){0};
    design->spacing = 0;
    double each = design->tap_parts * dots_cycles(design, design->span, 1);
    each = plan_band(design, frames, plan_slide(design, frames, each));
    double outputs = (double)frames * (double)design->up / (double)design->down;
    return (double)design->tracks * (pk_price(&design->machine, PK_FIR_TRACK, 1) +
                                     each * (double)design->outputs * outputs) +
           pk_fir_sum_cycles(design, (double)design->outputs, outputs);
}

/* Complex samples under real taps are one track as they lie, or are staged into one for each part,
 * which a band needs. */
static double plan_parts(pk_fir_design *design, int64_t frames) {
    double apart = INFINITY;
    if (design->output_parts > design->tap_parts && !design->is_matrix) {
        double staged =
            (double)(design->channels * frames) * (1 + (double)design->up / (double)design->down);
        apart = plan_resampling(design, 1, frames) + pk_price(&design->machine, PK_FIR_CALL, 4) +
                pk_price(&design->machine, PK_FIR_SPLIT_VECTOR, 2 * staged / design->machine.lanes);
    }
    double together = plan_resampling(design, design->output_parts, frames);
    if (apart < together)
        plan_resampling(design, 1, frames);
    return fmin(apart, together);
}

double pk_fir_plan_direct(pk_fir_design *design, int64_t frames) {
    if (!pk_fir_keeps_rate(design))
        return plan_parts(design, frames);
    double apart = tracks_cycles(design, design->output_parts, frames);
    if (!design->interleaved || design->tap_sets > 1 || design->channels == 1 ||
        design->span > MAX_JOINT_SPAN)
        return apart;
    /* Interleaved channels are either one wide track as they lie, or staged into a track each. */
    double together = tracks_cycles(design, design->channels * design->output_parts, frames);
    apart += pk_price(&design->machine, PK_FIR_STAGED_VECTOR,
                      (double)(design->width * frames) / design->machine.lanes);
    if (apart < together)
        pk_fir_set_width(design, design->output_parts);
    return fmin(apart, together);
}
