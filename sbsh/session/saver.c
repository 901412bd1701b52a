/*
 * Saves the work in a child process, so that no caller waits for the disk. The child has its own
 * copy of the list of changes, and finishes even if the session is killed.
 */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "session/save/agent_home.h"
#include "session/session.h"

/* While commands run. */
#define SAVE_PERIOD_MS 3000
/* After the last has ended, for writes that no watch reports. */
#define RECHECK_MS 1000
#define RETRY_MS 30000
/* Savers that are killed in a row, before that counts as a failure. */
#define KILLS_MAX 3

static void await_exit(const struct save_process *process)
{
	if (process->pid > 0)
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){ process->channel.fd, 0, 0 }, 1, -1));
}

/* An earlier list must not be saved over a later one. */
static _Noreturn void be_saver(struct session *self, const struct mirror_changes *changes,
                               struct channel *parent)
{
	bool is_complete = clients_count(self, CLIENT_RUNNING) == 0;
	auto_buf struct buf report = { 0 };
	struct save_result result;

	prctl(PR_SET_NAME, "sbsh-save");
	clients_close_all(self);
	await_exit(&self->saver.running);
	await_exit(&self->saver.queued);
	storage_save(self, changes, is_complete, &result);
	buf_add(&report, &result, sizeof(result));
	channel_send(parent, SESSION_DONE, &report, NULL);
	_exit(0);
}

static void reap(struct save_process *process)
{
	TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
	channel_close(&process->channel);
	process->pid = 0;
}

static void stop(struct save_process *process)
{
	if (process->pid > 0 && kill(process->pid, SIGKILL) == 0)
		reap(process);
}

static void conclude(struct session *self, uint64_t serial, const struct save_result *result)
{
	storage_note_result(self, result);
	self->saver.finished = serial;
	self->saver.is_dirty |= result->errnum != 0;
	if (result->errnum != 0 && !self->is_busy)
		self->saver.next_save = clock_deadline(RETRY_MS);
}

static int fork_saver(struct session *self, const struct mirror_changes *changes, struct error *err)
{
	struct saver *saver = &self->saver;
	struct save_process process = { .serial = saver->started };
	auto_channel struct channel childs_end = channel_of(-1);

	if (channel_pair(&process.channel, &childs_end) < 0)
		return error_set(err, errno, "cannot start saving");
	if ((process.pid = fork()) == 0)
		be_saver(self, changes, &childs_end);
	if (process.pid < 0) {
		int result = error_set(err, errno, "cannot start saving");

		channel_close(&process.channel);
		return result;
	}
	stop(&saver->queued);
	*(saver->running.pid > 0 ? &saver->queued : &saver->running) = process;
	return 0;
}

static int list_and_fork(struct session *self, struct error *err)
{
	struct saver *saver = &self->saver;
	auto_mirror_changes struct mirror_changes changes = { 0 };

	TRY(mirror_list_changes(self->mirror, &changes, err));
	if (changes.len == 0 && saver->is_blank && !agent_home_is_used()) {
		if (!saver->is_dirty)
			storage_mark_saved(self);
		return 0;
	}
	saver->started++;
	saver->is_blank = changes.len == 0;
	return fork_saver(self, &changes, err);
}

uint64_t saver_start(struct session *self)
{
	struct saver *saver = &self->saver;
	struct save_result failure = { .is_outdated = true };

	if (!saver->is_dirty || !self->storage.is_restored)
		return saver->started;
	saver->is_dirty = clients_count(self, CLIENT_RUNNING) > 0;
	failure.errnum = -list_and_fork(self, &failure.err);
	if (failure.errnum != 0) {
		saver_wait(self);
		saver->is_blank = false;
		failure.is_in_memory = self->storage.is_in_memory;
		conclude(self, saver->started, &failure);
	}
	return saver->started;
}

uint64_t saver_start_thorough(struct session *self, enum mirror_doubt when)
{
	struct saver *saver = &self->saver;

	if (saver->needs_rescan && self->storage.is_restored &&
	    mirror_doubt_view(self->mirror, when)) {
		saver->is_dirty = true;
		saver->needs_rescan = self->is_busy;
	}
	saver->is_dirty |= saver->next_save != NO_DEADLINE && self->storage.is_restored;
	saver->next_save = self->is_busy ? clock_deadline(SAVE_PERIOD_MS) : NO_DEADLINE;
	return saver_start(self);
}

void saver_hear(struct session *self)
{
	struct saver *saver = &self->saver;
	struct save_result result = { EINTR, self->storage.is_in_memory, .is_outdated = true };
	uint64_t serial = saver->running.serial;
	struct message report;
	bool has_report = channel_wait(&saver->running.channel, NO_DEADLINE, &report) == 0 &&
	                  report.body.len == sizeof(result);

	if (has_report)
		memcpy(&result, report.body.data, sizeof(result));
	else
		error_format(&result.err, 0, "the process that saves it was killed");
	reap(&saver->running);
	saver->running = saver->queued;
	saver->queued.pid = 0;
	saver->kills = has_report ? 0 : saver->kills + 1;
	saver->is_blank = saver->is_blank && result.errnum == 0;
	if (has_report || saver->kills >= KILLS_MAX) {
		conclude(self, serial, &result);
	} else if (saver->running.pid == 0) {
		saver->is_dirty = true;
		saver_start(self);
	}
}

void saver_wait(struct session *self)
{
	while (self->saver.running.pid > 0)
		saver_hear(self);
}

void saver_flush(struct session *self)
{
	saver_start_thorough(self, DOUBT_IF_DUE);
	saver_wait(self);
}

void saver_cancel(struct session *self)
{
	stop(&self->saver.queued);
	stop(&self->saver.running);
	self->saver.finished = self->saver.started;
	self->saver.is_blank = false;
}

void saver_begin_command(struct session *self)
{
	self->saver.is_dirty = self->saver.needs_rescan = true;
	if (self->is_busy)
		return;
	self->saver.next_save = clock_deadline(SAVE_PERIOD_MS);
	storage_mark_unsaved(self);
}

void saver_end_command(struct session *self)
{
	if (clients_count(self, CLIENT_RUNNING) == 0)
		self->saver.next_save = clock_deadline(RECHECK_MS);
	if (!self->storage.is_memory_only)
		saver_start(self);
}

uint64_t saver_deadline(const struct session *self)
{
	return self->storage.is_memory_only || self->saver.running.pid > 0 ? NO_DEADLINE
	                                                                   : self->saver.next_save;
}
