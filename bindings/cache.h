/* The plans or programs that one operator used most recently, by their operands' layouts. Threads
 * may share a cache, and a forked child may go on using it. */
#ifndef PK_BINDINGS_CACHE_H
#define PK_BINDINGS_CACHE_H

#include <stdatomic.h>

#include "patchkern/shape.h"
#include "src/threads/lock.h"

enum { PK_MOST_CACHED = 32 };

/* An entry that is evicted while it is in use lives until its last user releases it. */
typedef struct pk_cached {
    void *value;
    void (*destroy)(void *value);
    bool has_outer_lock; /* its cache has one, which callers also hold to release it */
    atomic_int users;
    int count;
    pk_layout layouts[];
} pk_cached;

/* All zeros is an empty cache. */
typedef struct pk_cache {
    bool has_outer_lock; /* callers hold one, such as the GIL, so `lock` is not taken */
    pk_lock lock;
    pk_cached *kept[PK_MOST_CACHED]; /* the most recently used first */
} pk_cache;

/* The entry for those layouts, which the caller must release, or NULL. */
pk_cached *pk_cache_find(pk_cache *cache, int count, const pk_layout *layouts);

/* Takes over `value`, and gives an entry as pk_cache_find does, or NULL if memory runs out. If
 * another thread has added the same layouts meanwhile, its value stands, so that all threads get
 * the same bits even from measured plans. The cache keeps at most `capacity` entries. */
pk_cached *pk_cache_add(pk_cache *cache, int capacity, int count, const pk_layout *layouts,
                        void *value, void (*destroy)(void *value));

/* Accepts NULL. */
void pk_cached_release(pk_cached *entry);

void pk_cache_clear(pk_cache *cache);

#endif
