#include "src/tensor/operand.h"

#include <string.h>

#include "src/base/error.h"
#include "src/shape/layout.h"
#include "src/shape/overlap.h"
#include "src/shape/text.h"

pk_status pk_check_data(const char *name, const pk_layout *layout, const void *data) {
    if (!data && pk_shape_size(&layout->shape) > 0)
        return pk_fail(PK_INVALID, "%s is NULL", name);
    if ((uintptr_t)data & (pk_type_size(layout->type) - 1))
        return pk_fail(PK_INVALID, "%s is at %p, which is not aligned for %s", name, data,
                       pk_type_name(layout->type));
    return PK_OK;
}

pk_status pk_check_source(const char *name, const pk_layout *layout, const void *data) {
    if (!layout)
        return pk_fail(PK_INVALID, "%s: the layout is NULL", name);
    PK_TRY(pk_layout_check(name, layout));
    return pk_check_data(name, layout, data);
}

pk_status pk_check_target(const char *name, const pk_layout *layout, const void *data) {
    PK_TRY(pk_check_source(name, layout, data));
    if (pk_overlaps_itself(layout))
        return pk_fail(PK_INVALID, "%s: strides are %s, so its elements overlap", name,
                       pk_list(layout->shape.rank, layout->shape.strides).text);
    return PK_OK;
}

bool pk_operands_overlap(const pk_layout *a, const void *a_data, const pk_layout *b,
                         const void *b_data) {
    int64_t distance = (int64_t)((uintptr_t)b_data - (uintptr_t)a_data);
    int64_t a_size = (int64_t)pk_type_size(a->type);
    int64_t b_size = (int64_t)pk_type_size(b->type);
    pk_range first = pk_layout_extent(a);
    pk_range second = pk_layout_extent(b);
    return distance + second.begin * b_size < first.end * a_size &&
           distance + second.end * b_size > first.begin * a_size &&
           pk_layouts_overlap(a, b, distance);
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
