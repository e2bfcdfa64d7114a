/* The nodes that have no operator of their own to be tested through, held to their definitions.
 * All tensors are row-major. */
#ifndef PK_TEST_GRAPH_DEFINITIONS_H
#define PK_TEST_GRAPH_DEFINITIONS_H

#include "tests/support/test.h"

void check_resize(const pk_node_desc *node, const pk_tensor *input, const pk_tensor *result,
                  double bound);

/* Each result must be exactly that of some value within `doubt` of its input. */
void check_quantize(const pk_node_desc *node, const pk_tensor *input, const pk_tensor *result,
                    float doubt);

void check_dequantize(const pk_node_desc *node, const pk_tensor *input, const pk_tensor *result);

void check_quantized_add(const pk_node_desc *node, const pk_tensor *a, const pk_tensor *b,
                         const pk_tensor *result);

#endif
