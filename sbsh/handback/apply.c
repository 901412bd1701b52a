/*
 * Three processes take part in an apply, so that no one death leaves it half done:
 *
 *   the caller     only waits. If it dies before the first file changes, none does.
 *   sbsh-apply     has the caller's rights, writes the record and advances the base.
 *   its child      is the workspace's owner. It puts all back unless the record is written. If it
 *                  dies, another takes its place.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/detach.h"
#include "base/fd.h"
#include "base/text.h"
#include "handback/handback.h"
#include "handback/owner.h"
#include "handback/saved.h"
#include "work/apply/checkout.h"

#define RECORDED_NAMES_MAX 100

struct job {
	const struct session_entry *session;
	const char *log_path;
	bool only_finishes; /* What a killed apply has begun. */
	struct owner_task task;
	struct owner owner;
	struct apply_report report;
};

static void record_names(json_t *record, const char *key, const struct strv *names)
{
	struct strv first = *names;

	first.len = first.len < RECORDED_NAMES_MAX ? first.len : RECORDED_NAMES_MAX;
	record_list(record, key, &first);
}

static int record_apply(const struct job *job, struct error *err)
{
	const struct apply_report *report = &job->report;
	json_auto_t *record = record_new("apply", NULL, NULL);

	record_text(record, "owner", job->owner.account.name);
	record_number(record, "status", report->conflicts.len ? STATUS_CONFLICT : 0);
	record_number(record, "files", report->files.len);
	record_names(record, "paths", &report->files);
	record_names(record, "branches", &report->branches);
	record_names(record, "conflicts", &report->conflicts);
	return saved_record(job->session, job->log_path, record, err);
}

/* -EPIPE if the owner's process has died. */
static int hear(struct job *job, struct channel *channel, struct error *err)
{
	struct message message;

	if (channel_wait(channel, NO_DEADLINE, &message) < 0)
		return error_set(err, EPIPE, "the merge was killed");

	struct reader in = message_reader(&message);

	if (message.type == OWNER_FAILED)
		return error_msg(err, "%s", reader_str(&in));
	if (message.type == OWNER_REPORT)
		apply_report_unpack(&in, &job->report);
	return 0;
}

static int converse(struct job *job, struct channel *channel, struct error *err)
{
	struct error outcome;

	TRY(hear(job, channel, err));

	int result = record_apply(job, err);

	if (result == 0) {
		job->task.was_confirmed = true;
		channel_send(channel, OWNER_CONFIRM, NULL, NULL);
		return hear(job, channel, err);
	}
	shutdown(channel->fd, SHUT_WR);
	if (hear(job, channel, &outcome) < 0)
		error_advise(err, "%s", outcome.text);
	return result;
}

static int run_as_owner(struct job *job, struct error *err)
{
	auto_channel struct channel channel = channel_of(-1);
	pid_t pid = owner_start(&job->owner, &job->task, &channel, err);

	TRY(pid);

	int result = job->task.recovers ? hear(job, &channel, err) : converse(job, &channel, err);

	channel_close(&channel);
	waitpid(pid, NULL, 0);
	return result;
}

static int merge(struct job *job, struct error *err)
{
	int result = run_as_owner(job, err);

	if (result != -EPIPE)
		return result;
	job->task.recovers = true;
	TRY(run_as_owner(job, err));
	return job->task.was_confirmed
	               ? 0
	               : error_msg(err, "the merge was killed, and no file has changed; try again");
}

static void print_names(const char *label, const struct strv *names)
{
	auto_buf struct buf line = { 0 };

	for (size_t i = 0; i < names->len; i++) {
		buf_resize(&line, 0);
		text_add_visible(&line, names->items[i], strlen(names->items[i]));
		printf("%-8s %s\n", label, buf_str(&line));
	}
}

static void print_report(const struct job *job)
{
	const struct apply_report *report = &job->report;
	auto_free char *command = session_command(job->session, "apply --markers");

	print_names("applied", &report->files);
	print_names("branch", &report->branches);
	if (report->files.len + report->branches.len + report->conflicts.len == 0)
		puts("nothing to apply");
	fflush(stdout);
	for (size_t i = 0; i < report->notes.len; i++)
		say("%s", report->notes.items[i]);
	for (size_t i = 0; i < report->conflicts.len; i++)
		say("conflict in %s", report->conflicts.items[i]);
	if (report->conflicts.len && !job->task.request.markers)
		say("nothing has changed; have the agent run `sbsh sync`, or take the conflicts "
		    "with: %s",
		    command);
}

