#include "encoded.h"

#include <math.h>
#include <stdlib.h>

#include "windows.h"

static int32_t integer_at(const void *data, pk_type type, int64_t index) {
    return type == PK_INT8    ? ((const int8_t *)data)[index]
           : type == PK_UINT8 ? ((const uint8_t *)data)[index]
                              : ((const int32_t *)data)[index];
}

pk_encoding pk_ort_read_encoding(pk_ort_reader *reader, pk_ort_encoded tensor) {
    if (!pk_ort_require(reader, pk_ort_has_8_bits(tensor.data), "it is not int8 or uint8"))
        return (pk_encoding){0};
    pk_encoding encoding = {tensor.data->form.type, pk_ort_scalar(reader, tensor.scale, 1)};
    pk_ort_require(reader, isnormal(encoding.scale) && encoding.scale > 0,
                   "a scale is not positive");
    const void *zero =
        tensor.zero_point ? pk_ort_elements(reader, tensor.zero_point, encoding.type, 1) : NULL;
    encoding.zero_point = zero ? integer_at(zero, encoding.type, 0) : 0;
    return encoding;
}

/* NULL for zeros; free the result. */
static int32_t *read_zero_points(pk_ort_reader *reader, pk_ort_encoded tensor, int64_t *count) {
    if (!tensor.zero_point)
        return NULL;
    pk_ort_tensor zeros = pk_ort_constant_of(reader, tensor.zero_point);
    int32_t *widened = calloc((size_t)zeros.count + 1, sizeof *widened);
    pk_ort_require(reader, tensor.data && zeros.form.type == tensor.data->form.type,
                   "a zero point has another type");
    if (pk_ort_require(reader, widened, "out of memory"))
        for (int64_t i = 0; i < zeros.count; i++)
            widened[i] = integer_at(zeros.data, zeros.form.type, i);
    *count = zeros.count;
    return widened;
}

static pk_ort_tensor read_scales(pk_ort_reader *reader, pk_ort_encoded tensor) {
    pk_ort_tensor scales = pk_ort_constant_of(reader, tensor.scale);
    pk_ort_require(reader, scales.form.type == PK_FLOAT32 && scales.form.rank <= 1 && scales.count,
                   "its scales are not a list of float32");
    return scales;
}

/* A QDQ bias has an encoding of its own, which must equal that of the int32 accumulators. Zeros may
 * have any scale, and exporters do share them among layers. */
static void check_bias(pk_ort_reader *reader, pk_ort_encoded bias, int64_t channels,
                       const pk_quantization *quantization) {
    pk_ort_tensor scales = read_scales(reader, bias);
    int64_t count = 0;
    int32_t *zeros = read_zero_points(reader, bias, &count);
    for (int64_t i = 0; i < count && !reader->declined; i++)
        pk_ort_require(reader, zeros[i] == 0, "its bias has a zero point");
    free(zeros);
    int64_t weight_scales = quantization->weight_scale_count;
    for (int64_t c = 0; c < channels && !reader->declined; c++) {
        float wanted = quantization->input.scale * quantization->weight_scales[c % weight_scales];
        float given = ((const float *)scales.data)[c % scales.count];
        pk_ort_require(reader,
                       quantization->bias[c] == 0 || fabsf(given - wanted) <= 1e-6F * wanted,
                       "its bias has its own scale");
    }
}

void pk_ort_add_quantized_conv(pk_ort_reader *reader, const pk_ort_operands *given) {
    pk_ort_encoded weights = given->inputs[1];
    pk_ort_encoded bias = given->inputs[2];
    pk_ort_tensor packed = pk_ort_constant_of(reader, weights.data);
    pk_ort_require(reader, pk_ort_has_8_bits(weights.data), "its weights are not int8 or uint8");
    pk_conv_desc desc =
        pk_ort_describe_conv(reader, &packed, pk_ort_is(reader->node, "ConvTranspose"));
    pk_ort_encoded x = given->inputs[0];
    const pk_ort_value *open_zero =
        x.zero_point && !x.zero_point->constant && !x.scale ? x.zero_point : NULL;
    x.zero_point = open_zero ? NULL : x.zero_point;
    pk_quantization quantization = {pk_ort_read_encoding(reader, x),
                                    {given->output.data->form.type},
                                    (float[]){1},
                                    1,
                                    .has_open_zero_point = open_zero != NULL};
    if (given->output.scale)
        quantization.output = pk_ort_read_encoding(reader, given->output);
    if (weights.scale) {
        pk_ort_tensor scales = read_scales(reader, weights);
        quantization.weight_scales = scales.data;
        quantization.weight_scale_count = scales.count;
    }
    if (bias.data && !reader->declined)
        quantization.bias =
            pk_ort_elements(reader, bias.data, PK_INT32, pk_ort_out_channels(&desc));
    if (bias.scale && quantization.bias)
        check_bias(reader, bias, pk_ort_out_channels(&desc), &quantization);
    int32_t *zeros = read_zero_points(reader, weights, &quantization.weight_zero_point_count);
    quantization.weight_zero_points = zeros;
    desc.quantization = &quantization;
    desc.activation = given->clamp;
    pk_node input = pk_ort_operand(reader, given->inputs[0].data);
    if (open_zero) {
        pk_node inputs[] = {input, pk_ort_operand(reader, open_zero)};
        pk_node_desc conv = {PK_OP_CONV, .inputs = inputs, 2, .conv = pk_ort_pack(reader, &desc)};
        pk_ort_give(reader, given->output.data, pk_ort_add(reader, (pk_ort_step){conv}));
    } else {
        pk_ort_give(reader, given->output.data, pk_ort_add_conv(reader, &desc, input));
    }
    free(zeros);
}

void pk_ort_add_quantized_sum(pk_ort_reader *reader, const pk_ort_operands *given) {
    pk_node inputs[2];
    pk_node_desc desc = {PK_OP_QUANTIZED_ADD, .inputs = inputs, .input_count = 2,
                         .activation = given->clamp,
                         .to = pk_ort_read_encoding(reader, given->output)};
    for (int i = 0; i < 2; i++) {
        inputs[i] = pk_ort_operand(reader, given->inputs[i].data);
        desc.from[i] = pk_ort_read_encoding(reader, given->inputs[i]);
    }
    pk_ort_give(reader, given->output.data, pk_ort_add(reader, (pk_ort_step){desc}));
}

void pk_ort_add_quantized_average(pk_ort_reader *reader, const pk_ort_operands *given) {
    pk_encoding from = pk_ort_read_encoding(reader, given->inputs[0]);
    pk_encoding to = pk_ort_read_encoding(reader, given->output);
    pk_ort_require(reader, from.type == to.type, "it changes the type");
    pk_ort_step step =
        pk_ort_describe_pool(reader, PK_POOL_AVERAGE, strstr(reader->node->op, "Global"));
    step.desc.pool.input_scale = from.scale;
    step.desc.pool.input_zero_point = from.zero_point;
    step.desc.pool.output_scale = to.scale;
    step.desc.pool.output_zero_point = to.zero_point;
    pk_node input = pk_ort_operand(reader, given->inputs[0].data);
    pk_ort_give(reader, given->output.data, pk_ort_apply(reader, input, step));
}
