/* Running the FFT algorithm. A box computes every tile that it meets, and stores its part. */
#include <math.h>
#include <string.h>

#include "kernels/signal/fir.h"
#include "kernels/signal/peaks.h"
#include "src/base/memory.h"
#include "src/conv/algorithms/fft/tile.h"
#include "src/conv/algorithms/shared/sums.h"
#include "src/fft/guard.h"

static int64_t length_for(const pk_fft_tile *tile, const int64_t *outputs) {
    int64_t length = 1;
    for (int a = 0; a < tile->problem->rank; a++)
        length += (outputs[a] - 1) * tile->axes[a].stride * tile->strides[a];
    return length;
}

/* Sets what all the tiles share, and returns the scratch's bytes. */
static size_t start(pk_fft_tile *tile, const pk_choice *choice, char *scratch) {
    const pk_problem *problem = tile->problem;
    const pk_filter *filter = problem->filter;
    int64_t outputs[PK_MAX_SPATIAL];
    for (int a = 0; a < problem->rank; a++) {
        tile->axes[a] = pk_axis_trimmed(problem->axes[a]);
        outputs[a] = choice->tile[a];
    }
    pk_window_strides(problem->rank, &choice->fft.layout, tile->strides);
    tile->floats = choice->fft.layout.floats;
    size_t bytes = (size_t)tile->floats * sizeof(float);
    char *cursor = scratch;
    tile->window =
        pk_carve(&cursor, bytes + PK_CACHE_LINE); /* which keeps it out of the work's sets */
    tile->work = pk_carve(&cursor, bytes + PK_CACHE_LINE);
    tile->spectra = pk_carve(&cursor, pk_is_depthwise(filter) ? 0 : (size_t)filter->inputs * bytes);
    tile->sums =
        pk_carve(&cursor, (size_t)(filter->outputs * length_for(tile, outputs)) * sizeof(float));
    uint64_t **bits[] = {&tile->places, &tile->marks, &tile->pending};
    for (size_t i = 0; i < sizeof bits / sizeof *bits; i++)
        *bits[i] = pk_carve(&cursor, (size_t)pk_ceil_div(tile->floats, 64) * sizeof(uint64_t));
    return (size_t)(cursor - scratch);
}

size_t pk_fft_scratch_bytes(const pk_problem *problem, const pk_choice *choice) {
    return start(&(pk_fft_tile){problem}, choice, NULL);
}

/* Where rows share their zeros, the cells that hold the input still lie apart. */
void pk_fft_load(pk_fft_tile *tile, int64_t input) {
    if (tile->loaded == input)
        return;
    const pk_problem *problem = tile->problem;
    pk_box cells = {
        {tile->outputs.axes[PK_BATCH], {tile->first_input + input, tile->first_input + input + 1}}};
    pk_view to = {tile->window};
    int64_t filled =
        1; /* the floats from the window's start that the copy writes, if it leaves no gap */
    for (int a = problem->rank - 1; a >= 0; a--) {
        pk_range reach = pk_axis_reach(&tile->axes[a], tile->outputs.axes[PK_SPACE + a]);
        pk_range held = cells.axes[PK_SPACE + a] =
            pk_range_clip(reach, (pk_range){0, tile->axes[a].input});
        to.strides[PK_SPACE + a] = tile->strides[a];
        to.offset -= reach.begin * tile->strides[a];
        filled = held.begin == reach.begin && filled == tile->strides[a]
                     ? filled * pk_range_size(held)
                     : 0;
    }
    memset(tile->window + filled, 0, (size_t)(tile->floats - filled) * sizeof(float));
    if (pk_ranges_size(problem->rank, cells.axes + PK_SPACE) > 0)
        pk_copy_input(problem, tile->operands, &cells, &to);
    tile->loaded = input;
}

static pk_fft_job job_of(const pk_fft_tile *tile) {
    const pk_filter *filter = tile->problem->filter;
    pk_fft_job job = pk_fft_job_over(tile->setup->spectra->transform, 1, tile->window, tile->work);
    job.spectra = pk_is_depthwise(filter) ? tile->work : tile->spectra;
    job.slots = filter->inputs;
    return job;
}

