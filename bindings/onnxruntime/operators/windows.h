/* What the float and the quantized forms of convolution and pooling share. */
#ifndef PK_ORT_WINDOWS_H
#define PK_ORT_WINDOWS_H

#include "arguments.h"

/* The attributes that every window has, to start an operator's list. */
#define PK_ORT_WINDOW "auto_pad kernel_shape pads strides "

/* The geometry and the weights of the node being read. */
pk_conv_desc pk_ort_describe_conv(pk_ort_reader *reader, const pk_ort_tensor *weights,
                                  bool transposed);

/* Packs the weights, under the session's transform_limit. NULL after declining. */
pk_conv *pk_ort_pack(pk_ort_reader *reader, const pk_conv_desc *desc);

/* Packs the weights, and adds the step. A layer that would lose in any layout is claimed only
 * beside others. */
pk_node pk_ort_add_conv(pk_ort_reader *reader, const pk_conv_desc *desc, pk_node input);

pk_ort_step pk_ort_describe_pool(pk_ort_reader *reader, pk_pool_kind kind, bool global);

#endif
