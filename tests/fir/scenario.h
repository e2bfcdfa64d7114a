/* A random filter, put through random calls beside a plain model of it in double. */
#ifndef PK_TEST_FIR_SCENARIO_H
#define PK_TEST_FIR_SCENARIO_H

#include "tests/support/test.h"

/* Chunks in any layout beside guard pages, NaN and infinities, swaps and fades, IQ and
 * retuning, copies, resets, flushes and refused calls. Samples and taps are small integers, so
 * direct filtering is exact. */
void pk_test_fir_scenario(pk_random *random, const char *isa);

/* The smallest and the largest caches that the machine model tells apart. */
extern const pk_cpu_info pk_test_tiny_caches, pk_test_huge_caches;

#endif
