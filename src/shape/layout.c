#include "src/shape/layout.h"

#include "common/integer.h"
#include "src/base/error.h"
#include "src/shape/text.h"

/* Saturates just past the limit, for pk_shape_check to refuse. A size of 0 counts as 1. */
static int64_t grow(int64_t product, int64_t size) {
    size = pk_max(size, 1);
    int64_t grown = 0;
    bool over = __builtin_mul_overflow(product, size, &grown) || grown > PK_MAX_ELEMENTS;
    return over ? PK_MAX_ELEMENTS + 1 : grown;
}

pk_shape pk_shape_new(int rank, const int64_t *dims) {
    pk_shape shape = {.rank = rank > 0 && !dims ? -1 : rank, .has_strides = true};
    if (rank > PK_MAX_RANK || !dims)
        return shape;
    int64_t stride = 1;
    for (int a = rank; a > 0; a--) {
        shape.dims[a - 1] = dims[a - 1];
        shape.strides[a - 1] = stride;
        stride = grow(stride, dims[a - 1]);
    }
    return shape;
}

static bool has_channels(const pk_shape *shape) {
    return shape->rank >= 2 && shape->rank <= PK_MAX_RANK;
}

/* Lays pixels of `lanes` elements out densely, and returns the size of one image of them. */
static int64_t lay_pixels(pk_shape *shape, int64_t lanes) {
    int64_t stride = grow(1, lanes);
    for (int a = shape->rank - 1; a >= 2; a--) {
        shape->strides[a] = stride;
        stride = grow(stride, shape->dims[a]);
    }
    return stride;
}

pk_shape pk_shape_channels_last(int rank, const int64_t *dims) {
    pk_shape shape = pk_shape_new(rank, dims);
    if (has_channels(&shape)) {
        shape.strides[0] = lay_pixels(&shape, dims[1]);
        shape.strides[1] = 1;
    }
    return shape;
}

pk_shape pk_nchw(int64_t batch, int64_t channels, int64_t height, int64_t width) {
    return pk_shape_new(4, (int64_t[]){batch, channels, height, width});
}

pk_shape pk_nhwc(int64_t batch, int64_t channels, int64_t height, int64_t width) {
    return pk_shape_channels_last(4, (int64_t[]){batch, channels, height, width});
}

pk_layout pk_layout_blocked(int rank, const int64_t *dims, int block) {
    pk_layout layout = {.shape = pk_shape_new(rank, dims), .channel_block = block};
    if (has_channels(&layout.shape) && block > 0) {
        layout.shape.strides[1] = lay_pixels(&layout.shape, block);
        layout.shape.strides[0] = grow(layout.shape.strides[1], pk_ceil_div(dims[1], block));
    }
    return layout;
}

static bool is_within_limit(int64_t value) {
    return value >= -PK_MAX_ELEMENTS && value <= PK_MAX_ELEMENTS;
}

static pk_status check_dims(const pk_shape *shape) {
    int64_t size = 1;
    for (int a = 0; a < shape->rank; a++) {
        PK_TRY(pk_check_element("dims", a, shape->dims[a], 0));
        size = grow(size, shape->dims[a]);
        if (size > PK_MAX_ELEMENTS)
            return pk_fail(PK_TOO_LARGE, "dims[%d] is %" PRId64 ", which passes 2^56 elements", a,
                           shape->dims[a]);
    }
    return PK_OK;
}

pk_status pk_shape_check(const pk_shape *shape) {
    PK_REQUIRE(shape);
    if (shape->rank < 0 || shape->rank > PK_MAX_RANK)
        return pk_fail(PK_INVALID, "rank is %d; it must be 0 to %d", shape->rank, PK_MAX_RANK);
    PK_TRY(check_dims(shape));
    if (!is_within_limit(shape->offset))
        return pk_fail(PK_TOO_LARGE, "offset is %" PRId64 "; the limit is 2^56", shape->offset);
    int64_t reach = pk_abs(shape->offset);
    for (int a = 0; a < shape->rank; a++) {
        int64_t stride = shape->strides[a];
        if (is_within_limit(stride) && shape->dims[a] > 1)
            reach += grow(pk_abs(stride), shape->dims[a] - 1);
        if (!is_within_limit(stride) || reach > PK_MAX_ELEMENTS)
            return pk_fail(PK_TOO_LARGE, "strides[%d] is %" PRId64 ", which reaches past 2^56", a,
                           stride);
    }
    return PK_OK;
}

