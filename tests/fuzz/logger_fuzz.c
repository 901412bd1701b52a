/*
 * Any bytes as a supervisor's record. What the logger accepts is one line that Jansson and the
 * log's reader both take for a record of that connection's account and command.
 */
#include "logger/logger.h"

#include "audit/read/entry.h"
#include "audit/read/scan.h"
#include "base/text.h"
#include "fuzz.h"

#define ID "0123456789abcdef"

static bool has_text(const json_t *record, const char *key, const char *text)
{
	const char *value = json_string_value(json_object_get(record, key));

	return value && streq(value, text);
}

static void check_entry(void *seen, const struct entry *entry)
{
	require(entry->kind == ENTRY_RECORD && streq(entry->user, "ann"));
	require(streq(entry->id, ID) || streq(entry->event, "refuse"));
	*(bool *)seen = true;
}

static void check(json_t *fields, bool has_started)
{
	const struct client client = { .state = { .role = LOGGER_COMMAND,
		                                  .user = "ann",
		                                  .progress = { .id = ID,
		                                                .has_started = has_started } } };
	const struct log_file log = { .chain = ID, .head.hash = CHAIN_FIRST_PREV };
	json_auto_t *record = event_accept(&client, fields);
	auto_buf struct buf line = { 0 };
	bool seen = false;

	if (!record)
		return;
	log_file_format(&log, record, &line);
	require(!memchr(line.data, '\n', line.len));

	json_auto_t *parsed = record_parse(line.data, line.len);
	struct scan *scan = scan_new(&(struct scan_sink){ .context = &seen, .take = check_entry });

	require(record_seq(parsed) == 1 && has_text(parsed, "user", "ann"));
	require(has_text(parsed, "chain", ID) && has_text(parsed, "prev", CHAIN_FIRST_PREV));
	scan_line(scan, "log", 1, buf_bytes(&line));
	require(scan_finish(scan) == 0 && seen);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reader in = reader_of(data, size);
	json_auto_t *fields = record_unpack(&in);

	if (fields) {
		check(fields, false);
		check(fields, true);
	}
	return 0;
}
