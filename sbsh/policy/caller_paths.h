/* Where the variables of whoever runs agent-sandbox say that toolchains are. sbshd has none. */
#pragma once

#include "policy/profile.h"

/* NULL if it is unset or empty, or if the caller's variables have no say for this profile. */
const char *caller_variable(const struct profile *profile, const char *name);

/*
 * For a glob relative to the home: the absolute glob, under CARGO_HOME or the like if that is set.
 * The caller frees it.
 */
NEVER_NULL char *caller_locate(const struct profile *profile, const char *in_home);

/* The virtual or conda environment that the variable names, or NULL. The caller frees it. */
char *caller_environment(const struct profile *profile, const char *variable);
/* The installation of Python outside /usr that such an environment runs, or NULL. Likewise. */
char *caller_base_python(const char *environment);

/* Whether the modes alone, without any group, let the account read the path. */
bool account_reaches(const struct profile *profile, const char *path);
