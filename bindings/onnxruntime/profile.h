/* The provider's option `profile`. */
#ifndef PK_ORT_PROFILE_H
#define PK_ORT_PROFILE_H

#include <stdio.h>

#include "runtime.h"

/* Runs a program, and appends a line for each step: its nanoseconds, then each line of its
 * explanation after a tab. */
OrtStatus *pk_ort_profile(FILE *file, const pk_program *program, const void *const *inputs,
                          void *const *outputs, const pk_run_options *options);

#endif
