#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/files.h"
#include "audit/read/verify.h"
#include "audit/syslog.h"
#include "base/fd.h"
#include "base/text.h"
#include "logger/log_file.h"
#include "unit.h"

#define LOG "audit.log"
#define ID "0123456789abcdef"

static char scratch[] = "/tmp/sbsh-audit-XXXXXX";
static struct error err;

static void enter_scratch(void)
{
	ck_assert_ptr_nonnull(mkdtemp(scratch));
	ck_assert_int_eq(chdir(scratch), 0);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	(void)st, (void)type, (void)walk;
	return remove(path);
}

static void remove_scratch(void)
{
	ck_assert_int_eq(nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static struct log_file open_log(void)
{
	auto_close int state_fd = audit_open_state(LOG, &err);
	int head_fd = audit_open_beside(LOG, state_fd, AUDIT_HEAD_FILE, &err);
	struct log_file log;

	ck_assert_int_eq(log_file_init(&log, LOG, audit_open_file(LOG, &err), head_fd), 0);
	return log;
}

static int append(struct log_file *log, json_t *record)
{
	auto_buf struct buf line = { 0 };

	TRY(log_file_lock(log));
	log_file_format(log, record, &line);

	int result = log_file_write(log, &line);

	log_file_unlock(log);
	return result;
}

static void write_records(int count)
{
	struct log_file log = open_log();

	while (count-- > 0) {
		json_auto_t *record = record_new("output", "agent", ID);

		record_text(record, "data", "some \"text\"\n");
		ck_assert_int_eq(append(&log, record), 0);
	}
	log_file_close(&log);
}

static struct buf read_whole(const char *path)
{
	struct buf text = { 0 };

	ck_assert_int_eq(file_read(AT_FDCWD, path, SIZE_MAX, &text), 0);
	return text;
}

/* The number of records, or -1 with err set. */
static int verify_text(const struct buf *text)
{
	auto_close int head_fd = open(".audit.log.state/head", O_RDONLY);
	struct verifier verifier = { 0 };

	chain_head_read(head_fd, &verifier.head);
	for (size_t at = 0, len; at < text->len; at += len + 1) {
		const char *end = memchr(text->data + at, '\n', text->len - at);

		len = end ? (size_t)(end - text->data) - at : text->len - at;
		if (verify_line(&verifier, text->data + at, len, &err) < 0)
			return -1;
	}
	return verify_finish(&verifier, &err) < 0 ? -1 : (int)verifier.records;
}

static int verify_log(void)
{
	auto_buf struct buf text = read_whole(LOG);

	return verify_text(&text);
}

START_TEST(several_writers_make_one_chain)
{
	int status;

	for (int i = 0; i < 4; i++) {
		if (fork() == 0) {
			write_records(100);
			_exit(0);
		}
	}
	while (wait(&status) > 0)
		ck_assert_int_eq(status, 0);
	ck_assert_int_eq(verify_log(), 400);
}

START_TEST(every_changed_byte_is_found_at_its_line)
{
	write_records(4);

	auto_buf struct buf text = read_whole(LOG);
	int line = 1;

	for (size_t at = 0; at < text.len; at++) {
		char kept = text.data[at];
		auto_free char *place = xasprintf("line %d", line);

		text.data[at] = (char)((unsigned char)kept ^ (1 + unit_random(255)));
		ck_assert_int_eq(verify_text(&text), -1);
		ck_assert_msg(strstr(err.text, place), "%s, not %s", err.text, place);
		text.data[at] = kept;
		line += kept == '\n';
	}
}

START_TEST(the_chain_goes_on_across_rotation)
{
	write_records(2);
	ck_assert_int_eq(rename(LOG, LOG ".1"), 0);
	write_records(3);
	ck_assert_int_eq(verify_log(), 3);

	auto_buf struct buf both = read_whole(LOG ".1");

	ck_assert_int_eq(file_read(AT_FDCWD, LOG, SIZE_MAX, &both), 0);
	ck_assert_int_eq(verify_text(&both), 5);
}

START_TEST(a_log_that_was_cut_short_stays_broken)
{
	write_records(3);

	auto_buf struct buf text = read_whole(LOG);

	ck_assert_int_eq(truncate(LOG, strchr(text.data, '\n') + 1 - text.data), 0);
	ck_assert_int_eq(verify_log(), -1);
	ck_assert_ptr_nonnull(strstr(err.text, "cut short"));
	write_records(1);
	ck_assert_int_eq(verify_log(), -1);
}

START_TEST(a_writer_may_die_at_any_byte)
{
	write_records(1);

	auto_buf struct buf head = read_whole(".audit.log.state/head");
	auto_buf struct buf first = read_whole(LOG);

	write_records(1);

	auto_buf struct buf both = read_whole(LOG);

	for (size_t len = first.len; len <= both.len; len++) {
		auto_close int fd = open(LOG, O_WRONLY | O_TRUNC);

		ck_assert_int_eq(fd_write_all(fd, both.data, len), 0);
		ck_assert_int_eq(file_write(AT_FDCWD, ".audit.log.state/head", head.data), 0);
		write_records(2);
		ck_assert_int_eq(verify_log(), len >= both.len - 1 ? 4 : 3);
	}
}

START_TEST(the_chain_survives_the_loss_of_its_head)
{
	write_records(2);
	ck_assert_int_eq(unlink(".audit.log.state/head"), 0);
	write_records(1);
	ck_assert_int_eq(verify_log(), 3);
}

START_TEST(a_record_that_does_not_fit_leaves_no_trace)
{
	json_auto_t *record = record_new("output", "agent", ID);
	auto_free char *data = xasprintf("%100000s", "");
	struct log_file log = open_log();

	write_records(1);
	signal(SIGXFSZ, SIG_IGN);
	ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 50000, 50000 }), 0);
	record_text(record, "data", data);
	ck_assert_int_eq(append(&log, record), -EFBIG);
	log_file_close(&log);
	write_records(1);
	ck_assert_int_eq(verify_log(), 2);
}

