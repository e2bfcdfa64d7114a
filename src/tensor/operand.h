/* Checks of a caller's layouts, and of memory against them. Messages start with `name`. */
#ifndef PK_TENSOR_OPERAND_H
#define PK_TENSOR_OPERAND_H

#include "src/shape/overlap.h"

/* Checks a caller's layout against the dims and the type that the operator gives or takes. */
pk_status pk_check_operand(const char *name, const pk_layout *given, const pk_layout *expected);

/* Checks that no two elements of a checked layout lie in one place. */
pk_status pk_check_writable(const char *name, const pk_layout *layout);

/* The output layout to plan for: `given` once checked, or `natural` when its rank is 0. */
pk_status pk_choose_output(const pk_layout *given, const pk_layout *natural, pk_layout *output);

/* Checks that the pointer is aligned for the type, and is NULL only if the layout is empty. */
pk_status pk_check_data(const char *name, const pk_layout *layout, const void *data);

/* Checks a layout, which may be NULL, and then its pointer. */
pk_status pk_check_source(const char *name, const pk_layout *layout, const void *data);

/* The same, and pk_check_writable. */
pk_status pk_check_target(const char *name, const pk_layout *layout, const void *data);

/* Zeroes the lanes past the last channel, where a non-empty layout has a channel block. */
void pk_zero_spare_lanes(const pk_layout *layout, void *data);

/* Checks that a valid layout has one element, of that type. */
pk_status pk_check_scalar(const char *name, const pk_layout *layout, pk_type type);

#endif
