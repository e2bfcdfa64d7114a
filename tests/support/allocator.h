/* An allocator for the library that counts, fails on request, or forbids. Thread-safe. */
#ifndef PK_TEST_ALLOCATOR_H
#define PK_TEST_ALLOCATOR_H

#include "patchkern/base.h"

/* Since the allocator was last installed. Blocks from before then are not counted. */
typedef struct pk_test_memory {
    int64_t calls, failures;
    int64_t live_blocks, live_bytes, peak_bytes;
} pk_test_memory;

/* Each of these installs the allocator and zeroes the counts. New blocks are filled with NaN. */
void pk_test_allocator_count(void);
void pk_test_allocator_fail_at(int64_t call); /* that call alone fails, counting from 0 */
void pk_test_allocator_limit(int64_t bytes);  /* a call that would hold more than this fails */
void pk_test_allocator_trap(void);            /* any allocation aborts, so a debugger shows it */

pk_test_memory pk_test_allocator_stats(void);

/* Back to malloc. The counts stay. */
void pk_test_allocator_restore(void);

/* Runs `job` with its first allocation failed, then its second, and so on until it passes. The job
 * releases all that it made and returns its first failure, which must be PK_NO_MEMORY with a
 * message. A leak fails the test. Returns the number of allocations. */
int64_t pk_test_fail_each_allocation(pk_status (*job)(void *context), void *context);

#endif
