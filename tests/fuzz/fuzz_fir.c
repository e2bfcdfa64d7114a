/* FIR filters in any chunks, against their definition; and descriptors and calls of any size. */
#include "src/fir/estimate.h"
#include "tests/fir/scenario.h"
#include "tests/fuzz/fuzz.h"

const int pk_fuzz_quick_cases = 300;

enum { MOST_ENTRIES = 27 }; /* of a matrix that has all its taps */

static int64_t number(pk_random *input, int64_t usual) {
    return pk_random_chance(input, 15) ? pk_fuzz_absurd(input) : pk_random_int(input, 0, usual);
}

static double frequency(pk_random *input) {
    static const double odd[] = {NAN, -INFINITY, 1, -1, 0x1p-1074, 1 - 0x1p-53, 1e300, 0.25};
    return pk_random_chance(input, 70) ? 0 : odd[pk_random_int(input, 0, PK_COUNT(odd) - 1)];
}

/* Only a call that is refused, or has no frames, may get these buffers. */
static void try_absurd_call(pk_random *input, pk_fir *fir) {
    pk_fir_chunk chunk = {.frames = number(input, 9),
                          .input_strides = {number(input, 2), number(input, 9)},
                          .output = &(float){0},
                          .capacity = number(input, 9),
                          .output_strides = {number(input, 2), number(input, 9)}};
    pk_status status = pk_fir_process_strided(fir, &chunk, NULL);
    assert_true(status != PK_OK || chunk.frames == 0);
    status = pk_fir_process_iq(fir, NULL, chunk.frames, chunk.output, chunk.capacity, NULL);
    assert_true(status != PK_OK || chunk.frames == 0);
    double retuned = frequency(input);
    assert_true(pk_fir_set_frequency(fir, retuned) != PK_OK || fabs(retuned) <= 1);
    assert_int_equal(pk_fir_flush_frames(fir), 0);
}

static void try_absurd_filter(pk_random *input, const char *isa) {
    static const char *const algorithms[] = {NULL, "direct", "fft", "partitioned", ""};
    static const float taps[2 * 40 * MOST_ENTRIES] = {1};
    pk_fir_desc desc = {.taps = taps, .isa = isa};
    desc.tap_count = pk_random_int(input, -1, 40);
    desc.max_taps = number(input, 3000);
    desc.channels = number(input, 9);
    desc.up = number(input, 200);
    desc.down = number(input, 200);
    desc.block = number(input, 3000);
    desc.complex_samples = pk_random_chance(input, 30);
    desc.complex_taps = pk_random_chance(input, 30);
    desc.interleaved = pk_random_chance(input, 50);
    desc.algorithm = algorithms[pk_random_int(input, 0, PK_COUNT(algorithms) - 1)];
    desc.outputs = pk_random_chance(input, 30) ? number(input, 3) : 0;
    desc.iq = (pk_iq_type)pk_random_pick(input, 0, 0, 0, 1, 2, 3, 4, -1);
    desc.frequency = frequency(input);
    if ((double)desc.outputs * fmax(1, (double)desc.channels) > MOST_ENTRIES)
        desc.taps = NULL;
    double cycles = 0;
    assert_true(pk_fir_estimate(&desc, &cycles) != PK_OK || (cycles > 0 && isfinite(cycles)));
    pk_fir *fir = NULL;
    pk_test_allocator_limit(4 << 20);
    if (pk_fir_create(&desc, &fir) == PK_OK)
        try_absurd_call(input, fir);
    pk_fir_destroy(fir);
    pk_test_allocator_restore();
    assert_int_equal(pk_test_allocator_stats().live_blocks, 0);
}

void pk_fuzz_target(pk_random *input) {
    const char *isa = pk_test_isa((int)pk_random_int(input, 0, 2));
    isa = isa ? isa : pk_test_isa(0);
    if (pk_random_chance(input, 25))
        try_absurd_filter(input, isa);
    else
        pk_test_fir_scenario(input, isa);
}
