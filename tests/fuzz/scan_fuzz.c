/* The input is a log, or syslog's copy of some. */
#include "audit/ledger.h"
#include "audit/scan.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void take(void *ledger, const struct entry *entry)
{
	json_auto_t *record = entry_parse(entry);
	auto_buf struct buf data = { 0 };

	if (entry->kind != ENTRY_RECORD)
		return;
	if (record && entry->as_written &&
	    (!streq(entry->event, field_text(record, "event")) ||
	     !streq(entry->user, field_text(record, "user")) ||
	     !streq(entry->id, field_text(record, "id"))))
		abort();
	field_decode(record, "data", json_object_get(record, "data"), &data);
	entry_is_refusal(entry);
	ledger_add(ledger, entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_ledger struct ledger ledger = { 0 };
	struct scan *scan = scan_new(&(struct scan_sink){ .context = &ledger, .take = take });
	const char *text = (const char *)data;
	struct error err;

	for (size_t at = 0, len; at < size; at += len + 1) {
		const char *end = memchr(text + at, '\n', size - at);

		len = end ? (size_t)(end - text) - at : size - at;
		scan_line(scan, "fuzz", at, (struct bytes){ text + at, len });
	}
	scan_finish(scan);
	ledger_close(&ledger);
	for (size_t i = 0; i < ledger.len; i++)
		ledger_check(&ledger.chains[i], &err);
	return 0;
}
