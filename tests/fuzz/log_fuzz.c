/* Any bytes as a log or as syslog's copy of some, read as `sbshctl log` and `verify` read them. */
#include "audit/read/ledger.h"
#include "audit/read/lines.h"
#include "audit/read/scan.h"
#include "audit/read/verify.h"
#include "audit/record.h"
#include "base/text.h"
#include "fuzz.h"

/* A few compressed bytes can hold millions. */
#define LINES_READ_MAX 5000

/* The quick reading of a line agrees with the JSON parser. */
static void take(void *ledger, const struct entry *entry)
{
	json_auto_t *record = entry_parse(entry);
	auto_buf struct buf data = { 0 };

	if (entry->kind != ENTRY_RECORD)
		return;
	if (record && entry->as_written) {
		require(streq(entry->event, field_text(record, "event")));
		require(streq(entry->user, field_text(record, "user")));
		require(streq(entry->id, field_text(record, "id")));
		require(entry->seq == record_seq(record));
	}
	field_decode(record, "data", json_object_get(record, "data"), &data);
	entry_is_refusal(entry);
	ledger_add(ledger, entry);
}

static bool next_line(struct lines *lines, struct bytes *ret_line)
{
	struct error err;
	int result = lines->number < LINES_READ_MAX ? lines_next(lines, ret_line, &err) : -EFBIG;

	return result > 0 || (result == 0 && lines_rest(lines, ret_line));
}

static void read_copy(struct bytes input, struct ledger *ledger)
{
	struct scan *scan = scan_new(&(struct scan_sink){ .context = ledger, .take = take });
	auto_lines struct lines lines = { .fd = fuzz_file(input) };

	for (struct bytes line; next_line(&lines, &line);) {
		require(lines.archive || bytes_equal(line, fuzz_take_until(&input, '\n')));
		scan_line(scan, "fuzz", lines.number, line);
	}
	require(lines.archive || input.len == 0 || lines.number == LINES_READ_MAX);
	scan_finish(scan);
	ledger_close(ledger);
}

static void check_ledger(const struct ledger *ledger)
{
	struct error err;

	for (size_t i = 0; i < ledger->len; i++) {
		const struct ledger_chain *chain = &ledger->chains[i];

		require(ledger_check(chain, &err) < 0 ||
		        chain->links[chain->len - 1].seq - chain->links[0].seq == chain->len - 1);
	}
}

/* In a log that verifies, every line is accounted for and no number is missing. */
static void read_log(struct bytes input, struct ledger *copy)
{
	struct verifier verifier = { 0 };
	struct error err;

	while (input.len > 0) {
		struct bytes line = fuzz_take_until(&input, '\n');
		struct entry entry = { .path = "fuzz" };

		if (verify_line(&verifier, line.data, line.len, &err) < 0)
			return;
		entry_read(&entry, line);
		if (entry.kind == ENTRY_RECORD)
			(void)ledger_compare(copy, &entry, &err);
	}
	(void)ledger_compare_end(copy, &err);
	if (verify_finish(&verifier, &err) < 0 || verifier.records == 0)
		return;
	require(verifier.records + verifier.torn_lines == verifier.line);
	require(verifier.seq - verifier.first_seq == verifier.records - 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };
	auto_ledger struct ledger ledger = { 0 };

	read_copy(input, &ledger);
	check_ledger(&ledger);
	read_log(input, &ledger);
	return 0;
}
