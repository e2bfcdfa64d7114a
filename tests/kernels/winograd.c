/* Winograd's input and output transforms, on floats and on integers. */
#include "kernels/winograd/transforms.h"
#include "tests/kernels/sums.h"

/* The kernels take any coefficients, and small whole ones keep the results exact. */
static pk_pass draw_pass(int64_t lanes, bool exact, pk_points *points) {
    do
        points->count = (int)draw(1, exact ? PK_MAX_EXACT_POINTS : PK_MAX_POINTS);
    while (!pk_has_points(points->count));
    for (int i = 0; i < PK_MAX_PAIRS; i++) {
        points->all[i] = (float)draw(-2, 2);
        for (int j = 0; j < PK_MAX_PAIRS; j++)
            points->others[j][i] = (float)draw(-2, 2);
        for (int j = 0; j < PK_MAX_TILE; j++)
            points->powers[j][i] = j ? (float)draw(-2, 2) : 1;
    }
    for (int p = 0; p < points->count; p++) /* The points of a pair have the same gain. */
        points->gains[p] = (float)((p + points->count % 2 + 1) / 2 % 3);
    pk_pass pass = {.points = points, .moves = maybe()};
    pass.channels = maybe() ? lanes * draw(1, 2) : draw(1, 2 * lanes);
    int64_t pitch = 2 * lanes + draw(0, 1);
    int64_t most = pk_min(points->count - 1, exact ? PK_MAX_EXACT_TILE : PK_MAX_TILE);
    int64_t tile = points->count == 1 ? 1 : draw(2, most);
    pass.cells = (pk_pass_loop){tile, pitch + 1, pitch, pitch + 2};
    pass.inner = (pk_pass_loop){draw(1, 3), 13 * pitch, 12 * pitch, 5};
    pass.outer = (pk_pass_loop){draw(1, 4), 41 * pitch, 36 * pitch, 3};
    return pass;
}

static double even_terms(int64_t degree, const float *coefficients, const double *x) {
    double sum = x[2 * degree];
    for (int64_t t = 0; t < degree; t++)
        sum += coefficients[t] * x[2 * t];
    return sum;
}

static double forward_point(const pk_points *points, int p, const double *cells) {
    int zero = 1 - points->count % 2;
    int pairs = (points->count - 1) / 2;
    if (p < zero || p == points->count - 1)
        return even_terms(pairs, points->all, p < zero ? cells : cells + zero);
    int i = (p - zero) / 2;
    return even_terms(pairs - 1, points->others[i], cells + zero + 1) +
           even_terms(pairs - 1, points->others[i], cells + zero) * points->powers[1][i] *
               ((p - zero) % 2 ? -1 : 1);
}

/* Returns the line's energy. The channel may be a lane past the last, which counts as 0. */
static double forward_line(const pk_pass *pass, operand *from, operand *to, int64_t turn,
                           int64_t line, int64_t k) {
    int count = pass->points->count;
    double cells[PK_MAX_POINTS] = {0};
    for (int i = 0; i < count && k < pass->channels; i++)
        if (holds(pass->live, i + pass->moves * turn * pass->cells.count))
            cells[i] = get(from, turn * pass->outer.from + line * pass->inner.from +
                                     i * pass->cells.from + k);
    double energy = 0;
    for (int p = 0; p < count; p++) {
        double value = forward_point(pass->points, p, cells);
        want(to, turn * pass->outer.to + line * pass->inner.to + p * pass->cells.to + k, value);
        if (p < count - 1 || k < pass->long_channels)
            energy += value * value * pass->points->gains[p];
    }
    return energy;
}

void check_forward(const pk_kernels *kernels) {
    static const float line_gains[] = {1, 3, 2};
    pk_points points;
    pk_pass pass = draw_pass(kernels->lanes, false, &points);
    pass.live = draw_live(pass.moves * (pass.outer.count - 1) * pass.cells.count + points.count);
    pass.line_gains = line_gains;
    pass.long_channels = draw(-1, 2 * pass.channels);
    pass.energy_step = pk_round_up(pass.channels, kernels->lanes);
    operand *from = new_floats(0);
    operand *to = new_floats(0);
    operand *energies = maybe() ? new_floats(0) : NULL;
    for (int64_t n = 0; n < pass.outer.count * pass.energy_step; n++) {
        double energy = PK_LEAST_ENERGY;
        for (int64_t line = 0; line < pass.inner.count && line < PK_COUNT(line_gains); line++)
            energy += line_gains[line] * forward_line(&pass, from, to, n / pass.energy_step, line,
                                                      n % pass.energy_step);
        if (energies)
            want(energies, n, energy);
    }
    pass.from = place(from, 0);
    pass.to = place(to, 0);
    pass.energies = energies ? place(energies, 0) : NULL;
    TESTED(kernels->winograd->forward)(&pass);
}

