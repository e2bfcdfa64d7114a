/* All that the library asks of the operating system, beyond standard C and POSIX threads.
 * linux/, macos.c and windows.c each define it for one system, and posix.c has what the first two
 * share. Each of those files is empty on the other systems. */
#ifndef PK_SYSTEM_OS_H
#define PK_SYSTEM_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if !defined(__linux__) && !defined(__APPLE__) && !defined(_WIN32)
#error "patchkern builds for Linux, macOS and Windows: see docs/systems.md"
#endif

/* A monotonic clock. */
double pk_seconds(void);

/* Nonzero, and unlike that of any other living thread. It takes no lock, and survives a fork. */
uintptr_t pk_thread_id(void);

/* Has every forked child call `handler`, on a system that forks. */
void pk_on_fork(void (*handler)(void));

#ifdef _WIN32
/* Keeps the module that holds the library from being unloaded. Elsewhere the linker does that. */
void pk_keep_loaded(void);
#endif

/* A hint for a block from malloc. */
void pk_prefer_huge_pages(void *block, size_t bytes);

typedef struct pk_cores {
    int online;  /* the machine's */
    int allowed; /* those that the process may run on */
    int quota;   /* how many its share of CPU time can keep busy, rounded up; or INT_MAX */
} pk_cores;

pk_cores pk_count_cores(void);

/* The data cache that one core reaches at level 1, 2 or 3; 0 if the system does not say. */
size_t pk_cache_bytes(int level);

#if defined(__x86_64__)
/* XCR0's bits for the registers of AVX, and for those that AVX-512 adds. */
enum { PK_AVX_STATE = 0x06, PK_AVX512_STATE = 0xe0 };

/* The registers that the system saves for each thread, given this thread's XCR0. */
unsigned pk_saved_state(unsigned xcr0);
#elif defined(__aarch64__)
bool pk_has_dot_products(void);
#endif

#endif
