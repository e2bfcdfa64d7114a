/* Pooling over 1 to 4 spatial axes, as ONNX defines it. Padding is never read: a max with no live
 * tap is -infinity (the lowest value, in 8 bits), and the other kinds then give 0. */
#ifndef PATCHKERN_POOL_H
#define PATCHKERN_POOL_H

#include "cpu.h"
#include "plan.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pk_pool_kind {
    PK_POOL_MAX = 0, /* keeps NaN */
    PK_POOL_AVERAGE = 1,
    PK_POOL_SUM = 2,
    PK_POOL_LP = 3 /* (sum of |x|^p)^(1/p) */
} pk_pool_kind;

/* How a max pool numbers the input element that it took: the window's first NaN, or else its first
 * maximum, or -1 with no live tap. Numbers follow the dims, whatever the strides. */
typedef enum pk_pool_indices {
    PK_INDICES_NONE = 0,
    PK_INDICES_PLANE = 1,  /* row-major in the element's own image and channel, as in PyTorch */
    PK_INDICES_TENSOR = 2, /* row-major in the whole tensor, as in ONNX */
    PK_INDICES_COLUMN_MAJOR = 3 /* the same, spatial axes reversed: ONNX's storage_order 1 */
} pk_pool_indices;

/* Zero gives each field's default. */
typedef struct pk_pool_desc {
    pk_pool_kind kind;
    pk_window window;        /* the default stride is 1; PK_PAD_POOL_CEIL is ceil mode */
    bool global;             /* one window, the whole image, in place of `window` */
    bool count_include_pad;  /* an average's divisor counts padding, but never an overhang */
    float p;                 /* the power of PK_POOL_LP; by default 2 */
    pk_pool_indices indices; /* if any, they are written to pk_buffers.indices */

    /* An int8 or uint8 element q stands for scale * (q - zero_point). Results are rounded half to
     * even, and saturate. The input's scale is 1 by default. With an output_scale of 0, the output
     * has the input's scale and zero point. */
    float input_scale, output_scale;
    int32_t input_zero_point, output_zero_point;

    const char *isa;        /* see pk_isa_resolve */
    const pk_cpu_info *cpu; /* the caches to plan for; by default those of this CPU */
} pk_pool_desc;

/* The default, dense layout of the output. It has the input's type, and is channels-last or
 * blocked if the input is. */
PK_API pk_status pk_pool_output_layout(const pk_pool_desc *desc, const pk_layout *input,
                                       pk_layout *output);

/* Takes float32, int8 or uint8, with any strides. An `output` that is NULL, or of rank 0, gives
 * pk_pool_output_layout's. */
PK_API pk_status pk_pool_plan(const pk_pool_desc *desc, const pk_layout *input,
                              const pk_layout *output, pk_plan **plan);

#ifdef __cplusplus
}
#endif
#endif
