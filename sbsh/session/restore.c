/* What a session's new process finds on disk of the last one's. */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/save/agent_home.h"
#include "session/save/local_settings.h"
#include "session/save/save.h"
#include "session/session.h"
#include "sessions/directory.h"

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

static void read_markers(struct session *self)
{
	int dir_fd = self->fds[SESSION_DIR_FD];
	auto_free char *loss = session_dir_loss(dir_fd, false);
	bool is_new_loss = loss && !session_dir_has(dir_fd, SESSION_LOSS);

	if (unlinkat(dir_fd, SESSION_USAGE, 0) == 0 || is_new_loss)
		lifetime_record_drop(self, "lost", NULL);
	if (loss)
		storage_note_loss(self, loss);
	scratch_tell_if_gone(self);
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

int restore_open(struct session *self, struct error *err)
{
	struct storage *storage = &self->storage;
	int result = storage->memory_fd = open_work_dir(AT_FDCWD);

	arc4random_buf(&storage->mirror_id, sizeof(storage->mirror_id));
	storage->is_memory_only = storage->is_in_memory = !session_is_kept(self);
	if (result >= 0 && session_is_kept(self))
		result = open_disk(self);
	return result < 0 ? error_set(err, -result, "cannot open the session's saved work") : 0;
}

/* It goes beside the session's directory, where no reset removes it. */
static int set_aside(struct session *self, struct error *err)
{
	int dir_fd = self->fds[SESSION_DIR_FD];
	auto_free char *dir = session_dir_path(dir_fd);
	auto_free char *aside =
		xasprintf("%s." SESSION_ASIDE ".%jd.%d", dir, (intmax_t)time(NULL), getpid());
	auto_free char *text = xasprintf("%s; it is set aside in %s", err->text, aside);

	storage_note_loss(self, text);
	fd_close(&self->storage.disk_fd);
	if (renameat(dir_fd, SESSION_WORK, self->fds[SESSION_ACCOUNT_DIR_FD], path_name(aside)) <
	            0 ||
	    (self->storage.disk_fd = open_work_dir(dir_fd)) < 0)
		return error_set(err, errno, "cannot set damaged work aside");
	return 0;
}

/* -ENOENT if nothing is saved, and -EBADMSG for work that is to be set aside. */
static int open_saved(const struct session *self, struct work *work, struct error *err)
{
	int result = work_open(self->storage.disk_fd, work, err);

	if (result == -ENOENT && session_dir_bytes(self->fds[SESSION_DIR_FD]) > 0)
		error_format(err, 0, "the saved work is damaged: its list of files is missing");
	else if (result == 0 && !streq(work->workspace, self->about.workspace))
		error_format(err, 0, "the saved work is another workspace's");
	else
		return result;
	return -EBADMSG;
}

static int restore(struct session *self, struct error *err)
{
	auto_work struct work work = WORK_NONE;

	TRY(open_saved(self, &work, err));
	mirroring_make_room(self);

	int result = save_restore(&work, self->mirror, err);

	/* The work matters more, so this failure stops no command. */
	if (result == 0 && local_settings_restore(self->fds[SESSION_DIR_FD], self->mirror,
	                                          self->about.workspace, err) < 0)
		session_tell(self, err->text);
	mirroring_fit(self);
	if (result < 0)
		return result == -EBADMSG ? result : -EIO;
	return save_adopt_applied(self->storage.disk_fd, self->mirror, err) < 0 ? -EIO : 0;
}

int restore_work(struct session *self, struct error *err)
{
	if (self->storage.is_restored)
		return 0;
	if (session_is_kept(self))
		TRY(agent_home_restore(self->fds[SESSION_DIR_FD], err));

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
