#include "layers/table.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "layers/draft.h"
#include "layers/text_file.h"

enum { MOST_COLUMNS = 256, UNUSED = -1 };

static const char built_in[] = {
#include "layers.tsv.inc"
};

typedef struct {
    layer_list *layers;
    text *unused;
    int fields[MOST_COLUMNS]; /* of each column */
    int columns;              /* of the header; 0 until it is found */
    char delimiter;
    int line, column;
    bool row_has_cells, row_failed, failed, text_has_ended;
    /* The text of the row that is being read, up to the end of the current line. */
    const char *row_start, *row_end;
    int row_line;       /* the line that it starts on */
    bool row_in_doubt;  /* one of its cells may have taken in other cells */
    bool row_has_rows;  /* one of its cells has taken in other rows */
    int misquoted_line; /* the first line above the header whose quotes are broken */
    draft row;
} reader;

/* Compares letters alone, so that "In Channels", "in-channel" and "InChannels" are one title. */
static text letters_of(const char *title) {
    text letters = {0};
    size_t count = 0;
    for (; *title && count + 1 < sizeof letters.chars; title++)
        if (!strchr(" _-\r\n", *title))
            letters.chars[count++] = (char)tolower((unsigned char)*title);
    if (count > 0 && letters.chars[count - 1] == 's')
        letters.chars[count - 1] = '\0';
    return letters;
}

static int field_named(const char *title) {
    text letters = letters_of(title);
    for (int f = 0; f < FIELDS; f++)
        if (strcmp(letters.chars, letters_of(field_names[f]).chars) == 0)
            return f;
    if (strcmp(letters.chars, "padding") == 0)
        return FIELD_PAD;
    return strcmp(letters.chars, "kernelsize") == 0 ? FIELD_KERNEL : UNUSED;
}

static void read_title(reader *self, const char *title) {
    if (self->column >= MOST_COLUMNS)
        return;
    self->fields[self->column] = field_named(title);
    if (self->column == 0)
        *self->unused = (text){0};
    if (title[0] && self->fields[self->column] == UNUSED)
        append(self->unused, "%s%s", self->unused->chars[0] ? ", " : "", title);
}

static bool read_cell(reader *self, const char *cell) {
    if (!self->columns) {
        read_title(self, cell);
        return true;
    }
    if (!cell[0])
        return true;
    if (self->column >= self->columns)
        return refuse("column %d: the header has only %d columns", self->column + 1, self->columns);
    /* In one dimension, the sums of the columns could pass for a layer. */
    if (self->column == 0 && strcmp(letters_of(cell).chars, "total") == 0)
        return refuse("a row of totals is not a layer; delete it");
    int which = self->fields[self->column];
    if (which == UNUSED)
        return true;
    self->row_has_cells = true;
    return set_field(&self->row, (field)which, cell) ||
           refuse("column %d (%s): %s", self->column + 1, field_names[which], last_failure());
}

static int is_space(unsigned char c) {
    return c == ' ';
}

/* `bytes` is the size of all the text that it will be given. */
static struct csv_parser new_parser(unsigned char options, char delimiter, size_t bytes) {
    struct csv_parser parser;
    csv_init(&parser, options);
    csv_set_delim(&parser, (unsigned char)delimiter);
    csv_set_space_func(&parser, is_space);
    csv_set_blk_size(&parser, bytes + 2);
    return parser;
}

static int count_of(char wanted, const char *word) {
    int count = 0;
    for (; *word; word++)
        count += *word == wanted;
    return count;
}

/* A stray quote is allowed as text, as in 3" or "a "b" c". But one that opens a cell, as in
 * "a" b, makes libcsv read on to the next quote, across cells and rows. Two ditto marks do the
 * same in valid CSV, and are known by the whole row's worth of delimiters between them. */
static void watch_quotes(reader *self, const char *cell) {
    const char ends[] = {self->delimiter, '\r', '\n', '\0'};
    const char opening[] = {self->delimiter, '"', '\0'};
    const char spaced_opening[] = {self->delimiter, ' ', '"', '\0'};
    int delimiters = count_of(self->delimiter, cell);
    if (delimiters == 0)
        return;
    bool has_lines = strpbrk(cell, "\r\n") != NULL;
    self->row_in_doubt |=
        has_lines || self->text_has_ended || strstr(cell, opening) || strstr(cell, spaced_opening);
    self->row_has_rows |= has_lines && self->columns && delimiters >= self->columns - 1 &&
                          strchr(ends, cell[strspn(cell, " ")]);
}

/* A row in doubt must be strict CSV. */
static bool is_misquoted(const reader *self) {
    if (self->row_has_rows || !self->row_in_doubt)
        return self->row_has_rows;
    size_t bytes = (size_t)(self->row_end - self->row_start);
    struct csv_parser parser = new_parser(CSV_STRICT | CSV_STRICT_FINI, self->delimiter, bytes);
    bool strict = csv_parse(&parser, self->row_start, bytes, NULL, NULL, NULL) == bytes &&
                  csv_fini(&parser, NULL, NULL, NULL) == 0;
    csv_free(&parser);
    return !strict;
}

