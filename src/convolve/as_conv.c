/* A product through a conv. Each of the arrays' axes becomes the conv's batch, its channels or one
 * of its spatial axes; any that is left over is looped over. */
#include <string.h>

#include "src/base/memory.h"
#include "src/conv/planning/plan.h"
#include "src/convolve/product.h"
#include "src/threads/team.h"

/* A last axis of up to this size, such as an image's colours, stays interleaved. */
enum { FEW_CHANNELS = 16 };
/* A strip of converted samples is at least this many windows high. */
enum { STRIP_WINDOWS = 4 };
enum { NONE = -1 };

typedef struct {
    const pk_product *product;
    int rank;              /* of the conv's operands */
    int axes[PK_BOX_RANK]; /* the arrays' axis behind each of theirs, or NONE */
    bool has_complex_taps;
} mapping;

/* Each place on such an axis has taps of its own, and one place of the signal. */
static bool has_own_taps(const pk_product *product, int a) {
    return a < PK_PARTS && product->taps.dims[a] > 1 && !product->has_border[a] &&
           (product->is_paired[a] || product->signal.dims[a] == 1);
}

static bool has_window(const pk_product *product, int a) {
    return a < PK_PARTS && product->taps.dims[a] > 1 && !has_own_taps(product, a);
}

static int channel_axis(const pk_product *product) {
    const int64_t *dims = product->output.dims;
    if (product->taps.dims[PK_PARTS] == 2)
        return PK_PARTS;
    int found = NONE;
    int last = 0;
    bool slides = false;
    for (int a = 0; a <= PK_PARTS; a++) {
        if (has_own_taps(product, a) && (found == NONE || dims[a] > dims[found]))
            found = a;
        last = dims[a] > 1 ? a : last;
        slides |= has_window(product, a);
    }
    bool interleaves = slides && !has_window(product, last) && dims[last] <= FEW_CHANNELS;
    return found == NONE && (interleaves || last == PK_PARTS) ? last : found;
}

/* The batch is the first axis with no window, if a window follows it. */
static mapping map_axes(const pk_product *product) {
    mapping map = {
        product, PK_SPACE, {NONE, channel_axis(product), NONE}, product->taps.dims[PK_PARTS] == 2};
    for (int a = 0; a <= PK_PARTS; a++) {
        bool is_followed = a == PK_PARTS && map.rank > PK_SPACE;
        for (int later = a + 1; later < PK_PARTS; later++)
            is_followed |= has_window(product, later);
        if (a == map.axes[PK_CHANNEL] || (product->output.dims[a] == 1 && !has_window(product, a)))
            continue;
        if (!has_window(product, a) && is_followed && map.axes[PK_BATCH] == NONE)
            map.axes[PK_BATCH] = a;
        else
            map.axes[map.rank++] = a;
    }
    map.rank = (int)pk_max(map.rank, PK_SPACE + 1);
    return map;
}

static pk_shape shape_of(const mapping *map, const pk_array *array) {
    pk_shape shape = {map->rank, .has_strides = true};
    for (int i = 0; i < map->rank; i++) {
        shape.dims[i] = map->axes[i] == NONE ? 1 : array->dims[map->axes[i]];
        shape.strides[i] = map->axes[i] == NONE ? 1 : array->strides[map->axes[i]];
    }
    return shape;
}

/* A complex tap is a real matrix from the input's parts to the output's. Its rows overlap in the
 * three numbers (-imaginary, real, imaginary). Returns those for pk_free, and points the taps at
 * them. */
static float *make_matrices(const pk_kernels *kernels, pk_array *taps) {
    int64_t dims[PK_ARRAY_RANK];
    memcpy(dims, taps->dims, sizeof dims);
    dims[PK_PARTS] = 3;
    float *numbers = pk_alloc((size_t)pk_array_size(taps), 3 * sizeof(float));
    if (!numbers)
        return NULL;
    pk_array triples = pk_dense_array(dims, numbers + 1);
    triples.dims[PK_PARTS] = 2;
    pk_copy_array(kernels, &triples, taps);
    for (int64_t i = 0; i < pk_array_size(taps); i++)
        numbers[3 * i] = -numbers[3 * i + 2];
    *taps = triples;
    return numbers;
}

/* A conv correlates, so its weights are the taps reversed. */
static pk_status make_conv(const mapping *map, pk_array taps, const char *algorithm,
                           pk_conv **conv) {
    const pk_product *product = map->product;
    int channels = map->axes[PK_CHANNEL];
    pk_conv_desc desc = {
        .border = product->desc->boundary, .algorithm = algorithm, .isa = product->kernels->isa};
    for (int i = PK_SPACE; i < map->rank; i++) {
        int a = map->axes[i];
        if (a == NONE || !has_window(product, a))
            continue;
        pk_reverse_array(&taps, a);
        desc.window.pad_before[i - PK_SPACE] = taps.dims[a] - 1 - product->box[a].begin;
        desc.window.pad_after[i - PK_SPACE] = product->box[a].end - product->signal.dims[a];
    }
    desc.weights = taps.data;
    pk_shape *shape = &desc.weight_shape;
    *shape = shape_of(map, &taps);
    int64_t inputs = channels == NONE ? 1 : product->signal.dims[channels];
    shape->strides[0] = shape->dims[PK_CHANNEL] > 1 ? shape->strides[PK_CHANNEL] : 0;
    shape->dims[0] = channels == NONE ? 1 : product->output.dims[channels];
    shape->strides[1] = -1;
    shape->dims[1] = map->has_complex_taps ? inputs : 1;
    desc.groups = map->has_complex_taps ? 1 : inputs;
    return pk_conv_create(&desc, conv);
}

