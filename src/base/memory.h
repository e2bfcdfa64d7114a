/* All of the library's memory comes from here, and so from the host's allocator. */
#ifndef PK_BASE_MEMORY_H
#define PK_BASE_MEMORY_H

#include "common/integer.h"
#include "patchkern/base.h"

/* Blocks start on a cache line. On failure these set the message, and pk_check_memory gives the
 * status. */
void *pk_alloc(size_t count, size_t size);
void *pk_alloc_zeroed(size_t count, size_t size);

static inline pk_status pk_check_memory(const void *block) {
    return block ? PK_OK : PK_NO_MEMORY;
}

/* Makes room for one more element in an array of `count`, which starts as NULL and grows only here.
 * On failure, the array is unchanged. */
pk_status pk_grow(void *array_pointer, size_t size, int64_t count);

/* Accepts NULL. */
void pk_free(void *block);

/* Takes whole cache lines off the front of a scratch area. From NULL, it only counts the bytes. */
static inline void *pk_carve(char **cursor, size_t bytes) {
    void *piece = *cursor;
    *cursor = (char *)((uintptr_t)piece + (uintptr_t)pk_round_up((int64_t)bytes, PK_CACHE_LINE));
    return piece;
}

#endif
