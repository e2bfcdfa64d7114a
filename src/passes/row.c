/* Reducing along a padded row. */
#include "src/passes/layout.h"

/* Lists windows that follow each other, and that span so many bytes each. */
static int64_t list_windows(const char *row, int64_t bytes, int64_t count, const char **list) {
    for (int64_t i = 0; i < count; i++)
        list[i] = row + i * bytes;
    return count;
}

/* Whole numbers add up exactly as integers, so here a running sum may subtract. */
static void sum_integers(const float *row, int64_t step, int64_t taps, int64_t count, float *to) {
    for (int64_t first = 0; first < pk_min(step, count); first++) {
        int64_t sum = 0;
        for (int64_t t = 0; t < taps - 1; t++)
            sum += (int64_t)row[first + t * step];
        for (int64_t i = first; i < count; i += step) {
            sum += (int64_t)row[i + (taps - 1) * step];
            to[i] = (float)sum;
            sum -= (int64_t)row[i];
        }
    }
}

/* A sum takes as many windows of each size as the kernel has in that digit, in base 4. A maximum
 * needs only the largest, since its windows may overlap. */
void pk_find_terms(const pk_passes *passes, const pk_rows_kernels *kernels,
                   const pk_pass_arrays *arrays, const char *row, pk_row_terms *terms) {
    int last = passes->rank - 1;
    const pk_axis *axis = &passes->axes[last];
    int64_t tap_bytes = axis->dilation * passes->steps[last];
    int64_t bytes = ((terms->outputs - 1) * axis->stride + 1) * passes->steps[last];
    terms->count = 1;
    terms->terms[0] = passes->sums_integers ? arrays->partial : row;
    if (passes->sums_integers)
        sum_integers((const float *)row, tap_bytes / 4, axis->kernel, bytes / 4,
                     (float *)arrays->partial);
    if (passes->weighs[last] || passes->sums_integers)
        return;
    const char *list[4];
    int64_t size = 1;
    bool has_partial = false;
    int64_t left = axis->kernel; /* the taps that are not in `partial`; `row` starts at the first */
    for (; left / size > PK_LAST_WINDOWS; size *= 4) {
        int digit = passes->op == PK_ROWS_SUM ? (int)(left / size % 4) : 0;
        pk_rows_job job = {list,
                           list_windows(row, size * tap_bytes, 4, list),
                           arrays->doubled,
                           bytes + (left - 4 * size) * tap_bytes,
                           1,
                           .bursts = {terms->bursts[0]}};
        /* Each round takes one of the ranges, to spread the traffic. */
        terms->bursts[0] = terms->bursts[1];
        terms->bursts[1] = (pk_bytes){0};
        if (digit)
            kernels->quadruple(&job, digit, arrays->partial, has_partial);
        else
            kernels->reduce(passes->op, &job, NULL);
        has_partial |= digit > 0;
        left -= digit * size;
        row = arrays->doubled + digit * size * tap_bytes;
    }
    terms->count = list_windows(row, size * tap_bytes, left / size, terms->terms);
    if (has_partial)
        terms->terms[terms->count++] = arrays->partial;
    else if (left % size)
        terms->terms[terms->count++] = row + (left - size) * tap_bytes;
}
