/* A quicker way through the sharp filter, for steady calls of a few dozen real samples.
 *
 * In such a call, a pk_fir spends more on being ready for any length and any samples than on its
 * transforms. The shortcut runs the same uniformly partitioned transforms with none of that, and so
 * takes only whole blocks of even loudness. It leaves any other call to the pk_fir, which it first
 * brings up to date from its own history. */
#ifndef PK_RESAMPLE_SHORTCUT_H
#define PK_RESAMPLE_SHORTCUT_H

#include "src/resample/design.h"

enum { PK_SHORTCUT_FRAMES = 256 }; /* the most that it filters in a call */

typedef struct pk_shortcut pk_shortcut;

/* For the last stage, with these taps and calls of `block` frames. It leaves `*shortcut` as it is
 * where they do not suit. */
pk_status pk_shortcut_create(const pk_resampler_design *design, const float *taps, int64_t block,
                             pk_shortcut **shortcut);

/* These two accept NULL. */
void pk_shortcut_destroy(pk_shortcut *shortcut);
void pk_shortcut_reset(pk_shortcut *shortcut);

/* Returns whether it has filtered the chunk; if not, `fir` is ready to. With no input, it only
 * readies `fir`. The output is dense in time, and has room for the filter's tail. */
bool pk_shortcut_run(pk_shortcut *shortcut, pk_fir *fir, const pk_fir_chunk *chunk);

#endif
