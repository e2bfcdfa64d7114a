#include "src/conv/derive.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "src/base/error.h"
#include "src/geometry/box.h"

pk_status pk_conv_repad(pk_conv *conv, const int64_t *before, const int64_t *after,
                        pk_border border, pk_conv **result) {
    pk_window window = conv->window;
    window.padding = PK_PAD_EXPLICIT;
    memcpy(window.pad_before, before, (size_t)conv->rank * sizeof *before);
    memcpy(window.pad_after, after, (size_t)conv->rank * sizeof *after);
    pk_conv *made = pk_alloc(1, sizeof *made);
    PK_TRY(pk_check_memory(made));
    *made = (pk_conv){.references = 1};
    memcpy(made, conv, offsetof(pk_conv, references));
    made->window = window;
    made->border = border;
    made->is_variant = true;
    pk_conv_retain(made->owner);
    *result = made;
    return PK_OK;
}

static bool can_enlarge(const pk_conv *conv, const pk_enlargement *how) {
    bool can = !conv->transposed && !conv->quantized && conv->groups == 1 &&
               conv->filters->largest < 0x1p60F;
    for (int a = 0; a < conv->rank; a++)
        can &= conv->window.stride[a] == 1 && conv->window.dilation[a] == 1 &&
               (how->kind == PK_INPUT_REPEATED || how->factors[a] > 1);
    return can;
}

static int64_t phase_count(const pk_conv *conv, const pk_enlargement *how) {
    int64_t phases = 1;
    for (int a = 0; a < conv->rank; a++)
        phases *= how->factors[a];
    return phases;
}

/* The channel of `conv` that gives one of the `channels` of the result, in that phase. */
static int64_t source_channel(const pk_conv *conv, const pk_enlargement *how, int64_t channels,
                              int64_t channel, int64_t phase) {
    if (how->kind == PK_INPUT_REPEATED)
        return channel;
    return how->kind == PK_PHASES_OUTERMOST ? phase * channels + channel
                                            : channel * phase_count(conv, how) + phase;
}

/* The weights of the transposed conv, with the output channels innermost and then the inputs. */
static pk_shape enlarged_shape(const pk_conv *conv, const pk_enlargement *how) {
    bool repeats = how->kind == PK_INPUT_REPEATED;
    pk_shape shape = {.rank = PK_SPACE + conv->rank, .has_strides = true};
    shape.dims[0] = conv->in_channels;
    shape.dims[1] = shape.strides[0] = conv->out_channels / (repeats ? 1 : phase_count(conv, how));
    shape.strides[1] = 1;
    int64_t stride = shape.dims[0] * shape.dims[1];
    for (int a = conv->rank - 1; a >= 0; a--) {
        int64_t taps = conv->window.kernel[a];
        shape.dims[PK_SPACE + a] = repeats ? taps + how->factors[a] - 1 : taps * how->factors[a];
        shape.strides[PK_SPACE + a] = stride;
        stride *= shape.dims[PK_SPACE + a];
    }
    return shape;
}

/* Where a tap of `conv` lands among the transposed weights, for one phase. Both are numbered in
 * row-major order. A transposed kernel is mirrored. */
static int64_t landing(const pk_conv *conv, const pk_enlargement *how, const pk_shape *shape,
                       int64_t tap, int64_t phase) {
    int64_t offset = 0;
    for (int a = conv->rank - 1; a >= 0; a--) {
        int64_t taps = conv->window.kernel[a];
        int64_t factor = how->factors[a];
        int64_t mirrored = (taps - 1 - tap % taps) * (how->kind == PK_INPUT_REPEATED ? 1 : factor);
        offset += (mirrored + phase % factor) * shape->strides[PK_SPACE + a];
        tap /= taps;
        phase /= factor;
    }
    return offset;
}

/* `sources` has room for a pointer to each of the result's channels. */
static void add_phase(const pk_conv *conv, const pk_enlargement *how, const pk_shape *shape,
                      int64_t phase, const float **sources, float *weights) {
    const pk_filter *filter = conv->filters;
    int64_t channels = shape->dims[1];
    for (int64_t c = 0; c < channels; c++)
        sources[c] = pk_panel_weights(
            filter, pk_filter_panel(filter, source_channel(conv, how, channels, c, phase)));
    for (int64_t tap = 0; tap < filter->taps; tap++) {
        float *to = weights + landing(conv, how, shape, tap, phase);
        for (int64_t k = tap * filter->inputs; k < (tap + 1) * filter->inputs; k++)
            for (int64_t c = 0; c < channels; c++)
                *to++ += sources[c][k * filter->pitch];
    }
}

