/* The packed weights of one ordinary convolution. A transposed one has a filter per phase. */
#ifndef PK_CONV_FILTER_H
#define PK_CONV_FILTER_H

#include "common/integer.h"
#include "kernels/table.h"
#include "patchkern/conv.h"
#include "src/base/memory.h"
#include "src/base/traits.h"

/* The transformed copies of a filter's weights, as a list for each algorithm that has some. */
typedef struct pk_forms {
    struct pk_form *winograd;
    struct pk_spectra *spectra;
    float *matrix; /* scatter has only this one */
} pk_forms;

/* A group with at most this many pairs of an input and an output channel has few spectra. */
enum { PK_FEW_SPECTRA = 4 };

/* A depthwise kernel as a product of one factor for each axis. */
typedef struct pk_factors {
    float *values; /* `count` for each channel; NULL if some channel has no such factors */
    int64_t count;
    bool vary[PK_MAX_SPATIAL]; /* otherwise they are constant, and 1 on all but the last axis */
    bool differ;               /* between channels, or the bias does */
} pk_factors;

/* The weights lie in panels, each [tap][input channel of the group][output channel], whose rows
 * are `pitch` floats apart. A panel holds part of one group or, where groups are small, a bundle of
 * whole ones. The allocation is padded, so a whole vector may be read from any weight. */
typedef struct pk_filter {
    int rank;
    int64_t kernel[PK_MAX_SPATIAL], taps;
    int64_t groups, inputs, outputs; /* channels are per group */
    int64_t bundle;
    int64_t panel_width, pitch, panels_per_bundle;
    float *weights;
    size_t bytes;
    const void *bias;    /* the conv's, or NULL; floats, or int32 if it is quantized */
    const float *scales; /* a quantized conv's, or NULL */
    float largest;       /* the weights' largest magnitude; infinite when one is not finite */
    pk_traits traits;
    bool skips;  /* the kernel that skips zeros can take some of its panels */
    double gain; /* of whole weights, the largest sum of an output channel's magnitudes */
    /* The size of the sums over the input channels when those are equal, as a share of the sum of
     * the weights' magnitudes: about 1 / sqrt(depth) for noise, and 1 / sqrt(taps) for one sign. */
    double coherence;
    pk_factors factors;
    pk_forms forms;
    struct pk_word_filter *words; /* what a quantized conv's algorithms run in its place */
    /* The rest is for such filters of words. */
    const int32_t *tap_sums; /* running sums of the weights, for pk_live_bias; or NULL */
    int32_t slot_zero;
    const int32_t *wide_bias; /* the plain bias, if that can take a sum past int32; or NULL */
    /* Panel p's steps that have an excess are entries excess[p] to excess[p + 1] of that same list.
     */
    const int64_t *excess;
    const float *excess_rows;
    int64_t most_excess; /* in any panel */
    bool is_exact;       /* it is a word filter's `pairs`, and its sums do not round */
} pk_filter;

/* Where a filter's weights are among the caller's. A group's output channels are those of
 * `phases` merged phases, one phase after another. */
typedef struct pk_filter_source {
    const float *weights;
    int64_t group, phase, output, input, taps[PK_MAX_SPATIAL]; /* strides */
    int64_t phases;
} pk_filter_source;

/* Packs a filter whose rank, kernel, taps, groups, inputs and outputs are set. */
pk_status pk_filter_pack(pk_filter *filter, const pk_filter_source *source,
                         const pk_kernels *kernels);

/* study.c: sets all that follows from the values of a packed filter of floats, `largest` to
 * `factors`. */
pk_status pk_filter_study(pk_filter *filter, const pk_kernels *kernels);

/* Where an output channel lies in the panels, and how far its panel goes on. */
typedef struct pk_panel {
    int64_t index, lane;
    int64_t group;
    int64_t end;       /* of the panel's channels */
    int64_t group_end; /* of those that are in this group too */
} pk_panel;

static inline int64_t pk_filter_depth(const pk_filter *filter) {
    return filter->taps * filter->inputs;
}

/* The chain for a kernel's job, or 0 where the whole sum is short enough for one accumulator. */
static inline int64_t pk_filter_chain(const pk_filter *filter) {
    int64_t longest = pk_longest_chain(filter->traits);
    return pk_filter_depth(filter) > longest ? longest : 0;
}

static inline bool pk_is_depthwise(const pk_filter *filter) {
    return filter->inputs == 1 && filter->outputs == 1;
}

static inline int64_t pk_filter_channels(const pk_filter *filter) {
    return filter->groups * filter->outputs;
}

/* The groups that those output channels are in, once they are widened to multiples of `grain`. */
static inline pk_range pk_groups_of(const pk_filter *filter, pk_range channels, int64_t grain) {
    if (filter->groups == 1)
        return (pk_range){0, 1};
    int64_t end = pk_ceil_div(pk_round_up(channels.end, grain), filter->outputs);
    return (pk_range){pk_floor_div(pk_round_down(channels.begin, grain), filter->outputs),
                      pk_min(end, filter->groups)};
}

/* The input channels of as many groups as hold that many output channels. */
static inline int64_t pk_inputs_for(const pk_filter *filter, int64_t outputs) {
    return pk_min(pk_ceil_div(outputs, filter->outputs), filter->groups) * filter->inputs;
}

static inline pk_panel pk_filter_panel(const pk_filter *filter, int64_t channel) {
    int64_t group = filter->groups > 1 ? channel / filter->outputs : 0;
    int64_t bundle = pk_floor_div(group, filter->bundle);
    int64_t first = bundle * filter->bundle * filter->outputs;
    int64_t within = filter->panels_per_bundle > 1 ? (channel - first) / filter->panel_width : 0;
    int64_t begin = first + within * filter->panel_width;
    int64_t limit = pk_min(first + filter->bundle * filter->outputs, pk_filter_channels(filter));
    int64_t end = pk_min(begin + filter->panel_width, limit);
    return (pk_panel){bundle * filter->panels_per_bundle + within, channel - begin, group, end,
                      pk_min(end, (group + 1) * filter->outputs)};
}

static inline float *pk_panel_weights(const pk_filter *filter, pk_panel panel) {
    return filter->weights + panel.index * pk_filter_depth(filter) * filter->pitch + panel.lane;
}

static inline const void *pk_filter_bias(const pk_filter *filter, int64_t channel) {
    return filter->bias ? (const char *)filter->bias + channel * (int64_t)sizeof(float) : NULL;
}

static inline const float *pk_factor_of(const pk_filter *filter, int64_t channel, int axis) {
    const float *factor = filter->factors.values + channel * filter->factors.count;
    for (int a = 0; a < axis; a++)
        factor += filter->kernel[a];
    return factor;
}

/* algorithms/separable/factors.c: sets the factors of a packed filter, if it has any. */
pk_status pk_find_factors(pk_filter *filter);

void pk_winograd_forms_free(struct pk_form *forms);
void pk_spectra_free(struct pk_spectra *list);

static inline void pk_forms_free(pk_forms forms) {
    pk_winograd_forms_free(forms.winograd);
    pk_spectra_free(forms.spectra);
    pk_free(forms.matrix);
}

#endif
