#include "logger/share.h"

#include <inttypes.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

/* For an account that no policy has spoken of yet; and the least that a full disk leaves of it. */
#define SHARE_DEFAULT_BYTES (4ULL << 30)
#define SHARE_LEAST_BYTES (1ULL << 20)
#define DAY_SECONDS 86400
/* The file is brought up to date around each command, and whenever this much has been written. */
#define UNBILLED_MAX (32UL * 1024)
/* Once the share is used up, the log tells of one refusal in so many seconds, cut short. */
#define REFUSAL_SECONDS 60
#define REFUSAL_BYTES 200

/* How many eighths of the share may be used before each is left out. */
enum worth {
	WORTH_CONTENT = 6,
	WORTH_PROGRAMS = 7,
	WORTH_COMMANDS = 8,
};

void share_begin(struct share *share, int fd, const char *user)
{
	*share = (struct share){ .user = xstrdup(user), .fd = fd };
}

void share_set_limit(struct share *share, uint64_t limit)
{
	share->has_limit = true;
	share->limit = limit;
}

void share_close(struct share *share)
{
	if (share->user)
		fd_close(&share->fd);
	free(take_ptr(&share->user));
}

/* No account gets more than it leaves free, so there is room for others on a disk of any size. */
static uint64_t size_of(const struct share *share)
{
	uint64_t size = share->usage.limit;
	struct statfs disk;

	if (size == 0 || fstatfs(share->fd, &disk) < 0 || disk.f_blocks == 0)
		return size;

	uint64_t room = disk.f_bavail * (uint64_t)disk.f_frsize;

	room = room > SHARE_LEAST_BYTES ? room : SHARE_LEAST_BYTES;
	return room < size ? room : size;
}

/* A clock that was set back forgives nothing, and counts on from where it is. */
static void forgive(struct share_usage *usage, uint64_t size, uint64_t now)
{
	uint64_t seconds = now > usage->used_at ? now - usage->used_at : 0;
	unsigned __int128 forgiven = (unsigned __int128)size * seconds / DAY_SECONDS;

	usage->used = size == 0 || forgiven > usage->used ? 0 : usage->used - (uint64_t)forgiven;
	usage->used_at = now;
}

/* Makes the count current. usage_end() stores it. */
static int usage_begin(struct share *share)
{
	struct share_usage *usage = &share->usage;
	ssize_t len = pread(share->fd, usage, sizeof(*usage), 0);

	if (len < 0)
		return -errno;
	if (len != sizeof(*usage))
		*usage = (struct share_usage){ .limit = SHARE_DEFAULT_BYTES };
	if (share->has_limit)
		usage->limit = share->limit;
	share->size = size_of(share);
	forgive(usage, share->size, (uint64_t)time(NULL));
	usage->used += share->unbilled;
	share->unbilled = 0;
	return 0;
}

static int usage_end(struct share *share, int result)
{
	TRY(result);
	return fd_write_at(share->fd, &share->usage, sizeof(share->usage), 0);
}

static bool has_room(const struct share *share, enum worth worth)
{
	return share->size == 0 || share->usage.used + share->unbilled < share->size / 8 * worth;
}

/* Some may have been forgiven since the count was read. */
static bool has_room_now(struct share *share, enum worth worth)
{
	if (!has_room(share, worth))
		(void)usage_end(share, usage_begin(share));
	return has_room(share, worth);
}

static int used_up(const struct share *share, struct error *err)
{
	if (share->size < share->usage.limit)
		return error_msg(err,
		                 "%s has used up its share of the audit log, whose disk is nearly "
		                 "full; try again later, or free some space on that disk",
		                 share->user);
	return error_msg(err,
	                 "%s has used up its share of the audit log (log_share = %" PRIu64
	                 "M a day); try again later",
	                 share->user, share->size >> 20);
}

static void add_count(json_t *record, const char *key, uint64_t count)
{
	if (count > 0)
		record_number(record, key,
		              (uint64_t)json_integer_value(json_object_get(record, key)) + count);
}

static void mark(json_t *record)
{
	record_set(record, "over_share", json_true());
}

static void tell_untold(struct share *share, json_t *record)
{
	add_count(record, "commands_not_recorded", share->usage.untold);
	add_count(record, "logins_not_recorded", share->usage.logins_untold);
	share->usage.untold = share->usage.logins_untold = 0;
}

/* Base64 stays valid too, at a multiple of four. */
static void shorten(json_t *record, const char *key, size_t max)
{
	const json_t *value = json_object_get(record, key);
	const char *text = json_string_value(value);

	if (text && json_string_length(value) > max)
		record_set(record, key, json_stringn_nocheck(text, text_whole_chars(text, max)));
}

static int admit_start(struct share *share, json_t *record, struct error *err)
{
	int result = usage_begin(share);
	bool fits = has_room(share, WORTH_COMMANDS);

	if (result == 0 && fits)
		tell_untold(share, record);
	result = usage_end(share, result);
	if (result < 0)
		return error_set(err, -result, "cannot count %s's share of the audit log",
		                 share->user);
	return fits ? 1 : used_up(share, err);
}

