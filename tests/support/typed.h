/* An operand's twin with another element type: the same offsets, beside a guard page of its own. */
#ifndef PK_TEST_TYPED_H
#define PK_TEST_TYPED_H

#include "tests/support/operand.h"

/* Takes float32, int8, uint8 or int64. Release it with pk_guard_free. */
void *pk_test_typed_new(const pk_test_operand *operand, pk_type type, pk_guard_side side);

/* pk_test_operand_take, on what was written to a twin of an empty operand. Releases the twin. */
void pk_test_typed_take(pk_test_operand *operand, void *twin, pk_type type, float *values);

#endif
