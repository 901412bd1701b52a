/* What `sbsh diff` is told of a layer. The agent can read it. */
#pragma once

#include "container/layer/layer.h"

/* Writes CHANGES_ABOUT. replaced has the workspace's files that the hide layer has a version of. */
int layer_describe(const struct layer *layer, const struct layer_spec *spec,
                   const struct strv *replaced, struct error *err);
