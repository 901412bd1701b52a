/* syslog(3) would block for as long as the daemon does and never tell of a loss. */
#include "logger/syslog_sink.h"

#include <errno.h>
#include <paths.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syslog.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/clock.h"
#include "base/fd.h"

#define PATIENCE_MS 2000

struct syslog_sink syslog_sink_of(uid_t log_owner)
{
	return (struct syslog_sink){ {
		[SYSLOG_WHOLE] = { syslog_whole_socket(log_owner), -1, false, NO_DEADLINE },
		[SYSLOG_SUMMARIES] = { _PATH_LOG, -1, false, NO_DEADLINE },
	} };
}

uint64_t syslog_sink_watch(struct syslog_sink *sink, struct pollfd ret_fds[SYSLOG_STREAM_COUNT])
{
	uint64_t deadline = NO_DEADLINE;

	for (size_t i = 0; i < SYSLOG_STREAM_COUNT; i++) {
		struct syslog_socket *to = &sink->sockets[i];

		ret_fds[i] = (struct pollfd){ to->is_awaited ? to->fd : -1, POLLOUT, 0 };
		if (to->is_awaited)
			deadline = MIN(deadline, to->stalls_at);
		to->is_awaited = false;
	}
	return deadline;
}

static bool connect_socket(struct syslog_socket *to)
{
	if (to->fd < 0)
		to->fd = syslog_connect(to->path);
	return to->fd >= 0;
}

/* For a socket that is full. Returns -EAGAIN while it is worth waiting for, and then 0. */
static int await_room(struct syslog_sink *sink, struct syslog_socket *to)
{
	/* One rsyslog may be behind both sockets. */
	if (to->stalls_at == NO_DEADLINE)
		to->stalls_at =
			MIN(clock_deadline(PATIENCE_MS), sink->sockets[SYSLOG_WHOLE].stalls_at);
	if (clock_ms_until(to->stalls_at) == 0)
		return 0;
	to->is_awaited = true;
	return -EAGAIN;
}

int syslog_sink_has_room(struct syslog_sink *sink)
{
	struct syslog_socket *to = &sink->sockets[SYSLOG_WHOLE];

	fd_close(&to->fd); /* A socket whose daemon has gone would seem to have room. */
	if (!connect_socket(to))
		return 0;
	return poll(&(struct pollfd){ to->fd, POLLOUT, 0 }, 1, 0) > 0 ? 1 : await_room(sink, to);
}

/* 1 if it was sent, 0 if it is lost, or -EAGAIN. */
static int send_text(struct syslog_sink *sink, struct syslog_socket *to, const char *text)
{
	/* With no time stamp, the daemon adds its own. */
	auto_free char *message =
		xasprintf("<%d>sbsh[%d]: %s", LOG_AUTHPRIV | LOG_INFO, getpid(), text);
	/* The NUL ends the message on a stream, and is dropped from a datagram. */
	size_t size = strlen(message) + 1;

	/* A daemon that has restarted takes the second try. */
	for (int tries = 0; tries < 2 && connect_socket(to); tries++) {
		ssize_t sent = send(to->fd, message, size, MSG_NOSIGNAL | MSG_DONTWAIT);

		if (sent < 0 && errno == EAGAIN)
			return await_room(sink, to);
		to->stalls_at = NO_DEADLINE;
		if (sent == (ssize_t)size)
			return 1;
		fd_close(&to->fd);
	}
	return 0;
}

/* `prev` goes too: with that digest, a reader could test guesses at the output before it. */
static void add_summary(struct strv *messages, const json_t *record)
{
	static const char *const private_keys[] = { "request_body", "request_body_encoding",
		                                    "response_body", "response_body_encoding",
		                                    "prev" };
	json_auto_t *summary = json_copy((json_t *)record);
	auto_buf struct buf line = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(private_keys); i++)
		json_object_del(summary, private_keys[i]);
	record_set(summary, SYSLOG_SUMMARY_KEY, json_true());
	record_dump(summary, &line);
	syslog_split(summary, buf_str(&line), messages);
}

void syslog_outbox_fill(struct syslog_outbox *outbox, const json_t *record, const char *line)
{
	if (!outbox->was_missed)
		syslog_split(record, line, &outbox->messages[SYSLOG_WHOLE]);
	if (!record_is_stream(record))
		add_summary(&outbox->messages[SYSLOG_SUMMARIES], record);
}

bool syslog_outbox_flush(struct syslog_outbox *outbox, struct syslog_sink *sink)
{
	for (size_t i = 0; i < SYSLOG_STREAM_COUNT; i++) {
		const struct strv *messages = &outbox->messages[i];
		size_t *sent = &outbox->sent[i];

		while (*sent < messages->len) {
			int result = send_text(sink, &sink->sockets[i], messages->items[*sent]);

			if (result == -EAGAIN)
				return false;
			outbox->was_missed |= result == 0 && i == SYSLOG_WHOLE;
			*sent = result == 0 ? messages->len : *sent + 1;
		}
	}
	return true;
}

void syslog_outbox_free(struct syslog_outbox *outbox)
{
	for (size_t i = 0; i < SYSLOG_STREAM_COUNT; i++)
		strv_free(&outbox->messages[i]);
	*outbox = (struct syslog_outbox){ 0 };
}
