/* A conv: checked parameters and packed weights. */
#ifndef PK_CONV_CONV_H
#define PK_CONV_CONV_H

#include <stdatomic.h>

#include "src/conv/filter.h"
#include "src/conv/phases.h"
#include "src/threads/lock.h"

struct pk_conv {
    /* The conv that keeps the weights alive, and whose lock and limits apply: itself, unless it was
     * derived from another. */
    pk_conv *owner;
    const pk_kernels *kernels;
    int rank;
    int64_t groups, in_channels, out_channels;
    pk_window window; /* resolved */
    pk_border border;
    pk_activation activation; /* resolved */
    const char *algorithm;    /* the library's own copy of the name */

    bool transposed;
    int64_t output_padding[PK_MAX_SPATIAL], output_size[PK_MAX_SPATIAL];

    /* An ordinary conv has one filter. A transposed one has a filter for each combination of
     * phase classes on its axes, in row-major order. */
    pk_filter *filters;
    int64_t filter_count;
    void *bias;   /* repeated for each merged phase, with a vector to spare; or NULL */
    void *scales; /* floats, laid out in the same way */
    struct pk_quantized *quantized; /* or NULL; with it, the bias is int32 */
    size_t packed_bytes;

    /* A variant has a copy of the fields above, and owns nothing that they point to. */
    atomic_long references; /* the caller's, and one per plan and per variant */
    bool is_variant;
    pk_lock planning; /* guards the filters' forms, and `enlarged` */
    atomic_size_t form_bytes;
    size_t form_limit, spectra_limit; /* on form_bytes, for Winograd's forms and for spectra */
    bool was_planned;
    bool has_own_limit;        /* the caller set a transform_limit */
    atomic_llong *shared_room; /* or NULL: bytes that are left for the forms of several convs */
    struct pk_enlarged *enlarged;
};

static inline void pk_conv_retain(pk_conv *conv) {
    atomic_fetch_add(&conv->references, 1);
}

/* The bytes of further transformed weights that fit under one of an owner's limits. */
static inline size_t pk_conv_room(const pk_conv *owner, size_t limit) {
    size_t room = limit > owner->form_bytes ? limit - owner->form_bytes : 0;
    size_t shared = owner->shared_room ? (size_t)pk_max(*owner->shared_room, 0) : room;
    return shared < room ? shared : room;
}

static inline void pk_conv_charge(pk_conv *owner, size_t bytes) {
    owner->form_bytes += bytes;
    if (owner->shared_room)
        *owner->shared_room -= (long long)bytes;
}

/* Phases merge on the last axis, where they are neighbours in a channels-last output. */
static inline pk_phasing pk_conv_phasing(const pk_conv *conv, int a) {
    const pk_window *window = &conv->window;
    return (pk_phasing){window->kernel[a], window->stride[a], window->dilation[a],
                        a == conv->rank - 1 && conv->groups == 1 && window->dilation[a] == 1};
}

/* A transposed conv's filter `index` has these classes, one per axis. */
void pk_conv_phase_classes(const pk_conv *conv, int64_t index, pk_phase_class *classes);

/* Checks an input, and gives each spatial axis. For a transposed conv, pad_before is the number
 * of outputs that are cropped from the start. */
pk_status pk_conv_axes(const pk_conv *conv, const pk_layout *input, pk_axis *axes);

/* planning/plan.c: the cycles of the plan that pk_conv_plan would make. It transforms no weights.
 */
pk_status pk_conv_estimate(pk_conv *conv, const pk_conv_plan_desc *desc, double *cycles);

/* Makes a quantized conv's new plan end each box with a plan that works in place, such as a table.
 * It then owns that plan. */
void pk_conv_plan_end_with(pk_plan *base, pk_plan *last);

/* weights.c: a caller's weights, as float32. */

typedef struct pk_weights {
    const float *first; /* element 0 */
    pk_shape shape;
    float *converted; /* for pk_free; NULL when they were float32 already */
} pk_weights;

/* Takes a checked descriptor. Quantized weights come less their zero points. */
pk_status pk_weights_read(const pk_conv_desc *desc, pk_conv *conv, pk_weights *weights);

#endif
