#include "src/conv/algorithms/shared/tile.h"

static void call_tile(const pk_kernels *kernels, const void *job) {
    kernels->tile->run(job);
}

void pk_tape_tile(pk_tape *tape, const pk_tile_job *job) {
    pk_tile_job *copy = pk_tape_add(tape, call_tile, job, sizeof *job);
    size_t list = (size_t)job->rows * sizeof(int64_t);
    if (!copy)
        return;
    copy->partial_at = NULL;
    copy->residual_at = job->epilogue.residual ? job->residual_at : NULL;
    pk_tape_keep(tape, &copy->runs, (size_t)job->run_count * sizeof(pk_run));
    pk_tape_keep(tape, &copy->scalar_at, list);
    pk_tape_keep(tape, &copy->output_at, list);
    pk_tape_keep(tape, &copy->residual_at, list);
    pk_tape_follow(tape, job->bias_by_row ? &copy->vectors : &copy->scalars, 0);
    pk_tape_follow(tape, &copy->epilogue.residual, PK_RESIDUAL);
    pk_tape_follow(tape, &copy->output, PK_TAPE_OUTPUT);
}
