#include "tests/kernels/sums.h"

operand *new_words(const sum_case *c) {
    return c->words ? new_integers(4) : new_floats(0);
}

const pk_word_kernels *draw_words(const pk_kernels *kernels) {
    return maybe() ? NULL : kernels->quads && maybe() ? kernels->quads : kernels->pairs;
}

void draw_narrowing(sum_case *c) {
    c->high = UINT8_MAX;
    if (maybe()) {
        c->low = (int32_t)draw(-128, -100);
        c->high = (int32_t)draw(100, 127);
        c->zero = (int32_t)draw(-20, 20);
    }
    c->narrowing = pk_narrowing_to(c->zero, c->low, c->high);
}

sum_case draw_case(const pk_word_kernels *words) {
    static const pk_activation activations[] = {
        {PK_ACT_NONE}, {PK_ACT_CLAMP, -9, 20}, {PK_ACT_LEAKY_RELU, .slope = 0.25F}};
    sum_case c = {.words = words};
    c.input = new_words(&c);
    c.weights = new_words(&c);
    c.bias = maybe() ? new_words(&c) : NULL;
    c.scales = words && draw(0, 3) ? new_floats(0) : NULL;
    c.narrows = c.scales && draw(0, 2);
    c.wide_bias = c.scales && !draw(0, 2) ? new_integers(4) : NULL;
    if (words && (c.narrows || !c.scales)) {
        c.output = new_integers(c.narrows ? 1 : 4);
    } else {
        c.output = new_floats(0);
        c.residual = maybe() ? new_floats(0) : NULL;
        c.activation = activations[draw(0, 2)];
    }
    draw_narrowing(&c);
    return c;
}

int64_t term(const sum_case *c, operand *x, int64_t at) {
    return !x ? 0 : c->words ? (int32_t)get_bits(x, at) : (int64_t)get(x, at);
}

int64_t product(const sum_case *c, int64_t input_at, int64_t weight_at) {
    if (!c->words)
        return term(c, c->input, input_at) * term(c, c->weights, weight_at);
    uint32_t x = get_bits(c->input, input_at);
    uint32_t w = get_bits(c->weights, weight_at);
    int64_t sum = 0;
    for (int half = 0; half < 32; half += 16) {
        int64_t part = c->words->slots == 2 ? (int16_t)(x >> half) * (int16_t)(w >> half) : 0;
        for (int shift = half; c->words->slots == 4 && shift < half + 16; shift += 8)
            part += (int64_t)(c->words->is_signed ? (int8_t)(x >> shift) : (uint8_t)(x >> shift)) *
                    (int8_t)(w >> shift);
        sum += c->words->saturates ? pk_clamp(part, INT16_MIN, INT16_MAX) : part;
    }
    return sum;
}

void finish(const sum_case *c, int64_t sum, int64_t bias_at, int64_t residual_at, int64_t at) {
    sum += term(c, c->bias, bias_at);
    if (c->words && !c->scales) {
        want_bits(c->output, at, (uint32_t)sum);
        return;
    }
    int64_t wide = term(c, c->wide_bias, bias_at);
    float y = (float)((int32_t)(sum - wide) + wide);
    if (c->words && c->scales) { /* These scales bring most sums into the range of a byte. */
        bool is_large = c->bias || c->wide_bias || c->words->slots == 2;
        y *= set(c->scales, bias_at, (float)(bias_at % 5 + 1) * (is_large ? 0x1p-25F : 0x1p-11F));
    }
    y += c->residual ? get(c->residual, residual_at) : 0;
    if (c->activation.kind == PK_ACT_CLAMP)
        y = fminf(fmaxf(y, c->activation.min), c->activation.max);
    if (c->activation.kind == PK_ACT_LEAKY_RELU && y < 0)
        y *= c->activation.slope;
    if (c->narrows)
        want_bits(c->output, at, (uint32_t)pk_clamp(lrintf(y) + c->zero, c->low, c->high));
    else
        want(c->output, at, y);
}

pk_epilogue place_epilogue(const sum_case *c, int64_t slack) {
    pk_epilogue epilogue = {.activation = c->activation.kind ? &c->activation : NULL,
                            .narrowing = c->narrows ? &c->narrowing : NULL};
    epilogue.bias = c->bias ? place(c->bias, slack) : NULL;
    epilogue.scales = c->scales ? place(c->scales, slack) : NULL;
    epilogue.wide_bias = c->wide_bias ? place(c->wide_bias, slack) : NULL;
    epilogue.residual = c->residual ? place(c->residual, 0) : NULL;
    return epilogue;
}

int64_t idle_lanes(int64_t width, int64_t lanes) {
    return pk_round_up(width, lanes) - width;
}

pk_range draw_live(int64_t count) {
    int64_t begin = draw(0, 2) ? 0 : draw(0, pk_min(count, 3));
    return (pk_range){begin, draw(0, 2) ? count : draw(pk_max(begin, count - 4), count)};
}
