/* Any conv, in any chunks and layouts, streams to the oracle's result or is refused. */
#include "tests/fuzz/fuzz.h"
#include "tests/stream/chunking.h"

const int pk_fuzz_quick_cases = 300;

void pk_fuzz_target(pk_random *input) {
    int isas = 1;
    while (pk_test_isa(isas))
        isas++;
    pk_test_random_stream(input, 2e4, pk_test_isa((int)pk_random_int(input, 0, isas - 1)));
}
