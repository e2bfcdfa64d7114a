/* A lock that survives a fork: in the child, the next thread to ask takes it over from a holder
 * that stayed behind in the parent. A fork never waits for it. */
#ifndef PK_THREADS_LOCK_H
#define PK_THREADS_LOCK_H

#include <stdbool.h>

/* All zeros is a free lock, and there is nothing to destroy. */
typedef struct pk_lock {
    unsigned holder; /* the fork generation of the thread that holds it, or 0 */
} pk_lock;

/* Returns true when it took the lock over. The holder may then have stopped at any instruction, so
 * the caller must mend what the lock guards, unless each change to that is one release store. */
bool pk_lock_acquire(pk_lock *lock);
void pk_lock_release(pk_lock *lock);

#endif
