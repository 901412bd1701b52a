/* What a session shares with the account's others: `max_sessions`, the disk, and half of `memory`.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <time.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/session.h"
#include "sessions/directory.h"

#define NAMES_SHOWN_MAX 8
#define DAY_SECONDS (24L * 60 * 60)

static void list_names(const struct session_list *sessions, struct buf *out)
{
	for (size_t i = 0; i < sessions->len && i < NAMES_SHOWN_MAX; i++)
		buf_printf(out, "%s'%.40s'", i > 0 ? ", " : "", sessions->items[i].name);
}

static int limit_count(const struct session *self, const struct runner_config *config,
                       const struct session_list *others, struct error *err)
{
	uint64_t max = config->session.max_sessions;
	auto_buf struct buf names = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < others->len; i++)
		count += !others->items[i].is_unnamed;
	for (size_t i = 0; i < others->len && count >= max; i++) {
		if (others->items[i].is_unnamed)
			continue;
		if (session_yield(&others->items[i]))
			count--;
		else
			buf_printf(&names, "%s'%.40s'", names.len ? ", " : "",
			           others->items[i].name);
	}
	if (count < max)
		return 0;
	return error_msg(err,
	                 "%s is at its limit of sessions with kept files (max_sessions = %" PRIu64
	                 "); %s one of %s",
	                 config->account.name, max,
	                 self->about.user
	                         ? "have one applied (sbshctl sessions), or run `sbsh reset` "
	                           "with SBSH_SESSION set to"
	                         : "run `sbshctl apply` or `sbshctl reset` with --session and",
	                 buf_str(&names));
}

static bool remove_if_expired(const struct session_entry *session)
{
	struct stat work;

	if (!session->is_unnamed || fstatat(session->dir_fd, SESSION_WORK, &work, 0) < 0 ||
	    time(NULL) - work.st_mtime < UNNAMED_KEPT_DAYS * DAY_SECONDS)
		return false;

	auto_close int lock_fd = session_dir_lock(session->dir_fd);

	return lock_fd >= 0 && session_dir_remove(session->dir_fd) == 0;
}

/* Unnamed runs are not counted, so their bytes are. */
static int limit_bytes(const struct runner_config *config, const struct session_list *others,
                       struct error *err)
{
	uint64_t max = config->session.max_sessions * storage_bytes_max(&config->session.limits);
	auto_buf struct buf names = { 0 };
	uint64_t bytes = 0;

	for (size_t i = 0; i < others->len; i++)
		if (!remove_if_expired(&others->items[i]))
			bytes += session_dir_bytes(others->items[i].dir_fd);
	for (size_t i = 0; i < others->len && bytes >= max; i++) {
		uint64_t held = session_dir_bytes(others->items[i].dir_fd);

		if (held > 0 && session_yield(&others->items[i]))
			bytes -= MIN(bytes, held);
	}
	if (bytes < max)
		return 0;
	list_names(others, &names);
	return error_msg(err,
	                 "saved work takes %" PRIu64 "K, and the limit is %" PRIu64
	                 "K (max_sessions times twice tmp_size); run `sbshctl apply` or `sbshctl "
	                 "reset` with --session and one of %s",
	                 bytes >> 10, max >> 10, buf_str(&names));
}

static int make_room(const struct session *self, const struct runner_config *config,
                     struct error *err)
{
	auto_session_list struct session_list others = { 0 };
	int result = session_dir_list(self->fds[SESSION_ACCOUNT_DIR_FD], NULL, &others);

	if (result < 0)
		return error_set(err, -result, "cannot list the account's sessions");
	if (!self->about.user)
		TRY(limit_bytes(config, &others, err));
	return self->about.is_unnamed ? 0 : limit_count(self, config, &others, err);
}

/* A session is listed once it has a description, and from then on it waits for no other. */
int siblings_admit(struct session *self, const struct runner_config *config, struct error *err)
{
	int dir_fd = self->fds[SESSION_DIR_FD];
	bool is_new =
		!session_dir_has(dir_fd, SESSION_ABOUT) && !session_dir_has(dir_fd, SESSION_WORK);
	auto_close int lock_fd =
		is_new ? openat(self->fds[SESSION_ACCOUNT_DIR_FD], ".", O_RDONLY | O_CLOEXEC) : -1;

	if (is_new && (lock_fd < 0 || fd_lock(lock_fd, LOCK_EX) < 0))
		return error_set(err, errno, "cannot count the account's sessions");
	if (is_new)
		TRY(make_room(self, config, err));

	int result = session_dir_describe(dir_fd, &self->about);

	if (result >= 0)
		return 0;
	return error_set(err, -result, "cannot make a place on disk for the session's work");
}

void siblings_publish_usage(struct session *self)
{
	uint64_t bytes = layer_usage(&self->layer).bytes;

	if (self->fds[SESSION_DIR_FD] >= 0 && bytes != self->published_bytes &&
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

	if (self->about.user && session_is_kept(self))
		dir_list(self->fds[SESSION_ACCOUNT_DIR_FD], ".", &names);
	for (size_t i = 0; i < names.len; i++)
		all += usage_of(self->fds[SESSION_ACCOUNT_DIR_FD], names.items[i]);
	return all > self->published_bytes ? all - self->published_bytes : 0;
}

uint64_t siblings_share_memory(struct session *self)
{
	uint64_t max = self->limits.account_bytes ?: UINT64_MAX;
	uint64_t others = usage_of_others(self);

	layer_limit(&self->layer, max > others && !self->storage.is_full ? max - others : 0);
	return others + layer_usage(&self->layer).bytes;
}