static int64_t inverse_sum(const pk_pass *pass, operand *from, int64_t at, int64_t j) {
    int count = pass->points->count;
    int zero = 1 - count % 2;
    float sum = 0;
    for (int p = 0; p < count; p++) {
        float x = get(from, at + p * pass->cells.from);
        if (p < zero || p == count - 1)
            sum += j == (p < zero ? 0 : pass->cells.count - 1) ? x : 0;
        else
            sum += pass->points->powers[j][(p - zero) / 2] * ((p - zero) % 2 && j % 2 ? -x : x);
    }
    return pass->silent >> j & 1 ? 0 : (int64_t)sum;
}

void check_inverse(const pk_kernels *kernels) {
    pk_points points;
    pk_pass pass = draw_pass(kernels->lanes, false, &points);
    sum_case c = draw_case(NULL);
    pass.finishes = draw(0, 3);
    if (c.activation.kind != PK_ACT_CLAMP)
        c.activation.kind = PK_ACT_NONE;
    if (!pass.finishes)
        c = (sum_case){.input = c.input, .output = c.output};
    pass.silent = pass.finishes && !draw(0, 3) ? (uint32_t)draw(0, 255) : 0;
    pass.live = draw_live((pass.moves * (pass.outer.count - 1) + 1) * pass.cells.count);
    int64_t whole = pk_round_up(pass.channels, kernels->lanes);
    for (int64_t n = 0; n < pass.outer.count * pass.inner.count * pass.cells.count; n++) {
        int64_t j = n % pass.cells.count;
        int64_t line = n / pass.cells.count % pass.inner.count;
        int64_t turn = n / pass.cells.count / pass.inner.count;
        bool live = holds(pass.live, j + pass.moves * turn * pass.cells.count);
        for (int64_t k = 0; k < whole; k++) {
            int64_t sum =
                inverse_sum(&pass, c.input, turn * pass.outer.from + line * pass.inner.from + k, j);
            term(&c, c.bias, k);
            if (!pass.finishes || (live && k < pass.channels))
                finish(&c, sum, k,
                       turn * pass.outer.residual + line * pass.inner.residual +
                           j * pass.cells.residual + k,
                       turn * pass.outer.to + line * pass.inner.to + j * pass.cells.to + k);
        }
    }
    pass.from = place(c.input, 0);
    pass.epilogue = place_epilogue(&c, 0);
    pass.to = place(c.output, 0);
    TESTED(kernels->winograd->inverse)(&pass);
}

/* B^T of the integer transforms, by their number of points. */
static const int exact_forward[][PK_MAX_EXACT_POINTS][PK_MAX_EXACT_POINTS] = {
    [1] = {{1}},
    [3] = {{1, 1}, {-1, 1}, {-1, 0, 1}},
    [4] = {{-1, 0, 1}, {0, 1, 1}, {0, -1, 1}, {0, -1, 0, 1}},
    [5] = {{-4, -4, 1, 1}, {4, -4, -1, 1}, {-2, -1, 2, 1}, {2, -1, -2, 1}, {4, 0, -5, 0, 1}},
    [6] = {{4, 0, -5, 0, 1},
           {0, -4, -4, 1, 1},
           {0, 4, -4, -1, 1},
           {0, -2, -1, 2, 1},
           {0, 2, -1, -2, 1},
           {0, 4, 0, -5, 0, 1}}};

static int64_t slot_of(const pk_pass *pass, operand *from, int64_t cell, int64_t k, int half) {
    if (!pass->widens)
        return (int16_t)(get_bits(from, cell + k) >> 16 * half);
    return (int64_t)(get_bits(from, cell + 2 * k + half) ^ pass->flip) - pass->zero;
}

/* A slot that the tensor lacks meets a weight of 0, so its word may hold anything there. */
static void exact_forward_line(const pk_pass *pass, operand *from, operand *to, int64_t turn,
                               int64_t line, int64_t k) {
    int count = pass->points->count;
    int halves = k >= pass->channels ? 0 : k == pass->channels - 1 && pass->is_odd ? 1 : 2;
    int64_t first = turn * pass->outer.from + line * pass->inner.from;
    for (int p = 0; p < count; p++)
        for (int half = 0; half < 2; half++) {
            int64_t sum = 0;
            for (int i = 0; i < count && half < halves; i++)
                if (holds(pass->live, i + pass->moves * turn * pass->cells.count))
                    sum += exact_forward[count][p][i] *
                           slot_of(pass, from, first + i * pass->cells.from, k, half);
            int64_t word = turn * pass->outer.to + line * pass->inner.to + p * pass->cells.to + k;
            if (half < halves)
                want_bits(to, 2 * word + half, (uint16_t)sum);
            else
                want_anything(to, 2 * word + half);
        }
}

