/* Signals go through a FIR filter. Images go through a conv, or when the taps are large as one long
 * signal, their rows padded so that none reaches the next. */
#include "src/signal/product.h"

#include <math.h>
#include <string.h>

#include "kernels/fir.h"
#include "patchkern/conv.h"
#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/geometry/axis.h"
#include "src/shape/copy.h"
#include "src/signal/filter.h"

static const double LONG_SIGNAL_CYCLES = 14; /* for a float of padded rows, with the setting up */

static int output_parts(const pk_product *product) {
    return (int)pk_max(product->signal.parts, product->taps.parts);
}

static void copy_image(const pk_kernels *kernels, const pk_image *image, float *to, int64_t pitch) {
    pk_copy_strided(kernels, image->parts * sizeof(float), 2, image->dims, to,
                    (int64_t[]){pitch, 1}, image->data, image->strides);
}

pk_image pk_image_copy(const pk_kernels *kernels, const pk_image *image, int64_t pitch) {
    float *data = pk_alloc_zeroed(image->dims[0], pitch * image->parts * sizeof(float));
    if (data)
        copy_image(kernels, image, data, pitch);
    return (pk_image){data, {image->dims[0], image->dims[1]}, {pitch, 1}, image->parts};
}

/* Of a dense image. */
static bool is_finite(const pk_kernels *kernels, const pk_image *image) {
    return kernels->fir->all_finite(image->data, image->dims[0] * image->strides[0] * image->parts);
}

/* The input that the box needs on an axis, and the zeros on either side of it. */
typedef struct {
    pk_range input;
    int64_t before, after;
} reach;

static reach reach_of(const pk_product *product, int axis) {
    pk_range wanted = {product->box[axis].begin - product->taps.dims[axis] + 1,
                       product->box[axis].end};
    pk_range input = {pk_max(wanted.begin, 0), pk_min(wanted.end, product->signal.dims[axis])};
    return (reach){input, input.begin - wanted.begin, wanted.end - input.end};
}

