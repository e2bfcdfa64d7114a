#include "tests/graph/definitions.h"

#include <float.h>

#include "tests/support/report.h"

static int64_t resized_length(const pk_resize_desc *resize, int i, int64_t length) {
    double scale = resize->scale[i];
    if (scale == 0 || length == 0)
        return resize->size[i] ? resize->size[i] : length;
    return (int64_t)(resize->float32_product ? floorf((float)scale * (float)length)
                                             : floor(scale * (double)length));
}

/* Where an output lies, by the formulas of ONNX's Resize. */
static double position(const pk_resize_desc *resize, int i, int64_t length, int64_t output) {
    double x = (double)output;
    double size = (double)resized_length(resize, i, length);
    double scale = resize->scale[i] > 0 ? resize->scale[i] : size / (double)length;
    if (size == (double)length)
        return x;
    switch (resize->coordinates) {
    case PK_COORDINATES_ALIGN_CORNERS:
        return size > 1 ? x * (double)(length - 1) / (size - 1) : 0;
    case PK_COORDINATES_ASYMMETRIC:
        return x / scale;
    case PK_COORDINATES_HALF_PIXEL_OR_FIRST:
        return size > 1 ? (x + 0.5) / scale - 0.5 : 0;
    default:
        return (x + 0.5) / scale - 0.5;
    }
}

/* The weight of an input on one axis: a triangle around the output's position. */
static double weight_of(double at, int64_t input, int64_t length) {
    return fmax(0, 1 - fabs(fmin(fmax(at, 0), (double)length - 1) - (double)input));
}

static double resized_pixel(const float *plane, const int64_t *sizes, double y, double x) {
    double sum = 0;
    for (int64_t row = 0; row < sizes[0]; row++) {
        double weight = weight_of(y, row, sizes[0]);
        for (int64_t column = 0; weight > 0 && column < sizes[1]; column++)
            sum += weight * weight_of(x, column, sizes[1]) * plane[row * sizes[1] + column];
    }
    return sum;
}

void check_resize(const pk_node_desc *node, const pk_tensor *input, const pk_tensor *result,
                  double bound) {
    const int64_t *dims = pk_tensor_shape(input)->dims;
    const float *got = pk_tensor_data(result);
    int64_t rows = resized_length(&node->resize, 0, dims[2]);
    int64_t columns = resized_length(&node->resize, 1, dims[3]);
    pk_shape wanted = pk_nchw(dims[0], dims[1], rows, columns);
    assert_true(pk_shape_equal(pk_tensor_shape(result), &wanted));
    for (int64_t i = 0; i < dims[0] * dims[1] * rows * columns; i++) {
        const float *plane =
            (const float *)pk_tensor_data(input) + i / (rows * columns) * dims[2] * dims[3];
        double want =
            resized_pixel(plane, dims + 2, position(&node->resize, 0, dims[2], i / columns % rows),
                          position(&node->resize, 1, dims[3], i % columns));
        if (!(fabs(got[i] - want) <= bound))
            pk_test_fail("a resize at %" PRId64 " is %g, not %g", i, got[i], want);
    }
}

/* An 8-bit element, less its zero point. */
static int steps_at(const pk_tensor *tensor, const pk_encoding *encoding, int64_t i) {
    const void *data = pk_tensor_data(tensor);
    assert_int_equal(pk_tensor_layout(tensor)->type, encoding->type);
    return (encoding->type == PK_INT8 ? ((const int8_t *)data)[i] : ((const uint8_t *)data)[i]) -
           encoding->zero_point;
}

static double clamp(double x, double low, double high) {
    return fmin(fmax(x, low), high);
}

/* Holds a count of the output's steps to the node's activation, and to its type. */
static double limit(const pk_node_desc *node, double steps) {
    const pk_activation *activation = &node->activation;
    float scale = node->to.scale;
    double lowest = (node->to.type == PK_INT8 ? INT8_MIN : 0) - node->to.zero_point;
    if (activation->kind == PK_ACT_CLAMP)
        steps = clamp(steps, rintf(activation->min / scale), rintf(activation->max / scale));
    else if (activation->kind != PK_ACT_NONE)
        steps = clamp(steps, 0, activation->kind == PK_ACT_RELU6 ? rintf(6 / scale) : INFINITY);
    return clamp(steps, lowest, lowest + UINT8_MAX);
}

static void check_steps(const pk_node_desc *node, const pk_tensor *result, int64_t i, double low,
                        double high) {
    int got = steps_at(result, &node->to, i);
    low = limit(node, rint(low));
    high = limit(node, rint(high));
    if (!(low <= got && got <= high))
        pk_test_fail("%s at %" PRId64 " is %d steps, not %g to %g", pk_op_name(node->op), i, got,
                     low, high);
}

void check_quantize(const pk_node_desc *node, const pk_tensor *input, const pk_tensor *result,
                    float doubt) {
    const float *x = pk_tensor_data(input);
    for (int64_t i = pk_shape_size(pk_tensor_shape(input)) - 1; i >= 0; i--)
        check_steps(node, result, i, (x[i] - doubt) / node->to.scale,
                    (x[i] + doubt) / node->to.scale);
}

void check_dequantize(const pk_node_desc *node, const pk_tensor *input, const pk_tensor *result) {
    const float *got = pk_tensor_data(result);
    for (int64_t i = pk_shape_size(pk_tensor_shape(input)) - 1; i >= 0; i--) {
        float want = node->from[0].scale * (float)steps_at(input, &node->from[0], i);
        if (got[i] != want)
            pk_test_fail("Dequantize at %" PRId64 " is %g, not %g", i, got[i], want);
    }
}

/* The element of `part` that broadcasts to element i of `whole`. */
static int64_t source_of(const pk_shape *part, const pk_shape *whole, int64_t i) {
    int64_t at = 0;
    for (int back = 1; back <= part->rank; back++) {
        int64_t dim = whole->dims[whole->rank - back];
        if (part->dims[part->rank - back] > 1)
            at += i % dim * part->strides[part->rank - back];
        i /= dim;
    }
    return at;
}

void check_quantized_add(const pk_node_desc *node, const pk_tensor *a, const pk_tensor *b,
                         const pk_tensor *result) {
    const pk_shape *shape = pk_tensor_shape(result);
    double a_unit = (double)node->from[0].scale / node->to.scale;
    double b_unit = (double)node->from[1].scale / node->to.scale;
    /* A few roundings to float32, of terms as large as these. */
    double doubt = 4 * FLT_EPSILON * UINT8_MAX * (a_unit + b_unit + 1);
    for (int64_t i = pk_shape_size(shape) - 1; i >= 0; i--) {
        double sum = a_unit * steps_at(a, &node->from[0], source_of(pk_tensor_shape(a), shape, i)) +
                     b_unit * steps_at(b, &node->from[1], source_of(pk_tensor_shape(b), shape, i));
        check_steps(node, result, i, sum - doubt, sum + doubt);
    }
}