static void on_cell(void *cell, size_t size, void *context) {
    reader *self = context;
    (void)size;
    watch_quotes(self, cell);
    self->row_failed = self->row_failed || !read_cell(self, trim(cell));
    self->column++;
}

/* The header is the first row that names the input and the kernel. */
static bool try_header(reader *self) {
    int columns = self->column < MOST_COLUMNS ? self->column : MOST_COLUMNS;
    int seen[FIELDS] = {0};
    for (int c = 0; c < columns; c++)
        if (self->fields[c] != UNUSED)
            seen[self->fields[c]]++;
    if (!seen[FIELD_INPUT] || !seen[FIELD_KERNEL])
        return true;
    self->columns = columns;
    if (self->column > MOST_COLUMNS)
        return refuse("a table may have at most %d columns", MOST_COLUMNS);
    for (int f = 0; f < FIELDS; f++)
        if (seen[f] > 1)
            return refuse("two columns are named %s", field_names[f]);
    return true;
}

static bool read_row(reader *self) {
    if (!self->columns)
        return try_header(self);
    if (!self->row_has_cells)
        return true;
    if (self->layers->count == MOST_LAYERS)
        return refuse("a table may hold at most %d layers", MOST_LAYERS);
    layer made;
    TRY(finish_draft(&self->row, &made));
    add_layer(self->layers, &made);
    return true;
}

/* Broken quotes come first, since they cause the row's other faults. Above the header they may
 * only mean that the delimiter is another. */
static bool finish_row(reader *self) {
    bool fine = !self->row_failed && read_row(self);
    if (!is_misquoted(self))
        return fine || refuse("line %d, %s", self->line, last_failure());
    if (!self->misquoted_line)
        self->misquoted_line = self->row_line;
    return !self->columns ||
           refuse("line %d, a quote opens a cell and does not end it; write a quote that is text "
                  "twice, as in \"\"\"a\"\" b\"",
                  self->row_line);
}

static void on_row(int terminator, void *context) {
    reader *self = context;
    (void)terminator;
    self->failed = self->failed || !finish_row(self);
    self->column = 0;
    self->row_start = NULL;
    self->row_has_cells = self->row_in_doubt = false;
    self->row = (draft){0};
}

/* Feeds libcsv a line at a time, so that a failure knows its line. */
static bool read_rows(reader *self, const char *table) {
    struct csv_parser parser =
        new_parser(CSV_APPEND_NULL | CSV_REPALL_NL, self->delimiter, strlen(table));
    for (; *table && !self->failed; table = self->row_end) {
        size_t length = line_length(table);
        self->line++;
        self->row_end = table + length;
        if (!self->row_start) {
            self->row_start = table;
            self->row_line = self->line;
        }
        if (csv_parse(&parser, table, length, on_cell, on_row, self) != length)
            self->failed = !refuse("line %d, %s", self->line, csv_strerror(csv_error(&parser)));
    }
    self->text_has_ended = true;
    if (!self->failed)
        csv_fini(&parser, on_cell, on_row, self);
    csv_free(&parser);
    return !self->failed;
}

/* The delimiter is the one that yields a header. */
static bool parse_text(const char *table, layer_list *layers, text *unused) {
    if (!table[strspn(table, " \t\r\n")])
        return refuse("it is empty");
    int before = layers->count;
    int misquoted_line = 0;
    for (const char *delimiter = "\t,;"; *delimiter; delimiter++) {
        reader attempt = {layers, unused, .delimiter = *delimiter};
        TRY(read_rows(&attempt, table));
        if (attempt.columns)
            return layers->count > before || refuse("there are no layers under the header");
        misquoted_line = misquoted_line ? misquoted_line : attempt.misquoted_line;
    }
    text hint = text_of("; at line %d, a quote opens a cell that may take it in", misquoted_line);
    return refuse("no row is a header with the columns input and kernel, separated by tabs, commas "
                  "or semicolons%s",
                  misquoted_line ? hint.chars : "");
}

bool parse_table(const char *bytes, size_t size, layer_list *layers, text *unused) {
    char *table = decode_text(bytes, size);
    bool parsed = table && parse_text(table, layers, unused);
    free(table);
    return parsed;
}

bool read_table(const char *path, layer_list *layers, text *unused) {
    char *table = read_text_file(path);
    bool parsed = table && parse_text(table, layers, unused);
    free(table);
    return parsed || refuse("%s: %s", file_title(path), last_failure());
}

bool read_built_in_table(layer_list *layers) {
    return parse_table(built_in, sizeof built_in, layers, &(text){0});
}
