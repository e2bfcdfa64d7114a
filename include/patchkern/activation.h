/* Activations. All of them keep NaN. */
#ifndef PATCHKERN_ACTIVATION_H
#define PATCHKERN_ACTIVATION_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pk_activation_kind {
    PK_ACT_NONE = 0,
    PK_ACT_RELU,
    PK_ACT_RELU6,
    PK_ACT_CLAMP,      /* to min..max */
    PK_ACT_LEAKY_RELU, /* slope * x below 0 */
    PK_ACT_SIGMOID,
    PK_ACT_TANH,
    PK_ACT_SILU,
    PK_ACT_HARD_SWISH,
    PK_ACT_GELU /* the exact form, with erf */
} pk_activation_kind;

typedef struct pk_activation {
    pk_activation_kind kind;
    float min, max;
    float slope;
} pk_activation;

#ifdef __cplusplus
}
#endif
#endif
