/* Which records a connection may add, and which of their fields it may choose. */
#include "base/text.h"
#include "logger/logger.h"

enum when {
	BEFORE_START = 1,
	AFTER_START = 2,
	ALWAYS = BEFORE_START | AFTER_START,
};

static const struct event {
	const char *names;
	enum logger_role role;
	enum when when;
	bool is_last;
} events[] = {
	{ "start", LOGGER_COMMAND, BEFORE_START, false },
	{ "detach exec exit input output http connect sign", LOGGER_COMMAND, AFTER_START, false },
	{ "end", LOGGER_COMMAND, AFTER_START, true },
	/* After the start, it is for a later line of the same script. */
	{ "refuse", LOGGER_COMMAND, ALWAYS, true },
	{ "ask", LOGGER_COMMAND, ALWAYS, false },
	{ "notify", LOGGER_NOTIFIER, ALWAYS, false },
	{ "drop apply reset", LOGGER_SESSION, ALWAYS, true },
	{ "login logout", LOGGER_LOGIN, ALWAYS, true },
	{ "reload", LOGGER_DAEMON, ALWAYS, true },
	{ "doctor", LOGGER_OWNER, ALWAYS, false },
};

/* Only the logger sets these, and their KEY_encoding. */
static const char own_keys[] =
	"v seq time host machine event user id chain prev not_in_syslog over_share "
	"commands_not_recorded logins_not_recorded part parts " CHAIN_TORN_KEY
	" " SYSLOG_SUMMARY_KEY;

static bool is_own_key(const char *key, bool has_destination)
{
	const char *suffix = strstr(key, "_encoding");
	auto_free char *name = suffix ? xstrndup(key, (size_t)(suffix - key)) : xstrdup(key);

	return text_lists(own_keys, name) && !(has_destination && streq(name, "host"));
}

static const char *name_of(const json_t *record)
{
	const char *name = json_string_value(json_object_get(record, "event"));

	return name ? name : "";
}

static const struct event *find_event(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(events); i++)
		if (text_lists(events[i].names, name))
			return &events[i];
	return NULL;
}

bool event_is_last(const json_t *record)
{
	const struct event *event = find_event(name_of(record));

	return event && event->is_last;
}

static json_t *begin_record(const struct client_state *state, const char *name)
{
	const char *user = state->user[0] ? state->user : NULL;
	char new_id[RECORD_ID_SIZE];

	if (state->role != LOGGER_COMMAND && state->role != LOGGER_LOGIN)
		return record_new(name, user, NULL);
	if (!state->progress.has_started || !streq(name, "refuse"))
		return record_new(name, user, state->progress.id);
	record_new_id(new_id);
	return record_new(name, user, new_id);
}

json_t *event_accept(const struct client *client, json_t *fields)
{
	const struct client_state *state = &client->state;
	const char *name = name_of(fields);
	const struct event *event = find_event(name);
	const char *key;
	json_t *value;

	if (!event || event->role != state->role || state->progress.is_over ||
	    !(event->when & (state->progress.has_started ? AFTER_START : BEFORE_START)))
		return NULL;

	json_t *record = begin_record(state, name);
	bool has_destination = streq(name, "connect");

	/* There `host` is the destination. Readers expect `machine` straight after `id`. */
	if (has_destination)
		record_set(record, "machine", json_incref(json_object_get(record, "host")));
	json_object_foreach(fields, key, value)
		if (!is_own_key(key, has_destination))
			record_set(record, key, json_incref(value));
	return record;
}

void event_advance(struct client_progress *progress, const json_t *record, uint32_t flags)
{
	const char *name = name_of(record);

	if (streq(name, "start")) {
		progress->has_started = true;
	} else if (streq(name, "detach")) {
		progress->is_job = true;
	} else if (streq(name, progress->has_started ? "end" : "refuse")) {
		progress->has_started = false;
		progress->is_over = !(flags & LOGGER_KEEP_SLOT);
		progress->holds_slot &= !progress->is_over;
		record_new_id(progress->id);
	}
}
