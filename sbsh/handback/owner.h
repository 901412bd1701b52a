/* The process that changes the workspace, with the rights of its owner and no others. */
#pragma once

#include "policy/account.h"
#include "wire/channel.h"
#include "work/apply/apply.h"

struct owner {
	int workspace_fd;
	mode_t workspace_mode;
	struct account account;
};

enum owner_message {
	OWNER_REPORT,  /* A struct apply_report. All is put back unless OWNER_CONFIRM follows. */
	OWNER_CONFIRM, /* To the process. */
	OWNER_DONE,
	OWNER_FAILED, /* The error's text. */
};

/* Locks the workspace. Refuses one of root's, and another's unless the caller is root. */
int owner_find(const char *workspace, struct owner *owner, struct error *err);

struct owner_task {
	struct apply_request request; /* Its work, markers and cancel_fd count. */
	bool recovers;                /* Run apply_recover() in place of apply_work(). */
	bool was_confirmed;
};

/* Returns the pid. */
pid_t owner_start(const struct owner *owner, const struct owner_task *task,
                  struct channel *ret_channel, struct error *err);
