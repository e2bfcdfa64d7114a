/* Copying arrays, and turning integers into floats. */
#include "kernels/elementwise/recode.h"
#include "src/convolve/product.h"
#include "src/shape/copy.h"
#include "src/shape/loops.h"

pk_array pk_dense_array(const int64_t *dims, const float *data) {
    pk_array array = {data};
    for (int64_t a = PK_PARTS, stride = 1; a >= 0; stride *= dims[a--]) {
        array.dims[a] = dims[a];
        array.strides[a] = stride;
    }
    return array;
}

void pk_copy_array(const pk_kernels *kernels, const pk_array *to, const pk_array *from) {
    if (from->type == PK_SAMPLE_FLOAT32) {
        pk_copy_strided(kernels, sizeof(float), PK_ARRAY_RANK, from->dims, (void *)to->data,
                        to->strides, from->data, from->strides);
        return;
    }
    enum { PIECE = 256 };
    int64_t size = pk_sample_bytes(from->type);
    bool is_signed = from->type == PK_SAMPLE_INT8 || from->type == PK_SAMPLE_INT16;
    pk_loop loops[PK_ARRAY_RANK + 1] = {{1}};
    for (int a = 0; a < PK_ARRAY_RANK; a++)
        loops[a] = (pk_loop){from->dims[a], {to->strides[a], from->strides[a]}};
    int outer = (int)pk_max(pk_merge_loops(PK_ARRAY_RANK, loops) - 1, 0);
    pk_loop row = loops[outer];
    int64_t turns[PK_ARRAY_RANK] = {0};
    int64_t at[PK_LOOP_OPERANDS] = {0};
    do {
        float *floats = (float *)to->data + at[0];
        const char *integers = (const char *)from->data + at[1] * size;
        int64_t piece = row.steps[1] == 1 ? row.count : PIECE;
        for (int64_t done = 0; done < row.count; done += piece) {
            int16_t gathered[PIECE];
            int64_t count = pk_min(piece, row.count - done);
            if (row.steps[1] != 1)
                pk_copy_strided(kernels, (size_t)size, 1, &count, gathered, &(int64_t){1},
                                integers + done * row.steps[1] * size, &row.steps[1]);
            kernels->recode->widen((int)size, is_signed, floats + done,
                                   row.steps[1] == 1 ? (const void *)integers : gathered, count);
        }
    } while (pk_next_turn(outer, loops, turns, at));
}
