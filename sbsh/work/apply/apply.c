#include "work/apply/apply.h"

#include <poll.h>

#include "work/apply/branches.h"
#include "work/apply/merge.h"

struct apply {
	const struct apply_request *request;
	struct checkout checkout;
	struct host_repositories repositories;
	struct branches *branches; /* For each repository. */
	size_t moved_count;        /* Of those. */
	struct apply_report report;
};

static int prepare_branches(struct apply *self, struct error *err)
{
	self->branches = xcalloc(self->repositories.len, sizeof(*self->branches));
	for (size_t i = 0; i < self->repositories.len; i++) {
		const struct host_repository *repository = &self->repositories.items[i];

		if (!repository->git_dir)
			strv_add(&self->report.absent_repositories, repository->name);
		TRY(branches_prepare(&self->branches[i], &self->repositories.sandbox, repository,
		                     self->request->work, &self->report.notes, err));
	}
	return 0;
}

static int move_branches(struct apply *self, struct error *err)
{
	for (; self->moved_count < self->repositories.len; self->moved_count++) {
		const struct branches *branches = &self->branches[self->moved_count];
		const char *repository = branches->commits.repository->name;

		TRY(branches_move(branches, err));
		for (size_t i = 0; i < branches->moved.len; i++)
			strv_push(&self->report.branches,
			          xasprintf("%s%s%s", branches->moved.items[i],
			                    *repository ? " in " : "", repository));
	}
	return 0;
}

static int change_workspace(struct apply *self, const struct merge *merge, struct error *err)
{
	const struct apply_request *request = self->request;

	TRY(checkout_stage(&self->checkout, merge->files, merge->paths.len, merge->content_fd,
	                   err));
	for (size_t i = 0; i < self->repositories.len; i++)
		TRY(branches_import(&self->branches[i], request->work, err));
	if (poll(&(struct pollfd){ .fd = request->cancel_fd, .events = POLLIN }, 1, 0) != 0)
		return error_msg(err, "the apply was interrupted");
	TRY(checkout_swap(&self->checkout, err));
	strv_add_all(&self->report.files, &merge->paths);
	strv_sort_unique(&self->report.files);
	return move_branches(self, err);
}

static int run(struct apply *self, struct error *err)
{
	const struct apply_request *request = self->request;
	auto_merge struct merge merge = { .content_fd = -1 };

	TRY(checkout_lock(request->workspace_fd, &self->checkout, err));
	strv_add_all(&self->report.files, &self->checkout.finished);
	if (self->report.files.len > 0)
		strv_add(&self->report.notes,
		         "an earlier apply was killed, and has now been finished");
	TRY(host_repositories_open(request->work, &self->repositories, err));
	TRY(prepare_branches(self, err));
	TRY(merge_work(&self->repositories, request->work, request->workspace_fd, &merge, err));
	strv_add_all(&self->report.notes, &merge.notes);
	strv_add_all(&self->report.conflicts, &merge.conflicts);
	if (merge.conflicts.len == 0 || request->markers)
		TRY(change_workspace(self, &merge, err));
	TRY(request->confirm(request->context, &self->report, err));
	return checkout_commit(&self->checkout, err);
}

/* The files go first, since moving a branch back needs the room that they free. */
static void put_back(struct apply *self, struct error *err)
{
	const char *outcome =
		self->checkout.finished.len > 0
			? "an earlier apply was finished, and nothing else has changed"
			: "nothing has changed";
	struct error stuck;
	int result = checkout_close(&self->checkout, &stuck);

	while (result == 0 && self->moved_count > 0)
		result = branches_move_back(&self->branches[--self->moved_count], &stuck);
	error_advise(err, "%s", result < 0 ? stuck.text : outcome);
}

int apply_work(const struct apply_request *request, struct error *err)
{
	struct apply self = { .request = request, .repositories.sandbox = GIT_SANDBOX_NONE };
	int result = run(&self, err);

	if (result < 0)
		put_back(&self, err);
	else
		result = checkout_close(&self.checkout, err);
	for (size_t i = 0; self.branches && i < self.repositories.len; i++)
		branches_free(&self.branches[i]);
	free(self.branches);
	host_repositories_close(&self.repositories);
	apply_report_free(&self.report);
	return result;
}

int apply_recover(int workspace_fd, bool was_confirmed, struct error *err)
{
	struct checkout checkout;
	int result = checkout_resume(workspace_fd, &checkout, err);

	if (result == 0 && was_confirmed)
		result = checkout_commit(&checkout, err);

	int closed = checkout_close(&checkout, err);

	return result < 0 ? result : closed;
}

void apply_report_pack(const struct apply_report *report, struct buf *out)
{
	pack_strv(out, &report->files);
	pack_strv(out, &report->branches);
	pack_strv(out, &report->conflicts);
	pack_strv(out, &report->notes);
	pack_strv(out, &report->absent_repositories);
}

void apply_report_unpack(struct reader *in, struct apply_report *report)
{
	reader_strv(in, &report->files);
	reader_strv(in, &report->branches);
	reader_strv(in, &report->conflicts);
	reader_strv(in, &report->notes);
	reader_strv(in, &report->absent_repositories);
}

void apply_report_free(struct apply_report *report)
{
	strv_free(&report->files);
	strv_free(&report->branches);
	strv_free(&report->conflicts);
	strv_free(&report->notes);
	strv_free(&report->absent_repositories);
}
