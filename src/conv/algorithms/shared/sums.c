#include "src/conv/algorithms/shared/sums.h"

#include <math.h>

#include "kernels/elementwise/activate.h"
#include "kernels/elementwise/combine.h"

enum { PIECE = 512 };

void pk_copy_input(const pk_problem *problem, const pk_operands *operands, const pk_box *cells,
                   const pk_view *to) {
    int rank = PK_SPACE + problem->rank;
    if (operands->source)
        pk_stage_mapped(problem->kernels, rank, cells->axes, to, &operands->input,
                        operands->source);
    else
        pk_stage(problem->kernels, rank, cells->axes, to, &operands->input);
}

/* Returns the floats as adjacent ones, which may be a copy. */
static const float *gather(const float *from, int64_t step, int64_t count, float *copy) {
    for (int64_t i = 0; step != 1 && i < count; i++)
        copy[i] = from[i * step];
    return step == 1 ? from : copy;
}

static void add(const pk_kernels *kernels, float *to, const float *a, const float *b,
                bool b_is_scalar, int64_t count) {
    kernels->combine->run(&(pk_combine_job){b ? PK_COMBINE_ADD : PK_COMBINE_FIRST,
                                            -INFINITY,
                                            INFINITY,
                                            to,
                                            0,
                                            {a},
                                            {b, 0, b_is_scalar},
                                            .rows = 1,
                                            .width = count});
}

void pk_store_sums(const pk_problem *problem, const pk_operands *operands, const pk_sums *sums) {
    const pk_kernels *kernels = problem->kernels;
    int last = PK_SPACE + problem->rank - 1;
    pk_epilogue epilogue;
    float *output = pk_output_at(problem, operands, sums->at, &epilogue);
    int64_t output_step = sums->width > 1 ? 1 : operands->output.strides[last];
    int64_t residual_step = sums->width > 1 ? 1 : operands->residual.strides[last];
    float own[PIECE];
    float others[PIECE];
    for (int64_t at = 0, all = sums->outputs * sums->width; at < all; at += PIECE) {
        int64_t count = pk_min(PIECE, all - at);
        float *to = output_step == 1 ? output + at : own;
        const float *from = gather(sums->from + at * sums->step, sums->step, count, own);
        add(kernels, epilogue.residual ? own : to, from, sums->have_bias ? NULL : epilogue.bias,
            true, count);
        if (epilogue.residual)
            add(kernels, to, own,
                gather(epilogue.residual + at * residual_step, residual_step, count, others), false,
                count);
        if (epilogue.activation)
            kernels->activate->run(epilogue.activation, to, NULL, 0, 1, count);
        for (int64_t i = 0; output_step != 1 && i < count; i++)
            output[(at + i) * output_step] = own[i];
    }
}

void pk_count_stores(pk_work *work, const pk_problem *problem, const pk_request *request,
                     int64_t row) {
    const pk_axis *axis = &problem->axes[problem->rank - 1];
    int64_t step = request->operands.output.strides[PK_SPACE + problem->rank - 1];
    double outputs = (double)pk_problem_pixels(problem) / (double)problem->batch;
    /* An element that is stored by itself may cost a whole cache line. */
    double scattered = step == 1 ? 0 : 2 + (double)pk_min(pk_abs(step), PK_LINE_FLOATS) / 4;
    pk_count(work, PK_PASS_CALL, outputs / (double)row);
    pk_count(work, PK_COPIED_VECTOR, outputs / problem->kernels->lanes);
    pk_count(work, PK_GATHERED_ELEMENT, outputs * (scattered + (axis->stride > 1)));
}
