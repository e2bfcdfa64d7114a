/* Any quantized layer, in any layouts, has the oracle's bits at every level. */
#include "tests/fuzz/fuzz.h"
#include "tests/quantized/layer.h"

const int pk_fuzz_quick_cases = 40;

void pk_fuzz_target(pk_random *input) {
    check_random_layer(input);
}
