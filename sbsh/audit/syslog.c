/* syslog(3) would block for as long as the daemon does and never tell of a loss. */
#include "audit/syslog.h"

#include <errno.h>
#include <paths.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syslog.h>
#include <sys/un.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/fd.h"
#include "base/pack.h"

#define PATIENCE_SECONDS 2
/* What a part has besides its text, with a host name of 64 escaped bytes. */
#define PART_FIELDS_MAX 520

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

static int connect_as(int type)
{
	static const struct sockaddr_un address = { AF_UNIX, _PATH_LOG };
	static const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	auto_close int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return take_fd(&fd);
}

bool syslog_sink_connect(struct syslog_sink *sink)
{
	if (sink->fd < 0)
		sink->fd = connect_as(SOCK_DGRAM);
	if (sink->fd < 0 && errno == EPROTOTYPE)
		sink->fd = connect_as(SOCK_STREAM);
	return sink->fd >= 0;
}

static bool send_once(struct syslog_sink *sink, const char *message)
{
	if (!syslog_sink_connect(sink))
		return false;

	/* The NUL ends the message on a stream, and is dropped from a datagram. */
	size_t size = strlen(message) + 1;
	int flags = MSG_NOSIGNAL | (sink->stalled ? MSG_DONTWAIT : 0);
	ssize_t sent = TEMP_FAILURE_RETRY(send(sink->fd, message, size, flags));

	if (sent == (ssize_t)size)
		return true;
	if (sent >= 0 || errno == EAGAIN)
		sink->stalled = true;
	fd_close(&sink->fd);
	return false;
}

static bool send_text(struct syslog_sink *sink, const char *text)
{
	/* With no time stamp, the daemon adds its own. */
	auto_free char *message =
		xasprintf("<%d>sbsh[%d]: %s", LOG_AUTHPRIV | LOG_INFO, getpid(), text);
	bool was_connected = sink->fd >= 0;

	/* A daemon that has restarted takes the second try. */
	return send_once(sink, message) || (was_connected && send_once(sink, message));
}

void syslog_sink_send(struct syslog_sink *sink, const json_t *record, const char *line)
{
	auto_strv struct strv messages = { 0 };
	size_t sent = 0;

	syslog_split(record, line, &messages);
	while (sent < messages.len && send_text(sink, messages.items[sent]))
		sent++;
	sink->missed += sent < messages.len;
}
