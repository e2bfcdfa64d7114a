/* How much to test, and on what. These environment variables steer every test:
 *   PATCHKERN_TEST_SCALE     multiplies the number of random cases (1; 0.05 when emulated)
 *   PATCHKERN_TEST_SEED      another set of random cases
 *   PATCHKERN_TEST_CASE      runs only that case
 *   PATCHKERN_TEST_EMULATED  1 under qemu: less work, and no guard page beside an AVX2 buffer
 *   PATCHKERN_TEST_VERBOSE   1 prints each case before it runs
 *   PATCHKERN_ISA            tests only that ISA */
#ifndef PK_TEST_SETTINGS_H
#define PK_TEST_SETTINGS_H

#include "patchkern/window.h"

uint64_t pk_test_seed(void);
double pk_test_scale(void);
bool pk_test_emulated(void);

/* Whether the scale is below 1, where a test should leave out its slowest fixed cases. */
bool pk_test_brief(void);

/* The case numbers to run, for a test that usually has `usual` of them. */
pk_range pk_test_cases(int64_t usual);

/* Prints the command that runs that case again. */
void pk_test_print_replay(int64_t number);

/* The levels to test, and of those the ISAs; NULL past the last. A level with a suffix, such as
 * avx2_vnni, differs from its ISA only in quantized convolution. */
const char *pk_test_level(int index);
const char *pk_test_isa(int index);

/* for_each_isa(isa) { desc.isa = isa; ... } */
#define for_each_isa(isa)                                                                          \
    for (const char *(isa) = pk_test_isa(0); (isa); (isa) = pk_test_name_after(pk_test_isa, isa))
#define for_each_level(level)                                                                      \
    for (const char *(level) = pk_test_level(0); (level);                                          \
         (level) = pk_test_name_after(pk_test_level, level))

const char *pk_test_name_after(const char *(*names)(int), const char *name);

#endif
