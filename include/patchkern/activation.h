/* Activations. All of them keep NaN. */
#ifndef PATCHKERN_ACTIVATION_H
#define PATCHKERN_ACTIVATION_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pk_activation_kind {
    PK_ACT_NONE = 0,
    PK_ACT_RELU = 1,
    PK_ACT_RELU6 = 2,
    PK_ACT_CLAMP = 3,      /* to min..max */
    PK_ACT_LEAKY_RELU = 4, /* slope * x below 0 */
    PK_ACT_SIGMOID = 5,
    PK_ACT_TANH = 6,
    PK_ACT_SILU = 7,
    PK_ACT_HARD_SWISH = 8,
    PK_ACT_GELU = 9 /* the exact form, with erf */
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