/* Each filter of `made` is a row of phases along the last axis, and takes their own biases. */
static pk_status give_biases(const pk_conv *conv, const pk_enlargement *how, pk_conv *made) {
    int64_t channels = made->out_channels;
    float *bias = made->bias =
        pk_alloc_zeroed((size_t)(conv->out_channels + conv->kernels->lanes), sizeof(float));
    PK_TRY(pk_check_memory(bias));
    for (int64_t i = 0; i < conv->out_channels; i++)
        bias[i] = ((const float *)
                       conv->bias)[source_channel(conv, how, channels, i % channels, i / channels)];
    for (int64_t f = 0; f < made->filter_count; f++) {
        pk_phase_class classes[PK_MAX_SPATIAL];
        pk_conv_phase_classes(made, f, classes);
        int64_t phase = 0;
        for (int a = 0; a < conv->rank; a++)
            phase = phase * how->factors[a] + classes[a].phase;
        made->filters[f].bias = bias + phase * channels;
    }
    return PK_OK;
}

static pk_status pack(const pk_conv *conv, const pk_enlargement *how, const pk_shape *shape,
                      pk_conv **made) {
    bool repeats = how->kind == PK_INPUT_REPEATED;
    float *weights = pk_alloc_zeroed((size_t)pk_shape_size(shape), sizeof(float));
    const float **sources = pk_alloc((size_t)shape->dims[1], sizeof *sources);
    pk_status status = weights && sources ? PK_OK : PK_NO_MEMORY;
    for (int64_t phase = 0; status == PK_OK && phase < phase_count(conv, how); phase++)
        add_phase(conv, how, shape, phase, sources, weights);
    pk_conv_desc desc = {weights,
                         *shape,
                         .bias = repeats ? conv->bias : NULL,
                         .activation = conv->activation,
                         .transposed = true,
                         .algorithm = conv->algorithm,
                         .isa = conv->kernels->isa};
    memcpy(desc.window.stride, how->factors, sizeof how->factors);
    if (status == PK_OK)
        status = pk_conv_create(&desc, made);
    pk_free(weights);
    pk_free(sources);
    return status == PK_OK && conv->bias && !repeats ? give_biases(conv, how, *made) : status;
}

static pk_status find_or_add(pk_conv *conv, const pk_enlargement *how, pk_conv **result) {
    for (const pk_enlarged *kept = conv->enlarged; kept; kept = kept->next)
        if (kept->how.kind == how->kind &&
            memcmp(kept->how.factors, how->factors, sizeof how->factors) == 0) {
            *result = kept->conv;
            return PK_OK;
        }
    pk_shape shape = enlarged_shape(conv, how);
    if ((size_t)pk_shape_size(&shape) * sizeof(float) > pk_conv_room(conv, conv->form_limit))
        return PK_OK;
    pk_conv *made = NULL;
    pk_status status = pack(conv, how, &shape, &made);
    pk_enlarged *kept = status == PK_OK ? pk_alloc(1, sizeof *kept) : NULL;
    if (!kept) {
        pk_conv_destroy(made);
        return status == PK_OK ? PK_NO_MEMORY : status;
    }
    pk_conv_charge(conv, made->packed_bytes);
    made->owner = conv;
    *kept = (pk_enlarged){conv->enlarged, *how, made};
    __atomic_store_n(&conv->enlarged, kept, __ATOMIC_RELEASE); /* for a forked child */
    *result = made;
    return PK_OK;
}

pk_status pk_conv_enlarged(pk_conv *conv, const pk_enlargement *how, pk_conv **result) {
    *result = NULL;
    if (!can_enlarge(conv, how))
        return PK_OK;
    (void)pk_lock_acquire(&conv->owner->planning);
    pk_status status = find_or_add(conv->owner, how, result);
    pk_lock_release(&conv->owner->planning);
    return status;
}
