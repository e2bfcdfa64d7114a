/* The scratch that runs borrow when the caller gives none.
 *
 * Each buffer belongs to the users that reserved it, and is freed when the last leaves. A user
 * reserves only buffers of less than twice its need, so a small plan never keeps a large arena
 * alive. But a run borrows any buffer that is large enough, and first tries the one that was lent
 * last, so that one buffer stays in the cache from layer to layer. Nothing here takes a lock. */
#ifndef PK_THREADS_SCRATCH_H
#define PK_THREADS_SCRATCH_H

#include "patchkern/base.h"

enum { PK_SCRATCH_SLOTS = 256 };

/* A plan's or a program's reservations. All zeros is a user that has none. */
typedef struct pk_scratch_user {
    _Atomic size_t bytes;                          /* its largest reservation */
    _Atomic uint64_t slots[PK_SCRATCH_SLOTS / 64]; /* a bit for each buffer that it reserved */
} pk_scratch_user;

typedef struct pk_loan {
    char *data;
    int slot;
} pk_loan;

/* Makes sure that a buffer of that size exists until the user leaves. */
pk_status pk_scratch_reserve(pk_scratch_user *user, size_t bytes);

/* Gives up the user's reservations. A buffer that is on loan is freed when it is returned. */
void pk_scratch_leave(pk_scratch_user *user);

/* Allocates only for more than the user has reserved, or when other runs hold every buffer that is
 * large enough. The new buffer is then the user's too. */
pk_status pk_scratch_borrow(pk_scratch_user *user, size_t bytes, pk_loan *loan);
void pk_scratch_return(pk_loan loan);

#endif
