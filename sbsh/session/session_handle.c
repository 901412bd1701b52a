#include "session/session_handle.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sha2.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/files.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/session.h"
#include "wire/messages.h"

#define SESSION_PATIENCE_MS 60000
#define ATTEMPTS_MAX 8
/* Held while keepers are counted and started. */
#define LOCK_FILE "keepers"
#define SESSION_DIGITS 32
/* Kept files count in whole steps, so that a small edit leaves a reserved container its limit. */
#define KEPT_STEP_BYTES (1UL << 20)

static char *socket_name(const struct session_handle_request *request)
{
	char digest[SHA256_DIGEST_STRING_LENGTH];

	SHA256Data((const uint8_t *)request->session, strlen(request->session), digest);
	return xasprintf("kept.%s.%u.%.*s", request->engine->scope, request->account->uid,
	                 SESSION_DIGITS, digest);
}

/* Through the descriptor, since the directory's path may be too long for an address. */
static int open_socket(int dir_fd, const char *name, bool listens)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct sockaddr *generic = (const struct sockaddr *)&address;
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", dir_fd, name);
	if (fd < 0 || (listens ? bind(fd, generic, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0
	                       : connect(fd, generic, sizeof(address)) < 0))
		return -errno;
	return take_fd(&fd);
}

static void list_sockets(int dir_fd, const char *prefix, struct strv *names)
{
	auto_strv struct strv all = { 0 };

	dir_list(dir_fd, ".", &all);
	for (size_t i = 0; i < all.len; i++)
		if (text_after(all.items[i], prefix))
			strv_add(names, all.items[i]);
}

/* A socket that refuses is that of a keeper that was killed. session is NULL if it is unknown. */
static void bury(const struct engine *engine, int dir_fd, const char *name, const char *user,
                 const char *session)
{
	if (unlinkat(dir_fd, name, 0) == 0)
		session_record_drop(engine, user, session, "lost", NULL);
}

/* Appends the session's name, and returns true, if its keeper stays. */
static bool stays(const struct session_handle_request *request, const char *name,
                  struct buf *sessions)
{
	int fd = open_socket(request->dir_fd, name, false);
	auto_channel struct channel channel = channel_of(fd);
	struct message message;

	if (fd == -ECONNREFUSED)
		bury(request->engine, request->dir_fd, name, request->account->name, NULL);
	if (fd < 0 || channel_send(&channel, SESSION_YIELD, NULL, NULL) < 0 ||
	    channel_wait(&channel, clock_deadline(SESSION_PATIENCE_MS), &message) < 0)
		return false;

	struct reader in = message_reader(&message);

	buf_printf(sessions, "%s'%.40s'", sessions->len ? ", " : "", reader_str(&in));
	return true;
}

static int make_room(const struct session_handle_request *request, const char *own,
                     struct error *err)
{
	auto_free char *prefix = xstrndup(own, strlen(own) - SESSION_DIGITS);
	uint64_t max = request->config->max_sessions;
	auto_buf struct buf sessions = { 0 };
	auto_strv struct strv names = { 0 };
	size_t count = 0;

	list_sockets(request->dir_fd, prefix, &names);
	for (size_t i = 0; i < names.len && names.len >= max; i++)
		count += stays(request, names.items[i], &sessions);
	if (count < max)
		return 0;
	return error_msg(err,
	                 "%s is at its limit of sessions with kept files (max_sessions = %" PRIu64
	                 "); run `sbsh reset` with SBSH_SESSION set to one of %s",
	                 request->account->name, max, buf_str(&sessions));
}

/* The monitor waits for all its children, so a keeper that lasts must not be or become one. */
static int fork_session(const struct session_spec *spec, bool lasts)
{
	pid_t monitor = getpid();
	int status = 0;

	if (lasts && prctl(PR_SET_CHILD_SUBREAPER, 0) < 0)
		return -errno;

	pid_t pid = fork();

	if (pid == 0 && (!lasts || (pid = fork()) == 0))
		session_serve(spec);
	if (getpid() != monitor)
		_exit(pid < 0);
	if (pid > 0 && lasts)
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	return pid < 0 || status != 0 ? -EAGAIN : 0;
}

/* Returns a connection to it. name is NULL for a layer that is not kept. */
static int start_session(const struct session_handle_request *request, const char *name, bool lasts,
                         struct error *err)
{
	auto_close int listen_fd = name ? open_socket(request->dir_fd, name, true) : -1;
	int pair[2];

	if (name && listen_fd < 0)
		return error_set(err, -listen_fd, "cannot make a socket beside the log");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return error_set(err, errno, "cannot make a socket for the layer's keeper");

	auto_close int own_fd = pair[0];
	auto_close int first_fd = pair[1];
	int result = fork_session(&(struct session_spec){ .engine = request->engine,
	                                                  .account = request->account,
	                                                  .session = request->session,
	                                                  .first_fd = first_fd,
	                                                  .listen_fd = listen_fd,
	                                                  .dir_fd = name ? request->dir_fd : -1,
	                                                  .socket_name = name ? name : "" },
	                          lasts);

