#include "output/sink.h"

#include <csv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

/* Returns whether the value is to follow. */
static bool put_key(sink *self, const char *key) {
    if (self->follows)
        (void)fputs(self->form == AS_JSON ? ", " : ",", stdout);
    self->follows = true;
    if (key && self->form != AS_CSV_ROW)
        printf(self->form == AS_JSON ? "\"%s\": " : "%s", key);
    return self->form != AS_CSV_HEADER;
}

static void put_json_string(const char *value) {
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)value; *c; c++)
        printf(*c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    putchar('"');
}

/* An apostrophe keeps a spreadsheet from taking the text for a formula. */
static void put_csv_string(const char *value) {
    char *cell = join_strings(value[0] && strchr("=+-@\t\r", value[0]) ? "'" : "", value);
    if (cell[strcspn(cell, ",;\"\t\r\n")])
        csv_fwrite(stdout, cell, strlen(cell));
    else
        (void)fputs(cell, stdout);
    free(cell);
}

void put_string(sink *self, const char *key, const char *value) {
    if (!put_key(self, key))
        return;
    if (value)
        (self->form == AS_JSON ? put_json_string : put_csv_string)(value);
    else if (self->form == AS_JSON)
        (void)fputs("null", stdout);
}

void put_number(sink *self, const char *key, double value) {
    if (!isfinite(value))
        put_string(self, key, NULL);
    else if (put_key(self, key))
        printf(value == floor(value) ? "%.0f" : "%.6g", value);
}

void open_json(sink *self, const char *key, char bracket) {
    if (self->follows)
        (void)fputs(",\n", stdout);
    self->follows = false;
    put_key(self, key);
    putchar(bracket);
    self->follows = false;
}

void close_json(sink *self, char bracket) {
    putchar(bracket);
    self->follows = true;
}

void end_csv_row(sink *self) {
    putchar('\n');
    *self = (sink){AS_CSV_ROW};
}
