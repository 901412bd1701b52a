#include "ctl/report/summary.h"

#include <inttypes.h>

#include "base/text.h"
#include "ctl/log/show.h"

const struct gap gaps[GAP_COUNT] = {
	{ "not_captured", "bytes of input and output" },
	{ "execs_not_recorded", "programs" },
	{ "refusals_not_recorded", "refused requests" },
	{ "commands_not_recorded", "refused lines" },
	{ "logins_not_recorded", "logins" },
	{ "over_share", "records cut short by log_share" },
	{ "files_incomplete", "commands with an incomplete list of files" },
	{ "not_in_syslog", "records missing from syslog's copy" },
};

static const struct {
	const char *title;
	const char *what;
} topics[TOPIC_COUNT] = {
	[TOPIC_ACCOUNTS] = { "Accounts", "command" },  [TOPIC_FAILURES] = { "Failures", "command" },
	[TOPIC_REFUSALS] = { "Refused", "refusal" },   [TOPIC_HOSTS] = { "Hosts called", "call" },
	[TOPIC_FILES] = { "Files changed", "change" }, [TOPIC_SECRETS] = { "Secrets used", "use" },
	[TOPIC_PEOPLE] = { "People", "action" },
};

void gaps_add(uint64_t counts[GAP_COUNT], const json_t *record)
{
	for (size_t i = 0; i < GAP_COUNT; i++)
		counts[i] += json_is_true(json_object_get(record, gaps[i].field)) +
		             field_number(record, gaps[i].field);
}

static void count(struct summary *self, enum topic topic, const char *text)
{
	tally_add(&self->topics[topic], text, strlen(text));
}

/* A `start` seldom has a gap, and is parsed only then. */
static void add_rare_gaps(struct summary *self, const struct entry *entry)
{
	static const char mark[] = "_not_recorded\"";

	if (!memmem(entry->text.data, entry->text.len, mark, sizeof(mark) - 1))
		return;

	json_auto_t *record = entry_parse(entry);

	gaps_add(self->gaps, record);
}

static bool add_start(struct summary *self, const struct entry *entry)
{
	struct buf *kept = &self->commands[open_commands_add(&self->open, entry)];
	auto_buf struct buf line = { 0 };

	entry_field_text(entry, "command", &line);
	buf_resize(kept, 0);
	buf_add(kept, buf_str(&line), line.len < TALLY_TEXT_BYTES ? line.len : TALLY_TEXT_BYTES);
	self->started++;
	count(self, TOPIC_ACCOUNTS, entry->user);
	add_rare_gaps(self, entry);
	return true;
}

static void add_failure(struct summary *self, const json_t *record, const char *line)
{
	const char *why = field_text(record, "why");
	bool has_cause = *why && !streq(why, "exit");
	auto_free char *text =
		xasprintf("status %" PRIu64 "%s%s: %s", field_number(record, "status"),
	                  has_cause ? ", " : "", has_cause ? why : "", line);

	count(self, TOPIC_FAILURES, text);
}

static void add_files(struct summary *self, const json_t *record)
{
	auto_strv struct strv paths = { 0 };
	uint64_t files = field_number(record, "files");

	field_decode_list(record, "paths", &paths);
	for (size_t i = 0; i < paths.len; i++)
		count(self, TOPIC_FILES, paths.items[i]);
	self->unnamed_files += files > paths.len ? files - paths.len : 0;
}

static bool add_end(struct summary *self, const struct entry *entry)
{
	json_auto_t *record = entry_parse(entry);
	int slot = open_commands_find(&self->open, entry);

	if (!record)
		return false;
	if (field_number(record, "status") != 0)
		add_failure(self, record,
		            slot < 0 ? "(started earlier)" : buf_str(&self->commands[slot]));
	if (slot >= 0)
		open_commands_remove(&self->open, slot);
	self->ended += slot >= 0;
	self->lost_commands += streq(field_text(record, "why"), "lost");
	add_files(self, record);
	gaps_add(self->gaps, record);
	return true;
}

static bool add_refuse(struct summary *self, const struct entry *entry)
{
	json_auto_t *record = entry_parse(entry);

	if (!record)
		return false;
	self->refused_lines++;
	count(self, TOPIC_ACCOUNTS, entry->user);
	gaps_add(self->gaps, record);
	return true;
}

static bool add_login(struct summary *self, const struct entry *entry)
{
	add_rare_gaps(self, entry);
	return true;
}

static bool add_detach(struct summary *self, const struct entry *entry)
{
	(void)entry;
	self->detached++;
	return true;
}

