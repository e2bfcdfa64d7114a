#include "gain.h"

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

static pk_layout channels_last(const pk_layout *like) {
    return (pk_layout){pk_shape_channels_last(like->shape.rank, like->shape.dims)};
}

pk_ort_gain pk_ort_conv_gain(pk_conv *conv, const pk_ort_form *input) {
    pk_conv_plan_desc alone = {likely_input(conv, input)};
    if (pk_conv_output_layout(conv, &alone.input, &alone.output) != PK_OK ||
        pk_shape_size(&alone.output.shape) == 0)
        return (pk_ort_gain){0};
    alone.output.shape = pk_shape_new(alone.output.shape.rank, alone.output.shape.dims);
    pk_conv_plan_desc inside = {channels_last(&alone.input), channels_last(&alone.output)};
    double cycles[2];
    if (pk_conv_estimate(conv, &alone, &cycles[0]) != PK_OK ||
        pk_conv_estimate(conv, &inside, &cycles[1]) != PK_OK)
        return (pk_ort_gain){0};
    double theirs = runtime_cycles(conv, &alone.input.shape, &alone.output.shape);
    return (pk_ort_gain){true, theirs - cycles[0], theirs - pk_smaller(cycles[0], cycles[1])};
}
