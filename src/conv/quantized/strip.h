/* The strip: a block's input as words, channels-last, in the scratch. */
#ifndef PK_CONV_QUANTIZED_STRIP_H
#define PK_CONV_QUANTIZED_STRIP_H

#include "src/conv/quantized/quantized.h"

/* Making words is a window's work too: on each axis, `makers` has the real input, an output for
 * each cell of words, and a tap for each slot that is folded. */
typedef struct pk_word_problem {
    const pk_problem *real;
    pk_problem words;
    pk_axis makers[PK_MAX_SPATIAL];
} pk_word_problem;

/* With `halo`, the words take in the padding, and their problem has none. */
pk_word_problem pk_lower_to_words(const pk_problem *real, bool halo);

/* Makes the words that a block of the output reads, for whole runs of `grain` output channels. */
pk_view pk_make_strip(const pk_word_problem *problem, const pk_view *input, const pk_box *block,
                      int64_t grain, char *scratch);

#endif
