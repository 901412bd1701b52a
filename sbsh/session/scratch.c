/* Notes on disk that a session has files that are never saved, for its next process to tell. */
#include <fcntl.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "session/save/agent_home.h"
#include "session/session.h"
#include "sessions/directory.h"
#include "wire/home_files.h"
#include "work/work.h"

#define HOME_DEPTH_MAX 8

static void mark_scratch(const struct session *self)
{
	int dir_fd = self->fds[SESSION_DIR_FD];

	if (dir_fd >= 0 && !session_dir_has(dir_fd, SESSION_SCRATCH))
		file_create(dir_fd, SESSION_SCRATCH, 0600, "");
}

void scratch_mark_ignored(const struct session *self, int work_fd)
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
		bool is_saved = depth_left == HOME_DEPTH_MAX && agent_home_includes(names.items[i]);

		if (!is_saved && holds_agents_file(entry, depth_left - 1))
			return true;
	}
	return false;
}

void scratch_mark_tmp(const struct session *self)
{
	auto_strv struct strv names = { 0 };

	if (!session_is_kept(self) || session_dir_has(self->fds[SESSION_DIR_FD], SESSION_SCRATCH))
		return;
	dir_list(AT_FDCWD, STORE "/tmp", &names);
	dir_list(AT_FDCWD, STORE "/" LAYER_VAR_TMP, &names);
	if (names.len > 1 || holds_agents_file(STORE INSIDE_HOME, HOME_DEPTH_MAX))
		mark_scratch(self);
}

void scratch_tell_if_gone(struct session *self)
{
	if (unlinkat(self->fds[SESSION_DIR_FD], SESSION_SCRATCH, 0) == 0)
		session_tell(self,
		             "this session has been restarted, and its /tmp and ignored files, "
		             "such as installed dependencies, have gone");
}
