/* Dense tensors in the layouts that the command compares. */
#ifndef BENCH_TENSOR_H
#define BENCH_TENSOR_H

#include "layers/layer.h"
#include "patchkern/shape.h"

typedef enum { NCHW, NHWC, NCHW8C, NCHW16C, LAYOUT_COUNT } layout_kind;
extern const char *const layout_names[LAYOUT_COUNT];

typedef struct {
    pk_layout layout;
    void *data;
} tensor;

pk_layout input_layout(const layer *of, layout_kind kind, pk_type type);
pk_layout output_layout(const layer *of, layout_kind kind, pk_type type);

/* Every bit is set, so that a float that is never written reads as NaN. Free its data. */
tensor new_tensor(pk_layout layout);

/* Uniform in -bound..bound, or with a bound of 0 over an 8-bit type. The layout has no blocks. */
tensor random_tensor(pk_layout layout, uint64_t seed, double bound);

/* `pixel` counts the spatial positions in row-major order. */
int64_t element_offset(const pk_layout *layout, int64_t image, int64_t channel, int64_t pixel);
double element_at(const void *data, pk_type type, int64_t offset);

void copy_tensor(const tensor *from, const tensor *to);

#endif
