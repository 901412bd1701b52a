#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>
#include <wchar.h>

#include "base/arena.h"
#include "base/encoding/base64.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/glob.h"
#include "base/pack.h"
#include "base/text.h"
#include "unit.h"

static void add_random_bytes(struct buf *out, size_t len)
{
	/* The edges of UTF-8's ranges, and what a terminal or a shell would obey. */
	static const char bytes[] =
		"a '\\\"$`\n\t\x1b\x7f\x80\x8f\x90\x9b\x9f\xa0\xae\xbf\xc0\xc2\xdf"
		"\xe0\xe2\xed\xef\xf0\xf4\xf5\xff";

	while (len-- > 0)
		buf_add_char(out, bytes[unit_random(sizeof(bytes) - 1)]);
}

static bool libc_takes_as_utf8(const char *text)
{
	wchar_t wide[16];
	size_t count = mbstowcs(wide, text, ARRAY_LEN(wide));

	for (size_t i = 0; count != (size_t)-1 && i < count; i++)
		if (wide[i] > 0x10ffff)
			return false;
	return count != (size_t)-1;
}

START_TEST(utf8_is_what_libc_says)
{
	ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
	for (int round = 0; round < 20000; round++) {
		auto_buf struct buf text = { 0 };

		add_random_bytes(&text, unit_random(5));
		ck_assert_int_eq(text_is_utf8(text.data, text.len),
		                 libc_takes_as_utf8(buf_str(&text)));
	}
}

START_TEST(a_cut_character_is_held_back)
{
	static const char text[] = "a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80";
	static const size_t whole[] = { 0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10 };

	for (size_t len = 0; len < ARRAY_LEN(whole); len++)
		ck_assert_uint_eq(text_whole_chars(text, len), whole[len]);
}

START_TEST(visible_text_holds_nothing_to_obey)
{
	for (int round = 0; round < 5000; round++) {
		auto_buf struct buf text = { 0 };
		auto_buf struct buf shown = { 0 };

		add_random_bytes(&text, 12);
		text_add_visible(&shown, text.data, text.len);
		ck_assert(text_is_utf8(shown.data, shown.len));
		ck_assert_ptr_null(strpbrk(shown.data, "\n\t\x1b\x7f"));
		ck_assert_ptr_null(strstr(shown.data, "\xc2\x9b"));
	}

	auto_free char *line = said("caf\xc3\xa9\n\x1b[2J");

	ck_assert_str_eq(line, "sbsh: caf\xc3\xa9\\n\\x1b[2J\n");

	auto_free char *hidden = said("a\u200b\u200f\U000e0041");

	ck_assert_str_eq(hidden, "sbsh: a\\xe2\\x80\\x8b\\xe2\\x80\\x8f\\xf3\\xa0\\x81\\x81\n");
}

START_TEST(bash_reads_a_quoted_word_back)
{
	auto_buf struct buf line = { 0 };
	auto_buf struct buf expected = { 0 };
	auto_buf struct buf printed = { 0 };
	int ends[2];

	buf_add_str(&line, "printf '<%s>'");
	for (int round = 0; round < 500; round++) {
		auto_buf struct buf word = { 0 };

		add_random_bytes(&word, unit_random(6));
		buf_add_char(&line, ' ');
		text_add_quoted(&line, buf_str(&word));
		buf_printf(&expected, "<%s>", buf_str(&word));
	}
	ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
	if (fork() == 0) {
		dup2(ends[1], STDOUT_FILENO);
		_exit(execlp("bash", "bash", "-c", line.data, NULL));
	}
	close(ends[1]);
	ck_assert_int_eq(fd_read_all(ends[0], SIZE_MAX, &printed), 0);
	ck_assert_str_eq(buf_str(&printed), expected.data);
}

START_TEST(a_path_is_below_whole_components_only)
{
	ck_assert_str_eq(path_below("/srv/a/b", "/srv"), "a/b");
	ck_assert_str_eq(path_below("/srv", "/srv"), "");
	ck_assert_str_eq(path_below("/srv", "/"), "srv");
	ck_assert_ptr_null(path_below("/srv2", "/srv"));
	ck_assert_ptr_null(path_below("/", "/srv"));
}

