/* Batch normalisation is a gain and a shift for each channel. The CPU provider rounds the product
 * and then the sum. The plugin does the same, unless it can fold both into a convolution whose last
 * bits differ from the CPU provider's anyway. */
#include "normalisation.h"

#include <math.h>
#include <stdlib.h>

#include "operators.h"
#include "windows.h"

enum { SCALE, SHIFT, MEAN, VARIANCE, PARAMETERS };

/* The inputs of a normalisation's step. */
enum { INPUT, GAINS, SHIFTS, STEP_INPUTS };

bool pk_ort_is_affine(const pk_ort_node *norm, int64_t channels) {
    bool affine = norm->input_count == 1 + PARAMETERS && norm->output_count == 1 &&
                  norm->outputs[0] && pk_ort_int(norm, "training_mode", 0) == 0 &&
                  pk_ort_int(norm, "spatial", 1) == 1;
    for (int i = 1; affine && i < norm->input_count; i++) {
        const pk_ort_value *value = norm->inputs[i];
        affine = value && value->constant && value->form.usable && value->form.type == PK_FLOAT32 &&
                 value->form.rank == 1 && value->form.dims[0] == channels;
    }
    return affine;
}

/* Fills `gains` and `shifts`, unless it declines the node. A convolution's bias is folded into the
 * shifts. */
static void read_map(pk_ort_reader *reader, const pk_ort_node *norm, int64_t channels,
                     const float *bias, float *gains, float *shifts) {
    const float *given[PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++)
        given[i] = pk_ort_elements(reader, norm->inputs[i + 1], PK_FLOAT32, channels);
    float epsilon = pk_ort_float(norm, "epsilon", 1e-5F);
    for (int64_t c = 0; c < channels && !reader->declined; c++) {
        gains[c] = 1 / sqrtf(given[VARIANCE][c] + epsilon) * given[SCALE][c];
        shifts[c] = ((bias ? bias[c] : 0) - given[MEAN][c]) * gains[c] + given[SHIFT][c];
    }
}

static pk_node normalise(pk_ort_builder *builder, const pk_node_desc *desc) {
    pk_shape shape = pk_ort_shape_of(builder, desc->inputs[INPUT]);
    int64_t dims[PK_MAX_RANK] = {
        pk_ort_shape_of(builder, desc->inputs[GAINS]).dims[0], 1, 1, 1, 1, 1, 1, 1};
    pk_ort_insist(builder, dims[0] == (shape.rank > 1 ? shape.dims[1] : 1),
                  "its input has another number of channels");
    pk_node result = desc->inputs[INPUT];
    for (int i = GAINS; i <= SHIFTS; i++) {
        pk_node inputs[] = {result,
                            pk_ort_build_reshape(builder, desc->inputs[i],
                                                 shape.rank > 1 ? shape.rank - 1 : 1, dims)};
        result = pk_ort_build(
            builder, (pk_node_desc){i == GAINS ? PK_OP_MULTIPLY : PK_OP_ADD, .inputs = inputs});
    }
    return result;
}

static pk_node add_normalisation(pk_ort_reader *reader, const pk_ort_node *norm, int64_t channels,
                                 pk_node input) {
    pk_node inputs[STEP_INPUTS] = {input};
    pk_ort_form form = {.type = PK_FLOAT32, .rank = 1, .dims = {channels}};
    float *gains = pk_ort_add_constant(reader, &form, &inputs[GAINS]);
    float *shifts = pk_ort_add_constant(reader, &form, &inputs[SHIFTS]);
    if (reader->declined)
        return PK_ORT_NO_STEP;
    read_map(reader, norm, channels, NULL, gains, shifts);
    pk_ort_step step = {{PK_OP_MULTIPLY, .inputs = inputs, .input_count = STEP_INPUTS},
                        .expand = normalise};
    return pk_ort_add(reader, step);
}

/* Whether the weights are whole numbers, or binary fractions such as 1/16. On whole numbers their
 * sums are then exact in any order, which a model can rely on. Learned weights never are. */
static bool sums_exactly(const pk_conv_desc *desc) {
    enum { FINEST_FRACTION = 1 << 16 };
    const float *weights = desc->weights;
    int64_t count = pk_shape_size(&desc->weight_shape);
    for (int64_t i = 0; i < count; i++)
        if (weights[i] * FINEST_FRACTION != rintf(weights[i] * FINEST_FRACTION))
            return false;
    return true;
}

static void scale_weights(const pk_conv_desc *desc, const float *gains, float *scaled) {
    const int64_t *dims = desc->weight_shape.dims;
    int64_t taps = desc->weight_shape.strides[1];
    const float *weights = desc->weights;
    for (int64_t row = 0; row < dims[0]; row++)
        for (int64_t column = 0; column < dims[1]; column++) {
            int64_t group = row / (dims[0] / desc->groups);
            float gain = gains[desc->transposed ? group * dims[1] + column : row];
            for (int64_t tap = 0; tap < taps; tap++)
                *scaled++ = *weights++ * gain;
        }
}

pk_node pk_ort_add_normalised_conv(pk_ort_reader *reader, pk_conv_desc desc, pk_node input,
                                   const pk_ort_node *norm) {
    int64_t channels = pk_ort_out_channels(&desc);
    if (sums_exactly(&desc))
        return add_normalisation(reader, norm, channels, pk_ort_add_conv(reader, &desc, input));
    float *gains =
        calloc((size_t)(2 * channels + pk_shape_size(&desc.weight_shape)), sizeof(float));
    pk_node result = PK_ORT_NO_STEP;
    if (pk_ort_require(reader, gains, "out of memory")) {
        float *bias = gains + channels;
        read_map(reader, norm, channels, desc.bias, gains, bias);
        scale_weights(&desc, gains, bias + channels);
        desc.bias = bias;
        desc.weights = bias + channels;
        result = pk_ort_add_conv(reader, &desc, input);
    }
    free(gains);
    return result;
}

void pk_ort_read_normalisation(pk_ort_reader *reader) {
    const pk_ort_node *norm = reader->node;
    int64_t channels = pk_ort_input(norm, 1) ? norm->inputs[1]->form.dims[0] : 0;
    pk_ort_require_float(reader);
    if (pk_ort_require(reader, channels > 0 && pk_ort_is_affine(norm, channels),
                       "it is not a constant map of its input's channels"))
        pk_ort_give(
            reader, norm->outputs[0],
            add_normalisation(reader, norm, channels, pk_ort_operand(reader, norm->inputs[0])));
}
