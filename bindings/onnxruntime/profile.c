#include "profile.h"

#include <stdlib.h>

/* One call writes the whole line, so that the lines of several threads do not mix. */
static OrtStatus *write_step(FILE *file, const pk_program *program, int step, double seconds) {
    size_t length = pk_program_explain_step(program, step, NULL, 0);
    char *text = malloc(length + 1);
    if (!text)
        return pk_ort_no_memory();
    pk_program_explain_step(program, step, text, length + 1);
    for (size_t i = 0; i + 1 < length; i++)
        if (text[i] == '\n')
            text[i] = '\t';
    bool written = fprintf(file, "%.0f\t%s", seconds * 1e9, text) >= 0;
    free(text);
    return written ? NULL : pk_ort_fail(ORT_FAIL, "the profile cannot be written");
}

OrtStatus *pk_ort_profile(FILE *file, const pk_program *program, const void *const *inputs,
                          void *const *outputs, const pk_run_options *options) {
    int steps = pk_program_get_info(program)->steps;
    double *seconds = calloc((size_t)steps + 1, sizeof *seconds);
    if (!seconds)
        return pk_ort_no_memory();
    OrtStatus *status =
        pk_ort_status(pk_program_profile(program, inputs, outputs, options, seconds));
    for (int step = 0; !status && step < steps; step++)
        status = write_step(file, program, step, seconds[step]);
    free(seconds);
    return status || fflush(file) == 0 ? status
                                       : pk_ort_fail(ORT_FAIL, "the profile cannot be written");
}
