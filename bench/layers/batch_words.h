/* The words of a benchdnn batch file, without its comments and with continued lines joined. */
#ifndef BENCH_BATCH_WORDS_H
#define BENCH_BATCH_WORDS_H

typedef struct {
    char *chars;
    int line; /* the one that it starts on, from 1 */
} batch_word;

typedef struct {
    batch_word *items;
    int count;
} batch_words;

batch_words split_batch(const char *batch);
void free_batch_words(batch_words *words);

#endif
