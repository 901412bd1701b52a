#include "base/text.h"
#include "mcp/excerpt.h"
#include "mcp/mcp.h"
#include "mcp/passage.h"
#include "mcp/rpc.h"
#include "unit.h"

static struct error err;

static struct bytes bytes_of(const char *text)
{
	return (struct bytes){ text, strlen(text) };
}

static void add_random_text(struct buf *out, const char *alphabet, size_t len)
{
	while (len-- > 0)
		buf_add_char(out, alphabet[unit_random((uint32_t)strlen(alphabet))]);
}

START_TEST(an_excerpt_keeps_both_ends_however_the_stream_is_cut)
{
	for (int round = 0; round < 500; round++) {
		struct excerpt excerpt = { .max = 20 };
		auto_buf struct buf whole = { 0 };
		auto_buf struct buf shown = { 0 };

		for (uint32_t pieces = unit_random(8); pieces > 0; pieces--) {
			size_t before = whole.len;

			add_random_text(&whole, "abcdefgh", 1 + unit_random(50));
			excerpt_add(&excerpt, whole.data + before, whole.len - before);
			ck_assert_uint_le(excerpt.kept.len, 40);
		}
		excerpt_print(&excerpt, &shown);
		buf_free(&excerpt.kept);
		if (whole.len <= 20) {
			ck_assert_str_eq(buf_str(&shown), buf_str(&whole));
			continue;
		}
		ck_assert_mem_eq(shown.data, whole.data, 10);
		ck_assert_str_eq(shown.data + shown.len - 10, whole.data + whole.len - 10);
		ck_assert_uint_eq(strtoul(shown.data + strlen("0123456789\n[sbsh: "), NULL, 10),
		                  whole.len - 20);
	}
}

START_TEST(following_the_notes_reads_the_whole_file)
{
	static const char note[] = "[sbsh: the file goes on; read it with offset ";
	auto_buf struct buf file = { 0 };
	auto_buf struct buf joined = { 0 };

	for (int line = 0; line < 300; line++) {
		add_random_text(&file, "ab \r", unit_random(30));
		buf_add_char(&file, line < 299 ? '\n' : 'z');
	}
	for (uint64_t offset = 1; offset > 0;) {
		auto_buf struct buf page = { 0 };

		ck_assert_int_eq(passage_show(bytes_of(file.data), offset, 1 + unit_random(9), 64,
		                              &page, &err),
		                 0);

		const char *more = strstr(page.data, note);

		buf_add(&joined, page.data, more ? (size_t)(more - page.data) : page.len);
		offset = more ? strtoul(more + strlen(note), NULL, 10) : 0;
	}
	ck_assert_str_eq(joined.data, file.data);
}

START_TEST(a_long_line_is_cut_and_a_late_offset_is_an_error)
{
	auto_buf struct buf page = { 0 };

	ck_assert_int_eq(passage_show(bytes_of("abc\xc3\xa9\nnext\n"), 1, 9, 4, &page, &err), 0);
	ck_assert_str_eq(page.data, "abc\n[sbsh: line 1 is cut after 4 bytes]\n"
	                            "[sbsh: the file goes on; read it with offset 2]\n");
	ck_assert_int_lt(passage_show(bytes_of("a\nb\n"), 3, 9, 4, &page, &err), 0);
	ck_assert_str_eq(err.text, "the file ends at line 2");
	ck_assert_int_eq(passage_show(bytes_of(""), 1, 9, 4, &page, &err), 0);
}

static const struct {
	const char *text, *old_text, *new_text;
	bool everywhere;
	int count;
	const char *result; /* Or part of the error. */
} edits[] = {
	{ "a - b", "-", "+", false, 1, "a + b" },
	{ "aXa", "a", "aa", true, 2, "aaXaa" },
	{ "abc", "abc", "", false, 1, "" },
	{ "aaa", "aa", "b", false, -EINVAL, "more than once" },
	{ "abc", "", "x", true, -EINVAL, "empty" },
	{ "a\r\nb", "a\nb", "x", false, -EINVAL, "\\r\\n" },
	{ "aaaa", "a", "bbb", true, -EINVAL, "limit of 10" },
};

START_TEST(an_edit_is_exact_or_refused)
{
	struct replacement replacement = { bytes_of(edits[_i].old_text),
		                           bytes_of(edits[_i].new_text), edits[_i].everywhere, 10 };
	auto_buf struct buf out = { 0 };

	ck_assert_int_eq(passage_replace(bytes_of(edits[_i].text), &replacement, &out, &err),
	                 edits[_i].count);
	if (edits[_i].count < 0)
		ck_assert_ptr_nonnull(strstr(err.text, edits[_i].result));
	else
		ck_assert_str_eq(buf_str(&out), edits[_i].result);
}

START_TEST(a_damaged_message_is_a_request_or_gets_one_line_of_error)
{
	for (int round = 0; round < 5000; round++) {
		char line[] = "{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"ping\",\"params\":{}}";
		auto_buf struct buf answer = { 0 };
		struct rpc_request request;

		line[unit_random(sizeof(line) - 1)] = (char)unit_random(256);

		bool valid = rpc_parse(line, sizeof(line) - 1, &request, &answer);
		json_auto_t *parsed = json_loads(buf_str(&answer), 0, NULL);

		ck_assert(valid ? request.method && answer.len == 0
		                : json_object_get(parsed, "error") &&
		                          strchr(answer.data, '\n')[1] == '\0');
		json_decref(request.whole);
	}
}

START_TEST(only_the_bare_line_starts_the_server)
{
	ck_assert(mcp_is_asked_by(" sbsh  mcp\n"));
	ck_assert(!mcp_is_asked_by("sbsh mcp; ls"));
	ck_assert(!mcp_is_asked_by("sbsh mcpx"));
	ck_assert(!mcp_is_asked_by("sbshmcp"));
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, an_excerpt_keeps_both_ends_however_the_stream_is_cut);
	tcase_add_test(tests, following_the_notes_reads_the_whole_file);
	tcase_add_test(tests, a_long_line_is_cut_and_a_late_offset_is_an_error);
	tcase_add_loop_test(tests, an_edit_is_exact_or_refused, 0, ARRAY_LEN(edits));
	tcase_add_test(tests, a_damaged_message_is_a_request_or_gets_one_line_of_error);
	tcase_add_test(tests, only_the_bare_line_starts_the_server);
}
