#include "src/shape/copy.h"

#include <string.h>

#include "src/geometry/box.h"

void pk_copy_strided(const pk_kernels *kernels, size_t size, int rank, const int64_t *dims,
                     void *to, const int64_t *to_strides, const void *from,
                     const int64_t *from_strides) {
    (void)kernels;
    pk_range ranges[PK_MAX_RANK];
    int64_t at[PK_MAX_RANK] = {0};
    for (int a = 0; a < rank; a++)
        ranges[a] = (pk_range){0, dims[a]};
    if (pk_ranges_size(rank, ranges) == 0)
        return;
    do
        memcpy((char *)to + pk_dot(rank, at, to_strides) * (int64_t)size,
               (const char *)from + pk_dot(rank, at, from_strides) * (int64_t)size, size);
    while (pk_next_point(rank, ranges, at));
}
