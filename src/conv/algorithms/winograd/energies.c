/* A form's table of squared weights, which the guard judges its output channels by. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "src/base/memory.h"
#include "src/conv/algorithms/winograd/form.h"

/* Output channels that are summed together. */
enum { STRIDE = 16 };

/* The rows lie too far apart for the hardware to prefetch them. */
enum { AHEAD = 32 };

typedef double lanes[STRIDE];

/* The squares of `count` channels' weights: for each input channel, summed over the taps; and for
 * each tap, of the weights' sum over the input channels. */
typedef struct {
    lanes *by_input;
    lanes of_sums;
    int64_t count;
} squares;

/* The usual count gets a copy of constant size. */
static void copy_lanes(float *to, const float *from, int64_t count) {
    if (count == STRIDE)
        memcpy(to, from, STRIDE * sizeof(float));
    else
        memcpy(to, from, (size_t)count * sizeof(float));
}

static void add_tap(const pk_filter *filter, const float *weights, squares *sums) {
    lanes total = {0};
    for (int64_t input = 0; input < filter->inputs; input++, weights += filter->pitch) {
        __builtin_prefetch(weights + AHEAD * filter->pitch);
        float row[STRIDE] = {0};
        copy_lanes(row, weights, sums->count);
#pragma GCC unroll 4
        for (int lane = 0; lane < STRIDE; lane++) {
            sums->by_input[input][lane] += (double)row[lane] * row[lane];
            total[lane] += row[lane];
        }
    }
    for (int lane = 0; lane < STRIDE; lane++)
        sums->of_sums[lane] += total[lane] * total[lane];
}

static void add_live_taps(const pk_form *form, const float *weights, squares *sums) {
    const pk_filter *filter = form->filter;
    pk_range live[PK_MAX_SPATIAL];
    int64_t tap[PK_MAX_SPATIAL];
    for (int a = 0; a < filter->rank; a++)
        live[a] = form->axes[PK_MAX_SPATIAL - filter->rank + a].live;
    pk_first_point(filter->rank, live, tap);
    do {
        int64_t number = 0;
        for (int a = 0; a < filter->rank; a++)
            number = number * filter->kernel[a] + tap[a];
        add_tap(filter, weights + number * filter->inputs * filter->pitch, sums);
    } while (pk_next_point(filter->rank, live, tap));
}

/* Each output channel's squares are scaled to a sum of 1, which keeps the guard's sums in range.
 * Weights that mostly share a sign make the partial sums, and so their rounding errors, larger than
 * the squares alone would say; the channel's gain allows for that. */
static void store(const squares *sums, const pk_energy_table *table, int64_t first) {
    lanes scales = {0};
    for (int64_t input = 0; input < table->inputs; input++)
        for (int lane = 0; lane < STRIDE; lane++)
            scales[lane] += sums->by_input[input][lane];
    for (int64_t lane = 0; lane < sums->count; lane++) {
        scales[lane] = scales[lane] > 0 ? 1 / scales[lane] : 0;
        ((float *)table->gains)[first + lane] =
            (float)fmax(1, sums->of_sums[lane] * scales[lane] / 2);
    }
    for (int64_t input = 0; input < table->inputs; input++) {
        float row[STRIDE];
        for (int lane = 0; lane < STRIDE; lane++) {
            double square = sums->by_input[input][lane] * scales[lane];
            double least = square > 0 ? FLT_MIN : 0;
            row[lane] = (float)(square > least ? square : least);
        }
        copy_lanes((float *)table->weights + input * table->pitch + first, row, sums->count);
    }
}

pk_status pk_form_fill_energies(pk_form *form) {
    const pk_filter *filter = form->filter;
    lanes *by_input = pk_alloc((size_t)filter->inputs, sizeof(lanes));
    PK_TRY(pk_check_memory(by_input));
    for (int64_t channel = 0; channel < pk_filter_channels(filter);) {
        pk_panel panel = pk_filter_panel(filter, channel);
        pk_channel_set set = pk_form_set(form, channel);
        int64_t end = pk_min(channel + STRIDE, pk_min(panel.group_end, set.channels.end));
        squares sums = {memset(by_input, 0, (size_t)filter->inputs * sizeof(lanes)),
                        .count = end - channel};
        add_live_taps(form, pk_panel_weights(filter, panel), &sums);
        store(&sums, &set.table, channel - set.channels.begin);
        channel = end;
    }
    pk_free(by_input);
    return PK_OK;
}
