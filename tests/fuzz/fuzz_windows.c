/* Any pooling or unfolding descriptor is refused, or gives a plan that stays in its buffers. */
#include "tests/fuzz/fuzz.h"

const int pk_fuzz_quick_cases = 20000;

enum { MOST_BYTES = 1 << 16 };

static int64_t number(pk_random *input, int64_t least, int64_t most) {
    return pk_random_chance(input, 6) ? pk_fuzz_absurd(input) : pk_random_int(input, least, most);
}

static pk_status draw_plan(pk_random *input, const pk_layout *image, const pk_window *window,
                           bool *has_indices, pk_plan **plan) {
    int64_t operation = pk_random_int(input, 0, 5);
    if (operation > PK_POOL_LP) {
        pk_unfold_desc desc = {*window, pk_random_int(input, 0, 1), {0, number(input, 0, 1)}};
        return (operation == 5 ? pk_fold_plan : pk_unfold_plan)(&desc, image, NULL, plan);
    }
    *has_indices = operation == PK_POOL_MAX && pk_random_chance(input, 30);
    pk_pool_desc desc = {operation, *window, pk_random_chance(input, 10),
                         pk_random_chance(input, 50),
                         .indices = *has_indices ? PK_INDICES_TENSOR : PK_INDICES_NONE};
    return pk_pool_plan(&desc, image, NULL, plan);
}

static void run_if_small(const pk_plan *plan, bool has_indices) {
    const pk_plan_info *info = pk_plan_get_info(plan);
    size_t in = pk_layout_bytes(&info->input);
    size_t out = pk_layout_bytes(&info->output);
    bool holds_rows = strcmp(info->algorithm, "runs") == 0 || info->stages_input;
    assert_true(pk_plan_scratch_bytes(plan, 1) < (holds_rows ? 16U : 2U) << 20);
    if (in > MOST_BYTES || out > MOST_BYTES)
        return;
    pk_buffers buffers = {pk_test_calloc((int64_t)in, 1), pk_test_calloc((int64_t)out, 1)};
    if (has_indices)
        buffers.indices =
            pk_test_calloc((int64_t)(out / pk_type_size(info->output.type)), sizeof(int64_t));
    assert_ok(pk_plan_run(plan, &buffers, &(pk_run_options){.threads = 1}));
    free((void *)buffers.input);
    free(buffers.output);
    free(buffers.indices);
}

void pk_fuzz_target(pk_random *input) {
    int rank = (int)pk_random_int(input, 1, PK_MAX_SPATIAL);
    int64_t dims[2 + PK_MAX_SPATIAL] = {number(input, 0, 2), number(input, 1, 9)};
    pk_window window = {.padding = pk_random_pick(input, 0, 0, 0, 1, 2, 3, 4, 5, 5)};
    bool takes_pads = window.padding == PK_PAD_EXPLICIT || window.padding >= PK_PAD_POOL_FLOOR;
    for (int a = 0; a < rank; a++) {
        dims[2 + a] = number(input, 0, 30 / rank);
        window.kernel[a] = number(input, 1, 4);
        window.stride[a] = number(input, 0, 3);
        window.dilation[a] = number(input, 0, 2);
        window.pad_before[a] = takes_pads ? number(input, 0, 3) : 0;
        window.pad_after[a] = takes_pads ? number(input, 0, 3) : 0;
    }
    pk_layout image = pk_layout_blocked(2 + rank, dims, (int)pk_random_pick(input, 0, 0, 0, 4, 16));
    if (!image.channel_block && pk_random_chance(input, 50))
        image.shape = pk_shape_channels_last(2 + rank, dims);
    image.type = pk_random_pick(input, PK_FLOAT32, PK_FLOAT32, PK_UINT8);
    pk_plan *plan = NULL;
    bool has_indices = false;
    if (draw_plan(input, &image, &window, &has_indices, &plan) == PK_OK)
        run_if_small(plan, has_indices);
    pk_plan_destroy(plan);
}
