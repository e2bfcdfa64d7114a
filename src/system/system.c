#include "src/system/system.h"

#include <fenv.h>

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
