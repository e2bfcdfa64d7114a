/* Keeps damage local. A transform spreads each input's rounding error, or its NaN, over the whole
 * tile. So a tile is computed directly when it holds a value that is not finite, or one far larger
 * than all of some output's window. A window of zeros is no reason: its sum is known.
 *
 * Magnitudes are the bits of the largest absolute value over a group's channels. */
#include <string.h>

#include "src/conv/winograd/block.h"

enum {
    EXPONENT = 1 << 23,
    ONE = 127 * EXPONENT,
    HEADROOM = 80 * EXPONENT, /* below 2^80, a product with a weight survives transforms and sums */
};

static bool could_overflow(const pk_block *block, int32_t largest) {
    int32_t weight = 0;
    memcpy(&weight, &block->problem->filter->largest, sizeof weight);
    return largest > ONE + HEADROOM - pk_max(0, weight - ONE);
}

/* By how much a tile's largest may pass a window's. */
static int32_t spread(const pk_block *block) {
    return block->setup->spread_bits * EXPONENT;
}

/* Evenly spaced cells of an axis. */
typedef struct {
    int64_t first, step, count;
} samples;

/* At most two runs of live cells, such that each window of the strip holds one of them. */
typedef struct {
    int count;
    samples runs[2];
} cover;

static bool cover_axis(const pk_block *block, const pk_strip *strip, int a, cover *found) {
    const pk_tiling *tiling = &block->tilings[a];
    const pk_axis *axis = &tiling->axis;
    int64_t outputs = pk_strip_outputs(block, strip, a);
    int64_t start = pk_axis_start(axis, strip->output[a]);
    int64_t stride = tiling->points > 1 || outputs > 1 ? axis->stride : 1;
    if (tiling->points == 1 && outputs > 1 && axis->dilation > 1)
        return false; /* its windows interleave */
    /* In dilations from the start, window i is i * stride and the kernel's length on. */
    pk_range live =
        pk_live_steps(start, axis->dilation, (outputs - 1) * stride + axis->kernel, axis->input);
    if (live.begin >= axis->kernel || live.end <= (outputs - 1) * stride)
        return false; /* a window has no live tap */
    int64_t shared = pk_floor_div(axis->kernel - 1, stride) + 1;
    int64_t wanted = pk_ceil_div(outputs, shared);
    int64_t inside = pk_clamp(pk_ceil_div(live.end - axis->kernel + 1, shared * stride), 0, wanted);
    int64_t unit = axis->dilation * block->input.strides[a];
    start *= block->input.strides[a];
    found->count = 0;
    if (inside > 0)
        found->runs[found->count++] =
            (samples){start + (axis->kernel - 1) * unit, shared * stride * unit, inside};
    if (inside < wanted)
        found->runs[found->count++] = (samples){start + (live.end - 1) * unit, 0, 1};
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): once per axis */
static bool samples_reach(const pk_block *block, const cover *covers, int a, int64_t from,
                          int32_t least) {
    for (const samples *run = covers[a].runs; run < covers[a].runs + covers[a].count; run++) {
        if (a == PK_X && !block->problem->kernels->winograd->all_reach(
                             block->input.data + (from + run->first), run->count, run->step,
                             block->problem->filter->inputs, least))
            return false;
        for (int64_t i = 0; a < PK_X && i < run->count; i++)
            if (!samples_reach(block, covers, a + 1, from + run->first + i * run->step, least))
                return false;
    }
    return true;
}

/* A quick proof that clean data passes: one cell of every window is large enough by itself. */
static bool is_plainly_safe(const pk_block *block, const pk_strip *strip, int32_t largest) {
    int first = PK_MAX_SPATIAL - block->problem->rank;
    cover covers[PK_MAX_SPATIAL];
    if (largest == 0)
        return true;
    if (could_overflow(block, largest))
        return false;
    for (int a = first; a < PK_MAX_SPATIAL; a++)
        if (!cover_axis(block, strip, a, &covers[a]))
            return false;
    int64_t from = pk_strip_input(block, strip);
    for (int64_t group = 0; group < pk_range_size(block->groups); group++)
        if (!samples_reach(block, covers, first, from + group * block->problem->filter->inputs,
                           (int32_t)pk_max(1, largest - spread(block))))
            return false;
    return true;
}

