/* Seeded random numbers, the same on every machine. */
#ifndef PK_TEST_RANDOM_H
#define PK_TEST_RANDOM_H

#include "patchkern/base.h"

typedef struct pk_random {
    uint64_t state;
    /* A fuzzer's input: while it lasts, it decides pk_random_int's choices. */
    const uint8_t *bytes;
    size_t size;
} pk_random;

/* The generator of one numbered case, under pk_test_seed. */
pk_random pk_random_for_case(int64_t number);

uint64_t pk_random_bits(pk_random *random);

/* From low to high, both included. */
int64_t pk_random_int(pk_random *random, int64_t low, int64_t high);

/* True that many times in a hundred. */
bool pk_random_chance(pk_random *random, int percent);

/* One of the integers given. */
#define pk_random_pick(random, ...)                                                                \
    ((const int64_t[]){__VA_ARGS__}[pk_random_int(                                                 \
        random, 0, (int64_t)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)) - 1)])

float pk_random_float(pk_random *random, float low, float high);
void pk_random_fill(pk_random *random, float *values, int64_t count, float low, float high);
void pk_random_fill_integers(pk_random *random, float *values, int64_t count, int low, int high);

#endif
