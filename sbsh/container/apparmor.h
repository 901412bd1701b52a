/* AppArmor, on hosts whose kernel has it. The profiles are in apparmor.d/. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define APPARMOR_NAMESPACE_PROFILE "sbsh-container"
#define APPARMOR_DOCKER_PROFILE "docker-agent-sandbox"

/*
 * Whether a container can be given this profile: 1 or 0. Where it cannot and is required, the
 * error names the cause and the remedy.
 */
int apparmor_offers(const char *profile, bool required, struct error *err);

/*
 * For a runner, before it clones a namespace container: the next exec by the runner or a child
 * enters the container's profile. no_new_privs would forbid that exec, which also clears the
 * parent-death signal.
 */
int apparmor_prepare(bool required, struct error *err);

/* Whether this process lacks the profile that Ubuntu asks of whoever makes a user namespace. */
bool apparmor_restricts_namespaces(void);
