/* The outputs of a transposed conv whose phase has no tap. The GEMM micro-kernel gives them the
 * epilogue of an empty sum. */
#include "src/conv/planning/plan.h"

enum { BATCH = 64 };

typedef struct {
    int64_t count;
    int64_t output, residual; /* the offsets that the lists start from */
    int64_t input_at[BATCH], output_at[BATCH], residual_at[BATCH];
} holes;

static void fill(const pk_convolution *plan, const pk_operands *operands, pk_range channels,
                 holes *list) {
    const pk_quantized *quantized = plan->conv->quantized;
    const pk_kernels *kernels = quantized ? &quantized->of_pairs : plan->base.kernels;
    int64_t widest = (int64_t)kernels->tile->max_vectors * kernels->lanes;
    for (int64_t channel = channels.begin; list->count && channel < channels.end; channel += widest)
        kernels->tile->run(
            &(pk_tile_job){.rows = list->count,
                           .width = pk_min(widest, channels.end - channel),
                           .scalars = operands->output.data,
                           .scalar_at = list->input_at,
                           .runs = &(pk_run){0},
                           .epilogue = pk_epilogue_at(plan->conv->filters, operands, channel,
                                                      list->residual + channel),
                           .residual_at = list->residual_at,
                           .output = pk_view_at(&operands->output, list->output + channel),
                           .output_at = list->output_at});
    list->count = 0;
}

static bool is_hole(const pk_convolution *plan, int a, int64_t output) {
    pk_phasing phasing = pk_conv_phasing(plan->conv, a);
    return !pk_phase_has_taps(&phasing, (output + plan->crop[a]) % phasing.stride);
}

void pk_fill_holes(const pk_convolution *plan, const pk_operands *operands, const pk_box *box) {
    int last = PK_SPACE + plan->conv->rank - 1;
    holes list = {0};
    pk_box pixels = *box;
    pixels.axes[PK_CHANNEL] = (pk_range){0, 1};
    int64_t at[PK_BOX_RANK];
    pk_first_point(last + 1, pixels.axes, at);
    list.output = pk_dot(last + 1, at, operands->output.strides);
    list.residual = pk_dot(last + 1, at, operands->residual.strides);
    do {
        bool whole_row = false;
        for (int a = PK_SPACE; a < last; a++)
            whole_row |= is_hole(plan, a - PK_SPACE, at[a]);
        for (at[last] = box->axes[last].begin; at[last] < box->axes[last].end; at[last]++) {
            if (!whole_row && !is_hole(plan, last - PK_SPACE, at[last]))
                continue;
            list.output_at[list.count] =
                pk_dot(last + 1, at, operands->output.strides) - list.output;
            list.residual_at[list.count] =
                pk_dot(last + 1, at, operands->residual.strides) - list.residual;
            if (++list.count == BATCH)
                fill(plan, operands, box->axes[PK_CHANNEL], &list);
        }
    } while (pk_next_point(last, pixels.axes, at));
    fill(plan, operands, box->axes[PK_CHANNEL], &list);
}
