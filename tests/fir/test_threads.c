/* Taps that another thread prepares and swaps in while the filter runs. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "tests/support/test.h"

enum { TAPS = 600, BLOCK = 32, SWAPS = 300 };

typedef struct {
    pk_fir *fir;
    atomic_bool done;
    pk_status status;
} shared;

/* Swap n delays by TAPS - 1 and multiplies by n, so that reversed or stale taps would show. */
static void *keep_swapping(void *context) {
    shared *both = context;
    float taps[TAPS] = {0};
    for (int gain = 1; gain <= SWAPS && both->status == PK_OK; gain++) {
        pk_fir_taps *prepared = NULL;
        taps[TAPS - 1] = (float)gain;
        both->status = pk_fir_prepare(both->fir, taps, TAPS, &prepared);
        if (both->status == PK_OK)
            both->status = pk_fir_swap(both->fir, prepared, 0);
        sched_yield();
    }
    both->done = true;
    return NULL;
}

static float signal_at(int64_t time) {
    return time < 0 ? 0 : time % 7 < 3 ? -1.0F : 1.0F;
}

/* Returns the one gain that the whole block has. */
static float filter_block(pk_fir *fir, int64_t time) {
    float block[BLOCK];
    for (int i = 0; i < BLOCK; i++)
        block[i] = signal_at(time + i);
    assert_ok(pk_fir_process(fir, block, BLOCK, block, BLOCK, NULL));
    float gain = roundf(fabsf(block[0]));
    for (int i = 0; i < BLOCK; i++)
        assert_true(fabsf(block[i] - gain * signal_at(time + i - (TAPS - 1))) < 1e-2F);
    return gain;
}

static void swap_beside(const char *algorithm) {
    shared both = {0};
    pk_fir_desc desc = {&(float){0}, 1, TAPS, .block = BLOCK, .algorithm = algorithm};
    pk_test_allocator_count();
    assert_ok(pk_fir_create(&desc, &both.fir));
    int64_t time = 0;
    for (; time < TAPS; time += BLOCK)
        assert_true(filter_block(both.fir, time) == 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_swapping, &both), 0);
    for (float latest = 0; !both.done; time += BLOCK) {
        float gain = filter_block(both.fir, time);
        assert_true(gain >= latest);
        latest = gain;
        sched_yield();
    }
    pthread_join(thread, NULL);
    assert_ok(both.status);
    assert_true(filter_block(both.fir, time) == SWAPS);
    assert_true(pk_test_allocator_stats().live_blocks < 12); /* old taps do not pile up */
    pk_fir_destroy(both.fir);
    pk_test_allocator_restore();
    assert_int_equal(pk_test_allocator_stats().live_blocks, 0);
}

static void each_block_has_one_set_of_taps(void **state) {
    (void)state;
    swap_beside("direct");
    swap_beside("fft");
    swap_beside("partitioned");
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(each_block_has_one_set_of_taps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
