/* Text files, read into UTF-8 strings. */
#ifndef BENCH_TEXT_FILE_H
#define BENCH_TEXT_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* Takes UTF-8, or UTF-16 with a byte-order mark. Returns a string to free, or NULL on failure. */
char *decode_text(const char *bytes, size_t size);

/* The same for a file of up to 16 MiB; "-" is the standard input. */
char *read_text_file(const char *path);

/* What to call that file in a message. */
const char *file_title(const char *path);

bool is_utf8(const char *word);

/* The bytes up to and including the first LF, CRLF or CR. */
size_t line_length(const char *start);

/* Cuts white space, no-break spaces included, off both ends. */
char *trim(char *word);

#endif
