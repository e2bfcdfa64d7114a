/* Turns ONNX nodes into the steps of a recipe. Nothing here fails: the first reason to decline is
 * kept, later steps are dropped, and the caller looks once at the end. */
#ifndef PK_ORT_READER_H
#define PK_ORT_READER_H

#include "constants.h"
#include "gain.h"
#include "options.h"
#include "recipe.h"
#include "store.h"

enum { PK_ORT_NO_STEP = -1, PK_ORT_UNIT_NODES = 12 };

/* When a unit is worth claiming, by where it lies relative to other claimed units. */
typedef enum pk_ort_worth {
    PK_ORT_NEVER = 0,
    PK_ORT_ON_REQUEST, /* only where the session claims all */
    PK_ORT_BEFORE,     /* only before another: the runtime may fuse it with what comes after */
    PK_ORT_AFTER,      /* only after another: the runtime may fuse it with what comes before */
    PK_ORT_BESIDE,     /* before or after another, where it saves a conversion */
    PK_ORT_ALONE
} pk_ort_worth;

/* A unit is a group of nodes that are claimed together, such as a convolution and the normalisation
 * that is folded into it. Its inner values have no use outside it, and its later nodes depend on
 * nothing that the first one does not, constants aside. */
typedef struct pk_ort_unit {
    const pk_ort_node *nodes[PK_ORT_UNIT_NODES];
    const pk_ort_node *last; /* which gives the unit's results */
    int count;
    pk_ort_worth worth;
    pk_ort_gain gain; /* of its convolution */
} pk_ort_unit;

typedef struct pk_ort_reader {
    const pk_ort_model *model;
    const pk_ort_constants *constants;
    /* NULL while the plugin chooses what to claim. A claimed subgraph is read again with the
     * session's options, and is not judged again. */
    const pk_ort_options *options;
    pk_ort_store *store; /* NULL where packed weights are not worth keeping */
    pk_ort_recipe recipe;
    pk_node *steps;              /* for each value, the step that computes it */
    const pk_ort_value **inputs; /* the value that each input step stands for */
    int input_count;

    const pk_ort_node *node; /* the one being read */
    pk_ort_unit unit;
    const char *declined;
    char reason[128]; /* for `declined` to point to */
} pk_ort_reader;

/* Release the reader even when this fails. */
OrtStatus *pk_ort_reader_start(pk_ort_reader *reader, const pk_ort_constants *constants,
                               const pk_ort_options *options);
void pk_ort_reader_release(pk_ort_reader *reader);

/* Empties the recipe, which must hold only the latest unit. */
void pk_ort_reader_forget(pk_ort_reader *reader);

/* Reads the unit that starts from a node. Returns NULL, or why the node is not for us. */
const char *pk_ort_read(pk_ort_reader *reader, const pk_ort_node *node);

static inline pk_node pk_ort_step_of(const pk_ort_reader *reader, const pk_ort_value *value) {
    return reader->steps[value - reader->model->values];
}

/* The rest is for the operators. */

/* Declines the node with that reason unless the condition holds. Returns false once it has been
 * declined for any reason. */
static inline bool pk_ort_require(pk_ort_reader *reader, bool condition, const char *reason) {
    if (!condition && !reader->declined)
        reader->declined = reason;
    return condition && !reader->declined;
}

static inline bool pk_ort_check(pk_ort_reader *reader, pk_status status) {
    return pk_ort_require(reader, status == PK_OK, pk_last_error());
}

/* Adds a node to the unit. */
void pk_ort_absorb(pk_ort_reader *reader, const pk_ort_node *node);

/* The step that gives a value: an earlier one, or else a new constant or input. */
pk_node pk_ort_operand(pk_ort_reader *reader, const pk_ort_value *value);

/* Adds a step. pk_ort_add takes the inputs from its desc, and pk_ort_apply takes one. */
pk_node pk_ort_add(pk_ort_reader *reader, pk_ort_step step);
pk_node pk_ort_apply(pk_ort_reader *reader, pk_node input, pk_ort_step step);

/* Adds a step from the node's first input to its first output. */
void pk_ort_map(pk_ort_reader *reader, pk_ort_step step);

/* Adds a dense constant, and gives its memory to fill; NULL after declining. */
void *pk_ort_add_constant(pk_ort_reader *reader, const pk_ort_form *form, pk_node *step);

/* Says which step gives a value. */
void pk_ort_give(pk_ort_reader *reader, const pk_ort_value *value, pk_node step);

#endif
