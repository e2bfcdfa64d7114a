/* Costs are in cycles, and for one track unless they say otherwise. */
#include "src/fir/planner.h"

#include <math.h>

#include "common/integer.h"
#include "kernels/broadcast/tile.h"
#include "kernels/shared/chain.h"
#include "kernels/signal/fir.h"
#include "patchkern/cpu.h"
#include "src/base/error.h"

enum {
    LONG_BLOCK = 1 << 16,    /* assumed when there is no hint */
    PIECE = 2048,            /* floats, so that a piece stays in L1 */
    PIECE_FLOATS = 1 << 16,  /* of all the channels, so that it stays in L2 */
    MAX_PHASES = 1 << 12,    /* through transforms */
    MAX_PERIOD = 1 << 15,    /* of a band, on either side */
    MAX_BAND_SPAN = 1 << 12, /* longer sums are as quick by dot products */
    /* Where frames hold several channels. Longer sums may need dot products, which cannot. */
    MAX_JOINT_SPAN = PK_SHORT_CHAIN * PK_SHORT_CHAIN,
    LEVELS = 27 /* of block sizes, up to the most taps */
};

static const double FMA_LATENCY = 4;
static const double CALL_CYCLES = 30;
static const double TRACK_CYCLES = 60;
static const double STAGING_CYCLES = 8; /* for a vector, out of frames and back */
static const double MARGIN = 1.05; /* that transforms must win by, since direct sums are exact */
/* Twiddles, spectra and fresh memory cost this, and that many transforms. */
static const double SETUP_CYCLES = 8000;
static const double SETUP_TRANSFORMS = 6;

static void set_width(pk_fir_design *design, int64_t width) {
    design->width = width;
    design->tracks = design->channels * design->output_parts / width;
}

static bool frames_divide_vectors(const pk_fir_design *design) {
    return design->width <= design->kernels->lanes && (design->width & (design->width - 1)) == 0;
}

static double row_cycles(const pk_fir_design *design, int64_t taps, int64_t frames) {
    const pk_kernels *kernels = design->kernels;
    int64_t floats = frames * design->width;
    double vectors = (double)((floats + kernels->lanes - 1) >> __builtin_ctz(kernels->lanes));
    double per_tap = frames_divide_vectors(design) ? 0.52 : 0.9;
    if (floats < kernels->fir->tile) /* small tiles wait on their sums */
        per_tap = floats < kernels->fir->small_tile ? 0.75 * FMA_LATENCY : 1;
    return vectors * per_tap * (double)pk_max(taps, 2);
}

static double dots_cycles(const pk_fir_design *design, int64_t taps, int64_t frames) {
    return (double)frames * (8 + 1.4 * (double)(taps * design->width) / design->kernels->lanes);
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
    return (double)(design->phases * design->tap_parts) *
           (CALL_CYCLES + row_cycles(design, taps, share) +
            dots_cycles(design, taps, frames - share));
}

/* For one window of `frames`, when the filter's spectra come to `bytes`. */
static double block_cycles(const pk_fir_design *design, int64_t frames, int64_t partitions,
                           double bytes) {
    int64_t floats = frames * design->width;
    return (double)(1 + design->phases) / 2 * pk_transform_cycles(design->kernels, floats) +
           (double)(design->phases * partitions) *
               pk_product_cycles(design->kernels, floats, bytes);
}

/* Direct resampling, by dot products or a band: the cycles for each output. */
static double plan_band(pk_fir_design *design, int64_t block) {
    const pk_kernels *kernels = design->kernels;
    double least = design->tap_parts * dots_cycles(design, design->span, 1);
    for (int vectors = 1; vectors <= kernels->tile->max_vectors; vectors++) {
        pk_fir_band band = {.vectors = vectors, .group = vectors * kernels->lanes / design->width};
        int64_t repeats = pk_ceil_div(band.group, design->up);
        while (10 * pk_round_up(repeats * design->up, band.group) > 11 * repeats * design->up)
            repeats++;
        band.inputs = repeats * design->down;
        band.outputs = repeats * design->up;
        band.depth = design->span + pk_ceil_div((band.group - 1) * design->down, design->up);
        int64_t rows = pk_min(kernels->tile->max_rows[vectors], block / band.inputs);
        if (rows == 0 || pk_max(band.inputs, band.outputs) > MAX_PERIOD ||
            design->span > MAX_BAND_SPAN)
            continue;
        double sums = (double)(rows * vectors);
        double step = fmax(FMA_LATENCY, fmax(sums, 1.2 * (double)(rows + vectors)) / 2);
        double cycles = (step * (double)(band.depth * design->width) + CALL_CYCLES + sums) /
                        (double)(rows * band.group);
        if (cycles < least) {
            least = cycles;
            design->band = band;
        }
    }
    return least;
}

