/* An edge is covered by a last tile that overlaps the one before it, so nothing needs a mask. */
#include "kernels/copy/copy.h"

#include "common/integer.h"
#include "kernels/vec/shuffle.h"

enum {
    FLOAT = sizeof(float),
    LONG_ROW_BYTES = 4096, /* From here on, libc's copy is at least as fast. */
    MOST_VECTORS = 16,
    PAGE_BYTES = 4096,
    BAND_BYTES = 512 /* A transposition takes this much of each row before it moves on. */
};

/* The tile after the one at `at`, or `count` when there is none. */
PK_INLINE int64_t next_tile(int64_t at, int64_t tile, int64_t count) {
    return at + tile >= count ? count : pk_min(at + tile, count - tile);
}

/* A row of at least `piece` bytes; when `looped` is false, of at most twice that. */
PK_INLINE void copy_row(char *to, const char *from, int64_t bytes, int piece, bool looped) {
    for (int64_t at = 0; looped ? at < bytes - piece : at == 0; at += piece) {
        if (piece == PK_VEC_BYTES)
            pk_store_bytes(to + at, pk_load_bytes(pk_opaque(from) + at));
        else
            memcpy(to + at, from + at, piece);
    }
    if (piece == PK_VEC_BYTES)
        pk_store_bytes(to + bytes - piece, pk_load_bytes(from + bytes - piece));
    else
        memcpy(to + bytes - piece, from + bytes - piece, piece);
}

/* A piece of 0 leaves each row to libc. */
PK_INLINE void copy_rows_by(char *to, const char *from, const pk_copy_axis *axes, int64_t bytes,
                            int piece, bool looped) {
    pk_copy_axis planes = axes[0];
    pk_copy_axis rows = axes[1];
    for (int64_t p = 0; p < planes.count; p++, to += planes.to, from += planes.from)
        for (int64_t r = 0; r < rows.count; r++) {
            if (piece)
                copy_row(to + r * rows.to, from + r * rows.from, bytes, piece, looped);
            else
                memcpy(to + r * rows.to, from + r * rows.from, bytes);
        }
}

static void copy_rows(char *to, const char *from, const pk_copy_axis *axes, int64_t size) {
    assert(axes[2].count == 1 || (axes[2].to == size && axes[2].from == size));
    int64_t bytes = axes[2].count * size;
    if (bytes >= LONG_ROW_BYTES)
        copy_rows_by(to, from, axes, bytes, 0, false);
    else if (bytes == PK_VEC_BYTES)
        copy_rows_by(to, from, axes, PK_VEC_BYTES, PK_VEC_BYTES, true);
    else if (bytes > (int64_t)2 * PK_VEC_BYTES)
        copy_rows_by(to, from, axes, bytes, PK_VEC_BYTES, true);
    else if (bytes > PK_VEC_BYTES)
        copy_rows_by(to, from, axes, bytes, PK_VEC_BYTES, false);
    else if (bytes == 32)
        copy_rows_by(to, from, axes, 32, 32, true);
    else if (bytes > 32)
        copy_rows_by(to, from, axes, bytes, 32, false);
    else if (bytes >= 16)
        copy_rows_by(to, from, axes, bytes, 16, false);
    else if (bytes >= 8)
        copy_rows_by(to, from, axes, bytes, 8, false);
    else if (bytes >= 4)
        copy_rows_by(to, from, axes, bytes, 4, false);
    else if (bytes >= 2)
        copy_rows_by(to, from, axes, bytes, 2, false);
    else
        copy_rows_by(to, from, axes, 1, 1, true);
}

PK_INLINE void copy_each_of(char *to, const char *from, const pk_copy_axis *axes, int size) {
    bool swap = axes[2].count < 4 && axes[1].count > axes[2].count;
    pk_copy_axis planes = axes[0];
    pk_copy_axis rows = axes[swap ? 2 : 1];
    pk_copy_axis cells = axes[swap ? 1 : 2];
    for (int64_t p = 0; p < planes.count; p++, to += planes.to, from += planes.from)
        for (int64_t r = 0; r < rows.count; r++) {
            char *target = to + r * rows.to;
            const char *source = from + r * rows.from;
#pragma GCC unroll 4
            for (int64_t c = 0; c < cells.count; c++)
                memcpy(target + c * cells.to, source + c * cells.from, size);
        }
}

