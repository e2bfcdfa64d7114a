#include "support.h"

#include <math.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "patchkern/fill.h"

enum { LONGEST_SHOWN_NAME = 160 };

static text failure;
static void *kept_strings; /* a tree of tsearch's */

/* Ends the text with dots within its first `bytes`, and splits no UTF-8 character. */
static void cut_short(text *self, size_t bytes) {
    static const char dots[] = "...";
    size_t end = bytes - strlen(dots);
    while (end > 0 && (self->chars[end] & 0xC0) == 0x80)
        end--;
    memcpy(self->chars + end, dots, sizeof dots);
}

static void append_list(text *to, const char *format, va_list arguments) {
    size_t used = strlen(to->chars);
    size_t room = sizeof to->chars - used;
    if (vsnprintf(to->chars + used, room, format, arguments) >= (int)room)
        cut_short(to, sizeof to->chars - 1);
}

bool refuse(const char *format, ...) {
    text message = {0};
    va_list arguments;
    va_start(arguments, format);
    append_list(&message, format, arguments);
    va_end(arguments);
    failure = message;
    return false;
}

const char *last_failure(void) {
    return failure.chars;
}

bool succeeded(pk_status status) {
    return status == PK_OK || refuse("%s", pk_last_error());
}

void require(pk_status status) {
    if (status != PK_OK) {
        (void)fprintf(stderr, "patchkern: %s\n", pk_last_error());
        exit(EXIT_FAILURE);
    }
}

static void *or_exit(void *block) {
    if (!block) {
        (void)fputs("patchkern: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return block;
}

void *allocate(size_t count, size_t size) {
    return or_exit(calloc(count ? count : 1, size));
}

char *copy_string(const char *original) {
    return or_exit(strdup(original));
}

char *copy_start(const char *original, size_t bytes) {
    return or_exit(strndup(original, bytes));
}

char *join_strings(const char *first, const char *second) {
    char *joined = NULL;
    return or_exit(asprintf(&joined, "%s%s", first, second) < 0 ? NULL : joined);
}

static int by_bytes(const void *a, const void *b) {
    return strcmp(a, b);
}

const char *keep_string(const char *original) {
    void *node = tfind(original, &kept_strings, by_bytes);
    if (!node)
        node = or_exit(tsearch(copy_string(original), &kept_strings, by_bytes));
    return *(const char **)node;
}

void free_kept_strings(void) {
    tdestroy(kept_strings, free);
    kept_strings = NULL;
}

void *allocate_buffer(size_t bytes) {
    return or_exit(aligned_alloc(64, (bytes / 64 + 1) * 64));
}

void *grow(void *items, int count, size_t size) {
    bool full = (count & (count - 1)) == 0;
    return full ? or_exit(realloc(items, (count ? 2 * (size_t)count : 1) * size)) : items;
}

float *random_floats(int64_t count, uint64_t seed, double bound) {
    float *values = allocate_buffer((size_t)count * sizeof(float));
    require(pk_fill_random(values, count, seed, -bound, bound));
    return values;
}

text text_of(const char *format, ...) {
    text made = {0};
    va_list arguments;
    va_start(arguments, format);
    append_list(&made, format, arguments);
    va_end(arguments);
    return made;
}

void append(text *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_list(to, format, arguments);
    va_end(arguments);
}

text join_sizes(int count, const int64_t *sizes) {
    text joined = {0};
    for (int i = 0; i < count; i++)
        append(&joined, "%s%" PRId64, i ? "x" : "", sizes[i]);
    return joined;
}

/* The bytes of a control character, of a mark that turns the direction of the text after it, or of
 * a code that XML forbids; or 0. */
static int unprintable_bytes(const unsigned char *at) {
    if (at[0] < ' ' || at[0] == 0x7F)
        return 1;
    if (at[0] == 0xC2 && (at[1] & 0xE0) == 0x80)
        return 2;
    if ((at[0] & 0xF0) != 0xE0 || !at[1] || !at[2])
        return 0;
    int code = (at[0] & 0xF) << 12 | (at[1] & 0x3F) << 6 | (at[2] & 0x3F);
    bool turns = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return turns || code >= 0xFFFE ? 3 : 0;
}

text printable(const char *name) {
    text made = text_of("%s", name);
    char *end = made.chars;
    for (const char *at = made.chars; *at;) {
        int bytes = unprintable_bytes((const unsigned char *)at);
        *end++ = (char)(bytes ? ' ' : *at);
        at += bytes ? bytes : 1;
    }
    *end = '\0';
    return made;
}

text shown_name(const char *name) {
    text made = printable(name);
    if (strlen(made.chars) > LONGEST_SHOWN_NAME)
        cut_short(&made, LONGEST_SHOWN_NAME);
    return made;
}

int find_name(const char *word, const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        if (strcasecmp(word, names[i]) == 0)
            return i;
    text known = {0};
    for (int i = 0; i < count; i++)
        append(&known, "%s%s", i ? ", " : "", names[i]);
    refuse("'%.40s' is not one of %s", word, known.chars);
    return -1;
}

bool parse_number(const char *word, int64_t least, int64_t *value) {
    char *end = NULL;
    double parsed = strtod(word, &end);
    if (end == word || end[strspn(end, " ")] != '\0' || parsed != floor(parsed) ||
        strpbrk(word, "xX"))
        return refuse("'%.40s' is not a whole number", word);
    const char *zeros = strstr(word, ".000");
    if (zeros && zeros + 4 == end)
        return refuse("the point in '%.40s' may mark thousands; write it without one", word);
    if (parsed < (double)least)
        return refuse("it is %.40s; it must be at least %" PRId64, word, least);
    if (parsed > (double)LARGEST_NUMBER)
        return refuse("it is %.40s; it must be at most %" PRId64, word, LARGEST_NUMBER);
    *value = (int64_t)parsed;
    return true;
}
