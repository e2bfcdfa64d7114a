/* The public copy between layouts. */
#include "common/integer.h"
#include "patchkern/tensor.h"
#include "src/base/error.h"
#include "src/base/isa.h"
#include "src/shape/copy.h"
#include "src/shape/layout.h"
#include "src/tensor/operand.h"

typedef struct {
    const pk_kernels *kernels;
    const pk_layout *to_layout, *from_layout;
    char *to;
    const char *from;
} conversion;

/* Copies `groups` runs of `lanes` channels, `pitch` channels apart, from channel `first` on. No run
 * crosses a block. The lanes become a last axis, for which a blocked layout has room. */
static void copy_channels(const conversion *job, int64_t first, int64_t groups, int64_t pitch,
                          int64_t lanes) {
    pk_shape to = job->to_layout->shape;
    pk_shape from = job->from_layout->shape;
    to.dims[1] = groups;
    to.dims[to.rank] = lanes;
    to.strides[1] = pk_channel_offset(job->to_layout, pitch);
    from.strides[1] = pk_channel_offset(job->from_layout, pitch);
    to.strides[to.rank] = pk_channel_offset(job->to_layout, 1);
    from.strides[to.rank] = pk_channel_offset(job->from_layout, 1);
    int64_t size = (int64_t)pk_type_size(job->to_layout->type);
    pk_copy_strided(job->kernels, (size_t)size, to.rank + 1, to.dims,
                    job->to + pk_channel_offset(job->to_layout, first) * size, to.strides,
                    job->from + pk_channel_offset(job->from_layout, first) * size, from.strides);
}

static void copy_blocks(const conversion *job) {
    int64_t channels = job->to_layout->shape.dims[1];
    int64_t pitch = pk_max(job->to_layout->channel_block, job->from_layout->channel_block);
    int64_t lanes = pk_gcd(job->to_layout->channel_block, job->from_layout->channel_block);
    int64_t groups = pk_floor_div(channels, pitch);
    for (int64_t first = 0; groups > 0 && first < pitch; first += lanes)
        copy_channels(job, first, groups, pitch, lanes);
    for (int64_t first = groups * pitch; first < channels; first += lanes)
        copy_channels(job, first, 1, 0, pk_min(lanes, channels - first));
}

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
    conversion job = {kernels, to_layout, from_layout, pk_origin(to, to_layout, 0),
                      pk_origin(from, from_layout, 0)};
    if (to_layout->channel_block || from_layout->channel_block)
        copy_blocks(&job);
    else
        pk_copy_strided(kernels, pk_type_size(to_layout->type), shape->rank, shape->dims, job.to,
                        shape->strides, job.from, from_layout->shape.strides);
    pk_zero_spare_lanes(to_layout, to);
    return PK_OK;
}
