/* A recipe's programs, for the input shapes that it saw last. Threads may share it. */
#ifndef PK_ORT_PROGRAMS_H
#define PK_ORT_PROGRAMS_H

#include "bindings/cache.h"
#include "options.h"
#include "recipe.h"

typedef struct pk_ort_programs {
    pk_ort_recipe recipe;
    int input_count, output_count;
    size_t *ports;    /* for each input of the recipe, its index among the fused node's */
    pk_node *outputs; /* the recipe's step for each output */
    const pk_ort_options *options;
    bool *are_keys; /* for each input, whether its contents choose the program, as a shape does */
    bool *are_half; /* for each output */
    pk_cache cache;
} pk_ort_programs;

/* Finds or compiles the program for those inputs, as an entry's value. Release it after the run. */
OrtStatus *pk_ort_programs_get(pk_ort_programs *programs, const pk_ort_form *inputs,
                               pk_cached **program);

/* Frees the recipe, the ports and the outputs too. Accepts NULL. */
void pk_ort_programs_destroy(pk_ort_programs *programs);

#endif
