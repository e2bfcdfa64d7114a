/* A layer as flags or a table's cells give it, one field at a time. */
#ifndef BENCH_DRAFT_H
#define BENCH_DRAFT_H

#include "layers/layer.h"
#include "patchkern/shape.h"

typedef enum {
    FIELD_NAME,
    FIELD_NETWORK,
    FIELD_CLASS,
    FIELD_OP,
    FIELD_TRANSPOSED,
    FIELD_COUNT,
    FIELD_BATCH,
    FIELD_IN_CHANNELS,
    FIELD_OUT_CHANNELS,
    FIELD_GROUPS,
    FIELD_INPUT, /* the spatial sizes */
    FIELD_KERNEL,
    FIELD_STRIDE,
    FIELD_DILATION,
    FIELD_PAD,
    FIELD_PAD_BEFORE,
    FIELD_PAD_AFTER,
    FIELD_OUTPUT_PADDING,
    FIELDS
} field;

/* As a table's header spells them. */
extern const char *const field_names[FIELDS];

typedef struct {
    int count;
    int64_t values[2 + PK_MAX_SPATIAL];
} size_list;

/* Start from all zeros. */
typedef struct {
    layer made;
    size_list sizes[FIELDS];
    bool same_padding;
} draft;

/* Reads up to `most` numbers, written as 3x3 or as (3, 3). */
bool parse_sizes(const char *word, int64_t least, int most, size_list *sizes);

bool set_field(draft *self, field which, const char *word);

/* Sets the batch, the input channels and the input from a word such as 1x64x56x56. */
bool set_input_tensor(draft *self, const char *word);

/* Gives the missing fields their defaults, and checks the whole. */
bool finish_draft(const draft *self, layer *made);

#endif
