/* What a session shares with the account's others: `max_sessions`, and half of `memory`. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/session.h"
#include "sessions/directory.h"

static int make_room(const struct session *self, const struct runner_config *config,
                     struct error *err)
{
	uint64_t max = config->session.max_sessions;
	auto_session_list struct session_list others = { 0 };
	auto_buf struct buf names = { 0 };
	int result = session_dir_list(self->fds[SESSION_ACCOUNT_DIR_FD], NULL, &others);
	size_t count = 0;

	if (result < 0)
		return error_set(err, -result, "cannot list the account's sessions");
	for (size_t i = 0; i < others.len; i++)
		count += !others.items[i].is_unnamed;
	for (size_t i = 0; i < others.len && count >= max; i++) {
		if (others.items[i].is_unnamed)
			continue;
		if (session_yield(&others.items[i]))
			count--;
		else
			buf_printf(&names, "%s'%.40s'", names.len ? ", " : "",
			           others.items[i].name);
	}
	if (count < max)
		return 0;
	return error_msg(err,
	                 "%s is at its limit of sessions with kept files (max_sessions = %" PRIu64
	                 "); %s one of %s",
	                 config->account.name, max,
	                 self->is_sbshds ? "run `sbsh reset` with SBSH_SESSION set to"
	                                 : "apply or reset, with `sbshctl`,",
	                 buf_str(&names));
}

/* A session is listed once it has a description, and from then on it waits for no other. */
int siblings_admit(struct session *self, const struct runner_config *config, struct error *err)
{
	const struct session_entry about = { .name = self->name,
		                             .workspace = (char *)config->session.workspace,
		                             .began = (uint64_t)time(NULL),
		                             .is_unnamed = self->fds[SESSION_OWNER_FD] >= 0 };
	int dir_fd = self->fds[SESSION_DIR_FD];

	if (session_dir_has(dir_fd, SESSION_ABOUT))
		return 0;

	auto_close int lock_fd =
		openat(self->fds[SESSION_ACCOUNT_DIR_FD], ".", O_RDONLY | O_CLOEXEC);
	int result = lock_fd < 0 ? -errno : fd_lock(lock_fd, LOCK_EX);

	if (result == 0 && !about.is_unnamed && !session_dir_has(dir_fd, SESSION_WORK))
		TRY(make_room(self, config, err));
	if (result == 0)
		result = session_dir_describe(dir_fd, &about);
	return result < 0 ? error_set(err, -result, "cannot make a place for the session's work")
	                  : 0;
}

void siblings_publish_usage(struct session *self)
{
	uint64_t bytes = layer_usage(&self->layer).bytes;

	if (self->is_sbshds && self->fds[SESSION_DIR_FD] >= 0 && bytes != self->published_bytes &&
	    session_dir_put(self->fds[SESSION_DIR_FD], SESSION_USAGE, &bytes, sizeof(bytes)) == 0)
		self->published_bytes = bytes;
}

static uint64_t usage_of(int account_dir_fd, const char *name)
{
	auto_close int fd = openat(account_dir_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_buf struct buf packed = { 0 };

	if (fd < 0 || !session_dir_is_live(fd) ||
	    file_read(fd, SESSION_USAGE, sizeof(uint64_t), &packed) < 0)
		return 0;

	struct reader in = reader_of(packed.data, packed.len);

	return reader_u64(&in);
}

/* Each agent-sandbox counts only its own files. */
static uint64_t usage_of_others(const struct session *self)
{
	auto_strv struct strv names = { 0 };
	uint64_t all = 0;

	if (self->is_sbshds && session_is_kept(self))
		dir_list(self->fds[SESSION_ACCOUNT_DIR_FD], ".", &names);
	for (size_t i = 0; i < names.len; i++)
		all += usage_of(self->fds[SESSION_ACCOUNT_DIR_FD], names.items[i]);
	return all > self->published_bytes ? all - self->published_bytes : 0;
}

uint64_t siblings_share_memory(struct session *self)
{
	uint64_t max = self->limits.account_bytes ?: UINT64_MAX;
	uint64_t others = usage_of_others(self);

	layer_limit(&self->layer, max > others ? max - others : 0);
	return others + layer_usage(&self->layer).bytes;
}
