/* A zone as nested loops, for the kernel. */
#ifndef PK_POOL_ZONE_H
#define PK_POOL_ZONE_H

#include "src/pool/pool.h"

/* Nested loops, innermost first. */
typedef struct {
    int depth;
    pk_pool_loop loops[PK_BOX_RANK + 3];
} pk_pool_nest;

/* A zone's loops over outputs, and the offsets of its first output and that output's first tap. */
typedef struct {
    pk_pool_nest outputs;
    pk_pool_loop first;
} pk_pool_loops;

static inline void pk_pool_advance(pk_pool_loop *at, const pk_pool_loop *loop, int64_t steps) {
    at->in += loop->in * steps;
    at->out += loop->out * steps;
    at->index += loop->index * steps;
    at->divisor += loop->divisor * steps;
}

/* Takes in the loop that has been written just past the last, or merges it with that. */
void pk_pool_wrap(pk_pool_nest *loops);

/* Gives at least three loops. `reads` is false for a zone with no live tap. */
void pk_pool_lay_outputs(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *taps,
                         bool reads, pk_pool_loops *result);

/* Pools over taps that one call of the kernel can take. Their first loop is the run. */
void pk_pool_taps(const pk_pool_pass *pass, const pk_pool_nest *taps, const pk_pool_loops *zone);

/* Pools over any number of taps. `live` is the box that they came from. */
void pk_pool_in_pieces(const pk_pool_pass *pass, const pk_box *outputs, const pk_range *live,
                       const pk_pool_nest *taps);

#endif
