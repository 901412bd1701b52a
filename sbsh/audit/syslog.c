/* syslog(3) would block for as long as the daemon does and never tell of a loss. */
#include "audit/syslog.h"

#include <errno.h>
#include <paths.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syslog.h>
#include <sys/un.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/fd.h"
#include "base/pack.h"
#include "base/text.h"

#define PATIENCE_SECONDS 2
/* No later record of the same writer is sure to follow one of these. */
#define COUNTING_EVENTS "end refuse login logout drop reload"
/* What a part has besides its text, with a host name of 64 escaped bytes. */
#define PART_FIELDS_MAX 540

/* How much of an ASCII line fits in a part, where quotes and backslashes take two bytes. */
static size_t part_len(const char *text, size_t len)
{
	size_t size = PART_FIELDS_MAX;
	size_t taken = 0;

	/* Half of the room that is left is sure to fit. */
	for (size_t step; (step = MIN((SYSLOG_TEXT_MAX - size) / 2, len - taken)) > 0;) {
		size += step;
		for (size_t end = taken + step; taken < end; taken++)
			size += (text[taken] == '"') | (text[taken] == '\\');
	}
	return taken;
}

static char *make_part(const json_t *record, size_t number, size_t count, struct bytes text)
{
	json_auto_t *part = json_object();
	struct buf out = { 0 };

	record_number(part, "v", RECORD_VERSION);
	record_number(part, "seq", record_seq(record));
	record_set(part, "host", json_incref(json_object_get(record, record_machine_key(record))));
	record_text(part, "chain", json_string_value(json_object_get(record, "chain")));
	record_number(part, "part", number);
	record_number(part, "parts", count);
	if (json_object_get(record, SYSLOG_SUMMARY_KEY))
		record_set(part, SYSLOG_SUMMARY_KEY, json_true());
	record_bytes(part, "text", text.data, text.len);
	record_dump(part, &out);
	return buf_take(&out);
}

void syslog_split(const json_t *record, const char *line, struct strv *ret_messages)
{
	size_t len = strlen(line);
	auto_free struct bytes *texts = NULL;
	size_t count = 0;

	if (len <= SYSLOG_TEXT_MAX) {
		strv_add(ret_messages, line);
		return;
	}
	for (size_t at = 0; at < len; at += texts[count++].len) {
		texts = xreallocarray(texts, count + 1, sizeof(*texts));
		texts[count] = (struct bytes){ line + at, part_len(line + at, len - at) };
	}
	for (size_t i = 0; i < count; i++)
		strv_push(ret_messages, make_part(record, i + 1, count, texts[i]));
}

bool syslog_is_copy_name(const char *name)
{
	return text_after(name, SYSLOG_SYSTEM_COPY) || text_after(name, SYSLOG_USERS_COPY);
}

static int connect_as(const char *path, int type)
{
	static const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	auto_close int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return take_fd(&fd);
}

int syslog_connect(const char *path)
{
	int fd = connect_as(path, SOCK_DGRAM);

	return fd == -EPROTOTYPE ? connect_as(path, SOCK_STREAM) : fd;
}

static bool connect_socket(struct syslog_socket *to)
{
	if (to->fd < 0)
		to->fd = syslog_connect(to->path);
	return to->fd >= 0;
}

struct syslog_sink syslog_sink_of(uid_t owner)
{
	return (struct syslog_sink){
		.whole = { .path = owner == 0 ? SYSLOG_SYSTEM_SOCKET : SYSLOG_USERS_SOCKET,
		           .fd = -1 },
		.shared = { .path = _PATH_LOG, .fd = -1 },
	};
}

void syslog_sink_connect(struct syslog_sink *sink)
{
	(void)connect_socket(&sink->whole);
	(void)connect_socket(&sink->shared);
}

void syslog_sink_close(struct syslog_sink *sink)
{
	fd_close(&sink->whole.fd);
	fd_close(&sink->shared.fd);
}

static bool send_once(struct syslog_socket *to, const char *message)
{
	if (!connect_socket(to))
		return false;

	/* The NUL ends the message on a stream, and is dropped from a datagram. */
	size_t size = strlen(message) + 1;
	int flags = MSG_NOSIGNAL | (to->stalled ? MSG_DONTWAIT : 0);
	ssize_t sent = TEMP_FAILURE_RETRY(send(to->fd, message, size, flags));

	if (sent == (ssize_t)size)
		return true;
	if (sent >= 0 || errno == EAGAIN)
		to->stalled = true;
	fd_close(&to->fd);
	return false;
}

static bool send_text(struct syslog_socket *to, const char *text)
{
	/* With no time stamp, the daemon adds its own. */
	auto_free char *message =
		xasprintf("<%d>sbsh[%d]: %s", LOG_AUTHPRIV | LOG_INFO, getpid(), text);
	bool was_connected = to->fd >= 0;

	/* A daemon that has restarted takes the second try. */
	return send_once(to, message) || (was_connected && send_once(to, message));
}

static bool send_record(struct syslog_socket *to, const json_t *record, const char *line)
{
	auto_strv struct strv messages = { 0 };
	size_t sent = 0;

	if (!connect_socket(to))
		return false;
	syslog_split(record, line, &messages);
	while (sent < messages.len && send_text(to, messages.items[sent]))
		sent++;
	return sent == messages.len;
}

/* `prev` goes too: with that digest, a reader could test guesses at the output before it. */
static void send_summary(struct syslog_socket *to, const json_t *record)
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
	(void)send_record(to, summary, buf_str(&line));
}

void syslog_sink_send(struct syslog_sink *sink, const json_t *record, const char *line)
{
	sink->missed += !sink->skips_next && !send_record(&sink->whole, record, line);
	sink->skips_next = false;
	/* One rsyslog may be behind both sockets. */
	sink->shared.stalled |= sink->whole.stalled;
	if (!record_is_stream(record))
		send_summary(&sink->shared, record);
}

static bool await_room(struct syslog_socket *to)
{
	fd_close(&to->fd); /* A socket whose daemon has gone would seem to have room. */
	if (!connect_socket(to))
		return false;

	struct pollfd out = { to->fd, POLLOUT, 0 };
	bool has_room =
		TEMP_FAILURE_RETRY(poll(&out, 1, to->stalled ? 0 : PATIENCE_SECONDS * 1000)) > 0;

	to->stalled |= !has_room;
	return has_room;
}

void syslog_sink_count_missed(struct syslog_sink *sink, json_t *record)
{
	const char *event = json_string_value(json_object_get(record, "event"));

	if (!event || !text_lists(COUNTING_EVENTS, event))
		return;
	sink->skips_next = !await_room(&sink->whole);
	if (sink->missed + sink->skips_next > 0)
		record_number(record, "not_in_syslog", sink->missed + sink->skips_next);
	sink->missed = 0;
}
