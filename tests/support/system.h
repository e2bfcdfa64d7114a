/* What the tests ask of the operating system. linux.c and windows.c define it. */
#ifndef PK_TEST_SYSTEM_H
#define PK_TEST_SYSTEM_H

#include "patchkern/base.h"

size_t pk_test_page_bytes(void);

/* Whole pages of zeros, of which only those that are written cost memory. It is never NULL. */
__attribute__((returns_nonnull)) void *pk_test_map(size_t bytes);
void pk_test_unmap(void *start, size_t bytes);

/* Any access to that page of a mapping then faults. */
void pk_test_forbid_page(void *page);

/* A hint for a mapping. */
void pk_test_use_huge_pages(void *start, size_t bytes, bool uses);

/* Sets an environment variable, or with NULL removes it. */
void pk_test_set_variable(const char *name, const char *value);

/* The path that started this program. */
const char *pk_test_program(void);

int pk_test_threads_alive(void);

/* Whether an address lies in this program's own code. */
bool pk_test_is_code(uintptr_t address);

/* The stack that the docs say is enough. */
enum { PK_TEST_STACK_BYTES = 128 << 10 };

/* Calls a task on a thread that asked for such a stack, and crashes if it needs more. */
void pk_test_call_on_small_stack(void (*task)(void *, size_t), void *context, size_t index);

#endif
