/* Ownership, views, DLPack, and copies and fills in any layout. */
#include <dlpack/dlpack.h>

#include "tests/support/operand.h"
#include "tests/support/report.h"
#include "tests/support/test.h"
#include "tests/support/workers.h"

static void count_release(void *count) {
    ++*(int *)count;
}

static void view_and_release(void *tensor, size_t index) {
    for (int i = 0; i < 2000; i++) {
        pk_tensor *view = NULL;
        (void)pk_tensor_slice(tensor, 0, 0, (int64_t)index % 2, &view);
        pk_tensor_release(view);
    }
}

static void memory_lives_as_long_as_any_view(void **state) {
    (void)state;
    float data[2][3] = {{0, 1, 2}, {3, 4, 5}};
    int releases = 0;
    pk_tensor *whole = NULL;
    pk_tensor *columns = NULL;
    pk_tensor *corner = NULL;
    assert_ok(pk_tensor_wrap(&(pk_layout){pk_shape_new(2, (int64_t[]){2, 3})}, data, count_release,
                             &releases, &whole));
    assert_ok(pk_tensor_slice(whole, -1, 1, 3, &columns));
    assert_ok(pk_tensor_slice(columns, 0, -1, 2, &corner));
    pk_test_pthread_for(NULL, view_and_release, columns, 4);
    pk_shape past = pk_shape_new(1, (int64_t[]){7});
    assert_refused(pk_tensor_view(corner, &past, &whole), PK_INVALID, "spans offsets 0..7");
    pk_tensor_release(whole);
    pk_tensor_release(columns);
    assert_int_equal(releases, 0);
    assert_ptr_equal((float *)pk_tensor_data(corner) + pk_tensor_shape(corner)->offset,
                     &data[1][1]);
    assert_ok(pk_tensor_as_tensor(corner, &whole));
    pk_tensor_release(corner);
    assert_ptr_equal(pk_tensor_data(whole), &data[1][1]);
    assert_refused(pk_tensor_view(whole, &past, &corner), PK_INVALID, "memory spans -4..2");
    assert_int_equal(releases, 0);
    pk_tensor_release(whole);
    assert_int_equal(releases, 1);
}

static void slices_keep_channel_blocks_whole(void **state) {
    (void)state;
    pk_layout layout = pk_layout_blocked(3, (int64_t[]){1, 20, 5}, 8);
    pk_tensor *whole = NULL;
    pk_tensor *part = NULL;
    assert_ok(pk_tensor_create(&layout, &whole));
    assert_refused(pk_tensor_slice(whole, 1, 8, 12, &part), PK_INVALID, "cut a block of 8");
    assert_ok(pk_tensor_slice(whole, 1, 8, 20, &part));
    assert_int_equal(pk_tensor_shape(part)->offset, 40);
    pk_tensor_release(part);
    pk_tensor_release(whole);
}

static void count_deletion(DLManagedTensor *self) {
    count_release(self->manager_ctx);
}

static pk_status through_dlpack(void *context) {
    (void)context;
    static int32_t data[7];
    int deletions = 0;
    DLManagedTensor given = {
        {data, {kDLCPU, 0}, 2, {kDLInt, 32, 1}, (int64_t[]){2, 3}, NULL, sizeof *data},
        &deletions,
        count_deletion};
    pk_tensor *whole = NULL;
    pk_tensor *view = NULL;
    DLManagedTensor *out = NULL;
    pk_status status = pk_tensor_from_dlpack(&given, &whole);
    status = status ? status : pk_tensor_slice(whole, 1, 1, 3, &view);
    status = status ? status : pk_tensor_to_dlpack(view, &out);
    bool taken = whole != NULL;
    pk_tensor_release(whole);
    pk_tensor_release(view);
    if (out) {
        const DLTensor *tensor = &out->dl_tensor;
        assert_int_equal(deletions, 0);
        assert_ptr_equal((char *)tensor->data + tensor->byte_offset, &data[2]);
        assert_memory_equal(&tensor->dtype, &given.dl_tensor.dtype, sizeof tensor->dtype);
        assert_int_equal(tensor->device.device_type, kDLCPU);
        assert_int_equal(tensor->ndim, 2);
        assert_memory_equal(tensor->shape, ((int64_t[]){2, 2}), 2 * sizeof(int64_t));
        assert_memory_equal(tensor->strides, ((int64_t[]){3, 1}), 2 * sizeof(int64_t));
        out->deleter(out);
    }
    assert_int_equal(deletions, taken);
    return status;
}

