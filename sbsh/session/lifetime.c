/* When a session falls idle, and when and how it ends. */
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "session/git/pin.h"
#include "session/session.h"

/* How often the files of a busy session are counted. */
#define USAGE_CHECK_MS 1000
#define EXPIRY_RETRY_MS 60000

bool lifetime_is_empty(const struct session *self)
{
	struct layer_usage usage = layer_usage(&self->layer);

	return usage.files == 0 && usage.bytes == 0 && !mirroring_has_changes(self);
}

static void free_name(struct session *self, const char *why)
{
	self->why_leaving = why;
	fd_close(&self->fds[SESSION_LISTENER_FD]);
	fd_close(&self->fds[SESSION_DIR_FD]);
	clients_revoke_reservations(self);
}

void lifetime_leave(struct session *self, const char *why)
{
	if (self->why_leaving)
		return;
	if (session_is_kept(self))
		saver_start_thorough(self, DOUBT_ALWAYS);
	storage_close(self);
	free_name(self, why);
}

void lifetime_reset(struct session *self)
{
	if (self->why_leaving)
		return;
	storage_drop(self);
	free_name(self, "reset");
}

void lifetime_start_idling(struct session *self)
{
	uint64_t keep_for_ms = self->limits.keep_for_ms;

	self->is_attended = false;
	self->idle_until = keep_for_ms ? clock_deadline(keep_for_ms) : NO_DEADLINE;
}

bool lifetime_has_only_jobs(const struct session *self)
{
	size_t jobs = jobs_count_running(self);

	return jobs > 0 && jobs == clients_count(self, CLIENT_RUNNING);
}

static void end_jobs_if_due(struct session *self)
{
	if (self->why_leaving)
		jobs_end_all(self, "the session was reset");
	else if (self->must_stop)
		jobs_end_all(self, "the session was stopped");
	else if (!self->is_attended && clock_ms_until(self->idle_until) == 0)
		jobs_end_all(self, "the session had no command for as long as keep_for");
}

static void check_usage(struct session *self)
{
	siblings_publish_usage(self);
	mirror_mask_new(self->mirror);
	self->next_usage_check = clock_deadline(USAGE_CHECK_MS);
}

static void fall_idle(struct session *self)
{
	check_usage(self);
	mirror_note_activity(self->mirror);
	clients_close_inside(self);
	if (self->lost_client)
		saver_end_command(self);
	self->is_busy = false;
	if (self->overlays.is_outdated)
		overlays_invalidate(self);
}

/* Work that could not be saved stays in memory for as long as it takes. */
static void expire(struct session *self)
{
	saver_flush(self);
	if (self->storage.failure)
		self->idle_until = clock_deadline(MAX(self->limits.keep_for_ms, EXPIRY_RETRY_MS));
	else
		lifetime_leave(self, "keep_for");
}

/* No caller waits for this: the line's end has been answered. */
static void pin_history(struct session *self)
{
	if (!session_is_kept(self) || self->why_leaving || !pin_histories(self->mirror))
		return;
	self->saver.is_dirty = true;
	saver_start(self);
}

void lifetime_advance(struct session *self)
{
	if (self->is_attended && clients_count(self, CLIENT_RUNNING) == jobs_count_running(self)) {
		lifetime_start_idling(self);
		pin_history(self);
	}
	end_jobs_if_due(self);
	if (self->is_busy && clients_count(self, CLIENT_RUNNING) == 0)
		fall_idle(self);
	if (self->is_busy && clock_ms_until(self->next_usage_check) == 0) {
		check_usage(self);
		siblings_share_memory(self);
	}
	if (clock_ms_until(saver_deadline(self)) == 0)
		saver_start_thorough(self, DOUBT_IF_DUE);
	if (self->is_busy)
		return;
	if (self->mirror && self->saver.running.pid == 0)
		mirror_trim(self->mirror);
	if (self->must_stop || (!session_is_kept(self) && self->about.name &&
	                        clients_count(self, CLIENT_RESERVED) == 0))
		lifetime_leave(self, "stopped");
	if (clock_ms_until(self->idle_until) == 0)
		expire(self);
}

static int connect_log(void *mounts, struct error *err)
{
	return mounts_connect_log(mounts, err);
}

void lifetime_record_drop(struct session *self, const char *why, const struct layer_usage *usage)
{
	json_auto_t *record = record_fields("drop");
	struct error ignored; /* Nobody is there to be told. */

	record_text(record, "session", self->about.name[0] ? self->about.name : NULL);
	record_text(record, "why", why);
	if (usage) {
		record_number(record, "files", usage->files);
		record_number(record, "bytes", usage->bytes);
	}
	/* The logger may have been replaced since the last command brought a connection. */
	self->log.connect = connect_log;
	self->log.context = &self->layer.mounts;
	if (logger_reconnect(&self->log, &ignored) < 0)
		self->log.connect = NULL;
	logger_append(&self->log, record, &ignored);
}

void lifetime_end(struct session *self)
{
	struct layer_usage usage = layer_usage(&self->layer);

	if (session_is_kept(self) && self->storage.is_restored && !lifetime_is_empty(self))
		lifetime_record_drop(self, self->why_leaving, &usage);
}
