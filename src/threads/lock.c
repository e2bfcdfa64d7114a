#include "src/threads/lock.h"

#include <pthread.h>

#include "src/system/os.h"

/* All locks share these. The mutex is held only to read or write a holder. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;

/* One more in a child than in its parent. */
static unsigned generation = 1;

static void start_generation(void) {
    (void)pthread_mutex_init(&mutex, NULL);
    (void)pthread_cond_init(&released, NULL);
    generation++;
}

__attribute__((constructor)) static void watch_forks(void) {
    pk_on_fork(start_generation);
}

bool pk_lock_acquire(pk_lock *lock) {
    (void)pthread_mutex_lock(&mutex);
    while (lock->holder == generation)
        (void)pthread_cond_wait(&released, &mutex);
    bool taken_over = lock->holder != 0;
    lock->holder = generation;
    (void)pthread_mutex_unlock(&mutex);
    return taken_over;
}

void pk_lock_release(pk_lock *lock) {
    (void)pthread_mutex_lock(&mutex);
    lock->holder = 0;
    (void)pthread_cond_broadcast(&released);
    (void)pthread_mutex_unlock(&mutex);
}
