/* Twiddles are worked out in double, and rounded once. */
#include "kernels/signal/fft_layout_inline.h"

#include <math.h>

typedef struct {
    double re, im;
} unit;

static unit from_turns(double turns) {
    return (unit){cos(2 * M_PI * turns), sin(2 * M_PI * turns)};
}

static unit turned(unit a, unit b) {
    return (unit){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* The angle of a node's constant, in turns. Each level halves it, and an odd child adds a half. */
static double angle_of(int64_t index) {
    double turns = 0;
    double weight = 0.5;
    for (; index > 1; index >>= 1) {
        turns += weight * (double)(index & 1);
        weight /= 2;
    }
    return turns + weight / 2;
}

/* The angle of twiddle t, in one lane, of the leaf whose first pair is node `first`. */
static double leaf_angle(int64_t first, int t, int lane) {
    int quad = lane / 4;
    if (t >= QUAD_TWIDDLES) {
        int64_t pair = first + lane % 4 / PK_QUADS * PK_QUADS + quad;
        return angle_of(pair * PK_QUADS + lane % PK_QUADS) / 4 * (t - QUAD_TWIDDLES + 1);
    }
    int powers = PK_QUADS > 1 ? PK_QUADS - 1 : 1;
    return angle_of(first + t / powers * PK_QUADS + quad) / PK_QUADS * (t % powers + 1);
}

/* Each leaf's twiddles are the first leaf's, turned by powers of one root. */
static void fill_leaves(int64_t total, float *to) {
    enum { COUNT = QUAD_TWIDDLES + 3 };
    double re[COUNT][PK_LANES];
    double im[COUNT][PK_LANES];
    for (int n = 0; n < COUNT * PK_LANES; n++) {
        unit first = from_turns(leaf_angle(total, n / PK_LANES, n % PK_LANES));
        re[n / PK_LANES][n % PK_LANES] = first.re;
        im[n / PK_LANES][n % PK_LANES] = first.im;
    }
    double start = angle_of(total);
    for (int64_t pair = 0; pair < total; pair += LEAF) {
        unit root = from_turns((angle_of(total + pair) - start) / PK_LANES);
        unit fourth = turned(turned(root, root), turned(root, root));
        unit turn = root;
        for (int t = 0; t < COUNT; t++, to += PAIR) {
            if (t >= QUAD_TWIDDLES)
                turn = t == QUAD_TWIDDLES ? root : turned(turn, root);
            else
                turn = t == 0 || PK_QUADS == 2 ? fourth : turned(turn, fourth);
            for (int lane = 0; lane < PK_LANES; lane++) {
                unit twiddle = turned((unit){re[t][lane], im[t][lane]}, turn);
                to[lane] = (float)twiddle.re;
                to[PK_LANES + lane] = (float)twiddle.im;
            }
        }
    }
}

static void fill_node(int64_t index, float *to) {
    unit root = from_turns(angle_of(index) / 4);
    unit power = root;
    for (int n = 0; n < NODE_FLOATS; n += 2, power = turned(power, root)) {
        to[n] = (float)power.re;
        to[n + 1] = (float)power.im;
    }
}

int64_t PK_NAME(pk_fft_twiddle_floats)(int64_t total) {
    return node_twiddles_at(total, total);
}

void PK_NAME(pk_fft_fill_twiddles)(int64_t total, float *twiddles) {
    assert(total >= LEAF && (total & (total - 1)) == 0);
    fill_leaves(total, twiddles);
    for (int64_t first = 1; first < total; first *= 4) /* passes start on every other level */
        for (int64_t index = first; index < 2 * first; index++)
            fill_node(index, twiddles + node_twiddles_at(total, index));
}
