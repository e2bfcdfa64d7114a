/* Convs that are derived from another, so that a graph can fuse a neighbouring node into it. */
#ifndef PK_CONV_DERIVE_H
#define PK_CONV_DERIVE_H

#include "src/conv/conv.h"

/* A variant: a conv with other explicit padding and another border, which shares the weights and
 * their transforms. */
pk_status pk_conv_repad(pk_conv *conv, const int64_t *before, const int64_t *after,
                        pk_border border, pk_conv **result);

/* A step that enlarges an image by whole factors, before a conv or after it. */
typedef struct pk_enlargement {
    enum {
        PK_INPUT_REPEATED,    /* nearest upsampling comes first */
        PK_PHASES_OUTERMOST,  /* depth to space follows, from channels in (phase, channel) order */
        PK_CHANNELS_OUTERMOST /* or in (channel, phase) order */
    } kind;
    int64_t factors[PK_MAX_SPATIAL];
} pk_enlargement;

/* The transposed conv that equals the enlargement and `conv` with a full padding of zeros. It is
 * packed once and belongs to `conv`, so plan only its variants. The result is NULL if there is no
 * such conv, or no room for it under transform_limit. */
pk_status pk_conv_enlarged(pk_conv *conv, const pk_enlargement *how, pk_conv **result);

/* What pk_conv_enlarged has made of a conv. */
typedef struct pk_enlarged {
    struct pk_enlarged *next;
    pk_enlargement how;
    pk_conv *conv;
} pk_enlarged;

#endif
