/* Making and destroying convs. */
#include "src/conv/conv.h"

#include <string.h>

#include "src/base/activation.h"
#include "src/base/isa.h"
#include "src/base/memory.h"
#include "src/conv/derive.h"
#include "src/conv/quantized/quantized.h"

enum { DEFAULT_FORM_LIMIT = 10 }; /* times the packed weights */

/* An FFT's spectra are as large as its tiles, however small the kernel is. */
enum { FEW_SPECTRA_BYTES = 32 << 20 };

/* This limit leaves room to pad the channels to whole vectors, and to count bytes, in an
 * int64. */
static const int64_t MAX_WEIGHTS = (int64_t)1 << 40;

static pk_status check_weights(const pk_conv_desc *desc) {
    const pk_shape *shape = &desc->weight_shape;
    PK_TRY(pk_layout_check("weight_shape", &(pk_layout){*shape, desc->weight_type, 0}));
    if (shape->rank <= PK_SPACE || shape->rank > PK_BOX_RANK)
        return pk_fail(PK_INVALID, "weight_shape: rank is %d; it must be 3 to %d", shape->rank,
                       PK_BOX_RANK);
    for (int a = 0; a < shape->rank; a++)
        PK_TRY(pk_check_element("weight_shape: dims", a, shape->dims[a], 1));
    if (pk_shape_size(shape) > MAX_WEIGHTS)
        return pk_fail(PK_TOO_LARGE, "weight_shape has %" PRId64 " elements; the limit is 2^40",
                       pk_shape_size(shape));
    PK_TRY(pk_check_strides("weight_shape", shape));
    pk_type type = desc->weight_type;
    if (!desc->quantization && type != PK_FLOAT32 && type != PK_FLOAT16 && type != PK_BFLOAT16)
        return pk_fail(PK_INVALID,
                       "weight_type is %s; it must be float32, float16 or bfloat16, unless "
                       "quantization is given",
                       pk_type_name(type));
    if ((uintptr_t)desc->weights % pk_type_size(type))
        return pk_fail(PK_INVALID, "weights is at %p, which is not aligned for %s", desc->weights,
                       pk_type_name(type));
    return pk_check_given("weights", desc->weights);
}

static pk_status read_channels(const pk_conv_desc *desc, pk_conv *conv) {
    const int64_t *dims = desc->weight_shape.dims;
    conv->groups = desc->groups ? desc->groups : 1;
    if (conv->groups < 0 || dims[0] % conv->groups)
        return pk_fail(PK_INVALID,
                       "groups is %" PRId64 "; it must be positive and divide the %" PRId64
                       " %s channels",
                       conv->groups, dims[0], desc->transposed ? "input" : "output");
    conv->in_channels = desc->transposed ? dims[0] : dims[1] * conv->groups;
    conv->out_channels = desc->transposed ? dims[1] * conv->groups : dims[0];
    return PK_OK;
}

static pk_status read_window(const pk_conv_desc *desc, pk_conv *conv) {
    pk_window window = desc->window;
    for (int a = 0; a < conv->rank; a++) {
        int64_t kernel = desc->weight_shape.dims[PK_SPACE + a];
        if (window.kernel[a] && window.kernel[a] != kernel)
            return pk_fail(PK_INVALID, "kernel[%d] is %" PRId64 ", but the weights have %" PRId64,
                           a, window.kernel[a], kernel);
        window.kernel[a] = kernel;
    }
    PK_TRY(pk_window_resolve(&window, conv->rank, &conv->window));
    if (window.padding >= PK_PAD_POOL_FLOOR)
        return pk_fail(PK_INVALID, "padding is %d, a mode that is for pooling",
                       (int)window.padding);
    if ((unsigned)desc->border > PK_BORDER_SYMMETRIC || (desc->border && desc->transposed))
        return pk_fail(PK_INVALID, "border is %d, which %s", (int)desc->border,
                       desc->transposed ? "a transposed convolution does not take" : "is unknown");
    conv->border = desc->border;
    return PK_OK;
}

