/* Whether a session's work is saved on disk or in memory, and what stays when it ends. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "session/save/agent_home.h"
#include "session/save/local_settings.h"
#include "session/save/save.h"
#include "session/session.h"
#include "sessions/directory.h"

void storage_note_loss(struct session *self, const char *text)
{
	free(self->about.loss);
	self->about.loss = xstrdup(text);
	session_dir_put(self->fds[SESSION_DIR_FD], SESSION_LOSS, text, strlen(text));
	session_tell(self, text);
}

void storage_follow_config(struct session *self, const struct session_config *config)
{
	struct storage *storage = &self->storage;

	free(storage->owner_home);
	storage->owner_home = config->owner_home[0] ? xstrdup(config->owner_home) : NULL;
	if (storage->is_memory_only || (config->saves_work && !config->holds_secret))
		return;
	/* No save may still be reading when a command has the secret. */
	saver_flush(self);
	storage->is_memory_only = true;
	if (config->saves_work)
		session_tell(self, "this session has a secret's value (pass = env), so its work is "
		                   "not saved, and lasts only in memory");
}

int storage_work_fd(const struct session *self)
{
	return self->storage.is_in_memory ? self->storage.memory_fd : self->storage.disk_fd;
}

uint64_t storage_bytes_max(const struct session_limits *limits)
{
	return 2 * limits->size; /* Each changed file, and its base. */
}

static void write_counter(const struct session *self, enum session_counter counter)
{
	const struct storage *storage = &self->storage;

	if (storage->unsaved_fd >= 0)
		fd_write_at(storage->unsaved_fd, &storage->busy_periods, sizeof(uint64_t),
		            (off_t)(counter * sizeof(uint64_t)));
}

void storage_mark_unsaved(struct session *self)
{
	self->storage.busy_periods++;
	write_counter(self, COUNTER_BEGUN);
}

void storage_mark_saved(const struct session *self)
{
	if (self->saver.running.pid == 0)
		write_counter(self, COUNTER_SAVED);
}

/* The work's own files are synced, but not the names that lead to them. */
static void sync_names(const struct session *self)
{
	auto_close int about_fd =
		openat(self->fds[SESSION_DIR_FD], SESSION_ABOUT, O_RDONLY | O_CLOEXEC);

	fsync(about_fd);
	fsync(self->fds[SESSION_DIR_FD]);
	fsync(self->fds[SESSION_ACCOUNT_DIR_FD]);
}

/* No later run can resume an unnamed session. */
static int save_agent_state(const struct session *self, const struct save_spec *spec,
                            struct error *err)
{
	if (self->about.is_unnamed)
		return 0;
	TRY(local_settings_save(self->fds[SESSION_DIR_FD], spec, err));
	return agent_home_save(self->fds[SESSION_DIR_FD], self->limits.size, err);
}

/* Work that the disk does not take is the work that most needs a patch, so memory takes it. */
void storage_save(const struct session *self, const struct mirror_changes *changes,
                  bool is_complete, struct save_result *ret_result)
{
	const struct storage *storage = &self->storage;
	const struct layer_omissions *omissions = &self->layer.omissions;
	struct save_spec spec = { .mirror = self->mirror,
		                  .changes = *changes,
		                  .mirror_id = storage->mirror_id,
		                  .workspace = self->about.workspace,
		                  .hidden = omissions->hidden,
		                  .hidden_parents = omissions->hidden_parents,
		                  .denied = omissions->denied,
		                  .owner_home = storage->owner_home,
		                  .max_bytes = storage_bytes_max(&self->limits) };
	struct save_result *result = memset(ret_result, 0, sizeof(*ret_result));
	struct error err;

	if (!storage->is_memory_only)
		result->errnum = -save_work(storage->disk_fd, &spec, &result->err);
	if (!storage->is_memory_only && result->errnum == 0) {
		if (!storage->has_synced_names)
			sync_names(self);
		result->errnum = -save_agent_state(self, &spec, &result->err);
		if (is_complete) {
			write_counter(self, COUNTER_SAVED);
			fdatasync(storage->unsaved_fd); /* Or a power cut would pass for a loss. */
		}
		if (storage->is_in_memory)
			work_remove(storage->memory_fd, &err);
		scratch_mark_ignored(self, storage->disk_fd);
		return;
	}
	spec.max_bytes = 0;

	int saved = save_work(storage->memory_fd, &spec, &err);

	result->is_in_memory = saved == 0 || storage->is_in_memory;
	if (saved < 0 && result->errnum == 0)
		*result = (struct save_result){ -saved, result->is_in_memory, .err = err };
	result->is_outdated = saved < 0;
}

