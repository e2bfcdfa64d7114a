/* The kernels that move or change elements one by one. */
#include "kernels/copy/copy.h"
#include "kernels/copy/halves.h"
#include "kernels/elementwise/accumulate.h"
#include "kernels/elementwise/activate.h"
#include "kernels/elementwise/blend.h"
#include "kernels/elementwise/combine.h"
#include "kernels/elementwise/normalize.h"
#include "kernels/elementwise/recode.h"
#include "kernels/quantized/words.h"
#include "kernels/winograd/weights.h"
#include "tests/kernels/checks.h"

/* test_activate.c checks the accuracy of each function. */
void check_activate(const pk_kernels *kernels) {
    const pk_activation leaky = {PK_ACT_LEAKY_RELU, .slope = 0.5F};
    int64_t width = draw(1, 40);
    int64_t step = width + draw(0, 1);
    const int64_t row_at[] = {step, 2 * step, 0};
    operand *x = new_floats(0);
    for (int64_t n = 0; n < 3 * width; n++) {
        int64_t at = n / width * step + n % width;
        want(x, at, fmaxf(get(x, at), get(x, at) / 2));
    }
    TESTED(kernels->activate->run)(&leaky, place(x, 0), maybe() ? row_at : NULL, step, 3, width);
}

void check_combine(const pk_kernels *kernels) {
    pk_combine_job job = {(pk_combine_op)draw(0, PK_COMBINE_POWER), -5, 7, .rows = draw(1, 3)};
    int64_t gap = draw(0, 1);
    job.width = draw(1, 40);
    job.to_step = job.width + gap;
    job.a = (pk_combine_operand){.step = job.width + 2 * gap, .is_scalar = draw(0, 3) == 0};
    job.b = (pk_combine_operand){.step = job.width + 3 * gap, .is_scalar = maybe()};
    operand *a = new_floats(0);
    operand *b = new_floats(0);
    operand *to = new_floats(job.op == PK_COMBINE_SINE ? 2e-7 : 0);
    for (int64_t r = 0; r < job.rows; r++)
        for (int64_t i = 0; i < job.width; i++) {
            int64_t at = r * job.b.step + (job.b.is_scalar ? 0 : i);
            float x = get(a, r * job.a.step + (job.a.is_scalar ? 0 : i));
            float y =
                set(b, at, job.op == PK_COMBINE_POWER ? (float)(at % 3) : (float)(at % 7) - 2.5F);
            const float results[] = {x, sinf(x), x + y, x - y, x * y, x / y, powf(x, y)};
            want(to, r * job.to_step + i, fminf(fmaxf(results[job.op], job.min), job.max));
        }
    job.a.data = place(a, 0);
    job.b.data = place(b, 0);
    job.to = place(to, 0);
    TESTED(kernels->combine->run)(&job);
}

static void want_line(const pk_lines_job *job, int64_t line, operand *from, operand *to) {
    int64_t from_step = job->are_dense ? 1 : job->from_step;
    int64_t first = job->are_dense ? line * job->from_step : line;
    double sums[3] = {0}; /* of e^x, x and x^2 */
    for (int64_t i = 0; i < job->length; i++) {
        double x = get(from, first + i * from_step);
        sums[0] += exp(x), sums[1] += x, sums[2] += x * x;
    }
    double mean = sums[1] / (double)job->length;
    double deviation = sqrt(sums[2] / (double)job->length - mean * mean + job->epsilon);
    for (int64_t i = 0; i < job->length; i++) {
        double x = get(from, first + i * from_step);
        want(to, job->are_dense ? line * job->to_step + i : line + i * job->to_step,
             job->is_softmax ? exp(x) / sums[0] : (x - mean) / deviation);
    }
}

void check_lines(const pk_kernels *kernels) {
    pk_lines_job job = {maybe(), 0.25F, maybe()};
    bool is_long = draw(0, 9) == 0;
    job.lines = draw(1, job.are_dense ? 3 : 20);
    job.length = draw(1, !is_long ? 40 : job.are_dense ? 1300 : 140);
    job.to_step = (job.are_dense ? job.length : job.lines) + 1;
    job.from_step = job.to_step + 1;
    operand *from = new_floats(0);
    operand *to = new_floats(1e-6);
    for (int64_t line = 0; line < job.lines; line++)
        want_line(&job, line, from, to);
    job.from = place(from, 0);
    job.to = place(to, 0);
    TESTED(kernels->normalize->lines)(&job);
}

