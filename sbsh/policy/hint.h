/* When a command fails on a place that the policy restricts, one line names the key. */
#pragma once

#include "base/buf.h"
#include "policy/profile.h"

/* Adds to *signs what a stretch of the command's error output suggests. */
void hint_scan(const char *data, size_t len, uint32_t *signs);

/* The hint for a command that ended with this status, or NULL. The caller frees it. */
char *hint_for(const struct profile *profile, uint32_t signs, uint32_t status);
