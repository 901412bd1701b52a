#pragma once

#include "policy/policy.h"

/* Has the preset dev show the repository around the workspace, unless its top is a home or /etc. */
void repository_offer(struct policy *policy, const char *workspace);
