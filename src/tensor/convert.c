/* The public copy between layouts. */
#include "patchkern/tensor.h"
#include "src/base/error.h"
#include "src/base/isa.h"
#include "src/staging/stage.h"
#include "src/tensor/operand.h"

pk_status pk_copy(const pk_layout *to_layout, void *to, const pk_layout *from_layout,
                  const void *from) {
    const pk_kernels *kernels = NULL;
    PK_TRY(pk_kernels_for(NULL, &kernels));
    PK_TRY(pk_check_source("from", from_layout, from));
    PK_TRY(pk_check_target("to", to_layout, to));
    PK_TRY(pk_check_operand("to", to_layout, from_layout));
    const pk_shape *shape = &to_layout->shape;
    if (pk_shape_size(shape) == 0)
        return PK_OK;
    if (pk_operands_overlap(to_layout, to, from_layout, from))
        return pk_fail(PK_INVALID, "to shares elements with from");
    pk_range box[PK_MAX_RANK];
    for (int a = 0; a < shape->rank; a++)
        box[a] = (pk_range){0, shape->dims[a]};
    pk_view target = pk_view_of(to_layout, to, 0);
    pk_view source = pk_view_of(from_layout, from, 0);
    pk_stage(kernels, shape->rank, box, &target, &source);
    pk_zero_spare_lanes(to_layout, to);
    return PK_OK;
}
