/* Signals go through a FIR filter. Images go through a conv, or when the taps are large through a
 * FIR filter too. */
#include "src/convolve/product.h"

#include <string.h>

#include "kernels/signal/peaks.h"
#include "patchkern/fir.h"
#include "src/base/error.h"
#include "src/base/memory.h"

void pk_image_stage(const pk_kernels *kernels, const pk_image *to, const pk_image *from) {
    pk_range box[] = {{0, to->dims[0]}, {0, to->dims[1]}, {0, to->dims[PK_PARTS]}};
    pk_stage(kernels, PK_IMAGE_RANK, box, &to->view, &from->view);
}

pk_image pk_image_copy(const pk_kernels *kernels, const pk_image *image, int64_t pitch) {
    const int64_t *dims = image->dims;
    float *data = pk_alloc_zeroed(dims[0], pitch * dims[PK_PARTS] * sizeof(float));
    pk_image copy = pk_image_over(data, dims[0], dims[1], dims[PK_PARTS], pitch);
    if (data)
        pk_image_stage(kernels, &copy, image);
    return copy;
}

/* A conv correlates, so its weights are the taps reversed. A complex tap becomes a real matrix from
 * the input's parts to the output's, which are the conv's channels. */
static pk_status make_conv(const pk_product *product, pk_conv **conv) {
    const pk_image *taps = &product->taps;
    int64_t parts = taps->dims[PK_PARTS];
    int64_t inputs = parts == 2 ? product->signal.dims[PK_PARTS] : 1;
    int64_t size = pk_image_size(taps);
    float *weights = pk_alloc(size * parts * inputs, sizeof(float));
    PK_TRY(pk_check_memory(weights));
    float *to = weights;
    for (int out = 0; out < parts; out++)
        for (int in = 0; in < inputs; in++)
            for (int64_t k = size - 1; k >= 0; k--)
                *to++ = (in > out ? -1.0F : 1.0F) * pk_sample_at(taps, 0, k)[in != out];
    pk_conv_desc desc = {.weights = weights,
                         .weight_shape = pk_nchw(parts, inputs, taps->dims[0], taps->dims[1]),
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

/* The parts are the conv's channels under complex taps, and its batch under real ones. */
static pk_layout layout_of(const pk_product *product, const pk_image *image) {
    pk_layout layout = {{4,
                         {1, 1, image->dims[0], image->dims[1]},
                         {1, 1, image->view.strides[0], image->view.strides[1]}}};
    layout.shape.dims[product->taps.dims[PK_PARTS] == 2 ? PK_CHANNEL : PK_BATCH] =
        image->dims[PK_PARTS];
    return layout;
}

static pk_status run_as_conv(const pk_product *product) {
    pk_image input = product->signal;
    pk_image output = pk_product_output(product);
    for (int axis = 0; axis < 2; axis++) {
        pk_range needed = pk_product_reach(product, axis).input;
        input.view.offset += needed.begin * input.view.strides[axis];
        input.dims[axis] = pk_range_size(needed);
    }
    pk_conv *conv = NULL;
    pk_plan *plan = NULL;
    PK_TRY(make_conv(product, &conv));
    pk_conv_plan_desc desc = {layout_of(product, &input), layout_of(product, &output)};
    pk_status status = pk_conv_plan(conv, &desc, &plan);
    if (status == PK_OK)
        status = pk_plan_run(plan, &(pk_buffers){pk_sample_at(&input, 0, 0), product->output},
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
    double vectors = outputs *
                     (double)(pk_image_size(&product->taps) * product->taps.dims[PK_PARTS]) /
                     product->kernels->lanes;
    return pk_long_signal_cycles(product) <
           pk_price(&product->machine, PK_CONVOLVE_DIRECT_VECTOR, vectors);
}

/* A filter would multiply taps that are not finite by the zeros outside the signal. */
pk_status pk_product_run(const pk_product *product) {
    const pk_image *taps = &product->taps;
    bool is_filter =
        pk_product_is_1d(product) &&
        product->kernels->peaks->all_finite(taps->view.data, taps->dims[1] * taps->dims[PK_PARTS]);
    return is_filter || long_signal_wins(product) ? pk_product_filter(product)
                                                  : run_as_conv(product);
}
