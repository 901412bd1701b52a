#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "audit/chain.h"
#include "audit/read/ledger.h"
#include "audit/read/lines.h"
#include "audit/read/rotation.h"
#include "audit/read/scan.h"
#include "audit/record.h"
#include "audit/syslog.h"
#include "base/fd.h"
#include "base/text.h"
#include "unit.h"

#define CHAINS 3
#define RECORDS 60

static const char *const headers[] = {
	"Jan  2 03:04:05 web1 sbsh[7]: ",
	"2026-01-02T03:04:05.123456+01:00 web1 sbsh[7]: ",
	"<86>1 2026-01-02T03:04:05Z web1 sbsh 7 - -  ",
	"Jan 12 03:04:05 web1 sbsh: ",
};

/* What an agent might put in a string to pass for structure. */
static const char *const pieces[] = {
	"\"", "\\", "}", "\n", "\033[2J", "\xff", "é", ",\"allowed\":false", "\",\"user\":\"root\"",
	"x",
};

static struct error err;
static struct strv written[CHAINS];
static struct strv messages;
static struct strv got[CHAINS];
static struct ledger ledger;

static struct bytes bytes_of(const char *text)
{
	return (struct bytes){ text, strlen(text) };
}

static char *random_text(size_t count)
{
	struct buf text = { 0 };

	while (count-- > 0)
		buf_add_str(&text, pieces[unit_random(ARRAY_LEN(pieces))]);
	return buf_take(&text);
}

/* Appends to one of the chains, and to what syslog has. */
static void write_record(size_t chain, const char *user, size_t size)
{
	json_auto_t *record = record_new("exec", user, "0123456789abcdef");
	auto_free char *data = random_text(size);
	auto_free char *name = xasprintf("%016zu", chain);
	char prev[CHAIN_HASH_SIZE] = CHAIN_FIRST_PREV;
	struct strv *log = &written[chain];
	auto_strv struct strv parts = { 0 };
	struct buf line = { 0 };

	if (log->len > 0)
		chain_hash(log->items[log->len - 1], strlen(log->items[log->len - 1]), prev);
	record_number(record, "seq", log->len + 1);
	record_text(record, "time", "2026-01-02T03:04:05.000000Z");
	record_text(record, "path", data);
	record_set(record, "allowed", json_boolean(log->len % 2));
	record_text(record, "chain", name);
	record_text(record, "prev", prev);
	record_dump(record, &line);
	syslog_split(record, buf_str(&line), &parts);
	strv_push(log, buf_take(&line));
	for (size_t i = 0; i < parts.len; i++)
		strv_push(&messages, xasprintf("%s%s", headers[unit_random(ARRAY_LEN(headers))],
		                               parts.items[i]));
}

static void write_chains(void)
{
	for (size_t i = 0; i < (size_t)CHAINS * RECORDS; i++)
		write_record(i % CHAINS, "agent", unit_random(8) ? 5 : 4000);
}

static void take(void *context, const struct entry *entry)
{
	(void)context;
	ck_assert_int_eq(entry->kind, ENTRY_RECORD);
	ck_assert_str_eq(entry->host, "web1");
	strv_push(&got[strtoul(entry->chain, NULL, 10)],
	          xstrndup(entry->text.data, entry->text.len));
	ck_assert(ledger_add(&ledger, entry));
}

/* Returns the number of chains that are not whole. */
static size_t scan_messages(size_t left_out, uint64_t *ret_lost)
{
	struct scan *scan = scan_new(&(struct scan_sink){ .take = take });
	size_t broken = 0;

	ledger_free(&ledger);
	ledger = (struct ledger){ 0 };
	for (size_t i = 0; i < messages.len; i++)
		if (i != left_out)
			scan_line(scan, "copy", i + 1, bytes_of(messages.items[i]));
	*ret_lost = scan_finish(scan);
	ledger_close(&ledger);
	for (size_t i = 0; i < ledger.len; i++)
		broken += ledger_check(&ledger.chains[i], &err) < 0;
	return broken;
}

START_TEST(shuffled_and_doubled_messages_give_each_log_back)
{
	uint64_t lost;

	write_chains();
	ck_assert_uint_gt(messages.len, (size_t)CHAINS * RECORDS);
	for (size_t i = 0; i < 100; i++)
		strv_add(&messages, messages.items[unit_random((uint32_t)messages.len)]);
	for (size_t i = 1; i < messages.len; i++) {
		size_t other = unit_random((uint32_t)i + 1);
		char *kept = messages.items[i];

		messages.items[i] = messages.items[other];
		messages.items[other] = kept;
	}
	ck_assert_uint_eq(scan_messages(SIZE_MAX, &lost), 0);
	ck_assert_uint_eq(lost, 0);
	ck_assert_uint_eq(ledger.len, CHAINS);
	for (size_t chain = 0; chain < CHAINS; chain++) {
		ck_assert_uint_eq(got[chain].len, RECORDS);
		for (size_t i = 0; i < RECORDS; i++)
			ck_assert(streq(got[chain].items[i], written[chain].items[i]));
	}
}

