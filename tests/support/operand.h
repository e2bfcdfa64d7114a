/* A float32 tensor in any layout, beside a guard page, with NaN wherever it has no element. */
#ifndef PK_TEST_OPERAND_H
#define PK_TEST_OPERAND_H

#include "patchkern/plan.h"
#include "tests/support/guard.h"
#include "tests/support/random.h"

typedef enum pk_test_order {
    PK_TEST_CHANNELS_FIRST,
    PK_TEST_CHANNELS_LAST,
    PK_TEST_BLOCKED_4,
    PK_TEST_BLOCKED_8,
    PK_TEST_BLOCKED_16,
    PK_TEST_SHUFFLED, /* the axes in any order */
    PK_TEST_ORDERS
} pk_test_order;

/* With a generator, axes may also be pitched, sliced, stepped or reversed. */
pk_layout pk_test_layout(int rank, const int64_t *dims, pk_test_order order, pk_random *random);
pk_layout pk_test_random_layout(int rank, const int64_t *dims, pk_random *random);

/* Where element `point` lies. */
int64_t pk_test_offset(const pk_layout *layout, const int64_t *point);

/* `data` holds the offsets shift..shift + count: no more than `box` needs. */
typedef struct pk_test_operand {
    pk_layout layout;
    pk_box box;
    int64_t shift, count;
    float *data;
} pk_test_operand;

/* With no box it is the whole tensor, and the shift is 0. */
pk_test_operand pk_test_operand_new(const pk_layout *layout, const pk_box *box, pk_guard_side side);
void pk_test_operand_free(pk_test_operand *operand);

/* Stores the box's part of `values`, which is the whole tensor in row-major order. */
void pk_test_operand_put(pk_test_operand *operand, const float *values);

/* Moves the box's elements to `values`, leaving NaN. Fails the test if anything else was written,
 * or if spare lanes after the last channel are not zero. */
void pk_test_operand_take(pk_test_operand *operand, float *values);

#endif
