#include "layers/batch_words.h"

#include <stdlib.h>
#include <string.h>

#include "layers/descriptor.h"
#include "layers/text_file.h"

/* A word stops growing here, so that joining stays quick. */
enum { LONGEST_JOINED = 1 << 16 };

static const char blanks[] = " \t";

/* Blanks belong to a word only between a pair of quotes whose second one ends the name or the
 * value. So a quote that lacks its partner never takes in the next word. */
static size_t word_length(const char *word) {
    const char *at = word;
    for (; *at && !strchr(blanks, *at); at++) {
        const char *partner = *at == '"' ? strchr(at + 1, '"') : NULL;
        if (partner && strchr(" \t*,\\", partner[1]))
            at = partner;
    }
    return (size_t)(at - word);
}

/* After a backslash, benchdnn joins any two words. People also put one between whole options and
 * descriptors, as in a shell, and joining those would lose the second. */
static bool continues(const char *before, const char *next) {
    if (strncmp(next, "--", 2) == 0 || strlen(before) > LONGEST_JOINED)
        return false;
    if (before[0] == '-')
        return !starts_like_descriptor(next);
    return !gives_in_channels(before) || !gives_in_channels(next);
}

/* Takes over `word`. */
static void add_word(batch_words *words, batch_word word, bool after_backslash) {
    batch_word *last = words->count ? &words->items[words->count - 1] : NULL;
    if (last && after_backslash && continues(last->chars, word.chars)) {
        char *joined = join_strings(last->chars, word.chars);
        free(last->chars);
        free(word.chars);
        last->chars = joined;
        return;
    }
    words->items = grow(words->items, words->count, sizeof word);
    words->items[words->count++] = word;
}

static void split_line(const char *line, int number, bool *after_backslash, batch_words *words) {
    while (*(line += strspn(line, blanks)) && *line != '#') {
        size_t length = word_length(line);
        bool has_backslash = line[length - 1] == '\\';
        size_t kept = length - has_backslash;
        if (kept > 0)
            add_word(words, (batch_word){copy_start(line, kept), number}, *after_backslash);
        *after_backslash = has_backslash;
        line += length;
    }
}

batch_words split_batch(const char *batch) {
    batch_words words = {0};
    bool after_backslash = false;
    for (int number = 1; *batch; number++, batch += line_length(batch)) {
        char *line = copy_start(batch, line_length(batch));
        split_line(trim(line), number, &after_backslash, &words);
        free(line);
    }
    return words;
}

void free_batch_words(batch_words *words) {
    for (int i = 0; i < words->count; i++)
        free(words->items[i].chars);
    free(words->items);
}
