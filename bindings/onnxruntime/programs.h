/* A recipe's programs, for the input shapes that it saw last. Threads may share it. */
#ifndef PK_ORT_PROGRAMS_H
#define PK_ORT_PROGRAMS_H

#include <stdatomic.h>

#include "options.h"
#include "recipe.h"
#include "src/threads/lock.h"

enum { PK_ORT_KEPT_PROGRAMS = 32 };

typedef struct pk_ort_program {
    pk_program *program;
    atomic_int users;
    pk_ort_form inputs[];
} pk_ort_program;

typedef struct pk_ort_programs {
    pk_ort_recipe recipe;
    int input_count, output_count;
    size_t *ports;    /* by input of the recipe: which of the fused node's it is */
    pk_node *outputs; /* the steps that give them */
    const pk_ort_options *options;

    pk_lock lock;
    pk_ort_program *kept[PK_ORT_KEPT_PROGRAMS]; /* the latest first */
} pk_ort_programs;

/* Finds or compiles the program for those inputs. Release it after the run. */
OrtStatus *pk_ort_programs_get(pk_ort_programs *programs, const pk_ort_form *inputs,
                               pk_ort_program **program);
void pk_ort_program_release(pk_ort_program *program);

/* Frees the recipe, the ports and the outputs too. Accepts NULL. */
void pk_ort_programs_destroy(pk_ort_programs *programs);

#endif
