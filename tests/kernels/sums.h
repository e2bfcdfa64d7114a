/* What the checks of kernels that end in the epilogue share. */
#ifndef PK_TEST_KERNELS_SUMS_H
#define PK_TEST_KERNELS_SUMS_H

#include "kernels/quantized/narrowing.h"
#include "kernels/quantized/words.h"
#include "tests/kernels/checks.h"

/* The operands of a sum of products, and of its epilogue. Those that it lacks are NULL. */
typedef struct {
    const pk_word_kernels *words; /* It is NULL for floats. */
    operand *input, *weights, *output, *bias, *scales, *residual, *wide_bias;
    pk_activation activation;
    bool narrows;
    int32_t zero, low, high;
    pk_narrowing narrowing;
} sum_case;

/* One of the table's kinds of word, or NULL for floats. */
const pk_word_kernels *draw_words(const pk_kernels *kernels);
sum_case draw_case(const pk_word_kernels *words);
void draw_narrowing(sum_case *c);
operand *new_words(const sum_case *c);

/* An element as a number; 0 if there is no such operand. */
int64_t term(const sum_case *c, operand *x, int64_t at);
int64_t product(const sum_case *c, int64_t input_at, int64_t weight_at);

/* Records what the epilogue makes of a sum, as output `at`. */
void finish(const sum_case *c, int64_t sum, int64_t bias_at, int64_t residual_at, int64_t at);
pk_epilogue place_epilogue(const sum_case *c, int64_t slack);

int64_t idle_lanes(int64_t width, int64_t lanes);

/* A part of 0..count that is most often all of it. */
pk_range draw_live(int64_t count);

static inline bool holds(pk_range range, int64_t i) {
    return i >= range.begin && i < range.end;
}

#endif
