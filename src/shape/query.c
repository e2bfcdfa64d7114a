/* Facts about shapes, and the walk over their offsets. */
#include <string.h>

#include "src/base/error.h"
#include "src/shape/derive.h"

int pk_shape_rank(const pk_shape *shape) {
    return shape->rank;
}

bool pk_shape_contiguous(const pk_shape *shape) {
    int64_t stride = 1;
    for (int a = shape->rank - 1; a >= 0; a--) {
        if (shape->dims[a] > 1 && shape->strides[a] != stride)
            return pk_shape_size(shape) == 0;
        stride *= shape->dims[a];
    }
    return true;
}

bool pk_shape_equal(const pk_shape *a, const pk_shape *b) {
    return pk_same_dims(a, b) && a->offset == b->offset &&
           !memcmp(a->strides, b->strides, (size_t)a->rank * sizeof *a->strides);
}

pk_status pk_shape_at(const pk_shape *shape, int64_t axis, int64_t *dim) {
    int a = 0;
    PK_TRY(pk_shape_check(shape));
    PK_TRY(pk_axis_index(axis, shape->rank, &a));
    PK_REQUIRE(dim);
    *dim = shape->dims[a];
    return PK_OK;
}

int64_t pk_shape_at_or(const pk_shape *shape, int64_t axis, int64_t fallback) {
    if (axis < -shape->rank || axis >= shape->rank)
        return fallback;
    return shape->dims[axis < 0 ? axis + shape->rank : axis];
}

pk_shape_iterator pk_shape_iter(const pk_shape *shape) {
    return (pk_shape_iterator){.shape = *shape, .left = pk_shape_size(shape)};
}

bool pk_shape_next(pk_shape_iterator *iterator, int64_t *offset) {
    if (iterator->left == 0)
        return false;
    pk_shape *shape = &iterator->shape;
    iterator->left--;
    *offset = shape->offset;
    for (int a = shape->rank - 1; a >= 0; a--) {
        shape->offset += shape->strides[a];
        if (++iterator->index[a] < shape->dims[a])
            break;
        shape->offset -= shape->dims[a] * shape->strides[a];
        iterator->index[a] = 0;
    }
    return true;
}
