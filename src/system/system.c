#include "src/system/system.h"

#include <fcntl.h>
#include <fenv.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { FLUSH_BITS = 0x8040 }; /* MXCSR's FTZ and DAZ */
#elif defined(__aarch64__)
enum { FLUSH_BITS = 1 << 24 }; /* FPCR's FZ */

pk_float_mode pk_float_mode_get(void) {
    pk_float_mode mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

void pk_float_mode_set(pk_float_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
enum { FLUSH_BITS = 0 };

pk_float_mode pk_float_mode_get(void) {
    return (pk_float_mode)fegetround();
}

void pk_float_mode_set(pk_float_mode mode) {
    fesetround((int)mode);
}
#endif

pk_float_mode pk_float_mode_flushing(pk_float_mode mode) {
    return mode | FLUSH_BITS;
}

double pk_seconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void pk_read_system_file(const char *path, char *text, size_t size) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file >= 0 ? read(file, text, size - 1) : 0;
    text[length > 0 ? length : 0] = 0;
    if (file >= 0)
        (void)close(file);
}
