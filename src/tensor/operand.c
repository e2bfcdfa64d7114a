#include "src/tensor/operand.h"

#include <string.h>

#include "src/base/error.h"
#include "src/shape/derive.h"
#include "src/shape/layout.h"
#include "src/shape/text.h"

pk_status pk_check_data(const char *name, const pk_layout *layout, const void *data) {
    PK_TRY(pk_check_given(name, data || pk_shape_size(&layout->shape) == 0));
    if ((uintptr_t)data & (pk_type_size(layout->type) - 1))
        return pk_fail(PK_INVALID, "%s is at %p, which is not aligned for %s", name, data,
                       pk_type_name(layout->type));
    return PK_OK;
}

pk_status pk_check_source(const char *name, const pk_layout *layout, const void *data) {
    if (!layout)
        return pk_fail(PK_INVALID, "%s: the layout is NULL", name);
    PK_TRY(pk_layout_check(name, layout));
    PK_TRY(pk_check_strides(name, &layout->shape));
    return pk_check_data(name, layout, data);
}

pk_status pk_check_operand(const char *name, const pk_layout *given, const pk_layout *expected) {
    PK_TRY(pk_layout_check(name, given));
    if (given->type != expected->type)
        return pk_fail(PK_INVALID, "%s: type is %s; it must be %s", name, pk_type_name(given->type),
                       pk_type_name(expected->type));
    if (pk_same_dims(&given->shape, &expected->shape))
        return PK_OK;
    return pk_fail(PK_INVALID, "%s: dims are %s; they must be %s", name,
                   pk_dims(&given->shape).text, pk_dims(&expected->shape).text);
}

pk_status pk_check_writable(const char *name, const pk_layout *layout) {
    if (pk_overlaps_itself(layout))
        return pk_fail(PK_INVALID, "%s: strides are %s, so its elements overlap", name,
                       pk_list(layout->shape.rank, layout->shape.strides).text);
    return PK_OK;
}

pk_status pk_choose_output(const pk_layout *given, const pk_layout *natural, pk_layout *output) {
    if (given->shape.rank == 0) {
        *output = *natural;
        return pk_layout_check("output", natural);
    }
    PK_TRY(pk_check_operand("output", given, natural));
    PK_TRY(pk_check_writable("output", given));
    *output = *given;
    return PK_OK;
}

pk_status pk_check_target(const char *name, const pk_layout *layout, const void *data) {
    PK_TRY(pk_check_source(name, layout, data));
    return pk_check_writable(name, layout);
}

void pk_zero_spare_lanes(const pk_layout *layout, void *data) {
    int64_t block = layout->channel_block;
    int64_t used = block ? layout->shape.dims[1] % block : 0;
    if (used == 0)
        return;
    int64_t size = (int64_t)pk_type_size(layout->type);
    pk_shape pixels = layout->shape;
    pixels.offset += pixels.dims[1] / block * pixels.strides[1] + used;
    pixels.dims[1] = 1;
    pk_shape_iterator walk = pk_shape_iter(&pixels);
    for (int64_t at = 0; pk_shape_next(&walk, &at);)
        memset((char *)data + at * size, 0, (size_t)((block - used) * size));
}

pk_status pk_check_scalar(const char *name, const pk_layout *layout, pk_type type) {
    if (layout->type != type || pk_shape_size(&layout->shape) != 1)
        return pk_fail(PK_INVALID, "the %s has %" PRId64 " elements of %s; it must be one of %s",
                       name, pk_shape_size(&layout->shape), pk_type_name(layout->type),
                       pk_type_name(type));
    return PK_OK;
}
