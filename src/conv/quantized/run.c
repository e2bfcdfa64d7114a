/* Running an algorithm on words. */
#include <string.h>

#include "src/conv/quantized/quantized.h"

pk_problem pk_word_problem(const pk_problem *problem, const pk_axis *axes) {
    pk_word_filter *words = problem->filter->words;
    pk_problem result = {words->kind->slots == 2 ? &words->conv->of_pairs : &words->conv->of_quads,
                         problem->machine, &words->filter, problem->rank, problem->batch};
    memcpy(result.axes, axes, sizeof result.axes);
    return result;
}

pk_problem pk_formed_problem(const pk_problem *problem, const pk_choice *choice) {
    pk_word_filter *words = problem->filter->words;
    pk_problem formed = *problem;
    if (words && choice->algorithm->reads_bytes) {
        formed.kernels = &words->conv->of_pairs;
        formed.filter = &words->pairs;
    }
    return formed;
}

pk_view pk_bytes_as_words(const pk_view *bytes) {
    /* The bytes by which the offset passes a whole word move into the address. */
    int64_t offset = pk_floor_div(bytes->offset, 4);
    pk_view words = {bytes->data ? (char *)bytes->data + (bytes->offset - 4 * offset) : NULL,
                     offset};
    for (int a = 0; a < PK_BOX_RANK; a++)
        words.strides[a] = a == PK_CHANNEL ? 1 : bytes->strides[a] / 4;
    return words;
}

void pk_run_on_words(const pk_problem *problem, const pk_choice *choice,
                     const pk_operands *operands, const pk_box *box, char *scratch) {
    const pk_word_setup *setup = &choice->words;
    if (choice->algorithm->reads_bytes) {
        pk_problem pairs = pk_formed_problem(problem, choice);
        choice->algorithm->run(&pairs, choice, operands, box, scratch);
        return;
    }
    pk_problem words = pk_word_problem(problem, operands->patch->axes);
    pk_operands used = *operands;
    pk_filter for_this_run;
    if (setup->bias_bytes > 0) {
        pk_set_zero(problem->filter->words, operands->zero_point, &for_this_run,
                    (int32_t *)scratch);
        words.filter = &for_this_run;
        scratch += setup->bias_bytes;
    }
    if (setup->block[PK_BATCH] == 0) {
        used.input = pk_bytes_as_words(&operands->input);
        choice->algorithm->run(&words, choice, &used, box, scratch);
        return;
    }
    int rank = PK_SPACE + problem->rank;
    int64_t size[PK_BOX_RANK];
    for (int a = 0; a < rank; a++)
        size[a] = a == PK_CHANNEL ? setup->block[a]
                                  : pk_even_piece(pk_range_size(box->axes[a]), setup->block[a]);
    for (pk_blocks block = pk_blocks_of(rank, box, size); pk_next_block(&block);) {
        used.input = pk_make_words(problem, choice, operands, &block.box, scratch);
        choice->algorithm->run(&words, choice, &used, &block.box, scratch + setup->buffer_bytes);
    }
}
