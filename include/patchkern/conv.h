/* Convolution and transposed convolution over 1 to 4 spatial axes, as ONNX defines them:
 *     output = activation(convolution(input, weights) + bias + residual) */
#ifndef PATCHKERN_CONV_H
#define PATCHKERN_CONV_H

#include "activation.h"
#include "cpu.h"
#include "plan.h"
#include "quantization.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Packed weights with their bias and activation. One conv serves inputs of any size. */
typedef struct pk_conv pk_conv;

/* What lies in the padding. A transposed convolution takes only zeros. */
typedef enum pk_border {
    PK_BORDER_ZEROS = 0,
    PK_BORDER_REFLECT = 1,   /* c b | a b c */
    PK_BORDER_REPLICATE = 2, /* a a | a b c */
    PK_BORDER_CIRCULAR = 3,  /* b c | a b c */
    PK_BORDER_SYMMETRIC = 4  /* b a | a b c */
} pk_border;

/* Zero gives each field's default. Nothing that it points to is needed after pk_conv_create. */
typedef struct pk_conv_desc {
    /* Dims are (output channels, input channels / groups, kernel...), or when transposed
     * (input channels, output channels / groups, kernel...). Strides give any order in memory. */
    const void *weights;
    pk_shape weight_shape;
    pk_type weight_type; /* float32, float16 or bfloat16 */
    const float *bias;   /* one per output channel, or NULL */
    pk_window window;    /* its kernel may be left 0 */
    int64_t groups;
    pk_border border;
    pk_activation activation;
    /* For 8-bit inputs. The weights are then int8 or uint8, and the bias is given there. */
    const pk_quantization *quantization;

    bool transposed;
    int64_t output_padding[PK_MAX_SPATIAL]; /* outputs added at the end of each axis */
    int64_t output_size[PK_MAX_SPATIAL];    /* ONNX's output_shape, from which the pads follow */

    /* "auto"; "direct" for the best that uses no transform; or one of pk_algorithm_name's. */
    const char *algorithm;
    const char *isa; /* see pk_isa_resolve */
    /* Bytes of transformed weights. By default there is one copy, or a few small ones, within 10x
     * the packed weights. Where none fits, Winograd transforms the weights as it runs. */
    size_t transform_limit;
} pk_conv_desc;

typedef struct pk_conv_plan_desc {
    pk_layout input;
    pk_layout output;                /* rank 0 gives pk_conv_output_layout's */
    pk_layout residual;              /* rank 0 for none; the output's dims, with any strides */
    const char *algorithm;           /* in place of the conv's */
    int tile[PK_MAX_SPATIAL];        /* forces "winograd", and its outputs per tile; 0 is free */
    const pk_activation *activation; /* in place of the conv's */
    bool cold_weights;               /* they leave the caches between runs, as in a large network */
    bool measure;           /* times the candidates, on buffers of its own, and keeps the best */
    const pk_cpu_info *cpu; /* plans for these cache sizes; NULL is this CPU */
    /* The share of the inputs that are expected to be 0. It only helps to choose the algorithm: a
     * plan skips the zeros that it finds in any case. */
    float input_zeros;
} pk_conv_plan_desc;

/* The algorithms that can be forced; NULL past the last. */
PK_API const char *pk_algorithm_name(int index);

PK_API pk_status pk_conv_create(const pk_conv_desc *desc, pk_conv **conv);

/* Accepts NULL. Plans of the conv stay valid: the weights go with the last of them. */
PK_API void pk_conv_destroy(pk_conv *conv);

/* The bytes that the conv holds now, in packed and transformed weights. */
PK_API size_t pk_conv_memory_bytes(const pk_conv *conv);

/* The dense output for that input: channels-last or blocked when the input is. */
PK_API pk_status pk_conv_output_layout(const pk_conv *conv, const pk_layout *input,
                                       pk_layout *output);

/* Chooses the algorithm for these layouts, and may add transformed weights to the conv. Threads
 * may plan one conv at once. */
PK_API pk_status pk_conv_plan(pk_conv *conv, const pk_conv_plan_desc *desc, pk_plan **plan);

#ifdef __cplusplus
}
#endif
#endif
