/* Checks a call, and turns its SciPy mode into a box of the full convolution. */
#include <string.h>

#include "src/base/error.h"
#include "src/base/isa.h"
#include "src/base/memory.h"
#include "src/convolve/product.h"
#include "src/tensor/operand.h"

/* Integers up to this many are converted at once, and not a strip at a time. */
enum { FEW_SAMPLES = 4096 };

static pk_status check_operand(const char *name, const pk_signal *signal) {
    const pk_shape *shape = &signal->shape;
    if (shape->rank < 1 || shape->rank > PK_MAX_SPATIAL)
        return pk_fail(PK_INVALID, "the rank of %s is %d; it must be 1 to %d", name, shape->rank,
                       PK_MAX_SPATIAL);
    PK_TRY(pk_shape_check(shape));
    PK_TRY(pk_check_enum("type", signal->type, PK_SAMPLE_INT16));
    if (pk_shape_size(shape) == 0)
        return pk_fail(PK_INVALID, "there are no samples in %s", name);
    return PK_OK;
}

static pk_array array_of(const pk_signal *signal) {
    const pk_shape *shape = &signal->shape;
    int parts = 1 + signal->is_complex;
    pk_array array = {NULL, signal->type, {1, 1, 1, 1, parts}, {[PK_PARTS] = 1}};
    for (int a = 0; a < shape->rank; a++) {
        array.dims[PK_PARTS - shape->rank + a] = shape->dims[a];
        array.strides[PK_PARTS - shape->rank + a] =
            shape->dims[a] > 1 ? shape->strides[a] * parts : 0;
    }
    return array;
}

static bool is_convolved(const pk_convolve_desc *desc, int a) {
    int given = a - (PK_PARTS - desc->input.shape.rank);
    return given >= 0 && (desc->axes == 0 || desc->axes >> given & 1);
}

static pk_range box_on_axis(pk_convolve_mode mode, int64_t input, int64_t taps) {
    if (mode == PK_MODE_SAME)
        return (pk_range){(taps - 1) / 2, (taps - 1) / 2 + input};
    if (mode == PK_MODE_VALID)
        return (pk_range){pk_min(input, taps) - 1, pk_max(input, taps)};
    return (pk_range){0, input + taps - 1};
}

static pk_status check_modes(const pk_convolve_desc *desc) {
    int rank = desc->input.shape.rank;
    if (desc->taps.shape.rank != rank)
        return pk_fail(PK_INVALID, "the input has rank %d, but the taps have rank %d", rank,
                       desc->taps.shape.rank);
    PK_TRY(pk_check_enum("mode", desc->mode, PK_MODE_VALID));
    PK_TRY(pk_check_enum("boundary", desc->boundary, PK_BORDER_SYMMETRIC));
    if (desc->boundary && desc->mode != PK_MODE_SAME)
        return pk_fail(PK_INVALID, "a boundary other than zeros needs the mode same");
    if (desc->axes >> rank)
        return pk_fail(PK_INVALID, "axes is 0x%x, but the input has only %d", desc->axes, rank);
    return PK_OK;
}

/* Checks the shapes and the modes, and gives the product and the output's shape. It reads no
 * sample.
 */
static pk_status describe(const pk_convolve_desc *desc, pk_product *product, pk_shape *shape) {
    PK_REQUIRE(desc, shape);
    PK_TRY(check_operand("the input", &desc->input));
    PK_TRY(check_operand("the taps", &desc->taps));
    PK_TRY(check_modes(desc));
    *product = (pk_product){desc, .signal = array_of(&desc->input), .taps = array_of(&desc->taps)};
    int first = PK_PARTS - desc->input.shape.rank;
    int64_t dims[PK_ARRAY_RANK] = {[PK_PARTS] =
                                       1 + (desc->input.is_complex || desc->taps.is_complex)};
    bool is_larger[2] = {false, false};
    for (int a = 0; a < PK_PARTS; a++) {
        int64_t input = product->signal.dims[a];
        int64_t taps = product->taps.dims[a];
        bool convolves = is_convolved(desc, a);
        product->is_paired[a] = !convolves && input > 1 && taps > 1;
        product->has_border[a] = convolves && desc->boundary && taps > 1;
        if (product->is_paired[a] && input != taps)
            return pk_fail(PK_INVALID,
                           "axis %d is not convolved, but the input has %" PRId64
                           " there and the taps %" PRId64 "; they must be equal, or one must be 1",
                           a - first, input, taps);
        is_larger[input > taps] |= convolves && input != taps;
        product->box[a] =
            product->is_paired[a] ? (pk_range){0, input} : box_on_axis(desc->mode, input, taps);
        dims[a] = pk_range_size(product->box[a]);
    }
    if (desc->mode == PK_MODE_VALID && is_larger[0] && is_larger[1])
        return pk_fail(PK_INVALID, "in valid mode, the input or the taps must be at least as large "
                                   "as the other on every axis");
    pk_shape made = pk_shape_new(PK_PARTS - first, dims + first);
    PK_TRY(pk_shape_check(&made));
    *shape = made;
    product->output = pk_dense_array(dims, NULL);
    return PK_OK;
}

