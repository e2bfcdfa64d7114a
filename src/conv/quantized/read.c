/* Reading and checking a conv's quantization. */
#include <math.h>

#include "src/base/encoding.h"
#include "src/base/memory.h"
#include "src/conv/quantized/quantized.h"

static pk_status check_list(const char *name, const void *values, int64_t count,
                            const pk_conv *conv) {
    if (count != 1 && count != conv->out_channels)
        return pk_fail(PK_INVALID,
                       "%s_count is %" PRId64 "; it must be 1, or the %" PRId64 " output channels",
                       name, count, conv->out_channels);
    return values ? PK_OK : pk_fail(PK_INVALID, "%ss is NULL", name);
}

static pk_status check_zero_points(const pk_conv_desc *desc, const pk_conv *conv) {
    const pk_quantization *given = desc->quantization;
    PK_TRY(pk_check_zero_point("input", given->input.type, given->input.zero_point));
    PK_TRY(pk_check_zero_point("weight", desc->weight_type, 0));
    if (!given->weight_zero_points && given->weight_zero_point_count == 0)
        return PK_OK;
    PK_TRY(check_list("weight_zero_point", given->weight_zero_points,
                      given->weight_zero_point_count, conv));
    for (int64_t i = 0; i < given->weight_zero_point_count; i++)
        PK_TRY(pk_check_zero_point("weight", desc->weight_type, given->weight_zero_points[i]));
    return PK_OK;
}

static pk_status read_scales(const pk_quantization *given, const pk_conv *conv,
                             pk_quantized *made) {
    float *scales = made->scales;
    bool narrows = pk_is_8_bit(given->output.type);
    if (!narrows && given->output.type != PK_FLOAT32)
        return pk_fail(PK_INVALID, "output_type is %s; it must be int8, uint8, int32 or float32",
                       pk_type_name(given->output.type));
    PK_TRY(pk_check_scale("input", given->input.scale));
    if (narrows)
        PK_TRY(pk_check_encoding("output", &given->output));
    PK_TRY(check_list("weight_scale", given->weight_scales, given->weight_scale_count, conv));
    for (int64_t channel = 0; channel < conv->out_channels; channel++) {
        float scale = given->weight_scales[given->weight_scale_count > 1 ? channel : 0];
        PK_TRY(pk_check_scale("weight", scale));
        scales[channel] = given->input.scale * scale / (narrows ? given->output.scale : 1);
        made->largest_scale = fmaxf(made->largest_scale, scales[channel]);
        if (isinf(scales[channel]))
            return pk_fail(PK_INVALID,
                           "weight_scale is %g, which with the other scales overflows float32",
                           scale);
    }
    return PK_OK;
}

pk_status pk_quantized_epilogue(const pk_quantized *conv, const pk_activation *activation,
                                bool has_residual, pk_narrowing *narrowing) {
    pk_type type = conv->output.type;
    if (type != PK_FLOAT32 && has_residual)
        return pk_fail(PK_INVALID, "residual is given, but the output is %s, and not float32",
                       pk_type_name(type));
    if (type == PK_INT32 && activation->kind != PK_ACT_NONE)
        return pk_fail(PK_INVALID, "activation is given, but an int32 output takes none");
    if (!pk_is_8_bit(type))
        return PK_OK;
    PK_TRY(pk_narrowing_for(&conv->output, activation, narrowing));
    narrowing->may_be_huge = conv->largest_scale >= 1;
    return PK_OK;
}

static pk_kernels with_words(pk_kernels kernels, const pk_word_kernels *kind) {
    if (kind) {
        kernels.tile = kind->tile;
        kernels.slide = kind->slide;
        kernels.winograd = kind->winograd;
    }
    return kernels;
}

pk_status pk_quantized_read(const pk_conv_desc *desc, pk_conv *conv) {
    const pk_quantization *given = desc->quantization;
    if (desc->bias)
        return pk_fail(PK_INVALID, "bias is given in float32; it must be quantization.bias");
    PK_TRY(check_zero_points(desc, conv));
    pk_quantized *made = pk_alloc(1, sizeof *made + (size_t)conv->out_channels * sizeof(float));
    PK_TRY(pk_check_memory(made));
    *made = (pk_quantized){given->input, given->output, given->may_overflow};
    made->has_open_zero = given->has_open_zero_point;
    made->of_pairs = with_words(*conv->kernels, conv->kernels->pairs);
    made->of_quads = with_words(*conv->kernels, conv->kernels->quads);
    conv->quantized = made;
    if (given->output.type != PK_INT32)
        PK_TRY(read_scales(given, conv, made));
    pk_narrowing unused;
    return pk_quantized_epilogue(made, &conv->activation, false, &unused);
}

void pk_centre_weights(const pk_conv_desc *desc, pk_conv *conv, const uint8_t *restrict from,
                       float *restrict to) {
    const pk_quantization *given = desc->quantization;
    const int64_t *dims = desc->weight_shape.dims;
    int64_t run = pk_shape_size(&desc->weight_shape) / dims[0] / (conv->transposed ? dims[1] : 1);
    int64_t runs = dims[0] * (conv->transposed ? dims[1] : 1);
    int16_t lowest = (int16_t)pk_lowest_value(desc->weight_type);
    int16_t least = 0;
    int16_t most = 0;
    for (int64_t r = 0; r < runs; r++) {
        int64_t group = r / (runs / conv->groups);
        int64_t channel = conv->transposed ? group * dims[1] + r % dims[1] : r;
        int16_t zero = 0;
        if (given->weight_zero_points)
            zero = (int16_t)
                       given->weight_zero_points[given->weight_zero_point_count > 1 ? channel : 0];
        for (int64_t i = r * run; i < (r + 1) * run; i++) {
            int16_t weight = (int16_t)((uint8_t)(from[i] - lowest) + lowest - zero);
            least = (int16_t)(weight < least ? weight : least);
            most = (int16_t)(weight > most ? weight : most);
            to[i] = weight;
        }
    }
    conv->quantized->lowest_weight = least;
    conv->quantized->highest_weight = most;
}