void pk_fft_analyse(pk_fft_tile *tile, int64_t input) {
    const pk_transform *transform = tile->setup->spectra->transform;
    pk_fft_job job = job_of(tile);
    job.newest = input;
    if (!pk_is_depthwise(tile->problem->filter))
        pk_transform_run(transform, &job, (pk_range){0, transform->step_count}, PK_FFT_ANALYSE);
}

void pk_fft_synthesise(pk_fft_tile *tile, pk_range inputs, int64_t output, int version) {
    const pk_filter *filter = tile->problem->filter;
    const pk_spectra *spectra = tile->setup->spectra;
    pk_fft_job job = job_of(tile);
    job.newest = inputs.begin;
    job.partitions = inputs;
    job.taps.data = spectra->values +
                    (version * pk_filter_channels(filter) + output) * filter->inputs * tile->floats;
    job.output.data = tile->window;
    job.kept = (pk_range){0, tile->length};
    pk_transform_run(spectra->transform, &job, (pk_range){0, spectra->transform->step_count},
                     PK_FFT_SYNTHESISE | (pk_is_depthwise(filter) ? PK_FFT_ANALYSE : 0));
    tile->loaded = -1;
}

static void set_bits(uint64_t *bits, pk_range range) {
    for (int64_t word = range.begin / 64; word * 64 < range.end; word++)
        bits[word] |= UINT64_MAX << pk_max(0, range.begin - word * 64) &
                      UINT64_MAX >> pk_max(0, word * 64 + 64 - range.end);
}

/* Sets the length and the places, for the tile's sizes. */
static void lay_out(pk_fft_tile *tile, const int64_t *outputs) {
    int last = tile->problem->rank - 1;
    pk_range rows[PK_MAX_SPATIAL];
    int64_t steps[PK_MAX_SPATIAL];
    int64_t at[PK_MAX_SPATIAL] = {0};
    for (int a = 0; a <= last; a++) {
        rows[a] = (pk_range){0, outputs[a]};
        steps[a] = tile->axes[a].stride * tile->strides[a];
    }
    tile->length = length_for(tile, outputs);
    memset(tile->places, 0, (size_t)pk_ceil_div(tile->floats, 64) * sizeof(uint64_t));
    do {
        int64_t first = pk_dot(last, at, steps);
        set_bits(tile->places, (pk_range){first, first + (outputs[last] - 1) * steps[last] + 1});
    } while (pk_next_point(last, rows, at));
}

/* What all of a tile's input channels that share their transforms have in common. */
typedef struct {
    bool has_some, are_whole, has_negative;
} survey;

/* Transforms an input channel, unless it needs the careful way. */
static void take_input(pk_fft_tile *tile, int64_t input, survey *seen) {
    const pk_filter *filter = tile->problem->filter;
    const pk_peaks_kernels *peaks = tile->problem->kernels->peaks;
    pk_fft_load(tile, input);
    float peak = peaks->largest(tile->window, tile->floats);
    bool is_whole = filter->traits.whole && peaks->all_whole(tile->window, tile->floats, 0x1p24F);
    bool is_signed = !filter->traits.sign || peaks->any_negative(tile->window, tile->floats);
    float spread = is_signed ? tile->setup->spectra->spread : pk_fft_spread(1);
    bool rounds = is_whole && peak * filter->gain <= PK_MOST_ROUNDED_SUM;
    seen->has_negative |= is_signed;
    if (peak == 0 || (rounds && filter->inputs == 1) ||
        (rounds == is_whole && (!filter->traits.whole || peak <= 0x1p24F) &&
         pk_is_even(tile, peak, spread))) {
        seen->has_some |= peak != 0;
        seen->are_whole &= is_whole;
    } else {
        pk_add_carefully(tile, input, spread);
        tile->loaded = -1;
        if (filter->inputs == 1)
            return;
        memset(tile->window, 0, (size_t)tile->floats * sizeof(float));
    }
    pk_fft_analyse(tile, input);
}

