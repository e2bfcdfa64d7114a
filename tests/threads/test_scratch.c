/* The pool of scratch: users share its blocks, and each block goes with the last that needs it. */
#include <pthread.h>

#include "src/threads/scratch.h"
#include "tests/support/test.h"
#include "tests/support/workers.h"
#include "tests/threads/child.h"

enum { THREADS = 8, SMALL = 1000, LARGE = 1 << 20, HEADER = 256 };

static int64_t live_bytes(void) {
    return pk_test_allocator_stats().live_bytes;
}

static int64_t allocations(void) {
    return pk_test_allocator_stats().calls;
}

static pk_loan borrow(pk_scratch_user *user, size_t bytes) {
    pk_loan loan;
    assert_ok(pk_scratch_borrow(user, bytes, &loan));
    return loan;
}

static char *borrow_briefly(pk_scratch_user *user, size_t bytes) {
    pk_loan loan = borrow(user, bytes);
    pk_scratch_return(loan);
    return loan.data;
}

static void borrow_at_once(pk_scratch_user *user, size_t bytes, int count) {
    pk_loan loans[PK_SCRATCH_SLOTS + 2];
    for (int i = 0; i < count; i++)
        loans[i] = borrow(user, bytes);
    for (int i = 0; i < count; i++)
        pk_scratch_return(loans[i]);
}

static void a_user_keeps_only_what_it_needs(void **state) {
    (void)state;
    const size_t sizes[] = {SMALL, LARGE / 3, LARGE, LARGE + 1};
    for (int i = 0; i < 2 * PK_COUNT(sizes); i++) {
        size_t bytes = sizes[i / 2];
        pk_scratch_user stays = {0};
        pk_scratch_user goes = {0};
        pk_test_allocator_count();
        if (i % 2)
            assert_ok(pk_scratch_reserve(&stays, bytes));
        borrow_at_once(&goes, LARGE, i == 1 ? PK_SCRATCH_SLOTS + 2 : THREADS);
        borrow_briefly(&stays, bytes);
        int64_t before = allocations();
        pk_scratch_leave(&goes);
        assert_in_range(live_bytes(), bytes, bytes + HEADER);
        borrow_briefly(&stays, bytes);
        assert_int_equal(allocations(), before);
        pk_scratch_leave(&stays);
        assert_int_equal(live_bytes(), 0);
    }
    pk_test_allocator_restore();
}

static void layers_share_one_block(void **state) {
    (void)state;
    enum { LAYERS = 40 };
    pk_scratch_user layers[LAYERS] = {0};
    size_t sizes[LAYERS];
    pk_test_allocator_count();
    for (int i = 0; i < LAYERS; i++) {
        sizes[i] = (size_t)LARGE / LAYERS * (size_t)(i + 1);
        borrow_briefly(&layers[i], sizes[i]);
    }
    assert_in_range(live_bytes(), LARGE / 2, 3 * LARGE);
    const char *block = borrow_briefly(&layers[LAYERS - 1], sizes[LAYERS - 1]);
    for (int i = 0; i < LAYERS; i++)
        assert_ptr_equal(borrow_briefly(&layers[i], sizes[i]), block);
    for (int i = 0; i < LAYERS; i++)
        pk_scratch_leave(&layers[i]);
    assert_int_equal(live_bytes(), 0);
    pk_test_allocator_restore();
}

static void a_block_on_loan_goes_when_it_is_returned(void **state) {
    (void)state;
    pk_scratch_user small = {0};
    pk_scratch_user large = {0};
    pk_test_allocator_count();
    borrow_briefly(&large, LARGE);
    pk_loan loan = borrow(&small, SMALL);
    pk_scratch_leave(&large);
    assert_true(live_bytes() > LARGE);
    pk_scratch_return(loan);
    assert_in_range(live_bytes(), SMALL, SMALL + HEADER);
    pk_scratch_leave(&small);
    pk_test_allocator_restore();
}

static void come_and_go(void *context, size_t index) {
    bool *spoiled = (bool *)context + index;
    for (size_t round = 0; round < 2000; round++) {
        pk_scratch_user user = {0};
        for (size_t run = 0; run < 3; run++) {
            size_t bytes = 64 + (round * 7919 + index * 601 + run * 211) % 4000;
            pk_loan loan;
            if (pk_scratch_borrow(&user, bytes, &loan) != PK_OK) {
                *spoiled = true;
                break;
            }
            memset(loan.data, (int)index, bytes);
            if (round % 16 == 0)
                sched_yield();
            *spoiled |= loan.data[0] != (char)index || loan.data[bytes - 1] != (char)index;
            pk_scratch_return(loan);
        }
        pk_scratch_leave(&user);
    }
}

