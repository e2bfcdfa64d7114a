#include "src/conv/filter.h"

#include <string.h>

#include "kernels/broadcast/tile.h"
#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/shape/copy.h"

static void lay_out(pk_filter *filter, const pk_kernels *kernels) {
    int64_t lanes = kernels->lanes;
    int64_t widest = pk_max(filter->inputs, filter->outputs);
    filter->bundle = pk_clamp(lanes / widest, 1, filter->groups);
    int64_t channels = filter->bundle * filter->outputs;
    int64_t vectors = pk_even_piece(pk_ceil_div(channels, lanes), kernels->tile->max_vectors);
    filter->panel_width = pk_min(channels, vectors * lanes);
    filter->panels_per_bundle = pk_ceil_div(channels, filter->panel_width);
    filter->pitch = vectors * lanes;
    while (filter->pitch >= 2 * channels)
        filter->pitch /= 2;
}

static int64_t count_panels(const pk_filter *filter) {
    return pk_ceil_div(filter->groups, filter->bundle) * filter->panels_per_bundle;
}

/* Whether each output channel's weights are dense, as [input][tap], with too few taps to fill the
 * tiles of a transposition. */
static bool has_short_taps(const pk_filter *filter, const pk_filter_source *source) {
    bool is_dense = source->input == filter->taps;
    int64_t stride = 1;
    for (int a = filter->rank - 1; a >= 0; stride *= filter->kernel[a--])
        is_dense &= filter->kernel[a] == 1 || source->taps[a] == stride;
    return is_dense && filter->taps > 1 && filter->taps < 4;
}

/* Transposes the inputs and the taps as one axis, and then sorts the rows by their taps. */
static void pack_short_taps(const pk_filter *filter, const pk_kernels *kernels, int64_t count,
                            float *to, const float *from, int64_t output_stride) {
    enum { FLOATS = 3072 };
    _Alignas(PK_CACHE_LINE) float rows[FLOATS];
    int64_t taps = filter->taps;
    int64_t pitch = filter->pitch;
    int64_t most = FLOATS / (taps * pitch);
    for (int64_t first = 0; first < filter->inputs; first += most) {
        int64_t inputs = pk_min(most, filter->inputs - first);
        pk_copy_strided(kernels, sizeof(float), 2, (int64_t[]){inputs * taps, count}, rows,
                        (int64_t[]){pitch, 1}, from + first * taps, (int64_t[]){1, output_stride});
        pk_copy_strided(kernels, sizeof(float), 3, (int64_t[]){taps, inputs, count},
                        to + first * pitch, (int64_t[]){filter->inputs * pitch, pitch, 1}, rows,
                        (int64_t[]){pitch, taps * pitch, 1});
    }
}

/* Packs the output channels from `channel` to the end of its panel, its group or its phase,
 * whichever comes first. Returns that end. */
static int64_t pack_channels(pk_filter *filter, const pk_filter_source *source,
                             const pk_kernels *kernels, int64_t channel) {
    pk_panel panel = pk_filter_panel(filter, channel);
    int64_t per_phase = filter->outputs / source->phases;
    int64_t output = channel % per_phase;
    int64_t phase = channel % filter->outputs / per_phase;
    int64_t count = pk_min(panel.group_end - channel, per_phase - output);
    int64_t offset = panel.group * source->group + phase * source->phase + output * source->output;
    if (has_short_taps(filter, source) && pk_min(count, filter->inputs) >= PK_LINE_FLOATS) {
        pack_short_taps(filter, kernels, count, pk_panel_weights(filter, panel),
                        source->weights + offset, source->output);
        return channel + count;
    }

    int rank = filter->rank;
    int64_t dims[PK_MAX_RANK];
    int64_t from[PK_MAX_RANK];
    int64_t to[PK_MAX_RANK];
    memcpy(dims, filter->kernel, sizeof filter->kernel);
    memcpy(from, source->taps, sizeof source->taps);
    dims[rank] = filter->inputs;
    from[rank] = source->input;
    to[rank] = filter->pitch;
    dims[rank + 1] = count;
    from[rank + 1] = source->output;
    to[rank + 1] = 1;
    for (int a = rank; a > 0; a--)
        to[a - 1] = to[a] * dims[a];
    pk_copy_strided(kernels, sizeof(float), rank + 2, dims, pk_panel_weights(filter, panel), to,
                    source->weights + offset, from);
    return channel + count;
}

pk_status pk_filter_pack(pk_filter *filter, const pk_filter_source *source,
                         const pk_kernels *kernels) {
    lay_out(filter, kernels);
    size_t count =
        (size_t)(count_panels(filter) * pk_filter_depth(filter) * filter->pitch + kernels->lanes);
    filter->weights = pk_alloc(count, sizeof(float));
    PK_TRY(pk_check_memory(filter->weights));
    /* Full panels leave only the last vector to be zeroed. */
    bool is_full = count_panels(filter) * filter->pitch == pk_filter_channels(filter);
    size_t spare = is_full ? (size_t)kernels->lanes : count;
    memset(filter->weights + count - spare, 0, spare * sizeof(float));
    filter->bytes = count * sizeof(float);
    for (int64_t channel = 0; channel < pk_filter_channels(filter);)
        channel = pack_channels(filter, source, kernels, channel);
    return PK_OK;
}
