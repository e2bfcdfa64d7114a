/* A quantized layer with its data, and its right answer from plain loops in int64. */
#ifndef PK_TEST_QUANTIZED_LAYER_H
#define PK_TEST_QUANTIZED_LAYER_H

#include "tests/support/conv/problem.h"
#include "tests/support/operand.h"

typedef enum layer_data {
    ANY_VALUES,
    EXTREMES,       /* each value is the lowest or the highest of its type */
    WORST_PRODUCTS, /* every input is its type's highest, and every weight its lowest */
    HUGE_BIAS,      /* as EXTREMES, and two channels in three have a bias near an end of int32 */
    SEVEN_BITS,     /* the weights are within 64 of their zero point */
    BELL            /* they are mostly near it, as trained ones are, and a few are extreme */
} layer_data;

/* Tensors are row-major, with an int32 for each element; a float32 output gives its bits. */
typedef struct layer {
    pk_test_problem shapes; /* measured; its descriptor has the weights' type and the activation */
    pk_quantization quantization;
    int32_t *input, *weights, *bias, *zero_points, *residual, *want;
    float *scales;
} layer;

/* Draws the data of a layer whose types, zero points and counts are given, and solves it. The
 * scales are drawn too, so that most outputs do not saturate. */
layer layer_new(pk_test_problem shapes, pk_quantization quantization, layer_data data,
                pk_random *random);
void layer_free(layer *self);

/* The same, with int8 weights that have one scale and no zero point. */
layer plain_layer(pk_test_problem shapes, pk_encoding input, pk_type output, layer_data data,
                  pk_random *random);

/* Solves a layer again, once its data have changed. With a generator, it draws new scales. */
void layer_solve(layer *self, pk_random *random);

pk_status layer_create(const layer *self, const char *isa, pk_random *random, pk_conv **conv);

/* Plans for those layouts, whose types are set here, and runs whole, on threads, in parts and on a
 * box. Each run must give the layer's bits and touch nothing else. Returns false if a forced
 * algorithm declines. */
bool layer_check(const layer *self, pk_conv *conv, pk_conv_plan_desc desc, pk_random *random);

/* An algorithm, or NULL for any; and Winograd's tile, or zeros for any. */
typedef struct layer_way {
    const char *algorithm;
    int tile[PK_MAX_SPATIAL];
} layer_way;

/* Checks the layer in that way at every level, channels-first and channels-last. It must run. */
void layer_expect_runs(const layer *self, layer_way way, pk_random *random);

/* That way must decline at every level, for that reason, and the planner's own must be right. */
void layer_expect_declines(const layer *self, layer_way way, const char *reason, pk_random *random);

/* Either 8-bit type, with a scale of 1 and a zero point that is often extreme. */
pk_encoding draw_encoding(pk_random *random);

/* A random layer at every level, under each algorithm, in random layouts. */
void check_random_layer(pk_random *random);

#endif