void storage_note_result(struct session *self, const struct save_result *result)
{
	struct storage *storage = &self->storage;
	auto_free char *apply = session_command(&self->about, "apply");

	storage->is_in_memory = result->is_in_memory;
	storage->is_outdated = result->is_outdated;
	storage->has_synced_names |= result->errnum == 0;
	storage->is_full =
		result->errnum == EDQUOT || result->errnum == ENOSPC || result->errnum == EFBIG;
	free(take_ptr(&storage->failure));
	if (storage->is_full)
		storage->failure = xasprintf(
			"this session's latest work is only in memory, and it takes no more: %s; "
			"delete large files, take the work with `%s`, %s",
			result->err.text, apply,
			result->errnum == ENOSPC ? "or free some space on the disk"
						 : "or raise `tmp_size`");
	else if (result->errnum != 0)
		storage->failure =
			xasprintf("this session's latest work is not saved: %s", result->err.text);
}

int storage_adopt_applied(struct session *self, struct error *err)
{
	struct storage *storage = &self->storage;

	free(take_ptr(&self->about.loss));
	saver_wait(self);
	if (storage->is_memory_only && storage->is_in_memory && storage->disk_fd >= 0)
		TRY(work_remove(storage->disk_fd, err));
	TRY(save_adopt_applied(storage_work_fd(self), self->mirror, err));
	/* What was too large to save may fit now. */
	if (storage->failure)
		saver_flush(self);
	return 0;
}

void storage_drop(struct session *self)
{
	struct storage *storage = &self->storage;

	saver_cancel(self);
	storage->is_memory_only = storage->is_in_memory = true;
	storage->is_full = false;
	free(take_ptr(&storage->failure));
	free(take_ptr(&self->about.loss));
	fd_close(&storage->disk_fd);
	fd_close(&storage->unsaved_fd);
	if (self->fds[SESSION_DIR_FD] >= 0)
		session_dir_remove(self->fds[SESSION_DIR_FD]);
}

/* What is only in memory goes with this process. */
static void account_for_memory(struct session *self)
{
	const struct storage *storage = &self->storage;
	struct error ignored;

	if (storage->is_outdated || session_work_is_pending(storage->memory_fd)) {
		storage_note_loss(
			self,
			storage->is_memory_only
				? "work that was only in memory (save_work = no, or pass = env) "
				  "was lost when the session ended"
				: "work that could not be saved was lost when the session ended");
	} else if (work_remove(storage->disk_fd, &ignored) == 0) {
		storage_mark_saved(self);
	}
}

static bool has_saved_files(const struct session *self)
{
	auto_work struct work work = WORK_NONE;
	struct error ignored;
	int result = work_open(self->storage.disk_fd, &work, &ignored);

	return result == 0 ? work.file_count > 0 : result != -ENOENT;
}

void storage_close(struct session *self)
{
	int dir_fd = self->fds[SESSION_DIR_FD];

	if (dir_fd < 0)
		return;
	if (self->storage.disk_fd < 0) {
		if (!session_dir_has(dir_fd, SESSION_WORK))
			session_dir_remove(dir_fd);
		return;
	}
	saver_flush(self);
	if (self->storage.is_in_memory || self->storage.is_outdated)
		account_for_memory(self);
	unlinkat(dir_fd, SESSION_USAGE, 0);
	unlinkat(dir_fd, SESSION_SOCKET, 0);
	if (self->about.loss || session_dir_has(dir_fd, SESSION_AGENT_HOME))
		return;
	if (self->about.is_unnamed
	            ? !session_work_is_pending(self->storage.disk_fd)
	            : !has_saved_files(self) && !session_dir_has(dir_fd, SESSION_SCRATCH))
		session_dir_remove(dir_fd);
}
