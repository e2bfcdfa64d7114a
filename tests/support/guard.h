/* Buffers beside pages that fault when touched. */
#ifndef PK_TEST_GUARD_H
#define PK_TEST_GUARD_H

#include "patchkern/base.h"

/* The end of the buffer that touches its guard page. */
typedef enum pk_guard_side { PK_GUARD_AFTER, PK_GUARD_BEFORE } pk_guard_side;

/* Every byte starts as 0xff, so floats start as NaN. It is never NULL. */
__attribute__((returns_nonnull)) void *pk_guard_alloc(size_t bytes, pk_guard_side side);

/* Fails the test if the slack at the other end was written. Accepts NULL. */
void pk_guard_free(void *buffer);

#endif
