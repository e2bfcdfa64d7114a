/* For builds without OpenMP, where a run is parallel only on a host's threads. */
#include "src/system/openmp.h"

int pk_openmp_cores(void) {
    return 1;
}

int pk_openmp_threads(void) {
    return 1;
}

void pk_openmp_for(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    (void)pool;
    for (size_t i = 0; i < count; i++)
        task(context, i);
}
