/* A product through a FIR filter. An image is filtered as one long signal, its rows padded so that
 * none reaches the next.
 *
 * The filter's own FFT guard (src/fft/guard.h) looks at windows along that signal, which is enough
 * for a 1-D product. An image's windows hold fewer samples than those, so the guard is run again
 * here in two axes. It is also run on the taps, since a sum near the output's edges holds only some
 * of them, and a loud tap outside that sum must not disturb it. */
#include <float.h>
#include <math.h>

#include "kernels/signal/peaks.h"
#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/convolve/product.h"
#include "src/fft/guard.h"
#include "src/fir/filter.h"

/* The spreads of the smaller operand, when it is the caller's input and when it is the caller's
 * taps. The second is wide, since taps often fade to almost nothing. */
static const float INPUT_SPREAD = 32, TAPS_SPREAD = 0x1p16F;

double pk_long_signal_cycles(const pk_product *product) {
    double rows = (double)(product->signal.dims[0] + product->taps.dims[0]);
    return pk_price(&product->machine, PK_CONVOLVE_FFT_SAMPLE,
                    rows * (double)pk_product_pitch(product));
}

/* A product to be computed by `run`, with one of its operands guarded. */
typedef struct job {
    pk_product product;
    pk_image *guarded; /* the product's signal or its taps, in dense rows */
    pk_status (*run)(struct job *work, const pk_product *product);
    pk_fir *fir;    /* the filter that all the runs share, when an image is guarded */
    bool is_direct; /* the last run used no transform */
} job;

static int64_t floats_of(const pk_image *image) {
    return (image->dims[0] - 1) * image->view.strides[0] + image->dims[1] * image->dims[PK_PARTS];
}

static pk_status filter_quiet(const pk_fft_block *block) {
    job *work = block->context;
    pk_product quiet = work->product;
    (work->guarded == &work->product.taps ? &quiet.taps : &quiet.signal)->view.data = block->quiet;
    quiet.output = block->spare;
    return work->run(work, &quiet);
}

static void sum_output(const pk_product *product, const int64_t *at, float *output) {
    const pk_image *signal = &product->signal;
    const pk_image *taps = &product->taps;
    pk_range live[2];
    for (int a = 0; a < 2; a++)
        live[a] = pk_range_clip((pk_range){at[a] - signal->dims[a] + 1, at[a] + 1},
                                (pk_range){0, taps->dims[a]});
    double sums[3] = {0}; /* the coefficients of 1, i and i^2 */
    for (int64_t row = live[0].begin; row < live[0].end; row++)
        for (int i = 0; i < signal->dims[PK_PARTS]; i++)
            for (int j = 0; j < taps->dims[PK_PARTS]; j++)
                for (int64_t column = live[1].begin; column < live[1].end; column++)
                    sums[i + j] += (double)pk_sample_at(signal, at[0] - row, at[1] - column)[i] *
                                   pk_sample_at(taps, row, column)[j];
    output[pk_max(signal->dims[PK_PARTS], taps->dims[PK_PARTS]) - 1] = (float)sums[1];
    output[0] = (float)(sums[0] - sums[2]);
}

static void sum_directly(const pk_fft_block *block, int64_t row, pk_range columns) {
    const job *work = block->context;
    float *output = block->output.data + (row - block->box[0].begin) * block->output.pitch;
    for (int64_t column = columns.begin; column < columns.end; column++)
        sum_output(&work->product, (int64_t[]){row, column},
                   output + (column - block->box[1].begin) * block->output.width);
}

static pk_fft_block block_of(job *work, float spread) {
    const pk_product *product = &work->product;
    const pk_image *own = work->guarded;
    const pk_image *other = own == &product->taps ? &product->signal : &product->taps;
    pk_image output = pk_product_output(product);
    return (pk_fft_block){
        .kernels = product->kernels,
        .machine = &product->machine,
        .samples = {own->view.data, own->view.strides[0], own->dims[PK_PARTS]},
        .dims = {own->dims[0], own->dims[1]},
        .window = {other->dims[0], other->dims[1]},
        .box = {product->box[0], product->box[1]},
        .output = {product->output, output.view.strides[0], output.dims[PK_PARTS]},
        .spread = spread,
        .filter = filter_quiet,
        .sum = sum_directly,
        .context = work,
        .filter_cycles = pk_long_signal_cycles(product),
        .product_cycles = pk_price(&product->machine, PK_CONVOLVE_GUARD_PRODUCT, 1)};
}

static pk_status give_quiet_outputs(const job *work, pk_fft_block *block, float limit) {
    if (!pk_fft_has_quiet_outputs(block, limit))
        return PK_OK;
    block->quiet = pk_alloc((size_t)floats_of(work->guarded), sizeof(float));
    block->spare =
        pk_alloc((size_t)(pk_range_size(block->box[0]) * block->output.pitch), sizeof(float));
    pk_status status =
        block->quiet && block->spare ? pk_fft_give_quiet_outputs(block, limit) : PK_NO_MEMORY;
    pk_free(block->quiet);
    pk_free(block->spare);
    return status;
}

