#include "patchkern/tensor.h"

#include <stdatomic.h>

#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/shape/derive.h"
#include "src/shape/layout.h"
#include "src/tensor/operand.h"

struct pk_tensor {
    atomic_long references;
    pk_layout layout;
    void *data;
    pk_tensor *owner; /* a view's; never a view itself, so that releasing does not recurse */
    void (*release)(void *user);
    void *user;
};

pk_status pk_tensor_wrap(const pk_layout *layout, void *data, void (*release)(void *user),
                         void *user, pk_tensor **tensor) {
    PK_TRY(pk_check_source("data", layout, data));
    PK_REQUIRE(tensor);
    pk_tensor *made = pk_alloc(1, sizeof *made);
    PK_TRY(pk_check_memory(made));
    *made = (pk_tensor){1, *layout, data, NULL, release, user};
    made->layout.shape.has_strides = true;
    *tensor = made;
    return PK_OK;
}

pk_status pk_tensor_create(const pk_layout *layout, pk_tensor **tensor) {
    PK_REQUIRE(layout);
    PK_TRY(pk_layout_check("layout", layout));
    if (pk_layout_extent(layout).begin < 0)
        return pk_fail(PK_INVALID, "layout: its lowest offset is %" PRId64 "; it must be 0 or more",
                       pk_layout_extent(layout).begin);
    void *data = pk_alloc_zeroed(pk_layout_bytes(layout), 1);
    pk_status status = data ? pk_tensor_wrap(layout, data, pk_free, data, tensor) : PK_NO_MEMORY;
    if (status != PK_OK)
        pk_free(data);
    return status;
}

pk_tensor *pk_tensor_retain(pk_tensor *tensor) {
    if (tensor)
        atomic_fetch_add(&tensor->references, 1);
    return tensor;
}

void pk_tensor_release(pk_tensor *tensor) {
    while (tensor && atomic_fetch_sub(&tensor->references, 1) == 1) {
        pk_tensor *owner = tensor->owner;
        if (tensor->release)
            tensor->release(tensor->user);
        pk_free(tensor);
        tensor = owner;
    }
}

void *pk_tensor_data(const pk_tensor *tensor) {
    return tensor ? tensor->data : NULL;
}

const pk_layout *pk_tensor_layout(const pk_tensor *tensor) {
    return tensor ? &tensor->layout : NULL;
}

const pk_shape *pk_tensor_shape(const pk_tensor *tensor) {
    return tensor ? &tensor->layout.shape : NULL;
}

static pk_status view_as(pk_tensor *tensor, const pk_layout *layout, pk_tensor **view) {
    pk_tensor *owner = tensor->owner ? tensor->owner : tensor;
    pk_range wanted = pk_layout_extent(layout);
    int64_t shift =
        pk_bytes_between(owner->data, tensor->data) / (int64_t)pk_type_size(layout->type);
    pk_range held = pk_layout_extent(&owner->layout);
    held = (pk_range){held.begin - shift, held.end - shift};
    if (wanted.begin < wanted.end && (wanted.begin < held.begin || wanted.end > held.end))
        return pk_fail(PK_INVALID,
                       "the view spans offsets %" PRId64 "..%" PRId64
                       ", but the memory spans %" PRId64 "..%" PRId64,
                       wanted.begin, wanted.end, held.begin, held.end);
    PK_TRY(pk_tensor_wrap(layout, tensor->data, NULL, NULL, view));
    (*view)->owner = pk_tensor_retain(owner);
    return PK_OK;
}

pk_status pk_tensor_view(pk_tensor *tensor, const pk_shape *shape, pk_tensor **view) {
    PK_REQUIRE(tensor);
    PK_TRY(pk_shape_check(shape));
    return view_as(tensor, &(pk_layout){*shape, tensor->layout.type, 0}, view);
}

pk_status pk_tensor_as_tensor(pk_tensor *view, pk_tensor **tensor) {
    PK_REQUIRE(view);
    PK_TRY(view_as(view, &view->layout, tensor));
    pk_tensor *made = *tensor;
    if (pk_shape_size(&made->layout.shape) > 0)
        made->data = pk_origin(made->data, &made->layout);
    made->layout.shape.offset = 0;
    return PK_OK;
}

/* A slice of blocked channels is blocked too, and its spare lanes must be no other slice's. */
static pk_status slice_blocks(const pk_layout *whole, int64_t begin, pk_layout *part) {
    int64_t channels = whole->shape.dims[1];
    int64_t first = begin < 0 ? begin + channels : begin;
    int64_t end = first + part->shape.dims[1];
    int block = whole->channel_block;
    if (first % block != 0 || (end % block != 0 && end != channels))
        return pk_fail(PK_INVALID, "channels %" PRId64 "..%" PRId64 " cut a block of %d", first,
                       end, block);
    part->shape.offset = whole->shape.offset + first / block * whole->shape.strides[1];
    return PK_OK;
}

pk_status pk_tensor_slice(pk_tensor *tensor, int64_t axis, int64_t begin, int64_t end,
                          pk_tensor **view) {
    PK_REQUIRE(tensor);
    pk_layout part = tensor->layout;
    pk_range ranges[PK_MAX_RANK];
    int at = 0;
    PK_TRY(pk_axis_index(axis, part.shape.rank, &at));
    for (int a = 0; a <= at; a++)
        ranges[a] = a == at ? (pk_range){begin, end} : (pk_range){0, part.shape.dims[a]};
    PK_TRY(pk_shape_range(&part.shape, at + 1, ranges, &part.shape));
    if (part.channel_block && at == 1)
        PK_TRY(slice_blocks(&tensor->layout, begin, &part));
    return view_as(tensor, &part, view);
}
