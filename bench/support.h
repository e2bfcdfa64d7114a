/* Errors, memory and text for the command. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#include "patchkern/base.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Returns false from the calling function when `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        if (!(call))                                                                               \
            return false;                                                                          \
    } while (0)

/* Keeps a message for last_failure(), which may be one of the arguments. Returns false. */
__attribute__((format(printf, 1, 2))) bool refuse(const char *format, ...);
const char *last_failure(void);

/* Whether a library call succeeded; if not, its message becomes ours. */
bool succeeded(pk_status status);

/* For a call that should not fail: if it does, the program ends with its message. */
void require(pk_status status);

/* These end the program with a message when memory runs out. free() releases what they give. */
void *allocate(size_t count, size_t size); /* zeroed */
void *allocate_buffer(size_t bytes);       /* on a cache line, not zeroed */
char *copy_string(const char *original);
char *copy_start(const char *original, size_t bytes);
char *join_strings(const char *first, const char *second);
/* Makes room for one more item in an array of `count` that only this function has grown. */
void *grow(void *items, int count, size_t size);

/* A copy that lasts until free_kept_strings(). Equal strings share one copy. */
const char *keep_string(const char *original);
void free_kept_strings(void);

/* Uniform in -bound..bound, the same on every run. free() releases them. */
float *random_floats(int64_t count, uint64_t seed, double bound);

/* A short string by value. What does not fit is replaced by three dots. */
typedef struct {
    char chars[400];
} text;

__attribute__((format(printf, 1, 2))) text text_of(const char *format, ...);
__attribute__((format(printf, 2, 3))) void append(text *to, const char *format, ...);
text join_sizes(int count, const int64_t *sizes); /* 3x3 */

/* A user's text with its control characters replaced, for a terminal or for markup. */
text printable(const char *name);

/* The same, cut short enough to leave room for more text after it. */
text shown_name(const char *name);

/* The index of `word` in `names`, in any letter case. Otherwise -1, and a failure that lists them.
 */
int find_name(const char *word, const char *const *names, int count);

static const int64_t LARGEST_NUMBER = (int64_t)1 << 40;

/* Takes 64, and 64.0 as data frames write it. */
bool parse_number(const char *word, int64_t least, int64_t *value);

#endif
