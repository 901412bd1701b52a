/* The session that a command's flags name. */
#pragma once

#include "ctl/policy/subject.h"
#include "ctl/session/flags.h"

struct target {
	struct session_entry session; /* Borrows from list and denied. */
	struct session_list list;
	struct subject subject; /* With --user. */
	struct strv denied;
};

/* The target starts zeroed, and is to be freed whatever the result. */
int target_find(const struct session_flags *flags, struct target *target, struct error *err);
/*
 * An account's own processes write down its sessions' workspaces. So root applies only
 * where the policy or --dir says.
 */
int target_check_workspace(const struct session_flags *flags, const struct target *target,
                           struct error *err);
void target_free(struct target *target);

#define auto_target __attribute__((cleanup(target_free)))