void check_exact_forward(const pk_kernels *kernels) {
    pk_points points;
    pk_pass pass = draw_pass(kernels->lanes, true, &points);
    pass.live = draw_live(pass.moves * (pass.outer.count - 1) * pass.cells.count + points.count);
    pass.widens = maybe();
    pass.is_odd = pass.widens && !draw(0, 2);
    pass.flip = maybe() ? 0 : 0x80;
    pass.zero = (uint8_t)draw(0, UINT8_MAX);
    operand *from = new_integers(pass.widens ? 1 : 4);
    operand *to = new_integers(2);
    int64_t whole = pk_round_up(pass.channels, kernels->lanes);
    for (int64_t n = 0; n < pass.outer.count * pass.inner.count * whole; n++)
        exact_forward_line(&pass, from, to, n / whole / pass.inner.count,
                           n / whole % pass.inner.count, n % whole);
    pass.from = place(from, pass.widens ? 0 : whole - pass.channels);
    pass.to = place(to, 0);
    TESTED(kernels->pairs->winograd->forward)(&pass);
}

/* Output j takes each finite point's jth power, and the last output takes infinity too. */
static uint32_t exact_inverse_sum(const pk_pass *pass, operand *from, int64_t at, int64_t j) {
    static const int finite[] = {0, 1, -1, 2, -2};
    int count = pass->points->count;
    pk_exact_factors factors = pk_exact_factors_of(count);
    uint32_t last = get_bits(from, at + (count - 1) * pass->cells.from);
    uint32_t sum = j == pass->cells.count - 1 ? last * (uint32_t)factors.infinity : 0;
    for (int p = 0; p < count - 1 && p + count % 2 < PK_COUNT(finite); p++) {
        int point = finite[p + count % 2];
        int coefficient = abs(point) == 1 ? factors.first_pair : 1;
        for (int64_t power = 0; power < j; power++)
            coefficient *= point;
        sum += (uint32_t)coefficient * get_bits(from, at + p * pass->cells.from);
    }
    return sum;
}

void check_exact_inverse(const pk_kernels *kernels) {
    pk_points points;
    pk_pass pass = draw_pass(kernels->lanes, true, &points);
    sum_case c = draw_case(kernels->pairs);
    pass.finishes = draw(0, 3);
    if (c.activation.kind != PK_ACT_CLAMP)
        c.activation.kind = PK_ACT_NONE;
    if (!pass.finishes)
        c = (sum_case){c.words, c.input, .output = new_integers(4)};
    pass.reciprocal = pass.finishes ? (uint32_t)draw(0, INT32_MAX) * 2 + 1 : 1;
    pass.shift = pass.finishes ? (int)draw(0, 7) : 0;
    pass.live = draw_live((pass.moves * (pass.outer.count - 1) + 1) * pass.cells.count);
    int64_t whole = pk_round_up(pass.channels, kernels->lanes);
    for (int64_t k = 0; k < whole; k++) {
        term(&c, c.bias, k), term(&c, c.wide_bias, k);
        if (c.scales)
            get(c.scales, k);
    }
    for (int64_t n = 0; n < pass.outer.count * pass.inner.count * pass.cells.count; n++) {
        int64_t j = n % pass.cells.count;
        int64_t line = n / pass.cells.count % pass.inner.count;
        int64_t turn = n / pass.cells.count / pass.inner.count;
        bool live = holds(pass.live, j + pass.moves * turn * pass.cells.count);
        for (int64_t k = 0; k < whole; k++) {
            uint32_t sum = exact_inverse_sum(
                &pass, c.input, turn * pass.outer.from + line * pass.inner.from + k, j);
            if (!pass.finishes || (live && k < pass.channels))
                finish(&c, (int32_t)(sum * pass.reciprocal) >> pass.shift, k,
                       turn * pass.outer.residual + line * pass.inner.residual +
                           j * pass.cells.residual + k,
                       turn * pass.outer.to + line * pass.inner.to + j * pass.cells.to + k);
        }
    }
    pass.from = place(c.input, 0);
    pass.epilogue = place_epilogue(&c, 0);
    pass.to = place(c.output, 0);
    TESTED(kernels->pairs->winograd->inverse)(&pass);
}
