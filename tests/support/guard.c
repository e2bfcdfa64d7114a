/* A mapping is: a page with the record, a guard page, the buffer's pages, and a guard page. */
#include "tests/support/test.h"

enum { FILL = 0xff };

typedef struct {
    size_t bytes, room;
} record;

/* qemu faults on the masked-off lanes of an AVX2 load, which hardware allows. */
static size_t gap_bytes(void) {
    return pk_test_emulated() && strcmp(pk_isa_name(0), "avx2") == 0 ? 256 : 0;
}

void *pk_guard_alloc(size_t bytes, pk_guard_side side) {
    size_t page = pk_test_page_bytes();
    size_t gap = gap_bytes();
    size_t room = (bytes + 2 * gap + page - 1) / page * page;
    char *start = pk_test_map(room + 3 * page);
    char *usable = start + 2 * page;
    pk_test_forbid_page(usable - page);
    pk_test_forbid_page(usable + room);
    memset(usable, FILL, room);
    *(record *)start = (record){bytes, room};
    return side == PK_GUARD_BEFORE || gap ? usable + gap : usable + room - bytes;
}

static bool untouched(const unsigned char *from, const unsigned char *to) {
    while (from < to && *from == FILL)
        from++;
    return from == to;
}

void pk_guard_free(void *buffer) {
    if (!buffer)
        return;
    size_t page = pk_test_page_bytes();
    unsigned char *first = buffer;
    unsigned char *usable = first - (uintptr_t)buffer % page;
    record held = *(record *)(usable - 2 * page);
    bool clean = untouched(usable, first) && untouched(first + held.bytes, usable + held.room);
    pk_test_unmap(usable - 2 * page, held.room + 3 * page);
    if (!clean)
        pk_test_fail("bytes outside a buffer of %zu were written", held.bytes);
}