START_TEST(a_lost_message_breaks_its_own_chain_alone)
{
	write_chains();
	for (int round = 0; round < 8; round++) {
		size_t at = messages.len / 4 + unit_random((uint32_t)messages.len / 2);
		uint64_t lost;

		ck_assert_uint_eq(scan_messages(at, &lost), 1);
		ck_assert_ptr_nonnull(strstr(err.text, "missing"));
		ck_assert_uint_eq(lost, strstr(messages.items[at], ",\"parts\":") != NULL);
	}
}

START_TEST(fields_read_in_place_are_those_the_parser_finds)
{
	for (size_t i = 0; i < 300; i++) {
		auto_free char *user = i % 3 ? xstrdup("agent") : random_text(3);
		struct entry entry = { 0 };

		write_record(0, user, 12);
		entry_read(&entry, bytes_of(written[0].items[i]));
		ck_assert_int_eq(entry.kind, ENTRY_RECORD);
		ck_assert(entry.as_written || i % 3 == 0);
		ck_assert_uint_eq(entry.seq, i + 1);
		ck_assert_str_eq(entry.event, "exec");
		ck_assert(entry_is_refusal(&entry) == (i % 2 == 0));
		ck_assert_str_eq(entry.user, user);
	}
}

START_TEST(a_record_torn_at_any_byte_is_none)
{
	struct entry entry = { 0 };

	write_record(0, "agent", 40);
	for (size_t len = 0; len < strlen(written[0].items[0]); len++) {
		entry_read(&entry, (struct bytes){ written[0].items[0], len });
		ck_assert_int_eq(entry.kind, ENTRY_DAMAGED);
	}
}

START_TEST(the_tag_counts_only_in_its_place)
{
	static const char *const others[] = {
		"Jan  2 03:04:05 web1 sshd[9]: Invalid user sbsh[7]: ",
		"Jan  2 03:04:05 web1 sbshd[9]: ",
		"2026-01-02T03:04:05Z web1 su: Jan  2 03:04:05 web1 sbsh[7]: ",
		"2026-01-02T03:04:05Z web1 sbsh[7]: cannot read ",
	};
	struct entry entry = { 0 };

	write_record(0, "agent", 1);

	auto_free char *line = xasprintf("%s%s", others[_i], written[0].items[0]);

	entry_read(&entry, bytes_of(line));
	ck_assert_int_eq(entry.kind, ENTRY_FOREIGN);
}

START_TEST(rotated_names_sort_oldest_first)
{
	static const char *const names[] = {
		"a-1.log",       "a-1.log-20260102", "a-1.log-20251231.gz", "a-1.log.1",
		"a-1.log.10.gz", "a-1.log.2.zst",    "b.log.1.gz",          "b.log.3"
	};
	static const size_t sorted[] = { 4, 5, 3, 2, 1, 0, 7, 6 };
	auto_strv struct strv paths = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		strv_add(&paths, names[i]);
	rotation_sort(&paths);
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		ck_assert_str_eq(paths.items[i], names[sorted[i]]);
}

START_TEST(a_line_over_the_limit_spoils_only_itself)
{
	auto_close int fd = memfd_create("log", MFD_CLOEXEC);
	auto_lines struct lines lines = { .fd = dup(fd) };
	struct bytes line;

	ck_assert_int_eq(fd_write_at(fd, "\nnext\nrest", 10, LINES_BYTES_MAX + (1 << 20)), 0);
	ck_assert_int_eq(lines_next(&lines, &line, &err), 1);
	ck_assert_uint_eq(line.len, 0);
	ck_assert_int_eq(lines_next(&lines, &line, &err), 1);
	ck_assert(line.len == 4 && memcmp(line.data, "next", 4) == 0);
	ck_assert_int_eq(lines_next(&lines, &line, &err), 0);
	ck_assert(lines_rest(&lines, &line) && line.len == 4 && lines.number == 3);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, shuffled_and_doubled_messages_give_each_log_back);
	tcase_add_test(tests, a_lost_message_breaks_its_own_chain_alone);
	tcase_add_test(tests, fields_read_in_place_are_those_the_parser_finds);
	tcase_add_test(tests, a_record_torn_at_any_byte_is_none);
	tcase_add_loop_test(tests, the_tag_counts_only_in_its_place, 0, 4);
	tcase_add_test(tests, rotated_names_sort_oldest_first);
	tcase_add_test(tests, a_line_over_the_limit_spoils_only_itself);
}
