/* The strided copy against a walk over the offsets, beside guard pages. */
#include "src/base/isa.h"
#include "src/shape/copy.h"
#include "tests/support/report.h"
#include "tests/support/test.h"

/* The axes in a random order; with `loose`, some are pitched, stepped or reversed. */
static pk_shape random_strides(int rank, const int64_t *dims, bool loose, pk_random *random) {
    int64_t strides[PK_MAX_RANK];
    int order[PK_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        int64_t other = pk_random_int(random, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    int64_t stride = loose ? pk_random_pick(random, 1, 1, 1, 1, 2, 3, 4) : 1;
    for (int i = 0; i < rank; i++) {
        strides[order[i]] = loose && pk_random_chance(random, 10) ? -stride : stride;
        stride = stride * dims[order[i]] + (loose ? pk_random_pick(random, 0, 0, 1, 5) : 0);
        if (loose && stride < 2048 && pk_random_chance(random, 5))
            stride = 2048;
    }
    pk_shape shape;
    assert_ok(pk_shape_strided(rank, dims, strides, &shape));
    return shape;
}

static void check_shapes(const pk_layout *to, const pk_layout *from, pk_random *random) {
    int64_t size = (int64_t)pk_type_size(to->type);
    size_t bytes = pk_layout_bytes(to);
    pk_guard_side side = pk_random_chance(random, 70) ? PK_GUARD_AFTER : PK_GUARD_BEFORE;
    char *source = pk_guard_alloc(pk_layout_bytes(from), side);
    char *want = memset(pk_test_calloc((int64_t)bytes, 1), 0xff, bytes);
    pk_shape_iterator writes = pk_shape_iter(&to->shape);
    pk_shape_iterator reads = pk_shape_iter(&from->shape);
    for (int64_t at = 0; pk_shape_next(&reads, &at);)
        memcpy(source + at * size, &(uint64_t){pk_random_bits(random)}, size);
    reads = pk_shape_iter(&from->shape);
    for (int64_t a = 0, b = 0; pk_shape_next(&writes, &a) && pk_shape_next(&reads, &b);)
        memcpy(want + a * size, source + b * size, size);
    for_each_isa(isa) {
        const pk_kernels *kernels = NULL;
        char *got = pk_guard_alloc(bytes, side);
        assert_ok(pk_kernels_for(isa, &kernels));
        pk_copy_strided(kernels, size, to->shape.rank, to->shape.dims,
                        got + to->shape.offset * size, to->shape.strides,
                        source + from->shape.offset * size, from->shape.strides);
        if (memcmp(got, want, bytes) != 0)
            pk_test_fail("the copy differs on %s", isa);
        pk_guard_free(got);
    }
    pk_guard_free(source);
    free(want);
}

static void check(pk_random *random) {
    int64_t dims[PK_MAX_RANK];
    int rank = (int)pk_random_pick(random, 0, 1, 2, 2, 2, 2, 3, 3, 4, 8);
    for (int a = 0; a < rank; a++)
        dims[a] = a > 1 || rank > 4 ? pk_random_int(random, 1, 3)
                  : pk_random_chance(random, 35)
                      ? pk_random_pick(random, 2, 3, 4, 8, 16)
                      : pk_random_int(random, 1, pk_random_pick(random, 20, 70, a ? 70 : 600));
    pk_type type = pk_random_pick(random, PK_FLOAT32, PK_FLOAT32, PK_FLOAT32, PK_INT8, PK_INT8,
                                  PK_FLOAT16, PK_INT64);
    pk_layout to = {random_strides(rank, dims, pk_random_chance(random, 35), random), type};
    pk_layout from = {random_strides(rank, dims, pk_random_chance(random, 50), random), type};
    if (rank > 0 && pk_random_chance(random, 5))
        from.shape.strides[pk_random_int(random, 0, rank - 1)] = 0;
    check_shapes(&to, &from, random);
}

static void random_copies(void **state) {
    (void)state;
    pk_test_run_cases(8000, check);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(random_copies)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
