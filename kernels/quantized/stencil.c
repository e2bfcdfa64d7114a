/* The 3x3 depthwise stencil on bytes. A tile of a few rows rolls along the columns. It makes each
 * column's words in registers, and adds them to the three windows that hold that column. Word j
 * starts at the tile's cell 2 * j, so a window that starts on an odd cell takes its weights a slot
 * later. */
#include "kernels/shared/element_inline.h"

#include "kernels/quantized/words.h"
#include "kernels/shared/live.h"

enum {
    TAPS = PK_STENCIL_TAPS,
    ROWS = PK_STENCIL_ROWS,
    PARTS = 4 / PK_WORD, /* The words that one column of a window takes. */
    SLOT_BITS = 32 / PK_WORD,
    MOST_CELLS = 2 * ROWS + 1,
    MOST_WORDS = ROWS + 1,
    MOST_COLUMNS = 32 /* So many keep their cache lines in L1, from one vector to the next. */
};

/* What a tile's loop is compiled for. A plain one has only live rows, and no flip. */
typedef struct {
    int stride;
    bool plain, partial;
} kind;

/* Some rows and columns of a job. A dead cell is read from a live one, and then replaced. */
typedef struct {
    const pk_stencil_job *job;
    pk_range columns;
    int64_t row, rows;
    bool has_cells;
    int64_t cell_at[MOST_CELLS];
    uint32_t keep[MOST_WORDS], fill[MOST_WORDS]; /* A word becomes (word & keep) ^ fill. */
    uint32_t zeros;                              /* A word of dead cells. */
} tile;

/* One vector of channels. */
typedef struct {
    pk_vec weights[TAPS][2][PARTS];
    pk_vec bias;
    const uint8_t *input;
    char *output;
    int64_t channel, width;
    pk_narrowing narrowing;
} lanes;

PK_INLINE int cells_of(int stride) {
    return (ROWS - 1) * stride + TAPS;
}

PK_INLINE int words_of(int stride) {
    return (ROWS - 1) * stride / 2 + PARTS;
}

/* The words keep the zero point, so the bias takes it off again. */
PK_INLINE void load_weights(const tile *at, lanes *own, const float *weights) {
    pk_vec zeros = pk_splat_word(&at->zeros);
    pk_vec offset = pk_zero();
    PK_UNROLL
    for (int column = 0; column < TAPS; column++) {
        pk_words before = {0};
        PK_UNROLL
        for (int part = 0; part < PARTS; part++) {
            pk_vec word = pk_load(weights + (part * TAPS + column) * at->job->weight_step);
            own->weights[column][0][part] = word;
            own->weights[column][1][part] =
                (pk_vec)((pk_words)word << SLOT_BITS | before >> (32 - SLOT_BITS));
            before = (pk_words)word;
            offset = pk_multiply_add(zeros, word, offset);
        }
    }
    const float *bias = at->job->epilogue.bias;
    own->bias =
        (pk_vec)((pk_words)(bias ? pk_load(bias + own->channel) : pk_zero()) - (pk_words)offset);
}

PK_INLINE void make_words(kind loop, const tile *at, const lanes *own, int64_t cell,
                          pk_vec *words) {
    const pk_stencil_axis *axis = &at->job->columns;
    if (__builtin_expect(cell < axis->live.begin || cell >= axis->live.end || !at->has_cells, 0)) {
        PK_UNROLL
        for (int j = 0; j < words_of(loop.stride); j++)
            words[j] = pk_splat_word(&at->zeros);
        return;
    }
    int64_t column = cell * axis->input;
    PK_UNROLL
    for (int j = 0; j < words_of(loop.stride); j++) {
        pk_words word = {0};
        PK_UNROLL
        for (int slot = 0; slot < PK_WORD; slot++) {
            if ((slot == TAPS && loop.stride == 2) || 2 * j + slot >= cells_of(loop.stride))
                continue;
            const uint8_t *from = own->input + (column + at->cell_at[2 * j + slot]);
            word = loop.partial
                       ? word | (pk_words)pk_load_widened(from, own->width) << slot * SLOT_BITS
                       : pk_place_bytes(word, from, slot * SLOT_BITS / 8);
        }
        words[j] = (pk_vec)(loop.plain ? word : (word & at->keep[j]) ^ at->fill[j]);
    }
}

/* Adds the words as that column of each row's window, to `from` or else to the bias. */
PK_INLINE void add_column(kind loop, const lanes *own, const pk_vec *words, int column,
                          const pk_vec *from, pk_vec *to) {
    PK_UNROLL
    for (int row = 0; row < ROWS; row++) {
        int first = row * loop.stride;
        pk_vec sum = from ? from[row] : own->bias;
        PK_UNROLL
        for (int part = 0; part < PARTS; part++)
            sum = pk_multiply_add(words[first / 2 + part], own->weights[column][first % 2][part],
                                  sum);
        to[row] = sum;
    }
}

