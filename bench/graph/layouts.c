/* NCHW to NHWC and back, against memcpy of the same bytes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/blocks.h"
#include "support.h"
#include "timing/race.h"

static const double SECONDS_PER_LANE = 0.03;

typedef struct {
    pk_layout to_layout, from_layout;
    void *to, *from;
} change;

static void run_change(void *context) {
    const change *self = context;
    require(pk_copy(&self->to_layout, self->to, &self->from_layout, self->from));
}

static void run_memcpy(void *context) {
    const change *self = context;
    memcpy(self->to, self->from, (size_t)pk_shape_size(&self->to_layout.shape) * sizeof(float));
}

static bool is_right(change *self) {
    pk_fill fill = {.kind = PK_FILL_RANDOM};
    size_t bytes = pk_layout_bytes(&self->to_layout);
    require(pk_fill_buffer(&fill, &self->from_layout, self->from));
    run_change(self);
    require(pk_fill_buffer(&fill, &self->to_layout, self->from));
    return memcmp(self->to, self->from, bytes) == 0 || refuse("a change of layout is wrong");
}

/* Prints a row, and adds each direction's logarithm of its share of memcpy's speed. */
static bool time_image(int64_t channels, int64_t size, double *sums) {
    pk_layout first = {pk_nchw(1, channels, size, size)};
    pk_layout last = {pk_nhwc(1, channels, size, size)};
    size_t bytes = pk_layout_bytes(&first);
    change there = {last, first, allocate_buffer(bytes), allocate_buffer(bytes)};
    change back = {first, last, there.to, there.from};
    bool right = is_right(&there) && is_right(&back);
    timing times[3];
    lane lanes[] = {{{run_change, &there}, &times[0]},
                    {{run_change, &back}, &times[1]},
                    {{run_memcpy, &there}, &times[2]}};
    race(lanes, COUNT_OF(lanes), SECONDS_PER_LANE);
    printf("%-14s %7zu %7.0f", join_sizes(3, first.shape.dims + 1).chars, bytes >> 10,
           (double)bytes / times[2].best * 1e-9);
    for (int i = 0; i < 2; i++) {
        printf(" %7.0f%%", 100 * times[2].best / times[i].best);
        sums[i] += log(times[2].best / times[i].best);
    }
    printf("\n");
    free(there.to);
    free(there.from);
    return right;
}

bool time_layouts(void) {
    /* Tensors of ResNet-50, MobileNetV2, VGG and a U-Net, and two of odd sizes. */
    static const int64_t images[][2] = {{3, 224},   {32, 112}, {64, 112}, {96, 112}, {24, 56},
                                        {64, 56},   {256, 56}, {128, 28}, {512, 28}, {256, 14},
                                        {1024, 14}, {512, 7},  {2048, 7}, {64, 224}, {64, 128},
                                        {32, 256},  {19, 101}, {100, 75}};
    double sums[2] = {0};
    printf("%-14s %7s %7s %8s %8s\n", "tensor", "KiB", "GB/s", "to NHWC", "to NCHW");
    for (int i = 0; i < COUNT_OF(images); i++)
        TRY(time_image(images[i][0], images[i][1], sums));
    printf("%-30s %7.0f%% %7.0f%%\n", "geometric mean, of memcpy",
           100 * exp(sums[0] / COUNT_OF(images)), 100 * exp(sums[1] / COUNT_OF(images)));
    return true;
}