void check_moments(const pk_kernels *kernels) {
    pk_moments_job job = {.rows = draw(1, 50), .width = draw(1, 40)};
    job.step = job.width + draw(0, 1);
    operand *from = new_floats(0);
    double sums[40][2] = {0};
    for (int64_t n = 0; n < job.rows * job.width; n++) {
        double x = get(from, n / job.width * job.step + n % job.width);
        sums[n % job.width][0] += x, sums[n % job.width][1] += x * x;
    }
    job.from = place(from, 0);
    job.pivots = new_scratch(pk_round_up(job.width, kernels->lanes));
    job.sums = new_scratch(pk_round_up(job.width, kernels->lanes));
    job.squares = new_scratch(pk_round_up(job.width, kernels->lanes));
    TESTED(kernels->normalize->moments)(&job);
    for (int64_t i = 0; i < job.width; i++) {
        double pivot = job.pivots[i];
        double sum = job.sums[i] + (double)job.rows * pivot;
        assert_true(fabs(sum - sums[i][0]) < 1e-4);
        assert_true(fabs(job.squares[i] + pivot * (sum + job.sums[i]) - sums[i][1]) < 1e-3);
    }
}

void check_mix(const pk_kernels *kernels) {
    float matrix[PK_MAX_POINTS][PK_MAX_POINTS];
    pk_mix_job job = {(const float(*)[PK_MAX_POINTS])matrix, (int)draw(1, PK_MAX_POINTS),
                      (int)draw(1, PK_MOST_MIXED_TAPS)};
    job.width = draw(1, 6) * kernels->lanes;
    job.from_step = job.width + 1;
    job.to_step = job.width + 2;
    operand *from = new_floats(0);
    operand *to = new_floats(0);
    for (int p = 0; p < job.points; p++) {
        for (int t = 0; t < job.taps; t++)
            matrix[p][t] = (float)draw(1, 8) / 4;
        for (int64_t i = 0; i < job.width; i++) {
            double sum = 0;
            for (int t = 0; t < job.taps; t++)
                sum += matrix[p][t] * get(from, t * job.from_step + i);
            want(to, p * job.to_step + i, sum);
        }
    }
    job.from = place(from, 0);
    job.to = place(to, 0);
    TESTED(kernels->weights->mix)(&job);
}

static double value_of_half(int bits) {
    int exponent = bits >> 10 & 31;
    double size = ldexp((bits & 1023) + (exponent ? 1024 : 0), (exponent ? exponent : 1) - 25);
    return bits >> 15 ? -size : size;
}

/* Each float16 is widened, and the floats around the tie above it are narrowed. */
void check_halves(const pk_kernels *kernels) {
    enum { MOST = 40, INFINITE = 0x7C00 };
    int64_t count = draw(1, MOST);
    uint16_t halves[MOST];
    uint16_t rounded[MOST + 1] = {0};
    float *floats = new_scratch(count);
    for (int64_t i = 0; i < count; i++)
        halves[i] = (uint16_t)((maybe() ? draw(0, INFINITE - 1)
                                        : draw(0, 1) * (INFINITE - 9) + draw(0, 8)) |
                               maybe() << 15);
    TESTED(kernels->halves->widen)(floats, halves, count);
    for (int64_t i = 0; i < count; i++) {
        assert_true(floats[i] == value_of_half(halves[i]));
        float tie = (float)((value_of_half(halves[i]) + value_of_half(halves[i] + 1)) / 2);
        int64_t side = draw(-1, 1);
        floats[i] = side ? nextafterf(tie, side > 0 ? 2 * tie : 0) : tie;
        halves[i] += side > 0 || (side == 0 && halves[i] % 2);
    }
    TESTED(kernels->halves->narrow)(rounded, floats, count);
    assert_memory_equal(rounded, halves, (size_t)count * sizeof *halves);
    assert_int_equal(rounded[count], 0);
    kernels->halves->narrow(rounded, (float[]){-INFINITY, NAN, 1e9F}, 3);
    float back[3];
    kernels->halves->widen(back, rounded, 3);
    assert_true(back[0] == -INFINITY && isnan(back[1]) && back[2] == INFINITY);
}

static pk_between draw_between(void) {
    return (pk_between){draw(0, 99), draw(0, 99), (float)draw(0, 4) / 4};
}

static float blended(operand *image, int64_t at, pk_between point) {
    return (1 - point.share) * get(image, at + point.before) +
           point.share * get(image, at + point.after);
}

void check_blend(const pk_kernels *kernels) {
    const pk_between columns[] = {draw_between(), draw_between(), draw_between()};
    pk_blend_job job = {.row = draw_between(), .columns = columns, .pixels = PK_COUNT(columns)};
    job.channels = draw(1, 40);
    job.to_step = job.channels + draw(0, 1);
    operand *image = new_floats(0);
    operand *to = new_floats(0);
    for (int64_t x = 0; x < job.pixels; x++)
        for (int64_t c = 0; c < job.channels; c++)
            want(to, x * job.to_step + c,
                 (1 - job.row.share) * blended(image, job.row.before + c, columns[x]) +
                     job.row.share * blended(image, job.row.after + c, columns[x]));
    job.image = place(image, 0);
    job.to = place(to, 0);
    TESTED(kernels->blend->run)(&job);
}

