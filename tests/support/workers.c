#include "tests/support/workers.h"

#include <pthread.h>

#include "tests/support/test.h"

typedef struct {
    pthread_t thread;
    void (*task)(void *context, size_t index);
    void *context;
    size_t index;
} worker;

void pk_test_backwards_for(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    (void)pool;
    while (count-- > 0)
        task(context, count);
}

static void *work(void *argument) {
    const worker *self = argument;
    pk_test_call_on_small_stack(self->task, self->context, self->index);
    return NULL;
}

void pk_test_pthread_for(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    (void)pool;
    worker *workers = pk_test_calloc((int64_t)count, sizeof *workers);
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) ||
        pthread_attr_setstacksize(&attributes, PK_TEST_STACK_BYTES))
        abort();
    for (size_t i = 0; i < count; i++) {
        workers[i] = (worker){.task = task, .context = context, .index = i};
        if (pthread_create(&workers[i].thread, &attributes, work, &workers[i]))
            abort();
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_attr_destroy(&attributes);
    free(workers);
}