static void name_denied_files(struct job *job, const struct work *work)
{
	FOR_EACH(file, work->files, work->file_count)
		if (file->kind == WORK_DENIED && !work_same(&file->base, &file->work))
			strv_push(&job->report.notes,
			          xasprintf("left out, as the policy denies editing it: %s",
			                    file->path));
}

static int advance_base(const struct job *job, const struct saved *saved, struct error *err)
{
	int result = work_advance_base(saved->dir_fd, &saved->work,
	                               &job->report.absent_repositories, err);

	if (result == 0)
		result = session_applied(job->session, err);
	if (result < 0)
		error_advise(err,
		             "the work is in the workspace, but the session does not know that");
	return result;
}

static int apply_saved(struct job *job, const struct saved *saved, struct error *err)
{
	if (!streq(saved->work.workspace, job->session->workspace))
		return error_msg(err, "the saved work is for %s", saved->work.workspace);
	job->task.request.work = &saved->work;
	TRY(merge(job, err));
	name_denied_files(job, &saved->work);
	print_report(job);
	if (job->report.conflicts.len && !job->task.request.markers)
		return STATUS_CONFLICT;
	TRY(advance_base(job, saved, err));
	return job->report.conflicts.len ? STATUS_CONFLICT : 0;
}

/* An apply of no work finishes a killed one, if there is any. */
static int apply_nothing(struct job *job, struct error *err)
{
	struct work none = WORK_NONE;

	none.workspace = job->session->workspace;
	none.prefix = "";
	job->task.request.work = &none;

	int result = checkout_has_begun(none.workspace) ? merge(job, err) : 0;

	job->task.request.work = NULL;
	if (result == 0 && (!job->only_finishes || job->report.files.len > 0))
		print_report(job);
	return result;
}

static int run(struct job *job, struct error *err)
{
	auto_saved struct saved saved = SAVED_NONE;
	auto_buf struct buf notes = { 0 };

	TRY(owner_find(job->session->workspace, &job->owner, err));
	if (job->only_finishes)
		return apply_nothing(job, err);

	int result = saved_open(job->session, &saved, &notes, err);

	fputs(buf_str(&notes), stderr);
	TRY(result);
	result = saved.work.workspace ? apply_saved(job, &saved, err) : apply_nothing(job, err);
	/* After a loss, an empty session is no proof that the agent did nothing. */
	return result == 0 && job->session->loss && work_is_empty(&saved.work) ? STATUS_FAILED
	                                                                       : result;
}

static _Noreturn void run_detached(struct job *job)
{
	struct error err;

	process_detach("sbsh-apply");

	int result = run(job, &err);

	if (result < 0)
		say("%s", err.text);
	fflush(stdout);
	_exit(result < 0 ? STATUS_FAILED : result);
}

static int start(struct job *job, struct error *err)
{
	int lifeline[2];
	int status;

	fflush(stdout);
	signal(SIGCHLD, SIG_DFL);
	if (pipe2(lifeline, O_CLOEXEC) < 0)
		return error_set(err, errno, "cannot start the apply");

	auto_close int cancel_fd = lifeline[0];
	auto_close int held_fd = lifeline[1];
	pid_t pid = fork();

	if (pid == 0) {
		fd_close(&held_fd);
		job->task.request.cancel_fd = cancel_fd;
		job->owner.workspace_fd = -1;
		run_detached(job);
	}
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return error_set(err, errno, "cannot run the apply");
	return WIFEXITED(status) ? WEXITSTATUS(status)
	                         : error_msg(err, "the apply was killed; run it again");
}

int handback_apply(const struct session_entry *session, const char *log_path, bool markers,
                   struct error *err)
{
	return start(&(struct job){ session, log_path, .task.request.markers = markers }, err);
}

int handback_finish_killed(const struct session_entry *session, const char *log_path,
                           struct error *err)
{
	if (!checkout_has_begun(session->workspace))
		return 0;
	return start(&(struct job){ session, log_path, .only_finishes = true }, err);
}
