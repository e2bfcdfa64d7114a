/* What a layer would gain over the CPU provider, by the machine model. */
#ifndef PK_ORT_GAIN_H
#define PK_ORT_GAIN_H

#include "runtime.h"

/* Cycles that are saved, which are negative for a loss. */
typedef struct pk_ort_gain {
    bool is_known;
    double alone;  /* with the runtime's row-major tensors on both sides */
    double inside; /* between other claimed layers, where tensors lie as suits the layer */
} pk_ort_gain;

/* For a float32 conv. Usual sizes stand in for the input's open dims. */
pk_ort_gain pk_ort_conv_gain(pk_conv *conv, const pk_ort_form *input);

/* For a conv of one tap, that stands for a product of so many rows. */
pk_ort_gain pk_ort_product_gain(pk_conv *conv, int64_t rows);

#endif
