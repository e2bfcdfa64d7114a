#include "tests/quantized/layer.h"

#include "common/integer.h"
#include "tests/support/test.h"

static int32_t lowest(pk_type type) {
    return type == PK_INT8 ? -128 : 0;
}

static int32_t *draw(int64_t count, pk_type type, layer_data data, int32_t worst,
                     pk_random *random) {
    bool is_uniform = data == ANY_VALUES || data == SEVEN_BITS || data == BELL;
    int32_t *values = pk_test_calloc(count, sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        int32_t byte = (int32_t)(pk_random_bits(random) >> 56);
        values[i] = lowest(type) + (is_uniform               ? byte
                                    : data == WORST_PRODUCTS ? worst
                                                             : byte % 2 * 255);
    }
    return values;
}

typedef struct {
    const layer *layer;
    int64_t *sums;
} tally;

static void add_tap(void *context, int64_t from, int64_t to, int64_t tap) {
    const tally *work = context;
    const pk_test_problem *shapes = &work->layer->shapes;
    const pk_quantization *given = &work->layer->quantization;
    int64_t groups = pk_max(shapes->desc.groups, 1);
    int64_t inputs = shapes->inputs / groups;
    int64_t outputs = shapes->outputs / groups;
    for (int64_t channel = 0; channel < shapes->outputs; channel++) {
        int64_t group = channel / outputs;
        int64_t zero = work->layer->zero_points[given->weight_zero_point_count > 1 ? channel : 0];
        for (int64_t i = 0; i < inputs; i++) {
            int64_t pair = shapes->desc.transposed
                               ? (group * inputs + i) * outputs + channel - group * outputs
                               : channel * inputs + i;
            int64_t x =
                work->layer->input[from + (group * inputs + i) * shapes->input_shape.strides[1]];
            int64_t w = work->layer->weights[pair * shapes->weight_shape.strides[1] + tap];
            work->sums[to + channel * shapes->output_shape.strides[1]] +=
                (x - given->input.zero_point) * (w - zero);
        }
    }
}

static float clamped(const pk_activation *activation, float x, float unit) {
    if (activation->kind == PK_ACT_NONE)
        return x;
    float low = activation->kind == PK_ACT_CLAMP ? activation->min : 0;
    float high = activation->kind == PK_ACT_CLAMP   ? activation->max
                 : activation->kind == PK_ACT_RELU6 ? 6
                                                    : INFINITY;
    return x < low / unit ? low / unit : x > high / unit ? high / unit : x;
}

static int32_t finish(const layer *self, int64_t sum, int64_t channel, int64_t index) {
    const pk_quantization *given = &self->quantization;
    const pk_encoding *output = &given->output;
    const pk_activation *activation = &self->shapes.desc.activation;
    if (output->type == PK_INT32) {
        assert_true(sum >= INT32_MIN && sum <= INT32_MAX);
        return (int32_t)sum;
    }
    float scale = given->input.scale * self->scales[given->weight_scale_count > 1 ? channel : 0];
    volatile float real = (float)sum * (output->type == PK_FLOAT32 ? scale : scale / output->scale);
    if (output->type != PK_FLOAT32) {
        float value = rintf(clamped(activation, real, output->scale)) + (float)output->zero_point;
        return (int32_t)fminf(fmaxf(value, lowest(output->type)), lowest(output->type) + 255);
    }
    float result = real;
    if (self->residual) {
        memcpy(&result, self->residual + index, sizeof result);
        result += real;
    }
    result = clamped(activation, result, 1);
    int32_t bits = 0;
    memcpy(&bits, &result, sizeof bits);
    return bits;
}

/* Powers of two make ties, and a few scales are so large that every output saturates. */
static void draw_scales(layer *self, int64_t largest, pk_random *random) {
    pk_quantization *given = &self->quantization;
    bool even = pk_random_chance(random, 40);
    bool huge = pk_random_chance(random, 5);
    given->input.scale = even ? 0.25F : pk_random_float(random, 0.2F, 0.3F);
    given->output.scale = even ? 0.0625F : pk_random_float(random, 0.04F, 0.08F);
    free(self->scales);
    self->scales = pk_test_calloc(given->weight_scale_count, sizeof(float));
    for (int64_t i = 0; i < given->weight_scale_count; i++)
        self->scales[i] = ldexpf(even ? 1 : pk_random_float(random, 0.5F, 1),
                                 (huge ? 40 : 5 + (int)(i % 3)) - ilogb((double)largest));
}

