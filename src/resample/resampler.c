/* Making and resetting resamplers, and changing their ratio. */
#include <math.h>
#include <string.h>

#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/fir/filter.h"
#include "src/resample/curves.h"
#include "src/resample/planes.h"
#include "src/resample/state.h"

enum {
    TRACK_FRAMES = 1 << 12, /* a longer piece of one track is no faster */
    PIECE_FRAMES = 1 << 14, /* the same, for all the tracks together */
    LONGEST_PERIOD = 1024   /* past this, fetching windows takes as long as working them out */
};

/* `block` is the frames that the stage usually gets in a call. */
static pk_status make_stage(pk_resampler *self, int index, int64_t block, bool once) {
    const pk_resampler_design *design = &self->design;
    const pk_stage_design *stage = &design->stages[index];
    int64_t count = pk_kaiser_count(&stage->filter);
    float *taps = pk_alloc(count, sizeof(float));
    PK_TRY(pk_check_memory(taps));
    pk_kaiser_fill(&stage->filter, taps);
    pk_fir_desc desc = {.taps = taps,
                        .tap_count = count,
                        .channels = design->channels,
                        .up = stage->up,
                        .down = stage->down,
                        .block = once || block < TRACK_FRAMES * stage->down ? block : 0,
                        .complex_samples = design->parts == 2,
                        .keep_denormals = design->keep_denormals,
                        .isa = design->kernels->isa};
    pk_status status = pk_fir_create_for(&desc, once, &self->stages[index].fir);
    if (status == PK_OK && !once && block > 0 && index == design->stage_count - 1)
        status = pk_shortcut_create(design, taps, block, &self->stages[index].shortcut);
    pk_free(taps);
    return status;
}

static pk_status make_filters(pk_resampler *self, int64_t block, bool once) {
    const pk_resampler_design *design = &self->design;
    for (int s = 0; s < design->stage_count; s++) {
        PK_TRY(make_stage(self, s, block, once));
        block = pk_ceil_div(block, design->stages[s].down);
    }
    return PK_OK;
}

/* After any decimation by the first stage, a piece is a whole number of the sharp filter's own. */
static int64_t plan_piece(const pk_resampler *self, int64_t whole) {
    const pk_resampler_design *design = &self->design;
    int64_t unit = self->stages[design->stage_count - 1].fir->design.piece;
    int64_t wanted = pk_min(TRACK_FRAMES, PIECE_FRAMES / (design->channels * design->parts));
    int64_t piece = pk_max(unit, pk_round_down(wanted, unit)) * design->stages[0].down;
    return whole ? pk_min(whole, piece) : piece;
}

/* Returns the bytes; from NULL, it only counts them. A stage's output holds a piece or its own
 * tail, and `middle` holds a piece or all the tails. */
static size_t lay_out(pk_resampler *self, char *memory) {
    const pk_resampler_design *design = &self->design;
    int64_t tracks = design->channels * design->parts;
    char *cursor = memory;
    int64_t frames = self->piece;
    int64_t tails = 0;
    for (int s = 0; s < design->stage_count; s++) {
        const pk_stage_design *stage = &design->stages[s];
        tails = pk_ceil_div(tails * stage->up + pk_kaiser_count(&stage->filter), stage->down) + 1;
        frames = pk_max(tails, pk_ceil_div(frames * stage->up, stage->down));
        if (s < design->stage_count - 1 || design->parts == 2)
            self->stages[s].output =
                pk_carve_planes(&cursor, design->channels, frames * design->parts);
    }
    int64_t overrun =
        (int64_t)PK_MAX_LANES * PK_MOST_OUTPUT_STEP; /* by the last vector's windows */
    self->middle = pk_carve_planes(&cursor, tracks, PK_MIDDLE_HISTORY + frames + overrun);
    self->staged = pk_carve_planes(&cursor, tracks, PK_OUTPUT_BATCH);
    size_t rows = self->kept_period + PK_OUTPUT_BATCH;
    self->windows.starts = pk_carve(&cursor, rows * sizeof(int32_t));
    self->windows.weights = pk_carve(&cursor, rows * PK_RESAMPLE_TAPS * sizeof(float));
    return (uintptr_t)cursor - (uintptr_t)memory;
}

/* All the pages are touched now, not in a callback. */
static pk_status make_buffers(pk_resampler *self, int64_t whole) {
    self->piece = plan_piece(self, whole);
    self->kept_period = self->clock.period <= LONGEST_PERIOD ? self->clock.period : 0;
    self->memory = pk_alloc_zeroed(lay_out(self, NULL), 1);
    PK_TRY(pk_check_memory(self->memory));
    lay_out(self, self->memory);
    self->curves = pk_curves();
    return PK_OK;
}

pk_status pk_resampler_make(const pk_resampler_design *design, int64_t block, int64_t whole,
                            pk_resampler **resampler) {
    pk_resampler *self = pk_alloc_zeroed(1, sizeof *self);
    PK_TRY(pk_check_memory(self));
    self->design = *design;
    self->info = design->info;
    self->clock = pk_clock_start(design, design->info.ratio);
    pk_status status = make_filters(self, whole ? whole : block, whole > 0);
    if (status == PK_OK)
        status = make_buffers(self, whole);
    if (status == PK_OK)
        *resampler = self;
    else
        pk_resampler_destroy(self);
    return status;
}

pk_status pk_resampler_create(const pk_resampler_desc *desc, pk_resampler **resampler) {
    PK_REQUIRE(desc, resampler);
    pk_resampler_design design;
    PK_TRY(pk_resampler_design_init(&design, desc));
    return pk_resampler_make(&design, desc->block, 0, resampler);
}

void pk_resampler_destroy(pk_resampler *resampler) {
    if (!resampler)
        return;
    for (int s = 0; s < resampler->design.stage_count; s++) {
        pk_fir_destroy(resampler->stages[s].fir);
        pk_shortcut_destroy(resampler->stages[s].shortcut);
    }
    pk_free(resampler->memory);
    pk_free(resampler);
}

const pk_resampler_info *pk_resampler_get_info(const pk_resampler *resampler) {
    return resampler ? &resampler->info : NULL;
}

void pk_resampler_reset(pk_resampler *resampler) {
    if (!resampler)
        return;
    const pk_resampler_design *design = &resampler->design;
    for (int s = 0; s < design->stage_count; s++) {
        pk_fir_reset(resampler->stages[s].fir);
        pk_shortcut_reset(resampler->stages[s].shortcut);
    }
    for (int64_t t = 0; t < design->channels * design->parts; t++)
        memset(pk_plane(resampler->middle, t), 0, PK_MIDDLE_HISTORY * sizeof(float));
    resampler->clock = pk_clock_start(design, resampler->info.ratio);
    resampler->started = false;
}

pk_status pk_resampler_set_ratio(pk_resampler *resampler, double ratio) {
    PK_REQUIRE(resampler);
    pk_resampler_info *info = &resampler->info;
    if (!(ratio >= info->min_ratio && ratio <= info->max_ratio))
        return pk_fail(PK_INVALID,
                       "ratio is %.9g; this resampler takes %.9g (its min_ratio) to %.9g outputs "
                       "for each input",
                       ratio, info->min_ratio, info->max_ratio);
    if (ratio == info->ratio)
        return PK_OK;
    pk_clock_set_ratio(&resampler->clock, &resampler->design, ratio);
    info->ratio = ratio;
    info->delay = llround(info->latency * ratio);
    return PK_OK;
}