static void dlpack_shares_memory(void **state) {
    (void)state;
    assert_int_equal(pk_test_fail_each_allocation(through_dlpack, NULL), 3);
    pk_tensor *tensor = NULL;
    DLManagedTensor given = {{.device = {kDLCUDA, 0}, .dtype = {kDLFloat, 32, 4}}};
    assert_refused(pk_tensor_from_dlpack(&given, &tensor), PK_UNSUPPORTED, "device type is 2");
    given.dl_tensor.device.device_type = kDLCPU;
    assert_refused(pk_tensor_from_dlpack(&given, &tensor), PK_UNSUPPORTED, "4 lanes");
}

static void check_fill_and_copy(pk_random *random) {
    int64_t dims[] = {pk_random_int(random, 1, 2), pk_random_int(random, 1, 40),
                      pk_random_int(random, 1, 20), pk_random_int(random, 1, 3)};
    int rank = (int)pk_random_int(random, 3, 4);
    pk_test_operand sides[2];
    for (int i = 0; i < 2; i++) {
        pk_layout layout = pk_test_random_layout(rank, dims, random);
        sides[i] = pk_test_operand_new(&layout, NULL, PK_GUARD_AFTER);
    }
    int64_t size = pk_shape_size(&sides[0].layout.shape);
    assert_ok(
        pk_fill_buffer(&(pk_fill){PK_FILL_PATTERN, size, -5}, &sides[0].layout, sides[0].data));
    assert_ok(pk_copy(&sides[1].layout, sides[1].data, &sides[0].layout, sides[0].data));
    assert_refused(pk_copy(&sides[0].layout, sides[0].data, &sides[0].layout, sides[0].data),
                   PK_INVALID, "shares elements");
    float *values = pk_test_calloc(size, sizeof(float));
    for (int i = 0; i < 2; i++) {
        pk_test_operand_take(&sides[i], values);
        pk_test_operand_free(&sides[i]);
        for (int64_t p = 0; p < size; p++)
            assert_true(values[p] == (float)(p - 5));
    }
    free(values);
}

static void fills_and_copies_take_any_layout(void **state) {
    (void)state;
    pk_test_run_cases(1000, check_fill_and_copy);
}

static void fills_are_the_same_everywhere(void **state) {
    (void)state;
    /* With a seed of 0 the bits are SplitMix64's published sequence. */
    double got[2];
    pk_layout layout = {pk_shape_new(1, (int64_t[]){2}), PK_FLOAT64};
    assert_ok(pk_fill_buffer(&(pk_fill){PK_FILL_RANDOM, .high = 0x1p53}, &layout, got));
    assert_int_equal((uint64_t)got[0], 0xe220a8397b1dcdafU >> 11);
    assert_int_equal((uint64_t)got[1], 0x6e789e6aa1b965f4U >> 11);
    uint16_t halves[2];
    layout.type = PK_BFLOAT16;
    pk_fill listed = {PK_FILL_FLOAT_VALUES, .float_values = (double[]){-1.01171875, 1e39}, 2};
    assert_ok(pk_fill_buffer(&listed, &layout, halves));
    assert_memory_equal(halves, ((uint16_t[]){0xbf82, 0x7f80}), sizeof halves);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_lives_as_long_as_any_view),
        cmocka_unit_test(slices_keep_channel_blocks_whole),
        cmocka_unit_test(dlpack_shares_memory),
        pk_unit_test(fills_and_copies_take_any_layout),
        cmocka_unit_test(fills_are_the_same_everywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