void layer_solve(layer *self, pk_random *random) {
    const pk_test_problem *shapes = &self->shapes;
    int64_t count = pk_shape_size(&shapes->output_shape);
    tally work = {self, pk_test_calloc(count, sizeof(int64_t))};
    pk_test_each_tap(shapes, add_tap, &work);
    int64_t largest = 1;
    for (int64_t i = 0; i < count; i++) {
        work.sums[i] += self->bias[i / shapes->output_shape.strides[1] % shapes->outputs];
        largest = pk_max(largest, pk_abs(work.sums[i]));
    }
    if (random)
        draw_scales(self, largest, random);
    free(self->want);
    self->want = pk_test_calloc(count, sizeof(int32_t));
    for (int64_t i = 0; i < count; i++)
        self->want[i] =
            finish(self, work.sums[i], i / shapes->output_shape.strides[1] % shapes->outputs, i);
    free(work.sums);
}

/* Moves the weights and all their zero points to the middle of their type. */
static void narrow_weights(layer *self, layer_data data, pk_random *random) {
    int32_t middle = lowest(self->shapes.desc.weight_type) + 128;
    uint64_t rarity = 64 * (uint64_t)self->shapes.outputs;
    for (int64_t i = 0, count = pk_shape_size(&self->shapes.weight_shape); i < count; i++) {
        uint64_t bits = pk_random_bits(random);
        int64_t bell = (int64_t)((bits & 63) + (bits >> 6 & 31) + (bits >> 11 & 31)) - 62;
        int64_t weight = data == SEVEN_BITS           ? (int64_t)(bits % 129) - 64
                         : (bits >> 16) % rarity != 0 ? bell
                         : bell < 0                   ? INT8_MIN
                                                      : INT8_MAX;
        self->weights[i] = middle + (int32_t)weight;
    }
    for (int64_t i = 0; i < self->shapes.outputs; i++)
        self->zero_points[i] = middle;
}

layer layer_new(pk_test_problem shapes, pk_quantization quantization, layer_data data,
                pk_random *random) {
    assert_true(pk_test_problem_measure(&shapes));
    layer self = {shapes, quantization};
    pk_type weight_type = shapes.desc.weight_type;
    int64_t count = pk_shape_size(&shapes.output_shape);
    self.input =
        draw(pk_shape_size(&shapes.input_shape), quantization.input.type, data, 255, random);
    self.weights = draw(pk_shape_size(&shapes.weight_shape), weight_type, data, 0, random);
    self.zero_points = draw(shapes.outputs, weight_type, data, 255, random);
    if (quantization.weight_zero_point_count == 0)
        self.zero_points[0] = lowest(weight_type) + 128;
    if (data == SEVEN_BITS || data == BELL)
        narrow_weights(&self, data, random);
    self.bias = pk_test_calloc(shapes.outputs, sizeof(int32_t));
    for (int64_t i = 0; shapes.has_bias && i < shapes.outputs; i++) {
        int32_t drawn = (int32_t)(pk_random_bits(random) >> 48);
        const int32_t biases[] = {INT32_MAX - drawn, INT32_MIN + drawn, drawn - (1 << 15)};
        self.bias[i] = biases[data == HUGE_BIAS ? i % 3 : 2];
    }
    if (shapes.has_residual) {
        float *residual = pk_test_calloc(count, sizeof(float));
        pk_random_fill(random, residual, count, -4, 4);
        self.residual = (int32_t *)residual;
    }
    layer_solve(&self, random);
    return self;
}

layer plain_layer(pk_test_problem shapes, pk_encoding input, pk_type output, layer_data data,
                  pk_random *random) {
    shapes.desc.weight_type = PK_INT8;
    return layer_new(shapes, (pk_quantization){input, {output}, .weight_scale_count = 1}, data,
                     random);
}

void layer_free(layer *self) {
    free(self->input);
    free(self->weights);
    free(self->bias);
    free(self->zero_points);
    free(self->residual);
    free(self->want);
    free(self->scales);
}
