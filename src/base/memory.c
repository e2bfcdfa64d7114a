#include "src/base/memory.h"

#include <stdlib.h>
#include <string.h>

#include "src/base/error.h"
#include "src/system/os.h"

/* Lies just before each block. */
typedef struct {
    void *start;
    pk_allocator owner;
} header;

static void *system_allocate(void *user, size_t bytes) {
    (void)user;
    void *block = malloc(bytes);
    if (block)
        pk_prefer_huge_pages(block, bytes);
    return block;
}

static void system_release(void *user, void *block) {
    (void)user;
    free(block);
}

static pk_allocator current = {system_allocate, system_release, NULL};

void pk_set_allocator(const pk_allocator *allocator) {
    bool usable = allocator && allocator->allocate && allocator->release;
    current = usable ? *allocator : (pk_allocator){system_allocate, system_release, NULL};
}

void *pk_alloc(size_t count, size_t size) {
    size_t bytes = 0;
    char *start = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX / 2)
        start = current.allocate(current.user, bytes + sizeof(header) + PK_CACHE_LINE - 1);
    if (!start) {
        pk_set_error("no memory for %.0f bytes", (double)count * (double)size);
        return NULL;
    }
    char *block = pk_align(start + sizeof(header));
    ((header *)block)[-1] = (header){start, current};
    return block;
}

void *pk_alloc_zeroed(size_t count, size_t size) {
    void *block = pk_alloc(count, size);
    return block ? memset(block, 0, count * size) : NULL;
}

pk_status pk_grow(void *array_pointer, size_t size, int64_t count) {
    if (count & (count - 1)) /* the array is full only at each power of two */
        return PK_OK;
    void *old = NULL;
    void *array = pk_alloc((size_t)pk_max(1, 2 * count), size);
    PK_TRY(pk_check_memory(array));
    memcpy(&old, array_pointer, sizeof old);
    if (old)
        memcpy(array, old, (size_t)count * size);
    pk_free(old);
    memcpy(array_pointer, &array, sizeof array);
    return PK_OK;
}

void pk_free(void *block) {
    if (!block)
        return;
    header head = ((header *)block)[-1];
    head.owner.release(head.owner.user, head.start);
}
