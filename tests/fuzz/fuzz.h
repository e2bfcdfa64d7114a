/* What a fuzz target, fuzz_<name>.c, defines. Files in seeds/<name>/ are inputs to start from. */
#ifndef PK_TEST_FUZZ_H
#define PK_TEST_FUZZ_H

#include "tests/support/test.h"

/* One input. Draw choices from `input` with pk_random_int, or parse its `bytes` and `size`. A
 * finding is a failed assertion, a sanitizer's report, a leak or a hang. */
void pk_fuzz_target(pk_random *input);

/* How many inputs the seeded test tries: about a second's worth. */
extern const int pk_fuzz_quick_cases;

/* Data follow a fixed sequence, so the bytes alone decide what happens. */
static inline void pk_fuzz_run(const uint8_t *bytes, size_t size) {
    pk_fuzz_target(&(pk_random){.bytes = bytes, .size = size});
}

/* An integer at or near a limit: of 0, 32 bits, 2^56 or 64 bits, with either sign. */
static inline int64_t pk_fuzz_absurd(pk_random *input) {
    uint64_t power =
        (uint64_t)1 << pk_random_pick(input, 0, 1, 8, 16, 20, 28, 31, 32, 40, 55, 56, 62, 63);
    uint64_t value = power + (uint64_t)pk_random_int(input, -1, 1);
    return (int64_t)(pk_random_chance(input, 25) ? -value : value);
}

#endif