/* The outputs whose windows hold a NaN or an infinity are never quiet, and so stay NaN. */
static pk_status run_guarded(job *work, float spread) {
    const pk_product *product = &work->product;
    pk_fft_block block = block_of(work, spread);
    float peak =
        product->kernels->peaks->largest(work->guarded->view.data, floats_of(work->guarded));
    if (peak <= PK_FFT_HUGE)
        PK_TRY(work->run(work, product));
    else
        for (int64_t i = 0; i < pk_range_size(block.box[0]) * block.output.pitch; i++)
            product->output[i] = NAN;
    if (work->is_direct)
        return PK_OK;
    if (!pk_product_is_1d(product) &&
        !(block.columns = pk_alloc((size_t)pk_range_size(block.box[1]), sizeof(pk_quiet_rows))))
        return PK_NO_MEMORY;
    pk_status status = give_quiet_outputs(
        work, &block, peak <= PK_FFT_HUGE ? pk_fft_quiet_limit(peak, spread) : FLT_MAX);
    pk_free(block.columns);
    return status;
}

static pk_status make_filter(const pk_product *flat, pk_fir **fir) {
    pk_fir_desc desc = {.taps = flat->taps.view.data,
                        .tap_count = flat->taps.dims[1],
                        .block = pk_range_size(flat->box[1]),
                        .complex_samples = flat->signal.dims[PK_PARTS] == 2,
                        .complex_taps = flat->taps.dims[PK_PARTS] == 2,
                        .keep_denormals = true,
                        .algorithm = flat->desc->method,
                        .isa = flat->kernels->isa};
    return pk_fir_create_for(&desc, true, fir);
}

static void run_flat(const pk_product *flat, pk_fir *fir) {
    pk_reach along = pk_product_reach(flat, 1);
    pk_fir_chunk chunk = {
        .input = pk_sample_at(&flat->signal, 0, along.input.begin),
        .frames = pk_range_size(along.input),
        .input_strides = {flat->signal.view.strides[1] / flat->signal.dims[PK_PARTS], 1},
        .output = flat->output,
        .capacity = pk_range_size(flat->box[1]),
        .output_strides = {1, 1}};
    if (fir->clock.time > 0)
        pk_fir_reset(fir);
    pk_fir_run(fir, &(pk_fir_call){chunk, .zeros = along.after,
                                   .skip = flat->box[1].begin - along.input.begin});
}

static pk_image as_one_row(const pk_image *image) {
    int64_t parts = image->dims[PK_PARTS];
    return pk_image_over(image->view.data, 1, floats_of(image) / parts, parts, 0);
}

/* The 1-D product that equals one whose operands both have padded rows. The caller sets its output.
 */
static pk_product as_flat(const pk_product *padded) {
    int64_t pitch = pk_product_pitch(padded);
    const pk_range *box = padded->box;
    pk_product flat = *padded;
    flat.signal = as_one_row(&padded->signal);
    flat.taps = as_one_row(&padded->taps);
    flat.box[1] =
        (pk_range){box[0].begin * pitch + box[1].begin, (box[0].end - 1) * pitch + box[1].end};
    return flat;
}

static pk_status run_padded(job *work, const pk_product *padded) {
    pk_product flat = as_flat(padded);
    pk_image output = pk_product_output(padded);
    int64_t parts = output.dims[PK_PARTS];
    flat.output = pk_alloc(pk_range_size(flat.box[1]), parts * sizeof(float));
    PK_TRY(pk_check_memory(flat.output));
    run_flat(&flat, work->fir);
    pk_image rows =
        pk_image_over(flat.output, output.dims[0], output.dims[1], parts, pk_product_pitch(padded));
    pk_image_stage(padded->kernels, &output, &rows);
    pk_free(flat.output);
    return PK_OK;
}

static pk_status guard_image(job *work) {
    const pk_product *padded = &work->product;
    pk_product flat = as_flat(padded);
    PK_TRY(make_filter(&flat, &work->fir));
    const pk_fir_taps *taps = work->fir->taps[PK_NEW_TAPS];
    bool one_sign = taps->traits.sign && !padded->kernels->peaks->any_negative(
                                             padded->signal.view.data, floats_of(&padded->signal));
    pk_status status = run_guarded(work, one_sign ? pk_fft_spread(1) : taps->spread);
    pk_fir_destroy(work->fir);
    return status;
}

static pk_status filter_image(job *outer, const pk_product *product) {
    (void)outer;
    job work = {*product, &work.product.signal, run_padded};
    pk_product *padded = &work.product;
    padded->signal = pk_image_copy(product->kernels, &product->signal, pk_product_pitch(product));
    padded->taps = pk_image_copy(product->kernels, &product->taps, pk_product_pitch(product));
    pk_status status =
        padded->signal.view.data && padded->taps.view.data ? guard_image(&work) : PK_NO_MEMORY;
    pk_free(padded->signal.view.data);
    pk_free(padded->taps.view.data);
    return status;
}

static pk_status filter_signal(job *outer, const pk_product *product) {
    pk_fir *fir = NULL;
    PK_TRY(make_filter(product, &fir));
    run_flat(product, fir);
    outer->is_direct = !pk_fir_transforms(&fir->design);
    pk_fir_destroy(fir);
    return PK_OK;
}

pk_status pk_product_filter(const pk_product *product) {
    job work = {*product, &work.product.taps,
                pk_product_is_1d(product) ? filter_signal : filter_image};
    return run_guarded(&work, product->swapped ? INPUT_SPREAD : TAPS_SPREAD);
}
