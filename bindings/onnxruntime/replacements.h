/* A session may replace any constant of a model, through AddInitializer. The graph that the plugin
 * sees still has the model's own. */
#ifndef PK_ORT_REPLACEMENTS_H
#define PK_ORT_REPLACEMENTS_H

#include "model.h"

/* Whether it is certain that neither a session with those options nor a run replaces any of the
 * model's initializers. The model's graph must still exist. */
bool pk_ort_replaces_nothing(const OrtSessionOptions *session, const pk_ort_model *model);

#endif
