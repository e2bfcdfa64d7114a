#include "bindings/cache.h"

#include <stdlib.h>
#include <string.h>

static bool is_same(const pk_layout *a, const pk_layout *b) {
    bool same = a->shape.rank == b->shape.rank && a->type == b->type;
    for (int i = 0; same && i < a->shape.rank; i++)
        same = a->shape.dims[i] == b->shape.dims[i] && a->shape.strides[i] == b->shape.strides[i];
    return same;
}

/* A forked child may find the list half changed by a thread that stayed in the parent. It cannot
 * tell which entries the list then owns, so it abandons them all and starts afresh. */
static void lock(pk_cache *cache) {
    if (!cache->has_outer_lock && pk_lock_acquire(&cache->lock))
        memset(cache->kept, 0, sizeof cache->kept);
}

static void unlock(pk_cache *cache) {
    if (!cache->has_outer_lock)
        pk_lock_release(&cache->lock);
}

/* Returns the new count. An outer lock saves the atomic addition, which a tiny call would notice.
 */
static int add_users(pk_cached *entry, int change) {
    if (!entry->has_outer_lock)
        return atomic_fetch_add(&entry->users, change) + change;
    int users = entry->users + change;
    atomic_store_explicit(&entry->users, users, memory_order_relaxed);
    return users;
}

/* Puts an entry first, for one more user, and returns the one that was at `place`. */
static pk_cached *promote(pk_cache *cache, pk_cached *entry, int place) {
    pk_cached *displaced = cache->kept[place];
    for (; place > 0; place--)
        cache->kept[place] = cache->kept[place - 1];
    cache->kept[0] = entry;
    add_users(entry, 1);
    return displaced;
}

static pk_cached *find_locked(pk_cache *cache, int count, const pk_layout *layouts) {
    for (int place = 0; place < PK_MOST_CACHED && cache->kept[place]; place++) {
        pk_cached *entry = cache->kept[place];
        bool same = entry->count == count;
        for (int i = 0; same && i < count; i++)
            same = is_same(&entry->layouts[i], &layouts[i]);
        if (same)
            return promote(cache, entry, place);
    }
    return NULL;
}

pk_cached *pk_cache_find(pk_cache *cache, int count, const pk_layout *layouts) {
    lock(cache);
    pk_cached *found = find_locked(cache, count, layouts);
    unlock(cache);
    return found;
}

pk_cached *pk_cache_add(pk_cache *cache, int capacity, int count, const pk_layout *layouts,
                        void *value, void (*destroy)(void *value)) {
    pk_cached *made = malloc(sizeof *made + (size_t)count * sizeof *layouts);
    if (!made) {
        destroy(value);
        return NULL;
    }
    *made = (pk_cached){value, destroy, cache->has_outer_lock, 1, count};
    memcpy(made->layouts, layouts, (size_t)count * sizeof *layouts);
    lock(cache);
    pk_cached *found = find_locked(cache, count, layouts);
    pk_cached *dropped = found ? made : promote(cache, made, capacity - 1);
    unlock(cache);
    pk_cached_release(dropped);
    return found ? found : made;
}

void pk_cached_release(pk_cached *entry) {
    if (!entry || add_users(entry, -1) > 0)
        return;
    entry->destroy(entry->value);
    free(entry);
}

void pk_cache_clear(pk_cache *cache) {
    lock(cache);
    for (int place = 0; place < PK_MOST_CACHED; place++) {
        pk_cached_release(cache->kept[place]);
        cache->kept[place] = NULL;
    }
    unlock(cache);
}