static void copy_each(char *to, const char *from, const pk_copy_axis *axes, int64_t size) {
    assert(size == 1 || size == 2 || size == 4 || size == 8);
    PK_UNROLL
    for (int power = 0; power < 4; power++)
        if (size == 1 << power)
            copy_each_of(to, from, axes, 1 << power);
}

/* Riffles the two halves of `count` vectors, which doubles each element's position modulo the last
 * one. So log2(n) riffles turn n rows into columns, or columns into rows of n elements. */
PK_INLINE void riffle(pk_weave weave, bool inverse, int n, int count, pk_vec *v) {
    PK_UNROLL
    for (int turn = 0; turn < __builtin_ctz(n); turn++) {
        pk_vec w[MOST_VECTORS];
        PK_UNROLL
        for (int64_t i = 0; i < count / 2; i++) {
            if (inverse)
                pk_unzip(weave, v[2 * i], v[2 * i + 1], &w[i], &w[i + count / 2]);
            else
                pk_zip(weave, v[i], v[i + count / 2], &w[2 * i], &w[2 * i + 1]);
        }
        PK_UNROLL
        for (int i = 0; i < count; i++)
            v[i] = w[i];
    }
}

PK_INLINE void transpose_square(pk_vec *v) {
    PK_UNROLL
    for (int i = 0; i < PK_LANES; i += 4)
        riffle(PK_WEAVE_FLOATS_IN_QUADS, false, 4, 4, v + i);
    PK_UNROLL
    for (int i = 0; i < 4; i++) {
        pk_vec quads[PK_QUADS];
        PK_UNROLL
        for (int q = 0; q < PK_QUADS; q++)
            quads[q] = v[4 * q + i];
        riffle(PK_WEAVE_QUADS, true, PK_QUADS, PK_QUADS, quads);
        PK_UNROLL
        for (int q = 0; q < PK_QUADS; q++)
            v[4 * q + i] = quads[q];
    }
}

/* A tile's rows in the source and in the target are each a whole vector, or a single quad. */
typedef struct {
    int size;
    bool long_source, long_target;
} tiling;

/* The next tile's source is `ahead` bytes on. */
PK_INLINE void transpose_tile(tiling tile, char *to, int64_t to_step, const char *from,
                              int64_t from_step, int64_t ahead) {
    bool square = tile.long_source && tile.long_target;
    int count = (square ? PK_VEC_BYTES : PK_QUAD_BYTES) / tile.size;
    pk_vec v[MOST_VECTORS];
    PK_UNROLL
    for (int i = 0; i < count; i++, from = pk_opaque(from + from_step)) {
        if (square)
            __builtin_prefetch(from + ahead);
        v[i] = tile.long_source ? pk_load_bytes(from)
                                : pk_load_quads(from, tile.long_target ? count * from_step : 0);
    }
    if (square)
        transpose_square(v);
    else
        riffle(tile.size == 1 ? PK_WEAVE_BYTES_IN_QUADS : PK_WEAVE_FLOATS_IN_QUADS, false, count,
               count, v);
    PK_UNROLL
    for (int i = 0; i < count; i++, to = pk_opaque(to + to_step)) {
        if (tile.long_target)
            pk_store_bytes(to, v[i]);
        else if (tile.long_source)
            pk_store_quads(to, count * to_step, v[i]);
        else
            memcpy(to, &v[i], PK_QUAD_BYTES);
    }
}

/* Rows that are a multiple of a page apart fall in one set of the cache. This is the largest power
 * of two that divides the step, up to a page. */