static void shorten_refusal(json_t *record)
{
	static const char *const texts[] = { "command", "origin",  "remote",
		                             "key",     "session", "reason" };

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		shorten(record, texts[i], REFUSAL_BYTES);
	json_object_del(record, "args");
	json_object_del(record, "args_encoding");
	mark(record);
}

static int admit_refusal(struct share *share, json_t *record, struct error *err)
{
	struct share_usage *usage = &share->usage;
	int result = usage_begin(share);
	bool fits = result < 0 || has_room(share, WORTH_COMMANDS);
	/* Unsigned, so that it is also due after the clock was set back. */
	bool due = !fits && usage->used_at - usage->refused_at >= REFUSAL_SECONDS;

	(void)err;
	if (due) {
		usage->refused_at = usage->used_at;
		shorten_refusal(record);
	}
	if (fits || due)
		tell_untold(share, record);
	else
		usage->untold++;
	(void)usage_end(share, result);
	return fits || due;
}

static int admit_login(struct share *share, json_t *record, struct error *err)
{
	int result = usage_begin(share);
	bool fits = result < 0 || has_room(share, WORTH_COMMANDS);

	if (fits)
		tell_untold(share, record);
	else
		share->usage.logins_untold++;
	(void)usage_end(share, result);
	return fits ? 1 : used_up(share, err);
}

/* Once cut, streams stay cut, and so do programs: the record has an end but no holes. */
static int admit_output(struct share *share, json_t *record, struct error *err)
{
	(void)err;
	if (share->omitted.output_bytes == 0 && has_room_now(share, WORTH_CONTENT))
		return 1;

	const json_t *data = json_object_get(record, "data");
	size_t len = json_string_length(data);

	if (len > 0 && json_object_get(record, "data_encoding"))
		len = strcspn(json_string_value(data), "=") * 3 / 4;
	share->omitted.output_bytes += len;
	share->omitted.any = true;
	return 0;
}

static int admit_exec(struct share *share, json_t *record, struct error *err)
{
	(void)record, (void)err;
	if (share->omitted.execs == 0 && has_room_now(share, WORTH_PROGRAMS))
		return 1;
	share->omitted.execs++;
	share->omitted.any = true;
	return 0;
}

static int admit_exit(struct share *share, json_t *record, struct error *err)
{
	(void)record, (void)err;
	return share->omitted.execs == 0;
}

static int admit_http(struct share *share, json_t *record, struct error *err)
{
	(void)err;
	if (has_room_now(share, WORTH_CONTENT))
		return 1;
	record_text(record, "request_body", "");
	record_text(record, "response_body", "");
	json_object_del(record, "request_body_encoding");
	json_object_del(record, "response_body_encoding");
	mark(record);
	share->omitted.any = true;
	return 1;
}

static int admit_end(struct share *share, json_t *record, struct error *err)
{
	(void)err;
	add_count(record, "not_captured", share->omitted.output_bytes);
	add_count(record, "execs_not_recorded", share->omitted.execs);
	if (share->omitted.any)
		mark(record);
	/* A script's kept container has further commands. */
	share->omitted = (struct share_omissions){ 0 };
	return 1;
}

static const struct event {
	const char *name;
	int (*admit)(struct share *share, json_t *record, struct error *err);
	bool is_last;    /* Of its connection. */
	bool is_traffic; /* Which has happened already, and can only be kept from going on. */
} events[] = {
	{ "exec", .admit = admit_exec },
	{ "exit", .admit = admit_exit },
	{ "input", .admit = admit_output },
	{ "output", .admit = admit_output },
	{ "start", .admit = admit_start },
	{ "end", admit_end, .is_last = true },
	{ "refuse", admit_refusal, .is_last = true },
	{ "http", admit_http, .is_traffic = true },
	{ "connect", .is_traffic = true },
	{ "sign", .is_traffic = true },
	{ "ask", .is_traffic = true },
	{ "login", admit_login, .is_last = true },
	{ "logout", .is_last = true },
	{ 0 },
};

static const struct event *event_of(const json_t *record)
{
	const char *name = json_string_value(json_object_get(record, "event"));
	const struct event *event = events;

	while (event->name && !streq(event->name, name))
		event++;
	return event;
}

int share_admit(struct share *share, json_t *record, struct error *err)
{
	const struct event *event = event_of(record);

	return share->user && event->admit ? event->admit(share, record, err) : 1;
}

int share_charge(struct share *share, const json_t *record, size_t len, struct error *err)
{
	const struct event *event = event_of(record);

	if (!share->user)
		return 0;
	share->unbilled += len;
	if (event->is_last || share->unbilled >= UNBILLED_MAX)
		(void)usage_end(share, usage_begin(share));
	return event->is_traffic && !has_room_now(share, WORTH_COMMANDS) ? used_up(share, err) : 0;
}
