#include "gain.h"

#include <math.h>

#include "src/conv/conv.h"
#include "src/geometry/box.h"
#include "src/machine/machine.h"

static pk_layout likely_input(const pk_conv *conv, const pk_ort_form *form) {
    static const int64_t usual_lengths[PK_MAX_SPATIAL] = {1024, 64, 24, 12};
    int64_t dims[PK_BOX_RANK] = {1, conv->in_channels};
    for (int a = 0; a < conv->rank; a++)
        dims[PK_SPACE + a] =
            pk_max(usual_lengths[conv->rank - 1],
                   conv->transposed ? 0 : 2 * conv->window.kernel[a] * conv->window.dilation[a]);
    for (int a = 0; form->rank == PK_SPACE + conv->rank && a < form->rank; a++)
        dims[a] = form->dims[a] > 0 ? form->dims[a] : dims[a];
    return (pk_layout){pk_shape_new(PK_SPACE + conv->rank, dims)};
}

/* The CPU provider multiplies by every tap, near the FMA peak. It runs an ordinary or a depthwise
 * conv of images on blocks of channels, and converts the tensors for that. For any other conv, it
 * unfolds each group's input, or folds the products if the conv is transposed. */
static double runtime_cycles(const pk_conv *conv, const pk_shape *input, const pk_shape *output) {
    pk_machine machine = pk_machine_of(NULL, conv->kernels->lanes);
    pk_work work = {&machine};
    const pk_shape *wide = conv->transposed ? input : output; /* has one element for each sum */
    int64_t width = wide->dims[PK_CHANNEL] / conv->groups;
    int64_t depth = (conv->transposed ? conv->out_channels : conv->in_channels) / conv->groups;
    bool unfolds = conv->transposed;
    for (int a = 0; a < conv->rank; a++) {
        depth *= conv->window.kernel[a];
        unfolds |= conv->window.kernel[a] > 1 || conv->window.stride[a] > 1;
    }
    bool is_blocked = conv->rank == 2 && !conv->transposed &&
                      (conv->groups == 1 || conv->groups == conv->in_channels);
    double unfolded = (double)pk_shape_size(wide) / (double)width * (double)depth;
    if (is_blocked && conv->groups == 1)
        width = pk_round_up(width, machine.lanes);
    double lines = (double)(pk_shape_size(input) + pk_shape_size(output)) / PK_LINE_FLOATS;
    pk_count(&work, PK_RUNTIME_MULTIPLY, unfolded * (double)width / machine.lanes);
    pk_count(&work, PK_RUNTIME_UNFOLDED, unfolds && !is_blocked ? unfolded : 0);
    pk_count(&work, PK_RUNTIME_LINE, lines * (1 + is_blocked));
    pk_count(&work, PK_RUNTIME_GROUP, is_blocked ? 0 : (double)conv->groups);
    pk_count(&work, PK_RUNTIME_CALL, 1);
    return pk_cycles(&work);
}

/* The cycles that are saved with both tensors in the order of `lay_out`, or NaN. */
static double saving(pk_conv *conv, const pk_layout *input,
                     pk_shape (*lay_out)(int rank, const int64_t *dims)) {
    pk_conv_plan_desc desc = {{lay_out(input->shape.rank, input->shape.dims)}};
    if (pk_conv_output_layout(conv, &desc.input, &desc.output) != PK_OK ||
        pk_shape_size(&desc.output.shape) == 0)
        return NAN;
    desc.output.shape = lay_out(desc.output.shape.rank, desc.output.shape.dims);
    double cycles = 0;
    if (pk_conv_estimate(conv, &desc, &cycles) != PK_OK)
        return NAN;
    return runtime_cycles(conv, &desc.input.shape, &desc.output.shape) - cycles;
}

static pk_ort_gain gain_of(double alone, double inside) {
    return isnan(alone + inside) ? (pk_ort_gain){0}
                                 : (pk_ort_gain){true, alone, pk_larger(alone, inside)};
}

pk_ort_gain pk_ort_conv_gain(pk_conv *conv, const pk_ort_form *input) {
    pk_layout likely = likely_input(conv, input);
    return gain_of(saving(conv, &likely, pk_shape_new),
                   saving(conv, &likely, pk_shape_channels_last));
}

/* The runtime's row-major matrices are channels-last already. */
pk_ort_gain pk_ort_product_gain(pk_conv *conv, int64_t rows) {
    pk_layout input = {pk_shape_new(3, (int64_t[]){1, conv->in_channels, rows})};
    double saved = saving(conv, &input, pk_shape_channels_last);
    return gain_of(saved, saved);
}
