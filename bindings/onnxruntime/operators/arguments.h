/* A node's attributes and constant inputs. What cannot be read declines the node. */
#ifndef PK_ORT_ARGUMENTS_H
#define PK_ORT_ARGUMENTS_H

#include "reader.h"

/* A constant's tensor, which is all zeros if the node has been declined. */
pk_ort_tensor pk_ort_constant_of(pk_ort_reader *reader, const pk_ort_value *value);

/* The elements of a constant that has that type and count; NULL after declining. */
const void *pk_ort_elements(pk_ort_reader *reader, const pk_ort_value *value, pk_type type,
                            int64_t count);

/* A constant float32 of one element, or the fallback when `value` is NULL. */
float pk_ort_scalar(pk_ort_reader *reader, const pk_ort_value *value, float fallback);

int64_t pk_ort_int(const pk_ort_node *node, const char *name, int64_t fallback);
float pk_ort_float(const pk_ort_node *node, const char *name, float fallback);

/* Whether a string attribute has that text; one that is not there has the fallback. */
bool pk_ort_says(const pk_ort_node *node, const char *name, const char *fallback, const char *text);

/* The index of a string attribute's text among `count` names, or -1. The first is the default. */
int pk_ort_choice(const pk_ort_node *node, const char *name, const char *const *names, int count);

/* Reads a list of integers that a node has as an attribute or as a constant input, depending on its
 * opset. A NULL name or an input of -1 rules out that form. */
pk_ort_list pk_ort_ints_of(pk_ort_reader *reader, const pk_ort_node *node, const char *name,
                           int input);

static inline pk_ort_list pk_ort_ints(pk_ort_reader *reader, const char *name, int input) {
    return pk_ort_ints_of(reader, reader->node, name, input);
}

/* Copies a list into a node's dims or axes, and sets its count. */
void pk_ort_take_list(pk_ort_reader *reader, pk_ort_list list, pk_node_desc *desc, int64_t *field);

static inline bool pk_ort_is_computed(const pk_ort_node *node, int input) {
    return pk_ort_input(node, input) && !node->inputs[input]->constant;
}

/* As pk_ort_map, for a step whose expander also takes one or two of the node's inputs as lists. */
void pk_ort_map_with_lists(pk_ort_reader *reader, pk_ort_step step, int first, int count);

/* For such an expander: moves its one list into the node's dims. */
void pk_ort_take_dims(pk_ort_builder *builder, pk_node_desc *desc);

#endif
