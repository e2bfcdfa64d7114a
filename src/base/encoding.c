#include "src/base/encoding.h"

#include <math.h>

#include "src/base/error.h"

pk_status pk_check_scale(const char *name, float scale) {
    if (!(scale > 0) || isinf(scale))
        return pk_fail(PK_INVALID, "%s_scale is %g; it must be positive and finite", name, scale);
    return PK_OK;
}

pk_status pk_check_zero_point(const char *name, pk_type type, int32_t zero_point) {
    if (!pk_is_8_bit(type))
        return pk_fail(PK_INVALID, "%s_type is %s; it must be int8 or uint8", name,
                       pk_type_name(type));
    int32_t lowest = pk_lowest_value(type);
    if (zero_point < lowest || zero_point > lowest + UINT8_MAX)
        return pk_fail(PK_INVALID, "%s_zero_point is %d; for %s it must be %d to %d", name,
                       zero_point, pk_type_name(type), lowest, lowest + UINT8_MAX);
    return PK_OK;
}

pk_status pk_check_encoding(const char *name, const pk_encoding *encoding) {
    PK_TRY(pk_check_zero_point(name, encoding->type, encoding->zero_point));
    return pk_check_scale(name, encoding->scale);
}

static int32_t encode(const pk_encoding *encoding, float real) {
    float lowest = (float)pk_lowest_value(encoding->type);
    float value = rintf(real / encoding->scale) + (float)encoding->zero_point;
    return (int32_t)fminf(fmaxf(value, lowest), lowest + UINT8_MAX);
}

pk_status pk_narrowing_for(const pk_encoding *encoding, const pk_activation *activation,
                           pk_narrowing *narrowing) {
    bool clamps = activation->kind == PK_ACT_CLAMP;
    if (!clamps && activation->kind != PK_ACT_NONE)
        return pk_fail(PK_INVALID,
                       "activation.kind is %d; an 8-bit output takes only relu, relu6 or a clamp",
                       (int)activation->kind);
    *narrowing = pk_narrowing_to(encoding->zero_point,
                                 encode(encoding, clamps ? activation->min : -INFINITY),
                                 encode(encoding, clamps ? activation->max : INFINITY));
    return PK_OK;
}
