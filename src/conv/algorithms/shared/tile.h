/* Calling the broadcast kernel. */
#ifndef PK_CONV_ALGORITHMS_SHARED_TILE_H
#define PK_CONV_ALGORITHMS_SHARED_TILE_H

#include "kernels/broadcast/tile.h"
#include "src/conv/algorithms/algorithm.h"
#include "src/plan/tape.h"

void pk_tape_tile(pk_tape *tape, const pk_tile_job *job);

static inline void pk_run_tile(const pk_problem *problem, const pk_operands *operands,
                               const pk_tile_job *job) {
    problem->kernels->tile->run(job);
    if (operands->tape)
        pk_tape_tile(operands->tape, job);
}

#endif