/* Leaves an output channel's sums in the window. */
static void sum_output(pk_fft_tile *tile, int64_t output, survey seen) {
    const pk_filter *filter = tile->problem->filter;
    const pk_kernels *kernels = tile->problem->kernels;
    if (seen.has_some)
        pk_fft_synthesise(tile, (pk_range){0, filter->inputs}, output, 0);
    else
        memset(tile->window, 0, (size_t)tile->length * sizeof(float));
    if (seen.has_some && seen.are_whole)
        kernels->peaks->round(tile->window, tile->length);
    if (tile->has_sums)
        kernels->fir->add(tile->window, tile->sums + output % filter->outputs * tile->length,
                          tile->length);
    if (!seen.has_negative)
        kernels->peaks->rectify(tile->window, tile->length, (float)filter->traits.sign);
}

static void store(const pk_fft_tile *tile, int64_t output, const pk_box *box) {
    int last = PK_SPACE + tile->problem->rank - 1;
    pk_box stored = {{tile->outputs.axes[PK_BATCH], {output, output + 1}}};
    for (int a = PK_SPACE; a <= last; a++)
        stored.axes[a] = pk_range_clip(tile->outputs.axes[a], box->axes[a]);
    int64_t at[PK_BOX_RANK];
    pk_sums sums = {at, pk_range_size(stored.axes[last]), 1,
                    .step = tile->axes[last - PK_SPACE].stride};
    pk_first_point(last + 1, stored.axes, at);
    do {
        sums.from = tile->window;
        for (int a = PK_SPACE; a <= last; a++)
            sums.from += (at[a] - tile->outputs.axes[a].begin) * tile->axes[a - PK_SPACE].stride *
                         tile->strides[a - PK_SPACE];
        pk_store_sums(tile->problem, tile->operands, &sums);
    } while (pk_next_point(last, stored.axes, at));
}

static void run_tile(pk_fft_tile *tile, const pk_box *box) {
    const pk_filter *filter = tile->problem->filter;
    pk_range channels = tile->outputs.axes[PK_CHANNEL];
    survey seen = {.are_whole = filter->traits.whole};
    tile->first_input = channels.begin / filter->outputs * filter->inputs;
    tile->loaded = -1;
    tile->has_sums = false;
    for (int64_t input = 0; input < filter->inputs; input++)
        take_input(tile, input, &seen);
    for (int64_t output = channels.begin; output < channels.end; output++) {
        sum_output(tile, output, seen);
        store(tile, output, box);
    }
}

void pk_fft_run(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                const pk_box *box, char *scratch) {
    pk_fft_tile tile = {problem, &choice->fft, operands};
    start(&tile, choice, scratch);
    int64_t sizes[PK_BOX_RANK] = {1, problem->filter->outputs};
    int64_t laid_out[PK_MAX_SPATIAL] = {0};
    pk_box tiles = *box;
    tiles.axes[PK_CHANNEL].begin = pk_round_down(box->axes[PK_CHANNEL].begin, sizes[PK_CHANNEL]);
    for (int a = 0; a < problem->rank; a++) {
        pk_range range = box->axes[PK_SPACE + a];
        int64_t size = sizes[PK_SPACE + a] = choice->tile[a];
        tiles.axes[PK_SPACE + a] =
            (pk_range){pk_round_down(range.begin, size),
                       pk_min(pk_round_up(range.end, size), problem->axes[a].output)};
    }
    for (pk_blocks each = pk_blocks_of(PK_SPACE + problem->rank, &tiles, sizes);
         pk_next_block(&each);) {
        int64_t outputs[PK_MAX_SPATIAL] = {0};
        for (int a = 0; a < problem->rank; a++)
            outputs[a] = pk_range_size(each.box.axes[PK_SPACE + a]);
        if (memcmp(outputs, laid_out, sizeof outputs) != 0)
            lay_out(&tile, memcpy(laid_out, outputs, sizeof outputs));
        tile.outputs = each.box;
        tile.outputs.axes[PK_CHANNEL] =
            pk_range_clip(each.box.axes[PK_CHANNEL], box->axes[PK_CHANNEL]);
        run_tile(&tile, box);
    }
}