/* Returns the cycles for a block of all the tracks. */
static double plan_direct(pk_fir_design *design, int64_t block) {
    if (!pk_fir_keeps_rate(design)) {
        set_width(design, design->tap_parts); /* so that a band of real taps is not half zeros */
        return plan_band(design, block) * (double)(design->tracks * block) * (double)design->up /
               (double)design->down;
    }
    set_width(design, design->output_parts);
    double apart =
        (double)design->tracks * (TRACK_CYCLES + pk_fir_phases_cycles(design, design->span, block));
    if (!design->interleaved || design->tap_sets > 1 || design->channels == 1 ||
        design->span > MAX_JOINT_SPAN)
        return apart;
    set_width(design, design->channels * design->output_parts);
    apart += STAGING_CYCLES * (double)(design->width * block) / design->kernels->lanes;
    double together = TRACK_CYCLES + pk_fir_phases_cycles(design, design->span, block);
    if (apart < together)
        set_width(design, design->output_parts);
    return fmin(apart, together);
}

typedef struct {
    double cycles;  /* for a block */
    int64_t frames; /* of its transform; 0 when direct */
} head_choice;

static int64_t history_for(int64_t taps) {
    return pk_round_up(taps - 1, PK_CACHE_LINE / sizeof(float));
}

static int64_t least_window(const pk_fir_design *design) {
    return pk_transform_min_floats(design->kernels) / design->width;
}

static double size_cycles(const pk_fir_design *design, int64_t frames) {
    return TRACK_CYCLES + block_cycles(design, frames, 1, 0);
}

static head_choice plan_head(const pk_fir_design *design, int64_t taps, pk_fir_use use,
                             bool may_be_direct) {
    head_choice best = {may_be_direct ? pk_fir_phases_cycles(design, taps, use.block) : INFINITY};
    int64_t history = history_for(taps);
    int64_t frames = least_window(design);
    while (frames <= history)
        frames *= 2;
    for (int64_t hop = 0; hop < use.block; frames *= 2) {
        hop = frames - history;
        double blocks = (double)pk_ceil_div(use.block, hop) + (use.once ? SETUP_TRANSFORMS : 0);
        double cycles = blocks * size_cycles(design, frames) + (use.once ? SETUP_CYCLES : 0);
        if (cycles < best.cycles)
            best = (head_choice){cycles, frames};
    }
    return best;
}

/* The cheapest stages from one of 2^level frames on: their cycles for a block, and the next. */
typedef struct {
    double cycles;
    int next; /* 0 when this one is the last */
} chain;

static pk_fir_stage stage_at(int level, int64_t block) {
    int64_t size = (int64_t)1 << level;
    return (pk_fir_stage){.block = size, .delay = size > block, .calls = pk_ceil_div(size, block)};
}

static int64_t first_tap(int level, int64_t block) {
    pk_fir_stage stage = stage_at(level, block);
    return stage.block * (1 + stage.delay);
}

static int64_t partitions_at(const pk_fir_design *design, int level, int next, int64_t block) {
    int64_t end = next ? first_tap(next, block) : design->span;
    return pk_max(1, pk_ceil_div(end - first_tap(level, block), (int64_t)1 << level));
}

static double stage_cycles(const pk_fir_design *design, int level, int next, int64_t block) {
    int64_t size = (int64_t)1 << level;
    int64_t partitions = partitions_at(design, level, next, block);
    double bytes = 4 * sizeof(float) * (double)(partitions * size * design->tracks * design->width);
    double jobs = (double)block / (double)size;
    return jobs * block_cycles(design, 2 * size, partitions, bytes) +
           4 * CALL_CYCLES * fmax(1, jobs) + pk_fir_phases_cycles(design, 1, block);
}

/* Plans a head and stages, from the last stage back. Returns their cycles. */
static double plan_stages(pk_fir_design *design, pk_fir_use use, head_choice *head) {
    int lowest = __builtin_ctzll(least_window(design) / 2);
    chain chains[LEVELS] = {{0}};
    int highest = lowest;
    while (highest + 1 < LEVELS && first_tap(highest + 1, use.block) < design->span)
        highest++;
    int first = lowest;
    double least = INFINITY;
    for (int level = highest; level >= lowest; level--) {
        chain *best = &chains[level];
        *best = (chain){stage_cycles(design, level, 0, use.block), 0};
        for (int next = level + 2; next <= highest; next++) { /* so PK_MAX_STAGES is enough */
            double cycles = stage_cycles(design, level, next, use.block) + chains[next].cycles;
            if (cycles < best->cycles)
                *best = (chain){cycles, next};
        }
        head_choice before = plan_head(design, first_tap(level, use.block), use, true);
        if (before.cycles + best->cycles < least) {
            least = before.cycles + best->cycles;
            first = level;
            *head = before;
        }
    }
    design->head = pk_min(design->span, first_tap(first, use.block));
    for (int level = first; level; level = chains[level].next) {
        pk_fir_stage *stage = &design->stages[design->stage_count++];
        *stage = stage_at(level, use.block);
        stage->partitions = partitions_at(design, level, chains[level].next, use.block);
    }
    return least;
}

