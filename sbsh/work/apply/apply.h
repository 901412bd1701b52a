/* Takes saved work into the real workspace, all or nothing, with the caller's own rights. */
#pragma once

#include "work/work.h"

struct apply_report {
	struct strv files; /* Those that were written or deleted. */
	struct strv branches;
	struct strv conflicts;
	struct strv notes;               /* What did not come back. */
	struct strv absent_repositories; /* Those of the agent's that the host lacks. */
};

struct apply_request {
	const struct work *work;
	int workspace_fd;
	bool markers;  /* Go on in spite of conflicts. */
	int cancel_fd; /* If it is readable when the first file is about to change, none does. */
	/* Called when all has changed, or a conflict stops it. If it fails, all is put back. */
	int (*confirm)(void *context, const struct apply_report *report, struct error *err);
	void *context;
};

/* A conflict is no failure. It first finishes a killed apply. The caller ignores SIGPIPE. */
int apply_work(const struct apply_request *request, struct error *err);
/* After an apply_work() that was killed, puts its files back unless it was confirmed. */
int apply_recover(int workspace_fd, bool was_confirmed, struct error *err);

void apply_report_pack(const struct apply_report *report, struct buf *out);
void apply_report_unpack(struct reader *in, struct apply_report *report);
void apply_report_free(struct apply_report *report);
