/* Shape arithmetic. A graph is built for known shapes, so the lists of integers that follow from
 * them are worked out while it is built, and cost a run nothing. */
#ifndef PK_ORT_INTEGERS_H
#define PK_ORT_INTEGERS_H

#include "builder.h"
#include "model.h"

/* Sets each value's most_dims. */
void pk_ort_find_dims(pk_ort_model *model);

/* The elements of the node that the current step has just added. Its `operands` inputs have theirs
 * already. `input` is its form, if it is an input of the graph. */
pk_ort_list pk_ort_evaluate(pk_ort_builder *builder, pk_node node, int operands,
                            const pk_ort_form *input);

/* Adds an int64 constant of rank 0 or 1. */
pk_node pk_ort_build_list(pk_ort_builder *builder, const pk_ort_list *list, int rank);

#endif