static void users_come_and_go_on_many_threads(void **state) {
    (void)state;
    bool spoiled[THREADS] = {0};
    pk_test_allocator_count();
    pk_test_pthread_for(NULL, come_and_go, spoiled, THREADS);
    assert_int_equal(live_bytes(), 0);
    pk_test_allocator_restore();
    for (int i = 0; i < THREADS; i++)
        assert_false(spoiled[i]);
}

typedef struct {
    pk_scratch_user user;
    pk_loan own, others;
} two_loans;

static void borrow_for_another(void *context, size_t index) {
    (void)index;
    two_loans *loans = context;
    (void)pk_scratch_borrow(&loans->user, SMALL, &loans->others);
}

static bool gets_only_the_others_loan(void *context) {
    two_loans *loans = context;
    pk_loan first;
    pk_loan second;
    return pk_scratch_borrow(&loans->user, SMALL, &first) == PK_OK &&
           pk_scratch_borrow(&loans->user, SMALL, &second) == PK_OK &&
           first.data == loans->others.data && second.data != loans->own.data;
}

static void a_child_recalls_the_loans_of_other_threads(void **state) {
    (void)state;
    two_loans loans = {0};
    loans.own = borrow(&loans.user, SMALL);
    pk_test_pthread_for(NULL, borrow_for_another, &loans, 1);
    assert_true(pk_test_in_child(gets_only_the_others_loan, &loans));
    pk_scratch_return(loans.own);
    pk_scratch_return(loans.others);
    pk_scratch_leave(&loans.user);
}

/* Runs of one program, which meet while each holds its arena. */
typedef struct {
    pk_program *program;
    const float *input;
    pthread_barrier_t all_inside;
    pk_status statuses[THREADS];
} crowd;

static void meet_and_run(void *pool, void (*task)(void *, size_t), void *context, size_t count) {
    pthread_barrier_wait(pool);
    pk_test_backwards_for(NULL, task, context, count);
}

static void run_program(void *context, size_t index) {
    crowd *all = context;
    void *output = malloc(pk_layout_bytes(pk_program_get_info(all->program)->outputs));
    all->statuses[index] = pk_program_run(all->program, (const void *[]){all->input}, &output,
                                          &(pk_run_options){2, meet_and_run, &all->all_inside});
    free(output);
}

/* Two pools in a row, with a whole image between them. */
static pk_program *compile_pools(int64_t size) {
    pk_graph *graph = NULL;
    pk_program *program = NULL;
    pk_node node = 0;
    assert_ok(pk_graph_create(&graph));
    assert_ok(pk_graph_add(graph, &(pk_node_desc){.count = 4, .dims = {1, 16, size, size}}, &node));
    for (int i = 0; i < 2; i++) {
        pk_node_desc pool = {PK_OP_POOL, .inputs = (pk_node[]){node}, .pool.window.kernel = {2, 2}};
        assert_ok(pk_graph_add(graph, &pool, &node));
    }
    assert_ok(pk_graph_compile(graph, &(pk_compile_desc){&node, 1, .strip_rows = -1}, &program));
    pk_graph_destroy(graph);
    return program;
}

static void arenas_go_with_their_program(void **state) {
    (void)state;
    enum { SIZE = 200 };
    float *input = pk_test_calloc((int64_t)16 * SIZE * SIZE, sizeof(float));
    pk_test_allocator_count();
    pk_program *survivor = compile_pools(8);
    int64_t before = live_bytes();
    crowd all = {compile_pools(SIZE), input};
    int64_t arena = (int64_t)pk_program_get_info(all.program)->arena_bytes;
    pthread_barrier_init(&all.all_inside, NULL, THREADS);
    pk_test_pthread_for(NULL, run_program, &all, THREADS);
    for (int i = 0; i < THREADS; i++)
        assert_ok(all.statuses[i]);
    assert_true(arena > LARGE && live_bytes() > THREADS * arena);
    pk_program_destroy(all.program);
    assert_in_range(live_bytes(), before, 2 * before);
    pk_program_destroy(survivor);
    assert_int_equal(live_bytes(), 0);
    pk_test_allocator_restore();
    free(input);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(a_user_keeps_only_what_it_needs),
        pk_unit_test(layers_share_one_block),
        pk_unit_test(a_block_on_loan_goes_when_it_is_returned),
        pk_unit_test(users_come_and_go_on_many_threads),
        pk_forking_test(a_child_recalls_the_loans_of_other_threads),
        pk_unit_test(arenas_go_with_their_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
