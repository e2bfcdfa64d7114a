#ifndef BENCH_STREAM_COMPARE_H
#define BENCH_STREAM_COMPARE_H

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Ends the program unless a result is the batch's, within the promised error. */
static inline void require_same(const char *name, const float *got, const float *want,
                                int64_t count) {
    double error = 0;
    double norm = 0;
    for (int64_t i = 0; i < count; i++) {
        error += pow((double)got[i] - want[i], 2);
        norm += pow(want[i], 2);
    }
    if (!(sqrt(error) <= 1e-5 * sqrt(norm))) {
        (void)fprintf(stderr, "%s and the batch differ\n", name);
        exit(1);
    }
}

#endif
