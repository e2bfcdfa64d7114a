#include "src/threads/scratch.h"

#include <stdatomic.h>

#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/system/os.h"

enum { NO_SLOT = -1 };

/* Only the thread that holds a slot touches its buffer, or gives it a first user. While it has
 * users, the buffer only grows, and stays between the same two powers of two. */
static struct slot {
    _Alignas(PK_CACHE_LINE) _Atomic uintptr_t holder; /* a thread, or 0 */
    atomic_long users;
    atomic_size_t bytes;
    _Atomic(char *) data;
} slots[PK_SCRATCH_SLOTS];

static atomic_int slots_used, last_lent;

/* In a forked child, the other threads will never return what they held. */
static void recall_loans(void) {
    for (int i = 0; i < slots_used; i++)
        if (slots[i].holder != pk_thread_id())
            slots[i].holder = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
    pk_on_fork(recall_loans);
}

static bool claim(struct slot *slot) {
    uintptr_t nobody = 0;
    return !slot->holder && atomic_compare_exchange_strong(&slot->holder, &nobody, pk_thread_id());
}

/* In this order, a child forked at any point finds a buffer that is no smaller than it says. The
 * new one is NULL, or no smaller than the old. */
static void replace(struct slot *slot, char *data, size_t bytes) {
    if (!data)
        slot->bytes = 0;
    char *old = atomic_exchange(&slot->data, data);
    slot->bytes = bytes;
    pk_free(old);
}

static bool is_abandoned(const struct slot *slot) {
    return slot->users == 0 && slot->bytes > 0;
}

/* Called after each step that can leave a buffer with neither a user nor a holder. */
static void sweep(struct slot *slot) {
    while (is_abandoned(slot) && claim(slot)) {
        if (is_abandoned(slot))
            replace(slot, NULL, 0);
        slot->holder = 0;
    }
}

static void release(struct slot *slot) {
    slot->holder = 0;
    sweep(slot);
}

static void drop_user(struct slot *slot) {
    slot->users--;
    sweep(slot);
}

/* The sizes of buffer that suit a request. */
typedef struct {
    size_t least, most;
} sizes;

static size_t power_of_two_below(size_t bytes) {
    return (size_t)1 << (63 - __builtin_clzll(bytes));
}

static bool suits(const struct slot *slot, sizes wanted) {
    size_t held = slot->bytes;
    return held >= wanted.least && held <= wanted.most;
}

static bool claim_if(struct slot *slot, sizes wanted) {
    if (!suits(slot, wanted) || !claim(slot))
        return false;
    if (suits(slot, wanted))
        return true;
    release(slot);
    return false;
}

static int claim_first(int count, sizes wanted) {
    for (int i = 0; i < count; i++)
        if (claim_if(&slots[i], wanted))
            return i;
    return NO_SLOT;
}

/* Notes in the user that a slot has just counted it. If the slot had already counted this user, the
 * second count is undone. */
static void record(pk_scratch_user *user, int slot) {
    uint64_t bit = (uint64_t)1 << slot % 64;
    if (atomic_fetch_or(&user->slots[slot / 64], bit) & bit)
        drop_user(&slots[slot]);
}

/* Lends a new buffer, which the user reserves. It takes the place of one that is a little smaller,
 * or else an empty slot. When there is neither, it lasts only for the loan. */
static pk_status lend_new(pk_scratch_user *user, size_t bytes, pk_loan *loan) {
    char *data = pk_alloc(bytes, 1);
    PK_TRY(pk_check_memory(data));
    int slot = claim_first(slots_used, (sizes){power_of_two_below(bytes), bytes - 1});
    if (slot == NO_SLOT)
        slot = claim_first(PK_SCRATCH_SLOTS, (sizes){0, 0});
    *loan = (pk_loan){data, slot};
    if (slot == NO_SLOT)
        return PK_OK;
    for (int used = slots_used; used <= slot;)
        (void)atomic_compare_exchange_weak(&slots_used, &used, slot + 1);
    slots[slot].users++;
    replace(&slots[slot], data, bytes);
    record(user, slot);
    return PK_OK;
}

/* Counts one more user of a buffer that is just large enough. It may be on loan. */
static bool add_user(struct slot *slot, size_t bytes) {
    sizes just_enough = {bytes, 2 * power_of_two_below(bytes) - 1};
    long users = suits(slot, just_enough) ? slot->users : 0;
    while (users > 0 && !atomic_compare_exchange_weak(&slot->users, &users, users + 1))
        continue;
    if (users == 0)
        return false;
    if (suits(slot, just_enough))
        return true;
    drop_user(slot);
    return false;
}

static bool share_buffer(pk_scratch_user *user, size_t bytes) {
    for (int i = 0; i < slots_used; i++)
        if (add_user(&slots[i], bytes)) {
            record(user, i);
            return true;
        }
    return false;
}

pk_status pk_scratch_reserve(pk_scratch_user *user, size_t bytes) {
    size_t reserved = user->bytes;
    if (bytes > reserved && !share_buffer(user, bytes)) {
        pk_loan loan;
        PK_TRY(lend_new(user, bytes, &loan));
        pk_scratch_return(loan);
    }
    while (bytes > reserved && !atomic_compare_exchange_weak(&user->bytes, &reserved, bytes))
        continue;
    return PK_OK;
}

void pk_scratch_leave(pk_scratch_user *user) {
    for (int i = 0; i < slots_used; i++)
        if (user->slots[i / 64] >> i % 64 & 1)
            drop_user(&slots[i]);
}

pk_status pk_scratch_borrow(pk_scratch_user *user, size_t bytes, pk_loan *loan) {
    PK_TRY(pk_scratch_reserve(user, bytes));
    int slot = last_lent;
    if (!claim_if(&slots[slot], (sizes){bytes, SIZE_MAX})) {
        slot = claim_first(slots_used, (sizes){bytes, SIZE_MAX});
        if (slot == NO_SLOT)
            return lend_new(user, bytes, loan);
        atomic_store_explicit(&last_lent, slot, memory_order_relaxed);
    }
    *loan = (pk_loan){slots[slot].data, slot};
    return PK_OK;
}

void pk_scratch_return(pk_loan loan) {
    if (loan.slot == NO_SLOT)
        pk_free(loan.data);
    else
        release(&slots[loan.slot]);
}
