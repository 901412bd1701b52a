#include "audit/syslog.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/fd.h"
#include "base/pack.h"
#include "base/text.h"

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
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	auto_close int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return take_fd(&fd);
}

int syslog_connect(const char *path)
{
	int fd = connect_as(path, SOCK_DGRAM);

	return fd == -EPROTOTYPE ? connect_as(path, SOCK_STREAM) : fd;
}

const char *syslog_whole_socket(uid_t log_owner)
{
	return log_owner == 0 ? SYSLOG_SYSTEM_SOCKET : SYSLOG_USERS_SOCKET;
}
