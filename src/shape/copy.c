#include "src/shape/copy.h"

enum { KERNEL_AXES = 3 };

/* Turns the loops into axes, and picks the kernel. A transposition wants the source's dense axis
 * second to last. The axes that move for it are made again, as swapping them is slower. */
static pk_copy_kernel *choose(const pk_copy_kernels *kernels, int64_t size, int count,
                              const pk_loop *loops, pk_copy_axis *axes) {
    for (int a = 0; a < count; a++)
        axes[a] = pk_copy_axis_at(loops, a);
    if (axes[count - 1].to != size)
        return kernels->gather;
    if (axes[count - 1].from == size)
        return kernels->rows;
    for (int a = count - 2; a >= 0; a--) {
        if (axes[a].from != size)
            continue;
        axes[count - 2] = pk_copy_axis_at(loops, a);
        for (; a < count - 2; a++)
            axes[a] = pk_copy_axis_at(loops, a + 1);
        return kernels->transpose;
    }
    return kernels->gather;
}

/* NOLINTNEXTLINE(misc-no-recursion): less than PK_MOST_COPY_LOOPS deep */
static void walk(pk_copy_kernel *kernel, int64_t size, int count, const pk_copy_axis *axes,
                 char *to, const char *from) {
    if (count <= KERNEL_AXES) {
        kernel(to, from, axes + count - KERNEL_AXES, size);
        return;
    }
    for (int64_t i = 0; i < axes->count; i++)
        walk(kernel, size, count - 1, axes + 1, to + i * axes->to, from + i * axes->from);
}

void pk_copy_loops(const pk_kernels *kernels, int64_t bytes, int count, pk_loop *loops, void *to,
                   const void *from) {
    for (int a = 0; a < count; a++) { /* steps become bytes, and the target's become positive */
        int64_t *steps = loops[a].steps;
        int64_t scale = steps[0] < 0 ? -bytes : bytes;
        if (scale < 0) {
            to = (char *)to + (loops[a].count - 1) * steps[0] * bytes;
            from = (const char *)from + (loops[a].count - 1) * steps[1] * bytes;
        }
        steps[0] *= scale;
        steps[1] *= scale;
    }
    pk_sort_loops(count, loops);
    count = pk_merge_loops(count, loops);
    if (count > 1 && bytes == sizeof(float) && loops[count - 1].count == 2 &&
        loops[count - 1].steps[0] == bytes && loops[count - 1].steps[1] == bytes)
        bytes *= loops[--count].count; /* a complex number moves as one element */
    pk_copy_axis padded[KERNEL_AXES + PK_MOST_COPY_LOOPS];
    padded[0] = padded[1] = (pk_copy_axis){1, 0, 0};
    padded[2] = (pk_copy_axis){1, bytes, bytes};
    pk_copy_axis *axes = padded + KERNEL_AXES;
    walk(choose(kernels->copy, bytes, count, loops, axes), bytes, count, axes, to, from);
}

void pk_copy_strided(const pk_kernels *kernels, size_t size, int rank, const int64_t *dims,
                     void *to, const int64_t *to_strides, const void *from,
                     const int64_t *from_strides) {
    pk_loop loops[PK_MAX_RANK];
    int count = 0;
    for (int a = 0; a < rank; a++) {
        if (dims[a] == 0)
            return;
        if (dims[a] > 1)
            loops[count++] = (pk_loop){dims[a], {to_strides[a], from_strides[a]}};
    }
    pk_copy_loops(kernels, (int64_t)size, count, loops, to, from);
}
