/* A tiny product is summed at once, a plain signal goes through a FIR filter, and all others
 * through a conv. */
#include "src/convolve/product.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/passes/rows.h"
#include "kernels/signal/peaks.h"
#include "src/base/error.h"
#include "src/fft/guard.h"
#include "src/fir/filter.h"

enum { TINY_TAPS = 128, TINY_FLOATS = 4096, TINY_PRODUCTS = 1 << 16 };

/* The spreads of the taps, when they are the caller's input and when they are its taps. The second
 * is wide, since taps often fade to almost nothing. */
static const float INPUT_SPREAD = 32, TAPS_SPREAD = 0x1p16F;

pk_range pk_product_taps(const pk_product *product, int a, pk_range outputs, bool by_all) {
    pk_range all = {0, product->taps.dims[a]};
    int64_t reach = product->is_paired[a] ? 0 : product->signal.dims[a] - 1;
    pk_range used = by_all ? (pk_range){outputs.end - 1 - reach, outputs.begin + 1}
                           : (pk_range){outputs.begin - reach, outputs.end};
    return product->has_border[a] ? all : pk_range_clip(used, all);
}

pk_product pk_product_part(const pk_product *product, const pk_range *box) {
    pk_product part = *product;
    for (int a = 0; a < PK_PARTS; a++) {
        int64_t corner = product->box[a].begin;
        pk_range taps = pk_product_taps(product, a, box[a], false);
        pk_range cells = {box[a].begin - taps.end + 1, box[a].end - taps.begin};
        cells = pk_range_clip(product->is_paired[a] ? taps : cells,
                              (pk_range){0, product->signal.dims[a]});
        if (product->has_border[a])
            cells = (pk_range){0, product->signal.dims[a]};
        int64_t shift = taps.begin + (product->is_paired[a] ? 0 : cells.begin);
        part.box[a] = (pk_range){box[a].begin - shift, box[a].end - shift};
        pk_narrow_array(&part.taps, a, taps);
        pk_narrow_array(&part.signal, a, cells);
        pk_narrow_array(&part.output, a, (pk_range){box[a].begin - corner, box[a].end - corner});
    }
    return part;
}

/* Gives the sizes of the padded signal, and returns whether the product is tiny and real. */
static bool is_tiny(const pk_product *product, int64_t *dims) {
    int64_t taps = pk_array_size(&product->taps);
    double floats = 1;
    for (int a = 0; a < PK_PARTS; a++) {
        dims[a] = pk_range_size(product->box[a]) + product->taps.dims[a] - 1;
        floats *= product->is_paired[a] ? INFINITY : (double)dims[a];
    }
    return product->output.dims[PK_PARTS] == 1 && product->signal.type == PK_SAMPLE_FLOAT32 &&
           taps <= TINY_TAPS && floats <= TINY_FLOATS && floats * (double)taps <= TINY_PRODUCTS;
}

static void pad_signal(const pk_product *product, const pk_array *padded) {
    pk_source source = {.border = product->desc->boundary};
    pk_view to = {(void *)padded->data};
    pk_view from = {(void *)product->signal.data};
    pk_box cells = {{{0, 1}, {0, 1}}};
    for (int a = 0; a < PK_PARTS; a++) {
        source.axes[a] = (pk_source_axis){product->signal.dims[a], 1,
                                          product->taps.dims[a] - 1 - product->box[a].begin};
        cells.axes[PK_SPACE + a] = (pk_range){0, padded->dims[a]};
        to.strides[PK_SPACE + a] = padded->strides[a];
        from.strides[PK_SPACE + a] = product->signal.strides[a];
    }
    memset(to.data, 0, (size_t)pk_array_size(padded) * sizeof(float));
    pk_stage_mapped(product->kernels, PK_BOX_RANK, cells.axes, &to, &from, &source);
}

/* The padded signal is taken as one row, with a shifted copy of it for each tap. */
static void run_tiny(const pk_product *product, const int64_t *dims) {
    float cells[TINY_FLOATS];
    float sums[TINY_FLOATS];
    float weights[TINY_TAPS];
    const char *rows[TINY_TAPS];
    pk_array padded = pk_dense_array(dims, NULL);
    padded.data = cells;
    pad_signal(product, &padded);
    pk_range all[PK_PARTS];
    int64_t at[PK_PARTS] = {0};
    int64_t span = 0;
    for (int a = 0; a < PK_PARTS; a++) {
        all[a] = (pk_range){0, product->taps.dims[a]};
        span += (all[a].end - 1) * padded.strides[a];
    }
    pk_rows_job job = {rows, 0, (char *)sums,
                       (pk_array_size(&padded) - span) * (int64_t)sizeof(float), 1};
    do {
        weights[job.count] = *pk_tap_row(&product->taps, at);
        rows[job.count++] = (const char *)(cells + span - pk_dot(PK_PARTS, at, padded.strides));
    } while (pk_next_point(PK_PARTS, all, at));
    product->kernels->rows->weigh(&job, weights, 0, 0);
    padded.data = sums;
    memcpy(padded.dims, product->output.dims, sizeof padded.dims);
    pk_copy_array(product->kernels, &product->output, &padded);
}

