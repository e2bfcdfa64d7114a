#include "src/shape/copy.h"

#include "common/integer.h"
#include "kernels/copy/copy.h"

enum { KERNEL_AXES = 3 };

/* Joins each axis to the one outside it where they are one run on both sides. Returns the count. */
static int merge(int count, pk_copy_axis *axes) {
    int kept = 0;
    for (int a = 0; a < count; a++) {
        pk_copy_axis axis = axes[a];
        if (kept > 0 && axes[kept - 1].to == axis.to * axis.count &&
            axes[kept - 1].from == axis.from * axis.count)
            axis.count *= axes[--kept].count;
        axes[kept++] = axis;
    }
    return kept;
}

/* Picks the kernel, and moves the source's dense axis to where a transposition wants it. */
static pk_copy_kernel *choose(const pk_copy_kernels *kernels, int64_t size, int count,
                              pk_copy_axis *axes) {
    if (axes[count - 1].to != size)
        return kernels->gather;
    if (axes[count - 1].from == size)
        return kernels->rows;
    for (int a = count - 2; a >= 0; a--) {
        if (axes[a].from != size)
            continue;
        for (; a < count - 2; a++) {
            pk_copy_axis dense = axes[a];
            axes[a] = axes[a + 1];
            axes[a + 1] = dense;
        }
        return kernels->transpose;
    }
    return kernels->gather;
}

/* NOLINTNEXTLINE(misc-no-recursion): less than PK_MAX_RANK deep */
static void walk(pk_copy_kernel *kernel, int64_t size, int count, const pk_copy_axis *axes,
                 char *to, const char *from) {
    if (count <= KERNEL_AXES) {
        kernel(to, from, axes + count - KERNEL_AXES, size);
        return;
    }
    for (int64_t i = 0; i < axes->count; i++)
        walk(kernel, size, count - 1, axes + 1, to + i * axes->to, from + i * axes->from);
}

void pk_copy_strided(const pk_kernels *kernels, size_t size, int rank, const int64_t *dims,
                     void *to, const int64_t *to_strides, const void *from,
                     const int64_t *from_strides) {
    int64_t bytes = (int64_t)size;
    pk_copy_axis padded[KERNEL_AXES + PK_MAX_RANK];
    padded[0] = padded[1] = (pk_copy_axis){1, 0, 0};
    padded[2] = (pk_copy_axis){1, bytes, bytes};
    pk_copy_axis *axes = padded + KERNEL_AXES;
    int count = 0;
    for (int a = 0; a < rank; a++) { /* sorted by the target's steps, which are made positive */
        if (dims[a] == 0)
            return;
        if (dims[a] == 1)
            continue;
        pk_copy_axis axis = {dims[a], to_strides[a] * bytes, from_strides[a] * bytes};
        if (axis.to < 0) {
            to = (char *)to + (axis.count - 1) * axis.to;
            from = (const char *)from + (axis.count - 1) * axis.from;
            axis = (pk_copy_axis){axis.count, -axis.to, -axis.from};
        }
        int at = count++;
        for (; at > 0 && axes[at - 1].to < axis.to; at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    count = merge(count, axes);
    walk(choose(kernels->copy, bytes, count, axes), bytes, count, axes, to, from);
}
