#include "src/fir/planner.h"

#include <math.h>

#include "kernels/broadcast/tile.h"
#include "kernels/signal/fir.h"
#include "src/base/error.h"

enum {
    LONG_CALL = 1 << 16,    /* the frames that a call is assumed to have when there is no hint */
    TRACK_FLOATS = 1 << 11, /* a longer piece of one track is no faster, in any cache */
    PIECE_FLOATS = 1 << 16, /* the same, for all the tracks together */
    MAX_PHASES = 1 << 12    /* the most phases that go through transforms */
};

/* Direct sums are more exact, so transforms must be cheaper by this factor. */
static const double MARGIN = 1.05;

/* Returns the cycles of all the tracks. A filter with no hint gets smaller sizes too, in case its
 * calls are short. */
static double plan_transforms(pk_fir_design *design, pk_fir_use use) {
    const pk_machine *machine = &design->machine;
    design->phases = design->up;
    design->band = (pk_fir_band){0};
    design->spacing = 0;
    pk_fir_set_width(design, design->output_parts);
    pk_fir_head_plan plan = pk_fir_plan_head(design, design->span, use, false);
    bool forced = design->wanted == PK_FIR_PARTITIONED;
    if (forced || (design->wanted == PK_FIR_AUTO && !use.once))
        pk_fir_plan_segments(design, use, forced ? INFINITY : plan.cycles, &plan);
    design->history = pk_fir_history_for(design->head);
    pk_fir_set_sizes(design, plan.frames, use.hinted ? 1 : PK_MAX_HEAD_SIZES);
    double frames = (double)use.frames;
    if (!pk_fir_keeps_rate(design))
        plan.cycles += pk_price(machine, PK_FIR_PICKED_OUTPUT,
                                frames * (double)pk_fir_rows(design) / (double)design->down);
    if (design->interleaved && design->channels > 1)
        plan.cycles +=
            pk_price(machine, PK_FIR_STAGED_VECTOR,
                     frames * (double)(design->width * (design->inputs + design->outputs)) / 2 /
                         machine->lanes);
    return pk_price(machine, PK_FIR_TRACK, (double)design->tracks) +
           (double)design->groups * plan.cycles;
}

int64_t pk_fir_most_frames(const pk_fir_design *design) {
    int64_t all = pk_min(PIECE_FLOATS, design->machine.l2 / 2 / (int64_t)sizeof(float));
    int64_t planes = pk_max(design->channels, design->output_channels) * design->output_parts;
    return pk_max(all / planes, design->kernels->fir->small_tile);
}

/* One track of a piece takes up to a quarter of L1, and all of them up to half of L2. The piece is
 * then rounded to whole FFT hops, or whole tiles of a kernel. */
static void plan_piece(pk_fir_design *design, int64_t frames) {
    int64_t track = pk_min(TRACK_FLOATS, design->machine.l1 / 4 / (int64_t)sizeof(float));
    int64_t growth = pk_ceil_div(design->up, pk_fir_transforms(design) ? 1 : design->down);
    int64_t wanted = pk_min(pk_max(track / design->width, 4 * design->history), track);
    wanted = pk_min(wanted, pk_round_up(frames, track / 4));
    wanted = pk_min(wanted, pk_fir_most_frames(design));
    wanted = pk_clamp(4 * wanted / growth, 1, wanted);
    int64_t unit = 1;
    if (design->size_count > 0) {
        unit = design->sizes[0].frames - design->history;
    } else if (design->segments->joins) {
        unit = design->segments->length;
    } else if (design->band.inputs > 0) {
        unit = design->band.inputs * design->kernels->tile->max_rows[design->band.vectors];
    } else if (design->spacing > 0) {
        unit =
            pk_min(PK_FIR_SLIDE_TILE * design->spacing * design->down, pk_fir_most_frames(design));
    } else if (wanted * design->width > 4 * design->kernels->fir->tile) {
        unit = design->kernels->fir->tile / pk_gcd(design->kernels->fir->tile, design->width);
    }
    design->piece =
        unit * pk_max(1, design->size_count ? wanted / unit : pk_ceil_div(wanted, unit));
    design->band.periods = design->band.inputs ? design->piece / design->band.inputs : 0;
}

pk_status pk_fir_plan(pk_fir_design *design, pk_fir_use use) {
    use.hinted = use.frames > 0;
    bool forced = design->wanted == PK_FIR_FFT || design->wanted == PK_FIR_PARTITIONED;
    if (forced && design->up > MAX_PHASES)
        return pk_fail(PK_UNSUPPORTED, "FFT filtering takes an up of at most %d, not %" PRId64,
                       MAX_PHASES, design->up);
    use.frames = use.hinted ? pk_min(use.frames, PK_FIR_MAX_TAPS) : LONG_CALL;
    design->head = design->span;
    design->history = pk_fir_history_for(design->span);

    double direct = pk_fir_plan_direct(design, use.frames);
    design->cycles = direct;
    double vectors = (double)(design->tracks * design->width * use.frames) / design->machine.lanes;
    if (forced || (design->wanted == PK_FIR_AUTO && design->up <= MAX_PHASES &&
                   direct > pk_price(&design->machine, PK_FIR_LEAST_FFT_VECTOR, vectors))) {
        pk_fir_design transformed = *design;
        transformed.cycles = plan_transforms(&transformed, use);
        if (MARGIN * transformed.cycles < direct || forced)
            *design = transformed;
    }
    plan_piece(design, use.frames);
    return PK_OK;
}