PK_INLINE void roll(kind loop, const tile *at, const lanes *own) {
    const pk_stencil_job *job = at->job;
    pk_vec words[MOST_WORDS];
    pk_vec begun[ROWS]; /* The sums of windows that have their first column, and two columns. */
    pk_vec further[ROWS];
    int64_t cell = at->columns.begin * loop.stride;
    make_words(loop, at, own, cell++, words);
    add_column(loop, own, words, 0, NULL, begun);
    if (loop.stride == 1) {
        make_words(loop, at, own, cell++, words);
        add_column(loop, own, words, 1, begun, further);
        add_column(loop, own, words, 0, NULL, begun);
    }
    for (int64_t column = at->columns.begin; column < at->columns.end; column++) {
        if (loop.stride == 2) {
            make_words(loop, at, own, cell++, words);
            add_column(loop, own, words, 1, begun, further);
        }
        make_words(loop, at, own, cell++, words);
        add_column(loop, own, words, 2, further, further);
        pk_scale_sums(ROWS, 1, PK_BY_LANE, false, &job->epilogue, own->channel, 0, further);
        pk_finish_bytes(ROWS, 1, loop.partial, true, &own->narrowing, further,
                        (pk_byte_rows){own->output + column * job->columns.output, false, NULL,
                                       job->rows.output, at->rows, own->width});
        if (loop.stride == 1)
            add_column(loop, own, words, 1, begun, further);
        add_column(loop, own, words, 0, NULL, begun);
    }
}

PK_INLINE void roll_vectors(kind loop, const tile *given, pk_range channels) {
    /* The compiler can see that no store of bytes changes these copies. */
    const pk_stencil_job job = *given->job;
    tile at = *given;
    at.job = &job;
    for (int64_t channel = channels.begin; channel < channels.end; channel += PK_LANES) {
        lanes own = {.input = (const uint8_t *)job.input + channel,
                     .output = (char *)job.output + at.row * job.rows.output + channel,
                     .channel = channel,
                     .width = loop.partial ? channels.end - channel : PK_LANES,
                     .narrowing = *job.epilogue.narrowing};
        load_weights(&at, &own, job.weights + channel / PK_LANES * PARTS * TAPS * job.weight_step);
        roll(loop, &at, &own);
    }
}

#define DEFINE_LOOP(name, ...)                                                                     \
    static void name(const tile *at, pk_range channels) {                                          \
        roll_vectors((kind){__VA_ARGS__}, at, channels);                                           \
    }
DEFINE_LOOP(plain_1, 1, true)
DEFINE_LOOP(plain_2, 2, true)
DEFINE_LOOP(edge_1, 1)
DEFINE_LOOP(edge_2, 2)
DEFINE_LOOP(partial_1, 1, false, true)
DEFINE_LOOP(partial_2, 2, false, true)

/* Returns whether the tile is plain. */
static bool enter_rows(tile *at, int64_t row) {
    const pk_stencil_job *job = at->job;
    at->row = row;
    at->rows = pk_min(ROWS, job->rows.count - row);
    int64_t first = row * job->stride;
    int64_t used = (at->rows - 1) * job->stride + TAPS;
    uint32_t live = pk_live_bits(job->rows.live, first, used);
    at->has_cells = live != 0;
    for (int cell = 0; live && cell < cells_of(job->stride); cell++)
        at->cell_at[cell] =
            (first + (live >> cell & 1 ? cell : __builtin_ctz(live))) * job->rows.input;
    for (int j = 0; j < words_of(job->stride); j++) {
        at->keep[j] = at->fill[j] = 0;
        for (int slot = 0; slot < PK_WORD; slot++) {
            bool is_live = live >> (2 * j + slot) & 1;
            at->keep[j] |= (is_live ? 0xFFU : 0) << slot * SLOT_BITS;
            at->fill[j] |= (uint32_t)(is_live ? job->flip : job->zero) << slot * SLOT_BITS;
        }
    }
    return !job->flip && live == (1U << used) - 1;
}

void PK_TYPED(pk_byte_stencil)(const pk_stencil_job *job) {
    assert(job->stride == 1 || job->stride == 2);
    assert(job->epilogue.narrowing && !job->epilogue.wide_bias &&
           pk_is_epilogue(&job->epilogue, true));
    tile at = {job, .zeros = job->zero * (PK_WORD == 4 ? 0x01010101U : 0x00010001U)};
    int64_t whole = pk_round_down(job->channels.count, PK_LANES);
    int64_t piece = pk_even_piece(job->columns.count, MOST_COLUMNS);
    bool is_strided = job->stride == 2;
    for (int64_t row = 0; row < job->rows.count; row += ROWS) {
        bool plain = enter_rows(&at, row);
        for (int64_t column = 0; column < job->columns.count; column += piece) {
            at.columns = (pk_range){column, pk_min(job->columns.count, column + piece)};
            (plain        ? (is_strided ? plain_2 : plain_1)
             : is_strided ? edge_2
                          : edge_1)(&at, (pk_range){0, whole});
            if (whole < job->channels.count)
                (is_strided ? partial_2 : partial_1)(&at, (pk_range){whole, job->channels.count});
        }
    }
}
