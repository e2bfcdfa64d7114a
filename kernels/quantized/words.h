/* The quantized kernels for one kind of word. A word is the 4 bytes that one lane multiplies at
 * once, and has two int16 slots or four 8-bit ones. */
#ifndef PK_KERNELS_QUANTIZED_WORDS_H
#define PK_KERNELS_QUANTIZED_WORDS_H

#include <stdbool.h>

#include "kernels/copy/copy.h"
#include "kernels/sliding/stencil.h"

enum { PK_MOST_SLOTS = 4 };

/* Packs lines of `width` bytes into words. Each slot gets byte ^ flip. An int16 slot gets that as
 * an unsigned value, minus `zero`. */
typedef struct pk_word_job {
    char *to;
    const uint8_t *from;
    int64_t width;
    pk_copy_axis outer, inner; /* The loops over lines, with their steps in bytes. */
    uint8_t flip;
    uint8_t zero; /* The zero point, after the flip. */

    /* `fold` fills slots begin..end from lines that are `slot_step` apart, and the others with the
     * zero point. If the range is empty, `join` too writes only the zero point. */
    int begin, end;
    int64_t slot_step;
} pk_word_job;

typedef struct pk_word_kernels {
    int slots;      /* A word has 2 or 4. */
    bool is_signed; /* Whether the input's bytes must be signed, in a word of four. */
    /* The sums of a word's first two products, and of its last two, saturate to int16. Such words
     * have no sliding kernel and no stencil. */
    bool saturates;
    const struct pk_winograd_kernels *winograd; /* In a word of two; NULL otherwise. */
    const struct pk_tile_kernels *tile;
    const struct pk_slide_kernels *slide;
    void (*join)(const pk_word_job *job); /* Makes each word from consecutive bytes. */
    void (*fold)(const pk_word_job *job); /* Makes word i from byte i of several lines. */
    /* As pk_stencil_kernels.run_pixels, from bytes to bytes, with no wide bias. Dead positions
     * count as the zero point, which it takes off itself. The weights are words of a column's rows,
     * as [word][column]. */
    void (*stencil)(const pk_stencil_job *job);
    int stencil_rows; /* In one of its tiles. */
} pk_word_kernels;

#endif
