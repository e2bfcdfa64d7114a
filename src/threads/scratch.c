#include "src/threads/scratch.h"

#include <stdatomic.h>

#include "src/base/memory.h"

enum { SLOTS = 256, NO_SLOT = -1 };

static struct slot {
    _Alignas(PK_CACHE_LINE) atomic_bool busy;
    char *data;
    size_t bytes;
} slots[SLOTS];

static atomic_long users;
static atomic_int slots_used;

static bool claim(struct slot *slot) {
    return !atomic_load_explicit(&slot->busy, memory_order_relaxed) &&
           !atomic_exchange_explicit(&slot->busy, true, memory_order_acquire);
}

static void release(struct slot *slot) {
    atomic_store_explicit(&slot->busy, false, memory_order_release);
}

static int claim_any(size_t least_bytes, int count) {
    for (int i = 0; i < count; i++) {
        if (!claim(&slots[i]))
            continue;
        if (slots[i].bytes >= least_bytes)
            return i;
        release(&slots[i]);
    }
    return NO_SLOT;
}

static void replace(struct slot *slot, char *data, size_t bytes) {
    pk_free(slot->data);
    slot->data = data;
    slot->bytes = bytes;
}

pk_status pk_scratch_borrow(size_t bytes, pk_loan *loan) {
    int used = atomic_load(&slots_used);
    int slot = claim_any(bytes, used);
    if (slot != NO_SLOT) {
        *loan = (pk_loan){slots[slot].data, slot};
        return PK_OK;
    }
    char *data = pk_alloc(bytes, 1);
    if (!data)
        return PK_NO_MEMORY;
    slot = claim_any(0, SLOTS);
    if (slot != NO_SLOT)
        replace(&slots[slot], data, bytes);
    while (used <= slot && !atomic_compare_exchange_weak(&slots_used, &used, slot + 1))
        continue;
    *loan = (pk_loan){data, slot};
    return PK_OK;
}

void pk_scratch_return(pk_loan loan) {
    if (loan.slot == NO_SLOT)
        pk_free(loan.data);
    else
        release(&slots[loan.slot]);
}

pk_status pk_scratch_join(size_t bytes) {
    atomic_fetch_add(&users, 1);
    pk_loan loan;
    pk_status status = pk_scratch_borrow(bytes, &loan);
    if (status == PK_OK)
        pk_scratch_return(loan);
    else
        pk_scratch_leave();
    return status;
}

void pk_scratch_leave(void) {
    if (atomic_fetch_sub(&users, 1) != 1)
        return;
    for (int i = 0; i < atomic_load(&slots_used); i++) {
        if (!claim(&slots[i]))
            continue;
        if (atomic_load(&users) == 0)
            replace(&slots[i], NULL, 0);
        release(&slots[i]);
    }
}
