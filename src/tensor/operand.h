/* Checks of a caller's memory against its layout. Messages start with `name`. */
#ifndef PK_TENSOR_OPERAND_H
#define PK_TENSOR_OPERAND_H

#include "patchkern/shape.h"

/* The pointer is aligned for the checked layout's type, and is NULL only if that is empty. */
pk_status pk_check_data(const char *name, const pk_layout *layout, const void *data);

/* The layout is there and is valid, and so is the pointer. */
pk_status pk_check_source(const char *name, const pk_layout *layout, const void *data);

/* The same, and no two elements lie in one place. */
pk_status pk_check_target(const char *name, const pk_layout *layout, const void *data);

/* Whether two checked operands share a byte. */
bool pk_operands_overlap(const pk_layout *a, const void *a_data, const pk_layout *b,
                         const void *b_data);

/* Zeroes the lanes past the last channel, where a non-empty layout has a channel block. */
void pk_zero_spare_lanes(const pk_layout *layout, void *data);

#endif
