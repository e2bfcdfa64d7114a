/* Checks a call, and turns its SciPy mode into a box of the full convolution. */
#include <string.h>

#include "src/base/error.h"
#include "src/base/isa.h"
#include "src/base/memory.h"
#include "src/convolve/product.h"
#include "src/tensor/operand.h"

/* An operand's layout in floats, with an image's axes. */
static pk_layout layout_of(const pk_shape *shape, bool is_complex) {
    int parts = 1 + is_complex;
    pk_layout layout = {
        {PK_IMAGE_RANK, {1, 1, parts}, .strides = {0, 0, 1}, .offset = shape->offset * parts}};
    for (int a = 0; a < shape->rank; a++) {
        layout.shape.dims[2 - shape->rank + a] = shape->dims[a];
        layout.shape.strides[2 - shape->rank + a] = shape->strides[a] * parts;
    }
    return layout;
}

static pk_status check_shape(const char *name, const pk_shape *shape) {
    if (shape->rank != 1 && shape->rank != 2)
        return pk_fail(PK_INVALID, "the rank of %s is %d; it must be 1 or 2", name, shape->rank);
    PK_TRY(pk_shape_check(shape));
    if (pk_shape_size(shape) == 0)
        return pk_fail(PK_INVALID, "there are no samples in %s", name);
    return PK_OK;
}

static pk_image image_of(const pk_signal *signal) {
    pk_layout layout = layout_of(&signal->shape, signal->is_complex);
    const int64_t *dims = layout.shape.dims;
    return (pk_image){pk_view_of(&layout, signal->data, 0), {dims[0], dims[1], dims[PK_PARTS]}};
}

static bool holds(const pk_image *outer, const pk_image *inner) {
    return outer->dims[0] >= inner->dims[0] && outer->dims[1] >= inner->dims[1];
}

static pk_range box_on_axis(pk_convolve_mode mode, int64_t input, int64_t taps) {
    if (mode == PK_MODE_SAME)
        return (pk_range){(taps - 1) / 2, (taps - 1) / 2 + input};
    if (mode == PK_MODE_VALID)
        return (pk_range){pk_min(input, taps) - 1, pk_max(input, taps)};
    return (pk_range){0, input + taps - 1};
}

/* Checks the shapes and the mode, and gives the product and the output's shape. It reads no sample.
 */
static pk_status describe(const pk_convolve_desc *desc, pk_product *product, pk_shape *shape) {
    PK_REQUIRE(desc, shape);
    PK_TRY(check_shape("the input", &desc->input.shape));
    PK_TRY(check_shape("the taps", &desc->taps.shape));
    int rank = desc->input.shape.rank;
    if (desc->taps.shape.rank != rank)
        return pk_fail(PK_INVALID, "the input has rank %d, but the taps have rank %d", rank,
                       desc->taps.shape.rank);
    PK_TRY(pk_check_enum("mode", desc->mode, PK_MODE_VALID));
    *product = (pk_product){desc, .signal = image_of(&desc->input), .taps = image_of(&desc->taps)};
    if (desc->mode == PK_MODE_VALID && !holds(&product->signal, &product->taps) &&
        !holds(&product->taps, &product->signal))
        return pk_fail(PK_INVALID, "in valid mode, the input or the taps must be at least as large "
                                   "as the other on every axis");
    int64_t dims[2];
    for (int a = 0; a < 2; a++) {
        product->box[a] = box_on_axis(desc->mode, product->signal.dims[a], product->taps.dims[a]);
        dims[a] = product->box[a].end - product->box[a].begin;
    }
    pk_shape made = pk_shape_new(rank, dims + 2 - rank);
    PK_TRY(pk_shape_check(&made));
    *shape = made;
    return PK_OK;
}

pk_status pk_convolve_shape(const pk_convolve_desc *desc, pk_shape *shape) {
    pk_product product;
    return describe(desc, &product, shape);
}

static pk_status check_data(const char *name, const pk_signal *signal,
                            const pk_layout *output_layout, const float *output) {
    pk_layout layout = layout_of(&signal->shape, signal->is_complex);
    PK_TRY(pk_check_strides(name, &signal->shape));
    PK_TRY(pk_check_source(name, &layout, signal->data));
    if (pk_operands_overlap(&layout, signal->data, output_layout, output))
        return pk_fail(PK_INVALID, "the output overlaps %s", name);
    return PK_OK;
}

static pk_status check_options(const pk_convolve_desc *desc, const pk_kernels **kernels) {
    const char *method = desc->method ? desc->method : "auto";
    if (strcmp(method, "auto") != 0 && strcmp(method, "direct") != 0 && strcmp(method, "fft") != 0)
        return pk_fail(PK_INVALID, "method is \"%s\"; it must be auto, direct or fft", method);
    PK_TRY(pk_check_count("threads", desc->threads, 0, INT64_MAX));
    return pk_kernels_for(desc->isa, kernels);
}

static void reverse(pk_image *image) {
    for (int a = 0; a < 2; a++) {
        image->view.offset += (image->dims[a] - 1) * image->view.strides[a];
        image->view.strides[a] *= -1;
    }
}

/* Swaps an image for a dense copy, and returns that for pk_free. */
static float *make_dense(const pk_kernels *kernels, pk_image *image, bool conjugates) {
    *image = pk_image_copy(kernels, image, image->dims[1]);
    float *data = image->view.data;
    for (int64_t i = 0; data && conjugates && i < pk_image_size(image); i++)
        data[2 * i + 1] = -data[2 * i + 1];
    return data;
}

/* Convolution commutes, so the smaller operand serves as the taps. */
static pk_status run_smaller_as_taps(pk_product *product) {
    if (pk_image_size(&product->taps) > pk_image_size(&product->signal)) {
        pk_image larger = product->taps;
        product->taps = product->signal;
        product->signal = larger;
        product->swapped = true;
    }
    float *taps = make_dense(product->kernels, &product->taps, false);
    pk_status status = taps ? pk_product_run(product) : PK_NO_MEMORY;
    pk_free(taps);
    return status;
}

static pk_status run(const pk_convolve_desc *desc, bool correlates, float *output) {
    pk_product product;
    pk_shape shape;
    PK_TRY(describe(desc, &product, &shape));
    PK_TRY(check_options(desc, &product.kernels));
    pk_layout layout = layout_of(&shape, desc->input.is_complex || desc->taps.is_complex);
    PK_TRY(pk_check_source("the output", &layout, output));
    PK_TRY(check_data("the input", &desc->input, &layout, output));
    PK_TRY(check_data("the taps", &desc->taps, &layout, output));
    product.machine = pk_machine_of(NULL, product.kernels->lanes);
    product.output = output;
    if (correlates)
        reverse(&product.taps);
    if (!correlates || !desc->taps.is_complex)
        return run_smaller_as_taps(&product);
    float *conjugate = make_dense(product.kernels, &product.taps, true);
    pk_status status = conjugate ? run_smaller_as_taps(&product) : PK_NO_MEMORY;
    pk_free(conjugate);
    return status;
}

pk_status pk_convolve(const pk_convolve_desc *desc, float *output) {
    return run(desc, false, output);
}

pk_status pk_correlate(const pk_convolve_desc *desc, float *output) {
    return run(desc, true, output);
}
