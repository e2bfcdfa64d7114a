/* Running a separable convolution: the passes give each row's terms, and the last step is here. */
#include "kernels/elementwise/activate.h"
#include "src/conv/algorithms/shared/sums.h"

typedef struct {
    const pk_problem *problem;
    const pk_passes *passes;
    const pk_operands *operands;
    const float *factor; /* the last axis's */
    pk_range channels;
} finisher;

static void sum_row(const finisher *self, const pk_row_terms *row, float *to) {
    const float *given = pk_filter_bias(self->problem->filter, self->channels.begin);
    float bias = given ? *given : 0;
    const pk_passes *passes = self->passes;
    const pk_rows_kernels *kernels = self->problem->kernels->rows;
    const pk_axis *axis = &passes->axes[passes->rank - 1];
    int64_t floats = ((row->outputs - 1) * axis->stride + 1) * passes->width;
    pk_rows_job job = {row->terms, row->count,
                       (char *)to, floats * (int64_t)sizeof(float),
                       1,          .bursts = {row->bursts[0], row->bursts[1]}};
    if (passes->weighs[passes->rank - 1]) {
        job.count = axis->kernel;
        kernels->slide(&job, self->factor, bias, axis->dilation * passes->width);
    } else {
        kernels->weigh(&job, self->factor, bias, 0);
    }
}

/* A box may hold only some of the interleaved channels. */
static void store_channels(const finisher *self, const pk_row_terms *row) {
    int64_t width = self->passes->width;
    int64_t at[PK_BOX_RANK];
    for (int a = 0; a < PK_BOX_RANK; a++)
        at[a] = row->at[a];
    for (at[PK_CHANNEL] = self->channels.begin; at[PK_CHANNEL] < self->channels.end;
         at[PK_CHANNEL]++)
        pk_store_sums(self->problem, self->operands,
                      &(pk_sums){at, row->outputs, 1, row->spare + at[PK_CHANNEL], width, true});
}

static void finish(void *context, const pk_row_terms *row) {
    const finisher *self = context;
    const pk_problem *problem = self->problem;
    const pk_operands *operands = self->operands;
    int64_t width = self->passes->width;
    int64_t stride = problem->axes[problem->rank - 1].stride;
    bool has_all = pk_range_size(self->channels) == width;
    if (has_all && stride == 1 && !operands->residual.data &&
        operands->output.strides[PK_SPACE + problem->rank - 1] == width) {
        pk_epilogue epilogue;
        float *output = pk_output_at(problem, operands, row->at, &epilogue);
        sum_row(self, row, output);
        if (epilogue.activation)
            problem->kernels->activate->run(epilogue.activation, output, NULL, 0, 1,
                                            row->outputs * width);
        return;
    }
    sum_row(self, row, row->spare);
    if (has_all)
        pk_store_sums(problem, operands,
                      &(pk_sums){row->at, row->outputs, width, row->spare, stride, true});
    else
        store_channels(self, row);
}

void pk_separable_run(const pk_problem *problem, const pk_choice *choice,
                      const pk_operands *operands, const pk_box *box, char *scratch) {
    const pk_passes *passes = &choice->separable;
    int64_t sizes[PK_BOX_RANK] = {1, passes->width};
    for (int a = 0; a < problem->rank; a++)
        sizes[PK_SPACE + a] = passes->block[a];
    finisher self = {problem, passes, operands};
    pk_passes_job job = {problem->kernels, &operands->input, &operands->output, .finish = finish,
                         .context = &self};
    for (pk_blocks block = pk_blocks_of(PK_SPACE + problem->rank, box, sizes);
         pk_next_block(&block);) {
        pk_box whole = block.box;
        self.channels = block.box.axes[PK_CHANNEL];
        if (passes->width > 1)
            whole.axes[PK_CHANNEL] = (pk_range){0, passes->width};
        for (int a = 0; a < problem->rank; a++)
            self.factor = job.weights[a] = pk_factor_of(problem->filter, self.channels.begin, a);
        pk_passes_run(passes, &job, &whole, scratch);
    }
}
