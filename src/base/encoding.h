/* Checks of 8-bit encodings. Messages start with `name`. */
#ifndef PK_BASE_ENCODING_H
#define PK_BASE_ENCODING_H

#include "kernels/quantized/narrowing.h"
#include "patchkern/activation.h"
#include "patchkern/quantization.h"

static inline bool pk_is_8_bit(pk_type type) {
    return type == PK_INT8 || type == PK_UINT8;
}

/* An 8-bit type's lowest value. Its highest is 255 more. */
static inline int32_t pk_lowest_value(pk_type type) {
    return type == PK_INT8 ? INT8_MIN : 0;
}

static inline int32_t pk_byte_value(pk_type type, const void *element) {
    return type == PK_INT8 ? *(const int8_t *)element : *(const uint8_t *)element;
}

pk_status pk_check_scale(const char *name, float scale);
pk_status pk_check_zero_point(const char *name, pk_type type, int32_t zero_point);

/* Checks that the type has 8 bits, and checks the scale and the zero point. */
pk_status pk_check_encoding(const char *name, const pk_encoding *encoding);

/* Gives the requantization to a checked encoding, with a resolved activation folded into its
 * limits. It refuses an activation that is not a clamp. */
pk_status pk_narrowing_for(const pk_encoding *encoding, const pk_activation *activation,
                           pk_narrowing *narrowing);

#endif
