/* What Linux and macOS do alike. */
#include "src/system/os.h"

#ifndef _WIN32
#include <pthread.h>
#include <time.h>

double pk_seconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

uintptr_t pk_thread_id(void) {
    return (uintptr_t)pthread_self();
}

void pk_on_fork(void (*handler)(void)) {
    (void)pthread_atfork(NULL, NULL, handler);
}
#endif
