/* Writes named values to the standard output, as JSON or as CSV. */
#ifndef BENCH_SINK_H
#define BENCH_SINK_H

#include <stdbool.h>

typedef struct {
    enum { AS_JSON, AS_CSV_HEADER, AS_CSV_ROW } form;
    bool follows; /* a value came before, so the next needs a comma */
} sink;

/* NULL, and a number that is not finite, are null in JSON and empty in CSV. */
void put_string(sink *self, const char *key, const char *value);
void put_number(sink *self, const char *key, double value);

/* For JSON. `key` is NULL inside an array. */
void open_json(sink *self, const char *key, char bracket);
void close_json(sink *self, char bracket);

void end_csv_row(sink *self);

#endif