static int64_t crowding(int64_t step) {
    return (step | PAGE_BYTES) & -(step | PAGE_BYTES);
}

/* Both inner axes hold at least one tile. Tiles follow the rows of the more crowded side, which
 * moves them from set to set. */
PK_INLINE void transpose_by(tiling tile, char *to, const char *from, const pk_copy_axis *axes) {
    int64_t to_step = axes[1].to;
    int64_t from_step = axes[2].from;
    int64_t wide = (tile.long_source ? PK_VEC_BYTES : PK_QUAD_BYTES) / tile.size;
    int64_t tall = (tile.long_target ? PK_VEC_BYTES : PK_QUAD_BYTES) / tile.size;
    bool by_source = wide == tall && crowding(from_step) > crowding(to_step);
    pk_copy_axis planes = axes[0];
    pk_copy_axis outer = axes[by_source ? 2 : 1];
    pk_copy_axis inner = axes[by_source ? 1 : 2];
    for (int64_t p = 0; p < planes.count; p++, to += planes.to, from += planes.from)
        for (int64_t band = 0; band < inner.count; band += BAND_BYTES / tile.size) {
            int64_t end = pk_min(inner.count, band + BAND_BYTES / tile.size);
            for (int64_t o = 0; o < outer.count; o = next_tile(o, wide, outer.count))
                for (int64_t i = pk_min(band, end - tall); i < end; i = next_tile(i, tall, end))
                    transpose_tile(tile, to + o * outer.to + i * inner.to, to_step,
                                   from + o * outer.from + i * inner.from, from_step,
                                   tall * inner.from);
        }
}

/* Tiles with quads on one side at least; both inner axes hold one. */
PK_INLINE void transpose_quads_of(int size, char *to, const char *from, const pk_copy_axis *axes) {
    if (PK_QUADS > 1 && axes[2].count * size >= PK_VEC_BYTES)
        transpose_by((tiling){size, false, true}, to, from, axes);
    else if (PK_QUADS > 1 && axes[1].count * size >= PK_VEC_BYTES)
        transpose_by((tiling){size, true, false}, to, from, axes);
    else
        transpose_by((tiling){size, false, false}, to, from, axes);
}

static void transpose_quads(char *to, const char *from, const pk_copy_axis *axes, int64_t size) {
    if (size == 1)
        transpose_quads_of(1, to, from, axes);
    else
        transpose_quads_of(FLOAT, to, from, axes);
}

/* Takes a short remainder off axis `a`, and copies it in smaller tiles. */
static void transpose_edge(char *to, const char *from, pk_copy_axis *axes, int a) {
    int64_t rest = axes[a].count % PK_LANES;
    if (rest == 0 || rest > PK_LANES / 2)
        return;
    pk_copy_axis edge[3] = {axes[0], axes[1], axes[2]};
    edge[a].count = pk_max(rest, 4);
    int64_t first = axes[a].count - edge[a].count;
    transpose_quads(to + first * axes[a].to, from + first * axes[a].from, edge, FLOAT);
    axes[a].count -= rest;
}

static void transpose_squares(char *to, const char *from, const pk_copy_axis *axes) {
    for (int64_t p = 0; p < axes[0].count; p++, to += axes[0].to, from += axes[0].from) {
        pk_copy_axis body[3] = {{1, 0, 0}, axes[1], axes[2]};
        transpose_edge(to, from, body, 1);
        transpose_edge(to, from, body, 2);
        transpose_by((tiling){FLOAT, true, true}, to, from, body);
    }
}

/* Pixels of a few dense channels, to or from one row per channel. Floats are shuffled across whole
 * vectors, and bytes inside quads. */
typedef struct {
    int size, channels;
    bool splits;
    int kept; /* A split stores only this many channels. */
} weaving;

/* Vectors per channel in one tile: a riffle needs an even count in all. */
PK_INLINE int depth(weaving weave) {
    return weave.size == 1 && weave.channels == 3 ? 2 : 1;
}

