/* Signals go through a FIR filter. Images go through a conv, or when the taps are large through a
 * FIR filter too. */
#include "src/convolve/product.h"

#include <string.h>

#include "kernels/signal/peaks.h"
#include "patchkern/conv.h"
#include "patchkern/fir.h"
#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/geometry/axis.h"
#include "src/shape/copy.h"

void pk_image_store(const pk_kernels *kernels, const pk_image *image, float *to, int64_t pitch) {
    pk_copy_strided(kernels, image->parts * sizeof(float), 2, image->dims, to,
                    (int64_t[]){pitch, 1}, image->data, image->strides);
}

pk_image pk_image_copy(const pk_kernels *kernels, const pk_image *image, int64_t pitch) {
    float *data = pk_alloc_zeroed(image->dims[0], pitch * image->parts * sizeof(float));
    if (data)
        pk_image_store(kernels, image, data, pitch);
    return (pk_image){data, {image->dims[0], image->dims[1]}, {pitch, 1}, image->parts};
}

/* Reversed, and for complex taps as a block of channels. */
static pk_status make_conv(const pk_product *product, pk_conv **conv) {
    const pk_image *taps = &product->taps;
    int inputs = taps->parts == 2 ? product->signal.parts : 1;
    int64_t size = pk_image_size(taps);
    float *weights = pk_alloc(size * taps->parts * inputs, sizeof(float));
    if (!weights)
        return PK_NO_MEMORY;
    float *to = weights;
    for (int out = 0; out < taps->parts; out++)
        for (int in = 0; in < inputs; in++)
            for (int64_t k = size - 1; k >= 0; k--)
                *to++ = (in > out ? -1.0F : 1.0F) * taps->data[k * taps->parts + (in != out)];
    pk_conv_desc desc = {.weights = weights,
                         .weight_shape = pk_nchw(taps->parts, inputs, taps->dims[0], taps->dims[1]),
                         .algorithm = "direct",
                         .isa = product->kernels->isa};
    for (int axis = 0; axis < 2; axis++) {
        desc.window.pad_before[axis] = pk_product_reach(product, axis).before;
        desc.window.pad_after[axis] = pk_product_reach(product, axis).after;
    }
    pk_status status = pk_conv_create(&desc, conv);
    pk_free(weights);
    return status;
}

/* Parts are channels under complex taps, and a batch under real ones. */
static pk_layout layout_of(const pk_product *product, const pk_image *image) {
    bool batch = product->taps.parts == 1;
    return (pk_layout){.shape = {.rank = 4,
                                 .dims = {batch ? image->parts : 1, batch ? 1 : image->parts,
                                          image->dims[0], image->dims[1]},
                                 .strides = {1, 1, image->strides[0] * image->parts,
                                             image->strides[1] * image->parts}}};
}

static pk_status run_as_conv(const pk_product *product) {
    pk_image input = product->signal;
    pk_image output = {.strides = {pk_range_size(product->box[1]), 1},
                       .parts = pk_product_parts(product)};
    for (int axis = 0; axis < 2; axis++) {
        pk_range needed = pk_product_reach(product, axis).input;
        input.data += needed.begin * input.strides[axis] * input.parts;
        input.dims[axis] = pk_range_size(needed);
        output.dims[axis] = pk_range_size(product->box[axis]);
    }
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    PK_TRY(make_conv(product, &conv));
    pk_conv_plan_desc desc = {layout_of(product, &input), layout_of(product, &output)};
    pk_status status = pk_conv_plan(conv, &desc, &plan);
    if (status == PK_OK)
        status = pk_plan_run(plan, &(pk_buffers){input.data, product->output},
                             &(pk_run_options){.threads = product->desc->threads});
    pk_plan_destroy(plan);
    pk_conv_destroy(conv);
    return status;
}

static bool long_signal_wins(const pk_product *product) {
    const char *method = product->desc->method;
    double pitch = (double)pk_product_pitch(product);
    if ((double)(product->taps.dims[0] - 1) * pitch + (double)product->taps.dims[1] >
        (double)PK_FIR_MAX_TAPS)
        return false;
    if (method && strcmp(method, "auto") != 0)
        return strcmp(method, "fft") == 0;
    double outputs = (double)(pk_range_size(product->box[0]) * pk_range_size(product->box[1]));
    double direct = outputs * (double)(pk_image_size(&product->taps) * product->taps.parts) /
                    product->kernels->lanes;
    return pk_long_signal_cycles(product) < direct;
}

/* A filter would multiply taps that are not finite by the zeros outside the signal. */
pk_status pk_product_run(const pk_product *product) {
    const pk_image *taps = &product->taps;
    bool is_filter = pk_product_is_line(product) &&
                     product->kernels->peaks->all_finite(taps->data, taps->dims[1] * taps->parts);
    return is_filter || long_signal_wins(product) ? pk_product_filter(product)
                                                  : run_as_conv(product);
}