static pk_status run_as_fir(const pk_product *product) {
    const pk_image *signal = &product->signal;
    pk_fir_desc desc = {.taps = product->taps.data,
                        .tap_count = product->taps.dims[1],
                        .block = pk_range_size(product->box[1]),
                        .complex_samples = signal->parts == 2,
                        .complex_taps = product->taps.parts == 2,
                        .keep_denormals = true,
                        .algorithm = product->desc->method,
                        .isa = product->kernels->isa};
    pk_fir *fir = NULL;
    PK_TRY(pk_fir_create_for(&desc, true, &fir));
    reach along = reach_of(product, 1);
    pk_fir_chunk chunk = {.input =
                              signal->data + along.input.begin * signal->strides[1] * signal->parts,
                          .frames = pk_range_size(along.input),
                          .input_strides = {signal->strides[1], 1},
                          .output = product->output,
                          .capacity = desc.block,
                          .output_strides = {1, 1}};
    pk_fir_run(fir, &(pk_fir_call){chunk, .zeros = along.after,
                                   .skip = product->box[1].begin - along.input.begin});
    pk_fir_destroy(fir);
    return PK_OK;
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
        desc.window.pad_before[axis] = reach_of(product, axis).before;
        desc.window.pad_after[axis] = reach_of(product, axis).after;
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
                       .parts = output_parts(product)};
    for (int axis = 0; axis < 2; axis++) {
        pk_range needed = reach_of(product, axis).input;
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

static int64_t padded_pitch(const pk_product *product) {
    return product->signal.dims[1] + product->taps.dims[1] - 1;
}

static pk_image as_one_row(const pk_image *image) {
    return (pk_image){image->data,
                      {1, (image->dims[0] - 1) * image->strides[0] + image->dims[1]},
                      {0, 1},
                      image->parts};
}

static pk_status run_padded(const pk_product *product, const pk_image *signal,
                            const pk_image *taps) {
    int64_t pitch = signal->strides[0];
    const pk_range *box = product->box;
    pk_product line = *product;
    line.signal = as_one_row(signal);
    line.taps = as_one_row(taps);
    line.box[1] =
        (pk_range){box[0].begin * pitch + box[1].begin, (box[0].end - 1) * pitch + box[1].end};
    line.output = pk_alloc(pk_range_size(line.box[1]), output_parts(product) * sizeof(float));
    pk_status status = line.output ? run_as_fir(&line) : PK_NO_MEMORY;
    pk_image rows = {line.output,
                     {pk_range_size(box[0]), pk_range_size(box[1])},
                     {pitch, 1},
                     output_parts(product)};
    if (status == PK_OK)
        copy_image(product->kernels, &rows, product->output, rows.dims[1]);
    pk_free(line.output);
    return status;
}

/* Zeroes the samples of a copy that are not finite, and returns whether it had any. */
static bool clean(const pk_kernels *kernels, const pk_image *copy) {
    if (is_finite(kernels, copy))
        return false;
    float *data = (float *)copy->data;
    for (int64_t i = 0; i < copy->dims[0] * copy->strides[0] * copy->parts; i++)
        data[i] = isfinite(data[i]) ? data[i] : 0;
    return true;
}

/* Records, for each column that a flaw in this row reaches, the row at which that ends. */
static void mark_row(const pk_image *flawed, int64_t row, const int64_t *reach_dims,
                     int64_t *ends) {
    for (int64_t column = 0, marked = 0; column < flawed->dims[1]; column++) {
        const float *sample =
            flawed->data + (row * flawed->strides[0] + column * flawed->strides[1]) * flawed->parts;
        if (isfinite(sample[0]) && isfinite(sample[flawed->parts - 1]))
            continue;
        for (marked = pk_max(marked, column); marked < column + reach_dims[1]; marked++)
            ends[marked] = row + reach_dims[0];
    }
}

/* Each flaw spoils a box of outputs, the size of the other operand. `ends` starts as zeros. */
static void spoil(const pk_product *product, const pk_image *flawed, const pk_image *other,
                  int64_t *ends) {
    const pk_range *box = product->box;
    int parts = output_parts(product);
    float *output = product->output;
    for (int64_t row = 0; row < box[0].end; row++) {
        if (row < flawed->dims[0])
            mark_row(flawed, row, other->dims, ends);
        for (int64_t column = box[1].begin; row >= box[0].begin && column < box[1].end; column++) {
            if (ends[column] > row)
                output[0] = output[parts - 1] = NAN;
            output += parts;
        }
    }
}

/* A flaw would cross the gaps between the rows, so it is left out and its outputs marked after. */
static pk_status run_cleaned(const pk_product *product, const pk_image *signal,
                             const pk_image *taps) {
    bool flawed_signal = clean(product->kernels, signal);
    bool flawed_taps = clean(product->kernels, taps);
    if (!flawed_signal && !flawed_taps)
        return run_padded(product, signal, taps);
    int64_t pitch = padded_pitch(product);
    int64_t *ends = pk_alloc_zeroed(2 * pitch, sizeof *ends);
    pk_status status = ends ? run_padded(product, signal, taps) : PK_NO_MEMORY;
    if (status == PK_OK && flawed_signal)
        spoil(product, &product->signal, &product->taps, ends);
    if (status == PK_OK && flawed_taps)
        spoil(product, &product->taps, &product->signal, ends + pitch);
    pk_free(ends);
    return status;
}

static pk_status run_as_long_signal(const pk_product *product) {
    pk_image signal = pk_image_copy(product->kernels, &product->signal, padded_pitch(product));
    pk_image taps = pk_image_copy(product->kernels, &product->taps, padded_pitch(product));
    pk_status status =
        signal.data && taps.data ? run_cleaned(product, &signal, &taps) : PK_NO_MEMORY;
    pk_free((void *)signal.data);
    pk_free((void *)taps.data);
    return status;
}

static bool long_signal_wins(const pk_product *product) {
    const char *method = product->desc->method;
    double pitch = (double)padded_pitch(product);
    if ((double)(product->taps.dims[0] - 1) * pitch + (double)product->taps.dims[1] >
        (double)PK_FIR_MAX_TAPS)
        return false;
    if (method && strcmp(method, "auto") != 0)
        return strcmp(method, "fft") == 0;
    double outputs = (double)(pk_range_size(product->box[0]) * pk_range_size(product->box[1]));
    double direct = outputs * (double)(pk_image_size(&product->taps) * product->taps.parts) /
                    product->kernels->lanes;
    return LONG_SIGNAL_CYCLES * pitch * (double)(product->signal.dims[0] + product->taps.dims[0]) <
           direct;
}

/* A filter would multiply taps that are not finite by the zeros outside the signal. */
pk_status pk_product_run(const pk_product *product) {
    if (product->signal.dims[0] == 1 && product->taps.dims[0] == 1 &&
        is_finite(product->kernels, &product->taps))
        return run_as_fir(product);
    return long_signal_wins(product) ? run_as_long_signal(product) : run_as_conv(product);
}