/* Integers are converted a strip at a time, along the signal's outermost axis. */
typedef struct {
    const pk_product *product;
    const pk_plan *plan;
    pk_array floats; /* the layout that the plan has for the whole signal */
    int axis, own;   /* that of the strips: in the plan, and in the arrays */
    int64_t rows;
    size_t bytes;
} strips;

static pk_box strip_box(const strips *self, int64_t index, pk_range *cells) {
    pk_box box = self->plan->whole;
    pk_range *range = &box.axes[self->axis];
    *range = pk_range_clip((pk_range){index * self->rows, (index + 1) * self->rows}, *range);
    *cells = pk_input_box(self->plan, 0, &box).axes[self->axis];
    return box;
}

static void run_strip(void *context, int64_t index, char *scratch) {
    const strips *self = context;
    pk_range cells;
    pk_box box = strip_box(self, index, &cells);
    pk_array from = self->product->signal;
    pk_array to = self->floats;
    pk_narrow_array(&from, self->own, cells);
    to.data = scratch;
    pk_copy_array(self->product->kernels, &to, &from);
    pk_pointers buffers = {
        {scratch}, {cells.begin * to.strides[self->own]}, (void *)self->product->output.data};
    self->plan->ops->run(self->plan, &buffers, &box, scratch + self->bytes);
}

static pk_status run_in_strips(const mapping *map, const pk_plan *plan,
                               const pk_run_options *options) {
    const pk_product *product = map->product;
    strips self = {product, plan, pk_dense_array(product->signal.dims, NULL), PK_BATCH};
    while (self.own < PK_PARTS && product->signal.dims[self.own] == 1)
        self.own++;
    for (int i = 0; i < map->rank; i++)
        self.axis = map->axes[i] == self.own ? i : self.axis;
    int64_t row_bytes = self.floats.strides[self.own] * (int64_t)sizeof(float);
    int64_t window = has_window(product, self.own) ? product->taps.dims[self.own] : 0;
    int64_t grain = plan->cuts[self.axis].grain;
    self.rows = pk_round_up(pk_max(plan->machine.l2 / 2 / row_bytes + 1, STRIP_WINDOWS * window),
                            grain > 1 || !window ? pk_max(grain, 1) : PK_ROWS_TOGETHER);
    int64_t count = pk_ceil_div(plan->whole.axes[self.axis].end, self.rows);
    for (int64_t index = 0; index < count; index++) {
        pk_range cells;
        strip_box(&self, index, &cells);
        self.bytes = (size_t)pk_max((int64_t)self.bytes,
                                    pk_round_up(pk_range_size(cells) * row_bytes, PK_CACHE_LINE));
    }
    pk_job job = {run_strip, &self, count, self.bytes + plan->scratch_bytes,
                  &((pk_plan *)plan)->reserved};
    int workers = 0;
    PK_TRY(pk_team_size(&plan->machine, options, plan->info.cycles, job.scratch_bytes, &workers));
    return pk_team_run(options, workers, &job);
}

static pk_status run_conv(const mapping *map, pk_conv *conv, bool *transformed) {
    const pk_product *product = map->product;
    bool converts = product->signal.type != PK_SAMPLE_FLOAT32;
    pk_array input = converts ? pk_dense_array(product->signal.dims, NULL) : product->signal;
    pk_conv_plan_desc desc = {{shape_of(map, &input)}, {shape_of(map, &product->output)}};
    pk_wishes wishes = {conv->algorithm, .runs_once = true};
    pk_plan *plan = NULL;
    pk_status status = pk_conv_plan_with(conv, &desc, &wishes, &plan);
    if (status == PK_UNSUPPORTED) { /* a method of "fft" is a wish */
        PK_TRY(pk_algorithm_resolve(NULL, &wishes.algorithm));
        status = pk_conv_plan_with(conv, &desc, &wishes, &plan);
    }
    PK_TRY(status);
    *transformed |= plan->info.algorithm == pk_fft.name || plan->info.algorithm == pk_winograd.name;
    pk_run_options options = {.threads = product->desc->threads};
    status = converts
                 ? run_in_strips(map, plan, &options)
                 : pk_plan_execute(
                       plan, &(pk_pointers){{input.data}, .output = (void *)product->output.data},
                       NULL, &options);
    pk_plan_destroy(plan);
    return status;
}

static pk_status run_mapped(const pk_product *product, bool *transformed) {
    mapping map = map_axes(product);
    pk_array taps = product->taps;
    float *matrices = map.has_complex_taps ? make_matrices(product->kernels, &taps) : NULL;
    if (map.has_complex_taps && !matrices)
        return PK_NO_MEMORY;
    pk_conv *conv = NULL;
    pk_status status = make_conv(&map, taps, product->desc->method, &conv);
    pk_free(matrices);
    if (status == PK_OK)
        status = run_conv(&map, conv, transformed);
    pk_conv_destroy(conv);
    return status;
}

pk_status pk_product_as_conv(const pk_product *product, bool *transformed) {
    int channels = channel_axis(product);
    int64_t sizes[PK_PARTS];
    pk_box box = {0};
    for (int a = 0; a < PK_PARTS; a++) {
        box.axes[a] = product->box[a];
        sizes[a] = a != channels && has_own_taps(product, a) ? 1 : pk_range_size(box.axes[a]);
    }
    for (pk_blocks each = pk_blocks_of(PK_PARTS, &box, sizes); pk_next_block(&each);) {
        pk_product part = pk_product_part(product, each.box.axes);
        PK_TRY(run_mapped(&part, transformed));
    }
    return PK_OK;
}
