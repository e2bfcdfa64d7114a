#include "kernels/shared/element_inline.h"

#include "kernels/broadcast/tile.h"
#include "kernels/quantized/words.h"
#include "kernels/sliding/slide.h"
#include "kernels/winograd/transforms.h"

enum { SLOT_BYTES = 4 / PK_WORD };

/* A word with `value` in those slots. */
static uint32_t in_slots(uint32_t value, int begin, int end) {
    uint32_t word = 0;
    for (int slot = begin; slot < end; slot++)
        word |= value << 8 * SLOT_BYTES * slot;
    return word;
}

typedef struct {
    pk_words flip, zero;
    int begin;
    int64_t slot_step;
} recipe;

/* Dead slots are 0 before this, so flipping by `zero` fills them. */
PK_INLINE recipe recipe_for(const pk_word_job *job, int begin, int end) {
    uint32_t zeros = in_slots(job->zero, 0, PK_WORD);
    uint32_t flip = zeros ^ in_slots(job->zero ^ job->flip, begin, end);
    return (recipe){(pk_words){0} + flip, (pk_words){0} + zeros, begin, job->slot_step};
}

PK_INLINE void store_words(const recipe *how, char *to, pk_words words, int64_t bytes) {
    words ^= how->flip;
    if (PK_WORD == 2)
        words = (pk_words)((pk_shorts)words - (pk_shorts)how->zero);
    if (bytes >= PK_VEC_BYTES)
        pk_store_bytes(to, (pk_vec)words);
    else
        pk_store_packed(to, (pk_bits)words, bytes);
}

/* A vector of words from `slots` lines; with 0, from consecutive bytes. */
PK_INLINE pk_words load_words(int slots, const recipe *how, const uint8_t *from, int64_t step) {
    if (slots == 0)
        return PK_WORD == 2 ? (pk_words)pk_widen_half(from)
                            : (pk_words)pk_load_bytes((const char *)from);
    pk_words words = {0};
    PK_UNROLL
    for (int slot = 0; slot < slots; slot++)
        words = pk_place_bytes(words, from + slot * step, (how->begin + slot) * SLOT_BYTES);
    return words;
}

PK_INLINE pk_words load_few_words(int slots, const recipe *how, const uint8_t *from,
                                  int64_t count) {
    pk_bits lines[PK_MOST_SLOTS];
    PK_UNROLL
    for (int slot = 0; slot < slots + !slots; slot++)
        lines[slot] = pk_load_packed(from + slot * how->slot_step, count);
    return load_words(slots, how, (const uint8_t *)lines, sizeof *lines);
}

/* The last vector of a line overlaps the one before. */
PK_INLINE void make_line(int slots, const recipe *how, char *to, const uint8_t *from,
                         int64_t width) {
    int64_t growth = slots ? 4 : SLOT_BYTES;
    int64_t step = PK_VEC_BYTES / growth;
    if (width < step) {
        store_words(how, to, load_few_words(slots, how, from, width), width * growth);
        return;
    }
    int64_t last = width - step;
    for (int64_t at = 0; at < last; at += step)
        store_words(how, to + at * growth, load_words(slots, how, from + at, how->slot_step),
                    PK_VEC_BYTES);
    store_words(how, to + last * growth, load_words(slots, how, from + last, how->slot_step),
                PK_VEC_BYTES);
}

PK_INLINE void make_lines(int slots, recipe how, pk_word_job job) {
    for (int64_t i = 0; i < job.outer.count; i++)
        for (int64_t j = 0; j < job.inner.count; j++)
            make_line(slots, &how, job.to + i * job.outer.to + j * job.inner.to,
                      job.from + i * job.outer.from + j * job.inner.from, job.width);
}

static void fill_lines(const pk_word_job *job, int64_t bytes) {
    recipe how = recipe_for(job, 0, 0);
    for (int64_t i = 0; i < job->outer.count; i++)
        for (int64_t j = 0; j < job->inner.count; j++)
            for (int64_t at = 0; at < bytes; at += PK_VEC_BYTES)
                store_words(&how, job->to + i * job->outer.to + j * job->inner.to + at,
                            (pk_words){0}, bytes - at);
}

static void join(const pk_word_job *job) {
    if (job->begin == job->end)
        fill_lines(job, job->width * SLOT_BYTES);
    else
        make_lines(0, recipe_for(job, 0, PK_WORD), *job);
}

static void fold(const pk_word_job *job) {
    assert(job->begin >= 0 && job->begin <= job->end && job->end <= PK_WORD);
    recipe how = recipe_for(job, job->begin, job->end);
    int slots = job->end - job->begin;
    if (slots == 0)
        fill_lines(job, job->width * 4);
    PK_UNROLL
    for (int count = 1; count <= PK_WORD; count++)
        if (count == slots)
            make_lines(count, how, *job);
}

/* A level with dot products takes words of two only for Winograd, and for rare weights. So it has
 * its own GEMM for them, and shares the rest with its ISA. */
#if PK_WORD == 2
#define SLIDING(name) PK_NAME(name##_pairs)
#else
#define SLIDING(name) PK_TYPED(name)
#endif

extern const pk_tile_kernels PK_TYPED(pk_tile);
extern const pk_slide_kernels SLIDING(pk_slide);
extern const pk_winograd_kernels PK_NAME(pk_winograd_pairs);
void SLIDING(pk_byte_stencil)(const pk_stencil_job *job);

const pk_word_kernels PK_TYPED(pk_words) = {
    .slots = PK_WORD,
    .is_signed = PK_WORD == 4 && PK_SIGNED_QUADS,
    .saturates = PK_SATURATES,
    .winograd = PK_WORD == 2 ? &PK_NAME(pk_winograd_pairs) : NULL,
    .tile = &PK_TYPED(pk_tile),
    .join = join,
    .fold = fold,
#if !PK_SATURATES
    .slide = &SLIDING(pk_slide),
    .stencil = SLIDING(pk_byte_stencil),
    .stencil_rows = PK_STENCIL_ROWS,
#endif
};
