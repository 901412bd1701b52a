#include "sessions/control.h"

#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/socket_file.h"
#include "base/text.h"
#include "sessions/directory.h"
#include "wire/channel.h"
#include "wire/session.h"
#include "work/work.h"

#define RETRY_MS 5

static int list_dir(const char *path, const char *user, struct session_list *list,
                    struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int result = fd < 0 ? -errno : session_dir_list(fd, user, list);

	if (result < 0 && result != -ENOENT)
		return error_set(err, -result, "cannot list the sessions in %s", path);
	return 0;
}

/* What an earlier account of that name has left lies under another uid. */
static int list_account(const char *user, struct session_list *list, struct error *err)
{
	const struct passwd *account = getpwnam(user);

	if (!account)
		return error_msg(err, "there is no account '%s'", user);

	auto_free char *name = xstrdup(account->pw_name);
	auto_free char *path = xasprintf(SYSTEM_SESSIONS "/%s.%u", name, account->pw_uid);

	return account->pw_uid == 0 ? 0 : list_dir(path, name, list, err);
}

static int list_all_accounts(struct session_list *list, struct error *err)
{
	auto_strv struct strv dirs = { 0 };
	auto_strv struct strv users = { 0 };
	int result = dir_list(AT_FDCWD, SYSTEM_SESSIONS, &dirs);

	if (result < 0 && result != -ENOENT)
		return error_set(err, -result, "cannot list " SYSTEM_SESSIONS);
	for (size_t i = 0; i < dirs.len; i++) {
		const char *dot = strrchr(dirs.items[i], '.');

		if (dot)
			strv_push(&users, xstrndup(dirs.items[i], (size_t)(dot - dirs.items[i])));
	}
	strv_sort_unique(&users);
	for (size_t i = 0; i < users.len; i++)
		if (getpwnam(users.items[i]))
			TRY(list_account(users.items[i], list, err));
	return 0;
}

int session_list(const char *user, struct session_list *list, struct error *err)
{
	auto_free char *own = user ? NULL : session_dir_of_caller();

	if (!user)
		return own ? list_dir(own, NULL, list, err) : 0;
	return user[0] ? list_account(user, list, err) : list_all_accounts(list, err);
}

/* A live session's answer, or the lock on the directory of one that is not live. */
struct exchange {
	struct channel channel;
	struct message answer;
	int lock_fd;
};

static void exchange_close(struct exchange *exchange)
{
	channel_close(&exchange->channel);
	fd_close(&exchange->lock_fd);
}

#define auto_exchange __attribute__((cleanup(exchange_close)))

static int ask_once(const struct session_entry *session, enum session_message question,
                    struct exchange *exchange)
{
	exchange->lock_fd = session_dir_lock(session->dir_fd);
	if (exchange->lock_fd != -EWOULDBLOCK)
		return exchange->lock_fd;
	channel_close(&exchange->channel);
	exchange->channel = channel_of(socket_file_connect(session->dir_fd, SESSION_SOCKET));
	TRY(exchange->channel.fd);
	TRY(channel_send(&exchange->channel, question, NULL, NULL));
	return channel_wait(&exchange->channel, clock_deadline(SESSION_PATIENCE_MS),
	                    &exchange->answer);
}

/* A session that is starting or leaving holds the lock, and answers nothing. */
static int ask(const struct session_entry *session, enum session_message question,
               struct exchange *ret_exchange, struct error *err)
{
	uint64_t deadline = clock_deadline(SESSION_PATIENCE_MS);
	int result;

	*ret_exchange = (struct exchange){ .channel = channel_of(-1), .lock_fd = -1 };
	while ((result = ask_once(session, question, ret_exchange)) == -ENOENT ||
	       result == -ECONNREFUSED || result == -ECONNRESET || result == -EPIPE) {
		if (ret_exchange->lock_fd != -EWOULDBLOCK || clock_ms_until(deadline) == 0)
			break;
		poll(NULL, 0, RETRY_MS);
	}
	if (result < 0)
		return error_set(err, -result, "the session '%s' does not answer", session->name);

