/*
 * The view shows the host's objects, and the host may rewrite its history and prune them. So the
 * last commits that a held repository builds on are copied into it, as a pack that is saved too.
 */
#pragma once

#include "session/view/mirror.h"

/* Returns whether it has written to the view. Failure is silent, and costs only the protection. */
bool pin_histories(struct mirror *mirror);
