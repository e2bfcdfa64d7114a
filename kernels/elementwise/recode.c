#include "kernels/vec/vec.h"

#include "common/integer.h"
#include "kernels/elementwise/recode.h"
#include "kernels/vec/lookup.h"

/* Vectors whose results make one of bytes. */
enum { VECTORS = 4 };

typedef struct {
    pk_bits flip, zero;
    pk_vec scale;
} decoder;

PK_INLINE decoder decoder_of(const pk_encoding *encoding) {
    int32_t flip = encoding->type == PK_INT8 ? 0x80 : 0;
    return (decoder){pk_splat_bits(flip), pk_splat_bits(encoding->zero_point + flip),
                     pk_splat(encoding->scale)};
}

PK_INLINE pk_vec load_centred(bool plain, const decoder *how, const char *from, int64_t count) {
    pk_bits bytes = pk_load_widened(from, count);
    return __builtin_convertvector(plain ? bytes : (bytes ^ how->flip) - how->zero, pk_vec);
}

typedef struct {
    decoder a, b;
    pk_vec scale, shift;
    pk_narrower narrower;
} constants;

/* Elements at..at + count, which are at most a vector of bytes. `plain` is for the usual sum. */
PK_INLINE void recode(pk_recode_op op, bool plain, const constants *how, char *to, const char *a,
                      const char *b, int64_t at, int64_t count, bool partial) {
    pk_vec x[VECTORS];
    PK_UNROLL
    for (int i = 0; i < VECTORS; i++) {
        int64_t first = at + (int64_t)i * PK_LANES;
        int64_t lanes = partial ? pk_clamp(at + count - first, 0, PK_LANES) : PK_LANES;
        x[i] = pk_zero();
        if (lanes == 0)
            continue;
        if (op == PK_RECODE_QUANTIZE)
            x[i] = pk_load_if(partial, (const float *)a + first, pk_first_lanes(lanes));
        else
            x[i] = load_centred(plain, &how->a, a + first, lanes);
        if (op == PK_RECODE_ADD)
            x[i] = pk_always_fma(x[i], how->a.scale,
                                 pk_always_fma(load_centred(plain, &how->b, b + first, lanes),
                                               how->b.scale, how->shift));
        else if (op == PK_RECODE_DEQUANTIZE)
            pk_store_if(partial, (float *)to + first, x[i] * how->a.scale, pk_first_lanes(lanes));
        else /* NOLINTNEXTLINE(misc-redundant-expression): NaN becomes 0 */
            x[i] = (pk_vec)((pk_bits)(x[i] / how->scale) & (x[i] == x[i]));
    }
    if (op == PK_RECODE_DEQUANTIZE)
        return;
    if (!plain)
        pk_tame(VECTORS, x);
    pk_store_packed(to + at, (pk_bits)pk_narrow(&how->narrower, plain, VECTORS, x), count);
}

PK_INLINE void recode_all(pk_recode_op op, bool plain, const pk_recoding *given,
                          pk_recode_job job) {
    constants how = {decoder_of(&given->from[0]), decoder_of(&given->from[1]),
                     pk_splat(given->scale), pk_splat(given->shift),
                     pk_narrower_of(&given->narrowing)};
    for (int64_t row = 0; row < job.rows; row++) {
        char *to = job.to + row * job.to_step;
        const char *a = job.a + row * job.a_step;
        const char *b = op == PK_RECODE_ADD ? job.b + row * job.b_step : a;
        int64_t at = 0;
        for (; at + PK_VEC_BYTES <= job.width; at += PK_VEC_BYTES)
            recode(op, plain, &how, to, a, b, at, PK_VEC_BYTES, false);
        if (at < job.width)
            recode(op, plain, &how, to, a, b, at, job.width - at, true);
    }
}

PK_INLINE void look_up(const pk_lookup *lookup, char *to, const char *from, int64_t count) {
    pk_store_packed(to, (pk_bits)pk_look_up(lookup, (pk_octets)pk_load_packed(from, count)), count);
}

