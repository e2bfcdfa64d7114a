#include "src/base/activation.h"

#include <math.h>

#include "src/base/error.h"

pk_status pk_activation_resolve(const pk_activation *given, pk_activation *resolved) {
    PK_TRY(pk_check_enum("activation.kind", given->kind, PK_ACT_GELU));
    if (given->kind == PK_ACT_CLAMP && !(given->min <= given->max))
        return pk_fail(PK_INVALID, "activation.min is %g; it must be at most max, which is %g",
                       given->min, given->max);
    if (given->kind == PK_ACT_LEAKY_RELU && !isfinite(given->slope))
        return pk_fail(PK_INVALID, "activation.slope is %g; it must be finite", given->slope);
    if (given->kind == PK_ACT_RELU || given->kind == PK_ACT_RELU6)
        *resolved = (pk_activation){PK_ACT_CLAMP, 0, given->kind == PK_ACT_RELU ? INFINITY : 6, 0};
    else
        *resolved = *given;
    return PK_OK;
}