static pk_encoding draw_encoding(void) {
    return (pk_encoding){maybe() ? PK_INT8 : PK_UINT8, (float)draw(1, 9) / 8, (int32_t)draw(0, 99)};
}

static float decoded(const pk_encoding *how, operand *x, int64_t i) {
    int32_t byte = (int32_t)get_bits(x, i);
    return how->scale *
           (float)(byte - (how->type == PK_INT8 && byte > 127) * 256 - how->zero_point);
}

void check_recode(const pk_kernels *kernels) {
    int32_t low = maybe() ? INT8_MIN : 0;
    int32_t zero = (int32_t)draw(0, 99);
    uint8_t table[PK_TABLE_ENTRIES];
    for (int i = 0; i < PK_TABLE_ENTRIES; i++)
        table[i] = (uint8_t)draw(0, UINT8_MAX);
    pk_recoding how = {(pk_recode_op)draw(0, PK_RECODE_TABLE),
                       {draw_encoding(), draw_encoding()},
                       .scale = 6,
                       .shift = 1.5F,
                       pk_narrowing_to(zero, low, low + 255),
                       table};
    if (maybe()) {
        zero = low = how.from[0].zero_point = how.from[1].zero_point = 0;
        how.narrowing = pk_narrowing_to(zero, low, low + 255);
    }
    operand *a = how.op == PK_RECODE_QUANTIZE ? new_floats(0) : new_integers(1);
    operand *b = new_integers(1);
    operand *to = how.op == PK_RECODE_DEQUANTIZE ? new_floats(0) : new_integers(1);
    int64_t rows = draw(1, 3);
    int64_t width = maybe() ? 16 * draw(1, 5) : draw(1, 200);
    int64_t pitch = width + draw(0, 2);
    for (int64_t n = 0; n < rows * width; n++) {
        int64_t i = n / width * pitch + n % width;
        float x = how.op == PK_RECODE_QUANTIZE ? set(a, i, (float)draw(-2000, 2000)) / how.scale
                                               : decoded(&how.from[0], a, i);
        if (how.op == PK_RECODE_ADD)
            x += decoded(&how.from[1], b, n) + how.shift;
        if (how.op == PK_RECODE_DEQUANTIZE)
            want(to, i, x);
        else if (how.op == PK_RECODE_TABLE)
            want_bits(to, i, table[(uint8_t)get_bits(a, i)]);
        else
            want_bits(to, i, (uint32_t)pk_clamp(lrintf(x) + zero, low, low + 255));
    }
    pk_recode_job job = {.rows = rows,
                         width,
                         how.op == PK_RECODE_DEQUANTIZE ? 4 * pitch : pitch,
                         how.op == PK_RECODE_QUANTIZE ? 4 * pitch : pitch,
                         width};
    job.to = place(to, 0);
    job.a = place(a, 0);
    job.b = place(b, 0);
    TESTED(kernels->recode->run)(&how, &job);
}

void check_range(const pk_kernels *kernels) {
    operand *x = new_floats(0);
    int64_t count = draw(1, 200);
    float range[] = {(float)draw(-900, 0), (float)draw(0, 900)};
    float wanted[] = {range[0], range[1]};
    for (int64_t i = 0; i < count; i++) {
        float value = set(x, i, draw(0, 9) ? (float)draw(-1000, 1000) : NAN);
        wanted[0] = fminf(wanted[0], value);
        wanted[1] = fmaxf(wanted[1], value);
    }
    TESTED(kernels->recode->find_range)(place(x, 0), count, range);
    assert_true(range[0] == wanted[0] && range[1] == wanted[1]);
}

void check_widen(const pk_kernels *kernels) {
    int size = (int)draw(1, 2);
    bool is_signed = maybe();
    int64_t count = draw(1, 100);
    int64_t values = 1 << 8 * size;
    operand *from = new_integers(1);
    operand *to = new_floats(0);
    for (int64_t i = 0; i < count; i++) {
        int64_t value = 0;
        for (int b = 0; b < size; b++)
            value |= (int64_t)(uint8_t)get_bits(from, i * size + b) << 8 * b;
        want(to, i, (double)(is_signed && value >= values / 2 ? value - values : value));
    }
    float *output = place(to, 0);
    TESTED(kernels->recode->widen)(size, is_signed, output, place(from, 0), count);
}

