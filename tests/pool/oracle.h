/* Pooling by its definition: one output and one tap at a time, in double. */
#ifndef PK_TEST_POOL_ORACLE_H
#define PK_TEST_POOL_ORACLE_H

#include "patchkern/pool.h"

/* All arrays are dense and row-major, and 8-bit values are held as floats. The window has explicit
 * pads, strides and dilations. Gives indices whenever the kind is max. */
void pk_test_pool(const pk_pool_desc *desc, pk_type type, const pk_shape *input_shape,
                  const float *input, const pk_shape *output_shape, double *output,
                  double *indices);

#endif
