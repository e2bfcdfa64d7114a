/* What sets hand-made weights apart from learned ones. Users expect such weights to behave as in a
 * plain sum, so the traits limit how a sum may be computed. */
#ifndef PK_BASE_TRAITS_H
#define PK_BASE_TRAITS_H

#include "kernels/shared/chain.h"
#include "patchkern/base.h"

typedef struct pk_traits {
    bool whole;   /* all are whole numbers */
    int sign;     /* as pk_common_sign gives it */
    bool repeats; /* pk_weights_repeat holds for some output's weights */
    bool varies;  /* pk_weights_vary holds for every output that has a long sum */
    /* If only faint outputs repeat, the least of their pk_repeating_chain; otherwise 0. Such are a
     * network's dead channels, when float16 leaves little of their weights but the signs. */
    int64_t faint_chain;
} pk_traits;

static inline int64_t pk_longest_chain(pk_traits traits) {
    return traits.faint_chain              ? traits.faint_chain
           : traits.repeats                ? PK_SHORT_CHAIN
           : traits.varies && !traits.sign ? PK_LONG_CHAIN
                                           : PK_MEDIUM_CHAIN;
}

bool pk_all_whole(const float *values, int64_t count);

/* 1 if no value is negative; otherwise -1 if none is positive; otherwise 0. */
int pk_common_sign(const float *values, int64_t count);

/* Whether most of one sum's weights, which lie `step` floats apart, about equal the one `lag` or
 * 2 * lag before. It looks at a sample of them, and passes over zeros. */
bool pk_weights_repeat(const float *weights, int64_t count, int64_t step, int64_t lag);

/* The longest chain in which weights that repeat at that lag lose no more than equal terms do in a
 * short one. It is longer where their signs are shuffled. */
int64_t pk_repeating_chain(const float *weights, int64_t count, int64_t step, int64_t lag);

/* Whether a sample of one sum's weights, zeros aside, has about thirty distinct magnitudes or more.
 */
bool pk_weights_vary(const float *weights, int64_t count, int64_t step);

#endif
