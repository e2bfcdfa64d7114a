#include "layers/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

enum { MOST_BYTES = 16 << 20 };

size_t line_length(const char *start) {
    size_t length = strcspn(start, "\r\n");
    length += start[length] == '\r';
    return length + (start[length] == '\n');
}

static size_t space_bytes(const char *at) {
    return strncmp(at, "\xC2\xA0", 2) == 0 ? 2 : isspace((unsigned char)*at) != 0;
}

char *trim(char *word) {
    while (space_bytes(word))
        word += space_bytes(word);
    char *end = word;
    for (char *at = word; *at;) {
        size_t space = space_bytes(at);
        at += space ? space : 1;
        end = space ? end : at;
    }
    *end = '\0';
    return word;
}

static bool starts_with(const char *bytes, size_t size, const char *mark) {
    return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

static int last_line(const char *decoded) {
    int line = 1;
    for (; decoded[strcspn(decoded, "\r\n")]; decoded += line_length(decoded))
        line++;
    return line;
}

/* `to` is zeroed, and has room for twice the bytes and one more. A NUL fails too. */
static bool convert(const char *encoding, const char *bytes, size_t size, char *to) {
    size_t room = 2 * size;
    char *end = to;
    iconv_t converter = iconv_open("UTF-8", encoding);
    bool converted = iconv(converter, (char **)&bytes, &size, &end, &room) != (size_t)-1;
    (void)iconv_close(converter);
    return converted && to + strlen(to) == end;
}

bool is_utf8(const char *word) {
    char *copy = allocate(2 * strlen(word) + 1, 1);
    bool valid = convert("UTF-8", word, strlen(word), copy);
    free(copy);
    return valid;
}

char *decode_text(const char *bytes, size_t size) {
    bool wide = starts_with(bytes, size, "\xFF\xFE") || starts_with(bytes, size, "\xFE\xFF");
    size_t mark = starts_with(bytes, size, "\xEF\xBB\xBF") ? 3 : 0;
    char *decoded = allocate(2 * size + 1, 1);
    if (convert(wide ? "UTF-16" : "UTF-8", bytes + mark, size - mark, decoded))
        return decoded;
    refuse("line %d is not UTF-8 text; save the file as CSV in UTF-8", last_line(decoded));
    free(decoded);
    return NULL;
}

const char *file_title(const char *path) {
    return strcmp(path, "-") == 0 ? "the standard input" : path;
}

char *read_text_file(const char *path) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file) {
        refuse("%s", strerror(errno));
        return NULL;
    }
    char *bytes = allocate_buffer(MOST_BYTES + 1);
    size_t size = fread(bytes, 1, MOST_BYTES + 1, file);
    char *decoded = NULL;
    if (ferror(file))
        refuse("%s", strerror(errno));
    else if (size > MOST_BYTES)
        refuse("it is larger than %d MiB", MOST_BYTES >> 20);
    else
        decoded = decode_text(bytes, size);
    free(bytes);
    if (file != stdin)
        (void)fclose(file);
    return decoded;
}