	struct reader in = message_reader(&ret_exchange->answer);

	if (ret_exchange->lock_fd < 0 && ret_exchange->answer.type != SESSION_DONE)
		return error_msg(err, "%s", reader_str(&in));
	return 0;
}

int session_open_work(const struct session_entry *session, struct buf *notes, struct error *err)
{
	auto_exchange struct exchange exchange;

	TRY(ask(session, SESSION_SAVE, &exchange, err));
	if (exchange.lock_fd >= 0) {
		int fd = dir_open(session->dir_fd, SESSION_WORK,
		                  O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);

		return fd < 0 ? error_set(err, -fd, "cannot open the work of '%s'", session->name)
		              : fd;
	}

	struct reader in = message_reader(&exchange.answer);

	reader_u32(&in);
	buf_add_str(notes, reader_str(&in));
	if (exchange.answer.fd_count != 1)
		return error_msg(err, "the session '%s' has not handed its work over",
		                 session->name);
	return channel_take_fds(&exchange.channel, &exchange.answer).fds[0];
}

int session_applied(const struct session_entry *session, struct error *err)
{
	auto_exchange struct exchange exchange;

	TRY(ask(session, SESSION_APPLIED, &exchange, err));
	unlinkat(session->dir_fd, SESSION_LOSS, 0);
	if (exchange.lock_fd >= 0)
		unlinkat(session->dir_fd, SESSION_UNSAVED, 0);
	return 0;
}

int session_reset(const struct session_entry *session, struct error *err)
{
	auto_exchange struct exchange exchange;

	TRY(ask(session, SESSION_RESET, &exchange, err));
	if (exchange.lock_fd < 0)
		return 1;

	int result = session_dir_remove(session->dir_fd);

	return result < 0 ? error_set(err, -result, "cannot remove the session '%s'", session->name)
	                  : 0;
}

int session_stop(const struct session_entry *session, struct error *err)
{
	auto_exchange struct exchange exchange;

	return ask(session, SESSION_STOP, &exchange, err);
}

bool session_work_is_pending(int work_fd)
{
	auto_work struct work work = WORK_NONE;
	struct error ignored;
	int result = work_open(work_fd, &work, &ignored);

	return result == 0 ? !work_is_empty(&work) : result != -ENOENT;
}

bool session_has_saved_work(const struct session_entry *session)
{
	auto_close int fd = openat(session->dir_fd, SESSION_WORK, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? errno != ENOENT : session_work_is_pending(fd);
}

char *session_command(const struct session_entry *session, const char *verb)
{
	struct buf line = { 0 };

	buf_printf(&line, "sbshctl %s", verb);
	if (session->user) {
		buf_add_str(&line, " --user ");
		text_add_quoted(&line, session->user);
	}
	if (session->name[0]) {
		buf_add_str(&line, " --session ");
		text_add_quoted(&line, session->name);
	}
	return buf_take(&line);
}

static int remove_all_but_conversations(int dir_fd)
{
	if (!session_dir_has(dir_fd, SESSION_AGENT_HOME))
		return session_dir_remove(dir_fd);
	renameat(dir_fd, SESSION_WORK, dir_fd, "removed");
	return dir_remove(dir_fd, "removed");
}

bool session_yield(const struct session_entry *session)
{
	auto_exchange struct exchange exchange;
	struct error ignored;

	if (ask(session, SESSION_YIELD, &exchange, &ignored) < 0)
		return false;
	if (exchange.lock_fd >= 0)
		return !session->loss && !session_has_saved_work(session) &&
		       remove_all_but_conversations(session->dir_fd) == 0;

	struct reader in = message_reader(&exchange.answer);

	return reader_u32(&in) == 0;
}
