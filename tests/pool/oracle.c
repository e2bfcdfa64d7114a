#include "tests/pool/oracle.h"

#include <math.h>

#include "src/geometry/box.h"

typedef struct {
    double total, index;
    int64_t live, padded;
} window;

static int64_t number(pk_pool_indices indices, const pk_shape *shape, const int64_t *cell) {
    int64_t index = indices == PK_INDICES_PLANE ? 0 : cell[0] * shape->dims[1] + cell[1];
    for (int i = 2; i < shape->rank; i++) {
        int a = indices == PK_INDICES_COLUMN_MAJOR ? shape->rank + 1 - i : i;
        index = index * shape->dims[a] + cell[a];
    }
    return index;
}

static void add(const pk_pool_desc *desc, double x, int64_t index, window *sum) {
    if (desc->kind != PK_POOL_MAX) {
        sum->total += desc->kind == PK_POOL_LP ? pow(fabs(x), desc->p) : x;
    } else if (sum->live == 0 || x > sum->total || (isnan(x) && !isnan(sum->total))) {
        sum->total = x;
        sum->index = (double)index;
    }
    sum->live++;
}

static window visit(const pk_pool_desc *desc, const pk_shape *shape, const float *input,
                    const int64_t *point) {
    const pk_window *w = &desc->window;
    int rank = shape->rank - 2;
    window sum = {desc->kind == PK_POOL_MAX ? -INFINITY : 0, -1, 0, 0};
    pk_range taps[PK_MAX_SPATIAL] = {{0}};
    int64_t tap[PK_MAX_SPATIAL] = {0};
    for (int a = 0; a < rank; a++)
        taps[a].end = w->kernel[a];
    do {
        int64_t cell[PK_BOX_RANK] = {point[0], point[1]};
        bool live = true;
        bool padded = true;
        for (int a = 0; a < rank; a++) {
            cell[2 + a] = point[2 + a] * w->stride[a] + tap[a] * w->dilation[a] - w->pad_before[a];
            live &= cell[2 + a] >= 0 && cell[2 + a] < shape->dims[2 + a];
            padded &= cell[2 + a] < shape->dims[2 + a] + w->pad_after[a];
        }
        sum.padded += padded;
        if (live)
            add(desc,
                input[pk_dot(rank + 2, cell, shape->strides)] - (double)desc->input_zero_point,
                number(desc->indices, shape, cell), &sum);
    } while (pk_next_point(rank, taps, tap));
    return sum;
}

static double finish(const pk_pool_desc *desc, pk_type type, window sum) {
    int64_t counted = desc->count_include_pad ? sum.padded : sum.live;
    double divisor = desc->kind == PK_POOL_AVERAGE && counted ? (double)counted : 1;
    if (type == PK_FLOAT32)
        return desc->kind == PK_POOL_LP ? pow(sum.total, 1.0 / desc->p) : sum.total / divisor;
    float real = (float)sum.total * (desc->input_scale / desc->output_scale) / (float)divisor;
    double lowest = type == PK_INT8 ? -128 : 0;
    return fmin(fmax(rint((double)real) + desc->output_zero_point, lowest), lowest + 255);
}

void pk_test_pool(const pk_pool_desc *desc, pk_type type, const pk_shape *input_shape,
                  const float *input, const pk_shape *output_shape, double *output,
                  double *indices) {
    pk_shape dense = pk_shape_new(input_shape->rank, input_shape->dims);
    pk_box box = pk_whole_box(output_shape);
    int64_t point[PK_BOX_RANK] = {0};
    do {
        window sum = visit(desc, &dense, input, point);
        *output++ = finish(desc, type, sum);
        *indices++ = sum.index;
    } while (pk_next_point(dense.rank, box.axes, point));
}
