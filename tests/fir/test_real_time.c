/* What an audio callback needs: no allocator, lock or thread, and no slow denormals. */
#include <dlfcn.h>
#include <float.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "tests/support/test.h"

enum { TAPS = 5000, BLOCK = 32, CHANNELS = 2 };

static const char *const algorithms[] = {"direct", "fft", "partitioned"};
static atomic_int thread_calls;

/* This program's own definitions come before libc's, and count the calls. */
/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define COUNTED(name, parameters, arguments)                                                       \
    int name parameters {                                                                          \
        thread_calls++;                                                                            \
        return ((int(*) parameters)dlsym(RTLD_NEXT, #name))arguments;                              \
    }
COUNTED(pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
COUNTED(pthread_mutex_unlock, (pthread_mutex_t * mutex), (mutex))
COUNTED(pthread_rwlock_unlock, (pthread_rwlock_t * lock), (lock))
COUNTED(sem_post, (sem_t * semaphore), (semaphore))
COUNTED(pthread_create,
        (pthread_t * thread, const pthread_attr_t *how, void *(*run)(void *), void *with),
        (thread, how, run, with))
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

static void use_every_call(pk_fir *fir, pk_fir_taps *prepared, const float *input, float *output) {
    for (int call = 0; call < 300; call++) {
        if (call == 100)
            assert_ok(pk_fir_swap(fir, prepared, 500));
        int64_t frames = call == 200 ? TAPS : BLOCK;
        assert_ok(
            pk_fir_process(fir, input, frames, output, pk_fir_output_frames(fir, frames), NULL));
    }
    assert_ok(pk_fir_flush(fir, output, pk_fir_flush_frames(fir), NULL));
    pk_fir_reset(fir);
}

/* No thread exists yet, so any use of OpenMP would have to make one. */
static void calls_allocate_lock_and_wake_nothing(void **state) {
    (void)state;
    static float values[CHANNELS * TAPS] = {1, NAN};
    static float output[2 * CHANNELS * TAPS];
    for (int i = 0; i < 2 * PK_COUNT(algorithms); i++) {
        pk_fir_desc desc = {values + 2,
                            TAPS,
                            .channels = CHANNELS,
                            .block = BLOCK,
                            .up = 1 + i % 2 * 2,
                            .down = 1 + i % 2,
                            .algorithm = algorithms[i / 2]};
        pk_fir *fir = NULL;
        pk_fir_taps *prepared = NULL;
        pk_test_allocator_count();
        assert_ok(pk_fir_create(&desc, &fir));
        assert_ok(pk_fir_prepare(fir, desc.taps, TAPS, &prepared));
        assert_true(thread_calls > 0); /* the test allocator locks, even to release */

        pk_test_allocator_trap();
        thread_calls = 0;
        use_every_call(fir, prepared, values, output);
        assert_int_equal(thread_calls, 0);
        pk_test_allocator_restore();
        pk_fir_destroy(fir);
    }
}

static void a_matrix_of_iq_is_retuned_without_them(void **state) {
    (void)state;
    static const float taps[2 * CHANNELS * TAPS] = {1, [TAPS] = 2};
    static const int8_t iq[2 * CHANNELS * BLOCK] = {1};
    float output[4 * BLOCK];
    for (int i = 0; i < PK_COUNT(algorithms); i++) {
        pk_fir *fir = NULL;
        assert_ok(pk_fir_create(&(pk_fir_desc){taps, TAPS, .channels = CHANNELS, .outputs = 2,
                                               .block = BLOCK, .iq = PK_IQ_CI8,
                                               .algorithm = algorithms[i]},
                                &fir));
        pk_test_allocator_trap();
        thread_calls = 0;
        for (int call = 0; call < 20; call++) {
            assert_ok(pk_fir_set_frequency(fir, 0.01 * call));
            assert_ok(pk_fir_process_iq(fir, iq, BLOCK, output, BLOCK, NULL));
        }
        assert_int_equal(thread_calls, 0);
        pk_test_allocator_restore();
        pk_fir_destroy(fir);
    }
}

static void denormals_are_flushed_for_the_call_only(void **state) {
    (void)state;
    for (int keeps = 0; keeps < 2; keeps++) {
        pk_fir *fir = NULL;
        assert_ok(pk_fir_create(&(pk_fir_desc){&(float){0.25F}, 1, .keep_denormals = keeps}, &fir));
        float x = FLT_MIN;
        assert_ok(pk_fir_process(fir, &x, 1, &x, 1, NULL));
        volatile float smallest = FLT_MIN;
        assert_true(smallest / 4 > 0);
        assert_true(x == (keeps ? smallest / 4 : 0));
        pk_fir_destroy(fir);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(calls_allocate_lock_and_wake_nothing),
                                       pk_unit_test(a_matrix_of_iq_is_retuned_without_them),
                                       pk_unit_test(denormals_are_flushed_for_the_call_only)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