static bool add_call(struct summary *self, const struct entry *entry)
{
	bool is_signature = streq(entry->event, "sign");
	auto_buf struct buf host = { 0 };
	auto_buf struct buf secrets = { 0 };

	entry_called_host(entry, &host);
	entry_field_text(entry, is_signature ? "secret" : "secrets", &secrets);
	if (!is_signature && host.len > 0)
		count(self, TOPIC_HOSTS, buf_str(&host));
	for (char *rest = secrets.data, *name; (name = strsep(&rest, ", "));) {
		auto_free char *text =
			xasprintf("%s, for %s", name, host.len ? host.data : "signing");

		if (*name)
			count(self, TOPIC_SECRETS, text);
	}
	return true;
}

static bool add_action(struct summary *self, const struct entry *entry)
{
	json_auto_t *record = entry_parse(entry);
	const char *decision = field_text(record, "decision");
	auto_free char *text = xasprintf("%s%s%s%s by %s", entry->event, *decision ? " (" : "",
	                                 decision, *decision ? ")" : "", field_text(record, "by"));

	if (record)
		count(self, TOPIC_PEOPLE, text);
	return record;
}

static const struct event {
	const char *name;
	bool (*add)(struct summary *self, const struct entry *entry);
	bool only_allowed;
} events[] = {
	{ "start", add_start, false },    { "end", add_end, false },
	{ "http", add_call, true },       { "connect", add_call, true },
	{ "sign", add_call, true },       { "refuse", add_refuse, false },
	{ "login", add_login, false },    { "detach", add_detach, false },
	{ "approve", add_action, false }, { "kill", add_action, false },
	{ "apply", add_action, false },   { "reset", add_action, false },
};

bool summary_add(struct summary *self, const struct entry *entry)
{
	bool is_refusal = entry_is_refusal(entry);

	if (!self->first_time[0] || strcmp(entry->time, self->first_time) < 0)
		memcpy(self->first_time, entry->time, sizeof(entry->time));
	if (strcmp(entry->time, self->last_time) > 0)
		memcpy(self->last_time, entry->time, sizeof(entry->time));
	if (is_refusal)
		count(self, TOPIC_REFUSALS, remedy_for(self->remedies, entry));
	for (const struct event *event = events; event < events + ARRAY_LEN(events); event++)
		if (streq(event->name, entry->event))
			return (event->only_allowed && is_refusal) || event->add(self, entry);
	return true;
}

void summary_free(struct summary *self)
{
	for (size_t i = 0; i < TOPIC_COUNT; i++)
		tally_free(&self->topics[i]);
	for (size_t i = 0; i < OPEN_COMMANDS_MAX; i++)
		buf_free(&self->commands[i]);
	remedies_free(self->remedies);
}

const char *topic_title(enum topic topic)
{
	return topics[topic].title;
}

static void add_stamp(struct buf *out, const char *stamp)
{
	struct tm utc = { 0 };

	show_time(out, strptime(stamp, "%FT%T", &utc) ? timegm(&utc) : 0);
	buf_resize(out, out->len - strlen("  "));
}

void summary_describe_period(const struct summary *self, struct buf *out)
{
	if (!self->last_time[0]) {
		buf_add_str(out, "no records");
		return;
	}
	add_stamp(out, self->first_time);
	buf_add_str(out, " to ");
	add_stamp(out, self->last_time);
}

void summary_describe_commands(const struct summary *self, struct buf *out)
{
	buf_printf(out, "%" PRIu64 " ran, %" PRIu64 " failed, %" PRIu64 " refused", self->started,
	           self->topics[TOPIC_FAILURES].total, self->refused_lines);
	if (self->started > self->ended)
		buf_printf(out, ", %" PRIu64 " unfinished", self->started - self->ended);
	if (self->detached > 0)
		buf_printf(out, ", %" PRIu64 " left jobs running", self->detached);
}

void summary_describe_topic(const struct summary *self, enum topic topic, struct buf *out)
{
	const struct tally *tally = &self->topics[topic];
	uint64_t unnamed = topic == TOPIC_FILES ? self->unnamed_files : 0;
	uint64_t total = tally->total + unnamed;

	if (total == 0)
		buf_add_str(out, "none");
	else
		buf_printf(out, "%" PRIu64 " %s%s", total, topics[topic].what,
		           total > 1 ? "s" : "");
	if (unnamed > 0)
		buf_printf(out, ", %" PRIu64 " of them not named", unnamed);
	if (topic == TOPIC_REFUSALS && total > 0)
		buf_add_str(out, ", by the rule that would allow them");
	if (tally->is_truncated)
		buf_add_str(out, " (counts are lower bounds)");
}

static void add_gap(struct strv *phrases, uint64_t number, const char *words)
{
	if (number > 0)
		strv_push(phrases, xasprintf("%s: %" PRIu64, words, number));
}

void summary_list_gaps(const struct summary *self, struct strv *phrases)
{
	for (size_t i = 0; i < GAP_COUNT; i++)
		add_gap(phrases, self->gaps[i], gaps[i].words);
	add_gap(phrases, self->lost_commands, "commands that lost their supervisor");
	add_gap(phrases, self->lost_lines, "damaged or incomplete lines of the log");
}