void check_accumulate(const pk_kernels *kernels) {
    pk_copy_axis axes[3] = {[2] = {draw(1, 40), draw(1, 3), draw(0, 3) ? 1 : 2}};
    axes[1] = (pk_copy_axis){draw(1, 5), draw(1, 90), draw(0, 90)};
    axes[0] = (pk_copy_axis){draw(1, 3), draw(1, 300), draw(0, 300)};
    bool owns_gaps = maybe();
    operand *to = new_floats(0);
    operand *from = new_floats(0);
    float added[1200] = {0}; /* Rows may overlap in the target. */
    for (int64_t n = 0; n < axes[0].count * axes[1].count; n++)
        for (int64_t i = 0; i < axes[2].count; i++) {
            int64_t p = n / axes[1].count;
            int64_t r = n % axes[1].count;
            int64_t at = p * axes[0].to + r * axes[1].to + i * axes[2].to;
            added[at] += get(from, p * axes[0].from + r * axes[1].from + i * axes[2].from);
            want(to, at, get(to, at) + added[at]);
            if (owns_gaps)
                get(to, at + 1);
        }
    float *target = place(to, 0);
    TESTED(kernels->accumulate->run)(target, place(from, 0), axes, owns_gaps);
}

void check_copy(const pk_kernels *kernels) {
    enum { ROWS, TRANSPOSE, GATHER };
    pk_copy_kernel *const copies[] = {kernels->copy->rows, kernels->copy->transpose,
                                      kernels->copy->gather};
    int64_t kind = maybe() ? TRANSPOSE : draw(ROWS, GATHER);
    int64_t size = maybe() ? 4 : maybe() ? 1 : (int64_t)1 << draw(0, 3);
    int64_t longest = size == 1 ? 140 : 40;
    int64_t rows = draw(1, maybe() ? 8 : longest);
    int64_t cells = draw(1, rows > 8 && maybe() ? 8 : longest);
    int64_t apart = kind == GATHER ? draw(1, 4) : 1;
    pk_copy_axis axes[3] = {{draw(1, 2)}, {rows}, {cells, size, apart * size}};
    axes[1].to = (cells + !draw(0, 3)) * size;
    axes[1].from = kind == TRANSPOSE ? size : cells * apart * size + size;
    if (kind == TRANSPOSE)
        axes[2].from = (rows + !draw(0, 3)) * size;
    axes[0].to = rows * axes[1].to;
    axes[0].from = 3 * size;
    operand *to = new_integers(1);
    operand *from = new_integers(1);
    for (int64_t n = 0; n < axes[0].count * rows; n++)
        for (int64_t b = 0; b < cells * size; b++)
            want_bits(to, n * axes[1].to + b,
                      get_bits(from, n / rows * axes[0].from + n % rows * axes[1].from +
                                         b / size * axes[2].from + b % size));
    char *target = place(to, 0);
    TESTED(copies[kind])(target, place(from, 0), axes, size);
}

/* Writes one slot, from a byte that has been flipped. */
static void want_slot(const pk_word_kernels *words, const pk_word_job *job, operand *to, int64_t at,
                      uint32_t byte) {
    uint32_t value = words->slots == 2 ? byte - job->zero : byte;
    for (int b = 0; b < 4 / words->slots; b++)
        want_bits(to, at + b, value >> 8 * b);
}

void check_words(const pk_kernels *kernels) {
    const pk_word_kernels *words = kernels->quads && maybe() ? kernels->quads : kernels->pairs;
    bool folds = maybe();
    pk_word_job job = {.width = draw(1, 140), .flip = maybe() ? 0x80 : 0};
    job.zero = (uint8_t)draw(0, 255);
    job.begin = (int)draw(0, words->slots - 1);
    job.end = (int)draw(job.begin, words->slots);
    job.slot_step = draw(1, 150);
    job.inner = (pk_copy_axis){draw(1, 2), 4 * job.width + 4, draw(0, 150)};
    job.outer = (pk_copy_axis){draw(1, 2), 2 * job.inner.to, draw(0, 150)};
    operand *to = new_integers(1);
    operand *from = new_integers(1);
    int64_t slots = folds ? words->slots : 1;
    for (int64_t n = 0; n < job.outer.count * job.inner.count; n++)
        for (int64_t i = 0; i < job.width * slots; i++) {
            int64_t outer = n / job.inner.count;
            int64_t inner = n % job.inner.count;
            int64_t slot = folds ? i % slots - job.begin : 0;
            int64_t at = outer * job.outer.from + inner * job.inner.from + i / slots;
            bool live = slot >= 0 && slot < job.end - job.begin;
            want_slot(words, &job, to,
                      outer * job.outer.to + inner * job.inner.to + i * 4 / words->slots,
                      live ? get_bits(from, at + slot * job.slot_step) ^ job.flip : job.zero);
        }
    job.to = place(to, 0);
    job.from = place(from, 0);
    TESTED(folds ? words->fold : words->join)(&job);
}