/* Three is coprime to the lanes, so a channel's floats all lie in different lanes. */
PK_INLINE void weave_three(bool splits, pk_vec *v) {
    enum { THIRD = PK_LANES == 16 ? 11 : 3 }; /* the inverse of 3, modulo the lanes */
    pk_bits lane = pk_lane_numbers();
    pk_vec w[3];
    PK_UNROLL
    for (int c = 0; c < 3; c++)
        w[c] = splits ? v[c] : pk_permute(v[c], (lane - c) * THIRD & (PK_LANES - 1));
    PK_UNROLL
    for (int i = 0; i < 3; i++) {
        pk_bits source = splits ? (((lane - i) * THIRD & (PK_LANES - 1)) * 3 + i) / PK_LANES
                                : (lane + i * PK_LANES) % 3;
        pk_vec mixed = pk_select(source == 0, w[0], pk_select(source == 1, w[1], w[2]));
        v[i] = splits ? pk_permute(mixed, (lane * 3 + i) & (PK_LANES - 1)) : mixed;
    }
}

PK_INLINE void weave_vectors(weaving weave, pk_vec *v) {
    int count = weave.channels * depth(weave);
    if (weave.size == FLOAT && weave.channels == 3)
        weave_three(weave.splits, v);
    else if (weave.size == FLOAT)
        riffle(PK_WEAVE_FLOATS, weave.splits, count, count, v);
    else if (weave.splits || weave.channels == 3)
        riffle(PK_WEAVE_BYTES_IN_QUADS, !weave.splits, PK_QUAD_BYTES * depth(weave), count, v);
    else
        riffle(PK_WEAVE_BYTES_IN_QUADS, false, count, count, v);
}

/* Vector i of `count` in a dense run; for bytes, each quad has its own share of the run. */
PK_INLINE pk_vec load_run(int size, const char *from, int64_t i, int64_t count) {
    return size == FLOAT || count == 1
               ? pk_load_bytes(from + i * PK_VEC_BYTES)
               : pk_load_quads(from + i * PK_QUAD_BYTES, count * PK_QUAD_BYTES);
}

PK_INLINE void store_run(int size, char *to, int64_t i, int64_t count, pk_vec x) {
    if (size == FLOAT || count == 1)
        pk_store_bytes(to + i * PK_VEC_BYTES, x);
    else
        pk_store_quads(to + i * PK_QUAD_BYTES, count * PK_QUAD_BYTES, x);
}

PK_INLINE void weave_tile(weaving weave, char *to, const char *from, int64_t channel_step) {
    int deep = depth(weave);
    int count = weave.channels * deep;
    pk_vec v[MOST_VECTORS];
    PK_UNROLL
    for (int i = 0; i < count; i++)
        v[i] = weave.splits ? load_run(weave.size, from, i, count)
                            : load_run(weave.size, from + i / deep * channel_step, i % deep, deep);
    weave_vectors(weave, v);
    PK_UNROLL
    for (int i = 0; i < count; i++) {
        if (!weave.splits)
            store_run(weave.size, to, i, count, v[i]);
        else if (i < weave.kept * deep)
            store_run(weave.size, to + i / deep * channel_step, i % deep, deep, v[i]);
    }
}

/* The axes are planes, channels and pixels. Returns false when there is less than a tile. */
PK_INLINE bool weave_by(weaving weave, char *to, const char *from, const pk_copy_axis *axes) {
    pk_copy_axis planes = axes[0];
    pk_copy_axis pixels = axes[2];
    int64_t step = weave.splits ? axes[1].to : axes[1].from;
    int64_t tile = PK_VEC_BYTES / weave.size * depth(weave);
    bool gaps = weave.kept < weave.channels; /* The last pixel's gap may lie outside the source. */
    pixels.count -= gaps;
    if (pixels.count < tile)
        return false;
    for (int64_t p = 0; p < planes.count; p++, to += planes.to, from += planes.from) {
        for (int64_t x = 0; x < pixels.count; x = next_tile(x, tile, pixels.count))
            weave_tile(weave, to + x * pixels.to, from + x * pixels.from, step);
        if (gaps)
            memcpy(to + pixels.count * pixels.to, from + pixels.count * pixels.from, weave.size);
    }
    return true;
}

