#include "tests/kernels/operands.h"

enum { MOST_OPERANDS = 12, MOST_ELEMENTS = 1 << 18, MOST_KERNELS = 512 };

typedef union {
    uint32_t bits;
    float value;
} word;

typedef struct {
    word before, after;
    bool is_read, is_written, is_free;
} element;

struct operand {
    int size;
    double tolerance; /* It is negative for integers. */
    pk_range touched;
    char *buffer;
    element elements[MOST_ELEMENTS];
};

static operand operands[MOST_OPERANDS];
static int operand_count;
static pk_random *source;
static uintptr_t tested[MOST_KERNELS];
static int tested_count;

int64_t draw(int64_t low, int64_t high) {
    return pk_random_int(source, low, high);
}

bool maybe(void) {
    return draw(0, 1);
}

static operand *new_operand(int size, double tolerance) {
    assert_true(operand_count < MOST_OPERANDS);
    operand *x = &operands[operand_count++];
    memset(x->elements + x->touched.begin, 0,
           (size_t)(x->touched.end - x->touched.begin) * sizeof(element));
    x->size = size;
    x->tolerance = tolerance;
    x->touched = (pk_range){0, 0};
    x->buffer = NULL;
    return x;
}

operand *new_floats(double tolerance) {
    return new_operand(sizeof(float), tolerance);
}

operand *new_integers(int size) {
    return new_operand(size, -1);
}

static element *touch(operand *x, int64_t i) {
    if (i < 0 || i >= MOST_ELEMENTS)
        pk_test_fail("an operand has no element %" PRId64, i);
    x->touched.begin = x->touched.end ? pk_min(x->touched.begin, i) : i;
    x->touched.end = pk_max(x->touched.end, i + 1);
    return &x->elements[i];
}

static word given(operand *x, int64_t i) {
    element *at = touch(x, i);
    if (!at->is_read && x->tolerance >= 0)
        at->before.value = (float)draw(-4, 4);
    else if (!at->is_read)
        at->before.bits = (uint32_t)pk_random_bits(source) >> (32 - 8 * x->size);
    at->is_read = true;
    return at->before;
}

float get(operand *x, int64_t i) {
    return given(x, i).value;
}

uint32_t get_bits(operand *x, int64_t i) {
    return given(x, i).bits;
}

float set(operand *x, int64_t i, float value) {
    touch(x, i)->is_read = true;
    return x->elements[i].before.value = value;
}

uint32_t set_bits(operand *x, int64_t i, uint32_t bits) {
    touch(x, i)->is_read = true;
    return x->elements[i].before.bits = bits;
}

void want_bits(operand *y, int64_t i, uint32_t bits) {
    touch(y, i)->is_written = true;
    y->elements[i].after.bits = bits;
}

void want(operand *y, int64_t i, double value) {
    want_bits(y, i, (word){.value = (float)value}.bits);
}

void want_anything(operand *y, int64_t i) {
    touch(y, i)->is_free = true;
}

void *place(operand *x, int64_t slack) {
    if (slack)
        touch(x, x->touched.end + slack - 1);
    pk_range all = x->touched;
    x->buffer = pk_guard_alloc((size_t)((all.end - all.begin) * x->size),
                               draw(0, 3) && all.end ? PK_GUARD_AFTER : PK_GUARD_BEFORE);
    char *origin = x->buffer - all.begin * x->size;
    for (int64_t i = all.begin; i < all.end; i++)
        if (x->elements[i].is_read)
            memcpy(origin + i * x->size, &x->elements[i].before, (size_t)x->size);
    return origin;
}

float *new_scratch(int64_t floats) {
    operand *x = new_floats(0);
    for (int64_t i = 0; i < floats; i++)
        want_anything(x, i);
    return place(x, 0);
}

static void compare(const operand *x) {
    for (int64_t i = x->touched.begin; i < x->touched.end; i++) {
        const element *at = &x->elements[i];
        word wanted = at->is_written ? at->after : at->is_read ? at->before : (word){UINT32_MAX};
        word got = wanted;
        memcpy(&got, x->buffer + (i - x->touched.begin) * x->size, (size_t)x->size);
        bool near = at->is_written && fabs((double)got.value - wanted.value) <= x->tolerance;
        near |= at->is_written && x->tolerance >= 0 && isnan(got.value) && isnan(wanted.value);
        if (got.bits != wanted.bits && !near && !at->is_free)
            pk_test_fail("element %" PRId64 " of operand %d is %g (%#x), not %g (%#x)", i,
                         (int)(x - operands), got.value, got.bits, wanted.value, wanted.bits);
    }
}

void run_check(kernel_check *check, const pk_kernels *kernels, pk_random *random) {
    source = random;
    operand_count = 0;
    check(kernels);
    for (const operand *x = operands; x < operands + operand_count; x++) {
        if (x->buffer)
            compare(x);
        else if (x->touched.end)
            pk_test_fail("operand %d was never given to a kernel", (int)(x - operands));
        pk_guard_free(x->buffer);
    }
}

bool was_tested(uintptr_t kernel) {
    for (int i = 0; i < tested_count; i++)
        if (tested[i] == kernel)
            return true;
    return false;
}

void note_tested(uintptr_t kernel) {
    assert_true(tested_count < MOST_KERNELS);
    if (!was_tested(kernel))
        tested[tested_count++] = kernel;
}
