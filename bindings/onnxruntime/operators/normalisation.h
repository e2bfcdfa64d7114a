/* Batch normalisation for inference, alone or after a convolution. */
#ifndef PK_ORT_NORMALISATION_H
#define PK_ORT_NORMALISATION_H

#include "arguments.h"

/* Whether a batch normalisation is for inference, with constants for that many channels. */
bool pk_ort_is_affine(const pk_ort_node *norm, int64_t channels);

/* Adds a convolution of `input` and its normalisation, as one step where that loses nothing. */
pk_node pk_ort_add_normalised_conv(pk_ort_reader *reader, pk_conv_desc desc, pk_node input,
                                   const pk_ort_node *norm);

void pk_ort_read_normalisation(pk_ort_reader *reader);

#endif
