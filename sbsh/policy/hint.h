/* When a command fails on a place that the policy restricts, one line names the key. */
#pragma once

#include "base/buf.h"
#include "policy/profile.h"

/* What the runner has seen in the command's error output. */
enum sign {
	SIGN_READ_ONLY = 1 << 0,
	SIGN_FULL = 1 << 1,
	SIGN_DENIED = 1 << 2,
	SIGN_NOT_EXECUTED = 1 << 3,
	SIGN_TMP = 1 << 4,
	SIGN_UNMAPPED = 1 << 5,
	SIGN_NO_HOST = 1 << 6,
};

/* The hint for a command that ended with this status, or NULL. The caller frees it. */
char *hint_for(const struct profile *profile, uint32_t signs, uint32_t status);