START_TEST(bytes_that_are_not_text_are_marked)
{
	json_auto_t *record = json_object();
	auto_strv struct strv argv = { 0 };
	auto_buf struct buf line = { 0 };

	record_bytes(record, "a", "\0\x1b\xc3\xa9", 4);
	record_text(record, "b", "\xff");
	strv_add(&argv, "ls");
	strv_add(&argv, "\xff\xfe\xfd");
	record_list(record, "c", &argv);
	record_dump(record, &line);
	ck_assert_str_eq(line.data,
	                 "{\"a\":\"\\u0000\\u001B\\u00E9\",\"b\":\"/w==\",\"b_encoding\":"
	                 "\"base64\",\"c\":[\"bHM=\",\"//79\"],\"c_encoding\":\"base64\"}");
}

/* Long enough that characters of every width meet the end of a piece. */
static json_t *random_string(void)
{
	static const char *const wide[] = { "\xc2\x80", "\xc3\xa9", "\xef\xbf\xbf",
		                            "\xf0\x90\x80\x80", "\xf4\x8f\xbf\xbf" };
	auto_buf struct buf text = { 0 };

	for (size_t left = unit_random(2) ? unit_random(4) : unit_random(9000); left > 0; left--) {
		if (unit_random(3) == 0)
			buf_add_str(&text, wide[unit_random(ARRAY_LEN(wide))]);
		else
			buf_add_char(&text, (char)unit_random(128));
	}
	ck_assert(text_is_utf8(buf_str(&text), text.len));
	return json_stringn(buf_str(&text), text.len);
}

START_TEST(a_record_is_written_as_jansson_would)
{
	for (int i = 0; i < 100; i++) {
		json_auto_t *record =
			json_pack("{s:o,s:[o,I,I,i,f,b,b,n,[],{}],s:{s:o}}", "a", random_string(),
		                  "\"\xc3\xa9", random_string(), (json_int_t)INT64_MAX,
		                  (json_int_t)INT64_MIN, i, 0.5, 1, 0, "", "b", random_string());
		auto_free char *expected = json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII);
		auto_buf struct buf line = { 0 };

		record_dump(record, &line);
		ck_assert(expected && streq(line.data, expected));
	}
}

START_TEST(one_bad_byte_anywhere_makes_text_binary)
{
	char text[40];

	for (size_t at = 0; at < sizeof(text); at++) {
		memset(text, 'a', sizeof(text));
		text[at] = '\x80';
		ck_assert(text_is_utf8(text, at));
		ck_assert(!text_is_utf8(text, sizeof(text)));
	}
}

START_TEST(syslog_parts_fit_and_add_up)
{
	json_auto_t *record = record_new("output", "agent", ID);
	auto_strv struct strv parts = { 0 };
	auto_buf struct buf line = { 0 };
	auto_buf struct buf joined = { 0 };

	while (line.len < 60000)
		buf_add_char(&line, "\"\\a "[unit_random(4)]);
	syslog_split(record, line.data, &parts);
	for (size_t i = 0; i < parts.len; i++) {
		json_auto_t *part = json_loads(parts.items[i], 0, NULL);

		ck_assert_uint_le(strlen(parts.items[i]), SYSLOG_TEXT_MAX);
		ck_assert_int_eq(json_integer_value(json_object_get(part, "part")), i + 1);
		ck_assert_int_eq(json_integer_value(json_object_get(part, "parts")), parts.len);
		buf_add_str(&joined, json_string_value(json_object_get(part, "text")));
	}
	ck_assert(streq(buf_str(&joined), line.data));
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch, remove_scratch);
	tcase_add_test(tests, several_writers_make_one_chain);
	tcase_add_test(tests, every_changed_byte_is_found_at_its_line);
	tcase_add_test(tests, the_chain_goes_on_across_rotation);
	tcase_add_test(tests, a_log_that_was_cut_short_stays_broken);
	tcase_add_test(tests, a_writer_may_die_at_any_byte);
	tcase_add_test(tests, the_chain_survives_the_loss_of_its_head);
	tcase_add_test(tests, a_record_that_does_not_fit_leaves_no_trace);
	tcase_add_test(tests, bytes_that_are_not_text_are_marked);
	tcase_add_test(tests, a_record_is_written_as_jansson_would);
	tcase_add_test(tests, one_bad_byte_anywhere_makes_text_binary);
	tcase_add_test(tests, syslog_parts_fit_and_add_up);
}
