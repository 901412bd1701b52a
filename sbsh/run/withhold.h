/* The files that no container may see: secrets, the patch, logs and their state. */
#pragma once

#include "run/engine.h"

/* Adds them as absolute globs. */
void withhold_list(const struct engine *engine, const struct profile *profile, struct strv *globs);