static void look_up_all(const uint8_t *table, pk_recode_job job) {
    const pk_lookup lookup = pk_lookup_of(table);
    for (int64_t row = 0; row < job.rows; row++) {
        char *to = job.to + row * job.to_step;
        const char *from = job.a + row * job.a_step;
        int64_t at = 0;
        for (; at + PK_VEC_BYTES <= job.width; at += PK_VEC_BYTES)
            pk_store_bytes(to + at,
                           (pk_vec)pk_look_up(&lookup, (pk_octets)pk_load_bytes(from + at)));
        if (at < job.width)
            look_up(&lookup, to + at, from + at, job.width - at);
    }
}

/* A sum of uint8 inputs with no zero points, which spans all of uint8 and stays far below 2^31. */
static bool is_plain(const pk_recoding *how) {
    bool plain = how->op == PK_RECODE_ADD && how->narrowing.plain && how->shift < 0x1p20F;
    for (int i = 0; i < 2; i++)
        plain &= how->from[i].type == PK_UINT8 && !how->from[i].zero_point &&
                 how->from[i].scale < 0x1p20F;
    return plain;
}

static void run(const pk_recoding *how, const pk_recode_job *job) {
    if (is_plain(how)) {
        recode_all(PK_RECODE_ADD, true, how, *job);
        return;
    }
    if (how->op == PK_RECODE_TABLE)
        look_up_all(how->table, *job);
    PK_UNROLL
    for (int op = PK_RECODE_QUANTIZE; op <= PK_RECODE_ADD; op++)
        if (op == (int)how->op)
            recode_all(op, false, how, *job);
}

PK_INLINE void widen_range(pk_vec x, pk_vec *low, pk_vec *high) {
    *low = pk_select(x < *low, x, *low);
    *high = pk_select(x > *high, x, *high);
}

static void find_range(const float *x, int64_t count, float *range) {
    pk_vec low[VECTORS] = {0};
    pk_vec high[VECTORS] = {0};
    int64_t at = 0;
    while (at + PK_VEC_BYTES <= count) {
        PK_UNROLL
        for (int i = 0; i < VECTORS; i++, at += PK_LANES)
            widen_range(pk_load(x + at), &low[i], &high[i]);
    }
    for (; at < count; at += PK_LANES)
        widen_range(pk_load_part(x + at, pk_first_lanes(pk_min(PK_LANES, count - at))), low, high);
    PK_UNROLL
    for (int i = 1; i < VECTORS; i++) {
        widen_range(low[i], low, high);
        widen_range(high[i], low, high);
    }
    pk_vec lowest = low[0];
    pk_vec highest = high[0];
    for (int lane = 0; lane < PK_LANES; lane++) {
        range[0] = lowest[lane] < range[0] ? lowest[lane] : range[0];
        range[1] = highest[lane] > range[1] ? highest[lane] : range[1];
    }
}

/* A signed integer is an unsigned one with its top bit flipped, less that bit. */
PK_INLINE pk_vec widened(int size, int32_t top, const char *from, int64_t count) {
    pk_bits x = size == 1 ? pk_load_widened(from, count) : pk_load_shorts(from, count);
    return __builtin_convertvector((x ^ top) - top, pk_vec);
}

PK_INLINE void widen_as(int size, int32_t top, float *to, const char *from, int64_t count) {
    int64_t at = 0;
    for (; at + PK_LANES <= count; at += PK_LANES)
        pk_store(to + at, widened(size, top, from + at * size, PK_LANES));
    if (at < count)
        pk_store_part(to + at, widened(size, top, from + at * size, count - at),
                      pk_first_lanes(count - at));
}

static void widen(int size, bool is_signed, float *to, const void *from, int64_t count) {
    assert(size == 1 || size == 2);
    if (size == 1)
        widen_as(1, is_signed ? 0x80 : 0, to, from, count);
    else
        widen_as(2, is_signed ? 0x8000 : 0, to, from, count);
}

const pk_recode_kernels PK_NAME(pk_recode) = {.run = run, .find_range = find_range, .widen = widen};
