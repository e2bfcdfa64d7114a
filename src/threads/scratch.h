/* The scratch that runs borrow when the caller gives none. All plans share it, so that it stays
 * in the cache from layer to layer. Borrowing is lock-free, and allocates only when more runs or
 * threads than ever before need it at once. */
#ifndef PK_THREADS_SCRATCH_H
#define PK_THREADS_SCRATCH_H

#include "patchkern/base.h"

typedef struct pk_loan {
    char *data;
    int slot;
} pk_loan;

/* Registers a user, and sees that a block of that size exists. The last to leave frees them all. */
pk_status pk_scratch_join(size_t bytes);
void pk_scratch_leave(void);

pk_status pk_scratch_borrow(size_t bytes, pk_loan *loan);
void pk_scratch_return(pk_loan loan);

#endif