/* The axis of a product that is one signal of floats under dense taps, or else -1. */
static int signal_axis(const pk_product *product) {
    int64_t parts = product->taps.dims[PK_PARTS];
    int found = PK_PARTS - 1;
    while (found > 0 && product->signal.dims[found] == 1)
        found--;
    bool is_plain = product->signal.type == PK_SAMPLE_FLOAT32 && !product->desc->boundary &&
                    !product->is_paired[found] && product->taps.strides[found] == parts &&
                    pk_array_size(&product->signal) == product->signal.dims[found] &&
                    pk_array_size(&product->taps) == product->taps.dims[found] &&
                    product->taps.dims[found] <= PK_FIR_MAX_TAPS;
    return is_plain ? found : -1;
}

static pk_status run_filter(const pk_product *product, int a, bool *transformed) {
    const pk_array *signal = &product->signal;
    const pk_array *output = &product->output;
    pk_fir *fir = NULL;
    pk_fir_desc desc = {.taps = product->taps.data,
                        .tap_count = product->taps.dims[a],
                        .block = output->dims[a],
                        .complex_samples = signal->dims[PK_PARTS] == 2,
                        .complex_taps = product->taps.dims[PK_PARTS] == 2,
                        .keep_denormals = true,
                        .algorithm = product->desc->method,
                        .isa = product->kernels->isa};
    PK_TRY(pk_fir_create_for(&desc, true, &fir));
    pk_fir_chunk chunk = {.input = signal->data,
                          .frames = signal->dims[a],
                          .input_strides = {signal->strides[a] / signal->dims[PK_PARTS], 1},
                          .output = (float *)output->data,
                          .capacity = output->dims[a],
                          .output_strides = {output->strides[a] / output->dims[PK_PARTS], 1}};
    pk_fir_run(fir, &(pk_fir_call){chunk, .zeros = product->box[a].end - chunk.frames,
                                   .skip = product->box[a].begin});
    *transformed = pk_fir_transforms(&fir->design);
    pk_fir_destroy(fir);
    return PK_OK;
}

/* NaN counts as the largest. */
static float largest_tap(const pk_product *product) {
    const pk_array *taps = &product->taps;
    pk_range rows[PK_PARTS];
    int64_t at[PK_PARTS] = {0};
    for (int a = 0; a < PK_PARTS; a++)
        rows[a] = (pk_range){0, taps->dims[a]};
    float peak = 0;
    do {
        float own = product->kernels->peaks->largest(
            pk_tap_row(taps, at), taps->dims[PK_PARTS - 1] * taps->dims[PK_PARTS]);
        peak = own <= peak ? peak : isnan(own) ? INFINITY : own;
    } while (pk_next_point(PK_PARTS - 1, rows, at));
    return peak;
}

/* NOLINTNEXTLINE(misc-no-recursion): each round of mending leaves out the loudest taps */
pk_status pk_product_run(const pk_product *whole) {
    pk_product product = pk_product_part(whole, whole->box);
    const char *method = product.desc->method;
    float peak = largest_tap(&product);
    int64_t dims[PK_ARRAY_RANK] = {[PK_PARTS] = 1};
    /* Both would multiply a tap that is not finite by the zeros outside the signal. */
    if (peak <= FLT_MAX && is_tiny(&product, dims)) {
        run_tiny(&product, dims);
        return PK_OK;
    }
    if (peak > FLT_MAX && pk_array_size(&product.taps) > TINY_TAPS &&
        !(method && strcmp(method, "direct") == 0)) {
        pk_array spoiled = {&(float){NAN}};
        memcpy(spoiled.dims, product.output.dims, sizeof spoiled.dims);
        pk_copy_array(product.kernels, &product.output, &spoiled);
        return pk_mend_edges(&product, FLT_MAX);
    }
    int axis = peak <= PK_FFT_HUGE ? signal_axis(&product) : -1;
    bool transformed = false;
    PK_TRY(axis >= 0 ? run_filter(&product, axis, &transformed)
                     : pk_product_as_conv(&product, &transformed));
    if (!transformed || peak == 0)
        return PK_OK;
    return pk_mend_edges(&product,
                         pk_fft_quiet_limit(peak, product.swapped ? INPUT_SPREAD : TAPS_SPREAD));
}