pk_status pk_convolve_shape(const pk_convolve_desc *desc, pk_shape *shape) {
    pk_product product;
    return describe(desc, &product, shape);
}

/* An array's layout, in a type of the same size. */
static pk_layout layout_of(const pk_array *array) {
    static const pk_type types[] = {[1] = PK_UINT8, [2] = PK_FLOAT16, [4] = PK_FLOAT32};
    pk_layout layout = {{PK_ARRAY_RANK, .has_strides = true}, types[pk_sample_bytes(array->type)]};
    memcpy(layout.shape.dims, array->dims, sizeof array->dims);
    memcpy(layout.shape.strides, array->strides, sizeof array->strides);
    return layout;
}

/* Checks an operand's memory, and points its array at it. */
static pk_status bind(const char *name, const pk_signal *signal, const pk_layout *output_layout,
                      const float *output, pk_array *array) {
    pk_layout layout = layout_of(array);
    layout.shape.offset = signal->shape.offset * array->dims[PK_PARTS];
    PK_TRY(pk_check_strides(name, &signal->shape));
    PK_TRY(pk_check_source(name, &layout, signal->data));
    if (pk_operands_overlap(&layout, signal->data, output_layout, output))
        return pk_fail(PK_INVALID, "the output overlaps %s", name);
    array->data = (const char *)signal->data + layout.shape.offset * pk_sample_bytes(array->type);
    return PK_OK;
}

static pk_status check_options(const pk_convolve_desc *desc, const pk_kernels **kernels) {
    const char *method = desc->method ? desc->method : "auto";
    if (strcmp(method, "auto") != 0 && strcmp(method, "direct") != 0 && strcmp(method, "fft") != 0)
        return pk_fail(PK_INVALID, "method is \"%s\"; it must be auto, direct or fft", method);
    PK_TRY(pk_check_count("threads", desc->threads, 0, INT64_MAX));
    return pk_kernels_for(desc->isa, kernels);
}

/* Swaps an array for a dense copy in floats, and returns that for pk_free. */
static float *make_dense(const pk_kernels *kernels, pk_array *array, bool conjugates) {
    int64_t size = pk_array_size(array);
    float *data = pk_alloc((size_t)size, (size_t)array->dims[PK_PARTS] * sizeof(float));
    pk_array dense = pk_dense_array(array->dims, data);
    if (data)
        pk_copy_array(kernels, &dense, array);
    for (int64_t i = 0; data && conjugates && i < size; i++)
        data[2 * i + 1] = -data[2 * i + 1];
    *array = dense;
    return data;
}

/* Convolution commutes, so the operand that is smaller where both have a length can be the taps. */
static bool is_better_swapped(const pk_product *product) {
    double excess = 1;
    for (int a = 0; a < PK_PARTS; a++)
        if (product->signal.dims[a] > 1 && product->taps.dims[a] > 1)
            excess *= (double)product->taps.dims[a] / (double)product->signal.dims[a];
    return !product->desc->boundary &&
           (excess > 1 ||
            (excess == 1 && pk_array_size(&product->taps) > pk_array_size(&product->signal)));
}

static pk_status run_product(pk_product *product, bool conjugates) {
    const pk_kernels *kernels = product->kernels;
    if (is_better_swapped(product)) {
        pk_array larger = product->taps;
        product->taps = product->signal;
        product->signal = larger;
        product->swapped = true;
    }
    pk_array *signal = &product->signal;
    bool copies = (conjugates && product->swapped) ||
                  (signal->type != PK_SAMPLE_FLOAT32 && pk_array_size(signal) <= FEW_SAMPLES);
    float *samples = copies ? make_dense(kernels, signal, conjugates && product->swapped) : NULL;
    float *taps = make_dense(kernels, &product->taps, conjugates && !product->swapped);
    pk_status status = taps && (samples || !copies) ? pk_product_run(product) : PK_NO_MEMORY;
    pk_free(samples);
    pk_free(taps);
    return status;
}

static pk_status run(const pk_convolve_desc *desc, bool correlates, float *output) {
    pk_product product;
    pk_shape shape;
    PK_TRY(describe(desc, &product, &shape));
    PK_TRY(check_options(desc, &product.kernels));
    pk_layout layout = layout_of(&product.output);
    PK_TRY(pk_check_source("the output", &layout, output));
    PK_TRY(bind("the input", &desc->input, &layout, output, &product.signal));
    PK_TRY(bind("the taps", &desc->taps, &layout, output, &product.taps));
    product.output.data = output;
    for (int a = 0; correlates && a < PK_PARTS; a++)
        if (is_convolved(desc, a))
            pk_reverse_array(&product.taps, a);
    return run_product(&product, correlates && desc->taps.is_complex);
}

pk_status pk_convolve(const pk_convolve_desc *desc, float *output) {
    return run(desc, false, output);
}

pk_status pk_correlate(const pk_convolve_desc *desc, float *output) {
    return run(desc, true, output);
}