int64_t pk_shape_size(const pk_shape *shape) {
    int64_t size = 1;
    for (int a = 0; a < shape->rank; a++)
        size *= shape->dims[a];
    return size;
}

pk_status pk_layout_check(const char *name, const pk_layout *layout) {
    pk_status status = pk_shape_check(&layout->shape);
    if (status != PK_OK)
        return pk_fail(status, "%s: %s", name, pk_last_error());
    if (pk_type_size(layout->type) == 0)
        return pk_fail(PK_INVALID, "%s: type is %d, which is unknown", name, (int)layout->type);
    int block = layout->channel_block;
    if (block != 0 && block != 4 && block != 8 && block != 16)
        return pk_fail(PK_INVALID, "%s: channel_block is %d; it must be 0, 4, 8 or 16", name,
                       block);
    if (block && (layout->shape.rank < 2 || layout->shape.rank == PK_MAX_RANK))
        return pk_fail(PK_INVALID, "%s: rank is %d; with a channel block it must be 2 to %d", name,
                       layout->shape.rank, PK_MAX_RANK - 1);
    return PK_OK;
}

bool pk_lacks_strides(const pk_shape *shape) {
    bool needs = false;
    bool has = shape->has_strides;
    for (int a = 0; a < shape->rank; a++) {
        needs |= shape->dims[a] > 1;
        has |= shape->strides[a] != 0;
    }
    return needs && !has;
}

pk_status pk_check_strides(const char *name, const pk_shape *shape) {
    if (!pk_lacks_strides(shape))
        return PK_OK;
    return pk_fail(PK_INVALID,
                   "%s: dims are %s, but strides are all 0; make the shape with pk_shape_new, or "
                   "set has_strides to repeat one element",
                   name, pk_dims(shape).text);
}

pk_shape pk_layout_unblocked(const pk_layout *layout) {
    pk_shape shape = layout->shape;
    if (layout->channel_block) {
        shape.dims[1] = pk_ceil_div(shape.dims[1], layout->channel_block);
        shape.dims[shape.rank] = layout->channel_block;
        shape.strides[shape.rank++] = 1;
    }
    return shape;
}

pk_range pk_layout_extent(const pk_layout *layout) {
    if (pk_shape_size(&layout->shape) == 0)
        return (pk_range){0, 0};
    pk_shape shape = pk_layout_unblocked(layout);
    pk_range extent = {shape.offset, shape.offset + 1};
    for (int a = 0; a < shape.rank; a++) {
        int64_t reach = (shape.dims[a] - 1) * shape.strides[a];
        extent.begin += pk_min(reach, 0);
        extent.end += pk_max(reach, 0);
    }
    return extent;
}

pk_range pk_byte_extent(const pk_layout *layout) {
    pk_range extent = pk_layout_extent(layout);
    int64_t size = (int64_t)pk_type_size(layout->type);
    return (pk_range){extent.begin * size, extent.end * size};
}

size_t pk_layout_bytes(const pk_layout *layout) {
    if (!layout || pk_layout_check("layout", layout) != PK_OK)
        return 0;
    return (size_t)pk_max(0, pk_byte_extent(layout).end);
}

bool pk_is_channels_last(const pk_shape *shape) {
    int64_t channel = pk_abs(shape->strides[1]);
    bool nearest = false;
    for (int a = 2; a < shape->rank; a++) {
        int64_t cell = pk_abs(shape->strides[a]);
        if (shape->dims[a] > 1 && cell < channel)
            return false;
        nearest |= cell > channel || (shape->dims[a] > 1 && cell == channel);
    }
    return nearest;
}

pk_layout pk_layout_like(const pk_layout *like, const int64_t *dims) {
    int rank = like->shape.rank;
    pk_layout layout = pk_layout_blocked(rank, dims, like->channel_block);
    if (!like->channel_block && pk_is_channels_last(&like->shape))
        layout.shape = pk_shape_channels_last(rank, dims);
    layout.type = like->type;
    return layout;
}