static bool reads_back(const char *data, size_t len)
{
	auto_free char *exact = memcpy(xmalloc(len), data, len);
	struct reader in = reader_of(exact, len);
	auto_strv struct strv list = { 0 };
	uint64_t number = reader_u64(&in);

	reader_strv(&in, &list);
	return reader_bytes(&in).len == 3 && reader_finish(&in) && number == UINT64_MAX &&
	       list.len == 2 && streq(list.items[1], "two");
}

START_TEST(a_reader_takes_all_that_was_packed_and_no_less)
{
	auto_strv struct strv list = { 0 };
	auto_buf struct buf out = { 0 };

	strv_add(&list, "");
	strv_add(&list, "two");
	pack_u64(&out, UINT64_MAX);
	pack_strv(&out, &list);
	pack_bytes(&out, "a\0b", 3);
	for (size_t len = 0; len <= out.len + 1; len++)
		ck_assert_int_eq(reads_back(out.data, len), len == out.len);
}

START_TEST(a_string_with_a_nul_or_an_endless_list_is_bad)
{
	auto_strv struct strv list = { 0 };
	auto_buf struct buf out = { 0 };

	pack_u32(&out, UINT32_MAX);
	pack_bytes(&out, "ls\0; rm", 7);

	struct reader in = reader_of(out.data, out.len);

	reader_strv(&in, &list);
	ck_assert(!reader_finish(&in));
	ck_assert_uint_le(list.len, 1);
}

START_TEST(arena_memory_is_zeroed_aligned_and_apart)
{
	auto_arena struct arena arena = { 0 };

	for (int round = 0; round < 500; round++) {
		size_t size = 1 + unit_random(round % 50 ? 100 : 20000);
		char *memory = arena_alloc(&arena, size);

		ck_assert_uint_eq((uintptr_t)memory % _Alignof(max_align_t), 0);
		ck_assert_ptr_null(memchr(memory, 'x', size));
		memset(memory, 'x', size);
	}
}

START_TEST(reading_stops_at_the_limit)
{
	auto_buf struct buf text = { 0 };

	ck_assert_int_eq(file_read(AT_FDCWD, "/dev/zero", 10000, &text), -EFBIG);
	ck_assert_uint_lt(text.len, 40000);
}

START_TEST(base64_reads_back_and_refuses_what_is_malformed)
{
	auto_buf struct buf bytes = { 0 };

	for (int len = 1; len < 100; len++) {
		auto_buf struct buf text = { 0 };
		auto_buf struct buf read = { 0 };

		buf_add_char(&bytes, (char)unit_random(256));
		base64_encode(&text, bytes.data, bytes.len);
		ck_assert(base64_decode(&read, text.data) && read.len == bytes.len);
		ck_assert(!base64_decode(&read, "bHM") && !base64_decode(&read, "b!M="));
		ck_assert(read.len == bytes.len && memcmp(read.data, bytes.data, read.len) == 0);
	}
}
END_TEST

START_TEST(ssh_patterns_have_only_two_wildcards)
{
	const char *const names[] = { "dev", "[a]:22" };

	ck_assert(glob_ssh_list("x,d?v", names, 1, 0) && glob_ssh_list("[a]:*", names, 2, 0));
	ck_assert(!glob_ssh_list("[d]ev", names, 1, 0) && !glob_ssh_list("", names, 2, 0));
	ck_assert(!glob_ssh_list("DEV", names, 1, 0) &&
	          glob_ssh_list("DEV", names, 1, FNM_CASEFOLD));
	ck_assert(!glob_ssh_list("dev,!*:22", names, 2, 0) && !glob_ssh_list("!x", names, 1, 0));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, base64_reads_back_and_refuses_what_is_malformed);
	tcase_add_test(tests, ssh_patterns_have_only_two_wildcards);
	tcase_add_test(tests, utf8_is_what_libc_says);
	tcase_add_test(tests, a_cut_character_is_held_back);
	tcase_add_test(tests, visible_text_holds_nothing_to_obey);
	tcase_add_test(tests, bash_reads_a_quoted_word_back);
	tcase_add_test(tests, a_path_is_below_whole_components_only);
	tcase_add_test(tests, a_reader_takes_all_that_was_packed_and_no_less);
	tcase_add_test(tests, a_string_with_a_nul_or_an_endless_list_is_bad);
	tcase_add_test(tests, arena_memory_is_zeroed_aligned_and_apart);
	tcase_add_test(tests, reading_stops_at_the_limit);
}