static pk_status read_transposed_field(const char *name, const int64_t *given, const pk_conv *conv,
                                       int64_t *values) {
    for (int a = 0; a < conv->rank; a++) {
        PK_TRY(pk_check_element(name, a, given[a], 0));
        if (given[a] && !conv->transposed)
            return pk_fail(PK_INVALID, "%s[%d] is %" PRId64 ", but the conv is not transposed",
                           name, a, given[a]);
        values[a] = given[a];
    }
    return PK_OK;
}

static pk_status read_desc(const pk_conv_desc *desc, pk_conv *conv) {
    PK_TRY(check_weights(desc));
    conv->rank = desc->weight_shape.rank - PK_SPACE;
    conv->transposed = desc->transposed;
    PK_TRY(read_channels(desc, conv));
    PK_TRY(read_window(desc, conv));
    PK_TRY(
        read_transposed_field("output_padding", desc->output_padding, conv, conv->output_padding));
    PK_TRY(read_transposed_field("output_size", desc->output_size, conv, conv->output_size));
    PK_TRY(pk_activation_resolve(&desc->activation, &conv->activation));
    PK_TRY(pk_algorithm_resolve(desc->algorithm, &conv->algorithm));
    PK_TRY(pk_kernels_for(desc->isa, &conv->kernels));
    return desc->quantization ? pk_quantized_read(desc, conv) : PK_OK;
}

void pk_conv_phase_classes(const pk_conv *conv, int64_t index, pk_phase_class *classes) {
    for (int a = conv->rank - 1; a >= 0; a--) {
        pk_phasing phasing = pk_conv_phasing(conv, a);
        int64_t count = pk_phase_classes(&phasing);
        classes[a] = pk_phase_class_at(&phasing, index % count);
        index /= count;
    }
}

static pk_status pack_filter(pk_conv *conv, const pk_weights *weights, int64_t index) {
    const int64_t *strides = weights->shape.strides;
    pk_filter *filter = &conv->filters[index];
    *filter = (pk_filter){.rank = conv->rank,
                          .taps = 1,
                          .groups = conv->groups,
                          .inputs = conv->in_channels / conv->groups,
                          .outputs = conv->out_channels / conv->groups,
                          .bias = conv->bias,
                          .scales = conv->scales};
    pk_filter_source source = {.weights = weights->first,
                               .output = strides[conv->transposed],
                               .input = strides[!conv->transposed],
                               .phases = 1};
    if (conv->groups > 1)
        source.group = strides[0] * (conv->transposed ? filter->inputs : filter->outputs);
    pk_phase_class classes[PK_MAX_SPATIAL] = {0};
    if (conv->transposed)
        pk_conv_phase_classes(conv, index, classes);
    for (int a = 0; a < conv->rank; a++) {
        pk_phase_class all = {.phases = 1, .taps = conv->window.kernel[a], .tap_step = 1};
        const pk_phase_class *taps = conv->transposed ? &classes[a] : &all;
        filter->kernel[a] = taps->taps;
        filter->taps *= taps->taps;
        filter->outputs *= taps->phases;
        source.weights += taps->first_tap * strides[PK_SPACE + a];
        source.taps[a] = taps->tap_step * strides[PK_SPACE + a];
        source.phase = strides[PK_SPACE + a];
        source.phases = taps->phases;
    }
    PK_TRY(conv->quantized ? pk_word_filter_pack(conv, filter, &source)
                           : pk_filter_pack(filter, &source, conv->kernels));
    if (!conv->quantized)
        PK_TRY(pk_filter_study(filter, conv->kernels));
    conv->packed_bytes +=
        filter->bytes + (size_t)(filter->groups * filter->factors.count) * sizeof(float);
    return PK_OK;
}

static pk_status pack_filters(const pk_conv_desc *desc, pk_conv *conv) {
    int64_t count = 1;
    for (int a = 0; conv->transposed && a < conv->rank; a++) {
        pk_phasing phasing = pk_conv_phasing(conv, a);
        count *= pk_phase_classes(&phasing);
    }
    conv->filters = pk_alloc_zeroed((size_t)count, sizeof *conv->filters);
    PK_TRY(pk_check_memory(conv->filters));
    conv->filter_count = count;
    pk_weights weights;
    PK_TRY(pk_weights_read(desc, conv, &weights));
    pk_status status = PK_OK;
    for (int64_t i = 0; i < count && status == PK_OK; i++)
        status = pack_filter(conv, &weights, i);
    pk_free(weights.converted);
    return status;
}

