#include "tests/stream/chunking.h"

#include "src/geometry/box.h"
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

typedef struct {
    const pk_test_problem *problem;
    pk_stream *stream;
    pk_random *random;
    int64_t taken, given;
    float *got;
} feed;

/* Frames begin..begin + count of a tensor, in a buffer of their own with room for `capacity`. */
typedef struct {
    pk_test_operand operand;
    const int64_t *strides;
    float *first;
} piece;

static void make_piece(const feed *f, const pk_shape *whole, int64_t begin, int64_t count,
                       int64_t capacity, piece *result) {
    int last = whole->rank - 1;
    pk_shape shape = *whole;
    shape.dims[last] = capacity;
    bool dense = pk_random_chance(f->random, 60);
    bool channels_last =
        dense ? pk_stream_get_info(f->stream)->channels_last : pk_random_chance(f->random, 50);
    pk_layout layout = pk_test_layout(
        shape.rank, shape.dims, channels_last ? PK_TEST_CHANNELS_LAST : PK_TEST_CHANNELS_FIRST,
        dense ? NULL : f->random);
    pk_box box = pk_whole_box(whole);
    box.axes[last] = (pk_range){begin, begin + count};
    layout.shape.dims[last] = whole->dims[last];
    result->operand = pk_test_operand_new(&layout, &box, pk_random_int(f->random, 0, 1));
    result->strides = dense ? NULL : result->operand.layout.shape.strides;
    result->first = NULL;
    if (result->operand.count > 0)
        result->first =
            result->operand.data +
            (layout.shape.offset + begin * layout.shape.strides[last] - result->operand.shift);
}

/* Flushes when `frames` is negative. */
static void call(feed *f, int64_t frames) {
    const pk_test_problem *p = f->problem;
    int64_t due =
        frames < 0 ? pk_stream_flush_frames(f->stream) : pk_stream_output_frames(f->stream, frames);
    assert_in_range(due, 0, p->output_shape.dims[p->rank + 1] - f->given);
    int64_t capacity = due + pk_random_pick(f->random, 0, 0, 0, 3);
    piece input;
    piece output;
    make_piece(f, &p->input_shape, f->taken, pk_max(frames, 0), pk_max(frames, 0), &input);
    make_piece(f, &p->output_shape, f->given, due, capacity, &output);
    pk_test_operand_put(&input.operand, p->input);
    pk_stream_chunk chunk = {input.first,  frames,  input.strides,
                             output.first, due - 1, output.strides};
    pk_status (*step)(pk_stream *, const pk_stream_chunk *, int64_t *) =
        frames < 0 ? pk_stream_flush : pk_stream_process;
    int64_t written = -1;
    pk_test_allocator_trap();
    if (pk_random_chance(f->random, 10))
        assert_refused(step(f->stream, &chunk, &written), PK_INVALID, "room for");
    chunk.capacity = capacity;
    assert_ok(step(f->stream, &chunk, &written));
    pk_test_allocator_restore();
    assert_int_equal(written, due);
    pk_test_operand_take(&output.operand, f->got);
    pk_test_operand_free(&input.operand);
    pk_test_operand_free(&output.operand);
    f->taken += pk_max(frames, 0);
    f->given += due;
}

static void feed_signal(feed *f, int64_t length, int64_t usual) {
    f->taken = f->given = 0;
    for (int calls = 0; f->taken < length; calls++) {
        int64_t frames = pk_random_pick(f->random, usual, usual, usual, 1, 0,
                                        pk_random_int(f->random, 1, length));
        call(f, calls > 30 ? length - f->taken : pk_min(frames, length - f->taken));
    }
}

static bool is_refusal(const pk_test_problem *p, pk_status status) {
    const pk_conv_desc *desc = &p->desc;
    int last = p->rank - 1;
    const char *message = pk_last_error();
    if (status == PK_UNSUPPORTED)
        return strstr(message, "\"winograd\", which declines");
    if (status == PK_TOO_LARGE)
        return strstr(message, "2^24");
    return (strstr(message, "circular") && desc->border == PK_BORDER_CIRCULAR) ||
           (strstr(message, "output_size") && desc->output_size[last]) ||
           (strstr(message, "same") && desc->window.stride[last] > 1 && !desc->transposed);
}

static void check_isa(const pk_test_problem *p, const char *isa, pk_random *random) {
    int last = p->rank + 1;
    int64_t count = pk_shape_size(&p->output_shape);
    const char *algorithms[] = {NULL, "winograd"};
    bool is_direct = pk_random_chance(random, 50);
    pk_shape usual = p->input_shape;
    usual.dims[last] = pk_random_pick(random, 0, 1, 5, 16, 16, 33, 64);
    pk_stream_desc desc = {(pk_random_chance(random, 50) ? pk_shape_channels_last
                                                         : pk_shape_new)(usual.rank, usual.dims),
                           is_direct ? "direct" : algorithms[pk_random_chance(random, 50)], true};
    feed f = {p, .random = random};
    pk_conv *conv = pk_test_conv_new(p, isa, random);
    pk_status status = pk_stream_create(conv, &desc, &f.stream);
    pk_conv_destroy(conv);
    if (status != PK_OK && is_refusal(p, status))
        return;
    assert_ok(status);
    float *results = pk_test_calloc(2 * count, sizeof(float));
    for (int64_t round = 0; round < 2; round++) {
        f.got = results + round * count;
        if (pk_random_chance(random, 30)) {
            feed_signal(&f, pk_random_int(random, 0, p->input_shape.dims[last]), 7);
            pk_stream_reset(f.stream);
        }
        feed_signal(&f, p->input_shape.dims[last], usual.dims[last]);
        call(&f, -1);
        assert_int_equal(f.given, p->output_shape.dims[last]);
        bool plain = is_direct || (!desc.algorithm && pk_test_is_hand_made(p));
        pk_test_problem_check(p, f.got, plain ? PK_TEST_PLAIN : PK_TEST_TRANSFORMED);
    }
    if (is_direct)
        assert_int_equal(pk_test_first_difference(results, results + count, count), -1);
    free(results);
    pk_stream_destroy(f.stream);
}

static void drop_residual(pk_test_problem *p) {
    if (!p->has_residual)
        return;
    pk_test_problem_free_solution(p);
    free(p->residual);
    p->has_residual = false;
    p->residual = NULL;
    pk_test_problem_solve(p);
}

void pk_test_random_stream(pk_random *random, double work, const char *isa) {
    pk_test_problem p = pk_test_random_shapes(random, work);
    pk_test_problem longer = p;
    longer.size[p.rank - 1] += pk_random_pick(random, 0, 1, 20, 150, 500);
    if (pk_test_problem_measure(&longer) && pk_test_problem_work(&longer) < 4 * work &&
        pk_shape_size(&longer.output_shape) < (int64_t)work)
        p = longer;
    if (p.size[p.rank - 1] == 0)
        return;
    pk_test_random_data(&p, random);
    drop_residual(&p);
    pk_test_trial_note(&(pk_test_trial){.problem = &p, .isa = isa});
    for_each_isa(each) {
        if (!isa || strcmp(isa, each) == 0)
            check_isa(&p, each, random);
    }
    pk_test_problem_free(&p);
}
