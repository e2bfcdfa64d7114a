#include "tests/support/operand.h"

#include "src/geometry/box.h"
#include "tests/support/test.h"

static const uint32_t UNWRITTEN = UINT32_MAX;

/* Lists the axes from the outermost in memory to the innermost. */
static void order_axes(int rank, pk_test_order order, pk_random *random, int *axes) {
    for (int a = 0; a < rank; a++)
        axes[a] = order == PK_TEST_CHANNELS_LAST && a > 0 ? a % (rank - 1) + 1 : a;
    for (int a = 1; order == PK_TEST_SHUFFLED && a < rank; a++) {
        int64_t other = random ? pk_random_int(random, 0, a) : 0;
        int held = axes[a];
        axes[a] = axes[other];
        axes[other] = held;
    }
}

pk_layout pk_test_layout(int rank, const int64_t *dims, pk_test_order order, pk_random *random) {
    static const int blocks[PK_TEST_ORDERS] = {
        [PK_TEST_BLOCKED_4] = 4, [PK_TEST_BLOCKED_8] = 8, [PK_TEST_BLOCKED_16] = 16};
    int block = blocks[order];
    pk_layout layout = {.shape = {.rank = rank}, .channel_block = block};
    int axes[PK_MAX_RANK] = {0};
    order_axes(rank, order, random, axes);
    int64_t stride = pk_max(block, 1);
    for (int i = rank - 1; i >= 0; i--) {
        int a = axes[i];
        int64_t size = pk_max(1, a == PK_CHANNEL ? pk_ceil_div(dims[a], block) : dims[a]);
        if (random && pk_random_chance(random, i == rank - 1 ? 15 : 35))
            stride += pk_random_int(random, 1, i == rank - 1 ? 2 : 19);
        bool reversed = random && pk_random_chance(random, 15);
        layout.shape.dims[a] = dims[a];
        layout.shape.strides[a] = reversed ? -stride : stride;
        layout.shape.offset += reversed ? (size - 1) * stride : 0;
        stride *= size;
    }
    if (random && pk_random_chance(random, 30))
        layout.shape.offset += pk_random_int(random, 1, 17);
    return layout;
}

pk_layout pk_test_random_layout(int rank, const int64_t *dims, pk_random *random) {
    pk_test_order order =
        pk_random_pick(random, PK_TEST_CHANNELS_LAST, PK_TEST_CHANNELS_LAST, PK_TEST_CHANNELS_LAST,
                       PK_TEST_CHANNELS_LAST, PK_TEST_CHANNELS_FIRST, PK_TEST_CHANNELS_FIRST,
                       PK_TEST_CHANNELS_FIRST, PK_TEST_BLOCKED_4, PK_TEST_BLOCKED_8,
                       PK_TEST_BLOCKED_16, PK_TEST_SHUFFLED);
    bool dense = order != PK_TEST_SHUFFLED && pk_random_chance(random, 55);
    return pk_test_layout(rank, dims, order, dense ? NULL : random);
}

static int64_t axis_offset(const pk_layout *layout, int a, int64_t index) {
    int block = a == PK_CHANNEL ? layout->channel_block : 0;
    int64_t stride = layout->shape.strides[a];
    return block ? index / block * stride + index % block : index * stride;
}

int64_t pk_test_offset(const pk_layout *layout, const int64_t *point) {
    int64_t offset = layout->shape.offset;
    for (int a = 0; a < layout->shape.rank; a++)
        offset += axis_offset(layout, a, point[a]);
    return offset;
}

/* The offsets of a non-empty box, widened to whole channel blocks. */
static pk_range extent_of(const pk_layout *layout, const pk_box *box) {
    pk_range extent = {layout->shape.offset,
                       layout->shape.offset + pk_max(layout->channel_block, 1)};
    for (int a = 0; a < layout->shape.rank; a++) {
        int block = a == PK_CHANNEL ? layout->channel_block : 0;
        int64_t first = pk_floor_div(box->axes[a].begin, block) * layout->shape.strides[a];
        int64_t last = pk_floor_div(box->axes[a].end - 1, block) * layout->shape.strides[a];
        extent.begin += pk_min(first, last);
        extent.end += pk_max(first, last);
    }
    return extent;
}

pk_test_operand pk_test_operand_new(const pk_layout *layout, const pk_box *box,
                                    pk_guard_side side) {
    pk_test_operand operand = {.layout = *layout, .box = box ? *box : pk_whole_box(&layout->shape)};
    if (pk_ranges_size(layout->shape.rank, operand.box.axes) > 0) {
        pk_range extent = extent_of(layout, &operand.box);
        operand.shift = box ? extent.begin : 0;
        operand.count = extent.end - operand.shift;
    }
    operand.data = pk_guard_alloc((size_t)operand.count * sizeof(float), side);
    return operand;
}

void pk_test_operand_free(pk_test_operand *operand) {
    pk_guard_free(operand->data);
    operand->data = NULL;
}

/* Copies the box from `source`, or else moves it to `target`, a row at a time. */
static void transfer(pk_test_operand *operand, const float *source, float *target) {
    const pk_layout *layout = &operand->layout;
    int last = layout->shape.rank - 1;
    pk_shape dense = pk_shape_new(last + 1, layout->shape.dims);
    int64_t length = pk_range_size(operand->box.axes[last]);
    int64_t point[PK_BOX_RANK];
    pk_first_point(last + 1, operand->box.axes, point);
    do {
        float *cell = operand->data + (pk_test_offset(layout, point) - operand->shift);
        int64_t index = pk_dot(last + 1, point, dense.strides);
        for (int64_t i = 0; i < length; i++) {
            float *element = cell + i * layout->shape.strides[last];
            if (target)
                target[index + i] = *element;
            memcpy(element, source ? (const void *)&source[index + i] : &UNWRITTEN, sizeof(float));
        }
    } while (pk_next_point(last, operand->box.axes, point));
}

void pk_test_operand_put(pk_test_operand *operand, const float *values) {
    if (operand->count > 0)
        transfer(operand, values, NULL);
}

static void take_spare_lanes(pk_test_operand *operand) {
    const pk_layout *layout = &operand->layout;
    int64_t channels = layout->shape.dims[PK_CHANNEL];
    pk_box spare = operand->box;
    spare.axes[PK_CHANNEL] = (pk_range){channels, pk_round_up(channels, layout->channel_block)};
    if (operand->box.axes[PK_CHANNEL].end < channels || spare.axes[PK_CHANNEL].end == channels)
        return;
    int64_t point[PK_BOX_RANK];
    pk_first_point(layout->shape.rank, spare.axes, point);
    do {
        int64_t offset = pk_test_offset(layout, point);
        float *lane = operand->data + (offset - operand->shift);
        if (*lane != 0)
            pk_test_fail("the spare lane at offset %" PRId64 " is %g", offset, *lane);
        memcpy(lane, &UNWRITTEN, sizeof *lane);
    } while (pk_next_point(layout->shape.rank, spare.axes, point));
}

void pk_test_operand_take(pk_test_operand *operand, float *values) {
    if (operand->count == 0)
        return;
    transfer(operand, NULL, values);
    if (operand->layout.channel_block)
        take_spare_lanes(operand);
    for (int64_t i = 0; i < operand->count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &operand->data[i], sizeof bits);
        if (bits != UNWRITTEN)
            pk_test_fail("%g was written at offset %" PRId64 ", where the output has no element",
                         operand->data[i], i + operand->shift);
    }
}