/* Copies the bias or the scales, which have 4 bytes for each output channel, once for each
 * merged phase. */
static pk_status copy_table(const void *table, pk_conv *conv, void **copy) {
    if (!table)
        return PK_OK;
    pk_phasing last = pk_conv_phasing(conv, conv->rank - 1);
    int64_t phases = conv->transposed && last.merge ? pk_min(last.kernel, last.stride) : 1;
    size_t count = (size_t)(conv->out_channels * phases + conv->kernels->lanes);
    *copy = pk_alloc_zeroed(count, sizeof(float));
    PK_TRY(pk_check_memory(*copy));
    for (int64_t phase = 0; phase < phases; phase++)
        memcpy((uint32_t *)*copy + phase * conv->out_channels, table,
               (size_t)conv->out_channels * sizeof(float));
    conv->packed_bytes += count * sizeof(float);
    return PK_OK;
}

static pk_status fill(const pk_conv_desc *desc, pk_conv *conv) {
    PK_TRY(read_desc(desc, conv));
    const pk_quantization *quantization = desc->quantization;
    PK_TRY(copy_table(quantization ? (const void *)quantization->bias : desc->bias, conv,
                      &conv->bias));
    if (quantization && quantization->output.type != PK_INT32)
        PK_TRY(copy_table(conv->quantized->scales, conv, &conv->scales));
    PK_TRY(pack_filters(desc, conv));
    conv->form_limit =
        desc->transform_limit ? desc->transform_limit : DEFAULT_FORM_LIMIT * conv->packed_bytes;
    conv->has_own_limit = desc->transform_limit != 0;
    bool has_few = conv->filters->inputs * conv->filters->outputs <= PK_FEW_SPECTRA;
    conv->spectra_limit = desc->transform_limit || !has_few
                              ? conv->form_limit
                              : 2 * conv->form_limit + FEW_SPECTRA_BYTES;
    return PK_OK;
}

pk_status pk_conv_create(const pk_conv_desc *desc, pk_conv **conv) {
    PK_REQUIRE(desc, conv);
    pk_conv *made = pk_alloc(1, sizeof *made);
    PK_TRY(pk_check_memory(made));
    *made = (pk_conv){.owner = made, .references = 1};
    pk_status status = fill(desc, made);
    if (status == PK_OK)
        *conv = made;
    else
        pk_conv_destroy(made);
    return status;
}

static void free_conv(pk_conv *conv) {
    for (int64_t i = 0; i < conv->filter_count; i++) {
        pk_forms_free(conv->filters[i].forms);
        if (conv->filters[i].words)
            pk_forms_free(conv->filters[i].words->pairs.forms);
        pk_free(conv->filters[i].weights);
        pk_free(conv->filters[i].factors.values);
        pk_free(conv->filters[i].words);
    }
    pk_free(conv->filters);
    pk_free(conv->bias);
    pk_free(conv->scales);
    pk_free(conv->quantized);
    pk_free(conv);
}

static bool is_last_reference(pk_conv *conv) {
    return conv && atomic_fetch_sub(&conv->references, 1) == 1;
}

void pk_conv_destroy(pk_conv *conv) {
    if (!is_last_reference(conv))
        return;
    if (conv->is_variant) {
        pk_conv *owner = conv->owner;
        pk_free(conv);
        conv = owner;
        if (!is_last_reference(conv))
            return;
    }
    if (conv->shared_room)
        *conv->shared_room += (long long)conv->form_bytes;
    while (conv->enlarged) {
        pk_enlarged *kept = conv->enlarged;
        conv->enlarged = kept->next;
        free_conv(kept->conv);
        pk_free(kept);
    }
    free_conv(conv);
}

size_t pk_conv_memory_bytes(const pk_conv *conv) {
    return conv ? conv->packed_bytes + conv->form_bytes : 0;
}
