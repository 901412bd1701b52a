/* The paths of the workspace that stay out of patches. */
#pragma once

#include "container/layer/layer.h"

/* Adds to layer->omissions. replaced has the files that the workspace shows its own version of. */
int layer_list_omissions(struct layer *layer, const struct hide_spec *hide,
                         const struct strv *replaced, struct error *err);
