/* When a session falls idle, and when and how it ends. */
#include "base/clock.h"
#include "base/fd.h"
#include "session/session.h"
#include "sessions/directory.h"

/* How often the files of a busy session are counted. */
#define USAGE_CHECK_MS 1000

bool lifetime_is_empty(const struct session *self)
{
	struct layer_usage usage = layer_usage(&self->layer);

	return usage.files == 0 && usage.bytes == 0 && !mirroring_has_changes(self);
}

void lifetime_leave(struct session *self, const char *why)
{
	if (self->why_leaving)
		return;
	self->why_leaving = why;
	if (session_is_kept(self))
		session_dir_remove(self->fds[SESSION_DIR_FD]);
	fd_close(&self->fds[SESSION_LISTENER_FD]);
	fd_close(&self->fds[SESSION_DIR_FD]);
	fd_close(&self->layer.reset_fd);
	clients_revoke_reservations(self);
}

void lifetime_start_idling(struct session *self)
{
	uint64_t keep_for_ms = self->limits.keep_for_ms;

	self->is_busy = false;
	self->idle_until = keep_for_ms ? clock_deadline(keep_for_ms) : NO_DEADLINE;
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
	mirror_doubt_view(self->mirror);
	mirror_trim(self->mirror);
	lifetime_start_idling(self);
	if (self->overlays.is_outdated)
		overlays_invalidate(self);
}

void lifetime_advance(struct session *self)
{
	if (self->is_busy && clients_count(self, CLIENT_RUNNING) == 0)
		fall_idle(self);
	if (self->is_busy && clock_ms_until(self->next_usage_check) == 0) {
		check_usage(self);
		siblings_share_memory(self);
	}
	if (self->is_busy)
		return;
	if (self->must_stop ||
	    (!session_is_kept(self) && self->name && clients_count(self, CLIENT_RESERVED) == 0))
		lifetime_leave(self, "stopped");
	if (clock_ms_until(self->idle_until) == 0)
		lifetime_leave(self, "keep_for");
}

void lifetime_end(struct session *self)
{
	struct layer_usage usage = layer_usage(&self->layer);
	struct error ignored;

	if (!session_is_kept(self) || lifetime_is_empty(self))
		return;

	json_auto_t *record = record_fields("drop");

	record_text(record, "session", self->name[0] ? self->name : NULL);
	record_text(record, "why", self->why_leaving);
	record_number(record, "files", usage.files);
	record_number(record, "bytes", usage.bytes);
	logger_append(&self->log, record, &ignored);
}