	return result < 0 ? error_set(err, -result, "cannot start the layer's keeper")
	                  : take_fd(&own_fd);
}

static int find_session(const struct session_handle_request *request, struct error *err)
{
	auto_free char *name = socket_name(request);
	int result = open_socket(request->dir_fd, name, false);

	if (result >= 0)
		return result;
	if (request->ahead)
		return error_set(err, ENOENT, "the session has no keeper");
	if (!request->engine->owner)
		return error_msg(err, "sbshd keeps no files for %s in the session '%s'",
		                 request->account->name, request->session);

	auto_close int lock_fd =
		openat(request->dir_fd, LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if ((result = lock_fd < 0 ? -errno : fd_lock(lock_fd, LOCK_EX)) < 0)
		return error_set(err, -result, "cannot take the lock on kept layers");
	if ((result = open_socket(request->dir_fd, name, false)) >= 0)
		return result;
	if (result == -ECONNREFUSED)
		bury(request->engine, request->dir_fd, name, request->account->name,
		     request->session);
	return (result = make_room(request, name, err)) < 0
	               ? result
	               : start_session(request, name, true, err);
}

/* -EPIPE if the keeper was leaving. */
static int ask(struct session_handle *session_handle, enum session_message question,
               const struct buf *overlay_config, struct error *err)
{
	uint64_t deadline = clock_deadline(SESSION_PATIENCE_MS);
	struct message message;
	struct answer refusal;
	int result = channel_send(&session_handle->channel, question, overlay_config, NULL);

	if (result < 0 || (result = channel_wait(&session_handle->channel, deadline, &message)) < 0)
		return error_set(err, result == -ECONNRESET ? EPIPE : -result,
		                 "the layer's keeper does not answer");
	if (message.type == MESSAGE_FAILED && answer_unpack(&message, &refusal))
		return error_msg(err, "%s", refusal.reason);
	if (message.type != SESSION_GRANT || message.fd_count != (question != SESSION_BEGIN))
		return error_msg(err, "the layer's keeper is of another version; restart sbshd");

	struct reader in = message_reader(&message);

	session_handle->bytes_kept = reader_u64(&in) / KEPT_STEP_BYTES * KEPT_STEP_BYTES;
	if (message.fd_count > 0)
		session_handle->tree_fd =
			channel_take_fds(&session_handle->channel, &message).fds[0];
	return 0;
}

int session_handle_take(const struct session_handle_request *request,
                        struct session_handle *session_handle, struct error *err)
{
	const struct monitor_config *config = request->config;
	auto_buf struct buf overlay_config = { 0 };
	int result = -EPIPE;

	buf_add(&overlay_config, config->overlay_config.data, config->overlay_config.len);
	for (int attempt = 0; attempt < ATTEMPTS_MAX && result == -EPIPE; attempt++) {
		int fd = config->writes == WRITES_KEEP
		                 ? find_session(request, err)
		                 : start_session(request, NULL, request->ahead, err);

		if (fd < 0)
			return fd;
		channel_close(&session_handle->channel);
		session_handle->channel = channel_of(fd);
		result = ask(session_handle, request->ahead ? SESSION_RESERVE : SESSION_LEASE,
		             &overlay_config, err);
	}
	return result;
}

void session_handle_settle(struct session_handle *session_handle)
{
	if (session_handle->channel.fd >= 0)
		channel_send(&session_handle->channel, SESSION_SETTLE, NULL, NULL);
}

int session_handle_begin(struct session_handle *session_handle, struct error *err)
{
	int result =
		session_handle->channel.fd < 0 ? 0 : ask(session_handle, SESSION_BEGIN, NULL, err);

	return result == -EPIPE ? error_set(err, ESTALE, "the session has a new layer") : result;
}

void session_handle_release(struct session_handle *session_handle)
{
	if (session_handle->channel.fd >= 0)
		channel_send(&session_handle->channel, SESSION_RELEASE, NULL, NULL);
}

void session_handle_close(struct session_handle *session_handle)
{
	fd_close(&session_handle->tree_fd);
	channel_close(&session_handle->channel);
}

void sessions_stop(const struct engine *engine)
{
	auto_free char *dir = audit_state_dir(engine->log_path);
	auto_free char *prefix = xasprintf("kept.%s.", engine->scope);
	auto_close int dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_strv struct strv names = { 0 };
	struct message ignored;

	list_sockets(dir_fd, prefix, &names);
	for (size_t i = 0; i < names.len; i++) {
		int fd = open_socket(dir_fd, names.items[i], false);
		auto_channel struct channel channel = channel_of(fd);

		if (fd == -ECONNREFUSED)
			bury(engine, dir_fd, names.items[i], NULL, NULL);
		if (fd >= 0 && channel_send(&channel, SESSION_STOP, NULL, NULL) == 0)
			channel_wait(&channel, clock_deadline(SESSION_PATIENCE_MS), &ignored);
		unlinkat(dir_fd, names.items[i], 0);
	}
}
