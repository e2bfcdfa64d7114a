/* The kernels of one kind of word: two int16, or four bytes. */
#ifndef PK_KERNELS_QUANTIZED_WORDS_H
#define PK_KERNELS_QUANTIZED_WORDS_H

#include <stdbool.h>
#include <stdint.h>

enum { PK_MOST_SLOTS = 4 };

/* A loop over lines, with its steps in bytes. */
typedef struct pk_word_loop {
    int64_t count;
    int64_t to, from;
} pk_word_loop;

/* Makes lines of words from lines of `width` bytes. A slot gets its byte ^ flip; in a pair that is
 * unsigned, and `zero` is taken from it. */
typedef struct pk_word_job {
    char *to;
    const uint8_t *from;
    int64_t width;
    pk_word_loop outer, inner;
    uint8_t flip;
    uint8_t zero; /* what stands for 0, after the flip */

    /* For folding: slots begin..end come from `from` on, `slot_step` apart, and others stand for 0.
     */
    int begin, end;
    int64_t slot_step;
} pk_word_job;

typedef struct pk_word_kernels {
    int slots;      /* in a word */
    bool is_signed; /* the input's bytes are, in a word of four */
    const struct pk_tile_kernels *tile;
    const struct pk_slide_kernels *slide;
    void (*join)(const pk_word_job *job); /* a word of consecutive bytes */
    void (*fold)(const pk_word_job *job); /* a word for each byte, and those of the next slots */
} pk_word_kernels;

#endif
