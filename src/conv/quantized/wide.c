/* Filters whose bias can take a sum past int32. The kernels leave a block of wrapped sums in the
 * scratch. Without the bias each fits int32, so its true value can be recovered and finished here,
 * with the same roundings as in the kernels. */
#include <math.h>

#include "kernels/elementwise/activate.h"
#include "kernels/elementwise/combine.h"
#include "kernels/elementwise/recode.h"
#include "src/conv/quantized/quantized.h"
#include "src/staging/block.h"
#include "src/staging/stage.h"

enum { BLOCK_CHANNELS = 256, BLOCK_WORDS = PK_WIDE_BYTES / sizeof(int32_t) };

static void scale_sums(const pk_filter *filter, pk_range channels, const uint32_t *sums,
                       float *scaled) {
    const int32_t *bias = (const int32_t *)filter->bias + channels.begin;
    const float *scales = filter->scales + channels.begin;
    for (int64_t i = 0; i < pk_range_size(channels); i++) {
        int32_t products = (int32_t)(sums[i] - (uint32_t)bias[i]);
        scaled[i] = (float)((double)products + bias[i]) * scales[i];
    }
}

/* Stores one pixel's `width` channels, from the point `at` on. */
static void store(const pk_problem *problem, const pk_operands *operands, const int64_t *at,
                  const float *scaled, int64_t width) {
    const pk_kernels *kernels = problem->kernels;
    pk_epilogue epilogue;
    float *to = pk_output_at(problem, operands, at, &epilogue);
    if (operands->narrowing) {
        pk_recoding how = {PK_RECODE_QUANTIZE, .scale = 1, .narrowing = *operands->narrowing};
        kernels->recode->run(&how,
                             &(pk_recode_job){(char *)to, (const char *)scaled, NULL, 1, width});
        return;
    }
    const float *residual = epilogue.residual;
    pk_combine_job job = {residual ? PK_COMBINE_ADD : PK_COMBINE_FIRST,
                          -INFINITY,
                          INFINITY,
                          to,
                          0,
                          {scaled},
                          {residual ? residual : scaled},
                          .rows = 1,
                          .width = width};
    kernels->combine->run(&job);
    if (operands->activation)
        kernels->activate->run(operands->activation, to, NULL, width, 1, width);
}

static void finish_block(const pk_problem *problem, const pk_operands *operands,
                         const pk_view *sums, pk_box block) {
    int rank = PK_SPACE + problem->rank;
    pk_range channels = block.axes[PK_CHANNEL];
    block.axes[PK_CHANNEL].end = channels.begin + 1;
    int64_t at[PK_BOX_RANK];
    pk_first_point(rank, block.axes, at);
    do {
        float scaled[BLOCK_CHANNELS];
        scale_sums(problem->filter, channels,
                   (const uint32_t *)pk_view_at(sums, pk_dot(rank, at, sums->strides)), scaled);
        store(problem, operands, at, scaled, pk_range_size(channels));
    } while (pk_next_point(rank, block.axes, at));
}

void pk_run_wide(const pk_problem *problem, const pk_choice *choice, const pk_operands *operands,
                 const pk_box *box, char *scratch) {
    int rank = PK_SPACE + problem->rank;
    int64_t size[PK_BOX_RANK];
    int64_t dims[PK_BOX_RANK];
    for (int a = 0; a < rank; a++)
        dims[a] = pk_range_size(box->axes[a]);
    dims[PK_CHANNEL] = pk_min(dims[PK_CHANNEL], BLOCK_CHANNELS);
    int64_t pixels = BLOCK_WORDS / pk_pitch(dims[PK_CHANNEL], sizeof(int32_t));
    pk_size_block(&(pk_block_rule){rank, dims, {1, 0, 1, 1, 1, 1}, .room = (double)pixels}, size);
    pk_axis_order order = pk_channels_last(rank);
    pk_view sums = {.type = PK_INT32};
    pk_lay_out(&sums, &order, size);
    pk_operands unfinished = {operands->input, .residual = sums, .zero_point = operands->zero_point,
                              .patch = operands->patch};
    for (pk_blocks block = pk_blocks_of(rank, box, size); pk_next_block(&block);) {
        pk_place(&sums, rank, block.box.axes, scratch);
        unfinished.output = sums;
        pk_run_on_words(problem, choice, &unfinished, &block.box, scratch + PK_WIDE_BYTES);
        finish_block(problem, operands, &sums, block.box);
    }
}
