/* Without dot products, x86 adds two byte products in 16 bits. That is exact unless the two weights
 * share a sign and their magnitudes pass 128 together. Trained weights have few such pairs. */
#include <string.h>

#include "src/base/memory.h"
#include "src/conv/quantized/quantized.h"

enum { WORD = sizeof(float), MOST_PAIR = INT16_MAX / UINT8_MAX };

static bool can_saturate(const int8_t *pair) {
    return (unsigned)(pair[0] + pair[1] + MOST_PAIR) > 2 * MOST_PAIR;
}

/* The words are `step` apart. */
static bool has_excess(const float *words, int64_t count, int64_t step) {
    int found = 0;
    for (int64_t i = 0; i < count; i++) {
        uint32_t word = 0;
        memcpy(&word, words + i * step, sizeof word);
        word ^= 0x80808080U; /* each weight plus 128 */
        uint32_t sums = (word & 0x00FF00FFU) + (word >> 8 & 0x00FF00FFU);
        found |= ((sums & 0xFFFF) - (256 - MOST_PAIR) > 2 * MOST_PAIR) |
                 ((sums >> 16) - (256 - MOST_PAIR) > 2 * MOST_PAIR);
    }
    return found;
}

double pk_excess_share(const void *words, int64_t channels, int64_t depth) {
    int64_t steps = 0;
    for (int64_t k = 0; k < depth; k++)
        steps += has_excess((const float *)words + k, channels, depth);
    return (double)steps / (double)depth;
}

static void split_row(int8_t *row, int8_t *excess, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i += 2)
        if (can_saturate(row + i)) {
            excess[i + 1] = row[i + 1];
            row[i + 1] = 0;
        }
}

/* The panels, the excess and its list share one allocation, so that a run can reach any row. */
pk_status pk_move_excess(pk_filter *filter) {
    int64_t depth = pk_filter_depth(filter);
    int64_t pitch = filter->pitch;
    int64_t panels = pk_ceil_div(filter->groups, filter->bundle) * filter->panels_per_bundle;
    int64_t rows = 0;
    for (int64_t row = 0; row < panels * depth; row++)
        rows += has_excess(filter->weights + row * pitch, pitch, 1);
    if (rows == 0)
        return PK_OK;
    int64_t floats = pk_round_up((panels * depth + rows) * pitch + PK_MAX_LANES, PK_LINE_FLOATS);
    size_t bytes = (size_t)floats * WORD + (size_t)(panels + 1 + rows) * sizeof(int64_t);
    float *weights = pk_alloc_zeroed(bytes, 1);
    PK_TRY(pk_check_memory(weights));
    memcpy(weights, filter->weights, filter->bytes);
    pk_free(filter->weights);
    int64_t *list = (int64_t *)(weights + floats);
    float *excess = weights + panels * depth * pitch;
    filter->weights = weights;
    filter->bytes = bytes;
    filter->excess = list;
    filter->excess_rows = excess;
    int64_t entry = list[0] = panels + 1;
    for (int64_t panel = 0; panel < panels; list[++panel] = entry) {
        for (int64_t k = 0; k < depth; k++, weights += pitch)
            if (has_excess(weights, pitch, 1)) {
                split_row((int8_t *)weights, (int8_t *)excess, pitch * WORD);
                excess += pitch;
                list[entry++] = k;
            }
        filter->most_excess = pk_max(filter->most_excess, entry - list[panel]);
    }
    return PK_OK;
}

/* The panel's first entry whose step is that one or a later one. */
static int64_t first_entry(const pk_filter *filter, pk_panel panel, int64_t step) {
    int64_t low = filter->excess[panel.index];
    for (int64_t high = filter->excess[panel.index + 1]; low < high;) {
        int64_t middle = (low + high) / 2;
        if (filter->excess[middle] < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const float *row_of(const pk_filter *filter, pk_panel panel, int64_t entry) {
    return filter->excess_rows + (entry - filter->excess[0]) * filter->pitch + panel.lane;
}

const float *pk_excess_at(const pk_filter *filter, pk_panel panel, int64_t step) {
    if (!filter->excess)
        return NULL;
    int64_t entry = first_entry(filter, panel, step);
    bool exists = entry < filter->excess[panel.index + 1] && filter->excess[entry] == step;
    return exists ? row_of(filter, panel, entry) : NULL;
}

void pk_add_excess(const pk_filter *filter, pk_panel panel, pk_tile_job *job) {
    const float *weights = pk_panel_weights(filter, panel);
    bool by_row = job->bias_by_row; /* the scalars are then the weights */
    int64_t stride = (by_row ? job->scalar_step : job->vector_step) / filter->pitch;
    int64_t input_step = by_row ? job->vector_step : job->scalar_step;
    int64_t end = filter->excess[panel.index + 1];
    for (const pk_run *run = job->runs, *last = run + job->run_count; run < last; run++) {
        int64_t first = (by_row ? run->scalar : run->vector) / filter->pitch;
        for (int64_t entry = first_entry(filter, panel, first);
             entry < end && filter->excess[entry] < first + run->count * stride; entry++) {
            int64_t steps = filter->excess[entry] - first;
            int64_t turns = pk_floor_div(steps, stride);
            int64_t input = (by_row ? run->vector : run->scalar) + turns * input_step;
            int64_t row = row_of(filter, panel, entry) - weights;
            if (turns * stride == steps)
                job->runs[job->run_count++] =
                    by_row ? (pk_run){row, input, 1} : (pk_run){input, row, 1};
        }
    }
}
