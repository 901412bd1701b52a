/* Where a session's work is saved, and what a new process finds of the last one's. */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/save/save.h"
#include "session/session.h"
#include "sessions/directory.h"
#include "wire/home_files.h"

#define HOME_DEPTH_MAX 8

static int open_work_dir(int dir_fd)
{
	mkdirat(dir_fd, SESSION_WORK, 0700);
	return dir_open(dir_fd, SESSION_WORK, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
}

/* Under Docker's userns-remap the agent has other ids than under the namespace backend. */
static int take_over(int dir_fd, const char *name)
{
	auto_strv struct strv names = { 0 };

	if (fchownat(dir_fd, name, geteuid(), getegid(), AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;

	auto_close int fd = dir_open(dir_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);

	if (fd >= 0)
		TRY(dir_list(fd, ".", &names));
	for (size_t i = 0; i < names.len; i++)
		if (!streq(names.items[i], SESSION_SOCKET))
			TRY(take_over(fd, names.items[i]));
	return 0;
}

static void note_loss(struct session *self, const char *text)
{
	free(self->about.loss);
	self->about.loss = xstrdup(text);
	session_dir_put(self->fds[SESSION_DIR_FD], SESSION_LOSS, text, strlen(text));
	session_tell(self, text);
}

static void read_markers(struct session *self)
{
	int dir_fd = self->fds[SESSION_DIR_FD];
	auto_free char *loss = session_dir_loss(dir_fd, false);
	bool is_new_loss = loss && !session_dir_has(dir_fd, SESSION_LOSS);

	if (unlinkat(dir_fd, SESSION_USAGE, 0) == 0 || is_new_loss)
		lifetime_record_drop(self, "lost", NULL);
	if (loss)
		note_loss(self, loss);
	if (unlinkat(dir_fd, SESSION_SCRATCH, 0) == 0)
		session_tell(self,
		             "this session has been restarted, and its /tmp and ignored files, "
		             "such as installed dependencies, have gone");
}

static int open_disk(struct session *self)
{
	struct storage *storage = &self->storage;
	int dir_fd = self->fds[SESSION_DIR_FD];
	struct stat dir;

	if (fstat(dir_fd, &dir) == 0 && dir.st_uid != geteuid())
		TRY(take_over(dir_fd, "."));
	TRY(storage->disk_fd = open_work_dir(dir_fd));
	read_markers(self);
	storage->unsaved_fd = openat(dir_fd, SESSION_UNSAVED,
	                             O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	return storage->unsaved_fd < 0 ? -errno : 0;
}

int storage_open(struct session *self, struct error *err)
{
	struct storage *storage = &self->storage;
	int result = storage->memory_fd = open_work_dir(AT_FDCWD);

	arc4random_buf(&storage->mirror_id, sizeof(storage->mirror_id));
	storage->is_memory_only = storage->is_in_memory = !session_is_kept(self);
	if (result >= 0 && session_is_kept(self))
		result = open_disk(self);
	return result < 0 ? error_set(err, -result, "cannot open the session's saved work") : 0;
}

static int set_aside(struct session *self, struct error *err)
{
	int dir_fd = self->fds[SESSION_DIR_FD];
	auto_free char *dir = session_dir_path(dir_fd);
	auto_free char *name = xasprintf(SESSION_ASIDE ".%jd", (intmax_t)time(NULL));
	auto_free char *text = xasprintf("%s; it is set aside in %s/%s", err->text, dir, name);

	note_loss(self, text);
	fd_close(&self->storage.disk_fd);
	if (renameat(dir_fd, SESSION_WORK, dir_fd, name) < 0 ||
	    (self->storage.disk_fd = open_work_dir(dir_fd)) < 0)
		return error_set(err, errno, "cannot set damaged work aside");
	return 0;
}

static int restore(struct session *self, struct error *err)
{
	auto_work struct work work = WORK_NONE;

	TRY(work_open(self->storage.disk_fd, &work, err));
	if (!streq(work.workspace, self->about.workspace)) {
		error_format(err, 0, "the saved work is another workspace's");
		return -EBADMSG;
	}
	mirroring_make_room(self);

	int result = save_restore(&work, self->mirror, err);

	mirroring_fit(self);
	if (result < 0)
		return result == -EBADMSG ? result : -EIO;
	return save_adopt_applied(self->storage.disk_fd, self->mirror, err) < 0 ? -EIO : 0;
}

int storage_restore(struct session *self, struct error *err)
{
	if (self->storage.is_restored)
		return 0;

	int result = session_is_kept(self) ? restore(self, err) : -ENOENT;
	auto_free char *remedy = session_command(&self->about, "apply");

	if (result == -EBADMSG) {
		TRY(set_aside(self, err));
	} else if (result < 0 && result != -ENOENT) {
		error_advise(err, "the saved work is whole, and `%s` takes it", remedy);
		return result;
	}
	self->saver.is_blank = result < 0;
	self->storage.is_restored = true;
	return 0;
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

static void mark_scratch(const struct session *self)
{
	int dir_fd = self->fds[SESSION_DIR_FD];

	if (dir_fd >= 0 && !session_dir_has(dir_fd, SESSION_SCRATCH))
		file_create(dir_fd, SESSION_SCRATCH, 0600, "");
}

static void mark_ignored_files(const struct session *self, int work_fd)
{
	auto_work struct work work = WORK_NONE;
	struct error ignored;

	if (work_open(work_fd, &work, &ignored) == 0 && work.omitted[OMITTED_IGNORED].len > 0)
		mark_scratch(self);
}

/* What init puts in the home is made again, and so is no loss. */
static bool holds_agents_file(const char *path, unsigned depth_left)
{
	auto_strv struct strv names = { 0 };
	struct stat st;

	if (lstat(path, &st) < 0)
		return false;
	if (!S_ISDIR(st.st_mode))
		return S_ISREG(st.st_mode) && st.st_mtime != HOME_FILE_TIME;
	if (depth_left == 0 || dir_list(AT_FDCWD, path, &names) < 0)
		return true;
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *entry = xasprintf("%s/%s", path, names.items[i]);

		if (holds_agents_file(entry, depth_left - 1))
			return true;
	}
	return false;
}

void storage_mark_tmp_files(const struct session *self)
{
	auto_strv struct strv names = { 0 };

	if (!session_is_kept(self) || session_dir_has(self->fds[SESSION_DIR_FD], SESSION_SCRATCH))
		return;
	dir_list(AT_FDCWD, STORE "/tmp", &names);
	dir_list(AT_FDCWD, STORE "/" LAYER_VAR_TMP, &names);
	if (names.len > 1 || holds_agents_file(STORE INSIDE_HOME, HOME_DEPTH_MAX))
		mark_scratch(self);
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
		if (is_complete)
			write_counter(self, COUNTER_SAVED);
		if (storage->is_in_memory)
			work_remove(storage->memory_fd, &err);
		mark_ignored_files(self, storage->disk_fd);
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
		note_loss(self,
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
	if (self->about.loss)
		return;
	if (self->about.is_unnamed
	            ? !session_work_is_pending(self->storage.disk_fd)
	            : !has_saved_files(self) && !session_dir_has(dir_fd, SESSION_SCRATCH))
		session_dir_remove(dir_fd);
}
