/*
 * Any bytes as what an agent says, with | between records. They come back unchanged from the log
 * and from syslog's parts, forge no field, and cannot be changed in the log unnoticed.
 */
#include "audit/record.h"

#include "audit/read/entry.h"
#include "audit/read/scan.h"
#include "audit/read/verify.h"
#include "audit/syslog.h"
#include "base/text.h"
#include "fuzz.h"

#define RECORDS_MAX 4
#define ID "0123456789abcdef"

/* A text that begins with * is repeated until syslog needs parts for it. */
static void expand(struct bytes text, struct buf *out)
{
	do
		buf_add(out, text.data, text.len);
	while (*buf_str(out) == '*' && out->len <= SYSLOG_TEXT_MAX);
}

static json_t *record_of(const struct buf *said, const struct chain_head *head)
{
	json_t *record = record_new("start", "ann", ID);

	record_bytes(record, "command", said->data, said->len);
	record_number(record, "seq", head->seq + 1);
	record_text(record, "time", "2000-01-02T03:04:05.678Z");
	record_text(record, "chain", ID);
	record_text(record, "prev", head->hash);
	return record;
}

static void check_entry(void *said, const struct entry *entry)
{
	json_auto_t *record = entry_parse(entry);
	auto_buf struct buf command = { 0 };

	require(entry->kind == ENTRY_RECORD && entry->as_written && !entry_is_refusal(entry));
	require(streq(entry->event, "start") && streq(entry->user, "ann") && streq(entry->id, ID));
	field_decode(record, "command", json_object_get(record, "command"), &command);
	require(buf_equal(&command, said));
	buf_add_char(said, '.'); /* So that it cannot match twice. */
}

static void check_readers(const json_t *record, const char *line, struct buf *said)
{
	struct scan *scan = scan_new(&(struct scan_sink){ .context = said, .take = check_entry });
	auto_strv struct strv messages = { 0 };
	size_t len = said->len;

	for (const char *at = line; *at; at++)
		require(*at >= ' ' && !(*at & 0x80));
	scan_line(scan, "log", 1, (struct bytes){ line, strlen(line) });
	require(said->len == len + 1);
	buf_resize(said, len);
	syslog_split(record, line, &messages);
	for (size_t i = messages.len; i-- > 0;) {
		auto_free char *copy =
			xasprintf("Jan  2 03:04:05 h sbsh[1]: %s", messages.items[i]);

		require(strlen(messages.items[i]) <= SYSLOG_TEXT_MAX);
		scan_line(scan, "syslog", i, (struct bytes){ copy, strlen(copy) });
	}
	require(scan_finish(scan) == 0 && said->len == len + 1);
}

static bool verifies(const struct buf *log, const struct chain_head *head)
{
	struct verifier verifier = { .head = *head };
	struct error err;

	for (struct bytes rest = buf_bytes(log); rest.len > 0;) {
		struct bytes line = fuzz_take_until(&rest, '\n');

		if (verify_line(&verifier, line.data, line.len, &err) < 0)
			return false;
	}
	return verify_finish(&verifier, &err) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };
	struct chain_head head = { .hash = CHAIN_FIRST_PREV };
	auto_buf struct buf log = { 0 };
	size_t place = 0;

	for (; input.len > 0 && head.seq < RECORDS_MAX; head.seq++) {
		auto_buf struct buf said = { 0 };
		auto_buf struct buf line = { 0 };

		expand(fuzz_take_until(&input, '|'), &said);

		json_auto_t *record = record_of(&said, &head);

		record_dump(record, &line);
		check_readers(record, buf_str(&line), &said);
		chain_hash(line.data, line.len, head.hash);
		buf_printf(&log, "%s\n", line.data);
	}
	require(verifies(&log, &head));
	/* A lone record can claim any later seq, as the first of a rotated file does. */
	if (head.seq < 2)
		return 0;
	for (size_t i = 0; i < size; i++)
		place = place * 31 + data[i];
	((unsigned char *)log.data)[place % log.len] ^= 1U << data[0] % 8;
	require(!verifies(&log, &head));
	return 0;
}