PK_INLINE bool weave_of(int size, bool splits, char *to, const char *from,
                        const pk_copy_axis *axes) {
    if ((splits ? axes[2].from : axes[2].to) != axes[1].count * size)
        return false;
    switch (axes[1].count) {
    case 2:
        return weave_by((weaving){size, 2, splits, 2}, to, from, axes);
    case 3:
        return weave_by((weaving){size, 3, splits, 3}, to, from, axes);
    case 4:
        return weave_by((weaving){size, 4, splits, 4}, to, from, axes);
    case 8:
        return (size == 1 || PK_LANES > 8) &&
               weave_by((weaving){size, 8, splits, 8}, to, from, axes);
    default:
        return false;
    }
}

PK_INLINE bool weave_either(int size, char *to, const char *from, const pk_copy_axis *axes) {
    return weave_of(size, true, to, from, axes) ||
           weave_of(size, false, to, from, (pk_copy_axis[]){axes[0], axes[2], axes[1]});
}

static bool weave_pixels(char *to, const char *from, const pk_copy_axis *axes, int64_t size) {
    return size == 1 ? weave_either(1, to, from, axes) : weave_either(FLOAT, to, from, axes);
}

/* A square writes to more rows at once than a set of the cache has ways. */
static bool suits_squares(const pk_copy_axis *axes) {
    return PK_LANES <= 8 || crowding(axes[1].to) < PAGE_BYTES ||
           crowding(axes[2].from) >= PAGE_BYTES / 4;
}

static void transpose(char *to, const char *from, const pk_copy_axis *axes, int64_t size) {
    assert(axes[2].to == size && axes[1].from == size);
    int64_t shorter = pk_min(axes[1].count, axes[2].count);
    bool has_tiles = size == 1 || size == FLOAT;
    if (has_tiles && shorter <= 8 && weave_pixels(to, from, axes, size))
        return;
    if (!has_tiles || shorter * size < PK_QUAD_BYTES)
        copy_each(to, from, axes, size);
    else if (PK_QUADS > 1 && size == FLOAT && shorter >= PK_LANES && suits_squares(axes))
        transpose_squares(to, from, axes);
    else
        transpose_quads(to, from, axes, size);
}

/* Every second, third or fourth element: a split that keeps one channel. */
PK_INLINE bool pick_of(int size, char *to, const char *from, const pk_copy_axis *axes) {
    pk_copy_axis rows[3] = {axes[1], {1, 0, 0}, axes[2]};
    switch (axes[2].from) {
    case 2:
    case 2 * FLOAT:
        return axes[2].from == (int64_t)2 * size &&
               weave_by((weaving){size, 2, true, 1}, to, from, rows);
    case 3 * FLOAT:
        return size == FLOAT && weave_by((weaving){size, 3, true, 1}, to, from, rows);
    case 4 * FLOAT:
        return size == FLOAT && weave_by((weaving){size, 4, true, 1}, to, from, rows);
    default:
        return false;
    }
}

static bool pick(char *to, const char *from, const pk_copy_axis *axes, int64_t size) {
    if (axes[2].to != size)
        return false;
    return size == 1 ? pick_of(1, to, from, axes) : size == FLOAT && pick_of(FLOAT, to, from, axes);
}

static void gather(char *to, const char *from, const pk_copy_axis *axes, int64_t size) {
    if (!pick(to, from, axes, size)) {
        copy_each(to, from, axes, size);
        return;
    }
    for (int64_t p = 1; p < axes[0].count; p++)
        pick(to + p * axes[0].to, from + p * axes[0].from, axes, size);
}

const pk_copy_kernels PK_NAME(pk_copy) = {
    .rows = copy_rows, .transpose = transpose, .gather = gather};