/* Returns the cycles for a block of all the tracks. Without a hint, smaller sizes stand by for
 * short chunks. */
static double plan_transforms(pk_fir_design *design, pk_fir_use use, bool hinted) {
    design->phases = design->up;
    design->band = (pk_fir_band){0};
    set_width(design, design->output_parts);
    head_choice head = plan_head(design, design->span, use, false);
    double cycles = head.cycles;
    bool forced = design->wanted == PK_FIR_PARTITIONED;
    if (forced || (design->wanted == PK_FIR_AUTO && !use.once)) {
        head_choice short_head = {0};
        double staged = plan_stages(design, use, &short_head);
        if (forced || staged < cycles) {
            cycles = staged;
            head = short_head;
        } else {
            design->stage_count = 0;
            design->head = design->span;
        }
    }
    design->history = history_for(design->head);
    int64_t least = pk_max(design->history + 1, least_window(design));
    for (; head.frames >= least && design->size_count < (hinted ? 1 : PK_MAX_HEAD_SIZES);
         head.frames /= 2)
        design->sizes[design->size_count++] =
            (pk_fir_size){.frames = head.frames, .cycles = size_cycles(design, head.frames)};
    if (!pk_fir_keeps_rate(design))
        cycles += (double)use.block * (double)design->up / (double)design->down;
    if (design->interleaved && design->channels > 1)
        cycles += STAGING_CYCLES * (double)(design->width * use.block) / design->kernels->lanes;
    return (double)design->tracks * (TRACK_CYCLES + cycles);
}

static void plan_piece(pk_fir_design *design, int64_t block) {
    int64_t growth = pk_ceil_div(design->up, pk_fir_transforms(design) ? 1 : design->down);
    int64_t planes = design->channels * design->output_parts;
    int64_t wanted = pk_min(pk_max(PIECE / design->width, 4 * design->history), PIECE);
    wanted = pk_min(wanted, pk_round_up(block, PIECE / 4));
    wanted = pk_min(wanted, pk_max(PIECE_FLOATS / planes, design->kernels->fir->small_tile));
    wanted = pk_clamp(4 * wanted / growth, 1, wanted);
    int64_t unit = 1;
    if (design->size_count > 0) {
        unit = design->sizes[0].frames - design->history;
    } else if (design->band.inputs > 0) {
        unit = design->band.inputs * design->kernels->tile->max_rows[design->band.vectors];
    } else if (wanted * design->width > 4 * design->kernels->fir->tile) {
        unit = design->kernels->fir->tile / pk_gcd(design->kernels->fir->tile, design->width);
    }
    design->piece =
        unit * pk_max(1, design->size_count ? wanted / unit : pk_ceil_div(wanted, unit));
    design->band.periods = design->band.inputs ? design->piece / design->band.inputs : 0;
}

pk_status pk_fir_plan(pk_fir_design *design, pk_fir_use use) {
    bool hinted = use.block > 0;
    bool forced = design->wanted == PK_FIR_FFT || design->wanted == PK_FIR_PARTITIONED;
    if (forced && design->up > MAX_PHASES)
        return pk_fail(PK_UNSUPPORTED, "FFT filtering takes an up of at most %d, not %" PRId64,
                       MAX_PHASES, design->up);
    use.block = hinted ? pk_min(use.block, PK_FIR_MAX_TAPS) : LONG_BLOCK;
    design->head = design->span;
    design->history = history_for(design->span);

    double direct = plan_direct(design, use.block);
    bool worth_trying =
        design->wanted == PK_FIR_AUTO && design->up <= MAX_PHASES &&
        direct > (double)(design->tracks * design->width * use.block) * 12 / design->kernels->lanes;
    if (forced || worth_trying) {
        pk_fir_design transformed = *design;
        if (MARGIN * plan_transforms(&transformed, use, hinted) < direct || forced)
            *design = transformed;
    }

    plan_piece(design, use.block);
    return PK_OK;
}