/* The magnitudes of a tile's windows, over the axes from some one on. */
typedef struct {
    int32_t of[PK_MAX_TILE * PK_MAX_TILE * PK_MAX_TILE];
} windows;

static int64_t outputs_after(const pk_block *block, int a) {
    int64_t outputs = 1;
    while (++a < PK_MAX_SPATIAL)
        outputs *= block->tilings[a].tile;
    return outputs;
}

/* Reads each cell once, and raises the windows that hold it.
 * NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void measure(const pk_block *block, const pk_strip *tile, int a, int64_t from,
                    int32_t *magnitudes) {
    const pk_tiling *tiling = &block->tilings[a];
    const pk_axis *axis = &tiling->axis;
    int64_t outputs = pk_strip_outputs(block, tile, a);
    int64_t start = pk_axis_start(axis, tile->output[a]);
    int64_t later = outputs_after(block, a);
    pk_range live = pk_live_steps(start, axis->dilation,
                                  (outputs - 1) * axis->stride + axis->kernel, axis->input);
    memset(magnitudes, 0, (size_t)(tiling->tile * later) * sizeof *magnitudes);
    for (int64_t cell = live.begin; cell < live.end; cell++) {
        int64_t at = from + (start + cell * axis->dilation) * block->input.strides[a];
        windows inner;
        if (a == PK_X)
            inner.of[0] = block->problem->kernels->winograd->magnitude(
                block->input.data + at, block->problem->filter->inputs);
        else
            measure(block, tile, a + 1, at, inner.of);
        int64_t end = pk_min(outputs, pk_floor_div(cell, axis->stride) + 1);
        for (int64_t o = pk_max(0, pk_ceil_div(cell - axis->kernel + 1, axis->stride)); o < end;
             o++)
            for (int64_t i = 0; i < later; i++)
                magnitudes[o * later + i] = (int32_t)pk_max(magnitudes[o * later + i], inner.of[i]);
    }
}

static pk_tile_verdict judge_group(const pk_block *block, const pk_strip *tile, int64_t group) {
    const pk_tiling *tilings = block->tilings;
    windows magnitudes;
    measure(block, tile, PK_MAX_SPATIAL - block->problem->rank,
            pk_strip_input(block, tile) + group * block->problem->filter->inputs, magnitudes.of);
    pk_tile_verdict verdict = {0};
    int32_t largest = 0;
    int32_t least = INT32_MAX;
    pk_range outputs[3];
    int64_t at[3] = {0};
    for (int a = PK_Z; a <= PK_X; a++)
        outputs[a - PK_Z] = (pk_range){0, pk_strip_outputs(block, tile, a)};
    do {
        int64_t row = at[0] * tilings[PK_Y].tile + at[1];
        int32_t magnitude = magnitudes.of[row * tilings[PK_X].tile + at[2]];
        verdict.silent[row] |= (uint8_t)((magnitude == 0) << at[2]);
        largest = (int32_t)pk_max(largest, magnitude);
        least = magnitude ? (int32_t)pk_min(least, magnitude) : least;
    } while (pk_next_point(3, outputs, at));
    verdict.unsafe = could_overflow(block, largest) || largest - spread(block) > least;
    return verdict;
}

/* The groups of a bundle are stored together, so they must agree on what is silent. */
static pk_tile_verdict judge(const pk_block *block, const pk_strip *tile) {
    pk_tile_verdict verdict = judge_group(block, tile, 0);
    for (int64_t group = 1; group < pk_range_size(block->groups) && !verdict.unsafe; group++) {
        pk_tile_verdict other = judge_group(block, tile, group);
        verdict.unsafe =
            other.unsafe || memcmp(other.silent, verdict.silent, sizeof other.silent) != 0;
    }
    return verdict;
}

void pk_guard_strip(const pk_block *block, pk_strip *strip, int32_t largest) {
    strip->doubtful = !is_plainly_safe(block, strip, largest);
    for (int64_t i = 0; strip->doubtful && i < strip->tiles; i++) {
        pk_strip tile = pk_strip_part(block, strip, i, 1);
        block->verdicts[tile.slot] =
            is_plainly_safe(block, &tile, largest) ? (pk_tile_verdict){0} : judge(block, &tile);
    }
}
