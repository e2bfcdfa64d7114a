/* A caller's weights, as float32. */
#ifndef PK_CONV_WEIGHTS_H
#define PK_CONV_WEIGHTS_H

#include "patchkern/conv.h"

typedef struct pk_weights {
    const float *first; /* element 0 */
    pk_shape shape;
    float *converted; /* for pk_free; NULL when they were float32 already */
} pk_weights;

/* Takes a checked descriptor. Quantized weights come less their zero points. */
pk_status pk_weights_read(const pk_conv_desc *desc, pk_conv *conv, pk_weights *weights);

#endif
