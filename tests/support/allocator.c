#include <pthread.h>

#include "tests/support/test.h"

typedef struct {
    int64_t bytes, epoch;
} header;

typedef struct {
    int64_t fail_at, limit;
    bool trap;
} policy;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pk_test_memory counts;
static policy rules;
static int64_t epoch;

static bool admit(int64_t bytes) {
    pthread_mutex_lock(&lock);
    bool admitted = counts.calls++ != rules.fail_at && bytes <= rules.limit - counts.live_bytes;
    if (admitted) {
        counts.live_blocks++;
        counts.live_bytes += bytes;
        if (counts.live_bytes > counts.peak_bytes)
            counts.peak_bytes = counts.live_bytes;
    } else {
        counts.failures++;
    }
    pthread_mutex_unlock(&lock);
    return admitted;
}

static void *allocate(void *user, size_t bytes) {
    (void)user;
    if (rules.trap) {
        print_error("%" PRIu64 " bytes were allocated where nothing may be\n", (uint64_t)bytes);
        abort();
    }
    if (!admit((int64_t)bytes))
        return NULL;
    header *head = malloc(sizeof(header) + bytes);
    if (!head)
        abort();
    *head = (header){(int64_t)bytes, epoch};
    return memset(head + 1, 0xff, bytes);
}

static void release(void *user, void *block) {
    (void)user;
    header *head = (header *)block - 1;
    pthread_mutex_lock(&lock);
    if (head->epoch == epoch) {
        counts.live_blocks--;
        counts.live_bytes -= head->bytes;
    }
    pthread_mutex_unlock(&lock);
    free(head);
}

static void install(policy wanted) {
    rules = wanted;
    counts = (pk_test_memory){0};
    epoch++;
    pk_set_allocator(&(pk_allocator){.allocate = allocate, .release = release});
}

void pk_test_allocator_count(void) {
    pk_test_allocator_fail_at(-1);
}

void pk_test_allocator_fail_at(int64_t call) {
    install((policy){.fail_at = call, .limit = (int64_t)1 << 32});
}

void pk_test_allocator_limit(int64_t bytes) {
    install((policy){.fail_at = -1, .limit = bytes});
}

void pk_test_allocator_trap(void) {
    install((policy){.trap = true});
}

pk_test_memory pk_test_allocator_stats(void) {
    pthread_mutex_lock(&lock);
    pk_test_memory now = counts;
    pthread_mutex_unlock(&lock);
    return now;
}

void pk_test_allocator_restore(void) {
    pk_set_allocator(NULL);
}

int64_t pk_test_fail_each_allocation(pk_status (*job)(void *context), void *context) {
    /* A first run fills what the library keeps between calls, such as its own scratch. */
    assert_ok(job(context));
    for (int64_t call = 0;; call++) {
        pk_test_allocator_fail_at(call);
        pk_status status = job(context);
        pk_test_memory after = pk_test_allocator_stats();
        pk_test_allocator_restore();
        if (after.live_blocks)
            pk_test_fail("%" PRId64 " blocks leak when allocation %" PRId64 " fails",
                         after.live_blocks, call);
        if (!after.failures) {
            assert_ok(status);
            return call;
        }
        if (status != PK_OK) /* a job may do without a block, and still succeed */
            assert_refused(status, PK_NO_MEMORY, "memory");
    }
}
